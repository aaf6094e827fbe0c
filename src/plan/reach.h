/* What a part of a program's result depends on, for cutting a picture into chunks. */
#pragma once

#include "ir/program.h"

/* Only the rows and columns of a box count here. */
typedef struct sf_reach {
    sf_bounds input;

    /* Of all that varies with position on the way: borders, phases and weights. Where a graph is
     * lowered for two sizes, parts with the same digest come from their inputs in the same way. */
    uint64_t digest;
} sf_reach;

/* `part` lies within the result. Refuses a program in which a pixel can depend on far ones. */
sfumo_status sf_find_reach(const sf_program *program, const sf_bounds *part, sf_reach *reach);
