/* Adds the parts of a channel attention's SUMS into the first, in a fixed order. A block takes 32
 * of the sums of one window of one head. */
KERNEL {
    SHARED float totals[THREADS];
    const int at = BLOCK_X * 32 + THREAD % 32;
    GLOBAL float *parts = (GLOBAL float *)(scratch + a.sums) + (long)BLOCK_Y * a.parts * SUMS + at;
    float total = 0;
    _Pragma("unroll 8") for (int part = THREAD / 32; part < a.parts && at < SUMS;
                             part += THREADS / 32) total += parts[part * SUMS];
    totals[THREAD] = total;
    BARRIER();
    if (THREAD >= 32 || at >= SUMS)
        return;
    for (int i = 32; i < THREADS; i += 32)
        total += totals[THREAD + i];
    *parts = total;
}
