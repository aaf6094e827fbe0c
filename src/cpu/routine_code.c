/* Writing one machine's code. Each value is computed when it is first needed, so that most go
 * straight from one operation to the next, and a register is free again after its last reader. */
#include "cpu/routine.h"

typedef struct writer {
    sf_routine *routine;
    const sf_term *terms;
    sf_lanes lanes;
    sfumo_type type; /* of what fills a lane */
    sf_operand_place *values;
    sf_operation *out;
    int *free_registers, free_count;
    bool is_loose; /* see SF_LOOSE_BYTES */
    int held;      /* the value in the accumulator, or SF_NOWHERE */
} writer;

static bool is_square(const sf_form *form) {
    return form->opcode == SF_OP_MULTIPLY && form->operands[0] == form->operands[1];
}

/* The accumulator serves both operands of a square. */
static sf_form form_of(const sf_term *term) {
    sf_form form = sf_form_of(term);
    form.count -= is_square(&form);
    return form;
}

static uint32_t offset_of(int place) {
    return (uint32_t)place * sizeof(sf_place);
}

static void put(writer *w, int code, int first) {
    *w->out++ = (sf_operation){(uint32_t)code, offset_of(first)};
}

/* The latest operation does it. A value that is not in memory is computed or loaded just before, or
 * has only been stored as a result since. */
static void save(writer *w, int index) {
    sf_operand_place *value = &w->values[index];
    if (value->place != SF_NOWHERE)
        return;
    if (value->buffer != SF_NOWHERE && !value->is_set)
        value->place = value->buffer;
    else
        value->place = w->free_count
                           ? w->free_registers[--w->free_count]
                           : sf_add_occupant(w->routine, NULL, w->type, w->routine->round_bytes);
    w->out[-1].keep = offset_of(value->place);
}

static void release(writer *w, int index) {
    sf_operand_place *read = &w->values[index];
    if (!--read->readers && read->place >= w->routine->moving_end && !w->terms[index].is_uniform)
        w->free_registers[w->free_count++] = read->place;
}

static int type_of_buffer(const writer *w, int place) {
    const sfumo_type type = w->routine->occupants[place].type;
    return w->is_loose ? SF_LOOSE_BYTES : type == SFUMO_F16 ? SF_AS_HALVES : (int)type;
}

static void compute(writer *w, int index);

static void place_in_memory(writer *w, int index) {
    if (w->values[index].place == SF_NOWHERE) {
        compute(w, index);
        save(w, index);
    }
}

static bool is_in_memory(const writer *w, int index) {
    return w->values[index].place != SF_NOWHERE;
}

/* The form in which an opcode can take a value that is not in memory as it must be, without passing
 * it through the accumulator; or SF_NOWHERE. */
static int short_form(const writer *w, int opcode, int index) {
    const sf_operand_place *each = &w->values[index];
    const sf_instruction *made = &w->terms[index].instruction;
    bool adds = opcode == SF_OP_ADD || opcode == SF_OP_SUBTRACT;
    if (is_in_memory(w, index))
        return SF_NOWHERE;
    if (each->is_set)
        return adds || opcode == SF_OP_MULTIPLY ? type_of_buffer(w, each->buffer) : SF_NOWHERE;
    return adds && w->lanes == SF_FLOAT_LANES && made->opcode == SF_OP_MULTIPLY &&
                   each->readers == 1 && is_in_memory(w, made->a) && is_in_memory(w, made->b)
               ? SF_PRODUCT
               : SF_NOWHERE;
}

/* Which operand is to be in the accumulator: one that would have to pass through it anyway, or else
 * one that is there, or else one that is not uniform. */
static int choose_position(const writer *w, const sf_form *form) {
    int position = 0, best = 0;
    for (int k = 0; k < form->count && form->opcode != SF_OP_WITHIN; k++) {
        const int index = form->operands[k];
        bool is_ready = is_in_memory(w, index) || short_form(w, form->opcode, index) != SF_NOWHERE;
        int merit = !is_ready                 ? 4
                    : index == w->held        ? 3
                    : !is_in_memory(w, index) ? 2
                                              : !w->terms[index].is_uniform;
        if (merit >= best)
            best = merit, position = k;
    }
    return position;
}

