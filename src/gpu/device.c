/* The backend that CUDA, OpenCL and Vulkan share. */
#include <math.h>

#include "gpu/byte_windows.h"
#include "gpu/counts.h"
#include "gpu/network.h"
#include "ir/doubles.h"

enum { MAX_COPY_THREADS = 8 };

#define TILE_BYTES (INT64_C(2) << 30) /* enough that launches and overlaps hardly count */

static sfumo_status enter(sf_gpu *gpu) {
    SF_TRY(sf_gpu_health(gpu));
    return gpu->driver->enter ? gpu->driver->enter(gpu) : SFUMO_OK;
}

static sfumo_status leave(sf_gpu *gpu, sfumo_status status) {
    if (gpu->driver->leave)
        gpu->driver->leave(gpu);
    return status;
}

int sf_block_threads(const sf_gpu *gpu, int wanted) {
    while (wanted > gpu->max_threads)
        wanted /= 2;
    return wanted;
}

static const char *declines(const sfumo_device *device, const sf_node *node) {
    const sf_gpu *gpu = (const sf_gpu *)device;
    if (sf_in_doubles(node))
        return "it computes in f64";
    return gpu->driver->shaders ? gpu->driver->shaders->declines(node) : NULL;
}

static int fuse(sfumo_device *device, const sf_node *nodes, int count) {
    if (((sf_gpu *)device)->driver->shaders)
        return 1;
    int chained = sf_fusable((sf_gpu *)device, nodes, count),
        walked = sf_walkable((sf_gpu *)device, nodes, count);
    return SF_MAX(SF_MAX(chained, walked), 1);
}

static sf_gpu_prepare *preparer_of(const sf_gpu *gpu, const sf_step *step) {
    if (gpu->driver->shaders)
        return gpu->driver->shaders->prepare;
    sf_gpu_prepare *for_bytes = step->count == 1 ? sf_byte_window_preparer(gpu, step->nodes) : NULL;
    if (for_bytes)
        return for_bytes;
    if (sf_fusable(gpu, step->nodes, step->count) == step->count)
        return sf_prepare_fused;
    if (sf_walkable(gpu, step->nodes, step->count) == step->count)
        return sf_prepare_walk;
    switch (step->nodes->kind) {
    case SF_EXPRESSION: return sf_prepare_expression;
    case SF_BOX: return sf_prepare_box;
    case SF_RESAMPLE: return sf_prepare_resample;
    case SF_INTEGER_RESAMPLE: return sf_prepare_integer_resample;
    case SF_RANK: return sf_prepare_rank;
    case SF_BILATERAL: return sf_prepare_bilateral;
    case SF_FAST: return sf_prepare_fast;
    case SF_PEAKS: return sf_prepare_peaks;
    case SF_LOOKUP: return sf_prepare_lookup;
    case SF_REDUCE: return sf_prepare_reduce;
    case SF_LABEL:
    case SF_LABEL_STATS: return sf_prepare_label;
    case SF_WARP: return sf_prepare_warp;
    case SF_PAD: return sf_prepare_pad;
    case SF_TOP: return sf_prepare_top;
    case SF_COPY: return sf_prepare_copy;
    default: return sf_prepare_large;
    }
}

static sfumo_status prepare_primitives(sf_gpu *gpu, sf_step *step, sf_heap *heap) {
    sf_gpu_step *state = step->state = sf_heap_new(heap, 1, sizeof *state);
    if (!state)
        return SF_OUT_OF_MEMORY();
    state->heap = heap;
    SF_TRY(preparer_of(gpu, step)(gpu, step, state));
    if (!step->name[0])
        sf_format(step->name, sizeof step->name, "%s", state->kernels[0]->name);
    return SFUMO_OK;
}

/* Starts again whenever a kernel has lowered the limit on threads, if the nodes still fuse. */
static sfumo_status prepare_step(sf_gpu *gpu, sf_step *step, sf_heap *heap) {
    for (const sf_step blank = *step;; *step = blank) {
        int limit = gpu->max_threads;
        sfumo_status status =
            (step->layer ? sf_prepare_gpu_layer : prepare_primitives)(gpu, step, heap);
        if (!status || gpu->max_threads == limit ||
            (step->count > 1 && fuse(&gpu->device, step->nodes, step->count) != step->count))
            return status;
        if (step->constant)
            step->constant->users--;
    }
}

static sfumo_status prepare(sfumo_device *device, sf_step *step, sf_heap *heap) {
    sf_gpu *gpu = (sf_gpu *)device;
    SF_TRY(enter(gpu));
    return leave(gpu, prepare_step(gpu, step, heap));
}

static sfumo_status finish_preparing(sfumo_device *device, sfumo_status status) {
    sf_gpu *gpu = (sf_gpu *)device;
    if (status || (status = enter(gpu)))
        return sf_finish_builds(gpu, status);
    return leave(gpu, sf_finish_builds(gpu, SFUMO_OK));
}

static sfumo_status launch(sfumo_device *device, const sf_step *step, const sf_launch *launch) {
    sf_gpu *gpu = (sf_gpu *)device;
    SF_TRY(enter(gpu));
    return leave(gpu, ((const sf_gpu_step *)step->state)->launch(gpu, step, launch));
}

static sfumo_status prepare_layer(sfumo_device *device, sf_step *step, sf_heap *heap) {
    sf_gpu *gpu = (sf_gpu *)device;
    SF_TRY(enter(gpu));
    SF_TRY(leave(gpu, prepare_step(gpu, step, heap)));
    sf_format(step->name, sizeof step->name, "%s",
              ((sf_gpu_layer_step *)step->state)->kernels[0]->name);
    return SFUMO_OK;
}

