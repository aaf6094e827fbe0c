/* A convolution with mma.sync, from Turing on. Each of two stages holds a patch and its weights. */
#define STAGE_WORDS (2 * PATCH_PIXELS + CHUNK_WORDS)

/* A first layer makes its one patch from the network's input. */
INLINE void load_patch(uint4 *patch, const uchar *in, const sf_gpu_layer *layer, corner at) {
    float v[PATCH_ROUNDS][8];
    REPEAT(round, PATCH_ROUNDS)
        read_input(in, layer, at.n, 0, at.y * STRIDE_Y + (round * THREADS + THREAD) / PATCH_WIDTH,
                   at.x * STRIDE_X + (round * THREADS + THREAD) % PATCH_WIDTH, v[round]);
    REPEAT(round, PATCH_ROUNDS) {
        if (round * THREADS + THREAD < PATCH_PIXELS) {
            write_features((uchar *)(patch + round * THREADS + THREAD), v[round], 8);
            patch[PATCH_PIXELS + round * THREADS + THREAD] = make_uint4(0, 0, 0, 0);
        }
    }
}

INLINE void start_stage(uint4 *stage, const sf_gpu_layer *layer, source *from,
                        const uchar *weights) {
    if (!LOADS)
        start_patch(stage, layer, from);
    REPEAT(round, CEIL_DIV(CHUNK_WORDS, THREADS))
        if (round * THREADS + THREAD < CHUNK_WORDS)
            start_copy(stage + 2 * PATCH_PIXELS + round * THREADS + THREAD,
                       weights + (round * THREADS + THREAD) * 16, true);
    commit_copies();
}

KERNEL {
    extern SHARED uint4 stages[];
    int group = BLOCK_X % GROUPS, blocks_down = CEIL_DIV(LAYER.count[Y], 2 * ROWS);
    corner at = {BLOCK_Y / blocks_down, BLOCK_Y % blocks_down * 2 * ROWS, BLOCK_X / GROUPS * 32};
    const uchar *weights = WEIGHTS + (long)group * CHUNKS * CHUNK_WORDS * 16;
    source from = source_of(in, &LAYER, at);
    start_stage(stages, &LAYER, &from, weights);
    if (LOADS)
        load_patch(stages, in, &LAYER, at);
    float totals[ROWS][OUTPUTS / 2];
    start_totals(totals, constants, group);

#pragma unroll 1
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        await_copies<0>();
        BARRIER();
        if (chunk + 1 < CHUNKS)
            start_stage(stages + (chunk + 1) % 2 * STAGE_WORDS, &LAYER, &from,
                        weights += CHUNK_WORDS * 16);
        const uint4 *stage = stages + chunk % 2 * STAGE_WORDS;
        REPEAT(tap, TAPS) {
            uint pixels[ROWS][4], w[4];
            REPEAT(row, ROWS)
                load_matrices(pixels[row],
                              stage + first_word() +
                                  (row * STRIDE_Y + tap / TAPS_X * DILATION_Y) * PATCH_WIDTH +
                                  tap % TAPS_X * DILATION_X);
            REPEAT(pair, OUTPUTS / 16) {
                load_matrices(w, stage + 2 * PATCH_PIXELS + tap * TAP_WORDS + 32 * pair + LANE);
                REPEAT(i, 2)
                    REPEAT(row, ROWS)
                        multiply(totals[row] + 8 * pair + 4 * i, pixels[row], w + 2 * i);
            }
        }
    }
    let_totals_out(totals, out, constants, scratch, alarms, &LAYER, at, group);
}
