/* Components, by filling each from its first pixel; and the ridges that Canny's edges consist of.
 */
#include "ir/label.h"

#include <math.h>
#include <string.h>

#include "reference/reference.h"

typedef enum mark { ABSENT, WEAK, STRONG } mark;

typedef struct slope {
    float dx, dy;
    int32_t key;
} slope;

static slope slope_in(const sf_node *node, const sf_launch *launch, int x, int y, int channel) {
    const sf_window window = {3, 3, 1, 1, SFUMO_BORDER_REPLICATE};
    const sfumo_tensor *in = &launch->input;
    float dx = 0, dy = 0;
    if (in->type != SFUMO_U8) {
        dx = sf_read(in, x, y, channel);
        dy = sf_read(&launch->inputs[1], x, y, channel);
    }
    for (int n = 0; n < 9 && in->type == SFUMO_U8; n++) {
        int i = n % 3, j = n / 3;
        float sample = sf_read_tap(in, &window, x, y, i, j, channel);
        dx += sample * (float)((i - 1) * (j == 1 ? 2 : 1));
        dy += sample * (float)((j - 1) * (i == 1 ? 2 : 1));
    }
    slope found = {dx, dy};
    bool squares = node->labelling->squares;
    float size = squares ? fmaf(dx, dx, dy * dy) : fabsf(dx) + fabsf(dy);
    if (in->type != SFUMO_F32)
        found.key = squares ? (int32_t)dx * (int32_t)dx + (int32_t)dy * (int32_t)dy : (int32_t)size;
    else if (isfinite(size))
        memcpy(&found.key, &size, sizeof size);
    return found;
}

static bool is_inside(const sfumo_tensor *picture, int x, int y) {
    return x >= 0 && y >= 0 && x < sf_width(picture) && y < sf_height(picture);
}

static slope slope_at(const sf_node *node, const sf_launch *launch, int x, int y) {
    slope steepest = {0};
    for (int c = 0; c < node->labelling->channels && is_inside(&launch->input, x, y); c++) {
        slope next = slope_in(node, launch, x, y, c);
        steepest = next.key > steepest.key ? next : steepest;
    }
    return steepest;
}

/* A ridge is above both its neighbours along the gradient. Along an axis, it may equal the later.
 */
static mark ridge_at(const sf_node *node, const sf_launch *launch, sf_edge_limits limits, int x,
                     int y) {
    const float tangent = (float)SF_TANGENT / (1 << SF_TANGENT_BITS);
    slope here = slope_at(node, launch, x, y);
    if (here.key <= limits.low)
        return ABSENT;
    bool along_row = fmaf(fabsf(here.dx), tangent, -fabsf(here.dy)) > 0,
         along_column = fmaf(fabsf(here.dx), tangent + 2, -fabsf(here.dy)) < 0;
    int i = along_column                                          ? 0
            : along_row || !signbit(here.dx) == !signbit(here.dy) ? 1
                                                                  : -1,
        j = !along_row;
    if (here.key <= slope_at(node, launch, x - i, y - j).key ||
        here.key + (along_row || along_column) <= slope_at(node, launch, x + i, y + j).key)
        return ABSENT;
    return here.key > limits.high ? STRONG : WEAK;
}

typedef struct component {
    int32_t *pixels;
    sf_moments moments;
    bool is_strong;
} component;

static void take(component *found, uint8_t *marks, int32_t pixel, int width) {
    int x = pixel % width, y = pixel / width;
    found->pixels[found->moments.area] = pixel;
    found->is_strong |= marks[pixel] == STRONG;
    marks[pixel] = ABSENT;
    sf_add_moments(&found->moments, (sf_moments){x, y, x, y, 1, x, y});
}

/* Takes the pixels that are connected to `first` out of `marks`. */
static component fill(const sf_node *node, const sf_launch *launch, uint8_t *marks, int32_t first) {
    const int width = sf_width(&launch->input);
    component found = {(int32_t *)sf_origin(&launch->scratch), SF_NO_MOMENTS};
    take(&found, marks, first, width);
    for (int64_t next = 0; next < found.moments.area; next++) {
        for (int n = 0; n < 9; n++) {
            int x = found.pixels[next] % width + n % 3 - 1,
                y = found.pixels[next] / width + n / 3 - 1;
            if ((n % 2 || node->labelling->joins_corners) && is_inside(&launch->input, x, y) &&
                marks[y * width + x])
                take(&found, marks, y * width + x, width);
        }
    }
    return found;
}

void sf_define_label(const sf_node *node, const sf_launch *launch) {
    const sfumo_tensor *in = &launch->input, *out = &launch->output;
    const sf_label_result result = node->labelling->result;
    const sf_edge_limits limits = sf_find_edge_limits(node, launch->inputs);
    const int width = sf_width(in), pixels = width * sf_height(in);
    uint8_t *marks = (uint8_t *)sf_origin(&launch->scratch) + (size_t)pixels * sizeof(int32_t);
    for (int y = 0; y < sf_height(in); y++) {
        if (!sf_goes_on(launch, y, sf_height(in)))
            return;
        for (int x = 0; x < width; x++) {
            marks[y * width + x] = result == SF_EDGES ? ridge_at(node, launch, limits, x, y)
                                                      : sf_read(in, x, y, 0) != 0;
            if (result != SF_MEASURES)
                sf_write(out, x, y, 0, 0);
        }
    }
    int32_t count = 0;
    for (int32_t first = 0; first < pixels; first++) {
        if (!marks[first])
            continue;
        component found = fill(node, launch, marks, first);
        if (count++ < out->shape[0] && result == SF_MEASURES)
            sf_write_moments(out, count - 1, &found.moments);
        for (int64_t i = 0; i < found.moments.area && result != SF_MEASURES; i++) {
            char *to = sf_sample_at(out, found.pixels[i] % width, found.pixels[i] / width, 0);
            if (result == SF_LABELS)
                memcpy(to, &count, sizeof count);
            else
                *(uint8_t *)to = found.is_strong ? UINT8_MAX : 0;
        }
    }
    if (result == SF_MEASURES)
        *launch->rows = count;
}
