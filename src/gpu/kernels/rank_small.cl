/* Ranks whose window fits a thread's registers. For an extreme, RUNS lists its shape, longest
 * first.
 */
#if ORDER != MEDIAN

/* Each place takes in the `by` pixels after it, doubling its width in each round. */
INLINE void widen(keys *line, int by) {
    REPEAT(round, 6) {
        const int step = min(1 << round, by + 1 - (1 << round)) * CHANNELS;
        REPEAT(i, PLACES + HALO)
            if (step > 0 && i + step < PLACES + HALO)
                line[i] = extreme(line[i], line[i + step]);
    }
}

/* See sf_rank_pass. `before` is the length of the previous run, or 0. */
INLINE void join(keys *line, const source *from, int row, int first, int length, int before) {
    if (before > length)
        widen(line, before - length);
    REPEAT(i, PLACES + (length - 1) * CHANNELS) {
        keys sample = keys_at(from, row, first * CHANNELS + i);
        line[i] = before ? extreme(line[i], sample) : sample;
    }
}

#define JOIN(row, first, length, before) join(line, from, r + row, first, length, before);

INLINE void rank_rows(GLOBAL uchar *out, const sf_arguments *a, source *from, int x, int y) {
#if PTX && HEIGHT > 1
#pragma unroll
#else
#pragma unroll 1
#endif
    for (int r = 0; r < ROWS; r++) {
        keys line[PLACES + HALO] = {0};
        RUNS;
        widen(line, SHORTEST - 1);
        put_run(out, a, x, y + r, line);
    }
}

#else

/* The sample with as many numbers before it as after. It is slow, but leaves NaNs out. */
INLINE keys median_of_numbers(LOCAL const uint *window) {
    int numbers = 0;
    REPEAT(n, WIDTH * HEIGHT)
        numbers += IS_NUMBER(window[n / WIDTH * 4 * CHUNKS + n % WIDTH * CHANNELS]);
    keys median = NEUTRAL;
#pragma unroll 1
    for (int m = 0; m < WIDTH * HEIGHT; m++) {
        keys candidate = window[m / WIDTH * 4 * CHUNKS + m % WIDTH * CHANNELS];
        int up_to = 0;
        REPEAT(n, WIDTH * HEIGHT)
            up_to += window[n / WIDTH * 4 * CHUNKS + n % WIDTH * CHANNELS] <= candidate;
        median = 2 * up_to >= numbers ? min(median, candidate) : median;
    }
    return median;
}

INLINE void rank_rows(GLOBAL uchar *out, const sf_arguments *a, source *from, int x, int y) {
#if TYPE == F32
    keys greatest = 0;
    REPEAT(row, ROWS + HEIGHT - 1)
        REPEAT(i, PLACES + HALO)
            greatest = max(greatest, keys_at(from, row, i));
    if (!IS_NUMBER(greatest)) {
        LOCAL const uint *corner = (LOCAL const uint *)from->corner + FIRST_TAP;
#pragma unroll 1
        for (int n = 0; n < min(ROWS, a->out.height - y) * RUN; n++)
            put_word(out, a, x + n % RUN, y + n / RUN,
                     from_keys(median_of_numbers(corner + n / RUN * 4 * CHUNKS + n % RUN)));
        return;
    }
#endif
    keys medians[PLACES][ROWS];
    REPEAT(place, PLACES) {
        from->place = place;
        find_medians(TYPE, medians[place], from, WIDTH, ROWS);
    }
    REPEAT(r, ROWS) {
        keys line[PLACES];
        REPEAT(place, PLACES)
            line[place] = medians[place][r];
        put_run(out, a, x, y + r, line);
    }
}

#endif

KERNEL {
    SHARED uint4 tile[TILE_ROWS * CHUNKS];
    ENTER_ITEM();
    const int left = BLOCK_X * ACROSS * RUN, top = STRIP * BLOCK_ROWS;
    load_tile(tile, in, &a, left - LEFT, top - ANCHOR_Y);
    const int column = THREAD % ACROSS, row = THREAD / ACROSS * ROWS;
    source from = {(LOCAL const piece *)(tile + row * CHUNKS) + column, 0};
    if (left + column * RUN < a.out.width * CHANNELS && top + row < a.out.height)
        rank_rows(out, &a, &from, left + column * RUN, top + row);
}
