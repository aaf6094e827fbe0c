#include "random_drawer.h"

/* These return the channels of what they drew. */
static int draw_picture(drawer *drawer) {
    int index = draw_below(drawer->seed, drawer->count);
    bool is_named = drawer->results[index].is_resized == drawer->latest.is_resized;
    is_named &= !one_in(drawer, 4);
    int channels = is_named ? drawer->results[index].channels : drawer->latest.channels;
    sf_append(&drawer->text, "%s", is_named ? result_names[index] : "x");
    if (!one_in(drawer, 5))
        return channels;
    sf_append(&drawer->text, "[%d]", draw_below(drawer->seed, 2 * channels) - channels);
    return 1;
}

static int draw_leaf(drawer *drawer) {
    static const char *const values[] = {
        "2",    "0.3",      "255",         "-7.5",         "(1/255)",
        "gain", "tint[-1]", "matrix[1,2]", "matrix[2][0]", "figures[0,2]"};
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

void draw_calc(drawer *drawer) {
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
              one_in(drawer, 2) ? "f32" : draw_type(drawer));
}
