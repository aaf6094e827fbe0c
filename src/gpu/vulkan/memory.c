/* Memory on a Vulkan device. Drivers allow few allocations, so small buffers share blocks. */
#include <stdlib.h>

#include "gpu/vulkan/device.h"

enum { SHARED_BLOCK = 8 << 20, LARGEST_SHARER = SHARED_BLOCK / 4 };

typedef struct heaps {
    VkPhysicalDeviceMemoryProperties all;
    int64_t free_bytes[VK_MAX_MEMORY_HEAPS];
} heaps;

/* Past its budget a driver may still allocate, and then keep moving pages over the bus. */
static heaps heaps_of(const sf_vulkan *self) {
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budget = {
        VK_TYPE(PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT)};
    VkPhysicalDeviceMemoryProperties2 properties = {VK_TYPE(PHYSICAL_DEVICE_MEMORY_PROPERTIES_2),
                                                    self->has_budget ? &budget : NULL};
    sf_vk.GetPhysicalDeviceMemoryProperties2(self->physical, &properties);
    heaps made = {properties.memoryProperties};
    for (uint32_t i = 0; i < made.all.memoryHeapCount; i++)
        made.free_bytes[i] = (int64_t)(self->has_budget ? budget.heapBudget[i] - budget.heapUsage[i]
                                                        : made.all.memoryHeaps[i].size);
    return made;
}

/* The first of the `allowed` types that has those properties and room for `size`, or -1. */
static int find_type(const heaps *heaps, uint32_t allowed, VkMemoryPropertyFlags flags,
                     int64_t size) {
    for (uint32_t i = 0; i < heaps->all.memoryTypeCount; i++) {
        const VkMemoryType *type = &heaps->all.memoryTypes[i];
        if (allowed >> i & 1 && (type->propertyFlags & flags) == flags &&
            size <= heaps->free_bytes[type->heapIndex])
            return (int)i;
    }
    return -1;
}

int64_t sf_vulkan_free_bytes(const sf_vulkan *self) {
    const heaps heaps = heaps_of(self);
    const int type = find_type(&heaps, UINT32_MAX, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0);
    return type < 0 ? 0 : heaps.free_bytes[heaps.all.memoryTypes[type].heapIndex];
}

