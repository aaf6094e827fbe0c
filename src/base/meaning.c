#include "base/meaning.h"

#include <float.h>
#include <math.h>
#include <string.h>

static void include(sf_range *range, double lowest, double highest) {
    range->lowest = SF_MIN(range->lowest, lowest);
    range->highest = SF_MAX(range->highest, highest);
}

/* Floats of one sign are ordered as their bits are, and compilers vectorise integer maxima. */
static void scan_floats(const char *samples, int64_t count, sf_range *range) {
    enum { INFINITE = 0x7f800000 };
    int32_t below = 0, above = 0, all_finite = -1;
    for (int64_t i = 0; i < count; i++) {
        int32_t bits;
        memcpy(&bits, samples + i * sizeof bits, sizeof bits);
        int32_t size = bits & INT32_MAX, negative = -(bits < 0), finite = -(size < INFINITE);
        int32_t under = size & finite & negative, over = size & finite & ~negative;
        below = SF_MAX(below, under);
        above = SF_MAX(above, over);
        all_finite &= finite;
    }
    float ends[2];
    memcpy(ends, (int32_t[]){below, above}, sizeof ends);
    include(range, -ends[0], ends[1]);
    range->has_holes |= !all_finite;
}

static void scan_shorts(const char *samples, int64_t count, sf_range *range) {
    int16_t lowest = 0, highest = 0, sample;
    for (int64_t i = 0; i < count; i++) {
        memcpy(&sample, samples + i * sizeof sample, sizeof sample);
        lowest = (int16_t)SF_MIN(lowest, sample);
        highest = (int16_t)SF_MAX(highest, sample);
    }
    include(range, lowest, highest);
}

static void scan_row(sfumo_type type, const char *at, int64_t count, int64_t stride,
                     sf_range *range) {
    for (int64_t i = 0; i < count; i++) {
        double sample = sf_load(type, at + i * stride);
        if (fabs(sample) <= FLT_MAX)
            include(range, sample, sample);
        else
            range->has_holes = true;
    }
}

/* `count` is the number of samples from `axis` inward. */
static void scan(const sfumo_tensor *samples, const char *at, int axis, int64_t count,
                 sf_range *range) {
    sfumo_type type = samples->type;
    bool is_packed = sf_is_packed_from(samples, axis);
    if (is_packed && (type == SFUMO_F32 || type == SFUMO_S16))
        (type == SFUMO_F32 ? scan_floats : scan_shorts)(at, count, range);
    else if (is_packed || axis == samples->rank - 1)
        scan_row(type, at, count, is_packed ? sf_size_of(type) : samples->strides[axis], range);
    else
        for (int64_t i = 0, length = samples->shape[axis]; i < length; i++)
            scan(samples, at + i * samples->strides[axis], axis + 1, count / length, range);
}

sf_range sf_find_range(const sfumo_tensor *samples) {
    sf_range range = {0};
    if (sf_elements(samples))
        scan(samples, sf_origin(samples), 0, sf_elements(samples), &range);
    return range;
}

static bool is_same(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

bool sf_same_meaning(const sf_meaning *a, const sf_meaning *b) {
    return a->black == b->black && a->white == b->white && a->opaque == b->opaque &&
           a->all_opaque == b->all_opaque && a->has_no_data == b->has_no_data &&
           is_same(a->no_data, b->no_data);
}

sf_range sf_find_colour_range(const sfumo_tensor *picture, const sf_meaning *meaning) {
    sfumo_tensor colours = *picture;
    colours.shape[2] -= meaning->opaque != 0;
    if (!meaning->has_no_data)
        return sf_find_range(&colours);
    sf_range range = {0};
    for (int y = 0; y < sf_height(&colours); y++)
        for (int x = 0; x < sf_width(&colours); x++)
            for (int c = 0; c < sf_channels(&colours); c++)
                if (!is_same(sf_load(colours.type, sf_sample_at(&colours, x, y, c)),
                             meaning->no_data))
                    scan_row(colours.type, sf_sample_at(&colours, x, y, c), 1, 0, &range);
    return range;
}

/* Whole pixels of packed RGBA bytes, which compilers vectorise. */
static bool all_alpha_is_255(const char *row, int width) {
    uint32_t common = UINT32_MAX, pixel;
    for (int x = 0; x < width; x++) {
        memcpy(&pixel, row + x * sizeof pixel, sizeof pixel);
        common &= pixel;
    }
    return common >> 24 == UINT8_MAX;
}

bool sf_is_all_opaque(const sfumo_tensor *picture, double opaque) {
    int last = sf_channels(picture) - 1;
    bool is_common = picture->type == SFUMO_U8 && last == 3 && opaque == UINT8_MAX &&
                     sf_is_packed_from(picture, 1);
    for (int y = 0; y < sf_height(picture); y++) {
        if (is_common && all_alpha_is_255(sf_sample_at(picture, 0, y, 0), sf_width(picture)))
            continue;
        for (int x = 0; x < sf_width(picture); x++)
            if (sf_load(picture->type, sf_sample_at(picture, x, y, last)) != opaque)
                return false;
    }
    return true;
}

bool sf_white_of_range(sf_range range, double *white) {
    /* The least peak of each sets it apart from HDR light, and from heights in metres. */
    static const struct {
        double white, least_peak;
    } customs[] = {{1, 0}, {255, 16}, {65535, 10000}};
    for (int i = 0; i < SF_COUNT(customs); i++) {
        *white = customs[i].white;
        /* Sharpening and resampling overshoot at both ends. */
        if (range.highest >= customs[i].least_peak && range.highest <= 1.5 * *white &&
            -range.lowest <= fmax(range.highest / 3, *white / 64))
            return true;
    }
    *white = fmax(range.highest, -range.lowest);
    return false;
}

bool sf_find_white(const sfumo_tensor *floats, double *white) {
    return sf_white_of_range(sf_find_range(floats), white);
}
