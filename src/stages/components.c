/* components: a label for each set of connected pixels, or a table of their statistics. */
#include <limits.h>

#include "stages/labelling.h"
#include "stages/no_data.h"

/* By default a table has room for any picture, up to so many rows in a whole batch. */
enum { DEFAULT_ROWS = 1 << 24, LEAST_DEFAULT_ROWS = 1 << 14 };

typedef struct components {
    int connectivity;
    bool stats;
    int max;
} components;

sfumo_status sf_emit_labelling(sf_program *program, sf_node node, sf_labelling labelling) {
    static const sfumo_type types[] = {
        [SF_LABELS] = SFUMO_S32, [SF_MEASURES] = SFUMO_F64, [SF_EDGES] = SFUMO_U8};
    const sfumo_tensor *picture = &node.input->tensor;
    if (picture->shape[0] * picture->shape[1] > INT32_MAX)
        return SF_FAIL(SFUMO_BAD_DATA, "%s has 2^31 pixels or more: take it in parts, with slice",
                       sf_describe(picture).text);
    node.kind = labelling.result == SF_MEASURES ? SF_LABEL_STATS : SF_LABEL;
    if (!(node.labelling = sf_heap_copy(program->heap, &labelling, sizeof labelling)))
        return SF_OUT_OF_MEMORY();
    program->meaning = (sf_meaning){.is_coded = true};
    return sf_emit(program, node, types[labelling.result]);
}

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    components *stage = options;
    stage->connectivity = stage->connectivity ? stage->connectivity : 8;
    if (stage->connectivity != 4 && stage->connectivity != 8)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--connectivity is 4 or 8, not %d", stage->connectivity);
    if (stage->max && !stage->stats)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--max needs --stats");
    return SFUMO_OK;
}

/* Makes the latest result a mask, in bytes, of the samples that are neither 0, NaN nor hidden. */
static sfumo_status emit_mask(sf_program *program) {
    const sf_meaning *meaning = &program->meaning;
    sf_value *picture = program->output;
    int colours = sf_channels(&picture->tensor) - (meaning->opaque != 0);
    if (colours > 1)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "takes a mask of one channel, not %d: make one first, as with "
                       "'gray | threshold --method otsu', or inrange",
                       colours);
    if (sf_size_of(picture->tensor.type) == 1 && !meaning->opaque && !meaning->has_no_data)
        return SFUMO_OK;
    sf_assembler code = {program->heap, .in_doubles = picture->tensor.type == SFUMO_F64};
    int zero = sf_literal(&code, 0), sample = sf_sample(&code, 0, 0);
    int size = sf_apply(&code, SF_OP_AND, sample, sf_literal_bits(&code, INT32_MAX), 0);
    int set = sf_apply(&code, SF_OP_AND, sf_apply(&code, SF_OP_LESS, zero, size, 0),
                       sf_literal(&code, 1), 0);
    if (meaning->has_no_data)
        set = sf_apply(&code, SF_OP_SELECT, sf_is_missing(&code, meaning, sample), zero, set);
    if (meaning->opaque)
        set = sf_apply(&code, SF_OP_AND,
                       sf_apply(&code, SF_OP_LESS, zero, sf_sample(&code, 0, 1), 0), set, 0);
    return sf_emit_code(program, &code, &set, 1, &picture, 1, 0, SFUMO_U8);
}

static int64_t capacity_for(const sf_program *program, const components *stage) {
    const int64_t *sides = program->output->tensor.shape;
    int64_t most = stage->connectivity == 4 ? sf_ceil_div(sides[0] * sides[1], 2)
                                            : sf_ceil_div(sides[0], 2) * sf_ceil_div(sides[1], 2);
    int64_t allowed = SF_MAX(DEFAULT_ROWS / program->batch, LEAST_DEFAULT_ROWS);
    return SF_MIN(most, stage->max ? stage->max : allowed);
}

static sfumo_status lower(sf_program *program, const void *options) {
    const components *stage = options;
    SF_TRY(emit_mask(program));
    const sfumo_tensor *mask = &program->output->tensor;
    if (stage->stats &&
        (double)sf_elements(mask) * SF_MAX(sf_width(mask), sf_height(mask)) > 0x1p54)
        return SF_FAIL(SFUMO_BAD_DATA, "%s is too long for exact centres: take it in parts",
                       sf_describe(mask).text);
    sf_labelling labelling = {stage->stats ? SF_MEASURES : SF_LABELS, stage->connectivity == 8,
                              stage->stats ? capacity_for(program, stage) : 0};
    SF_TRY(sf_emit_labelling(program, (sf_node){.input = program->output, .input_count = 1},
                             labelling));
    program->placement.lost |= stage->stats;
    program->tones = (sf_tones){.white = 1, .contrast = 1, .is_guess = true, .depth = 1, .gain = 1};
    return SFUMO_OK;
}

static sf_table table(const void *options, int port) {
    (void)port;
    if (!((const components *)options)->stats)
        return (sf_table){0};
    return (sf_table){SF_TABLE_OF_FINDS, "x,y,width,height,area,cx,cy", .row_name = "label",
                      .first_row = 1};
}

static const sf_option options[] = {
    {"connectivity", "4|8", "with 4, pixels that touch at a corner are apart (default: 8)",
     SF_OPTION_INTEGER, offsetof(components, connectivity), .low = 4, .high = 8},
    {"stats", "", "give a table of boxes, areas and centres, instead of the labels", SF_OPTION_FLAG,
     .offset = offsetof(components, stats)},
    {"max", "N", "the rows to plan for; more components are an error (default: up to 16777216)",
     SF_OPTION_INTEGER, offsetof(components, max), .low = 1, .high = INT_MAX},
    {0},
};

const sf_op sf_op_components = {
    .name = "components",
    .summary = "label a mask's connected components, or measure them",
    .options = options,
    .size = sizeof(components),
    .further_types = SF_TYPE_BIT(F64) | SF_TYPE_BIT(F16) | SF_TYPE_BIT(S32) | SF_TYPE_BIT(BOOL),
    .prepare = prepare,
    .lower = lower,
    .table = table,
};
