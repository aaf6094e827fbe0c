/* Channel attention and layer normalisation, and the table that adds window attention to them. */
#include <math.h>

#include "cpu/kernels/window_attention.h"

/* ---- Channel attention ---- */

/* Copies pixels of an operand into rows, and returns the first row's first channel of the head. */
static const float *copy_pixels(const sf_attention_task *task, int role, int64_t first, int count,
                                float *rows) {
    const head in = operand(task, role);
    const ptrdiff_t pitch = sf_head_pitch(task->spec, LANES);
    char *pixels[SF_PIXELS_AT_ONCE];
    list_pixels(task, &in, first, count, pixels);
    for (int i = 0; i < count; i++)
        copy_pixel(&in, pixels[i], rows + i * pitch);
    return rows + in.phase;
}

static void sum_products(const sf_attention_task *task, float *products) {
    const head out = head_in(task, &task->launch->out, 0);
    const ptrdiff_t pitch = sf_head_pitch(task->spec, LANES), depth = task->spec->depth,
                    size = SF_PIXELS_AT_ONCE * pitch + 2 * LANES;
    float *rows = task->scratch + LANES; /* lanes beside the head are read, but count for nothing */
    vfloat ones[SF_MAX_HEAD_DEPTH / LANES + 1];
    for (int plane = 0; plane < out.planes; plane++)
        ones[plane] = floats_of(1);
    memset(products, 0, (size_t)sf_product_floats(task->spec, LANES) * sizeof *products);
    for (int64_t first = task->first; first < task->end; first += SF_PIXELS_AT_ONCE) {
        const int count = (int)SF_MIN(task->end - first, SF_PIXELS_AT_ONCE);
        const float *q = copy_pixels(task, SF_QUERIES, first, count, rows) - out.phase,
                    *k = copy_pixels(task, SF_KEYS, first, count, rows + size) - out.phase;
        multiply(&(product){products, k + out.phase, q, 1, pitch, pitch, (int)depth, count,
                            .fades = ones},
                 out.planes);
        for (int at = 0; at < out.planes * LANES; at += LANES) {
            vfloat squares[2] = {{0}};
            for (int i = 0; i < count; i++) {
                REPEAT(role, 2) {
                    vfloat v = load_floats((role ? k : q) + i * pitch + at);
                    squares[role] = multiply_add(v, v, squares[role]);
                }
            }
            REPEAT(role, 2)
                *(vfloat *)(products + (depth + role) * pitch + at) += squares[role];
        }
    }
}

static void mix(const sf_attention_task *task, const float *products, int parts) {
    const head out = head_in(task, &task->launch->out, 0);
    const int depth = task->spec->depth;
    const ptrdiff_t pitch = sf_head_pitch(task->spec, LANES),
                    size = sf_product_floats(task->spec, LANES);
    float *weights = task->scratch, *norms = weights + depth * pitch,
          *values = weights + size + LANES, *mixed = values + SF_PIXELS_AT_ONCE * pitch + LANES;
    for (ptrdiff_t at = 0; at < size; at += LANES) {
        vfloat sum = {0};
        for (int part = 0; part < parts; part++)
            sum += load_floats(products + part * size + at);
        store_floats(weights + at, at < depth * pitch
                                       ? sum
                                       : 1 / at_least(floats_of(SF_LEAST_NORM), square_root(sum)));
    }
    for (int at = 0; at < out.planes * LANES; at += LANES) {
        const vint real = lanes_within(out.phase - at, out.end - at);
        const vfloat factor =
            load_floats(norms + at) * (task->spec->temperatures[task->head] * SF_LOG2_E);
        vfloat largest = floats_of(-INFINITY);
        for (int c = 0; c < depth; c++) {
            vfloat *row = (vfloat *)(weights + c * pitch + at);
            *row = keep_if(real, *row * factor * norms[pitch + out.phase + c]);
            largest = at_least(*row, largest);
        }
        const vfloat share = 1 / weigh(weights + at, pitch, depth, largest);
        for (int c = 0; c < depth; c++)
            *(vfloat *)(weights + c * pitch + at) *= share;
    }
    for (int64_t first = task->first; first < task->end; first += SF_PIXELS_AT_ONCE) {
        const int count = (int)SF_MIN(task->end - first, SF_PIXELS_AT_ONCE);
        char *to[SF_PIXELS_AT_ONCE];
        if (!list_pixels(task, &out, first, count, to))
            continue;
        multiply(&(product){mixed, copy_pixels(task, SF_VALUES, first, count, values), weights,
                            pitch, 1, pitch, count, depth},
                 out.planes);
        for (int plane = 0; plane < out.planes; plane++)
            store_plane(task, &out, to, count, plane, (const vfloat *)mixed + plane, pitch / LANES);
    }
}

