/* Medians: by sorting networks, by bisection, and for bytes by counting. */
#include <math.h>

#include "cpu/kernels/keys.h"

/* Some rows of windows, which lie `at` bytes into them. */
typedef struct source {
    const void *const *rows;
    ptrdiff_t at, pixel;
    keys greatest; /* of the floats that have been read */
} source;

SF_INLINE keys tap(int type, source *from, int row, int column) {
    keys v =
        load_keys(type, SF_MEDIAN, (const char *)from->rows[row] + from->at + column * from->pixel);
    if (type == SFUMO_F32)
        from->greatest = upper(type, from->greatest, v);
    return (keys)held((vfloat)v);
}

#include "ir/sorting.h"

/* ---- Bisection: each bit of the median, from the top, by counting the samples below ---- */

/* A number in each lane of the type's size. */
SF_INLINE keys lanes_of(sfumo_type type, uint32_t value) {
    return ints_of((int32_t)(value * (size_of(type) == 1   ? 0x01010101u
                                      : size_of(type) == 2 ? 0x10001u
                                                           : 1)));
}

/* Takes 1 from each lane of `room` in which the signed `a` is less than `b`. */
SF_INLINE keys count_down(sfumo_type type, keys room, keys a, keys b) {
    return size_of(type) == 1   ? (keys)((vbyte)room + (vbyte)((vchar)a < (vchar)b))
           : size_of(type) == 2 ? (keys)((vword)room + (vword)((vshort)a < (vshort)b))
                                : room + (a < b);
}

/* Whether the sum of two lanes is negative. */
SF_INLINE keys is_overdrawn(sfumo_type type, keys a, keys b) {
    return size_of(type) == 1   ? (keys)((vchar)((vbyte)a + (vbyte)b) < 0)
           : size_of(type) == 2 ? (keys)((vshort)((vword)a + (vword)b) < 0)
                                : a + b < 0;
}

SF_INLINE keys bisect_window(sfumo_type type, source from, int side) {
    const int bits = 8 * size_of(type), area = side * side;
    const keys sign = lanes_of(type, 1u << (bits - 1));
    const keys to_signed = type == SFUMO_U8 || type == SFUMO_U16 ? sign : (keys){0};
    keys window[SF_WIDEST_BISECTION * SF_WIDEST_BISECTION],
        rank = lanes_of(type, (uint32_t)area / 2);
    for (int j = 0, n = 0; j < side; j++)
        for (int i = 0; i < side; i++)
            window[n++] = tap(type, &from, j, i) ^ to_signed;
    if (type == SFUMO_F32) {
        keys last = ints_of(area - 1);
        for (int n = 0; n < area; n++)
            last += window[n] > LAST_NUMBER;
        if (!any(last >= 0))
            return (keys)floats_of(NAN);
        rank = upper(type, last, (keys){0}) >> 1;
    }
    keys median = sign;
    for (int bit = bits - 1; bit >= 0; bit--) {
        const keys step = lanes_of(type, 1u << bit), guess = median ^ step;
        keys even = count_down(type, rank, window[0], guess), odd = {0};
#pragma GCC unroll 4
        for (int n = 1; n < area; n += 2) {
            odd = count_down(type, odd, window[n], guess);
            even = count_down(type, even, window[n + 1], guess);
        }
        median ^= step & ~is_overdrawn(type, even, odd);
    }
    return samples_of(type, SF_MEDIAN, median ^ to_signed);
}

static void bisect(sf_rows out, const void *const *rows, int x, const sf_node *node, int count) {
    const sfumo_type type = node->input->tensor.type;
    const ptrdiff_t size = size_of(type), pixel = sf_channels(&node->input->tensor) * size;
    for (int r = 0; r < SF_BAND; r++) {
        for (ptrdiff_t at = 0; at < count * size; at += VECTOR_BYTES) {
            source from = {rows + r, x * size + at, pixel};
            keys medians;
            WITH_TYPE(type, medians = bisect_window(TYPE, from, node->window.width));
            store_all(target_of(sf_rows_from(out, r)), at, &medians, 1, 1);
        }
    }
}

/* ---- Networks. They cannot leave NaNs out, so bisection takes the windows near those ---- */

SF_INLINE void network_as(sfumo_type type, int side, sf_rows out, const void *const *rows, int x,
                          const sf_node *node, int count) {
    const int size = size_of(type);
    const ptrdiff_t pixel = (ptrdiff_t)sf_channels(&node->input->tensor) * size;
    const target to = target_of(out);
    for (int i = 0; i < count; i += VECTOR_BYTES / size) {
        source from = {rows, (ptrdiff_t)(x + i) * size, pixel};
        keys medians[SF_BAND];
        find_medians(type, medians, &from, side, SF_BAND);
        REPEAT(r, SF_BAND)
            medians[r] = samples_of(type, SF_MEDIAN, medians[r]);
        if (type == SFUMO_F32 && any(from.greatest > LAST_NUMBER))
            bisect((sf_rows){out.data + (ptrdiff_t)i * size, out.stride, out.past_cache}, rows,
                   x + i, node, LANES);
        else
            store_all(to, (ptrdiff_t)i * size, medians, SF_BAND, 1);
    }
}

