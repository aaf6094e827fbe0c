#include "cpu/spacing.h"

#include <math.h>
#include <string.h>

int64_t sf_spacer_bytes(const sf_node *peaks) {
    int64_t words = sf_ceil_div(sf_elements(&peaks->input->tensor), 64);
    return peaks->peaks.spacing ? words * (int64_t)sizeof(uint64_t) : 0;
}

sf_spacer sf_start_spacing(const sf_node *peaks, void *memory) {
    memset(memory, 0, (size_t)sf_spacer_bytes(peaks));
    return (sf_spacer){peaks, memory, peaks->peaks.capacity};
}

static void set_bits(uint64_t *words, uint64_t first, uint64_t last) {
    uint64_t mask = UINT64_MAX << first % 64;
    for (uint64_t word = first / 64; word < last / 64; word++, mask = UINT64_MAX)
        words[word] |= mask;
    words[last / 64] |= mask & UINT64_MAX >> (63 - last % 64);
}

static void block_around(const sf_spacer *spacer, uint32_t position) {
    const sfumo_tensor *picture = &spacer->node->input->tensor;
    const int64_t width = sf_width(picture), farthest = spacer->node->peaks.spacing - 1;
    const int64_t y = position / (uint32_t)width, x = position - y * width;
    const int64_t radius = (int64_t)sqrt((double)farthest);
    const int64_t end = SF_MIN(y + radius + 1, sf_height(picture));
    for (int64_t row = SF_MAX(y - radius, 0); row < end; row++) {
        int64_t reach = (int64_t)sqrt((double)(farthest - (row - y) * (row - y)));
        set_bits(spacer->blocked, (uint64_t)(row * width + SF_MAX(x - reach, 0)),
                 (uint64_t)(row * width + SF_MIN(x + reach, width - 1)));
    }
}

int64_t sf_space_out(sf_spacer *spacer, uint64_t *keys, int64_t count) {
    int64_t kept = 0;
    for (int64_t i = 0; i < count && kept < spacer->room; i++) {
        uint32_t position = (uint32_t)keys[i];
        if (spacer->blocked[position / 64] >> position % 64 & 1)
            continue;
        block_around(spacer, position);
        keys[kept++] = keys[i];
    }
    spacer->room -= kept;
    return kept;
}
