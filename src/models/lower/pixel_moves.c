#include "models/lower/pixel_moves.h"

#include <string.h>

static bool is_whole(const sf_network *network, const sf_operand *operand) {
    return sf_volume(operand->box.size) == sf_volume(network->layers[operand->layer].size);
}

/* Whether a table picks consecutive positions, going around after `length`. */
static bool counts_up(const sf_axis *table, int count, int length) {
    bool does = table->taps == 1;
    for (int i = 0; does && i < count; i++)
        does = table->spans[i].count && table->weights[i] == 1 &&
               table->spans[i].first == (table->spans->first + i) % length;
    return does;
}

/* The first of the consecutive channels that are all that a layer picks, or SF_ABSENT. */
static int first_of_slice(const sf_layer *layer) {
    if (layer->kind == SF_GATHER) {
        const sf_axis *axes = layer->gather.axes;
        bool is = !layer->gather.transposes && axes[SF_C].spans && !axes[SF_N].spans &&
                  !axes[SF_Y].spans && !axes[SF_X].spans &&
                  counts_up(&axes[SF_C], layer->size[SF_C], SF_MAX_LENGTH);
        return is ? axes[SF_C].spans->first : SF_ABSENT;
    }
    const sf_rearrange *view = &layer->rearrange;
    bool is = layer->kind == SF_REARRANGE && layer->operand_count && !view->start[SF_N] &&
              !view->start[SF_Y] && !view->start[SF_X];
    for (int i = 0; is && i < view->count; i++)
        is = view->digits[i].along == view->digits[i].axis && view->digits[i].step == 1 &&
             view->digits[i].length == layer->size[view->digits[i].axis];
    return is ? view->start[SF_C] : SF_ABSENT;
}

int sf_look_through_slices(const sf_network *network, sf_operand *operand) {
    for (int channel = 0;;) {
        const sf_layer *slice = &network->layers[operand->layer];
        const sf_bounds crop = operand->box;
        const int first = first_of_slice(slice);
        if (first == SF_ABSENT)
            return channel;
        channel += first;
        *operand = *slice->in;
        for (int axis = 0; axis < SF_AXES; axis++) {
            operand->box.from[axis] += axis == SF_C ? 0 : crop.from[axis];
            operand->box.size[axis] = axis == SF_C ? operand->box.size[axis] : crop.size[axis];
        }
    }
}

/* ---- The two kinds of move ---- */

/* If a layer only rolls rows and columns, adds how far to `shift`. */
static bool add_roll(const sf_layer *layer, int shift[SF_AXES]) {
    const sf_axis *axes = layer->gather.axes;
    bool is = layer->kind == SF_GATHER && !layer->gather.transposes && !axes[SF_N].spans &&
              !axes[SF_C].spans && !memcmp(layer->size, layer->in->box.size, sizeof layer->size);
    for (int axis = SF_Y; is && axis <= SF_X; axis++)
        is = !axes[axis].spans || counts_up(&axes[axis], layer->size[axis], layer->size[axis]);
    for (int axis = SF_Y; is && axis <= SF_X; axis++)
        if (axes[axis].spans)
            shift[axis] = (shift[axis] + axes[axis].spans->first) % layer->size[axis];
    return is;
}

/* Makes `map` what it was before any rolls, and returns how many there were. */
static int unroll(const sf_network *network, sf_operand *map, int shift[SF_AXES]) {
    int count = 0;
    for (;; count++) {
        const sf_layer *layer = &network->layers[map->layer];
        const sf_bounds crop = map->box;
        if (crop.size[SF_Y] != layer->size[SF_Y] || crop.size[SF_X] != layer->size[SF_X] ||
            !add_roll(layer, shift))
            break;
        *map = *layer->in;
        map->box.from[SF_N] += crop.from[SF_N];
        map->box.size[SF_N] = crop.size[SF_N];
    }
    return count;
}

static sfumo_status roll(sf_net_builder *builder, const int shift[SF_AXES], sf_operand *map) {
    sf_layer layer = {SF_GATHER, builder->name, .operand_count = 1, .in = {*map}};
    memcpy(layer.size, map->box.size, sizeof layer.size);
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        sf_table table;
        SF_TRY(sf_new_table(builder, layer.size[axis], 1, &table, &layer.gather.axes[axis]));
        for (int i = 0; i < layer.size[axis]; i++) {
            table.spans[i] = (sf_span){(i + shift[axis]) % layer.size[axis], 1};
            table.weights[i] = 1;
        }
    }
    return shift[SF_Y] || shift[SF_X] ? sf_add_layer(&builder->network, builder->heap, &layer, map)
                                      : SFUMO_OK;
}

/* Whether a layer cuts rows or columns and reorders the pieces, with a run of their channels. */
static bool is_cut(const sf_layer *layer) {
    const sf_rearrange *view = &layer->rearrange;
    const int *size = layer->in->box.size;
    if (layer->kind != SF_REARRANGE || !layer->operand_count || layer->size[SF_C] == 1 ||
        sf_volume(layer->size) / layer->size[SF_C] != sf_volume(size) / size[SF_C])
        return false;
    bool cuts = false;
    for (const sf_digit *digit = view->digits; digit < view->digits + view->count; digit++) {
        if (digit->axis == SF_C
                ? digit->along != SF_C || digit->step != 1 || digit->length != layer->size[SF_C]
                : digit->along == SF_C || digit->step <= 0)
            return false;
        cuts |= digit->along >= SF_Y && digit->length < size[digit->along];
    }
    return cuts;
}

