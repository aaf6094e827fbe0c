/* Regions: a rectangle of a program's result, computed from only the parts that it depends on.
 *
 * A walk back from the outputs finds the area of each value that is needed. The program is then
 * copied with smaller values, and backends run the copy like any other. A stencil keeps the size of
 * its input, so its result has a margin where it took the cut for a border; nothing reads that. */
#pragma once

#include "ir/kinds.h"

/* What is needed of a value that is no view, on its first two axes. */
typedef struct sf_demand {
    const sf_value *value;
    sf_spans area;
    sf_value *copy; /* in the cropped program, where it holds `area`, with any margin */
} sf_demand;

/* The view of a rectangle of a tensor's first two axes. */
static inline sfumo_tensor sf_crop(sfumo_tensor tensor, sfumo_rect rect) {
    tensor.offset += rect.y * tensor.strides[0] + rect.x * tensor.strides[1];
    tensor.shape[0] = rect.height;
    tensor.shape[1] = rect.width;
    return tensor;
}

static inline bool sf_is_region(sfumo_rect rect) {
    return rect.x || rect.y || rect.width || rect.height;
}

static inline sfumo_rect sf_rect_of(sf_spans area) {
    return (sfumo_rect){area.along[1].first, area.along[0].first, area.along[1].count,
                        area.along[0].count};
}

static inline sf_spans sf_spans_of(sfumo_rect rect) {
    return (sf_spans){{{(int)rect.y, (int)rect.height}, {(int)rect.x, (int)rect.width}}};
}

/* All of a tensor, on axes `rows` and `rows + 1`. An axis that it lacks has length 1. */
sf_spans sf_all_of(const sfumo_tensor *tensor, int rows);

/* Further outputs as large as the first give the same rectangle; the others come whole. */
bool sf_follows_region(const sf_program *program, int output);

/* The rectangle of each input that `region` of the first output needs. */
sfumo_status sf_find_needs(const sf_program *whole, sfumo_rect region, sfumo_rect *needs);

/* Makes `cropped`, which needs its heap set, takes those rectangles and points into `whole`. With
 * `keeps_margins`, the region grows to all that the first output's last node writes. */
sfumo_status sf_crop_program(const sf_program *whole, sfumo_rect *region, bool keeps_margins,
                             sf_program *cropped, sfumo_rect *needs);

/* ---- Between the walk back and the copy ---- */

typedef struct sf_demands {
    sf_demand *values; /* the inputs come first; the last has no value */
    sf_spans *reads;   /* for each node, of its first input */
    sf_spans *writes;  /* and of its output */
} sf_demands;

sfumo_status sf_find_demands(const sf_program *whole, sfumo_rect region, sf_heap *heap,
                             sf_demands *demands);
sf_demand *sf_demand_on(const sf_demands *demands, sf_value *value);

/* The axis of a node's values that counts rows. Columns follow. */
static inline int sf_row_axis(const sf_node *node) {
    return sf_kind_of(node)->reach == SF_BY_LAYERS ? SF_Y : 0;
}

/* Whether a node needs all of an input, whatever part of its result is asked for. */
bool sf_reads_all(const sf_node *node, int input);

/* How a value, which need not be a view, reads its root. */
sf_slice sf_slice_of_root(const sf_value *value);
