/* The size and place of each buffer for one way to cut a network, and what that way costs. */
#include <stdlib.h>
#include <string.h>

#include "plan/tiling.h"

enum { MAX_BATCH_CUTS = 1 << 16, COUNTED_TILES = 61 };

/* Kernels count the bytes of one plane of one image in an int. */
#define MAX_PLANE_BYTES INT32_MAX

/* The flops that take as long as writing a byte: on tensor cores, and elsewhere. */
#define HALF_FLOPS_PER_BYTE 300
#define FLOPS_PER_BYTE 50

/* A CPU multiplies so much faster in bf16, which makes all else dearer. */
#define BF16_GAIN 4

/* What a launch is worth. A CPU's threads wait for each other, and each fetches all the weights,
 * which takes as long as computing some pixels. */
#define WAITING_FLOPS 2e6
#define FETCHING_PIXELS 200
#define GPU_LAUNCH_BYTES 5e6

/* A CPU computes a convolution in patches, which reach about so far past the edges of a box. */
#define RAGGED_PIXELS 4

typedef struct layout {
    sf_tiling *tiling;
    sf_cut *cut;
    bool is_final;
    sf_slot *slots;
    int64_t *moved; /* rows of each layer, in bands */
} layout;

static double gain_of(const sf_tiling *tiling) {
    return tiling->in_bf16 ? BF16_GAIN : 1;
}

static double flops_per_byte(const sf_tiling *tiling) {
    return tiling->type == SFUMO_F16 ? HALF_FLOPS_PER_BYTE : FLOPS_PER_BYTE * gain_of(tiling);
}

static double effort_of_writing(const sf_tiling *tiling, const int size[SF_AXES]) {
    int64_t stride[SF_AXES];
    return (double)sf_lay_out_features(tiling, size, stride) * flops_per_byte(tiling);
}

/* Of a launch that does so many flops for each pixel. */
static double effort_of_launching(const sf_tiling *tiling, double flops) {
    int threads = tiling->device->options.threads;
    if (sf_has_own_memory(tiling->device))
        return GPU_LAUNCH_BYTES * flops_per_byte(tiling);
    return (threads - 1) * WAITING_FLOPS * gain_of(tiling) + threads * FETCHING_PIXELS * flops;
}

/* The share of a layer's flops that is lost in that way. */
static double raggedness(const sf_tiling *tiling, const sf_layer *layer, const int size[SF_AXES]) {
    if (sf_has_own_memory(tiling->device) || layer->kind != SF_CONV || sf_taps(layer) == 1)
        return 0;
    return (double)RAGGED_PIXELS / size[SF_Y] + (double)RAGGED_PIXELS / size[SF_X];
}

/* Adds the cost of `times` tiles like the current one. */
static void add_cost(const layout *layout, double times) {
    const sf_tiling *tiling = layout->tiling;
    double bands = layout->cut->band_height
                       ? (double)sf_ceil_div(tiling->input_size[SF_Y], layout->cut->band_height) + 1
                       : 1;
    for (int i = 0; i < tiling->network.count; i++) {
        sf_bounds box = tiling->boxes[i];
        if (!box.size[SF_N] || tiling->homes[i].is_idle)
            continue;
        const sf_layer *layer = &tiling->network.layers[i];
        double flops = sf_layer_flops(layer, box.size);
        double rows = box.size[SF_Y] + (double)layout->moved[i];
        double launches =
            effort_of_launching(tiling, sf_layer_flops(layer, (int[]){1, box.size[SF_C], 1, 1}) *
                                            (layer->kind == SF_CONV));
        launches += layout->moved[i] ? 2 * effort_of_launching(tiling, 0) : 0;
        const double computed = flops * (1 + raggedness(tiling, layer, box.size));
        box.size[SF_Y] = 1;
        layout->cut->flops += times * flops;
        layout->cut->effort +=
            times * (computed + rows * effort_of_writing(tiling, box.size) + bands * launches);
    }
}

static void hold_tile(const sf_tiling *tiling, const sf_pass *pass, sf_bounds tile) {
    sf_find_boxes(tiling, pass, &tile);
    for (int i = 0; i < tiling->network.count; i++)
        for (int axis = 0; axis < SF_AXES; axis++)
            pass->buffers[i].size[axis] =
                SF_MAX(pass->buffers[i].size[axis], tiling->held[i].size[axis]);
}

static sf_bounds middle_tile(const sf_tiling *tiling, const sf_pass *pass) {
    int at[SF_AXES];
    for (int axis = 0; axis < SF_AXES; axis++)
        at[axis] = (pass->cuts[axis] - 1) / 2;
    return sf_tile_in_grid(tiling, pass, at);
}

