/* The mean and deviation of groups of channels. One pipeline adds a tile to the parts that
 * ir/grid_math.h describes, and one that CONCLUDES merges them. */
#include "common.glsl"
#include "features.glsl"
#include "tensor_layers.glsl"

GIVEN(11, CONCLUDES)

const int MEAN = 0, SQUARES = 8, PIXELS = 16, PART_FLOATS = 17;

shared run parts[THREADS];

#define KEPT(plane, part, i)                                                                     \
    WRITE(float, SCRATCH + others[0].offset + 4 * (i) +                                          \
                     4 * PART_FLOATS *                                                           \
                         ((int64_t(BLOCK_Y) * CEIL_DIV(source.size[C], 8) + (plane)) *           \
                              SF_MOMENT_PARTS + (part)))

/* Gives every thread the total. */
run add_across(run v) {
    barrier();
    parts[THREAD] = v;
    for (int gap = THREADS / 2; gap > 0; gap /= 2) {
        barrier();
        if (THREAD < gap)
            parts[THREAD] += parts[THREAD + gap];
    }
    barrier();
    return parts[0];
}

run read_pixel(int plane, int i) {
    const int width = source.size[X];
    return read_features(
        IN + feature_at(source, BLOCK_Y, 8 * plane, quotient(i, width), remainder(i, width)));
}

/* A block takes one part. It sums about its first pixel, so that a large mean cancels nothing. */
void add_tile() {
    const int part = BLOCK_X % SF_MOMENT_PARTS, plane = BLOCK_X / SF_MOMENT_PARTS, c = THREAD;
    const int64_t area = int64_t(source.size[X]) * source.size[Y];
    const int first = int(area * part / SF_MOMENT_PARTS),
              end = int(area * (part + 1) / SF_MOMENT_PARTS);
    const bool continues = source.from[Y] + source.from[X] > 0;
    const float before = continues ? KEPT(plane, part, PIXELS) : 0, added = end - first;
    const run pivots = read_pixel(plane, first);
    run sums = run_of(0), squares = run_of(0);
    for (int i = first + THREAD; i < end; i += THREADS) {
        const run apart = read_pixel(plane, i) - pivots;
        sums += apart;
        squares += matrixCompMult(apart, apart);
    }
    groupMemoryBarrier();
    sums = add_across(sums);
    squares = add_across(squares);
    if (c >= 8)
        return;
    float mean = continues ? KEPT(plane, part, MEAN + c) : 0;
    float spread = continues ? KEPT(plane, part, SQUARES + c) : 0;
    if (added > 0) { /* as sf_add_to_part() */
        const float shift = CHANNEL(sums, c) / added, share = added / (before + added);
        const float gap = CHANNEL(pivots, c) + shift - mean;
        const float own = CHANNEL(squares, c) - CHANNEL(sums, c) * shift;
        mean += gap * share;
        spread += (own < 0 ? 0 : own) + gap * before * share * gap;
    }
    KEPT(plane, part, MEAN + c) = mean;
    KEPT(plane, part, SQUARES + c) = spread;
    if (c == 0)
        KEPT(plane, part, PIXELS) = before + added;
}

/* Over all the parts of a group: the pixels, their sum, and their squares about `centre`. */
vec3 add_parts(int first, int each, float centre) {
    run totals = run_of(0);
    for (int i = THREAD; i < each * SF_MOMENT_PARTS; i += THREADS) {
        const int c = first + i / SF_MOMENT_PARTS, part = i % SF_MOMENT_PARTS;
        const float pixels = KEPT(c / 8, part, PIXELS), mean = KEPT(c / 8, part, MEAN + c % 8);
        totals[0].xyz += pixels * vec3(1, mean, (mean - centre) * (mean - centre));
        totals[0].z += KEPT(c / 8, part, SQUARES + c % 8);
    }
    return add_across(totals)[0].xyz;
}

void write_pair(int c, float mean, float factor) {
    write_feature(OUT + feature_at(target, BLOCK_Y, c, 0, 0), mean);
    write_feature(OUT + feature_at(target, BLOCK_Y, target.size[C] / 2 + c, 0, 0), factor);
}

/* A block takes one group. The first also clears the channels that belong to none. */
void conclude() {
    const int channels = source.size[C], each = channels / groups, first = BLOCK_X * each;
    const vec3 totals = add_parts(first, each, 0);
    const float mean = totals.y / totals.x, variance = add_parts(first, each, mean).z / totals.x;
    for (int c = first + THREAD; c < first + each; c += THREADS)
        write_pair(c, mean, inversesqrt(variance + epsilon));
    if (BLOCK_X == 0 && channels + THREAD < target.size[C] / 2)
        write_pair(channels + THREAD, 0, 0);
}

void main() {
    if (CONCLUDES != 0)
        conclude();
    else
        add_tile();
}
