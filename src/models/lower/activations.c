/* ONNX's pointwise operators, in terms of the functions of a formula. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "models/lower/rules.h"

/* A recipe is a list of words that work on a stack. */
typedef struct word {
    enum { END, INPUT, NUMBER, CALL } kind;
    int index; /* of the input, or the function */
    float number;
    const char *attribute; /* gives the number instead, if the operator has it */
} word;

enum { LONGEST_RECIPE = 14, DEEPEST_STACK = 5 };

typedef struct recipe {
    const char *type;
    word words[LONGEST_RECIPE];
} recipe;

/* clang-format off */
#define X {INPUT, 0}
#define Y {INPUT, 1}
#define Z {INPUT, 2}
#define N(value) {NUMBER, .number = (value)}
#define GIVEN(name, otherwise) {NUMBER, .number = (otherwise), #name}
#define F(function) {CALL, SF_##function}

/* In the order of strcmp(). */
static const recipe recipes[] = {
    {"Abs", {X, F(ABS)}},
    {"Acos", {X, F(ACOS)}},
    {"Acosh", {X, F(ACOSH)}},
    {"And", {X, Y, F(SMALLER)}},
    {"Asin", {X, F(ASIN)}},
    {"Asinh", {X, F(ASINH)}},
    {"Atan", {X, F(ATAN)}},
    {"Atanh", {X, F(ATANH)}},
    {"Ceil", {X, F(CEIL)}},
    {"Celu", {X, GIVEN(alpha, 1), F(DIVIDE), N(0), F(SMALLER), F(EXP), N(1), F(SUBTRACT),
              GIVEN(alpha, 1), X, N(0), F(LARGER), F(MULTIPLY_ADD)}},
    {"Cos", {X, F(COS)}},
    {"Cosh", {X, F(COSH)}},
    {"Elu", {X, GIVEN(alpha, 1), F(ELU)}},
    {"Equal", {X, Y, F(EQUAL)}},
    {"Erf", {X, F(ERF)}},
    {"Exp", {X, F(EXP)}},
    {"Floor", {X, F(FLOOR)}},
    {"Gelu", {X, F(GELU)}},
    {"Greater", {Y, X, F(LESS)}},
    {"GreaterOrEqual", {Y, X, F(LESS_EQUAL)}},
    {"HardSigmoid", {X, GIVEN(alpha, 0.2f), GIVEN(beta, 0.5f), F(MULTIPLY_ADD), N(0), N(1), F(CLIP)}},
    {"HardSwish", {X, F(HARD_SWISH)}},
    {"IsInf", {X, N(INFINITY), F(EQUAL), GIVEN(detect_positive, 1), F(SMALLER),
               X, N(-INFINITY), F(EQUAL), GIVEN(detect_negative, 1), F(SMALLER), F(LARGER)}},
    {"IsNaN", {X, X, F(EQUAL), N(0), F(EQUAL)}},
    {"LeakyRelu", {X, GIVEN(alpha, 0.01f), F(PRELU)}},
    {"Less", {X, Y, F(LESS)}},
    {"LessOrEqual", {X, Y, F(LESS_EQUAL)}},
    {"Log", {X, F(LOG)}},
    {"Mish", {X, F(MISH)}},
    {"Mod", {X, Y, F(REMAINDER)}},
    {"Not", {X, N(0), F(EQUAL)}},
    {"Or", {X, Y, F(LARGER)}},
    {"Pow", {X, Y, F(POWER)}},
    {"Reciprocal", {N(1), X, F(DIVIDE)}},
    {"Relu", {X, N(0), F(PRELU)}},
    {"Round", {X, F(ROUND)}},
    {"Selu", {X, GIVEN(alpha, 1.67326319f), F(ELU), GIVEN(gamma, 1.05070102f), F(MULTIPLY)}},
    {"Shrink", {GIVEN(lambd, 0.5f), X, F(ABS), F(LESS),
                X, X, F(SIGN), GIVEN(bias, 0), F(MULTIPLY), F(SUBTRACT), N(0), F(SELECT)}},
    {"Sigmoid", {X, F(SIGMOID)}},
    {"Sign", {X, F(SIGN)}},
    {"Sin", {X, F(SIN)}},
    {"Sinh", {X, F(SINH)}},
    {"Softplus", {X, F(SOFTPLUS)}},
    {"Softsign", {X, X, F(ABS), N(1), F(ADD), F(DIVIDE)}},
    {"Sqrt", {X, F(SQRT)}},
    {"Swish", {X, X, GIVEN(alpha, 1), F(MULTIPLY), F(SIGMOID), F(MULTIPLY)}},
    {"Tan", {X, F(TAN)}},
    {"Tanh", {X, F(TANH)}},
    {"ThresholdedRelu", {GIVEN(alpha, 1), X, F(LESS), X, N(0), F(SELECT)}},
    {"Where", {X, Y, Z, F(SELECT)}},
    {"Xor", {X, Y, F(EQUAL), N(0), F(EQUAL)}},
};

