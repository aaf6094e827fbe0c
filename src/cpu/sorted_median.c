/* Large medians of wide samples. The samples under a stretch of a band are sorted once. A window is
 * then a set of places in that order, of which two columns change at each step, and the median is
 * found by walking from the last one. */
#include "cpu/block.h"

enum { SHORTEST_STRETCH = 64, DIGITS = 256 };

#define EACH_BYTE UINT64_C(0x0101010101010101)

typedef struct tile {
    int rows, count, numbers; /* the last two: of its samples, and of those that are not NaN */
    uint64_t *sorted, *spare; /* a key, above the sample's index, which counts down each column */
    uint32_t *places;         /* in `sorted`, by index */
    uint8_t *present;         /* for each place, whether the window holds it */
} tile;

typedef struct window {
    uint32_t pivot; /* a place near the median, and a multiple of 8 */
    int below, numbers;
} window;

static int stretch_of(const sf_node *node) {
    return SF_MAX(3 * node->window.width, SHORTEST_STRETCH);
}

static int64_t most_samples(const sf_node *node) {
    int side = node->window.width;
    return sf_round_up((int64_t)(stretch_of(node) + side - 1) * (side + SF_BAND - 1), 8);
}

int64_t sf_sorted_median_bytes(const sf_node *node) {
    return most_samples(node) * (int64_t)(2 * sizeof(uint64_t) + sizeof(uint32_t) + 1);
}

/* Unsigned, in the samples' order, with NaNs last. */
static uint32_t key_of(sfumo_type type, const char *sample) {
    if (type != SFUMO_F32) {
        uint16_t word;
        memcpy(&word, sample, sizeof word);
        return type == SFUMO_S16 ? word ^ 0x8000u : word;
    }
    uint32_t bits;
    memcpy(&bits, sample, sizeof bits);
    return bits << 1 > 0xff000000 ? UINT32_MAX : bits ^ (-(bits >> 31) | 0x80000000);
}

/* By each byte in which the keys differ, from the lowest. */
static void sort(tile *tile, uint32_t differing) {
    for (int shift = 32; differing; shift += 8, differing >>= 8) {
        if (!(differing % DIGITS))
            continue;
        uint64_t *from = tile->sorted, *to = tile->spare;
        uint32_t starts[DIGITS] = {0};
        const int count = tile->count;
        for (int i = 0; i < count; i++)
            starts[(from[i] >> shift) % DIGITS]++;
        for (uint32_t digit = 0, total = 0; digit < DIGITS; digit++)
            starts[digit] = (total += starts[digit]) - starts[digit];
        for (int i = 0; i < count; i++)
            to[starts[(from[i] >> shift) % DIGITS]++] = from[i];
        tile->sorted = to, tile->spare = from;
    }
}

/* Takes so many columns of one channel, from `at` bytes into the rows. */
static void fill(tile *tile, const sf_band *band, ptrdiff_t at, int columns) {
    const sfumo_type type = band->link->type;
    const ptrdiff_t pixel = (ptrdiff_t)band->link->channels * band->link->size;
    const int rows = tile->rows;
    uint32_t in_any = 0, in_all = UINT32_MAX;
    for (int row = 0; row < rows; row++) {
        const char *sample = (const char *)band->input[row] + at;
        for (int index = row; index < columns * rows; index += rows, sample += pixel) {
            uint32_t key = key_of(type, sample);
            in_any |= key, in_all &= key;
            tile->sorted[index] = (uint64_t)key << 32 | (uint32_t)index;
        }
    }
    tile->numbers = tile->count = columns * rows;
    sort(tile, in_any ^ in_all);
    for (int place = 0, count = tile->count; place < count; place++)
        tile->places[(uint32_t)tile->sorted[place]] = (uint32_t)place;
    while (tile->numbers && tile->sorted[tile->numbers - 1] >> 32 == UINT32_MAX)
        tile->numbers--;
}

