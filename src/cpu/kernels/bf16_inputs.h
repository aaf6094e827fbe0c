/* Where a convolution in bf16 finds its inputs: in sheets or in place, a strip at a time. */
#pragma once

#include "cpu/bf16.h"
#include "cpu/kernels/wishes.h"
#include "cpu/simd/bf16.h"

/* ---- Rounding a block's inputs into sheets ---- */

/* Of `count` pixels, `stride` apart from `from` on, those that lie within `length`. */
static sf_span find_inside(int from, int stride, int count, int length) {
    const int first = (int)SF_MIN(sf_ceil_div(SF_MAX(-from, 0), stride), count);
    return (sf_span){
        first, (int)sf_clamp(sf_ceil_div(SF_MAX(length - from, 0), stride), first, count) - first};
}

SF_INLINE vfloat load_or_zero(const char *row, int x, int width) {
    return (unsigned)x < (unsigned)width ? load_floats(row + (ptrdiff_t)x * VECTOR_BYTES)
                                         : (vfloat){0};
}

/* The rest goes `rest` bytes on, unless that is 0. */
SF_INLINE void fill_line(vint *line, ptrdiff_t rest, vfloat low, vfloat high) {
    if (!rest) {
        *line = to_bf16(low, high);
        return;
    }
    const vfloat first = (vfloat)(((vuint)low + 0x8000) & 0xffff0000),
                 second = (vfloat)(((vuint)high + 0x8000) & 0xffff0000);
    *line = to_bf16(first, second);
    store_ints((char *)line + rest, to_bf16(low - first, high - second));
}

static void fill_sheet(const sf_bf16_conv *shared, const sf_bf16_block *block, sf_sheet sheet,
                       vint *lines) {
    const sf_conv *conv = &shared->conv;
    const sf_patch *in = conv->launch->in;
    const sf_slide down = conv->layer->slide[SF_Y], across = conv->layer->slide[SF_X];
    const bool is_alone = sheet.plane + 1 == conv->in_planes,
               is_rounded = shared->in_pairs[sheet.plane];
    const int count = block->width + shared->halo_x,
              shift = is_alone && across.taps > 1 ? across.dilation : 0,
              left = conv->across.first_input + block->x * across.stride + sheet.phase_x;
    const ptrdiff_t step = (ptrdiff_t)across.stride * VECTOR_BYTES,
                    other = is_alone ? 0 : in->stride[SF_C],
                    partner = other + (ptrdiff_t)shift * VECTOR_BYTES,
                    rest = shared->splits ? shared->sheet_count * shared->sheet_bytes : 0;
    int y = conv->down.first_input + block->y * down.stride + sheet.phase_y;
    const sf_span inner = find_inside(left, across.stride, count, in->size[SF_X] - shift);
    for (int j = 0; j < block->height + shared->halo_y;
         j++, y += down.stride, lines += shared->pitch) {
        const bool has_row = (unsigned)y < (unsigned)in->size[SF_Y];
        const int first = inner.first, end = first + has_row * inner.count,
                  width = has_row * in->size[SF_X];
        const char *row = sf_patch_at(in, block->n, sheet.plane, has_row * y, 0),
                   *from = row + (ptrdiff_t)(left + first * across.stride) * VECTOR_BYTES;
        for (int i = first; i < end && is_rounded; i++, from += step)
            lines[i] = load_ints(from);
        for (int i = first; i < end && !is_rounded; i++, from += step)
            fill_line(lines + i, rest, load_floats(from), load_floats(from + partner));
        for (int i = first ? 0 : end; i < count; i = i + 1 == first ? end : i + 1)
            fill_line(lines + i, rest, load_or_zero(row, left + i * across.stride, width),
                      load_or_zero(row + other, left + i * across.stride + shift, width));
    }
}

/* ---- Prefetching the next block's inputs ---- */