/* A box's length depends on the tile's place along one axis only, so a diagonal meets them all.
 * Along an axis whose tiles are used up it goes on with one position, which is quicker to follow.
 */
static void size_buffers(const layout *layout, const sf_pass *pass) {
    const sf_tiling *tiling = layout->tiling;
    memset(pass->buffers, 0, (size_t)tiling->network.count * sizeof *pass->buffers);
    if (tiling->windows && pass == sf_last_pass(tiling)) {
        for (int i = 0; i < tiling->window_count; i++)
            hold_tile(tiling, pass, sf_tile_at(tiling, pass, i));
        return;
    }
    int steps = SF_MAX(pass->cuts[SF_N], SF_MAX(pass->cuts[SF_Y], pass->cuts[SF_X])), at[SF_AXES];
    for (int step = 0; step < (layout->is_final ? steps : 1); step++) {
        for (int axis = 0; axis < SF_AXES; axis++)
            at[axis] = SF_MIN(step, pass->cuts[axis] - 1);
        sf_bounds tile = sf_tile_in_grid(tiling, pass, at);
        for (int axis = 0; axis < SF_AXES; axis++)
            tile.size[axis] = step < pass->cuts[axis] ? tile.size[axis] : 1;
        hold_tile(tiling, pass, tile);
    }
    if (!layout->is_final && steps > 2)
        hold_tile(tiling, pass, middle_tile(tiling, pass));
}

/* Every tile runs the same layers. */
static void find_lifetimes(const sf_tiling *tiling, const sf_pass *pass) {
    for (int i = pass->target; i >= 0; i--) {
        const sf_layer *layer = &tiling->network.layers[i];
        if (!tiling->boxes[i].size[SF_N])
            continue;
        pass->buffers[tiling->homes[i].layer].first_writer = i;
        for (int k = layer->loads; k < layer->operand_count; k++) {
            sf_buffer *read = &pass->buffers[tiling->homes[layer->in[k].layer].layer];
            read->last_reader = SF_MAX(read->last_reader, i);
        }
    }
}

/* Of many tiles, some that are spread over rows and columns stand for all. */
static void count_cost(const layout *layout, const sf_pass *pass) {
    const sf_tiling *tiling = layout->tiling;
    int64_t tiles = sf_tile_count(tiling, pass);
    int counted = (int)SF_MIN(tiles, layout->is_final ? COUNTED_TILES : 1);
    for (int i = 0; i < counted; i++) {
        sf_bounds tile = layout->is_final || tiling->windows
                             ? sf_tile_at(tiling, pass, (2 * i + 1) * tiles / counted / 2)
                             : middle_tile(tiling, pass);
        sf_find_boxes(tiling, pass, &tile);
        add_cost(layout, (double)tiles / counted);
    }
}

/* Means come first in memory, whole and at the same place in every pass. Returns their top. */
static int64_t place_means(sf_tiling *tiling) {
    int64_t top = 0, sums = 0, stride[SF_AXES];
    for (int p = 0; p < tiling->pass_count - 1; p++) {
        int mean = tiling->passes[p].target;
        const int *size = tiling->network.layers[mean].size;
        for (sf_pass *pass = tiling->passes + tiling->first_pass; pass <= sf_last_pass(tiling);
             pass++) {
            sums = SF_MAX(sums, pass->buffers[mean].size[SF_N] * SF_MEAN_BYTES *
                                    sf_round_up(size[SF_C], tiling->multiple));
            memcpy(pass->buffers[mean].size, size, sizeof pass->buffers->size);
            pass->buffers[mean].offset = top;
        }
        top += sf_slot_size(sf_lay_out_features(tiling, size, stride));
    }
    tiling->sums_offset = top;
    return top + sf_slot_size(sums);
}

/* Kept rows outlast the bands, so they share nothing. Returns their bytes. */
static int64_t place_kept_rows(const sf_tiling *tiling, int64_t base) {
    sf_buffer *buffers = sf_last_pass(tiling)->buffers;
    int64_t top = base, stride[SF_AXES];
    for (int i = 0; i < tiling->network.count; i++) {
        const int size[] = {1, tiling->network.layers[i].size[SF_C], buffers[i].kept_rows,
                            buffers[tiling->homes[i].layer].size[SF_X]};
        buffers[i].kept_offset = top;
        top += sf_round_up(sf_lay_out_features(tiling, size, stride), 256);
    }
    return top - base;
}

