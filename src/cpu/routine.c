/* Translating an expression. Each value is computed when it is first needed, so that most go
 * straight from one operation to the next, and a register is free again after its last reader. */
#include "cpu/routine.h"

/* Positions. Both are whole cache lines of bytes, in whole rounds of every instruction set. */
enum { BLOCK_OF_SAMPLES = 1536, BLOCK_OF_PIXELS = 384 };

enum { NOWHERE = -1 };

typedef struct value {
    int source;  /* the place of a load */
    int place;   /* where it can be read as f32, or NOWHERE */
    int readers; /* that are still to come */
} value;

typedef struct translator {
    const sf_instruction *code;
    sf_routine *routine;
    value *values;
    sf_operation *out;
    int *free_registers, free_count;
    int held; /* the value in the accumulator, or NOWHERE */
} translator;

static int add_occupant(sf_routine *routine, const sf_instruction *load, sfumo_type type,
                        int64_t bytes) {
    routine->occupants[routine->count] = (sf_occupant){load, type, routine->bytes};
    routine->bytes += sf_round_up(bytes, SF_CACHE_LINE);
    return routine->count++;
}

static bool is_square(const sf_instruction *each) {
    return each->opcode == SF_OP_MULTIPLY && each->a == each->b;
}

/* Returns how many there are. The accumulator serves both operands of a square. */
static int list_operands(const sf_instruction *each, int operands[3]) {
    operands[0] = each->a, operands[1] = each->b, operands[2] = each->c;
    return is_square(each) ? 1 : sf_operand_count(each->opcode);
}

static void put(translator *t, int code, int first) {
    *t->out++ = (sf_operation){(uint16_t)code, (uint16_t)first};
}

static void save(translator *t, int index) {
    if (t->values[index].place != NOWHERE)
        return;
    t->values[index].place =
        t->free_count ? t->free_registers[--t->free_count]
                      : add_occupant(t->routine, NULL, SFUMO_F32, 4 * (int64_t)t->routine->round);
    put(t, SF_DO_STORE + SFUMO_F32, t->values[index].place);
}

static void release(translator *t, int index) {
    value *read = &t->values[index];
    if (!--read->readers && read->place != NOWHERE && !t->routine->occupants[read->place].load)
        t->free_registers[t->free_count++] = read->place;
}

static void compute(translator *t, int index);

static void place_in_memory(translator *t, int index) {
    if (t->values[index].place == NOWHERE) {
        compute(t, index);
        save(t, index);
    }
}

/* The form in which an opcode can take a value that is not in memory as f32, without passing it
 * through the accumulator; or NOWHERE. */
static int short_form(const translator *t, sf_opcode opcode, int index) {
    const value *each = &t->values[index];
    const sf_instruction *made = &t->code[index];
    bool adds = opcode == SF_OP_ADD || opcode == SF_OP_SUBTRACT;
    if (each->place != NOWHERE)
        return NOWHERE;
    if (each->source != NOWHERE)
        return adds || opcode == SF_OP_MULTIPLY ? (int)t->routine->occupants[each->source].type
                                                : NOWHERE;
    return adds && made->opcode == SF_OP_MULTIPLY && each->readers == 1 &&
                   t->values[made->a].place != NOWHERE && t->values[made->b].place != NOWHERE
               ? SF_PRODUCT
               : NOWHERE;
}

/* Which operand is to be in the accumulator: one that would have to pass through it anyway, or else
 * one that is there. */
static int choose_position(const translator *t, sf_opcode opcode, const int *operands, int count) {
    int position = 0, best = 0;
    for (int k = 0; k < count; k++) {
        bool is_ready = t->values[operands[k]].place != NOWHERE ||
                        short_form(t, opcode, operands[k]) != NOWHERE;
        int merit = !is_ready                ? 3
                    : operands[k] == t->held ? 2
                                             : t->values[operands[k]].place == NOWHERE;
        if (merit >= best)
            best = merit, position = k;
    }
    return position;
}

/* Whether the first two operands may change places. */
static bool commutes(sf_opcode opcode) {
    return opcode == SF_OP_ADD || opcode == SF_OP_MULTIPLY || opcode == SF_OP_FMA ||
           opcode == SF_OP_EQUAL || opcode == SF_OP_AND || opcode == SF_OP_OR ||
           opcode == SF_OP_XOR || opcode == SF_OP_ADD_INT;
}

static void apply(translator *t, const sf_instruction *each) {
    int operands[4] = {0}, count = list_operands(each, operands), others[3] = {0}, other_count = 0;
    int position = choose_position(t, each->opcode, operands, count), own = operands[position];
    int form = count == 2 ? short_form(t, each->opcode, operands[!position]) : NOWHERE;
    if (form == SF_PRODUCT) { /* its factors are read in its stead */
        const sf_instruction *product = &t->code[operands[!position]];
        count = 1 + list_operands(product, operands + 1);
        operands[0] = own;
        others[0] = t->values[product->a].place, others[1] = t->values[product->b].place;
    } else if (form != NOWHERE) {
        others[0] = t->values[operands[!position]].source;
    }
    for (int k = 0; k < count && form == NOWHERE; k++) {
        if (k != position) {
            place_in_memory(t, operands[k]);
            others[other_count++] = t->values[operands[k]].place;
        }
    }
    compute(t, own);
    position = position == 1 && commutes(each->opcode) ? 0 : position;
    int code = SF_OPERATION(each->opcode, position, form == NOWHERE ? SF_FLOATS : form);
    *t->out++ = (sf_operation){(uint16_t)(is_square(each) ? SF_DO_SQUARE : code),
                               (uint16_t)others[0], (uint16_t)others[1], (uint16_t)each->immediate};
    for (int k = 0; k < count; k++)
        release(t, operands[k]);
}

