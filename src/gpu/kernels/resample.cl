/* Both passes of a resampling. A block yields `tile` samples of ROWS rows. Threads sum down the
 * columns under them, hand those lines over in shared memory, and sum along them.
 *
 * The lines hold PART pixels. Columns that exceed that come part by part; the tile is then at most
 * THREADS wide, so that each thread keeps its sums from one part to the next. */
#define TABLE(type, axis, name) ((GLOBAL const type *)(constants + a->u.resample.axis.name))

INLINE void read_quad(float *v, GLOBAL const uchar *in, const sf_arguments *a, int x, int y,
                      bool direct) {
    if (direct)
        read_four(v, direct_address(in, a, x, y));
    else
        REPEAT(s, 4) {
            int inside = min(x + s, a->in.width * CHANNELS - 1);
            v[s] = read_sample(IN_TYPE, in + sample_offset(&a->in, CHANNELS, inside, y));
        }
}

/* Samples x to x + 3 of each row from `top`, resampled along the columns alone. */
INLINE void sum_columns(quad *sums, GLOBAL const uchar *in, GLOBAL const uchar *constants,
                        const sf_arguments *a, int x, int top, bool direct) {
    GLOBAL const float *weights[ROWS];
    int2 spans[ROWS];
    REPEAT(r, ROWS) {
        int y = min(top + r, a->out.height - 1);
        weights[r] = TABLE(float, y, weights) + (long)y * a->u.resample.y.taps;
        spans[r] = TABLE(int2, y, spans)[y];
        REPEAT(s, 4)
            sums[r].v[s] = -0.0f;
    }
    for (int first = 0; first < a->u.resample.y.taps; first += TAPS_AT_ONCE) {
        quad samples[TAPS_AT_ONCE][ROWS];
        REPEAT(n, TAPS_AT_ONCE)
            REPEAT(r, ROWS)
                read_quad(samples[n][r].v, in, a, x, spans[r].x + min(first + n, spans[r].y - 1),
                          direct);
        REPEAT(n, TAPS_AT_ONCE)
            REPEAT(r, ROWS)
                if (first + n < spans[r].y)
                    REPEAT(s, 4)
                        sums[r].v[s] =
                            FUSED(weights[r][first + n], samples[n][r].v[s], sums[r].v[s]);
    }
}

/* Adds to output sample x what the lines hold of its span. They start at pixel `part`. */
INLINE void sum_along(float *sums, LOCAL const float *lines, GLOBAL const uchar *constants,
                      const sf_arguments *a, int x, int part) {
    int2 span = TABLE(int2, x, spans)[x / CHANNELS];
    GLOBAL const float *weights =
        TABLE(float, x, weights) + (long)(x / CHANNELS) * a->u.resample.x.taps;
    int end = min(span.y, part + PART - span.x);
#pragma unroll 2
    for (int n = max(part - span.x, 0); n < end; n++) {
        LOCAL const float *column = lines + (span.x + n - part) * CHANNELS + x % CHANNELS;
        REPEAT(r, ROWS)
            sums[r] = FUSED(weights[n], column[r * 4 * THREADS], sums[r]);
    }
}

KERNEL {
    SHARED float lines[ROWS * 4 * THREADS] ALIGNED;
    GLOBAL const int2 *spans = (GLOBAL const int2 *)(constants + a.u.resample.x.spans);
    const int left = BLOCK_X * a.u.resample.tile, top = BLOCK_Y * ROWS,
              right = min(left + a.u.resample.tile, a.out.width * CHANNELS);
    const int2 last = spans[(right - 1) / CHANNELS];
    const int begin = spans[left / CHANNELS].x / 4 * 4, end = last.x + last.y;
    float sums[ROWS];
    for (int part = begin; part < end; part += PART) {
        int x = part * CHANNELS + 4 * THREAD;
        if (x < min(end, part + PART) * CHANNELS) {
            quad columns[ROWS];
            if (a.in.pitch && x + 4 <= a.in.width * CHANNELS)
                sum_columns(columns, in, constants, &a, x, top, true);
            else
                sum_columns(columns, in, constants, &a, x, top, false);
            REPEAT(r, ROWS) {
                float4 four;
                four.x = columns[r].v[0], four.y = columns[r].v[1];
                four.z = columns[r].v[2], four.w = columns[r].v[3];
                ((LOCAL float4 *)lines)[r * THREADS + THREAD] = four;
            }
        }
        BARRIER();
        for (x = left + THREAD; x < right; x += THREADS) {
            REPEAT(r, ROWS)
                sums[r] = part == begin ? -0.0f : sums[r];
            sum_along(sums, lines, constants, &a, x, part);
            GLOBAL uchar *to = out + sample_offset(&a.out, CHANNELS, x, top);
            REPEAT(r, ROWS)
                if (part + PART >= end && top + r < a.out.height)
                    write_bits(OUT_TYPE, to + r * a.out.row, sample_bits(OUT_TYPE, sums[r]));
        }
        BARRIER();
    }
}
