/* Every layer but the convolution. KIND is an sf_layer_kind, and a thread takes a pixel of a
 * plane. Positions `at` are those in the whole map, and their channel is the plane's first. */
#define OPERAND(k) ((k) ? scratch : in), ((k) ? layer->others : &layer->in)

INLINE GLOBAL const uchar *find(GLOBAL const uchar *memory, const sf_gpu_patch *patch,
                                const int *at) {
    return memory + feature_at(patch, at[N] - patch->from[N], at[C], at[Y] - patch->from[Y],
                               at[X] - patch->from[X]);
}

#define COMPUTE                                                                \
    INLINE void compute(GLOBAL const uchar *in, GLOBAL const uchar *constants, \
                        GLOBAL const uchar *scratch, GLOBAL int *alarms,       \
                        const sf_gpu_layer *layer, int *at, float *v)

#if KIND == SF_LOAD

COMPUTE {
    load_plane(in, layer, at[N], at[C] / 8, at[Y], at[X], v);
}

#elif KIND == SF_STORE

COMPUTE {
    read_features(find(in, &layer->in, at), v, 8);
}

#elif KIND == SF_POOL /* without weights */

INLINE int tap_position(const sf_gpu_layer *layer, int axis, int at, int tap) {
    return at * layer->u.pool.stride[axis] + tap * layer->u.pool.dilation[axis] -
           layer->u.pool.pad[axis];
}

COMPUTE {
    int there[4] = {at[N], at[C]}, counted = 0;
    float under[8];
    REPEAT(c, 8)
        v[c] = POOLING != SF_LARGEST ? 0.0f : as_float(0xff800000u);
    for (int j = 0; j < layer->u.pool.taps[Y]; j++) {
        for (int i = 0; i < layer->u.pool.taps[X]; i++) {
            int y = there[Y] = tap_position(layer, Y, at[Y], j),
                x = there[X] = tap_position(layer, X, at[X], i);
            counted += y >= layer->u.pool.counted[Y][0] && y < layer->u.pool.counted[Y][1] &&
                       x >= layer->u.pool.counted[X][0] && x < layer->u.pool.counted[X][1];
            if ((uint)y >= (uint)layer->sizes[0][Y] || (uint)x >= (uint)layer->sizes[0][X])
                continue;
            read_features(find(in, &layer->in, there), under, 8);
            if (POOLING == SF_LARGEST)
                watch(alarms, under, 8);
            REPEAT(c, 8)
                v[c] = POOLING == SF_LARGEST ? fmax(v[c], under[c]) : v[c] + under[c];
        }
    }
    if (POOLING == SF_AVERAGE)
        REPEAT(c, 8)
            v[c] /= (float)max(counted, 1);
}

#elif KIND == SF_MEAN /* the parts that sums.cl has left */

COMPUTE {
    long plane = (long)(at[N] - layer->in.from[N]) * layer->planes + at[C] / 8;
    float part[8];
    REPEAT(c, 8)
        v[c] = 0;
    for (int i = 0; i < SF_MEAN_PARTS; i++) {
        read_floats(scratch + layer->others->offset + (plane * SF_MEAN_PARTS + i) * 32, part, 8);
        REPEAT(c, 8)
            v[c] += part[c];
    }
    REPEAT(c, 8)
        v[c] /= (float)layer->sizes[0][Y] * (float)layer->sizes[0][X];
}

#elif KIND == SF_FORMULA

COMPUTE {
    const int *from = layer->out.from;
    read_features(
        in + operand_at(&layer->in, 0, at[N] - from[N], at[C], at[Y] - from[Y], at[X] - from[X]), v,
        8);
    REPEAT(c, 8)
        v[c] = v[HAS_ONE_CHANNEL(0) ? 0 : c];
}

#elif KIND == SF_JOIN

COMPUTE {
    int split = layer->sizes[0][C], first = at[C];
    if (first + 8 <= split) {
        read_features(find(OPERAND(0), at), v, 8);
    } else if (first >= split && split % 8 == 0) {
        at[C] -= split;
        read_features(find(OPERAND(1), at), v, 8);
    } else {
        REPEAT(c, 8) {
            at[C] = first + c < split ? first + c : min(first + c - split, layer->sizes[1][C] - 1);
            v[c] = read_feature(first + c < split ? find(OPERAND(0), at) : find(OPERAND(1), at));
        }
    }
}

