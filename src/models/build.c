/* What the readers build a model with. */
#include <string.h>

#include "models/model.h"
#include "os/limits.h"

static void *keep(sf_model *model, const void *data, size_t size) {
    void *copy = model->failed ? NULL : sf_heap_new(model->heap, 1, size + 1);
    model->failed |= !copy;
    return copy && size ? memcpy(copy, data, size) : copy;
}

static void *grow(sf_model *model, void *array, int count, size_t size) {
    void *grown = model->failed ? NULL : sf_heap_grow(model->heap, array, count, size);
    model->failed |= !grown;
    return grown ? grown : array;
}

const char *sf_keep_text(sf_model *model, const char *text, size_t length) {
    const char *copy = keep(model, text, length);
    return copy ? copy : "";
}

sfumo_status sf_new_array(sf_heap *heap, int rank, const int64_t *shape, sf_element type,
                          sf_array **array) {
    if (rank > SFUMO_MAX_RANK)
        return SF_FAIL(SFUMO_BAD_DATA, "an array has %d axes, and the most is %d", rank,
                       SFUMO_MAX_RANK);
    sf_array made = {rank, .count = 1, .type = type};
    bool integers = sf_traits_of(type)->is_integer;
    for (int64_t axis = 0, room = SF_MAX_NUMBERS; axis < rank; axis++) {
        if (shape[axis] < 0 || shape[axis] > room)
            return SF_FAIL(SFUMO_BAD_DATA,
                           "an array's size is negative, or more than 2^30 numbers");
        room /= SF_MAX(shape[axis], 1);
        made.count *= made.shape[axis] = shape[axis];
    }
    size_t size = integers ? sizeof(int64_t) : sizeof(float);
    SF_TRY(sf_check_memory((double)made.count *
                           (double)(size + (type == SF_FLOAT64 ? sizeof(double) : 0))));
    void *numbers = sf_heap_new(heap, (size_t)made.count, size);
    made.integers = integers ? numbers : NULL;
    made.reals = integers ? NULL : numbers;
    if (type == SF_FLOAT64)
        made.doubles = sf_heap_new(heap, (size_t)made.count, sizeof(double));
    *array = numbers && (made.doubles || type != SF_FLOAT64)
                 ? sf_heap_copy(heap, &made, sizeof made)
                 : NULL;
    return *array ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

sfumo_status sf_fill_array(sf_array *array, int64_t first, int64_t count, const uint8_t *from,
                           size_t step) {
    sf_element type = array->type;
    if (type == SF_FLOAT32 && step == sizeof(float) && count) {
        memcpy(array->reals + first, from, (size_t)count * step);
        return SFUMO_OK;
    }
    sfumo_type real = type == SF_FLOAT32 ? SFUMO_F32 : type == SF_FLOAT64 ? SFUMO_F64 : SFUMO_F16;
    for (int64_t i = first; array->reals && i < first + count; i++, from += step) {
        double value = type == SF_BFLOAT16 ? sf_load_bfloat16(from) : sf_load(real, from);
        array->reals[i] = (float)value;
        if (array->doubles)
            array->doubles[i] = value;
    }
    for (int64_t i = first; array->integers && i < first + count; i++, from += step) {
        uint64_t bits = 0;
        memcpy(&bits, from, step);
        if ((array->integers[i] = sf_wrap_integer(type, bits)) < sf_traits_of(type)->least)
            return SF_FAIL(SFUMO_BAD_DATA, "a uint64 of 2^63 or more is not supported");
    }
    return SFUMO_OK;
}

void sf_seal_array(sf_array *array) {
    if (array->reals)
        array->digest =
            sf_hash_long(SF_HASH_SEED, array->reals, (size_t)array->count * sizeof(float));
}

static const sf_array *list(sf_model *model, int count, bool integers, const void *values) {
    sf_array *array;
    if (model->failed ||
        sf_new_array(model->heap, 1, &(int64_t){count}, integers ? SF_INT64 : SF_FLOAT32, &array)) {
        model->failed = true;
        return NULL;
    }
    if (count && integers)
        memcpy(array->integers, values, (size_t)count * sizeof *array->integers);
    else if (count)
        memcpy(array->reals, values, (size_t)count * sizeof *array->reals);
    sf_seal_array(array);
    return array;
}

const sf_array *sf_list_integers(sf_model *model, int count, const int64_t *values) {
    return list(model, count, true, values);
}

const sf_array *sf_list_reals(sf_model *model, int count, const float *values) {
    return list(model, count, false, values);
}

/* Entries are wires plus 1. Returns the name's entry, or the empty one where it belongs. */
static int *entry_of(const sf_model *model, const char *name) {
    for (uint64_t at = sf_hash(SF_HASH_SEED, name, strlen(name)) >> 8;; at++) {
        int *entry = &model->named[at % (uint64_t)model->named_capacity];
        if (!*entry || !strcmp(model->wires[*entry - 1].name, name))
            return entry;
    }
}

static bool make_room_for_name(sf_model *model) {
    if (2 * model->wire_count < model->named_capacity)
        return true;
    int capacity = 4 * model->wire_count + 64;
    int *named = sf_heap_new(model->heap, (size_t)capacity, sizeof *named);
    if (!named)
        return false;
    model->named = named;
    model->named_capacity = capacity;
    for (int wire = 0; wire < model->wire_count; wire++)
        if (model->wires[wire].name)
            *entry_of(model, model->wires[wire].name) = wire + 1;
    return true;
}

int sf_wire_named(sf_model *model, const char *name) {
    if (model->failed || (model->failed = name && !make_room_for_name(model)))
        return SF_ABSENT;
    int *entry = name ? entry_of(model, name) : &(int){0};
    if (*entry)
        return *entry - 1;
    sf_wire wire = {name ? sf_keep_text(model, name, strlen(name)) : NULL, NULL, SF_ABSENT};
    model->wires = grow(model, model->wires, model->wire_count, sizeof wire);
    if (model->failed)
        return SF_ABSENT;
    model->wires[model->wire_count] = wire;
    *entry = ++model->wire_count;
    return *entry - 1;
}

int sf_wire_of_list(sf_model *model, const sf_array *list) {
    int wire = sf_wire_named(model, NULL);
    if (wire != SF_ABSENT)
        model->wires[wire].constant = list;
    return wire;
}

int sf_constant_wire(sf_model *model, sf_array *array) {
    sf_seal_array(array);
    return sf_wire_of_list(model, array);
}

void sf_add_operator(sf_model *model, const char *type, const char *name, int input_count,
                     const int *inputs, int output_count, const int *outputs) {
    sf_operator made = {type,
                        name,
                        keep(model, inputs, (size_t)input_count * sizeof *inputs),
                        keep(model, outputs, (size_t)output_count * sizeof *outputs),
                        .input_count = input_count,
                        .output_count = output_count};
    model->operators = grow(model, model->operators, model->operator_count, sizeof made);
    if (!model->failed)
        model->operators[model->operator_count++] = made;
}

int sf_apply_operator(sf_model *model, const char *type, const char *name, int input_count,
                      const int *inputs) {
    int output = sf_wire_named(model, NULL);
    sf_add_operator(model, type, name, input_count, inputs, 1, &output);
    return output;
}

void sf_add_output(sf_model *model, int wire) {
    if (model->output == SF_ABSENT) {
        model->output = wire;
        return;
    }
    model->further = grow(model, model->further, model->further_count, sizeof wire);
    if (!model->failed && wire != SF_ABSENT)
        model->further[model->further_count++] = wire;
}

void sf_add_attribute(sf_model *model, const char *name, const char *text,
                      const sf_array *numbers) {
    if (model->failed)
        return;
    sf_operator *latest = &model->operators[model->operator_count - 1];
    latest->attributes =
        grow(model, latest->attributes, latest->attribute_count, sizeof(sf_attribute));
    if (!model->failed)
        latest->attributes[latest->attribute_count++] = (sf_attribute){name, text, numbers};
}
