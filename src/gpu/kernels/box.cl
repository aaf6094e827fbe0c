/* An integer box whose cost does not depend on its size: running sums down the columns, then a
 * scan along each row. Between them is a picture of 32-bit sums. */
#if PASS == COLUMN_PASS

INLINE int read_tap(GLOBAL const uchar *in, const sf_arguments *a, int x, int y) {
    int row = border_index(y - a->anchor_y, a->in.height, a->border);
    return (int)(row < 0 ? a->outside
                         : read_sample(IN_TYPE, in + sample_offset(&a->in, CHANNELS, x, row)));
}

/* A thread sums one window and slides it down; `width` carries how far. */
KERNEL {
    int x = BLOCK_X * THREADS + THREAD, top = BLOCK_Y * a.u.stencil.width, sum = 0;
    if (x >= a.in.width * CHANNELS)
        return;
#pragma unroll 4
    for (int j = 0; j < a.u.stencil.height - 1; j++)
        sum += read_tap(in, &a, x, top + j);
#pragma unroll 4
    for (int y = top; y < min(top + a.u.stencil.width, a.in.height); y++) {
        sum += read_tap(in, &a, x, y + a.u.stencil.height - 1);
        WRITE(int, out + sample_offset(&a.out, CHANNELS, x, y)) = sum;
        sum -= read_tap(in, &a, x, y);
    }
}

#else

#define PIXELS 7 /* for each thread in each round; odd, so that threads use different banks */
#define LANES (THREADS / CHANNELS)

DEFINE_BOX_MEAN(long)

/* Column sum `at` of the padded row, or 0 before its start. */
INLINE int read_column(GLOBAL const uchar *in, const sf_arguments *a, int at, int channel, int y) {
    int x = border_index(at - a->anchor_x, a->in.width, a->border);
    if (at < 0 || x < 0)
        return at < 0 ? 0 : a->u.stencil.taps.whole[0];
    return READ(int, in + sample_offset(&a->in, CHANNELS, x * CHANNELS + channel, y));
}

/* A block takes a row. The window that ends at each pixel differs from the one before by a column
 * at each end, so a scan of those differences gives every sum. */
KERNEL {
    SHARED long scan[THREADS];
    const int width = a.u.stencil.width, y = BLOCK_Y, channel = THREAD % CHANNELS;
    long before = 0;
    for (int round = 0; round < a.in.width + width - 1; round += LANES * PIXELS) {
        int first = round + THREAD / CHANNELS * PIXELS, changes[PIXELS];
        long own = 0;
        REPEAT(i, PIXELS)
            own += changes[i] = read_column(in, &a, first + i, channel, y) -
                                read_column(in, &a, first + i - width, channel, y);
        long sum = own;
        for (int distance = CHANNELS; distance < THREADS; distance *= 2) {
            scan[THREAD] = sum;
            BARRIER();
            sum += THREAD >= distance ? scan[THREAD - distance] : 0;
            BARRIER();
        }
        scan[THREAD] = sum;
        BARRIER();
        sum += before - own;
        before += scan[(LANES - 1) * CHANNELS + channel];
        BARRIER();
        REPEAT(i, PIXELS) {
            int x = first + i - (width - 1);
            sum += changes[i];
            if (THREAD < LANES * CHANNELS && x >= 0 && x < a.out.width) {
                float mean =
                    box_mean(OUT_TYPE, sum, width * a.u.stencil.height, a.u.stencil.reciprocal);
                write_bits(OUT_TYPE,
                           out + sample_offset(&a.out, CHANNELS, x * CHANNELS + channel, y),
                           sample_bits(OUT_TYPE, mean));
            }
        }
    }
}

#endif
