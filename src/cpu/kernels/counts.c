/* The inner loops of reductions and lookups. The plain loops are written for the compiler to
 * vectorise. */
#include "cpu/counts.h"

#include "cpu/kernels/common.h"

typedef uint8_t vbytes __attribute__((vector_size(VECTOR_BYTES)));
typedef int8_t vsigned_bytes __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t loose_word __attribute__((aligned(1), may_alias));
typedef int32_t loose_int __attribute__((aligned(1), may_alias));

/* ---- Sums ---- */

/* Sums of products of 16-bit numbers are one instruction, so the levels are multiplied by a 1 that
 * the compiler cannot see. */
static int16_t hidden_one(void) {
    int16_t one = 1;
    __asm__("" : "+r"(one));
    return one;
}

static sf_level_sums sum_bytes(const uint8_t *run, int count) {
    const int16_t one = hidden_one();
    uint8_t least = UINT8_MAX, most = 0;
    int32_t sum = 0, squares = 0;
    for (int i = 0; i < count; i++) {
        least = SF_MIN(least, run[i]);
        most = SF_MAX(most, run[i]);
        sum += (int16_t)run[i] * one;
        squares += (int16_t)run[i] * (int16_t)run[i];
    }
    return (sf_level_sums){(uint64_t)sum, (uint64_t)squares, least, most};
}

/* A level is squared by its two bytes, whose products leave room for their sums. */
static sf_level_sums sum_words(const loose_word *run, int count, uint16_t flip) {
    const int16_t one = hidden_one(), low_byte = (int16_t)(one * UINT8_MAX);
    uint16_t least = UINT16_MAX, most = 0;
    int32_t sum = 0, highs = 0, crossed = 0, lows = 0;
    for (int i = 0; i < count; i++) {
        uint16_t level = run[i] ^ flip;
        int16_t high = (int16_t)((level >> 8) & low_byte), low = (int16_t)(level & low_byte);
        least = SF_MIN(least, level);
        most = SF_MAX(most, level);
        sum += (int16_t)(level ^ 0x8000) * one;
        highs += high * high, crossed += high * low, lows += low * low;
    }
    return (sf_level_sums){(uint64_t)(sum + (int64_t)count * 0x8000),
                           ((uint64_t)highs << 16) + ((uint64_t)crossed << 9) + (uint64_t)lows,
                           least, most};
}

static sf_level_sums sum_levels(sfumo_type type, const void *run, int count) {
    return type == SFUMO_U8 ? sum_bytes(run, count)
                            : sum_words(run, count, type == SFUMO_S16 ? 0x8000 : 0);
}

/* Gives bits the order of their floats, and takes it away again. */
SF_INLINE int32_t ordered(int32_t bits) {
    return bits ^ (bits >> 31 & INT32_MAX);
}

static sf_float_range find_range(const void *run, int count) {
    const loose_int *floats = run;
    int32_t least = INT32_MAX, most = INT32_MIN;
    uint32_t under_smallest = UINT32_MAX;
    for (int i = 0; i < count; i++) {
        int32_t key = ordered(floats[i]);
        uint32_t under = (uint32_t)(floats[i] & INT32_MAX) - 1;
        least = SF_MIN(least, key);
        most = SF_MAX(most, key);
        under_smallest = SF_MIN(under_smallest, under);
    }
    return (sf_float_range){(uint32_t)ordered(least), (uint32_t)ordered(most), under_smallest + 1};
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
    double sum = 0, high = 0, low = 0;
    REPEAT(lane, LANES / 2)
        REPEAT(i, CHAINS)
            sum += sums.sum[i][lane], high += sums.high[i][lane] - bias, low += sums.low[i][lane];
    return (sf_float_sums){(int64_t)(sum / unit), (int64_t)(high / step), (int64_t)(low / square)};
}

/* ---- Lookups ---- */

#if defined(__aarch64__)

typedef struct byte_table {
    uint8x16x4_t quarters[4];
} byte_table;

SF_INLINE void arrange(byte_table *table, const uint8_t *entries) {
    memcpy(table, entries, sizeof *table);
}

SF_INLINE vint look_up_vector(const byte_table *table, vint levels) {
    uint8x16_t at = (uint8x16_t)levels, found = vqtbl4q_u8(table->quarters[0], at);
    REPEAT(i, 3)
        found = vqtbx4q_u8(found, table->quarters[i + 1], at -= 64);
    return (vint)found;
}

#else

/* A shuffle gives 0 for a negative index. So each group of entries is held as its difference from
 * the one before, and a level collects those up to its own, in each half of the table. */
typedef struct byte_table {
    vint groups[16];
} byte_table;

SF_INLINE void arrange(byte_table *table, const uint8_t *entries) {
    REPEAT(i, 16) {
        const uint8_t *group = entries + i * GROUP_BYTES;
        table->groups[i] =
            load_groups(group, 0) ^ (i % 8 ? load_groups(group - GROUP_BYTES, 0) : (vint){0});
    }
}

