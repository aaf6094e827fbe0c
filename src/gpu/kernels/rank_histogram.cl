/* Medians of any size. A thread goes down ROWS samples of a column, with a histogram.
 *
 * For bytes, a row enters it and a row leaves at each step. Wider samples are settled a byte at a
 * time, from the top, by counting those of the window that agree so far. */

/* Returns whether the key counts: it is a number, and has `known` above the byte at `shift`. */
INLINE int count_key(histogram *counts, uint bits, int change, uint known, int shift) {
    uint key = to_keys(bits) & ~0u >> (32 - 8 * SIZE);
    bool agrees = SIZE == 1 || (IS_NUMBER(key) && key >> shift >> 8 == known);
    if (agrees)
        count(counts, key >> shift & 0xff, change);
    return agrees;
}

/* Row `y` of the window of sample `x`. Returns how many of its keys count. */
INLINE int count_row(histogram *counts, GLOBAL const uchar *in, const sf_arguments *a, int x, int y,
                     int change, uint known, int shift) {
    const int left = x / CHANNELS - ANCHOR_X, row = border_index(y, a->in.height, a->border);
    int counted = 0;
    if (left >= 0 && left + WIDTH <= a->in.width && row >= 0 && a->in.pixel == CHANNELS * SIZE) {
        in += sample_offset(&a->in, CHANNELS, x - ANCHOR_X * CHANNELS, row);
#pragma unroll 16
        for (int i = 0; i < WIDTH; i++)
            counted += count_key(counts, read_bits(in + i * CHANNELS * SIZE), change, known, shift);
        return counted;
    }
    in += sample_offset(&a->in, CHANNELS, x % CHANNELS, max(row, 0));
#pragma unroll 5
    for (int i = 0; i < WIDTH; i++) {
        int pixel = a->border == REPLICATE ? min(max(left + i, 0), a->in.width - 1)
                                           : border_index(left + i, a->in.width, a->border);
        uint bits = read_bits(in + max(pixel, 0) * a->in.pixel);
        counted +=
            count_key(counts, (pixel | row) < 0 ? outside_word(a) : bits, change, known, shift);
    }
    return counted;
}

INLINE int count_window(histogram *counts, GLOBAL const uchar *in, const sf_arguments *a, int x,
                        int y, uint known, int shift) {
    int counted = 0;
    clear(counts);
#pragma unroll 1
    for (int j = 0; j < HEIGHT; j++)
        counted += count_row(counts, in, a, x, y - ANCHOR_Y + j, 1, known, shift);
    return counted;
}

INLINE uint settle(histogram *counts, GLOBAL const uchar *in, const sf_arguments *a, int x, int y) {
    uint known = 0;
    int rank = -1;
#pragma unroll 1
    for (int shift = 8 * SIZE - 8; shift >= 0; shift -= 8) {
        int counted = count_window(counts, in, a, x, y, known, shift);
        if (!counted)
            return NEUTRAL;
        rank = rank < 0 ? (counted - 1) / 2 : rank;
        known = known << 8 | find(counts, &rank);
    }
    return known;
}

KERNEL {
    SHARED uint words[WORDS * THREADS];
    ENTER_ITEM();
    const int x = BLOCK_X * THREADS + THREAD, top = STRIP * ROWS;
    if (x >= a.out.width * CHANNELS)
        return;
    histogram counts = {words + THREAD, 0, 0};
    if (SIZE == 1)
        count_window(&counts, in, &a, x, top - 1, 0, 0);
    for (int y = top; y < min(top + ROWS, a.out.height); y++) {
        int rank = WIDTH * HEIGHT / 2;
        if (SIZE == 1) {
            count_row(&counts, in, &a, x, y - ANCHOR_Y - 1, -1, 0, 0);
            count_row(&counts, in, &a, x, y + ANCHOR_Y, 1, 0, 0);
        }
        uint median = SIZE == 1 ? find(&counts, &rank) : settle(&counts, in, &a, x, y);
        write_bits(TYPE, out + sample_offset(&a.out, CHANNELS, x, y), from_keys(median));
    }
}
