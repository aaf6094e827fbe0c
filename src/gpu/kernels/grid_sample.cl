/* Interpolates TAPS x TAPS pixels at a place that the second operand gives. A thread fills a pixel
 * of a plane, with a turn for each group that has channels in it. */
INLINE int find_taps(GLOBAL const uchar *places, const sf_gpu_layer *layer, const int *at, int axis,
                     int channel, GLOBAL int *alarms, float *weights) {
    const float *terms = layer->u.tensor.grid[X - axis];
    sf_grid_axis along = {terms[0], terms[1], terms[2], terms[3]};
    float value = read_feature(places + place_in(&layer->others[0], at[N], channel, at[Y], at[X]));
    watch(alarms, &value, 1);
    return sf_grid_taps(along, TAPS, at[axis], value, weights);
}

KERNEL {
    int at[4], groups = LAYER.others[0].size[C] / 2, each = LAYER.out.size[C] / groups;
    float v[8] = {0};
    if (!find_pixel(&LAYER, (long)BLOCK_X * THREADS + THREAD, BLOCK_Y, at))
        return;
    for (int group = at[C] / each; group < groups && group * each < at[C] + 8; group++) {
        float across[4], down[4], under[8], sums[8] = {0};
        int left = find_taps(scratch, &LAYER, at, X, group, alarms, across),
            top = find_taps(scratch, &LAYER, at, Y, groups + group, alarms, down);
        REPEAT(j, TAPS) {
            int y = border_index(top + j, LAYER.in.size[Y], TENSOR.border);
            REPEAT(i, TAPS) {
                int x = border_index(left + i, LAYER.in.size[X], TENSOR.border);
                if ((x | y) >= 0) {
                    read_features(in + place_in(&LAYER.in, at[N], at[C], y, x), under, 8);
                    REPEAT(c, 8)
                        sums[c] = MULTIPLY_ADD(under[c], down[j] * across[i], sums[c]);
                }
            }
        }
        REPEAT(c, 8)
            v[c] = at[C] + c >= group * each ? sums[c] : v[c];
    }
    write_plane(out, &LAYER.out, at, v);
}
