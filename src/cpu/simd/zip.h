/* Interleaving the lanes of two vectors, and what follows from that. */
#pragma once

#include "cpu/kernels/common.h"

#if LANES == 16
#define LANE_LIST(f)                                                                               \
    f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), \
        f(15)
#elif LANES == 8
#define LANE_LIST(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
#define LANE_LIST(f) f(0), f(1), f(2), f(3)
#endif
#define LOW_HALVES(i) ((i) / 2 + (i) % 2 * LANES)
#define HIGH_HALVES(i) (LOW_HALVES(i) + LANES / 2)

/* GCC has clang's form only from version 12. */
#ifdef __clang__
#define ZIP(a, b, halves) __builtin_shufflevector(a, b, LANE_LIST(halves))
#else
#define ZIP(a, b, halves) __builtin_shuffle(a, b, (vint){LANE_LIST(halves)})
#endif

/* Takes as many rounds as a lane's number has bits. */
SF_INLINE void transpose_square(vfloat v[LANES]) {
    REPEAT(round, __builtin_ctz(LANES)) {
        vfloat old[LANES];
        REPEAT(i, LANES)
            old[i] = v[i];
        REPEAT(i, LANES / 2) {
            v[2 * i] = ZIP(old[i], old[i + LANES / 2], LOW_HALVES);
            v[2 * i + 1] = ZIP(old[i], old[i + LANES / 2], HIGH_HALVES);
        }
    }
}
