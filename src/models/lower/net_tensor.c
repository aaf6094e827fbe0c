/* Terms as views, and how they lie in maps. */
#include <string.h>

#include "base/text.h"
#include "models/lower/rules.h"

const int sf_nchw[SF_AXES] = {SF_N, SF_C, SF_Y, SF_X};

int64_t sf_term_count(const sf_net_tensor *x) {
    int64_t count = 1;
    for (int axis = 0; axis < x->rank; axis++)
        count *= x->shape[axis];
    return count;
}

sf_shape_text sf_describe_net_tensor(const sf_net_tensor *x) {
    sf_shape_text made = {"a scalar"};
    size_t at = 0;
    for (int axis = 0; axis < x->rank; axis++)
        at += (size_t)sf_format(made.text + at, sizeof made.text - at, "%s%lld", axis ? "x" : "",
                                (long long)x->shape[axis]);
    return made;
}

sfumo_status sf_check_term(const sf_net_tensor *x) {
    double count = 1;
    for (int axis = 0; axis < x->rank; axis++) {
        count *= (double)SF_MAX(x->shape[axis], 1);
        if (x->shape[axis] < 0 || x->shape[axis] > SF_MAX_LENGTH || count > 0x1p46)
            return SF_REFUSE("a size of %s is %s", sf_describe_net_tensor(x).text,
                             x->shape[axis] < 0
                                 ? "negative"
                                 : "too large: the most is 2^26 an axis, and 2^46 in all");
    }
    return SFUMO_OK;
}

void sf_pack_strides(sf_net_tensor *x) {
    int64_t stride = 1;
    for (int axis = x->rank; axis--; stride *= x->shape[axis])
        x->strides[axis] = stride;
}

bool sf_is_packed(const sf_net_tensor *x) {
    sf_net_tensor packed = *x;
    sf_pack_strides(&packed);
    for (int axis = 0; axis < x->rank; axis++)
        if (x->shape[axis] > 1 && x->strides[axis] != packed.strides[axis])
            return false;
    return true;
}

void sf_insert_axis(sf_net_tensor *x, int axis) {
    for (int i = x->rank++; i > axis; i--)
        x->shape[i] = x->shape[i - 1], x->strides[i] = x->strides[i - 1];
    x->shape[axis] = 1;
    x->strides[axis] = 0;
}

void sf_remove_axis(sf_net_tensor *x, int axis) {
    for (x->rank--; axis < x->rank; axis++)
        x->shape[axis] = x->shape[axis + 1], x->strides[axis] = x->strides[axis + 1];
}

void sf_swap_axes(sf_net_tensor *x, int first, int second) {
    sf_net_tensor old = *x;
    x->shape[first] = old.shape[second], x->strides[first] = old.strides[second];
    x->shape[second] = old.shape[first], x->strides[second] = old.strides[first];
}

sfumo_status sf_align(sf_net_tensor *a, sf_net_tensor *b, sf_net_tensor *shape) {
    sf_shape_text first = sf_describe_net_tensor(a), second = sf_describe_net_tensor(b);
    while (a->rank != b->rank)
        sf_insert_axis(a->rank < b->rank ? a : b, 0);
    *shape = (sf_net_tensor){a->rank};
    for (int axis = 0; axis < a->rank; axis++) {
        shape->shape[axis] = a->shape[axis] == 1 ? b->shape[axis] : a->shape[axis];
        if (b->shape[axis] != 1 && b->shape[axis] != shape->shape[axis])
            return SF_REFUSE("the shapes %s and %s do not match", first.text, second.text);
    }
    return sf_check_term(shape);
}

void sf_stretch(sf_net_tensor *x, const sf_net_tensor *shape) {
    for (int axis = 0; axis < x->rank; axis++)
        if (x->shape[axis] != shape->shape[axis])
            x->shape[axis] = shape->shape[axis], x->strides[axis] = 0;
}

sf_layout sf_plain_layout(int rank) {
    static const int layouts[][SFUMO_MAX_RANK] = {
        {0}, {SF_X}, {SF_N, SF_C}, {SF_N, SF_C, SF_X}, {SF_N, SF_C, SF_Y, SF_X}};
    return layouts[rank];
}

