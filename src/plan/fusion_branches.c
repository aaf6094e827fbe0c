/* Convolutions that stand beside each other on one input. */
#include "plan/fusion_weights.h"

static bool have_one_input(const sf_layer *a, const sf_layer *b) {
    return a->kind == b->kind && a->weights.groups == b->weights.groups &&
           !memcmp(a->in, b->in, sizeof *a->in);
}

/* ---- Their results are added ---- */

static bool is_bare(const sf_layer *layer) {
    return sf_has_plain_weights(layer) && sf_phases(layer) == 1 && !layer->formula.count &&
           !layer->shuffle.crop[SF_Y] && !layer->shuffle.crop[SF_X];
}

/* Widens the window of `to` until it has the taps of `other` too. */
static bool cover(sf_layer *to, const sf_layer *other) {
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        sf_slide *slide = &to->slide[axis];
        const sf_slide *more = &other->slide[axis];
        if (more->stride != slide->stride ||
            (more->taps > 1 && more->dilation != slide->dilation) ||
            (more->pad - slide->pad) % slide->dilation)
            return false;
        const int end = SF_MAX(sf_extent(slide) - slide->pad, sf_extent(more) - more->pad);
        slide->pad = SF_MAX(slide->pad, more->pad);
        slide->taps = (end + slide->pad - 1) / slide->dilation + 1;
    }
    return true;
}

/* The tap of `wide` that reads what a tap of `narrow` does. */
static int same_tap(const sf_layer *wide, const sf_layer *narrow, int tap) {
    const int across = narrow->slide[SF_X].taps, at[] = {tap / across, tap % across};
    int found = 0;
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        const sf_slide *slide = &wide->slide[axis];
        found = found * slide->taps + at[axis - SF_Y] +
                (slide->pad - narrow->slide[axis].pad) / slide->dilation;
    }
    return found;
}

/* Adds operand `k` of a linear formula. A branch without weights is the input itself. */
static bool add_branch(sf_fusion *fusion, const sf_formula *formula, int k, const sf_layer *branch,
                       const sf_layer *merged, const sf_written_weights *sum) {
    sf_written_weights weights = {0};
    if (branch->weights.data && !sf_write_weights(fusion, branch, &weights))
        return false;
    for (int o = 0; o < sum->outputs; o++) {
        const float scale = (float)sf_scale_of(formula, k, o);
        if (!weights.data) {
            sf_weights_at(sum, o, same_tap(merged, branch, 0))[o % sum->inputs] += scale;
            continue;
        }
        sum->bias[o] += scale * weights.bias[o];
        for (int tap = 0; tap < weights.taps; tap++)
            sf_add_times(sf_weights_at(sum, o, same_tap(merged, branch, tap)), scale,
                         sf_weights_at(&weights, o, tap), sum->inputs);
    }
    return true;
}

bool sf_merge_added_branches(sf_fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    static const sf_layer identity = {.slide = {[SF_Y] = {1, 1, 1, 0}, [SF_X] = {1, 1, 1, 0}}};
    for (int k = 0; k < 2 && layer->operand_count == 2; k++) {
        sf_layer first, second = identity;
        if (!sf_open_sums(fusion, &layer->in[k], &first) || !is_bare(&first))
            continue;
        const bool adds_input = !memcmp(first.in, &layer->in[!k], sizeof *first.in);
        if (!adds_input && (!sf_open_sums(fusion, &layer->in[!k], &second) || !is_bare(&second) ||
                            !have_one_input(&first, &second)))
            continue;
        *merged = first;
        sf_written_weights sum;
        if (!cover(merged, &second) ||
            (int64_t)merged->slide[SF_Y].taps * merged->slide[SF_X].taps >
                sf_taps(&first) + (adds_input ? 0 : sf_taps(&second)) ||
            !sf_is_linear(fusion, layer) || !sf_blank_weights(fusion, merged, 0, &sum) ||
            !add_branch(fusion, &layer->formula, k, &first, merged, &sum) ||
            !add_branch(fusion, &layer->formula, !k, &second, merged, &sum))
            continue;
        for (int o = 0; o < sum.outputs; o++)
            sum.bias[o] += (float)sf_offset_of(&layer->formula, o);
        sf_use_weights(merged, &sum);
        return true;
    }
    return false;
}

