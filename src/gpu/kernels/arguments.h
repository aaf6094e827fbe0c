/* The arguments of kernels, laid out alike in C, CUDA and OpenCL C. They stay within the 1024 bytes
 * that OpenCL guarantees. */
#ifndef SF_ARGUMENTS_H
#define SF_ARGUMENTS_H

/* A kernel's long has 64 bits. NVRTC's own is the host's, which on Windows has 32, and so does a
 * number that ends in L: write a cast instead. */
#ifdef __CUDACC_RTC__
#define long long long
#endif
#ifdef THREADS
#define int64_t long
#define uint64_t unsigned long
#endif

#define SF_INLINE_TAPS 128
#define SF_FUSED_CONVERTS 8 /* in one kernel */
#define SF_COPY_WORD 16
#define SF_MEAN_PARTS 32

/* The limits of walk.cl: channels; pixels to each side of a result; and the same for one stencil
 * that is dense, or that reads what another has made. */
#define SF_WALK_CHANNELS 4
#define SF_WALK_REACH 16
#define SF_WALK_NEAR 3

#define SF_KERNEL_PORTS 17
#define SF_PORT_NUMBERS 208

/* The words that a layer may set, to tell the host that its results are wrong. */
#define SF_OVERFLOW_ALARM 0
#define SF_NAN_ALARM 1
#define SF_ALARMS 2

/* A grid may take several launches. All arguments begin with where this one's part of it does. */
typedef struct sf_block {
    int x, y;
} sf_block;

/* A picture in a buffer. All in bytes. */
typedef struct sf_view {
    int64_t offset, row, pixel, sample; /* "channel" is a keyword on Intel's FPGAs */
    int64_t item;                       /* from one picture of a batch to the next */
    int width, height;
    int pitch; /* `row`, if pixels are packed and rows start on multiples of 16 bytes; else 0 */
    int unused;
} sf_view;

/* As sf_axis, with offsets in the constants. */
typedef struct sf_gpu_axis {
    int64_t spans, weights;
    int taps, unused;
} sf_gpu_axis;

/* As sf_patch. Arrays of four are by axis: images, channels, rows, columns. */
typedef struct sf_gpu_patch {
    int64_t offset, stride[4];
    int from[4], size[4];
} sf_gpu_patch;

/* One launch of a network's layer. */
typedef struct sf_gpu_layer {
    sf_gpu_patch in, others[3], out;               /* the others lie in the scratch buffer */
    int sizes[4][4];                               /* of the whole operands */
    int count[4], first_input[4], first_output[4]; /* a convolution's sweeps */
    int load_pad[4], planes, refuses_nan;
    float load_scale, load_offsets[4], store_scale;
    float numbers[24]; /* of the formula, by step */
    union {
        struct {
            int taps[4], stride[4], dilation[4], pad[4], counted[4][2];
        } pool;
        struct {
            int64_t spans[4], weights[4]; /* offsets in the constants */
            int taps[4];                  /* 0 for an axis that stays as it is */
            float fill;
        } gather;
        struct {
            int size[4], keeps_planes, border, groups; /* the size is of the whole result */
            float grid[2][4], epsilon;
        } tensor;
    } u;
} sf_gpu_layer;

typedef struct sf_layer_arguments {
    sf_block first_block;
    sf_gpu_layer layer;
} sf_layer_arguments;

/* A large window on bytes. */
typedef struct sf_byte_sums {
    int width, height;
    unsigned area, multiplier; /* see byte_mean() */
    int tile, rows;            /* what a block covers */
    int lead, span;            /* see running_box.cl */
} sf_byte_sums;

typedef struct sf_arguments {
    sf_block first_block;
    sf_view in, out;
    int64_t scratch;   /* its offset in its buffer */
    int items, strips; /* a batch's pictures, and the rows of blocks in each */
    int border, anchor_x, anchor_y;
    float outside;
    int rows_ahead, items_ahead; /* how far beyond itself a block prefetches */
    float converts[SF_FUSED_CONVERTS][2];
    union {
        struct {
            int64_t bias;
            int width, height;
            int first_tap; /* in the constants, for kernels that read their taps there */
            float delta, sharpen;
            float reciprocal; /* of a box's area */
            union {
                float real[SF_INLINE_TAPS];
                int whole[SF_INLINE_TAPS];
            } taps; /* a separable filter's column, then its row */
        } stencil;
        sf_byte_sums sums;
        struct {
            sf_gpu_axis x, y;
            int tile;
        } resample;
        struct {
            float reciprocal, close, geom;
            int enough;
        } susan;
        struct {
            float threshold, step;
        } fast;
        struct {
            int64_t from, to; /* offsets of the keys, from `scratch` */
            int margin, count, run;
            float quality;
        } peaks;
        struct {
            int64_t shape[8], from[8], to[8]; /* innermost first */
            int64_t total, row_bytes;
            int64_t begin,
                end; /* of all the source, from its offset; it may be read between its rows too */
            int rank, element;
        } copy;
    } u;
} sf_arguments;

/* An input or output of a kernel that has any number of them. As in sf_view. */
typedef struct sf_port {
    int64_t offset, row, pixel, sample, item;
    int is_aligned, unused; /* its pixels are packed, and each four can be moved in whole words */
} sf_port;

typedef struct sf_port_arguments {
    sf_block first_block;
    int width, height;
    int rows, strips;       /* in a row of blocks, and how many of those each picture has */
    int is_aligned, unused; /* all the pictures are */
    union {
        sf_port ports[SF_KERNEL_PORTS];
        unsigned numbers[SF_PORT_NUMBERS]; /* taps and constants, after the ports that are in use */
    } u;
} sf_port_arguments;

#endif
