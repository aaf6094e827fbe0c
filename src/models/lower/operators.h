/* The table of operators: what each takes, and the rule that lowers it. */
#pragma once

#include "models/lower/rules.h"

/* What an operator's first input may be. */
typedef enum sf_domain {
    SF_ON_REALS,          /* floating-point features or constants */
    SF_ON_REALS_OR_SIZES, /* those, or integer constants */
    SF_ON_ANYTHING,       /* it only moves or picks values, so floats can stand for integers */
    SF_ON_CONSTANTS,      /* of any type, but no features */
} sf_domain;

typedef struct sf_operator_kind {
    const char *type;
    sf_rule *rule;
    int least_inputs, most_inputs;
    sf_domain domain;

    /* Those that a file may give, between spaces. "axis<7" holds before opset 7, and "axes>17"
     * after 17. A name that ends with $ takes text. NULL: only the other readers make it. */
    const char *attributes;
} sf_operator_kind;

/* NULL if the operator is not supported. */
const sf_operator_kind *sf_kind_of(const sf_operator *op);
