#include <math.h>
#include <stdlib.h>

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

typedef struct peak {
    float x, y, value;
} peak;

static bool is_peak(const sfumo_tensor *picture, int x, int y) {
    for (int j = -1; j <= 1; j++)
        for (int i = -1; i <= 1; i++)
            if ((i || j) && !(sf_read(picture, x, y, 0) > sf_read(picture, x + i, y + j, 0)))
                return false;
    return true;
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
    for (int y = margin; y < sf_height(in) - margin; y++)
        for (int x = margin; x < sf_width(in) - margin; x++)
            if (is_peak(in, x, y))
                peaks[count++] = (peak){(float)x, (float)y, sf_read(in, x, y, 0)};
    qsort(peaks, (size_t)count, sizeof *peaks, strongest_first);
    *launch->rows = SF_MIN(count, out->shape[0]);
    for (int row = 0; row < *launch->rows; row++) {
        sf_write(out, 0, row, 0, peaks[row].x);
        sf_write(out, 1, row, 0, peaks[row].y);
        sf_write(out, 2, row, 0, peaks[row].value);
    }
}
