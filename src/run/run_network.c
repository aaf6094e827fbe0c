/* Running a network: each layer that each band of each tile of each pass needs. */
#include <string.h>

#include "base/text.h"
#include "plan/tiling.h"
#include "run/turns.h"

#define LONGEST_SILENCE 0.04 /* seconds without a report, within a tile */

typedef struct tile_run {
    sfumo_device *device;
    const sf_tiling *tiling;
    const sfumo_run_options *options;
    const sfumo_tensor *inputs;
    sfumo_tensor input, output, scratch; /* the first two are those of the cell */
    const sf_pass *pass;
    sf_bounds tile;
} tile_run;

/* Narrows a patch whose memory starts at `corner` to `box`. */
static sf_patch cut_to(sf_patch patch, const int corner[SF_AXES], const sf_bounds *box) {
    for (int axis = 0; axis < SF_AXES; axis++) {
        patch.from[axis] = box->from[axis];
        patch.size[axis] = box->size[axis];
        patch.offset += (box->from[axis] - corner[axis]) * patch.stride[axis];
    }
    return patch;
}

static sf_patch of_tensor(const sfumo_tensor *tensor) {
    sf_patch patch = {tensor->data, tensor->offset, tensor->type};
    for (int axis = 0; axis < SF_AXES; axis++) {
        patch.size[axis] = (int)tensor->shape[axis];
        patch.stride[axis] = tensor->strides[axis];
    }
    return patch;
}

/* `box` of the operand, in the buffer of its layer. */
static sf_patch of_features(const tile_run *run, const sf_operand *operand, const sf_bounds *box) {
    const sf_tiling *tiling = run->tiling;
    const sf_home *home = &tiling->homes[operand->layer];
    const sf_buffer *buffer = &run->pass->buffers[home->layer];
    const sfumo_tensor *memory = &run->scratch;
    sf_patch patch = {memory->data, memory->offset + buffer->offset, tiling->type};
    sf_lay_out_features(tiling, buffer->size, patch.stride);
    bool whole = tiling->network.layers[operand->layer].kind == SF_MEAN;
    int corner[SF_AXES];
    for (int axis = 0; axis < SF_AXES; axis++)
        corner[axis] = (whole ? 0 : tiling->held[home->layer].from[axis]) - operand->box.from[axis];
    corner[SF_C] = -(home->channel + operand->box.from[SF_C]) / tiling->block;
    return cut_to(patch, corner, box);
}

static sf_layer_launch launch_of(const tile_run *run, int index, const sf_bounds *box) {
    const sf_tiling *tiling = run->tiling;
    const sf_layer *layer = &tiling->network.layers[index];
    sf_layer_launch launch = {.scratch = run->scratch};
    launch.out = layer->stores ? cut_to(of_tensor(&run->output), (int[SF_AXES]){0}, box)
                               : of_features(run, &(sf_operand){index}, box);
    if (layer->loads)
        launch.in[0] = of_tensor(layer->load.input ? &run->inputs[layer->load.input] : &run->input);
    for (int k = layer->loads; k < layer->operand_count; k++) {
        sf_bounds needed = sf_operand_box(tiling, run->pass, &run->tile, index, box, k);
        launch.in[k] = of_features(run, &layer->in[k], &needed);
    }
    if (layer->kind == SF_MEAN)
        launch.in[1] = (sf_patch){launch.scratch.data, launch.scratch.offset + tiling->sums_offset};
    launch.scratch.offset += tiling->scratch_offset;
    return launch;
}

static double bytes_of(const sf_patch *patch) {
    return (double)sf_volume(patch->size) * sf_size_of(patch->type);
}

static sfumo_status launch_step(const tile_run *run, const sf_step *step, sf_layer_launch launch) {
    sfumo_device *device = run->device;
    device->counts.launches++;
    if (!run->options->profile)
        return device->backend->launch_layer(device, step, &launch);

    char label[128], name[sizeof label + sizeof step->name + 4];
    sf_label_step(step, label, sizeof label);
    sf_format(name, sizeof name, "%s: %s", label, step->name);
    double on_device = 0;
    launch.seconds = &on_device;
    sfumo_event event = {name, device->id, .start = sf_now()};
    SF_TRY(device->backend->launch_layer(device, step, &launch));
    event.seconds = sf_has_own_memory(device) ? on_device : sf_now() - event.start;
    event.bytes = bytes_of(&launch.out);
    for (int k = step->layer->loads; k < step->layer->operand_count; k++)
        if (!k || memcmp(&step->layer->in[k], step->layer->in, sizeof(sf_operand)) != 0)
            event.bytes += bytes_of(&launch.in[k]);
    event.flops = sf_layer_flops(step->layer, launch.out.size);
    run->options->profile(run->options->user, &event);
    return SFUMO_OK;
}

/* The rows from `first` to before `end` of a layer's box in the tile. */
static sf_bounds rows_of(const tile_run *run, int index, int first, int end) {
    sf_bounds box = run->tiling->boxes[index];
    end = SF_MIN(end, box.from[SF_Y] + box.size[SF_Y]);
    box.from[SF_Y] = SF_MAX(first, box.from[SF_Y]);
    box.size[SF_Y] = end - box.from[SF_Y];
    return box;
}

