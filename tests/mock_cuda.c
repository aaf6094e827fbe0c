/* Stands in for NVIDIA's driver and NVRTC, to play cards that are not at hand. Memory is the
 * host's, and a kernel computes nothing. Build it as libcuda.so.1 and libnvrtc.so.13. It reads
 * these:
 *
 *   MOCK_CARDS      "CAPABILITY MULTIPROCESSORS MHZ NAME" for each card, apart by semicolons
 *   MOCK_BUSY       the number of a card that cannot be opened
 *   MOCK_MEMORY     the bytes of the largest buffer
 *   MOCK_BROKEN     if set, nothing compiles
 *   MOCK_OVERFLOW   if set, each kernel in fp16 overflows
 *   MOCK_LOG        a file, which gets "NAME X Y ACROSS DOWN" for each launch, and "wait" */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/cuda/api.h"
#include "gpu/kernels/arguments.h"

#define DECLARE(result, name, parameters) SFUMO_API result name parameters;
CUDA_FUNCTIONS(DECLARE)
CUDA_12_FUNCTIONS(DECLARE)
NVRTC_FUNCTIONS(DECLARE)

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter) */

/* A call that does `work`, if any, and succeeds. */
#define SUCCEED(name, parameters, work) \
    int name parameters {               \
        (void)(work);                   \
        return 0;                       \
    }

typedef struct card {
    long capability, multiprocessors, megahertz;
    char *name; /* up to a semicolon, or NULL beyond the last card */
} card;

static card card_at(int index) {
    char *at = getenv("MOCK_CARDS");
    for (; at && index; index--)
        if ((at = strchr(at, ';')))
            at++;
    card found = {0};
    if (!at)
        return found;
    found.capability = strtol(at, &at, 10);
    found.multiprocessors = strtol(at, &at, 10);
    found.megahertz = strtol(at, &at, 10);
    found.name = at + 1;
    return found;
}

static long number_in(const char *variable, long otherwise) {
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : otherwise;
}

static int note(const char *line) {
    const char *path = getenv("MOCK_LOG");
    FILE *log = path ? fopen(path, "ab") : NULL;
    if (log && (fprintf(log, "%s\n", line) < 0 || fclose(log)))
        abort();
    return 0;
}

static char handle;

SUCCEED(cuInit, (unsigned flags), 0)
SUCCEED(cuDriverGetVersion, (int *version), *version = 13000)
SUCCEED(cuGetErrorString, (int error, const char **text), *text = "refused")
SUCCEED(cuDeviceGet, (int *device, int index), *device = index)
SUCCEED(cuDeviceGetName, (char *name, int size, int device),
        snprintf(name, (size_t)size, "%.*s", (int)strcspn(card_at(device).name, ";"),
                 card_at(device).name))
SUCCEED(cuDevicePrimaryCtxRelease_v2, (int device), 0)
SUCCEED(cuCtxPushCurrent_v2, (void *context), 0)
SUCCEED(cuCtxPopCurrent_v2, (void **context), 0)
SUCCEED(cuStreamCreate, (void **stream, unsigned flags), *stream = &handle)
SUCCEED(cuStreamDestroy_v2, (void *stream), 0)
SUCCEED(cuStreamSynchronize, (void *stream), note("wait"))
SUCCEED(cuStreamIsCapturing, (void *stream, int *capturing), *capturing = 0)
SUCCEED(cuStreamWaitEvent, (void *stream, void *event, unsigned flags), 0)
SUCCEED(cuEventCreate, (void **event, unsigned flags), *event = &handle)
SUCCEED(cuEventDestroy_v2, (void *event), 0)
SUCCEED(cuEventRecord, (void *event, void *stream), 0)
SUCCEED(cuEventQuery, (void *event), 0)
SUCCEED(cuEventSynchronize, (void *event), 0)
SUCCEED(cuEventElapsedTime, (float *time, void *start, void *stop), *time = 1)
SUCCEED(cuMemGetInfo_v2, (size_t * available, size_t *total), *available = *total = 1 << 30)
SUCCEED(cuMemFree_v2, (void *data), free(data))
SUCCEED(cuMemAllocHost_v2, (void **data, size_t size), *data = calloc(size, 1))
SUCCEED(cuMemFreeHost, (void *data), free(data))
SUCCEED(cuMemcpyAsync, (void *to, const void *from, size_t size, void *stream),
        memcpy(to, from, size))
