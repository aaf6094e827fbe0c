/* What the kernels for ir/tensor_layers.h share. Positions are those in the whole map. */
#define TENSOR (a.layer.u.tensor)
#define UNBOUNDED as_float(0x7f800000u)

INLINE long place_in(const sf_gpu_patch *patch, int n, int channel, int y, int x) {
    return feature_at(patch, n - patch->from[N], channel, y - patch->from[Y], x - patch->from[X]);
}

/* For a grid whose rows each take an image, and the pixels of all its planes in turn. Returns
 * whether the thread has one. */
INLINE bool find_pixel(const sf_gpu_layer *layer, long index, int n, int *at) {
    const sf_gpu_patch *out = &layer->out;
    uint area = out->size[Y] * out->size[X];
    int plane = index >> 32 ? (int)(index / area) : (int)((uint)index / area);
    uint rest = (uint)(index - (long)plane * area);
    at[N] = out->from[N] + n, at[C] = 8 * plane;
    at[Y] = out->from[Y] + rest / out->size[X], at[X] = out->from[X] + rest % out->size[X];
    return plane < layer->planes;
}

/* The channels that only pad the result become 0. */
INLINE void write_plane(GLOBAL uchar *out, const sf_gpu_patch *patch, const int *at, float *v) {
    REPEAT(c, 8)
        v[c] = at[C] + c < patch->size[C] ? v[c] : 0.0f;
    write_features(out + place_in(patch, at[N], at[C], at[Y], at[X]), v, 8);
}
