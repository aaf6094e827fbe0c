/* Recognises softmax(scale * q k' + constants) v, where q, k and v are [...][head][token][channel].
 * The constants are a bias for each head, and perhaps the mask that goes with a roll. */
#include "models/lower/idioms_attention.h"

#include <math.h>

enum { LARGEST_BIAS = 1 << 26 }; /* numbers */

/* ---- The operators ---- */

/* Whether an operator multiplies the matrices on its last two axes, and whether it transposes the
 * second. */
static bool multiplies_matrices(const sf_operator *op, bool *transposes) {
    *transposes = false;
    if (!op || strcmp(op->type, "Einsum") != 0)
        return op != NULL;
    char text[3 * SFUMO_MAX_RANK + 4];
    size_t length = 0;
    for (const char *at = op->attribute_count ? op->attributes->text : NULL; at && *at; at++) {
        if (length == sizeof text || *at == '.')
            return false;
        if (*at != ' ')
            text[length++] = *at;
    }
    if (op->input_count != 2 || length < 9 || length % 3)
        return false;
    const size_t batch = length / 3 - 3;
    const char *a = text + batch, *b = a + 3 + batch, *result = b + 4 + batch;
    *transposes = b[1] == a[1];
    return a[2] == ',' && b[2] == '-' && !memcmp(text, b - batch, batch) &&
           !memcmp(text, result - batch, batch) && b[*transposes] == a[1] && result[0] == a[0] &&
           result[1] == b[!*transposes] && a[0] != a[1] && result[1] != a[1] &&
           !memchr(text, a[1], batch);
}

/* If a wire is another times or over a number, makes it that other. */
static bool take_factor(const sf_net_builder *builder, int *wire, double *factor) {
    const sf_operator *quotient = sf_writer_of(builder, *wire, "Div"),
                      *op = quotient ? quotient : sf_writer_of(builder, *wire, "Mul");
    for (int k = quotient != NULL; op && k < 2; k++) {
        const sf_net_tensor *number = sf_term_on(builder, op->inputs[k]);
        if (sf_is_scalar(number) && number->rank <= sf_term_on(builder, op->inputs[!k])->rank) {
            *factor *= quotient ? 1 / sf_value_of(number, 0) : sf_value_of(number, 0);
            *wire = op->inputs[!k];
            return true;
        }
    }
    return false;
}

/* Follows the scores back by one operator. */
static bool step_back(const sf_net_builder *builder, int *wire, sf_idiom *found) {
    const sf_operator *reshape = sf_writer_of(builder, *wire, "Reshape"),
                      *sum = sf_writer_of(builder, *wire, "Add");
    const sf_net_tensor *scores = sf_term_on(builder, *wire);
    if (!reshape && !sum)
        return take_factor(builder, wire, &found->scale);
    const int k = sum && sf_term_on(builder, *sum->inputs)->constant,
              earlier = (sum ? sum : reshape)->inputs[k];
    if (!sf_has_same_matrices(scores, sf_term_on(builder, earlier)) ||
        (sum && found->addend_count == SF_MOST_ADDENDS))
        return false;
    if (sum) {
        sf_addend *added = &found->addends[found->addend_count++];
        *added = (sf_addend){sum->inputs[!k], *sf_term_on(builder, sum->inputs[!k]), found->scale};
        if (!added->term.constant) /* its places then count its own elements */
            sf_pack_strides(&added->term);
        while (added->term.rank < scores->rank)
            sf_insert_axis(&added->term, 0);
        sf_stretch(&added->term, scores);
    }
    *wire = earlier;
    return true;
}

static bool softens_rows(const sf_net_builder *builder, const sf_operator *softmax) {
    sf_net_builder there = *builder;
    there.op = softmax;
    const int64_t axis = sf_integer(&there, "axis", builder->model->opset < 13 ? 1 : -1);
    return axis == -1 || axis == sf_input(&there, 0)->rank - 1;
}

static bool match_product(const sf_net_builder *builder, const sf_net_tensor *result,
                          sf_idiom *found) {
    bool transposes;
    const sf_operator *softmax = sf_writer_of(builder, *builder->op->inputs, "Softmax"), *product;
    if (!softmax || !softens_rows(builder, softmax) ||
        !multiplies_matrices(builder->op, &transposes) || transposes || result->rank < 2)
        return false;
    *found = (sf_idiom){.scale = 1};
    int scores = *softmax->inputs;
    while (step_back(builder, &scores, found))
        continue;
    product = sf_writer_of(builder, scores, "MatMul");
    product = product ? product : sf_writer_of(builder, scores, "Einsum");
    if (!multiplies_matrices(product, &transposes))
        return false;
    int wires[] = {product->inputs[0], product->inputs[1], builder->op->inputs[1]};
    for (int role = 0; role < SF_ROLES; role++) {
        while (role != SF_VALUES && take_factor(builder, &wires[role], &found->scale))
            continue;
        sf_net_tensor *input = &found->inputs[role];
        *input = *sf_term_on(builder, wires[role]);
        if (input->rank != result->rank)
            return false;
        if (role == SF_KEYS && !transposes)
            sf_swap_axes(input, input->rank - 2, input->rank - 1);
    }
    return sf_term_count(sf_input(builder, 0)) / result->shape[result->rank - 2] ==
           sf_term_count(result) / result->shape[result->rank - 1];
}

