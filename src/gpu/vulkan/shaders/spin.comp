/* Multiply-adds on registers alone, to measure the device's limit: ROUNDS of CHAINS each. */
#include "common.glsl"
#include "features.glsl"

GIVEN(6, ROUNDS)
GIVEN(7, CHAINS)
ARGUMENTS {
    FIRST_ARGUMENTS;
};

void main() {
    const real4 factor = real4(0.5 + first_block.x); /* the compiler cannot know that this is 0 */
    real4 totals[CHAINS], sum = real4(0);
    REPEAT(n, CHAINS)
        totals[n] = real4(THREAD + 4 * n) + real4(0, 1, 2, 3);
    for (int round = 0; round < ROUNDS; round += 4)
        REPEAT(n, 4 * CHAINS)
            totals[n % CHAINS] = fma(totals[n % CHAINS], factor, factor);
    REPEAT(n, CHAINS)
        sum += totals[n];
    if (sum == factor)
        WRITE(float, OUT) = 0;
}
