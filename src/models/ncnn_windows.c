/* ncnn's convolutions, pools and inner products. */
#include <math.h>
#include <string.h>

#include "models/ncnn.h"

enum { SAME_UPPER = NCNN_UNSET, SAME_LOWER = -234 };
enum { TOP, LEFT, BOTTOM, RIGHT, SIDES }; /* in ONNX's order */

typedef struct window {
    int64_t taps[2], strides[2], dilations[2], pads[SIDES];
    int64_t same; /* SAME_UPPER, SAME_LOWER or 0 */
    int64_t groups;
    int weights, bias; /* wires */
} window;

/* A height's id is 10 above its width's, and the width is its default. */
static void read_pair(ncnn_layer *layer, int id, int64_t otherwise, int64_t pair[2]) {
    pair[1] = WHOLE(id, otherwise);
    pair[0] = WHOLE(id + 10, pair[1]);
}

/* `id` is the left pad's. One of the two codes may stand for all four pads, which are then 0. */
static sfumo_status read_pads(ncnn_layer *layer, int id, window *window) {
    const int ids[SIDES] = {id + 10, id, id + 12, id + 11};
    int64_t *pads = window->pads;
    read_pair(layer, id, 0, pads);
    pads[BOTTOM] = WHOLE(ids[BOTTOM], pads[TOP]);
    pads[RIGHT] = WHOLE(ids[RIGHT], pads[LEFT]);
    window->same = pads[LEFT] == SAME_UPPER || pads[LEFT] == SAME_LOWER ? pads[LEFT] : 0;
    if (pads[LEFT] < 0 && !window->same)
        return sf_refuse_ncnn_parameter(layer, id);
    for (int side = 0; side < SIDES; side++) {
        if (window->same ? pads[side] != window->same : pads[side] < 0)
            return sf_refuse_ncnn_parameter(layer, ids[side]);
        pads[side] -= window->same;
    }
    return SFUMO_OK;
}

static bool has_pads(const window *window) {
    return window->pads[TOP] || window->pads[LEFT] || window->pads[BOTTOM] || window->pads[RIGHT];
}

static void set_window(ncnn_layer *layer, const window *window) {
    SET("kernel_shape", window->taps[0], window->taps[1]);
    SET("strides", window->strides[0], window->strides[1]);
    SET("dilations", window->dilations[0], window->dilations[1]);
    SET("pads", window->pads[TOP], window->pads[LEFT], window->pads[BOTTOM], window->pads[RIGHT]);
    if (window->same)
        SET_TEXT("auto_pad", window->same == SAME_UPPER ? "SAME_UPPER" : "SAME_LOWER");
}

/* `shape` becomes that of the weights, whose count gives the inputs of a group. */
static sfumo_status take_weights(ncnn_layer *layer, int64_t count, bool has_bias, window *window,
                                 int64_t shape[4]) {
    memcpy(shape, (int64_t[]){WHOLE(0, 0), 0, window->taps[0], window->taps[1]}, 4 * sizeof *shape);
    double others = (double)shape[0] * (double)shape[2] * (double)shape[3];
    if (shape[0] < 1 || shape[2] < 1 || shape[3] < 1 || count < 1 ||
        fmod((double)count, others) != 0)
        return SF_FAIL(SFUMO_BAD_DATA, "%lld weights do not make %lld kernels of %lldx%lld",
                       (long long)count, (long long)shape[0], (long long)shape[3],
                       (long long)shape[2]);
    shape[1] = count / (int64_t)others;
    SF_TRY(sf_take_ncnn_array(layer, true, 4, shape, &window->weights));
    window->bias = SF_ABSENT;
    return has_bias ? sf_take_ncnn_array(layer, false, 1, shape, &window->bias) : SFUMO_OK;
}

/* `dynamic_id` says that the weights are another blob, and 8 that they are quantised. */
static sfumo_status read_kernel(ncnn_layer *layer, int dynamic_id, window *window,
                                int64_t shape[4]) {
    if (WHOLE(8, 0) || WHOLE(dynamic_id, 0))
        return sf_refuse_ncnn_parameter(layer, WHOLE(8, 0) ? 8 : dynamic_id);
    read_pair(layer, 1, 0, window->taps);
    read_pair(layer, 2, 1, window->dilations);
    read_pair(layer, 3, 1, window->strides);
    SF_TRY(read_pads(layer, 4, window));
    window->groups = WHOLE(7, 1);
    if (window->groups < 1 || (window->groups > 1 && !strstr(layer->type, "DepthWise")))
        return sf_refuse_ncnn_parameter(layer, 7);
    return take_weights(layer, WHOLE(6, 0), WHOLE(5, 0), window, shape);
}

