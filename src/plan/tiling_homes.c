/* Where each layer's map lives. Channels that lie on whole planes need not move: a slice of them
 * is an operand's view, and the operands of a join are written straight into its buffer. */
#include <string.h>

#include "plan/tiling.h"

/* A map is computed again, rather than held, across this many times its own cost. */
#define LONG_WAIT 200
#define FLOPS_PER_WRITE 256

/* What is known of a layer of the given network. */
typedef struct given {
    sf_operand place; /* in the new network */
    double cost;      /* of it and all before it, if those are a plain chain; or else 0 */
    double last_read; /* the cost of all layers up to its latest reader, or 0 */
} given;

typedef struct rewrite {
    sf_tiling *tiling;
    sf_heap *heap;
    const sf_layer *layers;
    given *given;
} rewrite;

static sfumo_status add(const rewrite *rewrite, const sf_layer *layer, sf_operand *result) {
    sf_tiling *tiling = rewrite->tiling;
    int index = tiling->network.count;
    if (!(tiling->homes = sf_heap_grow(rewrite->heap, tiling->homes, index, sizeof(sf_home))))
        return SF_OUT_OF_MEMORY();
    tiling->homes[index] = (sf_home){index};
    return sf_add_layer(&tiling->network, rewrite->heap, layer, result);
}

/* The box of `operand`, within `place`. */
static sf_operand within(sf_operand place, const sf_operand *operand) {
    for (int axis = 0; axis < SF_AXES; axis++) {
        place.box.from[axis] += operand->box.from[axis];
        place.box.size[axis] = operand->box.size[axis];
    }
    return place;
}

/* Whether a layer only takes a run of channels that starts a plane. Kernels may read its padding,
 * so that must lie in the operand too. */
static bool is_view(const sf_tiling *tiling, const sf_layer *layer) {
    const sf_axis *axes = layer->gather.axes, *channels = &axes[SF_C];
    if (layer->kind != SF_GATHER || layer->gather.transposes || !channels->spans ||
        axes[SF_N].spans || axes[SF_Y].spans || axes[SF_X].spans)
        return false;
    int first = channels->spans->first;
    for (int c = 0; c < layer->size[SF_C]; c++)
        if (channels->spans[c].first != first + c || channels->spans[c].count != 1 ||
            channels->weights[(ptrdiff_t)c * channels->taps] != 1)
            return false;
    return first % tiling->block == 0 && first + sf_round_up(layer->size[SF_C], tiling->multiple) <=
                                             sf_round_up(sf_inputs(layer), tiling->multiple);
}

static bool may_move(const sf_tiling *tiling, const sf_operand *operand) {
    const sf_layer *source = &tiling->network.layers[operand->layer];
    bool may = tiling->homes[operand->layer].layer == operand->layer && source->kind != SF_MEAN;
    for (int axis = 0; axis < SF_AXES; axis++) {
        int unit = axis == SF_C ? tiling->multiple : 1;
        may &= !operand->box.from[axis] &&
               sf_round_up(operand->box.size[axis], unit) == sf_round_up(source->size[axis], unit);
    }
    return may;
}

/* An operand that lives elsewhere already, or that is only a part of a map, is copied. */
static sfumo_status add_join(const rewrite *rewrite, sf_layer *join, sf_operand *result) {
    sf_tiling *tiling = rewrite->tiling;
    int earlier = tiling->homes[join->in->layer].layer;
    if (tiling->homes[earlier].is_idle &&
        !memcmp(tiling->network.layers[earlier].in, join->in, 2 * sizeof *join->in)) {
        *result = (sf_operand){earlier, sf_whole(join->size)};
        return SFUMO_OK;
    }
    const bool moves[] = {may_move(tiling, &join->in[0]),
                          may_move(tiling, &join->in[1]) && join->in[0].layer != join->in[1].layer};
    if (sf_inputs(join) % tiling->multiple || (!moves[0] && !moves[1]))
        return add(rewrite, join, result);
    for (int k = 0; k < 2; k++) {
        sf_layer copy = sf_copying_layer(join->name, join->in[k]);
        SF_TRY(moves[k] ? SFUMO_OK : add(rewrite, &copy, &join->in[k]));
    }
    SF_TRY(add(rewrite, join, result));
    tiling->homes[result->layer].is_idle = true;
    for (int k = 0; k < 2; k++) {
        tiling->homes[join->in[k].layer].layer = result->layer;
        tiling->homes[join->in[k].layer].channel = k * sf_inputs(join);
    }
    return SFUMO_OK;
}

