/* What the convolutions share. Positions are those of the sums, from the launch's first.
 *
 * The constants start with the f32 bias and slope of each of the SUMS, numbered phase * PITCH +
 * channel. The weights follow in each kernel's own order. */
#define TAPS (TAPS_Y * TAPS_X)
#define IN_PLANES CEIL_DIV(INPUTS, 8)
#define DEPTH (INPUTS < 8 ? INPUTS : 8)
#define BIASES constants
#define SLOPES (constants + 4 * SUMS)
#define WEIGHTS (constants + 8 * SUMS)

/* The input that a block of `width` x `height` positions reads. */
#define SPAN_X(width) (((width)-1) * STRIDE_X + (TAPS_X - 1) * DILATION_X + 1)
#define SPAN_Y(height) (((height)-1) * STRIDE_Y + (TAPS_Y - 1) * DILATION_Y + 1)

/* `y` and `x` count from the first position's first tap. */
INLINE void read_input(GLOBAL const uchar *in, const sf_gpu_layer *layer, int n, int plane, int y,
                       int x, float *v) {
    y += layer->first_input[Y], x += layer->first_input[X];
    REPEAT(c, 8)
        v[c] = 0;
#if LOADS
    if ((uint)y < (uint)layer->sizes[0][Y] && (uint)x < (uint)layer->sizes[0][X])
        load_plane(in, layer, layer->out.from[N] + n, plane, y, x, v);
#else
    if ((uint)y < (uint)layer->in.size[Y] && (uint)x < (uint)layer->in.size[X])
        read_features(in + feature_at(&layer->in, n, 8 * plane, y, x), v, 8);
#endif
}

/* Takes `count` sums, from `sum` on, through the activation, the residual and the shuffle. In
 * features they stay together; in the network's output each has its own place. */
INLINE void let_out(GLOBAL uchar *out, GLOBAL const uchar *arena, GLOBAL int *alarms,
                    const sf_gpu_layer *layer, int n, int y, int x, uint sum, float *v,
                    const float *slopes, int count) {
    apply_curves(alarms, layer, v, slopes, count);
    REPEAT(i, STORE_TYPE ? count : 1) {
        int phase = (int)((sum + i) / PITCH), channel = (int)((sum + i) % PITCH), row = y,
            column = x;
        if (FACTOR_Y * FACTOR_X > 1) {
            row = layer->first_output[Y] + y * FACTOR_Y + (int)((uint)phase / FACTOR_X);
            column = layer->first_output[X] + x * FACTOR_X + (int)((uint)phase % FACTOR_X);
        }
        if ((SUMS > FACTOR_Y * FACTOR_X * PITCH && phase >= FACTOR_Y * FACTOR_X) ||
            (uint)row >= (uint)layer->out.size[Y] || (uint)column >= (uint)layer->out.size[X])
            continue;
        GLOBAL const uchar *residual =
            arena + feature_at(&layer->other, n, channel, RESIDUAL > 1 ? y : row,
                               RESIDUAL > 1 ? x : column);
#if STORE_TYPE
        store(out + sample_at(&layer->out, n, channel, row, column), alarms, layer,
              RESIDUAL ? v[i] + read_feature(residual) : v[i]);
#else
        float added[8];
        if (RESIDUAL) {
            read_features(residual, added, count);
            REPEAT(c, count)
                v[c] += added[c];
        }
        write_features(out + feature_at(&layer->out, n, channel, row, column), v, count);
#endif
    }
}
