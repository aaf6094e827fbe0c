/* safetensors: the length of a header, the header in JSON, and then the tensors, packed. */
#include <math.h>

#include "base/json.h"
#include "models/checkpoints/checkpoint.h"

enum { LONGEST_HEADER = 16 << 20 };

static sfumo_status read_type(const cJSON *entry, sf_element *type) {
    static const char *const names[] = {
        [SF_FLOAT32] = "F32", [SF_FLOAT16] = "F16", [SF_BFLOAT16] = "BF16", [SF_FLOAT64] = "F64",
        [SF_INT64] = "I64",   [SF_INT32] = "I32",   [SF_INT16] = "I16",     [SF_INT8] = "I8",
        [SF_UINT8] = "U8",    [SF_BOOL] = "BOOL"};
    const char *name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "dtype"));
    for (*type = SF_FLOAT32; name && *type < SF_COUNT(names); ++*type)
        if (names[*type] && !strcmp(name, names[*type]))
            return SFUMO_OK;
    return SF_REFUSE("its dtype '%s' is not supported", name ? name : "");
}

static sfumo_status read_counts(const cJSON *entry, const char *name,
                                int64_t counts[SFUMO_MAX_RANK], int *length) {
    const cJSON *list = cJSON_GetObjectItemCaseSensitive(entry, name), *item;
    if (!cJSON_IsArray(list) || cJSON_GetArraySize(list) > SFUMO_MAX_RANK)
        return SF_REFUSE("its %s is not a list of up to %d numbers", name, SFUMO_MAX_RANK);
    *length = 0;
    cJSON_ArrayForEach(item, list) {
        double count = cJSON_GetNumberValue(item);
        if (!(count >= 0 && count <= INT32_MAX && count == floor(count)))
            return SF_REFUSE("its %s must be whole numbers from 0 to 2^31", name);
        counts[(*length)++] = (int64_t)count;
    }
    return SFUMO_OK;
}

static sfumo_status read_entry(const cJSON *entry, sf_bytes data, sf_stored_tensor *tensor) {
    int64_t range[SFUMO_MAX_RANK] = {0};
    int ends;
    SF_TRY(read_type(entry, &tensor->type));
    SF_TRY(read_counts(entry, "shape", tensor->shape, &tensor->rank));
    SF_TRY(read_counts(entry, "data_offsets", range, &ends));
    double count = 1;
    for (int axis = tensor->rank; axis--; count *= (double)tensor->shape[axis])
        tensor->strides[axis] = (int64_t)fmin(count, INT32_MAX);
    if (ends != 2 || (double)(range[1] - range[0]) != count * sf_traits_of(tensor->type)->size)
        return SF_REFUSE("its shape and its data_offsets disagree");
    if (range[1] > (int64_t)data.size)
        return SF_REFUSE("the file is cut short before its end");
    tensor->data = data.data + range[0];
    return SFUMO_OK;
}

static sfumo_status read_entries(const cJSON *root, sf_bytes data, sf_checkpoint *checkpoint) {
    const cJSON *entry;
    cJSON_ArrayForEach(entry, root) {
        sf_stored_tensor tensor = {entry->string};
        if (!strcmp(tensor.name, "__metadata__"))
            continue;
        sfumo_status status = read_entry(entry, data, &tensor);
        if (status)
            return SF_BLAME(status, "%s", tensor.name);
        SF_TRY(sf_add_stored_tensor(checkpoint, tensor));
    }
    return SFUMO_OK;
}

/* The caller has seen the header's length, and the brace that opens it. */
sfumo_status sf_read_safetensors(const sf_bytes *file, sf_checkpoint *checkpoint) {
    uint64_t length;
    memcpy(&length, file->data, sizeof length);
    sf_bytes rest = {file->data + sizeof length, file->size - sizeof length};
    if (length > LONGEST_HEADER)
        return SF_REFUSE("its header has more than %d MiB", LONGEST_HEADER >> 20);
    if (length > rest.size)
        return SF_REFUSE("it is cut short");
    char *header = sf_heap_new(&checkpoint->heap, length + 1, 1);
    if (!header)
        return SF_OUT_OF_MEMORY();
    cJSON *root;
    SF_TRY(sf_parse_json(memcpy(header, rest.data, length), length, &root));
    sfumo_status status =
        read_entries(root, (sf_bytes){rest.data + length, rest.size - length}, checkpoint);
    cJSON_Delete(root);
    return status;
}
