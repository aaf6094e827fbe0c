#include <stdlib.h>

#include "gpu/cuda/cuda.h"

enum { ORDER = SF_FENCES, START, STOP, EVENTS, FIRST_TENSOR_CORES = 75 };

typedef struct cuda {
    sf_gpu gpu;
    sf_cuda_target target;
    int handle;
    void *context; /* the primary one, so that addresses are shared with other libraries */
    void *stream;
    void *events[EVENTS]; /* the fences, one for callers' streams, and two for timing */
} cuda;

static struct { CUDA_FUNCTIONS(SF_FUNCTION_POINTER) } api;
static struct { CUDA_12_FUNCTIONS(SF_FUNCTION_POINTER) } api_12;
static bool loaded, loaded_12;
static long starter;

static sfumo_status check(int error, const char *call) {
    const char *text = NULL;
    if (!error)
        return SFUMO_OK;
    api.cuGetErrorString(error, &text);
    return SF_FAIL(error == CUDA_ERROR_OUT_OF_MEMORY ? SFUMO_NO_MEMORY : SFUMO_DEVICE_ERROR,
                   "%s (error %d from %s)", text ? text : "unknown error", error, call);
}

#define CALL(function, ...) check(api.function(__VA_ARGS__), #function)

static sfumo_status enter(sf_gpu *gpu) {
    return CALL(cuCtxPushCurrent_v2, ((cuda *)gpu)->context);
}

static void leave(sf_gpu *gpu) {
    (void)gpu;
    void *popped;
    api.cuCtxPopCurrent_v2(&popped);
}

static void close_cuda(sf_gpu *gpu) {
    cuda *self = (cuda *)gpu;
    if (!self->context)
        return;
    if (!api.cuCtxPushCurrent_v2(self->context)) {
        for (int i = 0; i < EVENTS && self->events[i]; i++)
            api.cuEventDestroy_v2(self->events[i]);
        if (self->stream)
            api.cuStreamDestroy_v2(self->stream);
        leave(gpu);
    }
    api.cuDevicePrimaryCtxRelease_v2(self->handle);
}

static sfumo_status load(sf_gpu *gpu, const sf_bytes *binary, sf_gpu_kernel *kernel) {
    (void)gpu;
    SF_TRY(CALL(cuModuleLoadData, &kernel->module, binary->data));
    SF_TRY(CALL(cuModuleGetFunction, &kernel->function, kernel->module, kernel->name));
    if (!kernel->dynamic_bytes)
        return SFUMO_OK;
    return CALL(cuFuncSetAttribute, kernel->function,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel->dynamic_bytes);
}

static sfumo_status compile(sf_gpu *gpu, const char *source, sf_gpu_kernel *kernel,
                            sf_bytes *binary) {
    SF_TRY(sf_nvrtc_compile(&((cuda *)gpu)->target, source, binary));
    return load(gpu, binary, kernel);
}

static sfumo_status translate(const sf_gpu *gpu, const char *source, sf_gpu_kernel *kernel) {
    return sf_nvrtc_compile(&((const cuda *)gpu)->target, source, &kernel->binary);
}

static void unload(sf_gpu *gpu, sf_gpu_kernel *kernel) {
    (void)gpu;
    if (kernel->module)
        api.cuModuleUnload(kernel->module);
}

static sfumo_status signal_event(sf_gpu *gpu, int event) {
    return CALL(cuEventRecord, ((cuda *)gpu)->events[event], ((cuda *)gpu)->stream);
}

static sfumo_status await_event(sf_gpu *gpu, int event) {
    return CALL(cuEventSynchronize, ((cuda *)gpu)->events[event]);
}

static sfumo_status poll_event(sf_gpu *gpu, int event, bool *done) {
    int error = api.cuEventQuery(((cuda *)gpu)->events[event]);
    *done = error != CUDA_ERROR_NOT_READY;
    return *done ? check(error, "cuEventQuery") : SFUMO_OK;
}

