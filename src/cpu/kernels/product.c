/* The matrix product under every convolution, for each size of tile. */
#include "cpu/kernels/conv.h"

SF_INLINE void multiply(vfloat *sums, const char *in, const float *weights, product *product,
                        int planes, int positions) {
    vfloat total[SF_CONV_GROUP * TILE];
    REPEAT(n, planes * positions)
        total[n] = (vfloat){0};
    if (product->adds)
        REPEAT(n, planes * positions)
            total[n] = sums[n % planes * product->sums_pitch + n / planes];
    /* The next plane is prefetched a line for each input, if it has about as many. */
    const bool is_spread = positions * VECTOR_BYTES / SF_CACHE_LINE > LANES / 2;
    const unsigned first = (unsigned)product->first_input;
    in += first / LANES * product->plane;
    for (int j = 0; j < product->rows; j++, in += product->down) {
        for (int i = 0; i < product->columns; i++) {
            const char *plane = in + i * product->across;
            const float *from = (const float *)plane + first % LANES;
            for (int left = product->inputs + (int)(first % LANES); left > 0; left -= LANES) {
                const float *end = (const float *)plane + SF_MIN(left, LANES);
                plane += product->plane;
                const char *next = left > LANES ? plane : product->next;
                REPEAT(line, is_spread
                                 ? 0
                                 : (positions * VECTOR_BYTES + SF_CACHE_LINE - 1) / SF_CACHE_LINE)
                    __builtin_prefetch(next + line * SF_CACHE_LINE);
                for (ptrdiff_t at = 0; at < product->later_bytes; at += SF_CACHE_LINE)
                    __builtin_prefetch(product->later_weights + at, 0, 2);
                product->later_weights += product->later_bytes;
                if (product->wishes)
                    grant(product->wishes);
                do {
                    vfloat w[SF_CONV_GROUP];
                    REPEAT(p, planes)
                        w[p] = held(load_floats(weights + p * LANES));
                    REPEAT(n, planes * positions)
                        total[n] = multiply_add(floats_of(from[n / planes * LANES]), w[n % planes],
                                                total[n]);
                    if (is_spread)
                        __builtin_prefetch(next), next += SF_CACHE_LINE;
                    weights += planes * LANES;
                } while (++from < end);
                from = (const float *)plane;
            }
        }
    }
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

#define DEFINE(planes, positions)                                                         \
    static void multiply_##planes##x##positions(vfloat *sums, const char *in,             \
                                                const float *weights, product *product) { \
        multiply(sums, in, weights, product, planes, positions);                          \
    }
#define DEFINE_BOTH(positions) DEFINE(1, positions) DEFINE(2, positions)
#define SINGLE(positions) multiply_1x##positions,
#define DOUBLE(positions) multiply_2x##positions,

EACH_SIZE(DEFINE_BOTH)

multiplier *const FOR_ISA(sf_multipliers)[SF_CONV_GROUP][TILE] = {{EACH_SIZE(SINGLE)},
                                                                  {EACH_SIZE(DOUBLE)}};

const sf_conv_kernels FOR_ISA(sf_conv_kernels) = {TILE,
                                                  FOR_ISA(sf_direct),
                                                  FOR_ISA(sf_winograd),
                                                  FOR_ISA(sf_fourier),
                                                  FOR_ISA(sf_transform),
                                                  FOR_ISA(sf_winograd_weights),
                                                  FOR_ISA(sf_depthwise)};
