#include "base/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "os/limits.h"

#define MAX_BYTES (INT64_C(1) << 48)

const sf_type_info sf_types[SF_TYPE_COUNT] = {
    [SFUMO_SAME_TYPE] = {"same", 0, 0, 0, 0},
    [SFUMO_U8] = {"u8", 1, 'u', 0, UINT8_MAX},
    [SFUMO_U16] = {"u16", 2, 'u', 0, UINT16_MAX},
    [SFUMO_S16] = {"s16", 2, 'i', INT16_MIN, INT16_MAX},
    [SFUMO_F32] = {"f32", 4, 'f', 0, 0},
    [SFUMO_F64] = {"f64", 8, 'f', 0, 0},
    [SFUMO_BOOL] = {"bool", 1, 'b', 0, 1},
    [SFUMO_S8] = {"s8", 1, 'i', 0, 0},
    [SFUMO_F16] = {"f16", 2, 'f', 0, 0},
    [SFUMO_U32] = {"u32", 4, 'u', 0, 0},
    [SFUMO_S32] = {"s32", 4, 'i', INT32_MIN, INT32_MAX},
    [SFUMO_U64] = {"u64", 8, 'u', 0, 0},
    [SFUMO_S64] = {"s64", 8, 'i', 0, 0},
    [SFUMO_C64] = {"c64", 8, 'c', 0, 0},
};

typedef uint16_t __attribute__((aligned(1), may_alias)) any_u16;
typedef int16_t __attribute__((aligned(1), may_alias)) any_s16;
typedef int32_t __attribute__((aligned(1), may_alias)) any_s32;
typedef float __attribute__((aligned(1), may_alias)) any_f32;
typedef double __attribute__((aligned(1), may_alias)) any_f64;

uint16_t sf_to_half(double value) {
    if (!isfinite(value))
        return isnan(value) ? 0x7e00 : signbit(value) ? 0xfc00 : 0x7c00;
    int exponent;
    frexp(value, &exponent);
    exponent = value == 0 ? -13 : SF_MAX(exponent, -13); /* denormals share the lowest step */
    long bits = lrint(ldexp(fabs(value), 11 - exponent)) + (exponent + 13) * 1024L;
    return (uint16_t)(SF_MIN(bits, 0x7c00) | (signbit(value) ? 0x8000 : 0));
}

/* The sign takes no branch, as that of weights cannot be predicted. */
float sf_from_half(uint16_t bits) {
    const uint32_t size = bits & 0x7fff, moved = (size << 13) + ((127 - 15) << 23);
    float value;
    memcpy(&value, &moved, sizeof value);
    if (size < 0x400 || size >= 0x7c00)
        value = size < 0x400 ? (float)size * 0x1p-24f : size > 0x7c00 ? NAN : INFINITY;
    return copysignf(value, (float)(int16_t)bits);
}

void sf_swap_bytes(void *data, size_t size, int width) {
    for (uint8_t *element = data, *end = element + size; width > 1 && element < end;
         element += width) {
        for (int i = 0; i < width / 2; i++) {
            uint8_t byte = element[i];
            element[i] = element[width - 1 - i];
            element[width - 1 - i] = byte;
        }
    }
}

static double load_integer(sfumo_type type, const void *element) {
    uint64_t bits = 0;
    int unused = 64 - 8 * sf_size_of(type);
    memcpy(&bits, element, (size_t)sf_size_of(type));
    return sf_types[type].kind == 'i' ? (double)((int64_t)(bits << unused) >> unused)
                                      : (double)bits;
}

double sf_load(sfumo_type type, const void *element) {
    switch (type) {
    case SFUMO_U8: return *(const uint8_t *)element;
    case SFUMO_U16: return *(const any_u16 *)element;
    case SFUMO_S16: return *(const any_s16 *)element;
    case SFUMO_F32: return *(const any_f32 *)element;
    case SFUMO_F16: return sf_from_half(*(const any_u16 *)element);
    case SFUMO_F64: return *(const any_f64 *)element;
    default: return load_integer(type, element);
    }
}

double sf_representable(sfumo_type type, double value) {
    if (type == SFUMO_F16)
        return sf_from_half(sf_to_half(value));
    if (sf_is_float(type))
        return type == SFUMO_F32 ? (float)value : value;
    if (type == SFUMO_BOOL)
        return value != 0;
    const sf_type_info *info = &sf_types[type];
    return isnan(value) ? 0 : (int)rint(SF_MIN(SF_MAX(value, info->low), info->high));
}

void sf_store(sfumo_type type, void *element, double value) {
    value = sf_representable(type, value);
    switch (type) {
    case SFUMO_BOOL:
    case SFUMO_U8: *(uint8_t *)element = (uint8_t)value; break;
    case SFUMO_U16: *(any_u16 *)element = (uint16_t)value; break;
    case SFUMO_S16: *(any_s16 *)element = (int16_t)value; break;
    case SFUMO_S32: *(any_s32 *)element = (int32_t)value; break;
    case SFUMO_F16: *(any_u16 *)element = sf_to_half(value); break;
    case SFUMO_F32: *(any_f32 *)element = (float)value; break;
    default: *(any_f64 *)element = value;
    }
}

