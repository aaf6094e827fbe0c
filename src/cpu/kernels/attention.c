/* Attention and layer normalisation. In a window attention each lane has a query of its own, so
 * heads of any depth fill the vectors, and a softmax needs no sums across lanes. */
#include "cpu/attention.h"

#include <math.h>

#include "cpu/kernels/common.h"

enum { ROWS = 6, WIDTH = REGISTERS == 32 ? SF_QUERY_VECTORS : 2 /* vectors */ };

#if LANES == 16
#define LANE_LIST(f)                                                                               \
    f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), \
        f(15)
#elif LANES == 8
#define LANE_LIST(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
#define LANE_LIST(f) f(0), f(1), f(2), f(3)
#endif
#define LOW_HALVES(i) ((i) / 2 + (i) % 2 * LANES)
#define HIGH_HALVES(i) (LOW_HALVES(i) + LANES / 2)

SF_INLINE void transpose(vfloat v[LANES]) {
    REPEAT(round, __builtin_ctz(LANES)) {
        vfloat old[LANES];
        REPEAT(i, LANES)
            old[i] = v[i];
        REPEAT(i, LANES / 2) {
            v[2 * i] = __builtin_shufflevector(old[i], old[i + LANES / 2], LANE_LIST(LOW_HALVES));
            v[2 * i + 1] =
                __builtin_shufflevector(old[i], old[i + LANES / 2], LANE_LIST(HIGH_HALVES));
        }
    }
}

/* Gives every lane the sum of all. */
SF_INLINE vfloat sum_lanes(vfloat v) {
    REPEAT(round, __builtin_ctz(LANES))
        v = __builtin_shufflevector(v, v, LANE_LIST(LOW_HALVES)) +
            __builtin_shufflevector(v, v, LANE_LIST(HIGH_HALVES));
    return v;
}

SF_INLINE vint lanes_within(int first, int end) {
    const vint lanes = {LANE_LIST()};
    return (lanes >= first) & (lanes < end);
}

/* Another thread may be writing the other lanes. */
SF_INLINE void store_lanes(float *to, vfloat v, int first, int end) {
    if (first <= 0 && end >= LANES) {
        store_floats(to, v);
        return;
    }
#if LANES == 16
    _mm512_mask_storeu_ps(to, (__mmask16)lane_signs(lanes_within(first, end)), v);
#elif LANES == 8
    _mm256_maskstore_ps(to, (native)lanes_within(first, end), v);
#else
    for (int lane = SF_MAX(first, 0); lane < SF_MIN(end, LANES); lane++)
        to[lane] = v[lane];
#endif
}

/* 2^x for x <= 0, to 2e-7. It stops at 2^-80, so that products of it are seldom denormal. */
SF_INLINE vfloat power_of_two(vfloat x) {
    static const float terms[] = {1.3264727e-3f, 9.6715129e-3f, 5.5507337e-2f,
                                  0.24022242f,   0.69314698f,   1};
    x = at_least(floats_of(-80), x);
    const vfloat shifted = x + (0x1.8p23f + 127), rest = x - (shifted - (0x1.8p23f + 127));
    vfloat series = floats_of(*terms);
    REPEAT(i, SF_COUNT(terms) - 1)
        series = multiply_add(series, rest, floats_of(terms[i + 1]));
    return series * (vfloat)((vuint)shifted << 23);
}

/* ---- Products of small matrices ---- */

/* out[row] (+)= the sum over t of left[row * down + t * along] * right[t]. Rows of `out` and of
 * `right` are `pitch` floats apart. */
typedef struct product {
    float *out;
    const float *left, *right;
    ptrdiff_t down, along, pitch;
    int rows, terms;
    bool adds;
} product;

