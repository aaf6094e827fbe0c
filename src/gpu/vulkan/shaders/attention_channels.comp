/* Channel attention. A block takes a part of a window of a head, BATCH pixels at a time. Its SUMS
 * are a row of q * k for each channel of k, then q * q and k * k. */
#include "common.glsl"
#include "features.glsl"
#include "attention.glsl"

GIVEN(14, SUMS)

const int QUADS = CEIL_DIV(DEPTH, 4), BATCH = DEPTH > 32 ? 16 : 64;
const int PER_THREAD = CEIL_DIV(SUMS / 4, THREADS);
const float LEAST_NORM = 1e-12;

shared vec4 rows[2 * BATCH * 2 * RUNS];
shared float sums[SUMS];

#define ROW(side, pixel, quad) rows[((side)*BATCH + (pixel)) * 2 * RUNS + (quad)]
#define SUM(row, column) sums[(row)*4 * QUADS + (column)]

int end; /* of the block's pixels */

int pixel_of(box of, int at) {
    return pixel_at(of, quotient(at, across.size), remainder(at, across.size), at < end);
}

void stage(int side, int role, int first) {
    for (int i = THREAD; i < BATCH * RUNS; i += THREADS) {
        const int pixel = remainder(i, BATCH), index = quotient(i, BATCH);
        const run v = read_head(role, pixel_of(sources[role], first + pixel), index);
        ROW(side, pixel, 2 * index) = v[0];
        ROW(side, pixel, 2 * index + 1) = v[1];
    }
}

/* Four of the sums, over a batch. */
vec4 sum_batch(int row, int quad) {
    vec4 total = vec4(0);
    for (int p = 0; p < BATCH; p++) {
        const vec4 v = ROW(int(row > DEPTH), p, quad);
        total += v * (row < DEPTH ? vec4(ROW(1, p, row >> 2)[row & 3]) : v);
    }
    return total;
}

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

void mix_batch(int first) {
    for (int i = THREAD; i < BATCH * RUNS; i += THREADS) {
        const int pixel = remainder(i, BATCH), index = quotient(i, BATCH);
        run mixed = run_of(0);
        for (int c = 0; c < DEPTH; c++)
            REPEAT(k, 8)
                CHANNEL(mixed, k) += ROW(0, pixel, c >> 2)[c & 3] * SUM(c, 8 * index + k);
        write_head(pixel_of(target, first + pixel), index, mixed);
    }
}

void main() {
    const int places = down.count * across.count, unit = remainder(BLOCK_X, HEADS * places);
    const int part = quotient(BLOCK_X, HEADS * places), first = part * int(per_part);
    const int64_t kept =
        SCRATCH + sums_offset + (int64_t(BLOCK_Y) * HEADS * places + unit) * parts * SUMS * 4;
    enter_window(quotient(unit, places), remainder(unit, places));
    end = min(first + int(per_part), down.size * across.size);
    vec4 own[PER_THREAD];
    REPEAT(i, PER_THREAD)
        own[i] = vec4(0);
    for (int at = first; at < end && phase != SF_MIX_PARTS; at += BATCH) {
        stage(0, QUERY, at);
        stage(1, KEY, at);
        barrier();
        REPEAT(i, PER_THREAD) {
            const int quad = i * THREADS + THREAD;
            if (4 * quad < SUMS)
                own[i] += sum_batch(quotient(quad, QUADS), remainder(quad, QUADS));
        }
        barrier();
    }
    REPEAT(i, 4 * PER_THREAD) {
        const int at = 4 * (i / 4 * THREADS + THREAD) + i % 4;
        if (at < SUMS && phase == SF_SUM_PARTS)
            WRITE(float, kept + 4 * (part * SUMS + at)) = own[i / 4][i % 4];
        else if (at < SUMS)
            sums[at] = phase == SF_MIX_PARTS ? READ(float, kept + 4 * at) : own[i / 4][i % 4];
    }
    if (phase == SF_SUM_PARTS)
        return;
    barrier();
    for (int column = THREAD; column < DEPTH; column += THREADS)
        soften(column);
    for (int at = first; at < end; at += BATCH) {
        stage(0, VALUE, at);
        barrier();
        mix_batch(at);
        barrier();
    }
}
