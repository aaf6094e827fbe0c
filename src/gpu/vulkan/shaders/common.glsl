/* What every shader starts with.
 *
 * NAME.comp stands in for the kernel NAME.cl: it gets the same arguments and the same grid, and the
 * host's definitions become its specialisation constants, by name. One that includes features.glsl
 * is compiled with HALF as 0 and as 1. The build makes enums.glsl from the C headers. */
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_spirv_intrinsics : require

#include "enums.glsl"

/* SignedZeroInfNanPreserve. Without it, a compiler may assume that all numbers are finite. */
spirv_execution_mode(capabilities = [4466], 4461, 32);

#define GIVEN(id, name) layout(constant_id = id) const int name = 1;

/* A definition that is a list fills the constants from `name` on. */
#define LIST_4(X, id, name) X(id, name) X(id + 1, name##a) X(id + 2, name##b) X(id + 3, name##c)
#define LIST_8(X, id, name) LIST_4(X, id, name) LIST_4(X, id + 4, name##d)
#define LIST_24(X, id, name) \
    LIST_8(X, id, name) LIST_8(X, id + 8, name##e) LIST_8(X, id + 16, name##f)
#define LIST_48(X, id, name) LIST_24(X, id, name) LIST_24(X, id + 24, name##g)
#define LIST_96(X, id, name) LIST_48(X, id, name) LIST_48(X, id + 48, name##h)
#define LIST_192(X, id, name) LIST_96(X, id, name) LIST_96(X, id + 96, name##i)
#define ELEMENT(id, name) name,

GIVEN(0, THREADS)
layout(local_size_x_id = 1) in;

#define THREAD int(gl_LocalInvocationID.x)
#define BLOCK_X (int(gl_WorkGroupID.x) + first_block.x)
#define BLOCK_Y (int(gl_WorkGroupID.y) + first_block.y)
#define REPEAT(i, count) [[unroll]] for (int i = 0; i < (count); i++)
#define CEIL_DIV(n, divisor) (((n) + (divisor)-1) / (divisor))
#define LARGER(a, b) ((a) > (b) ? (a) : (b)) /* unlike max(), these can size an array */
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)

/* Opens the block of the arguments, which follow the addresses in sf_vulkan_arguments. */
#define ARGUMENTS layout(binding = 0, scalar) uniform arguments
#define FIRST_ARGUMENTS                       \
    int64_t buffers[SF_KERNEL_PORTS], alarms; \
    ivec2 first_block
#define IN buffers[0]
#define OUT buffers[1]
#define CONSTANTS buffers[2]
#define SCRATCH buffers[3]

#define POINTERS(type, alignment)                                                                \
    layout(buffer_reference, scalar, buffer_reference_align = alignment) restrict readonly buffer \
        type##_source {                                                                          \
        type at[];                                                                               \
    };                                                                                           \
    layout(buffer_reference, scalar, buffer_reference_align = alignment) restrict buffer          \
        type##_target {                                                                          \
        type at[];                                                                               \
    };
POINTERS(uint8_t, 1)
POINTERS(uint16_t, 2)
POINTERS(int, 4)
POINTERS(uint, 4)
POINTERS(float, 4)
POINTERS(uvec2, 8)
POINTERS(uvec4, 16)
POINTERS(vec4, 16)

#define READ(type, address) type##_source(uint64_t(address)).at[0]
#define WRITE(type, address) type##_target(uint64_t(address)).at[0]

/* For numbers that are not negative. Signed division takes more instructions. */
int quotient(int a, int b) {
    return int(uint(a) / uint(b));
}

int remainder(int a, int b) {
    return int(uint(a) % uint(b));
}

bool is_within(int at, int size) {
    return uint(at) < uint(size);
}

/* As sf_border_index(). */
int border_index(int at, int size, int border) {
    if (is_within(at, size) || border == SFUMO_BORDER_CONSTANT)
        return is_within(at, size) ? at : -1;
    if (border == SFUMO_BORDER_REPLICATE || size == 1)
        return clamp(at, 0, size - 1);
    const int repeats_edge = int(border == SFUMO_BORDER_REFLECT);
    const int period = border == SFUMO_BORDER_WRAP ? size : 2 * (size - 1 + repeats_edge);
    const int phase = at < 0 ? period - 1 - remainder(-1 - at, period) : remainder(at, period);
    return phase < size ? phase : period - repeats_edge - phase;
}
