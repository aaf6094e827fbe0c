/* The part of OpenCL that sfumo uses. All but the Rect calls, which a device with a binary never
 * gets, are in version 1.0. Handles are void pointers. */
#pragma once

#include "gpu/library.h"

enum {
    CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
    CL_OUT_OF_RESOURCES = -5,
    CL_OUT_OF_HOST_MEMORY = -6,
    CL_INVALID_BUFFER_SIZE = -61,
    CL_DEVICE_TYPE_CPU = 2,
    CL_DEVICE_TYPE_GPU = 4,
    CL_DEVICE_TYPE_ACCELERATOR = 8,
    CL_PLATFORM_VERSION = 0x901,
    CL_PLATFORM_NAME = 0x902,
    CL_DEVICE_TYPE = 0x1000,
    CL_DEVICE_VENDOR_ID = 0x1001,
    CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
    CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
    CL_DEVICE_MAX_WORK_ITEM_SIZES = 0x1005,
    CL_DEVICE_MAX_CLOCK_FREQUENCY = 0x100c,
    CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
    CL_DEVICE_MAX_PARAMETER_SIZE = 0x1017,
    CL_DEVICE_SINGLE_FP_CONFIG = 0x101b,
    CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
    CL_DEVICE_ENDIAN_LITTLE = 0x1026,
    CL_DEVICE_AVAILABLE = 0x1027,
    CL_DEVICE_COMPILER_AVAILABLE = 0x1028,
    CL_DEVICE_NAME = 0x102b,
    CL_DRIVER_VERSION = 0x102d,
    CL_DEVICE_PROFILE = 0x102e,
    CL_DEVICE_EXTENSIONS = 0x1030,
    CL_DEVICE_OPENCL_C_VERSION = 0x103d,
    CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV = 0x4000,
    CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV = 0x4001,
    CL_CONTEXT_PLATFORM = 0x1084,
    CL_PROGRAM_BINARY_SIZES = 0x1165,
    CL_PROGRAM_BINARIES = 0x1166,
    CL_PROGRAM_BUILD_LOG = 0x1183,
    CL_KERNEL_WORK_GROUP_SIZE = 0x11b0,
    CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11d3,
    CL_PROFILING_COMMAND_START = 0x1282,
    CL_PROFILING_COMMAND_END = 0x1283,
    CL_FP_INF_NAN = 2,
    CL_FP_ROUND_TO_NEAREST = 4,
    CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 128,
    CL_QUEUE_PROFILING_ENABLE = 2,
    CL_MEM_READ_WRITE = 1,
    CL_MEM_ALLOC_HOST_PTR = 16,
    CL_MAP_READ = 1,
    CL_MAP_WRITE = 2,
};

/* The end of every enqueueing call: events to wait for, and one to signal. */
#define CL_EVENTS unsigned, void *const *, void **
#define CL_QUERY unsigned, size_t, void *, size_t *
#define CL_RECTANGLE const size_t *, const size_t *, const size_t *, size_t, size_t, size_t, size_t

#define CL_FUNCTIONS(X)                                                                            \
    X(int, clGetPlatformIDs, (unsigned, void **, unsigned *))                                      \
    X(int, clGetPlatformInfo, (void *, CL_QUERY))                                                  \
    X(int, clGetDeviceIDs, (void *, uint64_t, unsigned, void **, unsigned *))                      \
    X(int, clGetDeviceInfo, (void *, CL_QUERY))                                                    \
    X(void *, clCreateContext, (const intptr_t *, unsigned, void *const *, void *, void *, int *)) \
    X(int, clReleaseContext, (void *))                                                             \
    X(void *, clCreateCommandQueue, (void *, void *, uint64_t, int *))                             \
    X(int, clReleaseCommandQueue, (void *))                                                        \
    X(void *, clCreateBuffer, (void *, uint64_t, size_t, void *, int *))                           \
    X(int, clReleaseMemObject, (void *))                                                           \
    X(void *, clCreateProgramWithSource, (void *, unsigned, const char **, const size_t *, int *)) \
    X(void *, clCreateProgramWithBinary,                                                           \
      (void *, unsigned, void *const *, const size_t *, uint8_t *const *, int *, int *))           \
    X(int, clBuildProgram, (void *, unsigned, void *const *, const char *, void *, void *))        \
    X(int, clGetProgramInfo, (void *, CL_QUERY))                                                   \
    X(int, clGetProgramBuildInfo, (void *, void *, CL_QUERY))                                      \
    X(int, clReleaseProgram, (void *))                                                             \
    X(void *, clCreateKernel, (void *, const char *, int *))                                       \
    X(int, clGetKernelWorkGroupInfo, (void *, void *, CL_QUERY))                                   \
    X(int, clSetKernelArg, (void *, unsigned, size_t, const void *))                               \
    X(int, clReleaseKernel, (void *))                                                              \
    X(int, clEnqueueNDRangeKernel,                                                                 \
      (void *, void *, unsigned, const size_t *, const size_t *, const size_t *, CL_EVENTS))       \
    X(int, clEnqueueReadBuffer, (void *, void *, unsigned, size_t, size_t, void *, CL_EVENTS))     \
    X(int, clEnqueueWriteBuffer, (void *, void *, unsigned, size_t, size_t, void *, CL_EVENTS))    \
    X(int, clEnqueueCopyBuffer, (void *, void *, void *, size_t, size_t, size_t, CL_EVENTS))       \
    X(int, clEnqueueReadBufferRect, (void *, void *, unsigned, CL_RECTANGLE, void *, CL_EVENTS))   \
    X(int, clEnqueueWriteBufferRect, (void *, void *, unsigned, CL_RECTANGLE, void *, CL_EVENTS))  \
    X(int, clEnqueueCopyBufferRect, (void *, void *, void *, CL_RECTANGLE, CL_EVENTS))             \
    X(void *, clEnqueueMapBuffer,                                                                  \
      (void *, void *, unsigned, uint64_t, size_t, size_t, CL_EVENTS, int *))                      \
    X(int, clEnqueueUnmapMemObject, (void *, void *, void *, CL_EVENTS))                           \
    X(int, clEnqueueMarker, (void *, void **))                                                     \
    X(int, clWaitForEvents, (unsigned, void *const *))                                             \
    X(int, clGetEventInfo, (void *, CL_QUERY))                                                     \
    X(int, clGetEventProfilingInfo, (void *, CL_QUERY))                                            \
    X(int, clReleaseEvent, (void *))                                                               \
    X(int, clFlush, (void *))                                                                      \
    X(int, clFinish, (void *))

typedef struct sf_opencl_api {
    CL_FUNCTIONS(SF_FUNCTION_POINTER)
} sf_opencl_api;

extern sf_opencl_api sf_cl;

/* A device as the loader lists it. */
typedef struct sf_opencl_entry {
    void *platform, *handle;
    uint64_t type;
    int index;
    char name[192];
    int units;      /* of computing */
    int capability; /* under NVIDIA's own driver, such as 90; otherwise 0 */
    bool is_intel_gpu, divides_exactly;
    double flops; /* as in sf_gpu */
} sf_opencl_entry;

/* Loads the API and picks a device, as sf_open_opencl() says. */
sfumo_status sf_find_opencl(const char *selector, bool has_binary, sf_opencl_entry *found);
