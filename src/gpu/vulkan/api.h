/* The part of Vulkan that sfumo uses, through one instance that lasts as long as the process. */
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include "base/base.h"

/* A struct's first member. */
#define VK_TYPE(name) VK_STRUCTURE_TYPE_##name

/* clang-format off */
#define VULKAN_FUNCTIONS(X)                                                                       \
    X(EnumeratePhysicalDevices) X(EnumerateDeviceExtensionProperties)                             \
    X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceFeatures2)  \
    X(GetPhysicalDeviceMemoryProperties2) X(GetPhysicalDeviceQueueFamilyProperties)               \
    X(GetPhysicalDeviceCooperativeMatrixPropertiesKHR)                                            \
    X(CreateDevice) X(DestroyDevice) X(GetDeviceQueue) X(QueueSubmit) X(QueueWaitIdle)            \
    X(CreateBuffer) X(DestroyBuffer) X(GetBufferMemoryRequirements) X(GetBufferDeviceAddress)     \
    X(AllocateMemory) X(FreeMemory) X(BindBufferMemory) X(MapMemory)                              \
    X(CreateDescriptorSetLayout) X(DestroyDescriptorSetLayout) X(CreateDescriptorPool)            \
    X(DestroyDescriptorPool) X(AllocateDescriptorSets) X(UpdateDescriptorSets)                    \
    X(CreateShaderModule) X(DestroyShaderModule) X(CreatePipelineLayout) X(DestroyPipelineLayout) \
    X(CreatePipelineCache) X(DestroyPipelineCache) X(GetPipelineCacheData)                        \
    X(CreateComputePipelines) X(DestroyPipeline)                                                  \
    X(CreateCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers) X(BeginCommandBuffer)    \
    X(EndCommandBuffer) X(CmdBindPipeline) X(CmdBindDescriptorSets) X(CmdDispatch)                \
    X(CmdCopyBuffer) X(CmdFillBuffer) X(CmdPipelineBarrier)                                       \
    X(CreateSemaphore) X(DestroySemaphore) X(WaitSemaphores)                                      \
    X(CreateQueryPool) X(DestroyQueryPool) X(CmdResetQueryPool) X(CmdWriteTimestamp)              \
    X(GetQueryPoolResults)
/* clang-format on */

#define VULKAN_POINTER(name) PFN_vk##name name;
typedef struct sf_vulkan_api {
    VULKAN_FUNCTIONS(VULKAN_POINTER)
} sf_vulkan_api;

extern sf_vulkan_api sf_vk;

sfumo_status sf_check_vulkan(VkResult result, const char *call);
#define VK_CALL(function, ...) sf_check_vulkan(sf_vk.function(__VA_ARGS__), "vk" #function)

/* Starts Vulkan, if this is the first call. Fails unless there is a device. */
sfumo_status sf_find_vulkan_devices(const VkPhysicalDevice **devices, int *count);
