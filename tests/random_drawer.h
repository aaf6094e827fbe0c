/* What the parts of draw_graph() share. */
#pragma once

#include "base/text.h"
#include "random_graphs.h"

#define ANY(drawer, choices) (choices)[draw_below((drawer)->seed, SF_COUNT(choices))]

enum { MOST_STATEMENTS = 6, MOST_RESULTS = 2 + MOST_STATEMENTS };

extern const char *const result_names[MOST_RESULTS];

/* Results that an expression may join: they have one size, and one channel or the input's. */
typedef struct result {
    int channels;
    bool is_resized, follows_input;
} result;

typedef struct drawer {
    uint64_t *seed;
    sf_text text;
    result results[MOST_RESULTS], latest;
    int count, channels;
    const char *resize, *pixel;
} drawer;

static inline bool one_in(drawer *drawer, int count) {
    return !draw_below(drawer->seed, count);
}

static inline const char *draw_type(drawer *drawer) {
    static const char *const types[] = {"u8", "u16", "s16", "f32", "f64"};
    return ANY(drawer, types);
}

/* These append to the latest statement. A calc reads x, so that it has x's size even in a picture
 * of one pixel. */
void draw_calc(drawer *drawer);
void draw_stage(drawer *drawer);
void draw_table(drawer *drawer);
