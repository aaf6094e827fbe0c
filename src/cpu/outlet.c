#include "cpu/outlet.h"

sfumo_status sf_prepare_outlets(const sf_cpu *cpu, const sf_step *step, sf_heap *heap,
                                sf_conv *conv) {
    const sf_layer *layer = step->layer;
    const int lanes = cpu->kernels->lanes;
    *conv = (sf_conv){layer, .lanes = lanes, .pitch = sf_pitch(layer, lanes)};
    conv->is_plain =
        layer->map.curve <= SF_LEAKY && sf_phases(layer) == 1 && !layer->repeat && !layer->stores;
    conv->planes = (int)sf_ceil_div((int64_t)sf_phases(layer) * conv->pitch, lanes);
    conv->in_planes = (int)sf_ceil_div(sf_inputs(layer), lanes);
    conv->outlets = sf_heap_new(heap, (size_t)conv->planes, sizeof *conv->outlets);
    float *terms = sf_heap_new(heap, (size_t)conv->planes * 2 * lanes, sizeof *terms);
    if (!conv->outlets || !terms)
        return SF_OUT_OF_MEMORY();
    for (int plane = 0; plane < conv->planes; plane++, terms += 2 * (ptrdiff_t)lanes) {
        conv->outlets[plane] = (sf_outlet){terms, terms + lanes};
        for (int lane = 0, sum = plane * lanes; lane < lanes; lane++, sum++) {
            terms[lane] = sf_term_of_sum(layer, layer->map.offset, conv->pitch, sum);
            terms[lanes + lane] = sf_term_of_sum(layer, layer->map.slope, conv->pitch, sum);
        }
    }
    return SFUMO_OK;
}

/* The positions whose outputs, from phase `low` to phase `high`, all lie inside along an axis. */
static void find_inside(const sf_conv *conv, int axis, int low, int high, int *first, int *end) {
    int start = (axis == SF_Y ? conv->down : conv->across).first_output,
        factor = conv->layer->shuffle.factor[axis];
    *first = start + low < 0;
    *end = (int)sf_ceil_div(SF_MAX(conv->launch->out.size[axis] - start - high, 0), factor);
}

static void aim_outlet(const sf_conv *conv, int plane) {
    const sf_layer *layer = conv->layer;
    const sf_patch *out = &conv->launch->out, *other = &conv->launch->in[1];
    const int lanes = conv->lanes, *factor = layer->shuffle.factor;
    sf_outlet *outlet = &conv->outlets[plane];
    outlet->lanes =
        layer->stores ? SF_MIN(sf_phases(layer) * conv->pitch - plane * lanes, lanes) : 1;
    for (int lane = 0, sum = plane * lanes; lane < outlet->lanes; lane++, sum++) {
        int c = outlet->channels[lane] = sum % conv->pitch;
        int y = outlet->phase_y[lane] = sum / conv->pitch / factor[SF_X];
        int x = outlet->phase_x[lane] = sum / conv->pitch % factor[SF_X];
        outlet->offsets[lane] =
            c * out->stride[SF_C] + y * out->stride[SF_Y] + x * out->stride[SF_X];
    }
    int y = layer->stores ? 0 : *outlet->phase_y, x = layer->stores ? 0 : *outlet->phase_x;
    int channel_plane = layer->stores ? 0 : *outlet->channels / lanes;
    find_inside(conv, SF_Y, y, layer->stores ? factor[SF_Y] - 1 : y, &outlet->first_y,
                &outlet->end_y);
    find_inside(conv, SF_X, x, layer->stores ? factor[SF_X] - 1 : x, &outlet->first_x,
                &outlet->end_x);
    bool shares_residual =
        layer->size[SF_C] <= lanes && (layer->repeat > 1 || sf_phases(layer) == 1);
    if (layer->stores && (out->type != SFUMO_U8 || (layer->repeat && !shares_residual)))
        outlet->end_y = 0;

    y += conv->down.first_output, x += conv->across.first_output;
    outlet->out = sf_patch_at(out, 0, channel_plane, y, x);
    if (layer->repeat)
        outlet->residual = sf_patch_at(other, 0, channel_plane, layer->repeat > 1 ? 0 : y,
                                       layer->repeat > 1 ? 0 : x);
    for (int i = 0; i < 3; i++) {
        int axis = i ? SF_C + i : SF_N;
        outlet->steps[i] = out->stride[axis] * factor[axis];
        outlet->residual_steps[i] = other->stride[axis] * (layer->repeat > 1 ? 1 : factor[axis]);
    }
}

void sf_aim_outlets(sf_conv *conv, const sf_layer_launch *launch, atomic_bool *stored_nan) {
    conv->launch = launch;
    conv->stored_nan = stored_nan;
    conv->down = sf_sweep_along(conv->layer, launch, SF_Y);
    conv->across = sf_sweep_along(conv->layer, launch, SF_X);
    for (int plane = 0; plane < conv->planes; plane++)
        aim_outlet(conv, plane);
}
