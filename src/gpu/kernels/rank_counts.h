/* A thread's own histogram of 256 bins in shared memory, whose counts have BITS bits. A block has
 * so many HISTOGRAMS. One that SLIDES changes between searches, and each starts from the last. */
#define PER_WORD (32 / BITS)
#define WORDS (256 / PER_WORD)

typedef struct histogram {
    LOCAL uint *words; /* HISTOGRAMS apart, so that each thread has a bank */
    int at, below;     /* the word at which the last search ended, and the count before it */
} histogram;

INLINE void clear(histogram *counts) {
    for (int i = 0; i < WORDS; i++)
        counts->words[i * HISTOGRAMS] = 0;
    counts->at = counts->below = 0;
}

INLINE void count(histogram *counts, uint bin, int change) {
    LOCAL uint *word = counts->words + bin / PER_WORD * HISTOGRAMS;
#if PTX /* no other thread has the word, but this need not wait for its value */
    ATOMIC_ADD(word, (uint)change << bin % PER_WORD * BITS);
#else
    *word += (uint)change << bin % PER_WORD * BITS;
#endif
    counts->below += SLIDES && bin / PER_WORD < (uint)counts->at ? change : 0;
}

/* Each count of a word, with those before it added. */
INLINE uint totals_at(const histogram *counts) {
    return counts->words[counts->at * HISTOGRAMS] * (BITS == 8 ? 0x01010101u : 0x10001u);
}

/* The bin of the sample with `rank` others before it. The rank becomes that within the bin. */
INLINE uint find(histogram *counts, int *rank) {
    while (counts->below > *rank) {
        counts->at--;
        counts->below -= totals_at(counts) >> (32 - BITS);
    }
    uint totals, bin = 0;
    for (; counts->below + (int)((totals = totals_at(counts)) >> (32 - BITS)) <= *rank;
         counts->at++)
        counts->below += totals >> (32 - BITS);
    const int left = *rank -= counts->below;
    REPEAT(i, PER_WORD - 1) {
        int total = totals >> i * BITS & ((1 << BITS) - 1);
        if (total <= left)
            bin = i + 1, *rank = left - total;
    }
    return counts->at * PER_WORD + bin;
}
