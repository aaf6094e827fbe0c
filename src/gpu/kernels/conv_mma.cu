/* A convolution with mma.sync, from Turing on. A block takes one tile. While it multiplies, it
 * copies the next chunk's patch, and the weights of the next HELD columns of taps. */
#define PATCH_ROUNDS CEIL_DIV(PATCH_PIXELS, THREADS)
#define PATCH_WORDS (2 * PATCH_PIXELS)
#define PARTS (TAPS_X / HELD)
#define PART_WORDS (HELD * COLUMN_WORDS)

/* Where one thread's pixels of a patch come from. */
struct source {
    const uchar *planes;
    int offsets[PATCH_ROUNDS]; /* negative in the padding */
};

INLINE source source_of(const uchar *in, const sf_gpu_layer *layer, place at) {
    source made = {in + feature_at(&layer->in, at.n, 0, 0, 0)};
    REPEAT(round, PATCH_ROUNDS) {
        int y = layer->first_input[Y] + at.y * STRIDE_Y + (round * THREADS + THREAD) / PATCH_WIDTH;
        int x = layer->first_input[X] + at.x * STRIDE_X + (round * THREADS + THREAD) % PATCH_WIDTH;
        bool inside = (uint)y < (uint)layer->in.size[Y] && (uint)x < (uint)layer->in.size[X];
        made.offsets[round] = inside ? y * (int)layer->in.stride[Y] + 16 * x : -1;
    }
    return made;
}

/* Starts copying the next two planes. */
INLINE void start_patch(uint4 *patch, const sf_gpu_layer *layer, source *from) {
    REPEAT(plane, 2) {
        REPEAT(round, PATCH_ROUNDS)
            if (round * THREADS + THREAD < PATCH_PIXELS)
                start_copy(patch + plane * PATCH_PIXELS + round * THREADS + THREAD,
                           from->planes + (uint)max(from->offsets[round], 0),
                           from->offsets[round] >= 0);
        from->planes += layer->in.stride[C];
    }
}

/* A first layer makes its one patch from the network's input. */
INLINE void load_patch(uint4 *patch, const uchar *in, const sf_gpu_layer *layer, place at) {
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

INLINE void start_weights(uint4 *to, const uchar *weights) {
    REPEAT(round, CEIL_DIV(PART_WORDS, THREADS))
        if (round * THREADS + THREAD < PART_WORDS)
            start_copy(to + round * THREADS + THREAD, weights + (round * THREADS + THREAD) * 16,
                       true);
    commit_copies();
}

/* Where the taps are neighbours, a row of pixels stays in registers for the next tap. */
INLINE void multiply_column(float *totals, const uint4 *patch, const uint4 *weights) {
    uint pixels[SPAN_Y(ROWS)][4], w[4];
    REPEAT(j, TAPS_Y) {
        REPEAT(row, ROWS) {
            int y = row * STRIDE_Y + j * DILATION_Y;
            if (!j || row == ROWS - 1 || STRIDE_Y != DILATION_Y)
                load_matrices(pixels[y], patch + y * PATCH_STEP);
        }
        REPEAT(pair, OUTPUTS / 16) {
            load_matrices(w, weights + (TAPS_Y - 1 - j) * TAP_WORDS + 32 * pair + LANE);
            REPEAT(i, 2)
                REPEAT(row, ROWS)
                    multiply<(INPUTS > 8 ? 16 : 8)>(totals + row * (OUTPUTS / 2) + 8 * pair + 4 * i,
                                                    pixels[row * STRIDE_Y + j * DILATION_Y],
                                                    w + 2 * i);
        }
    }
}

KERNEL {
    extern SHARED uint4 patches[];
    uint4 *parts = patches + (CHUNKS > 1 ? 2 : 1) * PATCH_WORDS;
    int group = BLOCK_X % GROUPS;
    place corner = corner_of(&LAYER, BLOCK_X / GROUPS, BLOCK_Y);
    const uchar *weights = WEIGHTS + (long)group * CHUNKS * CHUNK_WORDS * 16;
    source from = source_of(in + group * BUNDLE_PLANES * LAYER.in.stride[C], &LAYER, corner);
    if (!LOADS)
        start_patch(patches, &LAYER, &from);
    start_weights(parts, weights);
    if (LOADS)
        load_patch(patches, in, &LAYER, corner);
    float totals[TOTALS];
    start_totals(totals, constants, group);

#pragma unroll 1
    for (uint part = 0; part < CHUNKS * PARTS; part++) {
        uint chunk = part / PARTS;
        await_copies();
        BARRIER();
        if (part % PARTS == 0 && chunk + 1 < CHUNKS)
            start_patch(patches + (chunk + 1) % 2 * PATCH_WORDS, &LAYER, &from);
        if (part + 1 < CHUNKS * PARTS)
            start_weights(parts + (part + 1) % 2 * PART_WORDS, weights += PART_WORDS * 16);
        REPEAT(i, HELD)
            multiply_column(totals,
                            patches + chunk % 2 * PATCH_WORDS + first_word() +
                                (part % PARTS * HELD + i) * DILATION_X,
                            parts + part % 2 * PART_WORDS + i * COLUMN_WORDS);
    }
    operands got[PIECES];
    fetch_pieces(got, scratch, &LAYER, corner, group, 0, FETCHED);
    let_totals_out(totals, got, out, constants, scratch, alarms, &LAYER, corner, group);
}
