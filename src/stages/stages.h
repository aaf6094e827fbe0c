/* The stages, and the parser that builds graphs of them from text. */
#pragma once

#include "ir/levels.h"
#include "models/model.h"

extern const sf_op sf_op_blur, sf_op_box, sf_op_filter, sf_op_sepfilter, sf_op_sobel, sf_op_scharr,
    sf_op_laplacian, sf_op_unsharp;
extern const sf_op sf_op_erode, sf_op_dilate, sf_op_morph, sf_op_median, sf_op_bilateral;
extern const sf_op sf_op_gray, sf_op_convert, sf_op_calc, sf_op_color, sf_op_inrange, sf_op_lut,
    sf_op_normalize;
extern const sf_op sf_op_threshold, sf_op_equalize, sf_op_clahe, sf_op_histogram, sf_op_stats;
extern const sf_op sf_op_resize, sf_op_slice, sf_op_crop, sf_op_pad, sf_op_warp, sf_op_rotate,
    sf_op_remap;
extern const sf_op sf_op_corners, sf_op_canny, sf_op_components;
extern const sf_op sf_op_upscale, sf_op_infer;

/* In the order that help lists them, ending with NULL. */
extern const sf_op *const sf_ops[];

const sf_op *sf_find_op(const char *name);

/* Adds a stage from the words of its options. */
sfumo_status sf_add_words(sfumo_graph *graph, const sf_op *op, char *const *words, int count);

/* What a corners stage keeps. The command acts on `draw`; the library writes no files. */
typedef struct sf_corners_stage {
    sfumo_corners_options options;
    const char *draw;
    int method;
    double quality, min_distance;
} sf_corners_stage;

/* For callers that would ignore `draw`. */
sfumo_status sf_refuse_drawing(const sfumo_graph *graph);

typedef struct sf_infer_stage {
    sfumo_infer_options options;
    sf_model model;
    sf_ref further_inputs[SF_MAX_PORTS - 1];
    int top;
    const char *labels;
    const char *const *names; /* what that file holds */
    int name_count;
} sf_infer_stage;

/* For stages that cannot take a picture of more bands than colours and alpha. */
sfumo_status sf_require_colours(const sf_program *program);

/* Resamples every channel alike. */
sfumo_status sf_emit_resize(sf_program *program, sfumo_resize_method method,
                            const sfumo_tensor *shape);

/* For stages that begin with `gray`, and have no use for alpha. */
sfumo_status sf_emit_gray(sf_program *program);

/* Whether a stage's formula holds only for sRGB's primaries or curve, as grey's weights do. */
bool sf_assumes_srgb(const sf_stage *stage);

/* Defines the public function that adds a stage from its options struct. */
#define SF_DEFINE_ADD(name, type)                                            \
    sfumo_status sfumo_add_##name(sfumo_graph *graph, const type *options) { \
        SF_TRY(sf_graph_status(graph));                                      \
        SF_TRY(sf_graph_record(graph, SF_CHECK_RESERVED(options)));          \
        return sf_graph_add(graph, &sf_op_##name, options, sizeof *options); \
    }

/* Lowering acts on it, for any stage that has it. */
#define SF_ALPHA_OPTION(options)                                                          \
    {                                                                                     \
        "alpha", "weighted|straight",                                                     \
            "straight filters all channels alike, and keeps the colour that alpha hides", \
            SF_OPTION_CHOICE, offsetof(options, alpha), .low = SFUMO_ALPHA_WEIGHTED,      \
                                                        .high = SFUMO_ALPHA_STRAIGHT      \
    }

#define SF_TYPES_OPTION(options, names, fallback)                                     \
    {                                                                                 \
        "type", names, "the output's type (default: " fallback ")", SF_OPTION_CHOICE, \
            offsetof(options, type), .names_types = true                              \
    }

#define SF_FILTER_TYPE_OPTION(options, fallback) \
    SF_TYPES_OPTION(options, "u8|u16|s16|f32|f64", fallback)
#define SF_ANY_TYPE_OPTION(options, fallback) \
    SF_TYPES_OPTION(options, "u8|u16|s16|s32|f16|f32|f64|bool", fallback)
#define SF_TYPE_OPTION(options, fallback) SF_TYPES_OPTION(options, "u8|u16|s16|f32", fallback)
