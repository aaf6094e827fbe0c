/* The words through which layers tell the host of an overflow or a NaN. Where kernels can,
 * they write straight to pinned memory, and a look costs no transfer. */
#include "gpu/gpu.h"

enum { PLACE = SF_STAGING_SLOTS * SF_SLOT_BYTES }; /* of the pinned words, after the slots */

/* Copies the words between the host and the device, where each has its own, and waits. */
static sfumo_status exchange(sf_gpu *gpu, bool upward) {
    sf_gpu_rows host = {SFUMO_MEMORY_PINNED, gpu->staging, PLACE},
                device = {SFUMO_MEMORY_DEVICE, gpu->alarms};
    if (sf_copies_alarms(gpu))
        SF_TRY(sf_gpu_copy_rows(gpu, upward ? host : device, upward ? device : host, SF_ALARM_BYTES,
                                1));
    return sf_gpu_finish(gpu);
}

static sfumo_status clear(sf_gpu *gpu) {
    for (int i = 0; i < SF_ALARMS; i++)
        gpu->raised[i] = 0;
    return exchange(gpu, true);
}

sfumo_status sf_create_alarms(sf_gpu *gpu) {
    gpu->raised = (int *)(gpu->staging + PLACE);
    if (sf_copies_alarms(gpu))
        SF_TRY(gpu->driver->allocate(gpu, SFUMO_MEMORY_DEVICE, SF_ALARM_BYTES, &gpu->alarms));
    else
        gpu->alarms = gpu->staging + PLACE;
    return clear(gpu);
}

sfumo_status sf_check_alarms(sf_gpu *gpu) {
    if (!gpu->may_be_alarmed)
        return SFUMO_OK;
    SF_TRY(exchange(gpu, false));
    gpu->may_be_alarmed = false;
    bool overflowed = gpu->raised[SF_OVERFLOW_ALARM];
    if (!overflowed && !gpu->raised[SF_NAN_ALARM])
        return SFUMO_OK;
    SF_TRY(clear(gpu));
    return overflowed ? SF_FAIL(SFUMO_OVERFLOW, "a network's numbers outgrew fp16, so its result "
                                                "is wrong: set the precision to fp32")
                      : SF_MET_NAN();
}
