/* Which box of each layer a tile needs. */
#include <string.h>

#include "plan/tiling.h"

static bool is_last(const sf_tiling *tiling, const sf_pass *pass) {
    return pass == sf_last_pass(tiling);
}

const int *sf_tiled_size(const sf_tiling *tiling, const sf_pass *pass) {
    const sf_layer *target = &tiling->network.layers[pass->target];
    return is_last(tiling, pass) ? target->size : target->in->box.size;
}

sf_bounds sf_tile_in_grid(const sf_tiling *tiling, const sf_pass *pass, const int at[SF_AXES]) {
    sf_bounds tile;
    for (int axis = 0; axis < SF_AXES; axis++) {
        tile.from[axis] = at[axis] * pass->side[axis];
        tile.size[axis] =
            SF_MIN(pass->side[axis], sf_tiled_size(tiling, pass)[axis] - tile.from[axis]);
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
        window.size[SF_C] = sf_tiled_size(tiling, pass)[SF_C];
        return window;
    }
    sf_unravel(index, pass->cuts, at);
    return sf_tile_in_grid(tiling, pass, at);
}

sf_bounds sf_operand_box(const sf_tiling *tiling, const sf_pass *pass, const sf_bounds *tile,
                         int layer, const sf_bounds *box, int operand) {
    if (layer == pass->target && !is_last(tiling, pass))
        return *tile;
    return sf_needed(&tiling->network.layers[layer], operand, box);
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
    const sf_layer *layers = tiling->network.layers;
    sf_bounds *boxes = memset(tiling->boxes, 0, (size_t)tiling->network.count * sizeof *boxes);
    memset(tiling->held, 0, (size_t)tiling->network.count * sizeof *boxes);
    bool means_are_known = tiling->first_pass < tiling->pass_count - 1;
    boxes[pass->target] = *tile;
    for (int axis = SF_Y; axis <= SF_X && !is_last(tiling, pass); axis++) {
        boxes[pass->target].from[axis] = 0;
        boxes[pass->target].size[axis] = layers[pass->target].size[axis];
    }
    for (int i = pass->target; i >= 0; i--) {
        if (layers[i].kind == SF_MEAN && means_are_known && i < pass->target)
            boxes[i] = (sf_bounds){0};
        if (!boxes[i].size[SF_N])
            continue;
        boxes[i].from[SF_C] = 0;
        boxes[i].size[SF_C] = layers[i].size[SF_C];
        int home = tiling->homes[i].layer;
        include(&tiling->held[home], &boxes[i], (int[SF_AXES]){0});
        tiling->held[home].size[SF_C] = layers[home].size[SF_C];
        for (int k = layers[i].loads; k < layers[i].operand_count; k++) {
            sf_bounds needed = sf_operand_box(tiling, pass, tile, i, &boxes[i], k);
            include(&boxes[layers[i].in[k].layer], &needed, layers[i].in[k].box.from);
        }
    }
}
