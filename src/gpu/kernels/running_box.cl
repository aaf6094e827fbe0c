/* A box on bytes whose cost does not depend on its size. A block walks down a wide strip with its
 * column sums in registers. In each row it adds them up from the left, and a window's sum is the
 * difference of two of those totals. They may wrap around, as the difference fits 32 bits.
 *
 * Two passes come before. The first copies the columns that cannot be read in aligned pieces, such
 * as the sides. The second sums each strip's rows, so that no block has to read its first window:
 * that is some whole strips and the head of the next. The scratch has `span` columns, from `lead`
 * before the picture: the copy, and then for each strip the sums of its head and of all of it.
 *
 * PASS        0, 1 or 2
 * NEAR, FAR   where in their pieces the two totals lie whose difference is a piece's first sum */

/* How many columns of the picture are read where they are. */
INLINE int count_direct(const sf_arguments *a) {
    return a->in.pitch ? a->in.width * CHANNELS & ~15 : 0;
}

/* A column of pieces, in the picture or in the copy. */
typedef struct pieces {
    GLOBAL const uchar *top;
    int pitch;
} pieces;

INLINE pieces find_pieces(GLOBAL const uchar *in, GLOBAL const uchar *scratch,
                          const sf_arguments *a, int column) {
    const int x = column - a->u.sums.lead;
    const bool is_direct = x >= 0 && x < count_direct(a);
    const pieces found = {is_direct ? in + a->in.offset + x : scratch + a->scratch + column,
                          is_direct ? a->in.pitch : a->u.sums.span};
    return found;
}

INLINE uint4 read_inside(pieces from, int y) {
    return READ(uint4, from.top + (long)y * from.pitch);
}

INLINE uint4 read_piece(pieces from, const sf_arguments *a, int y) {
    if ((uint)y >= (uint)a->in.height && (y = border_index(y, a->in.height, a->border)) < 0)
        return outside_piece(a);
    return read_inside(from, y);
}

/* Each quarter of a piece's sums has a row of its own, so that neighbours move neighbours. */
INLINE long strip_sums_at(const sf_arguments *a, int strip, bool is_whole, int quarter,
                          int column) {
    return a->scratch + (a->in.height + (long)8 * strip + 4 * is_whole + quarter) * a->u.sums.span +
           column;
}

/* Adds the bytes of a piece to 16 sums, times a sign. */
INLINE void add_piece(uint *sums, uint4 piece, int sign) {
    const uint words[] = {piece.x, piece.y, piece.z, piece.w};
    REPEAT(i, 16) {
#if PTX >= 61
        asm("dp4a.u32.s32 %0, %1, %2, %0;"
            : "+r"(sums[i])
            : "r"(words[i / 4]), "r"((sign & 0xffu) << i % 4 * 8));
#else
        sums[i] += sign * (words[i / 4] >> i % 4 * 8 & 0xff);
#endif
    }
}

#if PASS == 0

/* A block takes ROWS rows, and a thread four of their columns at a time. */
KERNEL {
    const int direct = count_direct(&a), top = BLOCK_Y * ROWS;
    for (int i = 4 * THREAD; i < a.u.sums.span - direct; i += 4 * THREADS) {
        const int column = i < a.u.sums.lead ? i : i + direct, x = column - a.u.sums.lead;
        uint words[ROWS];
        if (is_packed(&a.in) && x >= 4 && x + 8 <= a.in.width * CHANNELS) {
            REPEAT(r, ROWS) {
                const long at = a.in.offset + min(top + r, a.in.height - 1) * a.in.row + x;
                words[r] = bytes_from(READ(uint, in + (at & ~(long)3)),
                                      READ(uint, in + (at & ~(long)3) + 4), (int)at);
            }
        } else {
            uint bytes[ROWS][4];
            REPEAT(n, 4) {
                const int source = border_byte(&a, x + n);
                REPEAT(r, ROWS) {
                    const uint byte =
                        in[byte_offset(&a.in, max(source, 0), min(top + r, a.in.height - 1))];
                    bytes[r][n] = source < 0 ? outside_word(&a) : byte;
                }
            }
            REPEAT(r, ROWS)
                words[r] = word_of(U8, bytes[r], 0, 0);
        }
        REPEAT(r, ROWS)
            if (top + r < a.in.height)
                WRITE(uint, scratch + a.scratch + (long)(top + r) * a.u.sums.span + column) =
                    words[r];
    }
}

