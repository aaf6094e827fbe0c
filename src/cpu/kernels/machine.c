/* The machines that run expressions. An accumulator fills most of the vector registers, so an
 * operation costs one dispatch for all of them, and only a value that has to wait is stored. */
#include "cpu/kernels/colours.h"
#include "cpu/kernels/evaluate.h"

/* It also tells the compiler that the operand is there. */
SF_INLINE char *address_of(const sf_place *places, uint32_t offset) {
    char *address = ((const sf_place *)((const char *)places + offset))->round;
    if (!address)
        __builtin_unreachable();
    return address;
}

/* Each of these lists is of EACH(label, code, statement). */
#define FIRST address_of(places, op->first)
#define SECOND address_of(places, op->second)
#define OPERATION(EACH, label, opcode, position, form, first, second)   \
    EACH(opcode##position##label, SF_OPERATION(opcode, position, form), \
         operate_on(lanes, total, opcode, position, form, first, second, op->with))
#define UNARY(EACH, opcode) OPERATION(EACH, plain, opcode, 0, SF_AS_LANES, NULL, NULL)
#define EITHER_WAY(EACH, opcode) OPERATION(EACH, plain, opcode, 0, SF_AS_LANES, FIRST, NULL)
#define BINARY(EACH, opcode) \
    EITHER_WAY(EACH, opcode) OPERATION(EACH, plain, opcode, 1, SF_AS_LANES, FIRST, NULL)
#define TERNARY(EACH, opcode, position, same) \
    OPERATION(EACH, same, opcode, position, SF_AS_LANES + (same), FIRST, SECOND)
#define MIX(EACH, position)                                             \
    EACH(mix##position, SF_OPERATION(SF_OP_MIX, position, SF_AS_LANES), \
         mix_round(lanes, total, position, FIRST, SECOND))
