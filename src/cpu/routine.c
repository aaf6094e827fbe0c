/* Translating an expression: its blocks, and the buffers that hold one of them. */
#include "cpu/routine.h"

/* Positions. Both are whole cache lines of bytes, in whole rounds of words and floats in every
 * instruction set. With bytes, they are twice as long. */
enum { BLOCK_OF_SAMPLES = 1536, BLOCK_OF_PIXELS = 384 };

typedef struct translator {
    const sf_node *node;
    sf_routine *routine;
    sf_operand_place *values;
    int *read_in; /* for each term, a bit for each machine that reads it */
} translator;

int sf_add_occupant(sf_routine *routine, const sf_term *term, sfumo_type type, int64_t bytes) {
    routine->occupants[routine->count] = (sf_occupant){term, type, routine->bytes};
    routine->bytes += sf_round_up(bytes, SF_CACHE_LINE);
    return routine->count++;
}

/* Returns whether any term that is needed has bytes. */
static bool find_readers(const translator *t, sfumo_type type) {
    const sf_terms *terms = &t->routine->terms;
    bool has_bytes = type == SFUMO_U8;
    for (int i = 0; i < terms->result_count; i++)
        t->read_in[terms->results[i]] |= 1
                                         << sf_storing_lanes(&terms->all[terms->results[i]], type);
    for (int i = terms->count; i--;) {
        const sf_term *term = &terms->all[i];
        const sf_form form = sf_form_of(term);
        t->values[i].buffer = SF_NOWHERE;
        for (int k = 0; t->read_in[i] && !term->is_uniform && k < form.count; k++) {
            t->read_in[form.operands[k]] |= 1 << term->lanes;
            has_bytes |= term->lanes == SF_BYTE_LANES;
        }
    }
    return has_bytes;
}

static bool is_moving_load(const translator *t, int index) {
    const sf_term *term = &t->routine->terms.all[index];
    return t->read_in[index] && !term->is_uniform && !sf_operand_count(term->instruction.opcode);
}

/* Of those that read the same input as `load`, or SF_NOWHERE. */
static int find_other_load(const translator *t, int load) {
    const sf_term *terms = t->routine->terms.all;
    for (int i = 0; i < t->routine->terms.count; i++)
        if (i != load && is_moving_load(t, i) && terms[i].instruction.opcode == SF_OP_SAMPLE &&
            terms[i].instruction.input == terms[load].instruction.input)
            return i;
    return SF_NOWHERE;
}

static sf_access access_to(const translator *t, int index) {
    const sf_term *term = &t->routine->terms.all[index];
    const sfumo_tensor *input = &t->node->inputs[term->instruction.input]->tensor;
    const int channels = sf_channels(input), repeats = t->routine->repeats;
    const bool is_each = term->instruction.immediate == SF_EACH_CHANNEL,
               is_native = sf_size_of(input->type) == 1 || input->type == term->type;
    if (term->instruction.opcode == SF_OP_ELEMENT)
        return SF_REPEAT_ELEMENTS;
    if (channels == repeats && (is_each || channels == 1))
        return is_native ? SF_READ_IN_PLACE : SF_CONVERT_ROW;
    if (!is_native || is_each)
        return SF_GATHER_EACH;
    int other = channels == 3 && repeats == 1 ? find_other_load(t, index) : SF_NOWHERE;
    return other == SF_NOWHERE ? SF_PICK_CHANNEL
           : other > index     ? SF_SPLIT_THREE
                               : SF_SPLIT_ALREADY;
}

