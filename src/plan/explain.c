/* A plan, for people to read. */
#include "plan/sharing.h"

static void explain_network(const sf_tiling *tiling, sf_text *text) {
    if (!tiling->pass_count)
        return;
    const sf_pass *last = sf_last_pass(tiling);
    int64_t tiles = sf_tile_count(tiling, last);
    const sf_network *network = &tiling->network;
    if (network->blending.cells[SF_Y])
        sf_append(
            text,
            "     not exact: blends %d overlapping tiles of %dx%d input pixels, which share %d "
            "or more; each runs as a picture, in\n",
            sf_cell_count(network), tiling->input_size[SF_X], tiling->input_size[SF_Y],
            network->blending.overlap);
    sf_append(text, "     %lld tile%s of %dx%d output pixels", (long long)tiles,
              tiles > 1 ? "s" : "", last->side[SF_X], last->side[SF_Y]);
    if (last > tiling->passes + tiling->first_pass)
        sf_append(text, ", after %d passes for means", tiling->pass_count - 1);
    if (tiling->band_count)
        sf_append(text, ", in %d bands of %d input rows", tiling->band_count, tiling->band_height);
    if (sf_has_layer(network, SF_CONV) || sf_has_layer(network, SF_CASCADE))
        sf_append(text, "\n     arithmetic: %.2f times what is needed", tiling->repetition);
    for (const sf_step *step = tiling->steps; step < tiling->steps + tiling->network.count;
         step++) {
        const int *size = step->layer->size;
        char label[128];
        sf_label_step(step, label, sizeof label);
        sf_append(text, "\n     %-24s %-32s -> %dx%dx%dx%d", label, step->name, size[SF_N],
                  size[SF_C], size[SF_Y], size[SF_X]);
    }
    sf_append(text, "\n");
}

static void explain_steps(const sfumo_plan *plan, int *number, sf_text *text) {
    for (const sf_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        char label[128];
        sf_label_step(step, label, sizeof label);
        sf_append(text, "%3d. %-24s %-32s -> %s\n", ++*number, label, step->name,
                  sf_describe(&sf_last_node(step)->output->tensor).text);
        if (step->tiling)
            explain_network(step->tiling, text);
    }
}

static void explain_rect(const char *title, const char *name, sfumo_rect rect, sf_text *text) {
    sf_append(text, "%s %s%srows %lld:%lld, columns %lld:%lld\n", title, name, *name ? ", " : "",
              (long long)rect.y, (long long)rect.y + rect.height, (long long)rect.x,
              (long long)rect.x + rect.width);
}

static void explain_region(const sfumo_plan *plan, sf_text *text) {
    const sf_program *program = &plan->program;
    if (plan->needs)
        explain_rect("region:", "", plan->part.region, text);
    for (int i = 0; plan->needs && i < program->input_count; i++)
        explain_rect("needs: ", plan->graph->input_names[i], plan->needs[i], text);
    if (plan->piece_count)
        sf_append(text, "pieces: %d, %s\n", plan->piece_count,
                  plan->needs_pieces ? "as the whole does not fit the device"
                                     : "as a step is long");
    for (int i = 0; i < program->node_count; i++)
        if (sf_kind_of(&program->nodes[i])->reach == SF_WHOLE)
            sf_append(text, "whole:  %s reads all of its input, which is held in memory\n",
                      program->nodes[i].label);
}

static void explain_sharing(const sf_sharing *sharing, sf_text *text) {
    for (int i = 0; i < sharing->team->count; i++)
        sf_append(text, "%s%s", i ? ", " : "shared: by ", sharing->team->members[i].device->id);
    sf_append(text, "; each run goes whole to one%s\n",
              sharing->slices > 1 ? ", or in bands to several" : "");
}

sfumo_status sf_explain(sfumo_plan *plan) {
    sf_text text = {0};
    const sfumo_graph *graph = plan->graph;
    sf_append(&text, "device: %s (%s)\ninput:  %s\n", plan->device->id, plan->device->name,
              sf_describe(plan->given).text);
    for (int i = 1; i < graph->input_count; i++)
        sf_append(&text, "with:   %s = %s\n", graph->input_names[i],
                  sf_describe(&plan->given[i]).text);
    explain_region(plan, &text);
    if (plan->sharing)
        explain_sharing(plan->sharing, &text);
    int number = 0;
    int64_t arena = plan->needs_pieces ? 0 : plan->arena_size;
    for (int i = 0; i < plan->piece_count; i++)
        arena = SF_MAX(arena, plan->pieces[i]->arena_size);
    explain_steps(plan, &number, &text);
    for (const sfumo_plan *leg = plan->next_leg; leg; leg = leg->next_leg) {
        sf_append(&text, "on %s%s:\n", leg->device->id, leg->falls_back ? ", the fallback" : "");
        explain_steps(leg, &number, &text);
        arena = SF_MAX(arena, leg->arena_size);
    }
    for (int i = 0; i < plan->program.output_count; i++) {
        sfumo_tensor output = sf_plan_output(plan, i);
        sf_append(&text, "%s%s%s%s\n",
                  i ? "also:   " : "output: ", i ? graph->further[i - 1].name : "", i ? " = " : "",
                  sf_describe(&output).text);
    }
    sf_append(&text, "arena:  %.1f MiB\n", (double)arena / (1 << 20));
    sf_describe_fallback(plan, "note:   ", &text);
    plan->explanation = text.data;
    return text.failed ? SF_OUT_OF_MEMORY() : SFUMO_OK;
}
