/* Nodes that compute in f64: maps, expressions, separable and dense filters, and resamplings. Each
 * takes the operations of its kind in the same order, on numbers that were never rounded to f32.
 * It reads and writes every type that an expression does. Only the host runs such a node. */
#pragma once

#include <math.h>

#include "ir/program.h"

static inline bool sf_in_doubles(const sf_node *node) {
    return node->kind == SF_EXPRESSION ? node->expression.in_doubles : node->doubles.are_used;
}

/* Whether a filter from the latest result to `type` computes in f64. */
static inline bool sf_filters_in_doubles(const sf_program *program, sfumo_type type) {
    return sf_is_wide(program->output->tensor.type) || type == SFUMO_F64;
}

/* The type of such a filter's values before they are rounded. */
static inline sfumo_type sf_working_type(const sf_program *program, sfumo_type type) {
    return sf_filters_in_doubles(program, type) ? SFUMO_F64 : SFUMO_F32;
}

/* Appends fma(x, scale, offset) from the latest result to `output`; NULL is out of memory. It
 * computes in f64 where f32 could change the result of a wide type. */
sfumo_status sf_emit_convert(sf_program *program, double scale, double offset, sf_value *output);

/* The same, for a new value of `type`. */
sfumo_status sf_emit_convert_to(sf_program *program, double scale, double offset, sfumo_type type);

/* ---- Expressions ---- */

/* What SF_OP_CALL takes from the C library, by its `immediate`. The first two ignore `b`. */
typedef enum sf_call { SF_CALL_EXP, SF_CALL_LOG, SF_CALL_POW, SF_CALL_ATAN2, SF_CALL_FMOD } sf_call;

typedef union sf_double_word {
    uint64_t bits;
    double real;
} sf_double_word;

/* A constant has its upper half in `input`. */
static inline sf_double_word sf_double_constant(const sf_instruction *constant) {
    return (sf_double_word){(uint64_t)constant->input << 32 | (uint32_t)constant->immediate};
}

SF_INLINE uint64_t sf_bits_of_double(double real) {
    return (sf_double_word){.real = real}.bits;
}

double sf_call_library(sf_call function, double a, double b);

/* As sf_evaluate(), with f64 for f32 and i64 for i32. Shifts and sums of integers serve only the
 * functions that SF_OP_CALL replaces, so they are left out. */
SF_INLINE uint64_t sf_evaluate_doubles(sf_opcode opcode, int immediate, uint64_t a, uint64_t b,
                                       uint64_t c) {
    double x = (sf_double_word){a}.real, y = (sf_double_word){b}.real, z = (sf_double_word){c}.real;
    switch (opcode) {
    case SF_OP_ADD: return sf_bits_of_double(x + y);
    case SF_OP_SUBTRACT: return sf_bits_of_double(x - y);
    case SF_OP_MULTIPLY: return sf_bits_of_double(x * y);
    case SF_OP_DIVIDE: return sf_bits_of_double(x / y);
    case SF_OP_FMA: return sf_bits_of_double(fma(x, y, z));
    case SF_OP_SQRT: return sf_bits_of_double(sqrt(x));
    case SF_OP_FLOOR: return sf_bits_of_double(floor(x));
    case SF_OP_ROUND: return sf_bits_of_double(rint(x));
    case SF_OP_MIN: return x < y ? a : b;
    case SF_OP_MAX: return x > y ? a : b;
    case SF_OP_LESS: return x < y ? UINT64_MAX : 0;
    case SF_OP_LESS_EQUAL: return x <= y ? UINT64_MAX : 0;
    case SF_OP_EQUAL: return x == y ? UINT64_MAX : 0;
    case SF_OP_SELECT: return (a & b) | (~a & c);
    case SF_OP_AND: return a & b;
    case SF_OP_OR: return a | b;
    case SF_OP_XOR: return a ^ b;
    case SF_OP_TO_INT: return (uint64_t)(int64_t)x;
    case SF_OP_TO_FLOAT: return sf_bits_of_double((double)(int64_t)a);
    default: return sf_bits_of_double(sf_call_library((sf_call)immediate, x, y));
    }
}
