/* The strided copy on the device. */
#include "base/copy.h"
#include "gpu/gpu.h"

enum { MIN_ROW_BYTES = 64 }; /* shorter rows would be mostly ragged ends */

sfumo_status sf_build_copy(sf_gpu *gpu, const sf_gpu_kernel **kernel) {
    static const char *const sources[] = {"realign.h", "copy.cl", NULL};
    return sf_build(gpu, &(sf_recipe){sources, "copy_strided", sf_block_threads(gpu, 256)}, kernel);
}

static sfumo_tensor all_items(const sfumo_tensor *first, int64_t items, int64_t step) {
    return items > 1 ? sf_restack(&(sf_stack){*first, step}, items, SFUMO_NHWC) : *first;
}

sfumo_status sf_launch_copy(sf_gpu *gpu, const sf_gpu_kernel *kernel, const sf_step *step,
                            const sf_launch *launch) {
    const sfumo_tensor from = all_items(&launch->input, launch->items, launch->input_steps[0]),
                       to = all_items(&launch->output, launch->items, launch->output_steps[0]);
    sf_copy axes = sf_merge_axes(&from, &to);
    int last = axes.rank - 1;
    int64_t row_bytes = axes.shape[last] * axes.element, total = 1;
    sf_arguments arguments = {.u.copy = {.rank = axes.rank, .element = axes.element}};
    if (axes.from[last] == axes.element && axes.to[last] == axes.element &&
        row_bytes >= MIN_ROW_BYTES) {
        arguments.u.copy.row_bytes = row_bytes;
        int64_t ragged = (gpu->device.opaque_buffers ? 0 : (intptr_t)launch->output.data) |
                         launch->output.offset;
        for (int axis = 0; axis < last; axis++)
            ragged |= axes.to[axis];
        axes.shape[last] =
            sf_ceil_div(row_bytes + (ragged % SF_COPY_WORD ? SF_COPY_WORD - 1 : 0), SF_COPY_WORD);
        axes.from[last] = axes.to[last] = 0;
    }
    for (int i = 0; i <= last; i++) {
        total *= arguments.u.copy.shape[i] = axes.shape[last - i];
        arguments.u.copy.from[i] = axes.from[last - i];
        arguments.u.copy.to[i] = axes.to[last - i];
    }
    arguments.u.copy.total = total;
    sf_find_extent(&from, &arguments.u.copy.begin, &arguments.u.copy.end);
    sf_dispatch dispatch = {kernel, &from, &to, sf_ceil_div(total, kernel->threads), 1};
    return sf_dispatch_kernel(gpu, step, launch, dispatch, &arguments);
}

static sfumo_status launch_step(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    return sf_launch_copy(gpu, ((const sf_gpu_step *)step->state)->kernels[0], step, launch);
}

sfumo_status sf_prepare_copy(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    step->takes_batches = step->nodes->output->tensor.rank < SFUMO_MAX_RANK;
    state->launch = launch_step;
    return sf_build_copy(gpu, &state->kernels[0]);
}
