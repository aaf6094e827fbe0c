/* An expression: arithmetic on the samples at one position, as a short straight-line bytecode.
 *
 * Each instruction gives one 32-bit value, which later ones name by its index. The operations are
 * few, and each has exactly one result, so every device gives the same bytes. All else, such as
 * exp(), is built from them. */
#pragma once

#include "base/memory.h"

enum { SF_MAX_INSTRUCTIONS = 2048, SF_EACH_CHANNEL = -1 };

typedef enum sf_opcode {
    SF_OP_CONSTANT, /* the bits of `immediate` */

    /* As f32, from the node's `input`. `immediate` is the index, or SF_EACH_CHANNEL. */
    SF_OP_SAMPLE,  /* a channel of a picture that is as large as the result */
    SF_OP_ELEMENT, /* an element, in row-major order, of a small tensor: the same at every position
                    */

    /* On f32, correctly rounded. */
    SF_OP_ADD,
    SF_OP_SUBTRACT,
    SF_OP_MULTIPLY,
    SF_OP_DIVIDE,
    SF_OP_FMA, /* a * b + c */
    SF_OP_SQRT,
    SF_OP_FLOOR,
    SF_OP_ROUND, /* ties to even */
    SF_OP_MIN,   /* a < b ? a : b */
    SF_OP_MAX,   /* a > b ? a : b */

    /* From f32 to a mask of all ones or all zeros. */
    SF_OP_LESS,
    SF_OP_LESS_EQUAL,
    SF_OP_EQUAL,
    SF_OP_SELECT, /* a ? b : c, where a is a mask */

    /* On i32, or on the bits of anything. */
    SF_OP_AND,
    SF_OP_OR,
    SF_OP_XOR,
    SF_OP_ADD_INT,     /* wraps */
    SF_OP_SHIFT_LEFT,  /* by `immediate` */
    SF_OP_SHIFT_RIGHT, /* by `immediate`, keeping the sign */
    SF_OP_TO_INT,      /* of a whole number that fits; never give it another */
    SF_OP_TO_FLOAT,

    SF_OP_CALL, /* only in f64: see doubles.h */
} sf_opcode;

typedef struct sf_instruction {
    sf_opcode opcode;
    int a, b, c; /* earlier instructions; 0 where unused */
    int input;
    int32_t immediate;
} sf_instruction;

/* What the code does to a picture of three channels of bytes, for a backend that has a quicker way
 * to the same result. */
typedef enum sf_shortcut_kind {
    SF_NO_SHORTCUT,
    SF_BYTES_AS_THEY_ARE,
    SF_BYTES_TO_HSV,
    SF_BYTES_TO_HLS,
    SF_BYTES_TO_LAB,
    SF_BYTES_TO_YCRCB,
    SF_BYTES_TO_MASK, /* of any channels. Its level is the second input, if there is one */
} sf_shortcut_kind;

typedef struct sf_shortcut {
    sf_shortcut_kind kind;
    bool reverses; /* the channels first */
    float level;
    uint8_t above, below; /* what a mask has above its level, and at or below it */
} sf_shortcut;

/* The results are f32, and are stored as any node's are. Either there is one for each channel and
 * no SF_EACH_CHANNEL; or there is one, and the code runs again for each channel. */
typedef struct sf_expression {
    const sf_instruction *code;
    int count;
    const int *results;
    int result_count;
    bool in_doubles; /* its values have 64 bits, and are f64 where others are f32 */
    sf_shortcut shortcut;
} sf_expression;

int sf_operand_count(sf_opcode opcode);

/* The one definition of each operation but the loads, on the bits of its operands. */
uint32_t sf_evaluate(const sf_instruction *instruction, uint32_t a, uint32_t b, uint32_t c);

/* Start from {heap}. A failure sticks, so one check at the end is enough. */
typedef struct sf_assembler {
    sf_heap *heap;
    bool in_doubles; /* such code is not folded */
    sf_instruction *code;
    int count;
    sfumo_status status;
    uint16_t known[2 * SF_MAX_INSTRUCTIONS]; /* a hash table of indices plus 1 */
} sf_assembler;

/* Returns the index of its value. Constants are folded, and nothing is computed twice. */
int sf_assemble(sf_assembler *assembler, sf_instruction instruction);

static inline int sf_apply(sf_assembler *assembler, sf_opcode opcode, int a, int b, int c) {
    return sf_assemble(assembler, (sf_instruction){opcode, a, b, c});
}

/* In f64 the lowest bit is repeated below them, which keeps a mask a mask, and a sign a sign. */
int sf_literal_bits(sf_assembler *assembler, uint32_t bits);

int sf_literal(sf_assembler *assembler, double value);

/* The number that a value always is, or NaN. */
double sf_constant_of(const sf_assembler *assembler, int value);

static inline int sf_sample(sf_assembler *assembler, int input, int channel) {
    return sf_assemble(assembler,
                       (sf_instruction){SF_OP_SAMPLE, .input = input, .immediate = channel});
}

/* What a sample of that type keeps of a value, as sf_representable() does. */
int sf_round_to(sf_assembler *assembler, sfumo_type type, int value);

/* Keeps only the code that the results need. */
sfumo_status sf_finish_expression(sf_assembler *assembler, const int *results, int count,
                                  sf_expression *expression);