sfumo_tensor sfumo_picture(const void *data, sfumo_type type, int64_t width, int64_t height,
                           int channels, int64_t row_stride) {
    /* A bad type or size is left for the call that takes the tensor to report. */
    int64_t size = (unsigned)type < SF_TYPE_COUNT ? sf_size_of(type) : 0, pixel = size * channels;
    int64_t packed = (int64_t)((uint64_t)width * (uint64_t)pixel);
    return (sfumo_tensor){.data = (void *)data,
                          .type = type,
                          .rank = channels == 1 ? 2 : 3,
                          .shape = {height, width, channels},
                          .strides = {row_stride ? row_stride : packed, pixel, size}};
}

int64_t sf_elements(const sfumo_tensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= tensor->shape[axis];
    return count;
}

sfumo_tensor sf_packed(const sfumo_tensor *tensor) {
    sfumo_tensor packed = {.type = tensor->type, .rank = tensor->rank};
    int64_t stride = sf_size_of(tensor->type);
    for (int axis = tensor->rank; axis--; stride *= tensor->shape[axis]) {
        packed.shape[axis] = tensor->shape[axis];
        packed.strides[axis] = stride;
    }
    return packed;
}

bool sf_is_packed_from(const sfumo_tensor *tensor, int axis) {
    int64_t stride = sf_size_of(tensor->type);
    for (int i = tensor->rank - 1; i >= axis; stride *= tensor->shape[i--])
        if (tensor->shape[i] > 1 && tensor->strides[i] != stride)
            return false;
    return true;
}

bool sf_same_shape(const sfumo_tensor *a, const sfumo_tensor *b) {
    return a->type == b->type && a->rank == b->rank &&
           !memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape);
}

void sf_find_extent(const sfumo_tensor *tensor, int64_t *begin, int64_t *end) {
    *begin = 0;
    *end = sf_size_of(tensor->type);
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t span = (tensor->shape[axis] - 1) * tensor->strides[axis];
        *(span < 0 ? begin : end) += span;
    }
}

bool sf_overlap(const sfumo_tensor *a, const sfumo_tensor *b) {
    int64_t a_begin, a_end, b_begin, b_end;
    sf_find_extent(a, &a_begin, &a_end);
    sf_find_extent(b, &b_begin, &b_end);
    int64_t apart = (int64_t)((uintptr_t)b->data - (uintptr_t)a->data) + b->offset - a->offset;
    return a_begin < apart + b_end && apart + b_begin < a_end;
}

bool sf_overlaps_itself(const sfumo_tensor *tensor) {
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t stride = llabs(tensor->strides[axis]), inner = sf_size_of(tensor->type);
        for (int other = 0; other < tensor->rank; other++)
            if (other != axis && llabs(tensor->strides[other]) <= stride)
                inner += (tensor->shape[other] - 1) * llabs(tensor->strides[other]);
        if (tensor->shape[axis] > 1 && stride < inner && sf_elements(tensor))
            return true;
    }
    return false;
}

sfumo_status sf_check_shape(const sfumo_tensor *tensor) {
    if (!tensor)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the tensor is NULL");
    if (!tensor->type || (unsigned)tensor->type >= SF_TYPE_COUNT)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%d is not an element type", (int)tensor->type);
    if (tensor->rank < 0 || tensor->rank > SFUMO_MAX_RANK)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "rank %d is not from 0 to %d", tensor->rank,
                       SFUMO_MAX_RANK);
    int64_t bytes = sf_size_of(tensor->type);
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t length = tensor->shape[axis];
        if (length < 0)
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "axis %d has length %" PRId64, axis, length);
        if (length > MAX_BYTES / bytes)
            return SF_FAIL(SFUMO_BAD_DATA, "%s is too large: the most is 2^48 bytes",
                           sf_describe(tensor).text);
        bytes *= SF_MAX(length, 1);
    }
    return SFUMO_OK;
}

static sfumo_status allocate_with(void *(*allocate)(size_t size), sfumo_tensor *tensor) {
    SF_TRY(sf_check_shape(tensor));
    *tensor = sf_packed(tensor);
    SF_TRY(sf_check_memory((double)sf_packed_size(tensor)));
    tensor->data = allocate((size_t)sf_packed_size(tensor));
    if (!tensor->data)
        return SF_FAIL(SFUMO_NO_MEMORY, "out of memory for %s", sf_describe(tensor).text);
    return SFUMO_OK;
}

sfumo_status sf_allocate_host(sfumo_tensor *tensor) {
    return allocate_with(sf_allocate_pixels, tensor);
}

sfumo_status sf_allocate_in_pages(sfumo_tensor *tensor) {
    return allocate_with(sf_allocate_pages, tensor);
}

sf_shape_text sf_describe(const sfumo_tensor *tensor) {
    sf_shape_text out;
    size_t at = 0;
    for (int axis = 0; axis < tensor->rank; axis++)
        at += (size_t)sf_format(out.text + at, sizeof out.text - at, "%" PRId64 "%c",
                                tensor->shape[axis], axis + 1 < tensor->rank ? 'x' : ' ');
    sf_format(out.text + at, sizeof out.text - at, "%s", sf_types[tensor->type].name);
    return out;
}
