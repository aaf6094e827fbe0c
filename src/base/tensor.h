/* Element types, shapes and strides. */
#pragma once

#include "base/base.h"

enum { SF_TYPE_COUNT = SFUMO_C64 + 1 };

enum {
    SF_MAX_CHANNELS = 256,  /* of any picture */
    SF_RGBA_CHANNELS = 4,   /* the most that colours and alpha take; more are bands */
    SF_KERNEL_CHANNELS = 4, /* the most that a kernel made for each number of channels takes */
};

/* Coordinates up to here are exact in f32, and a row of samples stays far inside an int. */
#define SF_MAX_SIDE (1 << 24)

typedef struct sf_type_info {
    const char *name;
    int size;
    char kind;        /* NumPy's letter: u, i, f, b or c */
    double low, high; /* of u8, u16, s16, s32 and bool */
} sf_type_info;

extern const sf_type_info sf_types[SF_TYPE_COUNT];

static inline int sf_size_of(sfumo_type type) {
    return sf_types[type].size;
}

static inline bool sf_is_float(sfumo_type type) {
    return sf_types[type].kind == 'f';
}

/* Whether f32 would round some values of the type. */
static inline bool sf_is_wide(sfumo_type type) {
    return type == SFUMO_F64 || type == SFUMO_S32;
}

/* Rounds to nearest; a value too large becomes infinite. */
uint16_t sf_to_half(double value);
float sf_from_half(uint16_t bits);

/* Reverses each `width` bytes. */
void sf_swap_bytes(void *data, size_t size, int width);

/* One element of a picture type, or of f64, f16, s32 or bool, at any alignment. Loads take any real
 * type. */
double sf_load(sfumo_type type, const void *element);
void sf_store(sfumo_type type, void *element, double value);

/* What sf_store() keeps: integers round to nearest, ties to even, and clamp; NaN gives 0. A bool is
 * whether the value differs from 0. */
double sf_representable(sfumo_type type, double value);

static inline int sf_height(const sfumo_tensor *picture) {
    return (int)picture->shape[0];
}

static inline int sf_width(const sfumo_tensor *picture) {
    return (int)picture->shape[1];
}

static inline int sf_channels(const sfumo_tensor *picture) {
    return picture->rank > 2 ? (int)picture->shape[2] : 1;
}

static inline int64_t sf_channel_stride(const sfumo_tensor *picture) {
    return sf_channels(picture) > 1 ? picture->strides[2] : sf_size_of(picture->type);
}

/* The first element of a host tensor. */
static inline char *sf_origin(const sfumo_tensor *tensor) {
    return (char *)tensor->data + tensor->offset;
}

static inline char *sf_sample_at(const sfumo_tensor *picture, int64_t x, int64_t y, int channel) {
    return sf_origin(picture) + y * picture->strides[0] + x * picture->strides[1] +
           channel * sf_channel_stride(picture);
}

/* The bytes from a tensor's first element to another, counted in row-major order. */
static inline int64_t sf_element_offset(const sfumo_tensor *tensor, int64_t index) {
    int64_t offset = 0;
    for (int axis = tensor->rank; axis--; index /= tensor->shape[axis])
        offset += index % tensor->shape[axis] * tensor->strides[axis];
    return offset;
}

int64_t sf_elements(const sfumo_tensor *tensor);

static inline int64_t sf_packed_size(const sfumo_tensor *tensor) {
    return sf_elements(tensor) * sf_size_of(tensor->type);
}

/* The same type and shape with packed strides and no memory. */
sfumo_tensor sf_packed(const sfumo_tensor *tensor);

/* Whether the elements from `axis` inward follow each other without gaps. */
bool sf_is_packed_from(const sfumo_tensor *tensor, int axis);

bool sf_same_shape(const sfumo_tensor *a, const sfumo_tensor *b);

/* The bytes that a tensor spans, relative to its first element. */
void sf_find_extent(const sfumo_tensor *tensor, int64_t *begin, int64_t *end);

/* Whether the address ranges of two tensors in one address space meet. */
bool sf_overlap(const sfumo_tensor *a, const sfumo_tensor *b);

/* Whether some axis steps by less than the axes within it span. */
bool sf_overlaps_itself(const sfumo_tensor *tensor);

/* Refuses an unknown type, a bad rank, a negative length, and a size that overflows. */
sfumo_status sf_check_shape(const sfumo_tensor *tensor);

/* Gives packed host memory to a type and shape. Release it with free(tensor->data). */
sfumo_status sf_allocate_host(sfumo_tensor *tensor);

/* The same in whole pages on every system. Release it with sf_free_pages(). */
sfumo_status sf_allocate_in_pages(sfumo_tensor *tensor);

/* "480x640x3 u8", in the order of the shape. */
typedef struct sf_shape_text {
    char text[SFUMO_MAX_RANK * 21 + 16];
} sf_shape_text;
sf_shape_text sf_describe(const sfumo_tensor *tensor);
