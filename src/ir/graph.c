#include "ir/graph.h"

#include <stdlib.h>
#include <string.h>

#include "base/float_mode.h"
#include "ir/levels.h"

enum { MAX_STAGES = 4096 };

sfumo_graph *sfumo_graph_create(void) {
    sfumo_graph *graph = calloc(1, sizeof *graph);
    if (!graph)
        return NULL;
    atomic_init(&graph->users, 1);
    graph->dependencies.heap = &graph->heap;
    return graph;
}

void sfumo_graph_free(sfumo_graph *graph) {
    if (!graph || --graph->users)
        return;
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

static sfumo_status add_stage(sfumo_graph *graph, const sf_op *op, const void *given, size_t size) {
    const sf_op *previous = graph->stage_count ? graph->stages[graph->stage_count - 1].op : NULL;
    if (previous && previous->yields_table)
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
    if (op->prepare)
        SF_TRY(op->prepare(options, &graph->heap));
    graph->stages = stages;
    graph->stages[graph->stage_count++] = (sf_stage){op, options};
    return SFUMO_OK;
}

sfumo_status sf_graph_add(sfumo_graph *graph, const sf_op *op, const void *options, size_t size) {
    SF_USE_DEFAULT_FLOAT_MODE();
    SF_TRY(sf_graph_status(graph));
    sf_collect_dependencies(&graph->dependencies);
    sfumo_status status = add_stage(graph, op, options, size);
    sf_collect_dependencies(NULL);
    return status ? sf_graph_record(graph, SF_BLAME(status, "%s", op->name)) : SFUMO_OK;
}

uint64_t sf_graph_digest(const sfumo_graph *graph) {
    uint64_t hash = sf_hash(SF_HASH_SEED, SF_VERSION, sizeof SF_VERSION);
    for (const sf_stage *stage = graph->stages; stage < graph->stages + graph->stage_count;
         stage++) {
        hash = sf_hash(hash, stage->op->name, strlen(stage->op->name) + 1);
        hash = sf_hash_options(hash, stage->op->options, stage->options);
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

/* Makes the latest result a picture that the picture stages can take, or says why it is not. */
static sfumo_status require_picture(sf_program *program) {
    const sfumo_tensor *input = &program->output->tensor;
    const char *fault = NULL;
    if (input->rank < 2 || input->rank > 3)
        fault = "a picture is height x width, or height x width x channels";
    else if (!sf_elements(input))
        fault = "it is empty";
    else if (input->rank == 3 && input->shape[2] > SF_MAX_CHANNELS)
        fault = "a picture has 1 to 4 channels, on its last axis";
    else if (SF_MAX(input->shape[0], input->shape[1]) > SF_MAX_SIDE)
        fault = "a side is longer than 16777216 pixels";
    else if (input->type > SFUMO_F64)
        fault = "a picture is u8, u16, s16, f32 or f64";
    if (fault)
        return SF_FAIL(SFUMO_BAD_DATA, "cannot take %s: %s", sf_describe(input).text, fault);
    if (input->type != SFUMO_F64)
        return SFUMO_OK;
    return sf_emit(program, (sf_node){SF_CONVERT, .convert = {1, -0.0f}}, SFUMO_F32);
}

static sfumo_status lower_stage(const sf_stage *stage, sf_program *program) {
    SF_TRY(stage->op->takes_any_tensor ? SFUMO_OK : require_picture(program));
    SF_TRY(stage->op->lower(program, stage->options));
    return sf_check_result_size(program, &program->output->tensor);
}

static sfumo_status stop_at_layer(sf_program *program, int count) {
    sf_node *node = sf_main_network(program);
    const int *size = node->network.layers[count - 1].size;
    sf_layer store = {SF_STORE,
                      "output",
                      {size[0], size[1], size[2], size[3]},
                      1,
                      {{count - 1, sf_whole(size)}},
                      .stores = true,
                      .store_scale = 1};
    node->network.count = count;
    SF_TRY(sf_add_layer(&node->network, program->heap, &store, &(sf_operand){0}));
    program->node_count = (int)(node - program->nodes) + 1;
    program->output = node->output =
        sf_new_value(program, &(sfumo_tensor){.type = SFUMO_F32,
                                              .rank = SF_AXES,
                                              .shape = {size[0], size[1], size[2], size[3]}});
    return program->output ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

sfumo_status sf_lower(const sfumo_graph *graph, sf_part part, const sfumo_tensor *input,
                      sf_program *program) {
    SF_USE_DEFAULT_FLOAT_MODE();
    SF_TRY(sf_check_shape(input));
    if (!(program->input = program->output = sf_new_value(program, input)))
        return SF_OUT_OF_MEMORY();
    program->label = "copy";
    sf_start_levels(program);
    program->placement = (sf_placement){.step = {1, 1}};
    program->check_size = graph->check_size;
    for (int i = part.first; i < part.first + part.count; i++) {
        const sf_stage *stage = &graph->stages[i];
        program->label = stage->op->name;
        sfumo_status status = lower_stage(stage, program);
        if (status)
            return SF_BLAME(status, "%s", stage->op->name);
    }
    if (part.layers)
        return stop_at_layer(program, part.layers);
    if (program->usage.shown_as) {
        program->label = "convert";
        SF_TRY(require_picture(program));
        SF_TRY(sf_emit_shown(program, program->usage.shown_as));
    }
    if (program->output->parent || program->output == program->input)
        return sf_emit(program, (sf_node){.kind = SF_COPY}, SFUMO_SAME_TYPE);
    return SFUMO_OK;
}
