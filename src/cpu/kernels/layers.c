/* Every layer but the convolution, a row of one plane at a time. Memory bounds them all. */
#include <math.h>

#include "cpu/kernels/outlet.h"
#include "cpu/network.h"

enum { POOLED = 6 }; /* windows at a time */

typedef struct row {
    const sf_layer *layer;
    const sf_patch *in;
    int at[SF_AXES];  /* of its first element in the whole map; the channel is the plane's first */
    int width, lanes; /* `lanes` are real channels */
    vfloat *out;
} row;

/* The plane that holds a channel. Positions count from the operand's corner. */
SF_INLINE const vfloat *vector_of(const sf_patch *in, int n, int channel, int y, int x) {
    return (const vfloat *)sf_patch_at(in, n - in->from[SF_N], channel / LANES, y - in->from[SF_Y],
                                       x - in->from[SF_X]);
}

SF_INLINE const vfloat *row_of(const row *row, const sf_patch *in) {
    return vector_of(in, row->at[SF_N], row->at[SF_C], row->at[SF_Y], row->at[SF_X]);
}

SF_INLINE void load_samples(const row *row, sfumo_type type, int lanes) {
    const sf_load_spec *load = &row->layer->load;
    const sf_patch in = *row->in;
    const char *line = sf_patch_at(&in, row->at[SF_N], row->at[SF_C],
                                   sf_loaded_index(load, SF_Y, row->at[SF_Y], in.size[SF_Y]), 0);
    const int first = row->at[SF_X] - load->pad[SF_X], last = in.size[SF_X] * load->enlarge - 1,
              enlarge = load->enlarge;
    vfloat scale = floats_of(load->scale), offset = {0};
    REPEAT(lane, LANES)
        offset[lane] = load->offsets[lane % SF_LOADED_CHANNELS];
    for (int x = 0; x < row->width; x++) {
        int at = SF_MIN(SF_MAX(first + x, 0), last);
        const char *pixel = line + (enlarge == 1 ? at : at / enlarge) * in.stride[SF_X];
        vfloat v = {0};
        if (type == SFUMO_U8 && lanes == 3) {
            const uint8_t *bytes = (const uint8_t *)pixel;
            v = to_floats((vint){bytes[0], bytes[in.stride[SF_C]], bytes[2 * in.stride[SF_C]]});
        } else {
            for (int lane = 0; lane < lanes; lane++)
                v[lane] = (float)sf_load(type, pixel + lane * in.stride[SF_C]);
        }
        row->out[x] = multiply_add(v, scale, offset);
    }
}

static void load_row(const row *row) {
    if (row->in->type == SFUMO_U8 && row->lanes == 3)
        load_samples(row, SFUMO_U8, 3);
    else
        load_samples(row, row->in->type, row->lanes);
}

static bool store_row(const row *row, const sf_patch *to) {
    const sf_patch out = *to;
    const vfloat *in = row_of(row, row->in);
    char *line = sf_patch_at(&out, row->at[SF_N] - out.from[SF_N], row->at[SF_C],
                             row->at[SF_Y] - out.from[SF_Y], 0);
    const int lanes = row->lanes;
    const float scale = row->layer->store_scale;
    vint is_nan = {0};
    for (int x = 0, width = row->width; x < width; x++) {
        is_nan |= nan_lanes(in[x]);
        const vfloat values = in[x] * scale;
        char *pixel = line + x * out.stride[SF_X];
        if (out.type == SFUMO_U8) {
            const vint bytes = to_bytes(values);
            for (int lane = 0; lane < lanes; lane++)
                pixel[lane * out.stride[SF_C]] = (char)bytes[lane];
        } else {
            for (int lane = 0; lane < lanes; lane++)
                store_sample(out.type, pixel + lane * out.stride[SF_C], values[lane]);
        }
    }
    for (int lane = 0; lane < lanes; lane++)
        if (is_nan[lane])
            return true;
    return false;
}

/* The taps of a window that lie from `low` to before `high`. */
static sf_span taps_within(const sf_slide *slide, int start, int low, int high) {
    if (start >= low && start + sf_extent(slide) <= high)
        return (sf_span){0, slide->taps};
    int first = (int)sf_ceil_div(SF_MAX(low - start, 0), slide->dilation);
    int end = (int)SF_MIN(sf_ceil_div(SF_MAX(high - start, 0), slide->dilation), slide->taps);
    return (sf_span){first, SF_MAX(end - first, 0)};
}

