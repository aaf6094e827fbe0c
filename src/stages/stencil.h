/* What the stencil stages share: their border options, and lowering from taps in double. */
#pragma once

#include "ir/doubles.h"
#include "stages/hidden.h"
#include "stages/stages.h"

#define SF_BORDER_OPTIONS(options)                                                      \
    {"border",                                                                          \
     "reflect101|reflect|replicate|wrap|constant",                                      \
     "what lies outside the picture (default: reflect101)",                             \
     SF_OPTION_CHOICE,                                                                  \
     offsetof(options, border),                                                         \
     .high = SFUMO_BORDER_CONSTANT},                                                    \
    {                                                                                   \
        "border-value", "V",                                                            \
            "the value of a constant border, which for floats may be nan (default: 0)", \
            SF_OPTION_NUMBER, offsetof(options, border_value), .zero_is_meant = true,   \
                                                               .takes_nan = true        \
    }

#define SF_DELTA_OPTION(options)                                                \
    {                                                                           \
        "delta", "D", "added to each result before rounding", SF_OPTION_NUMBER, \
            .offset = offsetof(options, delta)                                  \
    }

/* Refuses a value that the border would not use. */
sfumo_status sf_check_border(sfumo_border border, double border_value);

/* Sets the levels of a filter's result, whose input was of type `from`. In a wider type they go
 * along if the filter `keeps_flat` areas as they are. */
void sf_set_filtered_levels(sf_program *program, sfumo_type from, bool keeps_flat);

/* A window on the program's latest result, anchored at its centre. */
sf_window sf_centred_window(const sf_program *program, int width, int height, sfumo_border border,
                            double border_value);

/* Appends a filter's nodes, from the latest result to `type`. */
typedef sfumo_status sf_filter_emitter(sf_program *program, const void *options, sfumo_type type);

/* Lowers a weighted mean, with its levels, its alpha and its hidden samples. See filter.c. */
sfumo_status sf_lower_mean(sf_program *program, sf_filter_emitter *emit, const void *options,
                           sfumo_type type);

/* Room for `count` taps that lasts as long as the program, or NULL. */
static inline double *sf_new_taps(sf_program *program, int count) {
    return sf_heap_new(program->heap, (size_t)count, sizeof(double));
}

/* The taps of `blur --size`, before any rounding. */
sfumo_status sf_gaussian_taps(sf_program *program, int size, const double **taps);

/* The numbers are rounded to f32, here and below, unless sf_filters_in_doubles(). */
sfumo_status sf_emit_separable_with(sf_program *program, sf_window window, sf_doubles numbers,
                                    sfumo_type type);

/* `settings` gives the delta and the sharpening. */
sfumo_status sf_emit_separable(sf_program *program, sf_window window, const double *column,
                               const double *row, sf_separable settings, sfumo_type type);

/* `settings` gives the rest; the taps are whole numbers. */
sfumo_status sf_emit_integer_separable(sf_program *program, sf_window window, const double *column,
                                       const double *row, sf_integer_taps settings,
                                       sfumo_type type);

sfumo_status sf_emit_dense(sf_program *program, sf_window window, const double *taps, double delta,
                           sfumo_type type);
