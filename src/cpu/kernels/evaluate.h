/* The machine that runs expressions. Its accumulator fills most of the vector registers, so an
 * operation costs one dispatch for all of them, and only a value that has to wait is stored. */
#pragma once

#include "cpu/kernels/pointwise.h"

SF_INLINE vfloat operate(sf_opcode opcode, vfloat a, vfloat b, vfloat c, int shift) {
    switch (opcode) {
    case SF_OP_ADD: return a + b;
    case SF_OP_SUBTRACT: return a - b;
    case SF_OP_MULTIPLY: return a * b;
    case SF_OP_DIVIDE: return a / b;
    case SF_OP_FMA: return fused(a, b, c);
    case SF_OP_SQRT: return square_root(a);
    case SF_OP_FLOOR: return round_down(a);
    case SF_OP_ROUND: return round_to_even(a);
    case SF_OP_MIN: return at_most(a, b);
    case SF_OP_MAX: return at_least(a, b);
    case SF_OP_LESS: return (vfloat)(a < b);
    case SF_OP_LESS_EQUAL: return (vfloat)(a <= b);
    case SF_OP_EQUAL: return (vfloat)(a == b);
    case SF_OP_SELECT: return (vfloat)(((vint)a & (vint)b) | (~(vint)a & (vint)c));
    case SF_OP_AND: return (vfloat)((vint)a & (vint)b);
    case SF_OP_OR: return (vfloat)((vint)a | (vint)b);
    case SF_OP_XOR: return (vfloat)((vint)a ^ (vint)b);
    case SF_OP_ADD_INT: return (vfloat)add_ints((vint)a, (vint)b);
    case SF_OP_SHIFT_LEFT: return (vfloat)((vuint)a << shift);
    case SF_OP_SHIFT_RIGHT: return (vfloat)((vint)a >> shift);
    case SF_OP_TO_INT: return (vfloat)nearest(a);
    default: return to_floats((vint)a);
    }
}

/* The accumulator is operand number `position`; `first` and `second` are the others, in order. */
SF_INLINE void operate_on(vfloat *total, sf_opcode opcode, int position, const char *first,
                          const char *second, int shift) {
    REPEAT(v, SF_ROUND_VECTORS) {
        vfloat own = total[v];
        vfloat p = first ? load_floats(first + v * VECTOR_BYTES) : own;
        vfloat q = second ? load_floats(second + v * VECTOR_BYTES) : own;
        total[v] = held(position == 0   ? operate(opcode, own, p, q, shift)
                        : position == 1 ? operate(opcode, p, own, q, shift)
                                        : operate(opcode, p, q, own, shift));
    }
}

/* The same for two operands, of which the other is converted on its way. */
SF_INLINE void operate_on_integers(vfloat *total, sf_opcode opcode, int position, sfumo_type type,
                                   const char *from) {
    REPEAT(v, SF_ROUND_VECTORS) {
        vfloat own = total[v], other = load_as_floats(type, from, v * LANES);
        total[v] = held(operate(opcode, position ? other : own, position ? own : other, own, 0));
    }
}

/* And of which the other is a product. */
SF_INLINE void operate_on_product(vfloat *total, sf_opcode opcode, int position, const char *first,
                                  const char *second) {
    REPEAT(v, SF_ROUND_VECTORS) {
        vfloat own = total[v], other = load_floats(first + v * VECTOR_BYTES) *
                                       load_floats(second + v * VECTOR_BYTES);
        total[v] = held(operate(opcode, position ? other : own, position ? own : other, own, 0));
    }
}

SF_INLINE void load_round(vfloat *total, sfumo_type type, const char *from) {
    REPEAT(v, SF_ROUND_VECTORS)
        total[v] = held(load_as_floats(type, from, v * LANES));
}

SF_INLINE void store_round(char *to, sfumo_type type, const vfloat *total, bool past_cache) {
    const int merged = type == SFUMO_U8 ? 4 : type == SFUMO_F32 ? 1 : 2;
    REPEAT(v, SF_ROUND_VECTORS / merged) {
        vint packed = type == SFUMO_F32 ? (vint)total[v] : narrowed(type, total + v * merged);
        if (past_cache)
            store_past_cache(to + v * VECTOR_BYTES, packed);
        else
            store_ints(to + v * VECTOR_BYTES, packed);
    }
}

/* It also tells the compiler that the operand is there. */
SF_INLINE char *address_of(const sf_place *place, ptrdiff_t x) {
    char *address = place->data + x * place->step;
    if (!address)
        __builtin_unreachable();
    return address;
}

#define FIRST address_of(places + op->first, x)
#define SECOND address_of(places + op->second, x)
#define OPERATION(opcode, position, first, second)                    \
    EACH(opcode##position, SF_OPERATION(opcode, position, SF_FLOATS), \
         operate_on(total, opcode, position, first, second, op->shift))
