/* Histograms. A block counts in shared memory, and leaves the counts of its part in the scratch.
 *
 * BINS    of each channel. Integers go by their level, shifted right by SHIFT
 * HELD    the bins of a block, counted across the channels. Each of the SLICES that this leaves has
 *         blocks of its own */
#define SLICES CEIL_DIV(COUNTED *BINS, HELD)

struct reducer {
    LOCAL uint *counts;
    int first;
    GLOBAL const float *edges;
    float scale;
};

INLINE void take(reducer *to, int channel, word bits, uint times) {
    int bin = TYPE == F32 ? sf_find_bin(to->edges, BINS, to->scale, as_float(bits))
                          : (int)sf_key_of(TYPE, bits) >> SHIFT;
    uint at = channel * BINS + bin - (SLICES > 1 ? to->first : 0);
    if (bin >= 0 && (SLICES == 1 || at < HELD))
        ATOMIC_ADD(to->counts + at, times);
}

KERNEL {
#if IS_DYNAMIC
    extern __shared__ uint counts[];
#else
    SHARED uint counts[HELD];
#endif
    reducer own = {counts, BLOCK_X % SLICES * HELD, (GLOBAL const float *)constants,
                   a.bins_in_a_unit};
    for (int i = THREAD; i < HELD; i += THREADS)
        counts[i] = 0;
    BARRIER();
    scan(&own, &a, find_tile(in, &a, BLOCK_Y, BLOCK_X / SLICES));
    BARRIER();
    GLOBAL uint *kept = (GLOBAL uint *)(scratch + a.scratch) + own.first +
                        ((long)BLOCK_Y * a.parts + BLOCK_X / SLICES) * COUNTED * BINS;
    for (int i = THREAD; i < min(HELD, COUNTED * BINS - own.first); i += THREADS)
        kept[i] = counts[i];
}
