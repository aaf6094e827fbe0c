/* Heads as the tensor cores hold them: in a matrix of 8x8, a lane has row LANE / 4, and the pair of
 * columns from 2 * (LANE % 4) on. Unless IN_PAIRS, a pair of channels may straddle words. */
#define LANE (THREAD % 32)
#define WARP (THREAD / 32)
#define IN_PAIRS ((DEPTH | FIRST_Q | FIRST_K | FIRST_V) % 2 == 0)

/* Two channels of a head at a pixel, with zeros outside either. */
INLINE uint read_pair(const uchar *in, const sf_gpu_patch *patch, const window *w, int first,
                      int channel, int pixel) {
    uint pair = 0;
    REPEAT(i, IN_PAIRS ? 1 : 2) {
        const uchar *from = in + channel_at(patch, w, first, channel + i) + (uint)pixel;
        if (pixel >= 0 && (uint)(channel + i) < DEPTH)
            pair |= IN_PAIRS ? READ(uint, from) : (uint)READ(ushort, from) << 16 * i;
    }
    return pair;
}

INLINE void write_pair(uchar *out, const sf_gpu_patch *patch, const window *w, int channel,
                       int pixel, uint pair) {
    REPEAT(i, IN_PAIRS ? 1 : 2) {
        uchar *to = out + channel_at(patch, w, 0, channel + i) + (uint)pixel;
        if (pixel < 0 || (uint)(channel + i) >= DEPTH)
            continue;
        if (IN_PAIRS)
            WRITE(uint, to) = pair;
        else
            WRITE(ushort, to) = (ushort)(pair >> 16 * i);
    }
}

INLINE float power_of_two(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

INLINE float largest_of_row(float v) {
    v = fmaxf(v, __shfl_xor_sync(~0u, v, 1));
    return fmaxf(v, __shfl_xor_sync(~0u, v, 2));
}

INLINE float sum_of_row(float v) {
    v += __shfl_xor_sync(~0u, v, 1);
    return v + __shfl_xor_sync(~0u, v, 2);
}

/* Two 8x8 matrices one above the other for each of `count` planes, times a matrix for each plane,
 * `pitch` registers apart. */
INLINE void multiply_planes(float *sum, const uint *left, const uint *right, int pitch, int count) {
    REPEAT(i, count / 2) {
        const uint both[] = {right[2 * i * pitch], right[(2 * i + 1) * pitch]};
        multiply<16>(sum, left + 4 * i, both);
    }
    if (count % 2)
        multiply<8>(sum, left + 2 * count - 2, right + (count - 1) * pitch);
}