/* Whether the first two operands may change places. */
static bool commutes(const writer *w, int opcode) {
    switch (opcode) {
    case SF_OP_MIN:
    case SF_OP_MAX: return w->lanes != SF_FLOAT_LANES;
    case SF_OP_SUBTRACT:
    case SF_OP_DIVIDE:
    case SF_OP_LESS:
    case SF_OP_LESS_EQUAL:
    case SF_OP_SELECT:
    case SF_OP_EXCESS:
    case SF_OP_MIX:
    case SF_OP_DOT:
    case SF_OP_RATIO:
    case SF_OP_SIGNED_RATIO:
    case SF_OP_SIGNED_LESS:
    case SF_OP_SIGNED_LESS_EQUAL: return false;
    default: return true;
    }
}

/* In bytes, a mask is 255 or 0 already. This one goes nowhere else. */
static bool only_names_mask(const writer *w, const sf_form *form) {
    const int mask = form->operands[0];
    return w->lanes == SF_BYTE_LANES && form->opcode == SF_OP_AND && !is_in_memory(w, mask) &&
           w->values[mask].readers == 1 && sf_number_of(&w->terms[form->operands[1]]) == UINT8_MAX;
}

static void apply(writer *w, sf_form form) {
    if (only_names_mask(w, &form)) {
        compute(w, form.operands[0]);
        return;
    }
    const bool squares = is_square(&form);
    int position = choose_position(w, &form), own = form.operands[position];
    int others[3] = {0}, other_count = 0, same = 0, other = form.operands[!position];
    int way = form.count == 2 ? short_form(w, form.opcode, other) : SF_NOWHERE;
    if (way == SF_PRODUCT && w->lanes == SF_FLOAT_LANES) { /* its factors are read in its stead */
        const sf_form product = form_of(&w->terms[other]);
        form.count = 1 + product.count;
        form.operands[0] = own;
        for (int k = 0; k < 2; k++)
            others[k] = w->values[form.operands[k + 1] = product.operands[k]].place;
    } else if (way != SF_NOWHERE) {
        others[0] = w->values[other].buffer;
    }
    for (int k = 0; k < form.count && way == SF_NOWHERE; k++) {
        if (k != position) {
            place_in_memory(w, form.operands[k]);
            same |= ((form.opcode == SF_OP_FMA || form.opcode == SF_OP_WITHIN) &&
                     w->terms[form.operands[k]].is_uniform)
                    << other_count;
            others[other_count++] = w->values[form.operands[k]].place;
        }
    }
    compute(w, own);
    position = position == 1 && commutes(w, form.opcode) ? 0 : position;
    int code = SF_OPERATION(form.opcode, position, way == SF_NOWHERE ? SF_AS_LANES + same : way);
    *w->out++ = (sf_operation){(uint32_t)(squares ? SF_DO_SQUARE : code), offset_of(others[0]),
                               offset_of(others[1]), .with = form.with};
    for (int k = 0; k < form.count; k++)
        release(w, form.operands[k]);
}

/* Brings a value into the accumulator. */
static void compute(writer *w, int index) {
    const sf_operand_place *wanted = &w->values[index];
    if (w->held == index)
        return;
    if (is_in_memory(w, index))
        put(w, SF_DO_LOAD + (int)w->type, wanted->place);
    else if (wanted->is_set)
        put(w, SF_DO_LOAD + type_of_buffer(w, wanted->buffer), wanted->buffer);
    else
        apply(w, form_of(&w->terms[index]));
    w->held = index;
    /* To load again costs no more than to save. */
    if (!wanted->is_set && (wanted->readers > 1 || wanted->buffer != SF_NOWHERE))
        save(w, index);
}

