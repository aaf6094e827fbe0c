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

/* Gives each fully transparent pixel the colour of the visible ones near it. Drops the alpha. */
sfumo_status sf_net_unhide(sf_net_builder *builder, sf_net_tensor *x);

/* Keeps `x` within the range that `original`, which is smaller, has around each place. */
sfumo_status sf_net_confine(sf_net_builder *builder, sf_net_tensor original, sf_net_tensor *x);
