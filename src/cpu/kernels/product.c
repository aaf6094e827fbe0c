/* The matrix product under every convolution, for each size of tile. */
#include "cpu/kernels/conv.h"

/* `fold` inputs, repeated through a vector. */
SF_INLINE vfloat repeated(const char *from, int fold) {
    typedef double pair __attribute__((aligned(4), may_alias));
#if LANES == 16
    if (fold == 4)
        return _mm512_broadcast_f32x4(load_quad(from));
#endif
    return fold == 2 ? (vfloat)doubles_of(*(const pair *)from) : floats_of(*(const float *)from);
}

/* Adds up each `fold` neighbouring lanes, into the first lanes. */
SF_INLINE vfloat unfold(vfloat v, int fold) {
    vint lanes;
    REPEAT(lane, LANES)
        lanes[lane] = lane;
    REPEAT(i, fold / 2)
        v += (vfloat)shuffle((vint)v, lanes ^ (1 << i));
    return keep_if(lanes < LANES / fold, (vfloat)shuffle((vint)v, lanes * fold % LANES));
}

/* The inputs of a tile. Two pointers serve half of the positions each, so that the offsets of any
 * step fit the registers. */
typedef struct cursor {
    const char *from[2];
    ptrdiff_t offsets[TILE / 2];
} cursor;

/* Keeps the compiler from deriving one address from another with further instructions. */
#define OPAQUE(value) __asm__("" : "+r"(value))

/* Adds the products of `fold` inputs, which lie `at` bytes on. */
SF_INLINE void add_products(vfloat *total, const cursor *in, ptrdiff_t at, const float *weights,
                            int planes, int fold, int positions) {
    vfloat w[SF_CONV_GROUP];
    REPEAT(p, planes)
        w[p] = held(load_floats(weights + p * LANES));
    REPEAT(n, positions) {
        const vfloat input =
            repeated(in->from[n / (TILE / 2)] + in->offsets[n % (TILE / 2)] + at, fold);
        REPEAT(p, planes)
            total[n * planes + p] = multiply_add(input, w[p], total[n * planes + p]);
    }
}

/* It prefetches the next plane of inputs into the L1 cache, and for every PER_LINE inputs a line of
 * the wishes and one of the later weights. If it `is_dense`, its positions are consecutive vectors.
 */
SF_INLINE void multiply(vfloat *sums, const char *in, const float *weights, product *product,
                        int planes, int fold, int positions, bool is_dense) {
    vfloat total[SF_CONV_GROUP * TILE];
    REPEAT(n, planes * positions)
        total[n] = (vfloat){0};
    if (product->adds && fold == 1)
        REPEAT(n, planes * positions)
            total[n] = sums[n % planes * product->sums_pitch + n / planes];
    const ptrdiff_t step = is_dense ? VECTOR_BYTES : product->step;
    cursor at;
    REPEAT(n, TILE / 2) {
        at.offsets[n] = n % 2 ? n * step : n ? 2 * at.offsets[n / 2] : 0;
        if (!is_dense && n % 2)
            OPAQUE(at.offsets[n]);
    }
    /* The loop takes a beat of inputs at a time. Narrow vectors need a whole plane to be worth it.
     */
    const int beat = LANES == 16 ? fold : LANES, lines = (positions + PER_LINE - 1) / PER_LINE,
              beats = LANES / beat;
    const bool is_spread = 2 * lines > beats;
    fetcher later = product->wishes->weights, wished = product->wishes->row;
    const unsigned first = (unsigned)product->first_input;
    in += first / LANES * product->plane;
    for (int j = 0; j < product->rows; j++, in += product->down) {
        for (int i = 0; i < product->columns; i++) {
            const char *plane = in + i * product->across;
            at.from[0] = plane + first % LANES * sizeof(float);
            for (int left = product->inputs + (int)(first % LANES); left > 0; left -= LANES) {
                const char *end = plane + SF_MIN(left, LANES) * sizeof(float);
                at.from[1] = at.from[0] + TILE / 2 * step;
                plane += product->plane;
                const char *next = left > LANES ? plane : product->next;
                REPEAT(line, is_spread ? 0 : lines)
                    __builtin_prefetch(next), next += PER_LINE * step;
                if (wished.next >= product->wishes->row_end)
                    wished = next_row(product->wishes);
                while (at.from[0] + (beat - fold) * sizeof(float) < end) {
                    if (!is_dense) {
                        OPAQUE(at.from[0]);
                        OPAQUE(at.from[1]);
                    }
                    REPEAT(k, beat / fold) {
                        add_products(total, &at, k * fold * (ptrdiff_t)sizeof(float), weights,
                                     planes, fold, positions);
                        weights += planes * LANES;
                        REPEAT(line, (k + 1) * fold / PER_LINE - k * fold / PER_LINE) {
                            fetch(&wished);
                            if (fold == 1)
                                fetch(&later);
                        }
                    }
                    REPEAT(line, is_spread ? (lines + beats - 1) / beats : 0)
                        __builtin_prefetch(next), next += PER_LINE * step;
                    at.from[0] += beat * sizeof(float), at.from[1] += beat * sizeof(float);
                    if (beats == 1)
                        break;
                }
                for (; beat > fold && at.from[0] < end; weights += planes * LANES) {
                    OPAQUE(at.from[0]);
                    add_products(total, &at, 0, weights, planes, fold, positions);
                    at.from[0] += fold * sizeof(float), at.from[1] += fold * sizeof(float);
                }
                at.from[0] = plane;
            }
        }
    }
    product->wishes->weights = later, product->wishes->row = wished;
    REPEAT(n, fold > 1 ? positions : 0)
        total[n] = unfold(total[n], fold) + (product->adds ? sums[n] : (vfloat){0});
    REPEAT(p, planes) {
        vfloat *out = sums + p * product->sums_pitch;
        REPEAT(n, positions)
            out[n] = total[n * planes + p];
    }
}

