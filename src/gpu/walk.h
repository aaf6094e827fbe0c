/* How kernels/walk.cl runs several nodes: when it computes each value, and what it keeps. */
#pragma once

#include "gpu/expression.h"

enum { SF_WALK_NODES = 32, SF_WALK_PIXELS = 4 };

typedef struct sf_walked_value {
    const sf_value *value;
    const sf_node *node; /* that computes it, or NULL if it is loaded */
    int channels;
    int lead, halo; /* the rows and columns around a result that depend on it */
    int kept;       /* rows before its latest that are still read */
    bool is_read, follows_stencil;
} sf_walked_value;

typedef struct sf_walk {
    sf_ports ports;
    sf_walked_value values[SF_WALK_NODES + SF_MAX_PORTS]; /* each after those that it reads */
    int value_count;
    int lead, halo, warm_up; /* see the kernel */
    int step, held; /* rows at a time, and the floats that a thread has once it has loaded them */
    int numbers;    /* the first that is left for constants */
    sfumo_border border; /* of the loads */
} sf_walk;

/* Returns whether the nodes can run as one walk. */
bool sf_plan_walk(const sf_gpu *gpu, const sf_node *nodes, int count, sf_walk *walk);

/* The index of a value, or -1 if it is only a table. */
int sf_find_walked(const sf_walk *walk, const sf_value *value);

static inline bool sf_is_walked_stencil(const sf_node *node) {
    return node->kind != SF_EXPRESSION && !sf_is_map(node);
}

/* The taps of a stencil, as the kernel takes them. */
static inline int sf_walked_taps(const sf_node *node) {
    return node->kind == SF_DENSE ? node->window.width * node->window.height
                                  : node->window.width + node->window.height;
}