/* Adds a layer of the given network. `again` adds the chain before it once more too. */
static sfumo_status take(const rewrite *rewrite, int index, bool again) {
    sf_layer layer = rewrite->layers[index];
    sf_operand *place = &rewrite->given[index].place;
    for (int k = layer.loads; k < layer.operand_count; k++) {
        SF_TRY(again ? take(rewrite, layer.in[k].layer, true) : SFUMO_OK);
        layer.in[k] = within(rewrite->given[layer.in[k].layer].place, &layer.in[k]);
    }
    if (layer.kind == SF_JOIN)
        return add_join(rewrite, &layer, place);
    if (!is_view(rewrite->tiling, &layer))
        return add(rewrite, &layer, place);
    *place = *layer.in;
    place->box.from[SF_C] += layer.gather.axes[SF_C].spans->first;
    place->box.size[SF_C] = layer.size[SF_C];
    return SFUMO_OK;
}

/* A skip from the first layers over a deep network would hold as many rows as that reaches. */
static sfumo_status take_all(const rewrite *rewrite, int count) {
    enum { LONGEST_CHAIN = 8 };
    double done = 0;
    for (int i = 0; i < count; i++) {
        const sf_layer *layer = &rewrite->layers[i];
        int channels = (int)sf_round_up(layer->size[SF_C], rewrite->tiling->multiple);
        double cost = sf_layer_flops(layer, layer->size), before = 0;
        for (int k = layer->loads; k < layer->operand_count; k++) {
            given *source = &rewrite->given[layer->in[k].layer];
            before = source->cost;
            if (before && source->last_read && done - source->last_read > LONG_WAIT * before)
                SF_TRY(take(rewrite, layer->in[k].layer, true));
            source->last_read = done + cost + 1;
        }
        done += cost;
        int operands = SF_MAX(layer->operand_count - layer->loads, 0);
        if (i < LONGEST_CHAIN && layer->kind != SF_MEAN && operands == (before > 0))
            rewrite->given[i].cost =
                before + cost +
                (double)sf_volume(layer->size) / layer->size[SF_C] * channels * FLOPS_PER_WRITE;
        SF_TRY(take(rewrite, i, false));
    }
    return SFUMO_OK;
}

sfumo_status sf_find_homes(sf_tiling *tiling, bool shares, sf_heap *heap) {
    SF_TRY(shares ? sf_leave_gaps(&tiling->network, tiling->multiple, heap) : SFUMO_OK);
    int count = tiling->network.count;
    rewrite rewrite = {tiling, heap, tiling->network.layers,
                       sf_heap_new(heap, (size_t)count + 1, sizeof(given))};
    if (!rewrite.given)
        return SF_OUT_OF_MEMORY();
    tiling->network.count = 0; /* the first layer added starts a new array */
    SF_TRY(shares ? take_all(&rewrite, count) : SFUMO_OK);
    for (int i = 0; i < count && !shares; i++)
        SF_TRY(add(&rewrite, &rewrite.layers[i], &rewrite.given[i].place));

    /* So far each names the next join out. */
    for (int i = tiling->network.count - 1; i >= 0; i--) {
        sf_home *home = &tiling->homes[i];
        home->channel += tiling->homes[home->layer].channel;
        home->layer = tiling->homes[home->layer].layer;
    }
    return SFUMO_OK;
}

sf_layer sf_copying_layer(const char *name, sf_operand operand) {
    sf_layer copy = {SF_JOIN, name, .operand_count = 2, .in = {operand, operand}};
    for (int axis = 0; axis < SF_AXES; axis++) {
        copy.size[axis] = operand.box.size[axis];
        copy.slide[axis] = (sf_slide){1, 1, 1, 0};
    }
    return copy;
}
