/* The extreme of a tall column in constant time, after van Herk. A thread takes one word of HEIGHT
 * rows, whose windows all hold one row. It goes up from that row and writes what each window has
 * there, then goes down and adds the rest. */

/* Rows whose loads overlap. The taller the column, the fewer threads there are to hide them. */
#define AT_ONCE (PTX && HEIGHT >= 128 ? 32 : 8)

/* Of two words of packed keys. */
INLINE uint extreme_word(uint first, uint second) {
    uint odd = extreme(first, second);
    return SIZE == 1 ? pick_bytes(extreme(first << 8, second << 8), odd, 0x7351) : odd;
}

INLINE uint read_word(GLOBAL const uchar *data, const sf_view *view, bool is_whole, int x, int y) {
    if (is_whole)
        return to_keys(READ(uint, data + view->offset + (long)y * view->pitch + x * SIZE));
    uint word = 0;
#pragma unroll 1
    for (int i = 0; i < 4 / SIZE && x + i < view->width * CHANNELS; i++)
        word |= read_bits(data + sample_offset(view, CHANNELS, x + i, y)) << 8 * SIZE * i;
    return to_keys(word);
}

/* Takes in `count` rows from `row` on, `step` apart. They go with the results from `y` on. */
INLINE void sweep(GLOBAL const uchar *in, GLOBAL uchar *out, const sf_arguments *a, int x, int y,
                  int row, int step, int count, bool is_whole) {
    const int at_once = is_whole ? AT_ONCE : 1, last = row + (count - 1) * step;
    const bool is_inside = min(row, last) >= 0 && max(row, last) < a->in.height;
    uint best = NEUTRAL;
    for (int done = 0; done < count; done += at_once) {
        uint words[AT_ONCE], earlier[AT_ONCE];
        int rows[AT_ONCE];
        REPEAT(n, at_once)
            rows[n] = row + min(done + n, count - 1) * step;
        if (!is_inside)
            REPEAT(n, at_once)
                rows[n] = border_index(rows[n], a->in.height, a->border);
        REPEAT(n, at_once) {
            words[n] = read_word(in, &a->in, is_whole, x, max(rows[n], 0));
            if (step > 0)
                earlier[n] = read_word(out, &a->out, is_whole, x, y + min(done + n, count - 1));
        }
        REPEAT(n, at_once) {
            int to = y + (done + n) * step;
            best = extreme_word(best, rows[n] < 0 ? to_keys(outside_word(a)) : words[n]);
            uint word = from_keys(step > 0 ? extreme_word(best, earlier[n]) : best);
            if (done + n >= count || to >= a->out.height)
                continue;
            if (is_whole)
                WRITE(uint, out + a->out.offset + (long)to * a->out.pitch + x * SIZE) = word;
            else
                put_word(out, a, x, to, word);
        }
    }
}

INLINE void both_sweeps(GLOBAL const uchar *in, GLOBAL uchar *out, const sf_arguments *a, int x,
                        int y, bool is_whole) {
    const int common = y - ANCHOR_Y + HEIGHT - 1;
    sweep(in, out, a, x, y + HEIGHT - 1, common, -1, HEIGHT, is_whole);
    sweep(in, out, a, x, y + 1, common + 1, 1, min(HEIGHT, a->out.height - y) - 1, is_whole);
}

KERNEL {
    ENTER_ITEM();
    const int x = (BLOCK_X * THREADS + THREAD) * (4 / SIZE), samples = a.in.width * CHANNELS;
    if (a.in.pitch && a.out.pitch && x + 4 / SIZE <= samples)
        both_sweeps(in, out, &a, x, STRIP * HEIGHT, true);
    else if (x < samples)
        both_sweeps(in, out, &a, x, STRIP * HEIGHT, false);
}
