/* An expression (ir/expression.h), for one pixel or, with REPEATS, for one of its channels.
 *
 * Each of its STEPS is a word of CODE: an opcode, and a byte for each operand. A load or a store
 * has its port and its type in the last two. The TABLE has an entry for each step: see
 * expression.c. */
#include "common.glsl"
#include "ports.glsl"
#include "exact.glsl"

GIVEN(2, REPEATS)
GIVEN(3, STEPS)
LIST_192(GIVEN, 1000, CODE)

const int STORE = 0xff, EACH_CHANNEL = -1;

int item;
ivec3 own;

uint mask(bool condition) {
    return condition ? 0xffffffffu : 0;
}

uint add(bool is_careful, uint a, uint b) {
    if (is_careful)
        return careful_fma(a, ONE, b);
    precise const float sum = moderate(a) + moderate(b);
    return as_bits(sum);
}

uint multiply(bool is_careful, uint a, uint b) {
    if (is_careful)
        return careful_fma(a, b, SIGN);
    precise const float product = moderate(a) * moderate(b);
    return as_bits(product);
}

uint evaluate(bool is_careful, int opcode, uint a, uint b, uint c, int shift) {
    switch (opcode) {
    case SF_OP_ADD:
    case SF_OP_SUBTRACT: return add(is_careful, a, opcode == SF_OP_ADD ? b : b ^ SIGN);
    case SF_OP_MULTIPLY: return multiply(is_careful, a, b);
    case SF_OP_DIVIDE:
        return is_careful ? careful_quotient(a, b)
                          : as_bits(quick_quotient(moderate(a), moderate(b)));
    case SF_OP_FMA: return exact_fma(is_careful, a, b, c);
    case SF_OP_SQRT: return is_careful ? careful_root(a) : as_bits(quick_root(moderate(a)));
    case SF_OP_FLOOR: return as_bits(floor(without_denormal(a))) | (a & SIGN);
    case SF_OP_ROUND: return as_bits(roundEven(as_float(a))) | (a & SIGN);
    case SF_OP_MIN: return is_less(a, b) ? a : b;
    case SF_OP_MAX: return is_less(b, a) ? a : b;
    case SF_OP_LESS: return mask(is_less(a, b));
    case SF_OP_LESS_EQUAL: return mask(are_ordered(a, b) && rank_of(a) <= rank_of(b));
    case SF_OP_EQUAL: return mask(are_ordered(a, b) && rank_of(a) == rank_of(b));
    case SF_OP_SELECT: return a != 0 ? b : c;
    case SF_OP_AND: return a & b;
    case SF_OP_OR: return a | b;
    case SF_OP_XOR: return a ^ b;
    case SF_OP_ADD_INT: return a + b;
    case SF_OP_SHIFT_LEFT: return a << shift;
    case SF_OP_SHIFT_RIGHT: return int(a) >> shift;
    case SF_OP_TO_INT: return int(as_float(a));
    default: return as_bits(float(int(a)));
    }
}

/* `word` is step `i`, and the rest are its operands. */
uint take_step(bool is_careful, int i, int word, uint a, uint b, uint c) {
    const int opcode = word & 0xff, port = word >> 16 & 0xff, type = word >> 24 & 0xff;
    if (opcode > SF_OP_ELEMENT && opcode != STORE)
        return evaluate(is_careful, opcode, a, b, c, port);
    const ivec3 entry = ivec3(READ(uvec4, TABLE + 16 * i));
    if (opcode == SF_OP_CONSTANT)
        return entry.x;
    const int index = entry.x == EACH_CHANNEL ? own.z : entry.x;
    const ivec3 at = opcode != SF_OP_ELEMENT ? ivec3(own.xy, index)
                                             : ivec3(index / entry.z / entry.y,
                                                     index / entry.z % entry.y, index % entry.z);
    if (opcode != STORE)
        return as_bits(read_sample(type, address_in(port, item, at)));
    write_sample(type, address_in(port, item, at), as_float(a));
    return 0;
}

#define OPERAND(word, k) values[min((word) >> 8 * (k)&0xff, STEPS - 1)]
#define OPERANDS(word) OPERAND(word, 1), OPERAND(word, 2), OPERAND(word, 3)

/* The driver's compiler unrolls this loop, which leaves just the arithmetic. */
void run_quickly() {
    int code[] = int[](LIST_192(ELEMENT, 1000, CODE) 0);
    uint values[STEPS];
    REPEAT(i, STEPS)
        values[i] = take_step(false, i, code[i], OPERANDS(code[i]));
}

void run_carefully() {
    uint values[STEPS];
    [[dont_unroll]] for (int i = 0; i < STEPS; i++) {
        const int word = READ(int, TABLE + 16 * i + 12);
        values[i] = take_step(true, i, word, OPERANDS(word));
    }
}

void main() {
    if (!find_own_sample(REPEATS, item, own))
        return;
    run_quickly();
    if (in_doubt)
        run_carefully();
}
