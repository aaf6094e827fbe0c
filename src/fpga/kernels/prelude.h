/* Samples, borders and rounding, as the reference has them. */
#pragma OPENCL FP_CONTRACT OFF
#define INLINE static inline __attribute__((always_inline))
#define GLOBAL __global
#define FUSED fma

#define U8 SF_FPGA_U8
#define U16 SF_FPGA_U16
#define S16 SF_FPGA_S16
#define F32 SF_FPGA_F32
#define SIZE_OF(type) ((type) == U8 ? 1 : (type) == F32 ? 4 : 2)

#define REPEAT(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define CEIL_DIV(n, divisor) (((n) + (divisor)-1) / (divisor))
#define READ(type, address) (*(GLOBAL const type *)(address))
#define WRITE(type, address) (*(GLOBAL type *)(address))

/* As sf_border_index(). */
INLINE int border_index(int at, int length, int border) {
    if ((uint)at < (uint)length)
        return at;
    if (border == SF_FPGA_CONSTANT)
        return -1;
    if (border == SF_FPGA_REPLICATE || length == 1)
        return at < 0 ? 0 : length - 1;
    int repeats_edge = border == SF_FPGA_REFLECT;
    int period = border == SF_FPGA_WRAP ? length : 2 * (length - 1 + repeats_edge);
    int phase = at % period;
    phase += phase < 0 ? period : 0;
    return phase < length ? phase : period - repeats_edge - phase;
}

/* A word whose low bytes are the sample to store. */
INLINE uint sample_bits(int type, float value) {
    float low = type == S16 ? -32768.0f : 0.0f;
    float high = type == U8 ? 255.0f : type == U16 ? 65535.0f : 32767.0f;
    float clamped = fmin(fmax(type == S16 && value != value ? 0.0f : value, low), high);
    return as_uint(type == F32 ? value : clamped + SF_ROUNDER);
}

INLINE void write_bits(int type, GLOBAL uchar *address, uint bits) {
    if (type == U8)
        *address = (uchar)bits;
    else if (type == F32)
        WRITE(uint, address) = bits;
    else
        WRITE(ushort, address) = (ushort)bits;
}

/* See arithmetic.h. */
INLINE int susan_weight(float u) {
    float square = u * u, z = fmin(square * square * square, SF_SUSAN_LIMIT);
    float rounded = z + SF_ROUNDER, rest = (rounded - SF_ROUNDER) - z;
    float weight =
        as_float(as_uint(SF_EXP2(FUSED, , rest)) + ((SF_SUSAN_BITS - as_uint(rounded)) << 23));
    return (int)(as_uint(weight + SF_ROUNDER) - SF_ROUNDER_BITS);
}

INLINE float susan_response(float geom, int area, float centre) {
    float response = geom - (float)area * SF_SUSAN_UNIT;
    return response > 0 && isfinite(centre) ? response : 0.0f;
}

/* Rising keys put the strongest peak first, and equal ones in the order of their positions. */
INLINE ulong peak_key(float value, int x, int y, int width) {
    return (ulong)~as_uint(value) << 32 | ((uint)y * width + x);
}
