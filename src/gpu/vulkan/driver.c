/* Opening and closing a Vulkan device. */
#include "gpu/vulkan/device.h"
#include "gpu/vulkan/vulkan.h"

/* Only what discover.c has chosen is enabled, so a validation layer sees any use of more. */
static sfumo_status create_device(sf_vulkan *self) {
    const bool has_matrices = self->gpu.matrices.m;
    const char *extensions[2];
    uint32_t count = 0;
    if (self->has_budget)
        extensions[count++] = VK_EXT_MEMORY_BUDGET_EXTENSION_NAME;
    if (has_matrices)
        extensions[count++] = VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME;
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices = {
        VK_TYPE(PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR), .cooperativeMatrix = true};
    VkPhysicalDeviceVulkan13Features of_1_3 = {VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES),
                                               &matrices, .subgroupSizeControl = true,
                                               .computeFullSubgroups = true};
    VkPhysicalDeviceVulkan12Features of_1_2 = {VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES),
                                               has_matrices ? &of_1_3 : NULL,
                                               .storageBuffer8BitAccess = true,
                                               .shaderFloat16 = self->gpu.has_packed_halves,
                                               .scalarBlockLayout = true,
                                               .timelineSemaphore = true,
                                               .bufferDeviceAddress = true,
                                               .vulkanMemoryModel = has_matrices};
    const VkPhysicalDeviceVulkan11Features of_1_1 = {VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_1_FEATURES),
                                                     &of_1_2, .storageBuffer16BitAccess = true};
    const VkDeviceQueueCreateInfo queue = {VK_TYPE(DEVICE_QUEUE_CREATE_INFO),
                                           .queueFamilyIndex = self->family, .queueCount = 1,
                                           .pQueuePriorities = &(float){0.5f}};
    const VkDeviceCreateInfo info = {VK_TYPE(DEVICE_CREATE_INFO),
                                     &of_1_1,
                                     .queueCreateInfoCount = 1,
                                     .pQueueCreateInfos = &queue,
                                     .enabledExtensionCount = count,
                                     .ppEnabledExtensionNames = extensions,
                                     .pEnabledFeatures =
                                         &(VkPhysicalDeviceFeatures){.shaderInt64 = true}};
    SF_TRY(VK_CALL(CreateDevice, self->physical, &info, NULL, &self->device));
    sf_vk.GetDeviceQueue(self->device, self->family, 0, &self->queue);
    return SFUMO_OK;
}

static void close_vulkan(sf_gpu *gpu) {
    sf_vulkan *self = (sf_vulkan *)gpu;
    if (!self->device)
        return;
    sf_vk.QueueWaitIdle(self->queue);
    sf_vk.DestroyCommandPool(self->device, self->commands, NULL);
    sf_vk.DestroySemaphore(self->device, self->timeline, NULL);
    sf_vk.DestroyQueryPool(self->device, self->timestamps, NULL);
    sf_vk.DestroyDescriptorPool(self->device, self->sets, NULL);
    sf_vk.DestroyPipelineLayout(self->device, self->layout, NULL);
    sf_vk.DestroyDescriptorSetLayout(self->device, self->set_layout, NULL);
    sf_release_block(self, self->arguments);
    sf_release_block(self, self->receipts);
    sf_release_block(self, self->shared);
    sf_vk.DestroyDevice(self->device, NULL);
}

sfumo_status sf_open_vulkan(const char *selector, const sfumo_device_options *options,
                            sfumo_device **device) {
    static const sf_gpu_driver driver = {.close = close_vulkan,
                                         .compile = sf_vulkan_compile,
                                         .load = sf_vulkan_load,
                                         .unload = sf_vulkan_unload,
                                         .launch = sf_vulkan_launch,
                                         .allocate = sf_vulkan_allocate,
                                         .release = sf_vulkan_release,
                                         .copy = sf_vulkan_copy,
                                         .signal = sf_vulkan_signal,
                                         .await = sf_vulkan_await,
                                         .poll = sf_vulkan_poll,
                                         .finish = sf_vulkan_finish,
                                         .translate = sf_vulkan_translate,
                                         .shaders = &sf_vulkan_shaders};
    sf_vulkan *self = (sf_vulkan *)sf_gpu_create(sizeof *self, &driver, options);
    if (!self)
        return SF_OUT_OF_MEMORY();
    *device = &self->gpu.device;
    self->gpu.device.opaque_buffers = self->gpu.reaches_pinned = true;
    SF_TRY(sf_identify_vulkan(self, selector));
    SF_TRY(create_device(self));
    SF_TRY(sf_start_commands(self));
    SF_TRY(sf_start_pipelines(self));
    self->gpu.device.free_bytes =
        SF_MAX(SF_MIN(sf_vulkan_free_bytes(self), self->largest_block), 1);
    return sf_gpu_start(&self->gpu);
}
