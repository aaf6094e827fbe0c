/* Rounded fractions of whole numbers that words give exactly, and the ranges that those need. */
#include <math.h>

#include "cpu/routine_terms.h"

enum { MOST_VARIABLES = 4, DEEPEST_SUM = 3 };

/* ---- Sums of products ---- */

/* A sum that is linear in each of its variables has its extremes where they have theirs. */
typedef struct polynomial {
    const sf_term *terms, *variables[MOST_VARIABLES];
    int count;
    unsigned corner; /* a bit for each variable that is at its highest */
    bool fails;
} polynomial;

static int index_of(polynomial *sum, const sf_term *variable) {
    for (int i = 0; i < sum->count; i++)
        if (sum->variables[i] == variable)
            return i;
    sum->fails |= sum->count == MOST_VARIABLES;
    if (!sum->fails)
        sum->variables[sum->count++] = variable;
    return sum->count - 1;
}

/* Adds a bit to `used` for each variable that it reads. */
static double at_corner(polynomial *sum, const sf_term *term, int depth, unsigned *used) {
    const sf_opcode opcode = term->instruction.opcode;
    if (term->low == term->high)
        return term->low;
    if (term->is_uniform || depth > DEEPEST_SUM || opcode < SF_OP_ADD || opcode > SF_OP_MULTIPLY) {
        unsigned bit = 1u << index_of(sum, term);
        *used |= bit;
        return sum->corner & bit ? term->high : term->low;
    }
    unsigned left = 0, right = 0;
    double a = at_corner(sum, &sum->terms[term->instruction.a], depth + 1, &left);
    double b = at_corner(sum, &sum->terms[term->instruction.b], depth + 1, &right);
    sum->fails |= opcode == SF_OP_MULTIPLY && left & right;
    *used |= left | right;
    return opcode == SF_OP_ADD ? a + b : opcode == SF_OP_SUBTRACT ? a - b : a * b;
}

void sf_tighten_range(const sf_term *terms, sf_term *sum) {
    polynomial tried = {terms};
    double low = INFINITY, high = -INFINITY;
    for (; tried.corner < 1u << tried.count && !tried.fails; tried.corner++) {
        double value = at_corner(&tried, sum, 0, &(unsigned){0});
        low = fmin(low, value), high = fmax(high, value);
    }
    if (!tried.fails)
        sum->low = fmax(sum->low, low), sum->high = fmin(sum->high, high);
}

/* Whether a sum is a * m + b * (255 - m) of three bytes, however it is written. Variable number
 * `weight` is to be m, and `front` is to be a. */
static bool is_mix(polynomial *tried, const sf_term *sum, int weight, int front) {
    for (tried->corner = 0; tried->corner < 8; tried->corner++) {
        double value = at_corner(tried, sum, 0, &(unsigned){0});
        int shown = tried->corner >> weight & 1 ? front : 3 - weight - front;
        if (tried->fails || tried->count != 3 ||
            value != (tried->corner >> shown & 1) * UINT8_MAX * UINT8_MAX)
            return false;
    }
    for (int i = 0; i < 3; i++)
        if (tried->variables[i]->low != 0 || tried->variables[i]->high != UINT8_MAX)
            return false;
    return true;
}

/* Blending by a mask is common enough for an operation that never leaves the bytes. */
static void find_mix(const sf_term *terms, sf_term *term, const sf_term *sum) {
    polynomial tried = {terms};
    for (int i = 0; i < 6; i++) {
        const int weight = i / 2, front = (weight + 1 + i % 2) % 3;
        if (!is_mix(&tried, sum, weight, front))
            continue;
        const int order[] = {front, 3 - weight - front, weight};
        term->narrow = (sf_form){SF_OP_MIX, 3};
        for (int k = 0; k < 3; k++)
            term->narrow.operands[k] = (int)(tried.variables[order[k]] - terms);
        term->lanes = SF_BYTE_LANES;
    }
}

/* ---- Quotients ---- */

/* What a term makes of the whole number n, where it rounds n / c or n * c. */
static int64_t wanted_of(const sf_term *term, const sf_instruction *fraction, float c, int64_t n) {
    float exact = fraction->opcode == SF_OP_DIVIDE ? (float)n / c : (float)n * c;
    return (int64_t)(term->instruction.opcode == SF_OP_FLOOR ? floorf(exact) : rintf(exact));
}

/* Neither ever falls, so they agree throughout if they do at both ends of each step. */
static bool agrees(const sf_term *term, const sf_instruction *fraction, float c, const sf_term *n,
                   sf_immediates with) {
    const int shift = 16 + with.shift;
    for (int64_t first = (int64_t)n->low, last; first <= (int64_t)n->high; first = last + 1) {
        int64_t quotient = (first + with.bias) * with.factor >> shift;
        last = sf_ceil_div((quotient + 1) << shift, with.factor) - with.bias - 1;
        last = SF_MIN(last, (int64_t)n->high);
        if (wanted_of(term, fraction, c, first) != quotient ||
            wanted_of(term, fraction, c, last) != quotient)
            return false;
    }
    return true;
}

