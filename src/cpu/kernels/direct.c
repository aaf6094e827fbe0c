/* Any convolution, as a matrix product. A tile reads its taps in the operand where they are
 * consecutive vectors there, and otherwise from a copy: [tap][plane][position]. */
#include "cpu/kernels/pixels.h"

/* The copy of a block's taps. */
typedef struct gathering {
    vfloat *vectors;
    ptrdiff_t pitch; /* positions in the block */
    int planes;      /* for each tap, or each packed run of taps */
    int first, end;  /* the planes that the task's groups read */
} gathering;

typedef struct tile {
    const char *in;
    place at;
    int count;
    bool is_gathered;
} tile;

static void gather_row(const sf_conv *conv, const gathering *to, vfloat *out, place at, int count) {
    const sf_patch *in = conv->launch->in;
    const sf_slide down = conv->layer->slide[SF_Y], across = conv->layer->slide[SF_X];
    const ptrdiff_t pitch = to->pitch, tap = to->planes * pitch, stride = across.stride;
    for (int i = 0; i < across.taps; i++) {
        const int left = conv->across.first_input + at.x * across.stride + i * across.dilation;
        int first = 0, end = count;
        while (first < end && left + first * stride < 0)
            first++;
        while (first < end && left + (end - 1) * stride >= in->size[SF_X])
            end--;
        for (int j = 0; j < down.taps; j++) {
            const int y = conv->down.first_input + at.y * down.stride + j * down.dilation,
                      last = y >= 0 && y < in->size[SF_Y] ? end : first;
            for (int plane = to->first; plane < to->end; plane++) {
                const vfloat *from = (const vfloat *)sf_patch_at(in, at.n, plane, y, left);
                vfloat *line = out + ((ptrdiff_t)j * across.taps + i) * tap + plane * pitch;
                for (int x = 0; x < first; x++)
                    line[x] = held((vfloat){0});
                for (int x = first; x < last; x++)
                    line[x] = from[x * stride];
                for (int x = last; x < count; x++)
                    line[x] = held((vfloat){0});
            }
        }
    }
}

/* With few inputs, a plane holds the pixels under several taps. */
static void gather_packed_row(const sf_conv *conv, const gathering *to, vfloat *out, place at,
                              int count) {
    const sf_slide down = conv->layer->slide[SF_Y], across = conv->layer->slide[SF_X];
    const int packed = sf_packed_taps(conv->layer), columns = across.taps / packed,
              together = across.stride <= packed ? count : 1;
    const ptrdiff_t pitch = to->pitch, step = (ptrdiff_t)across.stride * sf_inputs(conv->layer);
    float *line = (float *)(to->vectors + pitch * to->planes * down.taps * columns);
    for (int j = 0; j < down.taps; j++) {
        for (int i = 0; i < columns; i++, out += to->planes * pitch) {
            for (int first = 0; first < count; first += together) {
                pack_pixels(conv, line, at.n,
                            conv->down.first_input + at.y * down.stride + j * down.dilation,
                            conv->across.first_input + (at.x + first) * across.stride +
                                i * across.dilation,
                            (together - 1) * across.stride + packed);
                for (ptrdiff_t plane = 0, planes = to->planes; plane < planes; plane++)
                    for (int x = 0; x < together; x++)
                        out[plane * pitch + first + x] =
                            load_floats(line + x * step + plane * LANES);
            }
        }
    }
}

static void gather(const sf_conv *conv, const gathering *to, vfloat *out, place at, int count) {
    for (int length; count; count -= length, out += length, at = place_after(conv, at, length)) {
        length = SF_MIN(count, conv->across.count - at.x);
        (sf_inputs(conv->layer) <= SF_FEW_INPUTS ? gather_packed_row : gather_row)(conv, to, out,
                                                                                   at, length);
    }
}

/* The first tap of a tile, if the operand itself can serve. */
static const char *find_in_operand(const sf_conv *conv, place at, int count) {
    const sf_patch *in = conv->launch->in;
    const sf_slide *down = &conv->layer->slide[SF_Y], *across = &conv->layer->slide[SF_X];
    const place last = place_after(conv, at, count - 1);
    const bool wraps = last.y != at.y;
    if (sf_inputs(conv->layer) <= SF_FEW_INPUTS || (across->stride > 1 && count > 1) ||
        last.n != at.n ||
        (wraps && down->stride * in->stride[SF_Y] != (int64_t)conv->across.count * VECTOR_BYTES))
        return NULL;
    const int top = conv->down.first_input + at.y * down->stride,
              left = conv->across.first_input + at.x * across->stride,
              bottom = conv->down.first_input + last.y * down->stride + sf_extent(down),
              right = conv->across.first_input +
                      (wraps ? conv->across.count - 1 : last.x) * across->stride +
                      sf_extent(across);
    return top >= 0 && (wraps ? conv->across.first_input : left) >= 0 && bottom <= in->size[SF_Y] &&
                   right <= in->size[SF_X]
               ? sf_patch_at(in, at.n, 0, top, left)
               : NULL;
}

