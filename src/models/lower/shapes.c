/* Operators that only change a view. */
#include <string.h>

#include "models/lower/rules.h"

enum { SPLIT_RANK = 6 };

/* Before ONNX had operators for them, pixel shuffles were exported as Reshape, Transpose, Reshape.
 * Each of these lists where the rows and columns, and the phases of each, lie in the first shape.
 */
static const struct idiom {
    int64_t order[SPLIT_RANK];
    int rows, columns, down, across;
    bool to_space, by_channel;
} idioms[] = {{{0, 1, 4, 2, 5, 3}, 4, 5, 2, 3, true, true},
              {{0, 3, 4, 1, 5, 2}, 4, 5, 1, 2, true, false},
              {{0, 1, 3, 5, 2, 4}, 2, 4, 3, 5, false, true},
              {{0, 3, 5, 1, 2, 4}, 2, 4, 3, 5, false, false}};

static const struct idiom *idiom_of(const sf_net_builder *builder, const sf_operator *transpose) {
    sf_net_builder there = *builder;
    sf_list order;
    there.op = transpose;
    if (!sf_is(&there, "Transpose") || sf_get_list(&there, "perm", SF_ABSENT, &order) ||
        order.count != SPLIT_RANK)
        return NULL;
    for (int i = 0; i < SF_COUNT(idioms); i++)
        if (!memcmp(order.integers, idioms[i].order, sizeof idioms[i].order))
            return &idioms[i];
    return NULL;
}

/* The idiom's first Reshape often has the size that it was exported with baked in. */
static void unbake(sf_net_builder *builder, const sf_net_tensor *x, sf_list *shape) {
    const sf_operator *next = builder->op + 1;
    if (x->constant || x->rank != SF_AXES || shape->count != SPLIT_RANK ||
        next == builder->model->operators + builder->model->operator_count)
        return;
    const struct idiom *idiom = idiom_of(builder, next);
    int64_t *to = shape->integers;
    if (!idiom || next->inputs[0] != builder->op->outputs[0] || to[idiom->down] < 1 ||
        to[idiom->across] < 1)
        return;
    int channel = idiom->to_space && !idiom->by_channel ? 3 : 1;
    int64_t phases = idiom->to_space ? to[idiom->down] * to[idiom->across] : 1;
    if (to[channel] > 0 && (double)to[channel] * (double)phases != (double)x->shape[SF_C])
        return;
    const sf_list given = *shape;
    to[0] = x->shape[SF_N];
    to[channel] = x->shape[SF_C] / phases;
    to[idiom->rows] = x->shape[SF_Y] / (idiom->to_space ? 1 : to[idiom->down]);
    to[idiom->columns] = x->shape[SF_X] / (idiom->to_space ? 1 : to[idiom->across]);
    for (int axis = 0; axis < SPLIT_RANK; axis++)
        builder->has_unbaked |= given.integers[axis] > 0 && given.integers[axis] != to[axis];
}

/* Then the Reshape that ends the idiom has that size too, and means the shuffled map. */
static void unbake_end(const sf_net_builder *builder, const sf_net_tensor *x, sf_list *shape) {
    int writer = builder->model->wires[builder->op->inputs[0]].writer;
    if (builder->has_unbaked && !x->constant && shape->count == SF_AXES && writer != SF_ABSENT &&
        idiom_of(builder, &builder->model->operators[writer]))
        for (int axis = 0; axis < SF_AXES; axis++)
            shape->integers[axis] = x->source.box.size[axis];
}

/* If `x` is a map split as the idiom has it, shuffles the map. Its elements are then in the order
 * of the transposed term, which can be tiled however it is reshaped. */
static sfumo_status shuffle_for(sf_net_builder *builder, const struct idiom *idiom,
                                sf_net_tensor *x, bool *done) {
    const int *size = x->source.box.size;
    int64_t down = x->shape[idiom->down], across = x->shape[idiom->across];
    *done = !x->constant && sf_is_packed(x) && size[SF_N] == x->shape[0] &&
            size[SF_Y] == x->shape[idiom->rows] * (idiom->to_space ? 1 : down) &&
            size[SF_X] == x->shape[idiom->columns] * (idiom->to_space ? 1 : across);
    if (!*done)
        return SFUMO_OK;
    sf_net_tensor map = {
        SF_AXES, {size[SF_N], size[SF_C], size[SF_Y], size[SF_X]}, .source = x->source};
    sf_pack_strides(&map);
    SF_TRY((idiom->to_space ? sf_depth_to_space : sf_space_to_depth)(
        builder, (int)down, (int)across, idiom->by_channel, &map));
    x->source = map.source;
    return SFUMO_OK;
}

