/* The backend that CUDA and OpenCL share. */
#include <limits.h>

#include "gpu/gpu.h"

enum { MIN_THREADS = 32, MAX_COPY_THREADS = 8, BASE_ALIGNMENT = 256, MAX_BLOCKS_DOWN = 65535 };

#define MAX_TILE_BUDGET (INT64_C(1) << 30) /* larger tiles gain under 1% */

static sfumo_status enter(sf_gpu *gpu) {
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

/* Kernels judge alignment by offsets, so an address gives its low bits to the offset. */
static void *base_of(const sf_gpu *gpu, const sfumo_tensor *tensor, long *offset) {
    uintptr_t low = gpu->device.opaque_buffers ? 0 : (uintptr_t)tensor->data % BASE_ALIGNMENT;
    *offset = tensor->offset + (long)low;
    return (char *)tensor->data - low;
}

static void *view_of(const sf_gpu *gpu, const sfumo_tensor *tensor, sf_view *view) {
    const int64_t *shape = tensor->shape, *strides = tensor->strides;
    if (tensor->rank == 4) /* features */
        *view = (sf_view){0,
                          strides[1],
                          strides[2],
                          strides[0],
                          (int)shape[2],
                          (int)shape[1],
                          .planes = (int)shape[0]};
    else
        *view = (sf_view){0,
                          strides[0],
                          strides[1],
                          sf_channel_stride(tensor),
                          sf_width(tensor),
                          sf_height(tensor)};
    void *base = base_of(gpu, tensor, &view->offset);
    if (sf_is_packed_from(tensor, 1) && (view->offset | view->row) % 16 == 0 &&
        view->row == (int)view->row)
        view->pitch = (int)view->row;
    return base;
}

sfumo_status sf_dispatch_kernel(sf_gpu *gpu, const sf_step *step, const sf_launch *launch,
                                sf_dispatch dispatch, sf_arguments *arguments) {
    if (dispatch.across > INT_MAX)
        return SF_FAIL(SFUMO_DEVICE_ERROR, "%s is too large for one launch of %s",
                       sf_describe(dispatch.out).text, dispatch.kernel->name);
    void *scratch = base_of(gpu, &launch->scratch, &arguments->scratch);
    void *buffers[] = {view_of(gpu, dispatch.in, &arguments->in),
                       view_of(gpu, dispatch.out, &arguments->out),
                       step->constant ? step->constant->bytes.data : scratch, scratch};
    for (int64_t y = 0; y < dispatch.down; y += MAX_BLOCKS_DOWN) {
        arguments->first_block_y = (int)y;
        sfumo_status status = gpu->driver->launch(gpu, dispatch.kernel, (int)dispatch.across,
                                                  (int)SF_MIN(dispatch.down - y, MAX_BLOCKS_DOWN),
                                                  buffers, arguments, launch->seconds);
        if (status)
            return SF_BLAME(status, "%s", dispatch.kernel->name);
    }
    return SFUMO_OK;
}

static int fuse(sfumo_device *device, const sf_node *nodes, int count) {
    int fusable = sf_fusable((sf_gpu *)device, nodes, count);
    return SF_MAX(fusable, 1);
}

static sf_gpu_prepare *preparer_of(const sf_gpu *gpu, const sf_step *step) {
    if (sf_fusable(gpu, step->nodes, step->count))
        return sf_prepare_fused;
    switch (step->nodes->kind) {
    case SF_BOX: return sf_prepare_box;
    case SF_RESAMPLE: return sf_prepare_resample;
    case SF_PEAKS: return sf_prepare_peaks;
    case SF_COPY: return sf_prepare_copy;
    case SF_TILE_LOAD:
    case SF_TILE_STORE: return sf_prepare_tile;
    case SF_CONV: return sf_prepare_conv;
    default: return sf_prepare_large;
    }
}

static sfumo_status prepare(sfumo_device *device, sf_step *step, sf_region *region) {
    sf_gpu *gpu = (sf_gpu *)device;
    sf_gpu_step *state = step->state = sf_region_new(region, 1, sizeof *state);
    if (!state)
        return SF_OUT_OF_MEMORY();
    SF_TRY(enter(gpu));
    SF_TRY(leave(gpu, preparer_of(gpu, step)(gpu, step, state)));
    if (!step->name[0])
        sf_format(step->name, sizeof step->name, "%s", state->kernels[0]->name);
    return SFUMO_OK;
}

static sfumo_status launch(sfumo_device *device, const sf_step *step, const sf_launch *launch) {
    sf_gpu *gpu = (sf_gpu *)device;
    SF_TRY(enter(gpu));
    return leave(gpu, ((const sf_gpu_step *)step->state)->launch(gpu, step, launch));
}

static sfumo_status allocate(sfumo_device *device, sfumo_memory memory, int64_t size, void **data) {
    sf_gpu *gpu = (sf_gpu *)device;
    SF_TRY(enter(gpu));
    sfumo_status status = leave(gpu, gpu->driver->allocate(gpu, memory, size, data));
    return status ? SF_BLAME(status, "cannot allocate %.1f MiB", (double)size / (1 << 20))
                  : SFUMO_OK;
}

static void release(sfumo_device *device, sfumo_memory memory, void *data) {
    sf_gpu *gpu = (sf_gpu *)device;
    if (enter(gpu))
        return;
    gpu->driver->finish(gpu);
    gpu->driver->release(gpu, memory, data);
    leave(gpu, SFUMO_OK);
}

static sfumo_status copy(sfumo_device *device, const sfumo_tensor *from, const sfumo_tensor *to) {
    sf_gpu *gpu = (sf_gpu *)device;
    SF_TRY(enter(gpu));
    return leave(gpu, sf_gpu_copy(gpu, from, to));
}

static sfumo_status finish(sfumo_device *device) {
    sf_gpu *gpu = (sf_gpu *)device;
    SF_TRY(enter(gpu));
    return leave(gpu, gpu->driver->finish(gpu));
}

static sfumo_status spin(sf_gpu *gpu, bool half, double *per_second) {
    static const char *const in_floats[] = {"spin.cl", NULL};
    static const char *const in_halves[] = {"tensor_cores.h", "spin.cl", NULL};
    enum { ROUNDS = 1024, CHAINS = 8, HALF_FLOPS = 16 * 8 * 16 * 2 / 32, FLOAT_FLOPS = 4 * 2 };
    sf_recipe recipe = {half ? in_halves : in_floats, "spin", sf_block_threads(gpu, 256)};
    sf_define(&recipe, "HALF", half);
    sf_define(&recipe, "ROUNDS", ROUNDS);
    sf_define(&recipe, "CHAINS", CHAINS);
    const sf_gpu_kernel *kernel;
    SF_TRY(sf_build(gpu, &recipe, &kernel));
    void *arena = gpu->device.arena.data, *buffers[] = {arena, arena, arena, arena};
    double seconds = 0;
    for (int blocks = 16; seconds < 0.005;
         blocks *= 2) { /* until the launch itself does not count */
        seconds = 0;
        SF_TRY(gpu->driver->launch(gpu, kernel, blocks, 1, buffers,
                                   &(sf_arguments){.outside = 0.5f}, &seconds));
        *per_second = (double)blocks * kernel->threads * ROUNDS * CHAINS *
                      (half ? HALF_FLOPS : FLOAT_FLOPS) / seconds;
        if (blocks > INT_MAX / 2)
            return SF_FAIL(SFUMO_DEVICE_ERROR, "the device does not time its kernels");
    }
    return SFUMO_OK;
}

static sfumo_status measure_flops(sfumo_device *device, bool features, double *per_second) {
    sf_gpu *gpu = (sf_gpu *)device;
    SF_TRY(sf_reserve_arena(device, BASE_ALIGNMENT));
    SF_TRY(enter(gpu));
    return leave(gpu, spin(gpu, features && device->feature_type == SFUMO_F16, per_second));
}

static void close_gpu(sfumo_device *device) {
    sf_gpu *gpu = (sf_gpu *)device;
    if (gpu->staging)
        release(device, SFUMO_PINNED, gpu->staging);
    if (gpu->kernels && !enter(gpu)) {
        gpu->driver->finish(gpu);
        sf_free_kernels(gpu);
        leave(gpu, SFUMO_OK);
    }
    gpu->driver->close(gpu);
    sf_pool_free(gpu->pool);
}

sf_gpu *sf_gpu_create(size_t size, const sf_gpu_driver *driver,
                      const sfumo_device_options *options) {
    static const sf_backend backend = {.close = close_gpu,
                                       .fuse = fuse,
                                       .prepare = prepare,
                                       .launch = launch,
                                       .measure_flops = measure_flops,
                                       .allocate = allocate,
                                       .release = release,
                                       .copy = copy,
                                       .finish = finish};
    sf_gpu *gpu = sf_device_create(size, &backend, options);
    if (gpu)
        gpu->driver = driver;
    return gpu;
}

sfumo_status sf_gpu_start(sf_gpu *gpu) {
    sfumo_device *device = &gpu->device;
    if (gpu->max_threads < MIN_THREADS)
        return SF_FAIL(SFUMO_DEVICE_ERROR, "its work-groups hold %d items, and sfumo needs %d",
                       gpu->max_threads, MIN_THREADS);
    bool half = gpu->has_tensor_cores && device->options.precision != SFUMO_FP32;
    device->feature_type = half ? SFUMO_F16 : SFUMO_F32;
    device->feature_block = 8;
    device->feature_multiple = half ? 16 : 8;
    device->tile_budget = SF_MIN(gpu->free_bytes / 2, MAX_TILE_BUDGET);
    gpu->pool = sf_pool_create(SF_MIN(device->options.threads, MAX_COPY_THREADS));
    if (!gpu->pool)
        return SF_OUT_OF_MEMORY();
    return allocate(device, SFUMO_PINNED, (int64_t)SF_STAGING_SLOTS * SF_SLOT_BYTES,
                    (void **)&gpu->staging);
}