/* The windows of `count` outputs from `x` on, which all have these taps. */
SF_INLINE void pool_windows(const row *row, int x, sf_span rows, sf_span columns, int count) {
    const sf_layer *layer = row->layer;
    const sf_slide *down = &layer->slide[SF_Y], *across = &layer->slide[SF_X];
    const int(*counted)[2] = layer->pool.counted, top = row->at[SF_Y] * down->stride - down->pad,
          left = (row->at[SF_X] + x) * across->stride - across->pad;
    const bool averages = layer->pool.kind == SF_AVERAGE;
    const ptrdiff_t stride = across->stride;
    vfloat v[POOLED];
    REPEAT(n, count)
        v[n] = floats_of(averages ? 0 : -INFINITY);
    for (int j = rows.first; j < rows.first + rows.count; j++) {
        const vfloat *in =
            vector_of(row->in, row->at[SF_N], row->at[SF_C], top + j * down->dilation,
                      left + columns.first * across->dilation);
        for (int i = 0; i < columns.count; i++, in += across->dilation)
            REPEAT(n, count)
                v[n] = averages ? v[n] + in[n * stride] : at_least(in[n * stride], v[n]);
    }
    const float taps =
        averages ? (float)taps_within(down, top, counted[SF_Y][0], counted[SF_Y][1]).count *
                       (float)taps_within(across, left, counted[SF_X][0], counted[SF_X][1]).count
                 : 1;
    REPEAT(n, count)
        row->out[x + n] = taps > 1 ? v[n] / taps : v[n];
}

static void pool_row(const row *row) {
    const sf_slide *down = &row->layer->slide[SF_Y], *across = &row->layer->slide[SF_X];
    const int *size = row->layer->in->box.size;
    const sf_span rows = taps_within(down, row->at[SF_Y] * down->stride - down->pad, 0, size[SF_Y]);
    for (int x = 0; x < row->width; x++) {
        const int left = (row->at[SF_X] + x) * across->stride - across->pad;
        if (left >= 0 && x + POOLED <= row->width &&
            left + (POOLED - 1) * across->stride + sf_extent(across) <= size[SF_X]) {
            pool_windows(row, x, rows, (sf_span){0, across->taps}, POOLED);
            x += POOLED - 1;
        } else {
            pool_windows(row, x, rows, taps_within(across, left, 0, size[SF_X]), 1);
        }
    }
}

static void mean_row(const row *row) {
    enum { FLOAT_TERMS = 256 }; /* about as many are summed in floats, before doubles take over */
    const sf_patch *in = row->in;
    int n = row->at[SF_N] - in->from[SF_N];
    double *sums = (double *)sf_patch_at(&in[1], 0, 0, 0, 0) +
                   n * sf_round_up(in->size[SF_C], LANES) + row->at[SF_C];
    if (!in->from[SF_Y] && !in->from[SF_X])
        memset(sums, 0, LANES * sizeof *sums);
    const int width = in->size[SF_X], height = in->size[SF_Y], together = 1 + FLOAT_TERMS / width;
    for (int top = 0; top < height; top += together) {
        vfloat parts[4] = {0};
        for (int y = top; y < SF_MIN(top + together, height); y++) {
            const vfloat *line = (const vfloat *)sf_patch_at(in, n, row->at[SF_C] / LANES, y, 0);
            int x = 0;
            for (; x + 4 <= width; x += 4)
                REPEAT(i, 4)
                    parts[i] += line[x + i];
            REPEAT(i, 3)
                if (x + i < width)
                    parts[i] += line[x + i];
        }
        const vfloat sum = parts[0] + parts[1] + (parts[2] + parts[3]);
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += sum[lane];
    }
    const int *size = row->layer->in->box.size;
    REPEAT(lane, LANES)
        (*row->out)[lane] = (float)(sums[lane] / ((double)size[SF_Y] * size[SF_X]));
}

typedef struct taps {
    int first, count;
    const float *weights;
} taps;

SF_INLINE taps taps_at(const sf_axis *axis, int at) {
    static const float one = 1;
    return axis->spans ? (taps){axis->spans[at].first, axis->spans[at].count,
                                axis->weights + (ptrdiff_t)at * axis->taps}
                       : (taps){at, 1, &one};
}

