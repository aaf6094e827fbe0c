/* Constants, and the operators that make them. */
#include <math.h>
#include <string.h>

#include "models/lower/rules.h"

enum { MAX_FOLDED = 1 << 27 }; /* numbers in one result, unless its source has more */

sf_net_tensor sf_constant_term(const sf_array *array) {
    sf_net_tensor x = {array->rank, .constant = array, .type = sf_element_of(array)};
    memcpy(x.shape, array->shape, sizeof x.shape);
    sf_pack_strides(&x);
    return x;
}

int64_t sf_place_of(const sf_net_tensor *x, int64_t index) {
    int64_t place = x->offset;
    for (int axis = x->rank - 1; axis >= 0 && index; index /= x->shape[axis--])
        place += index % x->shape[axis] * x->strides[axis];
    return place;
}

double sf_value_of(const sf_net_tensor *x, int64_t index) {
    return sf_number_at(x->constant, sf_place_of(x, index));
}

/* Elements that lie evenly apart. */
typedef struct stretch {
    int64_t place, stride, count;
} stretch;

/* Follows a view in order, without a division for each row. */
typedef struct cursor {
    sf_map_walk walk;
    int64_t at[SF_MAX_DIGITS], place;
} cursor;

static cursor start_at(const sf_net_tensor *x, int64_t first) {
    cursor made = {.place = x->offset};
    for (int axis = x->rank - 1; axis >= 0; axis--)
        sf_extend_walk(&made.walk, (sf_stride_run){x->shape[axis], x->strides[axis]});
    if (!made.walk.count)
        made.walk.runs[made.walk.count++] = (sf_stride_run){1};
    for (int i = 0; first; first /= made.walk.runs[i++].length)
        made.place += (made.at[i] = first % made.walk.runs[i].length) * made.walk.runs[i].stride;
    return made;
}

static stretch advance(cursor *cursor, int64_t most) {
    const sf_stride_run *runs = cursor->walk.runs;
    const stretch taken = {cursor->place, runs->stride, SF_MIN(most, runs->length - *cursor->at)};
    int64_t carry = taken.count;
    for (int i = 0; i < cursor->walk.count; i++, carry = 1) {
        cursor->place += carry * runs[i].stride;
        if ((cursor->at[i] += carry) < runs[i].length)
            break;
        cursor->place -= runs[i].length * runs[i].stride;
        cursor->at[i] = 0;
    }
    return taken;
}

void sf_read_numbers(const sf_net_tensor *x, int64_t first, int64_t count, double *numbers) {
    const sf_array array = *x->constant;
    for (cursor from = start_at(x, first); count;) {
        const stretch row = advance(&from, count);
        for (int64_t i = 0; i < row.count; i++)
            *numbers++ = sf_number_at(&array, row.place + i * row.stride);
        count -= row.count;
    }
}

void sf_read_integers(const sf_net_tensor *x, int64_t first, int64_t count, int64_t *integers) {
    const sf_array array = *x->constant;
    for (cursor from = start_at(x, first); count;) {
        const stretch row = advance(&from, count);
        for (int64_t i = 0, at = row.place; i < row.count; i++, at += row.stride)
            *integers++ = array.integers ? array.integers[at] : 0;
        count -= row.count;
    }
}

static void copy_stretch(sf_array *array, stretch to, const sf_array *source, stretch from) {
    if (array->reals && !array->doubles && !source->integers)
        for (int64_t i = 0; i < from.count; i++)
            array->reals[to.place + i * to.stride] = source->reals[from.place + i * from.stride];
    else if (array->integers && sf_element_of(array) == sf_element_of(source))
        for (int64_t i = 0; i < from.count; i++)
            array->integers[to.place + i * to.stride] =
                source->integers[from.place + i * from.stride];
    else
        for (int64_t i = 0; i < from.count; i++)
            sf_copy_number(array, to.place + i * to.stride, source, from.place + i * from.stride);
}

void sf_write_constant(sf_array *array, const sf_net_tensor *view, const sf_net_tensor *x) {
    cursor from = start_at(x, 0), to = start_at(view, 0);
    for (int64_t left = sf_term_count(x); left;) {
        const stretch row = advance(&from, to.walk.runs->length - *to.at);
        copy_stretch(array, advance(&to, row.count), x->constant, row);
        left -= row.count;
    }
}

sfumo_status sf_new_constant(sf_net_builder *builder, sf_element type, sf_net_tensor *x,
                             sf_array **array) {
    SF_TRY(sf_check_term(x));
    if (sf_term_count(x) > SF_MAX(MAX_FOLDED, x->constant ? x->constant->count : 0))
        return SF_REFUSE("a constant of %s has more than 2^27 numbers",
                         sf_describe_net_tensor(x).text);
    SF_TRY(sf_new_array(builder->heap, x->rank, x->shape, type, array));
    *x = sf_constant_term(*array);
    return SFUMO_OK;
}

sfumo_status sf_make_empty(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_net_tensor *input = builder->op ? sf_input(builder, 0) : NULL;
    return sf_new_constant(builder, input ? input->type : SF_FLOAT32, x, &(sf_array *){NULL});
}

