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

SF_INLINE char *address_of(const sf_place *place, ptrdiff_t x) {
    return place->data + x * place->step;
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

/* Tells the compiler that an operand is there. */
SF_INLINE const char *operand_at(const sf_place *place, ptrdiff_t x) {
    const char *address = address_of(place, x);
    if (!address)
        __builtin_unreachable();
    return address;
}

#define FIRST operand_at(places + op->first, x)
#define SECOND operand_at(places + op->second, x)
#define OPERATION(opcode, position, first, second)                     \
    case SF_OPERATION(opcode, position):                               \
        operate_on(total, opcode, position, first, second, op->shift); \
        break
#define UNARY(opcode) OPERATION(opcode, 0, NULL, NULL)
#define BINARY(opcode)                 \
    OPERATION(opcode, 0, FIRST, NULL); \
    OPERATION(opcode, 1, FIRST, NULL)
#define TERNARY(opcode)                  \
    OPERATION(opcode, 0, FIRST, SECOND); \
    OPERATION(opcode, 1, FIRST, SECOND); \
    OPERATION(opcode, 2, FIRST, SECOND)
#define MOVES(type)                                                         \
    case SF_DO_LOAD + (type): load_round(total, type, FIRST); break;        \
    case SF_DO_STORE + (type):                                              \
        store_round(address_of(places + op->first, x), type, total, false); \
        break;                                                              \
    case SF_DO_STREAM + (type):                                             \
        store_round(address_of(places + op->first, x), type, total, true);  \
        break

static void evaluate(const sf_operation *code, const sf_place *places, int count) {
    enum { ROUND = SF_ROUND_VECTORS * LANES };
    vfloat total[SF_ROUND_VECTORS] = {0};
    ptrdiff_t x = 0;
    for (const sf_operation *op = code;; op++) {
        switch (op->code) {
            MOVES(SFUMO_U8);
            MOVES(SFUMO_U16);
            MOVES(SFUMO_S16);
            MOVES(SFUMO_F32);
            UNARY(SF_OP_SQRT);
            UNARY(SF_OP_FLOOR);
            UNARY(SF_OP_ROUND);
            UNARY(SF_OP_SHIFT_LEFT);
            UNARY(SF_OP_SHIFT_RIGHT);
            UNARY(SF_OP_TO_INT);
            UNARY(SF_OP_TO_FLOAT);
            BINARY(SF_OP_ADD);
            BINARY(SF_OP_SUBTRACT);
            BINARY(SF_OP_MULTIPLY);
            BINARY(SF_OP_DIVIDE);
            BINARY(SF_OP_MIN);
            BINARY(SF_OP_MAX);
            BINARY(SF_OP_LESS);
            BINARY(SF_OP_LESS_EQUAL);
            BINARY(SF_OP_EQUAL);
            BINARY(SF_OP_AND);
            BINARY(SF_OP_OR);
            BINARY(SF_OP_XOR);
            BINARY(SF_OP_ADD_INT);
            TERNARY(SF_OP_FMA);
            TERNARY(SF_OP_SELECT);
        case SF_DO_SQUARE: operate_on(total, SF_OP_MULTIPLY, 0, NULL, NULL, 0); break;
        case SF_DO_NEXT_ROUND:
            if (x + ROUND >= count)
                return;
            x = SF_MIN(x + ROUND, count - ROUND);
            op = code; /* the first operation is only a label */
            break;
        case SF_DO_BEGIN: break;
        default: __builtin_unreachable();
        }
    }
}

#undef FIRST
#undef SECOND
#undef OPERATION
#undef UNARY
#undef BINARY
#undef TERNARY
#undef MOVES
