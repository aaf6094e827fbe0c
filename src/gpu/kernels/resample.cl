/* One pass of a resampling: down the columns (PASS 1) or along the rows. A thread takes a sample.
 */
KERNEL {
    int x = BLOCK_X * THREADS + THREAD, y = BLOCK_Y;
    if (x >= a.out.width * CHANNELS)
        return;
    long index = PASS == 1 ? y : x / CHANNELS, step = PASS == 1 ? a.in.row : a.in.pixel;
    GLOBAL const int *span = (GLOBAL const int *)(constants + a.u.resample.spans) + 2 * index;
    GLOBAL const float *weights =
        (GLOBAL const float *)(constants + a.u.resample.weights) + index * a.u.resample.taps;
    GLOBAL const uchar *from = in + span[0] * step +
                               (PASS == 1 ? sample_offset(&a.in, CHANNELS, x, 0)
                                          : sample_offset(&a.in, CHANNELS, x % CHANNELS, y));
    float sum = -0.0f;
    for (int n = 0, count = span[1]; n < count; n++)
        sum = FUSED(weights[n], read_sample(IN_TYPE, from + n * step), sum);
    write_bits(OUT_TYPE, out + sample_offset(&a.out, CHANNELS, x, y), sample_bits(OUT_TYPE, sum));
}
