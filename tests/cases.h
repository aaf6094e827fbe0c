/* The pipelines on which every device is compared with the reference. */
#pragma once

#include "base/tensor.h"

typedef struct test_case {
    sfumo_type type;
    int channels;
    /* {border} takes each border in turn, {model} is a model, and {5x3} a random kernel. */
    const char *pipeline;
} test_case;

/* Ends with a NULL pipeline. */
extern const test_case test_cases[];

/* The pipeline with its braces filled in. Free it. */
char *spell_out(const test_case *test, int border);
