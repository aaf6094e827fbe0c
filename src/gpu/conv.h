/* How a kernel runs a convolution. The kernels' files explain these numbers, under the same names.
 */
#pragma once

#include "gpu/network.h"

enum { SF_CHUNK = 16 };           /* the inputs of one product on tensor cores */
enum { SF_WARPGROUP = 128 };      /* threads */
enum { SF_MAX_CONV_EXTENT = 31 }; /* of the taps of a kernel that works in tiles */

typedef enum sf_conv_method {
    SF_CONV_DEPTHWISE,
    SF_CONV_SPLIT,
    SF_CONV_TILED,
    SF_CONV_MATRIX, /* Vulkan's */
    SF_CONV_MMA,    /* this and those after it are for NVIDIA's tensor cores */
    SF_CONV_WGMMA,
    SF_CONV_ROWS,
} sf_conv_method;

typedef struct sf_conv_design {
    const sf_layer *layer;
    sf_conv_method method;
    int pitch, sums, outputs; /* all the sums, padded to whole groups of `outputs` */
    int inputs;               /* padded as the kernel takes them */

    /* On tensor cores, a group of `bundle` sums may hold whole groups of the layer. Each then reads
     * just its own `own_inputs`. Otherwise these are 0, and all the inputs. */
    int bundle, own_inputs;

    int threads, dynamic_bytes;
    int width, height; /* of a tile */
    int rows, split, held, unrolled_columns, stack, fetched;

    bool is_packed; /* an SF_CONV_TILED that multiplies pairs of f16 */
    int depth;      /* only of SF_CONV_MATRIX */

    /* Only of SF_CONV_WGMMA. */
    int crews, stages, stage_chunks, batch_rows, fetched_early;
    bool streams;

    /* Only of SF_CONV_ROWS, where `stages` are the slots of its ring. The designs of a cascade's
     * earlier links lie before this one in an array, and the last speaks for the kernel. */
    int earlier_count, strips, registers;
    bool is_inner, lags;
} sf_conv_design;

/* conv_design.c */
sf_conv_design sf_design_conv(const sf_gpu *gpu, const sf_step *step);

/* Whether a layer has too many taps for a kernel to spell them all out. */
bool sf_has_many_taps(const sf_layer *layer);

/* A layer in which each position reads one pixel, beside that of the last. */
bool sf_is_pointwise(const sf_layer *layer);

/* On tensor cores, a run of sums is one pixel of the network's output where that costs nothing. */
static inline bool sf_stores_pixels(const sf_layer *layer, sf_conv_method method) {
    return method >= SF_CONV_MMA && layer->stores && layer->size[SF_C] <= 4 &&
           sf_phases(layer) <= 4;
}

static inline int sf_pitch_in(const sf_layer *layer, sf_conv_method method, int multiple) {
    return sf_stores_pixels(layer, method) ? 4 : sf_pitch(layer, multiple);
}

/* Sets the width and height of a tile of `area` positions. A pointwise layer may get another width
 * than `usual`, up to `widest`, that suits its map better. */
void sf_shape_tile(sf_conv_design *design, int area, int usual, int widest);
int64_t sf_patch_span(const sf_conv_design *design, int axis);

/* The size of equal groups of at most `most` sums, or of a bundle. */
int sf_share_of_sums(const sf_conv_design *design, int most, int multiple);

/* How many pieces of a thread's results can have their operands in `registers`. */
int sf_fetched_pieces(const sf_conv_design *design, int registers);

/* conv_matrix.c. The last two are for one group of sums, from the `first`. */
bool sf_design_matrix(const sf_gpu *gpu, sf_conv_design *design);
void sf_define_matrix_conv(sf_recipe *recipe, const sf_gpu *gpu, const sf_conv_design *design);
int64_t sf_matrix_group_bytes(const sf_conv_design *design);
void sf_pack_matrices(const sf_conv_design *design, int first, uint16_t *to);

/* conv_wgmma.c */
bool sf_design_wgmma(const sf_gpu *gpu, sf_conv_design *design);
void sf_define_wgmma(sf_recipe *recipe, const sf_conv_design *design);
sfumo_status sf_launch_wgmma(sf_gpu *gpu, const sf_step *step, const sf_layer_launch *launch,
                             const sf_layer_arguments *arguments, void *const *buffers,
                             int64_t tasks);

/* Appends a statement that starts a wgmma of `pixels` and `weights` into `sums`. */
void sf_write_product(sf_text *text, int outputs, bool has_pixels_in_registers);

/* Describes features to the copy engine, which takes boxes of that size from them. */
sfumo_status sf_map_input(sf_gpu *gpu, const sf_patch *in, int width, int height, int planes,
                          void *map);

/* conv_rows.c */
bool sf_is_plain_3x3(const sf_layer *layer);

/* Designs each of `count` links, or declines. */
bool sf_design_rows(const sf_gpu *gpu, const sf_layer *layers, int count, sf_conv_design *links);
void sf_define_rows(sf_recipe *recipe, const sf_conv_design *last);
sfumo_status sf_launch_rows(sf_gpu *gpu, const sf_step *step, const sf_layer_launch *launch,
                            const sf_layer_arguments *arguments, void *const *buffers);

/* conv_weights.c. Gives the step its constant. */
sfumo_status sf_use_conv_weights(sf_gpu *gpu, sf_step *step, const sf_conv_design *design);

/* The bytes of one chunk's weights for one group, on tensor cores. */
int64_t sf_chunk_bytes(const sf_conv_design *design);

/* Those of all the weights of one group; and of the terms and all groups. The constants of a
 * cascade's last link come first, and those of the others follow in their order. */
int64_t sf_group_bytes(const sf_conv_design *design);
int64_t sf_constant_bytes(const sf_conv_design *design);

/* A thread on tensor cores ends with runs of this many neighbouring sums. */
static inline int sf_run_length(const sf_conv_design *design) {
    return design->is_inner ? 2 : design->outputs % 32 ? 4 : 8;
}