SF_INLINE void multiply_block(const product *p, int first, int rows, int vectors) {
    const ptrdiff_t down = p->down, along = p->along, pitch = p->pitch;
    const float *left = p->left + first * down, *right = p->right;
    float *out = p->out + first * pitch;
    vfloat sums[ROWS * WIDTH], under[WIDTH];
    REPEAT(i, rows * vectors)
        sums[i] =
            p->adds ? load_floats(out + i / vectors * pitch + i % vectors * LANES) : (vfloat){0};
    for (int t = p->terms; t > 0; t--, left += along, right += pitch) {
        REPEAT(v, vectors)
            under[v] = held(load_floats(right + v * LANES));
        REPEAT(i, rows * vectors)
            sums[i] =
                multiply_add(floats_of(left[i / vectors * down]), under[i % vectors], sums[i]);
    }
    REPEAT(i, rows * vectors)
        store_floats(out + i / vectors * pitch + i % vectors * LANES, sums[i]);
}

SF_INLINE void multiply_rows(const product *p, int vectors) {
    int row = 0;
    for (; p->rows - row >= ROWS && p->rows - row != 8; row += ROWS)
        multiply_block(p, row, ROWS, vectors);
    for (; p->rows - row >= 4; row += 4)
        multiply_block(p, row, 4, vectors);
    for (; row < p->rows; row++)
        multiply_block(p, row, 1, vectors);
}

static void multiply(product p, int vectors) {
    for (int width; vectors; vectors -= width, p.out += width * LANES, p.right += width * LANES) {
        width = vectors >= WIDTH ? WIDTH : SF_MIN(vectors, 2);
        if (width == WIDTH)
            multiply_rows(&p, WIDTH);
        else if (width == 2)
            multiply_rows(&p, 2);
        else
            multiply_rows(&p, 1);
    }
}

/* ---- A head's channels in a patch ---- */

typedef struct head {
    char *origin; /* of the first plane that holds any */
    ptrdiff_t down, plane;
    int top, left;
    unsigned height, width;
    int phase, end, planes; /* its channels, counted from that plane */
} head;

static head head_in(const sf_attention_task *task, const sf_patch *patch, int first) {
    const int channel = first + task->head * task->spec->depth, phase = channel % LANES,
              end = phase + task->spec->depth;
    return (head){sf_patch_at(patch, task->n, channel / LANES, 0, 0),
                  patch->stride[SF_Y],
                  patch->stride[SF_C],
                  patch->from[SF_Y],
                  patch->from[SF_X],
                  (unsigned)patch->size[SF_Y],
                  (unsigned)patch->size[SF_X],
                  phase,
                  end,
                  (end + LANES - 1) / LANES};
}

static head operand(const sf_attention_task *task, int role) {
    return head_in(task, &task->launch->in[role], task->spec->first[role]);
}

/* NULL outside the patch. */
SF_INLINE char *pixel_at(const head *head, int y, int x) {
    y -= head->top, x -= head->left;
    return (unsigned)y < head->height && (unsigned)x < head->width
               ? head->origin + y * head->down + (ptrdiff_t)x * VECTOR_BYTES
               : NULL;
}

/* Lists pixels of the window from `first` on, with NULL from `end` on. Returns whether any is not.
 */
static bool list_pixels(const sf_attention_task *task, const head *head, int64_t first, int count,
                        char **pixels) {
    const int length = task->across->length, real = (int)SF_MIN(task->end - first, count);
    int y = task->top + (int)(first / length) * task->down->step, column = (int)(first % length);
    bool found = false;
    for (int i = 0; i < count; i++) {
        pixels[i] = i < real ? pixel_at(head, y, task->left + column * task->across->step) : NULL;
        found |= pixels[i] != NULL;
        if (++column == length)
            column = 0, y += task->down->step;
    }
    return found;
}

SF_INLINE vfloat plane_of(const head *head, const char *pixel, int plane) {
    return pixel ? load_floats(pixel + plane * head->plane) : (vfloat){0};
}

SF_INLINE void copy_pixel(const head *head, const char *pixel, float *to) {
    for (int plane = 0; plane < head->planes; plane++)
        store_floats(to + plane * LANES, plane_of(head, pixel, plane));
}

/* The last head also clears the channels that only pad its plane. */
SF_INLINE void store_plane(const sf_attention_task *task, const head *out, char *pixel, int plane,
                           vfloat v) {
    const int first = out->phase - plane * LANES, end = out->end - plane * LANES;
    if (pixel)
        store_lanes((float *)(pixel + plane * out->plane), keep_if(lanes_within(0, end), v), first,
                    task->head + 1 == task->spec->heads ? LANES : end);
}

