/* The formulas of the colour spaces, as code of an expression. */
#pragma once

#include "ir/expression.h"

/* In the order of --from and --to. The first three hold the same numbers. */
typedef enum sf_colour_space {
    SF_IN_RGB = 1,
    SF_IN_BGR,
    SF_IN_GRAY,
    SF_IN_HSV,
    SF_IN_HLS,
    SF_IN_LAB,
    SF_IN_YCRCB,
    SF_IN_LINEAR,
} sf_colour_space;

typedef struct sf_colour {
    int values[3];   /* instructions; grey has one three times */
    sfumo_type type; /* whose ranges they have: u8, u16 or f32 */
    bool is_whole;   /* they are whole numbers within those ranges */
} sf_colour;

/* Nothing is rounded on the way. Grey is no target, as it has a node of its own. */
void sf_convert_colour(sf_assembler *code, sf_colour *colour, sf_colour_space from,
                       sf_colour_space to);