#elif PASS == 1

/* A thread takes a piece of each row of a strip. Strips start at the top of the first window. */
KERNEL {
    const int column = 16 * (BLOCK_X * THREADS + THREAD);
    if (column >= a.u.sums.span)
        return;
    const pieces from = find_pieces(in, scratch, &a, column);
    const int top = BLOCK_Y * a.u.sums.rows - a.anchor_y, head = a.u.sums.height % a.u.sums.rows;
    uint sums[16] = {0};
#pragma unroll 1
    for (int is_whole = 0; is_whole < 2; is_whole++) {
        const int end = top + (is_whole ? a.u.sums.rows : head);
#pragma unroll 1
        for (int y = top + (is_whole ? head : 0); y < end; y += ROWS) {
            uint4 read[ROWS];
            if (y >= 0 && y + ROWS <= a.in.height)
                REPEAT(r, ROWS)
                    read[r] = read_inside(from, y + r);
            else
                REPEAT(r, ROWS)
                    read[r] = read_piece(from, &a, y + r);
            REPEAT(r, ROWS)
                add_piece(sums, read[r], y + r < end);
        }
        REPEAT(i, 4)
            write_words(S32, scratch + strip_sums_at(&a, BLOCK_Y, is_whole, i, column), 16,
                        sums + 4 * i, 0);
    }
}

#else

/* Replaces each of a thread's CHANNELS values with the sum of those of the threads before it. */
#if PTX >= 80
#define SCAN_WORDS 32

INLINE void scan(uint *values, LOCAL uint *room) {
    const int lane = THREAD % 32, warp = THREAD / 32;
    REPEAT(c, CHANNELS) {
        uint sum = values[c];
        REPEAT(i, 5)
            asm volatile("{.reg .u32 other; .reg .pred exists; shfl.sync.up.b32 other|exists, %0, "
                         "%1, 0, -1; @exists add.u32 %0, %0, other;}"
                         : "+r"(sum)
                         : "r"(1 << i));
        if (lane == 31)
            room[c * SCAN_WORDS + warp] = sum;
        values[c] = sum - values[c];
    }
    BARRIER();
    REPEAT(c, CHANNELS) {
        uint sum = lane < warp ? room[c * SCAN_WORDS + lane] : 0;
        asm volatile("redux.sync.add.u32 %0, %0, -1;" : "+r"(sum));
        values[c] += sum;
    }
}
#else
#define SCAN_WORDS (THREADS + THREADS / 16)

INLINE void scan(uint *values, LOCAL uint *room) {
    REPEAT(c, CHANNELS)
        room[c * SCAN_WORDS + THREAD] = values[c];
    BARRIER();
    if (THREAD < CHANNELS * THREADS / 16) { /* each scans 16 values, and keeps their sum apart */
        LOCAL uint *words = room + THREAD % CHANNELS * SCAN_WORDS;
        uint sum = 0;
        REPEAT(i, 16) {
            uint value = words[THREAD / CHANNELS * 16 + i];
            words[THREAD / CHANNELS * 16 + i] = sum;
            sum += value;
        }
        words[THREADS + THREAD / CHANNELS] = sum;
    }
    BARRIER();
    REPEAT(c, CHANNELS) {
        values[c] = room[c * SCAN_WORDS + THREAD];
        for (int i = 0; i < THREAD / 16; i++)
            values[c] += room[c * SCAN_WORDS + THREADS + i];
    }
}
#endif

/* With three channels, pieces start on each of them in turn. Moves values `by` places on. */
INLINE void turn_channels(uint *values, int by) {
#if CHANNELS == 3
    uint before[] = {values[0], values[1], values[2]};
    REPEAT(c, 3)
        values[c] = by == 0 ? before[c] : by == 1 ? before[(c + 2) % 3] : before[(c + 1) % 3];
#endif
}

