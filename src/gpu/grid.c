/* Launching a kernel over its grid, in parts that are short enough for a display's watchdog. */
#include <limits.h>
#include <math.h>

#include "gpu/gpu.h"

enum { MAX_BLOCKS_DOWN = 65535 };

/* At the device's peak rate. A watchdog allows about 2 s, so a kernel may be 80 times slower. */
#define LAUNCH_SECONDS 0.025

void *sf_base_of(const sf_gpu *gpu, const sfumo_tensor *tensor, int64_t *offset) {
    uintptr_t low = gpu->device.opaque_buffers ? 0 : (uintptr_t)tensor->data % SF_BASE_ALIGNMENT;
    *offset = tensor->offset + (int64_t)low;
    return (char *)tensor->data - low;
}

void *sf_view_of(const sf_gpu *gpu, const sfumo_tensor *tensor, int64_t item, sf_view *view) {
    *view = (sf_view){0,    tensor->strides[0], tensor->strides[1], sf_channel_stride(tensor),
                      item, sf_width(tensor),   sf_height(tensor)};
    void *base = sf_base_of(gpu, tensor, &view->offset);
    if (sf_is_packed_from(tensor, 1) && (view->offset | view->row | item) % 16 == 0 &&
        view->row == (int)view->row)
        view->pitch = (int)view->row;
    return base;
}

/* The length of the fewest equal parts of `count` that have at most `most` each. */
static int64_t share_of(int64_t count, int64_t most) {
    return sf_ceil_div(count, sf_ceil_div(count, SF_MAX(most, 1)));
}

sfumo_status sf_launch_grid(sf_gpu *gpu, const sf_gpu_kernel *kernel, sf_grid grid,
                            void *const *buffers, sf_block *arguments, double *seconds) {
    if (grid.across > INT_MAX || grid.down > INT_MAX)
        return SF_FAIL(SFUMO_DEVICE_ERROR, "the job is too large for one launch of %s",
                       kernel->name);
    if (!grid.across || !grid.down)
        return SFUMO_OK;
    int64_t blocks = grid.across * grid.down;
    double allowed = LAUNCH_SECONDS * gpu->flops;
    if (grid.work > allowed) /* fewer blocks than run at once would be no sooner done */
        blocks = SF_MAX((int64_t)((double)blocks * allowed / grid.work), gpu->multiprocessors);
    const int64_t widest = gpu->max_blocks_across ? gpu->max_blocks_across : INT_MAX;
    int64_t across = share_of(grid.across, SF_MIN(blocks, widest)),
            down = share_of(grid.down, SF_MIN(blocks / across, MAX_BLOCKS_DOWN));
    for (int64_t y = 0; y < grid.down; y += down) {
        for (int64_t x = 0; x < grid.across; x += across) {
            *arguments = (sf_block){(int)x, (int)y};
            SF_TRY(sf_gpu_launch(gpu, kernel, (int)SF_MIN(grid.across - x, across),
                                 (int)SF_MIN(grid.down - y, down), buffers, arguments, seconds));
            /* A watchdog times all that a driver submits together, and a fence ends that. */
            if ((gpu->unfenced += fmin(grid.work, allowed)) >= allowed) {
                gpu->unfenced = 0;
                SF_TRY(gpu->driver->signal(gpu, SF_LAST_FENCE));
            }
        }
    }
    return SFUMO_OK;
}

double sf_step_flops(const sf_step *step) {
    double flops = 0;
    for (int i = 0; i < step->count; i++)
        flops += sf_node_flops(&step->nodes[i]);
    return flops;
}

void sf_take_batches(sf_step *step, sf_recipe *recipe) {
    step->takes_batches = recipe->is_batched =
        sf_root(step->nodes[step->count - 1].output)->is_batched;
}

sfumo_status sf_dispatch_kernel(sf_gpu *gpu, const sf_step *step, const sf_launch *launch,
                                sf_dispatch dispatch, sf_arguments *arguments) {
    void *scratch = sf_base_of(gpu, &launch->scratch, &arguments->scratch);
    void *buffers[] = {sf_view_of(gpu, dispatch.in, launch->input_steps[0], &arguments->in),
                       sf_view_of(gpu, dispatch.out, launch->output_steps[0], &arguments->out),
                       step->constant ? step->constant->bytes.data : scratch, scratch};
    arguments->items = dispatch.kernel->is_batched ? (int)launch->items : 1;
    arguments->strips = (int)dispatch.down;
    double samples = (double)(sf_elements(dispatch.in) + sf_elements(dispatch.out));
    sf_grid grid = {dispatch.across, dispatch.down * arguments->items,
                    (SF_SAMPLE_WORK * samples + sf_step_flops(step)) * arguments->items};
    return sf_launch_grid(gpu, dispatch.kernel, grid, buffers, &arguments->first_block,
                          launch->seconds);
}
