#include "run/device.h"

#include <stdlib.h>
#include <string.h>

#include "base/copy.h"
#include "base/float_mode.h"
#include "base/text.h"
#include "os/limits.h"
#include "os/process.h"
#include "run/arena.h"
#include "run/inherit.h"
#include "run/slabs.h"
#include "run/turns.h"

enum {
    ROW_ALIGNMENT = 32,        /* a GPU's memory sector; also allows 16-byte loads */
    MIN_ALIGNED_ROW = 64,      /* shorter rows would be mostly padding */
    MAX_ALIGNED_ROW = 1 << 20, /* a padded row must fit a staging buffer */
    MAX_IDLE_CONSTANTS = 4096,
    MAX_IDLE_BYTES = 256 << 20,
    MAX_IDLE_ARENA = 64 << 20,
    MAX_IDLE_GPU_ARENA = 512 << 20, /* freeing it waits for the GPU */
};

void *sf_device_create(size_t size, const sf_backend *backend,
                       const sfumo_device_options *options) {
    sfumo_device *device = calloc(1, size);
    if (!device)
        return NULL;
    device->backend = backend;
    device->options = *options;
    device->options.binary = device->options.fallback = NULL; /* the strings are the caller's */
    device->options.threads = sf_threads_for(device->options.threads);
    device->feature_block = 1;
    device->tile_bytes = 48 << 20;
    sf_mutex_init(&device->lock);
    atomic_init(&device->users, 1);
    if (sf_watch(device, sf_inherit_device, NULL))
        return device;
    free(device);
    return NULL;
}

void sf_label_step(const sf_step *step, char *label, size_t size) {
    if (step->layer) {
        sf_format(label, size, "%s", step->layer->name);
        sf_make_printable(label);
        return;
    }
    size_t at = 0;
    for (int i = 0; i < step->count && at < size; i++)
        if (!i || step->nodes[i].label != step->nodes[i - 1].label)
            at += (size_t)sf_format(label + at, size - at, "%s%s", i ? "+" : "",
                                    step->nodes[i].label);
}

int64_t sf_lay_out(const sfumo_device *device, sfumo_tensor *tensor) {
    *tensor = sf_packed(tensor);
    int64_t row = tensor->strides[0];
    bool is_picture = tensor->rank == 2 || tensor->rank == 3;
    if (!sf_has_own_memory(device) || device->moves_pages || !is_picture || row < MIN_ALIGNED_ROW ||
        row > MAX_ALIGNED_ROW)
        return sf_packed_size(tensor);
    tensor->strides[0] = sf_round_up(row, ROW_ALIGNMENT);
    return tensor->shape[0] * tensor->strides[0];
}

static sfumo_status allocate(sfumo_device *device, sfumo_memory memory, sfumo_tensor *tensor) {
    if (!sf_has_own_memory(device) || memory != SFUMO_MEMORY_DEVICE)
        SF_TRY(sf_check_memory((double)sf_packed_size(tensor)));
    if (!sf_has_own_memory(device) || memory == SFUMO_MEMORY_HOST)
        return sf_allocate_in_pages(tensor);
    *tensor = sf_packed(tensor);
    int64_t size =
        memory == SFUMO_MEMORY_DEVICE ? sf_lay_out(device, tensor) : sf_packed_size(tensor);
    tensor->memory = memory;
    return device->backend->allocate(device, memory, SF_MAX(size, 1), &tensor->data);
}

static sfumo_status allocate_bytes(sfumo_device *device, int64_t size, sfumo_tensor *bytes) {
    *bytes = (sfumo_tensor){.type = SFUMO_U8, .rank = 1, .shape = {size}};
    return allocate(device, SFUMO_MEMORY_DEVICE, bytes);
}

static void release(sfumo_device *device, sfumo_tensor *tensor) {
    void *data = tensor->data;
    tensor->data = NULL;
    atomic_signal_fence(memory_order_seq_cst); /* a fork must not find an arena that is freed */
    if (tensor->memory == SFUMO_MEMORY_HOST)
        sf_free_pages(data);
    else if (data)
        device->backend->release(device, tensor->memory, data);
}

sfumo_status sf_device_copy(sfumo_device *device, const sfumo_tensor *from,
                            const sfumo_tensor *to) {
    if (!sf_elements(from))
        return SFUMO_OK;
    if (from->memory != SFUMO_MEMORY_DEVICE && to->memory != SFUMO_MEMORY_DEVICE) {
        sf_copy_host(from, to);
        return SFUMO_OK;
    }
    device->counts.transfers++;
    return device->backend->copy(device, from, to);
}

