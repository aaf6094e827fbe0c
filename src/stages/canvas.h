/* The options that pad and the warps share: what lies outside the picture. */
#pragma once

#include "ir/warp.h"
#include "stages/stages.h"

typedef struct sf_outside_options {
    int border; /* an sfumo_border plus 1, or 0 for the default */
    sf_values value;
} sf_outside_options;

#define SF_OUTSIDE_OPTIONS(options)                                                        \
    {"border",                                                                             \
     "reflect101|reflect|replicate|wrap|constant",                                         \
     "what lies outside the picture (default: constant)",                                  \
     SF_OPTION_CHOICE,                                                                     \
     offsetof(options, outside.border),                                                    \
     .low = 1,                                                                             \
     .high = SFUMO_BORDER_CONSTANT + 1},                                                   \
    {                                                                                      \
        "border-value", "V[,V...]",                                                        \
            "a constant border's value, or one for each channel (default: 0, or no data)", \
            SF_OPTION_VALUES, offsetof(options, outside.value), .most = SF_RGBA_CHANNELS,  \
                                                                .takes_nan = true          \
    }

/* Refuses a value that the border would not use. */
sfumo_status sf_check_outside(const sf_outside_options *outside);

/* For a result of that size, from the latest one. Refuses a size that is too large. */
sfumo_status sf_make_canvas(sf_program *program, const sf_outside_options *outside, double width,
                            double height, sf_canvas *canvas);

/* Records that the fill may show in the latest result, which may then not be opaque throughout. */
void sf_show_fill(sf_program *program, const sf_canvas *canvas);
