/* Stage descriptors, and the graph: stages with their options, each reading earlier results. */
#pragma once

#include <stdatomic.h>

#include "base/dependencies.h"
#include "ir/kinds.h"
#include "ir/option.h"
#include "ir/table.h"

#define SF_FIRST_INPUT "in"

typedef struct sf_name {
    const char *name;
    sf_ref ref;
    bool is_offered; /* by a stage, such as a model's for an output. The user may take it */
    bool is_read;    /* it has been looked up, so its result may be needed */
} sf_name;

#define SF_TYPE_BIT(type) (1u << SFUMO_##type)

/* What an expression reads and writes, beside u8, u16, s16 and f32. */
#define SF_FURTHER_TYPES \
    (SF_TYPE_BIT(F64) | SF_TYPE_BIT(F16) | SF_TYPE_BIT(S32) | SF_TYPE_BIT(BOOL))

struct sf_stage;

typedef struct sf_op {
    const char *name, *summary;
    const sf_option *options;

    /* Of all that the stage keeps, which begins with its public options struct. */
    size_t size;

    bool takes_any_tensor; /* otherwise the input is a picture of u8, u16, s16 or f32 */
    bool is_network;       /* so devices agree only within a tolerance */
    bool uses_levels;      /* so the white of floats is worth finding */

    unsigned further_types; /* that it takes as they are, as a set of SF_TYPE_BIT() */

    /* Optional. Checks the options against each other, fills in defaults, loads files. */
    sfumo_status (*prepare)(void *options, sf_heap *heap);

    /* Optional. Looks up the names that the options use, or names the stage's further results. The
     * stage will be number `graph->stage_count`. */
    sfumo_status (*bind)(void *options, sfumo_graph *graph, struct sf_stage *stage);

    /* Optional. Adds further stages after this one, so that each can be verified by itself. */
    sfumo_status (*extend)(const void *options, sfumo_graph *graph);

    /* Appends the nodes that turn the program's latest result into the stage's. */
    sfumo_status (*lower)(sf_program *program, const void *options);

    /* For a stage whose results may be tables. With options that give a picture, it returns {0}. */
    sf_table (*table)(const void *options, int port);
} sf_op;

typedef struct sf_stage {
    const sf_op *op;
    const void *options;
    sf_ref from;
    bool reads_names;    /* beside `from` */
    int further_results; /* its ports after the first */
} sf_stage;

struct sfumo_graph {
    atomic_int users;
    sf_heap heap;
    sf_stage *stages;
    int stage_count;
    sf_ref latest; /* what the next stage reads; in the end the first output */
    sf_ref start;  /* what "in" names: the input, or where one pipeline was joined to another */

    sf_name *names, further[SF_MAX_PORTS - 1]; /* the second are the outputs after the first */
    const char *input_names[SF_MAX_PORTS];
    int name_count, further_count, input_count;

    sfumo_alpha alpha; /* for the stages whose own option does not say */

    bool has_depth; /* a stage has a third axis, so the input is a stack; see depth.h */

    bool implies_inputs; /* a name that is read but was never given is a further input */

    sf_dependencies dependencies; /* the models and kernel files that its stages read */

    /* Optional. May refuse the size of each stage's result, before memory is taken for it. */
    sf_size_check *check_size;

    _Atomic(struct sf_lowering *) lowering; /* see lowering.h */

    sfumo_status status;
    char error[SF_ERROR_SIZE];
};

/* Some stages of a graph, for finding where a device goes wrong. The first input stands for the
 * result before them, and only the whole graph has further outputs. */
typedef struct sf_part {
    int first, count;
    int layers; /* if not 0, the result is the f32 map of this layer of the main network */
    int window_count;
    sfumo_rect region;        /* if set, only this of the whole graph's result; see plan/region.h */
    const sf_bounds *windows; /* see sf_tiling; they must outlast the plan */
    const sfumo_run_options *waiting; /* its progress may cancel planning that waits for a device */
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

/* The stage that gives a result. For an input, one that does nothing. */
const sf_op *sf_op_of(const sfumo_graph *graph, sf_ref ref);

sf_table sf_table_of(const sfumo_graph *graph, sf_ref ref);

/* Whether a run tells how many rows of a result it filled. No stage can read such a one. */
static inline bool sf_has_counted_rows(const sfumo_graph *graph, sf_ref ref) {
    return sf_table_of(graph, ref).kind == SF_TABLE_OF_FINDS;
}

/* Whether the stages from `at` on, and the outputs, need only the result of the stage before. */
bool sf_graph_can_cut(const sfumo_graph *graph, int at);

/* Makes `view` the graph's first `count` stages, with `result` as their only output. It borrows all
 * that it has, and is not freed. */
void sf_view_graph(const sfumo_graph *graph, int count, sf_ref result, sfumo_graph *view);

/* ---- names.c ---- */

/* NULL if there is none. Only for a graph that is being built, as it notes the name as read. */
const sf_ref *sf_find_name(const sfumo_graph *graph, const char *name, size_t length);

/* Names a stage's result, in any spelling. If the name is taken, it gets a number after it. */
sfumo_status sf_offer_name(sfumo_graph *graph, const char *name, sf_ref ref);

/* For a name that was not found: a new input if the graph implies them, and otherwise NULL. */
const sf_ref *sf_imply_input(sfumo_graph *graph, const char *name, size_t length);

/* ---- lower.c ---- */

/* `inputs` are in the graph's order. `program` needs only its heap and usage set, and points into
 * the graph afterwards. */
sfumo_status sf_lower(const sfumo_graph *graph, sf_part part, const sfumo_tensor *inputs,
                      sf_program *program);

/* Runs each node of more than SF_KERNEL_CHANNELS on groups of them, but expressions and copies. */
sfumo_status sf_split_bands(sf_program *program);

/* Of an input, or of a stage that has been lowered. */
sf_result *sf_result_of(const sf_program *program, sf_ref ref);

sf_result sf_latest_result(const sf_program *program);
void sf_resume_from(sf_program *program, const sf_result *result);

/* Makes the latest result a picture that the picture stages can take, or says why it is not. */
sfumo_status sf_require_picture(sf_program *program);

/* The same, for a stage that also takes `further_types`. Without f64 among them, that is rounded.
 */
sfumo_status sf_require_samples(sf_program *program, unsigned further_types);
