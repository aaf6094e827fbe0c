#include "strict.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/opencl/api.h"

enum {
    CL_COMPILER_NOT_AVAILABLE = -3,
    CL_INVALID_VALUE = -30,
    CL_INVALID_ARG_SIZE = -51,
    CL_INVALID_WORK_GROUP_SIZE = -54,
    CL_INVALID_GLOBAL_OFFSET = -56,
    CL_INVALID_OPERATION = -59,
    CL_DEVICE_PLATFORM = 0x1031,
    CL_CONTEXT_DEVICES = 0x1081,
    CL_QUEUE_CONTEXT = 0x1090,
    CL_KERNEL_FUNCTION_NAME = 0x1190,
    CL_KERNEL_CONTEXT = 0x1193,
    ALIGNMENT = 4096,
    ARGUMENT_BYTES = 256,
};

#define ALL_FUNCTIONS(X)                              \
    CL_FUNCTIONS(X)                                   \
    X(int, clGetContextInfo, (void *, CL_QUERY))      \
    X(int, clGetCommandQueueInfo, (void *, CL_QUERY)) \
    X(int, clGetKernelInfo, (void *, CL_QUERY))       \
    X(void *, clCreateUserEvent, (void *, int *))     \
    X(int, clSetUserEventStatus, (void *, int))

#define DECLARE(result, name, parameters) SFUMO_API result name parameters;
CL_FUNCTIONS(DECLARE)

#define EVENT_PARAMETERS unsigned count, void *const *after, void **event
#define EVENTS count, after, event

static struct { ALL_FUNCTIONS(SF_FUNCTION_POINTER) } real;
static strict_counts counts;
static struct {
    unsigned what;
    const void *value;
    size_t size;
} answer;
static void *program_on_board, *_Atomic gate;

/* The loader goes in the global scope, where it supplies the functions that are not here. */
__attribute__((constructor)) static void find_real_functions(void) {
    static const char *const names[] = {ALL_FUNCTIONS(SF_FUNCTION_NAME)};
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_GLOBAL);
    for (int i = 0; loader && i < SF_COUNT(names); i++) {
        void *address = dlsym(loader, names[i]);
        memcpy((char *)&real + i * sizeof address, &address, sizeof address);
    }
}

strict_counts *strict_record(void) {
    return &counts;
}

void strict_answer(unsigned what, const void *value, size_t size) {
    answer.what = what, answer.value = value, answer.size = size;
}

void strict_release(void) {
    void *event = atomic_exchange(&gate, NULL);
    if (event) {
        real.clSetUserEventStatus(event, 0);
        real.clReleaseEvent(event);
    }
}

static int violate(const char *rule, int error) {
    fprintf(stderr, "strict board: %s\n", rule);
    counts.violations++;
    counts.rule = rule;
    return error;
}

static void *refuse(int *result, int error) {
    if (result)
        *result = error;
    return NULL;
}

static bool is_named(const char *variable, const char *name) {
    const char *part = getenv(variable);
    return part && strstr(name, part);
}

static void *handle_of(int (*query)(void *, CL_QUERY), void *object, unsigned what) {
    void *handle = NULL;
    query(object, what, sizeof handle, &handle, NULL);
    return handle;
}

static bool is_board(void *device) {
    char name[256] = "";
    real.clGetPlatformInfo(handle_of(real.clGetDeviceInfo, device, CL_DEVICE_PLATFORM),
                           CL_PLATFORM_NAME, sizeof name - 1, name, NULL);
    return is_named("STRICT_BOARD", name);
}

static bool on_board(void *context) {
    return is_board(handle_of(real.clGetContextInfo, context, CL_CONTEXT_DEVICES));
}

