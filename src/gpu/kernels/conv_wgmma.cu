/* A convolution of stride 1 with Hopper's wgmma. One block stays on each multiprocessor and keeps a
 * group's weights in shared memory. Each of its warpgroups takes its own blocks of positions,
 * through its own ring of STAGES patches, so one stores while another multiplies.
 *
 * Pixels go through registers, where a row of them serves every vertical tap. That leaves shared
 * memory the bandwidth to feed the weights at the tensor cores' full rate. */
#define TEAMS (THREADS / 128)
#define PATCH_WORDS (2 * PATCH_PIXELS)

#define FOUR(at) "+f"(sums[at]), "+f"(sums[at + 1]), "+f"(sums[at + 2]), "+f"(sums[at + 3])
#define SIXTEEN(at) FOUR(at), FOUR(at + 4), FOUR(at + 8), FOUR(at + 12)
#define FACTORS "r"(pixels[0]), "r"(pixels[1]), "r"(pixels[2]), "r"(pixels[3]), "l"(weights)

/* Starts 64 pixels x 16 inputs, times 16 inputs x OUTPUTS. */
INLINE void start_product(float *sums, const uint *pixels, ulong weights) {
#if OUTPUTS == 16
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7}, "
        "{%8, %9, %10, %11}, %12, 1, 1, 1, 0;"
        : FOUR(0), FOUR(4)
        : FACTORS);
#elif OUTPUTS == 32
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, "
        "%8, %9, %10, %11, %12, %13, %14, %15}, {%16, %17, %18, %19}, %20, 1, 1, 1, 0;"
        : SIXTEEN(0)
        : FACTORS);
#else
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, "
        "%8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, "
        "%25, %26, %27, %28, %29, %30, %31}, {%32, %33, %34, %35}, %36, 1, 1, 1, 0;"
        : SIXTEEN(0), SIXTEEN(16)
        : FACTORS);
#endif
}

template <int PENDING> INLINE void await_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

/* Keeps the compiler from moving any use of the totals across this point. */
INLINE void pin(float (*totals)[OUTPUTS / 2]) {
    REPEAT(row, ROWS)
        REPEAT(i, OUTPUTS / 2)
            asm volatile("" : "+f"(totals[row][i])::"memory");
}

/* Unswizzled 8x8 matrices, 8 words apart along the inputs and 16 along the outputs. */
INLINE ulong describe(const uint4 *weights) {
    return __cvta_generic_to_shared(weights) / 16 | 8UL << 16 | 16UL << 32;
}

INLINE void multiply_chunk(float (*totals)[OUTPUTS / 2], const uint4 *patch, ulong weights) {
    REPEAT(i, TAPS_X) {
        uint pixels[SPAN_Y(ROWS)][4];
        REPEAT(row, SPAN_Y(ROWS))
            load_matrices(pixels[row], patch + row * PATCH_WIDTH + i * DILATION_X);
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        REPEAT(j, TAPS_Y)
            REPEAT(row, ROWS)
                start_product(totals[row], pixels[row + j * DILATION_Y],
                              weights + (j * TAPS_X + i) * TAP_WORDS);
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        await_products<(TAPS_X > 1)>();
    }
}

INLINE corner corner_of(const sf_gpu_layer *layer, uint block) {
    uint across = CEIL_DIV(layer->count[X], 32), down = CEIL_DIV(layer->count[Y], 2 * ROWS),
         row = block / across;
    return {(int)(row / down), (int)(row % down * 2 * ROWS), (int)(block % across * 32)};
}

/* The copies, which run STAGES - 1 chunks ahead of the products. */
struct feeder {
    source from;
    uint block, blocks, step;
    int chunk, stage;
};

INLINE void feed(feeder *f, uint4 *ring, const uchar *in, const sf_gpu_layer *layer) {
    if (f->block < f->blocks) {
        if (!f->chunk)
            f->from = source_of(in, layer, corner_of(layer, f->block));
        start_patch(ring + f->stage * PATCH_WORDS, layer, &f->from);
        f->stage = f->stage + 1 < STAGES ? f->stage + 1 : 0;
        if (++f->chunk == CHUNKS)
            f->chunk = 0, f->block += f->step;
    }
    commit_copies();
}

KERNEL {
    extern SHARED __align__(128) uint4 weights[];
    const int group = BLOCK_X % GROUPS, team = __shfl_sync(~0u, THREAD / 128, 0);
    uint4 *ring = weights + CHUNKS * CHUNK_WORDS + team * STAGES * PATCH_WORDS;
    for (int at = THREAD; at < CHUNKS * CHUNK_WORDS; at += THREADS)
        start_copy(weights + at, WEIGHTS + ((long)group * CHUNKS * CHUNK_WORDS + at) * 16, true);

    const uint step = gridDim.x / GROUPS * TEAMS,
               first = team * (gridDim.x / GROUPS) + BLOCK_X / GROUPS;
    const uint blocks =
        LAYER.count[N] * CEIL_DIV(LAYER.count[Y], 2 * ROWS) * CEIL_DIV(LAYER.count[X], 32);
    feeder ahead = {{}, first, blocks, step};
#pragma unroll 1
    for (int i = 0; i < STAGES - 1; i++)
        feed(&ahead, ring, in, &LAYER);
    await_copies<STAGES - 2>();
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    BARRIER();

    int stage = 0;
    for (uint block = first; block < blocks; block += step) {
        float totals[ROWS][OUTPUTS / 2];
        start_totals(totals, constants, group);
        pin(totals);
#pragma unroll 1
        for (int chunk = 0; chunk < CHUNKS; chunk++) {
            await_copies<STAGES - 2>();
            asm volatile("bar.sync %0, 128;" ::"r"(team + 1) : "memory");
            feed(&ahead, ring, in, &LAYER);
            multiply_chunk(totals, ring + stage * PATCH_WORDS + first_word(),
                           describe(weights) + chunk * CHUNK_WORDS);
            stage = stage + 1 < STAGES ? stage + 1 : 0;
        }
        await_products<0>();
        pin(totals);
        let_totals_out(totals, out, constants, scratch, alarms, &LAYER, corner_of(&LAYER, block),
                       group);
    }
}
