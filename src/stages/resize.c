/* resize: each method becomes a table of weights for each axis. */
#include <math.h>
#include <stdlib.h>

#include "os/limits.h"
#include "stages/hidden.h"
#include "stages/stages.h"

typedef struct mapping {
    sfumo_resize_method method;
    int from, to;
    double step;    /* input pixels per output pixel */
    bool enlarging; /* on either axis */
    double nearest; /* summed step by step, as OpenCV does: its rounding settles the ties */
} mapping;

static double cubic(double distance) {
    const double a = -0.75, d = fabs(distance);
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

static int most_taps(const mapping *map) {
    switch (map->method) {
    case SFUMO_RESIZE_NEAREST: return 1;
    case SFUMO_RESIZE_LINEAR: return 2;
    case SFUMO_RESIZE_CUBIC: return 4;
    case SFUMO_RESIZE_AREA: return map->enlarging ? 2 : (int)ceil(map->step) + 1;
    default: return (int)ceil(6 * stretch_of(map)) + 1;
    }
}

/* Writes the weights of output `i`, not yet normalised. The span may pass the picture's ends. */
static sf_span weigh(mapping *map, int i, double *weights) {
    double centre = (i + 0.5) * map->step - 0.5, left = i * map->step, right = left + map->step;
    int below = (int)floor(centre);
    sf_span span = {below, most_taps(map)};
    double past = centre - below;

    if (map->method == SFUMO_RESIZE_NEAREST) {
        map->nearest += i ? map->step : map->step / 2;
        span.first = (int)map->nearest;
        weights[0] = 1;
    } else if (map->method == SFUMO_RESIZE_CUBIC) {
        span.first--;
        for (int n = 0; n < span.count; n++)
            weights[n] = cubic(span.first + n - centre);
    } else if (map->method == SFUMO_RESIZE_LANCZOS) { /* cut at the picture's ends, as in Pillow */
        double reach = 3 * stretch_of(map);
        span.first = (int)SF_MAX(floor(centre - reach) + 1, 0);
        span.count = (int)SF_MIN(ceil(centre + reach), map->from) - span.first;
        for (int n = 0; n < span.count; n++)
            weights[n] = lanczos((span.first + n - centre) / stretch_of(map));
    } else if (map->method == SFUMO_RESIZE_AREA && !map->enlarging) {
        span.first = (int)((int64_t)i * map->from / map->to);
        span.count = (int)sf_ceil_div((i + 1) * (int64_t)map->from, map->to) - span.first;
        for (int n = 0; n < span.count; n++) {
            double cover = SF_MIN(right, span.first + n + 1) - SF_MAX(left, span.first + n);
            weights[n] = cover > 1e-3 ? cover : 0; /* OpenCV ignores slivers */
        }
    } else {
        if (map->method ==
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

static sfumo_status make_axis(sf_program *program, mapping map, sf_axis *axis) {
    map.step = map.method == SFUMO_RESIZE_NEAREST ? (double)map.from / map.to
                                                  : 1 / ((double)map.to / map.from);
    int taps = SF_MIN(most_taps(&map), map.from);
    size_t most = SF_MAX(taps, 4); /* only spans of up to 4 pass the picture's ends */
    SF_TRY(sf_check_memory(map.to * (sizeof(sf_span) + (double)taps * sizeof(float)) +
                           (double)most * sizeof(double)));
    sf_span *spans = sf_heap_new(program->heap, (size_t)map.to, sizeof *spans);
    float *weights = sf_heap_new(program->heap, (size_t)map.to * (size_t)taps, sizeof *weights);
    double *raw = spans && weights ? calloc(most, sizeof *raw) : NULL;
    if (!raw)
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i < map.to; i++) {
        sf_span span = weigh(&map, i, raw);
        int first = sf_border_index(span.first, map.from, SFUMO_BORDER_REPLICATE);
        int last = sf_border_index(span.first + span.count - 1, map.from, SFUMO_BORDER_REPLICATE);
        double sum = 0;
        for (int n = 0; n < span.count; n++)
            sum += raw[n];
        /* Taps beyond an end fall on the pixel at that end. */
        for (int n = 0; n < span.count; n++)
            weights[(size_t)i * taps + sf_clamp(span.first + n, first, last) - first] +=
                (float)(raw[n] / sum);
        spans[i] = (sf_span){first, last - first + 1};
    }
    free(raw);
    *axis = (sf_axis){taps, spans, weights};
    return SFUMO_OK;
}

static sfumo_status emit_resample(sf_program *program, sfumo_resize_method method,
                                  sf_value *output) {
    if (!output)
        return SF_OUT_OF_MEMORY();
    const sfumo_tensor *from = &program->output->tensor, *to = &output->tensor;
    bool enlarging = sf_width(to) > sf_width(from) || sf_height(to) > sf_height(from);
    sf_node node = {SF_RESAMPLE, .resample = {.width = sf_width(to), .height = sf_height(to)}};
    SF_TRY(make_axis(program,
                     (mapping){method, sf_width(from), sf_width(to), .enlarging = enlarging},
                     &node.resample.x));
    SF_TRY(make_axis(program,
                     (mapping){method, sf_height(from), sf_height(to), .enlarging = enlarging},
                     &node.resample.y));
    return sf_emit_to(program, node, output);
}

/* A float sum drifts as it grows longer: by 36 levels of 255 over 16 million taps. So a side that
 * shrinks very far is first averaged down to a whole multiple of its final length. */
static sfumo_status shrink_part_way(sf_program *program, sfumo_resize_method method,
                                    const sfumo_tensor *to) {
    enum { FARTHEST = 4096 };
    sfumo_tensor midway = program->output->tensor;
    bool enlarging = sf_width(to) > sf_width(&midway) || sf_height(to) > sf_height(&midway);
    if (method != SFUMO_RESIZE_LANCZOS && (method != SFUMO_RESIZE_AREA || enlarging))
        return SFUMO_OK; /* these have 4 taps at most */
    for (int axis = 0; axis < 2; axis++) {
        double ratio = (double)midway.shape[axis] / (double)to->shape[axis];
        if (ratio > FARTHEST)
            midway.shape[axis] = to->shape[axis] * (int64_t)ceil(sqrt(ratio));
    }
    if (sf_same_shape(&midway, &program->output->tensor))
        return SFUMO_OK;
    midway.type = SFUMO_F32;
    return emit_resample(program, SFUMO_RESIZE_AREA, sf_new_value(program, &midway));
}

sfumo_status sf_emit_resize(sf_program *program, sfumo_resize_method method,
                            const sfumo_tensor *shape) {
    SF_TRY(shrink_part_way(program, method, shape));
    return emit_resample(program, method, sf_new_value(program, shape));
}

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    const sfumo_resize_options *resize = options;
    if (!resize->scale == !(resize->width || resize->height))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give either --scale, or --width, --height or both");
    return SFUMO_OK;
}

static sfumo_status lower(sf_program *program, const void *options) {
    const sfumo_resize_options *resize = options;
    sfumo_tensor shape = program->output->tensor;
    double scale = resize->scale   ? resize->scale
                   : resize->width ? (double)resize->width / sf_width(&shape)
                                   : (double)resize->height / sf_height(&shape);
    double width =
        resize->width ? resize->width : sf_round_side(program, 1, scale * sf_width(&shape));
    double height =
        resize->height ? resize->height : sf_round_side(program, 0, scale * sf_height(&shape));
    if (width > SF_MAX_SIDE || height > SF_MAX_SIDE)
        return SF_FAIL(SFUMO_BAD_DATA, "%.0fx%.0f has a side longer than %d pixels", width, height,
                       SF_MAX_SIDE);
    shape.shape[0] = (int64_t)height;
    shape.shape[1] = (int64_t)width;
    SF_TRY(sf_check_result_size(program, &shape));
    if (sf_same_shape(&shape, &program->output->tensor))
        return SFUMO_OK;
    sf_place_stretched(program, &shape);
    sf_mixing mixing = sf_start_mixing(program);
    SF_TRY(sf_emit_resize(program, resize->method, &shape));
    return resize->method == SFUMO_RESIZE_NEAREST ? SFUMO_OK : sf_average_visible(program, mixing);
}

static const sf_option options[] = {
    {"scale", "S", "the ratio of the sizes, such as 2 or 1/3", SF_OPTION_NUMBER,
     offsetof(sfumo_resize_options, scale), .high = SF_MAX_SIDE, .nonzero = true},
    {"width", "W", "the new width; alone, it keeps the proportions", SF_OPTION_INTEGER,
     offsetof(sfumo_resize_options, width), .low = 1, .high = SF_MAX_SIDE},
    {"height", "H", "the new height; alone, it keeps the proportions", SF_OPTION_INTEGER,
     offsetof(sfumo_resize_options, height), .low = 1, .high = SF_MAX_SIDE},
    {"method", "lanczos|nearest|linear|cubic|area", "how to interpolate (default: lanczos)",
     SF_OPTION_CHOICE, offsetof(sfumo_resize_options, method), .high = SFUMO_RESIZE_AREA},
    SF_ALPHA_OPTION(sfumo_resize_options),
    {0},
};

const sf_op sf_op_resize = {
    .name = "resize",
    .summary = "enlarge or shrink by interpolation",
    .options = options,
    .size = sizeof(sfumo_resize_options),
    .prepare = prepare,
    .lower = lower,
};

SF_DEFINE_ADD(resize, sfumo_resize_options)
