/* Making several views lie in their maps alike, so that one layer can read them all. */
#include "models/lower/rules.h"

/* The parts of a view's axes in the order of its map. A run's stride is its place in its axis. */
typedef struct parts {
    sf_map_walk walk;
    int along[SF_MAX_DIGITS];
} parts;

static bool find_parts(const sf_net_tensor *view, parts *found) {
    sf_map_walk walk;
    sf_rearrange digits;
    sf_walk_through(view, view, &walk);
    if (!sf_find_digits(&walk, view->source.box.size, &digits) || digits.count > SFUMO_MAX_RANK)
        return false;
    found->walk.count = digits.count;
    int64_t place = 1;
    for (int i = 0; i < digits.count; place *= digits.digits[i++].length) {
        const sf_digit *digit = &digits.digits[i];
        int rank = 0;
        for (const sf_digit *other = digits.digits; other < digits.digits + digits.count; other++)
            rank += other->along > digit->along ||
                    (other->along == digit->along && other->step < digit->step);
        place = i && digit[-1].axis == digit->axis ? place : 1;
        found->walk.runs[rank] = (sf_stride_run){digit->length, place, digit->axis};
        found->along[rank] = digit->along;
    }
    return true;
}

/* With `repeats`, an axis of the map along which `x` does not change gets a length of 1. */
static sfumo_status follow(sf_net_builder *builder, const parts *parts, bool repeats,
                           sf_net_tensor *x) {
    const sf_stride_run *runs = parts->walk.runs;
    bool changes[SF_AXES] = {false};
    int64_t size[SF_AXES] = {1, 1, 1, 1};
    sf_map_walk walk = {0};
    for (int i = 0; i < parts->walk.count; i++)
        changes[parts->along[i]] |= !repeats || x->strides[runs[i].axis];
    for (int i = 0; i < parts->walk.count; i++)
        size[parts->along[i]] *= changes[parts->along[i]] ? runs[i].length : 1;
    SF_TRY(sf_spare_repeats(builder, size[SF_N] * size[SF_C] * size[SF_Y] * size[SF_X], x));
    for (int i = 0; i < parts->walk.count; i++) {
        if (changes[parts->along[i]]) {
            sf_extend_walk(&walk, (sf_stride_run){runs[i].length,
                                                  runs[i].stride * x->strides[runs[i].axis],
                                                  parts->along[i]});
        }
    }
    if (!x->constant) {
        SF_TRY(sf_move_along(builder, &walk, &x->source));
        *x = sf_whole_map(x->source);
        return SFUMO_OK;
    }
    x->rank = walk.count;
    for (int i = 0; i < walk.count; i++) {
        x->shape[walk.count - 1 - i] = walk.runs[i].length;
        x->strides[walk.count - 1 - i] = walk.runs[i].stride;
    }
    return sf_reshape(builder, SF_AXES, size, x);
}

sfumo_status sf_follow_along(sf_net_builder *builder, int axis, int *along, sf_net_tensor *leader,
                             sf_net_tensor *x) {
    sf_net_tensor view = *leader;
    sf_operand map = leader->source;
    parts parts = {0};
    map.box.size[*along] = (int)x->shape[axis];
    sf_view_resized(&view, axis, *along, map);
    if (find_parts(&view, &parts)) {
        SF_TRY(follow(builder, &parts, false, x));
        return sf_conform(builder, sf_nchw, x);
    }
    int layout[SFUMO_MAX_RANK] = {0};
    sf_choose_layout(leader, SF_ABSENT, axis, layout);
    SF_TRY(sf_conform(builder, layout, leader));
    SF_TRY(sf_conform(builder, layout, x));
    *along = layout[axis];
    *x = sf_whole_map(x->source);
    return SFUMO_OK;
}

/* The term whose map serves best: one that is full, and rather not one that was only moved. */
static int rate(const sf_net_builder *builder, const sf_net_tensor *x, parts *parts) {
    if (!sf_shows_each_once(x) || !find_parts(x, parts))
        return !x->constant;
    return 2 + (builder->network.layers[x->source.layer].kind != SF_REARRANGE);
}

sfumo_status sf_align_maps(sf_net_builder *builder, sf_net_tensor *terms, int count,
                           sf_net_tensor *result) {
    sf_net_tensor shape;
    SF_TRY(sf_broadcast(terms, count, &shape));
    if (!sf_term_count(&shape))
        return SF_REFUSE("cannot take an empty tensor, %s", sf_describe_net_tensor(&shape).text);
    parts parts = {0};
    const sf_net_tensor *best = terms;
    for (int i = 1; i < count; i++)
        best = rate(builder, &terms[i], &parts) > rate(builder, best, &parts) ? &terms[i] : best;
    *result = *best;
    if (rate(builder, best, &parts) < 2) {
        int layout[SFUMO_MAX_RANK];
        sf_choose_layout(best, SF_ABSENT, SF_ABSENT, layout);
        SF_TRY(sf_lay_out_term(layout, result));
        result->constant = NULL, result->offset = 0;
        find_parts(result, &parts);
    }
    for (int i = 0; i < count; i++)
        SF_TRY(follow(builder, &parts, true, &terms[i]));
    return SFUMO_OK;
}
