#include "models/lower/attention.h"

#include <math.h>

#include "models/lower/pixel_moves.h"

enum { LONGEST_SIDE = 128 }; /* of a window that is not the whole map */

/* ---- Layer normalisation ---- */

/* Along the last axis, as where a perceptron makes a bias of positions. */
static sfumo_status normalise_constant(sf_net_builder *builder, const sf_layer_norm *norm,
                                       sf_net_tensor *x) {
    const sf_net_tensor given = *x;
    const int64_t length = x->shape[x->rank - 1];
    sf_array *array;
    SF_TRY(sf_new_constant(builder, SF_FLOAT32, x, &array));
    for (int64_t first = 0; first < array->count; first += length) {
        double mean = 0, variance = 0;
        for (int64_t i = 0; norm->centres && i < length; i++)
            mean += sf_value_of(&given, first + i) / (double)length;
        for (int64_t i = 0; i < length; i++)
            variance += pow(sf_value_of(&given, first + i) - mean, 2) / (double)length;
        for (int64_t i = 0; i < length; i++)
            array->reals[first + i] =
                (float)((sf_value_of(&given, first + i) - mean) / sqrt(variance + norm->epsilon) *
                            (norm->scale ? norm->scale[i] : 1) +
                        (norm->offset ? norm->offset[i] : 0));
    }
    sf_seal_array(array);
    return SFUMO_OK;
}

sfumo_status sf_normalise_along(sf_net_builder *builder, int axis, sf_layer_norm norm,
                                sf_net_tensor *x) {
    if (x->constant && axis == x->rank - 1)
        return normalise_constant(builder, &norm, x);
    SF_TRY(sf_isolate(builder, axis, &(int){SF_C}, x));
    return sf_emit_along(builder, &(sf_layer){SF_LAYER_NORM, .norm = norm}, axis, SF_C,
                         x->shape[axis], x);
}

/* Whether a scale or an offset is absent, or a constant with one number for each of a line. */
static bool fits_line(const sf_net_tensor *terms, const sf_net_tensor *x, int axis) {
    if (!terms)
        return true;
    for (int back = 1; back <= SF_MAX(terms->rank, x->rank - axis); back++)
        if (back > x->rank || (back > terms->rank ? 1 : terms->shape[terms->rank - back]) !=
                                  (back > x->rank - axis ? 1 : x->shape[x->rank - back]))
            return false;
    return terms->constant;
}

sfumo_status sf_rule_layer_norm(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_net_tensor old = *x, *scale = sf_input(builder, 1), *offset = sf_input(builder, 2);
    sf_layer_norm norm = {.epsilon = sf_real(builder, "epsilon", 1e-5f),
                          .centres = sf_is(builder, "LayerNormalization")};
    int axis;
    SF_TRY(sf_get_axis(builder, -1, x->rank, &axis));
    if (!sf_term_count(x))
        return SFUMO_OK;
    bool fuses = fits_line(scale, x, axis) && fits_line(offset, x, axis);
    if (fuses && scale)
        SF_TRY(sf_floats_of(builder, scale, 1, &norm.scale));
    if (fuses && offset)
        SF_TRY(sf_floats_of(builder, offset, 1, &norm.offset));
    sf_net_tensor lines = old;
    for (int i = axis + 1; i < old.rank; i++)
        lines.shape[axis] *= old.shape[i];
    if (axis + 1 < old.rank)
        SF_TRY(sf_reshape(builder, axis + 1, lines.shape, x));
    SF_TRY(sf_normalise_along(builder, axis, norm, x));
    if (axis + 1 < old.rank)
        SF_TRY(sf_reshape(builder, old.rank, old.shape, x));
    if (!fuses && scale)
        SF_TRY(sf_net_combination(builder, SF_MULTIPLY, x, *scale));
    return !fuses && offset ? sf_net_combination(builder, SF_ADD, x, *offset) : SFUMO_OK;
}

/* ---- Attention ---- */

static sfumo_status take_heads(sf_net_builder *builder, const sf_net_tensor *x, sf_layer *layer) {
    sf_attention *spec = &layer->attention;
    int64_t heads = sf_integer(builder, "heads", 1);
    for (int role = 0; role < SF_ROLES; role++) {
        sf_net_tensor input = *sf_input(builder, role);
        bool alike = input.rank == SF_AXES;
        for (int axis = 0; alike && axis < SF_AXES; axis++)
            alike = input.shape[axis] == x->shape[axis];
        if (!alike)
            return SF_REFUSE("takes three maps of one shape, but gets %s and %s",
                             sf_describe_net_tensor(x).text, sf_describe_net_tensor(&input).text);
        SF_TRY(sf_conform(builder, sf_nchw, &input));
        layer->in[layer->operand_count++] = input.source;
        spec->first[role] = sf_look_through_slices(&builder->network, &layer->in[role]);
    }
    int deepest = layer->kind == SF_WINDOW_ATTENTION ? SF_MAX_HEAD_DEPTH : SF_MAX_MIXED_DEPTH;
    if (heads < 1 || x->shape[SF_C] % heads || x->shape[SF_C] / heads > deepest)
        return SF_REFUSE("cannot deal %lld channels out to %lld heads of at most %d",
                         (long long)x->shape[SF_C], (long long)heads, deepest);
    spec->first_crossed = spec->heads = (int)heads;
    spec->depth = (int)(x->shape[SF_C] / heads);
    return SFUMO_OK;
}

