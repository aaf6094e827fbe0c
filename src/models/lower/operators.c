/* The table of operators, and the checks of a model against it that need no shapes. */
#include "models/lower/operators.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "models/lower/attention.h"
#include "models/lower/ncnn.h"

static sfumo_status keep(sf_net_builder *builder, sf_net_tensor *x) {
    (void)builder, (void)x;
    return SFUMO_OK;
}

static sfumo_status drop_out(sf_net_builder *builder, sf_net_tensor *x) {
    sf_list ratio, training;
    SF_TRY(sf_get_list(builder, "ratio", 1, &ratio));
    SF_TRY(sf_get_list(builder, "training_mode", 2, &training));
    bool trains = (training.count && *training.integers) || !sf_integer(builder, "is_test", 1);
    return trains && (!ratio.count || *ratio.reals != 0)
               ? SF_REFUSE("training mode is not supported")
               : keep(builder, x);
}

#define BROADCASTS "axis<7 broadcast<7"
#define REDUCES "axes keepdims noop_with_empty_axes"
#define WINDOW "auto_pad$ dilations kernel_shape pads strides "

/* In the order of strcmp(). */
static const sf_operator_kind kinds[] = {
    {"Abs", sf_rule_exact, 1, 1, SF_ON_ANYTHING, ""},
    {"Acos", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"Acosh", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"Add", sf_rule_arithmetic, 2, 2, SF_ON_REALS_OR_SIZES, BROADCASTS},
    {"And", sf_rule_activation, 2, 2, SF_ON_ANYTHING, "broadcast<7"},
    {"ArgMax", sf_rule_arg_extreme, 1, 1, SF_ON_ANYTHING, "axis keepdims select_last_index"},
    {"ArgMin", sf_rule_arg_extreme, 1, 1, SF_ON_ANYTHING, "axis keepdims select_last_index"},
    {"Asin", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"Asinh", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"Atan", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"Atanh", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"Attention", sf_rule_token_attention, 3, 4, SF_ON_REALS,
     "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision"},
    {"AveragePool", sf_rule_pool, 1, 1, SF_ON_REALS, WINDOW "ceil_mode count_include_pad"},
    {"BatchNormalization", sf_rule_batch_norm, 5, 5, SF_ON_REALS,
     "epsilon is_test<7 momentum spatial<9 training_mode"},
    {"Cast", sf_rule_cast, 1, 1, SF_ON_ANYTHING, "round_mode$ saturate to"},
    {"CastLike", sf_rule_cast, 2, 2, SF_ON_ANYTHING, "round_mode$ saturate"},
    {"Ceil", sf_rule_exact, 1, 1, SF_ON_ANYTHING, ""},
    {"Celu", sf_rule_activation, 1, 1, SF_ON_REALS, "alpha"},
    {"Clip", sf_rule_clip, 1, 3, SF_ON_ANYTHING, "max min"},
    {"Concat", sf_rule_concat, 1, INT_MAX, SF_ON_ANYTHING, "axis"},
    {"Constant", sf_rule_constant, 0, 0, SF_ON_ANYTHING,
     "value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", sf_rule_filled, 1, 1, SF_ON_CONSTANTS, "value"},
    {"Conv", sf_rule_conv, 2, 3, SF_ON_REALS, WINDOW "group"},
    {"ConvTranspose", sf_rule_conv_transpose, 2, 3, SF_ON_REALS,
     WINDOW "group output_padding output_shape"},
    {"Cos", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"Cosh", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"CumSum", sf_rule_running_sum, 2, 2, SF_ON_REALS_OR_SIZES, "exclusive reverse"},
    {"DepthToSpace", sf_rule_shuffle, 1, 1, SF_ON_ANYTHING, "blocksize mode$"},
    {"Div", sf_rule_arithmetic, 2, 2, SF_ON_REALS_OR_SIZES, BROADCASTS},
    {"Dropout", drop_out, 1, 3, SF_ON_REALS, "is_test<7 ratio seed"},
    {"Einsum", sf_rule_einsum, 1, INT_MAX, SF_ON_REALS, "equation$"},
    {"Elu", sf_rule_activation, 1, 1, SF_ON_REALS, "alpha"},
    {"Equal", sf_rule_exact, 2, 2, SF_ON_ANYTHING, "broadcast<7"},
    {"Erf", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"Exp", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"Expand", sf_rule_expand, 2, 2, SF_ON_ANYTHING, ""},
    {"Flatten", sf_rule_flatten, 1, 1, SF_ON_ANYTHING, "axis"},
    {"Floor", sf_rule_exact, 1, 1, SF_ON_ANYTHING, ""},
    {"Gather", sf_rule_gather, 2, 2, SF_ON_ANYTHING, "axis"},
    {"GatherElements", sf_rule_gather_elements, 2, 2, SF_ON_ANYTHING, "axis"},
    {"GatherND", sf_rule_gather_nd, 2, 2, SF_ON_ANYTHING, "batch_dims"},
    {"Gelu", sf_rule_activation, 1, 1, SF_ON_REALS, "approximate$"},
    {"Gemm", sf_rule_gemm, 2, 3, SF_ON_REALS, "alpha beta broadcast<7 transA transB"},
    {"GlobalAveragePool", sf_rule_global_mean, 1, 1, SF_ON_REALS, ""},
    {"GlobalMaxPool", sf_rule_pool, 1, 1, SF_ON_REALS, ""},
    {"Greater", sf_rule_activation, 2, 2, SF_ON_ANYTHING, "broadcast<7"},
    {"GreaterOrEqual", sf_rule_activation, 2, 2, SF_ON_ANYTHING, ""},
    {"GridSample", sf_rule_grid_sample, 2, 2, SF_ON_REALS, "align_corners mode$ padding_mode$"},
    {"GroupNormalization", sf_rule_group_norm, 3, 3, SF_ON_REALS, "epsilon num_groups stash_type"},
    {"HardSigmoid", sf_rule_activation, 1, 1, SF_ON_REALS, "alpha beta"},
    {"HardSwish", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"Identity", keep, 1, 1, SF_ON_ANYTHING, ""},
    {"If", keep, 4, INT_MAX, SF_ON_ANYTHING, ""},
    {"InstanceNormalization", sf_rule_group_norm, 3, 3, SF_ON_REALS, "epsilon"},
    {"IsInf", sf_rule_activation, 1, 1, SF_ON_REALS, "detect_negative detect_positive"},
    {"IsNaN", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"LRN", sf_rule_local_norm, 1, 1, SF_ON_REALS, "alpha beta bias size"},
    {"LayerNormalization", sf_rule_layer_norm, 2, 3, SF_ON_REALS, "axis epsilon stash_type"},
    {"LeakyRelu", sf_rule_activation, 1, 1, SF_ON_REALS, "alpha"},
    {"Less", sf_rule_activation, 2, 2, SF_ON_ANYTHING, "broadcast<7"},
    {"LessOrEqual", sf_rule_activation, 2, 2, SF_ON_ANYTHING, ""},
    {"Log", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"LogSoftmax", sf_rule_softmax, 1, 1, SF_ON_REALS, "axis"},
    {"LpNormalization", sf_rule_lp_norm, 1, 1, SF_ON_REALS, "axis p"},
    {"MatMul", sf_rule_matmul, 2, 2, SF_ON_REALS, ""},
    {"Max", sf_rule_arithmetic, 1, INT_MAX, SF_ON_ANYTHING, ""},
    {"MaxPool", sf_rule_pool, 1, 1, SF_ON_ANYTHING, WINDOW "ceil_mode storage_order"},
    {"Mean", sf_rule_arithmetic, 1, INT_MAX, SF_ON_REALS, ""},
    {"Min", sf_rule_arithmetic, 1, INT_MAX, SF_ON_ANYTHING, ""},
    {"Mish", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"Mod", sf_rule_exact, 2, 2, SF_ON_REALS_OR_SIZES, "fmod"},
    {"Mul", sf_rule_arithmetic, 2, 2, SF_ON_REALS_OR_SIZES, BROADCASTS},
    {"Neg", sf_rule_negate, 1, 1, SF_ON_REALS_OR_SIZES, ""},
    {"Not", sf_rule_activation, 1, 1, SF_ON_ANYTHING, ""},
    {"Or", sf_rule_activation, 2, 2, SF_ON_ANYTHING, "broadcast<7"},
    {"PRelu", sf_rule_arithmetic, 2, 2, SF_ON_REALS_OR_SIZES, ""},
    {"Pad", sf_rule_pad, 1, 4, SF_ON_ANYTHING, "mode$ paddings<2 pads>1 value"},
    {"Pow", sf_rule_exact, 2, 2, SF_ON_REALS_OR_SIZES, "broadcast<7"},
    {"RMSNormalization", sf_rule_layer_norm, 2, 2, SF_ON_REALS, "axis epsilon stash_type"},
    {"Range", sf_rule_range, 3, 3, SF_ON_CONSTANTS, "stash_type"},
    {"Reciprocal", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"ReduceL1", sf_rule_reduce, 1, 2, SF_ON_REALS, REDUCES},
    {"ReduceL2", sf_rule_reduce, 1, 2, SF_ON_REALS, REDUCES},
    {"ReduceLogSum", sf_rule_reduce, 1, 2, SF_ON_REALS, REDUCES},
    {"ReduceLogSumExp", sf_rule_reduce, 1, 2, SF_ON_REALS, REDUCES},
    {"ReduceMax", sf_rule_reduce, 1, 2, SF_ON_ANYTHING, REDUCES},
    {"ReduceMean", sf_rule_reduce, 1, 2, SF_ON_REALS, REDUCES},
    {"ReduceMin", sf_rule_reduce, 1, 2, SF_ON_ANYTHING, REDUCES},
    {"ReduceProd", sf_rule_reduce, 1, 2, SF_ON_REALS_OR_SIZES, REDUCES},
    {"ReduceSum", sf_rule_reduce, 1, 2, SF_ON_REALS_OR_SIZES, REDUCES},
    {"ReduceSumSquare", sf_rule_reduce, 1, 2, SF_ON_REALS, REDUCES},
    {"Relu", sf_rule_activation, 1, 1, SF_ON_ANYTHING, ""},
    {"Reshape", sf_rule_reshape, 1, 2, SF_ON_ANYTHING, "allowzero shape"},
    {"Resize", sf_rule_resize, 1, 4, SF_ON_ANYTHING,
     "antialias>10 axes coordinate_transformation_mode$>10 cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy$ mode$ nearest_mode$>10"},
    {"Round", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"ScatterND", sf_rule_scatter_nd, 3, 3, SF_ON_ANYTHING, "reduction$"},
    {"Selu", sf_rule_activation, 1, 1, SF_ON_REALS, "alpha gamma"},
    {"Shape", sf_rule_shape, 1, 1, SF_ON_ANYTHING, "end start"},
    {"Shrink", sf_rule_activation, 1, 1, SF_ON_REALS, "bias lambd"},
    {"Sigmoid", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"Sign", sf_rule_activation, 1, 1, SF_ON_ANYTHING, ""},
    {"Sin", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"Sinh", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"Size", sf_rule_size, 1, 1, SF_ON_ANYTHING, ""},
    {"Slice", sf_rule_slice, 1, 5, SF_ON_ANYTHING, "axes ends starts"},
    {"Softmax", sf_rule_softmax, 1, 1, SF_ON_REALS, "axis"},
    {"Softplus", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"Softsign", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"SpaceToDepth", sf_rule_shuffle, 1, 1, SF_ON_ANYTHING, "blocksize mode$"},
    {"Split", sf_rule_split, 1, 2, SF_ON_ANYTHING, "axis num_outputs split"},
    {"Sqrt", sf_rule_exact, 1, 1, SF_ON_REALS_OR_SIZES, ""},
    {"Squeeze", sf_rule_squeeze, 1, 2, SF_ON_ANYTHING, "axes"},
    {"Sub", sf_rule_arithmetic, 2, 2, SF_ON_REALS_OR_SIZES, BROADCASTS},
    {"Sum", sf_rule_arithmetic, 1, INT_MAX, SF_ON_REALS_OR_SIZES, ""},
    {"Swish", sf_rule_activation, 1, 1, SF_ON_REALS, "alpha"},
    {"Tan", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"Tanh", sf_rule_activation, 1, 1, SF_ON_REALS, ""},
    {"ThresholdedRelu", sf_rule_activation, 1, 1, SF_ON_REALS, "alpha"},
    {"Tile", sf_rule_tile, 2, 2, SF_ON_ANYTHING, ""},
    {"Transpose", sf_rule_transpose, 1, 1, SF_ON_ANYTHING, "perm"},
    {"Unsqueeze", sf_rule_unsqueeze, 1, 2, SF_ON_ANYTHING, "axes"},
    {"Upsample", sf_rule_resize, 1, 2, SF_ON_ANYTHING, "height_scale<7 mode$ scales width_scale<7"},
    {"Where", sf_rule_exact, 3, 3, SF_ON_ANYTHING, ""},
    {"Xor", sf_rule_activation, 2, 2, SF_ON_ANYTHING, "broadcast<7"},
    {"ncnn.Alike", sf_rule_ncnn_alike, 2, 2},
    {"ncnn.AveragePool", sf_rule_ncnn_pool, 1, 1},
    {"ncnn.Broadcast", sf_rule_ncnn_broadcast, 2, 2},
    {"ncnn.Channels", sf_rule_ncnn_channels, 2, 2},
    {"ncnn.Concat", sf_rule_ncnn_concat, 1, INT_MAX},
    {"ncnn.Convolution", sf_rule_ncnn_convolution, 2, 3},
    {"ncnn.Crop", sf_rule_ncnn_crop, 1, 2},
    {"ncnn.Expression", sf_rule_ncnn_expression, 1, INT_MAX},
    {"ncnn.InnerProduct", sf_rule_ncnn_inner_product, 2, 3},
    {"ncnn.Interp", sf_rule_ncnn_interp, 1, 2},
    {"ncnn.MaxPool", sf_rule_ncnn_pool, 1, 1},
    {"ncnn.Output", sf_rule_ncnn_output, 1, 1},
    {"ncnn.Padding", sf_rule_ncnn_padding, 1, 1},
    {"ncnn.Picture", sf_rule_ncnn_picture, 1, 1},
    {"ncnn.Reorg", sf_rule_ncnn_reorg, 1, 1},
    {"ncnn.Reshape", sf_rule_ncnn_reshape, 2, 2},
    {"ncnn.Slice", sf_rule_ncnn_slice, 3, 4},
    {"sfumo.ChannelAttention", sf_rule_channel_attention, 4, 4, SF_ON_REALS, "grid heads window"},
    {"sfumo.OffsetSample", sf_rule_offset_sample, 2, 2},
    {"sfumo.WindowAttention", sf_rule_window_attention, 3, 4, SF_ON_REALS,
     "crossed grid heads key_window multiple scale shift window"},
};

