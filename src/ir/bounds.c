#include "ir/bounds.h"

#include <math.h>

typedef union word {
    float real;
    uint32_t bits;
} word;

static sf_value_bounds of_number(float number) {
    return (sf_value_bounds){isfinite(number), number == floorf(number), !number && signbit(number),
                             number, number};
}

static sf_value_bounds either(sf_value_bounds a, sf_value_bounds b) {
    return (sf_value_bounds){a.is_finite && b.is_finite, a.is_whole && b.is_whole,
                             a.may_be_minus_zero || b.may_be_minus_zero, fminf(a.low, b.low),
                             fmaxf(a.high, b.high)};
}

/* Rounding keeps the order, so the extremes of these operations lie at those of their operands. */
static sf_value_bounds of_arithmetic(const sf_instruction *each, const sf_value_bounds *bounds) {
    const sf_opcode opcode = each->opcode;
    const sf_value_bounds operands[] = {bounds[each->a], bounds[each->b], bounds[each->c]};
    sf_value_bounds all = operands[0], found = {0};
    for (int k = 1; k < sf_operand_count(opcode) && k < SF_COUNT(operands); k++)
        all = either(all, operands[k]);
    if (!all.is_finite || (opcode == SF_OP_DIVIDE && !sf_is_never_zero(operands[1])))
        return found;
    for (int corner = 0; corner < 8; corner++) {
        uint32_t ends[3];
        for (int k = 0; k < 3; k++)
            ends[k] = (word){corner >> k & 1 ? operands[k].high : operands[k].low}.bits;
        sf_value_bounds one =
            of_number((word){.bits = sf_evaluate(each, ends[0], ends[1], ends[2])}.real);
        found = corner ? either(found, one) : one;
    }
    const bool adds_or_picks =
        opcode == SF_OP_ADD || opcode == SF_OP_SUBTRACT || opcode >= SF_OP_MIN;
    found.is_whole = opcode == SF_OP_FLOOR || opcode == SF_OP_ROUND ||
                     (all.is_whole && opcode != SF_OP_DIVIDE && opcode != SF_OP_SQRT);
    found.may_be_minus_zero = all.may_be_minus_zero || (all.low < 0 && !adds_or_picks);
    return found;
}

static bool is_comparison(sf_opcode opcode) {
    return opcode >= SF_OP_LESS && opcode <= SF_OP_EQUAL;
}

void sf_find_bounds(const sf_node *node, sf_value_bounds *bounds) {
    const sf_instruction *code = node->expression.code;
    for (int i = 0; i < node->expression.count; i++) {
        const sf_instruction *each = &code[i];
        bounds[i] = (sf_value_bounds){0};
        if (each->opcode == SF_OP_CONSTANT) {
            bounds[i] = of_number((word){.bits = (uint32_t)each->immediate}.real);
        } else if (each->opcode == SF_OP_SAMPLE) {
            const sf_type_info *type = &sf_types[node->inputs[each->input]->tensor.type];
            if (type->kind != 'f')
                bounds[i] = either(of_number((float)type->low), of_number((float)type->high));
        } else if (each->opcode >= SF_OP_ADD && each->opcode <= SF_OP_MAX) {
            bounds[i] = of_arithmetic(each, bounds);
        } else if (each->opcode == SF_OP_SELECT) {
            bounds[i] = either(bounds[each->b], bounds[each->c]);
        } else if (each->opcode == SF_OP_AND && is_comparison(code[each->a].opcode)) {
            bounds[i] = either(bounds[each->b], of_number(0));
        }
    }
}
