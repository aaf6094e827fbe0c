#include "models/checkpoints/pickle.h"

#include <string.h>

#include "base/text.h"

#define BROKEN(why) SF_FAIL(SFUMO_BAD_DATA, "its pickle is damaged: " why)

enum { LATEST_PROTOCOL = 5, LONGEST_GLOBAL = 128 };

/* The opcodes, by the names in Python's pickletools. */
enum {
    MARK = '(',
    EMPTY_TUPLE = ')',
    STOP = '.',
    BINFLOAT = 'G',
    BININT = 'J',
    BININT1 = 'K',
    BININT2 = 'M',
    NONE = 'N',
    BINPERSID = 'Q',
    REDUCE = 'R',
    BINSTRING = 'T',
    SHORT_BINSTRING = 'U',
    BINUNICODE = 'X',
    EMPTY_LIST = ']',
    APPEND = 'a',
    BUILD = 'b',
    GLOBAL = 'c',
    APPENDS = 'e',
    BINGET = 'h',
    LONG_BINGET = 'j',
    BINPUT = 'q',
    LONG_BINPUT = 'r',
    SETITEM = 's',
    TUPLE = 't',
    SETITEMS = 'u',
    EMPTY_DICT = '}',
    PROTO = 0x80,
    TUPLE1 = 0x85,
    TUPLE2,
    TUPLE3,
    NEWTRUE,
    NEWFALSE,
    LONG1,
    SHORT_BINUNICODE = 0x8c,
    STACK_GLOBAL = 0x93,
    MEMOIZE,
    FRAME,
};

/* The bytes of the number that follows an opcode. */
static const uint8_t argument_sizes[256] = {[PROTO] = 1,
                                            [FRAME] = 8,
                                            [BINFLOAT] = 8,
                                            [BININT] = 4,
                                            [BININT1] = 1,
                                            [BININT2] = 2,
                                            [LONG1] = 1,
                                            [BINSTRING] = 4,
                                            [SHORT_BINSTRING] = 1,
                                            [BINUNICODE] = 4,
                                            [SHORT_BINUNICODE] = 1,
                                            [BINGET] = 1,
                                            [LONG_BINGET] = 4,
                                            [BINPUT] = 1,
                                            [LONG_BINPUT] = 4};

typedef struct machine {
    sf_cursor *cursor;
    sf_heap *heap;
    sf_pickled stack, memo, *storages; /* on the stack, NULL is a mark */
    int depth;                         /* the stack's count is the deepest that it has been */
} machine;

static sfumo_status take(machine *m, uint64_t size, const uint8_t **bytes) {
    if (size > (uint64_t)(m->cursor->end - m->cursor->at))
        return BROKEN("it ends too soon");
    *bytes = m->cursor->at;
    m->cursor->at += size;
    return SFUMO_OK;
}

static sfumo_status append(machine *m, sf_pickled *to, sf_pickled *item) {
    sf_pickled **items = sf_heap_grow(m->heap, to->items, to->count, sizeof(sf_pickled *));
    if (!items)
        return SF_OUT_OF_MEMORY();
    to->items = items;
    items[to->count++] = item;
    return SFUMO_OK;
}

static sfumo_status push(machine *m, sf_pickled *value) {
    if (m->depth == m->stack.count)
        SF_TRY(append(m, &m->stack, NULL));
    m->stack.items[m->depth++] = value;
    return SFUMO_OK;
}

static sfumo_status push_new(machine *m, sf_pickled value) {
    sf_pickled *copy = sf_heap_copy(m->heap, &value, sizeof value);
    return copy ? push(m, copy) : SF_OUT_OF_MEMORY();
}

/* The values stay where they are until the next push. */
static sfumo_status pop(machine *m, int count, sf_pickled ***values) {
    for (int i = 1; i <= count; i++)
        if (i > m->depth || !m->stack.items[m->depth - i])
            return BROKEN("a value is missing");
    *values = m->stack.items + (m->depth -= count);
    return SFUMO_OK;
}

static sfumo_status peek(machine *m, sf_pickled **value) {
    sf_pickled **top;
    SF_TRY(pop(m, 1, &top));
    return push(m, *value = *top);
}

enum { TO_MARK = -1 };

static sfumo_status pop_items(machine *m, int count, sf_pickled *items) {
    *items = (sf_pickled){SF_PICKLED_TUPLE, SF_MAX(count, 0)};
    while (count == TO_MARK && items->count < m->depth &&
           m->stack.items[m->depth - 1 - items->count])
        items->count++;
    if (count == TO_MARK && items->count == m->depth)
        return BROKEN("a mark is missing");
    if (items->count)
        SF_TRY(pop(m, items->count, &items->items));
    m->depth -= count == TO_MARK;
    return SFUMO_OK;
}

static sfumo_status make_tuple(machine *m, int count) {
    sf_pickled tuple;
    SF_TRY(pop_items(m, count, &tuple));
    if (tuple.count &&
        !(tuple.items = sf_heap_copy(m->heap, tuple.items, tuple.count * sizeof(sf_pickled *))))
        return SF_OUT_OF_MEMORY();
    return push_new(m, tuple);
}