static int64_t scratch_floats(const sf_layer *layer) {
    if (layer->kind == SF_LAYER_NORM)
        return sf_round_up(layer->size[SF_C], LANES);
    const sf_attention *spec = &layer->attention;
    const int64_t pitch = sf_head_pitch(spec, LANES);
    return layer->kind == SF_WINDOW_ATTENTION
               ? window_floats(spec)
               : sf_product_floats(spec, LANES) + 2 * (SF_PIXELS_AT_ONCE * pitch + 2 * LANES);
}

/* ---- Layer normalisation ---- */

static void normalise(const sf_layer *layer, const sf_layer_launch *launch, const float *terms,
                      int64_t first, int64_t end, float *scratch) {
    enum { AHEAD = 8 * SF_CACHE_LINE };
    vfloat *pixel = (vfloat *)scratch; /* the planes may all share one set of the cache */
    const sf_patch in = *launch->in, out = launch->out;
    const int channels = layer->size[SF_C], last = (channels - 1) / LANES;
    const vint real = lanes_within(0, channels - last * LANES);
    const float share = 1 / (float)channels;
    int at[SF_AXES];
    sf_unravel(first, (int[]){out.size[SF_N], 1, out.size[SF_Y], out.size[SF_X]}, at);
    for (; first < end; first++) {
        const char *from = sf_patch_at(&in, at[SF_N], 0, at[SF_Y], at[SF_X]);
        char *to = sf_patch_at(&out, at[SF_N], 0, at[SF_Y], at[SF_X]);
        const vfloat tail = load_floats(from + last * in.stride[SF_C]);
        vfloat mean = keep_if(real, tail);
        for (int plane = 0; plane <= last; plane++) {
            __builtin_prefetch(from + plane * in.stride[SF_C] + AHEAD, 0, 2);
            __builtin_prefetch(to + plane * out.stride[SF_C] + AHEAD, 0, 2);
            pixel[plane] = load_floats(from + plane * in.stride[SF_C]);
            if (plane < last)
                mean += pixel[plane];
        }
        mean = layer->norm.centres ? sum_lanes(mean) * share : (vfloat){0};
        vfloat squares = keep_if(real, (tail - mean) * (tail - mean));
        for (int plane = 0; plane < last; plane++)
            squares = multiply_add(pixel[plane] - mean, pixel[plane] - mean, squares);
        const vfloat factor =
            floats_of(1 / sqrtf(sum_lanes(squares)[0] * share + layer->norm.epsilon));
        for (ptrdiff_t plane = 0; plane <= last; plane++) {
            vfloat v =
                multiply_add((pixel[plane] - mean) * factor, load_floats(terms + 2 * plane * LANES),
                             load_floats(terms + (2 * plane + 1) * LANES));
            store_floats(to + plane * out.stride[SF_C], plane < last ? v : keep_if(real, v));
        }
        if (++at[SF_X] == out.size[SF_X] && (at[SF_X] = 0, ++at[SF_Y] == out.size[SF_Y]))
            at[SF_Y] = 0, at[SF_N]++;
    }
}

const sf_attention_kernels FOR_ISA(sf_attention_kernels) = {scratch_floats, attend, sum_products,
                                                            mix, normalise};
