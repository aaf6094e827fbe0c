/* How a stage says that its result is a table, and what the columns are. */
#pragma once

#include <stdbool.h>

typedef enum sf_table_kind {
    SF_NO_TABLE,
    SF_TABLE_OF_VALUES, /* a model's result, of any shape. Each item of its first axis is a row */
    SF_TABLE_OF_ROWS,   /* rows x columns. Other stages may read it */

    /* Rows x columns, of which a run fills only the first, as its node `counts_rows`. It ends the
     * graph. Its type is signed and its first column never negative, so that NaN, or -1 among
     * integers, can fill up the shorter tables of a batch. */
    SF_TABLE_OF_FINDS,
} sf_table_kind;

/* The result may have any real type. Its names are only for CSV. */
typedef struct sf_table {
    sf_table_kind kind;
    const char *columns; /* the names of the first ones, such as "x,y,score"; or NULL */

    /* The name of all the rest. Where there are several, such as one for each channel, they are
     * numbered: count_0, count_1. */
    const char *rest;

    /* Optional. CSV starts with a column of this name, which numbers the rows from `first_row`. */
    const char *row_name;
    int first_row;

    /* Optional. The first column is an index into these, which end with NULL. CSV gives the label
     * after it. */
    const char *const *labels;

    bool names_inputs; /* CSV has the column of names even for one file */
} sf_table;
