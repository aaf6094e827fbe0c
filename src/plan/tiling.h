/* A network prepared for a device, and cut into tiles that fit its memory.
 *
 * The last pass computes the output tile by tile, each from just the boxes that it depends on. If
 * images are cut, a pass for each mean comes first, in which the tiles are of that mean's operand.
 */
#pragma once

#include "run/device.h"

/* The buffer that holds a layer's map: its own, or that of a join that it is a part of. */
typedef struct sf_home {
    int layer, channel;
    bool is_idle; /* a join whose operands are in place, which launches nothing */
} sf_home;

/* A layer's buffer during one pass. */
typedef struct sf_buffer {
    int size[SF_AXES]; /* the largest box of any tile; all 0 if the pass does not use the layer */
    int64_t offset;
    int first_writer, last_reader;
} sf_buffer;

typedef struct sf_pass {
    int target;
    int side[SF_AXES], cuts[SF_AXES]; /* of a tile, and how many there are along each axis */
    sf_buffer *buffers;
} sf_pass;

struct sf_tiling {
    sf_network network;
    sf_step *steps; /* one for each layer */
    sf_home *homes; /* likewise */
    sfumo_type type;
    int block, multiple; /* channels in a plane, and what channel counts are padded to */
    int input_size[SF_AXES];

    /* If set, only these boxes of the output are computed. */
    const sf_bounds *windows;
    int window_count;

    sf_pass *passes; /* one for each mean and one for the output; those before `first_pass` idle */
    int pass_count, first_pass;
    int64_t sums_offset, scratch_offset, bytes;

    /* For the current tile, of each layer and of its buffer. The device's lock guards them. */
    sf_bounds *boxes, *held;
};

/* Fuses and prepares the layers of `step`, a network. */
sfumo_status sf_prepare_network(sfumo_device *device, sf_step *step, sf_heap *heap);

/* Sets the homes. If it `shares`, it rewrites the network so that few channels have to move; an
 * operand may then be a run of a map's channels. */
sfumo_status sf_find_homes(sf_tiling *tiling, bool shares, sf_heap *heap);

/* A join that ends after its first operand. */
sf_layer sf_copying_layer(const char *name, sf_operand operand);

/* Chooses tiles within `most` bytes, or the smallest. Tiles exceed `preferred` bytes only where
 * that spares much repeated work. Sets tiling->bytes. */
sfumo_status sf_cut_tiles(sf_tiling *tiling, int64_t preferred, int64_t most);

int64_t sf_tile_count(const sf_tiling *tiling, const sf_pass *pass);
sf_bounds sf_tile_at(const sf_tiling *tiling, const sf_pass *pass, int64_t index);

/* Sets tiling->boxes for a tile. A layer that need not run gets an empty one. */
void sf_find_boxes(const sf_tiling *tiling, const sf_pass *pass, const sf_bounds *tile);

/* The box of an operand that a layer reads for that tile. */
sf_bounds sf_operand_box(const sf_tiling *tiling, const sf_pass *pass, const sf_bounds *tile,
                         int layer, int operand);

/* Sets the strides of features with room for `size`, and returns their bytes. */
int64_t sf_lay_out_features(const sf_tiling *tiling, const int size[SF_AXES],
                            int64_t stride[SF_AXES]);

/* Runs every tile. `done` and `share` place it within the progress of the whole run. */
sfumo_status sf_run_network(sfumo_device *device, const sf_step *step, const sf_launch *launch,
                            const sfumo_run_options *options, double done, double share);