/* ---- Window attention ---- */

enum { BLOCK = WIDTH * LANES }; /* queries */

/* Copies the keys and values that take part, a row each, and notes their numbers. */
static int copy_keys(const sf_attention_task *task, float *keys, float *values, int *numbers) {
    const sf_windows down = *task->down, across = *task->across;
    const head k = operand(task, SF_KEYS), v = operand(task, SF_VALUES);
    const ptrdiff_t pitch = sf_head_pitch(task->spec, LANES);
    int count = 0;
    for (int j = 0, y = task->top - down.margin; j < down.keys; j++, y += down.step) {
        for (int i = 0, x = task->left - across.margin; i < across.keys; i++, x += across.step) {
            if (y < -down.margin || y >= down.end || x < -across.margin || x >= across.end)
                continue;
            copy_pixel(&k, pixel_at(&k, y, x), keys + count * pitch);
            copy_pixel(&v, pixel_at(&v, y, x), values + count * pitch);
            numbers[count++] = j * across.keys + i;
        }
    }
    return count;
}

/* Turns one vector of each row of scores into weights, and returns 1 / their sum. */
static vfloat soften(float *scores, ptrdiff_t pitch, int count, const float *bias,
                     const int *numbers) {
    vfloat largest = floats_of(-INFINITY), total = {0};
    for (int i = 0; i < count; i++) {
        vfloat score = load_floats(scores + i * pitch);
        if (bias)
            store_floats(scores + i * pitch,
                         score += load_floats(bias + (ptrdiff_t)numbers[i] * LANES));
        largest = at_least(score, largest);
    }
    for (int i = 0; i < count; i++) {
        vfloat weight = power_of_two(load_floats(scores + i * pitch) - largest);
        store_floats(scores + i * pitch, weight);
        total += weight;
    }
    return 1 / total;
}

static void attend(const sf_attention_task *task) {
    const sf_attention *spec = task->spec;
    const head q = operand(task, SF_QUERIES), out = head_in(task, &task->launch->out, 0);
    const ptrdiff_t pitch = sf_head_pitch(spec, LANES), all = sf_key_count(spec);
    float *turned = task->scratch, *scores = turned + pitch * BLOCK, *keys = scores + all * BLOCK,
          *values = keys + all * pitch;
    int *numbers = (int *)(values + all * pitch), count = 0;
    for (int64_t first = task->first; first < task->end; first += BLOCK) {
        const int vectors = (int)sf_ceil_div(SF_MIN(task->end - first, BLOCK), LANES);
        char *from[BLOCK], *to[BLOCK];
        vfloat square[LANES], factors[WIDTH];
        if (!list_pixels(task, &out, first, BLOCK, to))
            continue;
        count = count ? count : copy_keys(task, keys, values, numbers);
        list_pixels(task, &q, first, BLOCK, from);
        for (int v = 0; v < vectors; v++) {
            for (int plane = 0; plane < q.planes; plane++) {
                REPEAT(i, LANES)
                    square[i] =
                        plane_of(&q, from[v * LANES + i], plane) * (spec->scale * SF_LOG2_E);
                transpose(square);
                REPEAT(i, LANES)
                    store_floats(turned + (plane * LANES + i) * BLOCK + v * LANES, square[i]);
            }
        }
        multiply((product){scores, keys + operand(task, SF_KEYS).phase, turned + q.phase * BLOCK,
                           pitch, 1, BLOCK, count, spec->depth},
                 vectors);
        for (int v = 0; v < vectors; v++)
            factors[v] =
                soften(scores + v * LANES, BLOCK, count,
                       task->bias ? task->bias + (first + v * LANES) * all : NULL, numbers);
        multiply((product){turned + out.phase * BLOCK, values + operand(task, SF_VALUES).phase,
                           scores, 1, pitch, BLOCK, spec->depth, count},
                 vectors);
        for (int v = 0; v < vectors; v++) {
            for (int plane = 0; plane < out.planes; plane++) {
                REPEAT(i, LANES)
                    square[i] =
                        keep_if(ints_of(-(plane * LANES + i >= out.phase &&
                                          plane * LANES + i < out.end)),
                                load_floats(turned + (plane * LANES + i) * BLOCK + v * LANES)) *
                        factors[v];
                transpose(square);
                REPEAT(i, LANES)
                    store_plane(task, &out, to[v * LANES + i], plane, square[i]);
            }
        }
    }
}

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
    memset(products, 0, (size_t)sf_product_floats(task->spec, LANES) * sizeof *products);
    for (int64_t first = task->first; first < task->end; first += SF_PIXELS_AT_ONCE) {
        const int count = (int)SF_MIN(task->end - first, SF_PIXELS_AT_ONCE);
        const float *q = copy_pixels(task, SF_QUERIES, first, count, rows) - out.phase,
                    *k = copy_pixels(task, SF_KEYS, first, count, rows + size) - out.phase;
        multiply((product){products, k + out.phase, q, 1, pitch, pitch, (int)depth, count, true},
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
        for (int c = 0; c < depth; c++) {
            vfloat *row = (vfloat *)(weights + c * pitch + at);
            *row = keep_if(real, *row * factor * norms[pitch + out.phase + c]);
        }
        const vfloat share = soften(weights + at, pitch, depth, NULL, NULL);
        for (int c = 0; c < depth; c++)
            *(vfloat *)(weights + c * pitch + at) *= share;
    }
    for (int64_t first = task->first; first < task->end; first += SF_PIXELS_AT_ONCE) {
        const int count = (int)SF_MIN(task->end - first, SF_PIXELS_AT_ONCE);
        char *to[SF_PIXELS_AT_ONCE];
        if (!list_pixels(task, &out, first, count, to))
            continue;
        multiply((product){mixed, copy_pixels(task, SF_VALUES, first, count, values), weights,
                           pitch, 1, pitch, count, depth},
                 out.planes);
        for (int plane = 0; plane < out.planes; plane++)
            for (int i = 0; i < count; i++)
                store_plane(task, &out, to[i], plane,
                            load_floats(mixed + i * pitch + plane * LANES));
    }
}

