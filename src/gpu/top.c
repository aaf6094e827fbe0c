#include "ir/top.h"

#include "gpu/gpu.h"

static sfumo_status launch_top(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    const sfumo_tensor tables = sf_top_tables(launch->output);
    sf_dispatch dispatch = {state->kernels[0], &launch->input, &tables, 1, sf_height(&tables)};
    return sf_dispatch_kernel(gpu, step, launch, dispatch, &(sf_arguments){0});
}

sfumo_status sf_prepare_top(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {"top.cl", NULL};
    sf_recipe recipe = {sources, "top", sf_block_threads(gpu, 128)};
    sf_take_batches(step, &recipe);
    state->launch = launch_top;
    return sf_build(gpu, &recipe, &state->kernels[0]);
}
