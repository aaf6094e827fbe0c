/* Means along any axes. */
#include "trace/rules.h"

static sfumo_status mean_along(sf_tracer *tracer, const int64_t *axes, int count, sf_term *x);

/* Serves for any axes, by moving them into the rows of a matrix, which cannot be tiled. */
static sfumo_status mean_of_rows(sf_tracer *tracer, const int64_t *axes, int count, sf_term *x) {
    sf_term result = *x, moved = *x;
    int64_t length = 1;
    for (int i = 0; i < count; i++)
        length *= x->shape[axes[i]], result.shape[axes[i]] = 1;
    moved.rank = 0;
    for (int averaged = 0; averaged < 2; averaged++) {
        for (int axis = 0; axis < x->rank; axis++) {
            if ((result.shape[axis] != x->shape[axis]) == averaged) {
                moved.shape[moved.rank] = x->shape[axis];
                moved.strides[moved.rank++] = x->strides[axis];
            }
        }
    }
    *x = moved;
    SF_TRY(sf_reshape(tracer, 2, (int64_t[]){sf_term_count(&result), length}, x));
    SF_TRY(mean_along(tracer, &(int64_t){1}, 1, x));
    return sf_reshape(tracer, result.rank, result.shape, x);
}

/* With three axes left, the mean is a product along the channels, or a pool along rows or columns.
 */
static sfumo_status mean_along_one(sf_tracer *tracer, int axis, sf_term *x) {
    int layout[SFUMO_MAX_RANK] = {0};
    SF_TRY(sf_find_full_layout(tracer, x, layout));
    int length = (int)x->shape[axis], along = layout[axis];
    if (along == SF_N)
        return mean_of_rows(tracer, &(int64_t){axis}, 1, x);
    sf_layer layer = {SF_POOL,
                      .pool = {SF_AVERAGE, {[SF_Y] = {0, SF_MAX_LENGTH}, {0, SF_MAX_LENGTH}}}};
    if (along == SF_C) {
        sf_term share = {SF_AXES, {1, 1, 1, 1}};
        sf_array *array;
        SF_TRY(sf_new_constant(tracer, SF_FLOAT32, &share, &array));
        *array->reals = 1 / (float)length;
        sf_seal_array(array);
        sf_stretch(&share, &(sf_term){SF_AXES, {1, length, 1, 1}});
        layer = (sf_layer){SF_CONV};
        SF_TRY(sf_weights_of(tracer, share, &layer.weights));
    } else {
        layer.slide[along] = (sf_slide){length, 1, 1, 0};
    }
    x->shape[axis] = 1;
    return sf_emit_layer(tracer, &layer, layout, x);
}

/* One or two axes go to the map's rows and columns. */
static sfumo_status mean_along(sf_tracer *tracer, const int64_t *axes, int count, sf_term *x) {
    int layout[SFUMO_MAX_RANK] = {0}, kept = 0, averaged = 0;
    if (x->rank == SF_AXES && count == 1)
        return mean_along_one(tracer, (int)*axes, x);
    if (x->rank > SF_AXES || x->rank - count > 2 || count > 2)
        return mean_of_rows(tracer, axes, count, x);
    for (int axis = 0; axis < x->rank; axis++)
        layout[axis] =
            axis == axes[0] || axis == axes[count - 1] ? SF_AXES - count + averaged++ : kept++;
    SF_TRY(sf_conform(tracer, layout, x));
    x->shape[axes[0]] = x->shape[axes[count - 1]] = 1;
    return sf_emit_layer(tracer, &(sf_layer){SF_MEAN}, layout, x);
}

sfumo_status sf_rule_mean(sf_tracer *tracer, sf_term *x) {
    sf_list axes = {0};
    bool global = !sf_is(tracer, "ReduceMean");
    if (!global)
        SF_TRY(sf_get_axes(tracer, "axes", 1, x->rank, &axes));
    bool all = !axes.count && !sf_integer(tracer, "noop_with_empty_axes", 0);
    for (int axis = global ? SF_Y : 0; all && axis < x->rank; axis++)
        axes.integers[axes.count++] = axis;
    if (axes.count)
        SF_TRY(mean_along(tracer, axes.integers, axes.count, x));
    for (int axis = x->rank - 1; axis >= 0 && !sf_integer(tracer, "keepdims", 1); axis--)
        if (sf_lists(&axes, axis))
            sf_remove_axis(x, axis);
    return SFUMO_OK;
}
