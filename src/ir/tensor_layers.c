#include "ir/tensor_layers.h"

#include "ir/network.h"

void sf_add_digits(const sf_rearrange *view, int axis, int at, int there[SF_AXES]) {
    for (const sf_digit *digit = view->digits; digit < view->digits + view->count; digit++) {
        if (digit->axis == axis) {
            there[digit->along] += at % digit->length * digit->step;
            at /= digit->length;
        }
    }
}

int64_t sf_flattened_step(const sf_layer *layer, int axis) {
    const sf_rearrange *view = &layer->rearrange;
    int64_t place = 1;
    for (const sf_digit *digit = view->digits; digit < view->digits + view->count; digit++) {
        if (digit->along == axis && digit->step == 1 && digit->length == layer->in->box.size[axis])
            return digit->axis == (axis == SF_N ? SF_N : SF_C) ? place : 0;
        place *= digit->length;
    }
    return 0;
}

bool sf_is_tensor_layer(const sf_layer *layer) {
    return layer->kind == SF_REARRANGE || layer->kind == SF_REDUCE_AXIS ||
           layer->kind == SF_MATMUL || layer->kind == SF_GRID_SAMPLE ||
           (layer->kind == SF_MEAN && layer->moments.groups);
}

/* A tile narrows only the digits that stay on their axis, as tiling treats the axes apart. */
static void follow_digits(const sf_rearrange *view, int axis, const sf_bounds *box,
                          sf_bounds *needed) {
    int low = view->start[axis], high = low;
    int first = box->from[axis], last = first + box->size[axis] - 1;
    for (const sf_digit *digit = view->digits; digit < view->digits + view->count; digit++) {
        int from = 0, to = digit->length - 1;
        if (digit->axis == axis) {
            if (first / digit->length == last / digit->length)
                from = first % digit->length, to = last % digit->length;
            first /= digit->length, last /= digit->length;
        }
        if (digit->along == axis) {
            low += SF_MIN(from * digit->step, to * digit->step);
            high += SF_MAX(from * digit->step, to * digit->step);
        }
    }
    needed->from[axis] = low;
    needed->size[axis] = high - low + 1;
}

static bool needs_all(const sf_layer *layer, int operand, int axis) {
    switch (layer->kind) {
    case SF_REDUCE_AXIS: return axis == layer->reduction.axis;
    case SF_MATMUL: return operand && axis == SF_X;
    default: return !operand && axis != SF_N;
    }
}

sf_bounds sf_needed_by_tensor_layer(const sf_layer *layer, int operand, const sf_bounds *box) {
    sf_bounds needed = sf_whole(layer->in[operand].box.size);
    for (int axis = 0; axis < SF_AXES; axis++) {
        if (axis == SF_C || needed.size[axis] == 1)
            continue;
        if (layer->kind == SF_REARRANGE)
            follow_digits(&layer->rearrange, axis, box, &needed);
        else if (!needs_all(layer, operand, axis))
            needed.from[axis] = box->from[axis], needed.size[axis] = box->size[axis];
    }
    return needed;
}

double sf_tensor_layer_flops(const sf_layer *layer, const int size[SF_AXES]) {
    const double results = (double)sf_volume(size);
    const int axis = layer->reduction.axis;
    switch (layer->kind) {
    case SF_REDUCE_AXIS: return results / SF_MAX(size[axis], 1) * layer->in->box.size[axis];
    case SF_MATMUL: return 2 * results * sf_inputs(layer);
    case SF_GRID_SAMPLE: return 2 * results * layer->grid.taps * layer->grid.taps;
    default: return 0;
    }
}
