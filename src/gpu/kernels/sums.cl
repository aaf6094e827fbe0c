/* Adds a part of an image to a mean's running sums. A block takes every SF_MEAN_PARTS-th row of one
 * plane and has its own sums, so the order of the additions is fixed. */
KERNEL {
    SHARED float parts[8][THREADS];
    int part = BLOCK_X % SF_MEAN_PARTS, plane = BLOCK_X / SF_MEAN_PARTS, n = BLOCK_Y;
    float totals[8] = {0}, v[8];
    for (int y = part; y < LAYER.in.size[Y]; y += SF_MEAN_PARTS) {
        for (int x = THREAD; x < LAYER.in.size[X]; x += THREADS) {
            read_features(in + feature_at(&LAYER.in, n, 8 * plane, y, x), v, 8);
            REPEAT(c, 8)
                totals[c] += v[c];
        }
    }
    REPEAT(c, 8)
        parts[c][THREAD] = totals[c];
    BARRIER();
    if (THREAD >= 8)
        return;
    GLOBAL float *sum = (GLOBAL float *)(scratch + LAYER.others->offset) +
                        ((long)n * LAYER.planes * SF_MEAN_PARTS + BLOCK_X) * 8 + THREAD;
    float total = 0;
    for (int i = 0; i < THREADS; i++)
        total += parts[THREAD][i];
    *sum = LAYER.in.from[Y] || LAYER.in.from[X] ? *sum + total : total;
}
