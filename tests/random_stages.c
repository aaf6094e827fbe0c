#include "random_drawer.h"

#include <string.h>

#define BORDER "--border {reflect101|reflect101|replicate|reflect|wrap|constant}"
#define INTEGERS "convert --scale 1 --type {u8|u8|u16|s16} | "
#define BYTES "convert --scale 1 --type u8 | "
#define MORPHOLOGY "{erode|dilate|morph --op {open|close|gradient|tophat|blackhat}} "
#define SAMPLING " --method {linear|linear|nearest|cubic|lanczos} " BORDER
#define MODE " --mode {binary|binary-inv|trunc|tozero|tozero-inv}"
#define SPACE "{rgb|bgr|hsv|hls|lab|ycrcb|linear}"
#define COMPONENTS "calc --expr 'x[0] > 99' {|--type bool} | components --connectivity {4|8}"

/* Where the choice that starts at `at` ends. */
static const char *end_of_choice(const char *at) {
    for (int depth = 0; depth || !strchr("|}", *at); at++)
        depth += (*at == '{') - (*at == '}');
    return at;
}

/* Appends a form's text, with one choice for each {a|b|c}. Choices may nest. */
static void draw_text(drawer *drawer, const char *at, const char *end) {
    for (; at < end; at++) {
        if (*at != '{') {
            sf_append(&drawer->text, "%c", *at);
            continue;
        }
        const char *chosen = at + 1;
        for (int seen = 1; *at != '}'; at = end_of_choice(at + 1))
            chosen = one_in(drawer, seen++) ? at + 1 : chosen;
        draw_text(drawer, chosen, end_of_choice(chosen));
    }
}

static void draw_form(drawer *drawer, const char *form) {
    sf_append(&drawer->text, " | ");
    draw_text(drawer, form, form + strlen(form));
}

static void draw_window(drawer *drawer) {
    static const char *const forms[] = {
        "blur {--size 5|--sigma 1.7,0.6} " BORDER,
        "box {--size 4x3|--size 3x2 --type f32} " BORDER,
        "sobel {--dx 1|--dy 1 --type f32|--dx 1 --type f32} " BORDER,
        "{laplacian|unsharp|filter --kernel '1 -2; 0.5 1; 0 1' --anchor 0,2} " BORDER,
        MORPHOLOGY "--size {3|3|5|2x21|40x1|4 --anchor 3,0} {|--iterations 2} {|" BORDER "}",
        MORPHOLOGY "{--size {5|4x9} --shape {ellipse|cross}|--kernel '1 0 0; 0 0 1'} {|" BORDER "}",
        "median --size {3|3|5|7|11} {|" BORDER "}",
        "bilateral --sigma-color 60 --size {3|5|9} " BORDER,
    };
    draw_form(drawer,
              forms[draw_below(drawer->seed, SF_COUNT(forms) - (drawer->latest.channels > 4))]);
}

static void draw_colours(drawer *drawer) {
    if ((drawer->latest.channels == 3 || drawer->latest.channels == 4) && one_in(drawer, 2)) {
        draw_form(drawer, BYTES "convert --type {u8|u8|u16|f32} | "
                                "color --from " SPACE " --to " SPACE);
    } else if (one_in(drawer, 2)) {
        draw_form(drawer, "normalize --scale 2 --mean 9 --std 3 --type {f32|f16} | calc --expr x");
    } else {
        draw_form(drawer, "inrange {--low 20 --high 200.5|--low gain|--high gain}");
        drawer->latest.channels = 1;
    }
}

static void draw_labels(drawer *drawer) {
    bool finds_edges = drawer->latest.channels <= 4 && one_in(drawer, 2);
    draw_form(drawer, finds_edges ? "canny --low {60|gain} --high 500 --size {3|3|5|7} {|--l2}"
                                  : COMPONENTS " | calc --expr x");
    drawer->latest.channels = 1;
}

static void draw_counts(drawer *drawer) {
    static const char *const forms[] = {
        "threshold --value {99.5|gain}" MODE,
        "threshold --method {mean|gaussian} --size {3|9} --offset {0|2}" MODE,
        INTEGERS "threshold --method {otsu|triangle}" MODE,
        INTEGERS "{equalize|clahe --tiles {3x2|1x1|8x8} --limit {4|40}}",
        BYTES "lut --table tally --type {u8|f32}",
    };
    draw_form(drawer, ANY(drawer, forms));
}

/* These keep the size. The inputs make wild matrices, and the map may hold anything. */
static void draw_warp(drawer *drawer) {
    static const char *const forms[] = {
        "pad --top 9 --right 5 " BORDER " | slice --index ':-9' | crop --x 5",
        "rotate --angle {17|90|gain}" SAMPLING,
        "warp --matrix {matrix|'1 0.1 -2; 0 0.8 1; 0.01 0 1'|'1 0 2; 0 1 -1e9'} "
        "{|--inverse}" SAMPLING,
        "remap --map map" SAMPLING,
    };
    draw_form(drawer, forms[draw_below(drawer->seed, SF_COUNT(forms) - drawer->latest.is_resized)]);
}

void draw_stage(drawer *drawer) {
    int kind = draw_below(drawer->seed, 16);
    if (kind < 5) {
        draw_window(drawer);
    } else if (kind == 5 && drawer->latest.channels <= 4) {
        draw_form(drawer, "gray");
        drawer->latest.channels = 1;
    } else if (kind == 6 && one_in(drawer, 3)) {
        draw_form(drawer, "convert --type {s32|f16|bool}");
        draw_calc(drawer);
    } else if (kind == 6) {
        sf_append(&drawer->text, " | convert --scale 0.75 --type %s", draw_type(drawer));
    } else if (kind == 7 && !drawer->latest.is_resized) {
        sf_append(&drawer->text, " | resize %s", drawer->resize);
        drawer->latest.is_resized = true;
    } else if (kind == 8) {
        draw_colours(drawer);
    } else if (kind == 9) {
        draw_counts(drawer);
    } else if (kind == 10) {
        draw_labels(drawer);
    } else if (kind == 11) {
        draw_warp(drawer);
    } else {
        draw_calc(drawer);
    }
}

void draw_table(drawer *drawer) {
    static const char *const forms[] = {
        "{stats|histogram --range -3,250.5 --bins {1|7|300}}",
        INTEGERS "{stats|histogram}",
        COMPONENTS " --stats",
        "corners --method {harris|shi-tomasi} {|--min-distance 3} {|--max 9}",
        "corners --method {fast|susan} --diff 20 {|--min-distance 3} {|--quality 0.3}",
    };
    draw_form(drawer, forms[draw_below(drawer->seed, drawer->latest.channels > 4 ? 3 : 5)]);
}
