/* A small dense filter. The tile and its halo go to shared memory; a thread then sums a run of
 * each of ROWS rows, so that one read serves many taps. */
KERNEL {
    SHARED float lines[FETCHED][PITCH] ALIGNED;
    ENTER_ITEM();
    int left = BLOCK_X * TILE, top = STRIP * ROWS, x = left - LEFT + 4 * THREAD;

    if (is_needed(&a, x)) {
        REPEAT(part, FETCHES) {
            quad fetched[PER_FETCH];
            const int first = part * PER_FETCH, count = min(PER_FETCH, FETCHED - first);
            fetch(fetched, count, in, &a, x, top - a.anchor_y + first);
            REPEAT(n, count)
                write_quad(lines[first + n], 4 * THREAD, fetched[n].v);
        }
    }
    prefetch_ahead(in, &a, left, top);
    BARRIER();

    int start = THREAD * RUN;
    if (THREAD >= RUNS || left + start >= a.in.width * CHANNELS)
        return;
    float totals[ROWS][RUN];
    REPEAT(r, ROWS)
        REPEAT(i, RUN)
            totals[r][i] = a.u.stencil.delta;
    REPEAT(n, FETCHED) {
        float samples[ROUND_UP(REACH, 4)];
        read_run(samples, lines[n], start);
        REPEAT(j, HEIGHT) {
            if (n < j || n - j >= ROWS)
                continue;
            REPEAT(tap, WIDTH)
                REPEAT(i, RUN)
                    totals[n - j][i] =
                        FUSED(a.u.stencil.taps.real[j * WIDTH + tap],
                              samples[FIRST_TAP + tap * CHANNELS + i], totals[n - j][i]);
        }
        if (n >= HEIGHT - 1)
            put(out, &a, left + start, top + n - (HEIGHT - 1), totals[n - (HEIGHT - 1)]);
    }
}
