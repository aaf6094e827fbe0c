/* Convolution in bf16, on AMX or AVX-512. Two runs of positions are summed for two planes at once.
 *
 * AMX works beside the vector units. So while it makes these sums, the ones before them are let
 * out, and the memory that comes next is prefetched. */
#include "cpu/bf16.h"

#if defined(__AVX512BW__)
#include "cpu/kernels/bf16_inputs.h"
#include "cpu/kernels/bf16_outlet.h"

/* ---- Letting sums out ---- */

/* A strip's sums for one or two planes. Quarter q of them is run q % 2 of plane q / 2. */
typedef struct batch {
    vfloat sums[4 * SF_RUN];
    const strip *strip;
    const sf_outlet *outlets;
    int planes;
} batch;

/* Closes the gaps that the halo leaves between a plane's sums, and returns how many runs remain. */
static int close_gaps(const work *work, const strip *strip, vfloat *sums, run *runs) {
    const sf_bf16_block *block = &work->block;
    int count = 0;
    vfloat *to = sums;
    for (int half = 0; half < 2 && strip->runs[half].count; half++) {
        run next = strip->runs[half];
        for (int i = 0; i < SF_RUN && next.at.y < block->y + block->height;) {
            const vfloat *from = sums + half * SF_RUN + i;
            for (int k = 0; to != from && k < next.count; k++)
                to[k] = from[k];
            to += next.count;
            runs[count++] = next;
            i += work->wrap - (next.at.x - block->x);
            next = (run){{block->n, next.at.y + 1, block->x}, SF_MIN(block->width, SF_RUN - i)};
        }
    }
    return count;
}

static void let_out_plane(const work *work, batch *batch, int plane) {
    vfloat *sums = batch->sums + 2 * SF_RUN * plane;
    run runs[2 * SF_RUN];
    const int count = close_gaps(work, batch->strip, sums, runs);
    FOR_ISA(sf_let_out)(&work->shared->conv, batch->outlets + plane, runs, count, sums);
    sums = batch->sums;
    for (int i = 0; batch->outlets->holds_results && plane && i < count; sums += runs[i++].count)
        store_pair(batch->outlets, runs[i], sums, 2 * SF_RUN);
}

SF_INLINE void let_out_quarter(const work *work, batch *batch, int quarter) {
    if (!batch->planes)
        return;
    const sf_conv *conv = &work->shared->conv;
    const run *runs = batch->strip->runs;
    if (conv->is_plain && conv->keeps_places && runs[0].count + runs[1].count == 2 * SF_RUN) {
        place at = runs[quarter / 2].at;
        at.x += quarter % 2 * HALF_RUN;
        let_out_half(conv, batch->outlets, batch->planes, at, batch->sums + quarter * HALF_RUN,
                     2 * SF_RUN);
    } else if (quarter % 2 && quarter / 2 < batch->planes) {
        let_out_plane(work, batch, quarter / 2);
    }
}

/* For the lines that letting a batch out will write and read. */
SF_INLINE void wish_for_batch(wish_list *wishes, const sf_conv *conv, const batch *batch,
                              int grants) {
    const run *runs = batch->strip->runs;
    const bool is_one_row = runs[0].at.y == runs[1].at.y;
    clear_wishes(wishes);
    for (int plane = 0; plane < batch->planes; plane++) {
        if (plane && batch->outlets->holds_results && conv->layer->operand_count == 1)
            break;
        for (int i = 0; i < 2 - is_one_row; i++)
            wish_for_outlet(wishes, conv, batch->outlets + plane, runs[i].at,
                            runs[i].count + is_one_row * runs[1].count, 1);
    }
    spread_wishes(wishes, grants, 0);
}

/* ---- Products ---- */

/* The weights pass by the L1 cache, where the strip's lines stay for the next planes. */
SF_INLINE void multiply_tiles(const char *first, const char *second, const char *weights,
                              int planes) {
    LOAD_TILE(4, first);
    STREAM_TILE(6, weights);
    DOT_TILES(4, 6, 0);
    if (planes == 2) {
        STREAM_TILE(7, weights + SF_OPERAND_BYTES);
        DOT_TILES(4, 7, 2);
    }
    LOAD_TILE(5, second);
    DOT_TILES(5, 6, 1);
    if (planes == 2)
        DOT_TILES(5, 7, 3);
}