/* A wait keeps the event as it was at the time, so one event serves every run. */
static sfumo_status order(sf_gpu *gpu, void *stream, bool device_first) {
    cuda *self = (cuda *)gpu;
    int capturing = 0;
    SF_TRY(CALL(cuStreamIsCapturing, stream, &capturing));
    if (capturing) /* the graph would keep the arena's address, and swallow the fences */
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "a run cannot be captured in a CUDA graph");
    SF_TRY(CALL(cuEventRecord, self->events[ORDER], device_first ? self->stream : stream));
    return CALL(cuStreamWaitEvent, device_first ? stream : self->stream, self->events[ORDER], 0);
}

static sfumo_status map_boxes(const sf_gpu_boxes *boxes, void *map) {
    static const uint32_t steps[] = {1, 1, 1, 1};
    return check(api_12.cuTensorMapEncodeTiled(map, CU_TENSOR_MAP_DATA_TYPE_UINT64, SF_COUNT(steps),
                                               boxes->data, boxes->size, boxes->stride, boxes->box,
                                               steps, 0, 0, 0, 0),
                 "cuTensorMapEncodeTiled");
}

static sfumo_status enqueue(const cuda *self, const sf_gpu_kernel *kernel, unsigned across,
                            unsigned down, void **parameters) {
    static const cuda_launch_attribute early = {
        CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, .value = {true}};
    unsigned threads = (unsigned)kernel->threads, bytes = (unsigned)kernel->dynamic_bytes;
    if (!kernel->starts_early)
        return CALL(cuLaunchKernel, kernel->function, across, down, 1, threads, 1, 1, bytes,
                    self->stream, parameters, NULL);
    cuda_launch launch = {{across, down, 1}, {threads, 1, 1}, bytes, self->stream, &early, 1};
    return check(api_12.cuLaunchKernelEx(&launch, kernel->function, parameters, NULL),
                 "cuLaunchKernelEx");
}

static sfumo_status launch(sf_gpu *gpu, const sf_gpu_kernel *kernel, int across, int down,
                           void *const *buffers, const void *arguments, double *seconds) {
    cuda *self = (cuda *)gpu;
    void *parameters[SF_KERNEL_PORTS + 2];
    for (int i = 0; i < kernel->buffer_count; i++)
        parameters[i] = (void *)&buffers[i];
    parameters[kernel->buffer_count] = (void *)arguments;
    parameters[kernel->buffer_count + 1] = (void *)&gpu->alarms;
    if (seconds)
        SF_TRY(signal_event(gpu, START));
    SF_TRY(enqueue(self, kernel, (unsigned)across, (unsigned)down, parameters));
    if (!seconds)
        return SFUMO_OK;
    float milliseconds = 0;
    SF_TRY(signal_event(gpu, STOP));
    SF_TRY(sf_gpu_await(gpu, STOP));
    SF_TRY(CALL(cuEventElapsedTime, &milliseconds, self->events[START], self->events[STOP]));
    *seconds += milliseconds * 1e-3;
    return SFUMO_OK;
}

static sfumo_status allocate(sf_gpu *gpu, sfumo_memory memory, int64_t size, void **data) {
    (void)gpu;
    return memory == SFUMO_MEMORY_PINNED ? CALL(cuMemAllocHost_v2, data, (size_t)size)
                                         : CALL(cuMemAlloc_v2, data, (size_t)size);
}

static void release(sf_gpu *gpu, sfumo_memory memory, void *data) {
    (void)gpu;
    (memory == SFUMO_MEMORY_PINNED ? api.cuMemFreeHost : api.cuMemFree_v2)(data);
}

static cuda_copy_side side_of(sf_gpu_rows rows) {
    return (cuda_copy_side){.memory_type = CU_MEMORYTYPE_UNIFIED,
                            .device = (char *)rows.data + rows.offset,
                            .pitch = (size_t)rows.pitch};
}

