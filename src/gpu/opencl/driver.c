#include <stdlib.h>
#include <string.h>

#include "gpu/opencl/opencl.h"

#define BUILD_OPTIONS "-cl-std=CL1.2 -w"
#define EXACT_OPTIONS BUILD_OPTIONS " -cl-fp32-correctly-rounded-divide-sqrt"
#define NO_EVENTS 0, NULL, NULL
#define ACCELERATOR_TIMEOUT 30 /* seconds; programming a board counts towards its first kernel */

enum { MAX_THREADS = 1024 };
enum { MAX_SHARED_BYTES = 48 << 10 }; /* more would only cost occupancy */

/* Pinned memory is a buffer that stays mapped. */
typedef struct sf_mapping {
    struct sf_mapping *next;
    void *buffer, *host;
} mapping;

static sfumo_status check(int error, const char *call) {
    if (error == CL_MEM_OBJECT_ALLOCATION_FAILURE || error == CL_OUT_OF_HOST_MEMORY ||
        error == CL_INVALID_BUFFER_SIZE)
        return SF_FAIL(SFUMO_NO_MEMORY, "out of memory (OpenCL error %d from %s)", error, call);
    return error ? SF_FAIL(SFUMO_DEVICE_ERROR, "OpenCL error %d from %s", error, call) : SFUMO_OK;
}

#define CALL(function, ...) check(sf_cl.function(__VA_ARGS__), #function)