/* The inputs under a block along one axis. They may leave the operand. */
static sf_span span_under(const sf_conv *conv, const sf_bf16_block *block, int axis) {
    const sf_slide *slide = &conv->layer->slide[axis];
    return (sf_span){axis == SF_Y ? conv->down.first_input + block->y * slide->stride
                                  : conv->across.first_input + block->x * slide->stride,
                     ((axis == SF_Y ? block->height : block->width) - 1) * slide->stride +
                         sf_extent(slide)};
}

static sf_span span_inside(const sf_conv *conv, const sf_bf16_block *block, int axis) {
    const sf_span all = span_under(conv, block, axis);
    const int first = SF_MAX(all.first, 0);
    return (sf_span){first, SF_MIN(all.first + all.count, conv->launch->in->size[axis]) - first};
}

static void wish_for_inputs(wish_list *wishes, const sf_bf16_conv *shared,
                            const sf_bf16_block *block) {
    const sf_conv *conv = &shared->conv;
    const sf_patch *in = conv->launch->in;
    const sf_span rows = span_inside(conv, block, SF_Y), columns = span_inside(conv, block, SF_X);
    clear_wishes(wishes);
    for (int plane = 0; block->height && plane < conv->in_planes;
         plane += 1 + shared->in_pairs[plane])
        wish_for(wishes, sf_patch_at(in, block->n, plane, rows.first, columns.first), columns.count,
                 VECTOR_BYTES, rows.count, in->stride[SF_Y]);
}

/* ---- Strips of two runs ---- */

/* A block, and where its lines are. */
typedef struct work {
    const sf_bf16_conv *shared;
    sf_bf16_block block;
    const sf_bf16_source *sources;
    const char *sheets, *corner; /* `corner` is in the operand */
    int wrap; /* a run goes on this many lines after the start of a row, at that of the next */
} work;

/* A run that is read in place stays in its row, so narrow blocks are better off with sheets. It may
 * reach past its plane, into the room of the pair's second. */
static work start_work(const sf_bf16_conv *shared, const sf_bf16_block *block, char *sheets) {
    const sf_conv *conv = &shared->conv;
    const sf_span rows = span_inside(conv, block, SF_Y), columns = span_inside(conv, block, SF_X);
    const bool in_place = shared->reads_in_place &&
                          (block->width > 3 * SF_RUN || block->width % SF_RUN == 0) &&
                          rows.count == span_under(conv, block, SF_Y).count &&
                          columns.count == span_under(conv, block, SF_X).count;
    for (int i = 0; i < shared->sheet_count; i++)
        if (!in_place || !shared->in_pairs[shared->sheets[i].plane])
            fill_sheet(shared, block, shared->sheets[i],
                       (vint *)(sheets + i * shared->sheet_bytes));
    return (work){shared,
                  *block,
                  shared->sources[in_place],
                  sheets,
                  in_place ? sf_patch_at(conv->launch->in, block->n, 0, rows.first, columns.first)
                           : sheets,
                  in_place ? block->width + SF_RUN : shared->pitch};
}

/* A run starts at a position of its block, and may go on through the halo into the next rows. The
 * second run is empty if the block ends before it. */
typedef struct strip {
    run runs[2];             /* each counts the positions in its first row */
    const char *lines[2][2]; /* [in place][run] */
} strip;

/* `y` and `x` move on to the next strip. */
SF_INLINE void find_strip(const work *work, int *y, int *x, strip *found) {
    const sf_bf16_block *block = &work->block;
    REPEAT(i, 2) {
        const bool is_empty = *y >= block->height;
        const ptrdiff_t row = is_empty ? 0 : *y,
                        across = is_empty ? 0 : (ptrdiff_t)*x * VECTOR_BYTES;
        found->runs[i] = (run){{block->n, block->y + *y, block->x + *x},
                               is_empty ? 0 : SF_MIN(block->width - *x, SF_RUN)};
        found->lines[0][i] = work->sheets + row * work->shared->pitch * VECTOR_BYTES + across;
        found->lines[1][i] =
            work->corner + row * work->shared->conv.launch->in->stride[SF_Y] + across;
        for (*x += SF_RUN; *x >= block->width; ++*y)
            *x = SF_MAX(*x - work->wrap, 0);
    }
}
