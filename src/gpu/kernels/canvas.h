/* What warp.cl and pad.cl share. Their pictures have CHANNELS samples of SIZE bytes. */
#define PIXEL (CHANNELS * SIZE)

#if SIZE == 1
typedef uchar element;
#elif SIZE == 2
typedef ushort element;
#elif SIZE == 4
typedef uint element;
#else
typedef ulong element;
#endif

INLINE bool is_packed(const sf_view *view) {
    return view->pixel == PIXEL && view->sample == SIZE;
}

INLINE element fill_of(const sf_warp_arguments *a, int c) {
    return (element)(c & 2 ? (c & 1 ? a->fill[3] : a->fill[2]) : (c & 1 ? a->fill[1] : a->fill[0]));
}

/* `x` and `y` come from border_index(). */
INLINE element read_or_fill(GLOBAL const uchar *in, const sf_warp_arguments *a, int x, int y,
                            int c) {
    return (x | y) < 0 ? fill_of(a, c)
                       : READ(element, in + a->in.offset + y * a->in.row + x * a->in.pixel +
                                           c * a->in.sample);
}

INLINE void write_element(GLOBAL uchar *out, const sf_warp_arguments *a, int x, int y, int c,
                          element bits) {
    WRITE(element, out + a->out.offset + y * a->out.row + x * a->out.pixel + c * a->out.sample) =
        bits;
}
