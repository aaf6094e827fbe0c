#include "stages/resize_weights.h"

#include <math.h>
#include <stdlib.h>

#include "ir/resample.h"
#include "os/limits.h"

typedef struct mapping {
    sf_interpolation how;
    int from, to;
    double step;    /* input pixels per output pixel */
    double nearest; /* summed step by step, as OpenCV does: its rounding settles the ties */
} mapping;

static double cubic(double a, double distance) {
    const double d = fabs(distance);
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
}

static double lanczos(double distance) {
    if (distance == rint(distance) || fabs(distance) > 3)
        return distance == 0;
    double angle = M_PI * distance;
    return 3 * sin(angle) * sin(angle / 3) / (angle * angle);
}

static double stretch_of(const mapping *map) {
    return SF_MAX(map->step, 1);
}

/* How far Pillow's filter reaches to each side, in input pixels. */
static double reach_of(const mapping *map) {
    static const double radii[] = {[SFUMO_RESIZE_AREA] = 0.5,
                                   [SFUMO_RESIZE_LINEAR] = 1,
                                   [SFUMO_RESIZE_CUBIC] = 2,
                                   [SFUMO_RESIZE_LANCZOS] = 3};
    return radii[map->how.method] * stretch_of(map);
}

static double filter_at(sfumo_resize_method method, double distance) {
    switch (method) {
    case SFUMO_RESIZE_AREA: return distance > -0.5 && distance <= 0.5;
    case SFUMO_RESIZE_LINEAR: return fmax(1 - fabs(distance), 0);
    case SFUMO_RESIZE_CUBIC: return fabs(distance) < 2 ? cubic(-0.5, distance) : 0;
    default: return lanczos(distance);
    }
}

/* The filter is widened by the step, and cut at the picture's ends. Where a pixel lies on a box's
 * edge, rounding decides, so these are Pillow's operations in its order. */
static sf_span weigh_widely(const mapping *map, int i, double *weights) {
    double centre = (i + 0.5) * map->step, squeeze = 1 / stretch_of(map);
    sf_span span = {(int)fmax(centre - reach_of(map) + 0.5, 0)};
    span.count = (int)fmin(centre + reach_of(map) + 0.5, map->from) - span.first;
    for (int n = 0; n < span.count; n++)
        weights[n] = filter_at(map->how.method, (span.first + n - centre + 0.5) * squeeze);
    return span;
}

static int most_taps(const mapping *map) {
    if (map->how.antialias)
        return (int)ceil(2 * reach_of(map)) + 1;
    switch (map->how.method) {
    case SFUMO_RESIZE_NEAREST: return 1;
    case SFUMO_RESIZE_LINEAR: return 2;
    case SFUMO_RESIZE_CUBIC: return 4;
    case SFUMO_RESIZE_AREA: return map->how.enlarging ? 2 : (int)ceil(map->step) + 1;
    default: return (int)ceil(2 * reach_of(map)) + 1;
    }
}

/* Writes the weights of output `i`, not yet normalised. The span may pass the picture's ends. */
static sf_span weigh(mapping *map, int i, double *weights) {
    double centre = (i + 0.5) * map->step - 0.5, left = i * map->step, right = left + map->step;
    int below = (int)floor(centre);
    sf_span span = {below, most_taps(map)};
    double past = centre - below;

    if (map->how.method == SFUMO_RESIZE_NEAREST) {
        map->nearest += i ? map->step : map->step / 2;
        span.first = (int)map->nearest;
        weights[0] = 1;
    } else if (map->how.method == SFUMO_RESIZE_CUBIC) {
        span.first--;
        for (int n = 0; n < span.count; n++)
            weights[n] = cubic(-0.75, span.first + n - centre);
    } else if (map->how.method ==
               SFUMO_RESIZE_LANCZOS) { /* cut at the picture's ends, as in Pillow */
        double reach = reach_of(map);
        span.first = (int)SF_MAX(floor(centre - reach) + 1, 0);
        span.count = (int)SF_MIN(ceil(centre + reach), map->from) - span.first;
        for (int n = 0; n < span.count; n++)
            weights[n] = lanczos((span.first + n - centre) / stretch_of(map));
    } else if (map->how.method == SFUMO_RESIZE_AREA && !map->how.enlarging) {
        span.first = (int)((int64_t)i * map->from / map->to);
        span.count = (int)sf_ceil_div((i + 1) * (int64_t)map->from, map->to) - span.first;
        for (int n = 0; n < span.count; n++) {
            double cover = SF_MIN(right, span.first + n + 1) - SF_MAX(left, span.first + n);
            weights[n] = cover > 1e-3 ? cover : 0; /* OpenCV ignores slivers */
        }
    } else {
        if (map->how.method ==
            SFUMO_RESIZE_AREA) { /* OpenCV's rule: blend only across a pixel's edge */
            span.first = (int)left;
            past = (float)(i + 1 - (span.first + 1) * ((double)map->to / map->from));
            past = past > 0 ? past - floor(past) : 0;
        }
        weights[0] = 1 - past;
        weights[1] = past;
    }
    return span;
}

sfumo_status sf_weigh_axis(sf_program *program, sf_interpolation how, int from, int to,
                           sf_axis *axis) {
    if (how.antialias && from == to) /* which is the same, with one tap */
        how = (sf_interpolation){SFUMO_RESIZE_NEAREST};
    mapping map = {how, from, to};
    map.step = how.method == SFUMO_RESIZE_NEAREST || how.antialias ? (double)from / to
                                                                   : 1 / ((double)to / from);
    int taps = SF_MIN(most_taps(&map), map.from);
    size_t most = SF_MAX(taps, 4); /* only spans of up to 4 pass the picture's ends */
    bool is_wide = sf_is_wide(program->output->tensor.type);
    size_t tap_bytes = sizeof(float) + is_wide * sizeof(double);
    SF_TRY(sf_check_memory(map.to * (sizeof(sf_span) + (double)(taps * tap_bytes)) +
                           (double)most * sizeof(double)));
    sf_span *spans = sf_heap_new(program->heap, (size_t)map.to, sizeof *spans);
    float *weights = sf_heap_new(program->heap, (size_t)map.to * (size_t)taps, sizeof *weights);
    double *wide =
        is_wide ? sf_heap_new(program->heap, (size_t)map.to * (size_t)taps, sizeof *wide) : NULL;
    double *raw = spans && weights && (wide || !is_wide) ? calloc(most, sizeof *raw) : NULL;
    if (!raw)
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i < map.to; i++) {
        sf_span span = how.antialias ? weigh_widely(&map, i, raw) : weigh(&map, i, raw);
        int first = sf_border_index(span.first, map.from, SFUMO_BORDER_REPLICATE);
        int last = sf_border_index(span.first + span.count - 1, map.from, SFUMO_BORDER_REPLICATE);
        double sum = 0;
        for (int n = 0; n < span.count; n++)
            sum += raw[n];
        /* Taps beyond an end fall on the pixel at that end. */
        for (int n = 0; n < span.count; n++)
            weights[(size_t)i * taps + sf_clamp(span.first + n, first, last) - first] +=
                (float)(how.is_whole
                            ? ldexp(round(ldexp(raw[n] / sum, SF_WEIGHT_BITS)), -SF_WEIGHT_BITS)
                            : raw[n] / sum);
        for (int n = 0; wide && n < span.count; n++)
            wide[(size_t)i * taps + sf_clamp(span.first + n, first, last) - first] += raw[n] / sum;
        spans[i] = (sf_span){first, last - first + 1};
    }
    free(raw);
    *axis = (sf_axis){taps, spans, weights, wide};
    return SFUMO_OK;
}