/* (1 + tanh(t)) / 2 is sigmoid(2 t), and t is sqrt(2 / pi) (x + 0.044715 x^3). */
static const recipe gelu_by_tanh = {
    "Gelu", {X, X, F(MULTIPLY), N(0.0713548163f), N(1.59576912f), F(MULTIPLY_ADD), X, F(MULTIPLY),
             F(SIGMOID), X, F(MULTIPLY)}};

static const recipe floored_remainder = {"Mod", {X, Y, F(MODULO)}};
/* clang-format on */

static int by_type(const void *type, const void *entry) {
    return strcmp(type, ((const recipe *)entry)->type);
}

static sfumo_status follow(sf_net_builder *builder, const recipe *recipe, sf_net_tensor *x) {
    sf_net_tensor stack[DEEPEST_STACK] = {0}, *top = stack;
    for (const word *word = recipe->words; word->kind != END; word++, top++) {
        if (word->kind == INPUT) {
            *top = *sf_input(builder, word->index);
        } else if (word->kind == NUMBER) {
            float number =
                word->attribute ? sf_real(builder, word->attribute, word->number) : word->number;
            SF_TRY(sf_net_number(builder, number, top));
        } else {
            const sf_function function = (sf_function)word->index;
            top -= sf_arity(function);
            sf_element type = sf_compares(function) ? SF_BOOL : top[function == SF_SELECT].type;
            SF_TRY(sf_net_call(builder, function, top));
            top->type = type;
        }
    }
    *x = *stack;
    return SFUMO_OK;
}

static bool has_only_constants(const sf_net_builder *builder) {
    for (int i = 0; sf_input(builder, i); i++)
        if (!sf_input(builder, i)->constant)
            return false;
    return true;
}

sfumo_status sf_rule_activation(sf_net_builder *builder, sf_net_tensor *x) {
    const recipe *recipe =
        bsearch(builder->op->type, recipes, SF_COUNT(recipes), sizeof *recipes, by_type);
    int approximates = 0;
    if (sf_is(builder, "Gelu"))
        SF_TRY(sf_choice(builder, "approximate", "none|tanh", &approximates));
    if (sf_is(builder, "Mod") && !sf_integer(builder, "fmod", 0))
        recipe = &floored_remainder;
    if (sf_is(builder, "Relu") && x->constant && x->constant->integers) {
        static int64_t value = 0;
        static const sf_array zero = {.count = 1, .integers = &value};
        return sf_net_combination(builder, SF_LARGER, x, sf_constant_term(&zero));
    }
    /* A slope of 0 is quicker, but would turn the logarithm of 0 into NaN. */
    if (sf_is(builder, "Relu") && !x->constant &&
        !sf_is_tame(&builder->network.layers[x->source.layer].formula))
        return sf_net_clip(builder, 0, INFINITY, x);
    return follow(builder, approximates ? &gelu_by_tanh : recipe, x);
}

sfumo_status sf_rule_exact(sf_net_builder *builder, sf_net_tensor *x) {
    return has_only_constants(builder) ? sf_rule_fold(builder, x) : sf_rule_activation(builder, x);
}

