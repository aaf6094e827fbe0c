/* Moves elements, by the tables of run/move_tables.h. A thread fills a pixel of a plane. */
#include "common.glsl"
#include "features.glsl"
#include "tensor_layers.glsl"

GIVEN(11, FROM_CONSTANTS)

ivec4 move(int entry) {
    return ivec4(READ(uvec4, CONSTANTS + 16 * int64_t(entry)));
}

run fetch(ivec4 at) {
    const ivec4 size = whole_size;
    if (FROM_CONSTANTS != 0) {
        const int64_t plane = int64_t(at[N]) * CEIL_DIV(size[C], 8) + at[C] / 8;
        return read_floats(CONSTANTS + ((plane * size[Y] + at[Y]) * size[X] + at[X]) * 32);
    }
    const int rows = size[N] + size[C];
    const ivec4 pixel = move(at[N]) + move(rows + at[Y]) + move(rows + size[Y] + at[X]);
    if (keeps_planes != 0)
        return read_features(IN + place_in(source, pixel + move(size[N] + at[C])));
    run v;
    REPEAT(c, 8)
        CHANNEL(v, c) =
            read_feature(IN + place_in(source, pixel + move(min(size[N] + at[C] + c, rows - 1))));
    return v;
}

void main() {
    ivec4 at;
    if (find_own_run(at))
        write_plane(at, at[C] < whole_size[C] ? fetch(at) : run_of(0));
}
