/* Convolution as a matrix product, for any kernel. */
#include "cpu/kernels/panel.h"

SF_INLINE bool is_one_row(const sf_conv *conv, const place *places, int count) {
    return count == PANEL && places->x + PANEL <= conv->across.count;
}

/* Where the taps of a panel's positions lie. The strides are in bytes. */
typedef struct window {
    const char *first;
    ptrdiff_t down, across, plane;
    int step; /* vectors between positions: 1 or 2 */
} window;

/* The operand itself serves a panel along one row, unless a tap is in the padding. */
static bool find_in_operand(const sf_conv *conv, place at, window *found) {
    const sf_patch *in = conv->launch->in;
    const sf_slide *down = &conv->layer->slide[SF_Y], *across = &conv->layer->slide[SF_X];
    const int top = conv->down.first_input + at.y * down->stride,
              left = conv->across.first_input + at.x * across->stride;
    if (across->stride > 2 || top < 0 || left < 0 || top + sf_extent(down) > in->size[SF_Y] ||
        left + (PANEL - 1) * across->stride + sf_extent(across) > in->size[SF_X])
        return false;
    *found = (window){sf_patch_at(in, at.n, 0, top, left), down->dilation * in->stride[SF_Y],
                      (ptrdiff_t)across->dilation * VECTOR_BYTES, in->stride[SF_C], across->stride};
    return true;
}

/* Copies what a position's taps read into its column of a panel: [tap][plane][position]. */
static void gather_taps(const sf_conv *conv, place at, vfloat *column) {
    const sf_patch *in = conv->launch->in;
    const sf_slide down = conv->layer->slide[SF_Y], across = conv->layer->slide[SF_X];
    const int planes = conv->in_planes, left = conv->across.first_input + at.x * across.stride;
    const unsigned height = (unsigned)in->size[SF_Y], width = (unsigned)in->size[SF_X];
    const ptrdiff_t plane_stride = in->stride[SF_C], row_stride = in->stride[SF_Y];
    const char *image = sf_patch_at(in, at.n, 0, 0, 0);
    for (int j = 0, y = conv->down.first_input + at.y * down.stride; j < down.taps;
         j++, y += down.dilation) {
        for (int i = 0, x = left; i < across.taps; i++, x += across.dilation) {
            static const vfloat zero;
            bool inside = (unsigned)y < height && (unsigned)x < width;
            const char *from =
                inside ? image + y * row_stride + (ptrdiff_t)x * VECTOR_BYTES : (const char *)&zero;
            for (int plane = 0; plane < planes;
                 plane++, column += PANEL, from += inside * plane_stride)
                *column = load_floats(from);
        }
    }
}

/* Sums `planes` planes for ACCUMULATORS / planes positions, into [position][plane]. */
SF_INLINE void multiply_taps(vfloat *sums, const sf_layer *layer, window in, const float *weights,
                             int step, int inputs, int planes) {
    vfloat total[ACCUMULATORS] = {0};
    for (int j = 0; j < layer->slide[SF_Y].taps; j++, in.first += in.down) {
        for (int i = 0; i < layer->slide[SF_X].taps; i++) {
            const char *from = in.first + i * in.across;
            for (int plane = 0; plane < inputs / LANES; plane++, from += in.plane)
                weights = add_channels(total, (const float *)from, step, weights, LANES, planes);
            if (inputs % LANES)
                weights =
                    add_channels(total, (const float *)from, step, weights, inputs % LANES, planes);
        }
    }
    REPEAT(n, ACCUMULATORS)
        sums[n] = total[n];
}

SF_INLINE void sum_group(const sf_conv *conv, window in, const place *places, int count,
                         const float *weights, int group, int planes) {
    const int inputs = sf_inputs(conv->layer), positions = ACCUMULATORS / planes;
    vfloat sums[SF_CONV_GROUP * PANEL];
    for (int first = 0; first < count;
         first += positions, in.first += positions * in.step * VECTOR_BYTES) {
        vfloat *part = sums + first * planes;
        if (inputs == 3 && in.step == 1) /* as most first layers have */
            multiply_taps(part, conv->layer, in, weights, 1, 3, planes);
        else if (inputs == 3)
            multiply_taps(part, conv->layer, in, weights, 2, 3, planes);
        else if (in.step == 1)
            multiply_taps(part, conv->layer, in, weights, 1, inputs, planes);
        else
            multiply_taps(part, conv->layer, in, weights, 2, inputs, planes);
    }
    for (int plane = 0; plane < planes; plane++) {
        const sf_outlet *outlet = &conv->outlets[group * SF_CONV_GROUP + plane];
        if (is_one_row(conv, places, count)) {
            vfloat row[PANEL];
            REPEAT(n, PANEL)
                row[n] = sums[n * planes + plane];
            let_out_row(conv, outlet, *places, row, PANEL, PANEL);
            continue;
        }
        for (int n = 0; n < count; n++)
            let_out_row(conv, outlet, places[n], &sums[n * planes + plane], 1, 1);
    }
}

static void conv_direct(const sf_conv *conv, sf_conv_part part) {
    place places[PANEL];
    list_places(conv, part.first, part.count, 1, places);
    const ptrdiff_t plane = PANEL * VECTOR_BYTES, tap = conv->in_planes * plane;
    window in = {part.scratch, conv->layer->slide[SF_X].taps * tap, tap, plane, 1};
    if (!is_one_row(conv, places, part.count) || !find_in_operand(conv, *places, &in))
        for (int n = 0; n < PANEL; n++)
            gather_taps(conv, places[n], (vfloat *)part.scratch + n);
    for (int group = part.first_group; group < part.end_group; group++) {
        const float *weights = part.weights->packed + group * part.weights->group_floats;
        if (conv->planes - group * SF_CONV_GROUP > 1)
            sum_group(conv, in, places, part.count, weights, group, SF_CONV_GROUP);
        else
            sum_group(conv, in, places, part.count, weights, group, 1);
    }
}

const sf_conv_kernels FOR_ISA(sf_conv_kernels) = {PANEL, conv_direct, FOR_ISA(sf_winograd)};
