/* The kinds that find connected pixels: SF_LABEL, and SF_LABEL_STATS with its table.
 *
 * For labels and statistics, the one input is a mask of one channel of bytes. Components are
 * numbered from 1, in raster order of their first pixels.
 *
 * For edges, the pixels that count are the ridges of a gradient that are above `low`, and the
 * result is 255 on each component that has one above `high`. The inputs are a u8 picture, whose 3x3
 * Sobel gradient is meant; or dx and dy, both s16 or both f32. With `reads_limits`, a last input
 * has two f32 channels that stand for `low` and `high`. */
#pragma once

#include "ir/program.h"

typedef enum sf_label_result { SF_LABELS, SF_MEASURES, SF_EDGES } sf_label_result;

typedef struct sf_labelling {
    sf_label_result result;
    bool joins_corners; /* 8 neighbours, not 4 */
    int64_t capacity;   /* rows of the table */

    int channels; /* the first so many count, and the first of the steepest gives the gradient */
    bool squares; /* a magnitude is dx^2 + dy^2, and otherwise |dx| + |dy| */
    bool reads_limits;
    double low, high;
} sf_labelling;

/* tan(22.5 degrees), as OpenCV rounds it. That of 67.5 degrees is 2 more. */
enum { SF_TANGENT = 13573, SF_TANGENT_BITS = 15 };

/* What is summed of a component. Its box includes `right` and `bottom`. */
typedef struct sf_moments {
    int32_t left, top, right, bottom;
    int64_t area, sum_x, sum_y;
} sf_moments;

enum { SF_STATS_COLUMNS = 7 };

#define SF_NO_MOMENTS ((sf_moments){INT32_MAX, INT32_MAX})

static inline void sf_add_moments(sf_moments *moments, sf_moments more) {
    *moments =
        (sf_moments){SF_MIN(moments->left, more.left),   SF_MIN(moments->top, more.top),
                     SF_MAX(moments->right, more.right), SF_MAX(moments->bottom, more.bottom),
                     moments->area + more.area,          moments->sum_x + more.sum_x,
                     moments->sum_y + more.sum_y};
}

/* Writes x, y, width, height, area and the centre into a row of an f64 table on the host. */
void sf_write_moments(const sfumo_tensor *table, int64_t row, const sf_moments *moments);

/* Magnitudes are compared as keys: whole numbers as they are, and floats by their bits. A float
 * that is not finite has the key 0. These are the greatest keys that are not above the limits. */
typedef struct sf_edge_limits {
    int32_t low, high;
} sf_edge_limits;

/* `inputs` are read only if the node `reads_limits`, and must then be on the host. */
sf_edge_limits sf_find_edge_limits(const sf_node *node, const sfumo_tensor *inputs);

/* For the table of kinds. */
void sf_label_shape(const sf_node *node, sfumo_tensor *shape);
double sf_label_cost(const sf_node *node);
int64_t sf_label_reference_scratch(const sf_node *node);
