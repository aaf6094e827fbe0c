#include "models/lower/repeats.h"

#include <stdlib.h>
#include <string.h>

enum { FEW_NUMBERS = 16 };

sfumo_status sf_start_repeats(const sf_model *model, sf_repeats *repeats) {
    repeats->capacity = 2 * model->operator_count + 1;
    repeats->varies = calloc((size_t)model->wire_count, sizeof *repeats->varies);
    repeats->seen = calloc((size_t)repeats->capacity, sizeof *repeats->seen);
    if (!repeats->varies || !repeats->seen)
        return SF_OUT_OF_MEMORY();
    for (int wire = 0; wire < model->wire_count; wire++)
        repeats->varies[wire] = wire == model->input || model->wires[wire].is_further_input;
    return SFUMO_OK;
}

void sf_free_repeats(sf_repeats *repeats) {
    free(repeats->varies);
    free(repeats->seen);
}

static uint64_t mix(uint64_t key, uint64_t word) {
    key ^= word;
    return sf_random(&key);
}

static uint64_t mix_text(uint64_t key, const char *text) {
    return sf_hash(key, text, strlen(text) + 1);
}

/* A few numbers count by their values, and anything larger by where it lies. */
static uint64_t mix_term(uint64_t key, const sf_net_tensor *x) {
    const int64_t count = sf_term_count(x);
    key = mix(mix(key, x->type), (uint64_t)x->rank);
    for (int axis = 0; axis < x->rank; axis++)
        key = mix(key, (uint64_t)x->shape[axis]);
    if (x->constant && count <= FEW_NUMBERS) {
        for (int64_t i = 0; i < count; i++) {
            const double number = sf_value_of(x, i);
            uint64_t bits;
            memcpy(&bits, &number, sizeof bits);
            key =
                mix(key, x->constant->integers ? (uint64_t)x->constant->integers[sf_place_of(x, i)]
                                               : bits);
        }
        return key;
    }
    for (int axis = 0; axis < x->rank; axis++)
        key = mix(key, (uint64_t)x->strides[axis]);
    return x->constant ? mix(mix(key, (uintptr_t)x->constant), (uint64_t)x->offset)
                       : sf_hash(key, &x->source, sizeof x->source);
}

static uint64_t key_of(const sf_net_builder *builder) {
    const sf_operator *op = builder->op;
    uint64_t key = mix_text(SF_HASH_SEED, op->type);
    for (int i = 0; i < op->input_count; i++)
        key = sf_input(builder, i) ? mix_term(key, sf_input(builder, i)) : mix(key, 0);
    for (const sf_attribute *each = op->attributes; each < op->attributes + op->attribute_count;
         each++) {
        key = mix_text(mix_text(key, each->name), each->text ? each->text : "");
        if (each->numbers) {
            const sf_net_tensor numbers = sf_constant_term(each->numbers);
            key = mix_term(key, &numbers);
        }
    }
    return key;
}

int sf_find_repeat(sf_repeats *repeats, const sf_net_builder *builder) {
    const sf_operator *op = builder->op;
    bool varies = false;
    for (int i = 0; i < op->input_count; i++)
        varies |= sf_input(builder, i) && repeats->varies[op->inputs[i]];
    for (int i = 0; varies && i < op->output_count; i++)
        if (op->outputs[i] != SF_ABSENT)
            repeats->varies[op->outputs[i]] = !sf_is(builder, "Shape") && !sf_is(builder, "Size");
    if (varies || op->output_count != 1 || !op->input_count)
        return SF_ABSENT;
    const uint64_t key = key_of(builder);
    struct sf_seen *entry = &repeats->seen[key % (uint64_t)repeats->capacity];
    while (entry->wire && entry->key != key)
        entry = entry + 1 == repeats->seen + repeats->capacity ? repeats->seen : entry + 1;
    if (entry->wire)
        return entry->wire - 1;
    *entry = (struct sf_seen){key, *op->outputs + 1};
    return SF_ABSENT;
}
