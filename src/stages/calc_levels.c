/* Which of an expression's values are black and white. That follows from how far the result can
 * reach while each picture runs from its own black to its white. */
#include <math.h>

#include "stages/calc.h"

typedef struct interval {
    double low, high;
} interval;

static const interval unknown = {-INFINITY, INFINITY};

static interval hull(interval a, interval b) {
    return (interval){fmin(a.low, b.low), fmax(a.high, b.high)};
}

/* Extremes lie at the ends, or where an operand passes 0. */
static interval over_corners(sf_calc_op op, interval a, interval b) {
    const double lefts[] = {a.low, a.high, fmin(fmax(a.low, 0), a.high)},
                 rights[] = {b.low, b.high, fmin(fmax(b.low, 0), b.high)};
    interval reach = {INFINITY, -INFINITY};
    for (int i = 0; i < 9; i++) {
        double value = sf_calculate(op, (double[3]){lefts[i / 3], rights[i % 3]});
        reach = hull(reach, (interval){value, value});
    }
    return reach.low <= reach.high ? reach : unknown;
}

static interval reach_of(const sf_program *program, const sf_calc_term *term,
                         const interval *reaches) {
    if (term->op == SF_CALC_NUMBER)
        return (interval){term->number, term->number};
    if (term->op == SF_CALC_NAME) {
        const sf_result *result = sf_result_of(program, term->ref);
        if (result->value->tensor.type == SFUMO_BOOL)
            return (interval){0, 1};
        bool is_picture = result->value->tensor.rank > 1 && term->index_count < 2;
        return is_picture && !result->tones.is_guess
                   ? (interval){result->tones.black, result->tones.white}
                   : unknown;
    }
    interval a = reaches[term->operands[term->op == SF_CALC_WHERE]],
             b = reaches[term->operands[term->operand_count - 1]];
    switch (term->op) {
    case SF_CALC_CHANNEL:
    case SF_CALC_JOIN:
    case SF_CALC_INVERT:
    case SF_CALC_AND:
    case SF_CALC_OR:
    case SF_CALC_XOR:
    case SF_CALC_WHERE: return hull(a, b);
    case SF_CALC_MODULO: return hull((interval){0, 0}, b);
    case SF_CALC_ATAN2: return (interval){-M_PI, M_PI};
    default: return term->op >= SF_CALC_LESS ? (interval){0, 1} : over_corners(term->op, a, b);
    }
}

static bool is_near(double value, double wanted, double span) {
    return fabs(value - wanted) <= span / 1000;
}

static bool is_customary(interval reach) {
    double high = reach.high;
    return is_near(reach.low, 0, high) &&
           (is_near(high, 1, 1) || is_near(high, 255, 255) || is_near(high, 65535, 65535));
}

/* Results of about the model's size are edits of it, and may overshoot. Signed ones show 0 as
 * mid-grey, as derivatives do. Where neither holds, the samples must tell. */
static void set_signed_levels(sf_program *program, interval reach, bool has_look) {
    sf_tones *tones = &program->tones;
    double span = reach.high - reach.low, gain = span / (tones->white - tones->black);
    if (!isfinite(span) || !span) {
        tones->is_guess = true;
        sf_set_levels(program, tones->black, tones->white, false);
    } else if (is_customary(reach) || is_near(reach.low, -reach.high, span) || tones->black < 0) {
        tones->contrast *= is_customary(reach) ? reach.high / tones->contrast : 1;
        tones->is_guess = false;
        sf_set_levels(program, reach.low, reach.high, true);
    } else if (gain <= 16 && gain > 1.0 / 8) {
        sf_set_levels(program, tones->black, tones->white, has_look);
    } else {
        tones->contrast *= gain;
        sf_set_levels(program, reach.low, reach.high, false);
    }
}

sfumo_status sf_set_calc_levels(sf_program *program, const sf_calc *calc, const sf_result *model) {
    interval *reaches = sf_heap_new(program->heap, (size_t)calc->count, sizeof *reaches);
    if (!reaches)
        return SF_OUT_OF_MEMORY();
    program->tones = model->tones;
    for (int i = 0; i < calc->count; i++)
        reaches[i] = reach_of(program, &calc->terms[i], reaches);
    interval reach = reaches[calc->count - 1];
    sfumo_type type = program->output->tensor.type;
    if (sf_hides_white(type))
        set_signed_levels(program, reach, sf_has_levels(&model->meaning));
    else if (type != model->value->tensor.type || is_customary(reach))
        sf_reset_levels(program);
    else
        sf_set_levels(program, model->tones.black, model->tones.white, true);
    program->tones.depth = 1;
    return SFUMO_OK;
}
