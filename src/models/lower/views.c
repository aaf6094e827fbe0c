/* Choosing the map that holds a view, and moving the view there. */
#include <string.h>

#include "models/lower/rules.h"

enum { WORTHWHILE_CHANNELS = 8 }; /* fewer are quicker to move than to keep in padded planes */
enum { MANY_REPEATS = 1 << 20 };  /* elements that are better written in a run than kept */

sf_net_tensor sf_whole_map(sf_operand source) {
    sf_net_tensor map = {SF_AXES, .source = source};
    for (int axis = 0; axis < SF_AXES; axis++)
        map.shape[axis] = source.box.size[axis];
    sf_pack_strides(&map);
    return map;
}

sfumo_status sf_lay_out_term(sf_layout layout, sf_net_tensor *x) {
    int64_t stride = 1;
    memset(x->strides, 0, sizeof x->strides);
    for (int along = SF_X; along >= SF_N; along--) {
        int64_t length = 1;
        for (int axis = x->rank - 1; axis >= 0; axis--)
            if (layout[axis] == along)
                x->strides[axis] = stride * length, length *= x->shape[axis];
        if (length > SF_MAX_LENGTH)
            return SF_REFUSE("%s is too large for so many axes", sf_describe_net_tensor(x).text);
        stride *= x->source.box.size[along] = (int)length;
    }
    return SFUMO_OK;
}

bool sf_walk_through(const sf_net_tensor *x, const sf_net_tensor *shaped, sf_map_walk *walk) {
    sf_map_walk whole = {0};
    for (int axis = x->rank - 1; axis >= 0; axis--)
        sf_extend_walk(&whole, (sf_stride_run){x->shape[axis], x->strides[axis]});
    *walk = (sf_map_walk){.offset = x->offset};
    sf_stride_run *run = whole.runs;
    for (int axis = shaped->rank - 1; axis >= 0; axis--) {
        for (int64_t left = shaped->shape[axis]; left > 1; run += run->length == 1) {
            const int64_t taken = SF_MIN(left, run->length);
            if (left % taken || run->length % taken)
                return false;
            sf_extend_walk(walk, (sf_stride_run){taken, run->stride, axis});
            left /= taken, run->length /= taken, run->stride *= taken;
        }
    }
    return true;
}

/* `walk` goes through x's source, along x's axes. */
static sfumo_status move_to(sf_net_builder *builder, const sf_map_walk *walk, sf_layout layout,
                            sf_net_tensor *x) {
    sf_operand source = x->source;
    sf_map_walk in_map = {.offset = walk->offset};
    SF_TRY(sf_lay_out_term(layout, x));
    for (int along = SF_X; along >= SF_N; along--)
        for (const sf_stride_run *run = walk->runs; run < walk->runs + walk->count; run++)
            if (layout[run->axis] == along)
                sf_extend_walk(&in_map, (sf_stride_run){run->length, run->stride, along});
    SF_TRY(sf_move_along(builder, &in_map, &source));
    x->source = source;
    x->offset = 0;
    return SFUMO_OK;
}

static sfumo_status emit_constant(sf_net_builder *builder, sf_layout layout, sf_net_tensor *x) {
    sf_net_tensor ordered = *x;
    ordered.rank = 0;
    for (int along = 0; along < SF_AXES; along++) {
        for (int axis = 0; axis < x->rank; axis++) {
            if (layout[axis] == along) {
                ordered.shape[ordered.rank] = x->shape[axis];
                ordered.strides[ordered.rank++] = x->strides[axis];
            }
        }
    }
    SF_TRY(sf_copy_constant(builder, SF_FLOAT32, &ordered));
    sf_layer layer = {SF_REARRANGE, .rearrange = {.constants = ordered.constant->reals,
                                                  .digest = ordered.constant->digest}};
    return sf_emit_layer(builder, &layer, layout, x);
}

