#include "stages/no_data.h"

#include <float.h>
#include <math.h>

sfumo_status sf_emit_code(sf_program *program, sf_assembler *code, const int *results,
                          int result_count, sf_value *const *inputs, int input_count, int channels,
                          sfumo_type type) {
    sf_node node = {SF_EXPRESSION};
    for (; node.input_count < input_count; node.input_count++)
        node.inputs[node.input_count] = inputs[node.input_count];
    SF_TRY(sf_finish_expression(code, results, result_count, &node.expression));
    const int64_t *sides = node.input->tensor.shape;
    sfumo_tensor shape = {
        .type = type, .rank = channels ? 3 : 2, .shape = {sides[0], sides[1], channels}};
    return sf_emit_to(program, node, sf_new_value(program, &shape));
}

int sf_is_missing(sf_assembler *code, const sf_meaning *meaning, int sample) {
    if (!isnan(meaning->no_data))
        return sf_apply(code, SF_OP_EQUAL, sample, sf_literal(code, meaning->no_data), 0);
    return sf_apply(code, SF_OP_XOR, sf_apply(code, SF_OP_EQUAL, sample, sample, 0),
                    sf_literal_bits(code, UINT32_MAX), 0);
}

void sf_fit_no_data(sf_meaning *meaning, sfumo_type type) {
    meaning->no_data = type == SFUMO_F16 ? NAN
                       : isnan(meaning->no_data) && !sf_is_float(type)
                           ? sf_types[type].low
                           : sf_representable(type, meaning->no_data);
}

void sf_widen_no_data(sf_meaning *meaning, sfumo_type from, sfumo_type to) {
    if (meaning->has_no_data && to != from && sf_hides_white(to) && meaning->no_data >= 0)
        meaning->no_data = NAN;
}

int sf_mark_missing(sf_assembler *code, const sf_meaning *meaning, sfumo_type type, int missing,
                    int value) {
    double mark = meaning->no_data, step = mark > 0 ? -1 : 1;
    double beside = !sf_is_float(type)  ? mark + step
                    : !mark             ? FLT_MIN
                    : type == SFUMO_F64 ? nextafter(mark, 0)
                                        : nextafterf((float)mark, 0);
    if (!isnan(mark))
        value = sf_apply(code, SF_OP_SELECT,
                         sf_is_missing(code, meaning, sf_round_to(code, type, value)),
                         sf_literal(code, beside), value);
    return sf_apply(code, SF_OP_SELECT, missing, sf_literal(code, mark), value);
}

static sfumo_status check_room_for_mark(sfumo_type type) {
    return type == SFUMO_BOOL
               ? SF_FAIL(SFUMO_BAD_DATA,
                         "bool has no value left to mark the missing samples: give --type u8")
               : SFUMO_OK;
}

sfumo_status sf_carry_no_data(sf_program *program, sf_value *source) {
    const sf_meaning before = program->meaning;
    if (!before.has_no_data)
        return SFUMO_OK;
    const sfumo_tensor *result = &program->output->tensor;
    SF_TRY(check_room_for_mark(result->type));
    sf_fit_no_data(&program->meaning, result->type);
    int channels = sf_channels(result), colours = channels - (before.opaque != 0);
    int source_colours = sf_channels(&source->tensor) - (before.opaque != 0);
    bool is_each = !before.opaque && source_colours == colours;
    int count = is_each ? 1 : channels, results[SF_RGBA_CHANNELS];
    sf_assembler code = {program->heap,
                         sf_is_wide(result->type) || sf_is_wide(source->tensor.type)};
    for (int c = 0; c < count; c++) {
        int channel = is_each ? SF_EACH_CHANNEL : c;
        int missing = sf_is_missing(&code, &before, sf_sample(&code, 1, channel));
        for (int other = 1; source_colours > colours && other < SF_MIN(source_colours, 3); other++)
            missing = sf_apply(&code, SF_OP_OR, missing,
                               sf_is_missing(&code, &before, sf_sample(&code, 1, other)), 0);
        results[c] = sf_sample(&code, 0, channel);
        if (c < colours)
            results[c] =
                sf_mark_missing(&code, &program->meaning, result->type, missing, results[c]);
    }
    return sf_emit_code(program, &code, results, count, (sf_value *[]){program->output, source}, 2,
                        result->rank > 2 ? channels : 0, result->type);
}

