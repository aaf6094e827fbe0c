/* What the kernels of a labelling get. Like arguments.h, it is C as well. */
#ifndef SF_LABEL_ARGUMENTS_H
#define SF_LABEL_ARGUMENTS_H

#define SF_RUNS_A_WORD 16   /* the most that 32 pixels have */
#define SF_TILE_WORDS 8     /* across a tile, which has a thread for each word */
#define SF_MOST_SHARES 1024 /* of a picture's words, for numbering its components */
#define SF_LABEL_REPEAT 4   /* rows or stores, for a thread of the kernels that take several */

typedef struct sf_label_arguments {
    sf_block first_block;
    sf_view in, other, limits, out; /* `other` is dy */

    /* In the scratch buffer: a long for each item's count, and each item's arrays. */
    int64_t counts, arrays, item_bytes;

    int across, words;      /* of bits: in a row, and in a picture */
    int shares, share_bits; /* a share has 2^share_bits words */
    int joins_corners, has_seeds;
    int capacity;   /* of the table, or 0 */
    int blocks;     /* across the grid */
    int rows;       /* that a thread thins */
    int is_aligned; /* the input's pixels are packed, and its rows are whole, aligned words */
    int reads_limits, low, high, unused;
} sf_label_arguments;

#endif
