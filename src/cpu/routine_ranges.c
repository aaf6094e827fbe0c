/* The range of each term, and its form in integers. */
#include <math.h>
#include <string.h>

#include "cpu/routine_terms.h"

#define EXACT_LIMIT 0x1p24

enum { DEEPEST_ORDER = 3 };

float sf_number_of(const sf_term *term) {
    float number = NAN;
    if (term->instruction.opcode == SF_OP_CONSTANT)
        memcpy(&number, &term->instruction.immediate, sizeof number);
    return number;
}

static bool has_bits(const sf_term *term, int32_t bits) {
    return term->instruction.opcode == SF_OP_CONSTANT && term->instruction.immediate == bits;
}

static bool is_whole(const sf_term *term) {
    return term->content == SF_HOLDS_WHOLE;
}

sfumo_type sf_common_type(const sf_term *a, const sf_term *b) {
    static const sfumo_type types[] = {SFUMO_U8, SFUMO_S16, SFUMO_U16};
    for (int i = 0; i < SF_COUNT(types) && a->content && b->content; i++)
        if (fmin(a->low, b->low) >= sf_types[types[i]].low &&
            fmax(a->high, b->high) <= sf_types[types[i]].high)
            return types[i];
    return SFUMO_F32;
}

static sf_form plain_form(const sf_instruction *each) {
    return (sf_form){(int)each->opcode,
                     sf_operand_count(each->opcode),
                     {each->a, each->b, each->c},
                     {.shift = each->immediate}};
}

sf_form sf_form_of(const sf_term *term) {
    return term->lanes == SF_FLOAT_LANES ? plain_form(&term->instruction) : term->narrow;
}

/* Where only its low bits count, a term that words cannot hold may still be computed in them. */
static void set_range(sf_term *term, sf_content content, double low, double high) {
    if (low < -EXACT_LIMIT || high > EXACT_LIMIT)
        return;
    term->content = content;
    term->low = low, term->high = high;
    term->lanes = low >= 0 && high <= UINT8_MAX ? SF_BYTE_LANES : SF_WORD_LANES;
}

static void study_load(sf_term *term) {
    const int32_t bits = term->instruction.immediate;
    const float number = sf_number_of(term);
    if (term->instruction.opcode != SF_OP_CONSTANT) {
        if (term->type != SFUMO_F32)
            set_range(term, SF_HOLDS_WHOLE, sf_types[term->type].low, sf_types[term->type].high);
    } else if (number == floorf(number)) {
        set_range(term, SF_HOLDS_WHOLE, number, number);
        term->may_be_minus_zero = bits == INT32_MIN;
    } else if (bits == -1) {
        set_range(term, SF_HOLDS_MASK, 0, 0);
    } else if (bits > 0 && bits <= UINT16_MAX) {
        set_range(term, SF_HOLDS_INTEGER, bits, bits);
    }
}

/* Whether a is never below b, because one is a maximum or a minimum of the other. */
static bool is_at_least(const sf_term *terms, int a, int b, int depth) {
    const sf_instruction *upper = &terms[a].instruction, *lower = &terms[b].instruction;
    if (a == b || depth == DEEPEST_ORDER)
        return a == b;
    if (upper->opcode == SF_OP_MAX &&
        (is_at_least(terms, upper->a, b, depth + 1) || is_at_least(terms, upper->b, b, depth + 1)))
        return true;
    return lower->opcode == SF_OP_MIN && (is_at_least(terms, a, lower->a, depth + 1) ||
                                          is_at_least(terms, a, lower->b, depth + 1));
}

static void study_arithmetic(const sf_term *terms, sf_term *term) {
    const sf_instruction *each = &term->instruction;
    const sf_term *a = &terms[each->a], *b = &terms[each->b];
    double low = a->low + b->low, high = a->high + b->high;
    if (each->opcode == SF_OP_SUBTRACT) {
        low = is_at_least(terms, each->a, each->b, 0) ? 0 : a->low - b->high;
        high = a->high - b->low;
    } else if (each->opcode == SF_OP_MULTIPLY) {
        double p = a->low * b->low, q = a->low * b->high, r = a->high * b->low,
               s = a->high * b->high;
        low = each->a == each->b ? 0 : fmin(fmin(p, q), fmin(r, s));
        high = fmax(fmax(p, q), fmax(r, s));
        term->may_be_minus_zero |= each->a != each->b && (a->low < 0 || b->low < 0);
    }
    set_range(term, SF_HOLDS_WHOLE, low, high);
    if (is_whole(term) && sf_common_type(term, term) == SFUMO_F32)
        sf_tighten_range(terms, term);
}