static sfumo_status copy(sf_gpu *gpu, sf_gpu_rows from, sf_gpu_rows to, int64_t row_bytes,
                         int64_t rows) {
    cuda_copy both = {side_of(from), side_of(to), (size_t)row_bytes, (size_t)rows};
    void *stream = ((cuda *)gpu)->stream;
    if (rows == 1)
        return CALL(cuMemcpyAsync, both.to.device, both.from.device, both.row_bytes, stream);
    /* Pitches have a maximum, and within the device only cuMemAllocPitch()'s are sure to work. */
    int error = api.cuMemcpy2DAsync_v2(&both, stream);
    return error == CUDA_ERROR_INVALID_VALUE
               ? SF_FAIL(SFUMO_BAD_ARGUMENT, "the driver refuses these pitches")
               : check(error, "cuMemcpy2DAsync");
}

static sfumo_status finish(sf_gpu *gpu) {
    return CALL(cuStreamSynchronize, ((cuda *)gpu)->stream);
}

static void load_driver(void) {
    static const char *const files[] = {SF_CUDA_FILE, NULL};
    static const char *const names[] = {CUDA_FUNCTIONS(SF_FUNCTION_NAME) NULL};
    static const char *const names_12[] = {CUDA_12_FUNCTIONS(SF_FUNCTION_NAME) NULL};
    if (starter) /* the parent was forked in here */
        return;
    starter = sf_process_id();
    loaded = sf_load_library(files, names, &api);
    loaded_12 = sf_load_library(files, names_12, &api_12);
}

static sfumo_status count_devices(int *count) {
    static sf_once once = SF_ONCE_INITIALIZER;
    sf_call_once(&once, load_driver);
    if (sf_process_id() != starter)
        return SF_FAIL(SFUMO_DEVICE_ERROR, "CUDA was started before this process was forked");
    if (!loaded)
        return SF_FAIL(SFUMO_DEVICE_ERROR,
                       "NVIDIA's driver (" SF_CUDA_FILE ", CUDA 11 or later) is not installed");
    SF_TRY(CALL(cuInit, 0));
    SF_TRY(CALL(cuDeviceGetCount, count));
    return *count ? SFUMO_OK : SF_FAIL(SFUMO_DEVICE_ERROR, "the driver finds no GPU");
}

/* The chips TU116 and TU117 run mma.sync on their ordinary units, and only a name gives them away.
 */
static bool lacks_tensor_cores(int64_t capability, const char *name) {
    static const char *const patterns[] = {"*GTX*", "*MX[0-9]*", "*T[0-9][0-9][0-9]*", "*30HX*"};
    for (int i = 0; capability == FIRST_TENSOR_CORES && i < SF_COUNT(patterns); i++)
        if (sf_matches_pattern(name, patterns[i]))
            return true;
    return false;
}

