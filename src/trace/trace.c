/* The table of operators, and the walk through a model. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "trace/rules.h"

static sfumo_status keep(sf_tracer *tracer, sf_term *x) {
    (void)tracer, (void)x;
    return SFUMO_OK;
}

static sfumo_status drop_out(sf_tracer *tracer, sf_term *x) {
    sf_list ratio, training;
    SF_TRY(sf_get_list(tracer, "ratio", 1, &ratio));
    SF_TRY(sf_get_list(tracer, "training_mode", 2, &training));
    return training.count && *training.integers && (!ratio.count || *ratio.reals != 0)
               ? SF_REFUSE("training mode is not supported")
               : keep(tracer, x);
}

static const struct entry {
    const char *type;
    sf_rule *rule;
    int inputs;      /* at least */
    bool only_folds; /* so it can take shapes and constants, but not features */
} entries[] = {
    {"Abs", sf_rule_fold, 1, true},
    {"Add", sf_rule_arithmetic, 2},
    {"AveragePool", sf_rule_pool, 1},
    {"BatchNormalization", sf_rule_batch_norm, 5},
    {"Cast", sf_rule_cast, 1},
    {"Ceil", sf_rule_fold, 1, true},
    {"Clip", sf_rule_activation, 1},
    {"Concat", sf_rule_concat, 1},
    {"Constant", sf_rule_constant},
    {"ConstantOfShape", sf_rule_filled, 1, true},
    {"Conv", sf_rule_conv, 2},
    {"ConvTranspose", sf_rule_conv_transpose, 2},
    {"DepthToSpace", sf_rule_shuffle, 1},
    {"Div", sf_rule_arithmetic, 2},
    {"Dropout", drop_out, 1},
    {"Elu", sf_rule_activation, 1},
    {"Equal", sf_rule_fold, 2, true},
    {"Expand", sf_rule_expand, 2},
    {"Flatten", sf_rule_flatten, 1},
    {"Floor", sf_rule_fold, 1, true},
    {"Gather", sf_rule_gather, 2},
    {"Gemm", sf_rule_gemm, 2},
    {"GlobalAveragePool", sf_rule_mean, 1},
    {"GlobalMaxPool", sf_rule_pool, 1},
    {"HardSigmoid", sf_rule_activation, 1},
    {"HardSwish", sf_rule_hard_swish, 1},
    {"Identity", keep, 1},
    {"LeakyRelu", sf_rule_activation, 1},
    {"MatMul", sf_rule_matmul, 2},
    {"Max", sf_rule_arithmetic, 1},
    {"MaxPool", sf_rule_pool, 1},
    {"Min", sf_rule_arithmetic, 1},
    {"Mod", sf_rule_fold, 2, true},
    {"Mul", sf_rule_arithmetic, 2},
    {"Neg", sf_rule_activation, 1},
    {"PRelu", sf_rule_arithmetic, 2},
    {"Pad", sf_rule_pad, 1},
    {"Pow", sf_rule_fold, 2, true},
    {"ReduceMean", sf_rule_mean, 1},
    {"Relu", sf_rule_activation, 1},
    {"Reshape", sf_rule_reshape, 1},
    {"Resize", sf_rule_resize, 1},
    {"Shape", sf_rule_shape, 1},
    {"Sigmoid", sf_rule_activation, 1},
    {"Slice", sf_rule_slice, 1},
    {"SpaceToDepth", sf_rule_shuffle, 1},
    {"Split", sf_rule_split, 1},
    {"Sqrt", sf_rule_fold, 1, true},
    {"Squeeze", sf_rule_squeeze, 1},
    {"Sub", sf_rule_arithmetic, 2},
    {"Sum", sf_rule_arithmetic, 1},
    {"Tanh", sf_rule_activation, 1},
    {"Tile", sf_rule_tile, 2},
    {"Transpose", sf_rule_transpose, 1},
    {"Unsqueeze", sf_rule_unsqueeze, 1},
    {"Upsample", sf_rule_resize, 1},
    {"Where", sf_rule_fold, 3, true},
};

static int by_type(const void *type, const void *entry) {
    return strcmp(type, ((const struct entry *)entry)->type);
}