/* Gives a term a form that compares a and b, if some integer type holds both. An opcode is 0 where
 * there is no such form. */
static bool compare_in_integers(const sf_term *terms, sf_term *term, int a, int b, int on_unsigned,
                                int on_signed) {
    sfumo_type type = sf_common_type(&terms[a], &terms[b]);
    bool is_signed = on_signed && type == SFUMO_S16;
    if (!is_whole(&terms[a]) || !is_whole(&terms[b]) || type == SFUMO_F32 ||
        (!is_signed && fmin(terms[a].low, terms[b].low) < 0))
        return false;
    term->narrow = (sf_form){is_signed ? on_signed : on_unsigned, 2, {a, b}};
    term->lanes = sf_lanes_of(type);
    return true;
}

/* max(a - b, 0) and min(a + b, limit) need no wider lanes than a and b. */
static bool saturates(const sf_term *terms, sf_term *term, int inner, int bound) {
    const sf_instruction *each = &terms[inner].instruction;
    const float limit = sf_number_of(&terms[bound]);
    if (term->instruction.opcode == SF_OP_MAX)
        return each->opcode == SF_OP_SUBTRACT && limit == 0 &&
               compare_in_integers(terms, term, each->a, each->b, SF_OP_EXCESS, 0);
    if (each->opcode != SF_OP_ADD || !(limit >= 0 && limit <= UINT16_MAX) ||
        !compare_in_integers(terms, term, each->a, each->b, SF_OP_CAPPED_SUM, 0))
        return false;
    term->narrow.with.bias = (int32_t)limit;
    term->lanes = limit > UINT8_MAX ? SF_WORD_LANES : term->lanes;
    return true;
}

static void study_order(const sf_term *terms, sf_term *term) {
    static const int signed_opcodes[] = {[SF_OP_MIN] = SF_OP_SIGNED_MIN,
                                         [SF_OP_MAX] = SF_OP_SIGNED_MAX,
                                         [SF_OP_LESS] = SF_OP_SIGNED_LESS,
                                         [SF_OP_LESS_EQUAL] = SF_OP_SIGNED_LESS_EQUAL,
                                         [SF_OP_EQUAL] = SF_OP_EQUAL};
    const sf_instruction *each = &term->instruction;
    const sf_term *a = &terms[each->a], *b = &terms[each->b];
    if (each->opcode == SF_OP_MIN || each->opcode == SF_OP_MAX) {
        double (*choose)(double, double) = each->opcode == SF_OP_MIN ? fmin : fmax;
        if (!is_whole(a) || !is_whole(b))
            return;
        set_range(term, SF_HOLDS_WHOLE, choose(a->low, b->low), choose(a->high, b->high));
        if (saturates(terms, term, each->a, each->b) || saturates(terms, term, each->b, each->a))
            return;
    } else {
        term->content = SF_HOLDS_MASK;
        term->may_be_minus_zero = false;
    }
    if (!compare_in_integers(terms, term, each->a, each->b, (int)each->opcode,
                             signed_opcodes[each->opcode]))
        term->lanes = SF_FLOAT_LANES;
}

static void study_size(const sf_term *terms, sf_term *term) {
    const int operand = term->instruction.a;
    const sf_term *x = &terms[operand];
    set_range(term, SF_HOLDS_WHOLE, 0, fmax(-x->low, x->high));
    term->may_be_minus_zero = false;
    if (x->instruction.opcode == SF_OP_SUBTRACT &&
        compare_in_integers(terms, term, x->instruction.a, x->instruction.b, SF_OP_DISTANCE,
                            SF_OP_SIGNED_DISTANCE))
        return;
    term->narrow = (sf_form){SF_OP_SIGNED_ABS, 1, {operand}};
    term->lanes = x->low >= INT16_MIN && x->high <= INT16_MAX ? SF_WORD_LANES : SF_FLOAT_LANES;
}

/* low <= x && x <= high is one operation, for uniform bounds. */
static void find_interval(const sf_term *terms, sf_term *term, const sf_term *a, const sf_term *b) {
    const int low = a->narrow.operands[0], x = a->narrow.operands[1], high = b->narrow.operands[1];
    if (a->narrow.opcode == SF_OP_LESS_EQUAL && b->narrow.opcode == SF_OP_LESS_EQUAL &&
        SF_MAX(a->lanes, b->lanes) != SF_FLOAT_LANES && b->narrow.operands[0] == x &&
        terms[low].is_uniform && terms[high].is_uniform) {
        term->narrow = (sf_form){SF_OP_WITHIN, 3, {x, low, high}};
        term->lanes = SF_MAX(a->lanes, b->lanes);
    }
}