sfumo_status sf_device_finish(sfumo_device *device) {
    return device->backend->finish ? device->backend->finish(device) : SFUMO_OK;
}

void sf_release_arena(sfumo_device *device) {
    release(device, &device->arena);
}

sfumo_status sf_reserve_arena(sfumo_device *device, int64_t size) {
    if (device->arena.data && device->arena.shape[0] >= size)
        return SFUMO_OK;
    release(device, &device->arena); /* first, as the device may not hold both */
    device->counts.arenas++;
    return allocate_bytes(device, size, &device->arena);
}

void sf_trim_arena(const sfumo_plan *plan) {
    sfumo_device *device = plan->device;
    int64_t kept = sf_has_own_memory(device) ? MAX_IDLE_GPU_ARENA : MAX_IDLE_ARENA;
    if (sf_main_network(&plan->program)) /* the next picture will need as large a tile */
        kept = SF_MAX(kept, device->tile_bytes);
    int64_t in_place = plan->arena_size + sf_packed_size(&plan->program.output->tensor);
    if (in_place <= kept)
        return;
    sf_lock_briefly(device);
    if (device->arena.shape[0] > kept && device->arena.shape[0] <= in_place)
        release(device, &device->arena);
    sf_mutex_unlock(&device->lock);
}

static void free_constant(sfumo_device *device, sf_constant *constant) {
    if (constant->slab)
        sf_leave_slab(constant->slab);
    else
        release(device, &constant->bytes);
    free(constant);
}

/* Constants outlive their plans, as the next picture needs the same ones, but only so many. */
static void drop_idle_constants(sfumo_device *device, int64_t keep_count, int64_t keep_bytes) {
    for (sf_constant **link = &device->constants, *constant; (constant = *link);) {
        if (constant->users ||
            (--keep_count >= 0 && (keep_bytes -= constant->bytes.shape[0]) >= 0)) {
            link = &constant->next;
            continue;
        }
        *link = constant->next;
        free_constant(device, constant);
    }
}

/* The slab of the most recent constant that has one. */
static sf_slab *latest_slab(const sfumo_device *device) {
    const sf_constant *constant = device->constants;
    while (constant && !constant->slab)
        constant = constant->next;
    return constant ? constant->slab : NULL;
}

static sfumo_status upload_constant(sfumo_device *device, int64_t size, sf_fill *fill,
                                    const void *source, sf_constant *constant) {
    sfumo_tensor host = {.type = SFUMO_U8, .rank = 1, .shape = {size}, .strides = {1}},
                 *bytes = &constant->bytes;
    if (!sf_has_own_memory(device) && sf_suits_slab(size)) {
        SF_TRY(sf_check_memory((double)size));
        constant->slab = latest_slab(device);
        if (!(host.data = sf_take_from_slab(&constant->slab, size)))
            return SF_OUT_OF_MEMORY();
    } else {
        SF_TRY(allocate(device, SFUMO_MEMORY_HOST, &host));
    }
    fill(memset(host.data, 0, (size_t)size), source);
    device->counts.constants++;
    if (!sf_has_own_memory(device)) {
        *bytes = host;
        return SFUMO_OK;
    }
    sfumo_status status = allocate_bytes(device, size, bytes);
    if (!status && (status = sf_device_copy(device, &host, bytes)))
        release(device, bytes);
    sf_free_pages(host.data);
    return status;
}

sfumo_status sf_use_constant(sfumo_device *device, sf_step *step, uint64_t key, int64_t size,
                             sf_fill *fill, const void *source) {
    sf_constant **link = &device->constants;
    while (*link && ((*link)->key != key || (*link)->bytes.shape[0] != size))
        link = &(*link)->next;
    sf_constant *constant = *link;
    if (constant) {
        *link = constant->next;
    } else {
        drop_idle_constants(device, MAX_IDLE_CONSTANTS, MAX_IDLE_BYTES);
        if (!(constant = malloc(sizeof *constant)))
            return SF_OUT_OF_MEMORY();
        *constant = (sf_constant){.key = key};
        sfumo_status status = upload_constant(device, size, fill, source, constant);
        if (status) {
            free(constant);
            return status;
        }
    }
    constant->users++;
    constant->next = device->constants;
    step->constant = device->constants = constant;
    return SFUMO_OK;
}

