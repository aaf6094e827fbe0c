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
    const sf_net_tensor first = *a, second = *b;
    while (a->rank != b->rank)
        sf_insert_axis(a->rank < b->rank ? a : b, 0);
    *shape = (sf_net_tensor){a->rank};
    for (int axis = 0; axis < a->rank; axis++) {
        shape->shape[axis] = a->shape[axis] == 1 ? b->shape[axis] : a->shape[axis];
        if (b->shape[axis] != 1 && b->shape[axis] != shape->shape[axis])
            return SF_REFUSE("the shapes %s and %s do not match",
                             sf_describe_net_tensor(&first).text,
                             sf_describe_net_tensor(&second).text);
    }
    return sf_check_term(shape);
}

void sf_stretch(sf_net_tensor *x, const sf_net_tensor *shape) {
    for (int axis = 0; axis < x->rank; axis++)
        if (x->shape[axis] != shape->shape[axis])
            x->shape[axis] = shape->shape[axis], x->strides[axis] = 0;
}

sfumo_status sf_broadcast(sf_net_tensor *terms, int count, sf_net_tensor *shape) {
    *shape = (sf_net_tensor){0};
    for (int i = 0; i < 2 * count; i++) { /* twice, for all to reach the whole shape */
        sf_net_tensor so_far = *shape;
        SF_TRY(sf_align(&so_far, &terms[i % count], shape));
        sf_stretch(&terms[i % count], shape);
    }
    return SFUMO_OK;
}

sf_layout sf_plain_layout(int rank) {
    static const int layouts[][SFUMO_MAX_RANK] = {
        {0}, {SF_X}, {SF_N, SF_C}, {SF_N, SF_C, SF_X}, {SF_N, SF_C, SF_Y, SF_X}};
    return layouts[rank];
}

bool sf_shows_each_once(const sf_net_tensor *x) {
    return !x->constant && sf_term_count(x) == sf_volume(x->source.box.size);
}

static bool lies_along(const sf_net_tensor *x, int axis, int map_axis) {
    const int *size = x->source.box.size;
    return x->shape[axis] == size[map_axis] &&
           (x->shape[axis] == 1 || x->strides[axis] == sf_map_stride(size, map_axis));
}

static bool lies_in(const sf_net_tensor *x, sf_layout layout) {
    if (!sf_shows_each_once(x))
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
    SF_TRY(sf_lay_out_term(layout, x));
    memcpy(layer->size, x->source.box.size, sizeof layer->size);
    x->constant = NULL;
    x->offset = 0;
    return sf_add_layer(&builder->network, builder->heap, layer, &x->source);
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
    for (int axis = x->rank - 1, next = SF_X; axis >= 0; axis--)
        layout[axis] = x->rank <= SF_AXES    ? plain[axis]
                       : x->shape[axis] == 1 ? -1
                       : next                ? next--
                                             : SF_N;
    return sf_conform(builder, layout, x);
}

sfumo_status sf_find_full_layout(sf_net_builder *builder, sf_net_tensor *x,
                                 int layout[SFUMO_MAX_RANK]) {
    if (x->rank > SF_AXES)
        return SF_REFUSE("%s has more than 4 axes", sf_describe_net_tensor(x).text);
    return sf_find_layout(builder, x, layout);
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
