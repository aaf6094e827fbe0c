/* A block merges the tallies that moments.cl has left for one channel, and concludes. */
#define WORDS SF_MOMENT_WORDS(TYPE)
#define LANES (THREADS > WORDS ? THREADS / WORDS : 1) /* the threads for each word */

INLINE ulong key_at(GLOBAL const uint *words) {
    return (ulong)words[1] << 32 | words[0];
}

KERNEL {
    SHARED uint tally[WORDS];
    GLOBAL const uint *kept =
        (GLOBAL const uint *)(scratch + a.scratch) + (long)BLOCK_Y * a.parts * WORDS;
    for (int i = THREAD; i < WORDS; i += THREADS)
        tally[i] = 0;
    ulong inverted_least = 0, most = 0;
    for (int part = THREAD; part < a.parts; part += THREADS) {
        inverted_least = max(inverted_least, key_at(kept + part * WORDS + SF_AT_LEAST));
        most = max(most, key_at(kept + part * WORDS + SF_AT_MOST));
    }
    BARRIER();
    for (int i = THREAD; i < LANES * WORDS; i += THREADS) {
        int at = i % WORDS;
        long sum = 0;
#pragma unroll 8
        for (int next = i; next < a.parts * WORDS; next += LANES * WORDS)
            sum += kept[next];
        if (at >= SF_AT_COUNT)
            sf_add_from(tally, at < SF_AT_SQUARES(TYPE) ? SF_AT_SQUARES(TYPE) : WORDS, at, sum);
    }
    widen_range(tally, inverted_least, most);
    BARRIER();
    if (THREAD)
        return;
    uint own[WORDS];
    ulong statistics[SF_STATISTICS];
    SF_ROLLED
    for (int i = 0; i < WORDS; i++)
        own[i] = tally[i];
    sf_conclude_moments(own, TYPE, statistics);
    out += a.out.offset + BLOCK_Y / a.channels * a.out.item + BLOCK_Y % a.channels * a.out.row;
    REPEAT(i, SF_STATISTICS)
        WRITE(ulong, out + i * a.out.pixel) = statistics[i];
}
