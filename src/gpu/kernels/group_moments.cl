/* The mean and deviation of groups of channels. One kernel adds a tile to the parts that
 * grid_math.h describes, and one that CONCLUDES merges them. */
#define PART_FLOATS SF_MOMENT_FLOATS(8)

INLINE GLOBAL float *part_of(GLOBAL uchar *scratch, const sf_gpu_layer *layer, int n, int plane,
                             int part) {
    long planes = CEIL_DIV(layer->in.size[C], 8);
    return (GLOBAL float *)(scratch + layer->others[0].offset) +
           ((n * planes + plane) * SF_MOMENT_PARTS + part) * PART_FLOATS;
}

/* Adds up `count` values of each thread, and gives every thread the totals. */
INLINE void add_across(LOCAL float *shared, float *v, int count) {
    BARRIER();
    REPEAT(i, count)
        shared[i * THREADS + THREAD] = v[i];
    for (int gap = THREADS / 2; gap; gap /= 2) {
        BARRIER();
        if (THREAD < gap)
            REPEAT(i, count)
                shared[i * THREADS + THREAD] += shared[i * THREADS + THREAD + gap];
    }
    BARRIER();
    REPEAT(i, count)
        v[i] = shared[i * THREADS];
}

#if !CONCLUDES

/* A block takes one part. It sums about its first pixel, so that a large mean cancels nothing. */
KERNEL {
    SHARED float shared[8 * THREADS];
    const int part = BLOCK_X % SF_MOMENT_PARTS, plane = BLOCK_X / SF_MOMENT_PARTS, n = BLOCK_Y;
    const uint width = LAYER.in.size[X];
    const long area = (long)width * LAYER.in.size[Y];
    const uint first = area * part / SF_MOMENT_PARTS, end = area * (part + 1) / SF_MOMENT_PARTS;
    float pivots[8], sums[8] = {0}, squares[8] = {0};
    read_features(in + feature_at(&LAYER.in, n, 8 * plane, first / width, first % width), pivots,
                  8);
#pragma unroll 4
    for (uint i = first + THREAD; i < end; i += THREADS) {
        float v[8];
        read_features(in + feature_at(&LAYER.in, n, 8 * plane, i / width, i % width), v, 8);
        REPEAT(c, 8) {
            sums[c] += v[c] - pivots[c];
            squares[c] = MULTIPLY_ADD(v[c] - pivots[c], v[c] - pivots[c], squares[c]);
        }
    }
    add_across(shared, sums, 8);
    add_across(shared, squares, 8);
    if (THREAD)
        return;
    GLOBAL float *kept = part_of(scratch, &LAYER, n, plane, part);
    float moments[PART_FLOATS], added = (float)(end - first);
    REPEAT(i, PART_FLOATS)
        moments[i] = LAYER.in.from[Y] || LAYER.in.from[X] ? kept[i] : 0.0f;
    if (added > 0)
        REPEAT(c, 8)
            sf_add_to_part(&moments[c], &moments[8 + c], moments[16], added, pivots[c], sums[c],
                           squares[c]);
    moments[16] += added;
    REPEAT(i, PART_FLOATS)
        kept[i] = moments[i];
}

#else

INLINE void write_channel(GLOBAL uchar *out, const sf_gpu_patch *patch, int n, int c, float value) {
    write_bits(HALF ? F16 : F32, out + feature_at(patch, n, c, 0, 0),
               sample_bits(HALF ? F16 : F32, value));
}

/* A block takes one group. The first also clears the channels that belong to none. */
KERNEL {
    SHARED float shared[2 * THREADS];
    const int channels = LAYER.in.size[C], each = channels / TENSOR.groups, n = BLOCK_Y;
    const int first = BLOCK_X * each, second_half = LAYER.out.size[C] / 2;
    float totals[2] = {0}, squares = 0;
    for (int i = THREAD; i < each * SF_MOMENT_PARTS; i += THREADS) {
        int c = first + i / SF_MOMENT_PARTS;
        GLOBAL const float *part = part_of(scratch, &LAYER, n, c / 8, i % SF_MOMENT_PARTS);
        totals[0] += part[16], totals[1] += part[16] * part[c % 8];
    }
    add_across(shared, totals, 2);
    const float mean = totals[1] / totals[0];
    for (int i = THREAD; i < each * SF_MOMENT_PARTS; i += THREADS) {
        int c = first + i / SF_MOMENT_PARTS;
        GLOBAL const float *part = part_of(scratch, &LAYER, n, c / 8, i % SF_MOMENT_PARTS);
        squares += part[8 + c % 8] + part[16] * (part[c % 8] - mean) * (part[c % 8] - mean);
    }
    add_across(shared, &squares, 1);
    for (int c = first + THREAD; c < first + each; c += THREADS) {
        write_channel(out, &LAYER.out, n, c, mean);
        write_channel(out, &LAYER.out, n, second_half + c,
                      1 / sqrt(squares / totals[0] + TENSOR.epsilon));
    }
    if (!BLOCK_X && channels + THREAD < second_half)
        REPEAT(k, 2)
            write_channel(out, &LAYER.out, n, k * second_half + channels + THREAD, 0);
}

#endif
