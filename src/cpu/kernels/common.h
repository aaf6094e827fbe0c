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
