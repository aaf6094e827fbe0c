/* Means along any axes. */
#include "models/lower/rules.h"

static sfumo_status mean_along(sf_net_builder *builder, const int64_t *axes, int count,
                               sf_net_tensor *x);

/* Serves for any axes, by moving them into the rows of a matrix, which cannot be tiled. */
static sfumo_status mean_of_rows(sf_net_builder *builder, const int64_t *axes, int count,
                                 sf_net_tensor *x) {
    sf_net_tensor result = *x, moved = *x;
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
    SF_TRY(sf_reshape(builder, 2, (int64_t[]){sf_term_count(&result), length}, x));
    SF_TRY(mean_along(builder, &(int64_t){1}, 1, x));
    return sf_reshape(builder, result.rank, result.shape, x);
}

/* With three axes left, the mean is a product along the channels, or a pool along rows or columns.
 */
static sfumo_status mean_along_one(sf_net_builder *builder, int axis, sf_net_tensor *x) {
    int layout[SFUMO_MAX_RANK] = {0};
    SF_TRY(sf_find_full_layout(builder, x, layout));
    int length = (int)x->shape[axis], along = layout[axis];
    if (along == SF_N)
        return mean_of_rows(builder, &(int64_t){axis}, 1, x);
    sf_layer layer = {SF_POOL,
                      .pool = {SF_AVERAGE, {[SF_Y] = {0, SF_MAX_LENGTH}, {0, SF_MAX_LENGTH}}}};
    if (along == SF_C) {
        sf_net_tensor share = {SF_AXES, {1, 1, 1, 1}};
        sf_array *array;
        SF_TRY(sf_new_constant(builder, SF_FLOAT32, &share, &array));
        *array->reals = 1 / (float)length;
        sf_seal_array(array);
        sf_stretch(&share, &(sf_net_tensor){SF_AXES, {1, length, 1, 1}});
        layer = (sf_layer){SF_CONV};
        SF_TRY(sf_weights_of(builder, share, &layer.weights));
    } else {
        layer.slide[along] = (sf_slide){length, 1, 1, 0};
    }
    x->shape[axis] = 1;
    return sf_emit_layer(builder, &layer, layout, x);
}

/* One or two axes go to the map's rows and columns. */
static sfumo_status mean_along(sf_net_builder *builder, const int64_t *axes, int count,
                               sf_net_tensor *x) {
    int layout[SFUMO_MAX_RANK] = {0}, kept = 0, averaged = 0;
    if (x->rank == SF_AXES && count == 1)
        return mean_along_one(builder, (int)*axes, x);
    if (x->rank > SF_AXES || x->rank - count > 2 || count > 2)
        return mean_of_rows(builder, axes, count, x);
    for (int axis = 0; axis < x->rank; axis++)
        layout[axis] =
            axis == axes[0] || axis == axes[count - 1] ? SF_AXES - count + averaged++ : kept++;
    SF_TRY(sf_conform(builder, layout, x));
    x->shape[axes[0]] = x->shape[axes[count - 1]] = 1;
    return sf_emit_layer(builder, &(sf_layer){SF_MEAN}, layout, x);
}

sfumo_status sf_rule_mean(sf_net_builder *builder, sf_net_tensor *x) {
    sf_list axes = {0};
    bool global = !sf_is(builder, "ReduceMean");
    if (!global)
        SF_TRY(sf_get_axes(builder, "axes", 1, x->rank, &axes));
    bool all = !axes.count && !sf_integer(builder, "noop_with_empty_axes", 0);
    for (int axis = global ? SF_Y : 0; all && axis < x->rank; axis++)
        axes.integers[axes.count++] = axis;
    if (axes.count)
        SF_TRY(mean_along(builder, axes.integers, axes.count, x));
    for (int axis = x->rank - 1; axis >= 0 && !sf_integer(builder, "keepdims", 1); axis--)
        if (sf_lists(&axes, axis))
            sf_remove_axis(x, axis);
    return SFUMO_OK;
}
