/* Comparing samples. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "verify/verify.h"

sf_area sf_area_of(const sfumo_tensor *tensor) {
    return (sf_area){.width = tensor->rank > 1 ? tensor->shape[1] : 1,
                     .height = tensor->rank ? tensor->shape[0] : 1};
}

/* Negative if the samples are the same: equal in their bytes, or both NaN. */
static double error_between(sfumo_type type, const char *a, const char *b) {
    if (!memcmp(a, b, (size_t)sf_size_of(type)))
        return -1;
    if (type > SFUMO_F64 && type != SFUMO_F16 && type != SFUMO_S32)
        return INFINITY;
    double first = sf_load(type, a), second = sf_load(type, b);
    if (isnan(first) || isnan(second))
        return isnan(first) && isnan(second) ? -1 : INFINITY;
    return fabs(first - second);
}

static void add_error(sfumo_verdict *verdict, double error, int64_t x, int64_t y, int64_t channel,
                      const sfumo_tensor *picture) {
    bool beyond = error > verdict->tolerance || verdict->tolerance == 0;
    verdict->differing++;
    verdict->largest = fmax(verdict->largest, error);
    verdict->mismatch |= beyond;
    if (beyond && verdict->listed < SF_COUNT(verdict->first)) {
        verdict->first[verdict->listed].x = x;
        verdict->first[verdict->listed].y = y;
        verdict->first[verdict->listed++].channel = channel;
    }
    if (picture) {
        uint8_t *shade = (uint8_t *)sf_sample_at(picture, x, y, 0);
        *shade = SF_MAX(*shade, beyond ? 255 : 96);
    }
}

void sf_compare_area(const sfumo_tensor *got, const sfumo_tensor *expected, sf_area area,
                     sfumo_verdict *verdict, const sfumo_tensor *picture) {
    int64_t size = sf_size_of(got->type), pixel = got->rank > 2 ? got->strides[1] : size;
    verdict->compared += area.width * area.height * (pixel / size);
    for (int64_t y = 0; y < area.height; y++) {
        const char *a = sf_origin(got) + (area.y + y) * got->strides[0] + area.x * pixel;
        const char *b = sf_origin(expected) + (area.y + y) * expected->strides[0] + area.x * pixel;
        if (!memcmp(a, b, (size_t)(area.width * pixel)))
            continue;
        for (int64_t at = 0; at < area.width * pixel; at += size) {
            double error = error_between(got->type, a + at, b + at);
            if (error >= 0)
                add_error(verdict, error, area.x + at / pixel, area.y + y, at % pixel / size,
                          picture);
        }
    }
}

void sf_compare(const sfumo_tensor *got, const sfumo_tensor *expected, sfumo_verdict *verdict,
                const sfumo_tensor *picture) {
    sf_area whole = sf_area_of(got);
    whole.height = SF_MIN(whole.height, sf_area_of(expected).height);
    whole.width = SF_MIN(whole.width, sf_area_of(expected).width);
    sf_compare_area(got, expected, whole, verdict, picture);
    verdict->differing += llabs(sf_elements(got) - sf_elements(expected));
    verdict->mismatch |= !sf_same_shape(got, expected);
}

void sf_merge_verdicts(sfumo_verdict *total, sfumo_verdict part) {
    if (!part.mismatch) {
        part.compared += total->compared;
        part.differing += total->differing;
        part.windows += total->windows;
        part.cropped |= total->cropped;
        part.largest = fmax(part.largest, total->largest);
        part.tolerance = fmax(part.tolerance, total->tolerance);
    }
    *total = part;
}
