#include "random_graphs.h"

#include "base/text.h"

#define ANY(drawer, choices) (choices)[draw_below((drawer)->seed, SF_COUNT(choices))]

enum { MOST_STATEMENTS = 6 };

static const char *const names[] = {"in", "other", "a", "b", "c", "d", "e", "f"};
static const char *const types[] = {"u8", "u16", "s16", "f32", "f64"};

/* Results that an expression may join: they have one size, and one channel or the input's. */
typedef struct result {
    int channels;
    bool is_resized, follows_input;
} result;

typedef struct drawer {
    uint64_t *seed;
    sf_text text;
    result results[SF_COUNT(names)], latest;
    int count, channels;
    const char *resize, *pixel;
} drawer;

int draw_below(uint64_t *seed, int count) {
    return (int)(sf_random(seed) % (uint64_t)count);
}

static bool one_in(drawer *drawer, int count) {
    return !draw_below(drawer->seed, count);
}

/* These return the channels of what they drew. */
static int draw_picture(drawer *drawer) {
    int index = draw_below(drawer->seed, drawer->count);
    bool is_named = drawer->results[index].is_resized == drawer->latest.is_resized;
    is_named &= !one_in(drawer, 4);
    int channels = is_named ? drawer->results[index].channels : drawer->latest.channels;
    sf_append(&drawer->text, "%s", is_named ? names[index] : "x");
    if (!one_in(drawer, 5))
        return channels;
    sf_append(&drawer->text, "[%d]", draw_below(drawer->seed, 2 * channels) - channels);
    return 1;
}

static int draw_leaf(drawer *drawer) {
    static const char *const values[] = {
        "2", "0.3", "255", "-7.5", "(1/255)", "gain", "tint[-1]", "matrix[1,2]", "matrix[2][0]"};
    if (!one_in(drawer, 3))
        return draw_picture(drawer);
    int kind = draw_below(drawer->seed, 13);
    const char *rare[] = {"tint", "mean", drawer->pixel, drawer->latest.is_resized ? "1" : "mask"};
    sf_append(&drawer->text, "%s", kind < SF_COUNT(rare) ? rare[kind] : ANY(drawer, values));
    return kind < 2 ? drawer->channels : 1;
}

static int draw_expression(drawer *drawer, int depth) {
    static const char *const forms[] = {
        "(@+@)",
        "(@-@)",
        "(@*@)",
        "(@+@)",
        "(@-@)",
        "(@*@/200)",
        "(@/@)",
        "(@%7)",
        "(@//3)",
        "(@%@)",
        "(-@)",
        "((@)**2)",
        "abs(@)",
        "sqrt(abs(@))",
        "floor(@)",
        "round(@)",
        "min(@,@)",
        "max(@,@)",
        "clip(@,0,255)",
        "where(@>@,@,@)",
        "((@<=@)|~(@==@))",
        "(@!=@)",
        "(floor(@)&0x3c)",
        "(round(@)^floor(@))",
        "exp(@/64)",
        "log(abs(@))",
        "pow(abs(@),0.45)",
        "atan2(@,@)",
    };
    if (!depth || one_in(drawer, 6))
        return draw_leaf(drawer);
    int channels = 1;
    for (const char *at = ANY(drawer, forms); *at; at++) {
        int drawn = 1;
        if (*at == '@')
            drawn = draw_expression(drawer, depth - 1);
        else
            sf_append(&drawer->text, "%c", *at);
        channels = SF_MAX(channels, drawn);
    }
    return channels;
}

/* It reads x, so that it has x's size even in a picture of one pixel. */
static void draw_calc(drawer *drawer) {
    bool builds = drawer->channels <= 4 && one_in(drawer, 4);
    sf_append(&drawer->text, " | calc --expr '%s", builds ? "[" : "x+");
    for (int i = 0; builds && i < drawer->channels; i++) {
        sf_append(&drawer->text, "%s(x-", i ? "," : "");
        draw_expression(drawer, 2);
        sf_append(&drawer->text, ")[%d]", draw_below(drawer->seed, drawer->latest.channels));
    }
    int channels = builds ? drawer->channels : draw_expression(drawer, 3);
    drawer->latest.channels = SF_MAX(drawer->latest.channels, channels);
    sf_append(&drawer->text, "%s' --type %s", builds ? "]" : "",
              one_in(drawer, 2) ? "f32" : ANY(drawer, types));
}

static void draw_colours(drawer *drawer) {
    static const char *const spaces[] = {"rgb", "bgr", "hsv", "hls", "lab", "ycrcb", "linear"};
    static const char *const bounds[] = {"--low 20 --high 200.5", "--low gain", "--high gain"};
    if (drawer->latest.channels == 3 || drawer->latest.channels == 4) {
        sf_append(&drawer->text, " | convert --scale 1 --type u8%s",
                  one_in(drawer, 3) ? " | convert --type f32" : "");
        sf_append(&drawer->text, " | color --from %s", ANY(drawer, spaces));
        sf_append(&drawer->text, " --to %s", ANY(drawer, spaces));
    } else if (one_in(drawer, 2)) {
        sf_append(&drawer->text, " | normalize --scale 2 --mean 9 --std 3");
    } else {
        sf_append(&drawer->text, " | inrange %s", ANY(drawer, bounds));
        drawer->latest.channels = 1;
    }
}

static void draw_labels(drawer *drawer) {
    static const char *const stages[] = {
        "canny --low 60 --high 500", "canny --low gain --high 400 --l2",
        "calc --expr 'x[0] > 99' | components | calc --expr x",
        "calc --expr 'x[0] > 99' | components --connectivity 4 | calc --expr x"};
    sf_append(&drawer->text, " | %s",
              stages[drawer->latest.channels > 4 ? 2 : draw_below(drawer->seed, 4)]);
    drawer->latest.channels = 1;
}

