/* The host's side of spin.cl and spin.cu. */
#include <limits.h>

#include "gpu/conv.h"

static sfumo_status time_blocks(sf_gpu *gpu, const sf_gpu_kernel *kernel, int blocks,
                                double *seconds) {
    void *arena = gpu->device.arena.data, *buffers[] = {arena, arena, arena, arena};
    *seconds = 0;
    return sf_gpu_launch(gpu, kernel, blocks, 1, buffers, &(sf_arguments){.outside = 0.5f},
                         seconds);
}

static sfumo_status spin_threads(sf_gpu *gpu, bool half, double *per_second) {
    static const char *const in_floats[] = {"spin.cl", NULL};
    static const char *const in_halves[] = {"tensor_cores.h", "spin.cl", NULL};
    static const char *const in_matrices[] = {"spin_matrix.comp", NULL};
    enum { ROUNDS = 1024, CHAINS = 8, HALF_FLOPS = 16 * 8 * 16 * 2 / 32, FLOAT_FLOPS = 4 * 2 };
    const sf_matrices *shape = &gpu->matrices;
    sf_recipe recipe = {in_floats, "spin", sf_block_threads(gpu, 256)};
    int flops = FLOAT_FLOPS; /* of one thread's turn on one chain */
    if (half && shape->m) {
        recipe.sources = in_matrices;
        flops = 2 * shape->m * shape->n * shape->k / shape->subgroup;
        sf_define_matrices(&recipe, gpu);
    } else if (half && gpu->has_tensor_cores) {
        recipe.sources = in_halves;
        flops = HALF_FLOPS;
    }
    sf_define(&recipe, "HALF", half);
    sf_define(&recipe, "ROUNDS", ROUNDS);
    sf_define(&recipe, "CHAINS", CHAINS);
    const sf_gpu_kernel *kernel;
    SF_TRY(sf_build(gpu, &recipe, &kernel));
    double seconds = 0;
    /* Whole waves of blocks, until the launch itself does not count. */
    for (int blocks = SF_MAX(gpu->multiprocessors, 1); seconds < 0.005; blocks *= 2) {
        SF_TRY(time_blocks(gpu, kernel, blocks, &seconds));
        *per_second = (double)blocks * kernel->threads * ROUNDS * CHAINS * flops / seconds;
        if (blocks > INT_MAX / 2)
            return SF_FAIL(SFUMO_DEVICE_ERROR, "the device does not time its kernels");
    }
    return SFUMO_OK;
}

/* Only the last launch counts, as the card takes a tenth of a second to find its power limit. */
static sfumo_status spin_warpgroups(sf_gpu *gpu, double *per_second) {
    static const char *const sources[] = {"hopper.h", "spin.cu", NULL};
    enum { LAUNCHES = 4, ROUNDS = 1 << 15, CHAINS = 4, PIXELS = 128, OUTPUTS = 256 };
    sf_recipe recipe = {sources, "spin", 2 * SF_WARPGROUP, .dynamic_bytes = 193 << 10};
    sf_define(&recipe, "ROUNDS", ROUNDS);
    sf_define(&recipe, "CHAINS", CHAINS);
    sf_define(&recipe, "OUTPUTS", OUTPUTS);
    sf_define(&recipe, "SHARED_BYTES", recipe.dynamic_bytes);
    sf_define(&recipe, "SLAB_BYTES", SF_SPIN_BYTES);
    sf_append(&recipe.definitions, "#define PRODUCT ");
    sf_write_product(&recipe.definitions, OUTPUTS, false);
    sf_append(&recipe.definitions, "\n");
    const sf_gpu_kernel *kernel;
    double seconds;
    SF_TRY(sf_build(gpu, &recipe, &kernel));
    for (int i = 0; i < LAUNCHES; i++)
        SF_TRY(time_blocks(gpu, kernel, gpu->multiprocessors, &seconds));
    *per_second =
        2.0 * gpu->multiprocessors * ROUNDS * CHAINS * PIXELS * OUTPUTS * SF_CHUNK / seconds;
    return SFUMO_OK;
}

sfumo_status sf_measure_gpu_flops(sf_gpu *gpu, bool half, double *per_second) {
    return half && gpu->has_warpgroups ? spin_warpgroups(gpu, per_second)
                                       : spin_threads(gpu, half, per_second);
}
