#include "random_drawer.h"

const char *const result_names[] = {"in", "other", "a", "b", "c", "d", "e", "f"};

int draw_below(uint64_t *seed, int count) {
    return (int)(sf_random(seed) % (uint64_t)count);
}

static void draw_statement(drawer *drawer, bool is_last) {
    int from = draw_below(drawer->seed, drawer->count);
    from = is_last && !drawer->results[from].follows_input ? 0 : from;
    drawer->latest = drawer->results[from];
    sf_append(&drawer->text, "%s = %s", result_names[drawer->count], result_names[from]);
    for (int stages = 1 + draw_below(drawer->seed, 2); stages--;)
        draw_stage(drawer);
    if (is_last)
        draw_calc(drawer);
    sf_append(&drawer->text, "; ");
    drawer->results[drawer->count++] = drawer->latest;
}

drawn_graph draw_graph(uint64_t *seed, int width, int height) {
    static const sfumo_type picture_types[] = {SFUMO_U8,  SFUMO_U8,  SFUMO_U8,  SFUMO_U16,
                                               SFUMO_S16, SFUMO_F32, SFUMO_F32, SFUMO_F64};
    static const int channel_counts[] = {1, 1, 2, 3, 3, 3, 4, 7};
    static const char *const resizes[] = {"--scale 0.5 --method area",
                                          "--scale 0.6 --antialias",
                                          "--scale 0.7",
                                          "--scale 1.5 --method linear",
                                          "--short 3 --method cubic --antialias",
                                          "--fit 23x17 --method linear --antialias",
                                          "--fit 40x40 --method nearest"};
    drawer drawer = {seed, .count = 2};
    int channels = drawer.channels = ANY(&drawer, channel_counts);
    drawer.resize = ANY(&drawer, resizes);
    drawer.results[0] = (result){channels, .follows_input = true};
    drawer.results[1] = (result){one_in(&drawer, 2) ? channels : 1};
    drawn_graph graph = {.inputs = {{result_names[0]},
                                    {result_names[1]},
                                    {"mask", sfumo_picture(NULL, SFUMO_BOOL, width, height, 1, 0)},
                                    {"gain", {.rank = 0}},
                                    {"tint", {.rank = 1, .shape = {channels}}},
                                    {"matrix", {.rank = 2, .shape = {3, 3}}}},
                         .output_count = 1};
    for (int i = 0; i < GRAPH_INPUTS; i++) {
        sfumo_tensor *input = &graph.inputs[i].tensor;
        if (i < 2)
            *input = sfumo_picture(NULL, SFUMO_U8, width, height, drawer.results[i].channels, 0);
        if (!input->type || i < 2)
            input->type = i > 2 && one_in(&drawer, 6) ? SFUMO_S32 : ANY(&drawer, picture_types);
    }
    const sfumo_tensor *first = &graph.inputs->tensor;
    drawer.pixel = sf_elements(first) > 4096 ? "3" : first->rank == 2 ? "in[-1,0]" : "in[-1,0,-1]";
    sf_append(&drawer.text, "tally = convert --scale 1 --type u8 | histogram | "
                            "slice --index ':, :1' | convert --scale 1 --type s16; ");
    sf_append(&drawer.text, "figures = stats; ");
    sf_append(&drawer.text, "mean = resize --width 1 --height 1 --method area; ");
    sf_append(&drawer.text, "map = calc --expr '[x[0] / 8 - 3, 99 / other[0]]'; ");
    for (int left = 1 + draw_below(seed, MOST_STATEMENTS); left--;)
        draw_statement(&drawer, !left);
    for (int i = 0; i < drawer.count && graph.output_count < MOST_GRAPH_OUTPUTS; i++)
        if (drawer.results[i].follows_input &&
            drawer.results[i].is_resized == drawer.latest.is_resized && one_in(&drawer, 4))
            graph.outputs[graph.output_count++] = result_names[i];
    graph.ends_in_table = one_in(&drawer, 4);
    if (graph.ends_in_table) {
        sf_append(&drawer.text, "%s", result_names[drawer.count - 1]);
        draw_table(&drawer);
    }
    graph.text = drawer.text.data;
    return graph;
}
