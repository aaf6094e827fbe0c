/* A network's features: planes of pixels of 8 channels, f32 or, with HALF, f16. */

#if HALF

INLINE uint pack_halves(float low, float high) {
    uint word;
#if PTX >= 80
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(low), "f"(high));
#else
    asm("{.reg .f16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h};}"
        : "=r"(word)
        : "f"(low), "f"(high));
#endif
    return word;
}

INLINE void write_features(uchar *address, const float *v) {
    WRITE(uint4, address) = make_uint4(pack_halves(v[0], v[1]), pack_halves(v[2], v[3]),
                                       pack_halves(v[4], v[5]), pack_halves(v[6], v[7]));
}

INLINE float read_feature(const uchar *address, int channel) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(READ(ushort, address + 2 * channel)));
    return value;
}

#else

INLINE void write_features(GLOBAL uchar *address, const float *v) {
    REPEAT(i, 2) {
        float4 four;
        four.x = v[4 * i], four.y = v[4 * i + 1], four.z = v[4 * i + 2], four.w = v[4 * i + 3];
        WRITE(float4, address + 16 * i) = four;
    }
}

INLINE float read_feature(GLOBAL const uchar *address, int channel) {
    return READ(float, address + 4 * channel);
}

#endif

INLINE long feature_offset(const sf_view *view, int x, int y, int plane) {
    return view->offset + plane * view->channel + y * view->row + x * view->pixel;
}

INLINE float activate(float sum, float slope) {
    return sum < 0 ? sum * slope : sum;
}
