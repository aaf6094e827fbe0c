/* A formula: what a network computes from the features at one position, as a short list of steps.
 *
 * It differs from an expression (expression.h) in that devices need only agree within a tolerance.
 * So a step may be a whole activation, which each backend computes in its own quickest way. */
#pragma once

#include "base/memory.h"

enum { SF_LONGEST_FORMULA = 24, SF_MAX_ARGUMENTS = 3 };

typedef enum sf_function {
    /* Without arguments. */
    SF_OPERAND,
    SF_NUMBER,
    SF_TERMS, /* a number for each channel */

    /* Of one. */
    SF_ABS,
    SF_SIGN,
    SF_FLOOR,
    SF_CEIL,
    SF_ROUND, /* ties to even */
    SF_SQRT,
    SF_EXP,
    SF_LOG,
    SF_SIGMOID,
    SF_TANH,
    SF_ERF,
    SF_NORMAL, /* the share of the standard normal distribution that lies below x */
    SF_SOFTPLUS,
    SF_SWISH,      /* x * sigmoid(x) */
    SF_HARD_SWISH, /* x * clip(x / 6 + 0.5, 0, 1) */
    SF_MISH,       /* x * tanh(softplus(x)) */
    SF_GELU,       /* x * normal(x) */
    SF_SIN,
    SF_COS,
    SF_TAN,
    SF_ASIN,
    SF_ACOS,
    SF_ATAN,
    SF_SINH,
    SF_COSH,
    SF_ASINH,
    SF_ACOSH,
    SF_ATANH,

    /* Of two. Comparisons give 1 or 0. */
    SF_ADD,
    SF_SUBTRACT,
    SF_MULTIPLY,
    SF_DIVIDE,
    SF_PRELU, /* a < 0 ? a * b : a */
    SF_ELU,   /* a < 0 ? (exp(a) - 1) * b : a */
    SF_LARGER,
    SF_SMALLER,
    SF_POWER,
    SF_REMAINDER, /* as fmod() */
    SF_MODULO,    /* the same, with the sign of the divisor */
    SF_LESS,
    SF_LESS_EQUAL,
    SF_EQUAL,

    /* Of three. */
    SF_MULTIPLY_ADD,
    SF_CLIP,   /* at least b, and then at most c */
    SF_SELECT, /* a != 0 ? b : c */

    SF_FUNCTIONS,
} sf_function;

typedef struct sf_function_traits {
    const char *name; /* as GPU kernels call it */

    /* A bit for each argument that, if it is infinite or NaN, always makes the result so too. */
    unsigned keeps_overflow;
    bool is_tame;   /* ordinary numbers give a finite result */
    bool has_jumps; /* so the last bit of an argument can matter */
    double (*of_one)(double), (*of_two)(double, double), (*of_three)(double, double, double);
} sf_function_traits;

extern const sf_function_traits sf_functions[SF_FUNCTIONS];

static inline int sf_arity(sf_function function) {
    return (function >= SF_ABS) + (function >= SF_ADD) + (function >= SF_MULTIPLY_ADD);
}

static inline bool sf_compares(sf_function function) {
    return function >= SF_LESS && function <= SF_EQUAL;
}

/* The definition of each function that has arguments. */
double sf_function_value(sf_function function, const double *arguments);

typedef struct sf_formula_step {
    sf_function function;
    int of[SF_MAX_ARGUMENTS]; /* earlier steps; 0 where unused */
    int operand;
    float number;
    const float *terms; /* numbered as those of an sf_map */
} sf_formula_step;

bool sf_same_step(const sf_formula_step *a, const sf_formula_step *b);

/* The last step is the result. Without steps, that is operand 0 as it is. */
typedef struct sf_formula {
    const sf_formula_step *steps;
    int count;
} sf_formula;

double sf_formula_value(const sf_formula *formula, int channel, const double *operands);

/* Whether ordinary operands always give a finite result, as they must in channels that pad. */
bool sf_is_tame(const sf_formula *formula);
