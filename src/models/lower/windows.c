/* Convolutions and pools. One axis of space counts as a row. */
#include <string.h>

#include "models/lower/rules.h"

enum { EXPLICIT, VALID, SAME_UPPER, SAME_LOWER };
enum { MAX_WINDOW = 1 << 24 };

/* Indexed by SF_Y and SF_X. */
typedef struct window {
    int64_t taps[SF_AXES], stride[SF_AXES], dilation[SF_AXES], before[SF_AXES], after[SF_AXES];
    int padding;
    bool flat; /* the input had no rows */
} window;

/* Reads one value, or with `ends` two, for each axis of space. */
static sfumo_status read_pairs(const sf_net_builder *builder, const window *window,
                               const char *name, int64_t least, int64_t *values, int64_t *ends) {
    int axes = window->flat ? 1 : 2;
    sf_list list;
    SF_TRY(sf_get_list(builder, name, SF_ABSENT, &list));
    if (list.count && list.count != (ends ? 2 * axes : axes))
        return SF_REFUSE("its %s has %d numbers for %d axes", name, list.count, axes);
    for (int i = 0; i < list.count; i++) {
        if (list.integers[i] < least || list.integers[i] > MAX_WINDOW)
            return SF_REFUSE("its %s has %lld, which is out of range", name,
                             (long long)list.integers[i]);
        (i < axes ? values : ends)[SF_AXES - axes + i % axes] = list.integers[i];
    }
    return SFUMO_OK;
}

static sfumo_status as_images(sf_net_builder *builder, sf_net_tensor *x, bool *flat) {
    if (x->rank != 3 && x->rank != SF_AXES)
        return SF_REFUSE("takes one or two axes of space, but gets %s",
                         sf_describe_net_tensor(x).text);
    if ((*flat = x->rank == 3))
        sf_insert_axis(x, SF_Y);
    return sf_conform(builder, sf_nchw, x);
}

static int64_t extent_of(const window *window, int axis) {
    return (window->taps[axis] - 1) * window->dilation[axis] + 1;
}

/* `weights` is NULL for a pool. */
static sfumo_status read_window(sf_net_builder *builder, sf_net_tensor *x, sf_net_tensor *weights,
                                window *window) {
    *window = (struct window){{1, 1, 1, 1}, {1, 1, 1, 1}, {1, 1, 1, 1}};
    if (weights && (!weights->constant || weights->rank != x->rank || !sf_term_count(weights)))
        return SF_REFUSE("its weights must be constants with as many axes as its input, %s",
                         sf_describe_net_tensor(x).text);
    SF_TRY(as_images(builder, x, &window->flat));
    SF_TRY(sf_choice(builder, "auto_pad", "NOTSET|VALID|SAME_UPPER|SAME_LOWER", &window->padding));
    SF_TRY(read_pairs(builder, window, "kernel_shape", 1, window->taps, NULL));
    SF_TRY(read_pairs(builder, window, "strides", 1, window->stride, NULL));
    SF_TRY(read_pairs(builder, window, "dilations", 1, window->dilation, NULL));
    SF_TRY(read_pairs(builder, window, "pads", 0, window->before, window->after));
    for (int axis = SF_Y; window->padding != EXPLICIT && axis <= SF_X; axis++) {
        if (weights && (window->before[axis] || window->after[axis]))
            return SF_REFUSE("has both auto_pad and pads");
        window->before[axis] = window->after[axis] = 0; /* a pool's auto_pad overrides them */
    }
    if (!weights && !sf_is(builder, "GlobalMaxPool") &&
        !sf_attribute_named(builder, "kernel_shape"))
        return SF_REFUSE("lacks its kernel_shape");
    if (weights && window->flat)
        sf_insert_axis(weights, SF_Y);
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        if (weights && sf_attribute_named(builder, "kernel_shape") &&
            window->taps[axis] != weights->shape[axis])
            return SF_REFUSE("its kernel_shape disagrees with its weights, %s",
                             sf_describe_net_tensor(weights).text);
        if (weights || sf_is(builder, "GlobalMaxPool"))
            window->taps[axis] = (weights ? weights : x)->shape[axis];
        if (extent_of(window, axis) > MAX_WINDOW ||
            window->taps[SF_Y] * window->taps[SF_X] > MAX_WINDOW)
            return SF_REFUSE("its kernel is too large");
    }
    return SFUMO_OK;
}

/* ONNX's text and ONNX Runtime place these windows differently, so the model is ambiguous. */
static sfumo_status check_same_padding(const sf_net_builder *builder, const window *window,
                                       bool pools, const sf_net_tensor *x) {
    for (int axis = SF_Y; builder->model->is_onnx && window->padding >= SAME_UPPER && axis <= SF_X;
         axis++) {
        int64_t unread = (x->shape[axis] - 1) % window->stride[axis] + 1 - extent_of(window, axis);
        if (unread > (pools && window->padding == SAME_UPPER ? 1 : 2))
            return SF_REFUSE("auto_pad SAME with a stride so far beyond the kernel is not "
                             "supported: it needs pads");
    }
    return SFUMO_OK;
}

