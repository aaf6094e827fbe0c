/* Which values are black and white, for the stages and callers that must know. */
#pragma once

#include "core/graph.h"

/* Whether the graph's samples, and not only how a file shows them, depend on its input's white. */
bool sf_needs_white(const sfumo_graph *graph);

/* Completes `usage` for floats whose meaning has no white, from the range of their samples. */
void sf_use_range(const sfumo_graph *graph, double lowest, double highest, sf_usage *usage);

/* The same from the samples themselves, in host memory. It leaves any other input's usage alone. */
void sf_study_input(const sfumo_graph *graph, const sfumo_tensor *input, sf_usage *usage);

/* Whether a plan for one usage serves the other. */
bool sf_same_usage(const sf_usage *a, const sf_usage *b);

/* The meaning of the latest result, with levels even where only its type or a guess gives them. */
sf_meaning sf_working_levels(const sf_program *program);

/* Appends the map from the latest result's levels to the whole range of `type`, if they differ. */
sfumo_status sf_emit_shown(sf_program *program, sfumo_type type);