/* ---- Their results are kept apart ---- */

static bool have_one_formula(const sf_formula *a, const sf_formula *b) {
    for (int i = 0; a->count == b->count && i < a->count; i++)
        if (!sf_same_step(&a->steps[i], &b->steps[i]) || a->steps[i].terms)
            return false;
    return a->count == b->count;
}

static bool can_stack(const sf_layer *conv) {
    return sf_is_dense(conv) && sf_phases(conv) == 1 && conv->operand_count == 1 && !conv->stores &&
           sf_is_tame(&conv->formula);
}

/* One convolution for two, with the second's channels from `split` on. */
static bool stack(sf_fusion *fusion, const sf_layer *a, const sf_layer *b, int split,
                  sf_layer *merged) {
    if (!can_stack(a) || !can_stack(b) || !have_one_input(a, b) ||
        memcmp(a->slide, b->slide, sizeof a->slide) != 0 ||
        !sf_same_size(a->shuffle.crop, b->shuffle.crop) || a->size[SF_Y] != b->size[SF_Y] ||
        a->size[SF_X] != b->size[SF_X] || !have_one_formula(&a->formula, &b->formula))
        return false;
    *merged = *a;
    merged->size[SF_C] = merged->weights.outputs = split + b->size[SF_C];
    sf_written_weights parts[2], both;
    if (!sf_write_weights(fusion, a, &parts[0]) || !sf_write_weights(fusion, b, &parts[1]) ||
        !sf_blank_weights(fusion, merged, 0, &both))
        return false;
    for (int k = 0, first = 0; k < 2; k++, first = split) {
        const sf_written_weights *part = &parts[k];
        memcpy(sf_weights_at(&both, first, 0), part->data,
               (size_t)(part->bias - part->data) * sizeof(float));
        memcpy(both.bias + first, part->bias, (size_t)part->outputs * sizeof(float));
    }
    sf_use_weights(merged, &both);
    return true;
}

bool sf_merge_joined_branches(sf_fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    sf_layer first, second;
    return sf_open_sums(fusion, &layer->in[0], &first) &&
           sf_open_sums(fusion, &layer->in[1], &second) &&
           stack(fusion, &first, &second, sf_inputs(layer), merged);
}

/* A map that is joined stays on its own, so that it can be written into the join. One that comes
 * much later does too, as it would take up memory meanwhile. */
void sf_merge_siblings(sf_fusion *fusion) {
    enum { FARTHEST_SIBLING = 8 };
    struct move {
        bool is_joined, has_moved;
        int layer, channel;
    } *moves = sf_fusion_new(fusion, (size_t)fusion->count, sizeof *moves);
    sf_layer *layers = fusion->layers, merged;
    for (int i = 0; moves && i < fusion->count; i++)
        for (int k = 0; layers[i].kind == SF_JOIN && k < layers[i].operand_count; k++)
            moves[layers[i].in[k].layer].is_joined = true;
    for (int i = 0; moves && i < fusion->count; i++) {
        for (sf_operand *in = layers[i].in; in < layers[i].in + layers[i].operand_count; in++) {
            const struct move *move = &moves[in->layer];
            in->box.from[SF_C] += move->channel;
            in->layer = move->has_moved ? move->layer : in->layer;
        }
        for (int earlier = SF_MAX(i - FARTHEST_SIBLING, 0); earlier < i; earlier++) {
            const int split = (int)sf_round_up(layers[earlier].size[SF_C], SF_WIDEST_PLANE);
            if (moves[i].is_joined || moves[earlier].is_joined || moves[earlier].has_moved ||
                !stack(fusion, &layers[earlier], &layers[i], split, &merged))
                continue;
            layers[earlier] = merged;
            moves[i] = (struct move){false, true, earlier, split};
            break;
        }
    }
}