static void *context_of(void *queue) {
    return handle_of(real.clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
}

static void pose_as_gpu(unsigned what, void *value) {
    static const unsigned queries[] = {CL_DEVICE_VENDOR_ID, CL_DEVICE_MAX_COMPUTE_UNITS,
                                       CL_DEVICE_MAX_CLOCK_FREQUENCY};
    char *numbers = getenv("STRICT_GPU");
    if (numbers && what == CL_DEVICE_TYPE)
        *(uint64_t *)value = CL_DEVICE_TYPE_GPU;
    if (getenv("STRICT_INEXACT") && what == CL_DEVICE_SINGLE_FP_CONFIG)
        *(uint64_t *)value &= ~(uint64_t)CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    for (int i = 0; numbers && i < SF_COUNT(queries); i++) {
        unsigned number = (unsigned)strtoul(numbers, &numbers, 0);
        if (what == queries[i])
            *(unsigned *)value = number;
    }
}

static void keep_source(const char *source) {
    static atomic_int count;
    const char *folder = getenv("STRICT_SOURCES");
    char *path;
    if (!folder || asprintf(&path, "%s/%d.cl", folder, count++) < 0)
        return;
    FILE *file = fopen(path, "wb");
    if (!file || fputs(source, file) < 0 || fclose(file))
        abort();
    free(path);
}

int clGetDeviceInfo(void *device, unsigned what, size_t size, void *value, size_t *needed) {
    int error = real.clGetDeviceInfo(device, what, size, value, needed);
    if (!error && value)
        pose_as_gpu(what, value);
    if (!error && value && what == answer.what)
        memcpy(value, answer.value, SF_MIN(size, answer.size));
    if (!error && value && what == CL_DEVICE_COMPILER_AVAILABLE && is_board(device))
        *(unsigned *)value = 0;
    if (!error && value && what == CL_DEVICE_TYPE && is_board(device))
        *(uint64_t *)value = CL_DEVICE_TYPE_ACCELERATOR;
    return error;
}

void *clCreateProgramWithSource(void *context, unsigned count, const char **texts,
                                const size_t *sizes, int *error) {
    if (on_board(context))
        return refuse(error, violate("no compiler", CL_COMPILER_NOT_AVAILABLE));
    keep_source(*texts);
    return real.clCreateProgramWithSource(context, count, texts, sizes, error);
}

void *clCreateProgramWithBinary(void *context, unsigned count, void *const *devices,
                                const size_t *sizes, uint8_t *const *binaries, int *results,
                                int *error) {
    bool board = on_board(context);
    if (board && program_on_board)
        return refuse(error, violate("one program", CL_OUT_OF_RESOURCES));
    counts.programs += board;
    void *program =
        real.clCreateProgramWithBinary(context, count, devices, sizes, binaries, results, error);
    program_on_board = board ? program : program_on_board;
    return program;
}

int clReleaseProgram(void *program) {
    program_on_board = program == program_on_board ? NULL : program_on_board;
    return real.clReleaseProgram(program);
}

void *clCreateBuffer(void *context, uint64_t flags, size_t size, void *host, int *error) {
    const char *limit = getenv("STRICT_MEMORY");
    bool board = on_board(context);
    if (board && limit && size > strtoull(limit, NULL, 10))
        return refuse(error, getenv("STRICT_VAGUE") ? CL_OUT_OF_RESOURCES
                                                    : CL_MEM_OBJECT_ALLOCATION_FAILURE);
    counts.buffers += board;
    return real.clCreateBuffer(context, flags, size, host, error);
}

/* Adds up the arguments that are set one after another on a kernel, from its first. */
int clSetKernelArg(void *kernel, unsigned index, size_t size, const void *value) {
    static _Thread_local size_t bytes;
    bytes = (index ? bytes : 0) + size;
    if (bytes > ARGUMENT_BYTES &&
        on_board(handle_of(real.clGetKernelInfo, kernel, CL_KERNEL_CONTEXT)))
        return violate("256 bytes of arguments", CL_INVALID_ARG_SIZE);
    return real.clSetKernelArg(kernel, index, size, value);
}

static size_t most_threads(void) {
    const char *limit = getenv("STRICT_THREADS");
    return limit ? strtoull(limit, NULL, 10) : SIZE_MAX;
}

int clGetKernelWorkGroupInfo(void *kernel, void *device, unsigned what, size_t size, void *value,
                             size_t *needed) {
    int error = real.clGetKernelWorkGroupInfo(kernel, device, what, size, value, needed);
    if (!error && value && what == CL_KERNEL_WORK_GROUP_SIZE)
        *(size_t *)value = SF_MIN(*(size_t *)value, most_threads());
    return error;
}

int clEnqueueNDRangeKernel(void *queue, void *kernel, unsigned rank, const size_t *offset,
                           const size_t *global, const size_t *local, EVENT_PARAMETERS) {
    bool board = on_board(context_of(queue));
    if (board && offset)
        return violate("no global offset", CL_INVALID_GLOBAL_OFFSET);
    for (unsigned axis = 0; board && axis < rank; axis++)
        if (!local || local[axis] != 1 || global[axis] != 1)
            return violate("one explicit work-item", CL_INVALID_WORK_GROUP_SIZE);
    if (local && local[0] > most_threads())
        return violate("the kernel's work-group size", CL_INVALID_WORK_GROUP_SIZE);
    counts.launches += board;
    char name[128] = "";
    real.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name - 1, name, NULL);
    if (!is_named("STRICT_HANG", name))
        return real.clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, EVENTS);
    void *wait = gate;
    if (!wait)
        gate = wait = real.clCreateUserEvent(context_of(queue), NULL);
    return real.clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, 1, &wait, event);
}

static int check_transfer(void *queue, size_t offset, const void *host) {
    bool aligned = (offset | (uintptr_t)host) % ALIGNMENT == 0;
    return aligned || !on_board(context_of(queue)) ? 0
                                                   : violate("aligned transfers", CL_INVALID_VALUE);
}

static int check_newer_call(void *queue) {
    return on_board(context_of(queue)) ? violate("only OpenCL 1.0", CL_INVALID_OPERATION) : 0;
}

#define DEFINE_TRANSFERS(name)                                                                   \
    int name(void *queue, void *buffer, unsigned blocks, size_t offset, size_t size, void *host, \
             EVENT_PARAMETERS) {                                                                 \
        int error = check_transfer(queue, offset, host);                                         \
        return error ? error : real.name(queue, buffer, blocks, offset, size, host, EVENTS);     \
    }                                                                                            \
    int name##Rect(void *queue, void *buffer, unsigned blocks, RECTANGLE_PARAMETERS, void *host, \
                   EVENT_PARAMETERS) {                                                           \
        int error = check_newer_call(queue);                                                     \
        return error ? error : real.name##Rect(queue, buffer, blocks, RECTANGLE, host, EVENTS);  \
    }
#define RECTANGLE_PARAMETERS                                                                 \
    const size_t *first, const size_t *second, const size_t *heap, size_t row, size_t plane, \
        size_t second_row, size_t second_plane
#define RECTANGLE first, second, heap, row, plane, second_row, second_plane

DEFINE_TRANSFERS(clEnqueueReadBuffer)
DEFINE_TRANSFERS(clEnqueueWriteBuffer)

int clEnqueueCopyBufferRect(void *queue, void *from, void *to, RECTANGLE_PARAMETERS,
                            EVENT_PARAMETERS) {
    if (from == to && row != second_row)
        return violate("one pitch within a buffer", CL_INVALID_VALUE);
    int error = check_newer_call(queue);
    return error ? error : real.clEnqueueCopyBufferRect(queue, from, to, RECTANGLE, EVENTS);
}
