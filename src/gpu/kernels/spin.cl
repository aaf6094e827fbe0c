/* Multiply-adds on registers alone, to measure the device's limit: ROUNDS of CHAINS each. */
KERNEL {
    float totals[CHAINS][4], sum = 0;
    REPEAT(n, CHAINS)
        REPEAT(i, 4)
            totals[n][i] = (float)(THREAD + 4 * n + i);
#if HALF
    /* Halves between -2 and 2 that differ from thread to thread, as zeros would run faster. */
    uint operands[4];
    REPEAT(i, 4)
        operands[i] = (THREAD * 4 + i) * 0x9e3779b9u & 0xbfffbfffu;
#endif
#pragma unroll 4
    for (int round = 0; round < ROUNDS; round++) {
        REPEAT(n, CHAINS) {
#if HALF
            multiply(totals[n], operands, operands + 2);
#else
            REPEAT(i, 4)
                totals[n][i] = FUSED(totals[n][i], a.outside, a.outside);
#endif
        }
    }
    REPEAT(n, CHAINS)
        REPEAT(i, 4)
            sum += totals[n][i];
    if (sum == a.outside) /* it never is, but the compiler cannot know */
        WRITE(float, out) = sum;
}