static int by_type(const void *type, const void *kind) {
    return strcmp(type, ((const sf_operator_kind *)kind)->type);
}

const sf_operator_kind *sf_kind_of(const sf_operator *op) {
    return bsearch(op->type, kinds, SF_COUNT(kinds), sizeof *kinds, by_type);
}

/* Why a wire cannot be read, if it is one of the extra outputs that only training has a use for. */
static sfumo_status check_wire(const sf_model *model, int wire) {
    int writer = wire == SF_ABSENT ? SF_ABSENT : model->wires[wire].writer;
    const sf_operator *op = writer == SF_ABSENT ? NULL : &model->operators[writer];
    if (op && op->outputs[0] != wire && strcmp(op->type, "Split") != 0 &&
        strcmp(op->type, "If") != 0)
        return SF_REFUSE("%s: only the first output of %s is supported", op->name, op->type);
    return SFUMO_OK;
}

static sfumo_status check_inputs(const sf_model *model, const sf_operator *op) {
    if (op->input_count > sf_kind_of(op)->most_inputs)
        return SF_REFUSE("%s: %s takes at most %d inputs", op->name, op->type,
                         sf_kind_of(op)->most_inputs);
    int needed = sf_kind_of(op)->most_inputs == INT_MAX ? SF_MAX(op->input_count, 1)
                                                        : sf_kind_of(op)->least_inputs;
    for (int i = 0; i < SF_MAX(op->input_count, needed); i++) {
        if (i < needed && (i >= op->input_count || op->inputs[i] == SF_ABSENT))
            return SF_REFUSE("%s: %s needs %d inputs", op->name, op->type, needed);
        SF_TRY(check_wire(model, op->inputs[i]));
    }
    return SFUMO_OK;
}

