/* Channel attention without matrices. */
#include "common.glsl"
#include "features.glsl"
#include "attention_channels.glsl"

const int QUADS = PITCH / 4, BATCH = DEPTH > 32 ? 16 : 64;
const int PER_THREAD = CEIL_DIV(SUMS / 4, THREADS);

shared vec4 rows[2 * BATCH * 2 * RUNS];

#define ROW(side, pixel, quad) rows[((side)*BATCH + (pixel)) * 2 * RUNS + (quad)]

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

void sum_pixels(int first) {
    vec4 own[PER_THREAD];
    REPEAT(i, PER_THREAD)
        own[i] = vec4(0);
    for (; first < end; first += BATCH) {
        stage(0, QUERY, first);
        stage(1, KEY, first);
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
        if (at < SUMS)
            sums[at] = own[i / 4][i % 4];
    }
}

void mix_pixels(int first) {
    for (; first < end; first += BATCH) {
        stage(0, VALUE, first);
        barrier();
        for (int i = THREAD; i < BATCH * RUNS; i += THREADS) {
            const int pixel = remainder(i, BATCH), index = quotient(i, BATCH);
            run mixed = run_of(0);
            for (int c = 0; c < DEPTH; c++)
                REPEAT(k, 8)
                    CHANNEL(mixed, k) +=
                        ROW(0, pixel, c >> 2)[c & 3] * SUM(c, min(8 * index + k, DEPTH - 1));
            write_head(pixel_of(target, first + pixel), index, mixed);
        }
        barrier();
    }
}
