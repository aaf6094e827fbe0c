/* Turning a walk through a map into at most one SF_REARRANGE. */
#include <stdlib.h>
#include <string.h>

#include "models/lower/rules.h"

bool sf_extend_walk(sf_map_walk *walk, sf_stride_run run) {
    sf_stride_run *last = walk->count ? &walk->runs[walk->count - 1] : NULL;
    if (run.length == 1)
        return true;
    if (last && last->axis == run.axis && last->stride * last->length == run.stride)
        last->length *= run.length;
    else if (walk->count < SF_MAX_DIGITS)
        walk->runs[walk->count++] = run;
    else
        return false;
    return true;
}

static bool add_digit(sf_rearrange *view, sf_digit digit) {
    sf_digit *last = view->count ? &view->digits[view->count - 1] : NULL;
    digit.along = digit.step ? digit.along : SF_N;
    if (last && last->axis == digit.axis && last->along == digit.along &&
        (int64_t)last->step * last->length == digit.step)
        last->length *= digit.length;
    else if (view->count < SF_MAX_DIGITS)
        view->digits[view->count++] = digit;
    else
        return false;
    return true;
}

/* Follows a walk through the result of `inner` back to its operand. An element's index is a number
 * in inner's digits, and this works as long as no step of the walk carries from one to the next. */
static bool compose(const sf_map_walk *walk, const sf_rearrange *inner, sf_rearrange *found) {
    int64_t places[SF_MAX_DIGITS + 1] = {1}, low[SF_MAX_DIGITS] = {0}, high[SF_MAX_DIGITS] = {0};
    *found = (sf_rearrange){0};
    memcpy(found->start, inner->start, sizeof found->start);
    for (int i = 0; i < inner->count; i++) {
        places[i + 1] = places[i] * inner->digits[i].length;
        low[i] = high[i] = walk->offset / places[i] % inner->digits[i].length;
        found->start[inner->digits[i].along] += (int)low[i] * inner->digits[i].step;
    }
    for (int r = 0; r < walk->count; r++) {
        sf_stride_run run = walk->runs[r];
        if (!run.stride && !add_digit(found, (sf_digit){(int)run.length, 0, (uint8_t)run.axis}))
            return false;
        for (int i = 0; run.stride && run.length > 1; i++) {
            if (i >= inner->count || run.stride % places[i])
                return false;
            const sf_digit *digit = &inner->digits[i];
            const int64_t step = run.stride / places[i], size = llabs(step);
            if (size >= digit->length)
                continue;
            const bool fits = size * (run.length - 1) < digit->length;
            const int64_t taken = fits ? run.length : digit->length / size;
            (step < 0 ? low : high)[i] += step * (taken - 1);
            if (run.length % taken || low[i] < 0 || high[i] >= digit->length ||
                !add_digit(found, (sf_digit){(int)taken, (int)step * digit->step, (uint8_t)run.axis,
                                             digit->along}))
                return false;
            run.length /= taken, run.stride *= taken;
        }
    }
    return true;
}

bool sf_find_digits(const sf_map_walk *walk, const int size[SF_AXES], sf_rearrange *found) {
    sf_rearrange identity = {0};
    for (int axis = SF_X; axis >= SF_N; axis--)
        if (size[axis] > 1)
            add_digit(&identity, (sf_digit){size[axis], 1, (uint8_t)axis, (uint8_t)axis});
    return compose(walk, &identity, found);
}

/* A move of a move reads the first one's operand instead. */
static void skip_earlier_move(const sf_network *network, sf_layer *layer) {
    const sf_layer *earlier = &network->layers[layer->in->layer];
    const sf_rearrange *view = &layer->rearrange;
    if (earlier->kind != SF_REARRANGE || !earlier->operand_count)
        return;
    sf_map_walk walk = {0};
    for (int axis = 0; axis < SF_AXES; axis++)
        walk.offset +=
            (layer->in->box.from[axis] + view->start[axis]) * sf_map_stride(earlier->size, axis);
    for (const sf_digit *digit = view->digits; digit < view->digits + view->count; digit++)
        sf_extend_walk(&walk,
                       (sf_stride_run){digit->length,
                                       digit->step * sf_map_stride(earlier->size, digit->along),
                                       digit->axis});
    sf_rearrange both;
    if (compose(&walk, &earlier->rearrange, &both)) {
        layer->rearrange = both;
        layer->in[0] = earlier->in[0];
    }
}

static bool only_crops(const sf_layer *layer) {
    const sf_rearrange *view = &layer->rearrange;
    bool does = layer->size[SF_C] == sf_inputs(layer);
    for (const sf_digit *digit = view->digits; digit < view->digits + view->count; digit++)
        does &= digit->along == digit->axis && digit->step == 1 &&
                digit->length == layer->size[digit->axis];
    return does;
}

/* Merges as few axes of the source as it takes for the walk to have digits. */
static sfumo_status merge_axes(sf_net_builder *builder, const sf_map_walk *walk, sf_operand *source,
                               sf_rearrange *found) {
    static const int merges[][SF_AXES] = {{SF_N, SF_C, SF_X, SF_X}, {SF_N, SF_C, SF_C, SF_X},
                                          {SF_C, SF_C, SF_Y, SF_X}, {SF_N, SF_C, SF_C, SF_C},
                                          {SF_C, SF_C, SF_C, SF_X}, {SF_C, SF_C, SF_C, SF_C}};
    for (int i = 0; i < SF_COUNT(merges); i++) {
        sf_net_tensor map = sf_whole_map(*source), merged = map;
        if (sf_lay_out_term(merges[i], &merged) ||
            !sf_find_digits(walk, merged.source.box.size, found))
            continue;
        SF_TRY(sf_conform(builder, merges[i], &map));
        *source = map.source;
        return SFUMO_OK;
    }
    return SF_REFUSE("cannot reorder more than 2^26 numbers across the ends of their rows");
}

sfumo_status sf_move_along(sf_net_builder *builder, const sf_map_walk *walk, sf_operand *source) {
    sf_layer layer = {SF_REARRANGE, builder->name, {1, 1, 1, 1}, 1, {*source}};
    for (const sf_stride_run *run = walk->runs; run < walk->runs + walk->count; run++)
        layer.size[run->axis] *= (int)run->length;
    if (!sf_find_digits(walk, source->box.size, &layer.rearrange))
        SF_TRY(merge_axes(builder, walk, layer.in, &layer.rearrange));
    if (!only_crops(&layer))
        skip_earlier_move(&builder->network, &layer);
    if (!only_crops(&layer))
        return sf_add_layer(&builder->network, builder->heap, &layer, source);
    *source = layer.in[0];
    for (int axis = 0; axis < SF_AXES; axis++) {
        source->box.from[axis] += layer.rearrange.start[axis];
        source->box.size[axis] = layer.size[axis];
    }
    return SFUMO_OK;
}
