/* What the kernels of a labelling share. The items of a batch lie down the grid.
 *
 * A picture becomes words of 32 bits, and each run of set bits within a word is a member of a
 * union-find. Run k of word w is number 16 (w + 1) + k, so numbers rise in raster order. A member's
 * cell holds a lower member of its set, or has the ROOT bit. Number 0 has no cell: it is the root
 * of all that touches one of Canny's strong pixels. */
#ifdef __CUDACC_RTC__
#define COUNT_BITS __popc
#define LEADING_ZEROS __clzll
#define ATOMIC_MIN atomicMin
#define COMPARE_AND_SWAP atomicCAS
#else
#define COUNT_BITS(word) ((int)popcount(word))
#define LEADING_ZEROS(word) ((int)clz(word))
#define ATOMIC_MIN atomic_min
#define COMPARE_AND_SWAP atomic_cmpxchg
#endif

#define ROOT 0x80000000u
#define UNNUMBERED_ROOT 0xffffffffu

#define INDEX (BLOCK_X * THREADS + THREAD)
#define ARRAY(words) ((GLOBAL uint *)(scratch + a.arrays + BLOCK_Y * a.item_bytes) + (words))
#define BITS ARRAY(0)
#define STRONG_BITS ARRAY(a.words)
/* What the tiles found: the weak pixels that are joined to strong ones; or without seeds, a bit for
 * each run that is a root. */
#define FINDINGS ARRAY(2 * a.words)
#define CELLS ARRAY(3 * a.words)
#define TOTALS ARRAY(((long)3 + SF_RUNS_A_WORD) * a.words) /* the roots in each share */
#define FIRSTS (TOTALS + SF_MOST_SHARES)                   /* and before it */
#define COUNT WRITE(long, scratch + a.counts + BLOCK_Y * (long)8)
#define START_OF(view) (a.view.offset + BLOCK_Y * a.view.item)

INLINE uint starts_of(uint bits) {
    return bits & ~(bits << 1);
}

INLINE uint first_run(uint bits) {
    return bits & ~(bits + (bits & -bits));
}

INLINE int lowest_bit(uint bits) {
    return COUNT_BITS((bits - 1) & ~bits);
}

INLINE uint member_of(int word, int run) {
    return (uint)(word + 1) * SF_RUNS_A_WORD + run;
}

/* The latest run to start within `mask`. */
INLINE uint member_within(int word, uint bits, uint mask) {
    return member_of(word, COUNT_BITS(starts_of(bits) & mask) - 1);
}

INLINE int word_of(uint member) {
    return (int)(member / SF_RUNS_A_WORD) - 1;
}

/* The first runs of all the words come first, as most words have few. */
INLINE uint cell_of(uint member, int words) {
    return member % SF_RUNS_A_WORD * words + word_of(member);
}

/* The sum of `value` over the threads of the block, up to and with this one. */
INLINE int sum_so_far(LOCAL int *sums, int value) {
    for (int gap = 1, side = 0; gap < THREADS; gap *= 2, side ^= THREADS) {
        sums[side + THREAD] = value;
        BARRIER();
        value += THREAD >= gap ? sums[side + THREAD - gap] : 0;
    }
    return value;
}
