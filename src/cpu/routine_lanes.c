/* Rewriting an expression so that more of it is whole, and settling the lanes of its terms. */
#include <math.h>

#include "cpu/routine_terms.h"
#include "ir/functions.h"

/* No rewriting adds more instructions than this. */
enum { MOST_ADDED = 96, DEEPEST_CHOICE = 2 };

typedef struct rewriter {
    const sf_node *node;
    sf_assembler code;
    sf_term *terms;
    int studied;
    int spare; /* terms beyond those that the original needs */
} rewriter;

/* The term of an instruction, once it and all before it are studied. */
static sf_term *term_of(rewriter *r, int index) {
    for (; r->studied < r->code.count; r->studied++) {
        const sf_instruction *each = &r->code.code[r->studied];
        sf_term *term = &r->terms[r->studied];
        *term = (sf_term){*each, SFUMO_F32, each->opcode == SF_OP_CONSTANT};
        if (each->opcode == SF_OP_ELEMENT)
            term->is_uniform =
                each->immediate != SF_EACH_CHANNEL || sf_channels(&r->node->output->tensor) == 1;
        if (each->opcode == SF_OP_SAMPLE || (each->opcode == SF_OP_ELEMENT && term->is_uniform)) {
            sfumo_type type = r->node->inputs[each->input]->tensor.type;
            term->type = type == SFUMO_BOOL ? SFUMO_U8 : sf_machine_type(type);
        }
        sf_study_term(r->terms, r->studied);
    }
    return &r->terms[index];
}

static bool is_whole(rewriter *r, int index) {
    return term_of(r, index)->content == SF_HOLDS_WHOLE;
}

/* A uniform value as an integer type would keep it. */
static int fit_uniform(rewriter *r, sfumo_type type, int value) {
    int fitted = sf_round_to(&r->code, type, value);
    sf_term *term = term_of(r, fitted);
    if (term->instruction.opcode != SF_OP_CONSTANT) {
        term->content = SF_HOLDS_WHOLE;
        term->low = sf_types[type].low, term->high = sf_types[type].high;
        term->lanes = sf_lanes_of(type);
    }
    return fitted;
}

/* Any uniform bound on a whole value is as good as the nearest whole one that it lets pass. If that
 * lies beyond the value's type, none passes. Bytes also test for <= more quickly than for <. */
static int compare(rewriter *r, sf_opcode opcode, int a, int b) {
    sf_assembler *code = &r->code;
    const bool is_lower = term_of(r, a)->is_uniform;
    int value = is_lower ? b : a, bound = is_lower ? a : b;
    const sf_term *term = term_of(r, value), *given = term_of(r, bound);
    const sfumo_type type = sf_common_type(term, term);
    const bool fits = is_whole(r, bound) && sf_common_type(term, given) == type;
    const bool is_slow = opcode == SF_OP_LESS && type == SFUMO_U8 && !isnan(sf_number_of(given));
    if (r->spare < MOST_ADDED || !given->is_uniform || term->is_uniform || !is_whole(r, value) ||
        type == SFUMO_F32 || (fits && !is_slow))
        return sf_apply(code, opcode, a, b, 0);
    if (is_lower == (opcode == SF_OP_LESS))
        bound = SF_DO(FLOOR, bound);
    else
        bound = sf_negate(code, SF_DO(FLOOR, sf_negate(code, bound)));
    if (opcode == SF_OP_LESS)
        bound = SF_DO(ADD, bound, sf_literal(code, is_lower ? 1 : -1));
    int fitted = fit_uniform(r, type, bound);
    int passes = SF_DO(LESS_EQUAL, is_lower ? fitted : value, is_lower ? value : fitted);
    return SF_DO(AND, passes,
                 SF_DO(LESS_EQUAL, is_lower ? bound : fitted, is_lower ? fitted : bound));
}

