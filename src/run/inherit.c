#include "run/inherit.h"

static sfumo_status refuse(sfumo_device *device) {
    (void)device;
    return SF_FAIL(SFUMO_DEVICE_ERROR, "the device was opened before this process was forked: use "
                                       "the CPU, or fork before using a GPU");
}

static const char *decline_nothing(const sfumo_device *device, const sf_node *node) {
    (void)device, (void)node;
    return NULL;
}

static sfumo_status refuse_step(sfumo_device *device, sf_step *step, sf_heap *heap) {
    (void)step, (void)heap;
    return refuse(device);
}

static sfumo_status refuse_memory(sfumo_device *device, sfumo_memory memory, int64_t size,
                                  void **data) {
    (void)memory, (void)size, (void)data;
    return refuse(device);
}

static void leave_memory(sfumo_device *device, sfumo_memory memory, void *data) {
    (void)device, (void)memory, (void)data;
}

/* Runs and copies do not get as far as the backend. */
static const sf_backend without_runtime = {.declines = decline_nothing,
                                           .prepare = refuse_step,
                                           .prepare_layer = refuse_step,
                                           .allocate = refuse_memory,
                                           .release = leave_memory,
                                           .finish = refuse};

void sf_inherit_device(void *object) {
    sfumo_device *device = object;
    if (!sf_mutex_try_lock(&device->lock))
        device->constants = NULL; /* the list may be half changed; plans keep those that they use */
    else
        sf_mutex_unlock(&device->lock);
    sf_mutex_init(&device->lock);
    device->brief_waiters = 0;
    device->may_lend = device->is_lent = false;
    if (sf_has_own_memory(device))
        device->backend = &without_runtime;
}

sfumo_status sf_check_process(const sfumo_device *device) {
    return device->backend == &without_runtime ? refuse(NULL) : SFUMO_OK;
}
