/* Matrix products. One with a constant matrix is a 1x1 convolution. */
#include <string.h>

#include "models/lower/rules.h"

enum {
    MOST_FOLDED_PRODUCTS = 1 << 26,
    FEW_CHANNELS = 8,
    LONG_SUM = 4096, /* terms, from which on it is split */
    SHORTEST_PART = 32,
    LONGEST_PART = 1024,
};

sfumo_status sf_multiply_along(sf_net_builder *builder, int axis, sf_net_tensor matrix,
                               const float *bias, sf_net_tensor *x) {
    SF_TRY(sf_isolate(builder, axis, &(int){SF_C}, x));
    sf_insert_axis(&matrix, SF_Y);
    sf_insert_axis(&matrix, SF_X);
    sf_layer layer = {SF_CONV, .map.offset = bias};
    SF_TRY(sf_weights_of(builder, matrix, &layer.weights));
    return sf_emit_along(builder, &layer, axis, SF_C, *matrix.shape, x);
}

sfumo_status sf_net_mix(sf_net_builder *builder, int outputs, const float *matrix,
                        const float *bias, sf_net_tensor *x) {
    sf_net_tensor weights = {2, {outputs, x->shape[SF_C]}};
    sf_array *array;
    SF_TRY(sf_new_constant(builder, SF_FLOAT32, &weights, &array));
    memcpy(array->reals, matrix, (size_t)array->count * sizeof *matrix);
    sf_seal_array(array);
    SF_TRY(sf_conform(builder, sf_nchw, x));
    return sf_multiply_along(builder, SF_C, weights, bias, x);
}

/* Gives both factors one rank, and `result` the shape of their product. */
static sfumo_status align_factors(sf_net_tensor *a, sf_net_tensor *b, sf_net_tensor *result) {
    while (a->rank != b->rank)
        sf_insert_axis(a->rank < b->rank ? a : b, 0);
    sf_net_tensor column = *a, row = *b;
    column.shape[a->rank - 1] = row.shape[a->rank - 2] = 1;
    return sf_align(&column, &row, result);
}

/* Repeats a factor along the first `count` axes of the result. */
static void stretch_batch(sf_net_tensor *x, const sf_net_tensor *result, int count) {
    sf_net_tensor shape = *x;
    memcpy(shape.shape, result->shape, (size_t)count * sizeof *shape.shape);
    sf_stretch(x, &shape);
}

/* Also serves a factor without elements, since its sums have no terms. */
static sfumo_status fold_product(sf_net_builder *builder, sf_net_tensor *a, sf_net_tensor b) {
    sf_net_tensor first = *a;
    sf_array *sums;
    SF_TRY(align_factors(&first, &b, a));
    SF_TRY(sf_new_constant(builder, SF_FLOAT32, a, &sums));
    const int64_t rows = a->shape[a->rank - 2], columns = a->shape[a->rank - 1],
                  depth = b.shape[b.rank - 2];
    stretch_batch(&first, a, a->rank - 2);
    stretch_batch(&b, a, a->rank - 2);
    for (int64_t i = 0; depth && i < sums->count; i++) {
        const int64_t left = sf_place_of(&first, i / columns * depth),
                      right = sf_place_of(&b, i / columns / rows * depth * columns + i % columns);
        double sum = 0;
        for (int64_t k = 0; k < depth; k++)
            sum += sf_number_at(first.constant, left + k * first.strides[b.rank - 1]) *
                   sf_number_at(b.constant, right + k * b.strides[b.rank - 2]);
        sums->reals[i] = (float)sum;
    }
    sf_seal_array(sums);
    return SFUMO_OK;
}

/* The factors are aligned. The last axis of the batch goes to the rows, and the rest to the images.
 */
static sfumo_status emit_product(sf_net_builder *builder, sf_net_tensor factors[2],
                                 sf_net_tensor *result) {
    const int rank = result->rank;
    int layout[SFUMO_MAX_RANK] = {0}, rows = rank - 3;
    while (rows > 0 && result->shape[rows] == 1)
        rows--;
    if (rows > 0)
        layout[rows] = SF_Y;
    else
        rows = rank - 2;
    layout[rank - 2] = SF_X, layout[rank - 1] = SF_C;
    sf_layer layer = {SF_MATMUL, .operand_count = 2};
    for (int k = 0; k < 2; k++) {
        for (int axis = 0; axis < rows; axis++)
            if (factors[k].shape[axis] > 1)
                stretch_batch(&factors[k], result, rows);
        SF_TRY(sf_conform(builder, layout, &factors[k]));
        layer.in[k] = factors[k].source;
    }
    return sf_emit_layer(builder, &layer, layout, result);
}

/* How many elements leave their planes if an axis becomes the channels. */
static int64_t transposed(const sf_net_tensor *x, int axis) {
    return x->constant || x->strides[axis] == sf_map_stride(x->source.box.size, SF_C)
               ? 0
               : sf_term_count(x);
}

static sfumo_status split_axis(sf_net_builder *builder, int axis, int64_t inner, sf_net_tensor *x) {
    sf_net_tensor shape = *x;
    sf_insert_axis(&shape, axis);
    shape.shape[axis] = x->shape[axis] / inner;
    shape.shape[axis + 1] = inner;
    return sf_reshape(builder, shape.rank, shape.shape, x);
}

