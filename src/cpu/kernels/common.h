/* The vector operations of the instruction set being compiled, and loads by element type. */
#pragma once

#if defined(__AVX512BW__)
#include "cpu/simd/avx512.h"
#elif defined(__AVX2__) && defined(__FMA__)
#include "cpu/simd/avx2.h"
#elif defined(__aarch64__)
#include "cpu/simd/neon.h"
#else
#include "cpu/simd/baseline.h"
#endif

#include "cpu/kernels.h"
#include "cpu/simd/extremes.h"
#include "ir/arithmetic.h"

/* A name for what each instruction set has its own of, such as sf_kernels_avx2. */
#define FOR_ISA(name) JOIN_VALUES(name, SF_ISA)
#define JOIN_VALUES(name, isa) JOIN(name, isa)
#define JOIN(name, isa) name##_##isa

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

/* Where a kernel's results go. It tests `past_cache` once for all the stores of a round. */
typedef struct target {
    char *data;
    ptrdiff_t stride;
    bool past_cache;
} target;

SF_INLINE target target_of(sf_rows rows) {
    return (target){rows.data, rows.stride, rows.past_cache};
}

/* Stores `rows` x `vectors` results, `at` bytes into the rows. */
SF_INLINE void store_all(target out, ptrdiff_t at, const void *results, int rows, int vectors) {
    const vfloat *v = results;
    if (out.past_cache)
        REPEAT(n, rows * vectors)
            store_past_cache(out.data + n / vectors * out.stride + at + n % vectors * VECTOR_BYTES,
                             (vint)v[n]);
    else
        REPEAT(n, rows * vectors)
            store_floats(out.data + n / vectors * out.stride + at + n % vectors * VECTOR_BYTES,
                         v[n]);
}