static sfumo_status launch_layer(sfumo_device *device, const sf_step *step,
                                 const sf_layer_launch *launch) {
    sf_gpu *gpu = (sf_gpu *)device;
    SF_TRY(enter(gpu));
    return leave(gpu, sf_launch_gpu_layer(gpu, step, launch));
}

sfumo_status sf_gpu_allocate(sfumo_device *device, sfumo_memory memory, int64_t size, void **data) {
    sf_gpu *gpu = (sf_gpu *)device;
    SF_TRY(enter(gpu));
    sfumo_status status = leave(gpu, gpu->driver->allocate(gpu, memory, size, data));
    return status ? SF_BLAME(status, "cannot allocate %.1f MiB", (double)size / (1 << 20))
                  : SFUMO_OK;
}

/* A lost device keeps all that it has, as its kernel may still be writing there. */
void sf_gpu_release(sfumo_device *device, sfumo_memory memory, void *data) {
    sf_gpu *gpu = (sf_gpu *)device;
    if (enter(gpu))
        return;
    sf_gpu_finish(gpu);
    if (!gpu->lost[0])
        gpu->driver->release(gpu, memory, data);
    leave(gpu, SFUMO_OK);
}

static sfumo_status copy(sfumo_device *device, const sfumo_tensor *from, const sfumo_tensor *to) {
    sf_gpu *gpu = (sf_gpu *)device;
    SF_TRY(enter(gpu));
    sfumo_status status = sf_gpu_copy(gpu, from, to);
    return leave(gpu, status || to->memory == SFUMO_MEMORY_DEVICE ? status : sf_check_alarms(gpu));
}

static sfumo_status finish(sfumo_device *device) {
    sf_gpu *gpu = (sf_gpu *)device;
    SF_TRY(enter(gpu));
    return leave(gpu, gpu->may_be_alarmed ? sf_check_alarms(gpu) : sf_gpu_finish(gpu));
}

static sfumo_status order(sfumo_device *device, void *stream, bool device_first) {
    sf_gpu *gpu = (sf_gpu *)device;
    if (!gpu->driver->order)
        return SFUMO_OK;
    SF_TRY(enter(gpu));
    return leave(gpu, gpu->driver->order(gpu, stream, device_first));
}

static sfumo_status measure_flops(sfumo_device *device, bool half, double *per_second) {
    sf_gpu *gpu = (sf_gpu *)device;
    *per_second = 0;
    SF_TRY(sf_reserve_arena(device, (int64_t)SF_MAX(gpu->multiprocessors, 1) * SF_SPIN_BYTES));
    SF_TRY(enter(gpu));
    return leave(gpu, sf_measure_gpu_flops(gpu, half, per_second));
}

void sf_gpu_stop(sf_gpu *gpu) {
    if (gpu->staging)
        sf_gpu_release(&gpu->device, SFUMO_MEMORY_PINNED, gpu->staging);
    if (!gpu->lost[0])
        gpu->driver->close(gpu);
    sf_thread_pool_free(gpu->pool);
}

static void close_gpu(sfumo_device *device) {
    sf_gpu *gpu = (sf_gpu *)device;
    if (gpu->alarms && sf_copies_alarms(gpu))
        sf_gpu_release(device, SFUMO_MEMORY_DEVICE, gpu->alarms);
    if (gpu->kernels && !enter(gpu)) {
        sf_gpu_finish(gpu);
        if (!gpu->lost[0])
            sf_free_kernels(gpu);
        leave(gpu, SFUMO_OK);
    }
    sf_gpu_stop(gpu);
}

sf_gpu *sf_gpu_create(size_t size, const sf_gpu_driver *driver,
                      const sfumo_device_options *options) {
    static const sf_backend backend = {.close = close_gpu,
                                       .declines = declines,
                                       .fuse = fuse,
                                       .fuses_branches = true,
                                       .prepare = prepare,
                                       .prepare_layer = prepare_layer,
                                       .finish_preparing = finish_preparing,
                                       .launch = launch,
                                       .launch_layer = launch_layer,
                                       .measure_flops = measure_flops,
                                       .allocate = sf_gpu_allocate,
                                       .release = sf_gpu_release,
                                       .copy = copy,
                                       .finish = finish,
                                       .order = order,
                                       .cascade = sf_longest_cascade,
                                       .takes_gate = sf_takes_gate};
    sf_gpu *gpu = sf_device_create(size, &backend, options);
    if (gpu)
        gpu->driver = driver;
    return gpu;
}

sfumo_status sf_gpu_start_queue(sf_gpu *gpu) {
    sfumo_device *device = &gpu->device;
    gpu->timeout = isinf(device->options.timeout) ? 0 : device->options.timeout;
    gpu->pool = sf_thread_pool_create(SF_MIN(device->options.threads, MAX_COPY_THREADS));
    if (!gpu->pool)
        return SF_OUT_OF_MEMORY();
    return sf_gpu_allocate(device, SFUMO_MEMORY_PINNED,
                           (int64_t)SF_STAGING_SLOTS * SF_SLOT_BYTES + SF_ALARM_BYTES,
                           (void **)&gpu->staging);
}

sfumo_status sf_gpu_start(sf_gpu *gpu) {
    sfumo_device *device = &gpu->device;
    if (gpu->max_threads < SF_MIN_THREADS)
        return SF_FAIL(SFUMO_DEVICE_ERROR, "its work-groups hold %d items, and sfumo needs %d",
                       gpu->max_threads, SF_MIN_THREADS);
    device->has_half = gpu->has_tensor_cores || gpu->has_packed_halves;
    device->fuses_loads = true;
    device->feature_block = SF_PLANE;
    device->tile_bytes = TILE_BYTES;
    SF_TRY(sf_gpu_start_queue(gpu));
    SF_TRY(enter(gpu));
    return leave(gpu, sf_create_alarms(gpu));
}
