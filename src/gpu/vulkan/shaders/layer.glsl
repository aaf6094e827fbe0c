/* The arguments of a layer, as sf_gpu_layer, and the network's load and store.
 * A shader may first define UNION as the members of its own part of that struct's union. */
#ifndef UNION
#define UNION
#endif

ARGUMENTS {
    FIRST_ARGUMENTS;
    box source, others[3], target;
    ivec4 sizes[4], count, first_input, first_output, load_pad;
    int planes, refuses_nan;
    float load_scale;
    vec4 load_offsets;
    float store_scale, numbers[24];
    UNION
};

#include "alarms.glsl"

int loaded_index(int axis, int at) {
    return quotient(clamp(at - load_pad[axis], 0, source.size[axis] * ENLARGE - 1),
                    max(ENLARGE, 1));
}

/* A plane of the network's input, of LOADS channels. */
run load_plane(int n, int plane, int y, int x) {
    const int64_t at = IN + sample_at(source, n, 8 * plane, loaded_index(Y, y), loaded_index(X, x));
    run v = run_of(0);
    REPEAT(c, SMALLER(LOADS, 8))
        if (8 * plane + c < LOADS)
            CHANNEL(v, c) = read_sample(LOAD_TYPE, at + c * source.stride[C]) * load_scale +
                            load_offsets[c & 3];
    return v;
}

/* Writes a sample of the network's output. */
void store(int64_t address, float value) {
    if (HALF != 0 ? !is_finite(value) : refuses_nan != 0 && isnan(value))
        raise(HALF != 0 ? SF_OVERFLOW_ALARM : SF_NAN_ALARM);
    write_sample(STORE_TYPE, address, value * store_scale);
}

/* For a grid whose rows each take one image, and the pixels of all its planes in turn. Finds the
 * thread's position in the whole map, with its plane's first channel, if it has one. */
bool find_own_run(out ivec4 at) {
    const int64_t index = int64_t(BLOCK_X) * THREADS + THREAD;
    const int area = target.size[Y] * target.size[X];
    const int plane = index >> 31 != 0 ? int(index / area) : quotient(int(index), area);
    const int rest = int(index) - plane * area;
    at = ivec4(BLOCK_Y, 8 * plane, quotient(rest, target.size[X]), remainder(rest, target.size[X]));
    at += target.from * ivec4(1, 0, 1, 1);
    return plane < planes;
}
