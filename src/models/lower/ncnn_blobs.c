/* How ncnn matches, cuts, joins and reshapes blobs. */
#include <string.h>

#include "models/lower/ncnn.h"

enum { UNSET = -233 };

/* The blob's shape, for messages. */
static sf_shape_text describe(sf_net_tensor blob) {
    sf_remove_axis(&blob, 0);
    return sf_describe_net_tensor(&blob);
}

static sfumo_status mismatch(const sf_net_tensor *first, const sf_net_tensor *second) {
    return SF_REFUSE("the blobs %s and %s do not match", describe(*first).text,
                     describe(*second).text);
}

static void extend_to(sf_net_tensor *x, int rank) {
    while (x->rank < rank)
        sf_insert_axis(x, x->rank);
}

/* Requires the second input's shape. */
sfumo_status sf_rule_ncnn_alike(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_net_tensor *other = sf_input(builder, 1);
    if (x->rank != other->rank ||
        memcmp(x->shape + 1, other->shape + 1, (size_t)(x->rank - 1) * sizeof *x->shape) != 0)
        return mismatch(other, x);
    return SFUMO_OK;
}

/* Gives `x` the second input's rank, if that is higher. Blobs meet at their outermost dimensions,
 * but a vector that does not fit there lies along the rows. */
sfumo_status sf_rule_ncnn_broadcast(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_net_tensor *other = sf_input(builder, 1);
    bool along_rows = x->rank == 2 && x->shape[1] != other->shape[1];
    while (x->rank < other->rank)
        sf_insert_axis(x, along_rows ? 1 : x->rank);
    return SFUMO_OK;
}

/* Makes `x` a term for each step of the second input's outermost dimension. */
sfumo_status sf_rule_ncnn_channels(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_net_tensor *other = sf_input(builder, 1);
    if (sf_term_count(x) != *x->shape * other->shape[1])
        return mismatch(other, x);
    SF_TRY(sf_reshape(builder, 2, (int64_t[]){*x->shape, other->shape[1]}, x));
    extend_to(x, other->rank);
    return SFUMO_OK;
}

/* A model gives a vector as the channels of one pixel. */
sfumo_status sf_rule_ncnn_output(sf_net_builder *builder, sf_net_tensor *x) {
    (void)builder;
    if (x->rank == 2)
        extend_to(x, SF_AXES);
    return SFUMO_OK;
}

/* ncnn counts axes from the outermost dimension, or back from the width. */
static sfumo_status find_axis(const sf_net_tensor *x, int64_t given, int *axis) {
    if (given < 1 - x->rank || given >= x->rank - 1)
        return SF_REFUSE("there is no axis %lld in a blob of %s", (long long)given,
                         describe(*x).text);
    *axis = (int)(given < 0 ? given + x->rank : given + 1);
    return SFUMO_OK;
}

sfumo_status sf_rule_ncnn_concat(sf_net_builder *builder, sf_net_tensor *x) {
    int axis;
    SF_TRY(find_axis(x, sf_integer(builder, "axis", 0), &axis));
    for (int i = 1; sf_input(builder, i); i++) {
        sf_net_tensor other = *sf_input(builder, i), *single = *x->shape == 1 ? x : &other;
        if (*x->shape != *other.shape) /* constants serve each image of a batch */
            *single->shape = SF_MAX(*x->shape, *other.shape), *single->strides = 0;
        SF_TRY(sf_net_concat(builder, axis, x, other));
    }
    return SFUMO_OK;
}

static sfumo_status cut(sf_net_builder *builder, int axis, int64_t start, int64_t count,
                        sf_net_tensor *x) {
    if (start < 0 || count < 1 || start + count > x->shape[axis])
        return SF_REFUSE("cannot crop %lld from position %lld of a length of %lld",
                         (long long)count, (long long)start, (long long)x->shape[axis]);
    return sf_net_slice(builder, axis, start, 1, count, x);
}

