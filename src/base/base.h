/* What every source file uses: errors, small arithmetic, the clock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "os/clock.h"
#include "sfumo.h"

#define SF_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define SF_INLINE static inline __attribute__((always_inline))
#define SF_COUNT(array) ((int)(sizeof(array) / sizeof(*(array))))
#define SF_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SF_MAX(a, b) ((a) > (b) ? (a) : (b))

enum { SF_ERROR_SIZE = 1024 };

void sf_set_error(const char *format, ...) SF_PRINTF(1, 2);
void sf_prefix_error(const char *format, ...) SF_PRINTF(1, 2);

/* Records this thread's message and yields `status`. Macros, so that analysers see the status. */
#define SF_FAIL(status, ...) (sf_set_error(__VA_ARGS__), (status))
#define SF_OUT_OF_MEMORY() SF_FAIL(SFUMO_NO_MEMORY, "out of memory")

/* Puts "context: " before the message already recorded, and yields `status`. */
#define SF_BLAME(status, ...) (sf_prefix_error(__VA_ARGS__), (status))

/* Returns from the calling function if `call` fails. */
#define SF_TRY(call)                  \
    do {                              \
        sfumo_status tried_ = (call); \
        if (tried_)                   \
            return tried_;            \
    } while (0)

static inline int64_t sf_ceil_div(int64_t n, int64_t divisor) {
    return (n + divisor - 1) / divisor;
}

static inline int64_t sf_round_up(int64_t n, int64_t multiple) {
    return sf_ceil_div(n, multiple) * multiple;
}

static inline int64_t sf_clamp(int64_t n, int64_t low, int64_t high) {
    return n < low ? low : n > high ? high : n;
}

/* The remainder that is never negative. */
static inline int64_t sf_mod(int64_t n, int64_t period) {
    int64_t rest = n % period;
    return rest < 0 ? rest + period : rest;
}

/* 64-bit FNV-1a. Start with SF_HASH_SEED, or go on from an earlier result. */
#define SF_HASH_SEED UINT64_C(0xcbf29ce484222325)
uint64_t sf_hash(uint64_t hash, const void *data, size_t size);

/* Another hash, many times quicker on long data. No stored format may depend on it. */
uint64_t sf_hash_long(uint64_t hash, const void *data, size_t size);

/* A seeded generator (SplitMix64), for choices that must repeat from run to run. */
uint64_t sf_random(uint64_t *state);
