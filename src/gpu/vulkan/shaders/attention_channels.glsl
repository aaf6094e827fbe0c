/* What the two channel attentions share. A block takes a part of a window of a head, BATCH pixels
 * at a time. Its SUMS are a row of q * k for each channel of k, then q * q and k * k. */
#include "attention.glsl"

GIVEN(14, SUMS)
GIVEN(15, PITCH) /* of a row of the sums */

const float LEAST_NORM = 1e-12;

shared float sums[LARGER(SUMS, 64 * PITCH)]; /* with room for a batch of results */

#define SUM(row, column) sums[(row)*PITCH + (column)]

int end; /* of the block's pixels */

int pixel_of(box of, int at) {
    return pixel_at(of, quotient(at, across.size), remainder(at, across.size), at < end);
}

/* Each shader has these, for the pixels from `first` on. The first sets the sums. */
void sum_pixels(int first);
void mix_pixels(int first);

/* Turns a column of the sums into weights. */
void soften(int column) {
    const float factor =
        READ(float, CONSTANTS + 4 * head) / max(sqrt(SUM(DEPTH, column)), LEAST_NORM);
    float largest = -INFINITY, total = 0;
    for (int c = 0; c < DEPTH; c++)
        largest = max(largest, SUM(c, column) *= factor / max(sqrt(SUM(DEPTH + 1, c)), LEAST_NORM));
    for (int c = 0; c < DEPTH; c++)
        total += SUM(c, column) = exp(SUM(c, column) - largest);
    for (int c = 0; c < DEPTH; c++)
        SUM(c, column) /= total;
}

void main() {
    const int places = down.count * across.count, unit = remainder(BLOCK_X, HEADS * places);
    const int part = quotient(BLOCK_X, HEADS * places), first = part * int(per_part);
    const int64_t kept =
        SCRATCH + sums_offset + (int64_t(BLOCK_Y) * HEADS * places + unit) * parts * SUMS * 4;
    enter_window(quotient(unit, places), remainder(unit, places));
    end = min(first + int(per_part), down.size * across.size);
    if (phase != SF_MIX_PARTS)
        sum_pixels(first);
    barrier();
    for (int at = THREAD; at < SUMS; at += THREADS) {
        if (phase == SF_SUM_PARTS)
            WRITE(float, kept + 4 * (part * SUMS + at)) = sums[at];
        if (phase == SF_MIX_PARTS)
            sums[at] = READ(float, kept + 4 * at);
    }
    if (phase == SF_SUM_PARTS)
        return;
    barrier();
    for (int column = THREAD; column < DEPTH; column += THREADS)
        soften(column);
    barrier();
    mix_pixels(first);
}
