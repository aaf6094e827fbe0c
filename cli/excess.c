/* Carries super-white, sub-black and colours out of gamut past a pipeline that sees only RGB. */
#include "io/yuv_rows.h"
#include "route.h"

/* Rounding and halving chroma put the colours of any RGB picture about this many 8-bit steps out.
 */
enum { ROUNDING = 3 };

typedef struct span {
    int first, end;
} span;

/* Those of `count` pixels whose centres lie in the input's pixel `at`. */
static span find_span(const sf_placement *placement, int axis, int at, int count) {
    int ends[2];
    for (int i = 0; i < 2; i++) {
        double edge = (at + i - placement->origin[axis]) / placement->step[axis];
        ends[i] = (int)sf_clamp((int64_t)ceil(edge - 0.5), 0, count);
    }
    return (span){SF_MIN(ends[0], ends[1]), SF_MAX(ends[0], ends[1])};
}

SF_INLINE span halve_span(span pixels, int halved) {
    return (span){(pixels.first + halved) >> halved, (pixels.end + halved) >> halved};
}

SF_INLINE void add(const sfumo_tensor *plane, bool wide, span rows, span columns, float amount,
                   int top) {
    for (int y = rows.first; y < SF_MIN(rows.end, sf_height(plane)); y++) {
        void *line = sf_origin(plane) + y * plane->strides[0];
        for (int x = columns.first; x < columns.end; x++)
            put_sample(line, wide, x, sample_at(line, wide, x) + amount, 0, top);
    }
}

SF_INLINE float excess_of(float value, float white) {
    return value - SF_MIN(SF_MAX(value, 0), white);
}

SF_INLINE void mark_excess(const converter *c, bool wide, const void *restrict samples,
                           int32_t *restrict marks) {
    const coding k = c->coding;
    const float *u = row(c, 0), *v = row(c, 1), half = k.white / 2;
    const float reach = half + ROUNDING * (float)(k.top + 1) / 256;
    for (ptrdiff_t x = 0, width = c->width; x < width; x++) {
        float luma = sample_at(samples, wide, x) - (k.black + half);
        colour rgb = to_rgb(&k, luma, u[x], v[x]);
        marks[x] = -((fabsf(luma) > half) | (fabsf(rgb.r) > reach) | (fabsf(rgb.g) > reach) |
                     (fabsf(rgb.b) > reach));
    }
}

typedef struct target {
    const sf_planes *planes;
    coding coding;
    bool with_chroma;
    span *columns; /* for each of the input's */
} target;

SF_INLINE void restore_row(const converter *c, bool wide, int y, const target *to, span rows) {
    const void *luma = read_row(c, wide, y);
    const coding *k = &to->coding;
    const int *halved = to->planes->video->halved;
    int32_t *marks = (int32_t *)row(c, 3);
    mark_excess(c, wide, luma, marks);
    marks[c->width] = -1;
    for (ptrdiff_t x = 0;; x++) {
        if (!marks[x])
            x = (int32_t *)memchr(marks + x, 0xff, (size_t)(c->width + 1 - x) * sizeof *marks) -
                marks;
        if (x == c->width)
            return;
        colour rgb =
            to_rgb(&c->coding, sample_at(luma, wide, x) - k->black, row(c, 0)[x], row(c, 1)[x]);
        float excess[3];
        from_rgb(k,
                 (colour){excess_of(rgb.r, k->white), excess_of(rgb.g, k->white),
                          excess_of(rgb.b, k->white)},
                 excess);
        if (fabsf(excess[0]) > 0.5f)
            add(to->planes->plane, wide, rows, to->columns[x], excess[0], k->top);
        for (int i = 1; i < 3 && to->with_chroma; i++)
            if (fabsf(excess[i]) > 0.5f)
                add(&to->planes->plane[i], wide, halve_span(rows, halved[0]),
                    halve_span(to->columns[x], halved[1]), excess[i], k->top);
    }
}

VECTORISED static void restore_rows(const converter *c, const sf_placement *placement,
                                    const target *to) {
    for (int y = 0; y < sf_height(c->planes->plane); y++) {
        span rows = find_span(placement, 0, y, sf_height(to->planes->plane));
        if (rows.first < rows.end && c->video->bits > 8)
            restore_row(c, true, y, to, rows);
        else if (rows.first < rows.end)
            restore_row(c, false, y, to, rows);
    }
}

sfumo_status restore_excess(const sf_planes *from, const sf_placement *placement, bool with_chroma,
                            const sf_planes *to) {
    converter c;
    SF_TRY(start(from, &c));
    span *columns = calloc((size_t)c.width, sizeof *columns);
    for (int x = 0; columns && x < c.width; x++)
        columns[x] = find_span(placement, 1, x, sf_width(to->plane));
    if (columns)
        restore_rows(&c, placement,
                     &(target){to, coding_of(to->video, to->video->matrix),
                               with_chroma && !to->video->grey, columns});
    sfumo_status status = columns ? SFUMO_OK : SF_OUT_OF_MEMORY();
    free(columns);
    free(c.rows);
    return status;
}
