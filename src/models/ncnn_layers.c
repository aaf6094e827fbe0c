/* The table of ncnn's layers, and those that work on each value alone. */
#include <float.h>
#include <string.h>

#include "models/ncnn.h"

static int leaky(ncnn_layer *layer, int wire, float slope) {
    wire = APPLY("LeakyRelu", wire);
    SET_REALS("alpha", slope);
    return wire;
}

/* ncnn compares with the two knees, which change places unless the slope is positive. */
static sfumo_status hard_sigmoid(ncnn_layer *layer, int id, float slope, float offset, int *wire) {
    if (slope <= 0)
        return sf_refuse_ncnn_parameter(layer, id);
    *wire = APPLY("HardSigmoid", *wire);
    SET_REALS("alpha", slope);
    SET_REALS("beta", offset);
    return SFUMO_OK;
}

sfumo_status sf_ncnn_activation(ncnn_layer *layer, int *wire) {
    enum { NONE, RELU, LEAKY, CLIP, SIGMOID, MISH, HARD_SWISH };
    const ncnn_parameter *list = sf_ncnn_list(layer, 10, true);
    int64_t kind = WHOLE(9, NONE);
    if (list->count < (kind == CLIP || kind == HARD_SWISH ? 2 : kind == LEAKY))
        return sf_refuse_ncnn_parameter(layer, 10);
    float first = (float)list->values[0], second = (float)list->values[1];
    int gate = *wire;
    switch (kind) {
    case NONE: break;
    case RELU: *wire = APPLY("Relu", *wire); break;
    case LEAKY: *wire = leaky(layer, *wire, first); break;
    case CLIP: *wire = APPLY("Clip", *wire, REALS(first), REALS(second)); break;
    case SIGMOID: *wire = APPLY("Sigmoid", *wire); break;
    case MISH: *wire = APPLY("Mish", *wire); break;
    case HARD_SWISH:
        SF_TRY(hard_sigmoid(layer, 10, first, second, &gate));
        *wire = APPLY("Mul", *wire, gate);
        break;
    default: return sf_refuse_ncnn_parameter(layer, 9);
    }
    return SFUMO_OK;
}

static sfumo_status pointwise(ncnn_layer *layer, int *wire) {
    const char *type = layer->type;
    if (!strcmp(type, "ReLU")) {
        *wire = leaky(layer, *wire, REAL(0, 0));
    } else if (!strcmp(type, "ELU")) {
        *wire = APPLY("Elu", *wire);
        SET_REALS("alpha", REAL(0, 0.1f));
    } else if (!strcmp(type, "Clip")) {
        *wire = APPLY("Clip", *wire, REALS(REAL(0, -FLT_MAX)), REALS(REAL(1, FLT_MAX)));
    } else if (!strcmp(type, "Dropout")) {
        *wire = APPLY("Mul", *wire, REALS(REAL(0, 1)));
    } else if (!strcmp(type, "GELU")) {
        *wire = APPLY("Gelu", *wire);
        SET_TEXT("approximate", WHOLE(0, 0) ? "tanh" : "none");
    } else { /* AbsVal, Erf, Mish, Softplus or TanH */
        static const char *const types[] = {"Abs", "Erf", "Mish", "Softplus", "Tanh"};
        for (int i = 0; i < SF_COUNT(types); i++)
            if (*types[i] == *type)
                *wire = APPLY(types[i], *wire);
    }
    return SFUMO_OK;
}

static sfumo_status unary_op(ncnn_layer *layer, int *wire) {
    enum { SQUARE = 4, RECIPROCAL_ROOT = 6 };
    static const char *const types[] = {
        "Abs", "Neg", "Floor", "Ceil", "Pow",  "Sqrt",       "Pow",  "Exp", "Log",  "Sin",
        "Cos", "Tan", "Asin",  "Acos", "Atan", "Reciprocal", "Tanh", NULL,  "Round"};
    int64_t kind = WHOLE(0, 0);
    if (kind < 0 || kind >= SF_COUNT(types) || !types[kind])
        return sf_refuse_ncnn_parameter(layer, 0);
    *wire = kind == SQUARE || kind == RECIPROCAL_ROOT
                ? APPLY(types[kind], *wire, REALS(kind == SQUARE ? 2 : -0.5f))
                : APPLY(types[kind], *wire);
    return SFUMO_OK;
}

/* The sigmoids, and the swishes that multiply by them. */
static sfumo_status gated(ncnn_layer *layer, int *wire) {
    int gate = *wire;
    if (*layer->type == 'H')
        SF_TRY(hard_sigmoid(layer, 0, REAL(0, 0.2f), REAL(1, 0.5f), &gate));
    else
        gate = APPLY("Sigmoid", gate);
    *wire = strstr(layer->type, "Swish") ? APPLY("Mul", *wire, gate) : gate;
    return SFUMO_OK;
}

