#include "models/lower/idioms.h"

#include <string.h>

#include "models/lower/attention.h"
#include "models/lower/pixel_moves.h"

static bool is_real(const sf_net_tensor *x) {
    return !sf_traits_of(x->type)->is_integer;
}

static const sf_operator *writer(const sf_net_builder *builder, int wire) {
    const int index = builder->model->wires[wire].writer;
    return index == SF_ABSENT ? NULL : &builder->model->operators[index];
}

static int origin_of(const sf_net_builder *builder, int wire) {
    for (const sf_operator *op; (op = writer(builder, wire)); wire = *op->inputs)
        if (strcmp(op->type, "Identity") != 0 && strcmp(op->type, "Dropout") != 0 &&
            (strcmp(op->type, "Cast") != 0 || !is_real(sf_term_on(builder, wire))))
            break;
    return wire;
}

const sf_operator *sf_writer_of(const sf_net_builder *builder, int wire, const char *type) {
    const sf_operator *op = writer(builder, origin_of(builder, wire));
    return op && !strcmp(op->type, type) ? op : NULL;
}

/* ---- Layer normalisation: d / sqrt(mean(d * d) + epsilon), where d may be x - mean(x) ---- */

/* The operand of a mean along one axis, which stays with a length of 1; or SF_ABSENT. */
static int averaged(const sf_net_builder *builder, int wire, int *axis) {
    const sf_operator *mean = sf_writer_of(builder, wire, "ReduceMean");
    if (!mean)
        return SF_ABSENT;
    const sf_net_tensor *in = sf_term_on(builder, *mean->inputs), *out = sf_term_on(builder, wire);
    int count = 0;
    for (int i = 0; in->rank == out->rank && i < in->rank; i++)
        if (in->shape[i] != out->shape[i])
            *axis = i, count++;
    return count == 1 ? origin_of(builder, *mean->inputs) : SF_ABSENT;
}

/* The x of x - mean(x) along an axis, or SF_ABSENT. */
static int centred(const sf_net_builder *builder, int wire, int axis) {
    const sf_operator *difference = sf_writer_of(builder, wire, "Sub");
    int along = SF_ABSENT,
        x = difference ? averaged(builder, difference->inputs[1], &along) : SF_ABSENT;
    return x != SF_ABSENT && along == axis && x == origin_of(builder, *difference->inputs)
               ? x
               : SF_ABSENT;
}

/* The d of d * d, or SF_ABSENT. */
static int squared(const sf_net_builder *builder, int wire) {
    const sf_operator *power = sf_writer_of(builder, wire, "Pow"),
                      *product = sf_writer_of(builder, wire, "Mul");
    if (product && product->inputs[0] == product->inputs[1])
        return origin_of(builder, *product->inputs);
    const sf_net_tensor *exponent = power ? sf_term_on(builder, power->inputs[1]) : NULL;
    return exponent && sf_is_scalar(exponent) && sf_value_of(exponent, 0) == 2
               ? origin_of(builder, *power->inputs)
               : SF_ABSENT;
}

static sfumo_status recognise_norm(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_operator *root = sf_writer_of(builder, builder->op->inputs[1], "Sqrt"),
                      *sum = root ? sf_writer_of(builder, *root->inputs, "Add") : NULL;
    if (!sum)
        return SFUMO_OK;
    const bool swapped = sf_is_scalar(sf_term_on(builder, *sum->inputs));
    const sf_net_tensor *epsilon = sf_term_on(builder, sum->inputs[!swapped]);
    int axis = 0, wire = origin_of(builder, *builder->op->inputs);
    const int squares = averaged(builder, sum->inputs[swapped], &axis),
              spread = squares == SF_ABSENT ? SF_ABSENT : squared(builder, squares);
    if (spread == SF_ABSENT || !sf_is_scalar(epsilon) ||
        sf_term_on(builder, spread)->rank != x->rank)
        return SFUMO_OK;
    const int uncentred = centred(builder, wire, axis);
    const bool centres = uncentred != SF_ABSENT && uncentred == centred(builder, spread, axis);
    if (!centres && spread != wire)
        return SFUMO_OK;
    *x = *sf_term_on(builder, centres ? uncentred : wire);
    return sf_normalise_along(
        builder, axis,
        (sf_layer_norm){.epsilon = (float)sf_value_of(epsilon, 0), .centres = centres}, x);
}

/* A normalisation takes the scale for each channel that follows it, and then the offset. */
static sfumo_status extend_norm(sf_net_builder *builder, sf_net_tensor *x) {
    const bool swapped = sf_input(builder, 0)->constant, scales = sf_is(builder, "Mul");
    const sf_net_tensor *normal = sf_input(builder, swapped), *terms = sf_input(builder, !swapped);
    if (normal->constant || !terms->constant || terms->rank > normal->rank)
        return SFUMO_OK;
    sf_layer layer = builder->network.layers[normal->source.layer];
    if (layer.kind != SF_LAYER_NORM || layer.norm.offset || (scales && layer.norm.scale) ||
        sf_term_count(terms) != layer.size[SF_C])
        return SFUMO_OK;
    for (int axis = 0; axis < terms->rank; axis++) {
        if (terms->shape[axis] != layer.size[SF_C] ||
            sf_isolated_along(normal, normal->rank - terms->rank + axis) != SF_C ||
            normal->shape[normal->rank - terms->rank + axis] != layer.size[SF_C])
            continue;
        sf_operand all;
        SF_TRY(sf_floats_of(builder, terms, 1, scales ? &layer.norm.scale : &layer.norm.offset));
        SF_TRY(sf_add_layer(&builder->network, builder->heap, &layer, &all));
        *x = *normal;
        x->source.layer = all.layer;
        break;
    }
    return SFUMO_OK;
}

sfumo_status sf_recognise_idioms(sf_net_builder *builder, int first_layer, sf_net_tensor *x) {
    if (x->constant || x->source.layer < first_layer ||
        builder->model->opset < 7 /* broadcasts differ */)
        return SFUMO_OK;
    if (sf_is(builder, "Div"))
        SF_TRY(recognise_norm(builder, x));
    else if (sf_is(builder, "Mul") || sf_is(builder, "Add"))
        SF_TRY(extend_norm(builder, x));
    else if (sf_is(builder, "MatMul") || sf_is(builder, "Einsum") || sf_is(builder, "Attention"))
        SF_TRY(sf_recognise_attention(builder, x));
    return sf_put_off_moves(builder, &x->source);
}