/* Leaves `pair` as it is without the attribute. */
static sfumo_status read_pair(const sf_net_builder *builder, const char *name, int least,
                              int pair[2]) {
    sf_list list;
    SF_TRY(sf_get_list(builder, name, SF_ABSENT, &list));
    for (int i = 0; i < list.count; i++) {
        if (list.count != 2 || list.integers[i] < least || list.integers[i] > LONGEST_SIDE)
            return SF_REFUSE("its %s must be two numbers from %d to %d", name, least, LONGEST_SIDE);
        pair[i] = (int)list.integers[i];
    }
    return SFUMO_OK;
}

/* `padded` is the length of the axis with its zeros. */
static sfumo_status deal(int64_t padded, int length, int keys, int shift, bool grid,
                         sf_windows *windows) {
    if (padded % length || shift >= length || keys < length ||
        (shift > 0) + (keys > length) + grid > 1)
        return SF_REFUSE("cannot cut %lld pixels into windows of %d with %d keys and a shift of %d",
                         (long long)padded, length, keys, shift);
    int margin = (keys - length) / 2;
    *windows =
        (sf_windows){length, grid ? (int)padded / length : 1,     (length - shift) % length, keys,
                     margin, (int)padded + keys - length - margin};
    return SFUMO_OK;
}

/* Borrows the numbers of a packed constant, since a bias is large. */
static sfumo_status take_constant(sf_net_builder *builder, const char *name, int64_t count,
                                  const float **numbers, uint64_t *digest) {
    sf_net_tensor given = *sf_input(builder, SF_ROLES);
    if (!given.constant || sf_term_count(&given) != count)
        return SF_REFUSE("its %s must be a constant of %lld numbers", name, (long long)count);
    if (!given.constant->reals || given.constant->count != count || !sf_is_packed(&given))
        SF_TRY(sf_copy_constant(builder, SF_FLOAT32, &given));
    *numbers = given.constant->reals;
    *digest = given.constant->digest;
    return SFUMO_OK;
}

sfumo_status sf_rule_window_attention(sf_net_builder *builder, sf_net_tensor *x) {
    sf_layer layer = {SF_WINDOW_ATTENTION};
    sf_attention *spec = &layer.attention;
    SF_TRY(take_heads(builder, x, &layer));
    spec->scale = sf_real(builder, "scale", 1 / sqrtf((float)spec->depth));
    int window[] = {(int)x->shape[SF_Y], (int)x->shape[SF_X]}, shift[2] = {0};
    SF_TRY(read_pair(builder, "window", 1, window));
    int keys[] = {window[0], window[1]}, multiple[] = {window[0], window[1]};
    SF_TRY(read_pair(builder, "shift", 0, shift));
    SF_TRY(read_pair(builder, "key_window", 1, keys));
    SF_TRY(read_pair(builder, "multiple", 1, multiple));
    bool grid = sf_integer(builder, "grid", 0), crossed = sf_integer(builder, "crossed", 0);
    sf_windows *all[] = {&spec->down, &spec->across, &spec->crossed_down, &spec->crossed_across};
    for (int i = 0; i < (crossed ? 4 : 2); i++) {
        int axis = i % 2, side = i < 2 ? axis : !axis;
        SF_TRY(deal(sf_round_up(x->shape[SF_Y + axis], multiple[axis]), window[side], keys[side],
                    shift[side], grid, all[i]));
    }
    spec->first_crossed /= crossed ? 2 : 1;
    if (sf_key_count(spec) > SF_MAX_WINDOW)
        return SF_REFUSE("a window of %dx%d has more than %d pixels", keys[1], keys[0],
                         SF_MAX_WINDOW);
    if (sf_input(builder, SF_ROLES))
        SF_TRY(take_constant(builder, "bias",
                             SF_MIN(sf_query_count(spec) * sf_key_count(spec), SF_MAX_NUMBERS + 1) *
                                 spec->heads,
                             &spec->bias, &spec->digest));
    return sf_emit_layer(builder, &layer, sf_nchw, x);
}

sfumo_status sf_rule_channel_attention(sf_net_builder *builder, sf_net_tensor *x) {
    sf_layer layer = {SF_CHANNEL_ATTENTION};
    sf_attention *spec = &layer.attention;
    SF_TRY(take_heads(builder, x, &layer));
    int window[] = {(int)x->shape[SF_Y], (int)x->shape[SF_X]};
    SF_TRY(read_pair(builder, "window", 1, window));
    bool grid = sf_integer(builder, "grid", 0);
    for (int axis = 0; axis < 2; axis++) {
        int64_t padded = sf_round_up(x->shape[SF_Y + axis], window[axis]);
        int length = grid ? (int)padded / window[axis] : window[axis];
        SF_TRY(deal(padded, length, length, 0, grid, axis ? &spec->across : &spec->down));
    }
    SF_TRY(take_constant(builder, "temperature", spec->heads, &spec->temperatures, &spec->digest));
    return sf_emit_layer(builder, &layer, sf_nchw, x);
}