/* Returns the top. */
static int64_t place_buffers(const layout *layout, const sf_pass *pass, int64_t base) {
    const sf_tiling *tiling = layout->tiling;
    int count = 0;
    for (int i = 0; i < tiling->network.count; i++) {
        const sf_layer *layer = &tiling->network.layers[i];
        sf_buffer *buffer = &pass->buffers[i];
        int64_t stride[SF_AXES], bytes = sf_lay_out_features(tiling, buffer->size, stride);
        if (!bytes || layer->stores || layer->kind == SF_MEAN)
            continue;
        if (stride[SF_C] > MAX_PLANE_BYTES)
            return SF_TOO_LARGE;
        layout->slots[count++] = (sf_slot){&buffer->offset, sf_slot_size(bytes),
                                           buffer->first_writer, buffer->last_reader};
    }
    return sf_place_slots(layout->slots, count, base);
}

static sfumo_status add_bands(const layout *layout) {
    sf_tiling *tiling = layout->tiling;
    if (!layout->is_final)
        return sf_schedule_bands(tiling, NULL, &layout->cut->band_count, layout->moved);
    tiling->band_count = layout->cut->band_count;
    tiling->bands = sf_heap_new(tiling->heap, (size_t)tiling->band_count,
                                (size_t)tiling->network.count * sizeof *tiling->bands);
    if (!tiling->bands)
        return SF_OUT_OF_MEMORY();
    SF_TRY(sf_schedule_bands(tiling, tiling->bands, &tiling->band_count, layout->moved));
    return sf_prepare_mover(tiling);
}

static int share_of(const sf_tiling *tiling, int axis, int length, int cuts) {
    int64_t input = tiling->input_size[axis], share = sf_ceil_div(input, cuts);
    if (axis < SF_Y || tiling->period == 1 || share < tiling->period)
        return (int)sf_ceil_div(length, cuts);
    return (int)SF_MIN(sf_ceil_div(sf_round_up(share, tiling->period) * length, input), length);
}

static sfumo_status lay_out(const layout *layout) {
    sf_tiling *tiling = layout->tiling;
    sf_cut *cut = layout->cut;
    tiling->is_whole =
        cut->cuts[SF_Y] == 1 && cut->cuts[SF_X] == 1 && !cut->band_height && !tiling->windows;
    tiling->first_pass = tiling->is_whole ? tiling->pass_count - 1 : 0;
    tiling->band_height = cut->band_height;
    tiling->band_count = 0;
    sf_pass *first = tiling->passes + tiling->first_pass;
    for (sf_pass *pass = first; pass <= sf_last_pass(tiling); pass++) {
        for (int axis = 0; axis < SF_AXES; axis++) {
            int length = sf_tiled_size(tiling, pass)[axis];
            bool singly =
                axis == SF_N && !tiling->is_whole; /* a mean's parts must follow each other */
            pass->side[axis] = singly ? 1 : share_of(tiling, axis, length, cut->cuts[axis]);
            pass->cuts[axis] = (int)sf_ceil_div(length, pass->side[axis]);
        }
        if (pass->cuts[SF_N] > MAX_BATCH_CUTS)
            return SFUMO_OK;
        size_buffers(layout, pass);
        find_lifetimes(tiling, pass);
        SF_TRY(cut->band_height ? add_bands(layout) : SFUMO_OK);
        if (cut->band_height && !cut->band_count)
            return SFUMO_OK;
        count_cost(layout, pass);
    }
    int64_t base = place_means(tiling), top = 0, scratch = 0;
    base += cut->kept_bytes = place_kept_rows(tiling, base);
    for (const sf_pass *pass = first; pass <= sf_last_pass(tiling); pass++) {
        int64_t reached = place_buffers(layout, pass, base);
        top = SF_MAX(top, reached);
    }
    for (int i = 0; i < tiling->network.count; i++)
        scratch = SF_MAX(scratch, tiling->steps[i].scratch);
    tiling->scratch_offset = top;
    cut->bytes = SF_MIN(top + scratch, SF_TOO_LARGE);
    return SFUMO_OK;
}

sfumo_status sf_lay_out_cut(sf_tiling *tiling, sf_cut *cut, bool is_final) {
    size_t count = (size_t)tiling->network.count;
    layout layout = {tiling, cut, is_final, calloc(count, sizeof(sf_slot)),
                     calloc(count, sizeof(int64_t))};
    cut->bytes = SF_TOO_LARGE;
    cut->kept_bytes = 0;
    cut->flops = cut->effort = 0;
    sfumo_status status = layout.slots && layout.moved ? lay_out(&layout) : SF_OUT_OF_MEMORY();
    tiling->bytes = cut->bytes;
    free(layout.slots);
    free(layout.moved);
    return status;
}
