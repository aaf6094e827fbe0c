#include "plan/tiling.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "plan/slots.h"

#define TOLERABLE_REPETITION 1.25 /* of the arithmetic, before larger tiles are tried */
#define WORTHWHILE_SAVING 0.9

enum {
    MIN_TILE = 8,
    MAX_TILE = 8192, /* input pixels */
    MAX_BATCH_CUTS = 1 << 16,
};

/* Kernels count the bytes of one plane of one image in an int. */
#define MAX_PLANE_BYTES INT32_MAX
#define TOO_LARGE (INT64_MAX / 4)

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
    if (!device->runs_plain_layers)
        SF_TRY(sf_fuse_layers(&network, heap, device->fuses_loads));
    bool half = uses_half(device, &network);
    *tiling =
        (sf_tiling){network, .type = half ? SFUMO_F16 : SFUMO_F32, .block = device->feature_block,
                    .multiple = device->feature_block * (half ? 2 : 1)};
    sfumo_status found = sf_find_homes(tiling, !device->runs_plain_layers, heap);
    network = tiling->network;
    sf_step *steps = tiling->steps = sf_heap_new(heap, (size_t)network.count, sizeof *steps);
    tiling->boxes = sf_heap_new(heap, 2 * (size_t)network.count, sizeof *tiling->boxes);
    if (found || !steps || !tiling->boxes) {
        tiling->network.count = 0;
        return found ? found : SF_OUT_OF_MEMORY();
    }
    tiling->held = tiling->boxes + network.count;
    for (int axis = 0; axis < SF_AXES; axis++)
        tiling->input_size[axis] = (int)SF_MAX(step->nodes->input->tensor.shape[axis], 1);
    sf_format(step->name, sizeof step->name, "network_%s", sf_types[tiling->type].name);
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

int64_t sf_lay_out_features(const sf_tiling *tiling, const int size[SF_AXES],
                            int64_t stride[SF_AXES]) {
    stride[SF_X] = (int64_t)tiling->block * sf_size_of(tiling->type);
    stride[SF_Y] = stride[SF_X] * size[SF_X];
    stride[SF_C] = stride[SF_Y] * size[SF_Y];
    stride[SF_N] = stride[SF_C] * (sf_round_up(size[SF_C], tiling->multiple) / tiling->block);
    return stride[SF_N] * size[SF_N];
}

/* ---- Which boxes a tile needs ---- */

static bool is_last(const sf_tiling *tiling, const sf_pass *pass) {
    return pass->target == tiling->network.count - 1;
}

static const int *tiled_size(const sf_tiling *tiling, const sf_pass *pass) {
    const sf_layer *target = &tiling->network.layers[pass->target];
    return is_last(tiling, pass) ? target->size : target->in->box.size;
}

static sf_bounds tile_in_grid(const sf_tiling *tiling, const sf_pass *pass, const int at[SF_AXES]) {
    sf_bounds tile;
    for (int axis = 0; axis < SF_AXES; axis++) {
        tile.from[axis] = at[axis] * pass->side[axis];
        tile.size[axis] =
            SF_MIN(pass->side[axis], tiled_size(tiling, pass)[axis] - tile.from[axis]);
    }
    return tile;
}

int64_t sf_tile_count(const sf_tiling *tiling, const sf_pass *pass) {
    return tiling->windows && is_last(tiling, pass) ? tiling->window_count : sf_volume(pass->cuts);
}

sf_bounds sf_tile_at(const sf_tiling *tiling, const sf_pass *pass, int64_t index) {
    int at[SF_AXES];
    if (tiling->windows && is_last(tiling, pass)) {
        sf_bounds window = tiling->windows[index];
        window.size[SF_C] = tiled_size(tiling, pass)[SF_C];
        return window;
    }
    sf_unravel(index, pass->cuts, at);
    return tile_in_grid(tiling, pass, at);
}

sf_bounds sf_operand_box(const sf_tiling *tiling, const sf_pass *pass, const sf_bounds *tile,
                         int layer, int operand) {
    if (layer == pass->target && !is_last(tiling, pass))
        return *tile;
    return sf_needed(&tiling->network.layers[layer], operand, &tiling->boxes[layer]);
}

static void include(sf_bounds *box, const sf_bounds *part, const int shift[SF_AXES]) {
    bool empty = !box->size[SF_N];
    for (int axis = 0; axis < SF_AXES; axis++) {
        int from = part->from[axis] + shift[axis], end = from + part->size[axis];
        if (!empty) {
            end = SF_MAX(end, box->from[axis] + box->size[axis]);
            from = SF_MIN(from, box->from[axis]);
        }
        box->from[axis] = from;
        box->size[axis] = end - from;
    }
}

