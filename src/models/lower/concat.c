/* Joining terms along an axis. */
#include "models/lower/rules.h"

static bool same_operand(const sf_operand *a, const sf_operand *b) {
    for (int axis = 0; axis < SF_AXES; axis++)
        if (a->box.from[axis] != b->box.from[axis] || a->box.size[axis] != b->box.size[axis])
            return false;
    return a->layer == b->layer;
}

/* Dense blocks join ever longer lists that start alike, so a recent join may serve again. */
static sfumo_status join(sf_net_builder *builder, sf_net_tensor *x, const sf_net_tensor *other) {
    enum { LOOK_BACK = 64 };
    sf_layer layer = {SF_JOIN, .operand_count = 2, .in = {x->source, other->source}};
    x->shape[SF_C] += other->shape[SF_C];
    SF_TRY(sf_emit_layer(builder, &layer, sf_nchw, x));
    for (int i = SF_MAX(x->source.layer - LOOK_BACK, 0); i < x->source.layer; i++) {
        const sf_layer *old = &builder->network.layers[i];
        if (old->kind == SF_JOIN && same_operand(old->in, layer.in) &&
            same_operand(old->in + 1, layer.in + 1)) {
            builder->network.count--;
            x->source.layer = i;
        }
    }
    return SFUMO_OK;
}

/* Two crops of one map, as a roll joins them, are picked from it at once. */
static sfumo_status pick_both(sf_net_builder *builder, int axis, sf_operand all, sf_net_tensor *x,
                              const sf_net_tensor *other) {
    const int count = (int)x->shape[axis];
    sf_layer layer = {SF_GATHER, .operand_count = 1, .in = {all}};
    sf_table table;
    SF_TRY(sf_new_table(builder, x->shape[axis] += other->shape[axis], 1, &table,
                        &layer.gather.axes[axis]));
    for (int i = 0; i < x->shape[axis]; i++) {
        int first = i < count ? x->source.box.from[axis] : other->source.box.from[axis] - count;
        table.spans[i] = (sf_span){first + i, 1};
        table.weights[i] = 1;
    }
    return sf_emit_layer(builder, &layer, sf_nchw, x);
}

/* Along any axis but the channels, each is padded with zeros in the other's place. */
static sfumo_status join_maps(sf_net_builder *builder, int axis, sf_net_tensor *x,
                              sf_net_tensor other) {
    if (axis == SF_C)
        return join(builder, x, &other);
    sf_operand all[] = {x->source, other.source};
    for (int k = 0; k < SF_COUNT(all); k++) {
        all[k].box.from[axis] = 0;
        all[k].box.size[axis] = builder->network.layers[all[k].layer].size[axis];
    }
    if (same_operand(&all[0], &all[1]))
        return pick_both(builder, axis, *all, x, &other);
    int64_t none[SF_AXES] = {0}, before[SF_AXES] = {0}, after[SF_AXES] = {0};
    before[axis] = x->shape[axis];
    after[axis] = other.shape[axis];
    SF_TRY(sf_net_pad(builder, none, after, SFUMO_BORDER_CONSTANT, 0, x));
    SF_TRY(sf_net_pad(builder, before, none, SFUMO_BORDER_CONSTANT, 0, &other));
    return sf_net_combination(builder, SF_ADD, x, other);
}

static sfumo_status check_shapes(int axis, const sf_net_tensor *x, const sf_net_tensor *other) {
    for (int i = 0; i < x->rank; i++)
        if (other->rank != x->rank || (i != axis && other->shape[i] != x->shape[i]))
            return SF_REFUSE("cannot join %s and %s", sf_describe_net_tensor(x).text,
                             sf_describe_net_tensor(other).text);
    return SFUMO_OK;
}

sfumo_status sf_net_concat(sf_net_builder *builder, int axis, sf_net_tensor *x,
                           sf_net_tensor other) {
    SF_TRY(check_shapes(axis, x, &other));
    if (!x->shape[axis] || !other.shape[axis]) {
        *x = x->shape[axis] ? *x : other;
        return SFUMO_OK;
    }
    if (!sf_term_count(x)) {
        x->shape[axis] += other.shape[axis];
        return sf_make_empty(builder, x);
    }
    sf_net_tensor *leader = x->constant ? &other : x, *follower = x->constant ? x : &other;
    int along = SF_ABSENT;
    SF_TRY(sf_isolate(builder, axis, &along, leader));
    SF_TRY(sf_follow_along(builder, axis, &along, leader, follower));
    sf_net_tensor view = *leader;
    *leader = sf_whole_map(leader->source);
    SF_TRY(join_maps(builder, along, x, other));
    SF_TRY(sf_conform(builder, sf_nchw, x));
    sf_view_resized(&view, axis, along, x->source);
    *x = view;
    return SFUMO_OK;
}

static sfumo_status join_constants(sf_net_builder *builder, int axis, sf_net_tensor *x) {
    for (int i = 1; sf_input(builder, i); i++) {
        SF_TRY(check_shapes(axis, sf_input(builder, 0), sf_input(builder, i)));
        x->shape[axis] += sf_input(builder, i)->shape[axis];
    }
    sf_array *array;
    SF_TRY(sf_new_constant(builder, sf_element_of(x->constant), x, &array));
    sf_net_tensor part = *x;
    for (int i = 0; sf_input(builder, i); i++) {
        part.shape[axis] = sf_input(builder, i)->shape[axis];
        sf_write_constant(array, &part, sf_input(builder, i));
        part.offset += part.shape[axis] * part.strides[axis];
    }
    sf_seal_array(array);
    return SFUMO_OK;
}

sfumo_status sf_rule_concat(sf_net_builder *builder, sf_net_tensor *x) {
    int axis;
    bool folds = true;
    SF_TRY(sf_get_axis(builder, 1, x->rank, &axis));
    for (int i = 0; sf_input(builder, i); i++)
        folds &= sf_input(builder, i)->constant != NULL;
    if (folds)
        return join_constants(builder, axis, x);
    for (int i = 1; sf_input(builder, i); i++)
        SF_TRY(sf_net_concat(builder, axis, x, *sf_input(builder, i)));
    return SFUMO_OK;
}
