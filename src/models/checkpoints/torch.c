/* torch.save()'s two layouts: a zip archive, and before PyTorch 1.6 a row of pickles. In both, a
 * pickle describes tensors as views of storages, whose bytes lie elsewhere in the file. */
#include <stdlib.h>

#include "base/text.h"
#include "models/checkpoints/checkpoint.h"
#include "models/checkpoints/pickle.h"
#include "models/checkpoints/zip.h"

enum { LEGACY_VERSION = 1001 };

typedef struct storage {
    const char *key;
    sf_element type;
    int64_t count;
    const sf_zip_entry *entry;
    const uint8_t *data;
} storage;

typedef struct reading {
    sf_checkpoint *checkpoint;
    const sf_pickled *root;
    storage *storages; /* by key */
    int storage_count;
    sf_zip zip;
} reading;

static bool is_count(const sf_pickled *value) {
    return value->kind == SF_PICKLED_INTEGER && value->integer >= 0 && value->integer <= INT32_MAX;
}

static int64_t bytes_of(const storage *storage) {
    return storage->count * sf_traits_of(storage->type)->size;
}

static int by_key(const void *a, const void *b) {
    return strcmp(((const storage *)a)->key, ((const storage *)b)->key);
}

static storage *find_storage(const reading *reading, const char *key) {
    return bsearch(&(storage){key}, reading->storages, (size_t)reading->storage_count,
                   sizeof(storage), by_key);
}

enum { ID_TYPE = 1, ID_KEY, ID_DEVICE, ID_COUNT, ID_VIEW };

static sfumo_status describe_storage(const sf_pickled *id, storage *described) {
    if (id->count <= ID_COUNT || id->items[ID_TYPE]->kind != SF_PICKLED_STORAGE_TYPE ||
        !id->items[ID_KEY]->text || strlen(id->items[ID_KEY]->text) > SF_LONGEST_NAME ||
        !is_count(id->items[ID_COUNT]) ||
        (id->count > ID_VIEW && id->items[ID_VIEW]->kind != SF_PICKLED_OTHER))
        return SF_REFUSE("a storage is not described as PyTorch describes one");
    *described = (storage){id->items[ID_KEY]->text, (sf_element)id->items[ID_TYPE]->integer,
                           id->items[ID_COUNT]->integer};
    return SFUMO_OK;
}

/* Reads the pickle of the saved object, and lists each of its storages once. */
static sfumo_status read_root(reading *reading, sf_cursor *cursor) {
    sf_pickled ids;
    SF_TRY(sf_unpickle(cursor, &reading->checkpoint->heap, &reading->root, &ids));
    storage *all = sf_heap_new(&reading->checkpoint->heap, (size_t)ids.count, sizeof *all);
    if (!(reading->storages = all))
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i < ids.count; i++)
        SF_TRY(describe_storage(ids.items[i], &all[i]));
    qsort(all, (size_t)ids.count, sizeof *all, by_key);
    for (int i = 0; i < ids.count; i++) {
        if (!i || by_key(&all[i], &all[i - 1]))
            all[reading->storage_count++] = all[i];
        else if (all[i].type != all[i - 1].type || all[i].count != all[i - 1].count)
            return SF_REFUSE("its storage '%s' is described in two ways", all[i].key);
    }
    return SFUMO_OK;
}

static sfumo_status read_view(reading *reading, const sf_pickled *saved, sf_stored_tensor *tensor) {
    const sf_pickled *id = saved->items[0], *offset = saved->items[1], *shape = saved->items[2],
                     *strides = saved->items[3];
    if (id->kind != SF_PICKLED_STORAGE || !is_count(offset) || shape->kind != SF_PICKLED_TUPLE ||
        strides->kind != SF_PICKLED_TUPLE || shape->count != strides->count)
        return SF_REFUSE("it is not described as PyTorch describes a tensor");
    if ((tensor->rank = shape->count) > SFUMO_MAX_RANK)
        return SF_REFUSE("it has %d axes, and the most is %d", tensor->rank, SFUMO_MAX_RANK);
    storage *storage = find_storage(reading, id->items[ID_KEY]->text);
    double last = (double)offset->integer;
    bool is_empty = false;
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (!is_count(shape->items[axis]) || !is_count(strides->items[axis]))
            return SF_REFUSE("a length or a stride is negative, or 2^31 or more");
        tensor->shape[axis] = shape->items[axis]->integer;
        tensor->strides[axis] = strides->items[axis]->integer;
        last += (double)((tensor->shape[axis] - 1) * tensor->strides[axis]);
        is_empty |= !tensor->shape[axis];
    }
    if (!is_empty && last >= (double)storage->count)
        return SF_REFUSE("its offset and strides leave its storage of %lld numbers",
                         (long long)storage->count);
    if (!storage->data && !storage->entry)
        return SF_REFUSE("its storage '%s' is missing", storage->key);
    if (!storage->data)
        SF_TRY(sf_zip_read(&reading->zip, storage->entry, &storage->data));
    tensor->type = storage->type;
    tensor->data =
        storage->data + (is_empty ? 0 : offset->integer) * sf_traits_of(tensor->type)->size;
    return SFUMO_OK;
}

static const sf_pickled *dict_within(const sf_pickled *dict, const char *name) {
    for (int i = 0; i < dict->count; i += 2)
        if (dict->items[i + 1]->kind == SF_PICKLED_DICT &&
            (!name || (dict->items[i]->text && !strcmp(dict->items[i]->text, name))))
            return dict->items[i + 1];
    return NULL;
}