#define STORES(EACH, type)                                                                 \
    EACH(store##type, SF_DO_STORE + (type), store_round(lanes, FIRST, type, total, false)) \
    EACH(stream##type, SF_DO_STREAM + (type), store_round(lanes, FIRST, type, total, true))
#define MOVES(EACH, type) \
    EACH(load##type, SF_DO_LOAD + (type), load_round(lanes, total, type, FIRST)) STORES(EACH, type)
#define SUMS(EACH, form, second)                                  \
    OPERATION(EACH, form, SF_OP_ADD, 0, form, FIRST, second)      \
    OPERATION(EACH, form, SF_OP_SUBTRACT, 0, form, FIRST, second) \
    OPERATION(EACH, form, SF_OP_SUBTRACT, 1, form, FIRST, second)
#define WIDENED(EACH, type) \
    MOVES(EACH, type)       \
    SUMS(EACH, type, NULL) OPERATION(EACH, type, SF_OP_MULTIPLY, 0, type, FIRST, NULL)

#define IN_ALL_LANES(EACH)            \
    UNARY(EACH, SF_OP_TO_INT)         \
    UNARY(EACH, SF_OP_TO_FLOAT)       \
    EITHER_WAY(EACH, SF_OP_ADD)       \
    EITHER_WAY(EACH, SF_OP_MULTIPLY)  \
    EITHER_WAY(EACH, SF_OP_EQUAL)     \
    EITHER_WAY(EACH, SF_OP_AND)       \
    EITHER_WAY(EACH, SF_OP_OR)        \
    EITHER_WAY(EACH, SF_OP_XOR)       \
    BINARY(EACH, SF_OP_SUBTRACT)      \
    BINARY(EACH, SF_OP_LESS)          \
    BINARY(EACH, SF_OP_LESS_EQUAL)    \
    TERNARY(EACH, SF_OP_SELECT, 0, 0) \
    TERNARY(EACH, SF_OP_SELECT, 1, 0) \
    TERNARY(EACH, SF_OP_SELECT, 2, 0) \
    EACH(square, SF_DO_SQUARE,        \
         operate_on(lanes, total, SF_OP_MULTIPLY, 0, SF_AS_LANES, NULL, NULL, op->with))

#define IN_INTEGERS(EACH)              \
    IN_ALL_LANES(EACH)                 \
    EITHER_WAY(EACH, SF_OP_MIN)        \
    EITHER_WAY(EACH, SF_OP_MAX)        \
    EITHER_WAY(EACH, SF_OP_DISTANCE)   \
    EITHER_WAY(EACH, SF_OP_CAPPED_SUM) \
    MIX(EACH, 0)                       \
    MIX(EACH, 1)                       \
    MIX(EACH, 2)                       \
    TERNARY(EACH, SF_OP_WITHIN, 0, 3)  \
    BINARY(EACH, SF_OP_EXCESS)

#define IN_BYTES(EACH) IN_INTEGERS(EACH) MOVES(EACH, SFUMO_U8)

#define IN_WORDS(EACH)                      \
    IN_INTEGERS(EACH)                       \
    WIDENED(EACH, SFUMO_U8)                 \
    WIDENED(EACH, SF_LOOSE_BYTES)           \
    MOVES(EACH, SFUMO_U16)                  \
    MOVES(EACH, SFUMO_S16)                  \
    UNARY(EACH, SF_OP_QUOTIENT)             \
    UNARY(EACH, SF_OP_SCALE)                \
    UNARY(EACH, SF_OP_NEGATE)               \
    UNARY(EACH, SF_OP_SIGNED_ABS)           \
    EITHER_WAY(EACH, SF_OP_SIGNED_DISTANCE) \
    EITHER_WAY(EACH, SF_OP_SIGNED_MIN)      \
    EITHER_WAY(EACH, SF_OP_SIGNED_MAX)      \
    BINARY(EACH, SF_OP_RATIO)               \
    BINARY(EACH, SF_OP_SIGNED_RATIO)        \
    BINARY(EACH, SF_OP_DOT)                 \
    BINARY(EACH, SF_OP_SIGNED_LESS)         \
    BINARY(EACH, SF_OP_SIGNED_LESS_EQUAL)

#define IN_FLOATS(EACH)             \
    IN_ALL_LANES(EACH)              \
    WIDENED(EACH, SFUMO_U8)         \
    WIDENED(EACH, SFUMO_U16)        \
    WIDENED(EACH, SFUMO_S16)        \
    STORES(EACH, SF_AS_HALVES)      \
    MOVES(EACH, SFUMO_F32)          \
    SUMS(EACH, SF_PRODUCT, SECOND)  \
    UNARY(EACH, SF_OP_SQRT)         \
    UNARY(EACH, SF_OP_FLOOR)        \
    UNARY(EACH, SF_OP_ROUND)        \
    UNARY(EACH, SF_OP_SHIFT_LEFT)   \
    UNARY(EACH, SF_OP_SHIFT_RIGHT)  \
    EITHER_WAY(EACH, SF_OP_ADD_INT) \
    BINARY(EACH, SF_OP_DIVIDE)      \
    BINARY(EACH, SF_OP_MIN)         \
    BINARY(EACH, SF_OP_MAX)         \
    TERNARY(EACH, SF_OP_FMA, 0, 0)  \
    TERNARY(EACH, SF_OP_FMA, 0, 1)  \
    TERNARY(EACH, SF_OP_FMA, 0, 2)  \
    TERNARY(EACH, SF_OP_FMA, 0, 3)  \
    TERNARY(EACH, SF_OP_FMA, 2, 0)  \
    TERNARY(EACH, SF_OP_FMA, 2, 1)  \
    TERNARY(EACH, SF_OP_FMA, 2, 2)  \
    TERNARY(EACH, SF_OP_FMA, 2, 3)

/* Each operation jumps to the next by itself: the one jump of a switch has too many targets for a
 * processor to predict. So have these jumps on AMD's cores, unless a branch comes before each. */
#define LABEL(label, number, statement) [number] = &&on_##label,
#define BODY(label, number, statement)                                                  \
    on_##label : (statement);                                                           \
    if (op->keep)                                                                       \
        keep_round(address_of(places, op->keep), total);                                \
    next = labels[(++op)->code];                                                        \
    __asm__ volatile("" : "+r"(next) : "i"(number)); /* or compilers merge the jumps */ \
    goto *next;

#define DEFINE_MACHINE(name, its_lanes, OPERATIONS)                                          \
    static void name(const sf_operation *code, sf_place *places, int moving, int count) {    \
        static const void *const labels[] = {[SF_DO_NEXT_ROUND] = &&end, OPERATIONS(LABEL)}; \
        const sf_lanes lanes = its_lanes;                                                    \
        const int round = SF_ROUND_VECTORS * VECTOR_BYTES >> lanes;                          \
        vfloat total[SF_ROUND_VECTORS] = {0};                                                \
        for (ptrdiff_t x = 0;; x = SF_MIN(x + round, count - round)) {                       \
            for (sf_place *each = places; each < places + moving; each++)                    \
                each->round = each->start + x * each->step;                                  \
            const sf_operation *op = code;                                                   \
            const void *next = labels[op->code];                                             \
            goto *next;                                                                      \
            OPERATIONS(BODY)                                                                 \
        end:                                                                                 \
            if (x + round >= count)                                                          \
                return;                                                                      \
        }                                                                                    \
    }

DEFINE_MACHINE(evaluate_bytes, SF_BYTE_LANES, IN_BYTES)
DEFINE_MACHINE(evaluate_words, SF_WORD_LANES, IN_WORDS)
DEFINE_MACHINE(evaluate_floats, SF_FLOAT_LANES, IN_FLOATS)

/* The last vector overlaps the one before, rather than pass the end. */
SF_INLINE void sweep(char *out, sf_place a, sf_place b, int opcode, sf_immediates with, int count) {
    const ptrdiff_t last = SF_MAX(count - VECTOR_BYTES, 0);
#define SWEEP(x)                                                                              \
    store_floats(out + (x), operate(SF_BYTE_LANES, opcode, load_floats(a.start + (x)*a.step), \
                                    load_floats(b.start + (x)*b.step), floats_of(0), with))
#pragma GCC unroll 4
    for (ptrdiff_t x = 0; x < last; x += VECTOR_BYTES)
        SWEEP(x);
    SWEEP(last);
#undef SWEEP
}

/* A load, one operation and a store would spend more time on their jumps than on the bytes. */
static void evaluate_few_bytes(const sf_operation *code, sf_place *places, int moving, int count) {
    const sf_place *own = places + code[0].first / sizeof *places,
                   *other = places + code[1].first / sizeof *places;
    const bool is_single =
        code[0].code == SF_DO_LOAD + SFUMO_U8 && code[1].code >= SF_DO_ARITHMETIC &&
        code[2].code == SF_DO_STORE + SFUMO_U8 && code[3].code == SF_DO_NEXT_ROUND && !code[1].keep;
#define CASE(opcode, position)                                                           \
    case SF_OPERATION(opcode, position, SF_AS_LANES):                                    \
        sweep(places[code[2].first / sizeof *places].start, *((position) ? other : own), \
              *((position) ? own : other), opcode, code[1].with, count);                 \
        break
#define CASES(opcode) \
    CASE(opcode, 0);  \
    CASE(opcode, 1)
    switch (is_single ? code[1].code : 0) {
        CASES(SF_OP_LESS);
        CASES(SF_OP_LESS_EQUAL);
        CASES(SF_OP_SUBTRACT);
        CASES(SF_OP_EXCESS);
        CASE(SF_OP_MIN, 0);
        CASE(SF_OP_MAX, 0);
        CASE(SF_OP_DISTANCE, 0);
        CASE(SF_OP_CAPPED_SUM, 0);
    default: evaluate_bytes(code, places, moving, count);
    }
#undef CASES
#undef CASE
}

const sf_machine_kernels FOR_ISA(sf_machine_kernels) = {
    {evaluate_few_bytes, evaluate_words, evaluate_floats},
    split,
    merge,
    HAS_BYTE_SHUFFLE ? convert_colours : NULL};
