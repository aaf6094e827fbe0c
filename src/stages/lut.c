/* lut: a table of numbers, or one that each run brings, applied to a picture's colours. */
#include <math.h>

#include "ir/lookup.h"
#include "stages/no_data.h"
#include "stages/reduction.h"

enum { MOST_NUMBERS = 65536 * SF_RGBA_CHANNELS };

typedef struct lut {
    sf_values table;
    sfumo_type type;
    sfumo_alpha alpha;
} lut;

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    const lut *asked = options;
    if (!sf_is_given(&asked->table))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give --table, such as --table @curve.csv");
    return SFUMO_OK;
}

static sfumo_status read_numbers(sf_program *program, const lut *asked, sf_lookup *lookup) {
    const sfumo_kernel *numbers = &asked->table.numbers;
    sfumo_type type = asked->type ? asked->type : program->output->tensor.type;
    sfumo_tensor *table = &lookup->table;
    *table = sf_packed(
        &(sfumo_tensor){.type = type, .rank = 2, .shape = {numbers->height, numbers->width}});
    if (!(table->data = sf_heap_new(program->heap, (size_t)sf_packed_size(table), 1)))
        return SF_OUT_OF_MEMORY();
    bool has_fractions = false, passes_one = false;
    for (int64_t i = 0; i < sf_elements(table); i++) {
        double entry = numbers->taps[i];
        if (!sf_is_float(type) && sf_representable(type, entry) != rint(entry))
            return SF_FAIL(SFUMO_BAD_DATA, "the table's %.9g does not fit %s: give a wider --type",
                           entry, sf_types[type].name);
        has_fractions |= entry != rint(entry);
        passes_one |= fabs(entry) > 1;
        sf_store(type, (char *)table->data + i * sf_size_of(type), entry);
    }
    if (has_fractions && !passes_one && !asked->type)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "the table's fractions would all round to 0 or 1 in %s: give --type f32",
                       sf_types[type].name);
    return SFUMO_OK;
}

/* Leaves out a table's axes of length 1. What remains must be levels, or levels x channels. */
static sfumo_status squeeze(const sf_program *program, const sfumo_tensor *given, sf_value *view) {
    const sfumo_tensor *picture = &program->output->tensor;
    sfumo_tensor *table = &view->tensor;
    *table = *given;
    table->rank = 0;
    for (int axis = 0; axis < given->rank; axis++) {
        if (given->shape[axis] == 1)
            continue;
        view->slice.axis[table->rank] = axis;
        view->slice.step[table->rank] = 1;
        table->strides[table->rank] = given->strides[axis];
        table->shape[table->rank++] = given->shape[axis];
    }
    int levels = sf_levels_of(picture->type), colours = sf_count_colours(program);
    if (table->rank < 1 || table->rank > 2 || table->shape[0] != levels ||
        (table->rank == 2 && table->shape[1] != colours))
        return SF_FAIL(SFUMO_BAD_DATA,
                       "the table is %s, but %s needs %d entries, or %d rows with one for each "
                       "colour, of which the picture has %d",
                       sf_describe(given).text, sf_types[picture->type].name, levels, levels,
                       colours);
    return SFUMO_OK;
}

static sfumo_status find_table(sf_program *program, const lut *asked, sf_node *node) {
    sf_lookup *lookup = sf_heap_new(program->heap, 1, sizeof *lookup);
    sf_value *view = node->inputs[1] = sf_heap_new(program->heap, 1, sizeof *view);
    if (!(node->lookup = lookup) || !view)
        return SF_OUT_OF_MEMORY();
    if (asked->table.name) {
        node->input_count = 2;
        view->parent = sf_result_of(program, asked->table.ref)->value;
        sfumo_type type = view->parent->tensor.type;
        if (type > SFUMO_F64 &&
            (asked->type || program->meaning.opaque || program->meaning.has_no_data))
            return SF_FAIL(SFUMO_BAD_DATA,
                           "with --type, alpha or missing samples, the table is u8, u16, s16, f32 "
                           "or f64, not %s",
                           sf_types[type].name);
        return squeeze(program, &view->parent->tensor, view);
    }
    SF_TRY(read_numbers(program, asked, lookup));
    SF_TRY(squeeze(program, &lookup->table, view));
    lookup->table = view->tensor;
    return SFUMO_OK;
}

/* One table for all also takes alpha along, which is quicker than a view without it. */
static sfumo_status emit_lookup(sf_program *program, const lut *asked) {
    sf_value *input = program->output;
    sf_node node = {SF_LOOKUP, .input_count = 1};
    SF_TRY(find_table(program, asked, &node));
    const sfumo_tensor *table = &node.inputs[1]->tensor;
    sfumo_tensor shape = input->tensor;
    shape.type = table->type;
    int channels = table->rank > 1 ? sf_count_colours(program) : sf_channels(&shape);
    sf_value *result = sf_new_value(program, &shape);
    if (!result || !(node.input = sf_channel_view(program, input, 0, channels)))
        return SF_OUT_OF_MEMORY();
    SF_TRY(sf_emit_to(program, node, sf_channel_view(program, result, 0, channels)));
    program->output = result;
    sfumo_type type = asked->type ? asked->type : shape.type;
    if (type == SFUMO_F64 && (program->meaning.opaque || program->meaning.has_no_data))
        type = SFUMO_F32; /* in which those are carried over */
    return type == shape.type
               ? SFUMO_OK
               : sf_emit(program, (sf_node){SF_CONVERT, .convert = {1, -0.0f}}, type);
}

static sfumo_status lower(sf_program *program, const void *options) {
    SF_TRY(sf_require_levels(program, "takes"));
    sf_value *input = program->output;
    SF_TRY(emit_lookup(program, options));
    sfumo_type type = program->output->tensor.type;
    double white = fmax(sf_natural_white(type), 1);
    if (type != input->tensor.type) {
        program->tones = (sf_tones){.contrast = white, .depth = 1, .gain = 1};
        program->tones.is_guess = sf_hides_white(type);
        sf_set_levels(program, 0, white, type == SFUMO_U8 || type == SFUMO_U16);
    }
    SF_TRY(sf_carry_alpha(program, input,
                          type == input->tensor.type ? program->meaning.opaque : white));
    return sf_carry_no_data(program, input);
}

static const sf_option options[] = {
    {"table", "T", "an entry for each level, or a row with one for each colour; @FILE or a name",
     SF_OPTION_VALUES, offsetof(lut, table), .most = MOST_NUMBERS, .takes_name = true},
    SF_TYPE_OPTION(lut, "the input's, or a named table's"),
    SF_ALPHA_OPTION(lut),
    {0},
};

const sf_op sf_op_lut = {
    .name = "lut",
    .summary = "replace each sample by its entry in a table",
    .options = options,
    .size = sizeof(lut),
    .prepare = prepare,
    .lower = lower,
};
