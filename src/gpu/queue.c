/* Queueing and waiting so that nothing locks up. Some runtimes hang when their queue fills, so the
 * host stays at most two batches ahead. None can cancel a kernel, so with a timeout the host polls,
 * and gives the device up when time runs out. */
#include <math.h>

#include "gpu/gpu.h"

#define NAP_SHARE 0.03 /* of the wait so far, which is also the most that polling adds */
#define LONGEST_NAP 2e-3

sfumo_status sf_gpu_health(const sf_gpu *gpu) {
    return gpu->lost[0] ? SF_FAIL(SFUMO_DEVICE_ERROR, "%s, so the device is lost", gpu->lost)
                        : SFUMO_OK;
}

sfumo_status sf_gpu_await(sf_gpu *gpu, int fence) {
    if (!gpu->timeout)
        return gpu->driver->await(gpu, fence);
    for (double start = sf_now(); !gpu->lost[0];) {
        double waited = sf_now() - start;
        bool done;
        SF_TRY(gpu->driver->poll(gpu, fence, &done));
        if (done)
            break;
        if (waited > gpu->timeout)
            sf_format(gpu->lost, sizeof gpu->lost, "%s%s did not finish in %g s",
                      gpu->running ? "kernel " : "a transfer", gpu->running ? gpu->running : "",
                      gpu->timeout);
        sf_sleep(fmin(waited * NAP_SHARE, LONGEST_NAP));
    }
    return sf_gpu_health(gpu);
}

sfumo_status sf_gpu_finish(sf_gpu *gpu) {
    if (!gpu->timeout)
        return gpu->driver->finish(gpu);
    SF_TRY(gpu->driver->signal(gpu, SF_LAST_FENCE));
    SF_TRY(sf_gpu_await(gpu, SF_LAST_FENCE));
    gpu->finished = gpu->commands;
    return SFUMO_OK;
}

/* Before a command starts a batch, the one before the last must be done. */
static sfumo_status make_room(sf_gpu *gpu) {
    uint64_t command = gpu->commands++;
    if (!command || command % SF_BATCH)
        return SFUMO_OK;
    int turn = (int)(command / SF_BATCH % 2);
    SF_TRY(gpu->driver->signal(gpu, SF_BATCH_FENCE + turn));
    return sf_gpu_await(gpu, SF_BATCH_FENCE + !turn);
}

/* With a timeout a kernel runs alone, so that it is the one to blame. */
sfumo_status sf_gpu_launch(sf_gpu *gpu, const sf_gpu_kernel *kernel, int across, int down,
                           void *const *buffers, const void *arguments, double *seconds) {
    SF_TRY(kernel->is_deferred ? sf_finish_builds(gpu, SFUMO_OK) : SFUMO_OK); /* it is in no plan */
    if (gpu->timeout && gpu->finished != gpu->commands)
        SF_TRY(sf_gpu_finish(gpu));
    SF_TRY(make_room(gpu));
    gpu->running = kernel->name;
    sfumo_status status =
        gpu->driver->launch(gpu, kernel, across, down, buffers, arguments, seconds);
    if (!status && gpu->timeout)
        status = sf_gpu_finish(gpu);
    gpu->running = NULL;
    return status && !gpu->lost[0] ? SF_BLAME(status, "%s", kernel->name) : status;
}

sfumo_status sf_gpu_copy_rows(sf_gpu *gpu, sf_gpu_rows from, sf_gpu_rows to, int64_t row_bytes,
                              int64_t rows) {
    SF_TRY(make_room(gpu));
    sfumo_status status = gpu->driver->copy(gpu, from, to, row_bytes, rows);
    if (status != SFUMO_BAD_ARGUMENT || rows == 1)
        return status;
    for (; rows--; from.offset += from.pitch, to.offset += to.pitch)
        SF_TRY(sf_gpu_copy_rows(gpu, from, to, row_bytes, 1));
    return SFUMO_OK;
}
