/* Convolution in bf16, on AMX or AVX-512. Two runs of positions are summed for two planes at once.
 *
 * AMX works beside the vector units. So while it makes these sums, the ones before them are let
 * out, and the memory that comes next is prefetched. */
#include "cpu/bf16.h"

#if defined(__AVX512BW__)
#include "cpu/kernels/outlet.h"
#include "cpu/simd/bf16.h"

/* ---- Rounding a block's inputs into sheets ---- */

/* The pixels from `first` to `end`, of those `stride` apart from `from` on, lie within `length`. */
static void find_inside(int from, int stride, int count, int length, int *first, int *end) {
    *first = (int)SF_MIN(sf_ceil_div(SF_MAX(-from, 0), stride), count);
    *end = (int)sf_clamp(sf_ceil_div(SF_MAX(length - from, 0), stride), *first, count);
}

SF_INLINE vfloat load_or_zero(const char *row, int x, int width) {
    return (unsigned)x < (unsigned)width ? load_floats(row + (ptrdiff_t)x * VECTOR_BYTES)
                                         : (vfloat){0};
}

static void fill_sheet(const sf_bf16_conv *shared, const sf_bf16_block *block, sf_sheet sheet,
                       vint *lines) {
    const sf_conv *conv = &shared->conv;
    const sf_patch *in = conv->launch->in;
    const sf_slide down = conv->layer->slide[SF_Y], across = conv->layer->slide[SF_X];
    const bool is_alone = sheet.plane + 1 == conv->in_planes;
    const int count = block->width + shared->halo_x, width = in->size[SF_X],
              shift = is_alone && across.taps > 1 ? across.dilation : 0,
              left = conv->across.first_input + block->x * across.stride + sheet.phase_x;
    const ptrdiff_t step = (ptrdiff_t)across.stride * VECTOR_BYTES,
                    other = is_alone ? 0 : in->stride[SF_C];
    int first, end, y = conv->down.first_input + block->y * down.stride + sheet.phase_y;
    find_inside(left, across.stride, count, width - shift, &first, &end);
    for (int j = 0; j < block->height + shared->halo_y;
         j++, y += down.stride, lines += shared->pitch) {
        if ((unsigned)y >= (unsigned)in->size[SF_Y]) {
            memset(lines, 0, (size_t)count * VECTOR_BYTES);
            continue;
        }
        const char *row = sf_patch_at(in, block->n, sheet.plane, y, 0),
                   *from = row + (ptrdiff_t)(left + first * across.stride) * VECTOR_BYTES;
        const ptrdiff_t partner = other + (ptrdiff_t)shift * VECTOR_BYTES;
        for (int i = first; i < end; i++, from += step)
            lines[i] = to_bf16(load_floats(from), load_floats(from + partner));
        for (int i = first ? 0 : end; i < count; i = i + 1 == first ? end : i + 1)
            lines[i] = to_bf16(load_or_zero(row, left + i * across.stride, width),
                               load_or_zero(row + other, left + i * across.stride + shift, width));
    }
}

/* ---- Prefetching the next block's inputs ---- */

typedef struct lookahead {
    const char *row;
    ptrdiff_t at, row_bytes, down, to_next_plane;
    int rows, rows_left, planes_left;
    int share; /* lines for each product */
} lookahead;

static lookahead look_at(const sf_bf16_conv *shared, const sf_bf16_block *block, int64_t products) {
    const sf_conv *conv = &shared->conv;
    const sf_patch *in = conv->launch->in;
    const sf_slide down = conv->layer->slide[SF_Y], across = conv->layer->slide[SF_X];
    const int y = conv->down.first_input + block->y * down.stride, top = SF_MAX(y, 0),
              x = conv->across.first_input + block->x * across.stride, left = SF_MAX(x, 0),
              rows =
                  SF_MIN(y + (block->height - 1) * down.stride + sf_extent(&down), in->size[SF_Y]) -
                  top,
              lines = SF_MIN(x + (block->width - 1) * across.stride + sf_extent(&across),
                             in->size[SF_X]) -
                      left;
    if (!block->height || rows <= 0 || lines <= 0)
        return (lookahead){0};
    return (lookahead){
        sf_patch_at(in, block->n, 0, top, left),
        0,
        (ptrdiff_t)lines * VECTOR_BYTES,
        in->stride[SF_Y],
        in->stride[SF_C] - rows * in->stride[SF_Y],
        rows,
        rows,
        conv->in_planes,
        (int)SF_MIN(sf_ceil_div((int64_t)conv->in_planes * rows * lines, products), 16)};
}

