/* Adds a part of an image to a mean's running sums. A block takes every SF_MEAN_PARTS-th row of one
 * plane and has its own sums, so the order of the additions is fixed. */
#include "common.glsl"
#include "features.glsl"
#include "layer.glsl"

shared float parts[8 * THREADS];

void main() {
    const int plane = quotient(BLOCK_X, SF_MEAN_PARTS), n = BLOCK_Y;
    run totals = run_of(0);
    for (int y = remainder(BLOCK_X, SF_MEAN_PARTS); y < source.size[Y]; y += SF_MEAN_PARTS)
        for (int x = THREAD; x < source.size[X]; x += THREADS)
            totals += read_features(IN + feature_at(source, n, 8 * plane, y, x));
    REPEAT(c, 8)
        parts[8 * THREAD + c] = CHANNEL(totals, c);
    barrier();
    if (THREAD >= 8)
        return;
    float total = 0;
    for (int i = 0; i < THREADS; i++)
        total += parts[8 * i + THREAD];
    const int64_t sum = SCRATCH + others[0].offset +
                        4 * ((int64_t(n) * planes * SF_MEAN_PARTS + BLOCK_X) * 8 + THREAD);
    WRITE(float, sum) = source.from[Y] + source.from[X] > 0 ? WRITE(float, sum) + total : total;
}
