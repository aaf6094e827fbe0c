/* A convolution of a map whose pixels were repeated. Neighbouring taps then read the same pixel, so
 * each phase of the result is a smaller convolution of the map itself, with their weights added up.
 * Twice the size and 3x3 taps become 2x2. */
#include "plan/fusion.h"

enum { MAX_REPEAT = 4 }; /* as each phase has its own weights */

/* The tap of a phase that reads the pixel which tap `t` of `slide` did. */
static int64_t tap_of_phase(const sf_slide *slide, int repeat, int phase, int t) {
    return (sf_round_up(slide->taps - 1, repeat) + phase - (slide->taps - 1 - t)) / repeat;
}

/* `to` is [output][phase][input][row][column]. */
static void add_up_taps(const sf_layer *conv, const sf_layer *merged, int repeat, float *to) {
    const sf_slide *down = &conv->slide[SF_Y], *across = &conv->slide[SF_X];
    const int64_t *strides = conv->weights.strides;
    const int inputs = sf_inputs(conv) / conv->weights.groups, taps = sf_taps(merged);
    for (int64_t sum = 0; sum < merged->weights.outputs; sum++) {
        const int phase = (int)(sum % sf_phases(merged));
        const float *from = conv->weights.data + sum / sf_phases(merged) * strides[SF_N];
        for (int y = 0; y < down->taps; y++) {
            for (int x = 0; x < across->taps; x++) {
                int64_t tap =
                    tap_of_phase(down, repeat, phase / repeat, y) * merged->slide[SF_X].taps +
                    tap_of_phase(across, repeat, phase % repeat, x);
                for (int i = 0; i < inputs; i++)
                    to[(sum * inputs + i) * taps + tap] +=
                        from[i * strides[SF_C] + y * strides[SF_Y] + x * strides[SF_X]];
            }
        }
    }
}

static const float *for_each_phase(sf_fusion *fusion, const sf_layer *merged, const float *terms) {
    int count = merged->weights.outputs;
    float *made = terms ? sf_fusion_new(fusion, (size_t)count, sizeof *made) : NULL;
    for (int i = 0; made && i < count; i++)
        made[i] = terms[i / sf_phases(merged)];
    return made;
}

bool sf_fuse_enlargement(sf_fusion *fusion, const sf_layer *conv, sf_layer *merged) {
    const sf_layer *source = sf_sole_source(fusion, conv->in);
    const int repeat = source ? sf_repetition_of(source) : 0;
    if (repeat < 2 || repeat > MAX_REPEAT || !conv->weights.data || conv->weights.transposed ||
        sf_phases(conv) > 1 || conv->formula.count)
        return false;
    *merged = *conv;
    merged->in[0] = *source->in;
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        const sf_slide *slide = &conv->slide[axis];
        if (slide->stride > 1 || slide->dilation > 1 || slide->pad >= slide->taps ||
            source->size[axis] != repeat * source->in->box.size[axis])
            return false;
        int taps = 1 + (int)sf_ceil_div(slide->taps - 1, repeat);
        merged->slide[axis] = (sf_slide){taps, 1, 1, taps - 1};
        merged->shuffle.factor[axis] = repeat;
        merged->shuffle.crop[axis] += slide->taps - 1 - slide->pad;
    }
    const int64_t inputs = sf_inputs(conv) / conv->weights.groups, taps = sf_taps(merged);
    merged->shuffle.phase_step = 1;
    merged->shuffle.channel_step = sf_phases(merged);
    merged->weights.outputs *= sf_phases(merged);
    merged->map = (sf_map){for_each_phase(fusion, merged, conv->map.scale),
                           for_each_phase(fusion, merged, conv->map.offset)};
    float *weights =
        sf_fusion_new(fusion, (size_t)(merged->weights.outputs * inputs * taps), sizeof *weights);
    if (!weights)
        return false;
    add_up_taps(conv, merged, repeat, weights);
    merged->weights = (sf_weights){weights,
                                   {inputs * taps, taps, merged->slide[SF_X].taps, 1},
                                   merged->weights.outputs,
                                   conv->weights.groups,
                                   sf_hash(conv->weights.digest, conv->slide, sizeof conv->slide)};
    return true;
}
