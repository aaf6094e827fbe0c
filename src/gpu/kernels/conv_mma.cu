/* A 3x3 convolution on the tensor cores, as an implicit matrix product in f16 with f32 sums.
 *
 * A block takes 32 x 8 pixels of PLANES output planes, and each of its four warps two of the rows.
 * The input comes 16 channels at a time, with its weights, through two stages of shared memory.
 * Eight pixels of a plane are one 8x8 matrix there, so a tap is just a shifted address.
 *
 * The constants hold, for each group of PLANES planes, the f32 bias and then the f16 weights as
 * [16 inputs][tap][plane][8 inputs][output][input]. */
#define CHUNKS CEIL_DIV(INPUTS, 16)
#define PATCH_WIDTH 34
#define PATCH_PIXELS (PATCH_WIDTH * 10)
#define WEIGHT_WORDS (9 * PLANES * 16) /* all sizes are in 16-byte words */
#define STAGE_WORDS (2 * PATCH_PIXELS + WEIGHT_WORDS)

INLINE void start_stage(uint4 *stage, const uchar *in, const uchar *weights, const sf_view *view,
                        int left, int top, int chunk) {
    const uchar *planes = in + feature_offset(view, 0, 0, 2 * chunk);
    REPEAT(round, CEIL_DIV(PATCH_PIXELS, THREADS)) {
        int n = round * THREADS + THREAD;
        int x = min(left + n % PATCH_WIDTH, view->width - 1),
            y = min(top + n / PATCH_WIDTH, view->height - 1);
        REPEAT(plane, 2)
            if (n < PATCH_PIXELS)
                start_copy(stage + plane * PATCH_PIXELS + n,
                           planes + plane * view->channel + (y * view->width + x) * 16);
    }
    REPEAT(round, CEIL_DIV(WEIGHT_WORDS, THREADS)) {
        int n = round * THREADS + THREAD;
        if (n < WEIGHT_WORDS)
            start_copy(stage + 2 * PATCH_PIXELS + n, weights + (chunk * WEIGHT_WORDS + n) * 16);
    }
}

KERNEL {
    extern SHARED uint4 stages[];
    int group = BLOCK_X % GROUPS, left = BLOCK_X / GROUPS * 32, top = BLOCK_Y * 8;
    int lane = THREAD % 32, row = THREAD / 32 * 2;
    const uchar *bias = constants + (long)group * (32 * PLANES + CHUNKS * WEIGHT_WORDS * 16);
    const uchar *weights = bias + 32 * PLANES;
    start_stage(stages, in, weights, &a.in, left, top, 0);

    float totals[4][PLANES]
                [4]; /* for each 16 pixels: two of them, and two channels of each plane */
    REPEAT(plane, PLANES) {
        float2 pair = READ(float2, bias + 32 * plane + 8 * (lane % 4));
        REPEAT(m, 4)
            REPEAT(i, 4)
                totals[m][plane][i] = i % 2 ? pair.y : pair.x;
    }

#pragma unroll 1
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        await_copies();
        if (chunk + 1 < CHUNKS)
            start_stage(stages + (chunk + 1) % 2 * STAGE_WORDS, in, weights, &a.in, left, top,
                        chunk + 1);
        const uint4 *stage = stages + chunk % 2 * STAGE_WORDS;
        const uint4 *patch = stage + lane / 16 * PATCH_PIXELS + row * PATCH_WIDTH + lane % 16;
        REPEAT(tap, 9) {
            uint pixels[4][4];
            REPEAT(m, 4)
                load_matrices(pixels[m],
                              patch + (tap / 3 + m / 2) * PATCH_WIDTH + m % 2 * 16 + tap % 3);
            REPEAT(pair, PLANES / 2) {
                uint w[4];
                load_matrices(w, stage + 2 * PATCH_PIXELS + (tap * PLANES + 2 * pair) * 16 + lane);
                REPEAT(i, 2)
                    REPEAT(m, 4)
                        multiply(totals[m][2 * pair + i], pixels[m], w + 2 * i);
            }
        }
    }

    REPEAT(m, 4) {
        REPEAT(i, 2) {
            int x = left + m % 2 * 16 + 8 * i + lane / 4, y = top + row + m / 2;
            if (x >= a.out.width || y >= a.out.height)
                continue;
            uchar *to = out + feature_offset(&a.out, x, y, group * PLANES) + 4 * (lane % 4);
            REPEAT(plane, PLANES)
                if (group * PLANES + plane < a.out.planes)
                    WRITE(uint, to + plane * a.out.channel) =
                        pack_halves(activate(totals[m][plane][2 * i], a.u.slope),
                                    activate(totals[m][plane][2 * i + 1], a.u.slope));
        }
    }
}
