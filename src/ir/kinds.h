/* The one table of node kinds. Whatever is not a backend asks it, and tests no kind by name. */
#pragma once

#include "ir/program.h"

struct sf_launch;

/* How much of its inputs a part of a node's result depends on. */
typedef enum sf_reach_kind {
    SF_POINTWISE, /* the same rectangle */
    SF_LOCAL,     /* a rectangle, which `needs` gives */
    SF_WHOLE,     /* everything, which is then held in memory */
    SF_BY_LAYERS, /* whatever the layers of its network need */
} sf_reach_kind;

typedef struct sf_kind_info {
    const char *name;
    sf_reach_kind reach;
    bool on_pictures; /* it reads height x width x channels, so backends may fuse it */
    bool counts_rows; /* its result is a table, of which a run fills only some rows */

    /* Turns the shape of the first input into that of the result. NULL leaves it as it is. */
    void (*shape)(const sf_node *node, sfumo_tensor *shape);

    /* The part of the input that a part of the result reads, on axis 0 (rows) or 1. */
    sf_span (*needs)(const sf_node *node, int axis, sf_span part);

    /* Optional. Whether any part of the result reads all of this input, as it does of a matrix. */
    bool (*reads_all)(const sf_node *node, int input);

    /* For a local kind that changes the size. Makes the node give only `to` of its result, from an
     * input that holds only `from`. */
    sfumo_status (*crop)(sf_node *node, sf_spans from, sf_spans to, sf_heap *heap);

    /* For a kind whose results are weighted sums of samples. What the weights add up to, or NaN if
     * it also adds a constant. */
    double (*gain)(const sf_node *node);

    /* Operations, as the definition counts them. NULL is none. */
    double (*cost)(const sf_node *node);

    /* The definition in plain C, and the scratch bytes that it takes if any. */
    void (*reference)(const sf_node *node, const struct sf_launch *launch);
    int64_t (*reference_scratch)(const sf_node *node);
} sf_kind_info;

extern const sf_kind_info sf_kinds[];

static inline const sf_kind_info *sf_kind_of(const sf_node *node) {
    return &sf_kinds[node->kind];
}

static inline double sf_node_flops(const sf_node *node) {
    return sf_kind_of(node)->cost ? sf_kind_of(node)->cost(node) : 0;
}

/* The `needs` of a kind that reads its window. */
sf_span sf_under_window(const sf_node *node, int axis, sf_span part);

/* Whether each result is a weighted mean of the input's samples, and of nothing else. */
bool sf_takes_means(const sf_node *node);

/* The network with the most arithmetic, or NULL. */
sf_node *sf_main_network(const sf_program *program);

/* Names a node on pictures for profilers, such as "separable_f32c3_7x7". */
void sf_name_kernel(const sf_node *node, char *name, size_t size);