/* Applies a cut to all the channels of `map`. */
static sfumo_status cut_like(sf_net_builder *builder, sf_layer cut, sf_operand *map) {
    cut.in[0] = *map;
    cut.size[SF_C] = map->box.size[SF_C];
    cut.rearrange.start[SF_C] = 0;
    for (int i = 0; i < cut.rearrange.count; i++)
        if (cut.rearrange.digits[i].axis == SF_C)
            cut.rearrange.digits[i].length = cut.size[SF_C];
    return sf_add_layer(&builder->network, builder->heap, &cut, map);
}

/* ---- Putting them off ---- */

static bool takes_single_pixels(const sf_layer *layer) {
    bool does = layer->operand_count == 1 && layer->size[SF_C] > 1 &&
                (layer->kind == SF_LAYER_NORM || layer->kind == SF_FORMULA ||
                 (layer->kind == SF_CONV && sf_phases(layer) == 1));
    for (int axis = 0; does && axis < SF_AXES; axis++)
        does = axis == SF_C || (layer->size[axis] == layer->in->box.size[axis] &&
                                layer->slide[axis].taps == 1 && layer->slide[axis].stride == 1 &&
                                !layer->slide[axis].pad && !layer->shuffle.crop[axis]);
    return does;
}

sfumo_status sf_put_off_moves(sf_net_builder *builder, sf_operand *map) {
    const sf_network *network = &builder->network;
    sf_layer layer = network->layers[map->layer];
    int shift[SF_AXES] = {0};
    sf_operand picture = *map;
    if (unroll(network, &picture, shift) > 1) {
        *map = picture;
        return roll(builder, shift, map);
    }
    if (!is_whole(network, map) || !takes_single_pixels(&layer) || !is_whole(network, layer.in))
        return SFUMO_OK;
    const sf_layer cut = network->layers[layer.in->layer];
    if (!is_cut(&cut) || cut.size[SF_C] != sf_inputs(&cut))
        return SFUMO_OK;
    layer.in[0] = *cut.in;
    unroll(network, layer.in, shift);
    for (int axis = 0; axis < SF_AXES; axis++)
        layer.size[axis] = axis == SF_C ? layer.size[axis] : layer.in->box.size[axis];
    SF_TRY(sf_add_layer(&builder->network, builder->heap, &layer, map));
    SF_TRY(roll(builder, shift, map));
    return cut_like(builder, cut, map);
}

/* ---- Windows ---- */

bool sf_find_partition(const sf_network *network, const sf_operand *windows, bool rolls,
                       sf_partition *found) {
    const sf_layer *cut = &network->layers[windows->layer];
    if (!is_whole(network, windows) || !is_cut(cut) || cut->size[SF_Y] > 1)
        return false;
    const sf_rearrange *view = &cut->rearrange;
    *found = (sf_partition){*cut, *cut->in, view->start[SF_C], {1, 1, 1, 1}, {1, 1, 1, 1}};
    int lowest = SF_AXES;
    for (const sf_digit *digit = view->digits;
         digit < view->digits + view->count && digit->axis == SF_X; digit++) {
        const int side = cut->in->box.size[digit->along];
        if (digit->along == SF_N || digit->along >= lowest ||
            (digit->step > 1 ? digit->step * digit->length != side : side % digit->length))
            return false;
        lowest = digit->along;
        found->length[lowest] = digit->length;
        found->step[lowest] = digit->step;
    }
    if (rolls)
        unroll(network, &found->picture, found->shift);
    for (int axis = SF_Y; axis <= SF_X; axis++)
        if (found->shift[axis] >= (found->step[axis] > 1 ? 1 : found->length[axis]))
            return false;
    return true;
}

bool sf_cut_alike(const sf_partition *a, const sf_partition *b) {
    const sf_rearrange *first = &a->cut.rearrange, *second = &b->cut.rearrange;
    bool do_so = first->count == second->count && !memcmp(a->shift, b->shift, sizeof a->shift);
    for (const sf_digit *p = first->digits, *q = second->digits;
         do_so && p < first->digits + first->count; p++, q++)
        do_so = p->length == q->length && p->step == q->step && p->axis == q->axis &&
                p->along == q->along;
    return do_so;
}

void sf_list_wrappings(const sf_partition *partition, int window, uint8_t *wrappings) {
    const int *size = partition->picture.box.size, *shift = partition->shift;
    int at[SF_AXES] = {0};
    sf_add_digits(&partition->cut.rearrange, SF_N, window, at);
    for (int y = 0; y < partition->length[SF_Y]; y++)
        for (int x = 0; x < partition->length[SF_X]; x++)
            *wrappings++ = (uint8_t)((at[SF_Y] + y + shift[SF_Y] >= size[SF_Y]) +
                                     2 * (at[SF_X] + x + shift[SF_X] >= size[SF_X]));
}

sfumo_status sf_cut_again(sf_net_builder *builder, const sf_partition *partition, sf_operand *map) {
    SF_TRY(roll(builder, partition->shift, map));
    return cut_like(builder, partition->cut, map);
}
