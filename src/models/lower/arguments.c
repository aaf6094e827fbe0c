/* The inputs and attributes of the operator being lowered. */
#include <math.h>
#include <string.h>

#include "models/lower/rules.h"

bool sf_is(const sf_net_builder *builder, const char *type) {
    return !strcmp(builder->op->type, type);
}

const sf_net_tensor *sf_input(const sf_net_builder *builder, int index) {
    const sf_operator *op = builder->op;
    bool given = index >= 0 && index < op->input_count && op->inputs[index] != SF_ABSENT;
    return given ? &builder->terms[op->inputs[index]] : NULL;
}

const sf_attribute *sf_attribute_named(const sf_net_builder *builder, const char *name) {
    for (int i = 0; i < builder->op->attribute_count; i++)
        if (!strcmp(builder->op->attributes[i].name, name))
            return &builder->op->attributes[i];
    return NULL;
}

double sf_number(const sf_net_builder *builder, const char *name, double otherwise) {
    const sf_attribute *found = sf_attribute_named(builder, name);
    if (!found || !found->numbers)
        return otherwise;
    return found->numbers->count ? sf_number_at(found->numbers, 0) : 0; /* some writers omit a 0 */
}

static int64_t to_integer(double value) {
    return (int64_t)fmin(fmax(value, -INT32_MAX), INT32_MAX);
}

int64_t sf_integer(const sf_net_builder *builder, const char *name, int64_t otherwise) {
    return to_integer(sf_number(builder, name, (double)otherwise));
}

float sf_real(const sf_net_builder *builder, const char *name, float otherwise) {
    return (float)sf_number(builder, name, otherwise);
}

sfumo_status sf_choice(const sf_net_builder *builder, const char *name, const char *choices,
                       int *choice) {
    const sf_attribute *found = sf_attribute_named(builder, name);
    *choice = 0;
    if (!found || !found->text || !*found->text)
        return SFUMO_OK;
    for (const char *at = choices; *at; ++*choice) {
        size_t length = strcspn(at, "|");
        if (strlen(found->text) == length && !strncmp(at, found->text, length))
            return SFUMO_OK;
        at += length + (at[length] == '|');
    }
    return SF_REFUSE("%s '%s' is not supported", name, found->text);
}

sfumo_status sf_get_list(const sf_net_builder *builder, const char *name, int input,
                         sf_list *list) {
    const sf_attribute *found = sf_attribute_named(builder, name);
    list->count = 0;
    if (!(found && found->numbers) && !sf_input(builder, input))
        return SFUMO_OK;
    sf_net_tensor term =
        found && found->numbers ? sf_constant_term(found->numbers) : *sf_input(builder, input);
    if (!term.constant || sf_term_count(&term) > SF_LIST_LENGTH)
        return SF_REFUSE("its %s must be at most %d numbers that depend only on shapes", name,
                         SF_LIST_LENGTH);
    for (; list->count < sf_term_count(&term); list->count++) {
        list->reals[list->count] = sf_value_of(&term, list->count);
        list->integers[list->count] = to_integer(list->reals[list->count]);
    }
    return SFUMO_OK;
}

bool sf_lists(const sf_list *axes, int axis) {
    for (int i = 0; i < axes->count; i++)
        if (axes->integers[i] == axis)
            return true;
    return false;
}

static sfumo_status check_axis(int64_t *axis, int rank) {
    if (*axis < -rank || *axis >= rank)
        return SF_REFUSE("there is no axis %lld among %d", (long long)*axis, rank);
    *axis += *axis < 0 ? rank : 0;
    return SFUMO_OK;
}

sfumo_status sf_get_axes(const sf_net_builder *builder, const char *name, int input, int rank,
                         sf_list *axes) {
    SF_TRY(sf_get_list(builder, name, input, axes));
    for (int i = 0; i < axes->count; i++) {
        SF_TRY(check_axis(&axes->integers[i], rank));
        for (int j = 0; j < i; j++)
            if (axes->integers[j] == axes->integers[i])
                return SF_REFUSE("names axis %d twice", (int)axes->integers[i]);
    }
    return SFUMO_OK;
}

sfumo_status sf_get_axis(const sf_net_builder *builder, int64_t otherwise, int rank, int *axis) {
    int64_t given = sf_integer(builder, "axis", otherwise);
    SF_TRY(check_axis(&given, rank));
    *axis = (int)given;
    return SFUMO_OK;
}
