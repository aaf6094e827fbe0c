/* Lookups and masks of bytes, and blends of the tables of four tiles. */
#include "cpu/counts.h"
#include "cpu/kernels/narrow.h"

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
    vbyte at = (vbyte)levels & INT8_MAX;
    vint low = {0}, high = {0}, is_high = (vint)((vchar)levels < 0);
    REPEAT(i, 8) {
        low ^= shuffle_groups(table->groups[i], (vint)at);
        high ^= shuffle_groups(table->groups[i + 8], (vint)at);
        at -= GROUP_BYTES;
    }
    return blend(is_high, high, low);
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

static void mask_bytes(sf_rows rows, const uint8_t *in, uint8_t first, uint8_t low, uint8_t high,
                       ptrdiff_t count) {
    uint8_t *out = (uint8_t *)rows.data;
    const vint firsts = (vint)(first + (vbyte){0});
    ptrdiff_t x = 0;
    for (ptrdiff_t head = rows.past_cache ? (ptrdiff_t)(-(uintptr_t)out % SF_CACHE_LINE) : 0;
         x < SF_MIN(head, count); x++)
        out[x] = in[x] >= first ? high : low;
    for (; x + SF_CACHE_LINE <= count; x += SF_CACHE_LINE) {
        vint masks[SF_CACHE_LINE / VECTOR_BYTES];
        REPEAT(v, SF_COUNT(masks)) {
            vint levels = load_ints(in + x + v * VECTOR_BYTES);
            vbyte is_high = (vbyte)((vbyte)greater_bytes(levels, firsts) == (vbyte)levels);
            masks[v] = (vint)(low ^ (is_high & (uint8_t)(low ^ high)));
        }
        store_all(target_of(rows), x, masks, 1, SF_COUNT(masks));
    }
    for (; x < count; x++)
        out[x] = in[x] >= first ? high : low;
}

enum { FETCHED = 512, BYTE_LEVELS = UINT8_MAX + 1 };

/* The entries of some pixels: of bytes, all four in the upper word, and otherwise two in each. */
typedef struct fetched {
    uint32_t upper[FETCHED], lower[FETCHED];
    float right[FETCHED]; /* the weights, which the rows share */
} fetched;

/* Keeps a loop scalar, as vectors would only gather more slowly. */
#define ONE_BY_ONE(value) __asm__("" : "+r"(value))

SF_INLINE uint32_t four_entries(const sf_cell *cell, size_t level) {
    uint32_t entries = 0;
    REPEAT(i, 4)
        entries |= (uint32_t)((const uint8_t *)cell->tables[i])[level] << 8 * i;
    return entries;
}

SF_INLINE void fetch_bytes(fetched *to, const uint8_t *in, const sf_cell *cell,
                           const uint32_t *fours, int count) {
#pragma GCC unroll 8
    for (int x = 0; x < count; x++) {
        size_t level = in[x];
        ONE_BY_ONE(level);
        to->upper[x] = fours ? fours[level] : four_entries(cell, level);
    }
}

SF_INLINE void fetch_words(fetched *to, const char *in, const sf_cell *cell, unsigned flip,
                           int count) {
    const uint16_t *tables[] = {cell->tables[0], cell->tables[1], cell->tables[2], cell->tables[3]};
    for (ptrdiff_t x = 0; x < count; x++) {
        uint16_t bits;
        memcpy(&bits, in + 2 * x, sizeof bits);
        size_t level = bits ^ flip;
        ONE_BY_ONE(level);
        to->upper[x] = tables[0][level] | (uint32_t)tables[1][level] << 16;
        to->lower[x] = tables[2][level] | (uint32_t)tables[3][level] << 16;
    }
}

SF_INLINE vfloat entry_in(vint entries, int size, int index) {
    return to_floats((vint)((vuint)entries >> 8 * size * index & ((1u << 8 * size) - 1)));
}

SF_INLINE vfloat blend_along(vint entries, int size, int index, vfloat right) {
    return entry_in(entries, size, index) * (1 - right) +
           entry_in(entries, size, index + 1) * right;
}

SF_INLINE void blend_fetched(int size, char *out, const fetched *entries, float down, int count) {
    for (ptrdiff_t x = 0; x < count; x += VECTOR_BYTES / size) {
        vint results[4];
        REPEAT(i, 4 / size) {
            vfloat right = load_floats(entries->right + x + i * LANES);
            vint upper = load_ints(entries->upper + x + i * LANES),
                 lower = size == 1 ? upper : load_ints(entries->lower + x + i * LANES);
            results[i] = nearest(blend_along(upper, size, 0, right) * (1 - down) +
                                 blend_along(lower, size, size == 1 ? 2 : 0, right) * down);
        }
        if (size == 1)
            store_u8(out + x, results);
        else
            store_u16(out + 2 * x, results);
    }
}

/* Also clears the entries that only fill up the last vectors. */
SF_INLINE void start_fetching(fetched *entries, const sf_cell *cell, int first, int count) {
    int end = (int)sf_round_up(count, VECTOR_BYTES);
    for (int x = 0; x < end; x++)
        entries->right[x] =
            (float)(cell->x + first + x) * cell->reciprocal - 0.5f - (float)cell->left;
    memset(entries->upper + end - VECTOR_BYTES, 0, VECTOR_BYTES * sizeof(uint32_t));
    memset(entries->lower + end - VECTOR_BYTES, 0, VECTOR_BYTES * sizeof(uint32_t));
}

static void blend_tiles(sfumo_type type, sf_rows out, sf_rows in, const sf_cell *given, int count) {
    const sf_cell cell = *given;
    const bool packs = type == SFUMO_U8 && count * cell.rows > BYTE_LEVELS / 4;
    uint32_t fours[BYTE_LEVELS];
    for (int level = 0; packs && level < BYTE_LEVELS; level++)
        fours[level] = four_entries(&cell, level);
    fetched entries;
    for (ptrdiff_t first = 0; first < count; first += FETCHED) {
        int length = (int)SF_MIN(count - first, FETCHED);
        start_fetching(&entries, &cell, (int)first, length);
        for (int r = 0; r < cell.rows; r++) {
            char *to = sf_row(out, r), *from = sf_row(in, r);
            if (type != SFUMO_U8) {
                fetch_words(&entries, from + 2 * first, &cell, type == SFUMO_S16 ? 0x8000 : 0,
                            length);
                blend_fetched(2, to + 2 * first, &entries, cell.down[r], length);
                continue;
            }
            if (packs)
                fetch_bytes(&entries, (uint8_t *)from + first, &cell, fours, length);
            else
                fetch_bytes(&entries, (uint8_t *)from + first, &cell, NULL, length);
            blend_fetched(1, to + first, &entries, cell.down[r], length);
        }
    }
}

const sf_lookup_kernels FOR_ISA(sf_lookup_kernels) = {look_up_bytes, mask_bytes, blend_tiles};
