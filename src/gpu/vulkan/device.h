/* What the parts of the Vulkan driver share. */
#pragma once

#include "gpu/gpu.h"
#include "gpu/vulkan/api.h"

/* One allocation, with a buffer over all of it. */
typedef struct sf_vulkan_block {
    struct sf_vulkan_block *next; /* among those that are mapped */
    VkDeviceMemory memory;
    VkBuffer buffer;
    VkDeviceAddress address;
    char *mapped;
    int64_t size, used;
    int users;
} sf_vulkan_block;

/* A place in a block. The `data` of device memory points to one of these. */
typedef struct sf_vulkan_place {
    sf_vulkan_block *block;
    int64_t offset;
} sf_vulkan_place;

/* What a shader's uniform block holds. */
typedef struct sf_vulkan_arguments {
    VkDeviceAddress buffers[SF_KERNEL_PORTS], alarms;
    char given[SF_ARGUMENT_BYTES];
} sf_vulkan_arguments;

/* Command buffers take turns, and each has room for the arguments of a batch of launches. */
enum { SF_COMMAND_BUFFERS = 8, SF_ARGUMENT_STRIDE = 1280 };
_Static_assert(sizeof(sf_vulkan_arguments) <= SF_ARGUMENT_STRIDE && SF_ARGUMENT_STRIDE % 256 == 0,
               "any device takes such an offset");

typedef struct sf_vulkan {
    sf_gpu gpu;

    /* discover.c sets these, and what it can of `gpu`, without opening the device. */
    VkPhysicalDevice physical;
    VkPhysicalDeviceProperties properties;
    uint32_t family;
    bool has_budget, has_timestamps;
    bool rounds_all_alike; /* f16 and f32 */
    int64_t largest_block;

    VkDevice device;
    VkQueue queue;

    sf_vulkan_block *mapped, *shared; /* the second is where small buffers go next */

    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkDescriptorPool sets;
    VkDescriptorSet set;

    /* Submissions are numbered from 1, and `timeline` counts those that have ended. */
    VkCommandPool commands;
    VkCommandBuffer buffers[SF_COMMAND_BUFFERS], recording; /* the last may be NULL */
    VkSemaphore timeline;
    VkQueryPool timestamps;
    sf_vulkan_block *arguments, *receipts;
    uint64_t submitted, ended, fences[SF_FENCES];
    int launches; /* in `recording` */
} sf_vulkan;

/* discover.c. Fails with the reason if sfumo cannot use the device. */
sfumo_status sf_identify_vulkan(sf_vulkan *self, const char *selector);

/* memory.c. A block's memory has all the `needed` properties, and the `wished` ones if it can. */
sfumo_status sf_create_block(sf_vulkan *self, int64_t size, VkMemoryPropertyFlags needed,
                             VkMemoryPropertyFlags wished, sf_vulkan_block **block);
void sf_release_block(sf_vulkan *self, sf_vulkan_block *block);
int64_t sf_vulkan_free_bytes(const sf_vulkan *self);
sf_vulkan_place sf_find_place(const sf_vulkan *self, sfumo_memory memory, void *data);

#define SF_HOST_MEMORY (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)

/* Each makes what its file needs. Closing the device destroys it. */
sfumo_status sf_start_commands(sf_vulkan *self);
sfumo_status sf_start_pipelines(sf_vulkan *self);

/* The rest are as in sf_gpu_driver. */
sfumo_status sf_vulkan_allocate(sf_gpu *gpu, sfumo_memory memory, int64_t size, void **data);
void sf_vulkan_release(sf_gpu *gpu, sfumo_memory memory, void *data);

sfumo_status sf_vulkan_launch(sf_gpu *gpu, const sf_gpu_kernel *kernel, int across, int down,
                              void *const *buffers, const void *arguments, double *seconds);
sfumo_status sf_vulkan_copy(sf_gpu *gpu, sf_gpu_rows from, sf_gpu_rows to, int64_t row_bytes,
                            int64_t rows);
sfumo_status sf_vulkan_signal(sf_gpu *gpu, int fence);
sfumo_status sf_vulkan_await(sf_gpu *gpu, int fence);
sfumo_status sf_vulkan_poll(sf_gpu *gpu, int fence, bool *done);
sfumo_status sf_vulkan_finish(sf_gpu *gpu);

sfumo_status sf_vulkan_translate(const sf_gpu *gpu, const char *source, sf_gpu_kernel *kernel);
sfumo_status sf_vulkan_compile(sf_gpu *gpu, const char *source, sf_gpu_kernel *kernel,
                               sf_bytes *binary);
sfumo_status sf_vulkan_load(sf_gpu *gpu, const sf_bytes *binary, sf_gpu_kernel *kernel);
void sf_vulkan_unload(sf_gpu *gpu, sf_gpu_kernel *kernel);

extern const sf_gpu_shaders sf_vulkan_shaders;
uint64_t sf_digest_shader(const sf_gpu_kernel *kernel);