/* ONNX's own operator, where it has no mask, and no attribute but its scale matters. */
static bool match_operator(const sf_net_builder *builder, const sf_net_tensor *result,
                           sf_idiom *found) {
    *found = (sf_idiom){
        .scale = sf_number(builder, "scale", 1 / sqrt((double)result->shape[result->rank - 1]))};
    for (int role = 0; role < SF_ROLES; role++)
        found->inputs[role] = *sf_input(builder, role);
    for (int i = SF_ROLES; i < builder->op->input_count; i++)
        if (sf_input(builder, i))
            return false;
    return result->rank == SF_AXES && !sf_integer(builder, "is_causal", 0) &&
           sf_number(builder, "softcap", 0) == 0;
}

static bool match(const sf_net_builder *builder, const sf_net_tensor *result, sf_idiom *found) {
    if (!(sf_is(builder, "Attention") ? match_operator : match_product)(builder, result, found))
        return false;
    for (const sf_net_tensor *input = found->inputs; input < found->inputs + SF_ROLES; input++)
        if (input->rank != result->rank ||
            memcmp(input->shape, result->shape, (size_t)result->rank * sizeof *result->shape) != 0)
            return false;
    const int64_t depth = result->shape[result->rank - 1];
    found->heads = result->rank > 3 ? result->shape[result->rank - 3] : 1;
    found->tokens = result->shape[result->rank - 2];
    found->matrices = sf_term_count(result) / found->tokens / depth;
    return depth <= SF_MAX_HEAD_DEPTH && found->tokens <= SF_MAX_WINDOW &&
           found->matrices * depth <= SF_MAX_LENGTH &&
           (!found->addend_count || found->tokens * found->tokens <= LARGEST_BIAS / found->heads);
}

/* ---- The layer ---- */

/* Whether q, k and v are cut from maps alike. A roll counts only if a mask goes with it. */
static bool find_partitions(const sf_net_builder *builder, const sf_idiom *idiom, bool is_masked,
                            sf_partition *partitions) {
    for (int role = 0; role < SF_ROLES; role++)
        if (!sf_find_partition(&builder->network, &idiom->inputs[role].source, is_masked,
                               &partitions[role]) ||
            !sf_cut_alike(partitions, &partitions[role]))
            return false;
    return true;
}

static sf_windows windows_of(const sf_partition *partition, int axis) {
    const int length = partition->length[axis];
    return (sf_windows){length,
                        partition->step[axis],
                        (length - partition->shift[axis]) % length,
                        length,
                        0,
                        partition->picture.box.size[axis]};
}

sfumo_status sf_recognise_attention(sf_net_builder *builder, sf_net_tensor *x) {
    sf_idiom idiom;
    if (!match(builder, x, &idiom))
        return SFUMO_OK;
    int layout[SFUMO_MAX_RANK] = {0}, biases = 0;
    layout[x->rank - 1] = layout[x->rank > 3 ? x->rank - 3 : x->rank - 1] = SF_C;
    layout[x->rank - 2] = SF_X;
    for (int role = 0; role < SF_ROLES; role++)
        SF_TRY(sf_conform(builder, layout, &idiom.inputs[role]));
    sf_addend mask = {SF_ABSENT};
    for (int i = 0; i < idiom.addend_count; i++)
        *(sf_is_bias(&idiom, &idiom.addends[i]) ? &idiom.addends[biases++] : &mask) =
            idiom.addends[i];
    const int others = idiom.addend_count - biases;
    sf_partition partitions[SF_ROLES];
    const bool is_cut = find_partitions(builder, &idiom, others, partitions);
    bool fits = !others || (others == 1 && is_cut);
    if (others && fits)
        SF_TRY(sf_check_mask(builder, &idiom, &mask, partitions, &fits));
    if (!fits)
        return SFUMO_OK;

    const int tokens = (int)idiom.tokens, heads = (int)idiom.heads;
    sf_layer layer = {SF_WINDOW_ATTENTION, builder->name, .operand_count = SF_ROLES};
    sf_attention *spec = &layer.attention;
    *spec = (sf_attention){heads, (int)x->shape[x->rank - 1], .first_crossed = heads,
                           .scale = (float)idiom.scale};
    spec->down = is_cut ? windows_of(partitions, SF_Y) : (sf_windows){1, 1, 0, 1, 0, 1};
    spec->across =
        is_cut ? windows_of(partitions, SF_X) : (sf_windows){tokens, 1, 0, tokens, 0, tokens};
    if ((idiom.addend_count = biases))
        SF_TRY(sf_add_up_bias(builder, &idiom, spec));
    for (int role = 0; role < SF_ROLES; role++) {
        layer.in[role] = is_cut ? partitions[role].picture : idiom.inputs[role].source;
        spec->first[role] = (is_cut ? partitions[role].first_channel : 0) +
                            sf_look_through_slices(&builder->network, &layer.in[role]);
    }
    memcpy(layer.size, layer.in->box.size, sizeof layer.size);
    layer.size[SF_C] = heads * spec->depth;
    *x = *idiom.inputs;
    SF_TRY(sf_add_layer(&builder->network, builder->heap, &layer, &x->source));
    return is_cut ? sf_cut_again(builder, partitions, &x->source) : SFUMO_OK;
}
