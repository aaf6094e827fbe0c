/* What an upscale stage keeps. */
#pragma once

#include "ir/graph.h"
#include "stages/upscaler.h"

typedef struct sf_upscale_stage {
    sfumo_upscale_options options;
    bool as_w2xc; /* sizes round down and the last step is bilinear, as in waifu2x-converter-cpp */

    /* NULL where there is none, or no need. */
    const sf_upscaler *denoiser, *scaler, *both, *for_alpha;
} sf_upscale_stage;

/* Finds and reads the models that the stage's options call for. */
sfumo_status sf_choose_upscalers(sf_upscale_stage *stage, sf_heap *heap);

/* One network of the stage. */
typedef struct sf_upscaling {
    const sf_upscale_stage *stage;
    bool is_alpha; /* so the built-in model enlarges it, and it cannot overshoot */
    sf_value *input, *output;
    double black, white; /* which the network sees as 0 and 1 */
    double opaque;       /* likewise for the last channel, if the job has alpha beside colour */
} sf_upscaling;

sfumo_status sf_emit_upscaling(sf_program *program, sf_upscaling job);
