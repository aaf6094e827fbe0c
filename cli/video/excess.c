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

/* Some rows of a plane. */
typedef struct band {
    char *first;
    ptrdiff_t stride, count;
} band;

SF_INLINE band band_of(const sfumo_tensor *plane, span rows) {
    return (band){samples_of(plane, rows.first), plane->strides[0],
                  SF_MIN(rows.end, sf_height(plane)) - rows.first};
}

/* One loop over the rectangle, which is too small to be worth vectorising. */
SF_INLINE void add(band rows, bool wide, span columns, float amount, int top) {
    if (fabsf(amount) <= 0.5f)
        return;
    for (ptrdiff_t x = columns.first, left = rows.count * (columns.end - x); left > 0; left--) {
        put_sample(rows.first, wide, x, sample_at(rows.first, wide, x) + amount, 0, top);
        if (++x == columns.end)
            x = columns.first, rows.first += rows.stride;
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
        float furthest = SF_MAX(fabsf(rgb.r), fabsf(rgb.b));
        marks[x] = -((fabsf(luma) > half) | (SF_MAX(furthest, fabsf(rgb.g)) > reach));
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
    const int top = wide ? k->top : UINT8_MAX, across = c->video->halved[1];
    band bands[3] = {band_of(to->planes->plane, rows)};
    for (int i = 1; i < 3 && to->with_chroma; i++)
        bands[i] = band_of(&to->planes->plane[i], halve_span(rows, c->video->halved[0]));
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
        const span columns = to->columns[x], chroma = halve_span(columns, across);
        add(bands[0], wide, columns, excess[0], top);
        add(bands[1], wide, chroma, excess[1], top);
        add(bands[2], wide, chroma, excess[2], top);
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
