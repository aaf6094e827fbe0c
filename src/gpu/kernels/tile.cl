/* Pixels of TYPE and CHANNELS to a tile of FEATURES (LOAD), or back. A thread takes a pixel. */
#if LOAD

INLINE int source_of(const sf_arguments *a, int at, int length) {
    return border_index(at - a->u.tile.pad, length * a->u.tile.enlarge, REPLICATE) /
           a->u.tile.enlarge;
}

KERNEL {
    int x = BLOCK_X * THREADS + THREAD, y = BLOCK_Y;
    if (x >= a.out.width)
        return;
    GLOBAL const uchar *pixel =
        in + sample_offset(&a.in, 1, source_of(&a, a.u.tile.x + x, a.in.width),
                           source_of(&a, a.u.tile.y + y, a.in.height));
    for (int plane = 0; plane < a.out.planes; plane++) {
        float v[8];
        REPEAT(c, 8)
            v[c] = c < FEATURES && !plane
                       ? read_sample(TYPE, pixel + (CHANNELS > 1 ? c : 0) * a.in.channel) *
                             a.u.tile.scale
                       : 0.0f;
        write_features(out + feature_offset(&a.out, x, y, plane), v);
    }
}

#else

#define POOLED (FEATURES / CHANNELS)

KERNEL {
    int x = BLOCK_X * THREADS + THREAD, y = BLOCK_Y;
    if (x >= a.in.width || a.u.tile.x + x >= a.out.width || a.u.tile.y + y >= a.out.height)
        return;
    GLOBAL uchar *pixel = out + sample_offset(&a.out, 1, a.u.tile.x + x, a.u.tile.y + y);
    for (int c = 0; c < CHANNELS; c++) {
        float sum = 0;
        REPEAT(i, POOLED)
            sum += read_feature(in + feature_offset(&a.in, x, y, (c + i) / 8), (c + i) % 8);
        write_bits(TYPE, pixel + c * a.out.channel,
                   sample_bits(TYPE, sum * (a.u.tile.scale / POOLED)));
    }
}

#endif
