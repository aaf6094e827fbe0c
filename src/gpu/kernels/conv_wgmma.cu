/* A convolution with Hopper's wgmma. One block stays on each multiprocessor, and takes
 * one group of sums of many tiles. Its last warpgroup has the copy engine fill a ring of STAGES,
 * each with STAGE_CHUNKS chunks of a patch. The others form CREWS, which take tiles in turn, so one
 * stores while another multiplies. The weights stay in shared memory, or if the layer STREAMS them,
 * come with each stage.
 *
 * Pixels go through registers, where a row of them serves every vertical tap. That leaves shared
 * memory the bandwidth to feed the weights at the tensor cores' full rate.
 *
 * A product with few sums is slow, so one may yield STACK rows of positions. A row of pixels then
 * meets STACK neighbouring taps of a column, some of which may be the zeros around it. */
#undef ARGUMENTS
#define ARGUMENTS __grid_constant__ sf_box_arguments
#define CREW_THREADS ((THREADS - 128) / CREWS)
#define STEPS (CHUNKS / STAGE_CHUNKS)
#define PATCH_WORDS (2 * STAGE_CHUNKS * PATCH_PIXELS)
#define STEP_WORDS (STAGE_CHUNKS * CHUNK_WORDS)
#define STAGE_WORDS (ROUND_UP(PATCH_WORDS, 8) + (STREAMS ? STEP_WORDS : 0))
#define COLUMNS (STAGE_CHUNKS * TAPS_X)
#define BATCHES CEIL_DIV(SPAN_Y(ROWS), BATCH_ROWS)

struct shared_memory {
    uint4 stages[STAGES][STAGE_WORDS];
    uint4 weights[STREAMS ? 1 : CHUNKS * CHUNK_WORDS];

    /* A crew skips the others' stages, so it could not follow the phases of a common barrier. */
    ulong filled[CREWS][STAGES], emptied[STAGES], has_weights;
};
static_assert(sizeof(shared_memory) <= SHARED_BYTES, "the host has counted its bytes");

/* Starts 64 pixels x 16 inputs, times 16 inputs x STACK * OUTPUTS. The host lists the sums. */
INLINE void start_product(float *sums, const uint *pixels, ulong weights) {
    PRODUCT;
}

/* If the layer has a GATE, that operand has factors for the channels. Each word of a thread's
 * pixels has two of those of a plane. */
INLINE uint read_factors(const uchar *arena, const sf_gpu_layer *layer, int n, int plane) {
#if GATE
    const int channel = 8 * min(plane, IN_PLANES - 1) + LANE % 4 * 2;
    return READ(uint, arena + operand_at(&layer->others[GATE - 1], GATE, n, channel, 0, 0));
#else
    return 0;
#endif
}

/* The next rows of pixels are loaded while the products of the last ones run. */
INLINE void multiply_column(float *totals, const uint4 *patch, ulong weights, const uint *factors) {
    REPEAT(batch, BATCHES) {
        const int first = batch * BATCH_ROWS, count = min(BATCH_ROWS, SPAN_Y(ROWS) - first);
        uint pixels[BATCH_ROWS][4];
        REPEAT(y, BATCH_ROWS)
            if (y < count)
                load_matrices(pixels[y], patch + (first + y) * PATCH_STEP);
        REPEAT(i, GATE ? 4 * count : 0)
            asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(pixels[i / 4][i % 4]) : "r"(factors[i % 4 / 2]));
        open_products();
        REPEAT(j, TAPS_Y + STACK - 1) {
            REPEAT(stack, ROWS / STACK) {
                int y = stack * STACK * STRIDE_Y + j * DILATION_Y - first;
                if (y >= 0 && y < count)
                    start_product(totals + stack * STACK * (OUTPUTS / 2), pixels[y],
                                  weights + (TAPS_Y + STACK - 2 - j) * TAP_WORDS);
            }
        }
        commit_products();
        await_products<(BATCHES > 1 || UNROLLED_COLUMNS > 1)>();
    }
}

INLINE uint tile_count(const sf_gpu_layer *layer) {
    return layer->count[N] * CEIL_DIV(layer->count[Y], TILE_HEIGHT) *
           CEIL_DIV(layer->count[X], TILE_WIDTH);
}

INLINE uint tile_of(uint turn) {
    return turn * (gridDim.x / GROUPS) + blockIdx.x / GROUPS;
}

INLINE place corner_of_tile(const sf_box_arguments &a, uint tile) {
    uint across = CEIL_DIV(LAYER.count[X], TILE_WIDTH);
    return corner_of(&LAYER, tile % across, tile / across);
}

