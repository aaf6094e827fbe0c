#include <math.h>

#include "ir/arithmetic.h"
#include "reference/reference.h"

/* Each computes channel `c` of output row `y`. */

static void convert_row(const sf_node *node, const sf_launch *launch, int y, int c) {
    for (int x = 0; x < sf_width(&launch->output); x++)
        sf_write(&launch->output, x, y, c,
                 fmaf(sf_read(&launch->input, x, y, c), node->convert.scale, node->convert.offset));
}

static void gray_row(const sf_node *node, const sf_launch *launch, int y, int c) {
    (void)node;
    const sfumo_tensor *in = &launch->input;
    for (int x = 0; x < sf_width(in); x++) {
        float r = sf_read(in, x, y, 0), g = sf_read(in, x, y, 1), b = sf_read(in, x, y, 2);
        sf_write(&launch->output, x, y, c,
                 in->type == SFUMO_F32 ? SF_GRAY_FLOAT(fmaf, r, g, b)
                                       : (float)SF_GRAY_FIXED((int)r, (int)g, (int)b));
    }
}

static void separable_row(const sf_node *node, const sf_launch *launch, int y, int c) {
    const sfumo_tensor *in = &launch->input;
    const sf_window *window = &node->window;
    const sf_separable *filter = &node->separable;
    float *columns = (float *)sf_origin(&launch->scratch);
    for (int x = 0; x < sf_width(in) + window->width - 1; x++) {
        columns[x] = 0;
        for (int j = 0; j < window->height; j++)
            columns[x] =
                fmaf(filter->column[j], sf_read_tap(in, window, x, y, 0, j, c), columns[x]);
    }
    for (int x = 0; x < sf_width(in); x++) {
        float sum = filter->delta, centre = sf_read(in, x, y, c);
        for (int i = 0; i < window->width; i++)
            sum = fmaf(filter->row[i], columns[x + i], sum);
        sf_write(&launch->output, x, y, c,
                 filter->sharpen ? fmaf(filter->sharpen, centre - sum, centre) : sum);
    }
}

static int64_t rounded_mean(int64_t sum, int64_t area, sfumo_type type) {
    int64_t rest = sf_mod(sum, area), below = (sum - rest) / area;
    bool tie_goes_up = (type == SFUMO_U8 && area <= SF_BOX_TIES_UP_AREA) || below % 2;
    return below + (2 * rest > area || (2 * rest == area && tie_goes_up));
}

/* SF_INTEGER_SEPARABLE, or SF_BOX with all its taps 1. */
static void integer_row(const sf_node *node, const sf_launch *launch, int y, int c) {
    const sfumo_tensor *in = &launch->input;
    const sf_window *window = &node->window;
    const sf_integer_taps *fixed = node->kind == SF_INTEGER_SEPARABLE ? &node->integer_taps : NULL;
    int64_t *columns = (int64_t *)sf_origin(&launch->scratch);
    for (int x = 0; x < sf_width(in) + window->width - 1; x++) {
        columns[x] = 0;
        for (int j = 0; j < window->height; j++)
            columns[x] +=
                (fixed ? fixed->column[j] : 1) * (int64_t)sf_read_tap(in, window, x, y, 0, j, c);
    }
    for (int x = 0; x < sf_width(in); x++) {
        int64_t sum = 0;
        for (int i = 0; i < window->width; i++)
            sum += (fixed ? fixed->row[i] : 1) * columns[x + i];
        sum = fixed ? (sum + fixed->bias) >> fixed->shift
                    : rounded_mean(sum, (int64_t)window->width * window->height, in->type);
        sf_write(&launch->output, x, y, c, (double)sum);
    }
}

static void dense_row(const sf_node *node, const sf_launch *launch, int y, int c) {
    const sf_window *window = &node->window;
    for (int x = 0; x < sf_width(&launch->input); x++) {
        float sum = node->dense.delta;
        for (int j = 0; j < window->height; j++)
            for (int i = 0; i < window->width; i++)
                sum = fmaf(node->dense.taps[j * window->width + i],
                           sf_read_tap(&launch->input, window, x, y, i, j, c), sum);
        sf_write(&launch->output, x, y, c, sum);
    }
}

static void resample_row(const sf_node *node, const sf_launch *launch, int y, int c) {
    const sf_axis *across = &node->resample.x, *down = &node->resample.y;
    float *columns = (float *)sf_origin(&launch->scratch);
    for (int x = 0; x < sf_width(&launch->input); x++) {
        columns[x] = -0.0f;
        for (int j = 0; j < down->spans[y].count; j++)
            columns[x] = fmaf(down->weights[(size_t)y * down->taps + j],
                              sf_read(&launch->input, x, down->spans[y].first + j, c), columns[x]);
    }
    for (int x = 0; x < sf_width(&launch->output); x++) {
        float sum = -0.0f;
        for (int i = 0; i < across->spans[x].count; i++)
            sum = fmaf(across->weights[(size_t)x * across->taps + i],
                       columns[across->spans[x].first + i], sum);
        sf_write(&launch->output, x, y, c, sum);
    }
}

#define DEFINE_BY_ROWS(name, row)                                               \
    void sf_define_##name(const sf_node *node, const sf_launch *launch) {       \
        for (int y = 0; sf_goes_on(launch, y, sf_height(&launch->output)); y++) \
            for (int c = 0; c < sf_channels(&launch->output); c++)              \
                row(node, launch, y, c);                                        \
    }

DEFINE_BY_ROWS(convert, convert_row)
DEFINE_BY_ROWS(gray, gray_row)
DEFINE_BY_ROWS(separable, separable_row)
DEFINE_BY_ROWS(integer_sums, integer_row)
DEFINE_BY_ROWS(dense, dense_row)
DEFINE_BY_ROWS(resample, resample_row)
