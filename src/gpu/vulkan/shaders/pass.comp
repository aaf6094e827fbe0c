/* One pass of a resampling or of a separable filter: weighted sums along AXIS, which is 0 down the
 * columns. The TABLE starts with a description of each pass. */
#include "common.glsl"
#include "ports.glsl"
#include "exact.glsl"

GIVEN(2, AXIS)
GIVEN(3, CHANNELS)
GIVEN(4, IN_TYPE)
GIVEN(5, OUT_TYPE)

/* As in passes.c. */
layout(buffer_reference, scalar, buffer_reference_align = 4) restrict readonly buffer pass_source {
    int size, taps, anchor, border, spans, weights;
    uint start, outside;
};

uint sum_along(bool is_careful, ivec3 at) {
    pass_source pass = pass_source(uint64_t(TABLE + 32 * AXIS));
    int first = at[AXIS] - pass.anchor, count = pass.taps;
    int64_t weights = TABLE + 4 * int64_t(pass.weights);
    if (pass.spans != 0) {
        const int64_t span = TABLE + 4 * int64_t(pass.spans) + 8 * int64_t(at[AXIS]);
        first = READ(int, span), count = READ(int, span + 4);
        weights += 4 * int64_t(at[AXIS]) * pass.taps;
    }
    uint sum = pass.start;
    for (int i = 0; i < count; i++) {
        at[AXIS] = border_index(first + i, pass.size, pass.border);
        const uint value =
            at[AXIS] < 0 ? pass.outside : as_bits(read_sample(IN_TYPE, address_in(0, 0, at)));
        sum = exact_fma(is_careful, READ(uint, weights + 4 * i), value, sum);
    }
    return sum;
}

void main() {
    int item;
    ivec3 at;
    if (!find_own_sample(CHANNELS, item, at))
        return;
    uint sum = sum_along(false, at);
    if (in_doubt)
        sum = sum_along(true, at);
    write_sample(OUT_TYPE, address_in(1, 0, at), as_float(sum));
}
