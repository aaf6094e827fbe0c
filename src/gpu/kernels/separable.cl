/* Both passes of a separable filter. Threads sum down their columns in registers, hand ROWS lines
 * over in shared memory, and sum along those.
 *
 * ARITHMETIC is one of these; all but the first are exact. */
#define FLOATS 0
#define BOX 1      /* floats, whose sums stay below 2^24 */
#define BYTES 2    /* the 8-bit Gaussian: two column sums to a word, then floats */
#define UNSIGNED 3 /* 32-bit column sums and 64-bit row sums */
#define SIGNED 4

#define REAL_TAP(n) a->u.stencil.taps.real[n]
#define WHOLE_TAP(n) a->u.stencil.taps.whole[n]

#if ARITHMETIC == BYTES

/* Samples 0 and 2, and samples 1 and 3. */
typedef struct column {
    uint even, odd;
} column;

INLINE void fetch_columns(column *c, int count, GLOBAL const uchar *in, const sf_arguments *a, int x, int y) {
    uint words[PER_FETCH];
    if (!HAS_BEFORE && is_direct(a, x, y, count)) {
        REPEAT(n, count)
            words[n] = READ(uint, direct_address(in, a, x, y) + n * a->in.row);
    } else {
        quad quads[PER_FETCH];
        if (HAS_BEFORE)
            fetch(quads, count, in, a, x, y);
        else
            fetch_anywhere(quads, count, in, a, x, y);
        REPEAT(n, count) {
            words[n] = 0;
            REPEAT(s, 4)
                words[n] |= (as_uint(quads[n].v[s] + SF_ROUNDER) & 0xff) << 8 * s;
        }
    }
    REPEAT(n, count)
        c[n].even = words[n] & 0xff00ff, c[n].odd = words[n] >> 8 & 0xff00ff;
}

INLINE void add_to_column(column *sum, column c, const sf_arguments *a, int tap) {
    sum->even += c.even * WHOLE_TAP(tap);
    sum->odd += c.odd * WHOLE_TAP(tap);
}

INLINE float column_sum(column c, int s) {
    return small_to_float((s % 2 ? c.odd : c.even) >> 16 * (s / 2) & 0xffff);
}

#elif ARITHMETIC >= UNSIGNED

typedef struct column {
    uint v[4];
} column;

INLINE void fetch_columns(column *c, int count, GLOBAL const uchar *in, const sf_arguments *a, int x, int y) {
    quad quads[PER_FETCH];
    fetch(quads, count, in, a, x, y);
    REPEAT(n, count)
        REPEAT(s, 4)
            c[n].v[s] = as_uint(quads[n].v[s] + SF_ROUNDER) - SF_ROUNDER_BITS;
}

INLINE void add_to_column(column *sum, column c, const sf_arguments *a, int tap) {
    REPEAT(s, 4)
        sum->v[s] += c.v[s] * WHOLE_TAP(tap);
}

INLINE float column_sum(column c, int s) {
    return as_float(c.v[s]);
}

#else

typedef quad column;
#define fetch_columns fetch

INLINE void add_to_column(column *sum, column c, const sf_arguments *a, int tap) {
    REPEAT(s, 4)
        sum->v[s] = ARITHMETIC == BOX ? sum->v[s] + c.v[s] : FUSED(REAL_TAP(tap), c.v[s], sum->v[s]);
}

INLINE float column_sum(column c, int s) {
    return c.v[s];
}

#endif

#if ARITHMETIC >= UNSIGNED
typedef long total;
#else
typedef float total;
#endif

DEFINE_BOX_MEAN(int)

/* The 8-bit Gaussian's sums are moved to the middle of a float's range, which leaves a bit for the
 * half that turns rounding to nearest into rounding ties up. */
INLINE total first_total(const sf_arguments *a) {
#if ARITHMETIC >= UNSIGNED
    return a->u.stencil.bias;
#else
    return ARITHMETIC == BYTES ? 0.5f - 8388608.0f : a->u.stencil.delta;
#endif
}

