#include "ir/expression.h"

#include <math.h>
#include <string.h>

#include "ir/doubles.h"

int sf_operand_count(sf_opcode opcode) {
    switch (opcode) {
    case SF_OP_CONSTANT:
    case SF_OP_SAMPLE:
    case SF_OP_ELEMENT: return 0;
    case SF_OP_SQRT:
    case SF_OP_FLOOR:
    case SF_OP_ROUND:
    case SF_OP_SHIFT_LEFT:
    case SF_OP_SHIFT_RIGHT:
    case SF_OP_TO_INT:
    case SF_OP_TO_FLOAT: return 1;
    case SF_OP_FMA:
    case SF_OP_SELECT: return 3;
    default: return 2;
    }
}

typedef union word {
    uint32_t bits;
    float real;
} word;

static uint32_t bits_of(float real) {
    return (word){.real = real}.bits;
}

uint32_t sf_evaluate(const sf_instruction *instruction, uint32_t a, uint32_t b, uint32_t c) {
    float x = (word){a}.real, y = (word){b}.real, z = (word){c}.real;
    switch (instruction->opcode) {
    case SF_OP_ADD: return bits_of(x + y);
    case SF_OP_SUBTRACT: return bits_of(x - y);
    case SF_OP_MULTIPLY: return bits_of(x * y);
    case SF_OP_DIVIDE: return bits_of(x / y);
    case SF_OP_FMA: return bits_of(fmaf(x, y, z));
    case SF_OP_SQRT: return bits_of(sqrtf(x));
    case SF_OP_FLOOR: return bits_of(floorf(x));
    case SF_OP_ROUND: return bits_of(rintf(x));
    case SF_OP_MIN: return x < y ? a : b;
    case SF_OP_MAX: return x > y ? a : b;
    case SF_OP_LESS: return x < y ? UINT32_MAX : 0;
    case SF_OP_LESS_EQUAL: return x <= y ? UINT32_MAX : 0;
    case SF_OP_EQUAL: return x == y ? UINT32_MAX : 0;
    case SF_OP_SELECT: return a ? b : c;
    case SF_OP_AND: return a & b;
    case SF_OP_OR: return a | b;
    case SF_OP_XOR: return a ^ b;
    case SF_OP_ADD_INT: return a + b;
    case SF_OP_SHIFT_LEFT: return a << instruction->immediate;
    case SF_OP_SHIFT_RIGHT: return (uint32_t)((int32_t)a >> instruction->immediate);
    case SF_OP_TO_INT: return (uint32_t)(int32_t)x;
    case SF_OP_TO_FLOAT: return bits_of((float)(int32_t)a);
    default: return (uint32_t)instruction->immediate;
    }
}

static sf_instruction folded(const sf_assembler *assembler, sf_instruction instruction) {
    const int operands[] = {instruction.a, instruction.b, instruction.c};
    uint32_t values[3] = {0};
    int count = sf_operand_count(instruction.opcode);
    for (int i = 0; i < SF_COUNT(operands) && i < count; i++) {
        if (assembler->code[operands[i]].opcode != SF_OP_CONSTANT)
            return instruction;
        values[i] = (uint32_t)assembler->code[operands[i]].immediate;
    }
    if (!count)
        return instruction;
    return (sf_instruction){SF_OP_CONSTANT, .immediate = (int32_t)sf_evaluate(
                                                &instruction, values[0], values[1], values[2])};
}

static bool has_bits(const sf_instruction *code, int value, int32_t bits) {
    return code[value].opcode == SF_OP_CONSTANT && code[value].immediate == bits;
}

/* The earlier value that an operation on bits merely repeats, or -1. */
static int repeated_value(const sf_instruction *code, sf_instruction each) {
    if (each.opcode == SF_OP_SELECT)
        return has_bits(code, each.a, 0) ? each.c : has_bits(code, each.a, -1) ? each.b : -1;
    if (each.opcode != SF_OP_AND && each.opcode != SF_OP_OR && each.opcode != SF_OP_XOR)
        return -1;
    int32_t neutral = each.opcode == SF_OP_AND ? -1 : 0;
    if (has_bits(code, each.b, neutral) || (neutral && has_bits(code, each.a, 0)))
        return each.a;
    return has_bits(code, each.a, neutral) || (neutral && has_bits(code, each.b, 0)) ? each.b : -1;
}

static sf_instruction without_negation(const sf_instruction *code, sf_instruction each) {
    if (each.opcode == SF_OP_SELECT && code[each.a].opcode == SF_OP_XOR &&
        has_bits(code, code[each.a].b, -1))
        return (sf_instruction){SF_OP_SELECT, code[each.a].a, each.c, each.b};
    return each;
}

