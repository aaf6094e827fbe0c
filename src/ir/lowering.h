/* A whole graph lowered once, for the plans of its regions to share. */
#pragma once

#include "ir/graph.h"

/* It never changes. Its users also keep the graph. */
typedef struct sf_lowering {
    atomic_int users;
    sf_heap heap;
    sf_program program;
    sfumo_tensor given[SF_MAX_PORTS];
    int stage_count;
    sf_ref latest;
    sfumo_alpha alpha;
} sf_lowering;

/* The graph keeps its latest lowering, and gives it again for the same shapes and usage. */
sfumo_status sf_share_lowering(sfumo_graph *graph, const sfumo_tensor *inputs,
                               const sf_usage *usage, sf_lowering **shared);
void sf_release_lowering(sf_lowering *lowering);
