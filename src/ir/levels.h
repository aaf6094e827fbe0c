/* Which values are black, white and opaque, for the stages and callers that must know. */
#pragma once

#include "ir/graph.h"

/* ---- Before planning ---- */

/* Whether only the samples can tell white. Nothing says how much of s16 or s32 a picture fills. */
static inline bool sf_hides_white(sfumo_type type) {
    return sf_is_float(type) || type == SFUMO_S16 || type == SFUMO_S32;
}

/* Completes `usage` for an input of such a type, from the range of its samples. */
void sf_use_range(sfumo_type type, sf_range range, sf_usage *usage);

/* Does that for an input in host memory, if its meaning has no levels and the graph uses them. */
void sf_study_input(const sfumo_graph *graph, const sfumo_tensor *input, sf_usage *usage);

/* Whether a plan for one usage serves the other. */
bool sf_same_usage(const sf_usage *a, const sf_usage *b);

/* ---- While lowering ---- */

/* Gives a program the meaning and the tones of an input, which is its latest result. */
void sf_start_levels(sf_program *program, int input);

/* The latest result's tones, for a stage whose samples depend on them. */
sf_tones sf_consult_tones(sf_program *program, sf_reliance reliance);

/* Moves the latest result's levels. They become its meaning only if it `has_look`. */
void sf_set_levels(sf_program *program, double black, double white, bool has_look);

/* The latest result has its type's own levels, whatever its samples came from. */
void sf_reset_levels(sf_program *program);

/* The value of opaque, or 0, once a picture of type `from` has become the latest result. */
double sf_opaque_after(const sf_program *program, sfumo_type from);

/* Overwrites the alpha of the latest result, a new value, with that of `source`, rescaled so that
 * `opaque` is opaque. Without alpha it does nothing. */
sfumo_status sf_carry_alpha(sf_program *program, sf_value *source, double opaque);

/* Appends x * scale + offset on the colours, and carries alpha over with `opaque`, or if that is 0,
 * with what sf_opaque_after() gives. */
sfumo_status sf_emit_map(sf_program *program, double scale, double offset, sfumo_type type,
                         double opaque);

/* Appends the map from the latest result's levels to the whole range of `type`, if they differ. */
sfumo_status sf_emit_shown(sf_program *program, sfumo_type type);