static int rewrite(rewriter *r, sf_instruction each) {
    sf_assembler *code = &r->code;
    if (each.opcode == SF_OP_LESS || each.opcode == SF_OP_LESS_EQUAL)
        return compare(r, each.opcode, each.a, each.b);
    if ((each.opcode == SF_OP_FLOOR || each.opcode == SF_OP_ROUND) && is_whole(r, each.a))
        return each.a;
    if (each.opcode == SF_OP_SELECT && term_of(r, each.c)->instruction.opcode == SF_OP_CONSTANT &&
        !term_of(r, each.c)->instruction.immediate)
        return SF_DO(AND, each.a, each.b);
    return sf_assemble(code, each);
}

/* A value that an integer type stores alike, and that is whole if that can be shown. */
static int as_stored(rewriter *r, sfumo_type type, int value, int depth) {
    sf_assembler *code = &r->code;
    const sf_instruction each = term_of(r, value)->instruction;
    if (is_whole(r, value) || depth > DEEPEST_CHOICE)
        return value;
    if (term_of(r, value)->is_uniform)
        return fit_uniform(r, type, value);
    if (each.opcode == SF_OP_MIN || each.opcode == SF_OP_MAX) {
        bool is_least = each.opcode == SF_OP_MIN;
        int first = compare(r, SF_OP_LESS, is_least ? each.a : each.b, is_least ? each.b : each.a);
        return SF_DO(SELECT, first, as_stored(r, type, each.a, depth + 1),
                     as_stored(r, type, each.b, depth + 1));
    }
    if (each.opcode == SF_OP_SELECT)
        return SF_DO(SELECT, each.a, as_stored(r, type, each.b, depth + 1),
                     as_stored(r, type, each.c, depth + 1));
    return SF_DO(ROUND, value);
}

/* Stores from integer lanes do not clamp, but for that of signed words as bytes. */
sf_lanes sf_storing_lanes(const sf_term *result, sfumo_type type) {
    const sf_type_info *taken = &sf_types[type == SFUMO_U8 ? SFUMO_S16 : type];
    if (result->content != SF_HOLDS_WHOLE || result->low < taken->low || result->high > taken->high)
        return SF_FLOAT_LANES;
    return SF_MAX(result->lanes, sf_lanes_of(type));
}

static int rewrite_result(rewriter *r, sfumo_type type, int value) {
    sf_assembler *code = &r->code;
    if (type == SFUMO_F32)
        return value;
    int clamped = value = as_stored(r, type, value, 1);
    const sf_term *whole = term_of(r, value);
    if (whole->low < sf_types[type].low)
        clamped = SF_DO(MAX, clamped, sf_literal(code, (float)sf_types[type].low));
    if (whole->high > sf_types[type].high)
        clamped = SF_DO(MIN, clamped, sf_literal(code, (float)sf_types[type].high));
    return sf_storing_lanes(term_of(r, clamped), type) < sf_storing_lanes(whole, type) ? clamped
                                                                                       : value;
}

/* The widest lanes to which a term can be handed on. A mask would need its sign extended, and only
 * floats know -0. */
static sf_lanes reach_of(const sf_term *term) {
    if (term->content == SF_HOLDS_MASK)
        return term->lanes;
    bool converts = term->content == SF_HOLDS_WHOLE && !term->may_be_minus_zero &&
                    (!term->work || term->work == SF_WORTH_CONVERTING) &&
                    sf_common_type(term, term) != SFUMO_F32;
    return converts ? SF_FLOAT_LANES : SF_MAX(term->lanes, SF_WORD_LANES);
}

/* Returns whether the term has to move to the lanes of its reader. */
static bool read_in(sf_term *term, sf_lanes lanes) {
    if (term->is_uniform || lanes <= reach_of(term))
        return false;
    term->lanes = lanes;
    return true;
}

