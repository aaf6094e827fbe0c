/* What the kernels for large windows share. They take a row as a line of bytes, and x counts those.
 * A piece is 16 of them.
 *
 * SIZE           the bytes of a sample: 1 or 2
 * MEAN_BYTE      the byte of a word in which byte_mean() leaves its result
 * TIES_TO_EVEN   a box's mean may be a tie that does not always go up */
#define PIXEL (CHANNELS * SIZE)

INLINE bool is_packed(const sf_view *view) {
    return view->pixel == PIXEL && (CHANNELS == 1 || view->sample == SIZE);
}

INLINE long byte_offset(const sf_view *view, int x, int y) {
    return sample_offset(view, CHANNELS, x / SIZE, y) + x % SIZE;
}

/* The byte that any position x reads, or -1 for the constant. */
INLINE int border_byte(const sf_arguments *a, int x) {
    int pixel = (x - (x < 0 ? PIXEL - 1 : 0)) / PIXEL,
        index = border_index(pixel, a->in.width, a->border);
    return index < 0 ? -1 : x + (index - pixel) * PIXEL;
}

INLINE uint4 piece_of(uint first, uint second, uint third, uint fourth) {
    uint4 piece;
    piece.x = first, piece.y = second, piece.z = third, piece.w = fourth;
    return piece;
}

INLINE uint outside_word(const sf_arguments *a) {
    return (SIZE == 1 ? 0x01010101u : 0x10001u) * (uint)a->outside;
}

INLINE uint4 outside_piece(const sf_arguments *a) {
    const uint word = outside_word(a);
    return piece_of(word, word, word, word);
}

/* The rounded mean of a box, from its sum plus half its area. */
INLINE uint byte_mean(const sf_arguments *a, uint sum) {
    const uint mean = (uint)((ulong)sum * a->u.sums.multiplier >> 32), one = 1u << 8 * MEAN_BYTE;
    return TIES_TO_EVEN && mean / one * a->u.sums.area == sum ? mean & ~one : mean;
}

/* Writes what lies in the picture of the piece at x, with any alignment and strides. */
INLINE void write_piece(GLOBAL uchar *out, const sf_arguments *a, int x, int y, uint4 piece) {
    const int count = min(a->out.width * PIXEL - x, 16);
    if (count == 16 && is_packed(&a->out)) {
        const long at = a->out.offset + y * a->out.row + x;
        const int head = (int)(-at & 3);
        WRITE(uint, out + at + head) = bytes_from(piece.x, piece.y, head);
        WRITE(uint, out + at + head + 4) = bytes_from(piece.y, piece.z, head);
        WRITE(uint, out + at + head + 8) = bytes_from(piece.z, piece.w, head);
        if (head)
            REPEAT(i, 4)
                out[at + (i < head ? i : 12 + i)] =
                    (uchar)((i < head ? piece.x : piece.w) >> 8 * i);
        else
            WRITE(uint, out + at + 12) = piece.w;
        return;
    }
#pragma unroll 1
    for (int i = 0; i < count; i++) {
        const uint word = i < 4 ? piece.x : i < 8 ? piece.y : i < 12 ? piece.z : piece.w;
        out[byte_offset(&a->out, x + i, y)] = (uchar)(word >> i % 4 * 8);
    }
}
