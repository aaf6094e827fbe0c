/* Loading a shared library on first use, so that it is not needed to build or to start. */
#pragma once

#include <stdbool.h>

/* For a list of X(result, name, parameters): a struct of pointers, and the names to fill it. */
#define SF_FUNCTION_POINTER(result, name, parameters) result(*name) parameters; /* NOLINT */
#define SF_FUNCTION_NAME(result, name, parameters) #name,

/* The assembler's name for the part of a library that is never written. */
#ifdef _WIN32
#define SF_CONSTANT_SECTION ".rdata,\"dr\""
#else
#define SF_CONSTANT_SECTION ".rodata"
#endif

/* The files of the GPUs' runtimes. NVRTC's are a list, with the newest first. */
#ifdef _WIN32
#define SF_CUDA_FILE "nvcuda.dll"
#define SF_NVRTC_FILES "nvrtc64_130_0.dll", "nvrtc64_120_0.dll", "nvrtc64_112_0.dll"
#define SF_OPENCL_FILE "OpenCL.dll"
#define SF_VULKAN_FILE "vulkan-1.dll"
#else
#define SF_CUDA_FILE "libcuda.so.1"
#define SF_NVRTC_FILES                                                     \
    "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so", \
        "/usr/local/cuda/lib64/libnvrtc.so"
#define SF_OPENCL_FILE "libOpenCL.so.1"
#define SF_VULKAN_FILE "libvulkan.so.1"
#endif

/* Opens the first of `files` that has all of `names`, and puts their addresses in `functions`.
 * Both lists end with NULL, and the file "" is the program itself. The library stays loaded.
 * Windows looks beside sfumo, in its own folder and along PATH, but not in the current folder. */
bool sf_load_library(const char *const *files, const char *const *names, void *functions);

/* Quicker, as the library finds what it needs from others only when it calls them. But if one is
 * missing then, the process ends. */
bool sf_load_library_lazily(const char *const *files, const char *const *names, void *functions);
