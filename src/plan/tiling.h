/* A network prepared for a device, and cut into tiles that fit its memory.
 *
 * The last pass computes the output tile by tile, each from just the boxes that it depends on. If
 * images are cut, a pass for each mean comes first, in which the tiles are of that mean's operand.
 *
 * A tile of the full height may run in bands. Each layer then computes each of its rows once, as
 * late as its readers allow, and keeps those that they will read again.
 */
#pragma once

#include "plan/slots.h"
#include "run/device.h"

/* The buffer that holds a layer's map: its own, or that of a join that it is a part of. */
typedef struct sf_home {
    int layer, channel;
    bool is_idle; /* a join whose operands are in place, which launches nothing */
} sf_home;

/* A layer's buffer during one pass. */
typedef struct sf_buffer {
    int size[SF_AXES]; /* the largest box that it holds; all 0 if the pass does not use it */
    int64_t offset;
    int first_writer, last_reader;

    int kept_rows; /* of the layer's own map, at most, from one band to the next */
    int64_t kept_offset;
} sf_buffer;

typedef struct sf_pass {
    int target;
    int side[SF_AXES], cuts[SF_AXES]; /* of a tile, and how many there are along each axis */
    sf_buffer *buffers;
} sf_pass;

/* In a band, a layer computes its rows from `first` to before `end`. It has those from `kept` to
 * before `first` already. */
typedef struct sf_band_rows {
    int kept, first, end;
} sf_band_rows;

struct sf_tiling {
    sfumo_device *device;
    sf_heap *heap;
    sf_network network;
    sf_step *steps; /* one for each layer, and then `mover` */
    sf_home *homes; /* one for each layer */
    void *state;    /* what the backend keeps for all layers */
    sfumo_type type;
    bool in_bf16; /* products may round their factors to it; the features have room for f32 */
    int block, multiple; /* channels in a plane, and what channel counts are padded to */
    int input_size[SF_AXES];
    int period; /* tiles are multiples of it, in input pixels, to follow the grid of any windows */

    /* If set, only these boxes of the output are computed. */
    const sf_bounds *windows;
    int window_count;

    sf_pass *passes; /* one for each mean and one for the output; those before `first_pass` idle */
    int pass_count, first_pass;
    bool is_whole; /* each image runs at once */
    int64_t sums_offset, scratch_offset, bytes;
    double repetition; /* the arithmetic of all passes, over what the output needs */
    int blended_side;  /* if set, it cannot run: the plan should blend tiles of this side instead */

    int band_count, band_height; /* 0 without bands; the height is in input pixels */
    sf_band_rows *bands;         /* for each layer of each band */
    sf_step *mover;              /* copies images of `multiple` channels */

    /* For the current tile, of each layer and of its buffer. The device's lock guards them. */
    sf_bounds *boxes, *held;
};

/* ---- tiling.c ---- */

/* Fuses and prepares the layers of `step`, a network. */
sfumo_status sf_prepare_network(sfumo_device *device, sf_step *step, sf_heap *heap);
sfumo_status sf_prepare_mover(sf_tiling *tiling);

/* Sets the strides of features with room for `size`, and returns their bytes. */
int64_t sf_lay_out_features(const sf_tiling *tiling, const int size[SF_AXES],
                            int64_t stride[SF_AXES]);

/* ---- tiling_gaps.c ---- */

/* Widens the first operand of joins to a multiple of channels, where their readers can bear it. */
sfumo_status sf_leave_gaps(sf_network *network, int multiple, sf_heap *heap);

/* ---- tiling_homes.c ---- */

/* Sets the homes. If it `shares`, it rewrites the network so that few channels have to move; an
 * operand may then be a run of a map's channels. */
sfumo_status sf_find_homes(sf_tiling *tiling, bool shares, sf_heap *heap);

/* A join that ends after its first operand. */
sf_layer sf_copying_layer(const char *name, sf_operand operand);

/* ---- tiling_gates.c ---- */

/* Leaves products with a factor for each channel to their readers, where the backend can. */
sfumo_status sf_defer_gates(sf_tiling *tiling, sf_heap *heap);

/* ---- tiling_cascades.c ---- */

/* Merges the runs of convolutions that the backend asks for. The homes must be set. */
sfumo_status sf_form_cascades(sf_tiling *tiling, sf_heap *heap);

/* ---- tiling_boxes.c ---- */

static inline sf_pass *sf_last_pass(const sf_tiling *tiling) {
    return &tiling->passes[tiling->pass_count - 1];
}

/* Of the map that a pass cuts. */
const int *sf_tiled_size(const sf_tiling *tiling, const sf_pass *pass);

int64_t sf_tile_count(const sf_tiling *tiling, const sf_pass *pass);
sf_bounds sf_tile_at(const sf_tiling *tiling, const sf_pass *pass, int64_t index);
sf_bounds sf_tile_in_grid(const sf_tiling *tiling, const sf_pass *pass, const int at[SF_AXES]);

/* Sets tiling->boxes and tiling->held for a tile. A layer that need not run gets an empty box. */
void sf_find_boxes(const sf_tiling *tiling, const sf_pass *pass, const sf_bounds *tile);

/* The box of an operand that a layer reads, for `box` of its map in that tile. */
sf_bounds sf_operand_box(const sf_tiling *tiling, const sf_pass *pass, const sf_bounds *tile,
                         int layer, const sf_bounds *box, int operand);

/* ---- tiling_bands.c ---- */

/* Sets the rows that the last pass's buffers hold and keep, for bands of tiling->band_height, and
 * their count: 0 if there would be too many. `table` may be NULL, or has room for the count that an
 * earlier call has set. `moved` gets the rows that each layer moves in all. */
sfumo_status sf_schedule_bands(sf_tiling *tiling, sf_band_rows *table, int *band_count,
                               int64_t *moved);

/* Sets the row at which each buffer starts in a band, in tiling->held. */
void sf_enter_band(const sf_tiling *tiling, int band);

/* ---- tiling_layout.c ---- */

#define SF_TOO_LARGE (INT64_MAX / 4) /* bytes */

/* A way to cut a network, and what it would cost. */
typedef struct sf_cut {
    int cuts[SF_AXES]; /* of the input; each pass cuts its own map as often */
    int band_height;

    int band_count;
    int64_t bytes, kept_bytes; /* in all, and of those what bands keep */
    double flops;
    double effort; /* the flops, and as many as its writes and launches are worth */
} sf_cut;

/* Lays the tiling out for a cut, and sets its cost. Unless it `is_final`, it looks at a few tiles
 * only, and cannot run. */
sfumo_status sf_lay_out_cut(sf_tiling *tiling, sf_cut *cut, bool is_final);

/* ---- tiling_search.c ---- */

/* Chooses a cut within `most` bytes, or else the smallest that does not repeat most of its work.
 * It exceeds the bytes that the device prefers only where that spares much. Sets tiling->bytes,
 * or else tiling->blended_side. */
sfumo_status sf_cut_tiles(sf_tiling *tiling, int64_t most);

/* ---- run/run_network.c ---- */

/* Runs every tile. `done` and `share` place it within the progress of the whole run. */
sfumo_status sf_run_network(sfumo_device *device, const sf_step *step, const sf_launch *launch,
                            const sfumo_run_options *options, double done, double share);
