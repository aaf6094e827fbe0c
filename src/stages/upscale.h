/* What an upscale stage keeps. */
#pragma once

#include "ir/graph.h"
#include "stages/upscaler.h"

/* A built-in model has one body, and a head for each of these scales. */
enum { SF_HEAD_2X, SF_HEAD_1X, SF_HEAD_4X, SF_HEADS };

typedef struct sf_upscale_stage {
    sfumo_upscale_options options;
    sf_values strength;
    enum { SF_SIDE_NEAREST, SF_SIDE_DOWN } rounding;
    enum { SF_FINISH_CUBIC, SF_FINISH_LINEAR } finish;
    int mirror;
    bool once;

    /* The user's models. NULL where there is none, or no need. */
    const sf_upscaler *denoiser, *scaler, *both;

    const sf_upscaler *heads; /* in their place, those of a built-in model */
} sf_upscale_stage;

/* Finds and reads the models that the stage's options call for. */
sfumo_status sf_choose_upscalers(sf_upscale_stage *stage, sf_heap *heap);

/* Parses "fast" or "best" into an array of SF_HEADS. */
sfumo_status sf_load_heads(const char *name, sf_heap *heap, const sf_upscaler **loaded);

/* One network of the stage. */
typedef struct sf_upscaling {
    const sf_upscale_stage *stage;
    const sf_upscaler *heads; /* NULL if the user's models do the work */
    bool is_alpha;            /* so it has heads, and cannot overshoot */
    sf_value *input, *output;
    double black, white; /* which the network sees as 0 and 1 */
    double opaque;       /* likewise for the last channel, if the job has alpha beside colour */
} sf_upscaling;

/* An input or output of NULL means that there was no memory for it. */
sfumo_status sf_emit_upscaling(sf_program *program, sf_upscaling job);

/* ---- What upscale_network.c and upscale_tiles.c share. Arrays are indexed by SF_Y and SF_X. ----
 */

/* A picture that wraps is surrounded by copies of itself, to a width that is whole in the result.
 */
typedef struct sf_frame {
    int64_t margin[SF_AXES], given[SF_AXES]; /* in input pixels: the width, and the size with it */
    int64_t crop[SF_AXES], wanted[SF_AXES];  /* the same in the result */
} sf_frame;

sf_frame sf_frame_of(const sf_upscaling *job);
sfumo_status sf_net_unframe(sf_net_builder *builder, const sf_frame *frame, sf_net_tensor *x);

/* The passes of a job: `first`, if there is one, and then `again` until the picture is within
 * `stretch` of the wanted size. Interpolation does the rest. */
typedef struct sf_passes {
    const sf_upscaler *first, *again;
    double stretch;
    double strength; /* of the first pass. Later ones have nothing left to restore */
} sf_passes;

sf_passes sf_passes_of(const sf_upscaling *job);

/* How much the models enlarge in all, before any shrinking to the wanted size. */
double sf_gain_of(const sf_upscaling *job);
sfumo_status sf_net_to_size(sf_net_builder *builder, const sf_upscaling *job, const int64_t *wanted,
                            sf_net_tensor *x);

/* From its load to its store, a network for a picture that does not wrap. */
sfumo_status sf_build_picture(sf_net_builder *builder, const sf_upscaling *job,
                              const int64_t *given, const int64_t *wanted);
sfumo_status sf_emit_network(sf_program *program, const sf_network *network, sf_value *input,
                             sf_value *output);

sf_blending sf_blending_of(const sf_upscaling *job);

/* Sets a side for blended tiles, if even building the whole picture's network would be too dear. */
sfumo_status sf_limit_side(const sf_upscaling *job, int *side);

/* The same, once that network has been refused. If no large tile's builds either, the refusal
 * stands. */
sfumo_status sf_find_side_that_builds(const sf_upscaling *job, int *side);

/* Blends tiles with sides of at most `most` input pixels. */
sfumo_status sf_emit_in_tiles(sf_program *program, const sf_upscaling *job, int most);
