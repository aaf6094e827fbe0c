/* One band of a lookup, or of a mask from bytes. */
#include <math.h>

#include "cpu/block.h"
#include "cpu/counts.h"
#include "ir/reduce.h"

enum { BYTE_LEVELS = UINT8_MAX + 1, LONG_BLOCK = 4 * BLOCK };

typedef struct entries {
    const char *first;
    int64_t step, column;
    int columns; /* 1 if all the channels share one */
} entries;

SF_INLINE void look_up_each(size_t in_size, size_t size, unsigned flip, char *restrict out,
                            const char *in, entries table, int count) {
    for (int c = 0; c < table.columns; c++, table.first += table.column) {
#pragma GCC unroll 4
        for (ptrdiff_t x = c; x < count; x += table.columns) {
            uint16_t bits = 0;
            memcpy(&bits, in + x * in_size, in_size);
            memcpy(out + x * size, table.first + (bits ^ flip) * table.step, size);
        }
    }
}

SF_INLINE void look_up_from(size_t in_size, unsigned flip, int size, char *out, const char *in,
                            entries table, int count) {
    switch (size) {
    case 1: look_up_each(in_size, 1, flip, out, in, table, count); break;
    case 2: look_up_each(in_size, 2, flip, out, in, table, count); break;
    case 4: look_up_each(in_size, 4, flip, out, in, table, count); break;
    default: look_up_each(in_size, 8, flip, out, in, table, count);
    }
}

static void look_up_plainly(const sf_band *band, const sfumo_tensor *given) {
    const sfumo_type type = band->link->ring_type;
    const int size = band->link->size, total = samples_out(band);
    const entries table = {sf_origin(given), given->strides[0], sf_column_step(given),
                           sf_column_step(given) ? band->link->channels : 1};
    const int length = LONG_BLOCK / table.columns * table.columns;
    const bool is_on_bytes = type == SFUMO_U8 && size == 1 && table.columns == 1;
    uint8_t packed[BYTE_LEVELS];
    for (int level = 0; is_on_bytes && table.step != 1 && level < BYTE_LEVELS; level++)
        packed[level] = (uint8_t)table.first[level * table.step];
    for (int r = 0; r < band->rows; r++) {
        for (int x = 0; x < total; x += length) {
            block block;
            set_exact_block(band, &block, x, SF_MIN(length, total - x));
            const char *in = (const char *)band->input[r] + (ptrdiff_t)x * sf_size_of(type);
            void *out = sf_row(block.results, r);
            if (is_on_bytes)
                band->kernels->lookup->look_up_bytes(
                    out, (const uint8_t *)in,
                    table.step == 1 ? (const uint8_t *)table.first : packed, block.count);
            else if (type == SFUMO_U8)
                look_up_from(1, 0, size, out, in, table, block.count);
            else
                look_up_from(2, (unsigned)sf_key_of(type, 0), size, out, in, table, block.count);
            emit(band, &block, r);
        }
    }
}

/* The first pixel after `x` that lies in another cell, or `end`. */
static int end_of_cell(const sf_tiles *tiles, int x, int end) {
    int cell = sf_tiles_around(tiles, x).cell;
    int next =
        (int)sf_clamp((int64_t)((cell + 1.5) / tiles->reciprocal) - tiles->origin, x + 1, end);
    while (sf_tiles_around(tiles, next - 1).cell > cell)
        next--;
    while (next < end && sf_tiles_around(tiles, next).cell == cell)
        next++;
    return next;
}

/* Takes the rows from `r` on that lie between the same tiles, and returns how many. */
static int blend_rows(const sf_band *band, const sfumo_tensor *table, int r, sf_rows out) {
    const sf_lookup *lookup = band->link->node->lookup;
    const int y = band->y + r, first = band->columns->first, end = first + band->columns->count;
    const sf_between down = sf_tiles_around(&lookup->down, y);
    sf_cell cell = {.reciprocal = lookup->across.reciprocal,
                    .rows = end_of_cell(&lookup->down, y, band->y + band->rows) - y};
    for (int i = 0; i < cell.rows; i++)
        cell.down[i] = sf_tiles_around(&lookup->down, y + i).weight;
    sf_rows in = {(char *)band->input[r]};
    in.stride = cell.rows > 1 ? (const char *)band->input[r + 1] - in.data : 0;
    for (int x = first, count; x < end; x += count) {
        sf_between across = sf_tiles_around(&lookup->across, x);
        count = end_of_cell(&lookup->across, x, end) - x;
        cell.x = x + lookup->across.origin;
        cell.left = across.cell;
        for (int i = 0; i < 4; i++) {
            int tile = (i / 2 ? down.second : down.first) * lookup->across.count +
                       (i % 2 ? across.second : across.first);
            cell.tables[i] = sf_sample_at(table, 0, tile, 0);
        }
        band->kernels->lookup->blend_tiles(table->type, out, in, &cell, count);
        in.data += (ptrdiff_t)count * band->link->size;
        out.data += (ptrdiff_t)count * band->link->size;
    }
    return cell.rows;
}

void sf_look_up(const sf_band *band) {
    const sf_lookup *lookup = band->link->node->lookup;
    const sfumo_tensor *table =
        lookup->table.data ? &lookup->table : &band->picture[band->link->ports[1]];
    if (!lookup->across.count) {
        look_up_plainly(band, table);
        return;
    }
    block whole;
    set_block(band, &whole, 0, samples_out(band));
    for (int r = 0; r < band->rows;)
        r += blend_rows(band, table, r, sf_rows_from(whole.results, r));
    for (int r = 0; r < band->rows; r++)
        emit(band, &whole, r);
}

/* This is as quick as a copy, which the machine for expressions is not. */
void sf_mask_bytes(const sf_band *band) {
    const sf_link *link = band->link;
    const sf_shortcut mask = link->node->expression.shortcut;
    const sfumo_tensor *given = link->node->input_count > 1 ? &band->picture[link->ports[1]] : NULL;
    const float level = given ? (float)sf_load(given->type, sf_origin(given)) : mask.level;
    const uint8_t low = isnan(level) ? 0 : mask.below, high = level < UINT8_MAX ? mask.above : low;
    const uint8_t first = level >= 0 && level < UINT8_MAX ? (uint8_t)((int)level + 1) : 0;
    const ptrdiff_t count = samples_out(band);
    const bool joins = band->out.stride == count && band->sources->stride == count;
    for (int r = 0; r < (joins ? 1 : band->rows); r++) {
        sf_rows out = {sf_row(band->out, r), .past_cache = band->sink == SF_PAST_CACHE};
        band->kernels->lookup->mask_bytes(out, sf_row(*band->sources, r), first, low, high,
                                          joins ? count * band->rows : count);
    }
    if (link->sources->link >= 0)
        prefetch(band->prefetch, (int)count * band->rows);
}
