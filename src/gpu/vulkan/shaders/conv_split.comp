/* Any convolution, in f32. A block takes one plane of sums at a list of positions. A team of SPLIT
 * threads takes four of those, and deals out the items: each plane of the input at each tap. For
 * each plane of sums, the weights are [channel of the item][item][sum]. */
#include "common.glsl"
#include "features.glsl"
#include "conv.glsl"

GIVEN(30, SPLIT)
const int ITEMS = TAPS * IN_PLANES, DEPTH = SMALLER(INPUTS, 8), TEAMS = THREADS / SPLIT;

shared run parts[4 * THREADS];

place place_of(int index) {
    const int64_t at = int64_t(BLOCK_X) * TILE_WIDTH + index, row = at / count[X];
    return place(int(row / count[Y]), int(row % count[Y]), int(at % count[X]));
}

void main() {
    const int team = quotient(THREAD, SPLIT), member = remainder(THREAD, SPLIT), sum = 8 * BLOCK_Y;
    const int64_t weights = WEIGHTS + int64_t(BLOCK_Y) * DEPTH * ITEMS * 32;
    place places[4];
    run totals[4];
    REPEAT(p, 4) {
        places[p] = place_of(p * TEAMS + team);
        places[p].n = min(places[p].n, count[N] - 1);
        totals[p] = run_of(0);
    }
    for (int item = member; item < ITEMS; item += SPLIT) {
        const int tap = quotient(item, IN_PLANES);
        run v[4];
        REPEAT(p, 4)
            v[p] = read_input(input_at(places[p], quotient(tap, TAPS_X) * DILATION_Y,
                                       remainder(tap, TAPS_X) * DILATION_X),
                              remainder(item, IN_PLANES));
        REPEAT(c, DEPTH) {
            const run w = read_floats(weights + 32 * (int64_t(c) * ITEMS + item));
            REPEAT(p, 4)
                totals[p] += CHANNEL(v[p], c) * w;
        }
    }
    REPEAT(p, 4)
        parts[p * THREADS + THREAD] = totals[p];
    barrier();
    for (int index = THREAD; index < TILE_WIDTH; index += THREADS) {
        run total = bias_of(sum);
        for (int i = 0; i < SPLIT; i++)
            total += parts[index * SPLIT + i];
        const place at = place_of(index);
        if (at.n < count[N])
            let_out(at, sum, total);
    }
}
