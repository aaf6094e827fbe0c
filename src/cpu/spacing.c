#include "cpu/spacing.h"

#include <math.h>
#include <string.h>

/* Each word holds 64 pixels of a row, and is followed by the word below it. So a disc lies in few
 * cache lines. */
enum { WORD = 64 };
enum { AHEAD = 16 }; /* keys */

int64_t sf_spacer_bytes(const sf_node *peaks) {
    const sfumo_tensor *picture = &peaks->input->tensor;
    int64_t words = sf_ceil_div(sf_width(picture), WORD) * sf_height(picture);
    return peaks->peaks.spacing ? words * (int64_t)sizeof(uint64_t) : 0;
}

sf_spacer sf_start_spacing(const sf_node *peaks, void *memory) {
    memset(memory, 0, (size_t)sf_spacer_bytes(peaks));
    return (sf_spacer){peaks, memory, peaks->peaks.capacity};
}

/* The bits of a word from `first` on, which may lie outside it. */
static uint64_t bits_from(int64_t first) {
    return -(uint64_t)(first < WORD) << (SF_MAX(first, 0) % WORD);
}

static void block_around(const sf_spacer *spacer, int64_t x, int64_t y) {
    const sfumo_tensor *picture = &spacer->node->input->tensor;
    const int64_t height = sf_height(picture), farthest = spacer->node->peaks.spacing - 1;
    const int64_t radius = (int64_t)sqrt((double)farthest);
    const int64_t last = SF_MIN(x + radius, sf_width(picture) - 1) / WORD,
                  rows = SF_MIN(radius, SF_MAX(y, height - 1 - y));
    for (int64_t column = SF_MAX(x - radius, 0) / WORD; column <= last; column++) {
        uint64_t *words = spacer->blocked + column * height;
        for (int64_t dy = 0, centre = x - column * WORD; dy <= rows; dy++) {
            int64_t reach = (int64_t)sqrt((double)(farthest - dy * dy));
            uint64_t bits = bits_from(centre - reach) & ~bits_from(centre + reach + 1);
            if (y - dy >= 0)
                words[y - dy] |= bits;
            if (y + dy < height)
                words[y + dy] |= bits;
        }
    }
}

int64_t sf_space_out(sf_spacer *spacer, uint64_t *keys, int64_t count) {
    const sfumo_tensor *picture = &spacer->node->input->tensor;
    const uint32_t width = (uint32_t)sf_width(picture);
    const int64_t height = sf_height(picture);
    int64_t kept = 0;
    for (int64_t i = 0; i < count && kept < spacer->room; i++) {
        uint32_t ahead = (uint32_t)keys[SF_MIN(i + AHEAD, count - 1)];
        __builtin_prefetch(spacer->blocked + ahead % width / WORD * height + ahead / width);
        uint32_t x = (uint32_t)keys[i] % width, y = (uint32_t)keys[i] / width;
        if (spacer->blocked[x / WORD * height + y] >> x % WORD & 1)
            continue;
        block_around(spacer, x, y);
        keys[kept++] = keys[i];
    }
    spacer->room -= kept;
    return kept;
}
