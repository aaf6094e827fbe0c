/* Equal tiles that overlap along one axis of a picture, and the layers that part and blend them. */
#pragma once

#include "models/lower/builder.h"

/* The first and the last tile lie at the ends. */
typedef struct sf_tile_row {
    int64_t length, side;
    int count, period;
} sf_tile_row;

/* The fewest tiles of at most `most` pixels, which is twice the overlap or more. They start at
 * multiples of the period, if they are large beside it. */
sf_tile_row sf_divide_into_tiles(int64_t length, int most, int overlap, int period);

/* Puts the tiles side by side. The row starts `margin` before `x`, which wraps. */
sfumo_status sf_net_lay_out_tiles(sf_net_builder *builder, int axis, const sf_tile_row *row,
                                  int64_t margin, sf_net_tensor *x);

/* The reverse, for tiles that have been enlarged `gain` times. */
sfumo_status sf_net_blend_tiles(sf_net_builder *builder, int axis, const sf_tile_row *row,
                                double gain, sf_net_tensor *x);
