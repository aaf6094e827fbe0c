/* A network for one input shape: a few kinds of layer, each yielding one map of features.
 *
 * Any box of a map can be computed alone from the boxes that sf_needed() names, which is all that
 * tiling needs to know. src/reference defines each layer; other backends agree within a tolerance.
 */
#pragma once

#include "base/memory.h"
#include "ir/attention.h"
#include "ir/formula.h"
#include "ir/node.h"
#include "ir/tensor_layers.h"

/* Keeps the sums of coordinates, paddings and spans inside an int. */
enum { SF_MAX_LENGTH = 1 << 26, SF_MAX_LAYERS = 1 << 16, SF_MAX_OPERANDS = 4 };

/* A crop of an earlier layer's map, with all of its channels. */
typedef struct sf_operand {
    int layer;
    sf_bounds box;
} sf_operand;

typedef enum sf_layer_kind {
    SF_LOAD,              /* .load: the network's input */
    SF_STORE,             /* .store_scale: the network's output */
    SF_CONV,              /* .slide, .weights, .shuffle, and the bias in .map */
    SF_POOL,              /* .slide, .pool: a window on each channel alone; with weights, .map */
    SF_MEAN,              /* .moments: of each channel of each whole image */
    SF_FORMULA,           /* .formula, of operands that are repeated along their axes of length 1 */
    SF_JOIN,              /* the channels of one operand, then those of another */
    SF_GATHER,            /* .gather */
    SF_REARRANGE,         /* .rearrange: of one operand, or of constants */
    SF_LAYER_NORM,        /* .norm */
    SF_WINDOW_ATTENTION,  /* .attention */
    SF_CHANNEL_ATTENTION, /* .attention */
    SF_REDUCE_AXIS,       /* .reduction */
    SF_MATMUL,            /* of two operands; tensor_layers.h has it and its neighbours */
    SF_GRID_SAMPLE,       /* .grid */
    SF_CASCADE,           /* .cascade: only a tiling makes these, for a backend that asks */
    SF_LAYER_KINDS,
} sf_layer_kind;

enum { SF_LOADED_CHANNELS = 4 }; /* the most that a convolution loads for itself */

/* Repeats each pixel `enlarge` times, extends the edges by `pad`, and gives x * scale + offset.
 * With more channels than offsets, these are all alike. */
typedef struct sf_load_spec {
    int enlarge, pad[SF_AXES];
    float scale, offsets[SF_LOADED_CHANNELS];
    int input; /* among those of the network's node */
} sf_load_spec;

/* Tap t of output i reads input i * stride + t * dilation - pad, or nothing outside the operand. */
typedef struct sf_slide {
    int taps, stride, dilation, pad;
} sf_slide;

/* A view of a model's numbers as [output][input of its group][row][column]. */
typedef struct sf_weights {
    const float *data; /* NULL: output o is input o */
    int64_t strides[SF_AXES];
    int outputs, groups;
    uint64_t digest; /* of the data and the view */

    /* A transposed convolution's own taps and dilation, which .slide deals out to the phases. */
    bool transposed;
    int taps[SF_AXES], dilation[SF_AXES];
} sf_weights;

/* A convolution computes factor[SF_Y] x factor[SF_X] phases of each channel, which interleave, and
 * then drops the first `crop` rows and columns. */
typedef struct sf_shuffle {
    int factor[SF_AXES], crop[SF_AXES];
    int phase_step, channel_step; /* among the outputs of the weights */
} sf_shuffle;

/* x * scale + offset. The arrays have an entry for each channel, or in a convolution for each
 * output of its weights. NULL means no change. */
typedef struct sf_map {
    const float *scale, *offset;
} sf_map;

typedef enum sf_pooling { SF_LARGEST, SF_AVERAGE, SF_WEIGHTED /* by .weights */ } sf_pooling;

typedef struct sf_pool_spec {
    sf_pooling kind;
    int counted[SF_AXES][2]; /* an average divides by the taps that lie in this range */
} sf_pool_spec;

/* A weighted sum over a span of each axis. An axis without spans stays as it is, and an empty span
 * gives `fill`. Spans may come in any order. */
