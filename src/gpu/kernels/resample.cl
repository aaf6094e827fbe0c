/* Both passes of a resampling. A block yields `tile` samples of ROWS rows. Threads sum down the
 * columns under them, hand those lines over in shared memory, and sum along them.
 *
 * PART             the pixels that a line holds
 * IN_PARTS         whether a tile may need more. It is then at most THREADS wide, so that each
 *                  thread keeps its sums from one part to the next
 * TAPS_X, TAPS_Y   the longest spans, or 0 if those are so long that they go BATCH taps at a time
 *
 * Shorter spans end in weights of 0. Only floats must skip those, for infinities and for -0. */
#define BATCH 8
#define PADS_X (TAPS_X && IN_TYPE < F32 && !IN_PARTS)
#define PADS_Y (TAPS_Y && IN_TYPE < F32)

INLINE void read_quad(float *v, GLOBAL const uchar *in, const sf_arguments *a, int x, int y,
                      bool aligned) {
    if (aligned)
        read_four(IN_TYPE, v, direct_address(in, a, x, y));
    else
        REPEAT(s, 4) {
            int inside = min(x + s, a->in.width * CHANNELS - 1);
            v[s] = read_sample(IN_TYPE, in + sample_offset(&a->in, CHANNELS, inside, y));
        }
}

/* Samples x to x + 3 of output row y, resampled along the columns alone. */
INLINE float4 sum_down(GLOBAL const uchar *in, GLOBAL const uchar *constants, const sf_arguments *a,
                       int x, int y, bool aligned) {
    span down = span_at(constants, &a->u.resample.y, min(y, a->out.height - 1));
    float4 sums;
    sums.x = sums.y = sums.z = sums.w = -0.0f;
    for (int first = 0; first < (TAPS_Y ? 1 : down.count); first += BATCH)
        REPEAT(i, TAPS_Y ? TAPS_Y : BATCH) {
            int n = first + i, inside = i ? min(n, down.count - 1) : n;
            float weight = down.weights[TAPS_Y ? n : inside], v[4];
            read_quad(v, in, a, x, down.first + inside, aligned);
            if (PADS_Y || n < down.count) {
                sums.x = FUSED(weight, v[0], sums.x), sums.y = FUSED(weight, v[1], sums.y);
                sums.z = FUSED(weight, v[2], sums.z), sums.w = FUSED(weight, v[3], sums.w);
            }
        }
    return sums;
}

/* Adds to output sample x what the lines hold of its span. They start at pixel `part`. */
INLINE void sum_along(float *sums, LOCAL const float *lines, GLOBAL const uchar *constants,
                      const sf_arguments *a, int x, int part) {
    span along = span_at(constants, &a->u.resample.x, x / CHANNELS);
    const int shift = along.first - part, begin = IN_PARTS ? max(-shift, 0) : 0,
              end = min(along.count, PART - shift), column = shift * CHANNELS + x % CHANNELS;
    for (int first = TAPS_X ? 0 : begin; first < (TAPS_X ? 1 : end); first += BATCH)
        REPEAT(i, TAPS_X ? TAPS_X : BATCH) {
            int n = first + i;
            float weight = along.weights[TAPS_X ? n : min(n, end - 1)];
            if (PADS_X || (n >= begin && n < end))
                REPEAT(r, ROWS)
                    sums[r] =
                        FUSED(weight, lines[r * 4 * THREADS + n * CHANNELS + column], sums[r]);
        }
}

INLINE void write_column(GLOBAL uchar *out, const sf_arguments *a, int x, int top,
                         const float *sums) {
    out += sample_offset(&a->out, CHANNELS, x, top);
    REPEAT(r, ROWS) {
        if (r < a->out.height - top)
            write_bits(OUT_TYPE, out, sample_bits(OUT_TYPE, sums[r]));
        out += a->out.row;
    }
}

KERNEL {
    SHARED float4 lines[ROWS][THREADS];
    ENTER_ITEM();
    const int left = BLOCK_X * a.u.resample.tile, top = STRIP * ROWS,
              right = min(left + a.u.resample.tile, a.out.width * CHANNELS);
    const span last = span_at(constants, &a.u.resample.x, (right - 1) / CHANNELS);
    const int begin = span_at(constants, &a.u.resample.x, left / CHANNELS).first & ~3,
              end = last.first + max(last.count, TAPS_X);
    float sums[ROWS];
    REPEAT(r, ROWS)
        sums[r] = -0.0f;
    for (int done = 0; done < (IN_PARTS ? end - begin : 1); done += PART) {
        const int part = begin + done, x = part * CHANNELS + 4 * THREAD;
        if (x < min(end, part + PART) * CHANNELS) {
            if (a.in.pitch && x + 4 <= a.in.width * CHANNELS) {
                REPEAT(r, ROWS)
                    lines[r][THREAD] = sum_down(in, constants, &a, x, top + r, true);
            } else {
#pragma unroll 1
                for (int r = 0; r < ROWS; r++)
                    lines[r][THREAD] = sum_down(in, constants, &a, x, top + r, false);
            }
        }
        BARRIER();
#if IN_PARTS
        sum_along(sums, (LOCAL const float *)lines, constants, &a, min(left + THREAD, right - 1),
                  part);
        BARRIER();
#endif
    }
    for (int x = left + THREAD; x < right; x += THREADS) {
#if !IN_PARTS
        REPEAT(r, ROWS)
            sums[r] = -0.0f;
        sum_along(sums, (LOCAL const float *)lines, constants, &a, x, begin);
#endif
        write_column(out, &a, x, top, sums);
    }
}
