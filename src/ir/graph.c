#include "ir/graph.h"

#include <stdlib.h>
#include <string.h>

#include "base/float_mode.h"
#include "ir/lowering.h"

enum { MAX_STAGES = 4096 };

sfumo_graph *sfumo_graph_create(void) {
    sfumo_graph *graph = calloc(1, sizeof *graph);
    if (!graph)
        return NULL;
    atomic_init(&graph->users, 1);
    graph->dependencies.heap = &graph->heap;
    graph->start = graph->latest = (sf_ref){SF_FROM_INPUT};
    graph->input_names[graph->input_count++] = SF_FIRST_INPUT;
    return graph;
}

void sfumo_graph_free(sfumo_graph *graph) {
    if (!graph || --graph->users)
        return;
    sf_release_lowering(graph->lowering);
    sf_heap_free(&graph->heap);
    free(graph);
}

sfumo_status sf_graph_status(const sfumo_graph *graph) {
    if (!graph)
        return SF_OUT_OF_MEMORY();
    return graph->status ? SF_FAIL(graph->status, "%s", graph->error) : SFUMO_OK;
}

sfumo_status sf_graph_record(sfumo_graph *graph, sfumo_status status) {
    if (status && !graph->status) {
        graph->status = status;
        sf_format(graph->error, sizeof graph->error, "%s", sfumo_error());
    }
    return status;
}

const sf_op *sf_op_of(const sfumo_graph *graph, sf_ref ref) {
    static const sf_op input = {"input"};
    return ref.stage == SF_FROM_INPUT ? &input : graph->stages[ref.stage].op;
}

sf_table sf_table_of(const sfumo_graph *graph, sf_ref ref) {
    const sf_op *op = sf_op_of(graph, ref);
    return op->table ? op->table(graph->stages[ref.stage].options, ref.port) : (sf_table){0};
}

void sf_view_graph(const sfumo_graph *graph, int count, sf_ref result, sfumo_graph *view) {
    size_t start = offsetof(sfumo_graph, heap); /* other threads may be counting the users */
    memcpy((char *)view + start, (const char *)graph + start, sizeof *view - start);
    atomic_init(&view->users, 1);
    view->stage_count = count;
    view->latest = result;
    view->further_count = 0;
}

bool sf_graph_can_cut(const sfumo_graph *graph, int at) {
    bool can = !graph->further_count && graph->latest.stage >= at;
    for (const sf_stage *stage = graph->stages + at; stage < graph->stages + graph->stage_count;
         stage++)
        can &= stage->from.stage >= at - 1 && !stage->from.port && !stage->reads_names;
    return can || !at;
}

/* Looks up the names that options have in place of numbers. */
static sfumo_status bind_values(sfumo_graph *graph, sf_stage *stage, char *options) {
    for (const sf_option *option = stage->op->options; option->name; option++) {
        sf_values *values = option->takes_name ? (sf_values *)(options + option->offset) : NULL;
        if (!values || !values->name)
            continue;
        size_t length = strlen(values->name);
        const sf_ref *ref = sf_find_name(graph, values->name, length);
        if (!ref && !(ref = sf_imply_input(graph, values->name, length)))
            return SF_FAIL(SFUMO_BAD_ARGUMENT,
                           "--%s '%s' is neither a number nor the name of an input or a result",
                           option->name, values->name);
        if (sf_has_counted_rows(graph, *ref))
            return SF_FAIL(SFUMO_BAD_ARGUMENT,
                           "--%s '%s' is a table of %s, which no stage can read", option->name,
                           values->name, sf_op_of(graph, *ref)->name);
        values->ref = *ref;
        stage->reads_names = true;
    }
    return SFUMO_OK;
}

static sfumo_status add_stage(sfumo_graph *graph, const sf_op *op, const void *given, size_t size) {
    const sf_op *previous = sf_op_of(graph, graph->latest);
    if (sf_has_counted_rows(graph, graph->latest))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "cannot follow %s, which gives a table", previous->name);
    if (graph->stage_count == MAX_STAGES)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "a pipeline has at most %d stages", MAX_STAGES);
    void *options = sf_heap_new(&graph->heap, 1, op->size);
    sf_stage *stages =
        sf_heap_grow(&graph->heap, graph->stages, graph->stage_count, sizeof *stages);
    if (!options || !stages)
        return SF_OUT_OF_MEMORY();
    if (given)
        memcpy(options, given, size);
    SF_TRY(sf_adopt_options(op->options, options, &graph->heap));
    graph->has_depth |= sf_has_third(op->options, options);
    if (op->prepare)
        SF_TRY(op->prepare(options, &graph->heap));
    graph->stages = stages;
    stages[graph->stage_count] = (sf_stage){op, options, graph->latest};
    SF_TRY(bind_values(graph, &stages[graph->stage_count], options));
    if (op->bind)
        SF_TRY(op->bind(options, graph, &stages[graph->stage_count]));
    graph->latest = (sf_ref){graph->stage_count++};
    return SFUMO_OK;
}

sfumo_status sf_graph_add(sfumo_graph *graph, const sf_op *op, const void *options, size_t size) {
    SF_USE_DEFAULT_FLOAT_MODE();
    SF_TRY(sf_graph_status(graph));
    sf_collect_dependencies(&graph->dependencies);
    sfumo_status status = add_stage(graph, op, options, size);
    sf_collect_dependencies(NULL);
    if (status)
        return sf_graph_record(graph, SF_BLAME(status, "%s", op->name));
    return op->extend ? op->extend(graph->stages[graph->latest.stage].options, graph) : SFUMO_OK;
}

uint64_t sf_graph_digest(const sfumo_graph *graph) {
    uint64_t hash = sf_hash(SF_HASH_SEED, SF_VERSION, sizeof SF_VERSION);
    for (const sf_stage *stage = graph->stages; stage < graph->stages + graph->stage_count;
         stage++) {
        hash = sf_hash(hash, stage->op->name, strlen(stage->op->name) + 1);
        hash = sf_hash_options(hash, stage->op->options, stage->options);
        hash = sf_hash(hash, &stage->from, sizeof stage->from);
    }
    hash = sf_hash(hash, &graph->alpha, sizeof graph->alpha);
    hash = sf_hash(hash, &graph->latest, sizeof graph->latest);
    for (int i = -graph->further_count; i < graph->name_count; i++) {
        const sf_name *name = i < 0 ? &graph->further[-1 - i] : &graph->names[i];
        hash = sf_hash(sf_hash(hash, name->name, strlen(name->name)), &name->ref, sizeof name->ref);
    }
    /* A device's number may change when it is mounted again, so it is left out. */
    for (const sf_dependency *dependency = graph->dependencies.first; dependency;
         dependency = dependency->next) {
        sf_identity identity = dependency->identity;
        identity.device = 0;
        hash = sf_hash(hash, &identity, sizeof identity);
    }
    return hash;
}