static bool allows(const char *list, const sf_attribute *attribute, int opset) {
    for (const char *at = list; *at; at += strcspn(at, " "), at = sf_skip_space(at)) {
        size_t length = strcspn(at, " $<>");
        if (strlen(attribute->name) != length || strncmp(at, attribute->name, length) != 0)
            continue;
        at += length;
        if (sf_scan_word(&at, "$") != (attribute->text != NULL))
            return false;
        const char *number = at + (*at == '<' || *at == '>');
        int64_t bound;
        return !sf_scan_integer(&number, &bound) || (*at == '<' ? opset < bound : opset > bound);
    }
    return false;
}

static sfumo_status check_attributes(const sf_model *model, const sf_operator *op) {
    for (int i = 0; model->is_onnx && i < op->attribute_count; i++)
        if (!allows(sf_kind_of(op)->attributes, &op->attributes[i], model->opset) &&
            !allows("consumed_inputs<6" /* a hint about memory */, &op->attributes[i],
                    model->opset))
            return SF_REFUSE("%s: %s of opset %d with the attribute '%s' is not supported",
                             op->name, op->type, model->opset, op->attributes[i].name);
    return SFUMO_OK;
}

static bool is_supported(const sf_model *model, const sf_operator *op, bool on_features) {
    const sf_operator_kind *kind = sf_kind_of(op);
    return kind && (kind->attributes || !model->is_onnx) &&
           (kind->domain != SF_ON_CONSTANTS || !on_features);
}