/* The last axis goes to the channels, which then need little padding. */
sfumo_status sf_spare_repeats(sf_net_builder *builder, int64_t count, sf_net_tensor *x) {
    sf_net_tensor once = *x;
    int layout[SFUMO_MAX_RANK] = {0};
    for (int axis = x->rank - 1, along = SF_C; axis >= 0; axis--) {
        once.shape[axis] = x->strides[axis] ? x->shape[axis] : 1;
        layout[axis] = along;
        along = once.shape[axis] == 1 ? along : along == SF_C ? SF_X : SF_Y;
    }
    if (!x->constant || count <= SF_MAX(MANY_REPEATS, 4 * sf_term_count(&once)))
        return SFUMO_OK;
    SF_TRY(emit_constant(builder, layout, &once));
    sf_stretch(&once, x);
    *x = once;
    return SFUMO_OK;
}

sfumo_status sf_conform(sf_net_builder *builder, sf_layout layout, sf_net_tensor *x) {
    if (!sf_term_count(x))
        return SF_REFUSE("cannot take an empty tensor, %s", sf_describe_net_tensor(x).text);
    SF_TRY(sf_spare_repeats(builder, sf_term_count(x), x));
    if (x->constant)
        return emit_constant(builder, layout, x);
    sf_map_walk walk;
    sf_walk_through(x, x, &walk);
    return move_to(builder, &walk, layout, x);
}

/* The axis that now has a fair run of channels; or else the second, or of many the longest. */
static int choose_channels(const sf_net_tensor *x, const sf_map_walk *walk) {
    sf_rearrange view;
    if (walk && sf_find_digits(walk, x->source.box.size, &view))
        for (const sf_digit *digit = view.digits; digit < view.digits + view.count; digit++)
            if (digit->along == SF_C && digit->step == 1 &&
                (digit->length >= WORTHWHILE_CHANNELS ||
                 digit->length == x->source.box.size[SF_C]) &&
                (digit == view.digits || digit[-1].axis != digit->axis))
                return digit->axis;
    int longest = SF_MIN(1, x->rank - 1);
    for (int axis = 2; x->rank > SF_AXES && axis < x->rank; axis++)
        longest = x->shape[axis] > x->shape[longest] ? axis : longest;
    return longest;
}

/* The axes other than the channels keep their order. `alone` shares with none, or is SF_ABSENT. */
static void choose_layout(const sf_net_tensor *x, int channels, int alone,
                          int layout[SFUMO_MAX_RANK]) {
    const int last = x->rank - 1 - (channels == x->rank - 1);
    const bool has_images = x->rank > 3 || (x->rank && *x->shape == x->source.box.size[SF_N]);
    const bool splits = alone != SF_ABSENT && alone != channels && alone != last;
    for (int axis = 0; axis < x->rank; axis++)
        layout[axis] = axis == channels      ? SF_C
                       : splits              ? (axis < alone    ? SF_N
                                                : axis == alone ? SF_Y
                                                                : SF_X)
                       : !axis && has_images ? SF_N
                       : axis == last        ? SF_X
                                             : SF_Y;
}

void sf_choose_layout(const sf_net_tensor *x, int channels, int alone, int layout[SFUMO_MAX_RANK]) {
    sf_map_walk walk;
    const bool has_walk = !x->constant && sf_term_count(x) && sf_walk_through(x, x, &walk);
    choose_layout(x, channels == SF_ABSENT ? choose_channels(x, has_walk ? &walk : NULL) : channels,
                  alone, layout);
}

/* Succeeds if each axis has at most one run. */
static bool take_strides(const sf_map_walk *walk, sf_net_tensor *x) {
    bool are_single = true;
    memset(x->strides, 0, sizeof x->strides);
    for (const sf_stride_run *run = walk->runs; run < walk->runs + walk->count; run++) {
        x->strides[run->axis] = run->stride;
        are_single &= run->length == x->shape[run->axis];
    }
    return are_single;
}