/* clang-format off */
#if REGISTERS == 32
#define EACH_SIZE(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14)
#else
#define EACH_SIZE(X) X(1) X(2) X(3) X(4) X(5) X(6)
#endif
/* clang-format on */

/* The largest tiles do most of the work, and are worth a loop with constant offsets. */
#define DEFINE(name, planes, fold, positions)                                       \
    static void name##positions(vfloat *sums, const char *in, const float *weights, \
                                product *product) {                                 \
        if ((fold) == 1 && (positions) > TILE - 3 && product->step == VECTOR_BYTES) \
            multiply(sums, in, weights, product, planes, fold, positions, true);    \
        else                                                                        \
            multiply(sums, in, weights, product, planes, fold, positions, false);   \
    }
#define DEFINE_ONE(positions) DEFINE(one_plane_, 1, 1, positions)
#define DEFINE_TWO(positions) DEFINE(two_planes_, 2, 1, positions)
#define DEFINE_HALF(positions) DEFINE(half_plane_, 1, 2, positions)
#define DEFINE_QUARTER(positions) DEFINE(quarter_plane_, 1, 4, positions)
#define ONE(positions) one_plane_##positions,
#define TWO(positions) two_planes_##positions,
#define HALF(positions) half_plane_##positions,
#define QUARTER(positions) quarter_plane_##positions,

EACH_SIZE(DEFINE_ONE)
EACH_SIZE(DEFINE_TWO)
#if SF_MOST_FOLD(LANES) >= 2
EACH_SIZE(DEFINE_HALF)
#endif
#if SF_MOST_FOLD(LANES) >= 4
EACH_SIZE(DEFINE_QUARTER)
#endif

multiplier *const FOR_ISA(sf_multipliers)[WIDTHS][TILE] = {
    {EACH_SIZE(ONE)},
    {EACH_SIZE(TWO)},
#if SF_MOST_FOLD(LANES) >= 2
    {EACH_SIZE(HALF)},
#endif
#if SF_MOST_FOLD(LANES) >= 4
    {EACH_SIZE(QUARTER)},
#endif
};

const sf_conv_kernels FOR_ISA(sf_conv_kernels) = {TILE,
                                                  FOR_ISA(sf_direct),
                                                  FOR_ISA(sf_winograd),
                                                  FOR_ISA(sf_fourier),
                                                  FOR_ISA(sf_transform),
                                                  FOR_ISA(sf_winograd_weights),
                                                  FOR_ISA(sf_depthwise)};
