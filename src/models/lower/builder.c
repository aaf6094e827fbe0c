/* The walk through a model, which also follows each tensor's type. */
#include <stdlib.h>

#include "models/lower/operators.h"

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

static sfumo_status lower_operator(sf_net_builder *builder) {
    const sf_operator *op = builder->op;
    const sf_operator_kind *kind = sf_kind_of(op);
    sf_net_tensor x = sf_input(builder, 0) ? *sf_input(builder, 0) : (sf_net_tensor){0};
    sf_element type = sf_is(builder, "Cast") ? (sf_element)sf_integer(builder, "to", 0) : x.type;
    SF_TRY(check_types(builder, kind, &x));
    SF_TRY(kind->rule(builder, &x));
    SF_TRY(sf_check_term(&x));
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

sfumo_status sf_net_model(sf_net_builder *builder, const sf_model *model, sf_net_tensor *x) {
    sf_net_tensor *terms = builder->terms = calloc((size_t)model->wire_count, sizeof *terms);
    if (!terms)
        return SF_OUT_OF_MEMORY();
    for (int wire = 0; wire < model->wire_count; wire++)
        if (model->wires[wire].constant)
            terms[wire] = sf_constant_term(model->wires[wire].constant);
    terms[model->input] = *x;
    terms[model->input].type = model->input_type ? model->input_type : SF_FLOAT32;
    builder->model = model;
    const char *name = builder->name;
    sfumo_status status = SFUMO_OK;
    for (int i = 0; i < model->operator_count && !status; i++) {
        builder->op = &model->operators[i];
        builder->name = builder->op->name;
        if ((status = lower_operator(builder)))
            sf_prefix_error("%s", builder->name);
    }
    *x = terms[model->output];
    for (int i = 0; i < sf_further_given(model); i++)
        x[1 + i] = terms[model->further[i]];
    free(terms);
    *builder = (sf_net_builder){builder->heap, builder->network, name};
    return status;
}