static void study_bits(const sf_term *terms, sf_term *term) {
    const sf_opcode opcode = term->instruction.opcode;
    const sf_term *a = &terms[term->instruction.a], *b = &terms[term->instruction.b];
    const sf_term *kept = a->content == SF_HOLDS_MASK ? b : a;
    if (a->content == SF_HOLDS_MASK && b->content == SF_HOLDS_MASK) {
        set_range(term, SF_HOLDS_MASK, 0, 0);
        if (opcode == SF_OP_AND)
            find_interval(terms, term, a, b);
    } else if (opcode == SF_OP_AND &&
               (a->content == SF_HOLDS_MASK || b->content == SF_HOLDS_MASK)) {
        if (kept->content)
            set_range(term, kept->content, fmin(kept->low, 0), fmax(kept->high, 0));
    } else if (opcode == SF_OP_AND && is_whole(a) && has_bits(b, INT32_MAX)) {
        study_size(terms, term);
    } else if (opcode == SF_OP_XOR && is_whole(a) && has_bits(b, INT32_MIN)) {
        set_range(term, SF_HOLDS_WHOLE, -a->high, -a->low);
        term->narrow = (sf_form){SF_OP_NEGATE, 1, {term->instruction.a}};
        term->lanes = SF_WORD_LANES;
    } else if (a->content == SF_HOLDS_INTEGER && b->content == SF_HOLDS_INTEGER && a->low >= 0 &&
               b->low >= 0) {
        double ones = exp2(ilogb(fmax(fmax(a->high, b->high), 1)) + 1) - 1;
        set_range(term, SF_HOLDS_INTEGER, 0, opcode == SF_OP_AND ? fmin(a->high, b->high) : ones);
    }
}

static void study_operation(const sf_term *terms, sf_term *term) {
    const sf_instruction *each = &term->instruction;
    const sf_term *a = &terms[each->a], *b = &terms[each->b], *c = &terms[each->c];
    switch (each->opcode) {
    case SF_OP_ADD:
    case SF_OP_SUBTRACT:
    case SF_OP_MULTIPLY:
        if (is_whole(a) && is_whole(b))
            study_arithmetic(terms, term);
        break;
    case SF_OP_MIN:
    case SF_OP_MAX:
    case SF_OP_LESS:
    case SF_OP_LESS_EQUAL:
    case SF_OP_EQUAL: study_order(terms, term); break;
    case SF_OP_AND:
    case SF_OP_OR:
    case SF_OP_XOR: study_bits(terms, term); break;
    case SF_OP_SELECT:
        if (a->content == SF_HOLDS_MASK && b->content && b->content == c->content)
            set_range(term, b->content, fmin(b->low, c->low), fmax(b->high, c->high));
        break;
    case SF_OP_FLOOR:
    case SF_OP_ROUND:
        term->lanes = SF_WORD_LANES;
        if (sf_find_fixed_point(terms, term))
            term->content = SF_HOLDS_WHOLE;
        else
            term->lanes = SF_FLOAT_LANES;
        break;
    case SF_OP_TO_INT:
        if (is_whole(a))
            set_range(term, SF_HOLDS_INTEGER, a->low, a->high);
        break;
    case SF_OP_TO_FLOAT:
        if (a->content == SF_HOLDS_INTEGER)
            set_range(term, SF_HOLDS_WHOLE, a->low, a->high);
        break;
    default: break;
    }
}

void sf_study_term(sf_term *terms, int index) {
    sf_term *term = &terms[index];
    term->narrow = plain_form(&term->instruction);
    term->lanes = SF_FLOAT_LANES;
    if (!term->narrow.count) {
        study_load(term);
    } else {
        term->is_uniform = true;
        for (int k = 0; k < term->narrow.count; k++) {
            term->is_uniform &= terms[term->narrow.operands[k]].is_uniform;
            term->may_be_minus_zero |= terms[term->narrow.operands[k]].may_be_minus_zero;
        }
        study_operation(terms, term);
    }
    if (term->is_uniform && term->content)
        term->lanes = SF_MIN(term->lanes, SF_WORD_LANES);
    for (int k = 0; k < term->narrow.count && !term->is_uniform; k++) {
        const sf_term *operand = &terms[term->narrow.operands[k]];
        term->lanes = operand->is_uniform ? term->lanes : SF_MAX(term->lanes, operand->lanes);
        term->work = SF_MIN(term->work + !k + operand->work, SF_WORTH_CONVERTING);
    }
}
