/* Recognises softmax(scale * q k' + constants) v, where q, k and v are [...][head][token][channel].
 * The constants are a bias for each head, and perhaps the mask that goes with a roll. */
#include <math.h>
#include <string.h>

#include "models/lower/idioms.h"
#include "models/lower/pixel_moves.h"

enum { MOST_ADDENDS = 4, LONGEST_MASK = 10 /* operators */, WRAPPINGS = 4 };

#define MASKED (-100) /* a score that is lowered so far has no weight in fp32 */

typedef struct addend {
    int wire;
    sf_net_tensor term; /* stretched to the scores */
    double factor;
} addend;

typedef struct idiom {
    sf_net_tensor inputs[SF_ROLES];
    double scale;
    addend addends[MOST_ADDENDS];
    int addend_count;
    int64_t heads, tokens, matrices; /* of scores, in all */
} idiom;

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

static bool has_same_matrices(const sf_net_tensor *a, const sf_net_tensor *b) {
    return a->rank >= 2 && b->rank >= 2 && sf_term_count(a) == sf_term_count(b) &&
           !memcmp(a->shape + a->rank - 2, b->shape + b->rank - 2, 2 * sizeof *a->shape);
}

/* Follows the scores back by one operator. */
static bool step_back(const sf_net_builder *builder, int *wire, idiom *found) {
    const sf_operator *reshape = sf_writer_of(builder, *wire, "Reshape"),
                      *sum = sf_writer_of(builder, *wire, "Add");
    const sf_net_tensor *scores = sf_term_on(builder, *wire);
    if (!reshape && !sum)
        return take_factor(builder, wire, &found->scale);
    const int k = sum && sf_term_on(builder, *sum->inputs)->constant,
              earlier = (sum ? sum : reshape)->inputs[k];
    if (!has_same_matrices(scores, sf_term_on(builder, earlier)) ||
        (sum && found->addend_count == MOST_ADDENDS))
        return false;
    if (sum) {
        addend *added = &found->addends[found->addend_count++];
        *added = (addend){sum->inputs[!k], *sf_term_on(builder, sum->inputs[!k]), found->scale};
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

static bool match(const sf_net_builder *builder, const sf_net_tensor *result, idiom *found) {
    bool transposes;
    const sf_operator *softmax = sf_writer_of(builder, *builder->op->inputs, "Softmax"), *product;
    if (!softmax || !softens_rows(builder, softmax) ||
        !multiplies_matrices(builder->op, &transposes) || transposes || result->rank < 2)
        return false;
    *found = (idiom){.scale = 1};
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
        if (memcmp(input->shape, result->shape, (size_t)result->rank * sizeof *result->shape) != 0)
            return false;
    }
    const int64_t depth = result->shape[result->rank - 1];
    found->heads = result->rank > 3 ? result->shape[result->rank - 3] : 1;
    found->tokens = result->shape[result->rank - 2];
    found->matrices = sf_term_count(result) / found->tokens / depth;
    return depth <= SF_MAX_HEAD_DEPTH && found->tokens <= SF_MAX_WINDOW &&
           found->matrices * depth <= SF_MAX_LENGTH &&
           sf_term_count(sf_input(builder, 0)) == found->matrices * found->tokens * found->tokens;
}

/* ---- The constants ---- */

static int64_t start_of(const idiom *idiom, const addend *added, int64_t matrix) {
    return sf_place_of(&added->term, matrix * idiom->tokens * idiom->tokens);
}

static double entry_of(const addend *added, int64_t start, int64_t query, int64_t key) {
    const int64_t *strides = added->term.strides + added->term.rank - 2;
    return sf_number_at(added->term.constant, start + query * strides[0] + key * strides[1]);
}

static bool is_bias(const idiom *idiom, const addend *added) {
    for (int64_t i = idiom->heads, last = SF_ABSENT; added->term.constant && i < idiom->matrices;
         i++) {
        const int64_t start = start_of(idiom, added, i),
                      first = start_of(idiom, added, i % idiom->heads);
        const bool is_known =
            start == first || (start == last && i % idiom->heads &&
                               first == start_of(idiom, added, i % idiom->heads - 1));
        for (int64_t query = 0; !is_known && query < idiom->tokens; query++)
            for (int64_t key = 0; key < idiom->tokens; key++)
                if (entry_of(added, start, query, key) != entry_of(added, first, query, key))
                    return false;
        last = start;
    }
    return added->term.constant;
}

static bool masks(double value, bool are_apart) {
    return are_apart ? value <= MASKED : value == 0;
}

static bool is_stored_mask(const idiom *idiom, const addend *mask, int64_t start,
                           const uint8_t *wrappings) {
    for (int64_t query = 0; query < idiom->tokens; query++)
        for (int64_t key = 0; key < idiom->tokens; key++)
            if (!masks(entry_of(mask, start, query, key) * mask->factor,
                       wrappings[query] != wrappings[key]))
                return false;
    return true;
}

/* A large mask is not a constant, but a function of the differences between the labels of pixels.
 * This gives its value for one difference, or NaN if it is anything else. */
static double mask_for(const sf_net_builder *builder, int wire, double difference, int budget,
                       const sf_operator **subtraction) {
    static const char *const types[] = {"Sub", "Unsqueeze", "Cast", "Not", "Equal", "Where"};
    enum { SUB, UNSQUEEZE, CAST, NOT, EQUAL, WHERE };
    if (sf_term_on(builder, wire)->constant)
        return sf_is_scalar(sf_term_on(builder, wire)) ? sf_value_of(sf_term_on(builder, wire), 0)
                                                       : NAN;
    const sf_operator *op = NULL;
    int type = 0;
    while (budget && type < SF_COUNT(types) && !(op = sf_writer_of(builder, wire, types[type])))
        type++;
    if (!op || (type == SUB && *subtraction && *subtraction != op))
        return NAN;
    double of[3] = {0};
    for (int k = 0; k < (type == SUB ? 0 : type == UNSQUEEZE ? 1 : op->input_count); k++) {
        if (isnan(of[k] = mask_for(builder, op->inputs[k], difference, budget - 1, subtraction)))
            return NAN;
    }
    switch (type) {
    case SUB: *subtraction = op; return difference;
    case UNSQUEEZE: return *of;
    case CAST: return *of == 0 || *of == 1 ? *of : NAN;
    case NOT: return *of == 0;
    case EQUAL: return of[0] == of[1];
    default: return of[0] != 0 ? of[1] : of[2];
    }
}

static bool is_labelled_mask(const sf_net_builder *builder, const idiom *idiom, const addend *mask,
                             int64_t start, const uint8_t *wrappings) {
    const sf_operator *subtraction = NULL;
    if (mask_for(builder, mask->wire, 0, LONGEST_MASK, &subtraction) != 0 || !subtraction)
        return false;
    double labels[WRAPPINGS];
    unsigned seen = 0;
    for (int k = 0; k < 2; k++) {
        const sf_net_tensor *side = sf_term_on(builder, subtraction->inputs[k]),
                            *all = sf_term_on(builder, mask->wire);
        if (!side->constant || side->rank < 2 ||
            sf_term_count(side) * idiom->tokens != sf_term_count(all) ||
            !has_same_matrices(sf_term_on(builder, *subtraction->outputs), all) ||
            side->shape[side->rank - 1] * side->shape[side->rank - 2] != idiom->tokens)
            return false;
        for (int64_t i = 0; i < idiom->tokens; i++) {
            const double label = sf_value_of(side, start / idiom->tokens + i);
            if (seen >> wrappings[i] & 1 && labels[wrappings[i]] != label)
                return false;
            labels[wrappings[i]] = label;
            seen |= 1u << wrappings[i];
        }
    }
    for (int i = 0; i < WRAPPINGS; i++)
        for (int j = 0; j < WRAPPINGS; j++)
            if (i != j && seen >> i & seen >> j & 1 &&
                !masks(mask->factor * mask_for(builder, mask->wire, labels[i] - labels[j],
                                               LONGEST_MASK, &subtraction),
                       true))
                return false;
    return true;
}

/* Whether an addend parts just those pixels of each window that the roll has brought together. */
static sfumo_status check_mask(sf_net_builder *builder, const idiom *idiom, const addend *mask,
                               const sf_partition *partition, bool *is_mask) {
    uint8_t *wrappings = sf_heap_new(builder->heap, (size_t)idiom->tokens, 1);
    if (!wrappings)
        return SF_OUT_OF_MEMORY();
    for (int64_t i = 0; *is_mask && i < idiom->matrices; i++) {
        const int64_t start = start_of(idiom, mask, i);
        if (i % idiom->heads && start == start_of(idiom, mask, i - 1))
            continue;
        sf_list_wrappings(partition, (int)(i / idiom->heads), wrappings);
        *is_mask = mask->term.constant ? is_stored_mask(idiom, mask, start, wrappings)
                                       : is_labelled_mask(builder, idiom, mask, start, wrappings);
    }
    return SFUMO_OK;
}

static sfumo_status add_up_bias(sf_net_builder *builder, const idiom *idiom, sf_attention *spec) {
    sf_array *bias;
    SF_TRY(sf_new_array(builder->heap, 3, (int64_t[]){idiom->heads, idiom->tokens, idiom->tokens},
                        SF_FLOAT32, &bias));
    for (const addend *added = idiom->addends; added < idiom->addends + idiom->addend_count;
         added++) {
        float *sum = bias->reals;
        for (int64_t head = 0; head < idiom->heads; head++)
            for (int64_t query = 0, start = start_of(idiom, added, head); query < idiom->tokens;
                 query++)
                for (int64_t key = 0; key < idiom->tokens; key++)
                    *sum++ += (float)(added->factor * entry_of(added, start, query, key));
    }
    sf_seal_array(bias);
    spec->bias = bias->reals;
    spec->digest = bias->digest;
    return SFUMO_OK;
}

/* ---- The layer ---- */

/* Whether q, k and v are cut from maps alike. A roll counts only if a mask goes with it. */
static bool find_partitions(const sf_net_builder *builder, const idiom *idiom, bool is_masked,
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
    idiom idiom;
    if (!match(builder, x, &idiom))
        return SFUMO_OK;
    int layout[SFUMO_MAX_RANK] = {0}, biases = 0;
    layout[x->rank - 1] = layout[x->rank > 3 ? x->rank - 3 : x->rank - 1] = SF_C;
    layout[x->rank - 2] = SF_X;
    for (int role = 0; role < SF_ROLES; role++)
        SF_TRY(sf_conform(builder, layout, &idiom.inputs[role]));
    addend mask = {SF_ABSENT};
    for (int i = 0; i < idiom.addend_count; i++)
        *(is_bias(&idiom, &idiom.addends[i]) ? &idiom.addends[biases++] : &mask) = idiom.addends[i];
    const int others = idiom.addend_count - biases;
    sf_partition partitions[SF_ROLES];
    const bool is_cut = find_partitions(builder, &idiom, others, partitions);
    bool fits = !others || (others == 1 && is_cut);
    if (others && fits)
        SF_TRY(check_mask(builder, &idiom, &mask, partitions, &fits));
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
        SF_TRY(add_up_bias(builder, &idiom, spec));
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
