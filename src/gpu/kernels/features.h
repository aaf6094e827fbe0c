/* A network's features: planes of pixels of 8 channels, f32 or, with HALF, f16. */
#define N 0
#define C 1
#define Y 2
#define X 3
#define LAYER (a.layer)

/* Networks need not round once, and some drivers emulate fma() at many times the cost. */
#if PTX
#define MULTIPLY_ADD FUSED
#else
#define MULTIPLY_ADD mad
#endif

#if HALF

#define FEATURE_BYTES 2
#define FEATURE_BITS ushort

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

INLINE float from_half(uint bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((ushort)bits));
    return value;
}

/* `count` is 4 or 8. */
INLINE void write_features(uchar *address, const float *v, int count) {
    if (count == 4)
        WRITE(uint2, address) = make_uint2(pack_halves(v[0], v[1]), pack_halves(v[2], v[3]));
    else
        WRITE(uint4, address) = make_uint4(pack_halves(v[0], v[1]), pack_halves(v[2], v[3]),
                                           pack_halves(v[4], v[5]), pack_halves(v[6], v[7]));
}

INLINE void read_features(const uchar *address, float *v, int count) {
    uint words[4] ALIGNED;
    if (count == 4)
        *(uint2 *)words = READ(uint2, address);
    else
        *(uint4 *)words = READ(uint4, address);
    REPEAT(i, count)
        v[i] = from_half(words[i / 2] >> 16 * (i % 2));
}

INLINE float read_feature(const uchar *address) {
    return from_half(READ(ushort, address));
}

#else

#define FEATURE_BYTES 4
#define FEATURE_BITS uint

INLINE void write_features(GLOBAL uchar *address, const float *v, int count) {
    REPEAT(i, count / 4) {
        float4 four;
        four.x = v[4 * i], four.y = v[4 * i + 1], four.z = v[4 * i + 2], four.w = v[4 * i + 3];
        WRITE(float4, address + 16 * i) = four;
    }
}

INLINE void read_features(GLOBAL const uchar *address, float *v, int count) {
    read_floats(address, v, count);
}

INLINE float read_feature(GLOBAL const uchar *address) {
    return READ(float, address);
}

#endif

/* Positions count from the corner of the patch. */
INLINE long feature_at(const sf_gpu_patch *patch, int n, int channel, int y, int x) {
    return patch->offset + n * patch->stride[N] + (uint)channel / 8 * patch->stride[C] +
           (y * (int)patch->stride[Y] + (x * 8 + (int)((uint)channel % 8)) * FEATURE_BYTES);
}

/* As feature_at(), in the network's input or output. */
INLINE long sample_at(const sf_gpu_patch *patch, int n, int channel, int y, int x) {
    return patch->offset + n * patch->stride[N] + channel * patch->stride[C] +
           y * patch->stride[Y] + x * patch->stride[X];
}

#if LOADS

INLINE int loaded_index(const sf_gpu_layer *layer, int axis, int at) {
    return (int)((uint)min(max(at - layer->load_pad[axis], 0), layer->in.size[axis] * ENLARGE - 1) /
                 ENLARGE);
}

/* A plane of the network's input, of LOADS channels. */
INLINE void load_plane(GLOBAL const uchar *in, const sf_gpu_layer *layer, int n, int plane, int y,
                       int x, float *v) {
    in += sample_at(&layer->in, n, 8 * plane, loaded_index(layer, Y, y), loaded_index(layer, X, x));
    REPEAT(c, 8)
        v[c] = c < LOADS && 8 * plane + c < LOADS
                   ? MULTIPLY_ADD(read_sample(LOAD_TYPE, in + c * layer->in.stride[C]),
                                  layer->load_scale, layer->load_offsets[c % 4])
                   : 0.0f;
}

#endif

/* A feature, weight or input beyond f16 is infinite, and so is every sum, product and rectifier of
 * it, or else NaN. Only what could make it finite again has to look, such as a sigmoid, a maximum
 * or a divisor; and the store. */
INLINE void watch(GLOBAL int *alarms, const float *v, int count) {
#if HALF
    float zero = 0;
    REPEAT(i, count)
        zero = FUSED(v[i], 0.0f, zero);
    if (zero != zero)
        alarms[SF_OVERFLOW_ALARM] = 1;
#endif
}

#if STORE_TYPE

#define STORE_ALARM (HALF ? SF_OVERFLOW_ALARM : SF_NAN_ALARM)

INLINE bool raises_alarm(const sf_gpu_layer *layer, float value) {
    return HALF ? !isfinite(value) : layer->refuses_nan && value != value;
}

/* Writes a sample of the network's output. */
INLINE void store(GLOBAL uchar *address, GLOBAL int *alarms, const sf_gpu_layer *layer,
                  float value) {
    if (raises_alarm(layer, value))
        alarms[STORE_ALARM] = 1;
    write_bits(STORE_TYPE, address, sample_bits(STORE_TYPE, value * layer->store_scale));
}

#endif