/* Whether this machine leaves a term in a buffer for a later one. */
static bool hands_on(const writer *w, int index) {
    const sf_operand_place *value = &w->values[index];
    return value->buffer != SF_NOWHERE && !value->is_set && w->terms[index].lanes == w->lanes;
}

static bool stores_result(const writer *w, int i) {
    const sf_routine *routine = w->routine;
    return (routine->result_count != 3 || routine->planes[i] == i) &&
           sf_storing_lanes(&w->terms[routine->terms.results[i]], routine->occupants->type) ==
               w->lanes;
}

/* Counts the readers of each value, and places those that are there from the start. */
static void find_operands(writer *w) {
    const sf_terms *terms = &w->routine->terms;
    w->is_loose = w->lanes == SF_WORD_LANES && w->routine->occupants->type == SFUMO_U8;
    for (int i = 0; i < terms->count; i++)
        w->values[i].place = SF_NOWHERE, w->values[i].readers = hands_on(w, i);
    for (int i = 0; i < terms->result_count; i++)
        w->values[terms->results[i]].readers += stores_result(w, i);
    for (int i = terms->count; i--;) {
        sf_operand_place *value = &w->values[i];
        const sf_form form = form_of(&w->terms[i]);
        if (!value->readers)
            continue;
        w->is_loose &=
            value->buffer == SF_NOWHERE || w->routine->occupants[value->buffer].type == SFUMO_U8;
        if (w->terms[i].is_uniform)
            value->place =
                sf_add_occupant(w->routine, &w->terms[i], w->type, w->routine->round_bytes);
        else if (!value->is_set)
            for (int k = 0; k < form.count; k++)
                w->values[form.operands[k]].readers++;
        else if (sf_lanes_of(w->routine->occupants[value->buffer].type) == w->lanes)
            value->place = value->buffer;
    }
}

static void write_all(writer *w) {
    const sf_terms *terms = &w->routine->terms;
    for (int i = terms->count; i--;) /* the later ones compute many of the others on their way */
        if (hands_on(w, i))
            place_in_memory(w, i);
    for (int i = 0; i < terms->result_count; i++) {
        if (!stores_result(w, i))
            continue;
        compute(w, terms->results[i]);
        put(w, SF_DO_STORE + type_of_buffer(w, i), i);
        release(w, terms->results[i]);
    }
    for (int i = 0; i < terms->count; i++)
        w->values[i].is_set |= hands_on(w, i);
}

sfumo_status sf_write_code(sf_routine *routine, sf_lanes lanes, sf_operand_place *values,
                           sf_heap *heap) {
    static const sfumo_type types[] = {SFUMO_U8, SFUMO_U16, SFUMO_F32};
    const size_t count = (size_t)routine->terms.count;
    /* An instruction may take itself, and a load for each operand. */
    sf_heap scratch = {0};
    sf_operation *code =
        sf_heap_new(&scratch, 4 * count + 2 * (size_t)routine->result_count + 1, sizeof *code);
    writer w = {routine,
                routine->terms.all,
                lanes,
                types[lanes],
                values,
                code,
                sf_heap_new(&scratch, count, sizeof(int)),
                .held = SF_NOWHERE};
    bool has_memory = code && w.free_registers;
    if (has_memory) {
        find_operands(&w);
        write_all(&w);
    }
    if (has_memory && w.out > code) {
        put(&w, SF_DO_NEXT_ROUND, 0);
        const size_t size = (size_t)(w.out - code) * sizeof *code;
        routine->code[lanes] = sf_heap_copy(heap, code, size);
        w.out[-2].code += SF_DO_STREAM - SF_DO_STORE;
        routine->streaming_code = sf_heap_copy(heap, code, size);
        routine->last = lanes;
        has_memory = routine->code[lanes] && routine->streaming_code;
    }
    sf_heap_free(&scratch);
    return has_memory ? SFUMO_OK : SF_OUT_OF_MEMORY();
}
