/* The layers of ir/tensor_layers.h, with sums in double. */
#include <math.h>
#include <string.h>

#include "reference/reference.h"

/* Positions count from the corner of the operand, or of the result. */
static float *element(const sf_patch *patch, const int at[SF_AXES]) {
    return (float *)sf_patch_at(patch, at[SF_N] - patch->from[SF_N], at[SF_C],
                                at[SF_Y] - patch->from[SF_Y], at[SF_X] - patch->from[SF_X]);
}

static double rearranged(const sf_layer *layer, const sf_patch *in, const int at[SF_AXES]) {
    int there[SF_AXES];
    int64_t index = 0;
    memcpy(there, layer->rearrange.start, sizeof there);
    for (int axis = 0; axis < SF_AXES; axis++) {
        sf_add_digits(&layer->rearrange, axis, at[axis], there);
        index = index * layer->size[axis] + at[axis];
    }
    return layer->operand_count ? *element(in, there) : layer->rearrange.constants[index];
}

static double product(const sf_layer *layer, const sf_patch *in, const int at[SF_AXES]) {
    int there[2][SF_AXES];
    for (int k = 0; k < 2; k++)
        for (int axis = 0; axis < SF_AXES; axis++)
            there[k][axis] = layer->in[k].box.size[axis] > 1 ? at[axis] : 0;
    double sum = 0;
    for (int i = 0; i < sf_inputs(layer); i++) {
        there[0][SF_C] = there[1][SF_X] = i;
        sum += (double)*element(&in[0], there[0]) * *element(&in[1], there[1]);
    }
    return sum;
}

static double sampled(const sf_layer *layer, const sf_patch *in, const int at[SF_AXES]) {
    const sf_grid_sample *grid = &layer->grid;
    const int *size = layer->in->box.size, groups = in[1].size[SF_C] / 2;
    const int group = at[SF_C] / (size[SF_C] / groups);
    float across[4], down[4];
    const int left =
        sf_grid_taps(grid->across, grid->taps, at[SF_X],
                     *element(&in[1], (int[]){at[SF_N], group, at[SF_Y], at[SF_X]}), across);
    const int top =
        sf_grid_taps(grid->down, grid->taps, at[SF_Y],
                     *element(&in[1], (int[]){at[SF_N], groups + group, at[SF_Y], at[SF_X]}), down);
    double sum = 0;
    for (int j = 0; j < grid->taps; j++) {
        for (int i = 0; i < grid->taps; i++) {
            int y = sf_border_index(top + j, size[SF_Y], grid->border),
                x = sf_border_index(left + i, size[SF_X], grid->border);
            if (y >= 0 && x >= 0)
                sum +=
                    (double)down[j] * across[i] * *element(in, (int[]){at[SF_N], at[SF_C], y, x});
        }
    }
    return sum;
}

/* For the two softmaxes, it gives the logarithm of their divisor. */
static double summarise(const sf_layer *layer, const sf_patch *in, int at[SF_AXES]) {
    const sf_axis_reduction *how = &layer->reduction;
    const int length = layer->in->box.size[how->axis];
    const double sign = how->summary == SF_AXIS_MIN || how->summary == SF_AXIS_ARGMIN ? -1 : 1;
    double sum = 0, sizes = 0, squares = 0, product = 1, best = -INFINITY, powers = 0;
    int *i = &at[how->axis], place = 0;
    for (*i = 0; *i < length; ++*i) {
        const double v = *element(in, at);
        sum += v, sizes += fabs(v), squares += v * v, product *= v;
        if (sign * v > best || (sign * v == best && how->takes_last))
            best = sign * v, place = *i;
    }
    switch (how->summary) {
    case SF_AXIS_SUM: return sum;
    case SF_AXIS_MEAN: return sum / length;
    case SF_AXIS_PRODUCT: return product;
    case SF_AXIS_MAX:
    case SF_AXIS_MIN: return sign * best;
    case SF_AXIS_L1: return sizes;
    case SF_AXIS_L2: return sqrt(squares);
    case SF_AXIS_SQUARES: return squares;
    case SF_AXIS_ARGMAX:
    case SF_AXIS_ARGMIN: return place;
    default: break;
    }
    best = isinf(best) ? 0 : best;
    for (*i = 0; *i < length; ++*i)
        powers += exp(*element(in, at) - best);
    return best + log(powers);
}

/* Each line is done at its first position in the result. */
static void reduce_line(const sf_layer *layer, const sf_layer_launch *launch, int at[SF_AXES]) {
    const sf_patch *out = &launch->out;
    const sf_axis_summary summary = layer->reduction.summary;
    const int axis = layer->reduction.axis;
    if (at[axis] != out->from[axis])
        return;
    const double found = summarise(layer, launch->in, at);
    for (at[axis] = out->from[axis]; at[axis] < out->from[axis] + out->size[axis]; at[axis]++) {
        double value = summary < SF_AXIS_SOFTMAX ? found : *element(launch->in, at) - found;
        *element(out, at) = (float)(summary == SF_AXIS_SOFTMAX ? exp(value) : value);
    }
}

typedef struct running {
    double count, mean, squares;
} running;

/* Welford's method. */
static void add_group(const sf_layer *layer, const sf_layer_launch *launch, int n, int group) {
    const sf_patch *in = launch->in;
    const int channels = in->size[SF_C], each = channels / layer->moments.groups;
    running *so_far = (running *)sf_patch_at(&launch->in[1], 0, 0, 0, 0) +
                      (ptrdiff_t)n * layer->moments.groups + group;
    if (!in->from[SF_Y] && !in->from[SF_X])
        *so_far = (running){0};
    for (int c = group * each; c < (group + 1) * each; c++) {
        for (int y = 0; y < in->size[SF_Y]; y++) {
            for (int x = 0; x < in->size[SF_X]; x++) {
                const double v = *(const float *)sf_patch_at(in, n, c, y, x),
                             gap = v - so_far->mean;
                so_far->mean += gap / ++so_far->count;
                so_far->squares += gap * (v - so_far->mean);
            }
        }
    }
    for (int c = group * each; c < (group + 1) * each; c++) {
        *(float *)sf_patch_at(&launch->out, n, c, 0, 0) = (float)so_far->mean;
        *(float *)sf_patch_at(&launch->out, n, sf_deviations_at(channels) + c, 0, 0) =
            (float)(1 / sqrt(so_far->squares / so_far->count + layer->moments.epsilon));
    }
}

void sf_define_tensor_layer(const sf_layer *layer, const sf_layer_launch *launch) {
    const sf_patch *in = launch->in, *out = &launch->out;
    for (int64_t index = 0; index < sf_volume(out->size); index++) {
        int at[SF_AXES];
        sf_unravel(index, out->size, at);
        for (int axis = 0; axis < SF_AXES; axis++)
            at[axis] += out->from[axis];
        if (layer->kind == SF_REDUCE_AXIS)
            reduce_line(layer, launch, at);
        else
            *element(out, at) = (float)(layer->kind == SF_REARRANGE     ? rearranged(layer, in, at)
                                        : layer->kind == SF_MATMUL      ? product(layer, in, at)
                                        : layer->kind == SF_GRID_SAMPLE ? sampled(layer, in, at)
                                                                        : 0);
    }
    for (int n = 0; layer->kind == SF_MEAN && n < out->size[SF_N]; n++)
        for (int group = 0; group < layer->moments.groups; group++)
            add_group(layer, launch, n, group);
}
