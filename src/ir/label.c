#include "ir/label.h"

#include <math.h>
#include <string.h>

void sf_write_moments(const sfumo_tensor *table, int64_t row, const sf_moments *moments) {
    double area = (double)moments->area;
    const double cells[SF_STATS_COLUMNS] = {moments->left,
                                            moments->top,
                                            moments->right - moments->left + 1,
                                            moments->bottom - moments->top + 1,
                                            area,
                                            (double)moments->sum_x / area,
                                            (double)moments->sum_y / area};
    char *to = sf_origin(table) + row * table->strides[0];
    for (int64_t i = 0, step = table->strides[1]; i < SF_STATS_COLUMNS; i++)
        memcpy(to + i * step, &cells[i], sizeof *cells);
}

/* Nothing is above NaN. */
static int32_t key_of(const sf_node *node, double limit) {
    bool squares = node->labelling->squares;
    limit = limit <= 0 ? 0 : isnan(limit) ? INFINITY : limit;
    if (node->input->tensor.type != SFUMO_F32) {
        limit = fmin(limit, INT16_MAX);
        return (int32_t)(squares ? limit * limit : limit);
    }
    float rounded = squares ? (float)limit * (float)limit : (float)limit;
    int32_t bits;
    memcpy(&bits, &rounded, sizeof bits);
    return bits;
}

sf_edge_limits sf_find_edge_limits(const sf_node *node, const sfumo_tensor *inputs) {
    double limits[] = {node->labelling->low, node->labelling->high};
    for (int i = 0; i < 2 && node->labelling->reads_limits; i++)
        limits[i] = sf_load(SFUMO_F32, sf_sample_at(&inputs[node->input_count - 1], 0, 0, i));
    return (sf_edge_limits){key_of(node, limits[0]), key_of(node, limits[1])};
}

void sf_label_shape(const sf_node *node, sfumo_tensor *shape) {
    shape->rank = 2;
    if (node->labelling->result == SF_MEASURES) {
        shape->shape[0] = node->labelling->capacity;
        shape->shape[1] = SF_STATS_COLUMNS;
    }
}

static int64_t pixels_of(const sf_node *node) {
    return node->input->tensor.shape[0] * node->input->tensor.shape[1];
}

double sf_label_cost(const sf_node *node) {
    const sf_labelling *labelling = node->labelling;
    return (double)pixels_of(node) *
           (labelling->result == SF_EDGES ? 16 + 16 * labelling->channels : 8);
}

int64_t sf_label_reference_scratch(const sf_node *node) {
    return pixels_of(node) * (int64_t)(sizeof(int32_t) + 1);
}