/* One turn of moving terms to wider lanes: after their readers, and then after their operands. */
static bool widen(sf_terms *terms, sfumo_type type, bool *is_needed) {
    bool moved = false;
    for (int i = 0; i < terms->count; i++)
        is_needed[i] = false;
    for (int i = 0; i < terms->result_count; i++) {
        sf_term *result = &terms->all[terms->results[i]];
        is_needed[terms->results[i]] = true;
        moved |= read_in(result, sf_storing_lanes(result, type));
    }
    for (int i = terms->count; i--;) {
        const sf_form form = sf_form_of(&terms->all[i]);
        for (int k = 0; is_needed[i] && !terms->all[i].is_uniform && k < form.count; k++) {
            is_needed[form.operands[k]] = true;
            moved |= read_in(&terms->all[form.operands[k]], terms->all[i].lanes);
        }
    }
    for (sf_term *term = terms->all; moved && term < terms->all + terms->count; term++) {
        const sf_form form = sf_form_of(term);
        for (int k = 0; k < form.count; k++)
            if (!terms->all[form.operands[k]].is_uniform)
                term->lanes = SF_MAX(term->lanes, terms->all[form.operands[k]].lanes);
    }
    return moved;
}

/* Floats round and clamp as they are stored, so there the original result is quicker. */
static void restore_results(sf_terms *terms, sfumo_type type, const int *originals) {
    for (int i = 0; i < terms->result_count; i++)
        if (sf_storing_lanes(&terms->all[terms->results[i]], type) == SF_FLOAT_LANES)
            terms->results[i] = originals[i];
}

static sfumo_status choose_lanes(const sf_node *node, sf_heap *heap, sf_terms *terms) {
    const sf_expression *given = &node->expression;
    const sfumo_type type = sf_machine_type(node->output->tensor.type);
    const int most = SF_MIN(MOST_ADDED * (given->count + given->result_count), SF_MAX_INSTRUCTIONS);
    rewriter r = {node, {heap}, sf_heap_new(heap, (size_t)most, sizeof(sf_term))};
    int *moved = sf_heap_new(heap, (size_t)given->count, sizeof *moved);
    int *originals = sf_heap_new(heap, (size_t)given->result_count, sizeof *originals);
    bool *is_needed = sf_heap_new(heap, (size_t)most, sizeof *is_needed);
    if (!r.terms || !moved || !originals || !is_needed)
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i < given->count; i++) {
        sf_instruction each = given->code[i];
        int *const operands[] = {&each.a, &each.b, &each.c};
        for (int k = 0; k < sf_operand_count(each.opcode) && k < SF_COUNT(operands); k++)
            *operands[k] = moved[*operands[k]];
        r.spare = most - r.code.count - (given->count - i);
        moved[i] = rewrite(&r, each);
    }
    for (int i = 0; i < given->result_count; i++) {
        r.spare = most - r.code.count;
        terms->results[i] = originals[i] = moved[given->results[i]];
        if (r.spare >= MOST_ADDED)
            terms->results[i] = rewrite_result(&r, type, originals[i]);
    }
    SF_TRY(r.code.status);
    terms->all = term_of(&r, 0);
    terms->count = r.code.count;
    do
        restore_results(terms, type, originals);
    while (widen(terms, type, is_needed));
    return SFUMO_OK;
}

sfumo_status sf_choose_lanes(const sf_node *node, sf_heap *heap, sf_terms *terms) {
    const int results = node->expression.result_count;
    *terms = (sf_terms){.results = sf_heap_new(heap, (size_t)results, sizeof(int)),
                        .result_count = results};
    sf_heap scratch = {0};
    sfumo_status status = terms->results ? choose_lanes(node, &scratch, terms) : SF_OUT_OF_MEMORY();
    if (!status &&
        !(terms->all = sf_heap_copy(heap, terms->all, (size_t)terms->count * sizeof(sf_term))))
        status = SF_OUT_OF_MEMORY();
    sf_heap_free(&scratch);
    return status;
}
