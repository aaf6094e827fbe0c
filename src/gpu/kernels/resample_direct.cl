/* A resampling whose outputs share few inputs, so that none is worth handing over. A thread yields
 * one pixel of ROWS rows, from the aligned words that hold its taps.
 *
 * STARTS_EARLY     as in sf_gpu_kernel
 * TAPS_X, TAPS_Y   the longest spans. Shorter ones end in weights of 0: see resample.cl */
#define SIZE SIZE_OF(IN_TYPE)
#define SAMPLES (TAPS_X * CHANNELS)
#define WORDS CEIL_DIV(SAMPLES *SIZE, 4)

/* Whether they take a word more if they start late in their first. */
#define SPARE (SIZE < 4 && (SAMPLES * SIZE + 3) % 4 >= SIZE)

INLINE void read_words(float *samples, GLOBAL const uchar *in, long at) {
    uint words[WORDS + 1] = {0};
    REPEAT(i, WORDS + SPARE)
        words[i] = READ(uint, in + (SIZE < 4 ? at & ~(long)3 : at) + 4 * i);
    REPEAT(i, WORDS)
        words[i] = bytes_from(words[i], words[i + 1], SIZE < 4 ? (int)at : 0);
    REPEAT(i, SAMPLES)
        samples[i] = unpack(IN_TYPE, words + i / 4 * SIZE, i % 4);
}

INLINE void read_samples(float *samples, GLOBAL const uchar *from, const sf_view *view, int count) {
    REPEAT(i, SAMPLES)
        samples[i] = read_sample(IN_TYPE, from + min(i / CHANNELS, count - 1) * view->pixel +
                                              i % CHANNELS * view->sample);
}

/* Only floats must skip the weights of 0. */
INLINE float add_tap(float sum, float weight, float sample, bool is_in_span) {
    return IN_TYPE < F32 || is_in_span ? FUSED(weight, sample, sum) : sum;
}

/* `start` is the top of the pixel's first column. */
INLINE void sum_pixel(uint *bits, GLOBAL const uchar *in, const sf_arguments *a, long start,
                      span along, span down, bool in_words) {
    float columns[SAMPLES], samples[SAMPLES];
    REPEAT(n, TAPS_Y) {
        const int y = down.first + (n ? min(n, down.count - 1) : 0);
        if (in_words)
            read_words(samples, in, start + (long)y * (int)a->in.row);
        else
            read_samples(samples, in + start + y * a->in.row, &a->in, along.count);
        REPEAT(i, SAMPLES)
            columns[i] =
                add_tap(n ? columns[i] : -0.0f, down.weights[n], samples[i], n < down.count);
    }
    REPEAT(c, CHANNELS) {
        float sum = -0.0f;
        REPEAT(n, TAPS_X)
            sum = add_tap(sum, along.weights[n], columns[n * CHANNELS + c], n < along.count);
        bits[c] = sample_bits(OUT_TYPE, sum);
    }
}

INLINE bool is_plain(const sf_view *view, int size) {
    return view->pixel == CHANNELS * size && (CHANNELS == 1 || view->sample == size) &&
           view->row == (int)view->row;
}

KERNEL {
    const int x = BLOCK_X * THREADS + THREAD, top = STRIP * ROWS;
    const span along = span_at(constants, &a.u.resample.x, min(x, a.out.width - 1));
    span down[ROWS];
    REPEAT(r, ROWS)
        down[r] = span_at(constants, &a.u.resample.y, min(top + r, a.out.height - 1));
    long start = a.in.offset + along.first * a.in.pixel;
#if STARTS_EARLY /* The operands keep the reads of spans before this, and of the picture after it. \
                  */
    asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;"
                 : "+l"(start)
                 : "r"(down[0].first), "r"(down[ROWS - 1].first)
                 : "memory");
#endif
    if (x >= a.out.width)
        return;
    start += ITEM(a) * a.in.item;
    out += a.out.offset + ITEM(a) * a.out.item + top * a.out.row + x * a.out.pixel;
    /* The words may pass the end of a row, where more of the picture follows. */
    const bool is_followed =
        a.in.row == a.in.width * CHANNELS * SIZE && down[ROWS - 1].first + TAPS_Y < a.in.height;
    const int room = ((is_followed ? 2 : 1) * a.in.width - along.first) * CHANNELS * SIZE;
    uint bits[ROWS][CHANNELS];
    if (is_plain(&a.in, SIZE) && is_plain(&a.out, SIZE_OF(OUT_TYPE)) &&
        room >= 4 * (WORDS + SPARE) && top + ROWS <= a.out.height) {
        REPEAT(r, ROWS)
            sum_pixel(bits[r], in, &a, start, along, down[r], true);
        REPEAT(r, ROWS)
            REPEAT(c, CHANNELS)
                write_bits(OUT_TYPE, out + r * a.out.row + c * SIZE_OF(OUT_TYPE), bits[r][c]);
        return;
    }
#pragma unroll 1
    for (int y = top; y < min(top + ROWS, a.out.height); y++, out += a.out.row) {
        sum_pixel(bits[0], in, &a, start, along, span_at(constants, &a.u.resample.y, y), false);
        REPEAT(c, CHANNELS)
            write_bits(OUT_TYPE, out + c * a.out.sample, bits[0][c]);
    }
}
