/* The bilateral filter, as ir/bilateral.h defines it. A thread takes 4 x DEPTH pixels. Where the
 * window is unrolled, the compiler finds the weights that two of those share.
 *
 * The constants are the nearnesses and then, for bytes, the likeness of each distance. A window
 * that is too large to be FRAMED is read from the picture. */
#define DISTANCES (TABULATES ? 255 * CHANNELS + 1 : 1)
#define NEARNESS(square) READ(float, constants + 4 * (square))

#define ROLLED(i, count) _Pragma("unroll 1") for (int i = 0; i < (count); i++)
#if UNROLLS
#define ACROSS_WINDOW REPEAT
#else
#define ACROSS_WINDOW ROLLED
#endif
#if UNROLLS_ROWS
#define DOWN_WINDOW REPEAT
#else
#define DOWN_WINDOW ROLLED
#endif

typedef struct source {
    LOCAL const float4 *framed;
    LOCAL const float *likenesses;
    GLOBAL const uchar *in;
    int left, top; /* of the block, */
    int x, y;      /* and of the thread within it */
} source;

INLINE float sample_at(source from, const sf_arguments *a, int dx, int dy, int c) {
    if (FRAMED)
        return framed_sample(from.framed, from.x, from.y + dy, dx, c);
    int row = border_index(from.top + from.y + dy, a->in.height, a->border);
    float sample;
    fetch_column(&sample, &row, 1, from.in, a, (from.left + from.x + dx) * CHANNELS + c);
    return sample;
}

INLINE float bounded_at(source from, const sf_arguments *a, int dx, int dy, int c) {
    float sample = sample_at(from, a, dx, dy, c);
    return TYPE == F32 ? fmin(fmax(sample, -SF_BOUND), SF_BOUND) : sample;
}

INLINE float likeness(source from, const sf_arguments *a, float distance) {
#if TABULATES && PTX /* the bits of this denormal are the offset in the table */
    float offset;
    asm("mul.rn.f32 %0, %1, 0f00000004;" : "=f"(offset) : "f"(distance));
    return *(LOCAL const float *)((LOCAL const uchar *)from.likenesses + as_uint(offset));
#elif TABULATES
    return from.likenesses[(int)distance];
#else
    float u = distance * a->u.stencil.reciprocal, z = fmin(u * u, SF_UNLIKE);
    float rounded = SF_EXPONENT_ROUNDER - z, rest = (SF_EXPONENT_ROUNDER - rounded) - z;
    return FUSED(SF_ROUGH_EXP2(FUSED, , rest), as_float(as_uint(rounded) << 23),
                 -SF_LEAST_LIKENESS);
#endif
}

/* Both pixels of a pair subtract the earlier from the later, so that their code is alike. */
INLINE void add_neighbour(float *weights, float *sums, source from, const sf_arguments *a, int x,
                          int y, int dx, int dy, float nearness) {
    bool is_earlier = UNROLLS_ROWS && (dy < 0 || (dy == 0 && dx < 0));
    float differences[CHANNELS], distance = 0;
    REPEAT(c, CHANNELS) {
        float centre = bounded_at(from, a, x, y, c), other = bounded_at(from, a, x + dx, y + dy, c);
        differences[c] = is_earlier ? centre - other : other - centre;
        distance = c ? distance + fabs(differences[c]) : fabs(differences[c]);
    }
    float weight = likeness(from, a, distance) * nearness;
    *weights += weight;
    REPEAT(c, CHANNELS)
        sums[c] = FUSED(weight, is_earlier ? -differences[c] : differences[c], sums[c]);
}

INLINE void filter_pixels(GLOBAL uchar *out, source from, GLOBAL const uchar *constants,
                          const sf_arguments *a) {
    float weights[DEPTH][4], sums[DEPTH][4 * CHANNELS];
    REPEAT(y, DEPTH)
        REPEAT(s, 4 * CHANNELS)
            weights[y][s / CHANNELS] = 1, sums[y][s] = 0;
    DOWN_WINDOW(j, 2 * RADIUS + DEPTH) {
        REPEAT(y, DEPTH) {
            ACROSS_WINDOW(i, 2 * RADIUS + 1) {
                int dx = i - RADIUS, dy = j - RADIUS - y, square = dx * dx + dy * dy;
                bool counts = square && square <= RADIUS * RADIUS;
                /* A branch would keep a row's neighbours from sharing their loads. */
                if (counts || (UNROLLS && !UNROLLS_ROWS))
                    REPEAT(x, 4)
                        add_neighbour(&weights[y][x], sums[y] + x * CHANNELS, from, a, x, y, dx, dy,
                                      counts ? NEARNESS(square) : 0.0f);
            }
        }
    }
    REPEAT(y, DEPTH) {
        REPEAT(x, 4) {
            float share = divide_exactly(1.0f, weights[y][x]), *pixel = sums[y] + x * CHANNELS;
            REPEAT(c, CHANNELS)
                pixel[c] = FUSED(pixel[c], share, sample_at(from, a, x, y, c));
        }
        REPEAT(n, CHANNELS)
            put(out, a, (from.left + from.x) * CHANNELS + 4 * n, from.top + from.y + y,
                sums[y] + 4 * n);
    }
}

KERNEL {
    SHARED float4 framed[FRAMED ? FRAMED_ROWS * FRAMED_QUADS : 1];
    SHARED float likenesses[DISTANCES];
    ENTER_ITEM();
    source from = {framed, likenesses, in, BLOCK_X * TILE, STRIP * ROWS};
    for (int i = THREAD; TABULATES && i < DISTANCES; i += THREADS)
        likenesses[i] = NEARNESS(RADIUS * RADIUS + 1 + i);
    if (FRAMED)
        fetch_framed(framed, in, &a, from.left, from.top);
    BARRIER();
#pragma unroll 1
    for (int item = THREAD; item < TILE / 4 * (ROWS / DEPTH); item += THREADS) {
        from.x = item % (TILE / 4) * 4, from.y = item / (TILE / 4) * DEPTH;
        if (from.left + from.x < a.out.width && from.top + from.y < a.out.height)
            filter_pixels(out, from, constants, &a);
    }
}
