/* Reading and writing elements at constant indices. */
#include <string.h>

#include "models/lower/rules.h"

/* Makes the second input's tuples of `depth` indices, along the axes from `first` on, into places
 * among all the elements of those axes. */
static sfumo_status read_places(sf_net_builder *builder, const sf_net_tensor *x, int first,
                                int64_t depth, sf_array **places) {
    const sf_net_tensor *indices = sf_input(builder, 1);
    if (!indices->constant || !indices->constant->integers)
        return SF_REFUSE("its indices must be constants, or depend only on shapes");
    if (depth < 1 || first + depth > x->rank)
        return SF_REFUSE("indices of %s do not fit %s", sf_describe_net_tensor(indices).text,
                         sf_describe_net_tensor(x).text);
    const int64_t count = sf_term_count(indices);
    SF_TRY(sf_new_constant(builder, SF_INT64, &(sf_net_tensor){1, {count / depth}}, places));
    int64_t chunk[SF_CHUNK], *place = (*places)->integers;
    for (int64_t i = 0, axis = first; i < count; i++) {
        if (i % SF_CHUNK == 0)
            sf_read_integers(indices, i, SF_MIN(count - i, SF_CHUNK), chunk);
        const int64_t index = chunk[i % SF_CHUNK], length = x->shape[axis];
        if (index < -length || index >= length)
            return SF_REFUSE("the index %lld lies outside a length of %lld", (long long)index,
                             (long long)length);
        *place = *place * length + (index < 0 ? index + length : index);
        if (++axis == first + depth)
            axis = first, place++;
    }
    return SFUMO_OK;
}

static int64_t span_of(const sf_net_tensor *x, int first, int end) {
    int64_t count = 1;
    while (first < end)
        count *= x->shape[first++];
    return count;
}

/* Sets `shape` to that of `x`, with `count` axes from `first` on replaced by those of `other`. */
static sfumo_status splice(const sf_net_tensor *x, int first, int count, const sf_net_tensor *other,
                           sf_net_tensor *shape) {
    if (x->rank - count + other->rank > SFUMO_MAX_RANK)
        return SF_REFUSE("its result has too many axes");
    *shape = (sf_net_tensor){0};
    for (int i = 0; i < x->rank; i++)
        for (int j = 0; j < (i == first ? other->rank : i < first || i >= first + count); j++)
            shape->shape[shape->rank++] = i == first ? other->shape[j] : x->shape[i];
    return SFUMO_OK;
}

static sfumo_status merge(sf_net_builder *builder, int first, int count, sf_net_tensor *x) {
    sf_net_tensor merged;
    SF_TRY(
        splice(x, first, count, &(sf_net_tensor){1, {span_of(x, first, first + count)}}, &merged));
    return sf_reshape(builder, merged.rank, merged.shape, x);
}

/* Picks among the elements of `count` axes, and gives the picks the shape of `picks`. */
static sfumo_status pick(sf_net_builder *builder, int first, int count, const sf_array *places,
                         const sf_net_tensor *picks, sf_net_tensor *x) {
    sf_net_tensor result;
    SF_TRY(splice(x, first, count, picks, &result));
    SF_TRY(merge(builder, first, count, x));
    SF_TRY(sf_net_take(builder, first, places->integers, places->count, x));
    return sf_reshape(builder, result.rank, result.shape, x);
}

sfumo_status sf_rule_gather(sf_net_builder *builder, sf_net_tensor *x) {
    sf_array *places;
    int axis;
    SF_TRY(sf_get_axis(builder, 0, x->rank, &axis));
    SF_TRY(read_places(builder, x, axis, 1, &places));
    return pick(builder, axis, 1, places, sf_input(builder, 1), x);
}

sfumo_status sf_rule_gather_elements(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_net_tensor *indices = sf_input(builder, 1);
    sf_array *places;
    int axis;
    SF_TRY(sf_get_axis(builder, 0, x->rank, &axis));
    SF_TRY(read_places(builder, x, axis, 1, &places));
    sf_net_tensor others = *x; /* where each pick lies, but for its index */
    sf_pack_strides(&others);
    const int64_t stride = others.strides[axis];
    others.offset = others.strides[axis] = 0;
    for (int i = 0; i < x->rank; i++)
        if (indices->rank != x->rank ||
            ((others.shape[i] = indices->shape[i]) > x->shape[i] && i != axis))
            return SF_REFUSE("indices of %s do not fit %s", sf_describe_net_tensor(indices).text,
                             sf_describe_net_tensor(x).text);
    for (int64_t i = 0; i < places->count; i++)
        places->integers[i] = places->integers[i] * stride + sf_place_of(&others, i);
    return pick(builder, 0, x->rank, places, indices, x);
}

/* Makes `tuples` the shape of the second input less its last axis, whose length it returns. */
static int64_t split_tuples(const sf_net_builder *builder, sf_net_tensor *tuples) {
    *tuples = *sf_input(builder, 1);
    return tuples->rank ? tuples->shape[--tuples->rank] : 0;
}

