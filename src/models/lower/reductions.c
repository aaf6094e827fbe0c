/* Reductions and softmaxes. A reduction along several axes takes one after another. */
#include <math.h>

#include "models/lower/rules.h"

enum { EXACT_IN_HALF = 2048, EXACT_IN_SINGLE = 1 << 24 }; /* whole numbers */
enum { LONGEST_RUNNING_SUM = 4096 };

static const struct reduction {
    const char *type;
    sf_axis_summary first, further; /* for the first axis, and for each after it */
    double of_none;
    const char *folds_with;
} reductions[] = {
    {"ReduceL1", SF_AXIS_L1, SF_AXIS_SUM},
    {"ReduceL2", SF_AXIS_L2, SF_AXIS_L2},
    {"ReduceLogSum", SF_AXIS_SUM, SF_AXIS_SUM},
    {"ReduceLogSumExp", SF_AXIS_LOG_SUM_EXP, SF_AXIS_LOG_SUM_EXP, -INFINITY},
    {"ReduceMax", SF_AXIS_MAX, SF_AXIS_MAX, -INFINITY, "Max"},
    {"ReduceMean", SF_AXIS_MEAN, SF_AXIS_MEAN, NAN},
    {"ReduceMin", SF_AXIS_MIN, SF_AXIS_MIN, INFINITY, "Min"},
    {"ReduceProd", SF_AXIS_PRODUCT, SF_AXIS_PRODUCT, 1, "Mul"},
    {"ReduceSum", SF_AXIS_SUM, SF_AXIS_SUM, 0, "Add"},
    {"ReduceSumSquare", SF_AXIS_SQUARES, SF_AXIS_SUM},
};

static sfumo_status emit(sf_net_builder *builder, sf_axis_reduction how, sf_net_tensor *x) {
    const int axis = how.axis;
    how.axis = SF_ABSENT;
    SF_TRY(sf_isolate(builder, axis, &how.axis, x));
    return sf_emit_along(builder, &(sf_layer){SF_REDUCE_AXIS, .reduction = how}, axis, how.axis,
                         how.summary < SF_AXIS_SOFTMAX ? 1 : x->shape[axis], x);
}

sfumo_status sf_net_reduce(sf_net_builder *builder, sf_axis_summary summary, int axis,
                           sf_net_tensor *x) {
    return emit(builder, (sf_axis_reduction){summary, axis}, x);
}

/* Combines halves until one element is left, so that integers stay exact. */
static sfumo_status fold_along(sf_net_builder *builder, const char *type, int axis,
                               sf_net_tensor *x) {
    const int64_t length = x->shape[axis], half = length / 2;
    if (length == 1)
        return SFUMO_OK;
    sf_net_tensor second = *x, last = *x;
    SF_TRY(sf_net_slice(builder, axis, 0, 1, half, x));
    SF_TRY(sf_net_slice(builder, axis, half, 1, half, &second));
    SF_TRY(sf_net_slice(builder, axis, length - 1, 1, 1, &last));
    SF_TRY(sf_fold_binary(builder, type, x, second));
    SF_TRY(fold_along(builder, type, axis, x));
    return length % 2 ? sf_fold_binary(builder, type, x, last) : SFUMO_OK;
}

/* Whether the axes are just those that lie along the rows and columns of x's map. */
static bool cover_the_picture(const sf_list *axes, const sf_net_tensor *x) {
    const int64_t area = sf_map_stride(x->source.box.size, SF_C);
    bool all = sf_shows_each_once(x) && area > 1;
    for (int axis = 0; axis < x->rank; axis++)
        all &=
            x->shape[axis] == 1 || (sf_lists(axes, axis) ? x->strides[axis] * x->shape[axis] <= area
                                                         : x->strides[axis] >= area);
    return all;
}

/* Unlike other reductions, this one can take its picture tile by tile. */
static sfumo_status average_picture(sf_net_builder *builder, sf_net_tensor *x) {
    const int64_t area = sf_map_stride(x->source.box.size, SF_C);
    sf_net_tensor map = sf_whole_map(x->source);
    map.shape[SF_Y] = map.shape[SF_X] = 1;
    SF_TRY(sf_emit_layer(builder, &(sf_layer){SF_MEAN}, sf_nchw, &map));
    for (int axis = 0; axis < x->rank; axis++)
        if (!(x->strides[axis] /= area))
            x->shape[axis] = 1;
    x->source = map.source;
    return SFUMO_OK;
}

static sfumo_status reduce(sf_net_builder *builder, const struct reduction *how,
                           const sf_list *axes, sf_net_tensor *x) {
    if (!sf_term_count(x)) {
        sf_array *array;
        for (int i = 0; i < axes->count; i++)
            x->shape[axes->integers[i]] = 1;
        SF_TRY(sf_new_constant(builder, x->type, x, &array));
        for (int64_t i = 0; i < array->count; i++)
            sf_set_number(array, i, x->type == SF_BOOL ? how->of_none > 0 : how->of_none);
        sf_seal_array(array);
        return SFUMO_OK;
    }
    if (how->first == SF_AXIS_MEAN && cover_the_picture(axes, x))
        return average_picture(builder, x);
    for (int i = axes->count - 1; i >= 0; i--) {
        const int axis = (int)axes->integers[i];
        const sf_axis_summary summary = i == axes->count - 1 ? how->first : how->further;
        if (x->constant && how->folds_with)
            SF_TRY(fold_along(builder, how->folds_with, axis, x));
        else if (x->shape[axis] > 1 || (summary >= SF_AXIS_L1 && summary <= SF_AXIS_SQUARES))
            SF_TRY(sf_net_reduce(builder, summary, axis, x));
    }
    return SFUMO_OK;
}

