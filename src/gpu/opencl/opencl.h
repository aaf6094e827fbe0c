/* OpenCL 1.2 devices, through the system's loader. */
#pragma once

#include "gpu/gpu.h"
#include "gpu/opencl/api.h"

/* `selector` is a number, gpu, cpu, accelerator, or part of a name. NULL takes the first GPU, or
 * else the first device. After a failure, close `*device`. */
sfumo_status sf_open_opencl(const char *selector, const sfumo_device_options *options,
                            sfumo_device **device);
void sf_list_opencl(void (*visit)(void *user, const sfumo_device_info *info), void *user);

/* Leaves out CPUs, accelerators and simulators. */
void sf_survey_opencl(sf_gpu_offer *offer, void *user);

/* ---- The driver, which the FPGA backend also builds on ---- */

typedef struct sf_opencl {
    sf_gpu gpu;
    void *handle, *context, *queue;
    const char *build_options;
    void *markers[SF_FENCES];
    struct sf_mapping *mappings;
} sf_opencl;

extern const sf_gpu_driver sf_opencl_driver;

/* Describes the device, and makes its context and queue. Stored FPGA binaries hold the identity
 * that this writes, so its form is fixed. */
sfumo_status sf_connect_opencl(sf_opencl *self, const sf_opencl_entry *entry,
                               const char *build_options);

sfumo_status sf_opencl_load(sf_opencl *self, const sf_bytes *binary, const char *options,
                            sf_gpu_kernel *kernel);

/* Readies another kernel of a loaded module, which it does not then own. */
sfumo_status sf_opencl_find(void *module, sf_gpu_kernel *kernel);

/* A launch in two steps: `count` buffers and the struct that follows them, then the work. */
sfumo_status sf_opencl_set_arguments(const sf_gpu_kernel *kernel, void *const *buffers,
                                     unsigned count, const void *arguments);
sfumo_status sf_opencl_enqueue(sf_gpu *gpu, const sf_gpu_kernel *kernel, unsigned rank,
                               const size_t *global, const size_t *local, double *seconds);
