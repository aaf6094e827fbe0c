/* The machines that run expressions: one with lanes of bytes, one of words and one of floats. */
#pragma once

#include "cpu/kernels.h"

/* A lane has 1 << sf_lanes bytes. */
typedef enum sf_lanes { SF_BYTE_LANES, SF_WORD_LANES, SF_FLOAT_LANES, SF_MACHINES } sf_lanes;

/* A machine works on this many vectors at once. They narrow to whole vectors of bytes, and leave
 * four registers of sixteen. */
enum { SF_ROUND_VECTORS = 12 };

/* In bytes and words, the opcodes of an expression work on unsigned integers, and wrap. These
 * follow them. */
enum {
    SF_OP_DISTANCE = 32, /* |a - b| */
    SF_OP_EXCESS,        /* max(a - b, 0) */
    SF_OP_CAPPED_SUM,    /* min(a + b, bias) */
    SF_OP_WITHIN, /* b <= a && a <= c, where the accumulator has a, and the others are uniform */
    SF_OP_MIX,    /* round((a * c + b * (255 - c)) / 255), of bytes */

    /* The rest are only for words. */
    SF_OP_QUOTIENT, /* (a + bias) * factor >> (16 + shift) */
    SF_OP_DOT,      /* (a * the factor's low half + b * its high half + bias) >> shift, signed */
    SF_OP_SCALE,    /* (a * factor + 2^14) >> 15, signed */
    SF_OP_RATIO,    /* round(a / b), as floats give it */
    SF_OP_NEGATE,
    SF_OP_SIGNED_ABS,
    SF_OP_SIGNED_RATIO,
    SF_OP_SIGNED_DISTANCE,
    SF_OP_SIGNED_MIN,
    SF_OP_SIGNED_MAX,
    SF_OP_SIGNED_LESS,
    SF_OP_SIGNED_LESS_EQUAL,
};

/* A quotient that rounds n / 255. */
enum { SF_MIX_FACTOR = 257, SF_MIX_BIAS = 128 };

/* Where operands lie. In the first `moving` places, position x lies at start + x * step, and the
 * machine sets `round` to that of each round. The others have a step of 0, and serve every round
 * alike. */
typedef struct sf_place {
    char *round, *start;
    ptrdiff_t step;
} sf_place;

/* The machines' codes. Those that move the accumulator are followed by one for each type. */
enum {
    SF_DO_NEXT_ROUND,
    SF_DO_SQUARE,
    SF_DO_LOAD,
    SF_DO_STORE = SF_DO_LOAD + SFUMO_F32 + 1,
    SF_DO_STREAM = SF_DO_STORE + SFUMO_F32 + 1,
    SF_DO_ARITHMETIC = SF_DO_STREAM + SFUMO_F32 + 1,
};

/* How an operation finds its other operands, unless that is by widening one of the integer types.
 * The last two are added to SF_AS_LANES: one vector of that operand then serves for all. */
enum { SF_PRODUCT = 0, SF_AS_LANES = SFUMO_F32, SF_SAME_FIRST = 1, SF_SAME_SECOND = 2 };

/* A type for words that neither read nor write any but bytes. They may then lie in any order. */
enum { SF_LOOSE_BYTES = 0 };

/* In the stores of floats, that number stands for f16. */
enum { SF_AS_HALVES = 0 };

/* The code for an opcode of which the accumulator is that operand. */
#define SF_OPERATION(opcode, position, form) \
    (SF_DO_ARITHMETIC + (3 * (int)(opcode) + (position)) * (SF_AS_LANES + 4) + (int)(form))

typedef struct sf_immediates {
    int32_t factor, bias, shift;
} sf_immediates;

typedef struct sf_operation {
    uint32_t code;
    uint32_t first,
        second;    /* the offsets of the places of the other operands, or of what is moved */
    uint32_t keep; /* unless 0, that of a place where the result is stored as it is */
    sf_immediates with;
} sf_operation;

enum { SF_SHORTEST_SHORTCUT = 4 * SF_MAX_LANES };

/* All are exact. Streaming takes whole, aligned cache lines. */
typedef struct sf_machine_kernels {
    /* For a smaller count than one round, they may do a whole one. */
    void (*evaluate[SF_MACHINES])(const sf_operation *code, sf_place *places, int moving,
                                  int count);

    /* Three channels, of samples of `size` bytes. */
    void (*split)(sf_rows planes, const char *in, int size, int pixels);
    void (*merge)(char *out, const char *const planes[3], int size, int pixels, bool past_cache);

    /* For SF_SHORTEST_SHORTCUT pixels or more. NULL where it would be no quicker. */
    void (*convert_colours)(char *out, const char *in, int pixels, sf_shortcut shortcut,
                            bool past_cache);
} sf_machine_kernels;