static int64_t stride_of(const int size[SF_AXES], int axis) {
    int64_t stride = 1;
    while (++axis < SF_AXES)
        stride *= size[axis];
    return stride;
}

static bool lies_along(const sf_net_tensor *x, int axis, int map_axis) {
    const int *size = x->source.box.size;
    return x->shape[axis] == size[map_axis] &&
           (x->shape[axis] == 1 || x->strides[axis] == stride_of(size, map_axis));
}

static bool lies_in(const sf_net_tensor *x, sf_layout layout) {
    if (x->constant || sf_term_count(x) != sf_volume(x->source.box.size))
        return false;
    for (int axis = 0; axis < x->rank; axis++)
        if (layout[axis] < 0 ? x->shape[axis] != 1 : !lies_along(x, axis, layout[axis]))
            return false;
    return true;
}

sfumo_status sf_emit_layer(sf_net_builder *builder, sf_layer *layer, sf_layout layout,
                           sf_net_tensor *x) {
    SF_TRY(sf_check_term(x));
    if (!sf_term_count(x))
        return sf_make_empty(builder, x);
    layer->name = builder->name;
    if (!layer->operand_count && !layer->loads && !x->constant) {
        layer->operand_count = 1;
        layer->in[0] = x->source;
    }
    for (int axis = 0; axis < SF_AXES; axis++)
        layer->size[axis] = 1;
    for (int axis = 0; axis < x->rank; axis++)
        if (layout[axis] >= 0)
            layer->size[layout[axis]] = (int)x->shape[axis];
    for (int axis = 0; axis < x->rank; axis++)
        x->strides[axis] = layout[axis] < 0 ? 0 : stride_of(layer->size, layout[axis]);
    x->constant = NULL;
    x->offset = 0;
    return sf_add_layer(&builder->network, builder->heap, layer, &x->source);
}

/* Makes `result`, which has its shape, a new map of the elements of `view` in order. */
static sfumo_status rearrange(sf_net_builder *builder, sf_net_tensor view, sf_layout layout,
                              sf_net_tensor *result) {
    sf_layer layer = {SF_REARRANGE};
    sf_rearrange *spec = &layer.rearrange;
    if (view.constant) {
        SF_TRY(sf_copy_constant(builder, SF_FLOAT32, &view));
        spec->constants = view.constant->reals;
        spec->constant_count = view.constant->count;
        spec->digest = view.constant->digest;
    }
    for (int axis = 0; axis < view.rank; axis++) {
        if (view.shape[axis] > 1) {
            spec->shape[spec->rank] = view.shape[axis];
            spec->strides[spec->rank++] = view.strides[axis];
        }
    }
    const int *size = view.source.box.size;
    for (int axis = 0; axis < result->rank && !view.constant; axis++)
        spec->keeps_images |= layout[axis] == SF_N && result->shape[axis] == size[SF_N] &&
                              *spec->shape == size[SF_N] && *spec->strides == stride_of(size, SF_N);
    return sf_emit_layer(builder, &layer, layout, result);
}

sfumo_status sf_conform(sf_net_builder *builder, sf_layout layout, sf_net_tensor *x) {
    if (!sf_term_count(x))
        return SF_REFUSE("cannot take an empty tensor, %s", sf_describe_net_tensor(x).text);
    if (lies_in(x, layout))
        return SFUMO_OK;
    sf_net_tensor view = *x;
    view.rank = 0;
    for (int map_axis = 0; map_axis < SF_AXES; map_axis++) {
        for (int axis = 0; axis < x->rank; axis++) {
            if (layout[axis] == map_axis) {
                view.shape[view.rank] = x->shape[axis];
                view.strides[view.rank++] = x->strides[axis];
            }
        }
    }
    return rearrange(builder, view, layout, x);
}

/* Long axes choose first, then those that can keep their plain place, then the rest. */
bool sf_match_layout(const sf_net_tensor *x, int layout[SFUMO_MAX_RANK]) {
    bool taken[SF_AXES] = {false};
    for (int axis = 0; axis < x->rank; axis++)
        layout[axis] = -1;
    for (int round = 0; round < 3 && !x->constant; round++) {
        for (int axis = 0; axis < x->rank; axis++) {
            for (int along = 0; along < SF_AXES && layout[axis] < 0; along++) {
                bool plain = x->rank <= SF_AXES && sf_plain_layout(x->rank)[axis] == along;
                bool turn = round == 2 || (round == 1 ? plain : x->shape[axis] > 1);
                if (turn && !taken[along] && lies_along(x, axis, along))
                    taken[layout[axis] = along] = true;
            }
        }
    }
    return lies_in(x, layout);
}