sfumo_status sf_rule_reshape(sf_net_builder *builder, sf_net_tensor *x) {
    sf_list shape;
    SF_TRY(sf_get_list(builder, "shape", 1, &shape));
    if (shape.count > SFUMO_MAX_RANK)
        return SF_REFUSE("its result has too many axes");
    unbake(builder, x, &shape);
    unbake_end(builder, x, &shape);
    const sf_net_tensor *input = &builder->terms[builder->model->input];
    if (*builder->model->input_shape == 1 && shape.count > 1 && *shape.integers == 1 &&
        !x->constant && x->rank && *x->shape == *input->shape)
        *shape.integers = *x->shape; /* exported for one image, and now given a batch */
    int64_t *free_length = NULL, rest = sf_term_count(x);
    for (int axis = 0; axis < shape.count; axis++) {
        int64_t *length = &shape.integers[axis];
        if (!*length && axis < x->rank && !sf_integer(builder, "allowzero", 0))
            *length = x->shape[axis];
        if (*length == -1 && !free_length)
            free_length = length;
        else
            rest /= SF_MAX(*length, 1);
    }
    if (free_length)
        *free_length = rest;
    return sf_reshape(builder, shape.count, shape.integers, x);
}

sfumo_status sf_rule_flatten(sf_net_builder *builder, sf_net_tensor *x) {
    int64_t cut = sf_integer(builder, "axis", 1), shape[] = {1, 1};
    if (cut < -x->rank || cut > x->rank)
        return SF_REFUSE("there is no axis %d among %d", (int)cut, x->rank);
    for (int axis = 0; axis < x->rank; axis++)
        shape[axis >= (cut < 0 ? cut + x->rank : cut)] *= x->shape[axis];
    return sf_reshape(builder, 2, shape, x);
}

sfumo_status sf_rule_squeeze(sf_net_builder *builder, sf_net_tensor *x) {
    sf_list axes;
    SF_TRY(sf_get_axes(builder, "axes", 1, x->rank, &axes));
    for (int axis = x->rank - 1; axis >= 0; axis--) {
        if (sf_lists(&axes, axis) && x->shape[axis] != 1)
            return SF_REFUSE("cannot squeeze an axis of length %lld", (long long)x->shape[axis]);
        if (axes.count ? sf_lists(&axes, axis) : x->shape[axis] == 1)
            sf_remove_axis(x, axis);
    }
    return SFUMO_OK;
}

sfumo_status sf_rule_unsqueeze(sf_net_builder *builder, sf_net_tensor *x) {
    sf_list axes;
    SF_TRY(sf_get_list(builder, "axes", 1, &axes));
    int rank = x->rank + axes.count;
    if (rank > SFUMO_MAX_RANK)
        return SF_REFUSE("its result has too many axes");
    SF_TRY(sf_get_axes(builder, "axes", 1, rank, &axes));
    for (int axis = 0; axis < rank; axis++)
        if (sf_lists(&axes, axis))
            sf_insert_axis(x, axis);
    return SFUMO_OK;
}

sfumo_status sf_rule_transpose(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_net_tensor old = *x;
    sf_list order;
    SF_TRY(sf_get_axes(builder, "perm", SF_ABSENT, x->rank, &order));
    if (order.count && order.count != x->rank)
        return SF_REFUSE("orders %d axes, but its input has %d", order.count, x->rank);
    const struct idiom *idiom = idiom_of(builder, builder->op);
    bool shuffled = false;
    SF_TRY(idiom ? shuffle_for(builder, idiom, x, &shuffled) : SFUMO_OK);
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t from = order.count ? order.integers[axis] : x->rank - 1 - axis;
        x->shape[axis] = old.shape[from];
        x->strides[axis] = old.strides[from];
    }
    if (shuffled)
        sf_pack_strides(x);
    return SFUMO_OK;
}

sfumo_status sf_rule_expand(sf_net_builder *builder, sf_net_tensor *x) {
    sf_list lengths;
    SF_TRY(sf_get_list(builder, "shape", 1, &lengths));
    if (lengths.count > SFUMO_MAX_RANK)
        return SF_REFUSE("its result has too many axes");
    sf_net_tensor wanted = {lengths.count}, shape;
    memcpy(wanted.shape, lengths.integers, (size_t)lengths.count * sizeof *wanted.shape);
    SF_TRY(sf_align(x, &wanted, &shape));
    sf_stretch(x, &shape);
    return sf_term_count(x) ? SFUMO_OK : sf_make_empty(builder, x);
}

sfumo_status sf_rule_tile(sf_net_builder *builder, sf_net_tensor *x) {
    sf_list repeats;
    SF_TRY(sf_get_list(builder, "repeats", 1, &repeats));
    if (repeats.count != x->rank || x->rank == SFUMO_MAX_RANK)
        return SF_REFUSE("cannot repeat %s along %d axes", sf_describe_net_tensor(x).text,
                         repeats.count);
    sf_net_tensor tiled = {x->rank};
    for (int axis = 0; axis < x->rank; axis++)
        tiled.shape[axis] = x->shape[axis] * repeats.integers[axis];
    SF_TRY(sf_check_term(&tiled));
    if (!sf_term_count(&tiled)) {
        *x = tiled;
        return sf_make_empty(builder, x);
    }
    for (int axis = 0; axis < tiled.rank; axis++) {
        sf_net_tensor merged = *x;
        merged.shape[axis] = tiled.shape[axis];
        sf_insert_axis(x, axis);
        x->shape[axis] = repeats.integers[axis];
        SF_TRY(sf_reshape(builder, merged.rank, merged.shape, x));
    }
    return SFUMO_OK;
}