static int64_t scratch_floats(const sf_layer *layer) {
    const sf_attention *spec = &layer->attention;
    const int64_t pitch = sf_head_pitch(spec, LANES);
    return layer->kind == SF_WINDOW_ATTENTION
               ? pitch * BLOCK + sf_key_count(spec) * (BLOCK + 2 * pitch + 1)
               : sf_product_floats(spec, LANES) + 2 * (SF_PIXELS_AT_ONCE * pitch + 2 * LANES);
}

/* ---- Layer normalisation ---- */

static void normalise(const sf_layer *layer, const sf_layer_launch *launch, const float *terms,
                      int64_t first, int64_t end) {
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
        for (int plane = 0; plane < last; plane++)
            mean += load_floats(from + plane * in.stride[SF_C]);
        mean = layer->norm.centres ? sum_lanes(mean) * share : (vfloat){0};
        vfloat squares = keep_if(real, (tail - mean) * (tail - mean));
        for (int plane = 0; plane < last; plane++) {
            vfloat v = load_floats(from + plane * in.stride[SF_C]) - mean;
            squares = multiply_add(v, v, squares);
        }
        const vfloat factor =
            floats_of(1 / sqrtf(sum_lanes(squares)[0] * share + layer->norm.epsilon));
        for (ptrdiff_t plane = 0; plane <= last; plane++) {
            vfloat v = multiply_add((load_floats(from + plane * in.stride[SF_C]) - mean) * factor,
                                    load_floats(terms + 2 * plane * LANES),
                                    load_floats(terms + (2 * plane + 1) * LANES));
            store_floats(to + plane * out.stride[SF_C], plane < last ? v : keep_if(real, v));
        }
        if (++at[SF_X] == out.size[SF_X] && (at[SF_X] = 0, ++at[SF_Y] == out.size[SF_Y]))
            at[SF_Y] = 0, at[SF_N]++;
    }
}

const sf_attention_kernels FOR_ISA(sf_attention_kernels) = {scratch_floats, attend, sum_products,
                                                            mix, normalise};
