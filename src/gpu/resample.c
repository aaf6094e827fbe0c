/* Resampling: its tables, and how the blocks of its two kernels cover the output. */
#include "gpu/gpu.h"

enum {
    MOST_ROWS = 8,
    MOST_UNROLLED = 16,
    MOST_DIRECT_TAPS = 4,
    TAPS_IN_BLOCK = 64, /* down, in all its rows; beyond that, too few blocks would share the job */
    WIDEST_TILE = 8,    /* samples for each thread */
};

static int longest_span(const sf_axis *axis, int count) {
    int longest = 0;
    for (int i = 0; i < count; i++)
        longest = SF_MAX(longest, axis->spans[i].count);
    return longest;
}

/* Whether the columns under each tile, from a multiple of 4, are at most `part` pixels. */
static bool tiles_fit(const sf_node *node, int taps, int tile, int part) {
    const sf_span *spans = node->resample.x.spans;
    const int channels = sf_channels(&node->output->tensor),
              samples = sf_width(&node->output->tensor) * channels;
    for (int left = 0; left < samples; left += tile) {
        int last = (SF_MIN(left + tile, samples) - 1) / channels;
        if (spans[last].first + taps - spans[left / channels].first / 4 * 4 > part)
            return false;
    }
    return true;
}

/* The spans come first, as they need the wider alignment. */
static sfumo_status use_tables(sf_gpu *gpu, sf_step *step, sf_arguments *arguments) {
    const sf_axis *x = &step->nodes->resample.x, *y = &step->nodes->resample.y;
    const size_t width = (size_t)sf_width(&step->nodes->output->tensor),
                 height = (size_t)sf_height(&step->nodes->output->tensor);
    sf_parts tables = {{x->spans, y->spans, x->weights, y->weights},
                       {width * sizeof(sf_span), height * sizeof(sf_span),
                        width * (size_t)x->taps * sizeof(float),
                        height * (size_t)y->taps * sizeof(float)}};
    int64_t weights = (int64_t)(tables.size[0] + tables.size[1]);
    arguments->u.resample.x = (sf_gpu_axis){0, weights, x->taps};
    arguments->u.resample.y =
        (sf_gpu_axis){(int64_t)tables.size[0], weights + (int64_t)tables.size[2], y->taps};
    return sf_use_parts(gpu, step, &tables);
}

static sfumo_status launch_resample(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    const sfumo_tensor *out = &launch->output;
    sf_arguments arguments = state->arguments;
    sf_dispatch dispatch = {
        state->kernels[0], &launch->input, out,
        sf_ceil_div((int64_t)sf_width(out) * sf_channels(out), arguments.u.resample.tile),
        sf_ceil_div(sf_height(out), state->rows)};
    return sf_dispatch_kernel(gpu, step, launch, dispatch, &arguments);
}

static bool shares_few_inputs(const sf_node *node, int across, int down) {
    const sfumo_tensor *input = &node->input->tensor;
    const int64_t reads = sf_elements(&node->output->tensor) * across * down;
    return SF_MAX(across, down) <= MOST_DIRECT_TAPS && sf_channels(input) <= 4 &&
           2 * reads <= 3 * sf_elements(input);
}

static sfumo_status prepare_direct(sf_gpu *gpu, sf_step *step, int across, int down) {
    static const char *const sources[] = {"quads.h", "pixels.h", "spans.h", "resample_direct.cl",
                                          NULL};
    const sf_node *node = step->nodes;
    const sfumo_tensor *input = &node->input->tensor;
    sf_gpu_step *state = step->state;
    sf_recipe recipe = {sources, .threads = sf_block_threads(gpu, 128)};
    state->launch = launch_resample;
    const int pixel = sf_channels(input) * sf_size_of(input->type);
    state->rows = pixel <= 4 ? 4 : pixel <= 8 ? 2 : 1;
    state->arguments.u.resample.tile = recipe.threads * sf_channels(input);
    SF_TRY(use_tables(gpu, step, &state->arguments));
    sf_take_batches(step, &recipe);
    sf_name_variant(&recipe, node, "direct");
    sf_define_plain_pixels(&recipe, input->type, node->output->tensor.type, sf_channels(input));
    sf_define(&recipe, "ROWS", state->rows);
    sf_define(&recipe, "TAPS_X", across);
    sf_define(&recipe, "TAPS_Y", down);
    recipe.starts_early = gpu->has_warpgroups;
    sf_define(&recipe, "STARTS_EARLY", recipe.starts_early);
    /* As many as their registers allow, to keep enough reads in flight. */
    sf_define(&recipe, "MIN_BLOCKS", across * down > 4 ? 8 : input->type == SFUMO_F32 ? 16 : 12);
    return sf_build(gpu, &recipe, &state->kernels[0]);
}

sfumo_status sf_prepare_resample(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {"quads.h", "pixels.h", "spans.h", "resample.cl", NULL};
    const sf_node *node = step->nodes;
    const sfumo_tensor *input = &node->input->tensor, *output = &node->output->tensor;
    const int threads = sf_block_threads(gpu, 128), part = threads / sf_channels(input) * 4,
              across = longest_span(&node->resample.x, sf_width(output)),
              down = longest_span(&node->resample.y, sf_height(output));
    if (shares_few_inputs(node, across, down))
        return prepare_direct(gpu, step, across, down);
    int tile = WIDEST_TILE * threads, rows = MOST_ROWS;
    while (tile > SF_MIN_THREADS && !tiles_fit(node, across, tile, part))
        tile -= SF_MIN_THREADS;
    while (rows > 1 && (down > TAPS_IN_BLOCK / rows || rows * 16 * threads > gpu->max_shared_bytes))
        rows /= 2;
    state->launch = launch_resample;
    state->rows = rows;
    state->arguments.u.resample.tile = tile;
    SF_TRY(use_tables(gpu, step, &state->arguments));

    sf_recipe recipe = {sources, .threads = threads};
    sf_take_batches(step, &recipe);
    sf_name_kernel(node, recipe.name, sizeof recipe.name);
    sf_define_plain_pixels(&recipe, input->type, output->type, sf_channels(input));
    sf_define(&recipe, "ROWS", rows);
    sf_define(&recipe, "TAPS_X", across <= MOST_UNROLLED ? across : 0);
    sf_define(&recipe, "TAPS_Y", down <= MOST_UNROLLED ? down : 0);
    sf_define(&recipe, "IN_PARTS", !tiles_fit(node, across, tile, part));
    sf_define(&recipe, "MIN_BLOCKS", 1024 / threads); /* 64 registers */
    sf_define(&recipe, "PART", part);
    return sf_build(gpu, &recipe, &state->kernels[0]);
}
