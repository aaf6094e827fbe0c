/* Convolutions of 2x2 to 3x3 by Winograd's algorithm: choosing the patch, and the weights for it.
 */
#include <string.h>

#include "cpu/conv.h"
#include "ir/weights.h"
#include "os/cache.h"

enum {
    MIN_INPUTS = 16,
    TRANSFORM_COST = 12, /* in multiply-adds, for one point of one channel */
};

/* Multiply-adds for the whole map, with a patch of that side or with none. Fetching overlaps them
 * in part. */
static double cost_of(const sf_layer *layer, int lanes, int side) {
    const int step = side ? side - 2 : 1, *factor = layer->shuffle.factor;
    const int64_t planes = sf_ceil_div((int64_t)sf_pitch(layer, lanes) * sf_phases(layer), lanes);
    const double inputs = sf_inputs(layer), sums = (double)planes * lanes,
                 products =
                     inputs *
                     (sums - lanes +
                      (double)lanes / (planes % 2 ? sf_fold_at(layer, lanes, (int)planes - 1) : 1));
    double units = layer->size[SF_N];
    for (int axis = SF_Y; axis <= SF_X; axis++)
        units *= (double)sf_ceil_div(layer->size[axis], (int64_t)factor[axis] * step);
    double uses = SF_MAX(units, SF_WEIGHT_COST) + SF_MIN(units, SF_WEIGHT_COST) / 4;
    return side ? side * side * (products * uses + (inputs + sums) * units * TRANSFORM_COST)
                : sf_taps(layer) * products * uses;
}

/* Smaller kernels are padded to 3x3. The largest patch errs by some 1e-5 more than the others, so
 * it serves only where the result has 8 bits. */
static int best_side(const sf_step *step, int lanes) {
    const sf_layer *layer = step->layer;
    if (layer->kind != SF_CONV || sf_inputs(layer) < MIN_INPUTS || layer->weights.groups > 1)
        return 0;
    for (const sf_slide *slide = &layer->slide[SF_Y]; slide <= &layer->slide[SF_X]; slide++)
        if (slide->taps < 2 || slide->taps > 3 || slide->stride > 1 || slide->dilation > 1)
            return 0;
    int best = 0, largest = step->nodes->output->tensor.type == SFUMO_U8 ? 8 : 6;
    for (int side = 4; side <= largest; side += 2)
        if (cost_of(layer, lanes, side) < cost_of(layer, lanes, best))
            best = side;
    return best;
}

/* As [chunk][point][input][sum]. */
static void pack(const sf_cpu *cpu, const sf_conv_plan *plan, const sf_conv_group *group,
                 float *weights) {
    const sf_conv *conv = &plan->conv;
    const int down = conv->layer->slide[SF_Y].taps, across = conv->layer->slide[SF_X].taps;
    const ptrdiff_t sums = group->sums;
    float taps[9 * SF_MAX_LANES * SF_CONV_GROUP * SF_MAX_LANES];
    for (int input = 0; input < group->inputs; input += conv->lanes) {
        const int count = SF_MIN(group->inputs - input, conv->lanes);
        const ptrdiff_t tap = count * sums;
        for (int sum = 0; sum < sums; sum++)
            sf_list_weights(conv->layer, conv->pitch, group->first_plane * conv->lanes + sum, input,
                            count, taps + sum, sums, tap);
        for (int at = 8; at >= 0 && down * across < 9; at--) {
            if (at / 3 < down && at % 3 < across)
                memmove(taps + at * tap, taps + (at / 3 * across + at % 3) * tap,
                        tap * sizeof *taps);
            else
                memset(taps + at * tap, 0, tap * sizeof *taps);
        }
        const int chunk = plan->chunk * conv->lanes, first = input - input % chunk;
        cpu->kernels->conv->winograd_weights(
            weights + ((ptrdiff_t)first * plan->side * plan->side + input - first) * sums,
            SF_MIN(group->inputs - first, chunk) * sums, taps, (int)(tap / conv->lanes),
            plan->side);
    }
}

static bool takes(const sf_cpu *cpu, const sf_step *step) {
    return best_side(step, cpu->kernels->lanes);
}

/* A block's points are its panel, which should stay in the L2 cache while the weights pass. That
 * holds all the inputs and one group of sums, or a chunk of the inputs and all the sums. Weights
 * that do not stay there too are worth more patches for each pass, as far as the panel fits. Fewer
 * than two tiles would wait for the weights longer than they do for a panel that spills. */
static void size_panel(sf_conv_plan *plan, int tile) {
    const sf_conv *conv = &plan->conv;
    const int64_t points = (int64_t)plan->side * plan->side, cache = sf_core_cache_bytes(),
                  vector = conv->lanes * (int64_t)sizeof(float),
                  chunk = SF_WINOGRAD_CHUNK / conv->lanes,
                  weights = plan->groups[plan->group_count].offset * (int64_t)sizeof(float);
    const bool spills = (conv->in_planes + SF_CONV_GROUP) * points * vector * 2 * tile > cache / 2,
               in_chunks = conv->planes <= chunk ||
                           (spills && chunk + conv->planes < conv->in_planes + SF_CONV_GROUP);
    plan->chunk =
        (int)sf_ceil_div(conv->in_planes, in_chunks ? sf_ceil_div(conv->in_planes, chunk) : 1);
    const int64_t held = plan->chunk < conv->in_planes ? plan->group_count : 1,
                  patch = (plan->chunk + held * SF_CONV_GROUP) * points * vector;
    const int64_t fitting = cache * 2 / 5 / SF_MAX(patch * tile, 1);
    plan->block = tile * (int)sf_clamp(weights > cache / 2 ? fitting : 0, 2, SF_WINOGRAD_TILES);
    plan->scratch =
        sf_round_up(patch * plan->block + points * (held + 1) * 2 * SF_CACHE_LINE, SF_CACHE_LINE);
}

static sfumo_status prepare(sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    const int side = best_side(step, cpu->kernels->lanes), points = side * side;
    SF_TRY(sf_plan_conv(cpu, step, heap, points, true,
                        side == 4   ? "winograd2"
                        : side == 6 ? "winograd4"
                                    : "winograd6"));
    sf_conv_plan *plan = step->state;
    plan->side = side;
    size_panel(plan, cpu->kernels->conv->tile);
    return sf_pack_conv(cpu, step, pack);
}

static bool launch(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch) {
    const sf_conv_plan *plan = step->state;
    const int side = plan->side;
    return sf_run_conv(cpu, step, launch, cpu->kernels->conv->winograd, side - 2, side - 2,
                       side * side * plan->conv.in_planes * TRANSFORM_COST / 2.0);
}

const sf_layer_method sf_convolving_patches = {takes, prepare, launch};