/* Three products, which leave out only that of both rests. They share their operands. */
SF_INLINE void multiply_split(const char *first, const char *second, ptrdiff_t rest,
                              const char *weights, int planes) {
    multiply_tiles(first + rest, second + rest, weights, planes);
    LOAD_TILE(4, first);
    DOT_TILES(4, 6, 0);
    if (planes == 2)
        DOT_TILES(4, 7, 2);
    LOAD_TILE(5, second);
    DOT_TILES(5, 6, 1);
    if (planes == 2)
        DOT_TILES(5, 7, 3);
    STREAM_TILE(6, weights + 2 * SF_OPERAND_BYTES);
    DOT_TILES(4, 6, 0);
    DOT_TILES(5, 6, 1);
    if (planes == 2) {
        STREAM_TILE(7, weights + 3 * SF_OPERAND_BYTES);
        DOT_TILES(4, 7, 2);
        DOT_TILES(5, 7, 3);
    }
}

SF_INLINE void sum_on_amx(const work *work, batch *made, batch *before, const char *weights,
                          wish_list *ahead, int planes) {
    const sf_bf16_conv *shared = work->shared;
    const sf_bf16_source *sources = work->sources;
    const int depth = shared->depth;
    const ptrdiff_t rest = shared->splits ? shared->sheet_count * shared->sheet_bytes : 0;
    wish_list wishes;
    wish_for_batch(&wishes, &shared->conv, made, depth);
    ZERO_TILE(0);
    ZERO_TILE(1);
    ZERO_TILE(2);
    ZERO_TILE(3);
    for (int quarter = 0, k = 0; quarter < 4; quarter++) {
        for (const int end = (depth * (quarter + 1) + 3) / 4; k < end;
             k++, weights += (rest ? 4 : 2) * SF_OPERAND_BYTES) {
            const char *const *lines = made->strip->lines[sources[k].is_in_place];
            const char *first = lines[0] + sources[k].offset,
                       *second = lines[1] + sources[k].offset;
            if (rest)
                multiply_split(first, second, rest, weights, planes);
            else
                multiply_tiles(first, second, weights, planes);
            grant(ahead);
            grant(&wishes);
        }
        let_out_quarter(work, before, quarter);
    }
    STORE_TILE(made->sums, 0);
    STORE_TILE(made->sums + SF_RUN, 1);
    if (planes == 2) {
        STORE_TILE(made->sums + 2 * SF_RUN, 2);
        STORE_TILE(made->sums + 3 * SF_RUN, 3);
    }
}

SF_INLINE void sum_on_avx512(const work *work, batch *made, batch *before, const char *weights,
                             wish_list *ahead, int planes) {
    const sf_bf16_conv *shared = work->shared;
    const int positions = SF_RUN / planes;
    wish_list wishes;
    wish_for_batch(&wishes, &shared->conv, made, 2 * planes * shared->depth);
    for (int first = 0; first < 2 * SF_RUN; first += positions) {
        const vint *next = (const vint *)weights;

        vfloat total[SF_RUN] = {0};
        for (int k = 0; k < shared->depth; k++, next += SF_RUN) {
            const sf_bf16_source source = work->sources[k];
            const int32_t *from =
                (const int32_t *)(made->strip->lines[source.is_in_place][first / SF_RUN] +
                                  source.offset) +
                first % SF_RUN * LANES;
            for (const int32_t *end = from + LANES; from < end; from++, next++)
                REPEAT(n, SF_RUN)
                    total[n] = dot_bf16(ints_of(from[n / planes * LANES]),
                                        next[n % planes * SF_RUN], total[n]);
            grant(ahead);
            grant(&wishes);
        }
        REPEAT(n, SF_RUN)
            made->sums[n % planes * 2 * SF_RUN + first + n / planes] = total[n];
    }
    for (int quarter = 0; quarter < 4; quarter++)
        let_out_quarter(work, before, quarter);
}