enum { NEVER = -1 };

static int either(sf_assembler *code, int a, int b) {
    return a == NEVER || a == b ? b : b == NEVER ? a : sf_apply(code, SF_OP_OR, a, b, 0);
}

/* Whether a sample is compared with its no-data value, or as for NaN, with itself. */
static bool asks_if_missing(sf_assembler *code, const sf_result *inputs, int sample, int other) {
    sf_instruction load = code->code[sample];
    return load.opcode == SF_OP_SAMPLE &&
           (other == sample || other == sf_literal(code, inputs[load.input].meaning.no_data));
}

/* The mask for instruction `at`, from those before it. Only the chosen side of a selection counts.
 */
static int missing_after(sf_assembler *code, const sf_result *inputs, const int *masks, int at) {
    sf_instruction each = code->code[at];
    if (each.opcode == SF_OP_SAMPLE) {
        const sf_result *input = &inputs[each.input];
        bool is_alpha =
            input->meaning.opaque && each.immediate == sf_channels(&input->value->tensor) - 1;
        return input->meaning.has_no_data && !is_alpha ? sf_is_missing(code, &input->meaning, at)
                                                       : NEVER;
    }
    if (each.opcode == SF_OP_EQUAL && (asks_if_missing(code, inputs, each.a, each.b) ||
                                       asks_if_missing(code, inputs, each.b, each.a)))
        return NEVER;
    if (each.opcode == SF_OP_SELECT && masks[each.b] != masks[each.c]) {
        int none = sf_literal_bits(code, 0);
        int chosen =
            sf_apply(code, SF_OP_SELECT, each.a, masks[each.b] == NEVER ? none : masks[each.b],
                     masks[each.c] == NEVER ? none : masks[each.c]);
        return either(code, masks[each.a], chosen);
    }
    int count = sf_operand_count(each.opcode), mask = count ? masks[each.a] : NEVER;
    mask = count > 1 ? either(code, mask, masks[each.b]) : mask;
    return count > 2 ? either(code, mask, masks[each.c]) : mask;
}

sfumo_status sf_spread_no_data(sf_program *program, sf_assembler *code, const sf_result *inputs,
                               int input_count, int *results, int count) {
    const sf_result *first = inputs;
    while (first < inputs + input_count && !first->meaning.has_no_data)
        first++;
    sf_meaning *meaning = &program->meaning;
    meaning->has_no_data = first < inputs + input_count;
    if (!meaning->has_no_data || code->status)
        return code->status;
    sfumo_type type = program->output->tensor.type;
    SF_TRY(check_room_for_mark(type));
    meaning->no_data = first->meaning.no_data;
    sf_widen_no_data(meaning, first->value->tensor.type, type);
    if (!sf_hides_white(type) && !(meaning->no_data > 0)) /* a mask needs its 0 */
        meaning->no_data = sf_types[type].high;
    sf_fit_no_data(meaning, type);
    int written = code->count, *masks = sf_heap_new(program->heap, (size_t)written, sizeof *masks);
    if (!masks)
        return SF_OUT_OF_MEMORY();
    for (int at = 0; at < written; at++)
        masks[at] = missing_after(code, inputs, masks, at);
    for (int c = 0; c < count; c++) {
        int missing = masks[results[c]];
        results[c] = sf_mark_missing(
            code, meaning, type, missing == NEVER ? sf_literal_bits(code, 0) : missing, results[c]);
    }
    return code->status;
}
