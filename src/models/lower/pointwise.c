/* Activations, and arithmetic with broadcasting. */
#include <math.h>

#include "models/lower/rules.h"

static sfumo_status as_features(sf_net_builder *builder, sf_net_tensor *x) {
    return x->constant ? sf_find_layout(builder, x, (int[SFUMO_MAX_RANK]){0}) : SFUMO_OK;
}

/* The view of `x` serves the new map as it did the old. */
sfumo_status sf_net_map(sf_net_builder *builder, sf_map map, sf_net_tensor *x) {
    sf_net_tensor whole = {SF_AXES, .source = x->source};
    for (int axis = 0; axis < SF_AXES; axis++)
        whole.shape[axis] = x->source.box.size[axis];
    SF_TRY(sf_emit_layer(builder, &(sf_layer){SF_MAP, .map = map}, sf_nchw, &whole));
    x->source = whole.source;
    return SFUMO_OK;
}

static sfumo_status for_each_channel(sf_net_builder *builder, const sf_net_tensor *x, float value,
                                     const float **values) {
    int count = x->source.box.size[SF_C];
    float *made = sf_heap_new(builder->heap, (size_t)count, sizeof *made);
    for (int c = 0; made && c < count; c++)
        made[c] = value;
    *values = made;
    return made ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

static sfumo_status hard_sigmoid(sf_net_builder *builder, float alpha, float beta,
                                 sf_net_tensor *x) {
    sf_map map = {.curve = SF_CLIP, .high = 1};
    SF_TRY(for_each_channel(builder, x, alpha, &map.scale));
    SF_TRY(for_each_channel(builder, x, beta, &map.offset));
    return sf_net_map(builder, map, x);
}

static sfumo_status clip(sf_net_builder *builder, sf_net_tensor *x) {
    sf_list low, high;
    SF_TRY(sf_get_list(builder, "min", 1, &low));
    SF_TRY(sf_get_list(builder, "max", 2, &high));
    return sf_net_map(builder,
                      (sf_map){.curve = SF_CLIP,
                               .low = low.count ? (float)*low.reals : -INFINITY,
                               .high = high.count ? (float)*high.reals : INFINITY},
                      x);
}

/* Relu or Clip on sizes, which must stay constants. */
static sfumo_status clip_integers(sf_net_builder *builder, sf_net_tensor *x) {
    static int64_t value = 0;
    static const sf_array zero = {.count = 1, .integers = &value};
    if (sf_is(builder, "Relu"))
        return sf_fold_binary(builder, "Max", x, sf_constant_term(&zero));
    if (builder->op->attribute_count)
        return SF_REFUSE("Clip on integers takes its bounds as inputs");
    for (int i = 1; i <= 2; i++)
        if (sf_input(builder, i))
            SF_TRY(sf_net_combination(builder, i == 1 ? SF_LARGER : SF_SMALLER, x,
                                      *sf_input(builder, i)));
    return SFUMO_OK;
}

sfumo_status sf_rule_activation(sf_net_builder *builder, sf_net_tensor *x) {
    if (sf_is(builder, "Neg")) {
        static int64_t value = -1;
        static const sf_array minus_one = {.count = 1, .integers = &value};
        return sf_net_combination(builder, SF_MULTIPLY, x, sf_constant_term(&minus_one));
    }
    if (x->constant && x->constant->integers)
        return clip_integers(builder, x);
    SF_TRY(as_features(builder, x));
    if (sf_is(builder, "Clip"))
        return clip(builder, x);
    if (sf_is(builder, "HardSigmoid"))
        return hard_sigmoid(builder, sf_real(builder, "alpha", 0.2f),
                            sf_real(builder, "beta", 0.5f), x);
    if (sf_is(builder, "Sigmoid") || sf_is(builder, "Tanh"))
        return sf_net_map(builder, (sf_map){.curve = sf_is(builder, "Tanh") ? SF_TANH : SF_SIGMOID},
                          x);
    sf_map map = {.curve = sf_is(builder, "Elu") ? SF_ELU : SF_LEAKY};
    float slope =
        sf_is(builder, "Relu") ? 0 : sf_real(builder, "alpha", map.curve == SF_ELU ? 1 : 0.01f);
    SF_TRY(for_each_channel(builder, x, slope, &map.slope));
    return sf_net_map(builder, map, x);
}

sfumo_status sf_rule_hard_swish(sf_net_builder *builder, sf_net_tensor *x) {
    SF_TRY(as_features(builder, x));
    sf_net_tensor gate = *x;
    SF_TRY(hard_sigmoid(builder, 1 / 6.0f, 0.5f, &gate));
    return sf_net_combination(builder, SF_MULTIPLY, x, gate);
}

/* `x` with a constant that has one value, or one for each channel of x's map. */
static sfumo_status combine_by_map(sf_net_builder *builder, sf_combination how, bool constant_first,
                                   const sf_net_tensor *constant, sf_net_tensor *x) {
    int count = x->source.box.size[SF_C];
    float *terms = sf_heap_new(builder->heap, (size_t)count, sizeof *terms);
    if (!terms)
        return SF_OUT_OF_MEMORY();
    for (int c = 0; c < count; c++) {
        double value = sf_value_of(constant, c % sf_term_count(constant));
        terms[c] = (float)(how == SF_DIVIDE                        ? 1 / value
                           : how == SF_SUBTRACT && !constant_first ? -value
                                                                   : value);
    }
    sf_map map = {.curve = how == SF_PRELU ? SF_LEAKY : SF_LINEAR};
    *(how == SF_PRELU ? &map.slope : how >= SF_MULTIPLY ? &map.scale : &map.offset) = terms;
    if (how == SF_SUBTRACT && constant_first)
        SF_TRY(for_each_channel(builder, x, -1, &map.scale));
    return sf_net_map(builder, map, x);
}

sfumo_status sf_net_combination(sf_net_builder *builder, sf_combination how, sf_net_tensor *x,
                                sf_net_tensor other) {
    static const char *const types[] = {"Add", "Sub", "Mul", "Div", "PRelu", "Max", "Min"};
    if (x->constant && other.constant)
        return sf_fold_binary(builder, types[how], x, other);
    sf_net_tensor first = *x, shape;
    SF_TRY(sf_align(&first, &other, &shape));
    if (sf_has_spare_batch(&shape)) {
        *x = first;
        sf_remove_axis(x, 0);
        sf_remove_axis(&other, 0);
        SF_TRY(sf_net_combination(builder, how, x, other));
        sf_insert_axis(x, 0);
        return SFUMO_OK;
    }
    bool swapped =
        first.constant || (!other.constant && sf_term_count(&other) > sf_term_count(&first));
    sf_net_tensor *larger = swapped ? &other : &first, *smaller = swapped ? &first : &other;
    bool mappable = smaller->constant && sf_term_count(larger) == sf_term_count(&shape) &&
                    how < (swapped ? SF_DIVIDE : SF_LARGER);
    int layout[SFUMO_MAX_RANK] = {0};
    if (!mappable || sf_term_count(smaller) > 1)
        SF_TRY(sf_find_full_layout(builder, larger, layout));
    for (int axis = 0; mappable && axis < shape.rank; axis++)
        mappable = smaller->shape[axis] == 1 || (smaller->shape[axis] && layout[axis] == SF_C);
    if (mappable) {
        *x = *larger;
        return combine_by_map(builder, how, swapped, smaller, x);
    }
    SF_TRY(sf_conform(builder, layout, smaller));
    *x = shape;
    sf_layer layer = {SF_COMBINE, .operand_count = 2, .in = {first.source, other.source},
                      .combine = how};
    return sf_emit_layer(builder, &layer, layout, x);
}

/* Puts a term's first axis at `axis` of `rank`, as early versions of ONNX did to broadcast. */
static void align_at(sf_net_tensor *x, int64_t axis, int rank) {
    while (axis >= 0 && x->rank + axis < rank)
        sf_insert_axis(x, x->rank);
}

sfumo_status sf_rule_arithmetic(sf_net_builder *builder, sf_net_tensor *x) {
    sf_combination how = sf_is(builder, "Sub")     ? SF_SUBTRACT
                         : sf_is(builder, "Mul")   ? SF_MULTIPLY
                         : sf_is(builder, "Div")   ? SF_DIVIDE
                         : sf_is(builder, "PRelu") ? SF_PRELU
                         : sf_is(builder, "Max")   ? SF_LARGER
                         : sf_is(builder, "Min")   ? SF_SMALLER
                                                   : SF_ADD;
    for (int i = 1; sf_input(builder, i); i++) {
        sf_net_tensor other = *sf_input(builder, i);
        if (builder->model->opset < 7)
            align_at(&other, sf_integer(builder, "axis", how == SF_PRELU ? SF_C : -1), x->rank);
        SF_TRY(sf_net_combination(builder, how, x, other));
    }
    return SFUMO_OK;
}

sfumo_status sf_rule_batch_norm(sf_net_builder *builder, sf_net_tensor *x) {
    enum { SCALE = 1, BIAS, MEAN, VARIANCE };
    bool gives_statistics = builder->op->output_count > 1 && builder->op->outputs[1] != SF_ABSENT;
    if (gives_statistics || sf_integer(builder, "training_mode", 0) ||
        !sf_integer(builder, "is_test", 1))
        return SF_REFUSE("training mode is not supported");
    int64_t channels = x->rank > 1 ? x->shape[SF_C] : 1;
    for (int i = SCALE; i <= VARIANCE; i++)
        if (!sf_input(builder, i)->constant || sf_term_count(sf_input(builder, i)) != channels)
            return SF_REFUSE("needs four constants of %lld numbers", (long long)channels);
    sf_net_tensor scale = {1, {channels}}, offset = scale;
    sf_array *scales, *offsets;
    SF_TRY(sf_new_constant(builder, SF_FLOAT32, &scale, &scales));
    SF_TRY(sf_new_constant(builder, SF_FLOAT32, &offset, &offsets));
    for (int64_t c = 0; c < channels; c++) {
        double factor =
            sf_value_of(sf_input(builder, SCALE), c) /
            sqrt(sf_value_of(sf_input(builder, VARIANCE), c) + sf_real(builder, "epsilon", 1e-5f));
        scales->reals[c] = (float)factor;
        offsets->reals[c] = (float)(sf_value_of(sf_input(builder, BIAS), c) -
                                    factor * sf_value_of(sf_input(builder, MEAN), c));
    }
    align_at(&scale, SF_C, x->rank);
    align_at(&offset, SF_C, x->rank);
    SF_TRY(sf_net_combination(builder, SF_MULTIPLY, x, scale));
    return sf_net_combination(builder, SF_ADD, x, offset);
}