void sf_find_boxes(const sf_tiling *tiling, const sf_pass *pass, const sf_bounds *tile) {
    sf_bounds *boxes = memset(tiling->boxes, 0, (size_t)pass->target * sizeof *boxes);
    bool means_are_known = tiling->first_pass < tiling->pass_count - 1;
    memset(tiling->held, 0, (size_t)tiling->network.count * sizeof *boxes);
    boxes[pass->target] = *tile;
    for (int axis = SF_Y; axis <= SF_X && !is_last(tiling, pass); axis++) {
        boxes[pass->target].from[axis] = 0;
        boxes[pass->target].size[axis] = 1;
    }
    for (int i = pass->target; i >= 0; i--) {
        const sf_layer *layer = &tiling->network.layers[i];
        if (layer->kind == SF_MEAN && means_are_known && i < pass->target)
            boxes[i] = (sf_bounds){0};
        if (!boxes[i].size[SF_N])
            continue;
        boxes[i].from[SF_C] = 0;
        boxes[i].size[SF_C] = layer->size[SF_C];
        sf_bounds *held = &tiling->held[tiling->homes[i].layer];
        include(held, &boxes[i], (int[SF_AXES]){0});
        held->size[SF_C] = tiling->network.layers[tiling->homes[i].layer].size[SF_C];
        for (int k = layer->loads; k < layer->operand_count; k++) {
            sf_bounds needed = sf_operand_box(tiling, pass, tile, i, k);
            include(&boxes[layer->in[k].layer], &needed, layer->in[k].box.from);
        }
    }
}

/* ---- Choosing the tiles ---- */

typedef struct cost {
    int64_t bytes;
    double flops;
} cost;

/* A box's length depends on the tile's place along one axis only, so a diagonal meets them all.
 * Along an axis whose tiles are used up it goes on with one position, which is quicker to follow.
 */
