/* A convolution of stride 1 in f32. A block takes 32 x HEIGHT positions of OUTPUTS sums, and a
 * thread a column of them of one plane. The input comes through shared memory a plane at a time,
 * with its weights, which for each group of OUTPUTS are [input][tap][output]. */
#define GROUPS (SUMS / OUTPUTS)
#define HEIGHT (2 * ROWS)
#define PATCH_WIDTH SPAN_X(32)
#define PATCH_HEIGHT SPAN_Y(HEIGHT)

KERNEL {
    SHARED float patch[DEPTH][PATCH_HEIGHT][PATCH_WIDTH];
    SHARED float weights[DEPTH * TAPS][OUTPUTS] ALIGNED;
    int blocks_down = CEIL_DIV(LAYER.count[Y], HEIGHT), n = BLOCK_Y / blocks_down;
    int group = BLOCK_X % GROUPS, left = BLOCK_X / GROUPS * 32,
        top = BLOCK_Y % blocks_down * HEIGHT;
    int x = THREAD % 32, plane = THREAD / 32, sum = group * OUTPUTS + 8 * plane;
    GLOBAL const float4 *packed =
        (GLOBAL const float4 *)WEIGHTS + (long)group * (IN_PLANES * DEPTH * TAPS * OUTPUTS / 4);

    float totals[HEIGHT][8], w[8];
    REPEAT(y, HEIGHT)
        read_floats(BIASES + 4 * sum, totals[y], 8);

    for (int in_plane = 0; in_plane < IN_PLANES; in_plane++, packed += DEPTH * TAPS * OUTPUTS / 4) {
        for (int at = THREAD; at < PATCH_WIDTH * PATCH_HEIGHT; at += THREADS) {
            read_input(in, &LAYER, n, in_plane, top + at / PATCH_WIDTH, left + at % PATCH_WIDTH, w);
            REPEAT(c, DEPTH)
                patch[c][at / PATCH_WIDTH][at % PATCH_WIDTH] = w[c];
        }
        for (int at = THREAD; at < DEPTH * TAPS * OUTPUTS / 4; at += THREADS)
            ((LOCAL float4 *)weights)[at] = packed[at];
        BARRIER();
        for (int c = 0; c < DEPTH; c++) {
            REPEAT(i, TAPS_X) {
                float v[PATCH_HEIGHT];
                REPEAT(y, PATCH_HEIGHT)
                    v[y] = patch[c][y][x + i * DILATION_X];
                REPEAT(j, TAPS_Y) {
                    REPEAT(half_plane, 2) {
                        float4 four =
                            ((LOCAL const float4 *)
                                 weights[TAPS * c + TAPS_X * j + i])[2 * plane + half_plane];
                        float *to = w + 4 * half_plane;
                        to[0] = four.x, to[1] = four.y, to[2] = four.z, to[3] = four.w;
                    }
                    REPEAT(y, HEIGHT)
                        REPEAT(o, 8)
                            totals[y][o] = MULTIPLY_ADD(v[y + j * DILATION_Y], w[o], totals[y][o]);
                }
            }
        }
        BARRIER();
    }

    REPEAT(y, HEIGHT) {
        operands got;
        fetch_operands(&got, scratch, &LAYER, n, top + y, left + x, sum, 8);
        let_out(out, constants, alarms, &LAYER, n, top + y, left + x, sum, totals[y], &got, 8);
    }
}
