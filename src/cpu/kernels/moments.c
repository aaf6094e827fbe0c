/* Exact sums of a run of samples. */
#include "cpu/counts.h"

#include "cpu/kernels/narrow.h"
#include "ir/moments.h"

typedef uint16_t loose_word __attribute__((aligned(1), may_alias));
typedef int32_t loose_int __attribute__((aligned(1), may_alias));

/* Multiplies words that hold bytes, and adds each two products. */
SF_INLINE vint dot_of_bytes(vword a, vword b) {
#ifdef MM
    return (vint)MM(madd_epi16)((native)a, (native)b);
#else
    vuint products = (vuint)(a * b);
    return (vint)((products & UINT16_MAX) + (products >> 16));
#endif
}

enum { ONES = 0x10001, WORDS = VECTOR_BYTES / 2 };

SF_INLINE uint64_t sum_lanes(vint v) {
    uint32_t sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += (uint32_t)v[lane];
    return sum;
}

/* Completes the sums of whole vectors by their range, and by the `count` samples after them. */
SF_INLINE sf_level_sums finish(sfumo_type type, sf_level_sums sums, vword least, vword most,
                               const void *rest, int count) {
    uint16_t lowest = UINT16_MAX, highest = 0;
    for (int i = 0; i < WORDS; i++)
        lowest = SF_MIN(lowest, least[i]), highest = SF_MAX(highest, most[i]);
    for (int i = 0; i < count; i++) {
        uint16_t level = (uint16_t)sf_key_of(
            type, type == SFUMO_U8 ? ((const uint8_t *)rest)[i] : ((const loose_word *)rest)[i]);
        sums.sum += level, sums.squares += (uint64_t)level * level;
        lowest = SF_MIN(lowest, level), highest = SF_MAX(highest, level);
    }
    return (sf_level_sums){sums.sum, sums.squares, lowest, highest};
}

static sf_level_sums sum_bytes(const uint8_t *run, int count) {
    vint least = ints_of(-1), most = {0}, sum = {0}, squares = {0};
    for (; count >= VECTOR_BYTES; count -= VECTOR_BYTES, run += VECTOR_BYTES) {
        vint both = load_ints(run);
        vword low = (vword)both & UINT8_MAX, high = (vword)both >> 8;
        least = lesser_bytes(least, both), most = greater_bytes(most, both);
        sum += dot_halves((vint)(low + high), ONES);
        squares += dot_of_bytes(low, low) + dot_of_bytes(high, high);
    }
    least = lesser_bytes(least, (vint)((vword)least >> 8));
    most = greater_bytes(most, (vint)((vword)most >> 8));
    return finish(SFUMO_U8, (sf_level_sums){sum_lanes(sum), sum_lanes(squares)}, (vword)least,
                  (vword)most & UINT8_MAX, run, count);
}

/* A level is squared by its two bytes, whose products leave room for their sums. */
SF_INLINE sf_level_sums sum_words(sfumo_type type, const loose_word *run, int count) {
    vint least = ints_of(-1), most = {0}, sum = {0}, highs = {0}, crossed = {0}, lows = {0};
    for (; count >= WORDS; count -= WORDS, run += WORDS) {
        vword levels = (vword)load_ints(run) ^ (uint16_t)sf_key_of(type, 0);
        vword low = levels & UINT8_MAX, high = levels >> 8;
        least = lesser_words(least, (vint)levels), most = greater_words(most, (vint)levels);
        sum += (vint)(((vuint)levels & UINT16_MAX) + ((vuint)levels >> 16));
        highs += dot_of_bytes(high, high), crossed += dot_of_bytes(high, low),
            lows += dot_of_bytes(low, low);
    }
    uint64_t squares = (sum_lanes(highs) << 16) + (sum_lanes(crossed) << 9) + sum_lanes(lows);
    return finish(type, (sf_level_sums){sum_lanes(sum), squares}, (vword)least, (vword)most, run,
                  count);
}

static sf_level_sums sum_levels(sfumo_type type, const void *run, int count) {
    return type == SFUMO_U8    ? sum_bytes(run, count)
           : type == SFUMO_U16 ? sum_words(SFUMO_U16, run, count)
                               : sum_words(SFUMO_S16, run, count);
}

/* The bits of negative floats are in reverse order, and as unsigned they lie above the others. */
static sf_float_range find_range(const void *run, int count) {
    const loose_int *floats = run;
    int32_t lowest = INT32_MAX, highest = INT32_MIN;
    uint32_t most_negative = 0, under_smallest = UINT32_MAX;
#pragma GCC unroll 2
    for (int i = 0; i < count; i++) {
        int32_t bits = floats[i];
        lowest = SF_MIN(lowest, bits), highest = SF_MAX(highest, bits);
        most_negative = SF_MAX(most_negative, (uint32_t)bits);
        under_smallest = SF_MIN(under_smallest, (uint32_t)(bits & INT32_MAX) - 1);
    }
    return (sf_float_range){lowest < 0 ? most_negative : (uint32_t)lowest,
                            (uint32_t)(highest < 0 ? lowest : highest), under_smallest + 1};
}

enum { CHAINS = 4, FLOAT_ROUND = CHAINS * LANES / 2 };

typedef struct chains {
    vdouble sum[CHAINS], high[CHAINS], low[CHAINS];
} chains;

/* The high sum is so large that adding a square rounds it. What is lost goes to the low one. */
SF_INLINE void add_round(chains *sums, const char *from) {
    REPEAT(i, CHAINS) {
        vdouble value;
        REPEAT(lane, LANES / 2) {
            float sample;
            memcpy(&sample, from + (i * LANES / 2 + lane) * sizeof sample, sizeof sample);
            value[lane] = sample;
        }
        vdouble high = multiply_add_doubles(value, value, sums->high[i]);
        sums->low[i] += multiply_add_doubles(value, value, sums->high[i] - high);
        sums->high[i] = high;
        sums->sum[i] += value;
    }
}

SF_INLINE int64_t in_units(vdouble sums, double unit) {
    double total = 0;
    REPEAT(lane, LANES / 2)
        total += sums[lane];
    return (int64_t)(total / unit);
}

static sf_float_sums sum_floats(const void *run, int count, double unit) {
    const double square = unit * unit, step = square * (INT64_C(1) << SF_HIGH_SHIFT),
                 bias = step * 0x1p52;
    const char *from = run;
    chains sums = {0};
    REPEAT(i, CHAINS)
        sums.high[i] = doubles_of(bias);
    for (; count >= FLOAT_ROUND; count -= FLOAT_ROUND, from += FLOAT_ROUND * sizeof(float)) {
        REPEAT(line, (FLOAT_ROUND + 15) / 16)
            __builtin_prefetch(from + SF_RUN_BYTES + line * SF_CACHE_LINE);
        add_round(&sums, from);
    }
    char last[FLOAT_ROUND * sizeof(float)] = {0};
    if (count)
        add_round(&sums, memcpy(last, from, (size_t)count * sizeof(float)));
    vdouble sum = {0}, high = {0}, low = {0};
    REPEAT(i, CHAINS)
        sum += sums.sum[i], high += sums.high[i] - bias, low += sums.low[i];
    return (sf_float_sums){in_units(sum, unit), in_units(high, step), in_units(low, square)};
}

const sf_moment_kernels FOR_ISA(sf_moment_kernels) = {sum_levels, find_range, sum_floats};