sfumo_status sf_check_tensor(const sfumo_device *device, const sfumo_tensor *tensor,
                             const char *role) {
    SF_TRY(sf_check_process(device));
    sfumo_status status = sf_check_shape(tensor);
    if (status)
        return SF_BLAME(status, "the %s", role);
    if (!tensor->data && sf_elements(tensor))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the %s has no data", role);
    if ((unsigned)tensor->memory > SFUMO_MEMORY_DEVICE)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the %s has the unknown memory kind %d", role,
                       (int)tensor->memory);
    if (tensor->memory != SFUMO_MEMORY_DEVICE)
        return SFUMO_OK;
    if (!sf_has_own_memory(device))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the %s is in device memory, which %s cannot reach",
                       role, device->id);
    int64_t bits = tensor->offset | (device->opaque_buffers ? 0 : (intptr_t)tensor->data);
    for (int axis = 0; axis < tensor->rank; axis++)
        bits |= tensor->strides[axis];
    if (bits % sf_size_of(tensor->type))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the %s is in device memory, but not aligned for %s",
                       role, sf_types[tensor->type].name);
    return SFUMO_OK;
}

bool sf_may_alias(const sfumo_device *device, const sfumo_tensor *a, const sfumo_tensor *b) {
    bool on_device = a->memory == SFUMO_MEMORY_DEVICE;
    if (on_device != (b->memory == SFUMO_MEMORY_DEVICE) || !sf_elements(a) || !sf_elements(b))
        return false;
    return (!on_device || !device->opaque_buffers || a->data == b->data) && sf_overlap(a, b);
}

void sf_release_idle_memory(sfumo_device *device) {
    release(device, &device->arena);
    drop_idle_constants(device, 0, 0);
}

void sfumo_device_close(sfumo_device *device) {
    if (!device || --device->users)
        return;
    SF_USE_DEFAULT_FLOAT_MODE();
    sf_unwatch(device);
    sf_release_idle_memory(device);
    if (device->backend->close)
        device->backend->close(device);
    sfumo_device_close(device->fallback);
    sf_mutex_destroy(&device->lock);
    free(device);
}

static sfumo_status lock(sfumo_device *device) {
    if (!device)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the device is NULL");
    sf_lock_briefly(device);
    return SFUMO_OK;
}

static sfumo_status unlock(sfumo_device *device, sfumo_status status) {
    sf_mutex_unlock(&device->lock);
    return status;
}

sfumo_status sfumo_device_finish(sfumo_device *device) {
    SF_USE_DEFAULT_FLOAT_MODE();
    SF_TRY(lock(device));
    return unlock(device, sf_device_finish(device));
}

sfumo_status sfumo_allocate(sfumo_device *device, sfumo_memory memory, sfumo_tensor *tensor) {
    SF_USE_DEFAULT_FLOAT_MODE();
    SF_TRY(sf_check_shape(tensor));
    if ((unsigned)memory > SFUMO_MEMORY_DEVICE)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%d is not a kind of memory", (int)memory);
    SF_TRY(lock(device));
    return unlock(device, allocate(device, memory, tensor));
}

void sfumo_release(sfumo_device *device, sfumo_tensor *tensor) {
    SF_USE_DEFAULT_FLOAT_MODE();
    if (!tensor || lock(device))
        return;
    release(device, tensor);
    unlock(device, SFUMO_OK);
}

static sfumo_status copy(sfumo_device *device, const sfumo_tensor *from, const sfumo_tensor *to) {
    SF_TRY(sf_check_tensor(device, from, "source"));
    SF_TRY(sf_check_tensor(device, to, "destination"));
    if (!sf_same_shape(from, to))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "cannot copy %s to %s", sf_describe(from).text,
                       sf_describe(to).text);
    if (sf_may_alias(device, from, to))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the source and the destination of a copy overlap");
    SF_TRY(sf_device_copy(device, from, to));
    bool pinned = from->memory == SFUMO_MEMORY_PINNED || to->memory == SFUMO_MEMORY_PINNED;
    return pinned ? sf_device_finish(device) : SFUMO_OK;
}

sfumo_status sfumo_copy(sfumo_device *device, const sfumo_tensor *source,
                        const sfumo_tensor *destination) {
    SF_USE_DEFAULT_FLOAT_MODE();
    SF_TRY(lock(device));
    return unlock(device, copy(device, source, destination));
}