static void place_load(const translator *t, int index) {
    sf_routine *routine = t->routine;
    const sf_term *term = &routine->terms.all[index];
    const sf_access access = access_to(t, index);
    const int64_t bytes = sf_load_bytes(routine, term->type);
    const int planes = access == SF_SPLIT_THREE ? 3 : access != SF_SPLIT_ALREADY;
    t->values[index] = (sf_operand_place){
        sf_add_occupant(routine, term, term->type, planes * bytes), .is_set = true};
    sf_occupant *occupant = &routine->occupants[t->values[index].buffer];
    occupant->access = access;
    if (access == SF_SPLIT_ALREADY) {
        const sf_occupant *first = &routine->occupants[t->values[find_other_load(t, index)].buffer];
        occupant->offset = first->offset - first->term->instruction.immediate * bytes;
    }
    if (planes != 1)
        occupant->offset += term->instruction.immediate * bytes;
}

static void place_buffers(const translator *t, sfumo_type type) {
    sf_routine *routine = t->routine;
    const sf_terms *terms = &routine->terms;
    const sfumo_type given = t->node->output->tensor.type;
    const int64_t samples = (int64_t)routine->block * routine->result_count;
    routine->pitch = (int64_t)routine->block * sf_size_of(type);
    routine->merged = routine->bytes;
    routine->converted = routine->merged + (routine->result_count > 1) * samples * sf_size_of(type);
    routine->bytes = routine->converted + (given != type) * samples * sf_size_of(given);
    for (int i = 0; i < routine->result_count; i++)
        sf_add_occupant(routine, NULL, type, routine->pitch);
    for (int i = 0; i < terms->count; i++)
        if (is_moving_load(t, i))
            place_load(t, i);
    routine->loads_end = routine->count;
    for (int i = 0; i < terms->count; i++) {
        const sf_term *term = &terms->all[i];
        if (term->is_uniform || t->values[i].is_set || !(t->read_in[i] >> term->lanes >> 1))
            continue;
        sfumo_type kept = term->lanes == SF_BYTE_LANES ? SFUMO_U8
                          : term->low < 0              ? SFUMO_S16
                                                       : SFUMO_U16;
        t->values[i].buffer = sf_add_occupant(routine, NULL, kept, routine->block << term->lanes);
    }
    routine->moving_end = routine->count;
    for (int i = 0; i < 3 && routine->result_count == 3; i++) {
        int buffer = t->values[terms->results[i]].buffer;
        routine->planes[i] =
            buffer != SF_NOWHERE && routine->occupants[buffer].type == type ? buffer : i;
    }
}

sfumo_status sf_translate(const sf_node *node, int lanes, sf_heap *heap, sf_routine *routine) {
    const sfumo_type type = sf_stored_type(node->output->tensor.type);
    const int results = node->expression.result_count;
    *routine = (sf_routine){.result_count = results,
                            .round_bytes = SF_ROUND_VECTORS * 4 * lanes,
                            .repeats = results == 1 ? sf_channels(&node->output->tensor) : 1};
    SF_TRY(sf_choose_lanes(node, heap, &routine->terms));
    /* A term has at most one place in each machine, and one buffer. */
    const size_t count = (size_t)routine->terms.count,
                 most_places = (SF_MACHINES + 1) * count + (size_t)results;
    routine->occupants = sf_heap_new(heap, most_places, sizeof(sf_occupant));
    translator t = {node, routine, sf_heap_new(heap, count, sizeof *t.values),
                    sf_heap_new(heap, count, sizeof *t.read_in)};
    if (!routine->occupants || !t.values || !t.read_in)
        return SF_OUT_OF_MEMORY();
    routine->block = (results == 1 ? BLOCK_OF_SAMPLES : BLOCK_OF_PIXELS) << find_readers(&t, type);
    routine->bytes = sf_round_up((int64_t)(most_places * sizeof(sf_place)), SF_CACHE_LINE);
    place_buffers(&t, type);
    for (sf_lanes each = SF_BYTE_LANES; each < SF_MACHINES; each++) {
        SF_TRY(sf_write_code(routine, each, t.values, heap));
        if (routine->code[each] && !routine->round)
            routine->round = routine->round_bytes >> each;
    }
    return SFUMO_OK;
}
