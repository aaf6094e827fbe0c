/* Moves elements, by the tables of run/move_tables.h. A thread fills a pixel of a plane. */
KERNEL {
    const int *size = TENSOR.size;
    int at[4];
    float v[8] = {0};
    if (!find_pixel(&LAYER, (long)BLOCK_X * THREADS + THREAD, BLOCK_Y, at))
        return;
    int real = min(size[C] - at[C], 8);
#if FROM_CONSTANTS
    long plane = (long)at[N] * CEIL_DIV(size[C], 8) + at[C] / 8;
    if (real > 0)
        read_floats(constants + ((plane * size[Y] + at[Y]) * size[X] + at[X]) * 32, v, 8);
#else
    GLOBAL const int4 *moves = (GLOBAL const int4 *)constants;
    int4 image = moves[at[N]], row = moves[size[N] + size[C] + at[Y]],
         column = moves[size[N] + size[C] + size[Y] + at[X]];
    int n = image.x + row.x + column.x, channel = image.y + row.y + column.y,
        y = image.z + row.z + column.z, x = image.w + row.w + column.w;
    moves += size[N] + at[C];
    if (real > 0 && TENSOR.keeps_planes) {
        int4 by = *moves;
        read_features(in + place_in(&LAYER.in, n + by.x, channel + by.y, y + by.z, x + by.w), v, 8);
    } else if (real > 0) {
        REPEAT(c, 8) {
            int4 by = moves[min(c, real - 1)];
            v[c] = read_feature(in +
                                place_in(&LAYER.in, n + by.x, channel + by.y, y + by.z, x + by.w));
        }
    }
#endif
    write_plane(out, &LAYER.out, at, v);
}