static sfumo_status add_items(machine *m, sf_pickled_kind kind, int count) {
    sf_pickled added, *to;
    SF_TRY(pop_items(m, count, &added));
    SF_TRY(peek(m, &to));
    if (to->kind != kind || (kind == SF_PICKLED_DICT && added.count % 2))
        return BROKEN("it adds items to what cannot take them");
    for (int i = 0; i < added.count; i++)
        SF_TRY(append(m, to, added.items[i]));
    return SFUMO_OK;
}

static sfumo_status read_text(machine *m, uint64_t length) {
    const uint8_t *bytes;
    SF_TRY(take(m, length, &bytes));
    char *text = sf_heap_new(m->heap, length + 1, 1);
    return text ? push_new(m, (sf_pickled){SF_PICKLED_TEXT, .text = memcpy(text, bytes, length)})
                : SF_OUT_OF_MEMORY();
}

static sfumo_status read_line(machine *m) {
    const uint8_t *end = memchr(m->cursor->at, '\n', (size_t)(m->cursor->end - m->cursor->at));
    SF_TRY(read_text(m, end ? (uint64_t)(end - m->cursor->at) : UINT64_MAX));
    m->cursor->at++;
    return SFUMO_OK;
}

static sfumo_status read_long(machine *m, uint64_t size) {
    const uint8_t *bytes;
    SF_TRY(take(m, size, &bytes));
    sf_pickled value = {SF_PICKLED_OTHER};
    if (size <= sizeof value.integer) {
        value = (sf_pickled){SF_PICKLED_INTEGER, .integer = size && bytes[size - 1] >> 7 ? -1 : 0};
        memcpy(&value.integer, bytes, size);
    }
    return push_new(m, value);
}

static sfumo_status find_global(machine *m) {
    static const struct {
        const char *name;
        sf_pickled_kind kind;
        sf_element type;
    } globals[] = {{"collections.OrderedDict", SF_PICKLED_DICT_MAKER},
                   {"typing.OrderedDict", SF_PICKLED_DICT_MAKER},
                   {"torch._utils._rebuild_tensor", SF_PICKLED_TENSOR_MAKER},
                   {"torch._utils._rebuild_tensor_v2", SF_PICKLED_TENSOR_MAKER},
                   {"torch._utils._rebuild_parameter", SF_PICKLED_PARAMETER_MAKER},
                   {"torch.FloatStorage", SF_PICKLED_STORAGE_TYPE, SF_FLOAT32},
                   {"torch.HalfStorage", SF_PICKLED_STORAGE_TYPE, SF_FLOAT16},
                   {"torch.BFloat16Storage", SF_PICKLED_STORAGE_TYPE, SF_BFLOAT16},
                   {"torch.DoubleStorage", SF_PICKLED_STORAGE_TYPE, SF_FLOAT64},
                   {"torch.LongStorage", SF_PICKLED_STORAGE_TYPE, SF_INT64},
                   {"torch.IntStorage", SF_PICKLED_STORAGE_TYPE, SF_INT32},
                   {"torch.ByteStorage", SF_PICKLED_STORAGE_TYPE, SF_UINT8},
                   {"torch.BoolStorage", SF_PICKLED_STORAGE_TYPE, SF_BOOL}};
    sf_pickled **parts;
    SF_TRY(pop(m, 2, &parts));
    if (!parts[0]->text || !parts[1]->text)
        return BROKEN("a global has no name");
    char name[LONGEST_GLOBAL];
    sf_format(name, sizeof name, "%.*s.%.*s", LONGEST_GLOBAL, parts[0]->text, LONGEST_GLOBAL,
              parts[1]->text);
    for (int i = 0; i < SF_COUNT(globals); i++)
        if (!strcmp(name, globals[i].name))
            return push_new(m, (sf_pickled){globals[i].kind, .integer = globals[i].type});
    return SF_FAIL(SFUMO_BAD_DATA,
                   "its pickle names '%s', which weights do not need: save only the model's "
                   "state_dict(), or export it to ONNX",
                   name);
}

/* Python 2 gave an OrderedDict its items as a list of pairs. That list is used up, so that a pickle
 * cannot have it copied again and again. */
static sfumo_status make_dict(machine *m, sf_pickled *pairs) {
    sf_pickled dict = {SF_PICKLED_DICT};
    for (int i = 0; i < pairs->count; i++) {
        if (pairs->kind != SF_PICKLED_LIST || pairs->items[i]->count != 2)
            return BROKEN("a dictionary's items are not pairs");
        SF_TRY(append(m, &dict, pairs->items[i]->items[0]));
        SF_TRY(append(m, &dict, pairs->items[i]->items[1]));
    }
    pairs->count = 0;
    return push_new(m, dict);
}

