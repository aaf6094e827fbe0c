/* What lets one kernel source compile as both CUDA and OpenCL C.
 *
 * A program is the host's definitions, these headers, and one kernel file. The host always defines
 * NAME, THREADS, the numbers of the types (U8 ...) and borders (WRAP ...), and PTX: the compute
 * capability of an NVIDIA GPU, under either runtime, or 0.
 *
 * NVRTC is the compiler to ask for, as an offline one for OpenCL need not define any version. */
#ifndef __CUDACC_RTC__

#pragma OPENCL FP_CONTRACT OFF
#define ENTRY __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local  /* for pointers */
#define SHARED __local /* for arrays */
#define THREAD ((int)get_local_id(0))
#define BLOCK_X ((int)get_group_id(0) + a.first_block.x)
#define GROUP_Y ((int)get_group_id(1))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define FUSED fma
#define asm __asm__
#define ATOMIC_ADD atomic_add
#define ATOMIC_MAX atomic_max

#else

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#ifndef MIN_BLOCKS
#define MIN_BLOCKS 0
#endif
#define ENTRY extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
#define INLINE static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define THREAD ((int)threadIdx.x)
#define BLOCK_X ((int)blockIdx.x + a.first_block.x)
#define GROUP_Y ((int)blockIdx.y)
#define BARRIER() __syncthreads()
#define FUSED fmaf
#define ATOMIC_ADD atomicAdd
#define ATOMIC_MAX atomicMax
#define restrict __restrict__
#define as_float __uint_as_float
#define as_uint __float_as_uint

#endif

#define BLOCK_Y (GROUP_Y + a.first_block.y)
#define ALIGNED __attribute__((aligned(16)))
#define REPEAT(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define CEIL_DIV(n, divisor) (((n) + (divisor)-1) / (divisor))
#define ROUND_UP(n, multiple) (CEIL_DIV(n, multiple) * (multiple))

#ifndef ARGUMENTS
#define ARGUMENTS sf_arguments
#endif

/* The buffers may be one and the same, but a kernel never writes the part that it reads. */
#define KERNEL                                                                         \
    ENTRY NAME(GLOBAL const uchar *restrict in, GLOBAL uchar *restrict out,            \
               GLOBAL const uchar *restrict constants, GLOBAL uchar *restrict scratch, \
               const ARGUMENTS a, GLOBAL int *restrict alarms)

/* The pictures of a batch lie one below another in the grid. A kernel that is BATCHED starts by
 * moving its buffers to its block's picture, in which the block has row STRIP. */
#define ITEM(a) (BATCHED ? (GROUP_Y + (a).first_block.y) / (a).strips : 0)
#define STRIP (BLOCK_Y - ITEM(a) * a.strips)
#define ENTER_ITEM() (in += ITEM(a) * a.in.item, out += ITEM(a) * a.out.item)

#define READ(type, address) (*(GLOBAL const type *)(address))
#define WRITE(type, address) (*(GLOBAL type *)(address))

#define SIZE_OF(type)                     \
    ((type) == U8 || (type) == BOOL   ? 1 \
     : (type) == F64                  ? 8 \
     : (type) == F32 || (type) == S32 ? 4 \
                                      : 2)

/* Four of the eight bytes of two words, each chosen by a hex digit of the constant `which`. */
INLINE uint pick_bytes(uint low, uint high, uint which) {
    uint word = 0;
#if PTX
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(low), "r"(high), "r"(which));
#else
    REPEAT(i, 4)
        word |= ((which >> 4 * i & 4 ? high : low) >> 8 * (which >> 4 * i & 3) & 0xff) << 8 * i;
#endif
    return word;
}