sfumo_status sf_reshape(sf_net_builder *builder, int rank, const int64_t *shape, sf_net_tensor *x) {
    sf_net_tensor shaped = *x;
    shaped.rank = rank;
    memcpy(shaped.shape, shape, (size_t)rank * sizeof *shape);
    SF_TRY(sf_check_term(&shaped));
    if (sf_term_count(&shaped) != sf_term_count(x))
        return SF_REFUSE("cannot reshape %s to %s", sf_describe_net_tensor(x).text,
                         sf_describe_net_tensor(&shaped).text);
    sf_map_walk walk = {0};
    const bool splits = !sf_term_count(x) || sf_walk_through(x, &shaped, &walk);
    if (splits && take_strides(&walk, &shaped)) {
        *x = shaped;
        return SFUMO_OK;
    }
    bool done = false;
    if (!x->constant && rank <= SF_AXES)
        SF_TRY(sf_merge_repeats(builder, &shaped, x, &done));
    if (done)
        return SFUMO_OK;
    int layout[SFUMO_MAX_RANK];
    if (splits && !x->constant) {
        *x = shaped;
        choose_layout(x, choose_channels(x, &walk), SF_ABSENT, layout);
        return move_to(builder, &walk, layout, x);
    }
    for (int axis = 0; axis < x->rank; axis++)
        layout[axis] = SF_MAX(SF_AXES - x->rank + axis, SF_N);
    SF_TRY(x->constant ? sf_copy_constant(builder, sf_element_of(x->constant), x)
                       : sf_conform(builder, layout, x));
    return sf_reshape(builder, rank, shaped.shape, x);
}

sfumo_status sf_slice_view(sf_net_builder *builder, int axis, int64_t start, int64_t step,
                           int64_t count, sf_net_tensor *x) {
    x->offset = start * x->strides[axis];
    x->strides[axis] *= count > 1 ? step : 0;
    x->shape[axis] = count;
    int layout[SFUMO_MAX_RANK];
    sf_choose_layout(x, SF_ABSENT, SF_ABSENT, layout);
    return sf_conform(builder, layout, x);
}

/* ---- Layers along one axis ---- */

static bool is_isolated(const sf_net_tensor *x, int axis, int along) {
    const int64_t inner = sf_map_stride(x->source.box.size, along);
    bool is = sf_shows_each_once(x) && x->shape[axis] == x->source.box.size[along] &&
              (x->shape[axis] == 1 || x->strides[axis] == inner);
    for (int other = 0; other < x->rank; other++)
        is &= x->strides[other] >= inner || x->strides[other] * x->shape[other] <= inner;
    return is;
}

int sf_isolated_along(const sf_net_tensor *x, int axis) {
    static const int preferred[] = {SF_C, SF_X, SF_Y, SF_N};
    if (x->rank == SF_AXES && is_isolated(x, axis, axis)) /* one of length 1 might lie anywhere */
        return axis;
    for (int i = 0; i < SF_AXES; i++)
        if (is_isolated(x, axis, preferred[i]))
            return preferred[i];
    return SF_ABSENT;
}

sfumo_status sf_isolate(sf_net_builder *builder, int axis, int *along, sf_net_tensor *x) {
    const int found = sf_isolated_along(x, axis);
    if (found == SF_C || (found != SF_ABSENT && *along != SF_C)) {
        *along = found;
        return SFUMO_OK;
    }
    int layout[SFUMO_MAX_RANK] = {0};
    sf_choose_layout(x, *along == SF_C ? axis : SF_ABSENT, axis, layout);
    *along = layout[axis];
    return sf_conform(builder, layout, x);
}

void sf_view_resized(sf_net_tensor *x, int axis, int along, sf_operand map) {
    const int64_t inner = sf_map_stride(map.box.size, along), old = x->shape[axis];
    for (int other = 0; other < x->rank; other++)
        if (x->strides[other] >= inner * old)
            x->strides[other] = x->strides[other] / old * map.box.size[along];
    x->strides[axis] = inner;
    x->shape[axis] = map.box.size[along];
    x->source = map;
}

sfumo_status sf_emit_along(sf_net_builder *builder, sf_layer *layer, int axis, int along,
                           int64_t length, sf_net_tensor *x) {
    sf_net_tensor map = sf_whole_map(x->source);
    map.shape[along] = length;
    SF_TRY(sf_emit_layer(builder, layer, sf_nchw, &map));
    sf_view_resized(x, axis, along, map.source);
    return SFUMO_OK;
}