sfumo_status sf_rule_ncnn_crop(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_net_tensor *like = sf_input(builder, 1);
    sf_list offsets, sizes, margins;
    SF_TRY(sf_get_list(builder, "offsets", SF_ABSENT, &offsets));
    SF_TRY(sf_get_list(builder, "sizes", SF_ABSENT, &sizes));
    SF_TRY(sf_get_list(builder, "margins", SF_ABSENT, &margins));
    for (int i = SF_BLOB_CHANNELS; i >= 0; i--) {
        int axis = sf_blob_axis(x, i);
        if (!axis)
            continue;
        int64_t count = x->shape[axis] - offsets.integers[i] - margins.integers[i];
        if (like)
            count = sf_blob_length(i == SF_BLOB_CHANNELS && like->rank != x->rank ? x : like, i);
        else if (sizes.integers[i] != UNSET)
            count = SF_MIN(count, sizes.integers[i]);
        SF_TRY(cut(builder, axis, offsets.integers[i], count, x));
    }
    return SFUMO_OK;
}

/* Unlike in NumPy, an end of 0 is the blob's end. */
sfumo_status sf_rule_ncnn_slice(sf_net_builder *builder, sf_net_tensor *x) {
    sf_list starts, ends, axes;
    bool seen[SFUMO_MAX_RANK] = {false};
    SF_TRY(sf_get_list(builder, "starts", 1, &starts));
    SF_TRY(sf_get_list(builder, "ends", 2, &ends));
    SF_TRY(sf_get_list(builder, "axes", 3, &axes));
    if (ends.count != starts.count || starts.count != (axes.count ? axes.count : x->rank - 1))
        return SF_REFUSE("its starts, ends and axes do not match a blob of %s", describe(*x).text);
    for (int i = 0, axis; i < starts.count; i++) {
        SF_TRY(find_axis(x, axes.count ? axes.integers[i] : i, &axis));
        if (seen[axis])
            return SF_REFUSE("names axis %d twice", axis - 1);
        seen[axis] = true;
        int64_t length = x->shape[axis], start = starts.integers[i], end = ends.integers[i];
        start = start == UNSET ? 0 : start < 0 ? start + length : start;
        end = end == UNSET ? length : end <= 0 ? end + length : SF_MIN(end, length);
        SF_TRY(cut(builder, axis, start, end - start, x));
    }
    return SFUMO_OK;
}

/* The three pairs of pads go to the innermost dimensions that the blob has. A reflection longer
 * than the blob, for which ncnn reads out of bounds, turns back again, so tiny pictures work. */
sfumo_status sf_rule_ncnn_padding(sf_net_builder *builder, sf_net_tensor *x) {
    static const sfumo_border borders[] = {SFUMO_BORDER_CONSTANT, SFUMO_BORDER_REPLICATE,
                                           SFUMO_BORDER_REFLECT101};
    sfumo_border border = borders[sf_integer(builder, "kind", 0)];
    int64_t before[SFUMO_MAX_RANK] = {0}, after[SFUMO_MAX_RANK] = {0};
    sf_list pads;
    SF_TRY(sf_get_list(builder, "pads", SF_ABSENT, &pads));
    for (int i = 0, axis = x->rank - 1; i < pads.count && axis > 0; i += 2, axis--) {
        before[axis] = pads.integers[i], after[axis] = pads.integers[i + 1];
    }
    return sf_net_pad(builder, before, after, border, sf_real(builder, "value", 0), x);
}

/* The shape starts with the width. A length of 0 keeps that dimension's, and -1 takes the rest. */
sfumo_status sf_rule_ncnn_reshape(sf_net_builder *builder, sf_net_tensor *x) {
    sf_list lengths;
    SF_TRY(sf_get_list(builder, "shape", 1, &lengths));
    sf_net_tensor shaped = {1 + lengths.count, {*x->shape}};
    int64_t *free_length = NULL, rest = sf_term_count(x) / SF_MAX(*x->shape, 1);
    for (int dimension = 0; dimension < SF_BLOB_DIMENSIONS; dimension++) {
        int axis = sf_blob_axis(&shaped, dimension);
        if (!axis)
            continue;
        int64_t length = lengths.integers[lengths.count - axis];
        shaped.shape[axis] = length ? length : sf_blob_length(x, dimension);
        if (length == -1 && !free_length)
            free_length = &shaped.shape[axis];
        else
            rest /= SF_MAX(shaped.shape[axis], 1);
    }
    if (free_length)
        *free_length = rest;
    return sf_reshape(builder, shaped.rank, shaped.shape, x);
}
