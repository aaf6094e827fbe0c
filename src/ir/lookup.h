/* SF_LOOKUP: each integer sample becomes the entry of a table at its level, which is its distance
 * from the type's lowest. The result has the table's type. */
#pragma once

#include "ir/program.h"

/* Where the tiles of SF_CLAHE lie along one axis. */
typedef struct sf_tiles {
    int count;
    float reciprocal; /* of a tile's side */
    int origin;       /* the position of the node's first pixel */
} sf_tiles;

typedef struct sf_lookup {
    /* Levels, or levels x channels. Without data, the node's second input is the table. */
    sfumo_tensor table;

    /* With tiles, the picture has one channel, and the table a row for each tile. The entries of
     * the four nearest are blended, first along the row, with no fused operation. */
    sf_tiles down, across;
} sf_lookup;

/* The two tiles between whose centres a pixel lies, and the weight of the second. */
typedef struct sf_between {
    int cell, first, second;
    float weight;
} sf_between;

static inline sf_between sf_tiles_around(const sf_tiles *tiles, int at) {
    float position = (float)(at + tiles->origin) * tiles->reciprocal - 0.5f;
    int cell = position < 0 ? -1 : (int)position;
    return (sf_between){cell, SF_MAX(cell, 0), SF_MIN(cell + 1, tiles->count - 1),
                        position - (float)cell};
}

/* The bytes from one channel's entries to the next's. */
static inline int64_t sf_column_step(const sfumo_tensor *table) {
    return table->rank > 1 && table->shape[1] > 1 ? table->strides[1] : 0;
}

bool sf_is_table_input(const sf_node *node, int input);
sfumo_status sf_crop_lookup(sf_node *node, sf_spans from, sf_spans to, sf_heap *heap);
double sf_lookup_cost(const sf_node *node);