static void size_buffers(const sf_tiling *tiling, const sf_pass *pass) {
    bool windows = tiling->windows && is_last(tiling, pass);
    int steps = SF_MAX(pass->cuts[SF_N], SF_MAX(pass->cuts[SF_Y], pass->cuts[SF_X])), at[SF_AXES];
    memset(pass->buffers, 0, (size_t)tiling->network.count * sizeof *pass->buffers);
    for (int step = 0; step < (windows ? tiling->window_count : steps); step++) {
        for (int axis = 0; axis < SF_AXES; axis++)
            at[axis] = SF_MIN(step, pass->cuts[axis] - 1);
        sf_bounds tile = windows ? sf_tile_at(tiling, pass, step) : tile_in_grid(tiling, pass, at);
        for (int axis = 0; axis < SF_AXES && !windows; axis++)
            tile.size[axis] = step < pass->cuts[axis] ? tile.size[axis] : 1;
        sf_find_boxes(tiling, pass, &tile);
        for (int i = 0; i < tiling->network.count; i++)
            for (int axis = 0; axis < SF_AXES; axis++)
                pass->buffers[i].size[axis] =
                    SF_MAX(pass->buffers[i].size[axis], tiling->held[i].size[axis]);
    }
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

/* Means come first in memory, whole and at the same place in every pass. Returns their top. */
static int64_t place_means(sf_tiling *tiling) {
    int64_t top = 0, sums = 0, stride[SF_AXES];
    for (int p = 0; p < tiling->pass_count - 1; p++) {
        int mean = tiling->passes[p].target;
        const int *size = tiling->network.layers[mean].size;
        for (sf_pass *pass = tiling->passes + tiling->first_pass;
             pass < tiling->passes + tiling->pass_count; pass++) {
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

static cost place_buffers(const sf_tiling *tiling, const sf_pass *pass, sf_slot *slots,
                          int64_t base) {
    cost found = {0};
    int count = 0;
    for (int i = 0; i < tiling->network.count; i++) {
        const sf_layer *layer = &tiling->network.layers[i];
        sf_buffer *buffer = &pass->buffers[i];
        int64_t stride[SF_AXES], bytes = sf_lay_out_features(tiling, buffer->size, stride);
        int size[SF_AXES];
        memcpy(size, pass->buffers[tiling->homes[i].layer].size, sizeof size);
        size[SF_C] = layer->size[SF_C];
        found.flops += sf_layer_flops(layer, size) * (double)sf_tile_count(tiling, pass);
        if (stride[SF_C] > MAX_PLANE_BYTES && !layer->stores)
            return (cost){TOO_LARGE};
        if (bytes && !layer->stores && layer->kind != SF_MEAN)
            slots[count++] = (sf_slot){&buffer->offset, sf_slot_size(bytes), buffer->first_writer,
                                       buffer->last_reader};
    }
    found.bytes = sf_place_slots(slots, count, base);
    return found;
}

typedef struct search {
    sf_tiling *tiling;
    sf_slot *slots;
    int cuts[SF_AXES]; /* of the input; each pass cuts its own map as often */
} search;

/* Lays the tiling out for the search's cuts. */
static cost apply(const search *search) {
    sf_tiling *tiling = search->tiling;
    bool whole_images = search->cuts[SF_Y] == 1 && search->cuts[SF_X] == 1 && !tiling->windows;
    tiling->first_pass = whole_images ? tiling->pass_count - 1 : 0;
    sf_pass *first = tiling->passes + tiling->first_pass,
            *end = tiling->passes + tiling->pass_count;
    for (sf_pass *pass = first; pass < end; pass++) {
        for (int axis = 0; axis < SF_AXES; axis++) {
            int length = tiled_size(tiling, pass)[axis];
            bool singly = axis == SF_N && !whole_images; /* a mean's parts must follow each other */
            pass->side[axis] = singly ? 1 : (int)sf_ceil_div(length, search->cuts[axis]);
            pass->cuts[axis] = (int)sf_ceil_div(length, pass->side[axis]);
        }
        if (pass->cuts[SF_N] > MAX_BATCH_CUTS)
            return (cost){tiling->bytes = TOO_LARGE};
        size_buffers(tiling, pass);
    }
    cost total = {0};
    int64_t base = place_means(tiling), scratch = 0;
    for (const sf_pass *pass = first; pass < end; pass++) {
        cost part = place_buffers(tiling, pass, search->slots, base);
        total = (cost){SF_MAX(total.bytes, part.bytes), total.flops + part.flops};
    }
    for (int i = 0; i < tiling->network.count; i++)
        scratch = SF_MAX(scratch, tiling->steps[i].scratch);
    tiling->scratch_offset = total.bytes;
    tiling->bytes = total.bytes += scratch;
    return total;
}

static void cut_to_side(search *search, int side) {
    for (int axis = SF_Y; axis <= SF_X; axis++)
        search->cuts[axis] = (int)sf_ceil_div(search->tiling->input_size[axis], side);
}

static void cut_to_images(search *search, int images) {
    search->cuts[SF_N] = (int)sf_ceil_div(search->tiling->input_size[SF_N], images);
}

/* Applies `cut` with the largest length from `low` to `high` that fits, or else with `low`. */
static cost bisect(search *search, void (*cut)(struct search *, int), int low, int high,
                   int64_t budget) {
    for (int next = high; low < high; next = high - (high - low) / 2) {
        cut(search, next);
        cost found = apply(search);
        if (found.bytes > budget)
            high = next - 1;
        else if ((low = next) == high)
            return found;
    }
    cut(search, low);
    return apply(search);
}

static cost fit(search *search, int64_t budget) {
    const int *size = search->tiling->input_size, asked = search->tiling->network.tile_side;
    int longest = SF_MAX(size[SF_Y], size[SF_X]), limit = asked ? asked : longest;
    cut_to_side(search, limit);
    cost found = bisect(search, cut_to_images, 1, size[SF_N], budget);
    if (found.bytes <= budget)
        return found;
    limit = SF_MIN(SF_MIN(limit, longest), MAX_TILE);
    found = bisect(search, cut_to_side, SF_MIN(MIN_TILE, limit), limit, budget);
    if (found.bytes > budget || asked)
        return found;

    /* Equal shares are smaller than the square that fitted, so one cut less may fit too. */
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        if (search->cuts[axis] > 1) {
            search->cuts[axis]--;
            search->cuts[axis] += apply(search).bytes > budget;
        }
    }
    return apply(search);
}

sfumo_status sf_cut_tiles(sf_tiling *tiling, int64_t preferred, int64_t most) {
    if (!tiling->network.count)
        return SFUMO_OK;
    search trial = {tiling, calloc((size_t)tiling->network.count, sizeof(sf_slot)), {1, 1, 1, 1}};
    if (!trial.slots)
        return SF_OUT_OF_MEMORY();
    double needed = 0;
    for (int i = 0; i < tiling->network.count; i++)
        needed += sf_layer_flops(&tiling->network.layers[i], tiling->network.layers[i].size);

    int64_t budget = SF_MIN(preferred, most);
    cost least = fit(&trial, budget);
    search best = trial;
    while (budget < most && (least.flops > TOLERABLE_REPETITION * needed || least.bytes > budget)) {
        cost found = fit(&trial, budget = budget > most / 2 ? most : 2 * budget);
        if (found.flops < WORTHWHILE_SAVING * least.flops || least.bytes > budget / 2) {
            least = found;
            best = trial;
        }
    }
    apply(&best);
    free(trial.slots);
    return tiling->bytes < TOO_LARGE ? SFUMO_OK
                                     : SF_FAIL(SFUMO_BAD_DATA,
                                               "too large: the network needs its input whole, or "
                                               "more than %d tiles along a batch",
                                               MAX_BATCH_CUTS);
}
