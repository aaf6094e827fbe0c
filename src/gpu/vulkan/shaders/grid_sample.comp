/* Interpolates TAPS x TAPS pixels at a place that the second operand gives. A thread fills a pixel
 * of a plane, with a turn for each group that has channels in it. */
#include "common.glsl"
#include "features.glsl"
#include "tensor_layers.glsl"

GIVEN(11, TAPS)

/* As sf_grid_taps(). */
int find_taps(ivec4 at, int axis, int channel, out vec4 weights) {
    const float farthest = 1 << 28, a = -0.75;
    const vec4 along = grid[X - axis];
    const float value = read_feature(SCRATCH + place_in(others[0], ivec4(at[N], channel, at.zw)));
    watch(run_of(value));
    precise float place = (value + along[0]) * along[1] + (float(at[axis]) * along[2] + along[3]);
    place = place > -farthest ? min(place, farthest) : -farthest;
    const float first = TAPS == 1 ? roundEven(place) : floor(place), t = place - first, u = 1 - t;
    weights = TAPS == 1   ? vec4(1)
              : TAPS == 2 ? vec4(u, t, 0, 0)
                          : vec4(a * t * u * u, ((a + 2) * t - (a + 3)) * t * t + 1,
                                 ((a + 2) * u - (a + 3)) * u * u + 1, a * u * t * t);
    return int(first) - int(TAPS == 4);
}

void main() {
    const int grids = others[0].size[C] / 2, each = target.size[C] / grids;
    ivec4 at;
    if (!find_own_run(at))
        return;
    run v = run_of(0);
    for (int group = at[C] / each; group < grids && group * each < at[C] + 8; group++) {
        vec4 across, down;
        const int left = find_taps(at, X, group, across),
                  top = find_taps(at, Y, grids + group, down);
        run sums = run_of(0);
        REPEAT(j, TAPS) {
            REPEAT(i, TAPS) {
                const int y = border_index(top + j, source.size[Y], border),
                          x = border_index(left + i, source.size[X], border);
                if ((x | y) >= 0)
                    sums += down[j] * across[i] *
                            read_features(IN + place_in(source, ivec4(at.xy, y, x)));
            }
        }
        REPEAT(c, 8)
            CHANNEL(v, c) = at[C] + c >= group * each ? CHANNEL(sums, c) : CHANNEL(v, c);
    }
    write_plane(at, v);
}
