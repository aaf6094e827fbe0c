/* What the transformers share. Their tokens stay the pixels of a map. */
#pragma once

#include "models/architectures/assembly.h"

enum { SF_MAX_WINDOW_SIDE = 64 };

#define SF_EPSILON 1e-5f /* of PyTorch's normalisations */

/* The side of a window, or 1 after an error. */
int sf_check_window(sf_assembly *net, const char *name, double side);

/* The side of the square window that the table of position biases of that name is for. */
int sf_window_of_table(sf_assembly *net, const char *name);

/* Where a table has the bias between a query and a key of one window. */
typedef struct sf_table_order {
    int rows, columns; /* of the queries */
    int overlap;       /* how many more of each the keys have */
    int origin, sign;  /* the entry where both have one position; 1 if it rises with the query's */
} sf_table_order;

/* Swin's order, in which the middle of the table is for a query and itself. */
static inline sf_table_order sf_centred_order(int rows, int columns) {
    return (sf_table_order){rows, columns, 0, (2 * rows - 1) * (2 * columns - 1) / 2, 1};
}

static inline int sf_table_length(const sf_table_order *order) {
    return (2 * order->rows + order->overlap - 1) * (2 * order->columns + order->overlap - 1);
}

/* Makes [head][query][key] of tables that have [entry][head], with the heads of each in turn.
 * NULL after an error. */
const sf_array *sf_position_bias(sf_assembly *net, int count, const sf_array *const *tables,
                                 const sf_table_order *orders);

/* `qkv` has the queries, the keys and the values side by side. The caller may add attributes. */
sf_features sf_attend_in_windows(sf_features qkv, int heads, const sf_array *bias, int rows,
                                 int columns);
sf_features sf_attend_to_channels(sf_features qkv, const char *module);

/* ---- SwinIR's frame, which HAT and DAT fill with blocks of their own ---- */

typedef struct sf_frame {
    const char *architecture;
    const char *first_conv, *first_norm; /* the latter may be NULL */
    const char *blocks;                  /* within a group */
    float range;                         /* that white has inside */
    int fold;                            /* the side of the squares that become one token */
    int rows, columns;                   /* of a window */
    sf_conv_form qkv;
    bool may_lack_convs; /* at the ends of its groups */

    /* `place` counts the blocks of a group. The second may be NULL. */
    sf_features (*block)(sf_features x, const struct sf_frame *frame, const char *name, int group,
                         int place);
    sf_features (*end_group)(sf_features x, const struct sf_frame *frame, const char *group);
} sf_frame;

sf_features sf_run_frame(sf_features picture, const sf_frame *frame);

/* ---- swinir.c: the halves of its block ---- */

/* `module` has the table and both projections. Every other place in a group shifts its windows. */
sf_features sf_swin_attention(sf_features x, const sf_frame *frame, const char *module, int place);
sf_features sf_add_perceptron(sf_features x, const char *block);
