/* What the host and the FPGA kernels agree on. Binaries outlive releases, so any change here, or in
 * what a kernel makes of its arguments, needs a new SF_FPGA_INTERFACE. */
#ifndef SF_FPGA_INTERFACE_H
#define SF_FPGA_INTERFACE_H

#define SF_FPGA_INTERFACE 1

#ifndef INT64_MAX /* in a kernel */
#define int64_t long
#endif

/* The fewest turns in a row, and so between a write to the line buffer and the read of it. */
#define SF_FPGA_MIN_TURNS 16

/* Every kernel takes four buffers (input, output, constants, scratch), then one struct. */
#define SF_FPGA_BUFFERS 4

#define SF_FPGA_MAX_CHANNELS 4
#define SF_FPGA_COPY_WORD 16 /* bytes */

/* The numbers of the types and borders. */
#define SF_FPGA_U8 1
#define SF_FPGA_U16 2
#define SF_FPGA_S16 3
#define SF_FPGA_F32 4
#define SF_FPGA_REFLECT 1
#define SF_FPGA_REPLICATE 2
#define SF_FPGA_WRAP 3
#define SF_FPGA_CONSTANT 4

/* What is fixed when the program is built. The kernel sfumo_describe reports it, and in every
 * version takes the same arguments and begins with `interface`. */
typedef struct sf_fpga_design {
    int interface;
    int kernels;  /* a bit for each sf_fpga_kernel */
    int pixels;   /* a clock */
    int channels; /* this and the rest are maxima */
    int bits;     /* of the integer kernels' samples: 8 or 16 */
    int width;    /* of a strip */
    int taps;     /* on each axis of a separable filter */
    int side;     /* of a dense filter */
    int radius;   /* of SUSAN */
} sf_fpga_design;

/* A picture in a buffer. Offset and strides are in bytes. */
typedef struct sf_fpga_view {
    int64_t offset, row, pixel, sample; /* "channel" is a keyword on Intel's FPGAs */
    int width, height;
    int is_packed; /* whether the pixels of a row are */
    int unused;
} sf_fpga_view;

/* One strip of a stencil. The kernel streams `rows` rows of `turns` words from sample (left, top),
 * which lies in the border. After `lead` words of a row, each gives a word of results. */
typedef struct sf_fpga_strip {
    sf_fpga_view in, out;
    int64_t bias, keys; /* `keys` is an offset in the scratch buffer */
    int left, top, turns, rows, lead;
    int first, end; /* the samples of each output row that this strip writes */
    int width, height, channels, border;
    int in_type, out_type;
    int outside;     /* the bits of the constant border */
    int shift, area; /* an integer sum is shifted, or divided by a box's area if that is not 0 */
    int radius, margin;
    float delta, reciprocal, geom; /* `reciprocal` is the area's, or SUSAN's */
    int unused;
} sf_fpga_strip;

/* Runs of `run` bytes, along eight axes with the innermost first. A jump is one step along its
 * axis, with the axes within it going back to their start. */
typedef struct sf_fpga_copy {
    int64_t from, to, run, turns;
    int64_t shape[8], from_jump[8], to_jump[8];
} sf_fpga_copy;

/* The corner kernel's count has a page to itself, so that both it and the keys can be fetched. */
#define SF_FPGA_FIRST_KEY 4096

#endif