/* For each of a thread's columns, the sum of its channel's from the block's first up to it. */
INLINE void total_columns(uint *totals, const uint *sums, LOCAL uint *room) {
    uint before[CHANNELS] = {0};
    REPEAT(i, 16)
        before[i % CHANNELS] += sums[i];
    turn_channels(before, THREAD % 3);
    scan(before, room);
    turn_channels(before, (3 - THREAD % 3) % 3);
    REPEAT(i, 16)
        totals[i] = before[i % CHANNELS] += sums[i];
}

/* Reads `count` totals, from `skip` on among those of this thread. */
INLINE void read_totals(uint *totals, LOCAL const uint4 *shared, int thread, int skip, int count) {
    REPEAT(i, CEIL_DIV(skip % 4 + count, 4)) {
        const int quarter = skip / 4 + i;
        const uint4 four = shared[quarter % 4 * THREADS + thread + quarter / 4];
        const uint each[] = {four.x, four.y, four.z, four.w};
        REPEAT(n, 4)
            if (4 * i + n >= skip % 4 && 4 * i + n < skip % 4 + count)
                totals[4 * i + n - skip % 4] = each[n];
    }
}

/* A thread takes a piece of each row, and writes the piece whose first window ends in it. */
KERNEL {
    SHARED uint4 shared[4 * THREADS];
    SHARED uint room[CHANNELS * SCAN_WORDS];
    const int left = BLOCK_X * a.u.sums.tile, top = BLOCK_Y * a.u.sums.rows;
    const int column = min(left + 16 * THREAD, a.u.sums.span - 16);
    const int near = a.u.sums.lead + (a.u.sums.width - 1 - a.anchor_x) * CHANNELS;
    const int piece = THREAD - near / 16, x = left + 16 * piece;
    const bool writes = piece >= 0 && 16 * piece < a.u.sums.tile && x < a.out.width * CHANNELS,
               is_plain = a.out.pitch && x + 16 <= a.out.width * CHANNELS;
    const pieces from = find_pieces(in, scratch, &a, column);
    uint sums[16] = {0};
    const int last = BLOCK_Y + a.u.sums.height / a.u.sums.rows;
#pragma unroll 1
    for (int strip = BLOCK_Y; strip <= last; strip++)
        REPEAT(i, 4) {
            uint four[4];
            fetch_four(S32, four, scratch + strip_sums_at(&a, strip, strip < last, i, column));
            REPEAT(n, 4)
                sums[4 * i + n] += four[n];
        }

    GLOBAL uchar *to = out + a.out.offset + top * a.out.row + x;
    const int end = min(top + a.u.sums.rows, a.out.height);
#pragma unroll 1
    for (int y = top; y < end; y++, to += a.out.row) {
        const uint4 entering = read_piece(from, &a, y - a.anchor_y + a.u.sums.height),
                    leaving = read_piece(from, &a, y - a.anchor_y);
        uint totals[16 + NEAR], earlier[16];
        total_columns(totals, sums, room);
        REPEAT(i, 4)
            shared[i * THREADS + THREAD] =
                piece_of(totals[4 * i], totals[4 * i + 1], totals[4 * i + 2], totals[4 * i + 3]);
        BARRIER();
        if (writes) {
            read_totals(totals + 16, shared, THREAD + 1, 0, NEAR);
            read_totals(earlier, shared, piece, FAR, 16);
            uint means[16];
            REPEAT(i, 16)
                means[i] = byte_mean(&a, totals[NEAR + i] - earlier[i] + a.u.sums.area / 2);
            const uint4 bytes =
                piece_of(word_of(U8, means, 0, MEAN_BYTE), word_of(U8, means, 1, MEAN_BYTE),
                         word_of(U8, means, 2, MEAN_BYTE), word_of(U8, means, 3, MEAN_BYTE));
            if (is_plain)
                WRITE(uint4, to) = bytes;
            else
                write_piece(out, &a, x, y, bytes);
        }
        add_piece(sums, entering, 1);
        add_piece(sums, leaving, -1);
    }
}

#endif
