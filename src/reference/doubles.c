/* The filters that compute in f64. Each function gives channel `c` of output row `y`. */
#include "ir/doubles.h"

#include "reference/reference.h"

static double read_double(const sfumo_tensor *picture, int x, int y, int c) {
    return sf_load(picture->type, sf_sample_at(picture, x, y, c));
}

/* The sample under tap (0, 0) of the window of output pixel (x, y). */
static double read_corner(const sfumo_tensor *picture, const sf_window *window, int x, int y,
                          int c) {
    x = sf_border_index(x - window->anchor_x, sf_width(picture), window->border);
    y = sf_border_index(y - window->anchor_y, sf_height(picture), window->border);
    return x < 0 || y < 0 ? window->wide_outside : read_double(picture, x, y, c);
}

static void separable_row(const sf_node *node, const sf_launch *launch, int y, int c) {
    const sfumo_tensor *in = &launch->input;
    const sf_window *window = &node->window;
    const sf_doubles *filter = &node->doubles;
    double *columns = (double *)sf_origin(&launch->scratch);
    for (int x = 0; x < sf_width(in) + window->width - 1; x++) {
        columns[x] = 0;
        for (int j = 0; j < window->height; j++)
            columns[x] = fma(filter->column[j], read_corner(in, window, x, y + j, c), columns[x]);
    }
    for (int x = 0; x < sf_width(in); x++) {
        double sum = filter->delta, centre = read_double(in, x, y, c);
        for (int i = 0; i < window->width; i++)
            sum = fma(filter->row[i], columns[x + i], sum);
        sf_write(&launch->output, x, y, c,
                 filter->gain ? fma(filter->gain, centre - sum, centre) : sum);
    }
}

/* A map is a dense filter with one tap. */
static void dense_row(const sf_node *node, const sf_launch *launch, int y, int c) {
    const sf_window *window = &node->window;
    const double *taps = node->kind == SF_DENSE ? node->doubles.row : &node->doubles.gain;
    for (int x = 0; x < sf_width(&launch->input); x++) {
        double sum = node->doubles.delta;
        for (int j = 0; j < window->height; j++)
            for (int i = 0; i < window->width; i++)
                sum = fma(taps[j * window->width + i],
                          read_corner(&launch->input, window, x + i, y + j, c), sum);
        sf_write(&launch->output, x, y, c, sum);
    }
}

static void resample_row(const sf_node *node, const sf_launch *launch, int y, int c) {
    const sf_axis *across = &node->resample.x, *down = &node->resample.y;
    double *columns = (double *)sf_origin(&launch->scratch);
    for (int x = 0; x < sf_width(&launch->input); x++) {
        columns[x] = -0.0;
        for (int j = 0; j < down->spans[y].count; j++)
            columns[x] =
                fma(down->wide_weights[(size_t)y * down->taps + j],
                    read_double(&launch->input, x, down->spans[y].first + j, c), columns[x]);
    }
    for (int x = 0; x < sf_width(&launch->output); x++) {
        double sum = -0.0;
        for (int i = 0; i < across->spans[x].count; i++)
            sum = fma(across->wide_weights[(size_t)x * across->taps + i],
                      columns[across->spans[x].first + i], sum);
        sf_write(&launch->output, x, y, c, sum);
    }
}

void sf_define_in_doubles(const sf_node *node, const sf_launch *launch) {
    for (int y = 0; sf_goes_on(launch, y, sf_height(&launch->output)); y++)
        for (int c = 0; c < sf_channels(&launch->output); c++)
            (node->kind == SF_SEPARABLE  ? separable_row
             : node->kind == SF_RESAMPLE ? resample_row
                                         : dense_row)(node, launch, y, c);
}
