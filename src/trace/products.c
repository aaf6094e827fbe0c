/* Matrix products, as 1x1 convolutions. */
#include <string.h>

#include "trace/rules.h"

/* A layout with `channel` as the channels: the term's own if it has that, or one in order. */
static sfumo_status put_on_channels(sf_tracer *tracer, int channel, sf_term *x,
                                    int layout[SFUMO_MAX_RANK]) {
    static const int others[] = {SF_N, SF_Y, SF_X};
    if (x->rank > SF_AXES)
        return SF_REFUSE("%s has more than 4 axes", sf_describe_term(x).text);
    if (sf_match_layout(x, layout) && layout[channel] == SF_C)
        return SFUMO_OK;
    for (int axis = 0, next = 0; axis < x->rank; axis++)
        layout[axis] = axis == channel ? SF_C : others[next++];
    return sf_conform(tracer, layout, x);
}

sfumo_status sf_multiply_along(sf_tracer *tracer, int axis, sf_term matrix, const float *bias,
                               sf_term *x) {
    int layout[SFUMO_MAX_RANK];
    SF_TRY(put_on_channels(tracer, axis, x, layout));
    sf_insert_axis(&matrix, SF_Y);
    sf_insert_axis(&matrix, SF_X);
    sf_layer layer = {SF_CONV, .map.offset = bias};
    SF_TRY(sf_weights_of(tracer, matrix, &layer.weights));
    x->shape[axis] = *matrix.shape;
    return sf_emit_layer(tracer, &layer, layout, x);
}

sfumo_status sf_trace_mix(sf_tracer *tracer, int outputs, const float *matrix, const float *bias,
                          sf_term *x) {
    sf_term weights = {2, {outputs, x->shape[SF_C]}};
    sf_array *array;
    SF_TRY(sf_new_constant(tracer, SF_FLOAT32, &weights, &array));
    memcpy(array->reals, matrix, (size_t)array->count * sizeof *matrix);
    sf_seal_array(array);
    SF_TRY(sf_conform(tracer, sf_nchw, x));
    return sf_multiply_along(tracer, SF_C, weights, bias, x);
}

/* Without a constant matrix: every product by broadcasting, then their sums. */
static sfumo_status multiply_in_full(sf_tracer *tracer, sf_term *a, sf_term b) {
    static float value = 1;
    static const sf_array one = {.count = 1, .reals = &value, .digest = 1};
    int64_t rows = a->shape[a->rank - 2], inner = a->shape[a->rank - 1],
            columns = b.shape[b.rank - 1];
    if (a->rank == SFUMO_MAX_RANK || b.rank == SFUMO_MAX_RANK)
        return SF_REFUSE("its inputs have too many axes");
    sf_insert_axis(a, a->rank);
    sf_insert_axis(&b, b.rank - 2);
    sf_term shape;
    SF_TRY(sf_align(a, &b, &shape));
    int64_t batch = 1;
    for (int axis = 0; axis < shape.rank - 3; axis++)
        batch *= shape.shape[axis];
    for (sf_term *term = a; term; term = term == a ? &b : NULL) {
        sf_term stretched = shape;
        memcpy(stretched.shape + shape.rank - 3, term->shape + shape.rank - 3,
               3 * sizeof *shape.shape);
        sf_stretch(term, &stretched);
        SF_TRY(sf_reshape(tracer, SF_AXES,
                          (int64_t[]){batch, term == a ? rows : 1, inner, term == a ? 1 : columns},
                          term));
        SF_TRY(sf_conform(tracer, (const int[]){SF_N, SF_Y, SF_C, SF_X}, term));
    }
    SF_TRY(sf_trace_combination(tracer, SF_MULTIPLY, a, b));
    SF_TRY(sf_multiply_along(tracer, 2, (sf_term){2, {1, inner}, .constant = &one}, NULL, a));
    sf_remove_axis(&shape, shape.rank - 2);
    return sf_reshape(tracer, shape.rank, shape.shape, a);
}

/* Each sum has no terms, if there is any sum. */
static sfumo_status multiply_empty(sf_tracer *tracer, sf_term *a, sf_term b) {
    sf_term rows = *a;
    sf_array *zeros;
    rows.shape[rows.rank - 1] = b.shape[b.rank - 2] = 1;
    SF_TRY(sf_align(&rows, &b, a));
    SF_TRY(sf_new_constant(tracer, SF_FLOAT32, a, &zeros));
    sf_seal_array(zeros);
    return SFUMO_OK;
}

static sfumo_status multiply(sf_tracer *tracer, sf_term *a, sf_term b) {
    if (!a->rank || !b.rank || a->shape[a->rank - 1] != b.shape[SF_MAX(b.rank - 2, 0)])
        return SF_REFUSE("cannot multiply %s by %s", sf_describe_term(a).text,
                         sf_describe_term(&b).text);
    bool a_is_vector = a->rank == 1, b_is_vector = b.rank == 1;
    if (a_is_vector)
        sf_insert_axis(a, 0);
    if (b_is_vector)
        sf_insert_axis(&b, 1);
    if (!sf_term_count(a) || !sf_term_count(&b)) {
        SF_TRY(multiply_empty(tracer, a, b));
    } else if (b.constant && b.rank == 2) {
        sf_swap_axes(&b, 0, 1);
        SF_TRY(sf_multiply_along(tracer, a->rank - 1, b, NULL, a));
    } else if (a->constant && a->rank == 2) {
        SF_TRY(sf_multiply_along(tracer, b.rank - 2, *a, NULL, &b));
        *a = b;
    } else {
        SF_TRY(multiply_in_full(tracer, a, b));
    }
    if (a_is_vector)
        sf_remove_axis(a, a->rank - 2);
    if (b_is_vector)
        sf_remove_axis(a, a->rank - 1);
    return SFUMO_OK;
}

sfumo_status sf_rule_matmul(sf_tracer *tracer, sf_term *x) {
    return multiply(tracer, x, *sf_input(tracer, 1));
}

static sfumo_status scale_by(sf_tracer *tracer, const char *attribute, sf_term *x) {
    sf_term factor = {0};
    sf_array *array;
    if (sf_real(tracer, attribute, 1) == 1)
        return SFUMO_OK;
    SF_TRY(sf_new_constant(tracer, SF_FLOAT32, &factor, &array));
    *array->reals = sf_real(tracer, attribute, 1);
    return sf_trace_combination(tracer, SF_MULTIPLY, x, factor);
}

sfumo_status sf_rule_gemm(sf_tracer *tracer, sf_term *x) {
    sf_term b = *sf_input(tracer, 1);
    if (!x->rank || b.rank != 2)
        return SF_REFUSE("takes rows and a matrix, but gets %s and %s", sf_describe_term(x).text,
                         sf_describe_term(&b).text);
    if (sf_integer(tracer, "transA", 0) && x->rank > 1)
        sf_swap_axes(x, x->rank - 2, x->rank - 1);
    if (sf_integer(tracer, "transB", 0))
        sf_swap_axes(&b, 0, 1);
    SF_TRY(multiply(tracer, x, b));
    SF_TRY(scale_by(tracer, "alpha", x));
    if (!sf_input(tracer, 2) || sf_real(tracer, "beta", 1) == 0)
        return SFUMO_OK;
    sf_term bias = *sf_input(tracer, 2);
    SF_TRY(scale_by(tracer, "beta", &bias));
    return sf_trace_combination(tracer, SF_ADD, x, bias);
}
