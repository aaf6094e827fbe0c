#include "run/move_tables.h"

#include <string.h>

static void list_moves(void *bytes, const void *source) {
    const sf_layer *layer = source;
    sf_move *move = bytes;
    for (int axis = 0; axis < SF_AXES; axis++) {
        for (int at = 0; at < layer->size[axis]; at++, move++) {
            if (axis == SF_N)
                memcpy(move->by, layer->rearrange.start, sizeof move->by);
            sf_add_digits(&layer->rearrange, axis, at, move->by);
        }
    }
}

static void lay_out_constants(void *bytes, const void *source) {
    const sf_step *step = source;
    const int *size = step->layer->size, block = step->tiling->block;
    const int64_t area = (int64_t)size[SF_Y] * size[SF_X], planes = sf_ceil_div(size[SF_C], block);
    const float *from = step->layer->rearrange.constants;
    for (int n = 0; n < size[SF_N]; n++) {
        for (int c = 0; c < size[SF_C]; c++) {
            float *to = (float *)bytes + (n * planes + c / block) * area * block + c % block;
            for (int64_t i = 0; i < area; i++)
                to[i * block] = *from++;
        }
    }
}

sfumo_status sf_use_move_tables(sfumo_device *device, sf_step *step) {
    const sf_layer *layer = step->layer;
    const sf_rearrange *view = &layer->rearrange;
    uint64_t key = sf_hash(view->digest, layer->size, sizeof layer->size);
    if (!layer->operand_count) {
        int64_t floats = sf_volume(layer->size) / layer->size[SF_C] *
                         sf_round_up(layer->size[SF_C], step->tiling->block);
        return sf_use_constant(device, step, key, floats * (int64_t)sizeof(float),
                               lay_out_constants, step);
    }
    key = sf_hash(key, view->start, sizeof view->start);
    for (const sf_digit *digit = view->digits; digit < view->digits + view->count; digit++) {
        const int fields[] = {digit->length, digit->step, digit->axis, digit->along};
        key = sf_hash(key, fields, sizeof fields);
    }
    return sf_use_constant(device, step, key,
                           sf_first_move(layer, SF_AXES) * (int64_t)sizeof(sf_move), list_moves,
                           layer);
}