/* Adds the two halves of `pair` times the two low bytes of `weights`. */
INLINE uint add_pair(uint sum, uint pair, uint weights) {
#if PTX >= 61
    asm("dp2a.lo.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(pair), "r"(weights));
    return sum;
#else
    return sum + (pair & 0xffff) * (weights & 0xff) + (pair >> 16) * (weights >> 8 & 0xff);
#endif
}

/* As sf_border_index(). */
INLINE int border_index(int at, int length, int border) {
    if ((uint)at < (uint)length)
        return at;
    if (border == CONSTANT)
        return -1;
    if (border == REPLICATE || length == 1)
        return at < 0 ? 0 : length - 1;
    int repeats_edge = border == REFLECT;
    int period = border == WRAP ? length : 2 * (length - 1 + repeats_edge);
    int phase = at % period;
    phase += phase < 0 ? period : 0;
    return phase < length ? phase : period - repeats_edge - phase;
}

/* Conversion instructions are slow, so small integers pass through the low bits of a float. */
INLINE float small_to_float(uint value) {
    return as_float(value | SF_ROUNDER_BITS) - SF_ROUNDER;
}

/* Rounds to nearest with integers alone, as a device need not have doubles. */
INLINE float double_to_float(ulong bits) {
    uint sign = (uint)(bits >> 63) << 31;
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023 + 127;
    ulong fraction = bits & 0xfffffffffffff;
    if (exponent >= 255)
        return as_float(sign | 0x7f800000u |
                        (exponent == 0x7ff - 1023 + 127 && fraction ? 1u << 22 : 0));
    int shift = min(29 + max(1 - exponent, 0), 63);
    fraction |= (ulong)1 << 52;
    fraction = (fraction + ((ulong)1 << (shift - 1)) - 1 + (fraction >> shift & 1)) >> shift;
    return as_float(sign | (((uint)max(exponent - 1, 0) << 23) + (uint)fraction));
}

INLINE float half_to_float(uint bits) {
    uint size = (bits & 0x7fff) << 13;
    float value = size >= 0x0f800000 ? as_float(size | 0x7f800000)
                  : size >= 0x800000 ? as_float(size + 0x38000000)
                                     : (float)(size >> 13) * 0x1p-24f;
    return bits >> 15 ? -value : value;
}

/* As sf_to_half(). Adding 1/2 rounds a small value to the step of the denormals. */
INLINE uint float_to_half(float value) {
#if PTX
    ushort rounded;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(rounded) : "f"(value));
    uint bits = rounded;
#else
    uint size = min(as_uint(value) & 0x7fffffffu, 0x47800000u);
    uint bits = size < 0x38800000 ? as_uint(as_float(size) + 0.5f) - 0x3f000000
                                  : (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
    bits |= as_uint(value) >> 16 & 0x8000;
#endif
    return value == value ? bits : 0x7e00;
}

INLINE int float_to_s32(float value) {
    return value != value ? 0 : value >= 0x1p31f ? 0x7fffffff : (int)rint(fmax(value, -0x1p31f));
}

/* `count` is a multiple of 4, and the address one of 16. */
INLINE void read_floats(GLOBAL const uchar *address, float *v, int count) {
    REPEAT(i, count / 4) {
        float4 four = READ(float4, address + 16 * i);
        v[4 * i] = four.x, v[4 * i + 1] = four.y, v[4 * i + 2] = four.z, v[4 * i + 3] = four.w;
    }
}

INLINE float read_sample(int type, GLOBAL const uchar *address) {
    return SIZE_OF(type) == 1 ? small_to_float(*address)
           : type == U16      ? small_to_float(READ(ushort, address))
           : type == S16      ? (float)READ(short, address)
           : type == S32      ? (float)READ(int, address)
           : type == F32      ? READ(float, address)
           : type == F16      ? half_to_float(READ(ushort, address))
                              : double_to_float(READ(ulong, address));
}

/* The nearest value of an integer type plus SF_ROUNDER, whose low bits are that value. */
INLINE float rounded_plus_rounder(int type, float value) {
    float low = type == S16 ? -32768.0f : 0.0f;
    float high = type == U8 ? 255.0f : type == U16 ? 65535.0f : 32767.0f;
    return fmin(fmax(type == S16 && value != value ? 0.0f : value, low), high) + SF_ROUNDER;
}

/* As sf_representable(). */
INLINE float representable(int type, float value) {
    return type == F32    ? value
           : type == F16  ? half_to_float(float_to_half(value))
           : type == S32  ? (float)float_to_s32(value)
           : type == BOOL ? (float)(value != 0)
                          : rounded_plus_rounder(type, value) - SF_ROUNDER;
}

/* A word whose low bytes are the sample to store. */
INLINE uint sample_bits(int type, float value) {
#if PTX >= 86 /* where this is one quick instruction */
    if (type == U8) {
        uint bits;
        asm("cvt.rni.u8.f32 %0, %1;" : "=r"(bits) : "f"(value));
        return bits;
    }
#endif
    return type == F16    ? float_to_half(value)
           : type == S32  ? (uint)float_to_s32(value)
           : type == BOOL ? (uint)(value != 0)
                          : as_uint(type == F32 ? value : rounded_plus_rounder(type, value));
}

INLINE void write_bits(int type, GLOBAL uchar *address, uint bits) {
    if (SIZE_OF(type) == 1)
        *address = (uchar)bits;
    else if (SIZE_OF(type) == 4)
        WRITE(uint, address) = bits;
    else
        WRITE(ushort, address) = (ushort)bits;
}

INLINE float gray_of(int type, float r, float g, float b) {
    return type == F32 ? SF_GRAY_FLOAT(FUSED, r, g, b)
                       : (float)SF_GRAY_FIXED((int)r, (int)g, (int)b);
}

/* Where sample `x` of row `y` lies, in a picture of `channels`. */
INLINE long sample_offset(const sf_view *view, int channels, int x, int y) {
    return view->offset + y * view->row + x / channels * view->pixel + x % channels * view->sample;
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

/* See peaks.cl. */
INLINE ulong peak_key(float value, int x, int y, int width) {
    return (ulong)~as_uint(value) << 32 | ((uint)y * width + x);
}

/* A float estimate is within 1 of a box's mean, and the exact remainder settles it. */
#define DEFINE_BOX_MEAN(sum_type)                                                     \
    INLINE float box_mean(int type, sum_type sum, int area, float reciprocal) {       \
        int mean = (int)rint((float)sum * reciprocal);                                \
        int twice = 2 * (int)(sum - (sum_type)mean * area);                           \
        int ties_up = type == U8 && area <= SF_BOX_TIES_UP_AREA;                      \
        int odd = mean & (1 - ties_up);                                               \
        return (float)(mean + (twice > area - odd - ties_up) - (twice < odd - area)); \
    }