SF_INLINE void convolve(const sf_bf16_conv *shared, const sf_bf16_block *block,
                        const sf_bf16_block *next, char *sheets, bool on_amx) {
    const ptrdiff_t plane_bytes = sf_plane_weights(shared);
    const int at_once = 2 * (int)sf_ceil_div(SF_CACHED_WEIGHTS, 2 * plane_bytes);
    const work work = start_work(shared, block, sheets);
    wish_list ahead;
    wish_for_inputs(&ahead, shared, next);
    spread_wishes(&ahead,
                  sf_ceil_div(block->end_plane - block->first_plane, 2) * shared->depth *
                      sf_ceil_div((int64_t)block->height * block->width, 2 * SF_RUN),
                  0);
    batch batches[2], *made = batches, *before = batches + 1;
    strip strips[2];
    int strip_count = 0;
    before->planes = 0;
    for (int first = block->first_plane; first < block->end_plane; first += at_once) {
        for (int y = 0, x = 0; y < block->height;) {
            strip *strip = &strips[++strip_count % 2];
            find_strip(&work, &y, &x, strip);
            for (int plane = first; plane < SF_MIN(first + at_once, block->end_plane); plane += 2) {
                const char *weights = shared->weights + plane * plane_bytes;
                made->strip = strip;
                made->outlets = shared->conv.outlets + plane;
                made->planes = SF_MIN(block->end_plane - plane, 2);
                if (on_amx && made->planes == 2)
                    sum_on_amx(&work, made, before, weights, &ahead, 2);
                else if (on_amx)
                    sum_on_amx(&work, made, before, weights, &ahead, 1);
                else if (made->planes == 2)
                    sum_on_avx512(&work, made, before, weights, &ahead, 2);
                else
                    sum_on_avx512(&work, made, before, weights, &ahead, 1);
                batch *spent = before;
                before = made, made = spent;
            }
        }
    }
    for (int plane = 0; plane < before->planes; plane++)
        let_out_plane(&work, before, plane);
}

static void convolve_on_amx(const sf_bf16_conv *shared, const sf_bf16_block *block,
                            const sf_bf16_block *next, char *sheets) {
    take_tiles();
    convolve(shared, block, next, sheets, true);
    release_tiles();
}

static void convolve_on_avx512(const sf_bf16_conv *shared, const sf_bf16_block *block,
                               const sf_bf16_block *next, char *sheets) {
    convolve(shared, block, next, sheets, false);
}

/* ---- Peak rates ---- */

static double spin_on_amx(void) {
    enum { ROUNDS = 1 << 15 };
    vint operand[SF_RUN]; /* not zeros, which would spare power */
    for (int i = 0; i < SF_RUN; i++)
        operand[i] = to_bf16(floats_of(0.37f * (float)i), floats_of(-0.11f * (float)i));
    take_tiles();
    for (int round = 0; round < ROUNDS; round++)
        multiply_tiles((char *)operand, (char *)operand, (char *)operand, 1);
    release_tiles();
    return 2.0 * ROUNDS * 2 * SF_RUN * SF_RUN * 2 * SF_RUN;
}

static double spin_on_avx512(void) {
    enum { ROUNDS = 1 << 18 };
    const vint operand = to_bf16(floats_of(0.37f), floats_of(-0.11f));
    vfloat total[SF_RUN];
    REPEAT(n, SF_RUN)
        total[n] = floats_of((float)n);
    for (int round = 0; round < ROUNDS; round++)
        REPEAT(n, SF_RUN)
            total[n] = dot_bf16(operand, operand, total[n]);
    REPEAT(n, SF_RUN)
        __asm__ volatile("" : : "v"(total[n]));
    return 2.0 * ROUNDS * SF_RUN * 2 * LANES;
}

const sf_bf16_kernels sf_bf16_on_amx = {"bf16_amx", true, convolve_on_amx, sf_convolve_bf16_patches,
                                        spin_on_amx},
                      sf_bf16_on_avx512 = {"bf16", false, convolve_on_avx512, NULL, spin_on_avx512};
#endif