/* A few long sums would leave most threads idle, so their parts become a batch. */
static int64_t part_of_sums(const sf_net_tensor *result, int64_t depth) {
    if (depth < SF_MAX(LONG_SUM, sf_term_count(result) / FEW_CHANNELS) ||
        result->rank == SFUMO_MAX_RANK)
        return 0;
    for (int64_t part = LONGEST_PART; part >= SHORTEST_PART; part--)
        if (depth % part == 0)
            return part;
    return 0;
}

static sfumo_status multiply_features(sf_net_builder *builder, sf_net_tensor *a, sf_net_tensor b) {
    sf_net_tensor first = *a;
    SF_TRY(align_factors(&first, &b, a));
    const int row = a->rank - 2, column = a->rank - 1;
    const int64_t part = part_of_sums(a, b.shape[row]);
    if (part) {
        SF_TRY(split_axis(builder, column, part, &first));
        SF_TRY(split_axis(builder, row, part, &b));
        sf_swap_axes(&first, row, column);
        *a = first;
        SF_TRY(multiply_features(builder, a, b));
        SF_TRY(sf_net_reduce(builder, SF_AXIS_SUM, row, a));
        sf_remove_axis(a, row);
        return SFUMO_OK;
    }
    /* The transposed product may fill the planes better, or find its factors in place. */
    const bool swaps = SF_MIN(a->shape[row], a->shape[column]) < FEW_CHANNELS
                           ? a->shape[row] > a->shape[column]
                           : transposed(&first, row) + transposed(&b, row) <
                                 transposed(&first, column) + transposed(&b, column);
    if (!swaps)
        return emit_product(builder, (sf_net_tensor[]){first, b}, a);
    sf_swap_axes(&first, row, column);
    sf_swap_axes(&b, row, column);
    sf_swap_axes(a, row, column);
    SF_TRY(emit_product(builder, (sf_net_tensor[]){b, first}, a));
    sf_swap_axes(a, row, column);
    return SFUMO_OK;
}

/* If `x` is one constant matrix, drops its other axes, and makes sure that `other` has as many. */
static bool take_as_weights(sf_net_tensor *x, sf_net_tensor *other) {
    if (!x->constant || sf_term_count(x) != x->shape[x->rank - 2] * x->shape[x->rank - 1])
        return false;
    while (other->rank < x->rank)
        sf_insert_axis(other, 0);
    while (x->rank > 2)
        sf_remove_axis(x, 0);
    return true;
}

sfumo_status sf_net_matmul(sf_net_builder *builder, sf_net_tensor *a, sf_net_tensor b) {
    if (!a->rank || !b.rank || a->shape[a->rank - 1] != b.shape[SF_MAX(b.rank - 2, 0)])
        return SF_REFUSE("cannot multiply %s by %s", sf_describe_net_tensor(a).text,
                         sf_describe_net_tensor(&b).text);
    bool a_is_vector = a->rank == 1, b_is_vector = b.rank == 1;
    if (a_is_vector)
        sf_insert_axis(a, 0);
    if (b_is_vector)
        sf_insert_axis(&b, 1);
    const double products = (double)sf_term_count(a) * (double)sf_term_count(&b) /
                            (double)SF_MAX(a->shape[a->rank - 1], 1);
    if (!products || (a->constant && b.constant && products <= MOST_FOLDED_PRODUCTS)) {
        SF_TRY(fold_product(builder, a, b));
    } else if (take_as_weights(&b, a)) {
        sf_swap_axes(&b, 0, 1);
        SF_TRY(sf_multiply_along(builder, a->rank - 1, b, NULL, a));
    } else if (take_as_weights(a, &b)) {
        SF_TRY(sf_multiply_along(builder, b.rank - 2, *a, NULL, &b));
        *a = b;
    } else {
        SF_TRY(multiply_features(builder, a, b));
    }
    if (a_is_vector)
        sf_remove_axis(a, a->rank - 2);
    if (b_is_vector)
        sf_remove_axis(a, a->rank - 1);
    return SFUMO_OK;
}

sfumo_status sf_rule_matmul(sf_net_builder *builder, sf_net_tensor *x) {
    return sf_net_matmul(builder, x, *sf_input(builder, 1));
}

static sfumo_status scale_by(sf_net_builder *builder, const char *attribute, sf_net_tensor *x) {
    sf_net_tensor factor = {0};
    sf_array *array;
    if (sf_real(builder, attribute, 1) == 1)
        return SFUMO_OK;
    SF_TRY(sf_new_constant(builder, SF_FLOAT32, &factor, &array));
    *array->reals = sf_real(builder, attribute, 1);
    return sf_net_combination(builder, SF_MULTIPLY, x, factor);
}

sfumo_status sf_rule_gemm(sf_net_builder *builder, sf_net_tensor *x) {
    sf_net_tensor b = *sf_input(builder, 1);
    if (!x->rank || b.rank != 2)
        return SF_REFUSE("takes rows and a matrix, but gets %s and %s",
                         sf_describe_net_tensor(x).text, sf_describe_net_tensor(&b).text);
    if (sf_integer(builder, "transA", 0) && x->rank > 1)
        sf_swap_axes(x, x->rank - 2, x->rank - 1);
    if (sf_integer(builder, "transB", 0))
        sf_swap_axes(&b, 0, 1);
    SF_TRY(sf_net_matmul(builder, x, b));
    SF_TRY(scale_by(builder, "alpha", x));
    if (!sf_input(builder, 2) || sf_real(builder, "beta", 1) == 0)
        return SFUMO_OK;
    sf_net_tensor bias = *sf_input(builder, 2);
    SF_TRY(scale_by(builder, "beta", &bias));
    return sf_net_combination(builder, SF_ADD, x, bias);
}
