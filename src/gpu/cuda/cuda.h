/* NVIDIA GPUs, through the driver API and NVRTC. */
#pragma once

#include "gpu/cuda/api.h"
#include "gpu/gpu.h"

/* `selector` is a number, or NULL for the first device. After a failure, close `*device`. */
sfumo_status sf_open_cuda(const char *selector, const sfumo_device_options *options,
                          sfumo_device **device);
void sf_list_cuda(void (*visit)(void *user, const sfumo_device_info *info), void *user);
void sf_survey_cuda(sf_gpu_offer *offer, void *user);

/* What NVRTC makes for a GPU: machine code if it knows that GPU, and otherwise PTX. */
typedef struct sf_cuda_target {
    sf_nvrtc_api api;
    int architecture; /* such as 90 */
    bool ptx;
    bool has_warpgroups;  /* Hopper's own instructions, which no later GPU keeps */
    char description[96]; /* with the compiler's version and options */
} sf_cuda_target;

/* Takes the newest NVRTC that knows the architecture or an earlier one, and whose output the driver
 * can load. `driver` is as cuDriverGetVersion() gives it: 12040 for CUDA 12.4. */
sfumo_status sf_nvrtc_target(int architecture, bool ptx, int driver, sf_cuda_target *target);
sfumo_status sf_nvrtc_compile(const sf_cuda_target *target, const char *source, sf_bytes *binary);
