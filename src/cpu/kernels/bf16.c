/* Convolution in bf16, on AMX or AVX-512. Two runs of positions are summed for two planes at once.
 *
 * AMX works beside the vector units. So while it makes these sums, the ones before them are let
 * out, and the memory that comes next is prefetched. */
#include "cpu/bf16.h"

#if defined(__AVX512BW__)
#include "cpu/kernels/outlet.h"
#include "cpu/simd/bf16.h"

enum { CACHED_WEIGHTS = 600 << 10 }; /* bytes that serve all of a block's strips from the L2 cache */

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

/* ---- Strips of two runs ---- */

/* A run starts at a position of its block, and goes on through the halo into the next rows. The
 * second run is empty if the block ends before it. */
typedef struct strip {
    run runs[2]; /* each counts the positions in its first row */
    const char *lines[2];
} strip;

/* `y` and `x` move on to the next strip. */
SF_INLINE strip strip_at(const sf_bf16_conv *shared, const sf_bf16_block *block, const char *sheets,
                         int *y, int *x) {
    strip found = {.lines = {sheets, sheets}};
    for (int i = 0; i < 2 && *y < block->height; i++) {
        found.runs[i] = (run){{block->n, block->y + *y, block->x + *x}, SF_MIN(block->width - *x, SF_RUN)};
        found.lines[i] += (ptrdiff_t)(*y * shared->pitch + *x) * VECTOR_BYTES;
        for (*x += SF_RUN; *x >= block->width; ++*y)
            *x = SF_MAX(*x - shared->pitch, 0);
    }
    return found;
}

/* A strip's sums for one or two planes. Quarter q of them is run q % 2 of plane q / 2. */
typedef struct batch {
    vfloat sums[4][SF_RUN];
    strip strip;
    const sf_outlet *outlets;
    int planes;
} batch;

/* Closes the gaps that the halo leaves between a plane's sums. */
static void let_out_plane(const sf_bf16_conv *shared, const sf_bf16_block *block, batch *batch, int plane) {
    run runs[2 * SF_RUN];
    int run_count = 0;
    vfloat *sums = batch->sums[2 * (ptrdiff_t)plane], *to = sums;
    for (int half = 0; half < 2 && batch->strip.runs[half].count; half++) {
        run next = batch->strip.runs[half];
        for (int i = 0; i < SF_RUN && next.at.y < block->y + block->height;) {
            const vfloat *from = sums + half * SF_RUN + i;
            for (int k = 0; to != from && k < next.count; k++)
                to[k] = from[k];
            to += next.count;
            runs[run_count++] = next;
            i += shared->pitch - (next.at.x - block->x);
            next = (run){{block->n, next.at.y + 1, block->x}, SF_MIN(block->width, SF_RUN - i)};
        }
    }
    let_out_runs(&shared->conv, batch->outlets + plane, runs, run_count, sums);
}

SF_INLINE void let_out_quarter(const sf_bf16_conv *shared, const sf_bf16_block *block, batch *batch,
                       int quarter) {
    const run *runs = batch->strip.runs;
    if (quarter / 2 >= batch->planes)
        return;
    if (shared->conv.is_plain && runs[0].count + runs[1].count == 2 * SF_RUN)
        let_out_row(&shared->conv, batch->outlets + quarter / 2, runs[quarter % 2].at,
                    batch->sums[quarter], SF_RUN, SF_RUN);
    else if (quarter % 2)
        let_out_plane(shared, block, batch, quarter / 2);
}

/* The lines that letting out a quarter will write and read, to prefetch them. */
typedef struct wishes {
    const char *lines[SF_MAX_OPERANDS];
    int streams, left;
} wishes;

SF_INLINE wishes wishes_of(const sf_conv *conv, const batch *batch, int quarter) {
    const sf_outlet *outlet = batch->outlets + quarter / 2;
    const run *run = &batch->strip.runs[quarter % 2];
    if (quarter / 2 >= batch->planes || !conv->keeps_places)
        return (wishes){0};
    wishes found = {{outlet->out + offset_of(outlet->steps, run->at)}, 1, run->count};
    for (int k = 1; k < conv->layer->operand_count; k++)
        if (outlet->operands[k].steps[2])
            found.lines[found.streams++] = outlet->operands[k].data + offset_of(outlet->operands[k].steps, run->at);
    return found;
}

