/* calc, from its text to one expression node. calc_parse.c reads the text into terms, calc_shapes.c
 * gives them shapes and inputs, calc_math.c their arithmetic, and calc_levels.c the result's look.
 */
#pragma once

#include "stages/stages.h"

typedef enum sf_calc_op {
    SF_CALC_NUMBER,
    SF_CALC_NAME,
    SF_CALC_CHANNEL, /* (a)[i] */
    SF_CALC_JOIN,    /* [a] or [a, b] */

    /* The rest work on each channel. */
    SF_CALC_NEGATE,
    SF_CALC_INVERT,
    SF_CALC_ABS,
    SF_CALC_FLOOR,
    SF_CALC_ROUND,
    SF_CALC_SQRT,
    SF_CALC_EXP,
    SF_CALC_LOG,
    SF_CALC_ADD,
    SF_CALC_SUBTRACT,
    SF_CALC_MULTIPLY,
    SF_CALC_DIVIDE,
    SF_CALC_FLOOR_DIVIDE,
    SF_CALC_MODULO,
    SF_CALC_POW,
    SF_CALC_ATAN2,
    SF_CALC_MIN,
    SF_CALC_MAX,
    SF_CALC_AND,
    SF_CALC_OR,
    SF_CALC_XOR,
    SF_CALC_WHERE,

    /* The comparisons come last. */
    SF_CALC_LESS,
    SF_CALC_LESS_EQUAL,
    SF_CALC_GREATER,
    SF_CALC_GREATER_EQUAL,
    SF_CALC_EQUAL,
    SF_CALC_NOT_EQUAL,
} sf_calc_op;

enum { SF_CALC_MAX_INDICES = 4 };

/* Where something stands in the text. */
typedef struct sf_word {
    int at, length;
} sf_word;

typedef struct sf_calc_term {
    sf_calc_op op;
    sf_word word;
    int operands[3], operand_count;
    double number;
    sf_ref ref; /* of a name */
    int indices[SF_CALC_MAX_INDICES], index_count;
} sf_calc_term;

/* The terms are a tree, in which each comes after its operands. So a loop serves to walk it, and
 * the last is the result. */
typedef struct sf_calc {
    const char *text;
    sfumo_type type;
    sf_ref piped; /* what x stands for */
    sf_calc_term *terms;
    int count;
} sf_calc;

sfumo_status sf_parse_calc(sf_calc *calc, sfumo_graph *graph);

/* Puts the word and its position before the message already recorded. */
void sf_point_at_word(const sf_calc *calc, sf_word word);

#define SF_BLAME_WORD(calc, word, status) (sf_point_at_word(calc, word), (status))
#define SF_REFUSE_WORD(calc, word, status, ...) \
    (sf_set_error(__VA_ARGS__), SF_BLAME_WORD(calc, word, status))

/* ---- calc_math.c ---- */

/* The type that NumPy would give a term, as far as it decides what ~ does. Mixing two gives the
 * later. */
typedef enum sf_number_kind {
    SF_TRUTHS,
    SF_WHOLE_LITERAL,
    SF_BYTES,
    SF_WORDS,
    SF_INTEGERS,
    SF_REALS,
} sf_number_kind;

/* What is certain of a term's values, which spares the code for other cases. */
typedef struct sf_numbers {
    sf_number_kind kind;
    double bound; /* no magnitude is larger. Infinite where there may be NaN */
} sf_numbers;

sf_numbers sf_numbers_of_type(sfumo_type type);
sf_numbers sf_numbers_of_literal(double number);
sf_numbers sf_numbers_after(sf_calc_op op, const sf_numbers *operands, int count);

/* An operator on numbers alone, in double precision as in Python. */
double sf_calculate(sf_calc_op op, const double *operands);

/* Assembles an operator, on the values of earlier instructions. */
int sf_assemble_operator(sf_assembler *code, sf_calc_op op, const int *values,
                         const sf_numbers *numbers);

/* ---- calc_levels.c ---- */

/* Gives the latest result, which is the expression's, its black and white. They start as those of
 * `model`, the picture that it is most likely an edit of. */
sfumo_status sf_set_calc_levels(sf_program *program, const sf_calc *calc, const sf_result *model);