/* Learns what needs no context. $SFUMO_CUDA_ARCH makes a GPU run the code for an older one. */
static sfumo_status identify(cuda *self, int index) {
    sfumo_device *device = &self->gpu.device;
    int major = 0, minor = 0, version = 0, kilohertz = 0;
    sf_format(device->id, sizeof device->id, "cuda:%d", index);
    SF_TRY(CALL(cuDeviceGet, &self->handle, index));
    SF_TRY(CALL(cuDeviceGetName, device->name, (int)sizeof device->name, self->handle));
    SF_TRY(CALL(cuDriverGetVersion, &version));
    const struct {
        int *value, attribute;
    } queries[] = {
        {&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {&kilohertz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
        {&self->gpu.multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {&self->gpu.max_dynamic_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
        {&self->gpu.max_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
        {&self->gpu.max_shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK}};
    for (int i = 0; i < SF_COUNT(queries); i++)
        SF_TRY(CALL(cuDeviceGetAttribute, queries[i].value, queries[i].attribute, self->handle));

    const char *older = getenv("SFUMO_CUDA_ARCH");
    int64_t own = 10 * major + minor, asked = own;
    if (older)
        sf_scan_integer(&older, &asked);
    SF_TRY(sf_nvrtc_target((int)sf_clamp(asked, 0, own), asked < own, version, &self->target));
    self->gpu.ptx = self->target.architecture;
    self->gpu.has_tensor_cores =
        self->target.architecture >= FIRST_TENSOR_CORES && !lacks_tensor_cores(own, device->name);
    self->gpu.flops = 2e3 * kilohertz * self->gpu.multiprocessors * sf_nvidia_lanes((int)own);
    self->gpu.has_warpgroups = self->target.has_warpgroups && loaded_12;
    if (asked < own) /* as Turing has */
        self->gpu.max_dynamic_bytes = SF_MIN(self->gpu.max_dynamic_bytes, 64 << 10);
    sf_format(self->gpu.identity, sizeof self->gpu.identity, "%s, driver %d, %s", device->name,
              version, self->target.description);
    return SFUMO_OK;
}

/* The stream is a blocking one, so it stays in order with work on the default stream. */
static sfumo_status create_queue(cuda *self) {
    size_t free_bytes = 0, total;
    SF_TRY(CALL(cuStreamCreate, &self->stream, 0));
    for (int i = 0; i < EVENTS; i++)
        SF_TRY(CALL(cuEventCreate, &self->events[i], i < START ? CU_EVENT_DISABLE_TIMING : 0));
    SF_TRY(CALL(cuMemGetInfo_v2, &free_bytes, &total));
    self->gpu.device.free_bytes = (int64_t)free_bytes;
    return SFUMO_OK;
}

sfumo_status sf_open_cuda(const char *selector, const sfumo_device_options *options,
                          sfumo_device **device) {
    static const sf_gpu_driver driver = {
        enter, leave,        close_cuda,  compile,    load,   unload, launch,    allocate, release,
        copy,  signal_event, await_event, poll_event, finish, order,  map_boxes, translate};
    int64_t index = 0;
    int count = 0;
    if (selector && (!sf_scan_integer(&selector, &index) || *selector))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "CUDA devices are chosen by number, as in cuda:0");
    SF_TRY(count_devices(&count));
    if (index < 0 || index >= count)
        return SF_FAIL(SFUMO_DEVICE_ERROR, "no such device: the last is cuda:%d", count - 1);
    cuda *self = (cuda *)sf_gpu_create(sizeof *self, &driver, options);
    if (!self)
        return SF_OUT_OF_MEMORY();
    *device = &self->gpu.device;
    SF_TRY(identify(self, (int)index));
    SF_TRY(CALL(cuDevicePrimaryCtxRetain, &self->context, self->handle));
    SF_TRY(enter(&self->gpu));
    sfumo_status status = create_queue(self);
    leave(&self->gpu);
    return status ? status : sf_gpu_start(&self->gpu);
}

void sf_list_cuda(void (*visit)(void *user, const sfumo_device_info *info), void *user) {
    int count = 0;
    char why[SF_ERROR_SIZE];
    if (count_devices(&count)) {
        sf_format(why, sizeof why, "%s", sfumo_error());
        visit(user, &(sfumo_device_info){"cuda", "CUDA", why});
        return;
    }
    for (int index = 0; index < count; index++) {
        cuda probe = {0};
        bool works = !identify(&probe, index);
        sf_format(why, sizeof why, "%s", sfumo_error());
        visit(user,
              &(sfumo_device_info){probe.gpu.device.id, probe.gpu.device.name, works ? NULL : why});
    }
}

void sf_survey_cuda(sf_gpu_offer *offer, void *user) {
    int count = 0;
    if (count_devices(&count))
        return;
    for (int index = 0; index < count; index++) {
        cuda probe = {0};
        if (!identify(&probe, index))
            offer(user, probe.gpu.device.id, probe.gpu.flops);
    }
}
