#include "ir/formula.h"

#include <math.h>
#include <string.h>

static double sign(double x) {
    return x > 0 ? 1 : x < 0 ? -1 : x;
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double normal(double x) {
    return erfc(-x * sqrt(0.5)) / 2;
}

static double softplus(double x) {
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static double clip(double x, double low, double high) {
    return x > high || low > high ? high : x < low ? low : x;
}

#define OF_ONE(name, result)       \
    static double name(double x) { \
        return result;             \
    }
#define OF_TWO(name, result)                 \
    static double name(double a, double b) { \
        return result;                       \
    }

OF_ONE(swish, sigmoid(x) * x)
OF_ONE(hard_swish, clip(x / 6 + 0.5, 0, 1) * x)
OF_ONE(mish, tanh(softplus(x)) * x)
OF_ONE(gelu, normal(x) * x)
OF_TWO(add, (a + b))
OF_TWO(subtract, (a - b))
OF_TWO(multiply, (a * b))
OF_TWO(divide, (a / b))
OF_TWO(prelu, a < 0 ? a * b : a)
OF_TWO(elu, a < 0 ? expm1(a) * b : a)
OF_TWO(less, a < b)
OF_TWO(less_equal, a <= b)
OF_TWO(equal, a == b)

static double modulo(double a, double b) {
    const double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double choose(double condition, double yes, double no) {
    return condition != 0 ? yes : no;
}

enum { A = 1, B = 2, C = 4 };

#define TAME .is_tame = true
#define JUMPS .has_jumps = true

const sf_function_traits sf_functions[SF_FUNCTIONS] = {
    [SF_OPERAND] = {"operand", TAME},
    [SF_NUMBER] = {"number", TAME},
    [SF_TERMS] = {"terms", TAME},
    [SF_ABS] = {"fabs", A, TAME, .of_one = fabs},
    [SF_SIGN] = {"signum", TAME, JUMPS, .of_one = sign},
    [SF_FLOOR] = {"floor", A, TAME, JUMPS, .of_one = floor},
    [SF_CEIL] = {"ceil", A, TAME, JUMPS, .of_one = ceil},
    [SF_ROUND] = {"rint", A, TAME, JUMPS, .of_one = rint},
    [SF_SQRT] = {"sqrt", A, .of_one = sqrt},
    [SF_EXP] = {"exp", .of_one = exp},
    [SF_LOG] = {"log", A, .of_one = log},
    [SF_SIGMOID] = {"sigmoid", TAME, .of_one = sigmoid},
    [SF_TANH] = {"quick_tanh", TAME, .of_one = tanh},
    [SF_ERF] = {"erf", TAME, .of_one = erf},
    [SF_NORMAL] = {"normal", TAME, .of_one = normal},
    [SF_SOFTPLUS] = {"softplus", TAME, .of_one = softplus},
    [SF_SWISH] = {"swish", A, TAME, .of_one = swish},
    [SF_HARD_SWISH] = {"hard_swish", A, TAME, .of_one = hard_swish},
    [SF_MISH] = {"mish", A, TAME, .of_one = mish},
    [SF_GELU] = {"gelu", A, TAME, .of_one = gelu},
    [SF_SIN] = {"sin", A, TAME, .of_one = sin},
    [SF_COS] = {"cos", A, TAME, .of_one = cos},
    [SF_TAN] = {"tan", A, .of_one = tan},
    [SF_ASIN] = {"asin", A, .of_one = asin},
    [SF_ACOS] = {"acos", A, .of_one = acos},
    [SF_ATAN] = {"atan", TAME, .of_one = atan},
    [SF_SINH] = {"sinh", A, .of_one = sinh},
    [SF_COSH] = {"cosh", A, .of_one = cosh},
    [SF_ASINH] = {"asinh", A, TAME, .of_one = asinh},
    [SF_ACOSH] = {"acosh", A, .of_one = acosh},
    [SF_ATANH] = {"atanh", A, .of_one = atanh},
    [SF_ADD] = {"plus", A | B, TAME, .of_two = add},
    [SF_SUBTRACT] = {"minus", A | B, TAME, .of_two = subtract},
    [SF_MULTIPLY] = {"times", A | B, TAME, .of_two = multiply},
    [SF_DIVIDE] = {"over", A, .of_two = divide},
    [SF_PRELU] = {"prelu", A, TAME, .of_two = prelu},
    [SF_ELU] = {"elu", TAME, .of_two = elu},
    [SF_LARGER] = {"fmax", TAME, .of_two = fmax},
    [SF_SMALLER] = {"fmin", TAME, .of_two = fmin},
    [SF_POWER] = {"pow", .of_two = pow},
    [SF_REMAINDER] = {"fmod", A, JUMPS, .of_two = fmod},
    [SF_MODULO] = {"modulo", A, JUMPS, .of_two = modulo},
    [SF_LESS] = {"is_less", TAME, JUMPS, .of_two = less},
    [SF_LESS_EQUAL] = {"is_at_most", TAME, JUMPS, .of_two = less_equal},
    [SF_EQUAL] = {"is_equal", TAME, JUMPS, .of_two = equal},
    [SF_MULTIPLY_ADD] = {"MULTIPLY_ADD", A | B | C, TAME, .of_three = fma},
    [SF_CLIP] = {"clip", TAME, .of_three = clip},
    [SF_SELECT] = {"choose", TAME, JUMPS, .of_three = choose},
};

double sf_function_value(sf_function function, const double *arguments) {
    const sf_function_traits *traits = &sf_functions[function];
    return traits->of_one   ? traits->of_one(arguments[0])
           : traits->of_two ? traits->of_two(arguments[0], arguments[1])
                            : traits->of_three(arguments[0], arguments[1], arguments[2]);
}

bool sf_same_step(const sf_formula_step *a, const sf_formula_step *b) {
    return a->function == b->function && !memcmp(a->of, b->of, sizeof a->of) &&
           a->operand == b->operand && a->terms == b->terms && a->number == b->number &&
           !signbit(a->number) == !signbit(b->number);
}

double sf_formula_value(const sf_formula *formula, int channel, const double *operands) {
    double values[SF_LONGEST_FORMULA], result = values[0] = *operands;
    for (int i = 0; i < formula->count; values[i++] = result) {
        const sf_formula_step *step = &formula->steps[i];
        const double arguments[] = {values[step->of[0]], values[step->of[1]], values[step->of[2]]};
        result = step->function == SF_OPERAND  ? operands[step->operand]
                 : step->function == SF_NUMBER ? step->number
                 : step->function == SF_TERMS  ? step->terms[channel]
                                               : sf_function_value(step->function, arguments);
    }
    return result;
}

bool sf_is_tame(const sf_formula *formula) {
    for (int i = 0; i < formula->count; i++)
        if (!sf_functions[formula->steps[i].function].is_tame ||
            !isfinite(formula->steps[i].number))
            return false;
    return true;
}
