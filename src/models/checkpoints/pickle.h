/* The part of Python's pickle that PyTorch's weights need. It only builds the values below: nothing
 * is imported or called, and any other opcode or global is refused. */
#pragma once

#include "models/model.h"

enum { SF_MAX_PICKLE_STEPS = 1 << 21 };

typedef enum sf_pickled_kind {
    SF_PICKLED_OTHER, /* None, or a number that no size or offset could be */
    SF_PICKLED_INTEGER,
    SF_PICKLED_TEXT,
    SF_PICKLED_TUPLE,
    SF_PICKLED_LIST,
    SF_PICKLED_DICT, /* keys and values in turn */
    SF_PICKLED_DICT_MAKER,
    SF_PICKLED_TENSOR_MAKER,
    SF_PICKLED_PARAMETER_MAKER,
    SF_PICKLED_STORAGE_TYPE, /* `integer` is an sf_element */
    SF_PICKLED_STORAGE,      /* the items of a persistent id */
    SF_PICKLED_TENSOR,       /* a storage, an offset, a shape and strides, none of them checked */
} sf_pickled_kind;

typedef struct sf_pickled {
    sf_pickled_kind kind;
    int count;
    struct sf_pickled **items;
    int64_t integer;
    const char *text;
} sf_pickled;

/* The bytes that are left to read. */
typedef struct sf_cursor {
    const uint8_t *at, *end;
} sf_cursor;

/* Reads one pickle. `storages` becomes a list of all that it refers to. */
sfumo_status sf_unpickle(sf_cursor *cursor, sf_heap *heap, const sf_pickled **value,
                         sf_pickled *storages);
