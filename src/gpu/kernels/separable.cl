/* Both passes of a separable filter. Threads sum down their columns in registers, hand ROWS lines
 * over in shared memory, and sum along those.
 *
 * ARITHMETIC is an sf_gpu_arithmetic. */
#define AREA (WIDTH * HEIGHT)
#define REAL_TAP(n) a->u.stencil.taps.real[n]
#define WHOLE_TAP(n) a->u.stencil.taps.whole[n]

/* Integer column sums travel in the bits of floats. */
#if ARITHMETIC == UNSIGNED || ARITHMETIC == SIGNED

typedef long total;
#define FIRST_TOTAL(a) (a).u.stencil.bias

INLINE float add_to_column(float sum, float sample, const sf_arguments *a, int tap) {
    return as_float(as_uint(sum) +
                    (as_uint(sample + SF_ROUNDER) - SF_ROUNDER_BITS) * WHOLE_TAP(tap));
}

INLINE total add_to_total(total sum, float column, const sf_arguments *a, int tap) {
    return sum + (ARITHMETIC == SIGNED
                      ? (long)(int)as_uint(column) * WHOLE_TAP(HEIGHT + tap)
                      : (long)((ulong)as_uint(column) * (uint)WHOLE_TAP(HEIGHT + tap)));
}

INLINE float result_of(total sum, const sf_arguments *a) {
    return ARITHMETIC == SIGNED ? (float)(sum >> SHIFT) : small_to_float((uint)(sum >> SHIFT));
}

#else

typedef float total;
#define FIRST_TOTAL(a) (a).u.stencil.delta

DEFINE_BOX_MEAN(int)

INLINE float add_to_column(float sum, float sample, const sf_arguments *a, int tap) {
    return ARITHMETIC == BOX ? sum + sample : FUSED(REAL_TAP(tap), sample, sum);
}

INLINE total add_to_total(total sum, float column, const sf_arguments *a, int tap) {
    return add_to_column(sum, column, a, HEIGHT + tap);
}

/* For bytes, floats err by less than a quarter of 1 / AREA, so adding that much settles ties that
 * go up and leaves the rest to the final rounding. */
INLINE float result_of(total sum, const sf_arguments *a) {
    const float reciprocal = a->u.stencil.reciprocal;
    if (ARITHMETIC != BOX)
        return sum;
    if (TYPE == U8 && (AREA % 2 == 1 || AREA <= SF_BOX_TIES_UP_AREA))
        return FUSED(sum, reciprocal, 0.25f * reciprocal);
    return box_mean(TYPE, (int)sum, AREA, reciprocal);
}

#endif

/* A box needs only its first window in full. The others begin as what each adds to the one before:
 * its last sample, less the sample before its first. */
#define SLIDES(index, first_windows) (ARITHMETIC == BOX && (index) >= (first_windows))

INLINE void sum_columns(float sums[ROWS][4], GLOBAL const uchar *in, const sf_arguments *a, int x,
                        int top) {
    REPEAT(part, FETCHES) {
        quad fetched[PER_FETCH];
        const int first = part * PER_FETCH, count = min(PER_FETCH, FETCHED - first);
        fetch(fetched, count, in, a, x, top - a->anchor_y + first);
        REPEAT(n, PER_FETCH)
            REPEAT(r, ROWS)
                REPEAT(s, 4) {
                    int tap = first + n - r;
                    if (SLIDES(r, 1) && tap == -1)
                        sums[r][s] -= fetched[n].v[s];
                    if (tap >= (SLIDES(r, 1) ? HEIGHT - 1 : 0) && tap < HEIGHT)
                        sums[r][s] = add_to_column(sums[r][s], fetched[n].v[s], a, tap);
                }
    }
    REPEAT(r, ROWS)
        REPEAT(s, 4)
            if (SLIDES(r, 1))
                sums[r][s] += sums[r - 1][s];
}

INLINE void sum_row(float *v, const float *columns, const sf_arguments *a) {
    total totals[RUN];
    REPEAT(i, RUN)
        totals[i] = FIRST_TOTAL(*a);
    REPEAT(tap, WIDTH)
        REPEAT(i, RUN)
            if (!SLIDES(i, CHANNELS) || tap == WIDTH - 1)
                totals[i] = add_to_total(totals[i], columns[tap * CHANNELS + i], a, tap);
    REPEAT(i, RUN) {
        if (SLIDES(i, CHANNELS))
            totals[i] += totals[i - CHANNELS] - columns[i - CHANNELS];
        v[i] = result_of(totals[i], a);
    }
}

INLINE void sharpen(float *v, GLOBAL const uchar *in, const sf_arguments *a, int x, int y) {
    REPEAT(i, RUN / 4) {
        quad centre;
        fetch(&centre, 1, in, a, x + 4 * i, y);
        REPEAT(s, 4)
            v[4 * i + s] = FUSED(a->u.stencil.sharpen, centre.v[s] - v[4 * i + s], centre.v[s]);
    }
}

KERNEL {
    SHARED float lines[ROWS][PITCH] ALIGNED;
    ENTER_ITEM();
    int left = BLOCK_X * TILE, top = STRIP * ROWS, x = left - LEFT + 4 * THREAD;

    if (is_needed(&a, x)) {
        float sums[ROWS][4] = {{0}};
        sum_columns(sums, in, &a, x, top);
        REPEAT(r, ROWS)
            write_quad(lines[r], 4 * THREAD, sums[r]);
    }
    prefetch_ahead(in, &a, left, top);
    BARRIER();

    for (int item = THREAD; item < ROWS * RUNS; item += THREADS) {
        int row = item / RUNS, start = item % RUNS * RUN;
        if (left + start >= a.in.width * CHANNELS)
            continue;
        float columns[ROUND_UP(REACH, 4)], v[RUN];
        read_run(columns, lines[row], start);
        sum_row(v, columns + FIRST_TAP, &a);
        if (SHARPEN)
            sharpen(v, in, &a, left + start, top + row);
        put(out, &a, left + start, top + row, v);
    }
}