sfumo_status sf_rule_clip(sf_net_builder *builder, sf_net_tensor *x) {
    bool on_sizes = x->constant && x->constant->integers, by_constants = true;
    for (int i = 1; i <= 2; i++)
        by_constants &= !sf_input(builder, i) || sf_input(builder, i)->constant;
    if (by_constants && !on_sizes) {
        sf_list low, high;
        SF_TRY(sf_get_list(builder, "min", 1, &low));
        SF_TRY(sf_get_list(builder, "max", 2, &high));
        return sf_net_clip(builder, low.count ? (float)*low.reals : -INFINITY,
                           high.count ? (float)*high.reals : INFINITY, x);
    }
    if (builder->op->attribute_count)
        return SF_REFUSE("this Clip takes its bounds as inputs");
    for (int i = 1; i <= 2; i++)
        if (sf_input(builder, i))
            SF_TRY(sf_net_combination(builder, i == 1 ? SF_LARGER : SF_SMALLER, x,
                                      *sf_input(builder, i)));
    return SFUMO_OK;
}

sfumo_status sf_rule_negate(sf_net_builder *builder, sf_net_tensor *x) {
    static int64_t value = -1;
    static const sf_array minus_one = {.count = 1, .integers = &value};
    return sf_net_combination(builder, SF_MULTIPLY, x, sf_constant_term(&minus_one));
}

/* Puts a term's first axis at `axis` of `rank`, as early versions of ONNX did to broadcast. */
static void align_at(sf_net_tensor *x, int64_t axis, int rank) {
    while (axis >= 0 && x->rank + axis < rank)
        sf_insert_axis(x, x->rank);
}

sfumo_status sf_rule_arithmetic(sf_net_builder *builder, sf_net_tensor *x) {
    sf_function how = sf_is(builder, "Sub")     ? SF_SUBTRACT
                      : sf_is(builder, "Mul")   ? SF_MULTIPLY
                      : sf_is(builder, "Div")   ? SF_DIVIDE
                      : sf_is(builder, "PRelu") ? SF_PRELU
                      : sf_is(builder, "Max")   ? SF_LARGER
                      : sf_is(builder, "Min")   ? SF_SMALLER
                                                : SF_ADD;
    for (int i = 1; sf_input(builder, i); i++) {
        sf_net_tensor other = *sf_input(builder, i);
        if (builder->model->opset < 7)
            align_at(&other, sf_integer(builder, "axis", how == SF_PRELU ? SF_C : -1), x->rank);
        SF_TRY(sf_net_combination(builder, how, x, other));
    }
    return sf_is(builder, "Mean")
               ? sf_net_with_number(builder, SF_DIVIDE, x, (float)builder->op->input_count)
               : SFUMO_OK;
}

sfumo_status sf_rule_batch_norm(sf_net_builder *builder, sf_net_tensor *x) {
    enum { SCALE = 1, BIAS, MEAN, VARIANCE };
    bool gives_statistics = builder->op->output_count > 1 && builder->op->outputs[1] != SF_ABSENT;
    if (gives_statistics || sf_integer(builder, "training_mode", 0) ||
        !sf_integer(builder, "is_test", 1))
        return SF_REFUSE("training mode is not supported");
    int64_t channels = x->rank > 1 ? x->shape[SF_C] : 1;
    for (int i = SCALE; i <= VARIANCE; i++)
        if (!sf_input(builder, i)->constant || sf_term_count(sf_input(builder, i)) != channels)
            return SF_REFUSE("needs four constants of %lld numbers", (long long)channels);
    sf_net_tensor scale = {1, {channels}}, offset = scale;
    sf_array *scales, *offsets;
    SF_TRY(sf_new_constant(builder, SF_FLOAT32, &scale, &scales));
    SF_TRY(sf_new_constant(builder, SF_FLOAT32, &offset, &offsets));
    for (int64_t c = 0; c < channels; c++) {
        double factor =
            sf_value_of(sf_input(builder, SCALE), c) /
            sqrt(sf_value_of(sf_input(builder, VARIANCE), c) + sf_real(builder, "epsilon", 1e-5f));
        scales->reals[c] = (float)factor;
        offsets->reals[c] = (float)(sf_value_of(sf_input(builder, BIAS), c) -
                                    factor * sf_value_of(sf_input(builder, MEAN), c));
    }
    align_at(&scale, SF_C, x->rank);
    align_at(&offset, SF_C, x->rank);
    SF_TRY(sf_net_combination(builder, SF_MULTIPLY, x, scale));
    return sf_net_combination(builder, SF_ADD, x, offset);
}
