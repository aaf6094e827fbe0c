/* Resampling: its tables, and how the blocks of resample.cl cover the output. */
#include "gpu/gpu.h"

enum {
    LOADS_AT_ONCE = 8,  /* by each thread, among its rows and their taps */
    TAPS_IN_BLOCK = 64, /* down, in all its rows; beyond that, too few blocks would share the job */
    WIDEST_TILE = 8,    /* samples for each thread */
};

/* Whether the columns under each tile, from a multiple of 4, are at most `part` pixels. */
static bool tiles_fit(const sf_node *node, int tile, int part) {
    const sf_span *spans = node->resample.x.spans;
    const int channels = sf_channels(&node->output->tensor),
              samples = sf_width(&node->output->tensor) * channels;
    for (int left = 0; left < samples; left += tile) {
        sf_span last = spans[(SF_MIN(left + tile, samples) - 1) / channels];
        if (last.first + last.count - spans[left / channels].first / 4 * 4 > part)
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
    long weights = (long)(tables.size[0] + tables.size[1]);
    arguments->u.resample.x = (sf_gpu_axis){0, weights, x->taps};
    arguments->u.resample.y =
        (sf_gpu_axis){(long)tables.size[0], weights + (long)tables.size[2], y->taps};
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

sfumo_status sf_prepare_resample(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {"pixels.h", "resample.cl", NULL};
    const sf_node *node = step->nodes;
    const sfumo_tensor *input = &node->input->tensor;
    sf_recipe recipe = {sources, .threads = sf_block_threads(gpu, 128)};
    int part = recipe.threads / sf_channels(input) * 4, tile = WIDEST_TILE * recipe.threads,
        rows = LOADS_AT_ONCE;
    while (tile > SF_MIN_THREADS && !tiles_fit(node, tile, part))
        tile -= SF_MIN_THREADS;
    while (rows > 1 && (node->resample.y.taps > TAPS_IN_BLOCK / rows ||
                        rows * 16 * recipe.threads > gpu->max_shared_bytes))
        rows /= 2;
    state->launch = launch_resample;
    state->rows = rows;
    state->arguments.u.resample.tile = tile;
    SF_TRY(use_tables(gpu, step, &state->arguments));

    sf_name_kernel(node, recipe.name, sizeof recipe.name);
    sf_define_plain_pixels(&recipe, input->type, node->output->tensor.type, sf_channels(input));
    sf_define(&recipe, "ROWS", rows);
    sf_define(&recipe, "TAPS_AT_ONCE", LOADS_AT_ONCE / rows);
    sf_define(&recipe, "PART", part);
    return sf_build(gpu, &recipe, &state->kernels[0]);
}
