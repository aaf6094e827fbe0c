/* The walk through a model, which also follows each tensor's type. */
#include <stdlib.h>
#include <string.h>

#include "models/lower/idioms.h"
#include "models/lower/operators.h"
#include "models/lower/repeats.h"

static bool is_integer(const sf_net_tensor *x) {
    return sf_traits_of(x->type)->is_integer;
}

/* Features are floats on every device, so integer arithmetic is right only where it is folded. */
static sfumo_status check_types(const sf_net_builder *builder, const sf_operator_kind *kind,
                                const sf_net_tensor *x) {
    bool same_types = kind->rule == sf_rule_arithmetic || kind->rule == sf_rule_concat ||
                      sf_is(builder, "Mod") || sf_is(builder, "Equal");
    bool folds = true;
    for (int i = 0; sf_input(builder, i); i++) {
        const sf_net_tensor *input = sf_input(builder, i);
        folds &= input->constant != NULL;
        if (same_types && input->type != x->type && (is_integer(input) || is_integer(x)))
            return SF_REFUSE("%s cannot take both %s and %s", kind->type,
                             sf_traits_of(x->type)->name, sf_traits_of(input->type)->name);
    }
    if (is_integer(x) &&
        (kind->domain == SF_ON_REALS || (kind->domain == SF_ON_REALS_OR_SIZES && !folds)))
        return SF_REFUSE("%s on %s is not supported: the model must Cast to float first",
                         kind->type, sf_traits_of(x->type)->name);
    return SFUMO_OK;
}

/* A mask that compares each pixel of a window with each other one would take gigabytes to fold, so
 * the network computes it. */
static sfumo_status defer_large_result(sf_net_builder *builder, sf_net_tensor *x) {
    enum { LARGE = 1 << 18, FAR_MORE = 8 };
    const sf_net_tensor *other = sf_input(builder, 1);
    if (!other || !x->constant || !other->constant || is_integer(x))
        return SFUMO_OK;
    sf_net_tensor terms[] = {*x, *other}, shape;
    SF_TRY(sf_broadcast(terms, SF_COUNT(terms), &shape));
    const int64_t given = sf_term_count(x) + sf_term_count(other);
    return sf_term_count(&shape) > SF_MAX(LARGE, FAR_MORE * given)
               ? sf_isolate(builder, x->rank - 1, &(int){SF_C}, x)
               : SFUMO_OK;
}

/* Every term has a type once it has a value. */
static sfumo_status check_given(const sf_net_builder *builder, int wire) {
    return wire == SF_ABSENT || builder->terms[wire].type
               ? SFUMO_OK
               : SF_REFUSE("needs '%s', which only a branch that is not taken provides",
                           builder->model->wires[wire].name);
}

static sfumo_status lower_operator(sf_net_builder *builder) {
    const sf_operator *op = builder->op;
    const sf_operator_kind *kind = sf_kind_of(op);
    sf_net_tensor x = sf_input(builder, 0) ? *sf_input(builder, 0) : (sf_net_tensor){0};
    sf_element type = kind->rule == sf_rule_cast          ? sf_cast_type(builder)
                      : kind->rule == sf_rule_arg_extreme ? SF_INT64
                                                          : x.type;
    for (int i = 0; i < op->input_count; i++)
        SF_TRY(check_given(builder, op->inputs[i]));
    SF_TRY(check_types(builder, kind, &x));
    SF_TRY(sf_is(builder, "Sub") ? defer_large_result(builder, &x) : SFUMO_OK);
    const int first_layer = builder->network.count;
    SF_TRY(kind->rule(builder, &x));
    SF_TRY(sf_check_term(&x));
    SF_TRY(sf_recognise_idioms(builder, first_layer, &x));
    if (kind->rule == sf_rule_activation || kind->rule == sf_rule_exact)
        type = x.type;
    if (op->outputs[0] != SF_ABSENT)
        builder->terms[op->outputs[0]] = x;
    for (int i = 0; i < op->output_count; i++) {
        sf_net_tensor *output = op->outputs[i] == SF_ABSENT ? &x : &builder->terms[op->outputs[i]];
        output->type = output->constant ? sf_element_of(output->constant) : type;
    }
    return SFUMO_OK;
}

