/* Multiplies matrices. A block takes PLANES planes of WIDTH pixels of one row, and a thread keeps
 * the sums of PIXELS pixels of a plane. Both factors pass through shared memory, DEPTH at a time.
 */
#define SPACING (THREADS / PLANES) /* between a thread's pixels */
#define WIDTH (SPACING * PIXELS)
#define DEPTH 16

INLINE long row_of(const sf_gpu_patch *patch, const int *size, int n, int y) {
    return place_in(patch, size[N] > 1 ? n : 0, 0, size[Y] > 1 ? y : 0, patch->from[X]);
}

KERNEL {
    SHARED float firsts[DEPTH][SPACING][PIXELS] ALIGNED;
    SHARED float seconds[PLANES][DEPTH][8] ALIGNED;
    const int depth = LAYER.in.size[C], width = LAYER.out.size[X];
    const int across = CEIL_DIV(width, WIDTH), deep = CEIL_DIV(LAYER.planes, PLANES);
    const int first_plane = BLOCK_X % deep * PLANES, left = BLOCK_X / deep % across * WIDTH;
    const int n = LAYER.out.from[N] + BLOCK_Y, y = LAYER.out.from[Y] + BLOCK_X / deep / across;
    GLOBAL const uchar *first = in + row_of(&LAYER.in, LAYER.sizes[0], n, y);
    GLOBAL const uchar *second = scratch + row_of(&LAYER.others[0], LAYER.sizes[1], n, y);
    float sums[PIXELS][8] = {{0}};
    for (int start = 0; start < depth; start += DEPTH) {
        for (int i = THREAD; i < DEPTH / 8 * WIDTH; i += THREADS) {
            int x = i % WIDTH / PIXELS + i % PIXELS * SPACING, k = i / WIDTH * 8;
            float v[8] = {0};
            if (left + x < width && start + k < depth)
                read_features(first + (start + k) / 8 * LAYER.in.stride[C] +
                                  (left + x) * (8 * FEATURE_BYTES),
                              v, 8);
            REPEAT(c, 8)
                firsts[k + c][i % WIDTH / PIXELS][i % PIXELS] = start + k + c < depth ? v[c] : 0.0f;
        }
        for (int i = THREAD; i < PLANES * DEPTH; i += THREADS) {
            int plane = first_plane + i / DEPTH, k = start + i % DEPTH;
            float v[8] = {0};
            if (8 * plane < LAYER.out.size[C] && k < depth)
                read_features(second + plane * LAYER.others[0].stride[C] + k * (8 * FEATURE_BYTES),
                              v, 8);
            REPEAT(c, 8)
                seconds[i / DEPTH][i % DEPTH][c] = v[c];
        }
        BARRIER();
        REPEAT(k, DEPTH)
            REPEAT(i, PIXELS)
                REPEAT(c, 8)
                    sums[i][c] = MULTIPLY_ADD(firsts[k][THREAD % SPACING][i],
                                              seconds[THREAD / SPACING][k][c], sums[i][c]);
        BARRIER();
    }
    REPEAT(i, PIXELS) {
        int x = left + THREAD % SPACING + i * SPACING, plane = first_plane + THREAD / SPACING;
        int at[4] = {n, 8 * plane, y, LAYER.out.from[X] + x};
        if (x < width && plane < LAYER.planes)
            write_plane(out, &LAYER.out, at, sums[i]);
    }
}
