/* Collecting and ordering peaks. A key holds the inverted bits of a peak's value, which is
 * positive, above its position, so rising keys are the order of the table. */
#include <string.h>

#include "cpu/chain.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

typedef union float_bits {
    float value;
    uint32_t bits;
} float_bits;

void sf_add_peaks(const sf_band *band) {
    const sfumo_tensor *picture = &band->link->node->input->tensor;
    int margin = band->link->node->peaks.margin, first = band->columns->first;
    int begin = SF_MAX(first, margin);
    int end = SF_MIN(first + band->columns->count, sf_width(picture) - margin);
    int32_t *found = sf_row(band->line, 0);
    for (int r = 0, y = band->y; r < band->rows && begin < end; r++, y++) {
        if (y < margin || y >= sf_height(picture) - margin)
            continue;
        const void *rows[3];
        for (int j = 0; j < 3; j++)
            rows[j] = (const float *)band->input[r + j] + (begin - first);
        int count = band->kernels->peaks(found, rows, end - begin);
        uint64_t *keys = band->peaks->keys + atomic_fetch_add(&band->peaks->count, count);
        for (int i = 0; i < count; i++) {
            float_bits peak = {((const float *)rows[1])[found[i] + 1]};
            keys[i] = (uint64_t)~peak.bits << 32 |
                      (uint64_t)((int64_t)y * sf_width(picture) + begin + found[i]);
        }
    }
}

/* A radix sort. Returns whichever of the two arrays ends up holding the result. */
static const uint64_t *sort_keys(uint64_t *keys, uint64_t *spare, int64_t count) {
    for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
        uint32_t starts[DIGITS] = {0};
        for (int64_t i = 0; i < count; i++)
            starts[keys[i] >> shift & (DIGITS - 1)]++;
        for (uint32_t digit = 0, total = 0; digit < DIGITS; digit++) {
            total += starts[digit];
            starts[digit] = total - starts[digit];
        }
        for (int64_t i = 0; i < count; i++)
            spare[starts[keys[i] >> shift & (DIGITS - 1)]++] = keys[i];
        uint64_t *sorted = spare;
        spare = keys;
        keys = sorted;
    }
    return keys;
}

int64_t sf_write_peaks(sf_peak_list *peaks, const sfumo_tensor *picture,
                       const sfumo_tensor *table) {
    const uint64_t *keys = sort_keys(peaks->keys, peaks->keys + peaks->count, peaks->count);
    int64_t rows = SF_MIN(peaks->count, table->shape[0]);
    uint32_t width = (uint32_t)sf_width(picture);
    for (int64_t row = 0; row < rows; row++) {
        uint32_t position = (uint32_t)keys[row], x = position % width, y = position / width;
        float_bits peak = {.bits = ~(uint32_t)(keys[row] >> 32)};
        float fields[] = {(float)x, (float)y, peak.value};
        for (int i = 0; i < 3; i++)
            memcpy(sf_sample_at(table, i, row, 0), &fields[i], sizeof *fields);
    }
    return rows;
}
