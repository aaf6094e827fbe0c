/* The one argument struct of every kernel, laid out alike in C, CUDA and OpenCL C. It stays within
 * the 1024 bytes that OpenCL guarantees. */
#ifndef SF_ARGUMENTS_H
#define SF_ARGUMENTS_H

#define SF_INLINE_TAPS 128
#define SF_FUSED_CONVERTS 8 /* in one kernel */
#define SF_COPY_WORD 16

/* A picture in a buffer; for features, `channel` is the stride between planes. All in bytes. */
typedef struct sf_view {
    long offset, row, pixel, channel;
    int width, height;
    int pitch; /* `row`, if pixels are packed and rows start on multiples of 16 bytes; else 0 */
    int planes;
} sf_view;

typedef struct sf_arguments {
    sf_view in, out;
    long scratch;      /* its offset in its buffer */
    int first_block_y; /* a tall grid takes several launches */
    int border, anchor_x, anchor_y;
    float outside;
    int rows_ahead, unused; /* how far below itself a block prefetches */
    float converts[SF_FUSED_CONVERTS][2];
    union {
        struct {
            long bias;
            int width, height;
            int first_tap; /* in the constants, for kernels that read their taps there */
            float delta, sharpen;
            float reciprocal; /* of a box's area */
            union {
                float real[SF_INLINE_TAPS];
                int whole[SF_INLINE_TAPS];
            } taps; /* a separable filter's column, then its row */
        } stencil;
        struct {
            long spans, weights; /* offsets in the constants */
            int taps;
        } resample;
        struct {
            float reciprocal, close, geom;
            int enough;
        } susan;
        struct {
            long from, to; /* offsets of the keys, from `scratch` */
            int margin, count, run;
        } peaks;
        struct {
            long shape[8], from[8], to[8]; /* innermost first */
            long total, row_bytes;
            long begin,
                end; /* of all the source, from its offset; it may be read between its rows too */
            int rank, element;
        } copy;
        struct {
            int x, y, enlarge, pad;
            float scale;
        } tile;
        float slope;
    } u;
} sf_arguments;

#endif