SF_INLINE void look_further(lookahead *ahead) {
    for (int i = 0; i < ahead->share; i++) {
        __builtin_prefetch(ahead->row + ahead->at, 0, 2);
        if ((ahead->at += VECTOR_BYTES) < ahead->row_bytes)
            continue;
        ahead->at = 0;
        ahead->row += ahead->down;
        if (--ahead->rows_left)
            continue;
        ahead->rows_left = ahead->rows;
        ahead->row += ahead->to_next_plane;
        if (!--ahead->planes_left)
            ahead->share = 0;
    }
}

/* ---- Runs ---- */

/* A run starts at a position of its block, and goes on through the halo into the next rows. */
typedef struct start {
    int y, x;
} start;

SF_INLINE start run_after(start at, int width, int pitch) {
    for (at.x += SF_RUN; at.x >= width; at.y++)
        at.x = SF_MAX(at.x - pitch, 0);
    return at;
}

/* Sums that wait to be let out: for each of two runs, two planes. */
typedef struct batch {
    vfloat sums[5][SF_RUN]; /* the last only pads */
    start runs[2];
    int plane, planes;
} batch;

static __attribute__((noinline)) void let_out_pieces(const sf_bf16_conv *shared,
                                                     const sf_bf16_block *block,
                                                     const sf_outlet *outlet, start at,
                                                     const vfloat *sums) {
    for (int i = 0; i < SF_RUN && at.y < block->height;
         i += shared->pitch - at.x, at = (start){at.y + 1})
        let_out_row(&shared->conv, outlet, (place){block->n, block->y + at.y, block->x + at.x},
                    sums + i, SF_RUN, SF_MIN(block->width - at.x, SF_RUN - i));
}

SF_INLINE void let_out(const sf_bf16_conv *shared, const sf_bf16_block *block, const batch *batch,
                       int quarter) {
    const start at = batch->runs[quarter / 2];
    if (quarter % 2 >= batch->planes || at.y >= block->height)
        return;
    const sf_outlet *outlet = &shared->conv.outlets[batch->plane + quarter % 2];
    if (at.x + SF_RUN <= block->width)
        let_out_row(&shared->conv, outlet, (place){block->n, block->y + at.y, block->x + at.x},
                    batch->sums[quarter], SF_RUN, SF_RUN);
    else
        let_out_pieces(shared, block, outlet, at, batch->sums[quarter]);
}

/* ---- Products ---- */

SF_INLINE void multiply_tiles(const char *first, const char *second, const char *weights,
                              int planes) {
    LOAD_TILE(4, first);
    LOAD_TILE(6, weights);
    DOT_TILES(4, 6, 0);
    if (planes == 2) {
        LOAD_TILE(7, weights + SF_OPERAND_BYTES);
        DOT_TILES(4, 7, 1);
    }
    LOAD_TILE(5, second);
    DOT_TILES(5, 6, 2);
    if (planes == 2)
        DOT_TILES(5, 7, 3);
}

SF_INLINE void sum_on_amx(const sf_bf16_conv *shared, const sf_bf16_block *block, batch *made,
                          const batch *before, const char *const lines[2], const char *weights,
                          lookahead *ahead, int planes) {
    const int32_t *offsets = shared->offsets;
    const int depth = shared->depth;
    ZERO_TILE(0);
    ZERO_TILE(1);
    ZERO_TILE(2);
    ZERO_TILE(3);
    for (int quarter = 0, k = 0; quarter < 4; quarter++) {
        const sf_outlet *outlet = &shared->conv.outlets[made->plane + quarter % planes];
        const start at = made->runs[quarter / 2];
        const char *out = outlet->out + offset_of(outlet->steps, (place){block->n, block->y + at.y,
                                                                         block->x + at.x});
        const ptrdiff_t step = outlet->steps[2];
        int left = quarter % 2 < planes && !shared->conv.layer->stores ? SF_RUN : 0;
        for (const int end = (depth * (quarter + 1) + 3) / 4; k < end;
             k++, weights += 2 * SF_OPERAND_BYTES) {
            multiply_tiles(lines[0] + offsets[k], lines[1] + offsets[k], weights, planes);
            look_further(ahead);
            if (left) {
                REPEAT(i, 4)
                    __builtin_prefetch(out + i * step, 0, 2);
                out += 4 * step, left -= 4;
            }
        }
        let_out(shared, block, before, quarter);
    }
    STORE_TILE(made->sums[0], 0);
    if (planes == 2)
        STORE_TILE(made->sums[1], 1);
    STORE_TILE(made->sums[2], 2);
    if (planes == 2)
        STORE_TILE(made->sums[3], 3);
}