/* The plane that holds `channel`, gathered along the other axes. */
SF_INLINE vfloat gather_plane(const row *row, int channel, taps images, taps rows, taps columns) {
    const sf_gather *gather = &row->layer->gather;
    const ptrdiff_t step = row->in->stride[sf_gathered_axis(gather, SF_X)] / VECTOR_BYTES;
    vfloat sum = {0};
    for (int n = 0; n < images.count; n++) {
        for (int j = 0; j < rows.count; j++) {
            int y = rows.first + j, x = columns.first;
            const vfloat *in = vector_of(row->in, images.first + n, channel,
                                         gather->transposes ? x : y, gather->transposes ? y : x);
            vfloat part = {0};
            for (int i = 0; i < columns.count; i++)
                part = multiply_add(in[i * step], floats_of(columns.weights[i]), part);
            sum = multiply_add(part, floats_of(images.weights[n] * rows.weights[j]), sum);
        }
    }
    return sum;
}

static void gather_row(const row *row) {
    const sf_gather *gather = &row->layer->gather;
    const taps images = taps_at(&gather->axes[SF_N], row->at[SF_N]),
               rows = taps_at(&gather->axes[SF_Y], row->at[SF_Y]);
    for (int x = 0; x < row->width; x++) {
        taps columns = taps_at(&gather->axes[SF_X], row->at[SF_X] + x);
        if (!images.count || !rows.count || !columns.count) {
            row->out[x] = floats_of(gather->fill);
        } else if (!gather->axes[SF_C].spans) {
            row->out[x] = gather_plane(row, row->at[SF_C], images, rows, columns);
        } else {
            for (int lane = 0; lane < row->lanes; lane++) {
                taps channels = taps_at(&gather->axes[SF_C], row->at[SF_C] + lane);
                float sum = channels.count ? 0 : gather->fill;
                for (int c = channels.first; c < channels.first + channels.count; c++)
                    sum += gather_plane(row, c, images, rows, columns)[c % LANES] *
                           channels.weights[c - channels.first];
                row->out[x][lane] = sum;
            }
        }
    }
}

static bool layer_row(const sf_layer *layer, const sf_layer_launch *launch, int n, int plane,
                      int y) {
    static void (*const kernels[SF_LAYER_KINDS])(const row *) = {[SF_LOAD] = load_row,
                                                                 [SF_POOL] = pool_row,
                                                                 [SF_MEAN] = mean_row,

                                                                 [SF_GATHER] = gather_row};
    const sf_patch *out = &launch->out;
    row row = {layer,
               launch->in,
               {out->from[SF_N] + n, plane * LANES, out->from[SF_Y] + y, out->from[SF_X]},
               out->size[SF_X],
               SF_MIN(out->size[SF_C] - plane * LANES, LANES)};
    if (layer->kind == SF_STORE)
        return store_row(&row, out);
    row.out = (vfloat *)sf_patch_at(out, n, plane, y, 0);
    kernels[layer->kind](&row);
    if (row.lanes == LANES || layer->kind == SF_LOAD)
        return false;
    vint real = {0};
    for (int lane = 0; lane < row.lanes; lane++)
        real[lane] = -1;
    for (int x = 0; x < row.width; x++)
        row.out[x] = keep_if(real, row.out[x]);
    return false;
}

static void pick(const sf_layer_launch *launch, const sf_pick *picks, int pick_count, int n,
                 int plane, int y, ptrdiff_t count) {
    vint *out = (vint *)sf_patch_at(&launch->out, n, plane, y, 0);
    for (int i = 0; i < pick_count; i += 2) {
        const sf_pick *a = &picks[i], *b = &picks[SF_MIN(i + 1, pick_count - 1)];
        const vint *in_a = (const vint *)sf_patch_at(&launch->in[a->operand], n, a->plane, y, 0),
                   *in_b = (const vint *)sf_patch_at(&launch->in[b->operand], n, b->plane, y, 0);
        const vint from_a = load_ints(a->from), from_b = load_ints(b->from);
        for (ptrdiff_t x = 0; x < count; x++) {
            vint both = (shuffle(in_a[x], from_a & (LANES - 1)) & (from_a >= 0)) |
                        (shuffle(in_b[x], from_b & (LANES - 1)) & (from_b >= 0));
            out[x] = i ? out[x] | both : both;
        }
    }
}

const sf_layer_kernels FOR_ISA(sf_layer_kernels) = {pick, layer_row};
