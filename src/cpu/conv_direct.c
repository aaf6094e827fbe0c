/* Any convolution, as a matrix product on its taps. */
#include "cpu/conv.h"
#include "ir/weights.h"

/* A block's inputs stay in the L2 cache while the weights pass. Many weights are worth a larger
 * block, as each block fetches them all. */
enum { SMALL_BLOCK = 128 << 10, LARGE_BLOCK = 1 << 20, PACKED_INPUTS = 64 };

static void pack(const sf_cpu *cpu, const sf_conv_plan *plan, const sf_conv_group *group,
                 float *weights) {
    (void)cpu;
    const sf_conv *conv = &plan->conv;
    const ptrdiff_t sums = group->sums;
    for (int input = 0; input < group->inputs; input += PACKED_INPUTS)
        for (int sum = 0; sum < sums; sum++)
            sf_list_weights(conv->layer, conv->pitch, group->first_plane * conv->lanes + sum,
                            group->first_input + input,
                            SF_MIN(group->inputs - input, PACKED_INPUTS),
                            weights + input * sums + sum, sums, group->inputs * sums);
}

/* The vectors that lie under one position's taps. */
static int64_t vectors_under(const sf_conv *conv) {
    const int packed = sf_packed_taps(conv->layer);
    return sf_taps(conv->layer) / packed *
           sf_ceil_div((int64_t)packed * sf_inputs(conv->layer), conv->lanes);
}

static bool takes(const sf_cpu *cpu, const sf_step *step) {
    (void)cpu;
    return step->layer->kind == SF_CONV;
}

static sfumo_status prepare(sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    const sf_layer *layer = step->layer;
    SF_TRY(sf_plan_conv(cpu, step, heap, sf_taps(layer), true, "direct"));
    sf_conv_plan *plan = step->state;
    const int64_t tile = cpu->kernels->conv->tile,
                  vector = cpu->kernels->lanes * (int64_t)sizeof(float),
                  position = vectors_under(&plan->conv) * vector,
                  weights = plan->groups[plan->group_count].offset * (int64_t)sizeof(float);
    int64_t tiles = sf_clamp(weights, SMALL_BLOCK, LARGE_BLOCK) / position / tile;
    plan->block = (int)SF_MIN(sf_clamp(tiles, 1, SF_BLOCK_TILES) * tile,
                              sf_volume(layer->size) / layer->size[SF_C]);
    /* A line of packed pixels is written in whole vectors. */
    const int64_t spare = sf_inputs(layer) > SF_FEW_INPUTS ? 0 : 2 * vector;
    plan->scratch = sf_round_up(plan->block * position + spare, SF_CACHE_LINE);
    return sf_pack_conv(cpu, step, pack);
}

static bool launch(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch) {
    const sf_conv_plan *plan = step->state;
    double unit_input =
        (double)vectors_under(&plan->conv) * cpu->kernels->lanes / 2 / step->layer->weights.groups;
    return sf_run_conv(cpu, step, launch, cpu->kernels->conv->direct, 1, 1, unit_input);
}

const sf_layer_method sf_convolving = {takes, prepare, launch};