typedef struct sf_gather {
    sf_axis axes[SF_AXES];
    float fill;
    bool transposes; /* the output's rows come from the operand's columns, and the reverse */
} sf_gather;

enum { SF_LONGEST_CASCADE = 6 };

/* Convolutions without strides or dilations, each of all that the one before it yields. The layer
 * has the input of the first, the taps of all together, and the rest of the last. */
typedef struct sf_cascade {
    const struct sf_layer *links;
    int count;
} sf_cascade;

typedef struct sf_layer {
    sf_layer_kind kind;
    const char *name;
    int size[SF_AXES];
    int operand_count;
    sf_operand in[SF_MAX_OPERANDS];

    sf_slide slide[SF_AXES];
    sf_weights weights;
    sf_shuffle shuffle;
    sf_map map;
    sf_formula formula;
    union {
        sf_pool_spec pool;
        sf_gather gather;
        sf_rearrange rearrange;
        sf_layer_norm norm;
        sf_attention attention;
        sf_axis_reduction reduction;
        sf_grid_sample grid;
        sf_group_moments moments;
        sf_cascade cascade;
    };

    /* Fusion gives a convolution the work of its neighbours: the load, the store, and a formula,
     * which a weighted pool may get too. The formula's operand 0 is the sum with its bias. Any
     * others have a pixel for each of the output, as in SF_FORMULA (`repeat` is 1); or there is
     * one, with a pixel for each position of the sums (`repeat` is both factors of the shuffle). */
    bool loads, stores;
    sf_load_spec load;
    int repeat;
    float store_scale;

    /* Only a tiling sets this, for a backend that asks. The last operand then has a factor for each
     * channel of each image of the convolution's input, and is no part of the formula. */
    bool is_gated;
} sf_layer;

/* Where a picture cannot be cut exactly, overlapping tiles of it may each run as a picture. */
typedef struct sf_blending {
    int overlap;   /* the input pixels that neighbours share; 0 if the network must be exact */
    bool is_asked; /* so whatever does not fit whole is blended */

    /* If set, the input and the output are a grid of such tiles, and the layers are for one. */
    int cells[SF_AXES];
    double repetition; /* their area over the picture's */
} sf_blending;

typedef struct sf_network {
    sf_layer *layers; /* each reads only earlier ones, and the last stores */
    int count;
    bool prefers_half; /* unless the device's options give a precision */
    bool needs_single; /* whatever they give */
    int tile_side;     /* as asked for, in input pixels, or 0 */
    sf_blending blending;
} sf_network;

static inline int sf_cells_along(const sf_network *network, int axis) {
    return SF_MAX(network->blending.cells[axis], 1);
}

static inline int sf_cell_count(const sf_network *network) {
    return sf_cells_along(network, SF_Y) * sf_cells_along(network, SF_X);
}

/* Appends a layer, and makes `result` all of its map. Refuses a size that is out of range. */
sfumo_status sf_add_layer(sf_network *network, sf_heap *heap, const sf_layer *layer,
                          sf_operand *result);

/* How many operands read each layer, or NULL for want of memory. */
int *sf_count_readers(const sf_network *network, sf_heap *heap);

/* Drops the layers that the last does not depend on. */
sfumo_status sf_prune(sf_network *network, sf_heap *heap);

/* Merges layers into the convolutions beside them: loads too, if `loads`. Not for the reference. */
sfumo_status sf_fuse_layers(sf_network *network, sf_heap *heap, bool loads);

/* The box of an operand that `box` of a layer's map reads. It is never empty. */
sf_bounds sf_needed(const sf_layer *layer, int operand, const sf_bounds *box);

const char *sf_layer_kind_name(sf_layer_kind kind);
double sf_layer_flops(const sf_layer *layer, const int size[SF_AXES]);
bool sf_has_layer(const sf_network *network, sf_layer_kind kind);

static inline bool sf_is_transformer_layer(const sf_layer *layer) {
    return layer->kind >= SF_LAYER_NORM && layer->kind <= SF_CHANNEL_ATTENTION;
}

static inline int64_t sf_volume(const int size[SF_AXES]) {
    return (int64_t)size[SF_N] * size[SF_C] * size[SF_Y] * size[SF_X];
}

