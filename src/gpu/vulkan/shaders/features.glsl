/* A network's features: planes of pixels of 8 channels, f32 or, with HALF, f16. */
#include "samples.glsl"

#define N 0
#define C 1
#define Y 2
#define X 3

GIVEN(2, STORE_TYPE)
GIVEN(3, LOADS)
GIVEN(4, LOAD_TYPE)
GIVEN(5, ENLARGE)

/* As sf_gpu_patch. */
struct box {
    int64_t offset, stride[4];
    ivec4 from, size;
};

/* The channels of one pixel of a plane. */
#define run mat2x4
#define CHANNEL(v, c) v[(c) >> 2][(c)&3]

run run_of(float value) {
    return run(vec4(value), vec4(value));
}

run read_floats(int64_t address) {
    return run(READ(vec4, address), READ(vec4, address + 16));
}

#if HALF

#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

/* The same for f16, and RoundingModeRTE: rounding towards zero would hide an overflow. Some
 * devices must round all widths alike; for the others, pipelines.c drops the last line. */
spirv_execution_mode(capabilities = [4466], 4461, 16);
spirv_execution_mode(capabilities = [4467], 4462, 16);
spirv_execution_mode(capabilities = [4467], 4462, 32);

#define FEATURE_BYTES 2
#define real4 f16vec4

uvec2 pack_halves(vec4 v) {
    return uvec2(packFloat2x16(f16vec2(v.xy)), packFloat2x16(f16vec2(v.zw)));
}

uvec4 pack_run(run v) {
    return uvec4(pack_halves(v[0]), pack_halves(v[1]));
}

run unpack_run(uvec4 words) {
    return run(vec4(unpackFloat2x16(words.x), unpackFloat2x16(words.y)),
               vec4(unpackFloat2x16(words.z), unpackFloat2x16(words.w)));
}

run read_features(int64_t address) {
    return unpack_run(READ(uvec4, address));
}

void write_features(int64_t address, run v) {
    WRITE(uvec4, address) = pack_run(v);
}

float read_feature(int64_t address) {
    return float(unpackFloat2x16(uint(READ(uint16_t, address))).x);
}

void write_feature(int64_t address, float value) {
    WRITE(uint16_t, address) = uint16_t(packFloat2x16(f16vec2(value)));
}

#else

#define FEATURE_BYTES 4
#define real4 vec4
#define read_features read_floats

void write_features(int64_t address, run v) {
    WRITE(vec4, address) = v[0];
    WRITE(vec4, address + 16) = v[1];
}

float read_feature(int64_t address) {
    return READ(float, address);
}

void write_feature(int64_t address, float value) {
    WRITE(float, address) = value;
}

#endif

/* Positions count from the corner of the box. */
int64_t feature_at(box of, int n, int channel, int y, int x) {
    return of.offset + n * of.stride[N] + (channel >> 3) * of.stride[C] +
           (y * int(of.stride[Y]) + (x * 8 + (channel & 7)) * FEATURE_BYTES);
}

/* The same in the network's input or output. */
int64_t sample_at(box of, int n, int channel, int y, int x) {
    return of.offset + n * of.stride[N] + channel * of.stride[C] + y * of.stride[Y] +
           x * of.stride[X];
}

bool is_finite(float value) {
    return floatBitsToUint(value) << 1 < 0xff000000u;
}

run without_padding(run v, int count) {
    REPEAT(c, 8)
        CHANNEL(v, c) = c < count ? CHANNEL(v, c) : 0;
    return v;
}
