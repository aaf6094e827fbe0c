#include "stages/tile_row.h"

#include <math.h>

#include "models/lower/rules.h"

/* The part of an overlap over which one tile fades into the next. Their outermost pixels, which err
 * the most, get no weight. */
#define FADING 0.75

static int64_t start_of(const sf_tile_row *row, int64_t tile) {
    int64_t periods = (row->length - row->side) / row->period;
    return tile ? (tile * periods + (row->count - 1) / 2) / (row->count - 1) * row->period : 0;
}

/* The tiles are `step` apart, or some of them a period more. */
sf_tile_row sf_divide_into_tiles(int64_t length, int most, int overlap, int period) {
    sf_tile_row row = {length, length, 1, period <= (most - overlap) / 3 ? period : 1};
    while (row.side > most) {
        int64_t gaps = row.count++, step = (length - overlap) / row.count / row.period * row.period;
        int64_t span = SF_MAX(gaps * step, /* from the first tile's start to the last one's */
                              (length - overlap - step - row.period) / row.period * row.period);
        row.side = length - span;
    }
    return row;
}

/* Where a tile and the next have equal weights. */
static double border_after(const sf_tile_row *row, int tile) {
    return (double)(start_of(row, tile) + row->side + start_of(row, tile + 1)) / 2;
}

/* The weight of the tile after `tile` at a place. Fades never meet, so two tiles serve any place.
 */
static float fade_at(const sf_tile_row *row, int tile, double at) {
    double border = border_after(row, tile),
           width = FADING * (double)(start_of(row, tile) + row->side - start_of(row, tile + 1));
    if (tile)
        width = fmin(width, border - border_after(row, tile - 1));
    if (tile + 2 < row->count)
        width = fmin(width, border_after(row, tile + 1) - border);
    double t = fmin(fmax((at - border) / width + 0.5, 0), 1);
    return (float)(t * t * (3 - 2 * t));
}

static void pick(const sf_table *table, int64_t at, int64_t index, float weight) {
    table->spans[at] = (sf_span){(int32_t)index, 1};
    table->weights[at] = weight;
}

sfumo_status sf_net_lay_out_tiles(sf_net_builder *builder, int axis, const sf_tile_row *row,
                                  int64_t margin, sf_net_tensor *x) {
    sf_layer layer = {SF_GATHER};
    sf_table table;
    int64_t length = x->shape[axis];
    x->shape[axis] = row->count * row->side;
    SF_TRY(sf_new_table(builder, x->shape[axis], 1, &table, &layer.gather.axes[axis]));
    for (int64_t at = 0; at < x->shape[axis]; at++)
        pick(&table, at, sf_mod(start_of(row, at / row->side) + at % row->side - margin, length),
             1);
    return sf_emit_layer(builder, &layer, sf_nchw, x);
}

/* A tile without weight is not read: its neighbour's pixel stands in. */
sfumo_status sf_net_blend_tiles(sf_net_builder *builder, int axis, const sf_tile_row *row,
                                double gain, sf_net_tensor *x) {
    if (row->count == 1)
        return SFUMO_OK;
    const int64_t cell = x->shape[axis] / row->count;
    x->shape[axis] = llround((double)start_of(row, row->count - 1) * gain) + cell;
    sf_layer layers[2] = {{SF_GATHER}, {SF_GATHER}};
    sf_table tables[2];
    for (int k = 0; k < 2; k++)
        SF_TRY(sf_new_table(builder, x->shape[axis], 1, &tables[k], &layers[k].gather.axes[axis]));
    for (int at = 0, tile = 0; at < x->shape[axis]; at++) {
        double place = (at + 0.5) / gain;
        float fade = 0;
        while (tile + 1 < row->count && (fade = fade_at(row, tile, place)) == 1)
            tile++, fade = 0;
        for (int k = 0; k < 2; k++) {
            int from = tile + (k && fade > 0);
            int64_t within = at - llround((double)start_of(row, from) * gain);
            pick(&tables[k], at, from * cell + sf_clamp(within, 0, cell - 1), k ? fade : 1 - fade);
        }
    }
    sf_net_tensor later = *x;
    SF_TRY(sf_emit_layer(builder, &layers[0], sf_nchw, x));
    SF_TRY(sf_emit_layer(builder, &layers[1], sf_nchw, &later));
    return sf_net_combination(builder, SF_ADD, x, later);
}