sfumo_status sf_ncnn_convolution(ncnn_layer *layer, int *wire) {
    window window = {0};
    SF_TRY(read_kernel(layer, 19, &window, (int64_t[4]){0}));
    float fill = REAL(18, 0);
    if (fill != 0 && window.same)
        return sf_refuse_ncnn_parameter(layer, 18);
    if (fill != 0 && has_pads(&window)) {
        const int64_t *pads = window.pads;
        *wire = APPLY("Pad", APPLY("ncnn.Picture", *wire),
                      INTEGERS(0, 0, pads[TOP], pads[LEFT], 0, 0, pads[BOTTOM], pads[RIGHT]),
                      REALS(fill));
        memset(window.pads, 0, sizeof window.pads);
    }
    if (strstr(layer->type, "DepthWise"))
        *wire = APPLY("ncnn.Picture", *wire);
    *wire = APPLY("ncnn.Convolution", *wire, window.weights, window.bias);
    SET("group", window.groups);
    set_window(layer, &window);
    return sf_ncnn_activation(layer, wire);
}

sfumo_status sf_ncnn_deconvolution(ncnn_layer *layer, int *wire) {
    window window = {0};
    int64_t shape[4] = {0};
    SF_TRY(read_kernel(layer, 28, &window, shape));
    int64_t width = WHOLE(20, 0), height = WHOLE(21, width), groups = window.groups;
    if (width > 0 && height > 0 && !has_pads(&window))
        return sf_refuse_ncnn_parameter(layer, 20);
    window.same = 0; /* it only says how to cut to that size */

    /* ONNX has the inputs first. */
    int weights =
        APPLY("Reshape", window.weights, INTEGERS(groups, -1, shape[1], shape[2], shape[3]));
    weights = APPLY("Transpose", weights);
    SET("perm", 0, 2, 1, 3, 4);
    weights = APPLY("Reshape", weights, INTEGERS(groups * shape[1], -1, shape[2], shape[3]));
    *wire = APPLY("ConvTranspose", APPLY("ncnn.Picture", *wire), weights, window.bias);
    SET("group", groups);
    SET("output_padding", WHOLE(19, WHOLE(18, 0)), WHOLE(18, 0));
    set_window(layer, &window);
    return sf_ncnn_activation(layer, wire);
}

sfumo_status sf_ncnn_inner_product(ncnn_layer *layer, int *wire) {
    window window = {{1, 1}};
    if (WHOLE(8, 0))
        return sf_refuse_ncnn_parameter(layer, 8);
    SF_TRY(take_weights(layer, WHOLE(2, 0), WHOLE(1, 0), &window, (int64_t[4]){0}));
    *wire = APPLY("ncnn.InnerProduct", *wire, window.weights, window.bias);
    return sf_ncnn_activation(layer, wire);
}

sfumo_status sf_ncnn_pooling(ncnn_layer *layer, int *wire) {
    enum { FULL, VALID, UPPER, LOWER };
    window window = {.dilations = {1, 1}};
    int64_t kind = WHOLE(0, 0), mode = WHOLE(5, 0), size[2];
    bool global = WHOLE(4, 0), counts_padding = WHOLE(6, 0), adaptive = WHOLE(7, 0);
    read_pair(layer, 1, 0, window.taps);
    read_pair(layer, 2, 1, window.strides);
    read_pair(layer, 8, 0, size);
    SF_TRY(read_pads(layer, 3, &window));
    if (kind < 0 || kind > 1)
        return sf_refuse_ncnn_parameter(layer, 0);
    *wire = APPLY("ncnn.Picture", *wire);
    if (global || adaptive) {
        if (!global && (size[0] != 1 || size[1] != 1))
            return sf_refuse_ncnn_parameter(layer, size[1] != 1 ? 8 : 18);
        *wire = APPLY(kind ? "GlobalAveragePool" : "GlobalMaxPool", *wire);
        return global ? sf_ncnn_flatten(layer, wire) : SFUMO_OK;
    }
    if (window.same)
        return sf_refuse_ncnn_parameter(layer, 3);
    /* Where ncnn finds the padding itself, an average still leaves out the pads that are given. */
    if (mode < FULL || mode > LOWER ||
        (mode >= UPPER && kind && !counts_padding && has_pads(&window)))
        return sf_refuse_ncnn_parameter(layer, 5);
    window.same = mode == UPPER ? SAME_UPPER : mode == LOWER ? SAME_LOWER : 0;
    *wire = APPLY(kind ? "ncnn.AveragePool" : "ncnn.MaxPool", *wire);
    SET("pads_last_window", mode == FULL);
    SET("count_include_pad", counts_padding || window.same);
    set_window(layer, &window);
    return SFUMO_OK;
}
