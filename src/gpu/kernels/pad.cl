/* A pad. A thread writes one aligned word of 16 bytes. */
#define WORD SF_COPY_WORD

/* For a word at the ends of a row or of the input, in a margin, or between strided samples. */
INLINE void copy_samples(GLOBAL const uchar *in, GLOBAL uchar *out, const sf_warp_arguments *a,
                         int at, int y, int from_y) {
    const int first = at / SIZE, count = a->out.width * CHANNELS;
    element samples[WORD / SIZE];
    REPEAT(i, WORD / SIZE) {
        const uint sample = min(max(first + i, 0), count - 1);
        samples[i] = read_or_fill(
            in, a, border_index((int)(sample / CHANNELS) - a->left, a->in.width, a->border), from_y,
            sample % CHANNELS);
    }
    if (is_packed(&a->out) && first >= 0 && first + WORD / SIZE <= count) {
        uint words[4] = {0, 0, 0, 0};
        REPEAT(i, WORD)
            words[i / 4] |= (uint)(samples[i / SIZE] >> i % SIZE * 8 & 0xff) << i % 4 * 8;
        write_words(F32, out + a->out.offset + y * a->out.row + at, WORD, words, 0);
        return;
    }
    REPEAT(i, WORD / SIZE)
        if ((uint)(first + i) < (uint)count)
            write_element(out, a, (first + i) / CHANNELS, y, (first + i) % CHANNELS, samples[i]);
}

KERNEL {
    ENTER_ITEM();
    const int y = STRIP, from_y = border_index(y - a.top, a.in.height, a.border);
    const long to = a.out.offset + y * a.out.row;
    const int at = (BLOCK_X * THREADS + THREAD) * WORD - (is_packed(&a.out) ? to & (WORD - 1) : 0);
    if (at >= a.out.width * PIXEL)
        return;
    const int within = at - a.left * PIXEL; /* the input's row */
    const long from = a.in.offset + from_y * a.in.row + within;
    const int skip = from & (WORD - 1);
    if (!is_packed(&a.in) || !is_packed(&a.out) || from_y < 0 || at < 0 ||
        at + WORD > a.out.width * PIXEL || within < skip ||
        within - skip + (skip ? 2 : 1) * WORD > a.in.width * PIXEL) {
        copy_samples(in, out, &a, at, y, from_y);
        return;
    }
    const uint4 first = READ(uint4, in + from - skip);
    WRITE(uint4, out + to + at) =
        skip ? realign(first, READ(uint4, in + from - skip + WORD), skip) : first;
}
