/* Adds up the histograms that count.cl has left for each part. If the sum IS_RESULT, its
 * bins may span several of those. Otherwise the first part takes the sums.
 * LANES threads share the parts of one bin. */
#define WIDTH (THREADS / LANES)

KERNEL {
    SHARED uint sums[THREADS];
    GLOBAL uint *counts = counts_of(scratch, &a, BLOCK_Y);
    GLOBAL const float *edges = (GLOBAL const float *)constants;
    const int bin = BLOCK_X * WIDTH + THREAD % WIDTH, step = a.channels / a.bands * BINS;
    const bool is_wanted = bin < (IS_RESULT ? a.bins : BINS);
    const bool spans = is_wanted && IS_RESULT && TYPE != F32;
    const int end = spans ? (int)edges[bin + 1] >> SHIFT : bin + is_wanted;
    uint sum = 0;
    for (int at = spans ? (int)edges[bin] >> SHIFT : bin; at < end; at++) {
#pragma unroll 8
        for (int part = THREAD / WIDTH; part < a.parts; part += LANES)
            sum += counts[(long)part * step + at];
    }
    sums[THREAD] = sum;
    BARRIER();
    if (THREAD >= WIDTH || !is_wanted)
        return;
    REPEAT(lane, LANES - 1)
        sum += sums[THREAD + (lane + 1) * WIDTH];
    if (IS_RESULT)
        WRITE(uint, RESULT_AT(bin, INDEX)) = sum;
    else
        counts[bin] = sum;
}
