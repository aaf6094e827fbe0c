/* Window attention. Each lane has a query of its own, so heads of any depth fill the vectors, and a
 * softmax needs no sums across lanes. Keys come in rounds whose scores stay in the L1 cache; the
 * sums so far fade whenever a round brings a larger score. */
#pragma once

#include <float.h>

#include "cpu/kernels/heads.h"
#include "cpu/kernels/small_products.h"

enum {
    BLOCK = WIDTH * LANES, /* queries */
    KEYS_AT_ONCE = 12 * ROWS,

};

static int64_t window_floats(const sf_attention *spec) {
    const int64_t pitch = sf_head_pitch(spec, LANES);
    return (2 * pitch + KEYS_AT_ONCE) * BLOCK + sf_key_count(spec) * (2 * pitch + 1);
}

/* Copies `count` pixels of a row of the window, from column `x` on. */
static void copy_row(const sf_attention_task *task, const head *in, int y, int x, int count,
                     float *to) {
    const ptrdiff_t pitch = sf_head_pitch(task->spec, LANES), step = task->across->step;
    const char *first = pixel_at(in, y, x);
    if (!first || !pixel_at(in, y, x + (count - 1) * (int)step)) {
        for (int i = 0; i < count; i++)
            copy_pixel(in, pixel_at(in, y, x + i * (int)step), to + i * pitch);
        return;
    }
    for (int plane = in->planes; plane; plane--, first += in->plane, to += LANES)
        for (ptrdiff_t i = 0; i < count; i++)
            store_floats(to + i * pitch, load_floats(first + i * step * VECTOR_BYTES));
}

/* Those of a window's keys, along one axis, that take part. */
static sf_span keys_in_use(const sf_windows *windows, int start) {
    const int first = (int)SF_MIN(sf_ceil_div(SF_MAX(-start, 0), windows->step), windows->keys);
    const int64_t end =
        sf_ceil_div(SF_MAX(windows->end + windows->margin - start, 0), windows->step);
    return (sf_span){first, (int)sf_clamp(end, first, windows->keys) - first};
}

/* Copies the keys and values that take part, a row each, and notes their numbers. */
static int copy_keys(const sf_attention_task *task, float *keys, float *values, int *numbers) {
    const sf_windows *down = task->down, *across = task->across;
    const sf_span rows = keys_in_use(down, task->top), columns = keys_in_use(across, task->left);
    const head k = operand(task, SF_KEYS), v = operand(task, SF_VALUES);
    const ptrdiff_t pitch = sf_head_pitch(task->spec, LANES);
    const int x = task->left - across->margin + columns.first * across->step;
    int count = 0;
    for (int j = rows.first; j < rows.first + rows.count; j++) {
        const int y = task->top - down->margin + j * down->step;
        copy_row(task, &k, y, x, columns.count, keys + count * pitch);
        copy_row(task, &v, y, x, columns.count, values + count * pitch);
        for (int i = columns.first; i < columns.first + columns.count; i++)
            numbers[count++] = j * across->keys + i;
    }
    return count;
}

/* For the rows of the next window that lie beside the task's part of this one. */
static void wish_for_next(wish_list *wishes, const sf_attention_task *task) {
    const sf_windows *across = task->across;
    const int top = task->top + (int)(task->first / across->length),
              left = task->left + across->length,
              bottom = task->top + (int)sf_ceil_div(task->end, across->length);
    clear_wishes(wishes);
    for (int role = 0; role <= SF_ROLES && across->step == 1; role++) {
        const head in =
            role < SF_ROLES ? operand(task, role) : head_in(task, &task->launch->out, 0);
        const int first = SF_MAX(top, in.top),
                  rows = SF_MIN(bottom, in.top + (int)in.height) - first;
        const char *corner = pixel_at(&in, first, left);
        for (int plane = 0; corner && plane < in.planes; plane++)
            wish_for(wishes, corner + plane * in.plane, across->length, VECTOR_BYTES, rows,
                     in.down);
    }
    spread_wishes(wishes,
                  sf_ceil_div(task->end - task->first, BLOCK) *
                      sf_ceil_div(2 * sf_key_count(task->spec) * task->spec->depth,
                                  (int64_t)ROWS * TERMS_PER_GRANT),
                  0);
}