/* Puts aside, or fetches, the rows that a layer has before a band. */
static sfumo_status move_kept(const tile_run *run, int index, const sf_band_rows *rows,
                              bool puts_aside) {
    const sf_tiling *tiling = run->tiling;
    const sf_buffer *buffers = run->pass->buffers;
    sf_bounds box = rows_of(run, index, rows->kept, rows->first);
    if (box.size[SF_Y] <= 0)
        return SFUMO_OK;
    sf_patch held = of_features(run, &(sf_operand){index}, &box), aside = held;
    aside.offset = run->scratch.offset + buffers[index].kept_offset;
    sf_lay_out_features(tiling, box.size, aside.stride);
    sf_layer_launch launch = {.scratch = run->scratch};
    launch.in[0] = puts_aside ? held : aside;
    launch.out = puts_aside ? aside : held;
    for (int i = 0; i < 2; i++) { /* to the mover, each few planes are an image */
        sf_patch *patch = i ? &launch.out : launch.in;
        patch->size[SF_N] = (int)sf_ceil_div(box.size[SF_C], tiling->multiple);
        patch->size[SF_C] = tiling->multiple;
        patch->stride[SF_N] = patch->stride[SF_C] * (tiling->multiple / tiling->block);
    }
    launch.in[1] = launch.in[0];
    return launch_step(run, tiling->mover, launch);
}

static sfumo_status run_layer(const tile_run *run, int index, int band) {
    const sf_tiling *tiling = run->tiling;
    const sf_step *step = &tiling->steps[index];
    if (!tiling->band_count)
        return launch_step(run, step, launch_of(run, index, &tiling->boxes[index]));
    const sf_band_rows *rows = &tiling->bands[(ptrdiff_t)band * tiling->network.count + index];
    sf_bounds box = rows_of(run, index, rows->first, rows->end);
    SF_TRY(move_kept(run, index, rows, false));
    if (box.size[SF_Y] > 0)
        SF_TRY(launch_step(run, step, launch_of(run, index, &box)));
    return band + 1 < tiling->band_count ? move_kept(run, index, rows + tiling->network.count, true)
                                         : SFUMO_OK;
}

/* The tile's progress runs from `done` over `share`. */
static sfumo_status run_tile(const tile_run *run, double done, double share) {
    const sf_tiling *tiling = run->tiling;
    const int layers = run->pass->target + 1, bands = SF_MAX(tiling->band_count, 1);
    double reported = sf_now();
    sf_find_boxes(tiling, run->pass, &run->tile);
    for (int at = 0; at < bands * layers; at++) {
        int index = at % layers;
        if (tiling->band_count && !index)
            sf_enter_band(tiling, at / layers);
        if (!tiling->boxes[index].size[SF_N] || tiling->homes[index].is_idle)
            continue;
        if (sf_now() - reported > LONGEST_SILENCE) {
            SF_TRY(
                sf_report_progress(run->device, run->options, done + share * at / bands / layers));
            reported = sf_now();
        }
        SF_TRY(run_layer(run, index, at / layers));
    }
    return SFUMO_OK;
}

static sfumo_status run_passes(tile_run run, double done, double share) {
    const sf_tiling *tiling = run.tiling;
    int passes = tiling->pass_count - tiling->first_pass;
    for (int pass = 0; pass < passes; pass++) {
        run.pass = &tiling->passes[tiling->first_pass + pass];
        for (int64_t n = 0, count = sf_tile_count(tiling, run.pass); n < count; n++) {
            double each = share / passes / (double)count,
                   before = done + each * (double)(pass * count + n);
            if (n || pass)
                SF_TRY(sf_report_progress(run.device, run.options, before));
            run.tile = sf_tile_at(tiling, run.pass, n);
            SF_TRY(run_tile(&run, before, each));
        }
    }
    return SFUMO_OK;
}

static sfumo_tensor cell_of(sfumo_tensor tensor, const sf_network *network, int cell) {
    for (int axis = SF_X; axis >= SF_Y; cell /= sf_cells_along(network, axis--)) {
        tensor.shape[axis] /= sf_cells_along(network, axis);
        tensor.offset +=
            cell % sf_cells_along(network, axis) * tensor.shape[axis] * tensor.strides[axis];
    }
    return tensor;
}

sfumo_status sf_run_network(sfumo_device *device, const sf_step *step, const sf_launch *launch,
                            const sfumo_run_options *options, double done, double share) {
    const sf_network *network = &step->tiling->network;
    share /= sf_cell_count(network);
    for (int cell = 0; cell < sf_cell_count(network); cell++) {
        tile_run run = {device,
                        step->tiling,
                        options,
                        launch->inputs,
                        cell_of(launch->input, network, cell),
                        cell_of(launch->output, network, cell),
                        launch->scratch};
        SF_TRY(cell ? sf_report_progress(device, options, done + share * cell) : SFUMO_OK);
        SF_TRY(run_passes(run, done + share * cell, share));
    }
    return SFUMO_OK;
}
