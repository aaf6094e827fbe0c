/* How banded.cl moves 16 rows of its tile between a picture and shared memory. LANES neighbouring
 * threads move each row, a piece each in a round. */
#define TILE (THREADS / 32 * PARTS * 16 * SIZE)
#define LANES (THREADS / 16)
#define OWN_ROW (THREAD / LANES)
#define OWN_PIECE (THREAD % LANES)

/* Both are odd, so that eight rows lie in different banks. */
#define IN_PIECES ((TILE / 16 + (2 * DEPTH - 1) * SIZE) | 1)
#define OUT_PIECES (TILE / 16 + 1)
#define IN_ROUNDS CEIL_DIV(IN_PIECES, LANES)
#define OUT_ROUNDS CEIL_DIV(TILE / 16, LANES)

/* The bytes of a row that the tile's windows read, and the ones of those that are fetched in
 * pieces. The rest are the sides, which are all of a picture that is not packed. */
typedef struct reach {
    int origin; /* of a line in shared memory */
    int first, first_fetched, end_fetched, end;
} reach;

INLINE reach find_reach(const sf_arguments *a, int left) {
    const int bytes = a->in.width * PIXEL;
    reach found = {left - LEFT, left - a->anchor_x * PIXEL};
    found.end = min(left + TILE, bytes) + (a->u.sums.width - 1 - a->anchor_x) * PIXEL;
    /* Pieces that are not aligned are read with the words around them. */
    found.first_fetched = max(found.origin, a->in.pitch ? 0 : 16);
    found.end_fetched = min(ROUND_UP(found.end, 16), a->in.pitch ? bytes : (bytes - 4) & ~15);
    if (!is_packed(&a->in) || found.end_fetched <= found.first_fetched)
        found.first_fetched = found.end_fetched = found.first;
    return found;
}

INLINE int count_sides(reach reach) {
    return max(reach.first_fetched - reach.first, 0) + max(reach.end - reach.end_fetched, 0);
}

INLINE int side_at(reach reach, int i) {
    int before = max(reach.first_fetched - reach.first, 0);
    return i < before ? reach.first + i : reach.end_fetched + i - before;
}

/* How many bytes the thread fetches in this round, if more than 0. */
INLINE int count_fetched(reach reach, int round) {
    const int x = reach.origin + 16 * (OWN_PIECE + round * LANES);
    return x < reach.first_fetched ? 0 : min(reach.end_fetched - x, 16);
}

/* Starts fetching the thread's pieces of any row y. `to` is the place of the first. */
INLINE void fetch_pieces(LOCAL uint4 *to, GLOBAL const uchar *in, const sf_arguments *a,
                         reach reach, int y) {
    const int row = border_index(y, a->in.height, a->border);
    const long at = a->in.offset + row * a->in.row + reach.origin + 16 * OWN_PIECE;
    if (row < 0) {
        REPEAT(i, IN_ROUNDS)
            if (count_fetched(reach, i) > 0)
                to[LANES * i] = outside_piece(a);
    } else if (a->in.pitch) {
        REPEAT(i, IN_ROUNDS)
            if (count_fetched(reach, i) > 0)
                start_short_fetch(to + LANES * i, in + at + 16 * LANES * i,
                                  count_fetched(reach, i));
    } else {
        uint words[IN_ROUNDS][5] = {{0}};
        REPEAT(i, IN_ROUNDS)
            if (count_fetched(reach, i) > 0)
                REPEAT(n, 5)
                    words[i][n] = READ(uint, in + (at & ~(long)3) + 16 * LANES * i + 4 * n);
        REPEAT(i, IN_ROUNDS) {
            REPEAT(n, 4)
                words[i][n] = bytes_from(words[i][n], words[i][n + 1], (int)at);
            if (count_fetched(reach, i) > 0)
                to[LANES * i] = piece_of(words[i][0], words[i][1], words[i][2], words[i][3]);
        }
    }
}

/* A warp completes the rows that it has fetched, mostly from what they hold already. `sources` has
 * the border_byte() of each side. */
INLINE void fill_sides(LOCAL uint4 *lines, GLOBAL const uchar *in, const sf_arguments *a,
                       LOCAL const int *sources, reach reach, int top) {
    enum { ROWS = 32 / LANES };
    LOCAL uchar *own = (LOCAL uchar *)(lines + THREAD / 32 * ROWS * IN_PIECES);
    sync_warp();
#pragma unroll 1
    for (int i = THREAD % 32; i < count_sides(reach); i += 32) {
        const int x = side_at(reach, i), source = sources[i];
        uint bytes[ROWS];
        if (source < 0)
            REPEAT(r, ROWS)
                bytes[r] = outside_word(a) >> 8 * (x & 1);
        else if (source >= reach.first_fetched && source < reach.end_fetched)
            REPEAT(r, ROWS)
                bytes[r] = own[16 * r * IN_PIECES + source - reach.origin];
        else
            REPEAT(r, ROWS) {
                int row = border_index(top + THREAD / 32 * ROWS + r, a->in.height, a->border);
                bytes[r] =
                    row < 0 ? outside_word(a) >> 8 * (x & 1) : in[byte_offset(&a->in, source, row)];
            }
        REPEAT(r, ROWS)
            own[16 * r * IN_PIECES + x - reach.origin] = (uchar)bytes[r];
    }
}

/* Writes the thread's pieces of any row y, the first of which is at `from`. */
INLINE void write_pieces(GLOBAL uchar *out, const sf_arguments *a, LOCAL const uint4 *from,
                         int left, int y) {
    if (y < a->out.height)
#pragma unroll 1
        for (int i = 0; OWN_PIECE + LANES * i < TILE / 16; i++)
            write_piece(out, a, left + 16 * (OWN_PIECE + LANES * i), y, from[LANES * i]);
}
