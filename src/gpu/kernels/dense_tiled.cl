/* A dense filter with too many taps to unroll. The tile is nearly square, to keep its halo small. A
 * thread sums a run of each of OWN_ROWS rows, so that one read of shared memory serves many taps.
 */
#define OWN_ROWS (ROWS * RUNS / THREADS)
#define QUADS ((TILE - RUN + ROUND_UP(REACH, 4)) / 4) /* in a line */
#define TAP_QUADS CEIL_DIV(WIDTH, 4)

/* A thread fetches a column of quads, as tall as gives all threads about the same to do. */
#define ROUNDS CEIL_DIV(QUADS *CEIL_DIV(FETCHED, 8), THREADS)
#define AT_ONCE CEIL_DIV(FETCHED, ROUNDS *THREADS / QUADS)

INLINE void add_row(float *totals, const float *samples, LOCAL const float *taps) {
    REPEAT(q, TAP_QUADS) {
        const float4 four = *(LOCAL const float4 *)(taps + 4 * q);
        const float each[] = {four.x, four.y, four.z, four.w};
        REPEAT(n, min(4, WIDTH - 4 * q))
            REPEAT(i, RUN)
                totals[i] =
                    FUSED(each[n], samples[FIRST_TAP + (4 * q + n) * CHANNELS + i], totals[i]);
    }
}

KERNEL {
    SHARED float lines[FETCHED][4 * QUADS] ALIGNED, taps[HEIGHT][4 * TAP_QUADS] ALIGNED;
    ENTER_ITEM();
    const int left = BLOCK_X * TILE, top = STRIP * ROWS;
#pragma unroll 1
    for (int item = THREAD; item < QUADS * CEIL_DIV(FETCHED, AT_ONCE); item += THREADS) {
        const int x = item % QUADS * 4, first = item / QUADS * AT_ONCE;
        quad fetched[AT_ONCE];
        fetch(fetched, AT_ONCE, in, &a, left - LEFT + x, top - a.anchor_y + first);
        REPEAT(n, AT_ONCE)
            if (first + n < FETCHED)
                write_quad(lines[first + n], x, fetched[n].v);
    }
    for (int i = THREAD; i < WIDTH * HEIGHT; i += THREADS)
        taps[i / WIDTH][i % WIDTH] = READ(float, constants + 4 * i);
    BARRIER();

    const int start = THREAD % RUNS * RUN, first = THREAD / RUNS * OWN_ROWS;
    if (left + start >= a.in.width * CHANNELS || top + first >= a.in.height)
        return;
    float totals[OWN_ROWS][RUN];
    REPEAT(r, OWN_ROWS)
        REPEAT(i, RUN)
            totals[r][i] = a.u.stencil.delta;
#pragma unroll 1
    for (int n = 0; n < HEIGHT + OWN_ROWS - 1; n++) {
        float samples[ROUND_UP(REACH, 4)];
        read_run(samples, lines[first + n], start);
        REPEAT(r, OWN_ROWS)
            if ((uint)(n - r) < HEIGHT)
                add_row(totals[r], samples, taps[n - r]);
    }
    REPEAT(r, OWN_ROWS)
        put(out, &a, left + start, top + first + r, totals[r]);
}
