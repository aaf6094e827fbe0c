/* Any convolution, as a matrix product. A tile reads its taps in the operand where they are evenly
 * spaced there, and otherwise from a copy: [tap][plane][position]. With few inputs the copy has a
 * line of packed pixels for each row of taps instead. */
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
    int repeats; /* how many like it follow on in its inputs, itself included */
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

/* Floats from position to position in a packed line. Pixels that no tap reads are left out. */
static ptrdiff_t packed_step(const sf_layer *layer) {
    return (ptrdiff_t)SF_MIN(layer->slide[SF_X].stride, sf_packed_taps(layer)) * sf_inputs(layer);
}

/* Packs one of a block's lines for some positions of a row. Returns the end. */
static float *pack_row(const sf_conv *conv, float *line, place at, int count, int j, int i) {
    const sf_slide down = conv->layer->slide[SF_Y], across = conv->layer->slide[SF_X];
    const int packed = sf_packed_taps(conv->layer), together = across.stride <= packed ? count : 1,
              pixels = (together - 1) * across.stride + packed;
    for (int x = at.x; x < at.x + count; x += together, line += pixels * sf_inputs(conv->layer))
        pack_pixels(conv, line, at.n,
                    conv->down.first_input + at.y * down.stride + j * down.dilation,
                    conv->across.first_input + x * across.stride + i * across.dilation, pixels);
    return line;
}

static void gather(const sf_conv *conv, const gathering *to, vfloat *out, place at, int count) {
    for (int length; count; count -= length, out += length, at = place_after(conv, at, length)) {
        length = SF_MIN(count, conv->across.count - at.x);
        gather_row(conv, to, out, at, length);
    }
}

/* The first tap of a tile, if the operand itself can serve. */
static const char *find_in_operand(const sf_conv *conv, place at, int count) {
    const sf_patch *in = conv->launch->in;
    const sf_slide *down = &conv->layer->slide[SF_Y], *across = &conv->layer->slide[SF_X];
    const place last = place_after(conv, at, count - 1);
    const bool wraps = last.y != at.y;
    if (last.n != at.n ||
        (wraps && down->stride * in->stride[SF_Y] !=
                      (int64_t)conv->across.count * across->stride * VECTOR_BYTES))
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

/* Cuts a block into tiles of nearly one size, and gathers those that need it. Where rows are long,
 * it costs less to end a tile with its row than to gather it. */
static int cut_block(const sf_conv *conv, sf_conv_part part, const gathering *copy, tile *tiles) {
    const bool ends_with_rows = conv->across.count >= 2 * TILE && sf_taps(conv->layer) > 1;
    place at = place_of(conv, part.first, 1, 1), waiting_at = at;
    int count = 0, done = 0, waiting = 0;
    while (done < part.count) {
        const int left = part.count - done,
                  length =
                      even_tile(ends_with_rows ? SF_MIN(left, conv->across.count - at.x) : left);
        const char *in = find_in_operand(conv, at, length);
        tiles[count++] = (tile){in ? in : (const char *)(copy->vectors + done), at, length, !in};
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

/* The same with few inputs, where all tiles end with their rows. */
static int pack_block(const sf_conv *conv, sf_conv_part part, const gathering *copy, tile *tiles) {
    const sf_layer *layer = conv->layer;
    const int columns = layer->slide[SF_X].taps / sf_packed_taps(layer);
    const place start = place_of(conv, part.first, 1, 1);
    int count = 0;
    for (int k = 0; k < layer->slide[SF_Y].taps * columns; k++) {
        float *line = (float *)(copy->vectors + k * copy->pitch * copy->planes);
        place at = start;
        for (int left = part.count, length; left;
             left -= length, at = place_after(conv, at, length)) {
            length = SF_MIN(left, conv->across.count - at.x);
            for (int x = 0; !k && x < length; x += tiles[count++].count)
                tiles[count] = (tile){(const char *)(line + x * packed_step(layer)),
                                      {at.n, at.y, at.x + x},
                                      even_tile(length - x),
                                      true};
            line = pack_row(conv, line, at, length, k / columns, k % columns);
        }
    }
    return count;
}

/* Joins tiles that one product can take, within a batch. Returns how many remain. */
static int join_tiles(tile *tiles, int count, const ptrdiff_t steps[2]) {
    int joined = 0;
    for (const tile *each = tiles; each < tiles + count; each++) {
        tile *last = &tiles[SF_MAX(joined - 1, 0)];
        const int length = last->count * last->repeats;
        if (joined && each->count == last->count && each->is_gathered == last->is_gathered &&
            each->in == last->in + length * steps[last->is_gathered] &&
            length + each->count <= LONGEST_BATCH)
            last->repeats++;
        else
            tiles[joined] = *each, tiles[joined++].repeats = 1;
    }
    return joined;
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
                 (ptrdiff_t)part->following * across->stride, VECTOR_BYTES, end - first,
                 in->stride[SF_C]);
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
    const bool is_packed = sf_inputs(conv->layer) <= SF_FEW_INPUTS;
    tile tiles[SF_BLOCK_TILES * TILE];
    const int count = (is_packed ? pack_block : cut_block)(conv, part, &copy, tiles);

    const ptrdiff_t plane = copy.pitch * VECTOR_BYTES, tap = copy.planes * plane;
    const ptrdiff_t strides[2][4] = {
        {down->dilation * in->stride[SF_Y], (ptrdiff_t)across->dilation * VECTOR_BYTES,
         in->stride[SF_C], (ptrdiff_t)across->stride * VECTOR_BYTES},
        {columns * tap, tap, is_packed ? VECTOR_BYTES : plane,
         is_packed ? packed_step(conv->layer) * (ptrdiff_t)sizeof(float) : VECTOR_BYTES}};
    const int joined = join_tiles(tiles, count, (ptrdiff_t[]){strides[0][3], strides[1][3]});
    const place later = place_after(conv, tiles->at, part.count);
    wish_list wishes;
    for (const sf_conv_group *group = first; group < end; group++) {
        product product = {down->taps,
                           columns,
                           group->first_input,
                           packed * group->inputs,
                           .sums_pitch = LONGEST_BATCH,
                           .points = 1};
        clear_wishes(product.wishes = &wishes);
        if (part.following)
            wish_for_next(&wishes, plan, &part, group, tiles->at, later);
        const sf_conv_group *next = group + (group + 1 < end);
        pace_wishes(&wishes, (int64_t)count * down->taps * columns * product.inputs,
                    plan->packed + next->offset, next > group ? next[1].offset - next->offset : 0);
        vfloat sums[SF_CONV_GROUP][LONGEST_BATCH];
        for (int t = 0, start = 0, summed = 0; t < joined; t++) {
            const tile *tile = &tiles[t];
            const ptrdiff_t *stride = strides[tile->is_gathered];
            product.down = stride[0], product.across = stride[1], product.plane = stride[2];
            product.step = stride[3];
            product.next = tiles[t + 1 < joined ? t + 1 : 0].in;
            product.tiles = tile->repeats;
            multiplier_for(group, tile->count)(*sums + summed, tile->in,
                                               plan->packed + group->offset, &product);
            summed += tile->count * tile->repeats;
            if (t + 1 == joined || summed + tile[1].count * tile[1].repeats > LONGEST_BATCH) {
                let_out(conv, group, tiles[start].at, sums, summed);
                start = t + 1, summed = 0;
            }
        }
    }
}
