/* Preparing a network's layers for a device. */
#include "plan/tiling.h"

#include "base/text.h"
#include "ir/reach.h"
#include "plan/groups.h"

static bool uses_half(const sfumo_device *device, const sf_network *network) {
    sfumo_precision precision = device->options.precision;
    return device->has_half && !network->needs_single &&
           (precision ? precision == SFUMO_FP16 : network->prefers_half);
}

static sfumo_status make_passes(sf_tiling *tiling, sf_heap *heap) {
    int count = tiling->network.count;
    for (int i = 0; i < count; i++) {
        if (tiling->network.layers[i].kind != SF_MEAN && i < count - 1)
            continue;
        sf_buffer *buffers = sf_heap_new(heap, (size_t)count, sizeof *buffers);
        sf_pass *passes = sf_heap_grow(heap, tiling->passes, tiling->pass_count, sizeof *passes);
        if (!buffers || !passes)
            return SF_OUT_OF_MEMORY();
        tiling->passes = passes;
        passes[tiling->pass_count++] = (sf_pass){i, .buffers = buffers};
    }
    return SFUMO_OK;
}

sfumo_status sf_prepare_network(sfumo_device *device, sf_step *step, sf_heap *heap) {
    sf_tiling *tiling = step->tiling = sf_heap_new(heap, 1, sizeof *tiling);
    if (!tiling)
        return SF_OUT_OF_MEMORY();
    sf_network network = step->nodes->network;
    SF_TRY(sf_prune(&network, heap));
    if (!device->skips_zeros)
        SF_TRY(sf_split_groups(&network, heap));
    if (!device->runs_plain_layers)
        SF_TRY(sf_fuse_layers(&network, heap, device->fuses_loads));
    bool half = uses_half(device, &network);
    *tiling = (sf_tiling){device,
                          heap,
                          network,
                          .type = half ? SFUMO_F16 : SFUMO_F32,
                          .block = device->feature_block,
                          .multiple = device->feature_block * (half ? 2 : 1)};
    tiling->in_bf16 = device->has_bf16 && device->options.precision == SFUMO_BF16;
    sfumo_status found = sf_defer_gates(tiling, heap);
    found = found ? found : sf_find_homes(tiling, !device->runs_plain_layers, heap);
    found = found ? found : sf_form_cascades(tiling, heap);
    network = tiling->network;
    sf_step *steps = tiling->steps = sf_heap_new(heap, (size_t)network.count + 1, sizeof *steps);
    tiling->boxes = sf_heap_new(heap, 2 * (size_t)network.count, sizeof *tiling->boxes);
    if (found || !steps || !tiling->boxes) {
        tiling->network.count = 0;
        return found ? found : SF_OUT_OF_MEMORY();
    }
    tiling->period = sf_window_period(&network, 1);
    tiling->mover = &steps[network.count];
    tiling->held = tiling->boxes + network.count;
    for (int axis = 0; axis < SF_AXES; axis++)
        tiling->input_size[axis] =
            (int)SF_MAX(step->nodes->input->tensor.shape[axis] / sf_cells_along(&network, axis), 1);
    sf_format(step->name, sizeof step->name, "network_%s",
              tiling->in_bf16 ? "bf16" : sf_types[tiling->type].name);
    for (int i = 0; i < network.count; i++) {
        steps[i] = (sf_step){step->nodes, 1, .layer = &network.layers[i], .tiling = tiling};
        if (tiling->homes[i].is_idle) {
            sf_format(steps[i].name, sizeof steps[i].name, "in place");
            continue;
        }
        sfumo_status status = device->backend->prepare_layer(device, &steps[i], heap);
        if (status)
            return SF_BLAME(status, "%s", network.layers[i].name);
    }
    return make_passes(tiling, heap);
}

sfumo_status sf_prepare_mover(sf_tiling *tiling) {
    if (tiling->mover->layer)
        return SFUMO_OK;
    sf_bounds any = {.size = {SF_MAX_LENGTH, tiling->multiple, SF_MAX_LENGTH, SF_MAX_LENGTH}};
    sf_layer copy = sf_copying_layer("kept rows", (sf_operand){0, any});
    const sf_layer *layer = sf_heap_copy(tiling->heap, &copy, sizeof copy);
    if (!layer)
        return SF_OUT_OF_MEMORY();
    sf_step step = {tiling->steps->nodes, 1, .layer = layer, .tiling = tiling};
    SF_TRY(tiling->device->backend->prepare_layer(tiling->device, &step, tiling->heap));
    *tiling->mover = step;
    return SFUMO_OK;
}

int64_t sf_lay_out_features(const sf_tiling *tiling, const int size[SF_AXES],
                            int64_t stride[SF_AXES]) {
    stride[SF_X] = (int64_t)tiling->block * sf_size_of(tiling->type);
    stride[SF_Y] = stride[SF_X] * size[SF_X];
    stride[SF_C] = stride[SF_Y] * size[SF_Y];
    stride[SF_N] = stride[SF_C] * (sf_round_up(size[SF_C], tiling->multiple) / tiling->block);
    return stride[SF_N] * size[SF_N];
}