#elif KIND == SF_GATHER

typedef struct span {
    int first, count;
    GLOBAL const float *weights;
} span;

/* The constants start with a weight of 1, for the axes that stay as they are. */
INLINE span span_at(GLOBAL const uchar *constants, const sf_gpu_layer *layer, int axis, int at) {
    GLOBAL const int *entry =
        (GLOBAL const int *)(constants + layer->u.gather.spans[axis]) + 2 * (long)at;
    int taps = layer->u.gather.taps[axis];
    span made = {taps ? entry[0] : at, taps ? entry[1] : 1,
                 (GLOBAL const float *)(constants + layer->u.gather.weights[axis]) +
                     (long)at * taps};
    return made;
}

/* Adds the plane at `channel`, or with `count` 1 that channel alone, over the other axes. */
INLINE void add_taps(GLOBAL const uchar *in, const sf_gpu_layer *layer, const span *spans,
                     int channel, float weight, float *v, int count) {
    float under[8];
    for (int n = 0; n < spans[N].count; n++) {
        for (int j = 0; j < spans[Y].count; j++) {
            for (int i = 0; i < spans[X].count; i++) {
                int y = spans[Y].first + j, x = spans[X].first + i;
                int there[4] = {spans[N].first + n, channel, TRANSPOSES ? x : y,
                                TRANSPOSES ? y : x};
                if (count == 1)
                    under[0] = read_feature(find(in, &layer->in, there));
                else
                    read_features(find(in, &layer->in, there), under, 8);
                REPEAT(c, count)
                    v[c] = MULTIPLY_ADD(under[c],
                                        weight * spans[N].weights[n] * spans[Y].weights[j] *
                                            spans[X].weights[i],
                                        v[c]);
            }
        }
    }
}

COMPUTE {
    span spans[4];
    REPEAT(axis, 4)
        spans[axis] = span_at(constants, layer, axis, at[axis]);
    bool fills = !spans[N].count || !spans[Y].count || !spans[X].count;
    REPEAT(c, 8)
        v[c] = fills ? layer->u.gather.fill : 0.0f;
    if (!layer->u.gather.taps[C]) {
        add_taps(in, layer, spans, at[C], 1, v, 8);
        return;
    }
    for (int c = 0; c < min(layer->out.size[C] - at[C], 8); c++) {
        span channels = span_at(constants, layer, C, at[C] + c);
        float sum = channels.count && !fills ? 0.0f : layer->u.gather.fill;
        for (int i = 0; i < channels.count; i++)
            add_taps(in, layer, spans, channels.first + i, channels.weights[i], &sum, 1);
        REPEAT(lane, 8)
            v[lane] = lane == c ? sum : v[lane];
    }
}

#endif

/* A row of the grid takes one image, and the pixels of all its planes in turn. */
KERNEL {
    long index = (long)BLOCK_X * THREADS + THREAD;
    int area = LAYER.out.size[Y] * LAYER.out.size[X], n = BLOCK_Y;
    int plane = index >> 32 ? (int)(index / area) : (int)((uint)index / (uint)area),
        rest = (int)(index - (long)plane * area);
    int y = rest / LAYER.out.size[X], x = rest % LAYER.out.size[X],
        real = LAYER.out.size[C] - 8 * plane;
    if (plane >= LAYER.planes)
        return;
    int at[4] = {LAYER.out.from[N] + n, 8 * plane, LAYER.out.from[Y] + y, LAYER.out.from[X] + x};
    float v[8];
    if (real > 0) {
        operands got;
        fetch_run(&got, scratch, &LAYER, n, 8 * plane, y, x, 8);
        compute(in, constants, scratch, alarms, &LAYER, at, v);
        apply_formula(constants + (long)32 * (LAYER.planes + plane), 8 * LAYER.planes, alarms,
                      &LAYER, v, &got, 8);
    }
#if STORE_TYPE
    REPEAT(c, 8)
        if (c < real)
            store(out + sample_at(&LAYER.out, n, 8 * plane + c, y, x), alarms, &LAYER, v[c]);
#else
    REPEAT(c, 8)
        v[c] = c < real ? v[c] : 0.0f;
    write_features(out + feature_at(&LAYER.out, n, 8 * plane, y, x), v, 8);
#endif
}
