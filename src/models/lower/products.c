/* Matrix products, as 1x1 convolutions. */
#include <string.h>

#include "models/lower/rules.h"

/* A layout with `channel` as the channels: the term's own if it has that, or one in order. */
static sfumo_status put_on_channels(sf_net_builder *builder, int channel, sf_net_tensor *x,
                                    int layout[SFUMO_MAX_RANK]) {
    static const int others[] = {SF_N, SF_Y, SF_X};
    if (x->rank > SF_AXES)
        return SF_REFUSE("%s has more than 4 axes", sf_describe_net_tensor(x).text);
    if (sf_match_layout(x, layout) && layout[channel] == SF_C)
        return SFUMO_OK;
    for (int axis = 0, next = 0; axis < x->rank; axis++)
        layout[axis] = axis == channel ? SF_C : others[next++];
    return sf_conform(builder, layout, x);
}

sfumo_status sf_multiply_along(sf_net_builder *builder, int axis, sf_net_tensor matrix,
                               const float *bias, sf_net_tensor *x) {
    int layout[SFUMO_MAX_RANK];
    SF_TRY(put_on_channels(builder, axis, x, layout));
    sf_insert_axis(&matrix, SF_Y);
    sf_insert_axis(&matrix, SF_X);
    sf_layer layer = {SF_CONV, .map.offset = bias};
    SF_TRY(sf_weights_of(builder, matrix, &layer.weights));
    x->shape[axis] = *matrix.shape;
    return sf_emit_layer(builder, &layer, layout, x);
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

/* Without a constant matrix: every product by broadcasting, then their sums. */
static sfumo_status multiply_in_full(sf_net_builder *builder, sf_net_tensor *a, sf_net_tensor b) {
    static float value = 1;
    static const sf_array one = {.count = 1, .reals = &value, .digest = 1};
    int64_t rows = a->shape[a->rank - 2], inner = a->shape[a->rank - 1],
            columns = b.shape[b.rank - 1];
    if (a->rank == SFUMO_MAX_RANK || b.rank == SFUMO_MAX_RANK)
        return SF_REFUSE("its inputs have too many axes");
    sf_insert_axis(a, a->rank);
    sf_insert_axis(&b, b.rank - 2);
    sf_net_tensor shape;
    SF_TRY(sf_align(a, &b, &shape));
    int64_t batch = 1;
    for (int axis = 0; axis < shape.rank - 3; axis++)
        batch *= shape.shape[axis];
    for (sf_net_tensor *term = a; term; term = term == a ? &b : NULL) {
        sf_net_tensor stretched = shape;
        memcpy(stretched.shape + shape.rank - 3, term->shape + shape.rank - 3,
               3 * sizeof *shape.shape);
        sf_stretch(term, &stretched);
        SF_TRY(sf_reshape(builder, SF_AXES,
                          (int64_t[]){batch, term == a ? rows : 1, inner, term == a ? 1 : columns},
                          term));
        SF_TRY(sf_conform(builder, (const int[]){SF_N, SF_Y, SF_C, SF_X}, term));
    }
    SF_TRY(sf_net_combination(builder, SF_MULTIPLY, a, b));
    SF_TRY(
        sf_multiply_along(builder, 2, (sf_net_tensor){2, {1, inner}, .constant = &one}, NULL, a));
    sf_remove_axis(&shape, shape.rank - 2);
    return sf_reshape(builder, shape.rank, shape.shape, a);
}

/* Each sum has no terms, if there is any sum. */
static sfumo_status multiply_empty(sf_net_builder *builder, sf_net_tensor *a, sf_net_tensor b) {
    sf_net_tensor rows = *a;
    sf_array *zeros;
    rows.shape[rows.rank - 1] = b.shape[b.rank - 2] = 1;
    SF_TRY(sf_align(&rows, &b, a));
    SF_TRY(sf_new_constant(builder, SF_FLOAT32, a, &zeros));
    sf_seal_array(zeros);
    return SFUMO_OK;
}

static sfumo_status multiply(sf_net_builder *builder, sf_net_tensor *a, sf_net_tensor b) {
    if (!a->rank || !b.rank || a->shape[a->rank - 1] != b.shape[SF_MAX(b.rank - 2, 0)])
        return SF_REFUSE("cannot multiply %s by %s", sf_describe_net_tensor(a).text,
                         sf_describe_net_tensor(&b).text);
    bool a_is_vector = a->rank == 1, b_is_vector = b.rank == 1;
    if (a_is_vector)
        sf_insert_axis(a, 0);
    if (b_is_vector)
        sf_insert_axis(&b, 1);
    if (!sf_term_count(a) || !sf_term_count(&b)) {
        SF_TRY(multiply_empty(builder, a, b));
    } else if (b.constant && b.rank == 2) {
        sf_swap_axes(&b, 0, 1);
        SF_TRY(sf_multiply_along(builder, a->rank - 1, b, NULL, a));
    } else if (a->constant && a->rank == 2) {
        SF_TRY(sf_multiply_along(builder, b.rank - 2, *a, NULL, &b));
        *a = b;
    } else {
        SF_TRY(multiply_in_full(builder, a, b));
    }
    if (a_is_vector)
        sf_remove_axis(a, a->rank - 2);
    if (b_is_vector)
        sf_remove_axis(a, a->rank - 1);
    return SFUMO_OK;
}

sfumo_status sf_rule_matmul(sf_net_builder *builder, sf_net_tensor *x) {
    return multiply(builder, x, *sf_input(builder, 1));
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
    SF_TRY(multiply(builder, x, b));
    SF_TRY(scale_by(builder, "alpha", x));
    if (!sf_input(builder, 2) || sf_real(builder, "beta", 1) == 0)
        return SFUMO_OK;
    sf_net_tensor bias = *sf_input(builder, 2);
    SF_TRY(scale_by(builder, "beta", &bias));
    return sf_net_combination(builder, SF_ADD, x, bias);
}
