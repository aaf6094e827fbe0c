/* Casts, and the arithmetic on shapes that exporters leave in a graph. */
#include <math.h>
#include <string.h>

#include "models/lower/rules.h"

/* ONNX leaves the result undefined otherwise. */
static sfumo_status check_fit(double value, sf_element type) {
    const sf_element_traits *traits = sf_traits_of(type);
    if (!(trunc(value) >= (double)traits->least && value < (double)traits->most + 1))
        return SF_REFUSE("%g does not fit %s", value, traits->name);
    return SFUMO_OK;
}

/* For features, all floating-point types are one: the device's precision decides. */
sfumo_status sf_rule_cast(sf_net_builder *builder, sf_net_tensor *x) {
    int64_t code = sf_integer(builder, "to", 0);
    const sf_element_traits *from = sf_traits_of(x->type), *to = sf_traits_of(code);
    bool widens = from->is_integer && to->least <= from->least && to->most >= from->most;
    if (!to->size || code == SF_BFLOAT16 || (to->is_integer && !widens && !x->constant))
        return SF_REFUSE("Cast from %s to %s is not supported", from->name, to->name);
    sf_element type = (sf_element)code;
    if (!x->constant || type == x->type)
        return SFUMO_OK;
    bool wraps = type == SF_BOOL || (from->is_integer && type != SF_UINT64);
    sf_net_tensor old = *x;
    SF_TRY(sf_copy_constant(builder, type, x));
    for (int64_t i = 0; to->is_integer && !wraps && i < x->constant->count; i++)
        SF_TRY(check_fit(sf_value_of(&old, i), type));
    return SFUMO_OK;
}

static double apply(const char *type, double a, double b, bool truncates) {
    static const struct {
        const char *type;
        double (*unary)(double), (*binary)(double, double);
    } functions[] = {{"Abs", fabs},       {"Ceil", ceil},      {"Floor", floor},  {"Sqrt", sqrt},
                     {"Max", NULL, fmax}, {"Min", NULL, fmin}, {"Pow", NULL, pow}};
    for (int i = 0; i < SF_COUNT(functions); i++)
        if (!strcmp(type, functions[i].type))
            return functions[i].unary ? functions[i].unary(a) : functions[i].binary(a, b);
    if (!strcmp(type, "Mod")) {
        double rest = fmod(a, b);
        return !truncates && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    return *type == 'A'   ? a + b
           : *type == 'S' ? a - b
           : *type == 'M' ? a * b
           : *type == 'D' ? a / b
           : *type == 'E' ? a == b
                          : (a < 0 ? a * b : a);
}

/* Sums and products wrap, and a quotient is truncated. The caller refuses a divisor of 0. */
static uint64_t apply_to_integers(const char *type, int64_t a, int64_t b, bool truncates) {
    uint64_t x = (uint64_t)a, y = (uint64_t)b;
    if (b && !strcmp(type, "Div"))
        return b == -1 ? -x : (uint64_t)(a / b);
    if (b && !strcmp(type, "Mod")) {
        int64_t rest = b == -1 ? 0 : a % b;
        return (uint64_t)(!truncates && rest && (rest < 0) != (b < 0) ? rest + b : rest);
    }
    return !strcmp(type, "Add")     ? x + y
           : !strcmp(type, "Sub")   ? x - y
           : !strcmp(type, "Mul")   ? x * y
           : !strcmp(type, "Max")   ? (uint64_t)SF_MAX(a, b)
           : !strcmp(type, "Min")   ? (uint64_t)SF_MIN(a, b)
           : !strcmp(type, "Equal") ? a == b
           : !strcmp(type, "Abs")   ? (a < 0 ? -x : x)
           : !strcmp(type, "PRelu") ? (a < 0 ? x * y : x)
                                    : x; /* Ceil and Floor */
}

static sfumo_status fold_one(const char *type, bool truncates, const sf_net_tensor *a,
                             const sf_net_tensor *b, int64_t index, sf_array *result) {
    if (!a->constant->integers || !b->constant->integers || !strcmp(type, "Pow") ||
        !strcmp(type, "Sqrt")) {
        double value = apply(type, sf_value_of(a, index), sf_value_of(b, index), truncates);
        sf_set_number(result, index, value);
        return result->integers ? check_fit(value, result->type) : SFUMO_OK;
    }
    int64_t first = a->constant->integers[sf_place_of(a, index)],
            second = b->constant->integers[sf_place_of(b, index)];
    if (!second && (!strcmp(type, "Div") || !strcmp(type, "Mod")))
        return SF_REFUSE("%s divides an integer by 0", type);
    int64_t value =
        sf_wrap_integer(result->type, apply_to_integers(type, first, second, truncates));
    result->integers[index] = value;
    return result->type == SF_UINT64 && value < 0
               ? SF_REFUSE("a uint64 of 2^63 or more is not supported")
               : SFUMO_OK;
}

sfumo_status sf_fold_binary(sf_net_builder *builder, const char *type, sf_net_tensor *x,
                            sf_net_tensor other) {
    sf_net_tensor first = *x;
    SF_TRY(sf_align(&first, &other, x));
    sf_stretch(&first, x);
    sf_stretch(&other, x);
    bool truncates = builder->op && sf_integer(builder, "fmod", 0);
    sf_array *array;
    SF_TRY(sf_new_constant(
        builder, strcmp(type, "Equal") != 0 ? sf_element_of(first.constant) : SF_BOOL, x, &array));
    for (int64_t i = 0; i < array->count; i++)
        SF_TRY(fold_one(type, truncates, &first, &other, i, array));
    sf_seal_array(array);
    return SFUMO_OK;
}

static sfumo_status fold_where(sf_net_builder *builder, sf_net_tensor *x) {
    sf_net_tensor terms[] = {*x, *sf_input(builder, 1), *sf_input(builder, 2)};
    for (int i = 0; i < 2 * SF_COUNT(terms); i++) { /* twice, for all to reach the whole shape */
        sf_net_tensor so_far = *x;
        SF_TRY(sf_align(&so_far, &terms[i % SF_COUNT(terms)], x));
        sf_stretch(&terms[i % SF_COUNT(terms)], x);
    }
    sf_array *array;
    SF_TRY(sf_new_constant(builder, sf_element_of(terms[1].constant), x, &array));
    for (int64_t i = 0; i < array->count; i++) {
        const sf_net_tensor *chosen = &terms[sf_value_of(&terms[0], i) != 0 ? 1 : 2];
        sf_copy_number(array, i, chosen->constant, sf_place_of(chosen, i));
    }
    sf_seal_array(array);
    return SFUMO_OK;
}

sfumo_status sf_rule_fold(sf_net_builder *builder, sf_net_tensor *x) {
    for (int i = 0; i < builder->op->input_count; i++)
        if (!sf_input(builder, i) || !sf_input(builder, i)->constant)
            return SF_REFUSE("%s takes only constants and shapes", builder->op->type);
    if (sf_is(builder, "Where"))
        return fold_where(builder, x);
    if (builder->op->input_count == 1)
        return sf_fold_binary(builder, builder->op->type, x, *x);
    for (int i = 1; i < builder->op->input_count; i++)
        SF_TRY(sf_fold_binary(builder, builder->op->type, x, *sf_input(builder, i)));
    return SFUMO_OK;
}
