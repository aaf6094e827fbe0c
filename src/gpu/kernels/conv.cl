/* A 3x3 convolution in f32. A block takes 32 x 8 pixels of PLANES output planes, and a thread 8
 * pixels of one. The input comes through shared memory a plane at a time, with its weights.
 *
 * The constants hold, for each group of PLANES planes, the bias and then [input][tap][output]. */
#define OUTPUTS (8 * PLANES)
#define IN_PLANES CEIL_DIV(INPUTS, 8)
#define DEPTH (INPUTS < 8 ? INPUTS : 8)
#define PATCH_WIDTH 34
#define PATCH_HEIGHT 10

INLINE void read_shared(float *v, LOCAL const float *from, int quads) {
    REPEAT(i, quads) {
        float4 four = ((LOCAL const float4 *)from)[i];
        v[4 * i] = four.x, v[4 * i + 1] = four.y, v[4 * i + 2] = four.z, v[4 * i + 3] = four.w;
    }
}

KERNEL {
    SHARED float patch[8][PATCH_HEIGHT][PATCH_WIDTH + 2] ALIGNED;
    SHARED float weights[8 * 9][OUTPUTS] ALIGNED;
    int group = BLOCK_X % GROUPS, left = BLOCK_X / GROUPS * 32, top = BLOCK_Y * 8;
    int x = THREAD % 4 * 8, y = THREAD / 4 % 8, plane = THREAD / 32;
    GLOBAL const float *packed =
        (GLOBAL const float *)constants + (long)group * (IN_PLANES * 72 + 1) * OUTPUTS;

    float totals[8][8];
    REPEAT(i, 8)
        REPEAT(o, 8)
            totals[i][o] = packed[8 * plane + o];
    packed += OUTPUTS;

    for (int in_plane = 0; in_plane < IN_PLANES; in_plane++, packed += 72 * OUTPUTS) {
        for (int n = THREAD; n < 2 * PATCH_WIDTH * PATCH_HEIGHT; n += THREADS) {
            int i = n / 2 % PATCH_WIDTH, j = n / 2 / PATCH_WIDTH, c = n % 2 * 4;
            float4 four = READ(float4, in + 4 * c +
                                           feature_offset(&a.in, min(left + i, a.in.width - 1),
                                                          min(top + j, a.in.height - 1), in_plane));
            patch[c][j][i] = four.x, patch[c + 1][j][i] = four.y;
            patch[c + 2][j][i] = four.z, patch[c + 3][j][i] = four.w;
        }
        for (int n = THREAD; n < DEPTH * 9 * OUTPUTS / 4; n += THREADS)
            ((LOCAL float4 *)weights)[n] = ((GLOBAL const float4 *)packed)[n];
        BARRIER();
        for (int c = 0; c < DEPTH; c++) {
            REPEAT(j, 3) {
                float v[10], w[8];
                read_shared(v, &patch[c][y + j][x], 2);
                v[8] = patch[c][y + j][x + 8], v[9] = patch[c][y + j][x + 9];
                REPEAT(tap, 3) {
                    read_shared(w, &weights[9 * c + 3 * j + tap][8 * plane], 2);
                    REPEAT(i, 8)
                        REPEAT(o, 8)
                            totals[i][o] = FUSED(v[i + tap], w[o], totals[i][o]);
                }
            }
        }
        BARRIER();
    }

    plane += group * PLANES;
    REPEAT(i, 8) {
        REPEAT(o, 8)
            totals[i][o] = activate(totals[i][o], a.u.slope);
        if (left + x + i < a.out.width && top + y < a.out.height && plane < a.out.planes)
            write_features(out + feature_offset(&a.out, left + x + i, top + y, plane), totals[i]);
    }
}
