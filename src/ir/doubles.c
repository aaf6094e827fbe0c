#include "ir/doubles.h"

double sf_call_library(sf_call function, double a, double b) {
    switch (function) {
    case SF_CALL_EXP: return exp(a);
    case SF_CALL_LOG: return log(a);
    case SF_CALL_POW: return pow(a, b);
    case SF_CALL_ATAN2: return atan2(a, b);
    default: return fmod(a, b);
    }
}

/* A plain change of type loses nothing in f32 if that is its only rounding, or if the new type
 * clamps all that f32 would round. */
static bool needs_doubles(sfumo_type from, sfumo_type to, bool is_plain) {
    if (to == SFUMO_F64 || !is_plain)
        return sf_is_wide(from) || sf_is_wide(to);
    return from == SFUMO_F64 ? to != SFUMO_F32 : from == SFUMO_S32 && to == SFUMO_S32;
}

sfumo_status sf_emit_convert(sf_program *program, double scale, double offset, sf_value *output) {
    if (!output)
        return SF_OUT_OF_MEMORY();
    sfumo_type from = program->output->tensor.type, to = output->tensor.type;
    bool is_plain = scale == 1 && !offset;
    sf_node node = {SF_CONVERT, .convert = {(float)scale, (float)offset}};
    if (needs_doubles(from, to, is_plain)) {
        node.doubles = (sf_doubles){true, .delta = offset, .gain = scale};
    } else if (from > SFUMO_F64 || to > SFUMO_F64) {
        sf_assembler code = {program->heap};
        int result = sf_sample(&code, 0, SF_EACH_CHANNEL), gain = sf_literal(&code, scale);
        if (!is_plain)
            result = sf_apply(&code, SF_OP_FMA, result, gain, sf_literal(&code, offset));
        node.kind = SF_EXPRESSION;
        SF_TRY(sf_finish_expression(&code, &result, 1, &node.expression));
    }
    return sf_emit_to(program, node, output);
}

sfumo_status sf_emit_convert_to(sf_program *program, double scale, double offset, sfumo_type type) {
    sfumo_tensor shape = program->output->tensor;
    shape.type = type ? type : shape.type;
    return sf_emit_convert(program, scale, offset, sf_new_value(program, &shape));
}
