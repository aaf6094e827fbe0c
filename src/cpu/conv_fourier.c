/* Wide kernels, by the Fourier transform along rows.
 *
 * A patch is an odd number of pixels of a row. Each of its frequencies needs a complex product,
 * which Gauss's trick makes three real ones: the points. At each point the layer is a convolution
 * down a column, so a row of 17 taps costs about two multiplications for each pixel. */
#include <math.h>

#include "cpu/conv.h"
#include "ir/weights.h"

enum { MIN_INPUTS = 8, MIN_TAPS = 5, MOST_TAPS = 31 };

#define LEAST_GAIN 1.5 /* over the direct method, whose products are more efficient */

/* The constant term has one. */
static int points_of(int side) {
    return 1 + side / 2 * 3;
}

/* Multiply-adds for a row of the map. */
static double cost_of(const sf_layer *layer, int side) {
    const int *factor = layer->shuffle.factor, width = side - layer->slide[SF_X].taps + 1;
    const double inputs = sf_inputs(layer), sums = (double)layer->size[SF_C] * sf_phases(layer),
                 rows =
                     (double)SF_MIN(sf_ceil_div(layer->size[SF_Y], factor[SF_Y]), SF_FOURIER_ROWS);
    double products = layer->slide[SF_Y].taps * inputs * sums * SF_MAX(SF_WEIGHT_COST / rows, 1),
           transforms =
               inputs * side * (rows + sf_extent(&layer->slide[SF_Y]) - 1) / rows + sums * width;
    return (double)sf_ceil_div(layer->size[SF_X], (int64_t)factor[SF_X] * width) * points_of(side) *
           (products + transforms);
}

static int best_side(const sf_layer *layer) {
    const sf_slide *down = &layer->slide[SF_Y], *across = &layer->slide[SF_X];
    if (layer->kind != SF_CONV || across->taps < MIN_TAPS || across->taps > MOST_TAPS ||
        sf_extent(down) > MOST_TAPS || down->stride > 1 || across->stride > 1 ||
        across->dilation > 1 || sf_inputs(layer) < MIN_INPUTS || layer->weights.groups > 1)
        return 0;
    double least = (double)sf_taps(layer) * sf_inputs(layer) * layer->size[SF_C] *
                   layer->size[SF_X] * layer->shuffle.factor[SF_Y] / LEAST_GAIN;
    int best = 0;
    for (int side = across->taps | 1; side <= SF_LONGEST_FOURIER; side += 2)
        if (cost_of(layer, side) < least)
            least = cost_of(layer, best = side);
    return best;
}

/* With a + ib for the inputs and c + id for the taps, a frequency's points are a(d - c), b(c + d)
 * and (a + b)c. These are the shares of the cosine and the sine in each. */
typedef float shares[3][2];
static const shares of_inputs = {{1, 0}, {0, -1}, {1, -1}}, of_taps = {{-1, 1}, {1, 1}, {1, 0}},
                    of_sums = {{0, -1}, {-1, 0}, {1, -1}};

/* Between `length` pixels and the points. */
static bool make_transform(const sf_conv_plan *plan, sf_heap *heap, const shares shares, int length,
                           sf_transform *made) {
    const int side = plan->side, points = points_of(side), lanes = plan->conv.lanes;
    const bool is_inverse = made == &plan->sums;
    *made = (sf_transform){.rows = is_inverse ? length : points,
                           .columns = is_inverse ? points : length};
    made->entries =
        sf_heap_new(heap, (size_t)(made->rows * sf_round_up(made->columns, lanes)), sizeof(float));
    double waves[SF_LONGEST_FOURIER][2] = {0};
    for (int i = 0; i < side; i++)
        waves[i][0] = cos(2 * M_PI * i / side), waves[i][1] = sin(2 * M_PI * i / side);
    for (int point = 0; made->entries && point < points; point++) {
        const float *share = shares[(point + 2) % 3];
        const double scale = is_inverse ? (point ? 2.0 : 1.0) / side : 1;
        for (int x = 0, phase = 0; x < length; x++) {
            const double *wave = waves[phase];
            const int row = is_inverse ? x : point, column = is_inverse ? point : x;
            made->entries[(column / lanes * made->rows + row) * lanes + column % lanes] =
                (float)(scale * (share[0] * wave[0] + share[1] * wave[1]));
            phase += (point + 2) / 3;
            phase -= phase >= side ? side : 0;
        }
    }
    return made->entries;
}

/* As [point][tap down][input][sum]. */
static void pack(const sf_cpu *cpu, const sf_conv_plan *plan, const sf_conv_group *group,
                 float *weights) {
    const sf_conv *conv = &plan->conv;
    const ptrdiff_t lanes = conv->lanes, down = conv->layer->slide[SF_Y].taps,
                    row = (ptrdiff_t)group->inputs * group->planes * lanes;
    float taps[MOST_TAPS * MOST_TAPS * SF_MAX_LANES];
    for (int vector = 0; vector < group->inputs * group->planes; vector++) {
        for (int lane = 0; lane < lanes; lane++)
            sf_list_weights(conv->layer, conv->pitch,
                            (group->first_plane + vector % group->planes) * conv->lanes + lane,
                            vector / group->planes, 1, taps + lane, 1, lanes);
        for (int y = 0; y < down; y++)
            cpu->kernels->conv->transform(weights + y * row + vector * lanes, down * row,
                                          &plan->taps, taps + y * lanes * plan->taps.columns);
    }
}

static bool takes(const sf_cpu *cpu, const sf_step *step) {
    (void)cpu;
    return best_side(step->layer);
}

static sfumo_status prepare(sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    const sf_slide *down = &step->layer->slide[SF_Y], *across = &step->layer->slide[SF_X];
    const int side = best_side(step->layer), points = points_of(side);
    SF_TRY(sf_plan_conv(cpu, step, heap, points * down->taps, false, "fourier"));
    sf_conv_plan *plan = step->state;
    plan->side = side;
    plan->block = 1;
    plan->uses = SF_FOURIER_ROWS;
    if (!make_transform(plan, heap, of_inputs, side, &plan->inputs) ||
        !make_transform(plan, heap, of_taps, across->taps, &plan->taps) ||
        !make_transform(plan, heap, of_sums, side - across->taps + 1, &plan->sums))
        return SF_OUT_OF_MEMORY();
    int64_t vectors = (int64_t)plan->conv.in_planes * (SF_FOURIER_ROWS + sf_extent(down)) +
                      (int64_t)SF_CONV_GROUP * SF_FOURIER_ROWS + 1;
    plan->scratch =
        sf_round_up(points * vectors * plan->conv.lanes * (int64_t)sizeof(float), SF_CACHE_LINE);
    return sf_pack_conv(cpu, step, pack);
}

static bool launch(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch) {
    const sf_conv_plan *plan = step->state;
    double unit_input =
        (double)plan->conv.in_planes * plan->inputs.rows * plan->inputs.columns * SF_FOURIER_ROWS;
    return sf_run_conv(cpu, step, launch, cpu->kernels->conv->fourier, SF_FOURIER_ROWS,
                       plan->sums.rows, unit_input);
}

const sf_layer_method sf_convolving_spectra = {takes, prepare, launch};
