/* Copies to and from a GPU. Pinned rows go straight there. Other host memory goes through staging
 * slots: threads fill or empty one while the device works on another. */
#include "base/copy.h"
#include "gpu/gpu.h"

typedef struct transfer {
    sf_gpu *gpu;
    const sfumo_tensor *host, *device;
    int64_t size, part; /* bytes in all, and in each slot */
} transfer;

/* The axis that counts rows: the first, or the second where a batch's rows follow evenly. */
static int row_axis(const sfumo_tensor *tensor) {
    return tensor->rank > 2 && !sf_is_packed_from(tensor, 1);
}

static bool has_plain_rows(const sfumo_tensor *tensor, int axis) {
    return sf_is_packed_from(tensor, 0) ||
           (sf_is_packed_from(tensor, axis + 1) &&
            tensor->strides[axis] >= sf_packed(tensor).strides[axis] &&
            (!axis || tensor->strides[0] == tensor->shape[1] * tensor->strides[1]));
}

/* Copies `size` bytes, `at` into the packed order. Unless both are packed, those are whole rows. */
static sfumo_status copy_rows(sf_gpu *gpu, const sfumo_tensor *from, const sfumo_tensor *to,
                              int64_t at, int64_t size) {
    bool packed = sf_is_packed_from(from, 0) && sf_is_packed_from(to, 0);
    int axis = SF_MAX(row_axis(from), row_axis(to));
    int64_t row = packed ? size : sf_packed(from).strides[axis];
    sf_gpu_rows sides[2];
    for (int i = 0; i < 2; i++) {
        const sfumo_tensor *side = i ? to : from;
        int64_t pitch = sf_is_packed_from(side, 0) ? row : side->strides[axis];
        sides[i] = (sf_gpu_rows){side->memory, side->data,
                                 side->offset + (packed ? at : at / row * pitch), pitch};
    }
    return sf_gpu_copy_rows(gpu, sides[0], sides[1], row, size / row);
}

static int slot_of(const transfer *transfer, int64_t at) {
    return (int)((transfer->gpu->next_slot + at / transfer->part) % SF_STAGING_SLOTS);
}

/* A packed tensor placed so that its bytes from `at` on lie in their slot. */
static sfumo_tensor staged(const transfer *transfer, int64_t at) {
    sfumo_tensor tensor = sf_packed(transfer->host);
    tensor.memory = SFUMO_MEMORY_PINNED;
    tensor.data = transfer->gpu->staging;
    tensor.offset = (int64_t)slot_of(transfer, at) * SF_SLOT_BYTES - at;
    return tensor;
}

static sfumo_status device_part(const transfer *transfer, int64_t at, bool upward) {
    sf_gpu *gpu = transfer->gpu;
    sfumo_tensor slot = staged(transfer, at);
    SF_TRY(copy_rows(gpu, upward ? &slot : transfer->device, upward ? transfer->device : &slot, at,
                     SF_MIN(transfer->part, transfer->size - at)));
    return gpu->driver->signal(gpu, slot_of(transfer, at));
}

static sfumo_status host_part(const transfer *transfer, int64_t at, bool upward) {
    sf_gpu *gpu = transfer->gpu;
    sfumo_tensor slot = staged(transfer, at);
    int element = sf_size_of(slot.type);
    SF_TRY(sf_gpu_await(gpu, slot_of(transfer, at)));
    sf_copy_elements(gpu->pool, upward ? transfer->host : &slot, upward ? &slot : transfer->host,
                     at / element, SF_MIN(transfer->part, transfer->size - at) / element);
    return SFUMO_OK;
}

static sfumo_status upload(const transfer *transfer) {
    for (int64_t at = 0; at < transfer->size; at += transfer->part) {
        SF_TRY(host_part(transfer, at, true));
        SF_TRY(device_part(transfer, at, true));
    }
    return SFUMO_OK;
}

static sfumo_status download(const transfer *transfer) {
    int64_t ahead = (SF_STAGING_SLOTS - 1) * transfer->part;
    for (int64_t at = -ahead; at < transfer->size; at += transfer->part) {
        if (at + ahead < transfer->size)
            SF_TRY(device_part(transfer, at + ahead, false));
        if (at >= 0)
            SF_TRY(host_part(transfer, at, false));
    }
    return SFUMO_OK;
}

static sfumo_status copy_in_order(sf_gpu *gpu, const sfumo_tensor *from, const sfumo_tensor *to) {
    bool upward = to->memory == SFUMO_MEMORY_DEVICE;
    transfer transfer = {gpu, upward ? from : to, upward ? to : from, sf_packed_size(from)};
    int axis = row_axis(transfer.device);
    if (transfer.host->memory != SFUMO_MEMORY_HOST && has_plain_rows(from, axis) &&
        has_plain_rows(to, axis))
        return copy_rows(gpu, from, to, 0, transfer.size);

    int64_t row = sf_is_packed_from(transfer.device, 0) ? 1 : sf_packed(from).strides[axis];
    if (transfer.host->memory == SFUMO_MEMORY_DEVICE || !has_plain_rows(transfer.device, axis) ||
        row > SF_SLOT_BYTES)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "a tensor in device memory can be copied only if it is "
                       "packed, or has packed rows of up to 2 MiB in rising order");
    transfer.part = SF_SLOT_BYTES / row * row;
    sfumo_status status = upward ? upload(&transfer) : download(&transfer);
    gpu->next_slot = slot_of(&transfer, transfer.size + transfer.part - 1);
    return status;
}

static void swap_with_next(sfumo_tensor *tensor, int axis) {
    const sfumo_tensor old = *tensor;
    for (int i = 0; i < 2; i++) {
        tensor->shape[axis + i] = old.shape[axis + 1 - i];
        tensor->strides[axis + i] = old.strides[axis + 1 - i];
    }
}

/* Puts the axes in the order that they have on the device, where a picture may be planes. */
sfumo_status sf_gpu_copy(sf_gpu *gpu, const sfumo_tensor *from, const sfumo_tensor *to) {
    sfumo_tensor source = *from, target = *to;
    const sfumo_tensor *device = to->memory == SFUMO_MEMORY_DEVICE ? &target : &source;
    for (int round = 1; round < device->rank; round++) {
        for (int axis = 0; axis + 1 < device->rank && !has_plain_rows(device, row_axis(device));
             axis++) {
            if (device->shape[axis + 1] > 1 &&
                (device->shape[axis] == 1 || device->strides[axis] < device->strides[axis + 1])) {
                swap_with_next(&source, axis);
                swap_with_next(&target, axis);
            }
        }
    }
    return copy_in_order(gpu, &source, &target);
}

sfumo_status sf_gpu_fetch(sf_gpu *gpu, void *buffer, int64_t offset, void *host, size_t size) {
    sfumo_tensor to = {host, 0, SFUMO_MEMORY_HOST, SFUMO_U8, 1, {(int64_t)size}, {1}};
    sfumo_tensor from = {buffer, offset, SFUMO_MEMORY_DEVICE, SFUMO_U8, 1, {(int64_t)size}, {1}};
    return sf_gpu_copy(gpu, &from, &to);
}
