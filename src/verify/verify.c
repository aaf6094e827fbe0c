/* A graph is checked in segments: runs of exact stages, which must give the reference's bytes, and
 * networks, which have a tolerance. Both sides start each segment from the device's own results so
 * far, so a network's small errors are not magnified by the stages after it. */
#include <stdlib.h>

#include "stages/stages.h"
#include "verify/segment.h"

typedef struct audit {
    sf_checker *checker;
    sfumo_device *device;
    sfumo_verdict *total;
    sfumo_tensor inputs[SF_MAX_PORTS]; /* packed copies, and then the results of networks */
    sf_usage usage;
    sfumo_tensor results[SF_MAX_PORTS]; /* of the latest segment */
    sf_result latest;                   /* what is known of the first of them */
    int segments;
} audit;

/* A segment that does not start the graph reads the results before it. */
static sfumo_status check_part(audit *audit, sfumo_graph *graph, sf_part part) {
    sfumo_tensor inputs[SF_MAX_PORTS];
    memcpy(inputs, audit->inputs, sizeof inputs);
    sf_segment segment = {audit->checker, audit->device, graph, part, inputs, audit->usage};
    if (part.first) {
        *inputs = *audit->results;
        segment.usage.meaning = audit->latest.meaning;
        segment.usage.tones = audit->latest.tones;
    }
    sfumo_verdict verdict = {0};
    sfumo_status status = sf_check_segment(&segment, &verdict);
    if (segment.plan)
        audit->latest = *segment.plan->program.outputs;
    sfumo_plan_free(segment.plan);
    sf_merge_verdicts(audit->total, verdict);
    sf_free_results(audit->results);
    memcpy(audit->results, segment.results, sizeof audit->results);
    audit->segments++;
    return status;
}

/* What a model gives for a batch need not be a batch of pictures. */
static bool ends_segment(const audit *audit, const sfumo_graph *graph, int at) {
    const sf_op *before = graph->stages[at - 1].op;
    return (before->is_network || graph->stages[at].op->is_network) &&
           !(audit->usage.batch && sf_table_of(graph, (sf_ref){at - 1}).kind) &&
           sf_graph_can_cut(graph, at);
}

static sfumo_status check_chain(audit *audit, sfumo_graph *graph) {
    for (int first = 0, end = 0; !audit->total->mismatch && (!end || end < graph->stage_count);
         first = end) {
        for (end = first + 1; end < graph->stage_count && !ends_segment(audit, graph, end);)
            end++;
        SF_TRY(check_part(audit, graph, (sf_part){first, SF_MIN(end, graph->stage_count) - first}));
    }
    return SFUMO_OK;
}

static sfumo_status lower_stand_in(sf_program *program, const void *options) {
    sf_result result = *(const sf_result *)options;
    result.value = program->output;
    sf_resume_from(program, &result);
    return SFUMO_OK;
}

/* Takes the place of a network that has been checked, and reads its result from an input. */
static const sf_op stand_in = {"network", .options = (const sf_option[]){{0}},
                               .takes_any_tensor = true, .lower = lower_stand_in};

static sfumo_status check_network(audit *audit, sfumo_graph *graph, sf_stage *stages, int at,
                                  sf_result *known) {
    sfumo_graph view;
    if (at) {
        sf_view_graph(graph, at, stages[at].from, &view);
        SF_TRY(check_part(audit, &view, (sf_part){0, at}));
        stages[at].from = (sf_ref){at - 1};
    }
    sf_view_graph(graph, at + 1, (sf_ref){at}, &view);
    SF_TRY(audit->total->mismatch ? SFUMO_OK : check_part(audit, &view, (sf_part){at, 1}));
    int input = graph->input_count++;
    graph->input_names[input] = stages[at].op->name;
    audit->inputs[input] = *audit->results;
    audit->results->data = NULL;
    *known = audit->latest;
    stages[at] = (sf_stage){&stand_in, known, {SF_FROM_INPUT, input}};
    return SFUMO_OK;
}

/* Among branches there is nowhere to cut, so each network in turn becomes a further input. */
static sfumo_status check_branches(audit *audit, sf_heap *heap) {
    const sfumo_graph *whole = audit->checker->graph;
    sfumo_graph graph;
    sf_result known[SF_MAX_PORTS];
    sf_view_graph(whole, whole->stage_count, whole->latest, &graph);
    graph.further_count = whole->further_count;
    sf_stage *stages = graph.stages =
        sf_heap_copy(heap, whole->stages, (size_t)whole->stage_count * sizeof *stages);
    if (!stages)
        return SF_OUT_OF_MEMORY();
    for (int at = 0; at < graph.stage_count && graph.input_count < SF_MAX_PORTS; at++)
        if (stages[at].op->is_network && !stages[at].further_results && !audit->total->mismatch)
            SF_TRY(check_network(audit, &graph, stages, at, &known[graph.input_count]));
    return audit->total->mismatch ? SFUMO_OK
                                  : check_part(audit, &graph, (sf_part){0, graph.stage_count});
}

static bool has_network_among_branches(const sfumo_graph *graph) {
    bool found = false;
    for (int at = 0; at < graph->stage_count; at++)
        found |= graph->stages[at].op->is_network &&
                 (!sf_graph_can_cut(graph, at) || graph->further_count ||
                  (at + 1 < graph->stage_count && !sf_graph_can_cut(graph, at + 1)));
    return found;
}

/* The segments agree with the reference; the whole plan must agree with the segments. */
static sfumo_status check_joined(audit *audit) {
    sfumo_graph *graph = audit->checker->graph;
    sfumo_tensor joined[SF_MAX_PORTS] = {0};
    sfumo_verdict part = {.cause = "the whole pipeline differs from its stages run one by one"};
    sfumo_status status = sf_run_part(audit->device, graph, (sf_part){0, graph->stage_count},
                                      &audit->usage, audit->inputs, &audit->checker->run, joined);
    for (int i = 0; !status && i <= graph->further_count; i++)
        sf_compare(&joined[i], &audit->results[i], &part, NULL);
    if (part.mismatch)
        *audit->total = part;
    sf_free_results(joined);
    return status;
}

static sfumo_status check_all(audit *audit, const sfumo_tensor *inputs, sf_heap *heap) {
    sfumo_graph *graph = audit->checker->graph;
    SF_TRY(sf_refuse_drawing(graph));
    for (int i = 0; i < graph->input_count; i++)
        SF_TRY(sf_pack(&inputs[i], &audit->inputs[i]));
    SF_TRY(has_network_among_branches(graph) && !audit->usage.batch ? check_branches(audit, heap)
                                                                    : check_chain(audit, graph));
    bool is_joined = audit->segments > 1 && !audit->device->backend->choose;
    return is_joined && !audit->total->mismatch ? check_joined(audit) : SFUMO_OK;
}

sfumo_status sf_check_device(sf_checker *checker, sfumo_device *device, const sfumo_tensor *inputs,
                             sfumo_verdict *total) {
    audit audit = {checker, device, total, .usage = checker->usage};
    sf_heap heap = {0};
    *total = (sfumo_verdict){0};
    sfumo_status status = check_all(&audit, inputs, &heap);
    sf_heap_free(&heap);
    sf_free_results(audit.inputs);
    sf_free_results(audit.results);
    return status;
}
