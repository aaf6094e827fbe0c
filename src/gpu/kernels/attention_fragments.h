/* Heads as the tensor cores hold them: in a matrix of 8x8, a lane has row LANE / 4, and the pair of
 * columns from 2 * (LANE % 4) on. Unless IN_PAIRS, a pair of channels may straddle words. */
#define LANE (THREAD % 32)
#define WARP (THREAD / 32)
#define IN_PAIRS ((DEPTH | FIRST_Q | FIRST_K | FIRST_V) % 2 == 0)

/* Where a lane's pairs of a head's channels lie, for matrices that start `lead` channels early. */
typedef struct pairs {
    long first[2], stride;
    int channel;
} pairs;

INLINE pairs pairs_of(const sf_gpu_patch *patch, const window *w, int first, int lead) {
    const int channel = 2 * (LANE % 4) - lead;
    return {{channel_at(patch, w, first, channel + 8) - patch->stride[C],
             channel_at(patch, w, first, channel + 9) - patch->stride[C]},
            patch->stride[C],
            channel};
}

INLINE bool is_in_head(const pairs &of, int plane, int i) {
    return (plane > 0 && 8 * plane + 8 <= DEPTH) || (uint)(of.channel + 8 * plane + i) < DEPTH;
}

/* Gives zeros outside the head, and for a pixel of -1. */
INLINE uint read_pair(const uchar *in, const pairs &of, int plane, int pixel) {
    uint pair = 0;
    REPEAT(i, IN_PAIRS ? 1 : 2) {
        const uchar *from = in + of.first[i] + (uint)pixel + plane * of.stride;
        if (pixel >= 0 & is_in_head(of, plane, i))
            pair |= IN_PAIRS ? READ(uint, from) : (uint)READ(ushort, from) << 16 * i;
    }
    return pair;
}

INLINE void write_pair(uchar *out, const pairs &of, int plane, int pixel, uint pair) {
    REPEAT(i, IN_PAIRS ? 1 : 2) {
        uchar *to = out + of.first[i] + (uint)pixel + plane * of.stride;
        const bool writes = pixel >= 0 & is_in_head(of, plane, i);
        if (IN_PAIRS && writes)
            WRITE(uint, to) = pair;
        else if (writes)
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
