/* For kernels in which a row of blocks takes one histogram. BINS and SHIFT are as in count.cl. */
#define INDEX (BLOCK_Y % (a.tiles * a.channels)) /* the channel, or the tile */
#define RESULT_AT(y, x)                                                                   \
    (out + a.out.offset + BLOCK_Y / (a.tiles * a.channels) * a.out.item + (y)*a.out.row + \
     (x)*a.out.pixel)

/* Of its first part. */
INLINE GLOBAL uint *counts_of(GLOBAL uchar *scratch, const sf_reduce_arguments *a, int histogram) {
    int counted = a->channels / a->bands;
    return (GLOBAL uint *)(scratch + a->scratch) +
           ((long)histogram / counted * a->parts * counted + histogram % counted) * BINS;
}
