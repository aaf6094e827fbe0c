/* Stage descriptors, and the graph that lists stages with their options. */
#pragma once

#include <stdatomic.h>

#include "base/dependencies.h"
#include "ir/option.h"
#include "ir/program.h"

typedef struct sf_op {
    const char *name, *summary;
    const sf_option *options;

    /* Of all that the stage keeps, which begins with its public options struct. */
    size_t size;

    bool takes_any_tensor; /* otherwise the input is a picture of u8, u16, s16 or f32 */
    bool is_network;       /* so devices agree only within a tolerance */
    bool uses_levels;      /* so the white of floats is worth finding */
    bool yields_table;     /* so no stage can follow */

    /* Optional. Checks the options against each other, fills in defaults, loads files. */
    sfumo_status (*prepare)(void *options, sf_heap *heap);

    /* Appends the primitives that turn the program's latest result into the stage's. */
    sfumo_status (*lower)(sf_program *program, const void *options);
} sf_op;

typedef struct sf_stage {
    const sf_op *op;
    const void *options;
} sf_stage;

struct sfumo_graph {
    atomic_int users;
    sf_heap heap;
    sf_stage *stages;
    int stage_count;
    sf_dependencies dependencies; /* the models and kernel files that its stages read */

    /* Optional. May refuse the size of each stage's result, before memory is taken for it. */
    sf_size_check *check_size;

    sfumo_status status;
    char error[SF_ERROR_SIZE];
};

/* Some stages of a graph, for finding where a device goes wrong. */
typedef struct sf_part {
    int first, count;
    int layers; /* if not 0, the result is the f32 map of this layer of the main network */
    int window_count;
    const sf_bounds *windows; /* see sf_tiling; they must outlast the plan */
} sf_part;

/* Adds a stage from the first `size` bytes of its options; the rest, or all for NULL, are zero. */
sfumo_status sf_graph_add(sfumo_graph *graph, const sf_op *op, const void *options, size_t size);

/* Makes a failure, with this thread's message, the graph's error unless it has one. */
sfumo_status sf_graph_record(sfumo_graph *graph, sfumo_status status);

/* The graph's error, which also becomes this thread's message again. */
sfumo_status sf_graph_status(const sfumo_graph *graph);

/* Stands for all that decides the graph's results: this version, the stages, their options, and
 * the state of the files that they read. It is the same from one process to the next. */
uint64_t sf_graph_digest(const sfumo_graph *graph);

/* `program` needs only its heap and usage set. It points into the graph afterwards. */
sfumo_status sf_lower(const sfumo_graph *graph, sf_part part, const sfumo_tensor *input,
                      sf_program *program);