/* A column of `side` samples from `index` enters the window, or leaves it. */
SF_INLINE void mark(const tile *tile, window *window, int index, int side, bool enters) {
    const uint32_t *places = tile->places + index, end = (uint32_t)tile->numbers;
    uint8_t *present = tile->present;
    int below = 0, numbers = side;
    for (int j = 0; j < side; j++) {
        uint32_t place = places[j];
        present[place] = enters;
        below += place < window->pivot;
    }
    for (int j = 0; j < side && tile->numbers < tile->count; j++)
        numbers -= places[j] >= end;
    window->below += enters ? below : -below;
    window->numbers += enters ? numbers : -numbers;
}

/* For each of eight places, how many of them are present up to there. */
static uint64_t totals_at(const tile *tile, uint32_t place) {
    uint64_t eight;
    memcpy(&eight, tile->present + place, sizeof eight);
    return eight * EACH_BYTE;
}

/* Returns the median's index. */
static uint32_t find(const tile *tile, window *window) {
    const int rank = SF_MAX(window->numbers - 1, 0) / 2;
    while (window->below > rank)
        window->below -= (int)(totals_at(tile, window->pivot -= 8) >> 56);
    uint64_t totals;
    for (; window->below + (int)((totals = totals_at(tile, window->pivot)) >> 56) <= rank;
         window->pivot += 8)
        window->below += (int)(totals >> 56);
    uint64_t beyond = totals + EACH_BYTE * (uint64_t)(0x7f - (rank - window->below));
    int byte = __builtin_ctzll(beyond & EACH_BYTE << 7) / 8;
    return (uint32_t)tile->sorted[window->pivot + (uint32_t)byte];
}

/* Row `r` of the tile's results, for which `at` is as in fill(). */
static void slide(tile tile, const sf_band *band, char *out, ptrdiff_t at, int r, int pixels) {
    const int side = band->link->node->window.width, size = band->link->size;
    const ptrdiff_t pixel = (ptrdiff_t)band->link->channels * size;
    window window = {0};
    memset(tile.present, 0, (size_t)sf_round_up(tile.count, 8));
    for (int x = 0; x < side - 1; x++)
        mark(&tile, &window, x * tile.rows + r, side, true);
    for (int x = 0; x < pixels; x++, out += pixel) {
        mark(&tile, &window, (x + side - 1) * tile.rows + r, side, true);
        uint32_t index = find(&tile, &window), rows = (uint32_t)tile.rows;
        const char *median = (const char *)band->input[index % rows] + at + index / rows * pixel;
        if (size == sizeof(float))
            memcpy(out + at, median, sizeof(float));
        else
            memcpy(out + at, median, sizeof(uint16_t));
        mark(&tile, &window, x * tile.rows + r, side, false);
    }
}

void sf_sorted_medians(const sf_band *band) {
    const sf_link *link = band->link;
    const int side = link->node->window.width, stretch = stretch_of(link->node);
    const int64_t most = most_samples(link->node);
    tile tile = {band->rows + side - 1, .sorted = (uint64_t *)band->line.data};
    tile.spare = tile.sorted + most;
    tile.places = (uint32_t *)(tile.spare + most);
    tile.present = (uint8_t *)(tile.places + most);
    block whole;
    set_exact_block(band, &whole, 0, samples_out(band));
    for (int x = 0; x < band->columns->count; x += stretch) {
        int pixels = SF_MIN(stretch, band->columns->count - x);
        for (int c = 0; c < link->channels; c++) {
            ptrdiff_t at = ((ptrdiff_t)x * link->channels + c) * link->size;
            fill(&tile, band, at, pixels + side - 1);
            for (int r = 0; r < band->rows; r++)
                slide(tile, band, sf_row(whole.results, r), at, r, pixels);
        }
    }
    for (int r = 0; r < band->rows; r++)
        emit(band, &whole, r);
}
