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
    REPEAT(i, SCATTERS ? count : 1) {
        outlet to = outlet_of(layer, y, x, sum + i);
        if (OPERANDS_BY_POSITION)
            to.y = y, to.x = x;
#if SCATTERS
        REPEAT(k, OPERANDS)
            got->words[k][i] = READ(FEATURE_BITS, arena + operand_at(&layer->others[k], k + 1, n,
                                                                     to.channel, to.y, to.x));
#else
        fetch_run(got, arena, layer, n, to.channel, to.y, to.x, count);
#endif
    }
}

/* Around a branch, the compiler would work out each address afresh, and wait for each in turn. */
#define IF_WANTED "{.reg .pred p; setp.ne.u32 p, %0, 0; @p "

INLINE void write_features_if(bool is_wanted, GLOBAL uchar *address, const float *v, int count) {
#if HALF
    if (count == 4)
        asm volatile(IF_WANTED "st.global.v2.b32 [%1], {%2, %3};}" ::"r"((uint)is_wanted),
                     "l"(address), "r"(pack_halves(v[0], v[1])), "r"(pack_halves(v[2], v[3])));
    else
        asm volatile(IF_WANTED "st.global.v4.b32 [%1], {%2, %3, %4, %5};}" ::"r"((uint)is_wanted),
                     "l"(address), "r"(pack_halves(v[0], v[1])), "r"(pack_halves(v[2], v[3])),
                     "r"(pack_halves(v[4], v[5])), "r"(pack_halves(v[6], v[7])));
#else
    if (is_wanted)
        write_features(address, v, count);
#endif
}

#if STORE_TYPE

INLINE void write_sample_if(bool is_wanted, GLOBAL uchar *address, uint bits) {
#if HALF && SIZE_OF(STORE_TYPE) == 1
    asm volatile(IF_WANTED "st.global.u8 [%1], %2;}" ::"r"((uint)is_wanted), "l"(address),
                 "r"(bits));
#else
    if (is_wanted)
        write_bits(STORE_TYPE, address, bits);
#endif
}

/* Each address is a part for the position plus a part for the sum, so few are worked out. */
INLINE void store_run(GLOBAL uchar *out, GLOBAL int *alarms, const sf_gpu_layer *layer, int n,
                      int y, int x, uint sum, const float *v, int count) {
    const outlet first = outlet_of(layer, y, x, SCATTERS ? 0 : sum),
                 origin = outlet_of(layer, 0, 0, 0);
    out += sample_at(&layer->out, n, 0, first.y, first.x);
    bool is_alarming = false;
    REPEAT(i, min(count, SCATTERS ? FACTOR_Y * FACTOR_X * PITCH : STORED_CHANNELS)) {
        const outlet to = outlet_of(layer, 0, 0, (SCATTERS ? sum : 0) + i);
        const bool is_inside =
            SCATTERS ? outlet_of(layer, y, x, sum + i).is_inside : first.is_inside;
        const long offset = to.channel * layer->out.stride[C] +
                            (to.y - origin.y) * layer->out.stride[Y] +
                            (to.x - origin.x) * layer->out.stride[X];
        const uint bits = sample_bits(STORE_TYPE, v[i] * layer->store_scale);
        is_alarming |= is_inside & raises_alarm(layer, v[i]);
        write_sample_if(is_inside, out + offset, bits);
    }
    if (is_alarming)
        alarms[STORE_ALARM] = 1;
}

#endif

/* Takes `count` sums with their bias, from `sum` on, through the formula and the shuffle. In
 * features they stay together; in the network's output each has its own place. */
INLINE void let_out(GLOBAL uchar *out, GLOBAL const uchar *constants, GLOBAL int *alarms,
                    const sf_gpu_layer *layer, int n, int y, int x, uint sum, float *v,
                    const operands *got, int count) {
    apply_formula(constants + 4 * (SUMS + sum), SUMS, alarms, layer, v, got, count);
#if STORE_TYPE
    store_run(out, alarms, layer, n, y, x, sum, v, count);
#else
    const outlet to = outlet_of(layer, y, x, sum);
    REPEAT(c, IS_TAME ? 0 : count)
        v[c] = to.channel + c < layer->out.size[C] ? v[c] : 0.0f;
    write_features_if(to.is_inside, out + feature_at(&layer->out, n, to.channel, to.y, to.x), v,
                      count);
#endif
}