INLINE void fill_stages(shared_memory *shared, const sf_box_arguments &a, const uchar *weights) {
    uint stage = 0, parity = 1;
    for (uint turn = 0; tile_of(turn) < tile_count(&LAYER); turn++) {
        place at = corner_of_tile(a, tile_of(turn));
#pragma unroll 1
        for (int step = 0; step < STEPS; step++) {
            ulong *filled = &shared->filled[turn % CREWS][stage];
            uint4 *to = shared->stages[stage];
            await_phase(&shared->emptied[stage], parity);
            arrive_and_expect(filled, 16 * (PATCH_WORDS + (STREAMS ? STEP_WORDS : 0)));
            start_box(to, a.input_map, 2 * (LAYER.first_input[X] + at.x * STRIDE_X),
                      LAYER.first_input[Y] + at.y * STRIDE_Y,
                      blockIdx.x % GROUPS * BUNDLE_PLANES + 2 * STAGE_CHUNKS * step, at.n, filled);
            if (STREAMS)
                start_words(to + STAGE_WORDS - STEP_WORDS, weights + (long)step * STEP_WORDS * 16,
                            STEP_WORDS, filled);
            if (++stage == STAGES)
                stage = 0, parity ^= 1;
        }
    }
}

/* `parities` has a bit for each of the crew's barriers. */
INLINE void multiply_tile(float *totals, shared_memory *shared, uint crew, uint stage,
                          uint *parities, const uchar *arena, const sf_gpu_layer *layer, int n) {
    uint previous = 0;
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
        const uint4 *patch = shared->stages[stage];
        ulong weights = describe_matrices(STREAMS ? patch + STAGE_WORDS - STEP_WORDS
                                                  : shared->weights + step * STEP_WORDS);
        uint factors[2 * STAGE_CHUNKS];
        REPEAT(i, 2 * STAGE_CHUNKS)
            factors[i] = read_factors(arena, layer, n, 2 * STAGE_CHUNKS * step + i);
        await_phase(&shared->filled[crew][stage], *parities >> stage & 1);
        *parities ^= 1 << stage;
        constexpr int unrolled = UNROLLED_COLUMNS;
#pragma unroll unrolled
        for (int column = 0; column < COLUMNS; column++) {
            int chunk = column / TAPS_X, i = column % TAPS_X;
            multiply_column(totals,
                            patch + first_word() + 2 * chunk * PATCH_PIXELS + i * DILATION_X,
                            weights + chunk * CHUNK_WORDS + i * COLUMN_WORDS, factors + 2 * chunk);
            if (STREAMS && step && !column && !LANE) /* the products that read it have now ended */
                arrive(&shared->emptied[previous]);
        }
        if (!STREAMS && !LANE)
            arrive(&shared->emptied[stage]);
        previous = stage;
        stage = stage + 1 < STAGES ? stage + 1 : 0;
    }
}

KERNEL {
    extern SHARED __align__(128) shared_memory shared[];
    const uint group = blockIdx.x % GROUPS, warp = __shfl_sync(~0u, THREAD / 32, 0);
    const uchar *weights = WEIGHTS + (long)group * CHUNKS * CHUNK_WORDS * 16;
    if (THREAD < STAGES) {
        REPEAT(crew, CREWS)
            create_barrier(&shared->filled[crew][THREAD], 1);
        create_barrier(&shared->emptied[THREAD], CREW_THREADS / 32);
        if (!THREAD)
            create_barrier(&shared->has_weights, 1);
        publish_shared();
    }
    BARRIER();
    if (!STREAMS && !THREAD) {
        arrive_and_expect(&shared->has_weights, sizeof shared->weights);
        start_words(shared->weights, weights, CHUNKS * CHUNK_WORDS, &shared->has_weights);
    }
    await_earlier_kernels();

    if (warp >= CREWS * CREW_THREADS / 32) {
        set_registers<FILLER_REGISTERS>();
        if (warp % 4 == 0 && !LANE)
            fill_stages(shared, a, weights);
    } else {
        set_registers<CREW_REGISTERS>();
        const uint crew = warp / (CREW_THREADS / 32);
        uint parities = 0;
        if (!STREAMS)
            await_phase(&shared->has_weights, 0);
        for (uint turn = crew; tile_of(turn) < tile_count(&LAYER); turn += CREWS) {
            float totals[TOTALS];
            operands got[PIECES];
            place corner = corner_of_tile(a, tile_of(turn));
            uint stage = turn % STAGES * STEPS % STAGES;
            fetch_pieces(got, scratch, &LAYER, corner, group, 0, FETCHED_EARLY);
            start_totals(totals, constants, group);
            pin(totals, TOTALS);
            multiply_tile(totals, shared, crew, stage, &parities, scratch, &LAYER, corner.n);
            await_products<0>();
            pin(totals, TOTALS);
            if (STREAMS && !LANE)
                arrive(&shared->emptied[(stage + STEPS - 1) % STAGES]);
            fetch_pieces(got, scratch, &LAYER, corner, group, FETCHED_EARLY,
                         FETCHED - FETCHED_EARLY);
            let_totals_out(totals, got, out, constants, scratch, alarms, &LAYER, corner, group);
        }
    }
}
