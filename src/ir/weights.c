#include "ir/weights.h"

#include <math.h>
#include <string.h>

void sf_list_weights(const sf_layer *conv, int pitch, int sum, int first, int count, float *to,
                     ptrdiff_t input_step, ptrdiff_t tap_step) {
    const sf_weights *weights = &conv->weights;
    const int64_t *strides = weights->strides;
    const int phase = sum / pitch, channel = sum % pitch, down = conv->slide[SF_Y].taps,
              across = conv->slide[SF_X].taps;
    const bool is_real = phase < sf_phases(conv) && channel < conv->size[SF_C];

    /* The inputs from `begin` to `end` are those of the sum's group. */
    int output = phase * conv->shuffle.phase_step + channel * conv->shuffle.channel_step;
    int begin = 0, end = 0, skipped = 0;
    if (is_real && weights->data && !weights->transposed) {
        int inputs = sf_inputs(conv) / weights->groups;
        skipped = first - output / (weights->outputs / weights->groups) * inputs;
        begin = (int)sf_clamp(-skipped, 0, count);
        end = (int)sf_clamp(inputs - skipped, begin, count);
    }
    const bool is_unusual = is_real && (!weights->data || weights->transposed);
    const float scale = is_real && conv->map.scale ? conv->map.scale[output] : 1;
    for (int y = 0; y < down; y++) {
        for (int x = 0; x < across; x++, to += tap_step) {
            int64_t at = output * strides[SF_N] + y * strides[SF_Y] + x * strides[SF_X];
            for (int i = 0; i < begin; i++)
                to[i * input_step] = 0;
            for (int i = begin; i < end; i++)
                to[i * input_step] = scale * weights->data[at + (skipped + i) * strides[SF_C]];
            for (int i = end; i < count; i++)
                to[i * input_step] = is_unusual && first + i < sf_inputs(conv)
                                         ? sf_weight(conv, pitch, sum, first + i, y, x)
                                         : 0;
        }
    }
}

/* Adding 1/2 rounds a small value to the step of the denormals. */
void sf_to_halves(const float *restrict from, uint16_t *restrict to, int count) {
    enum { HALF = 0x3f000000, LEAST_NORMAL = 0x38800000, TOO_LARGE = 0x47800000 };
    for (int i = 0; i < count; i++) {
        int32_t bits, small;
        memcpy(&bits, &from[i], sizeof bits);
        float raised = fabsf(from[i]) + 0.5f;
        memcpy(&small, &raised, sizeof small);
        int32_t size = bits & INT32_MAX, capped = SF_MIN(size, TOO_LARGE);
        int32_t normal = (capped - 0x38000000 + 0xfff + (capped >> 13 & 1)) >> 13;
        int32_t is_small = -(size < LEAST_NORMAL), is_nan = -(size > 0x7f800000);
        to[i] = (uint16_t)(((small - HALF) & is_small) | (normal & ~is_small) | (is_nan & 0x200) |
                           (bits >> 16 & 0x8000));
    }
}