SUCCEED(cuModuleLoadData, (void **module, const void *image), *module = strdup(image))
SUCCEED(cuModuleUnload, (void *module), free(module))
SUCCEED(cuModuleGetFunction, (void **function, void *module, const char *name), *function = module)
SUCCEED(cuFuncSetAttribute, (void *function, int attribute, int value), 0)

int cuDeviceGetCount(int *count) {
    for (*count = 0; card_at(*count).name;)
        ++*count;
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    card card = card_at(device);
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = (int)card.capability / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = (int)card.capability % 10; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = (int)card.multiprocessors; break;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: *value = (int)card.megahertz * 1000; break;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *value = 1024; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: *value = 48 << 10; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        *value = (card.capability == 90 ? 227 : 64) << 10;
        break;
    default: return CUDA_ERROR_INVALID_VALUE;
    }
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
    if (device == number_in("MOCK_BUSY", -1))
        return CUDA_ERROR_OUT_OF_MEMORY;
    *context = &handle;
    return 0;
}

int cuMemAlloc_v2(void **data, size_t size) {
    bool fits = size <= (size_t)number_in("MOCK_MEMORY", 1 << 30);
    return fits && (*data = calloc(size, 1)) ? 0 : CUDA_ERROR_OUT_OF_MEMORY;
}

int cuMemcpy2DAsync_v2(const cuda_copy *copy, void *stream) {
    for (size_t row = 0; row < copy->rows; row++)
        memcpy((char *)copy->to.device + row * copy->to.pitch,
               (char *)copy->from.device + row * copy->from.pitch, copy->row_bytes);
    return 0;
}

/* A function is its source. */
int cuLaunchKernel(void *function, unsigned across, unsigned down, unsigned deep, unsigned width,
                   unsigned height, unsigned depth, unsigned shared, void *stream,
                   void **parameters, void **extra) {
    const sf_block *first = parameters[strstr(function, "PORT_KERNEL") ? SF_KERNEL_PORTS : 4];
    const char *name = strstr(function, "#define NAME ") + strlen("#define NAME ");
    if (getenv("MOCK_OVERFLOW") && strstr(function, "#define HALF 1\n"))
        (*(int **)parameters[5])[SF_OVERFLOW_ALARM] = 1;
    char line[128];
    snprintf(line, sizeof line, "%.*s %d %d %u %u", (int)strcspn(name, "\n"), name, first->x,
             first->y, across, down);
    return note(line);
}

SUCCEED(cuLaunchKernelEx,
        (const cuda_launch *launch, void *function, void **parameters, void **extra), 0)
SUCCEED(cuTensorMapEncodeTiled,
        (void *map, int type, uint32_t rank, void *data, const uint64_t *size,
         const uint64_t *strides, const uint32_t *box, const uint32_t *steps, int interleave,
         int swizzle, int promotion, int fill),
        0)

static const int architectures[] = {75, 86, 90};

SUCCEED(nvrtcVersion, (int *major, int *minor), (*major = 13, *minor = 0))
SUCCEED(nvrtcGetNumSupportedArchs, (int *count), *count = SF_COUNT(architectures))
SUCCEED(nvrtcGetSupportedArchs, (int *list), memcpy(list, architectures, sizeof architectures))
SUCCEED(nvrtcCreateProgram,
        (void **program, const char *source, const char *name, int count, void *headers,
         void *names),
        *program = strdup(source))
SUCCEED(nvrtcDestroyProgram, (void **program), free(*program))
SUCCEED(nvrtcGetProgramLogSize, (void *program, size_t *size), *size = 0)
SUCCEED(nvrtcGetProgramLog, (void *program, char *log), 0)
SUCCEED(nvrtcGetCUBINSize, (void *program, size_t *size), *size = strlen(program))
SUCCEED(nvrtcGetCUBIN, (void *program, char *code), memcpy(code, program, strlen(program)))
SUCCEED(nvrtcGetPTXSize, (void *program, size_t *size), nvrtcGetCUBINSize(program, size))
SUCCEED(nvrtcGetPTX, (void *program, char *code), nvrtcGetCUBIN(program, code))

const char *nvrtcGetErrorString(int error) {
    return "the compiler is broken";
}

int nvrtcCompileProgram(void *program, int count, const char *const *options) {
    return getenv("MOCK_BROKEN") != NULL;
}

/* NOLINTEND(misc-unused-parameters, readability-non-const-parameter) */