/* Brings a value into the accumulator. */
static void compute(translator *t, int index) {
    const value *wanted = &t->values[index];
    if (t->held == index)
        return;
    if (wanted->place != NOWHERE)
        put(t, SF_DO_LOAD + SFUMO_F32, wanted->place);
    else if (wanted->source != NOWHERE)
        put(t, SF_DO_LOAD + (int)t->routine->occupants[wanted->source].type, wanted->source);
    else
        apply(t, &t->code[index]);
    t->held = index;
    if (wanted->readers > 1 && wanted->source == NOWHERE) /* to load again costs no more */
        save(t, index);
}

static bool moves(const sf_instruction *each) {
    return each->opcode == SF_OP_SAMPLE ||
           (each->opcode == SF_OP_ELEMENT && each->immediate == SF_EACH_CHANNEL);
}

/* A block may begin and end within a pixel. */
static void place_loads(translator *t, const sf_node *node, bool moving) {
    sf_routine *routine = t->routine;
    int64_t positions = moving ? routine->block + 2 * routine->repeats : routine->round;
    for (int i = 0; i < node->expression.count; i++) {
        const sf_instruction *each = &t->code[i];
        if (sf_operand_count(each->opcode) || moves(each) != moving)
            continue;
        sfumo_type type = each->opcode == SF_OP_SAMPLE
                              ? sf_machine_type(node->inputs[each->input]->tensor.type)
                              : SFUMO_F32;
        t->values[i].source = add_occupant(routine, each, type, positions * sf_size_of(type));
        t->values[i].place = type == SFUMO_F32 ? t->values[i].source : NOWHERE;
    }
}

static void place_ports(translator *t, const sf_node *node) {
    sf_routine *routine = t->routine;
    sfumo_type type = sf_machine_type(node->output->tensor.type);
    routine->pitch = (int64_t)routine->block * sf_size_of(type);
    for (int i = 0; i < routine->result_count; i++)
        add_occupant(routine, NULL, type, routine->pitch);
    routine->merged = routine->bytes;
    routine->bytes += routine->result_count > 1 ? routine->result_count * routine->pitch : 0;
    place_loads(t, node, true);
    routine->moving_count = routine->count;
    place_loads(t, node, false);
}

static void count_readers(const sf_expression *expression, value *values) {
    for (int i = 0; i < expression->count; i++) {
        values[i] = (value){NOWHERE, NOWHERE};
        int operands[3];
        for (int k = list_operands(&expression->code[i], operands); k--;)
            values[operands[k]].readers++;
    }
    for (int i = 0; i < expression->result_count; i++)
        values[expression->results[i]].readers++;
}

sfumo_status sf_translate(const sf_node *node, int lanes, sf_heap *heap, sf_routine *routine) {
    const sf_expression *expression = &node->expression;
    const size_t count = (size_t)expression->count, results = (size_t)expression->result_count;
    /* An instruction may take itself, a store, and loads and stores for its operands, and its value
     * two places. */
    const size_t most_operations = 7 * count + 2 * results + 1, most_places = 2 * count + results;
    sf_operation *code = sf_heap_new(heap, most_operations, sizeof *code);
    *routine = (sf_routine){
        code,
        .occupants = sf_heap_new(heap, most_places, sizeof(sf_occupant)),
        .result_count = expression->result_count,
        .repeats = results == 1 ? sf_channels(&node->output->tensor) : 1,
        .round = SF_ROUND_VECTORS * lanes,
        .block = results == 1 ? BLOCK_OF_SAMPLES : BLOCK_OF_PIXELS,
        .bytes = sf_round_up((int64_t)(most_places * sizeof(sf_place)), SF_CACHE_LINE)};
    translator t = {expression->code,
                    routine,
                    sf_heap_new(heap, count, sizeof(value)),
                    code,
                    sf_heap_new(heap, count, sizeof(int)),
                    .held = NOWHERE};
    if (!code || !routine->occupants || !t.values || !t.free_registers)
        return SF_OUT_OF_MEMORY();
    count_readers(expression, t.values);
    place_ports(&t, node);
    for (int i = 0; i < expression->result_count; i++) {
        compute(&t, expression->results[i]);
        put(&t, SF_DO_STORE + (int)routine->occupants[i].type, i);
        release(&t, expression->results[i]);
    }
    put(&t, SF_DO_NEXT_ROUND, 0);
    sf_operation *streaming = sf_heap_copy(heap, code, (size_t)(t.out - code) * sizeof *code);
    if (!(routine->streaming_code = streaming))
        return SF_OUT_OF_MEMORY();
    streaming[t.out - code - 2].code += SF_DO_STREAM - SF_DO_STORE;
    return SFUMO_OK;
}
