/* The vector operations of the instruction set being compiled, and loads by element type. */
#pragma once

#if defined(__AVX512BW__)
#include "cpu/simd/avx512.h"
#elif defined(__AVX2__) && defined(__FMA__)
#include "cpu/simd/avx2.h"
#else
#include "cpu/simd/baseline.h"
#endif

#include "core/arithmetic.h"
#include "cpu/kernels.h"

/* Runs `call` with TYPE as a constant, so that each integer type gets a loop of its own. */
#define WITH_INTEGER_TYPE(type, call)          \
    do {                                       \
        if ((type) == SFUMO_U8) {              \
            const sfumo_type TYPE = SFUMO_U8;  \
            call;                              \
        } else if ((type) == SFUMO_U16) {      \
            const sfumo_type TYPE = SFUMO_U16; \
            call;                              \
        } else {                               \
            const sfumo_type TYPE = SFUMO_S16; \
            call;                              \
        }                                      \
    } while (0)

SF_INLINE vint load_integers(sfumo_type type, const void *row, ptrdiff_t x) {
    const char *bytes = row;
    return type == SFUMO_U8    ? load_u8(bytes + x)
           : type == SFUMO_U16 ? load_u16(bytes + 2 * x)
                               : load_s16(bytes + 2 * x);
}

enum { USES_TWINS = 2 * VECTOR_BYTES == SF_CACHE_LINE };

/* Vector `v` of those from byte `at` of a line, in whichever twin has it within a cache line. */
SF_INLINE const void *vector_at(sf_line line, ptrdiff_t at, int v) {
    ptrdiff_t twin = USES_TWINS ? line.twin : 0,
              even = twin & -(ptrdiff_t)((at & VECTOR_BYTES) != 0);
    return (const char *)line.data + at + (v % 2 ? even ^ twin : even) + v * VECTOR_BYTES;
}

SF_INLINE void store_in(sf_rows out, int row, ptrdiff_t byte, vint v) {
    if (out.past_cache)
        store_past_cache((char *)sf_row(out, row) + byte, v);
    else
        store_ints((char *)sf_row(out, row) + byte, v);
}
