/* ONNX's types of element. Features are all held as floats, and constants as f32, f64 or int64. */
#pragma once

#include "base/base.h"

typedef enum sf_element {
    SF_ELEMENT_UNSTATED,
    SF_FLOAT32,
    SF_UINT8,
    SF_INT8,
    SF_UINT16,
    SF_INT16,
    SF_INT32,
    SF_INT64,
    SF_STRING,
    SF_BOOL,
    SF_FLOAT16,
    SF_FLOAT64,
    SF_UINT32,
    SF_UINT64,
    SF_BFLOAT16 = 16,
} sf_element;

typedef struct sf_element_traits {
    const char *name;
    int size; /* in bytes, or 0 if the type is not supported */
    bool is_integer;
    int64_t least, most; /* that a constant can hold, which for uint64 is half of its range */
} sf_element_traits;

/* `code` may be any number. */
const sf_element_traits *sf_traits_of(int64_t code);

/* Keeps the low bits, as integer arithmetic and casts do. A bool is 1 unless `bits` is 0. */
int64_t sf_wrap_integer(sf_element type, uint64_t bits);

/* bfloat16 is the upper half of an f32. */
float sf_load_bfloat16(const uint8_t *from);