static inline sf_bounds sf_whole(const int size[SF_AXES]) {
    return (sf_bounds){.size = {size[SF_N], size[SF_C], size[SF_Y], size[SF_X]}};
}

/* The operand's axis that an axis of a gather's output comes from. */
static inline int sf_gathered_axis(const sf_gather *gather, int axis) {
    return gather->transposes && axis >= SF_Y ? SF_Y + SF_X - axis : axis;
}

/* The pixel of the network's input, of `length`, that a load puts at position `at`. */
static inline int sf_loaded_index(const sf_load_spec *load, int axis, int at, int length) {
    return (int)sf_clamp(at - load->pad[axis], 0, length * load->enlarge - 1) / load->enlarge;
}

/* ---- Convolutions ---- */

static inline bool sf_has_sums(const sf_layer *layer) {
    return layer->kind == SF_CONV || (layer->kind == SF_POOL && layer->pool.kind == SF_WEIGHTED);
}

static inline int sf_phases(const sf_layer *conv) {
    return conv->shuffle.factor[SF_Y] * conv->shuffle.factor[SF_X];
}

static inline int sf_inputs(const sf_layer *layer) {
    return layer->in->box.size[SF_C];
}

static inline int sf_taps(const sf_layer *layer) {
    return layer->slide[SF_Y].taps * layer->slide[SF_X].taps;
}

/* How many inputs lie from the first tap to the last. */
static inline int sf_extent(const sf_slide *slide) {
    return (slide->taps - 1) * slide->dilation + 1;
}

/* The least pitch that puts each phase on planes of its own, where it goes to features. */
static inline int sf_pitch(const sf_layer *conv, int multiple) {
    return (int)sf_round_up(conv->size[SF_C], conv->stores ? 1 : multiple);
}

/* Backends number a convolution's sums phase * pitch + channel, with a pitch of their choice. A sum
 * beyond the phases or the channels, an input beyond the inputs and a tap beyond the taps give 0.
 */
float sf_weight(const sf_layer *conv, int pitch, int sum, int input, int y, int x);
float sf_term_of_sum(const sf_layer *conv, const float *terms, int pitch, int sum);

/* Of everything that those two give, for the bias and for the terms of the formula. */
uint64_t sf_conv_digest(const sf_layer *conv, int pitch);

/* ---- Launching a layer ---- */

/* A box of a map in memory. Features lie in planes of a block of channels, and stride[SF_C] goes
 * from plane to plane; channels that only pad a block are finite. The network's input and output
 * have a stride for each channel. Strides are in bytes. */
typedef struct sf_patch {
    void *data;
    int64_t offset;
    sfumo_type type;
    int from[SF_AXES], size[SF_AXES]; /* for an operand, counted from its own corner */
    int64_t stride[SF_AXES];
} sf_patch;

enum { SF_MEAN_BYTES = 128 }; /* for a mean's running sums, for each padded channel of each image */

/* Operands hold just what sf_needed() names, so all that lies outside them is padding.
 * A mean may get its image in parts, the first from the corner; its sums last in in[1]. */
typedef struct sf_layer_launch {
    sf_patch in[SF_MAX_OPERANDS], out;
    sfumo_tensor scratch;
    double *seconds; /* as in sf_launch */
} sf_layer_launch;

/* The address of a host patch's element or plane, counted from the patch's corner. */
static inline char *sf_patch_at(const sf_patch *patch, int n, int plane, int y, int x) {
    return (char *)patch->data + patch->offset + n * patch->stride[SF_N] +
           plane * patch->stride[SF_C] + y * patch->stride[SF_Y] + x * patch->stride[SF_X];
}

/* The positions at which a convolution or a pool sums, along one axis of a launch. */
typedef struct sf_sweep {
    int count;
    int first_input;  /* of the first position's first tap, from the corner of in[0] */
    int first_output; /* of its first phase, from the corner of `out` */
} sf_sweep;

sf_sweep sf_sweep_along(const sf_layer *layer, const sf_layer_launch *launch, int axis);

/* The position of element `index` of a map. */
void sf_unravel(int64_t index, const int size[SF_AXES], int at[SF_AXES]);