sfumo_status sf_rule_reduce(sf_net_builder *builder, sf_net_tensor *x) {
    const struct reduction *how = reductions;
    while (!sf_is(builder, how->type))
        how++;
    sf_list axes;
    SF_TRY(sf_get_axes(builder, "axes", 1, x->rank, &axes));
    const bool all = !axes.count && !sf_integer(builder, "noop_with_empty_axes", 0);
    for (int axis = 0; all && axis < x->rank; axis++)
        axes.integers[axes.count++] = axis;
    const bool adds_axis = !axes.count; /* each element is then reduced alone */
    if (adds_axis && x->rank == SFUMO_MAX_RANK)
        return SF_REFUSE("its input has too many axes");
    if (adds_axis)
        sf_insert_axis(x, (int)(axes.integers[axes.count++] = 0));
    SF_TRY(reduce(builder, how, &axes, x));
    SF_TRY(sf_is(builder, "ReduceLogSum") ? sf_net_apply(builder, SF_LOG, x) : SFUMO_OK);
    for (int axis = x->rank - 1; axis >= 0; axis--)
        if (sf_lists(&axes, axis) && (adds_axis || !sf_integer(builder, "keepdims", 1)))
            sf_remove_axis(x, axis);
    return SFUMO_OK;
}

sfumo_status sf_rule_global_mean(sf_net_builder *builder, sf_net_tensor *x) {
    sf_list axes = {0};
    for (int axis = SF_Y; axis < x->rank; axis++)
        axes.integers[axes.count++] = axis;
    if (x->rank == SF_AXES && sf_term_count(x))
        SF_TRY(sf_conform(builder, sf_nchw, x));
    return reduce(builder, &(struct reduction){"", SF_AXIS_MEAN, SF_AXIS_MEAN, NAN}, &axes, x);
}

sfumo_status sf_rule_arg_extreme(sf_net_builder *builder, sf_net_tensor *x) {
    int axis;
    SF_TRY(sf_get_axis(builder, 0, x->rank, &axis));
    if (x->shape[axis] > EXACT_IN_SINGLE)
        return SF_REFUSE("cannot choose among more than 2^24 numbers");
    builder->network.needs_single |= x->shape[axis] > EXACT_IN_HALF;
    SF_TRY(emit(builder,
                (sf_axis_reduction){sf_is(builder, "ArgMax") ? SF_AXIS_ARGMAX : SF_AXIS_ARGMIN,
                                    axis, sf_integer(builder, "select_last_index", 0)},
                x));
    if (!sf_integer(builder, "keepdims", 1))
        sf_remove_axis(x, axis);
    return SFUMO_OK;
}

/* Before opset 13, the axis counts as one with all those after it. */
sfumo_status sf_rule_softmax(sf_net_builder *builder, sf_net_tensor *x) {
    const bool merges = builder->model->opset < 13;
    const sf_net_tensor given = *x;
    sf_net_tensor merged = *x;
    int axis;
    SF_TRY(sf_get_axis(builder, merges ? 1 : -1, x->rank, &axis));
    if (!sf_term_count(x))
        return SFUMO_OK;
    while (merges && merged.rank > axis + 1)
        merged.shape[axis] *= merged.shape[--merged.rank];
    SF_TRY(sf_reshape(builder, merged.rank, merged.shape, x));
    SF_TRY(sf_net_reduce(builder, sf_is(builder, "Softmax") ? SF_AXIS_SOFTMAX : SF_AXIS_LOG_SOFTMAX,
                         axis, x));
    return sf_reshape(builder, given.rank, given.shape, x);
}

/* A product with a triangle of ones. */
sfumo_status sf_rule_running_sum(sf_net_builder *builder, sf_net_tensor *x) {
    sf_list axes;
    SF_TRY(sf_get_axes(builder, "axis", 1, x->rank, &axes));
    if (axes.count != 1)
        return SF_REFUSE("takes one axis");
    const int axis = (int)*axes.integers, last = x->rank - 1;
    const int64_t length = x->shape[axis], sign = sf_integer(builder, "reverse", 0) ? -1 : 1,
                  gap = sf_integer(builder, "exclusive", 0) != 0;
    const sf_element type = x->type;
    if (length > LONGEST_RUNNING_SUM)
        return SF_REFUSE("its axis is longer than %d", LONGEST_RUNNING_SUM);
    sf_net_tensor triangle = {2, {length, length}};
    sf_array *ones;
    SF_TRY(sf_new_constant(builder, SF_FLOAT32, &triangle, &ones));
    for (int64_t i = 0; i < ones->count; i++)
        ones->reals[i] = (float)(sign * (i % length - i / length) >= gap);
    sf_seal_array(ones);
    sf_swap_axes(x, axis, last);
    SF_TRY(sf_net_matmul(builder, x, triangle));
    sf_swap_axes(x, axis, last);
    return x->constant ? sf_copy_constant(builder, type, x) : SFUMO_OK;
}
