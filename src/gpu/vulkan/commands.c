/* Recording, submitting and waiting. Commands run one after another, and each fence submits those
 * before it, so grid.c keeps a submission short.
 *
 * A driver that has reset its GPU may report the lost work as done. So a submission ends by writing
 * its number as a receipt, and the host checks that. */
#include <string.h>

#include "gpu/vulkan/device.h"

#define WORK (VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT)
#define WRITES (VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT)
#define READS (VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT)

sfumo_status sf_start_commands(sf_vulkan *self) {
    const VkCommandPoolCreateInfo pool = {VK_TYPE(COMMAND_POOL_CREATE_INFO), NULL,
                                          VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                          self->family};
    SF_TRY(VK_CALL(CreateCommandPool, self->device, &pool, NULL, &self->commands));
    const VkCommandBufferAllocateInfo buffers = {VK_TYPE(COMMAND_BUFFER_ALLOCATE_INFO),
                                                 .commandPool = self->commands,
                                                 .commandBufferCount = SF_COMMAND_BUFFERS};
    SF_TRY(VK_CALL(AllocateCommandBuffers, self->device, &buffers, self->buffers));
    const VkSemaphoreTypeCreateInfo type = {VK_TYPE(SEMAPHORE_TYPE_CREATE_INFO),
                                            .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo semaphore = {VK_TYPE(SEMAPHORE_CREATE_INFO), &type};
    SF_TRY(VK_CALL(CreateSemaphore, self->device, &semaphore, NULL, &self->timeline));
    SF_TRY(sf_create_block(self, (int64_t)SF_COMMAND_BUFFERS * SF_BATCH * SF_ARGUMENT_STRIDE,
                           SF_HOST_MEMORY, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, &self->arguments));
    SF_TRY(sf_create_block(self, SF_COMMAND_BUFFERS * sizeof(uint32_t), SF_HOST_MEMORY, 0,
                           &self->receipts));
    memset(self->receipts->mapped, 0, (size_t)self->receipts->size);
    return SFUMO_OK;
}

static sfumo_status lose(sf_vulkan *self, const char *why) {
    sf_format(self->gpu.lost, sizeof self->gpu.lost, "%s", why);
    return sf_gpu_health(&self->gpu);
}

/* After any failure here, it is unknown which commands have run. */
static sfumo_status check(sf_vulkan *self, VkResult result, const char *call) {
    if (result == VK_ERROR_DEVICE_LOST)
        return lose(self, "the driver has reset the GPU");
    return sf_check_vulkan(result, call) ? lose(self, sfumo_error()) : SFUMO_OK;
}

#define CALL(function, ...) check(self, sf_vk.function(__VA_ARGS__), "vk" #function)

static int turn_of(uint64_t submission) {
    return (int)(submission % SF_COMMAND_BUFFERS);
}

static sfumo_status wait_for(sf_vulkan *self, uint64_t submission, uint64_t nanoseconds) {
    const volatile uint32_t *receipts = (uint32_t *)self->receipts->mapped;
    const VkSemaphoreWaitInfo wait = {VK_TYPE(SEMAPHORE_WAIT_INFO), .semaphoreCount = 1,
                                      .pSemaphores = &self->timeline, .pValues = &submission};
    if (submission <= self->ended)
        return SFUMO_OK;
    const VkResult result = sf_vk.WaitSemaphores(self->device, &wait, nanoseconds);
    SF_TRY(check(self, result, "vkWaitSemaphores"));
    for (; result != VK_TIMEOUT && self->ended < submission; self->ended++)
        if (receipts[turn_of(self->ended + 1)] != (uint32_t)(self->ended + 1))
            return lose(self, "the driver has dropped some work");
    return SFUMO_OK;
}

static void add_barrier(const sf_vulkan *self, VkPipelineStageFlags stages, VkAccessFlags access) {
    const VkMemoryBarrier barrier = {VK_TYPE(MEMORY_BARRIER), NULL, WRITES, access};
    sf_vk.CmdPipelineBarrier(self->recording, WORK, stages, 0, 1, &barrier, 0, NULL, 0, NULL);
}

static sfumo_status submit(sf_vulkan *self) {
    if (!self->recording)
        return SFUMO_OK;
    VkCommandBuffer buffer = self->recording;
    const uint64_t number = self->submitted + 1;
    add_barrier(self, WORK, WRITES);
    sf_vk.CmdFillBuffer(buffer, self->receipts->buffer, sizeof(uint32_t) * (size_t)turn_of(number),
                        sizeof(uint32_t), (uint32_t)number);
    add_barrier(self, VK_PIPELINE_STAGE_HOST_BIT,
                VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
    self->recording = NULL;
    self->launches = 0;
    const VkTimelineSemaphoreSubmitInfo values = {VK_TYPE(TIMELINE_SEMAPHORE_SUBMIT_INFO),
                                                  .signalSemaphoreValueCount = 1,
                                                  .pSignalSemaphoreValues = &number};
    const VkSubmitInfo info = {VK_TYPE(SUBMIT_INFO),      &values,
                               .commandBufferCount = 1,   .pCommandBuffers = &buffer,
                               .signalSemaphoreCount = 1, .pSignalSemaphores = &self->timeline};
    SF_TRY(CALL(EndCommandBuffer, buffer));
    SF_TRY(CALL(QueueSubmit, self->queue, 1, &info, VK_NULL_HANDLE));
    self->submitted = number;
    return SFUMO_OK;
}

/* Makes `recording` ready for a command that follows all the others. */
static sfumo_status start_command(sf_vulkan *self) {
    static const VkCommandBufferBeginInfo begin = {
        VK_TYPE(COMMAND_BUFFER_BEGIN_INFO), .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    SF_TRY(self->launches == SF_BATCH ? submit(self) : SFUMO_OK);
    if (!self->recording) {
        const uint64_t number = self->submitted + 1;
        if (number > SF_COMMAND_BUFFERS)
            SF_TRY(wait_for(self, number - SF_COMMAND_BUFFERS, UINT64_MAX));
        SF_TRY(CALL(BeginCommandBuffer, self->buffers[turn_of(number)], &begin));
        self->recording = self->buffers[turn_of(number)];
    }
    add_barrier(self, WORK, READS | WRITES);
    return SFUMO_OK;
}

static VkDeviceAddress address_of(const sf_vulkan *self, sfumo_memory memory, void *data) {
    const sf_vulkan_place place = data ? sf_find_place(self, memory, data) : (sf_vulkan_place){0};
    return place.block ? place.block->address + (VkDeviceAddress)place.offset : 0;
}

static void record_launch(sf_vulkan *self, const sf_gpu_kernel *kernel, int across, int down,
                          void *const *buffers, const void *given) {
    const uint32_t offset =
        (uint32_t)(turn_of(self->submitted + 1) * SF_BATCH + self->launches++) * SF_ARGUMENT_STRIDE;
    sf_vulkan_arguments *arguments = (sf_vulkan_arguments *)(self->arguments->mapped + offset);
    for (int i = 0; i < kernel->buffer_count; i++)
        arguments->buffers[i] = address_of(self, SFUMO_MEMORY_DEVICE, buffers[i]);
    arguments->alarms = address_of(self, SFUMO_MEMORY_PINNED, self->gpu.alarms);
    memcpy(arguments->given, given, (size_t)kernel->argument_bytes);
    sf_vk.CmdBindPipeline(self->recording, VK_PIPELINE_BIND_POINT_COMPUTE, kernel->function);
    sf_vk.CmdBindDescriptorSets(self->recording, VK_PIPELINE_BIND_POINT_COMPUTE, self->layout, 0, 1,
                                &self->set, 1, &offset);
    sf_vk.CmdDispatch(self->recording, (uint32_t)across, (uint32_t)down, 1);
}

sfumo_status sf_vulkan_launch(sf_gpu *gpu, const sf_gpu_kernel *kernel, int across, int down,
                              void *const *buffers, const void *arguments, double *seconds) {
    static const VkQueryPoolCreateInfo pair = {
        VK_TYPE(QUERY_POOL_CREATE_INFO), .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = 2};
    const VkPipelineStageFlagBits after = VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT;
    sf_vulkan *self = (sf_vulkan *)gpu;
    SF_TRY(start_command(self));
    if (!seconds || !self->has_timestamps) {
        record_launch(self, kernel, across, down, buffers, arguments);
        return SFUMO_OK;
    }
    if (!self->timestamps)
        SF_TRY(VK_CALL(CreateQueryPool, self->device, &pair, NULL, &self->timestamps));
    sf_vk.CmdResetQueryPool(self->recording, self->timestamps, 0, 2);
    sf_vk.CmdWriteTimestamp(self->recording, after, self->timestamps, 0);
    record_launch(self, kernel, across, down, buffers, arguments);
    sf_vk.CmdWriteTimestamp(self->recording, after, self->timestamps, 1);
    SF_TRY(sf_gpu_finish(gpu));
    uint64_t ticks[2];
    SF_TRY(CALL(GetQueryPoolResults, self->device, self->timestamps, 0, 2, sizeof ticks, ticks,
                sizeof *ticks, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
    *seconds += (uint32_t)(ticks[1] - ticks[0]) * 1e-9 * self->properties.limits.timestampPeriod;
    return SFUMO_OK;
}

sfumo_status sf_vulkan_copy(sf_gpu *gpu, sf_gpu_rows from, sf_gpu_rows to, int64_t row_bytes,
                            int64_t rows) {
    sf_vulkan *self = (sf_vulkan *)gpu;
    const sf_vulkan_place source = sf_find_place(self, from.memory, from.data),
                          target = sf_find_place(self, to.memory, to.data);
    if (!source.block || !target.block)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the pinned memory is not that of %s", gpu->device.id);
    SF_TRY(start_command(self));
    VkBufferCopy regions[256];
    for (int64_t row = 0; row < rows;) {
        uint32_t count = 0;
        for (; row < rows && count < SF_COUNT(regions); row++)
            regions[count++] =
                (VkBufferCopy){(VkDeviceSize)(source.offset + from.offset + row * from.pitch),
                               (VkDeviceSize)(target.offset + to.offset + row * to.pitch),
                               (VkDeviceSize)row_bytes};
        sf_vk.CmdCopyBuffer(self->recording, source.block->buffer, target.block->buffer, count,
                            regions);
    }
    return SFUMO_OK;
}

sfumo_status sf_vulkan_signal(sf_gpu *gpu, int fence) {
    sf_vulkan *self = (sf_vulkan *)gpu;
    SF_TRY(submit(self));
    self->fences[fence] = self->submitted;
    return SFUMO_OK;
}

sfumo_status sf_vulkan_await(sf_gpu *gpu, int fence) {
    return wait_for((sf_vulkan *)gpu, ((sf_vulkan *)gpu)->fences[fence], UINT64_MAX);
}

sfumo_status sf_vulkan_poll(sf_gpu *gpu, int fence, bool *done) {
    sf_vulkan *self = (sf_vulkan *)gpu;
    SF_TRY(wait_for(self, self->fences[fence], 0));
    *done = self->ended >= self->fences[fence];
    return SFUMO_OK;
}

sfumo_status sf_vulkan_finish(sf_gpu *gpu) {
    SF_TRY(sf_vulkan_signal(gpu, SF_LAST_FENCE));
    return sf_vulkan_await(gpu, SF_LAST_FENCE);
}