void sf_set_number(sf_array *array, int64_t index, double value) {
    if (array->doubles)
        array->doubles[index] = value;
    if (!array->integers) {
        array->reals[index] = (float)value;
        return;
    }
    const sf_element_traits *type = sf_traits_of(sf_element_of(array));
    array->integers[index] = array->type == SF_BOOL        ? value != 0
                             : value >= (double)type->most ? type->most
                             : value > (double)type->least ? (int64_t)value
                                                           : type->least;
}

void sf_copy_number(sf_array *array, int64_t index, const sf_array *from, int64_t place) {
    if (array->integers && from->integers)
        array->integers[index] =
            sf_wrap_integer(sf_element_of(array), (uint64_t)from->integers[place]);
    else
        sf_set_number(array, index, sf_number_at(from, place));
}

sfumo_status sf_copy_constant(sf_net_builder *builder, sf_element type, sf_net_tensor *x) {
    sf_net_tensor old = *x;
    sf_array *array;
    SF_TRY(sf_new_constant(builder, type, x, &array));
    sf_write_constant(array, x, &old);
    sf_seal_array(array);
    return SFUMO_OK;
}

sfumo_status sf_floats_of(sf_net_builder *builder, const sf_net_tensor *x, float factor,
                          const float **floats) {
    sf_net_tensor copy = *x;
    sf_array *array;
    SF_TRY(sf_new_constant(builder, SF_FLOAT32, &copy, &array));
    for (int64_t i = 0; i < array->count; i++)
        array->reals[i] = (float)(factor * sf_value_of(x, i));
    *floats = array->reals;
    return SFUMO_OK;
}

sfumo_status sf_rule_constant(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_attribute *value = builder->op->attributes;
    if (builder->op->attribute_count != 1)
        return SF_REFUSE("must have one value");
    *x = sf_constant_term(value->numbers);
    if (x->rank == 1 && *x->shape == 1 &&
        (!strcmp(value->name, "value_int") || !strcmp(value->name, "value_float")))
        x->rank = 0;
    return SFUMO_OK;
}

sfumo_status sf_rule_shape(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_net_tensor of = *x;
    int64_t start = sf_integer(builder, "start", 0), end = sf_integer(builder, "end", of.rank);
    start = sf_clamp(start < 0 ? start + of.rank : start, 0, of.rank);
    end = sf_clamp(end < 0 ? end + of.rank : end, start, of.rank);
    *x = (sf_net_tensor){1, {end - start}};
    sf_array *array;
    SF_TRY(sf_new_constant(builder, SF_INT64, x, &array));
    memcpy(array->integers, of.shape + start, (size_t)array->count * sizeof *of.shape);
    return SFUMO_OK;
}

sfumo_status sf_rule_filled(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_attribute *value = sf_attribute_named(builder, "value");
    sf_list shape;
    SF_TRY(sf_get_list(builder, "shape", 0, &shape));
    if (shape.count > SFUMO_MAX_RANK)
        return SF_REFUSE("its result has too many axes");
    sf_array *array;
    *x = (sf_net_tensor){0};
    if (value && value->numbers->count != 1)
        return SF_REFUSE("its value must be one number");
    SF_TRY(sf_new_constant(builder, value ? sf_element_of(value->numbers) : SF_FLOAT32, x, &array));
    if (value)
        sf_copy_number(array, 0, value->numbers, 0);
    sf_seal_array(array);
    x->rank = shape.count; /* with strides of 0 */
    memcpy(x->shape, shape.integers, (size_t)shape.count * sizeof *x->shape);
    return SFUMO_OK;
}

sfumo_status sf_rule_size(sf_net_builder *builder, sf_net_tensor *x) {
    const int64_t count = sf_term_count(x);
    sf_array *array;
    *x = (sf_net_tensor){0};
    SF_TRY(sf_new_constant(builder, SF_INT64, x, &array));
    *array->integers = count;
    return SFUMO_OK;
}

sfumo_status sf_rule_range(sf_net_builder *builder, sf_net_tensor *x) {
    enum { START, LIMIT, STEP };
    double given[3];
    for (int i = START; i <= STEP; i++) {
        if (!sf_input(builder, i)->constant || sf_term_count(sf_input(builder, i)) != 1)
            return SF_REFUSE("its start, limit and delta must each be one number that depends "
                             "only on shapes");
        given[i] = sf_value_of(sf_input(builder, i), 0);
    }
    const double count = ceil((given[LIMIT] - given[START]) / given[STEP]);
    if (!(count <= SF_MAX_LENGTH) || given[STEP] == 0)
        return SF_REFUSE("from %g to %g in steps of %g is more than 2^26 numbers", given[START],
                         given[LIMIT], given[STEP]);
    const sf_element type = x->type;
    sf_array *array;
    *x = (sf_net_tensor){1, {(int64_t)fmax(count, 0)}};
    SF_TRY(sf_new_constant(builder, type, x, &array));
    for (int64_t i = 0; i < array->count; i++)
        sf_set_number(array, i, given[START] + (double)i * given[STEP]);
    sf_seal_array(array);
    return SFUMO_OK;
}
