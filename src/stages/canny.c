/* canny: the ridges of the Sobel gradient that are strong, or connected to a strong one. */
#include <float.h>

#include "stages/labelling.h"
#include "stages/stencil.h"

typedef struct canny {
    sf_values limits[2];
    int size;
    bool l2;
    sfumo_alpha alpha;
} canny;

/* As in OpenCV, the largest is scaled to fit s16, and the thresholds with it. */
static const struct sobel {
    double scale, slope[7], smooth[7];
} sobels[] = {
    [3] = {1, {-1, 0, 1}, {1, 2, 1}},
    [5] = {1, {-1, -2, 0, 2, 1}, {1, 4, 6, 4, 1}},
    [7] = {1 / 16.0,
           {-1 / 16.0, -4 / 16.0, -5 / 16.0, 0, 5 / 16.0, 4 / 16.0, 1 / 16.0},
           {1, 6, 15, 20, 15, 6, 1}},
};

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    canny *stage = options;
    stage->size = stage->size ? stage->size : 3;
    if (stage->size % 2 == 0)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--size is 3, 5 or 7, not %d", stage->size);
    if (!sf_is_given(&stage->limits[0]) || !sf_is_given(&stage->limits[1]))
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "give both thresholds, such as --low 100 --high 200 for 8 bits");
    return SFUMO_OK;
}

/* Missing samples have no slope. */
static sfumo_status clear_missing(sf_program *program, int colours, sfumo_type type) {
    sf_assembler code = {program->heap};
    int results[SF_RGBA_CHANNELS];
    for (int c = 0; c < colours; c++) {
        results[c] = sf_sample(&code, 0, c);
        if (program->meaning.has_no_data)
            results[c] =
                sf_apply(&code, SF_OP_SELECT, sf_is_missing(&code, &program->meaning, results[c]),
                         sf_literal(&code, 0), results[c]);
    }
    sf_value *slopes = program->output;
    return sf_emit_code(program, &code, results, colours, &slopes, 1, colours, type);
}

/* Appends one derivative of the latest result, which stays the latest. */
static sfumo_status emit_slope(sf_program *program, int size, bool along_rows, int colours,
                               sf_value **slope) {
    const struct sobel *sobel = &sobels[size];
    const sf_result source = sf_latest_result(program);
    sfumo_type type = source.value->tensor.type == SFUMO_U8 ? SFUMO_S16 : SFUMO_F32;
    bool hides = sf_hides_samples(&program->meaning);
    sf_mixing mixing = sf_start_mixing(program);
    sf_window window = sf_centred_window(program, size, size, SFUMO_BORDER_REPLICATE, 0);
    SF_TRY(sf_emit_separable(program, window, along_rows ? sobel->smooth : sobel->slope,
                             along_rows ? sobel->slope : sobel->smooth, (sf_separable){0},
                             hides ? SFUMO_F32 : type));
    if (hides) {
        SF_TRY(sf_filter_visible(program, mixing, source.meaning.opaque));
        SF_TRY(clear_missing(program, colours, type));
    }
    *slope = program->output;
    sf_resume_from(program, &source);
    return SFUMO_OK;
}

/* Appends a pixel that has the lower and the higher threshold of each run. */
static sfumo_status emit_limits(sf_program *program, const canny *stage) {
    sf_assembler code = {program->heap};
    sf_node node = {SF_EXPRESSION};
    int limits[2];
    for (int i = 0; i < 2; i++) {
        const sf_values *given = &stage->limits[i];
        limits[i] = sf_literal(&code, (float)sf_number_or(given, 0));
        if (given->name) {
            sf_value *value = sf_result_of(program, given->ref)->value;
            char kind = sf_types[value->tensor.type].kind;
            if (sf_elements(&value->tensor) != 1 || kind == 'c')
                return SF_FAIL(SFUMO_BAD_DATA, "--%s takes one number, and %s is %s",
                               i ? "high" : "low", given->name, sf_describe(&value->tensor).text);
            limits[i] =
                sf_assemble(&code, (sf_instruction){SF_OP_ELEMENT, .input = node.input_count});
            node.inputs[node.input_count++] = value;
        }
        limits[i] = sf_apply(&code, SF_OP_MULTIPLY, limits[i],
                             sf_literal(&code, (float)sobels[stage->size].scale), 0);
    }
    int swaps = sf_apply(&code, SF_OP_LESS, limits[1], limits[0], 0);
    int sorted[] = {sf_apply(&code, SF_OP_SELECT, swaps, limits[1], limits[0]),
                    sf_apply(&code, SF_OP_SELECT, swaps, limits[0], limits[1])};
    SF_TRY(sf_finish_expression(&code, sorted, 2, &node.expression));
    sfumo_tensor pixel = {.type = SFUMO_F32, .rank = 3, .shape = {1, 1, 2}};
    return sf_emit_to(program, node, sf_new_value(program, &pixel));
}

static sfumo_status lower(sf_program *program, const void *options) {
    const canny *stage = options;
    const struct sobel *sobel = &sobels[stage->size];
    SF_TRY(sf_require_colours(program));
    const sfumo_tensor *picture = &program->output->tensor;
    double low = sf_number_or(&stage->limits[0], 0), high = sf_number_or(&stage->limits[1], 0);
    sf_labelling labelling = {SF_EDGES,
                              .joins_corners = true,
                              .channels = sf_channels(picture) - (program->meaning.opaque != 0),
                              .squares = stage->l2,
                              .reads_limits = stage->limits[0].name || stage->limits[1].name,
                              .low = SF_MIN(low, high) * sobel->scale,
                              .high = SF_MAX(low, high) * sobel->scale};
    sf_node node = {.input = program->output, .input_count = 1};
    if (picture->type != SFUMO_U8 || stage->size > 3 || sf_hides_samples(&program->meaning))
        for (node.input_count = 0; node.input_count < 2; node.input_count++)
            SF_TRY(emit_slope(program, stage->size, !node.input_count, labelling.channels,
                              &node.inputs[node.input_count]));
    if (labelling.reads_limits) {
        SF_TRY(emit_limits(program, stage));
        node.inputs[node.input_count++] = program->output;
    }
    SF_TRY(sf_emit_labelling(program, node, labelling));
    sf_reset_levels(program);
    return SFUMO_OK;
}

static const sf_option options[] = {
    {"low", "T", "an edge goes on while the gradient is above this", SF_OPTION_VALUES,
     offsetof(canny, limits[0]), .high = FLT_MAX, .takes_name = true},
    {"high", "T", "and somewhere it is above this", SF_OPTION_VALUES, offsetof(canny, limits[1]),
     .high = FLT_MAX, .takes_name = true},
    {"size", "3|5|7", "of the Sobel filter (default: 3)", SF_OPTION_INTEGER, offsetof(canny, size),
     .low = 3, .high = 7},
    {"l2", "", "measure the gradient by its length, not as |dx| + |dy|", SF_OPTION_FLAG,
     .offset = offsetof(canny, l2)},
    SF_ALPHA_OPTION(canny),
    {0},
};

const sf_op sf_op_canny = {
    .name = "canny",
    .summary = "Canny edges, as a mask",
    .options = options,
    .size = sizeof(canny),
    .prepare = prepare,
    .lower = lower,
};