/* Trainers keep the weights under one of these names. The order is spandrel's, which prefers the
 * averaged weights. */
static const sf_pickled *unwrap(const sf_pickled *dict) {
    static const char *const names[] = {
        "model_state_dict", "state_dict", "params_ema", "params-ema", "params", "model", "net"};
    const sf_pickled *inner = NULL;
    for (int i = 0; i < SF_COUNT(names) && !inner; i++)
        inner = dict_within(dict, names[i]);
    dict = inner ? inner : dict;
    inner = dict->count == 2 ? dict_within(dict, NULL) : NULL;
    return inner ? inner : dict;
}

static sfumo_status list_tensors(reading *reading) {
    if (reading->root->kind != SF_PICKLED_DICT)
        return SF_REFUSE("it holds no dictionary of weights");
    const sf_pickled *dict = unwrap(reading->root);
    for (int i = 0; i < dict->count; i += 2) {
        sf_stored_tensor tensor = {dict->items[i]->text};
        if (!tensor.name)
            return SF_REFUSE("a key of its dictionary is not text");
        const sf_pickled *saved = dict->items[i + 1];
        sfumo_status status =
            saved->kind == SF_PICKLED_TENSOR ? read_view(reading, saved, &tensor) : SFUMO_OK;
        if (status)
            return SF_BLAME(status, "%s", tensor.name);
        SF_TRY(sf_add_stored_tensor(reading->checkpoint, tensor));
    }
    return SFUMO_OK;
}

/* The archive has one folder, of any name. */
static const char *name_in_folder(const sf_zip_entry *entry) {
    const char *slash = strchr(entry->name, '/');
    return slash ? slash + 1 : "";
}

static sfumo_status read_record(sf_zip *zip, const char *name, sf_cursor *bytes) {
    *bytes = (sf_cursor){0};
    for (const sf_zip_entry *entry = zip->entries; entry < zip->entries + zip->count; entry++) {
        if (!strcmp(name_in_folder(entry), name)) {
            SF_TRY(sf_zip_read(zip, entry, &bytes->at));
            bytes->end = bytes->at + entry->size;
            break;
        }
    }
    return SFUMO_OK;
}

static sfumo_status read_archive(reading *reading) {
    sf_zip *zip = &reading->zip;
    sf_cursor order, pickle;
    SF_TRY(read_record(zip, "byteorder", &order));
    if (order.at != order.end && *order.at != 'l')
        return SF_REFUSE("its numbers are big-endian");
    SF_TRY(read_record(zip, "data.pkl", &pickle));
    if (!pickle.at)
        return SF_REFUSE("is a zip archive, but not PyTorch's: unpack the model from it");
    SF_TRY(read_root(reading, &pickle));
    for (const sf_zip_entry *entry = zip->entries; entry < zip->entries + zip->count; entry++) {
        const char *key = name_in_folder(entry);
        storage *storage = sf_scan_word(&key, "data/") ? find_storage(reading, key) : NULL;
        if (storage && entry->size != (uint64_t)bytes_of(storage))
            return SF_REFUSE("its storage '%s' should have %lld bytes, but has %llu", key,
                             (long long)bytes_of(storage), (unsigned long long)entry->size);
        if (storage)
            storage->entry = entry;
    }
    return list_tensors(reading);
}

sfumo_status sf_read_torch_zip(const sf_bytes *file, sf_checkpoint *checkpoint) {
    reading reading = {checkpoint};
    sfumo_status status = sf_zip_open(file, &checkpoint->heap, &reading.zip);
    if (!status)
        status = read_archive(&reading);
    sf_zip_close(&reading.zip);
    return status;
}

/* A magic number, a version, a note on the system, the object and the storages' keys are a pickle
 * each. Then comes each storage, after its count. */
sfumo_status sf_read_torch_legacy(const sf_bytes *file, sf_checkpoint *checkpoint) {
    reading reading = {checkpoint};
    sf_cursor cursor = {file->data, file->data + file->size};
    const sf_pickled *value;
    sf_pickled ignored;
    SF_TRY(sf_unpickle(&cursor, &checkpoint->heap, &value, &ignored));
    if (value->kind == SF_PICKLED_OTHER)
        SF_TRY(sf_unpickle(&cursor, &checkpoint->heap, &value, &ignored));
    if (value->integer != LEGACY_VERSION)
        return SF_REFUSE("is a pickle, but not one that torch.save() wrote");
    SF_TRY(sf_unpickle(&cursor, &checkpoint->heap, &value, &ignored));
    SF_TRY(read_root(&reading, &cursor));
    SF_TRY(sf_unpickle(&cursor, &checkpoint->heap, &value, &ignored));
    for (int i = 0; i < value->count; i++) {
        const char *key = value->items[i]->text;
        storage *storage = key ? find_storage(&reading, key) : NULL;
        if (!storage)
            return SF_REFUSE("it has a storage that no tensor describes");
        if (cursor.end - cursor.at < (int64_t)sizeof storage->count + bytes_of(storage))
            return SF_REFUSE("it is cut short");
        if (memcmp(cursor.at, &storage->count, sizeof storage->count) != 0)
            return SF_REFUSE("its storage '%s' is described in two ways", key);
        storage->data = cursor.at + sizeof storage->count;
        cursor.at = storage->data + bytes_of(storage);
    }
    return list_tensors(&reading);
}
