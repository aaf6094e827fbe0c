/* Reading and writing pictures, with the fused maps before and after a kernel's own work.
 *
 * IN_TYPE, IN_CHANNELS     the picture that is read
 * TYPE, CHANNELS           what the kernel works on, after the maps before it
 * OUT_TYPE, OUT_CHANNELS   the picture that is written
 * BEFORE, AFTER            the maps, as statements made of CONVERT() and GRAY()
 * RUN                      how many neighbouring samples a thread writes; a multiple of 4
 *
 * In registers every sample is a float, which holds all the picture types exactly. */

#define CONVERT(type, index) \
    REPEAT(i, count)         \
        v[i] = representable(type, FUSED(v[i], a->converts[index][0], a->converts[index][1]));

#define GRAY(type, channels)                                                                   \
    REPEAT(i, count / (channels))                                                              \
        v[i] = gray_of(type, v[i * (channels)], v[i * (channels) + 1], v[i * (channels) + 2]); \
    count /= (channels);

/* Rounds the kernel's own result, when maps follow it. */
#define ROUND(type)  \
    REPEAT(i, count) \
        v[i] = representable(type, v[i]);

#define IN_RATIO (IN_CHANNELS / CHANNELS)
#define OUT_RUN (RUN * OUT_CHANNELS / CHANNELS)
#define OUT_BYTES (OUT_RUN * SIZE_OF(OUT_TYPE))

typedef struct quad {
    float v[4];
} quad;

INLINE void map_before(float *v, int count, const sf_arguments *a) {
    BEFORE;
}

INLINE void map_after(float *v, int count, const sf_arguments *a) {
    AFTER;
}

/* Finds `count` rows from y, with the border. Returns whether `samples` samples from x can be read
 * from each with one aligned load. */
INLINE bool find_rows(int *rows, int count, const sf_arguments *a, int x, int samples, int y) {
    bool inside = y >= 0 && y + count <= a->in.height;
    REPEAT(n, count)
        rows[n] = y + n;
    if (!inside)
        REPEAT(n, count)
            rows[n] = border_index(y + n, a->in.height, a->border);
    return a->in.pitch && x >= 0 && x + samples <= a->in.width * CHANNELS &&
           (inside || a->border != CONSTANT);
}

INLINE GLOBAL const uchar *direct_address(GLOBAL const uchar *in, const sf_arguments *a, int x,
                                          int y) {
    return in + a->in.offset + x * (IN_RATIO * SIZE_OF(IN_TYPE)) + (long)y * a->in.pitch;
}

/* Starts bringing a later block's tile into the L2 cache, so that it waits less for its own. */
INLINE void prefetch_ahead(GLOBAL const uchar *in, const sf_arguments *a, int left, int top) {
#if PTX && defined(TILE)
    const int step = 128 / (IN_RATIO * SIZE_OF(IN_TYPE)), steps = CEIL_DIV(TILE, step);
    if (BATCHED && ITEM(*a) + a->items_ahead >= a->items)
        return;
    in += BATCHED ? a->items_ahead * a->in.item : 0;
    REPEAT(round, CEIL_DIV(ROWS * steps, THREADS)) {
        int item = round * THREADS + THREAD, x = left + item % steps * step,
            y = top + a->rows_ahead + item / steps;
        if (item < ROWS * steps && a->in.pitch && x < a->in.width * CHANNELS && y < a->in.height)
            asm volatile("prefetch.global.L2 [%0];" : : "l"(direct_address(in, a, x, y)));
    }
#endif
}

/* A stencil needs FETCHED rows, and fetches them in equal parts that fit the registers. */
#define MAX_FETCH 12
#define FETCHED (ROWS + HEIGHT - 1)
#define FETCHES CEIL_DIV(FETCHED, MAX_FETCH)
#define PER_FETCH CEIL_DIV(FETCHED, FETCHES)

/* Sample x of some rows, at any position and with any strides. Callers loop over x without
 * unrolling: this is the rare path, and must not be the one that needs the most registers. */
INLINE void fetch_column(float *column, const int *rows, int count, GLOBAL const uchar *in,
                         const sf_arguments *a, int x) {
    int pixel = (x - (x < 0 ? CHANNELS - 1 : 0)) / CHANNELS,
        index = border_index(pixel, a->in.width, a->border);
    GLOBAL const uchar *top =
        in + a->in.offset + max(index, 0) * a->in.pixel + (x - pixel * CHANNELS) * a->in.sample;
    REPEAT(n, count) {
        float v[IN_RATIO];
        REPEAT(c, IN_RATIO)
            v[c] = read_sample(IN_TYPE, top + max(rows[n], 0) * a->in.row + c * a->in.sample);
        map_before(v, IN_RATIO, a);
        column[n] = (index | rows[n]) < 0 ? a->outside : v[0];
    }
}

/* Samples x to x + 3, where x is a multiple of 4, of `count` rows from y, with the border. */
INLINE void fetch(quad *quads, int count, GLOBAL const uchar *in, const sf_arguments *a, int x,
                  int y) {
    int rows[MAX_FETCH];
    if (find_rows(rows, count, a, x, 4, y)) {
        REPEAT(n, count) {
            float v[4 * IN_RATIO];
            REPEAT(c, IN_RATIO)
                read_four(IN_TYPE, v + 4 * c,
                          direct_address(in, a, x, rows[n]) + 4 * c * SIZE_OF(IN_TYPE));
            map_before(v, 4 * IN_RATIO, a);
            REPEAT(s, 4)
                quads[n].v[s] = v[s];
        }
        return;
    }
    REPEAT(n, count)
        REPEAT(s, 4)
            quads[n].v[s] = 0;
#pragma unroll 1
    for (int s = 0; s < 4; s++) {
        float column[MAX_FETCH];
        fetch_column(column, rows, count, in, a, x + s);
        REPEAT(n, count)
            REPEAT(i, 4)
                quads[n].v[i] = i < 3 ? quads[n].v[(i + 1) % 4] : column[n];
    }
}

/* Writes OUT_RUN samples from sample x, a multiple of that, leaving out any beyond the picture.
 * Each is in the low bytes of a word or, if it is 8 bits, in the given `byte`. */
INLINE void write_run(GLOBAL uchar *out, const sf_arguments *a, int x, int y, const uint *bits,
                      int byte) {
    int samples = a->out.width * OUT_CHANNELS;
    if (y >= a->out.height)
        return;
    if (OUT_BYTES % 4 || !a->out.pitch || x + OUT_RUN > samples) {
        REPEAT(i, OUT_RUN)
            if (x + i < samples)
                write_bits(OUT_TYPE, out + sample_offset(&a->out, OUT_CHANNELS, x + i, y),
                           bits[i] >> 8 * byte);
        return;
    }
    GLOBAL uchar *to = out + a->out.offset + (long)y * a->out.pitch + x * SIZE_OF(OUT_TYPE);
    write_words(OUT_TYPE, to, OUT_BYTES, bits, byte);
}

/* Maps, rounds and writes the kernel's RUN results for samples from x, a multiple of that. */
INLINE void put(GLOBAL uchar *out, const sf_arguments *a, int x, int y, float *v) {
    uint bits[OUT_RUN];
    map_after(v, RUN, a);
    REPEAT(i, OUT_RUN)
        bits[i] = sample_bits(OUT_TYPE, v[i]);
    write_run(out, a, x / (CHANNELS / OUT_CHANNELS), y, bits, 0);
}