#define UNARY(opcode) OPERATION(opcode, 0, NULL, NULL)
#define EITHER_WAY(opcode) OPERATION(opcode, 0, FIRST, NULL)
#define BINARY(opcode) OPERATION(opcode, 0, FIRST, NULL) OPERATION(opcode, 1, FIRST, NULL)
#define TERNARY(opcode, position) OPERATION(opcode, position, FIRST, SECOND)
#define WITH_INTEGERS(opcode, position, type)                          \
    EACH(opcode##position##type, SF_OPERATION(opcode, position, type), \
         operate_on_integers(total, opcode, position, type, FIRST))
#define WITH_PRODUCT(opcode, position)                                          \
    EACH(opcode##position##product, SF_OPERATION(opcode, position, SF_PRODUCT), \
         operate_on_product(total, opcode, position, FIRST, SECOND))
#define MOVES(type)                                                                 \
    EACH(load##type, SF_DO_LOAD + (type), load_round(total, type, FIRST))           \
    EACH(store##type, SF_DO_STORE + (type), store_round(FIRST, type, total, false)) \
    EACH(stream##type, SF_DO_STREAM + (type), store_round(FIRST, type, total, true))
#define INTEGERS(type)                     \
    MOVES(type)                            \
    WITH_INTEGERS(SF_OP_ADD, 0, type)      \
    WITH_INTEGERS(SF_OP_SUBTRACT, 0, type) \
    WITH_INTEGERS(SF_OP_SUBTRACT, 1, type) \
    WITH_INTEGERS(SF_OP_MULTIPLY, 0, type)

/* EACH(label, code, statement), for every operation. */
#define ALL_OPERATIONS              \
    INTEGERS(SFUMO_U8)              \
    INTEGERS(SFUMO_U16)             \
    INTEGERS(SFUMO_S16)             \
    MOVES(SFUMO_F32)                \
    UNARY(SF_OP_SQRT)               \
    UNARY(SF_OP_FLOOR)              \
    UNARY(SF_OP_ROUND)              \
    UNARY(SF_OP_SHIFT_LEFT)         \
    UNARY(SF_OP_SHIFT_RIGHT)        \
    UNARY(SF_OP_TO_INT)             \
    UNARY(SF_OP_TO_FLOAT)           \
    EITHER_WAY(SF_OP_ADD)           \
    EITHER_WAY(SF_OP_MULTIPLY)      \
    EITHER_WAY(SF_OP_EQUAL)         \
    EITHER_WAY(SF_OP_AND)           \
    EITHER_WAY(SF_OP_OR)            \
    EITHER_WAY(SF_OP_XOR)           \
    EITHER_WAY(SF_OP_ADD_INT)       \
    BINARY(SF_OP_SUBTRACT)          \
    BINARY(SF_OP_DIVIDE)            \
    BINARY(SF_OP_MIN)               \
    BINARY(SF_OP_MAX)               \
    BINARY(SF_OP_LESS)              \
    BINARY(SF_OP_LESS_EQUAL)        \
    TERNARY(SF_OP_FMA, 0)           \
    TERNARY(SF_OP_FMA, 2)           \
    TERNARY(SF_OP_SELECT, 0)        \
    TERNARY(SF_OP_SELECT, 1)        \
    TERNARY(SF_OP_SELECT, 2)        \
    WITH_PRODUCT(SF_OP_ADD, 0)      \
    WITH_PRODUCT(SF_OP_SUBTRACT, 0) \
    WITH_PRODUCT(SF_OP_SUBTRACT, 1) \
    EACH(square, SF_DO_SQUARE, operate_on(total, SF_OP_MULTIPLY, 0, NULL, NULL, 0))

/* Each operation jumps to the next by itself. The one jump of a switch has too many targets for a
 * processor to predict, which doubles the time. */
static void evaluate(const sf_operation *code, const sf_place *places, int count) {
    enum { ROUND = SF_ROUND_VECTORS * LANES };
#define EACH(label, number, statement) [number] = &&on_##label,
    static const void *const labels[] = {[SF_DO_NEXT_ROUND] = &&next_round, ALL_OPERATIONS};
#undef EACH
    vfloat total[SF_ROUND_VECTORS] = {0};
    ptrdiff_t x = 0;
    const sf_operation *op = code;
    goto *labels[op->code];
#define EACH(label, number, statement) \
    on_##label : (statement);          \
    goto *labels[(++op)->code];
    ALL_OPERATIONS
#undef EACH
next_round:
    if (x + ROUND >= count)
        return;
    x = SF_MIN(x + ROUND, count - ROUND);
    op = code;
    goto *labels[op->code];
}

#undef FIRST
#undef SECOND
#undef OPERATION
#undef UNARY
#undef BINARY
#undef TERNARY
#undef EITHER_WAY
#undef WITH_INTEGERS
#undef WITH_PRODUCT
#undef MOVES
#undef INTEGERS
#undef ALL_OPERATIONS
