/* What the shaders for ir/tensor_layers.h share. Positions are those in the whole map. */
#define UNION ivec4 whole_size; int keeps_planes, border, groups; vec4 grid[2]; float epsilon;
#include "layer.glsl"

int64_t place_in(box of, ivec4 at) {
    return feature_at(of, at[N] - of.from[N], at[C], at[Y] - of.from[Y], at[X] - of.from[X]);
}

void write_plane(ivec4 at, run v) {
    write_features(OUT + place_in(target, at), without_padding(v, target.size[C] - at[C]));
}
