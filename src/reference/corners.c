#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ir/arithmetic.h"
#include "reference/reference.h"

static int32_t weight_of(float u) {
    float square = u * u, z = square * square * square;
    z = z < SF_SUSAN_LIMIT ? z : SF_SUSAN_LIMIT;
    float whole = rintf(z), rest = whole - z;
    return (int32_t)rintf(ldexpf(SF_EXP2(fmaf, , rest), SF_SUSAN_BITS - (int)whole));
}

void sf_define_susan(const sf_node *node, const sf_launch *launch) {
    const sfumo_tensor *in = &launch->input;
    const sf_window *window = &node->window;
    for (int y = 0; sf_goes_on(launch, y, sf_height(in)); y++) {
        for (int x = 0; x < sf_width(in); x++) {
            float centre = sf_read(in, x, y, 0);
            int32_t area = 0;
            for (int j = 0; j < window->height; j++)
                for (int i = 0; i < window->width; i++)
                    if (SF_SUSAN_COVERS(i - window->anchor_x, j - window->anchor_y,
                                        node->susan.radius))
                        area += weight_of((sf_read_tap(in, window, x, y, i, j, 0) - centre) *
                                          node->susan.reciprocal);
            float response = node->susan.geom - (float)area * SF_SUSAN_UNIT;
            sf_write(&launch->output, x, y, 0, response > 0 && isfinite(centre) ? response : 0);
        }
    }
}

static float fast_response(const sfumo_tensor *picture, sf_fast fast, int x, int y) {
    if (SF_MIN(x, y) < SF_FAST_RADIUS ||
        SF_MIN(sf_width(picture) - x, sf_height(picture) - y) <= SF_FAST_RADIUS)
        return 0;
    float centre = sf_read(picture, x, y, 0), ring[16], contrast = 0;
    for (int n = 0; n < 16; n++) {
        ring[n] = sf_read(picture, x + SF_FAST_X(n), y + SF_FAST_Y(n), 0);
        if (!isfinite(ring[n]) || !isfinite(centre))
            return 0;
    }
    for (int first = 0; first < 16; first++) {
        float low = INFINITY, high = -INFINITY;
        for (int n = first; n < first + 9; n++)
            low = SF_MIN(low, ring[n % 16]), high = SF_MAX(high, ring[n % 16]);
        contrast = SF_MAX(contrast, SF_MAX(low - centre, centre - high));
    }
    return contrast > fast.threshold ? contrast - fast.step : 0;
}

void sf_define_fast(const sf_node *node, const sf_launch *launch) {
    for (int y = 0; sf_goes_on(launch, y, sf_height(&launch->input)); y++)
        for (int x = 0; x < sf_width(&launch->input); x++)
            sf_write(&launch->output, x, y, 0, fast_response(&launch->input, node->fast, x, y));
}

typedef struct peak {
    float x, y, value;
} peak;

static bool is_peak(const sfumo_tensor *picture, bool takes_ties, int x, int y) {
    float value = sf_read(picture, x, y, 0);
    for (int n = 0; n < 9; n++) {
        float other = sf_read(picture, x + n % 3 - 1, y + n / 3 - 1, 0);
        if (n != 4 && value <= other && !(takes_ties && n < 4 && value == other))
            return false;
    }
    return true;
}

static float floor_of(const sfumo_tensor *picture, sf_peaks peaks) {
    float strongest = 0;
    for (int y = peaks.margin - 1; peaks.quality && y <= sf_height(picture) - peaks.margin; y++)
        for (int x = peaks.margin - 1; x <= sf_width(picture) - peaks.margin; x++)
            strongest = fmaxf(strongest, sf_read(picture, x, y, 0));
    return peaks.quality * strongest;
}

/* Moves the peaks that are far enough from all stronger ones that are kept to the front. */
static int64_t space_out(peak *peaks, int64_t count, const sf_node *node, bool *blocked) {
    const int64_t width = sf_width(&node->input->tensor), height = sf_height(&node->input->tensor),
                  spacing = node->peaks.spacing, reach = (int64_t)sqrt((double)spacing);
    memset(blocked, 0, (size_t)(width * height));
    int64_t kept = 0;
    for (int64_t n = 0; n < count; n++) {
        int64_t x = (int64_t)peaks[n].x, y = (int64_t)peaks[n].y;
        if (blocked[y * width + x])
            continue;
        peaks[kept++] = peaks[n];
        for (int64_t j = SF_MAX(y - reach, 0); j < SF_MIN(y + reach + 1, height); j++)
            for (int64_t i = SF_MAX(x - reach, 0); i < SF_MIN(x + reach + 1, width); i++)
                blocked[j * width + i] |= (i - x) * (i - x) + (j - y) * (j - y) < spacing;
    }
    return kept;
}

static int strongest_first(const void *first, const void *second) {
    const peak *a = first, *b = second;
    if (a->value != b->value)
        return a->value > b->value ? -1 : 1;
    return (int)(a->y != b->y ? a->y - b->y : a->x - b->x);
}

void sf_define_peaks(const sf_node *node, const sf_launch *launch) {
    const sfumo_tensor *in = &launch->input, *out = &launch->output;
    peak *peaks = (peak *)sf_origin(&launch->scratch);
    int64_t count = 0;
    int margin = node->peaks.margin;
    float floor = floor_of(in, node->peaks);
    for (int y = margin; y < sf_height(in) - margin; y++)
        for (int x = margin; x < sf_width(in) - margin; x++)
            if (sf_read(in, x, y, 0) > floor && is_peak(in, node->peaks.takes_ties, x, y))
                peaks[count++] = (peak){(float)x, (float)y, sf_read(in, x, y, 0)};
    qsort(peaks, (size_t)count, sizeof *peaks, strongest_first);
    if (node->peaks.spacing)
        count = space_out(peaks, count, node, (bool *)(peaks + count));
    *launch->rows = SF_MIN(count, out->shape[0]);
    for (int row = 0; row < *launch->rows; row++) {
        sf_write(out, 0, row, 0, peaks[row].x);
        sf_write(out, 1, row, 0, peaks[row].y);
        sf_write(out, 2, row, 0, peaks[row].value);
    }
}
