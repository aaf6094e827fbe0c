#include "ir/lowering.h"

#include <stdlib.h>
#include <string.h>

#include "ir/levels.h"

/* A graph may have grown since. */
static bool suits(const sf_lowering *kept, const sfumo_graph *graph, const sfumo_tensor *inputs,
                  const sf_usage *usage) {
    const sf_program *program = &kept->program;
    bool same = kept->stage_count == graph->stage_count && kept->alpha == graph->alpha &&
                kept->latest.stage == graph->latest.stage &&
                kept->latest.port == graph->latest.port &&
                program->input_count == graph->input_count &&
                program->output_count == 1 + graph->further_count &&
                sf_same_usage(&program->usage, usage) && program->usage.adapts == usage->adapts &&
                program->usage.blended_side == usage->blended_side;
    for (int i = 0; same && i < graph->input_count; i++)
        same = sf_same_shape(&kept->given[i], &inputs[i]);
    return same;
}

static sfumo_status lower(const sfumo_graph *graph, const sfumo_tensor *inputs,
                          const sf_usage *usage, sf_lowering **made) {
    sf_lowering *lowering = calloc(1, sizeof *lowering);
    if (!lowering)
        return SF_OUT_OF_MEMORY();
    atomic_init(&lowering->users, 1);
    lowering->program.heap = &lowering->heap;
    lowering->program.usage = *usage;
    lowering->stage_count = graph->stage_count;
    lowering->latest = graph->latest;
    lowering->alpha = graph->alpha;
    memcpy(lowering->given, inputs, (size_t)graph->input_count * sizeof *inputs);
    sfumo_status status =
        sf_lower(graph, (sf_part){0, graph->stage_count}, inputs, &lowering->program);
    if (status)
        sf_release_lowering(lowering);
    *made = status ? NULL : lowering;
    return status;
}

/* A thread takes the graph's share while it looks, so one that comes meanwhile lowers for itself.
 */
sfumo_status sf_share_lowering(sfumo_graph *graph, const sfumo_tensor *inputs,
                               const sf_usage *usage, sf_lowering **shared) {
    *shared = atomic_exchange(&graph->lowering, NULL);
    if (!*shared || !suits(*shared, graph, inputs, usage)) {
        sf_release_lowering(*shared);
        *shared = NULL;
        SF_TRY(lower(graph, inputs, usage, shared));
    }
    (*shared)->users++;
    sf_release_lowering(atomic_exchange(&graph->lowering, *shared));
    return SFUMO_OK;
}

void sf_release_lowering(sf_lowering *lowering) {
    if (!lowering || --lowering->users)
        return;
    sf_heap_free(&lowering->heap);
    free(lowering);
}
