/* Adds the parts of a channel attention's SUMS into the first, in a fixed order. A block takes 32
 * of the sums of one window of one head. */
#include "common.glsl"
#include "features.glsl"
#include "attention.glsl"

GIVEN(14, SUMS)

shared float totals[THREADS];

void main() {
    const int at = BLOCK_X * 32 + (THREAD & 31);
    const int64_t first = SCRATCH + sums_offset + 4 * (int64_t(BLOCK_Y) * parts * SUMS + at);
    float total = 0;
    for (int part = THREAD >> 5; part < parts && at < SUMS; part += THREADS / 32)
        total += WRITE(float, first + 4 * part * SUMS);
    totals[THREAD] = total;
    barrier();
    if (THREAD >= 32 || at >= SUMS)
        return;
    for (int i = 32; i < THREADS; i += 32)
        total += totals[THREAD + i];
    WRITE(float, first) = total;
}
