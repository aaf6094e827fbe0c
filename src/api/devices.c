/* Opening devices by name. */
#include "api/devices.h"

#include <stdlib.h>
#include <string.h>

#include "api/auto.h"
#include "api/list.h"
#include "base/float_mode.h"
#include "cpu/cpu.h"
#include "fpga/fpga.h"
#include "gpu/cuda/cuda.h"
#include "gpu/opencl/opencl.h"
#include "gpu/vulkan/vulkan.h"
#include "ir/option.h"
#include "os/process.h"
#include "reference/reference.h"

static const struct {
    const char *name;
    sfumo_status (*open)(const char *selector, const sfumo_device_options *, sfumo_device **);
} kinds[] = {{"cpu", sf_open_cpu},
             {"cuda", sf_open_cuda},
             {"vulkan", sf_open_vulkan},
             {"opencl", sf_open_opencl}};

static sfumo_status open_named(const char *name, const sfumo_device_options *options,
                               sfumo_device **device) {
    if (!strcmp(name, "auto"))
        return sf_open_auto(options, device);
    if (!strcmp(name, "reference"))
        return sf_open_reference(options, device);
    for (int i = 0; i < SF_COUNT(kinds); i++) {
        const char *rest = name;
        if (sf_scan_word(&rest, kinds[i].name) && (!*rest || (*rest == ':' && rest[1])))
            return (options->binary ? sf_open_board : kinds[i].open)(*rest ? rest + 1 : NULL,
                                                                     options, device);
    }
    return SF_FAIL(SFUMO_BAD_ARGUMENT,
                   "not one of auto, reference, cpu[:ISA], cuda[:N], vulkan[:N], opencl[:WHICH]");
}

/* A device, and the one that runs what it declines. */
static sfumo_status open_with_fallback(const char *name, const sfumo_device_options *options,
                                       sfumo_device **device) {
    if (options->binary && !sf_scan_word(&(const char *){name}, "opencl"))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "only an OpenCL device takes a binary");
    SF_TRY(open_named(name, options, device));
    if (!(*device)->backend->declines)
        return SFUMO_OK;
    sfumo_device_options plain = *options;
    plain.binary = plain.fallback = NULL;
    const char *fallback = options->fallback && *options->fallback ? options->fallback : "cpu";
    sfumo_status status = sfumo_device_open(fallback, &plain, &(*device)->fallback);
    return status ? SF_BLAME(status, "its fallback") : SFUMO_OK;
}

sfumo_status sfumo_device_open(const char *name, const sfumo_device_options *options,
                               sfumo_device **device) {
    static const sfumo_device_options defaults;
    SF_USE_DEFAULT_FLOAT_MODE(); /* the threads that a GPU's runtime starts inherit it */
    if (!device)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "there is nowhere to put the device");
    *device = NULL;
    SF_TRY(SF_CHECK_RESERVED(options));
    options = options ? options : &defaults;
    if (options->threads < 0 || options->threads > SF_MAX_THREADS)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "threads must be from 0 to %d, not %d", SF_MAX_THREADS,
                       options->threads);
    if ((unsigned)options->precision > SFUMO_BF16)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%d is not a precision", (int)options->precision);
    if (!(options->timeout >= 0))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the timeout must be 0 or more seconds, not %g",
                       options->timeout);
    if (options->fallback && !options->binary)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "a fallback is only for a device with a binary");
    if (options->fallback && strchr(options->fallback, ','))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the fallback is one device, and not a list");
    name = sf_device_name_or_default(name);
    if (options->binary && !strcmp(name, "auto"))
        name = "opencl:accelerator";
    sfumo_device *opened = NULL; /* a fork must not find half a device in `*device` */
    sfumo_status status =
        (strchr(name, ',') ? sf_open_list : open_with_fallback)(name, options, &opened);
    if (status) {
        if (!opened || !sf_as_team(opened)) /* whose members name themselves */
            sf_prefix_error("device %s", name);
        sfumo_device_close(opened);
        return status;
    }
    if (sf_has_own_memory(opened))
        sf_stay_loaded();
    *device = opened;
    return SFUMO_OK;
}

SF_STATIC_MUTEX(default_lock);
static sfumo_device *default_device;

sfumo_status sf_open_default_device(sfumo_device **device) {
    sf_mutex_lock(&default_lock);
    sfumo_status status =
        default_device ? SFUMO_OK : sfumo_device_open(NULL, NULL, &default_device);
    if ((*device = default_device))
        default_device->users++;
    sf_mutex_unlock(&default_lock);
    return status;
}

/* A GPU cannot be closed here: at exit() its runtime may already have ended. So a library that has
 * opened one stays loaded, and keeps its default device for the next dlopen(). */
__attribute__((destructor(102))) static void close_default_device(void) {
    if (sf_stays_loaded() || !sf_mutex_try_lock(&default_lock))
        return;
    sfumo_device_close(default_device);
    default_device = NULL;
    sf_mutex_unlock(&default_lock);
}

const char *sf_device_name_or_default(const char *name) {
    name = name ? name : getenv("SFUMO_DEVICE");
    return name && *name ? name : "auto";
}

void sfumo_list_devices(void (*visit)(void *user, const sfumo_device_info *info), void *user) {
    if (!visit)
        return;
    SF_USE_DEFAULT_FLOAT_MODE();
    sf_list_cpu(visit, user);
    sf_list_cuda(visit, user);
    sf_list_vulkan(visit, user);
    sf_list_opencl(visit, user);
    visit(user, &(sfumo_device_info){"reference", SF_REFERENCE_NAME, NULL});
}
