/* What the convolutions share. Positions are those of the sums, from the launch's first.
 *
 * The constants start with rows of an f32 for each of the SUMS, numbered phase * PITCH + channel:
 * the bias, and the formula's terms. The weights follow in each kernel's own order. */
#define TAPS (TAPS_Y * TAPS_X)
#define IN_PLANES CEIL_DIV(INPUTS, 8)
#define DEPTH (INPUTS < 8 ? INPUTS : 8)
#define BIASES constants
#define WEIGHTS (constants + 4 * SUMS * (1 + TERM_ROWS))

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

/* Where a sum goes in the output. */
typedef struct outlet {
    int channel, y, x;
    bool is_inside;
} outlet;

INLINE outlet outlet_of(const sf_gpu_layer *layer, int y, int x, uint sum) {
    const uint phase = sum / PITCH;
    outlet to = {(int)(sum % PITCH), y, x};
    if (FACTOR_Y * FACTOR_X > 1) {
        to.y = layer->first_output[Y] + y * FACTOR_Y + (int)(phase / FACTOR_X);
        to.x = layer->first_output[X] + x * FACTOR_X + (int)(phase % FACTOR_X);
    }
    to.is_inside = (SUMS <= FACTOR_Y * FACTOR_X * PITCH || phase < FACTOR_Y * FACTOR_X) &&
                   (uint)to.y < (uint)layer->out.size[Y] && (uint)to.x < (uint)layer->out.size[X];
    return to;
}

/* Starts loading what let_out() will need for the same sums. It has no branches, and takes any
 * position. */
INLINE void fetch_operands(operands *got, GLOBAL const uchar *arena, const sf_gpu_layer *layer,
                           int n, int y, int x, uint sum, int count) {
    REPEAT(i, STORE_TYPE ? count : 1) {
        outlet to = outlet_of(layer, y, x, sum + i);
        if (OPERANDS_BY_POSITION)
            to.y = y, to.x = x;
#if STORE_TYPE
        REPEAT(k, OPERANDS)
            got->words[k][i] = as_uint(read_feature(
                arena + operand_at(&layer->others[k], k + 1, n, to.channel, to.y, to.x)));
#else
        fetch_run(got, arena, layer, n, to.channel, to.y, to.x, count);
#endif
    }
}

/* Takes `count` sums with their bias, from `sum` on, through the formula and the shuffle. In
 * features they stay together; in the network's output each has its own place. */
INLINE void let_out(GLOBAL uchar *out, GLOBAL const uchar *constants, GLOBAL int *alarms,
                    const sf_gpu_layer *layer, int n, int y, int x, uint sum, float *v,
                    const operands *got, int count) {
    apply_formula(constants + 4 * (SUMS + sum), SUMS, alarms, layer, v, got, count);
    REPEAT(i, STORE_TYPE ? count : 1) {
        const outlet to = outlet_of(layer, y, x, sum + i);
#if STORE_TYPE
        if (to.is_inside)
            store(out + sample_at(&layer->out, n, to.channel, to.y, to.x), alarms, layer, v[i]);
#else
        REPEAT(c, IS_TAME ? 0 : count)
            v[c] = to.channel + c < layer->out.size[C] ? v[c] : 0.0f;
        if (to.is_inside)
            write_features(out + feature_at(&layer->out, n, to.channel, to.y, to.x), v, count);
#endif
    }
}