/* Combines `wire` with the next array of the .bin file, which has a term for each channel. */
static sfumo_status combine_channels(ncnn_layer *layer, const char *type, int64_t count,
                                     int *wire) {
    int terms;
    SF_TRY(sf_take_ncnn_array(layer, false, 2, (int64_t[]){1, count}, &terms));
    bool shared = count == 1 && !strcmp(type, "PRelu");
    *wire = APPLY(type, *wire, shared ? terms : APPLY("ncnn.Channels", terms, *wire));
    return SFUMO_OK;
}

static sfumo_status prelu(ncnn_layer *layer, int *wire) {
    return combine_channels(layer, "PRelu", WHOLE(0, 0), wire);
}

static sfumo_status scale(ncnn_layer *layer, int *wire) {
    int64_t count = WHOLE(0, 0);
    bool has_bias = WHOLE(1, 0);
    if (count == NCNN_UNSET) {
        *wire = APPLY("Mul", *wire, APPLY("ncnn.Channels", sf_ncnn_second_input(layer), *wire));
        return has_bias ? sf_refuse_ncnn_parameter(layer, 1) : SFUMO_OK;
    }
    SF_TRY(combine_channels(layer, "Mul", count, wire));
    return has_bias ? combine_channels(layer, "Add", count, wire) : SFUMO_OK;
}

static sfumo_status batch_norm(ncnn_layer *layer, int *wire) {
    enum { SLOPE, MEAN, VARIANCE, BIAS, ARRAYS };
    int arrays[ARRAYS];
    for (int i = 0; i < ARRAYS; i++)
        SF_TRY(sf_take_ncnn_array(layer, false, 1, &(int64_t){WHOLE(0, 0)}, &arrays[i]));
    /* Rather than by a deviation of 0, ncnn divides by 1e-4. */
    int variance = APPLY("Add", arrays[VARIANCE], REALS(REAL(1, 0)));
    variance = APPLY("Where", APPLY("Equal", variance, REALS(0)), REALS(1e-8f), variance);
    *wire = APPLY("BatchNormalization", *wire, arrays[SLOPE], arrays[BIAS], arrays[MEAN], variance);
    SET_REALS("epsilon", 0);
    return SFUMO_OK;
}

static sfumo_status eltwise(ncnn_layer *layer, int *wire) {
    static const char *const types[] = {"Mul", "Add", "Max"};
    const ncnn_parameter *factors = sf_ncnn_list(layer, 1, true);
    int64_t kind = WHOLE(0, 0);
    bool weighted = kind == 1 && factors->count;
    if (kind < 0 || kind >= SF_COUNT(types))
        return sf_refuse_ncnn_parameter(layer, 0);
    if (weighted && factors->count < layer->input_count)
        return sf_refuse_ncnn_parameter(layer, 1);
    layer->inputs_taken = SF_MAX(layer->input_count, 2);
    for (int i = 0; i < layer->input_count; i++) {
        int term = i ? APPLY("ncnn.Alike", layer->inputs[i], *layer->inputs) : *wire;
        if (weighted && factors->values[i] != 1)
            term = APPLY("Mul", term, REALS((float)factors->values[i]));
        *wire = i ? APPLY(types[kind], *wire, term) : term;
    }
    return SFUMO_OK;
}

static sfumo_status binary_op(ncnn_layer *layer, int *wire) {
    enum { REVERSED = 7 };
    static const char *const types[] = {
        "Add", "Sub", "Mul", "Div", "Max", "Min", "Pow", [REVERSED] = "Sub", "Div", "Pow"};
    int64_t kind = WHOLE(0, 0);
    if (kind < 0 || kind >= SF_COUNT(types))
        return sf_refuse_ncnn_parameter(layer, 0);
    int first = *wire, second = REALS(REAL(2, 0));
    if (!WHOLE(1, 0)) {
        int other = sf_ncnn_second_input(layer);
        first = APPLY("ncnn.Broadcast", *wire, other);
        second = APPLY("ncnn.Broadcast", other, *wire);
    }
    *wire = kind < REVERSED ? APPLY(types[kind], first, second) : APPLY(types[kind], second, first);
    return SFUMO_OK;
}

