#include "api/auto.h"

#include <string.h>

#include "gpu/cuda/cuda.h"
#include "gpu/opencl/opencl.h"
#include "gpu/vulkan/vulkan.h"

/* Round figures: only the side of the break-even point matters. */
#define GPU_START_SECONDS 0.4
#define GPU_CALL_SECONDS 1e-4
#define SHARE_OF_PEAK 0.4 /* that kernels reach */
#define HOPED_FLOPS 5e13  /* the peak of a GPU, until there has been a look at them */
#define STRONG_FLOPS 4e12 /* beside such a CUDA device, no other runtime is worth starting */
#define LINK_BYTES_PER_SECOND 8e9
#define CORE_FLOPS 8e10
#define MOST_USEFUL_CORES 32

enum { MAX_CANDIDATES = 8 };

typedef struct candidate {
    char id[32];
    double flops;
} candidate;

typedef struct ranking {
    bool is_made;
    int offers;
    candidate ranked[MAX_CANDIDATES + 1]; /* fastest first, and then zeros */
    sfumo_device *gpu;                    /* the first, once it is open */
} ranking;

typedef struct chooser {
    sfumo_device device;
    sfumo_device *cpu;
    ranking rankings[2]; /* for jobs without a network, and with one */
    double forgone;      /* seconds that a started GPU would have saved so far */
    int64_t plans_to_come;
} chooser;

/* Among equals the earlier wins, so a card that both runtimes offer goes through CUDA. */
static void rank(void *user, const char *id, double flops) {
    candidate *ranked = ((ranking *)user)->ranked;
    int at = 0;
    ((ranking *)user)->offers++;
    while (at < MAX_CANDIDATES && ranked[at].flops >= flops)
        at++;
    if (at == MAX_CANDIDATES)
        return;
    memmove(ranked + at + 1, ranked + at, (size_t)(MAX_CANDIDATES - 1 - at) * sizeof *ranked);
    ranked[at].flops = flops;
    sf_format(ranked[at].id, sizeof ranked[at].id, "%s", id);
}

static double seconds_saved(const chooser *self, double peak, double flops, double bytes) {
    return flops / (CORE_FLOPS * SF_MIN(self->device.options.threads, MOST_USEFUL_CORES)) -
           (GPU_CALL_SECONDS + bytes / LINK_BYTES_PER_SECOND + flops / (SHARE_OF_PEAK * peak));
}

/* Vulkan would hand most filters back, so it gets only networks. OpenCL comes last. */
static void survey(ranking *made, bool has_network) {
    made->is_made = true;
    sf_survey_cuda(rank, made);
    const int on_cuda = made->offers;
    if (made->ranked->flops >= STRONG_FLOPS)
        return;
    if (has_network)
        sf_survey_vulkan(rank, made, !on_cuda);
    if (made->offers == on_cuda)
        sf_survey_opencl(rank, made);
}

static bool open_best(chooser *self, ranking *own, const ranking *other) {
    if (!own->gpu && other->gpu && !strcmp(own->ranked->id, other->ranked->id))
        (own->gpu = other->gpu)->users++;
    return own->gpu || !sfumo_device_open(own->ranked->id, &self->device.options, &own->gpu);
}

/* The GPUs are surveyed once a fast one would have paid for its start, over the plans so far and
 * those announced. From then on, each job that the best of them would do sooner goes there. */
static sfumo_device *choose(sfumo_device *device, double flops, double bytes, bool has_network) {
    chooser *self = (chooser *)device;
    ranking *own = &self->rankings[has_network], *other = &self->rankings[!has_network];
    candidate *best = own->ranked;
    if (!own->is_made) {
        double saved = SF_MAX(seconds_saved(self, HOPED_FLOPS, flops, bytes), 0);
        self->forgone += saved;
        self->plans_to_come -= self->plans_to_come > 0;
        if (!saved || self->forgone + saved * (double)self->plans_to_come <= GPU_START_SECONDS)
            return self->cpu;
        survey(own, has_network);
    }
    while (best->flops > 0 && seconds_saved(self, best->flops, flops, bytes) > 0) {
        if (open_best(self, own, other))
            return own->gpu;
        memmove(best, best + 1, MAX_CANDIDATES * sizeof *best);
    }
    return self->cpu;
}

void sf_announce_plans(sfumo_device *device, int64_t count) {
    if (device->backend->choose != choose)
        return;
    sf_mutex_lock(&device->lock);
    ((chooser *)device)->plans_to_come = count;
    sf_mutex_unlock(&device->lock);
}

static void close_chooser(sfumo_device *device) {
    chooser *self = (chooser *)device;
    sfumo_device_close(self->cpu);
    for (int i = 0; i < SF_COUNT(self->rankings); i++)
        sfumo_device_close(self->rankings[i].gpu);
}

sfumo_status sf_open_auto(const sfumo_device_options *options, sfumo_device **device) {
    static const sf_backend backend = {.close = close_chooser, .choose = choose};
    chooser *self = sf_device_create(sizeof *self, &backend, options);
    if (!self)
        return SF_OUT_OF_MEMORY();
    *device = &self->device;
    sf_format(self->device.id, sizeof self->device.id, "auto");
    return sfumo_device_open("cpu", &self->device.options, &self->cpu);
}