static bool is_true(const sf_net_tensor *x) {
    return x->constant && sf_term_count(x) == 1 && sf_value_of(x, 0) != 0;
}

/* onnx.c says what its inputs are. */
static sfumo_status lower_if(sf_net_builder *builder) {
    const sf_operator *op = builder->op;
    const int guard = is_true(sf_input(builder, 0)) ? 0 : 1 + op->output_count;
    if (!is_true(sf_input(builder, guard)))
        return SF_REFUSE("its condition must be one value that depends only on shapes");
    for (int i = 0; i < op->output_count; i++) {
        SF_TRY(check_given(builder, op->inputs[guard + 1 + i]));
        if (op->outputs[i] != SF_ABSENT)
            builder->terms[op->outputs[i]] = *sf_input(builder, guard + 1 + i);
    }
    return SFUMO_OK;
}

static bool is_in_branch_taken(const sf_net_builder *builder) {
    return !builder->op->guard || is_true(&builder->terms[*builder->op->guard]);
}

/* Only a strength has a known default. Real-CUGAN's exports call theirs alpha. */
static sfumo_status give_further_input(sf_net_builder *builder, int index) {
    const sf_model_input *input = &builder->model->further_inputs[index];
    const char *name = builder->model->wires[input->wire].name;
    sf_net_tensor *x = &builder->terms[input->wire];
    if (builder->further_inputs) {
        *x = builder->further_inputs[index];
        x->type = input->type;
        return SFUMO_OK;
    }
    if (input->rank || (strcmp(name, "alpha") != 0 && strcmp(name, "strength") != 0))
        return SF_REFUSE("has a further input, '%s': try infer", name);
    SF_TRY(sf_net_number(builder, 1, x));
    return sf_copy_constant(builder, input->type, x);
}

static sfumo_status lower_all(sf_net_builder *builder, sf_repeats *repeats, sf_net_tensor *x) {
    const sf_model *model = builder->model;
    sf_net_tensor *terms = builder->terms;
    for (int wire = 0; wire < model->wire_count; wire++)
        if (model->wires[wire].constant)
            terms[wire] = sf_constant_term(model->wires[wire].constant);
    terms[model->input] = *x;
    terms[model->input].type = model->input_type ? model->input_type : SF_FLOAT32;
    for (int i = 0; i < model->further_input_count; i++)
        SF_TRY(give_further_input(builder, i));
    for (int i = 0; i < model->operator_count; i++) {
        builder->op = &model->operators[i];
        builder->name = builder->op->name;
        if (!is_in_branch_taken(builder))
            continue;
        const int earlier = sf_find_repeat(repeats, builder);
        sfumo_status status = earlier != SF_ABSENT   ? SFUMO_OK
                              : sf_is(builder, "If") ? lower_if(builder)
                                                     : lower_operator(builder);
        if (status)
            return SF_BLAME(status, "%s", builder->name);
        if (earlier != SF_ABSENT)
            terms[*builder->op->outputs] = terms[earlier];
    }
    for (int i = 0; i <= sf_further_given(model); i++) {
        const int wire = i ? model->further[i - 1] : model->output;
        SF_TRY(check_given(builder, wire));
        x[i] = terms[wire];
    }
    return SFUMO_OK;
}

sfumo_status sf_net_model(sf_net_builder *builder, const sf_model *model, sf_net_tensor *x) {
    const char *name = builder->name;
    sf_repeats repeats;
    sfumo_status status = sf_start_repeats(model, &repeats);
    builder->model = model;
    builder->terms = calloc((size_t)model->wire_count, sizeof *builder->terms);
    if (!status)
        status = builder->terms ? lower_all(builder, &repeats, x) : SF_OUT_OF_MEMORY();
    sf_free_repeats(&repeats);
    free(builder->terms);
    *builder = (sf_net_builder){builder->heap, builder->network, name};
    return status;
}
