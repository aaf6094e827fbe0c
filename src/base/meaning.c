#include "base/meaning.h"

#include <math.h>
#include <string.h>

/* How far finite samples reach on each side of zero. */
typedef struct extent {
    double below, above;
} extent;

/* Floats of one sign are ordered as their bits are, and compilers vectorise integer maxima. */
static void scan_packed(const char *samples, int64_t count, extent *found) {
    enum { INFINITE = 0x7f800000 };
    int32_t below = 0, above = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t bits;
        memcpy(&bits, samples + i * sizeof bits, sizeof bits);
        int32_t size = bits & INT32_MAX, negative = -(bits < 0);
        size &= -(size < INFINITE);
        below = SF_MAX(below, size & negative);
        above = SF_MAX(above, size & ~negative);
    }
    float ends[2];
    memcpy(ends, (int32_t[]){below, above}, sizeof ends);
    *found = (extent){fmax(found->below, ends[0]), fmax(found->above, ends[1])};
}

static void scan(const sfumo_tensor *floats, const char *at, int axis, int64_t count,
                 extent *found) {
    if (floats->type == SFUMO_F32 && sf_is_packed_from(floats, axis)) {
        scan_packed(at, count, found);
    } else if (axis < floats->rank) {
        for (int64_t i = 0; i < floats->shape[axis]; i++)
            scan(floats, at + i * floats->strides[axis], axis + 1, count / floats->shape[axis],
                 found);
    } else {
        double sample = sf_load(floats->type, at);
        if (isfinite(sample))
            *found = (extent){SF_MAX(found->below, -sample), SF_MAX(found->above, sample)};
    }
}

bool sf_white_of_range(double lowest, double highest, double *white) {
    /* The least peak of each range sets it apart from HDR light, and from heights in metres. */
    static const struct {
        double white, least_peak;
    } ranges[] = {{1, -INFINITY}, {255, 16}, {65535, 10000}};
    for (int i = 0; i < SF_COUNT(ranges); i++) {
        *white = ranges[i].white;
        /* Sharpening and resampling overshoot at both ends. */
        if (highest >= ranges[i].least_peak && highest <= 1.5 * *white &&
            -lowest <= fmax(highest / 3, *white / 64))
            return true;
    }
    *white = fmax(highest, -lowest);
    return false;
}

void sf_find_range(const sfumo_tensor *floats, double *lowest, double *highest) {
    extent found = {0};
    scan(floats, sf_origin(floats), 0, sf_elements(floats), &found);
    *lowest = -found.below;
    *highest = found.above;
}

bool sf_find_white(const sfumo_tensor *floats, double *white) {
    double lowest, highest;
    sf_find_range(floats, &lowest, &highest);
    return sf_white_of_range(lowest, highest, white);
}