SF_INLINE void grant(wishes *wishes, int count) {
    for (; count && wishes->left > 0; count--, wishes->left -= 4) {
        for (int k = 0; k < wishes->streams; k++) {
            REPEAT(i, 4)
                __builtin_prefetch(wishes->lines[k] + i * VECTOR_BYTES, 0, 2);
            wishes->lines[k] += 4 * VECTOR_BYTES;
        }
    }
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

SF_INLINE void sum_on_amx(const sf_bf16_conv *shared, const sf_bf16_block *block, batch *made,
                          batch *before, const char *weights, lookahead *ahead, int planes) {
    const char *first = made->strip.lines[0], *second = made->strip.lines[1];
    const int32_t *offsets = shared->offsets;
    const int depth = shared->depth;
    ZERO_TILE(0);
    ZERO_TILE(1);
    ZERO_TILE(2);
    ZERO_TILE(3);
    for (int quarter = 0, k = 0; quarter < 4; quarter++) {
        wishes wishes = wishes_of(&shared->conv, made, quarter);
        for (const int end = (depth * (quarter + 1) + 3) / 4; k < end;
             k++, weights += 2 * SF_OPERAND_BYTES) {
            multiply_tiles(first + offsets[k], second + offsets[k], weights, planes);
            look_further(ahead);
            grant(&wishes, 1);
        }
        grant(&wishes, SF_RUN);
        let_out_quarter(shared, block, before, quarter);
    }
    STORE_TILE(made->sums[0], 0);
    STORE_TILE(made->sums[1], 1);
    if (planes == 2) {
        STORE_TILE(made->sums[2], 2);
        STORE_TILE(made->sums[3], 3);
    }
}

SF_INLINE void sum_on_avx512(const sf_bf16_conv *shared, const sf_bf16_block *block, batch *made,
                             batch *before, const char *weights, lookahead *ahead, int planes) {
    const int positions = SF_RUN / planes;
    for (int first = 0; first < 2 * SF_RUN; first += positions) {
        const vint *next = (const vint *)weights;
        const int32_t *lines = (const int32_t *)made->strip.lines[first / SF_RUN] + first % SF_RUN * LANES;
        wishes wishes = wishes_of(&shared->conv, made, first / positions);
        vfloat total[SF_RUN] = {0};
        for (int k = 0; k < shared->depth; k++, next += SF_RUN) {
            const int32_t *from = lines + shared->offsets[k] / (int)sizeof *lines;
            for (const int32_t *end = from + LANES; from < end; from++, next++)
                REPEAT(n, SF_RUN)
                    total[n] = dot_bf16(ints_of(from[n / planes * LANES]),
                                        next[n % planes * SF_RUN], total[n]);
            look_further(ahead);
            grant(&wishes, 2);
        }
        REPEAT(n, SF_RUN)
            made->sums[n % planes * 2 + first / SF_RUN][first % SF_RUN + n / planes] = total[n];
    }
    for (int quarter = 0; quarter < 4; quarter++)
        let_out_quarter(shared, block, before, quarter);
}

SF_INLINE void convolve(const sf_bf16_conv *shared, const sf_bf16_block *block,
                        const sf_bf16_block *next, char *sheets, bool on_amx) {
    const ptrdiff_t plane_bytes = (ptrdiff_t)shared->depth * SF_OPERAND_BYTES;
    const int at_once = 2 * (int)sf_ceil_div(CACHED_WEIGHTS, 2 * plane_bytes);
    for (int i = 0; i < shared->sheet_count; i++)
        fill_sheet(shared, block, shared->sheets[i], (vint *)(sheets + i * shared->sheet_bytes));
    lookahead ahead =
        look_at(shared, next,
                sf_ceil_div(block->end_plane - block->first_plane, 2) * shared->depth *
                    sf_ceil_div((int64_t)block->height * block->width, 2 * SF_RUN));
    batch batches[2], *made = batches, *before = batches + 1;
    before->planes = 0;
    for (int first = block->first_plane; first < block->end_plane; first += at_once) {
        for (int y = 0, x = 0; y < block->height;) {
            const strip strip = strip_at(shared, block, sheets, &y, &x);
            for (int plane = first; plane < SF_MIN(first + at_once, block->end_plane); plane += 2) {
                const char *weights = shared->weights + plane * plane_bytes;
                made->strip = strip;
                made->outlets = shared->conv.outlets + plane;
                made->planes = SF_MIN(block->end_plane - plane, 2);
                if (on_amx && made->planes == 2)
                    sum_on_amx(shared, block, made, before, weights, &ahead, 2);
                else if (on_amx)
                    sum_on_amx(shared, block, made, before, weights, &ahead, 1);
                else if (made->planes == 2)
                    sum_on_avx512(shared, block, made, before, weights, &ahead, 2);
                else
                    sum_on_avx512(shared, block, made, before, weights, &ahead, 1);
                batch *spent = before;
                before = made, made = spent;
            }
        }
    }
    for (int plane = 0; plane < before->planes; plane++)
        let_out_plane(shared, block, before, plane);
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
