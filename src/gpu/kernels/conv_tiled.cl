/* A convolution of stride 1 in f32. A block takes one tile and OUTPUTS sums, and a thread one plane
 * of them in ROWS rows of 32 positions. The input comes through shared memory HELD channels at a
 * time, with its weights, which for each group of OUTPUTS are [input][tap][output]. */
#define HELD_WEIGHTS (HELD * TAPS * OUTPUTS / 4)
#define PATCH_STEP (POINTWISE ? 32 : PATCH_WIDTH)

/* Channels from `first` on, which are whole planes or a part of one. */
INLINE void read_patch(LOCAL float *patch, GLOBAL const uchar *in, const sf_gpu_layer *layer,
                       place corner, int first) {
    for (int at = THREAD; at < PATCH_PIXELS; at += THREADS) {
        float v[CEIL_DIV(HELD, 8)][8] = {{0}};
        REPEAT(plane, CEIL_DIV(HELD, 8))
            if (!plane || first / 8 + plane < IN_PLANES)
                read_input(in, layer, corner.n, first / 8 + plane, corner.y + at / PATCH_WIDTH,
                           corner.x + at % PATCH_WIDTH, v[plane]);
        REPEAT(c, ROUND_UP(HELD, 8))
            if (c / HELD == first % 8 / HELD)
                patch[c % HELD * PATCH_PIXELS + at] = v[c / 8][c % 8];
    }
}

INLINE void multiply_column(float (*totals)[8], LOCAL const float *patch,
                            LOCAL const float4 *weights) {
    float v[SPAN_Y(ROWS)], w[8];
    REPEAT(y, SPAN_Y(ROWS))
        v[y] = patch[y * PATCH_STEP];
    REPEAT(j, TAPS_Y) {
        REPEAT(half_plane, 2) {
            float4 four = weights[j * TAPS_X * OUTPUTS / 4 + half_plane];
            float *to = w + 4 * half_plane;
            to[0] = four.x, to[1] = four.y, to[2] = four.z, to[3] = four.w;
        }
        REPEAT(y, ROWS)
            REPEAT(o, 8)
                totals[y][o] = MULTIPLY_ADD(v[y + j * DILATION_Y], w[o], totals[y][o]);
    }
}

KERNEL {
    SHARED float patch[HELD * PATCH_PIXELS];
    SHARED float4 weights[HELD_WEIGHTS];
    place corner = corner_of(&LAYER, BLOCK_X / GROUPS, BLOCK_Y);
    int group = BLOCK_X % GROUPS, x = THREAD % 32, plane = THREAD / 32,
        sum = group * OUTPUTS + 8 * plane;
    GLOBAL const float4 *packed =
        (GLOBAL const float4 *)WEIGHTS + (long)group * CEIL_DIV(INPUTS, HELD) * HELD_WEIGHTS;

    float totals[ROWS][8];
    REPEAT(y, ROWS)
        read_floats(BIASES + 4 * sum, totals[y], 8);

    for (int first = 0; first < INPUTS; first += HELD, packed += HELD_WEIGHTS) {
        read_patch(patch, in, &LAYER, corner, first);
        for (int at = THREAD; at < HELD_WEIGHTS; at += THREADS)
            weights[at] = packed[at];
        BARRIER();
        for (int c = 0; c < HELD; c++)
            for (int left = 0; left < TAPS_X; left += UNROLLED_COLUMNS)
                REPEAT(i, UNROLLED_COLUMNS)
                    multiply_column(totals, patch + c * PATCH_PIXELS + x + (left + i) * DILATION_X,
                                    weights + (TAPS * c + left + i) * (OUTPUTS / 4) + 2 * plane);
        BARRIER();
    }

    REPEAT(y, ROWS) {
        operands got;
        place at = place_in(corner, 32 * y + x);
        fetch_operands(&got, scratch, &LAYER, at.n, at.y, at.x, sum, 8);
        let_out(out, constants, alarms, &LAYER, at.n, at.y, at.x, sum, totals[y], &got, 8);
    }
}
