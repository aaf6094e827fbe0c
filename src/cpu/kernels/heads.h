/* Moving a head's channels, which may start anywhere in a plane, out of a map and into it. */
#pragma once

#include "cpu/attention.h"
#include "cpu/simd/zip.h"

/* Gives every lane the sum of all. */
SF_INLINE vfloat sum_lanes(vfloat v) {
    REPEAT(round, __builtin_ctz(LANES))
        v = ZIP(v, v, LOW_HALVES) + ZIP(v, v, HIGH_HALVES);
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

/* Stores a plane of `count` pixels, from vectors that lie `step` apart. The last head also clears
 * the channels that only pad its plane. */
SF_INLINE void store_plane(const sf_attention_task *task, const head *out, char *const *pixels,
                           int count, int plane, const vfloat *from, ptrdiff_t step) {
    const int first = out->phase - plane * LANES, end = out->end - plane * LANES,
              written = task->head + 1 == task->spec->heads ? LANES : end;
    const vint real = lanes_within(0, end);
    const ptrdiff_t offset = plane * out->plane;
    for (int i = 0; i < count; i++)
        if (pixels[i])
            store_lanes((float *)(pixels[i] + offset), keep_if(real, from[i * step]), first,
                        written);
}