static void draw_counts(drawer *drawer) {
    static const char *const levels[] = {"--value 99.5", "--value gain --mode trunc",
                                         "--method mean --size 9 --offset 2 --mode tozero",
                                         "--method gaussian --size 3 --mode binary-inv"};
    static const char *const counts[] = {"threshold", "threshold --method triangle --mode tozero",
                                         "equalize", "clahe --tiles 3x2 --limit 4"};
    static const char *const integers[] = {"u8", "u8", "u16", "s16"};
    int kind = draw_below(drawer->seed, 4);
    if (kind == 0) {
        sf_append(&drawer->text, " | threshold %s", ANY(drawer, levels));
    } else if (kind == 1) {
        sf_append(&drawer->text, " | convert --scale 1 --type u8 | lut --table tally --type f32");
    } else {
        sf_append(&drawer->text, " | convert --scale 1 --type %s", ANY(drawer, integers));
        sf_append(&drawer->text, " | %s", ANY(drawer, counts));
    }
}

/* These keep the size. The inputs make wild matrices, and the map may hold anything. */
static void draw_warp(drawer *drawer, const char *border) {
    static const char *const warps[] = {
        "rotate --angle 17", "rotate --angle gain", "warp --matrix matrix",
        "warp --matrix '1 0.1 -2; 0 0.8 1; 0.01 0 1'", "remap --map map"};
    static const char *const methods[] = {"linear", "linear", "nearest", "cubic"};
    const char *warp = warps[draw_below(drawer->seed, SF_COUNT(warps) - drawer->latest.is_resized)];
    if (one_in(drawer, 2))
        sf_append(&drawer->text,
                  " | pad --top 9 --right 5 --border %s | slice --index ':-9' | crop --x 5",
                  border);
    else
        sf_append(&drawer->text, " | %s --method %s --border %s", warp, ANY(drawer, methods),
                  border);
}

static void draw_stage(drawer *drawer) {
    static const char *const stencils[] = {
        "blur --size 5",
        "blur --sigma 1.7,0.6",
        "box --size 4x3",
        "box --size 3x2 --type f32",
        "sobel --dx 1",
        "sobel --dy 1 --type f32",
        "sobel --dx 1 --type f32",
        "laplacian",
        "unsharp",
        "erode --size 2x21",
        "dilate",
        "morph --op tophat --size 5 --shape ellipse",
        "median",
        "filter --kernel '1 -2; 0.5 1; 0 1' --anchor 0,2",
    };
    static const char *const borders[] = {"reflect101", "reflect101", "replicate",
                                          "reflect",    "wrap",       "constant"};
    static const char *const only_for_calc[] = {"s32", "f16", "bool"};
    int kind = draw_below(drawer->seed, 14);
    if (one_in(drawer, 16)) {
        draw_warp(drawer, ANY(drawer, borders));
    } else if (kind < 5) {
        const char *stencil = ANY(drawer, stencils);
        if (drawer->latest.channels <= 4 && one_in(drawer, 10))
            stencil = "bilateral --sigma-color 60";
        sf_append(&drawer->text, " | %s --border %s", stencil, ANY(drawer, borders));
    } else if (kind == 5 && drawer->latest.channels <= 4) {
        sf_append(&drawer->text, " | gray");
        drawer->latest.channels = 1;
    } else if (kind == 6 && one_in(drawer, 3)) {
        sf_append(&drawer->text, " | convert --type %s", ANY(drawer, only_for_calc));
        draw_calc(drawer);
    } else if (kind == 6) {
        sf_append(&drawer->text, " | convert --scale 0.75 --type %s", ANY(drawer, types));
    } else if (kind == 7 && !drawer->latest.is_resized) {
        sf_append(&drawer->text, " | resize %s", drawer->resize);
        drawer->latest.is_resized = true;
    } else if (kind == 8) {
        draw_colours(drawer);
    } else if (kind == 13) {
        draw_counts(drawer);
    } else if (kind == 12) {
        draw_labels(drawer);
    } else {
        draw_calc(drawer);
    }
}

static void draw_statement(drawer *drawer, bool is_last) {
    int from = draw_below(drawer->seed, drawer->count);
    from = is_last && !drawer->results[from].follows_input ? 0 : from;
    drawer->latest = drawer->results[from];
    sf_append(&drawer->text, "%s = %s", names[drawer->count], names[from]);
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
    static const char *const resizes[] = {"--scale 0.5 --method area", "--scale 0.6 --antialias",
                                          "--scale 0.7", "--scale 1.5 --method linear"};
    drawer drawer = {seed, .count = 2};
    int channels = drawer.channels = ANY(&drawer, channel_counts);
    drawer.resize = ANY(&drawer, resizes);
    drawer.results[0] = (result){channels, .follows_input = true};
    drawer.results[1] = (result){one_in(&drawer, 2) ? channels : 1};
    drawn_graph graph = {.inputs = {{names[0]},
                                    {names[1]},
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
    sf_append(&drawer.text, "mean = resize --width 1 --height 1 --method area; ");
    sf_append(&drawer.text, "map = calc --expr '[x[0] / 8 - 3, 99 / other[0]]'; ");
    for (int left = 1 + draw_below(seed, MOST_STATEMENTS); left--;)
        draw_statement(&drawer, !left);
    for (int i = 0; i < drawer.count && graph.output_count < MOST_GRAPH_OUTPUTS; i++)
        if (drawer.results[i].follows_input &&
            drawer.results[i].is_resized == drawer.latest.is_resized && one_in(&drawer, 4))
            graph.outputs[graph.output_count++] = names[i];
    graph.text = drawer.text.data;
    return graph;
}