static sfumo_status fill_block(sf_vulkan *self, sf_vulkan_block *block,
                               VkMemoryPropertyFlags needed, VkMemoryPropertyFlags wished) {
    const VkBufferCreateInfo buffer = {
        VK_TYPE(BUFFER_CREATE_INFO), .size = (VkDeviceSize)block->size,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                 VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                 VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
    SF_TRY(VK_CALL(CreateBuffer, self->device, &buffer, NULL, &block->buffer));
    VkMemoryRequirements needs;
    sf_vk.GetBufferMemoryRequirements(self->device, block->buffer, &needs);
    const heaps heaps = heaps_of(self);
    int type = find_type(&heaps, needs.memoryTypeBits, needed | wished, (int64_t)needs.size);
    if (type < 0 &&
        (type = find_type(&heaps, needs.memoryTypeBits, needed, (int64_t)needs.size)) < 0)
        return SF_FAIL(SFUMO_NO_MEMORY, "that is beyond the memory budget of the device");
    const VkMemoryAllocateFlagsInfo flags = {VK_TYPE(MEMORY_ALLOCATE_FLAGS_INFO),
                                             .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryAllocateInfo memory = {VK_TYPE(MEMORY_ALLOCATE_INFO), &flags, needs.size,
                                         (uint32_t)type};
    SF_TRY(VK_CALL(AllocateMemory, self->device, &memory, NULL, &block->memory));
    SF_TRY(VK_CALL(BindBufferMemory, self->device, block->buffer, block->memory, 0));
    block->address = sf_vk.GetBufferDeviceAddress(
        self->device,
        &(VkBufferDeviceAddressInfo){VK_TYPE(BUFFER_DEVICE_ADDRESS_INFO), .buffer = block->buffer});
    if (!(needed & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT))
        return SFUMO_OK;
    SF_TRY(VK_CALL(MapMemory, self->device, block->memory, 0, VK_WHOLE_SIZE, 0,
                   (void **)&block->mapped));
    block->next = self->mapped;
    self->mapped = block;
    return SFUMO_OK;
}

sfumo_status sf_create_block(sf_vulkan *self, int64_t size, VkMemoryPropertyFlags needed,
                             VkMemoryPropertyFlags wished, sf_vulkan_block **block) {
    if (size > self->largest_block)
        return SF_FAIL(SFUMO_NO_MEMORY, "the device's buffers hold at most %.0f MiB",
                       (double)self->largest_block / (1 << 20));
    sf_vulkan_block *made = malloc(sizeof *made);
    if (!made)
        return SF_OUT_OF_MEMORY();
    *made = (sf_vulkan_block){.size = size, .users = 1};
    sfumo_status status = fill_block(self, made, needed, wished);
    if (status)
        sf_release_block(self, made);
    else
        *block = made;
    return status;
}

void sf_release_block(sf_vulkan *self, sf_vulkan_block *block) {
    if (!block || --block->users)
        return;
    for (sf_vulkan_block **link = &self->mapped; *link; link = &(*link)->next) {
        if (*link == block) {
            *link = block->next;
            break;
        }
    }
    sf_vk.DestroyBuffer(self->device, block->buffer, NULL);
    sf_vk.FreeMemory(self->device, block->memory, NULL);
    free(block);
}

sf_vulkan_place sf_find_place(const sf_vulkan *self, sfumo_memory memory, void *data) {
    if (memory == SFUMO_MEMORY_DEVICE)
        return *(sf_vulkan_place *)data;
    for (sf_vulkan_block *block = self->mapped; block; block = block->next)
        if ((uintptr_t)data - (uintptr_t)block->mapped < (uint64_t)block->size)
            return (sf_vulkan_place){block, (char *)data - block->mapped};
    return (sf_vulkan_place){0};
}

static sfumo_status take_place(sf_vulkan *self, int64_t size, sf_vulkan_place *place) {
    const VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    if (size > LARGEST_SHARER)
        return sf_create_block(self, size, local, 0, &place->block);
    if (self->shared && self->shared->users == 1)
        self->shared->used = 0;
    if (!self->shared || self->shared->used + size > SHARED_BLOCK) {
        sf_vulkan_block *full = self->shared;
        SF_TRY(sf_create_block(self, SHARED_BLOCK, local, 0, &self->shared));
        sf_release_block(self, full);
    }
    *place = (sf_vulkan_place){self->shared, self->shared->used};
    self->shared->used += sf_round_up(size, SF_BASE_ALIGNMENT);
    self->shared->users++;
    return SFUMO_OK;
}

sfumo_status sf_vulkan_allocate(sf_gpu *gpu, sfumo_memory memory, int64_t size, void **data) {
    sf_vulkan *self = (sf_vulkan *)gpu;
    if (memory == SFUMO_MEMORY_PINNED) {
        sf_vulkan_block *block;
        SF_TRY(sf_create_block(self, size, SF_HOST_MEMORY, VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
                               &block));
        *data = block->mapped;
        return SFUMO_OK;
    }
    sf_vulkan_place *place = calloc(1, sizeof *place);
    sfumo_status status = place ? take_place(self, size, place) : SF_OUT_OF_MEMORY();
    if (status)
        free(place);
    else
        *data = place;
    return status;
}

void sf_vulkan_release(sf_gpu *gpu, sfumo_memory memory, void *data) {
    sf_release_block((sf_vulkan *)gpu, sf_find_place((sf_vulkan *)gpu, memory, data).block);
    if (memory == SFUMO_MEMORY_DEVICE)
        free(data);
}
