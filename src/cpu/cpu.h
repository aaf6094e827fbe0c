/* The device that runs on the processor's vector units and threads. */
#pragma once

#include "base/thread_pool.h"
#include "cpu/kernels.h"
#include "run/device.h"

/* `isa` is NULL for the best that the processor and the system support. */
sfumo_status sf_open_cpu(const char *isa, const sfumo_device_options *options,
                         sfumo_device **device);

/* Lists "cpu", then each instruction set. */
void sf_list_cpu(void (*visit)(void *user, const sfumo_device_info *info), void *user);

typedef struct sf_cpu {
    sfumo_device device;
    const sf_kernels *kernels;
    sf_thread_pool *pool;
    bool may_use_amx; /* if the system agrees */
} sf_cpu;

/* Outputs from this size on would not stay in the cache, so they are written past it. */
enum { SF_STREAM_BYTES = 12 << 20 };

/* For a node that is a step of its own, outside any chain. */
typedef struct sf_cpu_method {
    sfumo_status (*prepare)(const sf_cpu *cpu, sf_step *step, sf_heap *heap); /* optional */
    void (*launch)(const sf_cpu *cpu, const sf_step *step, const sf_launch *launch);
} sf_cpu_method;

extern const sf_cpu_method sf_warping, sf_padding;

void sf_copy_on_cpu(const sf_cpu *cpu, const sfumo_tensor *from, const sfumo_tensor *to);

sfumo_status sf_prepare_cpu_layer(sfumo_device *device, sf_step *step, sf_heap *heap);
sfumo_status sf_launch_cpu_layer(sfumo_device *device, const sf_step *step,
                                 const sf_layer_launch *launch);
