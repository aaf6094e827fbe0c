/* The least and the greatest key of a block's tally; see moments.h. */
#ifdef __CUDACC_RTC__
#define ATOMIC_MAX atomicMax
#else
#define ATOMIC_MAX atomic_max
#endif

/* For all the threads at once, with a barrier. Atomics have 32 bits, so the high words go first. */
INLINE void widen_range(LOCAL uint *tally, ulong inverted_least, ulong most) {
    ATOMIC_MAX(tally + SF_AT_LEAST + 1, (uint)(inverted_least >> 32));
    ATOMIC_MAX(tally + SF_AT_MOST + 1, (uint)(most >> 32));
    BARRIER();
    ATOMIC_MAX(tally + SF_AT_LEAST,
               tally[SF_AT_LEAST + 1] == inverted_least >> 32 ? (uint)inverted_least : 0u);
    ATOMIC_MAX(tally + SF_AT_MOST, tally[SF_AT_MOST + 1] == most >> 32 ? (uint)most : 0u);
}
