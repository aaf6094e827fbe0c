#include "base/npy.h"

#include <inttypes.h>

#include "base/text.h"

enum { MAGIC_BYTES = sizeof SF_NPY_MAGIC - 1 };

/* What follows a key of the dictionary, or an empty string. */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    at = at ? strchr(at, ':') : NULL;
    return at ? sf_skip_space(at + 1) : "";
}

static sfumo_status read_type(const char *at, sfumo_type *type, bool *big_endian) {
    if (*at != '\'' && *at != '"')
        return SF_FAIL(SFUMO_BAD_DATA, "the NPY file has no plain element type");
    const char *name = ++at;
    *big_endian = *at == '>';
    at += *at && strchr("<>|=", *at);
    char kind = *at;
    int64_t size = 0;
    if (kind && (at++, sf_scan_integer(&at, &size)))
        for (*type = SFUMO_U8; (int)*type < SF_TYPE_COUNT; ++*type)
            if (sf_types[*type].kind == kind && sf_types[*type].size == size)
                return SFUMO_OK;
    return SF_FAIL(SFUMO_BAD_DATA, "the NPY element type '%.*s' is not supported",
                   (int)strcspn(name, "'\""), name);
}

static sfumo_status read_shape(const char *at, sfumo_tensor *tensor) {
    bool opened = sf_scan_word(&at, "(");
    for (int64_t length; sf_is_digit(*(at = sf_skip_space(at))) && sf_scan_integer(&at, &length);) {
        if (tensor->rank == SFUMO_MAX_RANK)
            return SF_FAIL(SFUMO_BAD_DATA, "the array has more than %d axes", SFUMO_MAX_RANK);
        tensor->shape[tensor->rank++] = length;
        at += strspn(at, "L, ");
    }
    if (!opened || *at != ')')
        return SF_FAIL(SFUMO_BAD_DATA, "the NPY header has no valid shape");
    return sf_check_shape(tensor);
}

sfumo_status sf_read_npy_header(sf_bytes *head, sfumo_tensor *array, bool *big_endian) {
    uint8_t *bytes = head->data;
    size_t start = head->size > MAGIC_BYTES && bytes[MAGIC_BYTES] == 1 ? 10 : 12, length = 0;
    for (size_t i = start; i > MAGIC_BYTES + 2 && head->size >= start; i--)
        length = length << 8 | bytes[i - 1];
    if (!length || length > head->size - start)
        return SF_FAIL(SFUMO_BAD_DATA, "the NPY file is truncated in its header");
    const char *header = (const char *)bytes + start;
    start += length;
    bytes[start - 1] = 0; /* in place of the newline */

    *array = (sfumo_tensor){0};
    SF_TRY(read_type(value_of(header, "descr"), &array->type, big_endian));
    SF_TRY(read_shape(value_of(header, "shape"), array));
    *array = sf_packed(array);
    int64_t stride = sf_size_of(array->type);
    if (*value_of(header, "fortran_order") == 'T')
        for (int axis = 0; axis < array->rank; stride *= array->shape[axis++])
            array->strides[axis] = stride;
    array->offset = (int64_t)start;
    return SFUMO_OK;
}

sfumo_status sf_check_npy_size(const sfumo_tensor *array, uint64_t file_size) {
    uint64_t held = file_size - (uint64_t)array->offset;
    if ((uint64_t)sf_packed_size(array) <= held)
        return SFUMO_OK;
    return SF_FAIL(SFUMO_BAD_DATA,
                   "the NPY file is truncated: %s needs %" PRId64 " bytes, and it holds %" PRIu64,
                   sf_describe(array).text, sf_packed_size(array), held);
}

sfumo_status sf_view_npy(sf_bytes *file, sfumo_tensor *array) {
    bool big_endian;
    SF_TRY(sf_read_npy_header(file, array, &big_endian));
    SF_TRY(sf_check_npy_size(array, file->size));
    array->data = file->data;
    if (big_endian)
        sf_swap_npy(array->type, sf_origin(array), (size_t)sf_packed_size(array));
    return SFUMO_OK;
}
