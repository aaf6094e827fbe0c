/* What the stages that count a picture's samples share. */
#pragma once

#include "ir/reduce.h"
#include "stages/stages.h"

/* The latest result's channels, without its alpha. */
static inline int sf_count_colours(const sf_program *program) {
    return sf_channels(&program->output->tensor) - (program->meaning.opaque != 0);
}

/* Appends a reduction of the latest result, whose hidden samples it leaves out. `reduce` needs its
 * kind and channels, and what that kind alone has. */
sfumo_status sf_emit_reduction(sf_program *program, sf_reduce reduce, sfumo_type type);

/* For a stage that needs a count of each level. `who` is the subject of the message. */
sfumo_status sf_require_levels(const sf_program *program, const char *who);
