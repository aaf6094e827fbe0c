/* The part of CUDA's driver API and of NVRTC that sfumo uses. Handles and device addresses are void
 * pointers. */
#pragma once

#include "gpu/library.h"

enum {
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_NOT_READY = 600,
    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 1,
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK = 8,
    CU_DEVICE_ATTRIBUTE_CLOCK_RATE = 13,
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    CU_EVENT_DISABLE_TIMING = 2,
    CU_MEMORYTYPE_UNIFIED = 4,
    CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
    CU_TENSOR_MAP_DATA_TYPE_UINT64 = 4,
};

/* CUDA_MEMCPY2D, whose two sides have one layout. */
typedef struct cuda_copy_side {
    size_t x, y;
    int memory_type;
    void *host, *device, *array;
    size_t pitch;
} cuda_copy_side;

typedef struct cuda_copy {
    cuda_copy_side from, to;
    size_t row_bytes, rows;
} cuda_copy;

/* CUlaunchAttribute and CUlaunchConfig. */
typedef struct cuda_launch_attribute {
    int name, unused, value[16];
} cuda_launch_attribute;

typedef struct cuda_launch {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    const cuda_launch_attribute *attributes;
    unsigned attribute_count;
} cuda_launch;

#define CUDA_FUNCTIONS(X)                                                                    \
    X(int, cuInit, (unsigned))                                                               \
    X(int, cuDriverGetVersion, (int *))                                                      \
    X(int, cuGetErrorString, (int, const char **))                                           \
    X(int, cuDeviceGetCount, (int *))                                                        \
    X(int, cuDeviceGet, (int *, int))                                                        \
    X(int, cuDeviceGetName, (char *, int, int))                                              \
    X(int, cuDeviceGetAttribute, (int *, int, int))                                          \
    X(int, cuDevicePrimaryCtxRetain, (void **, int))                                         \
    X(int, cuDevicePrimaryCtxRelease_v2, (int))                                              \
    X(int, cuCtxPushCurrent_v2, (void *))                                                    \
    X(int, cuCtxPopCurrent_v2, (void **))                                                    \
    X(int, cuStreamCreate, (void **, unsigned))                                              \
    X(int, cuStreamDestroy_v2, (void *))                                                     \
    X(int, cuStreamSynchronize, (void *))                                                    \
    X(int, cuStreamIsCapturing, (void *, int *))                                             \
    X(int, cuStreamWaitEvent, (void *, void *, unsigned))                                    \
    X(int, cuEventCreate, (void **, unsigned))                                               \
    X(int, cuEventDestroy_v2, (void *))                                                      \
    X(int, cuEventRecord, (void *, void *))                                                  \
    X(int, cuEventQuery, (void *))                                                           \
    X(int, cuEventSynchronize, (void *))                                                     \
    X(int, cuEventElapsedTime, (float *, void *, void *))                                    \
    X(int, cuMemGetInfo_v2, (size_t *, size_t *))                                            \
    X(int, cuMemAlloc_v2, (void **, size_t))                                                 \
    X(int, cuMemFree_v2, (void *))                                                           \
    X(int, cuMemAllocHost_v2, (void **, size_t))                                             \
    X(int, cuMemFreeHost, (void *))                                                          \
    X(int, cuMemcpyAsync, (void *, const void *, size_t, void *))                            \
    X(int, cuMemcpy2DAsync_v2, (const cuda_copy *, void *))                                  \
    X(int, cuModuleLoadData, (void **, const void *))                                        \
    X(int, cuModuleUnload, (void *))                                                         \
    X(int, cuModuleGetFunction, (void **, void *, const char *))                             \
    X(int, cuFuncSetAttribute, (void *, int, int))                                           \
    X(int, cuLaunchKernel,                                                                   \
      (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, \
       void **, void **))

/* Only for warpgroups, which need CUDA 12. */
#define CUDA_12_FUNCTIONS(X)                                                                \
    X(int, cuLaunchKernelEx, (const cuda_launch *, void *, void **, void **))               \
    X(int, cuTensorMapEncodeTiled,                                                          \
      (void *, int, uint32_t, void *, const uint64_t *, const uint64_t *, const uint32_t *, \
       const uint32_t *, int, int, int, int))

#define NVRTC_FUNCTIONS(X)                                                                 \
    X(int, nvrtcVersion, (int *, int *))                                                   \
    X(int, nvrtcGetNumSupportedArchs, (int *))                                             \
    X(int, nvrtcGetSupportedArchs, (int *))                                                \
    X(const char *, nvrtcGetErrorString, (int))                                            \
    X(int, nvrtcCreateProgram, (void **, const char *, const char *, int, void *, void *)) \
    X(int, nvrtcDestroyProgram, (void **))                                                 \
    X(int, nvrtcCompileProgram, (void *, int, const char *const *))                        \
    X(int, nvrtcGetProgramLogSize, (void *, size_t *))                                     \
    X(int, nvrtcGetProgramLog, (void *, char *))                                           \
    X(int, nvrtcGetCUBINSize, (void *, size_t *))                                          \
    X(int, nvrtcGetCUBIN, (void *, char *))                                                \
    X(int, nvrtcGetPTXSize, (void *, size_t *))                                            \
    X(int, nvrtcGetPTX, (void *, char *))

typedef struct sf_nvrtc_api {
    NVRTC_FUNCTIONS(SF_FUNCTION_POINTER)
} sf_nvrtc_api;
