/* The layers that take a map as an array of numbers, whatever its axes mean.
 *
 * SF_MATMUL has no parameters. Its result at (n, c, y, x) is the sum over k of the first operand at
 * (n, k, y, x) times the second at (n, c, y, k). Either may be repeated along n and y.
 */
#pragma once

#include "base/base.h"
#include "ir/axes.h"
#include "ir/grid_math.h"

struct sf_layer;

/* ---- SF_REARRANGE ---- */

enum { SF_MAX_DIGITS = 16 };

/* A position along an axis of the result is written in digits. Each moves along one axis of the
 * operand, by `step` for each unit. */
typedef struct sf_digit {
    int length, step;
    uint8_t axis, along;
} sf_digit;

typedef struct sf_rearrange {
    sf_digit
        digits[SF_MAX_DIGITS]; /* from the lowest of the columns to the highest of the images */
    int count;
    int start[SF_AXES]; /* where the first element comes from */

    const float *constants; /* instead of all that and an operand: the whole map, packed */
    uint64_t digest;
} sf_rearrange;

/* Adds to `there` how far position `at` along an axis of the result moves in the operand. */
void sf_add_digits(const sf_rearrange *view, int axis, int at, int there[SF_AXES]);

/* For a layer that flattens each image into channels: how many of them one step along an axis of
 * its operand passes. 0 if it does anything else with that axis. */
int64_t sf_flattened_step(const struct sf_layer *layer, int axis);

/* ---- SF_REDUCE_AXIS ---- */

typedef enum sf_axis_summary {
    SF_AXIS_SUM,
    SF_AXIS_MEAN,
    SF_AXIS_PRODUCT,
    SF_AXIS_MAX,
    SF_AXIS_MIN,
    SF_AXIS_L1,
    SF_AXIS_L2,
    SF_AXIS_SQUARES,
    SF_AXIS_LOG_SUM_EXP,
    SF_AXIS_ARGMAX,
    SF_AXIS_ARGMIN,
    SF_AXIS_SOFTMAX, /* these two keep the axis's length */
    SF_AXIS_LOG_SOFTMAX,
} sf_axis_summary;

typedef struct sf_axis_reduction {
    sf_axis_summary summary;
    int axis;
    bool takes_last; /* of equal extremes */
} sf_axis_reduction;

/* ---- SF_GRID_SAMPLE ---- */

/* Interpolates the first operand at places that the second gives. The channels form equal groups,
 * and the second operand has a channel of x for each group, and then one of y for each. */
typedef struct sf_grid_sample {
    sf_grid_axis across, down;
    int taps; /* along each axis: 1, 2 or 4 */
    sfumo_border border;
} sf_grid_sample;

/* ---- SF_MEAN with groups ---- */

/* Each channel gets the mean of its group of channels. From channel sf_deviations_at() on, each
 * then gets 1 / sqrt(variance + epsilon). */
typedef struct sf_group_moments {
    int groups; /* 0 for the plain mean of each channel */
    float epsilon;
} sf_group_moments;

static inline int sf_deviations_at(int channels) {
    return (int)sf_round_up(channels, 16);
}

/* ---- All of them ---- */

bool sf_is_tensor_layer(const struct sf_layer *layer);

/* As sf_needed() and sf_layer_flops(). */
sf_bounds sf_needed_by_tensor_layer(const struct sf_layer *layer, int operand,
                                    const sf_bounds *box);
double sf_tensor_layer_flops(const struct sf_layer *layer, const int size[SF_AXES]);
