/* Option tables. One table drives a stage's flags, its help, and the checks on its C struct. */
#pragma once

#include <float.h>

#include "base/memory.h"
#include "base/text.h"

typedef enum sf_option_kind {
    SF_OPTION_FLAG,    /* bool; takes no value */
    SF_OPTION_INTEGER, /* int */
    SF_OPTION_SIZE,    /* two ints: W[xH] */
    SF_OPTION_NUMBER,  /* double */
    SF_OPTION_NUMBERS, /* two doubles: X[,Y] */
    SF_OPTION_BYTES,   /* uint64_t, written with K, M or G */
    SF_OPTION_CHOICE,  /* an enum. `value` lists the names, the first of which stands for `low` */
    SF_OPTION_TEXT,    /* const char * */
    SF_OPTION_POINT,   /* const sfumo_point * */
    SF_OPTION_KERNEL,  /* sfumo_kernel, with sides up to `high` */
    SF_OPTION_VALUES,  /* sf_values */
} sf_option_kind;

enum { SF_FROM_INPUT = -1 };

/* A result of a stage, of which nearly all have only port 0; or an input of the graph. */
typedef struct sf_ref {
    int stage, port;
} sf_ref;

/* One number, a list or a matrix, written as a kernel is. Here 0 is not the default, as an option
 * that was left out has no numbers. */
typedef struct sf_values {
    sfumo_kernel numbers;
    const char *name; /* in their place, if the option `takes_name`: a value of each run */
    sf_ref ref;       /* what the name stands for */
} sf_values;

/* The number of an option whose `zero_is_meant`. */
static inline double sf_meant(double kept) {
    return kept == DBL_MIN ? 0 : kept;
}

static inline int sf_count_values(const sf_values *values) {
    return values->numbers.width * values->numbers.height;
}

static inline bool sf_is_given(const sf_values *values) {
    return values->numbers.taps || values->name;
}

static inline double sf_number_or(const sf_values *values, double fallback) {
    return values->numbers.taps ? *values->numbers.taps : fallback;
}

typedef struct sf_option {
    const char *name;  /* without dashes. NULL ends a table */
    const char *value; /* as help shows it */
    const char *help;
    sf_option_kind kind;
    size_t offset;
    double low, high;   /* both 0: any value */
    bool nonzero;       /* 0 cannot be written, as the struct would read it as the default */
    bool zero_is_meant; /* so it is kept as DBL_MIN, which is not the default and is 0 in f32 */
    bool takes_auto;    /* the word auto stands for SFUMO_AUTO_SCALE */
    bool takes_nan;     /* for a picture of floats */
    size_t
        third; /* if set, the offset of a size's or a list's optional third number, for a stack */
    bool names_types; /* a choice is the sfumo_type of its name, wherever that stands in the list */

    /* These three are for sf_values. */
    int most;        /* numbers; 0 means 1 */
    bool is_whole;   /* each must be */
    bool takes_name; /* of an input or an earlier result */
} sf_option;

/* Of the name that the text starts with, or 0. */
size_t sf_name_length(const char *text);

/* Finds the option that a word such as "--size" or "--size=5" names, or returns NULL. */
const sf_option *sf_find_option(const sf_option *table, const char *word);

/* Reads the option at words[*at], with its value, into `options`, and moves `*at` past both.
 * The struct may then point into `words` and `heap`. */
sfumo_status sf_read_option(const sf_option *option, char *const *words, int count, int *at,
                            void *options, sf_heap *heap);

/* Checks a filled struct, and copies what it points to into `heap`. */
sfumo_status sf_adopt_options(const sf_option *table, void *options, sf_heap *heap);

/* Whether an option was given its third number. */
bool sf_has_third(const sf_option *table, const void *options);

/* Goes on from `hash` with the value of each option. */
uint64_t sf_hash_options(uint64_t hash, const sf_option *table, const void *options);

/* Refuses a public struct that uses a field of a later version, as that would be ignored. */
#define SF_CHECK_RESERVED(options) \
    ((options) ? sf_check_reserved((options)->reserved, SF_COUNT((options)->reserved)) : SFUMO_OK)
sfumo_status sf_check_reserved(const uint64_t *words, int count);

void sf_describe_options(const sf_option *table, sf_text *help);
