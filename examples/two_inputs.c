/* A graph with two inputs and two outputs: how two frames differ, and where they differ much. */
#include <sfumo.h>
#include <stdio.h>

static sfumo_tensor row(const unsigned char *pixels) {
    return sfumo_picture(pixels, SFUMO_U8, 4, 1, 1, 0);
}

int main(void) {
    unsigned char frame[4] = {10, 20, 200, 40}, before[4] = {10, 25, 30, 38};
    unsigned char change[4] = {0}, moved[4] = {0};
    sfumo_graph *graph = sfumo_graph_create();
    sfumo_graph_input(graph, "before");
    sfumo_add_pipeline(graph, "change = calc --expr 'abs(x - before)' --type u8; "
                              "change | calc --expr 'where(x > 16, 255, 0)' --type u8");
    sfumo_graph_output(graph, "change");

    sfumo_named_tensor inputs[] = {{"in", row(frame)}, {"before", row(before)}};
    sfumo_named_tensor outputs[] = {{NULL, row(moved)}, {"change", row(change)}};
    sfumo_plan *plan;
    int failed = sfumo_plan_create_named(NULL, graph, inputs, 2, NULL, &plan) ||
                 sfumo_plan_run_named(plan, inputs, 2, outputs, 2, NULL);
    if (failed)
        fprintf(stderr, "%s\n", sfumo_error());
    for (int x = 0; x < 4 && !failed; x++)
        printf("%d:%d%c", change[x], moved[x], x < 3 ? ' ' : '\n');
    sfumo_plan_free(plan);
    sfumo_graph_free(graph);
    return failed;
}