static void network(sf_rows out, const void *const *rows, int x, const sf_node *node, int count) {
    if (node->window.width == 3)
        WITH_TYPE(node->input->tensor.type, network_as(TYPE, 3, out, rows, x, node, count));
    else if (node->window.width == 5)
        WITH_TYPE(node->input->tensor.type, network_as(TYPE, 5, out, rows, x, node, count));
    else
        WITH_TYPE(node->input->tensor.type, network_as(TYPE, 7, out, rows, x, node, count));
}

/* ---- Counting, in constant time, after Perreault and Hebert ---- */

#define FROM(bin)                                                                           \
    {                                                                                       \
        0 >= (bin), 1 >= (bin), 2 >= (bin), 3 >= (bin), 4 >= (bin), 5 >= (bin), 6 >= (bin), \
            7 >= (bin), 8 >= (bin), 9 >= (bin), 10 >= (bin), 11 >= (bin), 12 >= (bin),      \
            13 >= (bin), 14 >= (bin), 1                                                     \
    }

/* What one sample in each bin adds to the counts. */
static const sf_counts one_in[SF_BINS] = {FROM(0),  FROM(1),  FROM(2),  FROM(3), FROM(4),  FROM(5),
                                          FROM(6),  FROM(7),  FROM(8),  FROM(9), FROM(10), FROM(11),
                                          FROM(12), FROM(13), FROM(14), FROM(15)};

static void count_row(sf_column_counts *columns, const uint8_t *row, int count) {
    for (int i = 0; i < count; i++) {
        columns[i].coarse += one_in[row[i] / SF_BINS];
        columns[i].fine[row[i] / SF_BINS] += one_in[row[i] % SF_BINS];
    }
}

SF_INLINE void replace(sf_column_counts *column, size_t leaving, size_t entering) {
    column->coarse += one_in[entering / SF_BINS] - one_in[leaving / SF_BINS];
    column->fine[entering / SF_BINS] += one_in[entering % SF_BINS];
    column->fine[leaving / SF_BINS] -= one_in[leaving % SF_BINS];
}

/* How many of the counts are negative, as signed numbers. */
SF_INLINE size_t negatives(const sf_counts *counts) {
#if defined(__AVX2__)
    return (unsigned)__builtin_popcount((unsigned)_mm256_movemask_epi8((__m256i)*counts) &
                                        0xaaaaaaaa);
#else
    const uint64_t each = 0x0001000100010001;
    uint64_t words[4], signs = 0;
    memcpy(words, counts, sizeof words);
    REPEAT(i, 4)
        signs += words[i] >> 15 & each;
    return signs * each >> 48;
#endif
}

/* A window's fine counts are moved along only while its median lies among them. */
typedef struct fine_counts {
    sf_counts counts[SF_BINS];
    int at[SF_BINS]; /* the pixel for which they hold */
} fine_counts;

SF_INLINE void catch_up(fine_counts *fine, size_t bin, const sf_column_counts *columns,
                        ptrdiff_t step, int x, int side) {
    sf_counts counts = {0};
    if (2 * (x - fine->at[bin]) < side) {
        counts = fine->counts[bin];
        for (int i = fine->at[bin]; i < x; i++)
            counts += columns[(i + side) * step].fine[bin] - columns[i * step].fine[bin];
    } else {
        for (int i = x; i < x + side; i++)
            counts += columns[i * step].fine[bin];
    }
    fine->counts[bin] = counts;
}

/* The coarse counts start below 0, so that the first that is not negative holds the median. */
static void slide(uint8_t *out, sf_column_counts *columns, const uint8_t *leaving,
                  const uint8_t *entering, const sf_node *node, int pixels) {
    const ptrdiff_t step = sf_channels(&node->input->tensor);
    const int side = node->window.width;
    const uint16_t start = (uint16_t) - (side * side / 2 + 1);
    for (ptrdiff_t i = 0; i < (pixels + side - 1) * step; i += step)
        replace(&columns[i], leaving[i], entering[i]);
    fine_counts fine;
    sf_counts coarse = start + (sf_counts){0}, current = {0}, stored[2] = {coarse};
    for (int i = 0; i < side - 1; i++)
        coarse += columns[i * step].coarse;
    for (int bin = 0; bin < SF_BINS; bin++)
        fine.at[bin] = -side;
    size_t latest = SF_BINS;
    for (int x = 0; x < pixels; x++) {
        const sf_column_counts *first = columns + x * step, *last = first + (side - 1) * step;
        stored[1] = coarse += last->coarse;
        size_t bin = negatives(&coarse);
        if (bin != latest) {
            if (x)
                fine.counts[latest] = current, fine.at[latest] = x - 1;
            catch_up(&fine, latest = bin, columns, step, x, side);
            current = fine.counts[bin];
        } else {
            current += last->fine[bin] - first[-step].fine[bin];
        }
        uint16_t before;
        memcpy(&before, (char *)stored + (SF_BINS - 1 + bin) * sizeof before, sizeof before);
        sf_counts within = current + before;
        out[x * step] = (uint8_t)(SF_BINS * bin + negatives(&within));
        coarse -= first->coarse;
    }
}

const sf_median_kernels FOR_ISA(sf_median_kernels) = {network, bisect, count_row, slide};