/* For the calls that return a handle, and their error through a last argument. */
#define CREATE(handle, function, ...)                    \
    do {                                                 \
        int error_ = 0;                                  \
        (handle) = sf_cl.function(__VA_ARGS__, &error_); \
        SF_TRY(check(error_, #function));                \
    } while (0)

static void close_opencl(sf_gpu *gpu) {
    sf_opencl *self = (sf_opencl *)gpu;
    for (int fence = 0; fence < SF_FENCES; fence++)
        if (self->markers[fence])
            sf_cl.clReleaseEvent(self->markers[fence]);
    if (self->queue)
        sf_cl.clReleaseCommandQueue(self->queue);
    if (self->context)
        sf_cl.clReleaseContext(self->context);
}

sfumo_status sf_opencl_find(void *module, sf_gpu_kernel *kernel) {
    CREATE(kernel->function, clCreateKernel, module, kernel->name);
    return SFUMO_OK;
}

static sfumo_status build(sf_opencl *self, const char *options, sf_gpu_kernel *kernel) {
    int error = sf_cl.clBuildProgram(kernel->module, 1, &self->handle, options, NULL, NULL);
    if (error) {
        size_t size = 0;
        sf_cl.clGetProgramBuildInfo(kernel->module, self->handle, CL_PROGRAM_BUILD_LOG, 0, NULL,
                                    &size);
        char *log = calloc(size + 1, 1);
        if (log)
            sf_cl.clGetProgramBuildInfo(kernel->module, self->handle, CL_PROGRAM_BUILD_LOG, size,
                                        log, NULL);
        sfumo_status status = log && *log ? sf_fail_with_log(log) : check(error, "clBuildProgram");
        free(log);
        return status;
    }
    return sf_opencl_find(kernel->module, kernel);
}

static void ask_max_threads(const sf_opencl *self, sf_gpu_kernel *kernel) {
    size_t threads = 0;
    sf_cl.clGetKernelWorkGroupInfo(kernel->function, self->handle, CL_KERNEL_WORK_GROUP_SIZE,
                                   sizeof threads, &threads, NULL);
    kernel->max_threads = (int)SF_MIN(threads, MAX_THREADS);
}

static sfumo_status compile(sf_gpu *gpu, const char *source, sf_gpu_kernel *kernel,
                            sf_bytes *binary) {
    sf_opencl *self = (sf_opencl *)gpu;
    CREATE(kernel->module, clCreateProgramWithSource, self->context, 1, &source, NULL);
    SF_TRY(build(self, self->build_options, kernel));
    ask_max_threads(self, kernel);
    size_t size = 0;
    if (!sf_cl.clGetProgramInfo(kernel->module, CL_PROGRAM_BINARY_SIZES, sizeof size, &size,
                                NULL) &&
        (binary->data = calloc(size + 1, 1)) &&
        !sf_cl.clGetProgramInfo(kernel->module, CL_PROGRAM_BINARIES, sizeof binary->data,
                                &binary->data, NULL))
        binary->size = size;
    return SFUMO_OK;
}

sfumo_status sf_opencl_load(sf_opencl *self, const sf_bytes *binary, const char *options,
                            sf_gpu_kernel *kernel) {
    CREATE(kernel->module, clCreateProgramWithBinary, self->context, 1, &self->handle,
           &binary->size, &binary->data, NULL);
    return build(self, options, kernel);
}

static sfumo_status load(sf_gpu *gpu, const sf_bytes *binary, sf_gpu_kernel *kernel) {
    sf_opencl *self = (sf_opencl *)gpu;
    SF_TRY(sf_opencl_load(self, binary, self->build_options, kernel));
    ask_max_threads(self, kernel);
    return SFUMO_OK;
}

static void unload(sf_gpu *gpu, sf_gpu_kernel *kernel) {
    (void)gpu;
    if (kernel->function)
        sf_cl.clReleaseKernel(kernel->function);
    if (kernel->module)
        sf_cl.clReleaseProgram(kernel->module);
}

static sfumo_status add_time(sf_gpu *gpu, void *event, double *seconds) {
    uint64_t start = 0, end = 0;
    SF_TRY(sf_gpu_finish(gpu));
    SF_TRY(CALL(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_START, sizeof start, &start,
                NULL));
    SF_TRY(CALL(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    *seconds += (double)(end - start) * 1e-9;
    return SFUMO_OK;
}

sfumo_status sf_opencl_set_arguments(const sf_gpu_kernel *kernel, void *const *buffers,
                                     unsigned count, const void *arguments) {
    for (unsigned i = 0; i < count; i++)
        SF_TRY(CALL(clSetKernelArg, kernel->function, i, sizeof *buffers, &buffers[i]));
    return CALL(clSetKernelArg, kernel->function, count, (size_t)kernel->argument_bytes, arguments);
}

sfumo_status sf_opencl_enqueue(sf_gpu *gpu, const sf_gpu_kernel *kernel, unsigned rank,
                               const size_t *global, const size_t *local, double *seconds) {
    void *event = NULL;
    SF_TRY(CALL(clEnqueueNDRangeKernel, ((sf_opencl *)gpu)->queue, kernel->function, rank, NULL,
                global, local, 0, NULL, seconds ? &event : NULL));
    if (!seconds)
        return SFUMO_OK;
    sfumo_status status = add_time(gpu, event, seconds);
    sf_cl.clReleaseEvent(event);
    return status;
}

static sfumo_status launch(sf_gpu *gpu, const sf_gpu_kernel *kernel, int across, int down,
                           void *const *buffers, const void *arguments, double *seconds) {
    SF_TRY(sf_opencl_set_arguments(kernel, buffers, kernel->buffer_count, arguments));
    SF_TRY(CALL(clSetKernelArg, kernel->function, (unsigned)kernel->buffer_count + 1,
                sizeof gpu->alarms, (const void *)&gpu->alarms));
    size_t local[] = {(size_t)kernel->threads, 1},
           global[] = {local[0] * (size_t)across, (size_t)down};
    return sf_opencl_enqueue(gpu, kernel, 2, global, local, seconds);
}

static sfumo_status map_new_buffer(sf_opencl *self, size_t size, mapping *made) {
    CREATE(made->buffer, clCreateBuffer, self->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
           size, NULL);
    CREATE(made->host, clEnqueueMapBuffer, self->queue, made->buffer, true,
           CL_MAP_READ | CL_MAP_WRITE, 0, size, NO_EVENTS);
    return SFUMO_OK;
}

static sfumo_status allocate_pinned(sf_opencl *self, size_t size, void **data) {
    mapping *made = calloc(1, sizeof *made);
    if (!made)
        return SF_OUT_OF_MEMORY();
    sfumo_status status = map_new_buffer(self, size, made);
    if (status) {
        if (made->buffer)
            sf_cl.clReleaseMemObject(made->buffer);
        free(made);
        return status;
    }
    made->next = self->mappings;
    self->mappings = made;
    *data = made->host;
    return SFUMO_OK;
}

/* Elsewhere, CL_OUT_OF_RESOURCES is also how drivers report a kernel's fault. */
static sfumo_status check_allocation(int error, const char *call) {
    sfumo_status status = check(error, call);
    return error == CL_OUT_OF_RESOURCES ? SFUMO_NO_MEMORY : status;
}

static sfumo_status allocate(sf_gpu *gpu, sfumo_memory memory, int64_t size, void **data) {
    sf_opencl *self = (sf_opencl *)gpu;
    if (memory == SFUMO_MEMORY_PINNED)
        return allocate_pinned(self, (size_t)size, data);
    int error = 0;
    void *buffer =
        sf_cl.clCreateBuffer(self->context, CL_MEM_READ_WRITE, (size_t)size, NULL, &error);
    SF_TRY(check_allocation(error, "clCreateBuffer"));
    /* Drivers allocate at the first use; a refusal must come now, while tiles can still shrink. */
    error = sf_cl.clEnqueueWriteBuffer(self->queue, buffer, !gpu->timeout, 0, 1, gpu->staging,
                                       NO_EVENTS);
    sfumo_status status = check_allocation(error, "clEnqueueWriteBuffer");
    if (!status && !(status = sf_gpu_finish(gpu)))
        *data = buffer;
    else if (!gpu->lost[0])
        sf_cl.clReleaseMemObject(buffer);
    return status;
}

static void release(sf_gpu *gpu, sfumo_memory memory, void *data) {
    sf_opencl *self = (sf_opencl *)gpu;
    if (memory == SFUMO_MEMORY_DEVICE) {
        sf_cl.clReleaseMemObject(data);
        return;
    }
    for (mapping **link = &self->mappings, *found; (found = *link); link = &found->next) {
        if (found->host != data)
            continue;
        sf_cl.clEnqueueUnmapMemObject(self->queue, found->buffer, data, NO_EVENTS);
        sf_cl.clFinish(self->queue);
        sf_cl.clReleaseMemObject(found->buffer);
        *link = found->next;
        free(found);
        return;
    }
}

static sfumo_status copy(sf_gpu *gpu, sf_gpu_rows from, sf_gpu_rows to, int64_t row_bytes,
                         int64_t rows) {
    void *queue = ((sf_opencl *)gpu)->queue;
    bool upward = to.memory == SFUMO_MEMORY_DEVICE;
    sf_gpu_rows near = upward ? from : to, far = upward ? to : from;
    size_t near_origin[3] = {(size_t)near.offset}, far_origin[3] = {(size_t)far.offset},
           zero[3] = {0};
    size_t heap[3] = {(size_t)row_bytes, (size_t)rows, 1};
    if (rows > 1 && from.data == to.data && from.pitch != to.pitch)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "a copy within one buffer takes one pitch");
    if (near.memory == SFUMO_MEMORY_DEVICE)
        return rows == 1
                   ? CALL(clEnqueueCopyBuffer, queue, from.data, to.data, *near_origin, *far_origin,
                          *heap, NO_EVENTS)
                   : CALL(clEnqueueCopyBufferRect, queue, from.data, to.data, near_origin,
                          far_origin, heap, (size_t)from.pitch, 0, (size_t)to.pitch, 0, NO_EVENTS);
    char *host = (char *)near.data + near.offset;
    int error = rows == 1
                    ? (upward ? sf_cl.clEnqueueWriteBuffer : sf_cl.clEnqueueReadBuffer)(
                          queue, far.data, false, *far_origin, *heap, host, NO_EVENTS)
                    : (upward ? sf_cl.clEnqueueWriteBufferRect : sf_cl.clEnqueueReadBufferRect)(
                          queue, far.data, false, far_origin, zero, heap, (size_t)far.pitch, 0,
                          (size_t)near.pitch, 0, host, NO_EVENTS);
    return check(error, upward ? "an upload" : "a download");
}

static sfumo_status signal_fence(sf_gpu *gpu, int fence) {
    sf_opencl *self = (sf_opencl *)gpu;
    if (self->markers[fence])
        sf_cl.clReleaseEvent(self->markers[fence]);
    self->markers[fence] = NULL;
    SF_TRY(CALL(clEnqueueMarker, self->queue, &self->markers[fence]));
    return CALL(clFlush, self->queue);
}

static sfumo_status await_fence(sf_gpu *gpu, int fence) {
    void **marker = &((sf_opencl *)gpu)->markers[fence];
    return *marker ? CALL(clWaitForEvents, 1, marker) : SFUMO_OK;
}

static sfumo_status poll_fence(sf_gpu *gpu, int fence, bool *done) {
    void *marker = ((sf_opencl *)gpu)->markers[fence];
    int state = 0; /* counts down to 0, or is an error */
    if (marker)
        SF_TRY(CALL(clGetEventInfo, marker, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state,
                    NULL));
    *done = state <= 0;
    return check(SF_MIN(state, 0), "a queued command");
}

static sfumo_status finish(sf_gpu *gpu) {
    return CALL(clFinish, ((sf_opencl *)gpu)->queue);
}

static sfumo_status identify(sf_opencl *self, const sf_opencl_entry *entry) {
    sf_gpu *gpu = &self->gpu;
    char platform[256] = "", driver[256] = "";
    uint64_t shared = 0, largest = 0;
    size_t threads = 0, along[16] = {0};
    SF_TRY(CALL(clGetPlatformInfo, entry->platform, CL_PLATFORM_VERSION, sizeof platform - 1,
                platform, NULL));
    SF_TRY(CALL(clGetDeviceInfo, self->handle, CL_DRIVER_VERSION, sizeof driver - 1, driver, NULL));
    SF_TRY(CALL(clGetDeviceInfo, self->handle, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof threads,
                &threads, NULL));
    SF_TRY(CALL(clGetDeviceInfo, self->handle, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof along, along,
                NULL));
    SF_TRY(CALL(clGetDeviceInfo, self->handle, CL_DEVICE_LOCAL_MEM_SIZE, sizeof shared, &shared,
                NULL));
    SF_TRY(CALL(clGetDeviceInfo, self->handle, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof largest,
                &largest, NULL));
    sf_format(gpu->device.id, sizeof gpu->device.id, "opencl:%d", entry->index);
    sf_format(gpu->device.name, sizeof gpu->device.name, "%s", entry->name);
    sf_format(gpu->identity, sizeof gpu->identity, "%s, %s, %s, %s", entry->name, driver, platform,
              self->build_options);
    gpu->ptx = entry->capability;
    gpu->multiprocessors = entry->units;
    gpu->flops = entry->flops;
    gpu->has_few_registers = entry->is_intel_gpu;
    if ((entry->type & (CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CPU)) ==
            CL_DEVICE_TYPE_ACCELERATOR &&
        !gpu->device.options.timeout)
        gpu->device.options.timeout = ACCELERATOR_TIMEOUT;
    gpu->device.opaque_buffers = true;
    gpu->max_threads = (int)SF_MIN(SF_MIN(threads, along[0]), MAX_THREADS);
    gpu->max_shared_bytes = (int)SF_MIN(shared, MAX_SHARED_BYTES) - 64; /* runtimes take a little */
    gpu->device.free_bytes = (int64_t)SF_MIN(largest, INT64_MAX); /* the arena is one buffer */
    return SFUMO_OK;
}

const sf_gpu_driver sf_opencl_driver = {NULL,         NULL,        close_opencl, compile, load,
                                        unload,       launch,      allocate,     release, copy,
                                        signal_fence, await_fence, poll_fence,   finish};

sfumo_status sf_connect_opencl(sf_opencl *self, const sf_opencl_entry *entry,
                               const char *build_options) {
    self->handle = entry->handle;
    self->build_options = build_options;
    SF_TRY(identify(self, entry));
    intptr_t properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)entry->platform, 0};
    CREATE(self->context, clCreateContext, properties, 1, &self->handle, NULL, NULL);
    CREATE(self->queue, clCreateCommandQueue, self->context, self->handle,
           CL_QUEUE_PROFILING_ENABLE);
    return SFUMO_OK;
}

sfumo_status sf_open_opencl(const char *selector, const sfumo_device_options *options,
                            sfumo_device **device) {
    sf_opencl_entry entry;
    SF_TRY(sf_find_opencl(selector, false, &entry));
    sf_opencl *self = (sf_opencl *)sf_gpu_create(sizeof *self, &sf_opencl_driver, options);
    if (!self)
        return SF_OUT_OF_MEMORY();
    *device = &self->gpu.device;
    self->gpu.divides_exactly = entry.divides_exactly && !entry.capability;
    SF_TRY(
        sf_connect_opencl(self, &entry, self->gpu.divides_exactly ? EXACT_OPTIONS : BUILD_OPTIONS));
    return sf_gpu_start(&self->gpu);
}
