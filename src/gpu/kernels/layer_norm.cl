/* Layer normalisation. SPLIT threads share a pixel, and each takes every SPLIT-th of its planes.
 * The constants are [plane][scale or offset][channel]. */
#define PIXELS (THREADS / SPLIT)
#define PLANES CEIL_DIV(CHANNELS, 8)
#define ROUNDS CEIL_DIV(PLANES, SPLIT)

/* A few planes stay in registers, and more are read again for each pass. */
#define HOLDS (ROUNDS <= 8)
#if HOLDS
#define FOR_ROUNDS(i) REPEAT(i, ROUNDS)
#else
#define FOR_ROUNDS(i) for (int i = 0; i < ROUNDS; i++)
#endif

INLINE void read_plane(GLOBAL const uchar *pixel, long stride, int plane, float *v) {
    read_features(pixel + min(plane, PLANES - 1) * stride, v, 8);
}

INLINE bool is_real(int round, int plane, int c) {
    return 8 * (round * SPLIT + SPLIT - 1) + c < CHANNELS || 8 * plane + c < CHANNELS;
}

INLINE float share_sum(LOCAL float *sums, float own) {
    if (SPLIT == 1)
        return own;
    sums[THREAD] = own;
    BARRIER();
    float total = 0;
    REPEAT(i, SPLIT)
        total += sums[i * PIXELS + THREAD % PIXELS];
    return total;
}

KERNEL {
    SHARED float sums[2][THREADS];
    const uint area = a.out.size[Y] * a.out.size[X], index = BLOCK_X * PIXELS + THREAD % PIXELS;
    const int y = min(index, area - 1) / a.out.size[X], x = min(index, area - 1) % a.out.size[X],
              first = THREAD / PIXELS;
    in += feature_at(&a.in[0], BLOCK_Y, 0, y, x);
    out += feature_at(&a.out, BLOCK_Y, 0, y, x);
    float v[HOLDS ? ROUNDS : 1][8], mean = 0, variance = 0;
    FOR_ROUNDS(i) {
        read_plane(in, a.in[0].stride[C], first + i * SPLIT, v[HOLDS * i]);
        REPEAT(c, 8)
            mean += is_real(i, first + i * SPLIT, c) ? v[HOLDS * i][c] : 0.0f;
    }
    mean = CENTRES ? share_sum(sums[0], mean) * (1.0f / CHANNELS) : 0.0f;
    FOR_ROUNDS(i) {
        if (!HOLDS)
            read_plane(in, a.in[0].stride[C], first + i * SPLIT, v[0]);
        REPEAT(c, 8) {
            float apart = is_real(i, first + i * SPLIT, c) ? v[HOLDS * i][c] - mean : 0.0f;
            variance = MULTIPLY_ADD(apart, apart, variance);
        }
    }
    const float factor = rsqrt(share_sum(sums[1], variance) * (1.0f / CHANNELS) + a.epsilon);
    if (index >= area)
        return;
    FOR_ROUNDS(i) {
        const int plane = first + i * SPLIT;
        float terms[16], *own = v[HOLDS * i];
        if (plane >= PLANES)
            break;
        if (!HOLDS)
            read_plane(in, a.in[0].stride[C], plane, own);
        read_floats(constants + 64 * (long)plane, terms, 16);
        REPEAT(c, 8)
            own[c] = is_real(i, plane, c)
                         ? MULTIPLY_ADD((own[c] - mean) * factor, terms[c], terms[8 + c])
                         : 0.0f;
        write_features(out + plane * a.out.stride[C], own, 8);
    }
    const float zeros[8] = {0};
    if (PADDED_CHANNELS > 8 * PLANES && !first)
        write_features(out + PLANES * a.out.stride[C], zeros, 8);
}