static sfumo_status memory_data(ncnn_layer *layer, int *wire) {
    static const int ids[] = {2, 11, 1, 0}; /* channels, depth, height, width */
    int64_t shape[1 + SF_COUNT(ids)] = {1}, encoding = WHOLE(21, 1);
    int rank = 1;
    layer->inputs_taken = 0;
    for (int i = 0; i < SF_COUNT(ids); i++) {
        int64_t length = WHOLE(ids[i], 0);
        bool needed = !ids[i] || (ids[i] == 1 && rank > 1) || (ids[i] == 2 && WHOLE(11, 0));
        if (length < needed)
            return sf_refuse_ncnn_parameter(layer, ids[i]);
        if (length)
            shape[rank++] = length;
    }
    if (encoding < 0 || encoding > 1)
        return sf_refuse_ncnn_parameter(layer, 21);
    return sf_take_ncnn_array(layer, !encoding, rank, shape, wire);
}

/* The size is only a hint, as it is to ncnn, but the input always has three dimensions. */
static sfumo_status input(ncnn_layer *layer, int *wire) {
    for (int id = 0; id < 3; id++)
        WHOLE(id, 0);
    if (WHOLE(11, 0) > 0)
        return sf_refuse_ncnn_parameter(layer, 11);
    if (layer->model->input != SF_ABSENT)
        return SF_FAIL(SFUMO_BAD_DATA, "is a second input, and only one is supported");
    layer->inputs_taken = 0;
    *wire = layer->model->input = sf_wire_named(layer->model, NULL);
    return SFUMO_OK;
}

static const struct entry {
    const char *type;
    ncnn_translation *translate; /* NULL passes inputs on, to any number of outputs */
} entries[] = {
    {"AbsVal", pointwise},
    {"BatchNorm", batch_norm},
    {"BinaryOp", binary_op},
    {"Clip", pointwise},
    {"Concat", sf_ncnn_concat},
    {"Convolution", sf_ncnn_convolution},
    {"ConvolutionDepthWise", sf_ncnn_convolution},
    {"Crop", sf_ncnn_crop},
    {"Deconvolution", sf_ncnn_deconvolution},
    {"DeconvolutionDepthWise", sf_ncnn_deconvolution},
    {"Dropout", pointwise},
    {"ELU", pointwise},
    {"Eltwise", eltwise},
    {"Erf", pointwise},
    {"Flatten", sf_ncnn_flatten},
    {"GELU", pointwise},
    {"HardSigmoid", gated},
    {"HardSwish", gated},
    {"InnerProduct", sf_ncnn_inner_product},
    {"Input", input},
    {"Interp", sf_ncnn_interp},
    {"MemoryData", memory_data},
    {"Mish", pointwise},
    {"Noop", NULL},
    {"PReLU", prelu},
    {"Padding", sf_ncnn_padding},
    {"PixelShuffle", sf_ncnn_shuffle},
    {"Pooling", sf_ncnn_pooling},
    {"ReLU", pointwise},
    {"Reorg", sf_ncnn_shuffle},
    {"Reshape", sf_ncnn_reshape},
    {"Scale", scale},
    {"Sigmoid", gated},
    {"Softplus", pointwise},
    {"Split", NULL},
    {"Swish", gated},
    {"TanH", pointwise},
    {"UnaryOp", unary_op},
};

static const struct entry *entry_of(const char *type) {
    for (int i = 0; i < SF_COUNT(entries); i++)
        if (!strcmp(entries[i].type, type))
            return &entries[i];
    return NULL;
}

bool sf_knows_ncnn_layer(const char *type) {
    return entry_of(type);
}

sfumo_status sf_translate_ncnn_layer(ncnn_layer *layer) {
    const struct entry *entry = entry_of(layer->type);
    if (!entry)
        return SF_FAIL(SFUMO_BAD_DATA, "%s is not supported", layer->type);
    bool one_for_one = !strcmp(layer->type, "Noop");
    int wire = layer->input_count ? *layer->inputs : SF_ABSENT;
    layer->inputs_taken = one_for_one ? layer->output_count : 1;
    sfumo_status status = entry->translate ? entry->translate(layer, &wire) : SFUMO_OK;
    SF_TRY(sf_check_ncnn_parameters(layer, !status));
    SF_TRY(status);
    if (layer->input_count != layer->inputs_taken)
        return SF_FAIL(SFUMO_BAD_DATA, "%s with these parameters takes %d input%s, not %d",
                       layer->type, layer->inputs_taken, layer->inputs_taken == 1 ? "" : "s",
                       layer->input_count);
    if (entry->translate && layer->output_count > 1)
        return SF_FAIL(SFUMO_BAD_DATA, "%s has one output, not %d", layer->type,
                       layer->output_count);
    for (int i = 0; i < layer->output_count; i++)
        sf_add_operator(layer->model, "Identity", layer->name, 1,
                        one_for_one ? &layer->inputs[i] : &wire, 1, &layer->outputs[i]);
    return SFUMO_OK;
}