static bool find_quotient(const sf_term *terms, sf_term *term, const sf_instruction *fraction) {
    bool swaps = fraction->opcode == SF_OP_MULTIPLY && terms[fraction->a].is_uniform;
    const int dividend = swaps ? fraction->b : fraction->a;
    const sf_term *n = &terms[dividend];
    const float c = sf_number_of(&terms[swaps ? fraction->a : fraction->b]);
    const double divisor = fraction->opcode == SF_OP_DIVIDE ? c : 1 / (double)c;
    if (n->content != SF_HOLDS_WHOLE || n->low < 0 || !(divisor > 1 && divisor <= UINT16_MAX))
        return false;
    /* The factor has all 16 bits. Either it is rounded up, or the bias. */
    const int shift = (int)ceil(log2(divisor)) - 1;
    const int half = term->instruction.opcode == SF_OP_ROUND ? (int)(divisor / 2) : 0;
    for (int i = 0; i < 4; i++) {
        sf_immediates with = {(int32_t)(ldexp(1, 16 + shift) / divisor) + i % 2, half + i / 2,
                              shift};
        if (with.factor > UINT16_MAX || n->high + with.bias > UINT16_MAX ||
            !agrees(term, fraction, c, n, with))
            continue;
        term->narrow = (sf_form){SF_OP_QUOTIENT, 1, {dividend}, with};
        term->low = (double)wanted_of(term, fraction, c, (int64_t)n->low);
        term->high = (double)wanted_of(term, fraction, c, (int64_t)n->high);
        if (agrees(term, fraction, c, n, (sf_immediates){SF_MIX_FACTOR, SF_MIX_BIAS}))
            find_mix(terms, term, n);
        return true;
    }
    return false;
}

/* Slower, but for any divisor. */
static bool find_ratio(const sf_term *terms, sf_term *term, const sf_instruction *fraction) {
    const sf_term *a = &terms[fraction->a], *b = &terms[fraction->b];
    if (term->instruction.opcode != SF_OP_ROUND || fraction->opcode != SF_OP_DIVIDE ||
        a->content != SF_HOLDS_WHOLE || b->content != SF_HOLDS_WHOLE || b->low < 1 ||
        sf_common_type(a, b) == SFUMO_F32)
        return false;
    term->narrow =
        (sf_form){a->low < 0 ? SF_OP_SIGNED_RATIO : SF_OP_RATIO, 2, {fraction->a, fraction->b}};
    term->low = floor(fmin(a->low / b->low, 0)), term->high = ceil(fmax(a->high / b->low, 0));
    term->may_be_minus_zero |= a->low < 0;
    return true;
}

/* ---- Weighted sums ---- */

/* floor(fma(a, p, c)) and floor(fma(a, p, fma(b, q, c))), where p, q and c are multiples of
 * 2^-shift, and so small that floats round no sum. */
static bool find_dot(const sf_term *terms, sf_term *term, const sf_instruction *sum, int shift) {
    const double unit = ldexp(1, shift);
    sf_form form = {SF_OP_DOT, 0, .with.shift = shift};
    double low = 0, high = 0, size = 0;
    uint32_t weights = 0;
    const sf_term *start = NULL;
    for (; form.count < 2 && sum->opcode == SF_OP_FMA;
         sum = &(start = &terms[sum->c])->instruction) {
        const sf_term *x = &terms[sum->a];
        const double weight = sf_number_of(&terms[sum->b]) * unit;
        if (x->content != SF_HOLDS_WHOLE || x->low < INT16_MIN || x->high > INT16_MAX ||
            weight != floor(weight) || fabs(weight) > INT16_MAX)
            return false;
        low += fmin(x->low * weight, x->high * weight);
        high += fmax(x->low * weight, x->high * weight);
        size += fmax(-x->low, x->high) * fabs(weight);
        weights |= (uint32_t)(uint16_t)(int16_t)weight << 16 * form.count;
        form.operands[form.count++] = sum->a;
    }
    const double bias = start ? sf_number_of(start) * unit : NAN;
    if (bias != floor(bias) || !bias || size + fabs(bias) > 0x1p24) /* with 0 it might give -0 */
        return false;
    form.with.factor = (int32_t)weights, form.with.bias = (int32_t)bias;
    if (form.count == 1 && shift == 15 && bias == unit / 2)
        form.opcode = SF_OP_SCALE;
    else if (form.count == 1) /* the second has no weight */
        form.operands[form.count++] = *form.operands;
    term->narrow = form;
    term->low = floor((low + bias) / unit), term->high = floor((high + bias) / unit);
    return true;
}

bool sf_find_fixed_point(const sf_term *terms, sf_term *term) {
    const sf_instruction *fraction = &terms[term->instruction.a].instruction;
    if (fraction->opcode == SF_OP_DIVIDE || fraction->opcode == SF_OP_MULTIPLY)
        return find_quotient(terms, term, fraction) || find_ratio(terms, term, fraction);
    return term->instruction.opcode == SF_OP_FLOOR &&
           (find_dot(terms, term, fraction, 15) || find_dot(terms, term, fraction, 14));
}
