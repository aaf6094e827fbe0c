/* A block's part of the picture, with its halo and border, as keys in shared memory.
 *
 * The threads lie in rows of 32. Each yields WORDS words of results in each of ROWS rows. The tile
 * is made of chunks of 16 bytes, which lie as they do in an aligned picture. */
#define ACROSS 32
#define CHUNK (16 / SIZE) /* in samples, as are the next four */
#define RUN (4 * WORDS / SIZE)
#define HALO ((WIDTH - 1) * CHANNELS)
#define LEFT ROUND_UP(ANCHOR_X *CHANNELS, CHUNK)
#define FIRST_TAP (LEFT - ANCHOR_X * CHANNELS)
#define CHUNKS CEIL_DIV(FIRST_TAP + ACROSS * RUN + HALO, CHUNK)
#define BLOCK_ROWS (THREADS / ACROSS * ROWS)
#define TILE_ROWS (BLOCK_ROWS + HEIGHT - 1)
#define ROUNDS CEIL_DIV(TILE_ROWS *CHUNKS, THREADS)

/* Samples `from` to `to` of the picture's rows, one by one. */
INLINE void load_samples(LOCAL uint4 *tile, GLOBAL const uchar *in, const sf_arguments *a, int left,
                         int top, int from, int to) {
#pragma unroll 1
    for (int item = THREAD; item < TILE_ROWS * (to - from); item += THREADS) {
        int row = item / (to - from), x = from + item % (to - from);
        int pixel = (x + WIDTH * CHANNELS) / CHANNELS - WIDTH;
        uint key = to_keys(fetch_bits(in, a, pixel, top + row, x - pixel * CHANNELS));
        LOCAL uchar *place = (LOCAL uchar *)(tile + row * CHUNKS) + (x - left) * SIZE;
        if (SIZE == 1)
            *place = (uchar)key;
        else if (SIZE == 2)
            *(LOCAL ushort *)place = (ushort)key;
        else
            *(LOCAL uint *)place = key;
    }
}

/* The tile starts at sample `left` of row `top`. */
INLINE void load_tile(LOCAL uint4 *tile, GLOBAL const uchar *in, const sf_arguments *a, int left,
                      int top) {
    const int samples = a->in.width * CHANNELS, whole = a->in.pitch ? samples / CHUNK * CHUNK : 0;
    const bool is_inside = top >= 0 && top + TILE_ROWS <= a->in.height;
    uint4 chunks[ROUNDS];
    REPEAT(round, ROUNDS) {
        uint item = round * THREADS + THREAD;
        int x = left + item % CHUNKS * CHUNK, y = top + item / CHUNKS;
        if (!is_inside)
            y = border_index(y, a->in.height, a->border);
        chunks[round].x = chunks[round].y = chunks[round].z = chunks[round].w = outside_word(a);
        if (item < TILE_ROWS * CHUNKS && (uint)x < (uint)whole && y >= 0)
            chunks[round] = READ(uint4, in + a->in.offset + (long)y * a->in.pitch + x * SIZE);
    }
    REPEAT(round, ROUNDS) {
        uint4 chunk = chunks[round];
        chunk.x = to_keys(chunk.x), chunk.y = to_keys(chunk.y);
        chunk.z = to_keys(chunk.z), chunk.w = to_keys(chunk.w);
        if (round * THREADS + THREAD < TILE_ROWS * CHUNKS)
            tile[round * THREADS + THREAD] = chunk;
    }
    BARRIER();
    const int first = left + FIRST_TAP,
              end = min(first + ACROSS * RUN, samples - ANCHOR_X * CHANNELS) + HALO;
    if (a->border != CONSTANT && first < 0)
        load_samples(tile, in, a, left, top, first, 0);
    if (a->border != CONSTANT || whole < samples)
        load_samples(tile, in, a, left, top, max(max(first, 0), whole), end);
    BARRIER();
}

#if WORDS == 4
typedef uint4 piece;
#else
typedef uint2 piece;
#endif

/* A thread's corner of the tile, and the place in its run that is being worked on. */
typedef struct source {
    LOCAL const piece *corner;
    int place;
} source;

/* The two lanes work on the two halves of a run, so a neighbour is just another register. */
#define PLACES (RUN / LANES)

INLINE uint word_at(const source *from, int row, int index) {
    piece words = from->corner[row * (CHUNKS * 4 / WORDS) + index / WORDS];
#if WORDS == 4
    if (index % 4 >= 2)
        return index % 2 ? words.w : words.z;
#endif
    return index % 2 ? words.y : words.x;
}

INLINE keys keys_at(const source *from, int row, int sample) {
    const int byte = (FIRST_TAP + sample) * SIZE;
    uint low = word_at(from, row, byte / 4);
    return SIZE == 4 ? low
                     : pick_bytes(low, word_at(from, row, byte / 4 + WORDS / 2),
                                  (SIZE == 1 ? 0x4400 : 0x5410) + byte % 4 * 0x1111);
}

INLINE keys tap(int type, source *from, int row, int column) {
    return keys_at(from, row, from->place + column * CHANNELS);
}

/* Writes the results of a run's places, from sample `x`. */
INLINE void put_run(GLOBAL uchar *out, const sf_arguments *a, int x, int y, const keys *results) {
    uint words[4];
    REPEAT(i, WORDS / LANES) {
        const keys *v = results + 4 / SIZE * i;
#if SIZE == 4
        words[i] = from_keys(v[0]);
#else
        uint first = SIZE == 1 ? pick_bytes(v[0], v[1], 0x7351) : v[0];
        uint second = SIZE == 1 ? pick_bytes(v[4 / SIZE - 2], v[4 / SIZE - 1], 0x7351) : v[1];
        words[i] = from_keys(pick_bytes(first, second, 0x5410));
        words[i + WORDS / 2] = from_keys(pick_bytes(first, second, 0x7632));
#endif
    }
    if (y >= a->out.height)
        return;
    if (a->out.pitch && x + RUN <= a->out.width * CHANNELS) {
        write_words(F32, out + a->out.offset + (long)y * a->out.pitch + x * SIZE, 4 * WORDS, words,
                    0);
        return;
    }
    REPEAT(i, WORDS)
        put_word(out, a, x + 4 / SIZE * i, y, words[i]);
}