SF_INLINE void sum_on_avx512(const sf_bf16_conv *shared, const sf_bf16_block *block, batch *made,
                             const batch *before, const char *const lines[2], const char *weights,
                             lookahead *ahead, int planes) {
    const int positions = SF_RUN / planes;
    for (int first = 0; first < 2 * SF_RUN; first += positions) {
        const vint *next = (const vint *)weights;
        vfloat total[SF_RUN] = {0};
        for (int k = 0; k < shared->depth; k++, next += SF_RUN) {
            const int32_t *from = (const int32_t *)(lines[first / SF_RUN] + shared->offsets[k]) +
                                  first % SF_RUN * LANES;
            for (const int32_t *end = from + LANES; from < end; from++, next++)
                REPEAT(n, SF_RUN)
                    total[n] = dot_bf16(ints_of(from[n / planes * LANES]),
                                        next[n % planes * SF_RUN], total[n]);
            look_further(ahead);
        }
        REPEAT(n, SF_RUN)
            made->sums[first / SF_RUN * 2 + n % planes][first % SF_RUN + n / planes] = total[n];
    }
    for (int quarter = 0; quarter < 4; quarter++)
        let_out(shared, block, before, quarter);
}

SF_INLINE void convolve(const sf_bf16_conv *shared, const sf_bf16_block *block,
                        const sf_bf16_block *next, char *sheets, bool on_amx) {
    for (int i = 0; i < shared->sheet_count; i++)
        fill_sheet(shared, block, shared->sheets[i], (vint *)(sheets + i * shared->sheet_bytes));
    lookahead ahead =
        look_at(shared, next,
                sf_ceil_div(block->end_plane - block->first_plane, 2) * shared->depth *
                    sf_ceil_div((int64_t)block->height * block->width, 2 * SF_RUN));
    batch batches[2], *made = batches, *before = batches + 1;
    before->planes = 0;
    before->runs[0] = before->runs[1] = (start){0};
    for (int plane = block->first_plane; plane < block->end_plane; plane += 2) {
        const char *weights = shared->weights + (ptrdiff_t)plane * shared->depth * SF_OPERAND_BYTES,
                   *lines[2];
        for (start at = {0}; at.y < block->height;) {
            REPEAT(i, 2) {
                made->runs[i] = at;
                lines[i] = at.y < block->height
                               ? sheets + (at.y * shared->pitch + at.x) * VECTOR_BYTES
                               : sheets;
                at = run_after(at, block->width, shared->pitch);
            }
            made->plane = plane;
            made->planes = SF_MIN(block->end_plane - plane, 2);
            if (on_amx && made->planes == 2)
                sum_on_amx(shared, block, made, before, lines, weights, &ahead, 2);
            else if (on_amx)
                sum_on_amx(shared, block, made, before, lines, weights, &ahead, 1);
            else if (made->planes == 2)
                sum_on_avx512(shared, block, made, before, lines, weights, &ahead, 2);
            else
                sum_on_avx512(shared, block, made, before, lines, weights, &ahead, 1);
            batch *spent = before;
            before = made, made = spent;
        }
    }
    for (int quarter = 0; quarter < 4; quarter++)
        let_out(shared, block, before, quarter);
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

const sf_bf16_kernels sf_bf16_on_amx = {"bf16_amx", true, convolve_on_amx, spin_on_amx},
                      sf_bf16_on_avx512 = {"bf16", false, convolve_on_avx512, spin_on_avx512};
#endif