/* What becomes of a last window that overhangs the padding. ONNX's ceil_mode keeps it unless it
 * starts in the padding, and ncnn always does. */
typedef enum overhang { DROPPED, MOSTLY_KEPT, KEPT } overhang;

/* Sets the layer's slides, and x's new height and width. */
static sfumo_status slide_window(window *window, overhang last, sf_layer *layer, sf_net_tensor *x) {
    sf_shape_text input = sf_describe_net_tensor(x);
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        int64_t length = x->shape[axis], stride = window->stride[axis];
        if (window->padding >= SAME_UPPER) {
            int64_t all =
                SF_MAX((length - 1) / stride * stride + extent_of(window, axis) - length, 0);
            window->before[axis] = (all + (window->padding == SAME_LOWER)) / 2;
            window->after[axis] = all - window->before[axis];
        }
        int64_t room =
            length + window->before[axis] + window->after[axis] - extent_of(window, axis);
        if (room < (last == MOSTLY_KEPT ? 1 - stride : 0))
            return SF_REFUSE("its input, %s, is smaller than its kernel", input.text);
        x->shape[axis] = (last ? sf_ceil_div(room, stride) : room / stride) + 1;
        if (last == MOSTLY_KEPT && (x->shape[axis] - 1) * stride >= length + window->before[axis])
            x->shape[axis]--; /* a window may not start in the padding */
        layer->slide[axis] = (sf_slide){(int)window->taps[axis], (int)stride,
                                        (int)window->dilation[axis], (int)window->before[axis]};
    }
    return SFUMO_OK;
}

sfumo_status sf_weights_of(sf_net_builder *builder, sf_net_tensor weights, sf_weights *view) {
    if (!weights.constant->reals)
        SF_TRY(sf_copy_constant(builder, SF_FLOAT32, &weights));
    *view = (sf_weights){weights.constant->reals + weights.offset, .outputs = (int)*weights.shape,
                         .groups = 1};
    memcpy(view->strides, weights.strides, sizeof view->strides);
    view->digest = sf_hash(weights.constant->digest, &weights.offset, sizeof weights.offset);
    view->digest = sf_hash(view->digest, weights.strides, sizeof view->strides);
    view->digest = sf_hash(view->digest, weights.shape, sizeof view->strides);
    return SFUMO_OK;
}

static sfumo_status read_bias(sf_net_builder *builder, int64_t outputs, const float **bias) {
    const sf_net_tensor *given = sf_input(builder, 2);
    if (given && (!given->constant || sf_term_count(given) != outputs))
        return SF_REFUSE("its bias must be %lld constants", (long long)outputs);
    return given ? sf_floats_of(builder, given, 1, bias) : SFUMO_OK;
}

static sfumo_status mismatch(const sf_net_tensor *x, const sf_net_tensor *weights, int64_t groups) {
    return SF_REFUSE("weights of %s in %lld group%s do not fit an input of %lld channels",
                     sf_describe_net_tensor(weights).text, (long long)groups,
                     groups == 1 ? "" : "s", (long long)x->shape[SF_C]);
}

/* `layer` has all but the weights, and `x` the result's height and width. */
static sfumo_status convolve_groups(sf_net_builder *builder, sf_layer layer, sf_net_tensor weights,
                                    int64_t groups, sf_net_tensor *x) {
    x->shape[SF_C] = *weights.shape;
    SF_TRY(sf_weights_of(builder, weights, &layer.weights));
    layer.weights.groups = (int)groups;
    if (groups == 1 || groups != *weights.shape || weights.shape[SF_C] > 1)
        return sf_emit_layer(builder, &layer, sf_nchw, x);
    sf_map bias = layer.map;
    layer.kind = SF_POOL;
    layer.map = (sf_map){0};
    layer.pool.kind = SF_WEIGHTED;
    SF_TRY(sf_emit_layer(builder, &layer, sf_nchw, x));
    return bias.offset ? sf_net_map(builder, bias, x) : SFUMO_OK;
}

sfumo_status sf_rule_conv(sf_net_builder *builder, sf_net_tensor *x) {
    sf_net_tensor weights = *sf_input(builder, 1);
    sf_layer layer = {SF_CONV};
    window window;
    SF_TRY(read_window(builder, x, &weights, &window));
    int64_t groups = sf_integer(builder, "group", 1);
    if (groups < 1 || *weights.shape % groups || weights.shape[SF_C] * groups != x->shape[SF_C])
        return mismatch(x, &weights, groups);
    SF_TRY(read_bias(builder, *weights.shape, &layer.map.offset));
    SF_TRY(check_same_padding(builder, &window, false, x));
    SF_TRY(slide_window(&window, DROPPED, &layer, x));
    SF_TRY(convolve_groups(builder, layer, weights, groups, x));
    if (window.flat)
        sf_remove_axis(x, SF_Y);
    return SFUMO_OK;
}