static const struct entry *entry_of(const sf_operator *op) {
    return bsearch(op->type, entries, SF_COUNT(entries), sizeof *entries, by_type);
}

/* Why a wire cannot be read, if it is one of the extra outputs that only training has a use for. */
static sfumo_status check_wire(const sf_model *model, int wire) {
    int writer = wire == SF_ABSENT ? SF_ABSENT : model->wires[wire].writer;
    const sf_operator *op = writer == SF_ABSENT ? NULL : &model->operators[writer];
    if (op && op->outputs[0] != wire && strcmp(op->type, "Split") != 0)
        return SF_REFUSE("%s: only the first output of %s is supported", op->name, op->type);
    return SFUMO_OK;
}

static sfumo_status check_inputs(const sf_model *model, const sf_operator *op) {
    for (int i = 0; i < SF_MAX(op->input_count, entry_of(op)->inputs); i++) {
        if (i < entry_of(op)->inputs && (i >= op->input_count || op->inputs[i] == SF_ABSENT))
            return SF_REFUSE("%s: %s needs %d inputs", op->name, op->type, entry_of(op)->inputs);
        SF_TRY(check_wire(model, op->inputs[i]));
    }
    return SFUMO_OK;
}

sfumo_status sf_check_operators(const sf_model *model) {
    const sf_operator *end = model->operators + model->operator_count;
    bool *varies = calloc((size_t)model->wire_count, sizeof *varies);
    if (!varies)
        return SF_OUT_OF_MEMORY();
    char unknown[SF_ERROR_SIZE * 3 / 4] = "", item[160];
    varies[model->input] = true;
    for (const sf_operator *op = model->operators; op < end; op++) {
        bool on_features = false;
        for (int i = 0; i < op->input_count; i++)
            on_features |= op->inputs[i] != SF_ABSENT && varies[op->inputs[i]];
        for (int i = 0; i < op->output_count; i++)
            if (op->outputs[i] != SF_ABSENT)
                varies[op->outputs[i]] = on_features && strcmp(op->type, "Shape") != 0;
        size_t length = strlen(unknown);
        sf_format(item, sizeof item, " %s,", op->type);
        if ((!entry_of(op) || (entry_of(op)->only_folds && on_features)) && !strstr(unknown, item))
            sf_format(unknown + length, sizeof unknown - length, "%s", item);
    }
    free(varies);
    if (*unknown)
        return SF_REFUSE("unsupported operators:%.*s", (int)strlen(unknown) - 1, unknown);
    for (const sf_operator *op = model->operators; op < end; op++)
        SF_TRY(check_inputs(model, op));
    return check_wire(model, model->output);
}

static sfumo_status trace_operator(sf_tracer *tracer) {
    const sf_operator *op = tracer->op;
    sf_term x = sf_input(tracer, 0) ? *sf_input(tracer, 0) : (sf_term){0};
    SF_TRY(entry_of(op)->rule(tracer, &x));
    SF_TRY(sf_check_term(&x));
    if (op->outputs[0] != SF_ABSENT)
        tracer->terms[op->outputs[0]] = x;
    return SFUMO_OK;
}

sfumo_status sf_trace_model(sf_tracer *tracer, const sf_model *model, sf_term *x) {
    sf_term *terms = tracer->terms = calloc((size_t)model->wire_count, sizeof *terms);
    if (!terms)
        return SF_OUT_OF_MEMORY();
    for (int wire = 0; wire < model->wire_count; wire++)
        if (model->wires[wire].constant)
            terms[wire] = sf_constant_term(model->wires[wire].constant);
    terms[model->input] = *x;
    tracer->model = model;
    const char *name = tracer->name;
    sfumo_status status = SFUMO_OK;
    for (int i = 0; i < model->operator_count && !status; i++) {
        tracer->op = &model->operators[i];
        tracer->name = tracer->op->name;
        if ((status = trace_operator(tracer)))
            sf_prefix_error("%s", tracer->name);
    }
    *x = terms[model->output];
    free(terms);
    *tracer = (sf_tracer){tracer->region, tracer->network, name};
    return status;
}