static sfumo_status reduce(machine *m) {
    sf_pickled **call;
    SF_TRY(pop(m, 2, &call));
    sf_pickled_kind maker = call[1]->kind == SF_PICKLED_TUPLE ? call[0]->kind : SF_PICKLED_OTHER;
    const sf_pickled arguments = *call[1];
    if (maker == SF_PICKLED_DICT_MAKER)
        return make_dict(m, arguments.count ? *arguments.items : &(sf_pickled){0});
    if (maker == SF_PICKLED_TENSOR_MAKER && arguments.count >= 4)
        return push_new(m, (sf_pickled){SF_PICKLED_TENSOR, arguments.count, arguments.items});
    if (maker == SF_PICKLED_PARAMETER_MAKER && arguments.count)
        return push(m, *arguments.items);
    return BROKEN("it calls what makes neither a tensor nor a dictionary");
}

static sfumo_status refer_to_storage(machine *m) {
    sf_pickled **id, *storage;
    SF_TRY(pop(m, 1, &id));
    if ((*id)->kind != SF_PICKLED_TUPLE)
        return BROKEN("a persistent id is not a tuple");
    SF_TRY(push_new(m, (sf_pickled){SF_PICKLED_STORAGE, (*id)->count, (*id)->items}));
    SF_TRY(peek(m, &storage));
    return append(m, m->storages, storage);
}

static sfumo_status remember(machine *m, uint64_t index) {
    if (index > SF_MAX_PICKLE_STEPS)
        return BROKEN("its memo has gaps");
    while ((int)index >= m->memo.count)
        SF_TRY(append(m, &m->memo, NULL));
    return peek(m, &m->memo.items[index]);
}

static sfumo_status execute(machine *m, int opcode, uint64_t number) {
    sf_pickled **ignored;
    switch (opcode) {
    case PROTO: return number > LATEST_PROTOCOL ? BROKEN("its protocol is unknown") : SFUMO_OK;
    case FRAME: return SFUMO_OK;
    case MARK: return push(m, NULL);
    case NONE:
    case BINFLOAT: return push_new(m, (sf_pickled){SF_PICKLED_OTHER});
    case NEWTRUE:
    case NEWFALSE:
        return push_new(m, (sf_pickled){SF_PICKLED_INTEGER, .integer = opcode == NEWTRUE});
    case BININT:
    case BININT1:
    case BININT2: return push_new(m, (sf_pickled){SF_PICKLED_INTEGER, .integer = (int32_t)number});
    case LONG1: return read_long(m, number);
    case BINSTRING:
    case SHORT_BINSTRING:
    case BINUNICODE:
    case SHORT_BINUNICODE: return read_text(m, number);
    case EMPTY_TUPLE: return make_tuple(m, 0);
    case TUPLE1:
    case TUPLE2:
    case TUPLE3: return make_tuple(m, opcode - TUPLE1 + 1);
    case TUPLE: return make_tuple(m, TO_MARK);
    case EMPTY_LIST: return push_new(m, (sf_pickled){SF_PICKLED_LIST});
    case APPEND: return add_items(m, SF_PICKLED_LIST, 1);
    case APPENDS: return add_items(m, SF_PICKLED_LIST, TO_MARK);
    case EMPTY_DICT: return push_new(m, (sf_pickled){SF_PICKLED_DICT});
    case SETITEM: return add_items(m, SF_PICKLED_DICT, 2);
    case SETITEMS: return add_items(m, SF_PICKLED_DICT, TO_MARK);
    case GLOBAL:
        SF_TRY(read_line(m));
        SF_TRY(read_line(m));
        return find_global(m);
    case STACK_GLOBAL: return find_global(m);
    case REDUCE: return reduce(m);
    case BUILD: return pop(m, 1, &ignored); /* a state dict's notes on versions */
    case BINPERSID: return refer_to_storage(m);
    case BINPUT:
    case LONG_BINPUT: return remember(m, number);
    case MEMOIZE: return remember(m, (uint64_t)m->memo.count);
    case BINGET:
    case LONG_BINGET:
        return number < (uint64_t)m->memo.count && m->memo.items[number]
                   ? push(m, m->memo.items[number])
                   : BROKEN("it recalls what it never stored");
    default:
        return SF_FAIL(SFUMO_BAD_DATA,
                       "its pickle has the opcode 0x%02x, which weights do not need", opcode);
    }
}

sfumo_status sf_unpickle(sf_cursor *cursor, sf_heap *heap, const sf_pickled **value,
                         sf_pickled *storages) {
    machine m = {cursor, heap, .storages = storages};
    *storages = (sf_pickled){SF_PICKLED_LIST};
    for (int step = 0; step < SF_MAX_PICKLE_STEPS; step++) {
        const uint8_t *opcode, *argument;
        SF_TRY(take(&m, 1, &opcode));
        if (*opcode == STOP) {
            sf_pickled *top;
            SF_TRY(peek(&m, &top));
            *value = top;
            return SFUMO_OK;
        }
        uint64_t number = 0;
        SF_TRY(take(&m, argument_sizes[*opcode], &argument));
        memcpy(&number, argument, argument_sizes[*opcode]);
        SF_TRY(execute(&m, *opcode, number));
    }
    return SF_FAIL(SFUMO_BAD_DATA, "its pickle has more than %d opcodes", SF_MAX_PICKLE_STEPS);
}