/* Each output position takes every stride-th tap, so the strides become a shuffle's phases. */
sfumo_status sf_rule_conv_transpose(sf_net_builder *builder, sf_net_tensor *x) {
    sf_net_tensor weights = *sf_input(builder, 1);
    sf_layer layer = {SF_CONV};
    window window;
    int64_t extra[SF_AXES] = {0}, wanted[SF_AXES] = {0}, groups = sf_integer(builder, "group", 1);
    SF_TRY(read_window(builder, x, &weights, &window));
    SF_TRY(read_pairs(builder, &window, "output_padding", 0, extra, NULL));
    SF_TRY(read_pairs(builder, &window, "output_shape", 1, wanted, NULL));
    if (groups < 1 || *weights.shape != x->shape[SF_C] || *weights.shape % groups)
        return mismatch(x, &weights, groups);
    sf_swap_axes(&weights, SF_N, SF_C);
    SF_TRY(sf_weights_of(builder, weights, &layer.weights));
    x->shape[SF_C] = *weights.shape * groups;
    if ((double)window.stride[SF_Y] * (double)window.stride[SF_X] * (double)x->shape[SF_C] >
        MAX_WINDOW)
        return SF_REFUSE("its strides are too large");
    SF_TRY(read_bias(builder, x->shape[SF_C], &layer.map.offset));
    layer.weights.outputs = (int)x->shape[SF_C];
    layer.weights.groups = (int)groups;
    layer.weights.transposed = true;
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        int64_t stride = window.stride[axis], taps = sf_ceil_div(extent_of(&window, axis), stride);
        int64_t full = (x->shape[axis] - 1) * stride + extent_of(&window, axis) + extra[axis];
        if (!wanted[axis] && window.padding >= SAME_UPPER)
            wanted[axis] = x->shape[axis] * stride;
        if (wanted[axis])
            window.before[axis] =
                SF_MAX(full - wanted[axis] + (window.padding != SAME_UPPER), 0) / 2;
        x->shape[axis] =
            wanted[axis] ? wanted[axis] : full - window.before[axis] - window.after[axis];
        if (x->shape[axis] < 1 || full > SF_MAX_LENGTH)
            return SF_REFUSE("its result would be %s", x->shape[axis] < 1 ? "empty" : "too large");
        layer.slide[axis] = (sf_slide){(int)taps, 1, 1, (int)taps - 1};
        layer.shuffle.factor[axis] = (int)stride;
        layer.shuffle.crop[axis] = (int)window.before[axis];
        layer.weights.taps[axis] = (int)window.taps[axis];
        layer.weights.dilation[axis] = (int)window.dilation[axis];
    }
    SF_TRY(sf_emit_layer(builder, &layer, sf_nchw, x));
    if (window.flat)
        sf_remove_axis(x, SF_Y);
    return SFUMO_OK;
}

sfumo_status sf_rule_pool(sf_net_builder *builder, sf_net_tensor *x) {
    sf_layer layer = {SF_POOL,
                      .pool = {strstr(builder->op->type, "Average") ? SF_AVERAGE : SF_LARGEST}};
    window window;
    SF_TRY(read_window(builder, x, NULL, &window));
    const sf_net_tensor input = *x;
    overhang last = sf_integer(builder, "pads_last_window", 0) ? KEPT
                    : sf_integer(builder, "ceil_mode", 0)      ? MOSTLY_KEPT
                                                               : DROPPED;
    SF_TRY(check_same_padding(builder, &window, true, x));
    SF_TRY(slide_window(&window, last, &layer, x));
    bool counts_padding = sf_integer(builder, "count_include_pad", 0);
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        window.after[axis] += last == KEPT ? window.stride[axis] : 0;
        layer.pool.counted[axis][0] = counts_padding ? (int)-window.before[axis] : 0;
        layer.pool.counted[axis][1] =
            (int)(input.shape[axis] + (counts_padding ? window.after[axis] : 0));
    }
    SF_TRY(sf_emit_layer(builder, &layer, sf_nchw, x));
    if (window.flat)
        sf_remove_axis(x, SF_Y);
    return SFUMO_OK;
}

sfumo_status sf_net_largest(sf_net_builder *builder, int height, int width, sf_net_tensor *x) {
    sf_layer layer = {SF_POOL,
                      .slide = {[SF_Y] = {height, 1, 1, height / 2}, {width, 1, 1, width / 2}},
                      .pool = {SF_LARGEST}};
    SF_TRY(sf_conform(builder, sf_nchw, x));
    return sf_emit_layer(builder, &layer, sf_nchw, x);
}