static uint16_t *slot_for(sf_assembler *assembler, const sf_instruction *instruction) {
    for (uint64_t at = sf_hash(SF_HASH_SEED, instruction, sizeof *instruction) >> 32;; at++) {
        uint16_t *slot = &assembler->known[at % SF_COUNT(assembler->known)];
        if (!*slot || !memcmp(&assembler->code[*slot - 1], instruction, sizeof *instruction))
            return slot;
    }
}

int sf_assemble(sf_assembler *assembler, sf_instruction instruction) {
    if (assembler->status)
        return 0;
    if (!assembler->in_doubles) {
        instruction = without_negation(assembler->code, folded(assembler, instruction));
        int repeated = repeated_value(assembler->code, instruction);
        if (repeated >= 0)
            return repeated;
    }
    uint16_t *slot = slot_for(assembler, &instruction);
    if (*slot)
        return *slot - 1;
    sf_instruction *code =
        sf_heap_grow(assembler->heap, assembler->code, assembler->count, sizeof *code);
    if (!code || assembler->count == SF_MAX_INSTRUCTIONS) {
        assembler->status =
            code ? SF_FAIL(SFUMO_BAD_ARGUMENT, "an expression has at most %d operations",
                           SF_MAX_INSTRUCTIONS)
                 : SF_OUT_OF_MEMORY();
        return 0;
    }
    assembler->code = code;
    code[assembler->count] = instruction;
    *slot = (uint16_t)++assembler->count;
    return *slot - 1;
}

static int constant(sf_assembler *assembler, uint64_t bits) {
    return sf_assemble(assembler, (sf_instruction){SF_OP_CONSTANT, .input = (int32_t)(bits >> 32),
                                                   .immediate = (int32_t)bits});
}

int sf_literal_bits(sf_assembler *assembler, uint32_t bits) {
    return constant(assembler, assembler->in_doubles ? (uint64_t)bits << 32 | -(bits & 1) : bits);
}

int sf_literal(sf_assembler *assembler, double value) {
    return constant(assembler,
                    assembler->in_doubles ? sf_bits_of_double(value) : bits_of((float)value));
}

double sf_constant_of(const sf_assembler *assembler, int value) {
    if (assembler->status || assembler->code[value].opcode != SF_OP_CONSTANT)
        return NAN;
    sf_double_word bits = sf_double_constant(&assembler->code[value]);
    return assembler->in_doubles ? bits.real : (word){(uint32_t)bits.bits}.real;
}

/* Adding 0 turns -0 into 0, which is all that an integer can hold. */
int sf_round_to(sf_assembler *assembler, sfumo_type type, int value) {
    if (sf_is_float(type))
        return value;
    int zero = sf_literal(assembler, 0), low = sf_literal(assembler, sf_types[type].low),
        high = sf_literal(assembler, sf_types[type].high);
    if (low != zero) /* or else the maximum turns NaN into 0 */
        value = sf_apply(assembler, SF_OP_SELECT, sf_apply(assembler, SF_OP_EQUAL, value, value, 0),
                         value, zero);
    value = sf_apply(assembler, SF_OP_MIN, sf_apply(assembler, SF_OP_MAX, value, low, 0), high, 0);
    value = sf_apply(assembler, SF_OP_ROUND, value, 0, 0);
    return low == zero ? value : sf_apply(assembler, SF_OP_ADD, value, zero, 0);
}

sfumo_status sf_finish_expression(sf_assembler *assembler, const int *results, int count,
                                  sf_expression *expression) {
    SF_TRY(assembler->status);
    sf_instruction *code = sf_heap_new(assembler->heap, (size_t)assembler->count, sizeof *code);
    int *moved =
        sf_heap_new(assembler->heap, (size_t)assembler->count + (size_t)count, sizeof *moved);
    if (!code || !moved)
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i < count; i++)
        moved[results[i]] = true;
    for (int i = assembler->count; i--;) {
        const sf_instruction *each = &assembler->code[i];
        const int operands[] = {each->a, each->b, each->c};
        for (int k = 0; moved[i] && k < SF_COUNT(operands); k++)
            moved[operands[k]] |= k < sf_operand_count(each->opcode);
    }
    int kept = 0, *new_results = moved + assembler->count;
    for (int i = 0; i < assembler->count; i++) {
        if (!moved[i])
            continue;
        sf_instruction *each = &code[moved[i] = kept++];
        *each = assembler->code[i];
        each->a = moved[each->a]; /* an unused operand stays 0 */
        each->b = moved[each->b];
        each->c = moved[each->c];
    }
    for (int i = 0; i < count; i++)
        new_results[i] = moved[results[i]];
    *expression = (sf_expression){code, kept, new_results, count, assembler->in_doubles};
    return SFUMO_OK;
}
