/* Multiplies matrices. A block takes PLANES planes of WIDTH pixels of one row, and a thread keeps
 * the sums of PIXELS pixels of a plane. The second factor passes through shared memory. */
#include "common.glsl"
#include "features.glsl"
#include "tensor_layers.glsl"

GIVEN(11, PLANES)
GIVEN(12, PIXELS)

const int SPACING = THREADS / PLANES, WIDTH = SPACING * PIXELS;

shared run seconds[THREADS]; /* for each plane, SPACING steps of the sum */

int64_t row_of(box of, ivec4 size, int n, int y) {
    return place_in(of, ivec4(size[N] > 1 ? n : 0, 0, size[Y] > 1 ? y : 0, of.from[X]));
}

void main() {
    const int depth = source.size[C], width = target.size[X], member = remainder(THREAD, SPACING);
    const int across = CEIL_DIV(width, WIDTH), deep = CEIL_DIV(planes, PLANES);
    const int plane = BLOCK_X % deep * PLANES + quotient(THREAD, SPACING);
    const int left = BLOCK_X / deep % across * WIDTH + member;
    const int n = target.from[N] + BLOCK_Y, y = target.from[Y] + BLOCK_X / deep / across;
    const int64_t first = IN + row_of(source, sizes[0], n, y);
    const int64_t second =
        SCRATCH + row_of(others[0], sizes[1], n, y) + plane * others[0].stride[C];
    run sums[PIXELS];
    REPEAT(i, PIXELS)
        sums[i] = run_of(0);
    for (int start = 0; start < depth; start += SPACING) {
        barrier();
        seconds[THREAD] = 8 * plane < target.size[C] && start + member < depth
                              ? read_features(second + (start + member) * 8 * FEATURE_BYTES)
                              : run_of(0);
        barrier();
        for (int k = start; k < min(start + SPACING, depth); k += 8) {
            REPEAT(i, PIXELS) {
                const run v = read_features(first + (k >> 3) * source.stride[C] +
                                            min(left + i * SPACING, width - 1) * 8 * FEATURE_BYTES);
                REPEAT(c, 8)
                    sums[i] += CHANNEL(v, c) * seconds[THREAD - member + k - start + c];
            }
        }
    }
    REPEAT(i, PIXELS)
        if (left + i * SPACING < width && plane < planes)
            write_plane(ivec4(n, 8 * plane, y, target.from[X] + left + i * SPACING), sums[i]);
}
