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

/* In order and in place. Left to itself, GCC loads inputs early and spills a sum to make room. */
SF_INLINE void accumulate(vfloat *sum, vfloat a, vfloat b) {
#if LANES > 4
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(*sum) : "v"(a), "v"(b));
#else
    *sum = multiply_add(a, b, *sum);
#endif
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

/* Constants of one multiplier. If it `is_dense`, it has one tap, and its positions are consecutive
 * vectors. */
typedef struct shape {
    int planes, fold, positions;
    bool is_dense;
} shape;

/* A tile at work. Two pointers serve half of the positions each, so that the offsets of any step
 * fit the registers. */
typedef struct tile {
    vfloat total[SF_CONV_GROUP * TILE];
    const char *from[2];
    ptrdiff_t offsets[TILE / 2];
    const float *weights;
    fetcher later, wished;
} tile;

SF_INLINE void move_to(tile *tile, const char *from, shape is) {
    tile->from[0] = from, tile->from[1] = from + TILE / 2 * tile->offsets[1];
    if (!is.is_dense) {
        OPAQUE(tile->from[0]);
        OPAQUE(tile->from[1]);
        REPEAT(n, TILE / 4)
            OPAQUE(tile->offsets[2 * n + 1]);
    }
    REPEAT(n, (TILE / 2 - 1) / 2)
        tile->offsets[2 * n + 2] = 2 * tile->offsets[n + 1];
}

/* Adds the products of `fold` inputs, from input `k` on. */
SF_INLINE void add_products(tile *tile, int k, shape is) {
    vfloat w[SF_CONV_GROUP];
    REPEAT(p, is.planes)
        w[p] = held(load_floats(tile->weights + p * LANES));
    tile->weights += is.planes * LANES;
    REPEAT(n, is.positions) {
        const vfloat input =
            repeated(tile->from[n / (TILE / 2)] + tile->offsets[n % (TILE / 2)] + k * sizeof(float),
                     is.fold);
        REPEAT(p, is.planes)
            accumulate(&tile->total[n * is.planes + p], input, w[p]);
    }
}

/* A beat is a constant count of inputs. It prefetches its share of the plane at `next` into the L1
 * cache, and for every PER_LINE inputs a line of the wishes and one of the later weights. */
SF_INLINE void add_beat(tile *tile, const char *from, const char **next, int beat, shape is) {
    move_to(tile, from, is);
    REPEAT(k, beat) {
        if (k % is.fold == 0)
            add_products(tile, k, is);
        if (k % PER_LINE == 0)
            fetch(&tile->wished);
        if (k % (PER_LINE * is.fold) == PER_LINE - 1)
            fetch(&tile->later);
        if (k * PER_LINE * LANES < is.positions * beat)
            __builtin_prefetch(*next), *next += PER_LINE * tile->offsets[1];
    }
}

/* A group's inputs may start within a plane. Narrow vectors need a whole plane to be worth a beat.
 */
SF_INLINE void add_tap(tile *tile, const char *plane, const char *next_tile, const product *product,
                       shape is) {
    const int skipped = is.is_dense ? 0 : (int)((unsigned)product->first_input % LANES);
    const char *from = plane + skipped * sizeof(float);
    for (int left = skipped + product->inputs; left > 0;
         left -= LANES, from = plane += product->plane) {
        const char *next = left > LANES ? plane + product->plane : next_tile;
        if (__builtin_expect(tile->wished.next >= product->wishes->row_end, 0))
            tile->wished = next_row(product->wishes);
        if (LANES < 16 && __builtin_expect(left >= LANES && from == plane, 1)) {
            add_beat(tile, from, &next, LANES, is);
            continue;
        }
        for (const char *end = plane + SF_MIN(left, LANES) * sizeof(float); from < end;
             from += is.fold * sizeof(float)) {
            if (LANES == 16) {
                add_beat(tile, from, &next, is.fold, is);
            } else {
                move_to(tile, from, is);
                add_products(tile, 0, is);
            }
        }
    }
}

SF_INLINE void multiply_tile(tile *tile, vfloat *sums, const char *in, const char *next,
                             const product *product, shape is) {
    const int count = is.planes * is.positions;
    REPEAT(n, count)
        tile->total[n] = (vfloat){0};
    if (product->adds && is.fold == 1)
        REPEAT(n, count)
            tile->total[n] = sums[n % is.planes * product->sums_pitch + n / is.planes];
    for (int j = is.is_dense ? 1 : product->rows; j; j--, in += product->down)
        for (int i = 0; i < (is.is_dense ? 1 : product->columns); i++)
            add_tap(tile, in + i * product->across, next, product, is);
    REPEAT(n, is.fold > 1 ? count : 0)
        tile->total[n] = unfold(tile->total[n], is.fold) + (product->adds ? sums[n] : (vfloat){0});
    REPEAT(p, is.planes) {
        vfloat *out = sums + p * product->sums_pitch;
        REPEAT(n, is.positions)
            out[n] = tile->total[n * is.planes + p];
    }
}

SF_INLINE void multiply(vfloat *sums, const char *in, const float *weights, const product *product,
                        shape is) {
    tile tile;
    const ptrdiff_t step = is.is_dense ? VECTOR_BYTES : product->step;
    tile.weights = weights;
    tile.later = product->wishes->weights, tile.wished = product->wishes->row;
    REPEAT(n, TILE / 2)
        tile.offsets[n] = n * step;
    in += (unsigned)product->first_input / LANES * product->plane;
    for (int points = product->points; points; points--, weights = tile.weights) {
        const char *from = in, *after = points > 1 ? in += product->next_inputs : product->next;
        vfloat *to = sums;
        for (int tiles = product->tiles; tiles; tiles--, to += is.positions) {
            const char *next = tiles > 1 ? from + is.positions * tile.offsets[1] : after;
            tile.weights = weights;
            multiply_tile(&tile, to, from, next, product, is);
            from = next;
        }
        sums += product->next_sums;
    }
    product->wishes->weights = tile.later, product->wishes->row = tile.wished;
}

SF_INLINE bool is_dense(const product *product) {
    return product->step == VECTOR_BYTES && product->rows == 1 && product->columns == 1 &&
           product->first_input % LANES == 0;
}

/* clang-format off */
#if REGISTERS == 32
#define EACH_SIZE(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14)
#else
#define EACH_SIZE(X) X(1) X(2) X(3) X(4) X(5) X(6)
#endif
/* clang-format on */

/* The largest tiles do most of the work, and are worth a loop with constant offsets. */
#define DEFINE(name, planes, fold, positions)                                              \
    static void name##positions(vfloat *sums, const char *in, const float *weights,        \
                                const product *product) {                                  \
        if ((fold) == 1 && (positions) > TILE - 2 && is_dense(product))                    \
            multiply(sums, in, weights, product, (shape){planes, fold, positions, true});  \
        else                                                                               \
            multiply(sums, in, weights, product, (shape){planes, fold, positions, false}); \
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