SF_INLINE vint look_up_vector(const byte_table *table, vint levels) {
    vbytes at = (vbytes)levels & INT8_MAX;
    vint low = {0}, high = {0}, is_high = (vint)((vsigned_bytes)levels < 0);
    REPEAT(i, 8) {
        low ^= shuffle_groups(table->groups[i], (vint)at);
        high ^= shuffle_groups(table->groups[i + 8], (vint)at);
        at -= GROUP_BYTES;
    }
    return low ^ ((low ^ high) & is_high);
}

#endif

static void look_up_bytes(uint8_t *out, const uint8_t *in, const uint8_t *entries, int count) {
    if (!HAS_BYTE_SHUFFLE || count < VECTOR_BYTES) {
        for (int x = 0; x < count; x++)
            out[x] = entries[in[x]];
        return;
    }
    byte_table table;
    arrange(&table, entries);
    for (int next = 0; next < count; next += VECTOR_BYTES) {
        int x = SF_MIN(next, count - VECTOR_BYTES);
        store_ints(out + x, look_up_vector(&table, load_ints(in + x)));
    }
}

enum { FETCHED = 512, BYTE_LEVELS = UINT8_MAX + 1 };

/* The entries of some pixels: of bytes, all four in the upper word, and otherwise two in each. */
typedef struct fetched {
    uint32_t upper[FETCHED], lower[FETCHED];
} fetched;

SF_INLINE uint32_t four_entries(const sf_cell *cell, int level) {
    uint32_t entries = 0;
    REPEAT(i, 4)
        entries |= (uint32_t)((const uint8_t *)cell->tables[i])[level] << 8 * i;
    return entries;
}

SF_INLINE void fetch_words(fetched *restrict to, const loose_word *in, const sf_cell *cell,
                           unsigned flip, int count) {
    const uint16_t *const *tables = (const uint16_t *const *)cell->tables;
    for (int x = 0; x < count; x++) {
        size_t level = in[x] ^ flip;
        to->upper[x] = tables[0][level] | (uint32_t)tables[1][level] << 16;
        to->lower[x] = tables[2][level] | (uint32_t)tables[3][level] << 16;
        __asm__("" ::: "memory"); /* vectors would only gather slowly */
    }
}

SF_INLINE vfloat entry_in(vint entries, int size, int index) {
    return to_floats((vint)((vuint)entries >> 8 * size * index & ((1u << 8 * size) - 1)));
}

SF_INLINE void blend_fetched(int size, char *out, const fetched *entries, const sf_cell *cell,
                             int first, int count) {
    const vfloat down = floats_of(cell->down), up = 1 - down, left = floats_of((float)cell->left);
    const float reciprocal = cell->reciprocal;
    vfloat position = {0};
    REPEAT(lane, LANES)
        position[lane] = (float)(cell->x + first + lane);
    for (ptrdiff_t x = 0; x < count; x += VECTOR_BYTES / size) {
        vint results[4];
        REPEAT(i, 4 / size) {
            vint upper = load_ints(entries->upper + x + i * LANES),
                 lower = size == 1 ? upper : load_ints(entries->lower + x + i * LANES);
            vfloat right = position * reciprocal - 0.5f - left, rest = 1 - right;
            int below = size == 1 ? 2 : 0;
            results[i] = nearest(
                (entry_in(upper, size, 0) * rest + entry_in(upper, size, 1) * right) * up +
                (entry_in(lower, size, below) * rest + entry_in(lower, size, below + 1) * right) *
                    down);
            position += LANES;
        }
        if (size == 1)
            store_u8(out + x, results);
        else
            store_u16(out + 2 * x, results);
    }
}

static void blend_tiles(sfumo_type type, void *out, const void *in, const sf_cell *given,
                        int count) {
    const sf_cell cell = *given;
    const bool packs = type == SFUMO_U8 && count > BYTE_LEVELS / 8;
    uint32_t fours[BYTE_LEVELS];
    for (int level = 0; packs && level < BYTE_LEVELS; level++)
        fours[level] = four_entries(&cell, level);
    fetched entries;
    for (int first = 0; first < count; first += FETCHED) {
        int length = SF_MIN(count - first, FETCHED), tail = SF_MIN(length, FETCHED - 4 * LANES);
        memset(entries.upper + tail, 0, 4 * VECTOR_BYTES);
        memset(entries.lower + tail, 0, 4 * VECTOR_BYTES);
        if (type != SFUMO_U8) {
            fetch_words(&entries, (const loose_word *)in + first, &cell,
                        type == SFUMO_S16 ? 0x8000 : 0, length);
            blend_fetched(2, (char *)out + 2 * (ptrdiff_t)first, &entries, &cell, first, length);
            continue;
        }
        const uint8_t *levels = (const uint8_t *)in + first;
#pragma GCC unroll 8
        for (int x = 0; x < length; x++)
            entries.upper[x] = packs ? fours[levels[x]] : four_entries(&cell, levels[x]);
        blend_fetched(1, (char *)out + first, &entries, &cell, first, length);
    }
}

const sf_count_kernels FOR_ISA(sf_count_kernels) = {sum_levels, find_range, sum_floats,
                                                    look_up_bytes, blend_tiles};
