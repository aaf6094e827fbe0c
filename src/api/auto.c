#include "api/auto.h"

#include "base/text.h"

/* Round figures: only the side of the break-even point matters. */
#define GPU_START_SECONDS 0.4
#define GPU_CALL_SECONDS 1e-4
#define GPU_FLOPS 2e13
#define LINK_BYTES_PER_SECOND 8e9
#define CORE_FLOPS 8e10
#define MOST_USEFUL_CORES 32

typedef struct chooser {
    sfumo_device device;
    sfumo_device *cpu, *gpu;
    bool looked_for_gpu;
    double forgone; /* seconds that a started GPU would have saved so far */
} chooser;

/* A GPU is started once it would have paid for that, in this plan or over those before. */
static sfumo_device *choose(sfumo_device *device, double flops, double bytes) {
    chooser *self = (chooser *)device;
    double saved = flops / (CORE_FLOPS * SF_MIN(device->options.threads, MOST_USEFUL_CORES)) -
                   (GPU_CALL_SECONDS + bytes / LINK_BYTES_PER_SECOND + flops / GPU_FLOPS);
    if (saved <= 0)
        return self->cpu;
    if (!self->looked_for_gpu && (self->forgone += saved) > GPU_START_SECONDS) {
        self->looked_for_gpu = true;
        if (sfumo_device_open("cuda", &device->options, &self->gpu))
            sfumo_device_open("opencl:gpu", &device->options, &self->gpu);
    }
    return self->gpu ? self->gpu : self->cpu;
}

static void close_chooser(sfumo_device *device) {
    sfumo_device_close(((chooser *)device)->cpu);
    sfumo_device_close(((chooser *)device)->gpu);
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
