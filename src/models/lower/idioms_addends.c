/* What exporters add to an attention's scores: biases, and the mask that goes with a roll. */
#include <math.h>

#include "models/lower/idioms_attention.h"

enum { LONGEST_MASK = 32 /* visits to operators */, WRAPPINGS = 4 };

#define MASKED (-100) /* a score that is lowered so far has no weight in fp32 */

static int64_t start_of(const sf_idiom *idiom, const sf_addend *added, int64_t matrix) {
    return sf_place_of(&added->term, matrix * idiom->tokens * idiom->tokens);
}

static double entry_of(const sf_addend *added, int64_t start, int64_t query, int64_t key) {
    const int64_t *strides = added->term.strides + added->term.rank - 2;
    return sf_number_at(added->term.constant, start + query * strides[0] + key * strides[1]);
}

bool sf_is_bias(const sf_idiom *idiom, const sf_addend *added) {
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

static bool is_stored_mask(const sf_idiom *idiom, const sf_addend *mask, int64_t start,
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
static double mask_for(const sf_net_builder *builder, int wire, double difference, int *budget,
                       const sf_operator **subtraction) {
    static const char *const types[] = {"Sub", "Unsqueeze", "Cast", "Not", "Equal", "Where"};
    enum { SUB, UNSQUEEZE, CAST, NOT, EQUAL, WHERE };
    if (sf_term_on(builder, wire)->constant)
        return sf_is_scalar(sf_term_on(builder, wire)) ? sf_value_of(sf_term_on(builder, wire), 0)
                                                       : NAN;
    const sf_operator *op = NULL;
    int type = 0;
    for (--*budget; *budget >= 0 && type < SF_COUNT(types) &&
                    !(op = sf_writer_of(builder, wire, types[type]));)
        type++;
    if (!op || (type == SUB && *subtraction && *subtraction != op))
        return NAN;
    double of[3] = {0};
    for (int k = 0; k < (type == SUB ? 0 : type == UNSQUEEZE ? 1 : op->input_count); k++) {
        if (isnan(of[k] = mask_for(builder, op->inputs[k], difference, budget, subtraction)))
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

static bool is_labelled_mask(const sf_net_builder *builder, const sf_idiom *idiom,
                             const sf_addend *mask, int64_t start, const uint8_t *wrappings) {
    const sf_operator *subtraction = NULL;
    if (mask_for(builder, mask->wire, 0, &(int){LONGEST_MASK}, &subtraction) != 0 || !subtraction)
        return false;
    double labels[WRAPPINGS];
    unsigned seen = 0;
    for (int k = 0; k < 2; k++) {
        const sf_net_tensor *side = sf_term_on(builder, subtraction->inputs[k]),
                            *all = sf_term_on(builder, mask->wire);
        if (!side->constant || side->rank < 2 || all->rank < 2 ||
            all->shape[all->rank - 1] * all->shape[all->rank - 2] !=
                idiom->tokens * idiom->tokens ||
            sf_term_count(side) * idiom->tokens != sf_term_count(all) ||
            !sf_has_same_matrices(sf_term_on(builder, *subtraction->outputs), all) ||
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
                                               &(int){LONGEST_MASK}, &subtraction),
                       true))
                return false;
    return true;
}

sfumo_status sf_check_mask(sf_net_builder *builder, const sf_idiom *idiom, const sf_addend *mask,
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

sfumo_status sf_add_up_bias(sf_net_builder *builder, const sf_idiom *idiom, sf_attention *spec) {
    sf_array *bias;
    SF_TRY(sf_new_array(builder->heap, 3, (int64_t[]){idiom->heads, idiom->tokens, idiom->tokens},
                        SF_FLOAT32, &bias));
    for (const sf_addend *added = idiom->addends; added < idiom->addends + idiom->addend_count;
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
