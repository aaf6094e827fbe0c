#include "plan/fusion_draft.h"

#include <math.h>

enum { NONE = -1 };

static int append(sf_draft *draft, sf_formula_step step) {
    for (int i = 0; i < draft->count; i++)
        if (sf_same_step(&draft->steps[i], &step))
            return i;
    if (draft->count == SF_LONGEST_DRAFT)
        return 0;
    draft->steps[draft->count] = step;
    return draft->count++;
}

static int number(sf_draft *draft, float value) {
    return append(draft, (sf_formula_step){SF_NUMBER, .number = value});
}

static int call(sf_draft *draft, sf_function function, int a, int b) {
    return sf_draft_step(draft, (sf_formula_step){function, {a, b}});
}

/* An argument of step `at`, if that is a call of `function`. */
static int argument(const sf_draft *draft, int at, sf_function function, int index) {
    return at != NONE && draft->steps[at].function == function ? draft->steps[at].of[index] : NONE;
}

/* NaN unless the step is a number. */
static float number_at(const sf_draft *draft, int at) {
    return at != NONE && draft->steps[at].function == SF_NUMBER ? draft->steps[at].number : NAN;
}

/* Models round their constants in several ways. */
static bool is_about(const sf_draft *draft, int at, float value) {
    return fabsf(number_at(draft, at) - value) <= 0x1p-21f * fabsf(value);
}

/* The x of x / sqrt(2). */
static int over_root_two(const sf_draft *draft, int at) {
    if (is_about(draft, argument(draft, at, SF_DIVIDE, 1), 1.41421356f))
        return draft->steps[at].of[0];
    return is_about(draft, argument(draft, at, SF_MULTIPLY, 1), 0.70710678f)
               ? draft->steps[at].of[0]
               : NONE;
}

/* The x of clip(x / 6 + 0.5, 0, 1). */
static int in_hard_sigmoid(const sf_draft *draft, int at) {
    int line = argument(draft, at, SF_CLIP, 0);
    bool matches = is_about(draft, argument(draft, line, SF_MULTIPLY_ADD, 1), 1 / 6.0f) &&
                   is_about(draft, argument(draft, line, SF_MULTIPLY_ADD, 2), 0.5f) &&
                   is_about(draft, argument(draft, at, SF_CLIP, 1), 0) &&
                   is_about(draft, argument(draft, at, SF_CLIP, 2), 1);
    return matches ? draft->steps[line].of[0] : NONE;
}

/* The activation that x * gate is, or SF_MULTIPLY. */
static sf_function gated(const sf_draft *draft, int x, int gate) {
    return argument(draft, gate, SF_SIGMOID, 0) == x                                 ? SF_SWISH
           : argument(draft, gate, SF_NORMAL, 0) == x                                ? SF_GELU
           : argument(draft, argument(draft, gate, SF_TANH, 0), SF_SOFTPLUS, 0) == x ? SF_MISH
           : in_hard_sigmoid(draft, gate) == x                                       ? SF_HARD_SWISH
                                                                                     : SF_MULTIPLY;
}

/* Halving and doubling are exact, so they move to the outside of a product, and there may cancel.
 */
static int simplify_product(sf_draft *draft, int a, int b) {
    if (number_at(draft, b) == 1)
        return a;
    int factor = argument(draft, a, SF_MULTIPLY, 1);
    if (number_at(draft, factor) == 0.5f || number_at(draft, factor) == 2) {
        int rest = argument(draft, a, SF_MULTIPLY, 0);
        if (draft->steps[b].function == SF_NUMBER)
            return call(draft, SF_MULTIPLY, rest,
                        number(draft, number_at(draft, factor) * number_at(draft, b)));
        return call(draft, SF_MULTIPLY, call(draft, SF_MULTIPLY, rest, b), factor);
    }
    sf_function activation = gated(draft, a, b);
    return activation == SF_MULTIPLY ? NONE : call(draft, activation, a, 0);
}

static int simplify_sum(sf_draft *draft, int a, int b) {
    int x = over_root_two(draft, argument(draft, a, SF_ERF, 0));
    if (x != NONE && number_at(draft, b) == 1)
        return call(draft, SF_MULTIPLY, call(draft, SF_NORMAL, x, 0), number(draft, 2));
    const sf_formula_step *product = &draft->steps[a];
    return product->function == SF_MULTIPLY
               ? append(draft,
                        (sf_formula_step){SF_MULTIPLY_ADD, {product->of[0], product->of[1], b}})
               : NONE;
}

static int simplify_power(sf_draft *draft, int x, float exponent) {
    if (exponent == 1)
        return x;
    if (exponent == 2 || exponent == 3 || exponent == 4)
        return call(draft, SF_MULTIPLY, simplify_power(draft, x, exponent - 1), x);
    if (exponent == 0.5f)
        return call(draft, SF_SQRT, x, 0);
    if (exponent == -0.5f || exponent == -1 || exponent == -2)
        return call(draft, SF_DIVIDE, number(draft, 1), simplify_power(draft, x, -exponent));
    return NONE;
}

int sf_draft_step(sf_draft *draft, sf_formula_step step) {
    const int a = step.of[0], b = step.of[1];
    int simpler = NONE;
    if (draft->count == SF_LONGEST_DRAFT)
        return 0;
    if (step.function == SF_POWER)
        simpler = simplify_power(draft, a, number_at(draft, b));
    if (step.function == SF_ADD || step.function == SF_MULTIPLY) {
        int (*simplify)(sf_draft *, int, int) =
            step.function == SF_ADD ? simplify_sum : simplify_product;
        if ((simpler = simplify(draft, a, b)) == NONE)
            simpler = simplify(draft, b, a);
        if (draft->steps[a].function == SF_NUMBER) /* where the patterns expect it */
            step.of[0] = b, step.of[1] = a;
    }
    return simpler != NONE ? simpler : append(draft, step);
}

int sf_draft_formula(sf_draft *draft, const sf_formula *formula, const int *operands) {
    int places[SF_LONGEST_FORMULA], result = *operands;
    for (int i = 0; i < formula->count; places[i++] = result) {
        sf_formula_step step = formula->steps[i];
        for (int k = 0; k < sf_arity(step.function); k++)
            step.of[k] = places[step.of[k]]; /* NOLINT(clang-analyzer-core.uninitialized.Assign) */
        result = step.function == SF_OPERAND ? operands[step.operand] : sf_draft_step(draft, step);
    }
    return result;
}

bool sf_trim_draft(sf_draft *draft, int result) {
    if (draft->count == SF_LONGEST_DRAFT)
        return false;
    int places[SF_LONGEST_DRAFT] = {0};
    places[result] = true;
    for (int i = result; i >= 0; i--)
        for (int k = 0; places[i] && k < sf_arity(draft->steps[i].function); k++)
            places[draft->steps[i].of[k]] = true;
    draft->count = 0;
    for (int i = 0; i <= result; i++) {
        if (!places[i])
            continue;
        sf_formula_step step = draft->steps[i];
        for (int k = 0; k < sf_arity(step.function); k++)
            step.of[k] = places[step.of[k]];
        draft->steps[places[i] = draft->count++] = step;
    }
    return draft->count <= SF_LONGEST_FORMULA;
}