sfumo_status sf_rule_gather_nd(sf_net_builder *builder, sf_net_tensor *x) {
    sf_net_tensor tuples;
    sf_array *places;
    const int64_t depth = split_tuples(builder, &tuples),
                  batch = sf_integer(builder, "batch_dims", 0);
    if (batch < 0 || batch > tuples.rank ||
        memcmp(x->shape, tuples.shape, (size_t)batch * sizeof *x->shape) != 0)
        return SF_REFUSE("its inputs do not share %lld axes", (long long)batch);
    SF_TRY(read_places(builder, x, (int)batch, depth, &places));
    const int end = (int)(batch + depth);
    for (int64_t i = 0, each = span_of(&tuples, (int)batch, tuples.rank); i < places->count; i++)
        places->integers[i] += i / each * span_of(x, (int)batch, end);
    return pick(builder, 0, end, places, &tuples, x);
}

/* ---- ScatterND ---- */

static sfumo_status scatter_constants(sf_net_builder *builder, const sf_array *places, int depth,
                                      sf_net_tensor updates, sf_net_tensor *x) {
    const sf_net_tensor old = *x;
    const int64_t each = span_of(x, depth, x->rank);
    sf_array *array;
    SF_TRY(sf_new_constant(builder, sf_element_of(old.constant), x, &array));
    SF_TRY(sf_copy_constant(builder, array->type, &updates));
    sf_write_constant(array, x, &old);
    for (int64_t i = 0; i < places->count; i++)
        for (int64_t k = 0; k < each; k++)
            sf_copy_number(array, places->integers[i] * each + k, updates.constant, i * each + k);
    sf_seal_array(array);
    return SFUMO_OK;
}

/* If the places are the same few along `axis`, for each element of the other axes in turn, leaves
 * only those few. That is how an assignment to a slice comes. */
static bool narrow(const sf_net_tensor *x, int depth, int axis, sf_array *places) {
    const int64_t outer = span_of(x, 0, axis), inner = span_of(x, axis + 1, depth);
    const int64_t length = x->shape[axis], count = places->count / (outer * inner);
    int64_t *all = places->integers;
    if (count * outer * inner != places->count)
        return false;
    for (int64_t i = 0; i < places->count; i++) {
        const int64_t along = all[i / inner % count * inner] / inner % length;
        if (all[i] != (i / inner / count * length + along) * inner + i % inner)
            return false;
    }
    for (int64_t i = 0; i < count; i++)
        all[i] = all[i * inner] / inner;
    places->count = count;
    return true;
}

static sfumo_status assign(sf_net_builder *builder, int axis, const sf_array *places,
                           sf_net_tensor updates, sf_net_tensor *x) {
    const int64_t length = x->shape[axis], first = *places->integers, end = first + places->count;
    sf_net_tensor after = *x;
    after.shape[axis] = places->count;
    SF_TRY(sf_reshape(builder, after.rank, after.shape, &updates));
    bool is_slice = true;
    for (int64_t i = 0; i < places->count; i++)
        is_slice &= places->integers[i] == first + i;
    if (is_slice) {
        after = *x;
        SF_TRY(sf_net_slice(builder, axis, end, 1, length - end, &after));
        SF_TRY(sf_net_slice(builder, axis, 0, 1, first, x));
        SF_TRY(sf_net_concat(builder, axis, x, updates));
        return sf_net_concat(builder, axis, x, after);
    }
    sf_array *sources;
    SF_TRY(sf_new_constant(builder, SF_INT64, &(sf_net_tensor){1, {length}}, &sources));
    for (int64_t i = 0; i < length + places->count; i++)
        sources->integers[i < length ? i : places->integers[i - length]] = i;
    SF_TRY(sf_net_concat(builder, axis, x, updates));
    return sf_net_take(builder, axis, sources->integers, length, x);
}

sfumo_status sf_rule_scatter_nd(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_net_tensor *updates = sf_input(builder, 2), given = *x;
    sf_net_tensor tuples, expected;
    sf_array *places;
    const int depth = (int)split_tuples(builder, &tuples);
    SF_TRY(sf_choice(builder, "reduction", "none", &(int){0}));
    SF_TRY(read_places(builder, x, 0, depth, &places));
    SF_TRY(splice(x, 0, depth, &tuples, &expected));
    if (updates->rank != expected.rank ||
        memcmp(updates->shape, expected.shape, (size_t)expected.rank * sizeof *x->shape) != 0)
        return SF_REFUSE("its updates must be %s, but are %s",
                         sf_describe_net_tensor(&expected).text,
                         sf_describe_net_tensor(updates).text);
    if (!sf_term_count(updates))
        return SFUMO_OK;
    if (x->constant && updates->constant)
        return scatter_constants(builder, places, depth, *updates, x);
    for (int axis = 0; axis < depth; axis++)
        if (narrow(x, depth, axis, places))
            return assign(builder, axis, places, *updates, x);
    SF_TRY(merge(builder, 0, depth, x));
    SF_TRY(assign(builder, 0, places, *updates, x));
    return sf_reshape(builder, given.rank, given.shape, x);
}
