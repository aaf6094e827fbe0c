/* Layer normalisation. SPLIT threads share a pixel, and each takes every SPLIT-th of its planes.
 * The constants are [plane][scale or offset][channel]. */
#include "common.glsl"
#include "features.glsl"
#include "attention.glsl"

GIVEN(14, SPLIT)
GIVEN(15, CENTRES)

const int PIXELS = THREADS / SPLIT, PLANES = CEIL_DIV(CHANNELS, 8);

shared float sums[THREADS];

float mean_of(run own) {
    barrier();
    sums[THREAD] = dot(own[0] + own[1], vec4(1));
    barrier();
    float total = 0;
    REPEAT(i, SPLIT)
        total += sums[i * PIXELS + remainder(THREAD, PIXELS)];
    return total / CHANNELS;
}

run read_about(float mean, int plane, int y, int x) {
    const run v = read_features(SCRATCH + feature_at(sources[0], BLOCK_Y, 8 * plane, y, x));
    return without_padding(v - mean, CHANNELS - 8 * plane);
}

void main() {
    const int width = target.size[X], area = target.size[Y] * width;
    const int index = BLOCK_X * PIXELS + remainder(THREAD, PIXELS),
              first = quotient(THREAD, PIXELS);
    const int y = quotient(min(index, area - 1), width), x = remainder(min(index, area - 1), width);
    run sum = run_of(0), squares = run_of(0);
    for (int plane = first; plane < PLANES && CENTRES != 0; plane += SPLIT)
        sum += read_about(0, plane, y, x);
    const float mean = CENTRES != 0 ? mean_of(sum) : 0;
    for (int plane = first; plane < PLANES; plane += SPLIT) {
        const run apart = read_about(mean, plane, y, x);
        squares += matrixCompMult(apart, apart);
    }
    const float factor = inversesqrt(mean_of(squares) + epsilon);
    for (int plane = first; plane < PADDED_CHANNELS / 8 && index < area; plane += SPLIT) {
        const int64_t terms = CONSTANTS + 64 * plane;
        run v = run_of(0);
        if (plane < PLANES)
            v = matrixCompMult(read_about(mean, plane, y, x) * factor, read_floats(terms)) +
                read_floats(terms + 32);
        write_features(SCRATCH + feature_at(target, BLOCK_Y, 8 * plane, y, x),
                       without_padding(v, CHANNELS - 8 * plane));
    }
}
