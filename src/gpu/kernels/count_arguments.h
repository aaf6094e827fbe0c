/* The arguments of reductions and lookups, as in arguments.h. */
#ifndef SF_COUNT_ARGUMENTS_H
#define SF_COUNT_ARGUMENTS_H

#define SF_PIECE_BYTES 16 /* of each channel: what a thread reads at once */

/* A unit is what one row of blocks reduces: a tile of an item, and of many channels only one. */
typedef struct sf_reduce_arguments {
    sf_block first_block;
    sf_view in, out;
    int64_t scratch;
    uint64_t no_data;
    int channels, bands; /* that are reduced, and the units of a tile */
    int tiles, across, tile_width, tile_height;
    int pieces;      /* in a tile's row, at the most */
    int parts, span; /* the blocks of a unit, and the pieces of each */
    int bins;
    unsigned clip;
    float bins_in_a_unit;
} sf_reduce_arguments;

typedef struct sf_lookup_arguments {
    sf_block first_block;
    sf_view in, out, table; /* the last has levels for rows; with tiles, for pixels */
    int strips, channels;
    int counts[2], origins[2]; /* as in sf_tiles: down, then across */
    float reciprocals[2];
} sf_lookup_arguments;

#endif