sfumo_status sf_check_operators(const sf_model *model) {
    const sf_operator *end = model->operators + model->operator_count;
    bool *varies = calloc((size_t)model->wire_count, sizeof *varies);
    if (!varies)
        return SF_OUT_OF_MEMORY();
    char unknown[SF_ERROR_SIZE * 3 / 4] = "", item[160];
    varies[model->input] = true;
    for (int i = 0; i < model->further_input_count; i++)
        varies[model->further_inputs[i].wire] = true;
    for (const sf_operator *op = model->operators; op < end; op++) {
        bool on_features = false;
        for (int i = 0; i < op->input_count; i++)
            on_features |= op->inputs[i] != SF_ABSENT && varies[op->inputs[i]];
        for (int i = 0; i < op->output_count; i++)
            if (op->outputs[i] != SF_ABSENT)
                varies[op->outputs[i]] =
                    on_features && strcmp(op->type, "Shape") != 0 && strcmp(op->type, "Size") != 0;
        size_t length = strlen(unknown);
        sf_format(item, sizeof item, " %s,", op->type);
        if (!is_supported(model, op, on_features) && !strstr(unknown, item))
            sf_format(unknown + length, sizeof unknown - length, "%s", item);
    }
    free(varies);
    if (*unknown)
        return SF_REFUSE("unsupported operators:%.*s", (int)strlen(unknown) - 1, unknown);
    for (const sf_operator *op = model->operators; op < end; op++) {
        SF_TRY(check_inputs(model, op));
        SF_TRY(check_attributes(model, op));
    }
    for (int i = 0; i < sf_further_given(model); i++)
        SF_TRY(check_wire(model, model->further[i]));
    return check_wire(model, model->output);
}