sfumo_status sf_find_layout(sf_net_builder *builder, sf_net_tensor *x, int layout[SFUMO_MAX_RANK]) {
    if (sf_match_layout(x, layout))
        return SFUMO_OK;
    sf_layout plain = sf_plain_layout(SF_MIN(x->rank, SF_AXES));
    for (int axis = x->rank - 1, next = SF_X; axis >= 0; axis--) {
        if (x->rank > SF_AXES && x->shape[axis] > 1 && next < 0)
            return SF_REFUSE("%s has more than 4 axes", sf_describe_net_tensor(x).text);
        layout[axis] = x->rank <= SF_AXES ? plain[axis] : x->shape[axis] > 1 ? next-- : -1;
    }
    return sf_conform(builder, layout, x);
}

sfumo_status sf_find_full_layout(sf_net_builder *builder, sf_net_tensor *x,
                                 int layout[SFUMO_MAX_RANK]) {
    if (x->rank > SF_AXES)
        return SF_REFUSE("%s has more than 4 axes", sf_describe_net_tensor(x).text);
    return sf_find_layout(builder, x, layout);
}

/* Succeeds if the new shape only adds or drops axes of length 1. */
static bool keep_strides(const sf_net_tensor *x, sf_net_tensor *shaped) {
    int from = 0;
    for (int axis = 0; axis < shaped->rank; axis++) {
        while (from < x->rank && x->shape[from] == 1)
            from++;
        shaped->strides[axis] = 0;
        if (shaped->shape[axis] == 1)
            continue;
        if (from == x->rank || x->shape[from] != shaped->shape[axis])
            return false;
        shaped->strides[axis] = x->strides[from++];
    }
    return true;
}

sfumo_status sf_reshape(sf_net_builder *builder, int rank, const int64_t *shape, sf_net_tensor *x) {
    sf_net_tensor shaped = *x;
    shaped.rank = rank;
    memcpy(shaped.shape, shape, (size_t)rank * sizeof *shape);
    SF_TRY(sf_check_term(&shaped));
    if (sf_term_count(&shaped) != sf_term_count(x))
        return SF_REFUSE("cannot reshape %s to %s", sf_describe_net_tensor(x).text,
                         sf_describe_net_tensor(&shaped).text);
    if (keep_strides(x, &shaped)) {
        *x = shaped;
        return SFUMO_OK;
    }
    bool done = false;
    if (!x->constant && rank <= SF_AXES)
        SF_TRY(sf_merge_repeats(builder, &shaped, x, &done));
    if (done)
        return SFUMO_OK;
    if (!sf_is_packed(x) && x->constant) {
        SF_TRY(sf_copy_constant(builder, sf_element_of(x->constant), x));
    } else if (!sf_is_packed(x)) {
        sf_net_tensor moved = shaped; /* further axes fold into the last */
        for (; moved.rank > SF_AXES; moved.rank--)
            moved.shape[moved.rank - 2] *= moved.shape[moved.rank - 1];
        SF_TRY(rearrange(builder, *x, sf_plain_layout(moved.rank), &moved));
        x->source = moved.source;
    }
    x->rank = rank;
    memcpy(x->shape, shaped.shape, sizeof x->shape);
    sf_pack_strides(x);
    return SFUMO_OK;
}

sfumo_status sf_net_load(sf_net_builder *builder, sf_layout layout, sf_load_spec load,
                         sf_net_tensor *x) {
    return sf_emit_layer(builder, &(sf_layer){SF_LOAD, .loads = true, .load = load}, layout, x);
}

sfumo_status sf_net_store(sf_net_builder *builder, sf_layout layout, float scale,
                          const sf_net_tensor *x) {
    sf_net_tensor stored = *x;
    SF_TRY(sf_conform(builder, layout, &stored));
    return sf_emit_layer(builder, &(sf_layer){SF_STORE, .stores = true, .store_scale = scale},
                         layout, &stored);
}