/* Gives each channel of the queries' planes a row. */
static void turn_queries(const sf_attention_task *task, int64_t first, int vectors, float *turned) {
    const head q = operand(task, SF_QUERIES);
    const float scale = task->spec->scale * SF_LOG2_E;
    char *from[BLOCK];
    list_pixels(task, &q, first, BLOCK, from);
    for (int v = 0; v < vectors; v++) {
        for (int plane = 0; plane < q.planes; plane++) {
            vfloat square[LANES];
            REPEAT(i, LANES)
                square[i] = plane_of(&q, from[v * LANES + i], plane) * scale;
            transpose_square(square);
            REPEAT(i, LANES)
                store_floats(turned + (plane * LANES + i) * BLOCK + v * LANES, square[i]);
        }
    }
}

/* Turns one vector of each row of scores into weights, and returns their sum. */
static vfloat weigh(float *scores, ptrdiff_t pitch, int count, vfloat largest) {
    vfloat total = {0};
    for (int i = 0; i < count; i++) {
        const vfloat weight = power_of_two(load_floats(scores + i * pitch) - largest);
        store_floats(scores + i * pitch, weight);
        total += weight;
    }
    return total;
}

/* Stores one vector of each row of sums. The rows around the head's may hold anything. */
static void store_turned(const sf_attention_task *task, const head *out, char *const *to,
                         float *sums, vfloat factor) {
    for (ptrdiff_t row = out->phase; row < out->end; row++)
        *(vfloat *)(sums + row * BLOCK) *= factor;
    for (int plane = 0; plane < out->planes; plane++) {
        vfloat square[LANES];
        REPEAT(i, LANES)
            square[i] = load_floats(sums + (plane * LANES + i) * BLOCK);
        transpose_square(square);
        store_plane(task, out, to, LANES, plane, square, 1);
    }
}

static void attend(const sf_attention_task *task) {
    const sf_attention *spec = task->spec;
    const head out = head_in(task, &task->launch->out, 0);
    const ptrdiff_t pitch = sf_head_pitch(spec, LANES), all = sf_key_count(spec);
    float *queries = task->scratch, *sums = queries + pitch * BLOCK, *scores = sums + pitch * BLOCK,
          *keys = scores + KEYS_AT_ONCE * BLOCK, *values = keys + all * pitch;
    const int phases[] = {operand(task, SF_QUERIES).phase, operand(task, SF_KEYS).phase,
                          operand(task, SF_VALUES).phase};
    int *numbers = (int *)(values + all * pitch), count = 0;
    wish_list wishes;
    wish_for_next(&wishes, task);
    for (int64_t first = task->first; first < task->end; first += BLOCK) {
        const int vectors = (int)sf_ceil_div(SF_MIN(task->end - first, BLOCK), LANES);

        char *to[BLOCK];
        if (!list_pixels(task, &out, first, BLOCK, to))
            continue;
        count = count ? count : copy_keys(task, keys, values, numbers);
        turn_queries(task, first, vectors, queries);

        vfloat largest[WIDTH], fades[WIDTH], totals[WIDTH] = {0};
        REPEAT(v, WIDTH)
            largest[v] = floats_of(-FLT_MAX);
        for (ptrdiff_t key = 0; key < count; key += KEYS_AT_ONCE) {
            const int round = (int)SF_MIN(count - key, KEYS_AT_ONCE);
            memcpy(fades, largest, sizeof fades);
            multiply(&(product){scores, keys + key * pitch + phases[SF_KEYS],
                                queries + phases[SF_QUERIES] * BLOCK, pitch, 1, BLOCK, round,
                                spec->depth, &wishes,
                                .bias = task->bias ? task->bias + first * all : NULL, numbers + key,
                                all * LANES, largest},
                     vectors);
            for (int v = 0; v < vectors; v++) {
                fades[v] = power_of_two(fades[v] - largest[v]);
                totals[v] =
                    totals[v] * fades[v] + weigh(scores + v * LANES, BLOCK, round, largest[v]);
            }
            multiply(&(product){sums + out.phase * BLOCK, values + key * pitch + phases[SF_VALUES],
                                scores, 1, pitch, BLOCK, spec->depth, round, &wishes,
                                key ? fades : NULL},
                     vectors);
        }
        for (int v = 0; v < vectors; v++)
            store_turned(task, &out, to + v * LANES, sums + v * LANES, 1 / totals[v]);
    }
}
