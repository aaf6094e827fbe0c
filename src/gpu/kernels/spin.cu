/* As spin.cl, with Hopper's wgmma, which alone reaches the full rate of its tensor cores.
 *
 * The card's power limits that rate, so this does all that a large matrix product does: it
 * multiplies random numbers, and has the copy engine fetch them from the cache at such a product's
 * pace. */
#define STAGES 4
#define PRODUCT_WORDS (2 * OUTPUTS + THREADS)
#define STAGE_WORDS (CHAINS * PRODUCT_WORDS)
#define FETCHED_WORDS (STAGE_WORDS * 2 / 3) /* in the best products, two blocks share weights */
#define SLAB_WORDS (SLAB_BYTES / 16)

struct shared_memory {
    uint4 stages[STAGES][STAGE_WORDS];
    ulong filled[STAGES];
};
static_assert(sizeof(shared_memory) <= SHARED_BYTES, "the host has counted its bytes");
extern SHARED __align__(128) shared_memory shared[];

/* Two halves, each between 1/8 and 2 in size. */
INLINE uint random_halves(uint seed) {
    seed = (seed + 1) * 0x9e3779b9u;
    return (seed ^ seed >> 15) * 0x85ebca6bu & 0xbfffbfffu | 0x30003000u;
}

INLINE void start_stage(const uchar *slab, uint round) {
    ulong *filled = &shared->filled[round % STAGES];
    arrive_and_expect(filled, 16 * FETCHED_WORDS);
    start_words(shared->stages[round % STAGES],
                slab + 16 * (round % (SLAB_WORDS / FETCHED_WORDS) * FETCHED_WORDS), FETCHED_WORDS,
                filled);
}

KERNEL {
    uchar *slab = out + (long)blockIdx.x * SLAB_BYTES;
    for (int i = THREAD; i < SLAB_BYTES / 4; i += THREADS)
        ((uint *)slab)[i] = random_halves(i);
    for (int i = THREAD; i < sizeof shared->stages / 4; i += THREADS)
        ((uint *)shared->stages)[i] = random_halves(~i);
    if (THREAD < STAGES)
        create_barrier(&shared->filled[THREAD], 1);
    asm volatile("fence.proxy.async;" ::: "memory");
    BARRIER();
    for (int round = 0; !THREAD && round < STAGES - 1; round++)
        start_stage(slab, round);

    const uint team = __shfl_sync(~0u, THREAD / 128, 0);
    float sums[OUTPUTS / 2] = {}, sum = 0;
    pin(sums, OUTPUTS / 2);
#pragma unroll 1
    for (uint round = 0; round < ROUNDS; round++) {
        await_phase(&shared->filled[round % STAGES], round / STAGES % 2);
        open_products();
        REPEAT(n, CHAINS) {
            const ulong weights =
                            describe_matrices(shared->stages[round % STAGES] + n * PRODUCT_WORDS),
                        pixels = weights + 2 * OUTPUTS + 128 * team;
            PRODUCT
        }
        commit_products();
        await_products<1>();
        BARRIER();
        if (!THREAD && round + STAGES - 1 < ROUNDS)
            start_stage(slab, round + STAGES - 1);
    }
    await_products<0>();
    pin(sums, OUTPUTS / 2);
    REPEAT(i, OUTPUTS / 2)
        sum += sums[i];
    if (sum == a.outside) /* it never is, but the compiler cannot know */
        WRITE(float, out) = sum;
}
