/* What the two window attentions share. A thread takes a query, and the block shares CHUNK keys and
 * values at a time. Sums are kept relative to the largest score so far. The bias is
 * [head][key][query], times log2(e). */
#include "attention.glsl"

GIVEN(14, ROWS)
GIVEN(15, COLUMNS)
GIVEN(16, KEY_ROWS)
GIVEN(17, KEY_COLUMNS)
GIVEN(18, HAS_BIAS)
GIVEN(19, CHUNK)

const int QUERIES = ROWS * COLUMNS, KEYS = KEY_ROWS * KEY_COLUMNS;
const int TOP_MARGIN = (KEY_ROWS - ROWS) / 2, LEFT_MARGIN = (KEY_COLUMNS - COLUMNS) / 2;
const float LOG2_E = 1.44269504, LOWEST = -1e30;

int query;

void find_query() {
    const int shares = CEIL_DIV(QUERIES, THREADS), block = quotient(BLOCK_X, HEADS);
    enter_window(remainder(BLOCK_X, HEADS), quotient(block, shares));
    query = remainder(block, shares) * THREADS + THREAD;
}

int query_at(box of) {
    return pixel_at(of, quotient(query, COLUMNS), remainder(query, COLUMNS), query < QUERIES);
}

/* A softmax could hide an overflow in what it reads. */
run read_watched(int role, int pixel, int index) {
    const run v = read_head(role, pixel, index);
    watch(v);
    return v;
}

run read_key(int role, int key, int index) {
    const int pixel = pixel_at(sources[role], quotient(key, KEY_COLUMNS) - TOP_MARGIN,
                               remainder(key, KEY_COLUMNS) - LEFT_MARGIN, key < KEYS);
    return read_watched(role, pixel, index);
}

/* In powers of two. */
float score_of(int key, float product) {
    const ivec2 at = corner + ivec2(quotient(key, KEY_COLUMNS) * down.step,
                                    remainder(key, KEY_COLUMNS) * across.step);
    const int64_t entry =
        (int64_t(head) * KEYS + min(key, KEYS - 1)) * QUERIES + min(query, QUERIES - 1);
    const float bias = HAS_BIAS != 0 ? READ(float, CONSTANTS + 4 * entry) : 0;
    const bool takes_part = key < KEYS && is_within(at[0], down.end + TOP_MARGIN) &&
                            is_within(at[1], across.end + LEFT_MARGIN);
    return takes_part ? product * (scale * LOG2_E) + bias : -INFINITY;
}