INLINE total add_to_total(total sum, float sample, const sf_arguments *a, int tap) {
#if ARITHMETIC == UNSIGNED
    return sum + (long)((ulong)as_uint(sample) * (uint)WHOLE_TAP(HEIGHT + tap));
#elif ARITHMETIC == SIGNED
    return sum + (long)(int)as_uint(sample) * WHOLE_TAP(HEIGHT + tap);
#else
    return ARITHMETIC == BOX ? sum + sample : FUSED(REAL_TAP(HEIGHT + tap), sample, sum);
#endif
}

INLINE void finish_run(GLOBAL const uchar *in, GLOBAL uchar *out, const sf_arguments *a, int x, int y,
                       const total *totals) {
#if ARITHMETIC == BYTES && !HAS_AFTER
    uint bits[RUN];
    REPEAT(i, RUN)
        bits[i] = as_uint(FUSED(totals[i], 1.0f / 65536, 128 + SF_ROUNDER));
    write_run(out, a, x, y, bits);
#else
    float v[RUN];
    REPEAT(i, RUN) {
#if ARITHMETIC == BYTES
        v[i] = FUSED(totals[i], 1.0f / 65536, 128 + SF_ROUNDER) - SF_ROUNDER;
#elif ARITHMETIC == BOX
        v[i] = box_mean(TYPE, (int)totals[i], WIDTH * HEIGHT, a->u.stencil.reciprocal);
#elif ARITHMETIC == UNSIGNED
        v[i] = small_to_float((uint)(totals[i] >> SHIFT));
#elif ARITHMETIC == SIGNED
        v[i] = (float)(totals[i] >> SHIFT);
#else
        v[i] = totals[i];
#endif
    }
#if SHARPEN
    REPEAT(i, RUN / 4) {
        quad centre;
        fetch(&centre, 1, in, a, x + 4 * i, y);
        REPEAT(s, 4)
            v[4 * i + s] = FUSED(a->u.stencil.sharpen, centre.v[s] - v[4 * i + s], centre.v[s]);
    }
#endif
    put(out, a, x, y, v);
#endif
}

KERNEL {
    SHARED float lines[ROWS][PITCH] ALIGNED;
    int left = BLOCK_X * TILE, top = BLOCK_Y * ROWS, x = left - LEFT + 4 * THREAD;

    if (is_needed(&a, x)) {
        column sums[ROWS] = {{0}};
        REPEAT(part, FETCHES) {
            column fetched[PER_FETCH];
            const int first = part * PER_FETCH, count = min(PER_FETCH, FETCHED - first);
            fetch_columns(fetched, count, in, &a, x, top - a.anchor_y + first);
            REPEAT(n, PER_FETCH)
                REPEAT(r, ROWS)
                    if (first + n >= r && first + n - r < HEIGHT)
                        add_to_column(&sums[r], fetched[n], &a, first + n - r);
        }
        REPEAT(r, ROWS) {
            float v[4];
            REPEAT(s, 4)
                v[s] = column_sum(sums[r], s);
            write_quad(lines[r], 4 * THREAD, v);
        }
    }
    BARRIER();

    for (int item = THREAD; item < ROWS * RUNS; item += THREADS) {
        int row = item / RUNS, start = item % RUNS * RUN;
        if (left + start >= a.in.width * CHANNELS)
            continue;
        total totals[RUN];
        REPEAT(i, RUN)
            totals[i] = first_total(&a);
        REPEAT(q, CEIL_DIV(REACH, 4)) {
            quad read = read_quad(lines[row] + PLACE(start), 4 * q);
            REPEAT(s, 4)
                REPEAT(i, RUN)
                    if (tap_between(4 * q + s, i) >= 0)
                        totals[i] = add_to_total(totals[i], read.v[s], &a, tap_between(4 * q + s, i));
        }
        finish_run(in, out, &a, left + start, top + row, totals);
    }
}