/* Cuts a block into tiles of nearly one size, and gathers those that need it. */
static int cut_block(const sf_conv *conv, sf_conv_part part, const gathering *copy, tile *tiles) {
    const int count = (part.count + TILE - 1) / TILE;
    place at = place_of(conv, part.first, 1, 1), waiting_at = at;
    int done = 0, waiting = 0;
    for (int t = 0; t < count; t++) {
        const int length = part.count / count + (t < part.count % count);
        const char *in = find_in_operand(conv, at, length);
        tiles[t] = (tile){in ? in : (const char *)(copy->vectors + done), at, length, !in};
        at = place_after(conv, at, length);
        if (in) {
            gather(conv, copy, copy->vectors + done - waiting, waiting_at, waiting);
            waiting_at = at;
        }
        waiting = in ? 0 : waiting + length;
        done += length;
    }
    gather(conv, copy, copy->vectors + done - waiting, waiting_at, waiting);
    return count;
}

static void let_out(const sf_conv *conv, const sf_conv_group *group, place at,
                    vfloat sums[][LONGEST_BATCH], int count) {
    for (int done = 0, length; done < count; done += length, at = (place){at.n + 1}) {
        length = left_in_image(conv, at, count - done);
        for (int plane = 0; plane < group->planes; plane++)
            let_out_run(conv, &conv->outlets[group->first_plane + plane], at, sums[plane] + done,
                        length);
    }
}

/* While a group is summed: the next one's outlets, and a share of the next block's inputs. */
static void wish_for_next(wish_list *wishes, const sf_conv_plan *plan, const sf_conv_part *part,
                          const sf_conv_group *group, place at, place later) {
    const sf_conv *conv = &plan->conv;
    const sf_patch *in = conv->launch->in;
    const int groups = part->end_group - part->first_group,
              index = (int)(group - plan->groups) - part->first_group;
    const bool is_last = index == groups - 1;
    const sf_conv_group *next = is_last ? group - index : group + 1;
    clear_wishes(wishes);
    for (int plane = next->first_plane; plane < next->first_plane + next->planes; plane++)
        wish_for_outlet(wishes, conv, &conv->outlets[plane], is_last ? later : at,
                        is_last ? part->following : part->count, 1);
    if (conv->layer->loads)
        return;
    const sf_slide *down = &conv->layer->slide[SF_Y], *across = &conv->layer->slide[SF_X];
    const int first = (int)((int64_t)conv->in_planes * index / groups),
              end = (int)((int64_t)conv->in_planes * (index + 1) / groups),
              fresh = SF_MIN(down->stride, down->taps); /* rows that the row above did not read */
    for (int j = down->taps - fresh; j < down->taps && across->stride <= 2; j++)
        wish_for(wishes,
                 sf_patch_at(in, later.n, first,
                             conv->down.first_input + later.y * down->stride + j * down->dilation,
                             conv->across.first_input + later.x * across->stride),
                 (ptrdiff_t)part->following * across->stride, end - first, in->stride[SF_C]);
}

void FOR_ISA(sf_direct)(const sf_conv_plan *plan, sf_conv_part part) {
    const sf_conv *conv = &plan->conv;
    const sf_patch *in = conv->launch->in;
    const sf_slide *down = &conv->layer->slide[SF_Y], *across = &conv->layer->slide[SF_X];
    const sf_conv_group *const first = plan->groups + part.first_group, *const end = plan->groups +
                                                                                     part.end_group;
    const int packed = sf_packed_taps(conv->layer), columns = across->taps / packed;
    const gathering copy = {
        part.scratch, part.count, (packed * sf_inputs(conv->layer) + LANES - 1) / LANES,
        first->first_input / LANES, (end[-1].first_input + end[-1].inputs + LANES - 1) / LANES};
    tile tiles[SF_BLOCK_TILES];
    const int count = cut_block(conv, part, &copy, tiles);

    const ptrdiff_t plane = copy.pitch * VECTOR_BYTES, tap = copy.planes * plane;
    const ptrdiff_t strides[2][3] = {{down->dilation * in->stride[SF_Y],
                                      (ptrdiff_t)across->dilation * VECTOR_BYTES, in->stride[SF_C]},
                                     {columns * tap, tap, plane}};
    const place later = place_after(conv, tiles->at, part.count);
    wish_list wishes;
    for (const sf_conv_group *group = first; group < end; group++) {
        product product = {down->taps, columns, group->first_input, packed * group->inputs,
                           .sums_pitch = LONGEST_BATCH};
        const int64_t grants =
            (int64_t)count * down->taps * columns * ((product.inputs + LANES - 1) / LANES);
        if (group + 1 < end)
            wish_for_weights(&product, plan->packed + group[1].offset,
                             group[2].offset - group[1].offset, grants);
        if (part.following) {
            wish_for_next(product.wishes = &wishes, plan, &part, group, tiles->at, later);
            spread_wishes(&wishes, grants);
        }
        vfloat sums[SF_CONV_GROUP][LONGEST_BATCH];
        for (int t = 0, start = 0, summed = 0; t < count; t++) {
            const tile *tile = &tiles[t];
            const ptrdiff_t *stride = strides[tile->is_gathered];
            product.down = stride[0], product.across = stride[1], product.plane = stride[2];
            product.next = tiles[t + 1 < count ? t + 1 : 0].in;
            multiplier_for(group->planes, tile->count)(*sums + summed, tile->in,
                                                       plan->packed + group->offset, &product);
            summed += tile->count;
            if (t + 1 == count || summed + TILE > LONGEST_BATCH) {
                let_out(conv, group, tiles[start].at, sums, summed);
                start = t + 1, summed = 0;
            }
        }
    }
}
