/* The arguments of attention, and finding its windows and heads. The terms are those of
 * kernels/attention.h. All maps lie in the scratch buffer. */
struct windows {
    int size, step, lead, end, first, count;
};

ARGUMENTS {
    FIRST_ARGUMENTS;
    box sources[3], target;
    windows down, across;
    int64_t sums_offset, per_part;
    int parts, phase;
    float scale, epsilon;
};

#include "alarms.glsl"

GIVEN(6, CHANNELS)
GIVEN(7, PADDED_CHANNELS)
GIVEN(8, FIRST_HEAD)
GIVEN(9, HEADS)
GIVEN(10, DEPTH)
GIVEN(11, FIRST_Q)
GIVEN(12, FIRST_K)
GIVEN(13, FIRST_V)

const int QUERY = 0, KEY = 1, VALUE = 2;
const int RUNS = CEIL_DIV(DEPTH, 8); /* of a head */

/* The block's. */
int head;
ivec2 corner; /* down, then across */

int window_start(windows along, int index) {
    index += along.first;
    return along.step > 1 ? index : index * along.size - along.lead;
}

/* `place` counts the launch's windows in reading order. */
void enter_window(int own_head, int place) {
    head = FIRST_HEAD + own_head;
    corner = ivec2(window_start(down, quotient(place, across.count)),
                   window_start(across, remainder(place, across.count)));
}

/* The offset of a pixel of the window in a plane, or -1 outside the box or unless `is_real`. */
int pixel_at(box of, int row, int column, bool is_real) {
    const ivec2 at = corner + ivec2(row * down.step, column * across.step) - of.from.zw;
    return is_real && is_within(at[0], of.size[Y]) && is_within(at[1], of.size[X])
               ? at[0] * int(of.stride[Y]) + at[1] * 8 * FEATURE_BYTES
               : -1;
}

int64_t channel_at(box of, int channel, int pixel) {
    return SCRATCH + feature_at(of, BLOCK_Y, channel, 0, 0) + pixel;
}

/* Eight channels of the head, with zeros beyond its depth and for a pixel of -1. */
run read_head(int role, int pixel, int index) {
    const int start = role == QUERY ? FIRST_Q : role == KEY ? FIRST_K : FIRST_V;
    const int first = start + head * DEPTH + 8 * index;
    run v = run_of(0);
    if (pixel < 0 || index >= RUNS)
        return v;
    if (start % 8 == 0 && DEPTH % 8 == 0)
        return read_features(channel_at(sources[role], first, pixel));
    REPEAT(c, 8)
        if (8 * index + c < DEPTH)
            CHANNEL(v, c) = read_feature(channel_at(sources[role], first + c, pixel));
    return v;
}

/* The last run of the last head also clears the channels that only pad the planes. */
void write_head(int pixel, int index, run v) {
    const int first = head * DEPTH + 8 * index;
    if (pixel < 0 || index >= RUNS)
        return;
    if (DEPTH % 8 == 0)
        write_features(channel_at(target, first, pixel), v);
    REPEAT(c, DEPTH % 8 == 0 ? 0 : 8)
        if (8 * index + c < DEPTH)
            write_feature(channel_at(target, first + c, pixel), CHANNEL(v, c));
    if (index == RUNS - 1 && (head + 1) * DEPTH == CHANNELS)
        for (int c = CHANNELS; c < PADDED_CHANNELS; c++)
            write_feature(channel_at(target, c, pixel), 0);
}
