#include <stdlib.h>

#include "gpu/cuda/cuda.h"

/* Results are the same everywhere only if the compiler fuses no multiply and add of its own. */
#define NO_CONTRACTION "--fmad=false"

/* NVRTC 11 defaults to C++14, which has no hexadecimal floats. */
#define LANGUAGE "--std=c++17"

/* Fills in the rest of `target` for its compiler, if that serves this GPU and driver. */
static sfumo_status aim(int architecture, bool ptx, int driver, sf_cuda_target *target) {
    const sf_nvrtc_api *api = &target->api;
    int known[128], count = 0, major = 0, minor = 0, best = 0;
    api->nvrtcVersion(&major, &minor);
    if (api->nvrtcGetNumSupportedArchs(&count) || count > SF_COUNT(known) ||
        api->nvrtcGetSupportedArchs(known))
        count = 0;
    for (int i = 0; i < count; i++)
        best = known[i] <= architecture ? SF_MAX(best, known[i]) : best;
    if (!best)
        return SF_FAIL(SFUMO_DEVICE_ERROR,
                       "NVRTC %d.%d cannot compile for compute capability %d.%d", major, minor,
                       architecture / 10, architecture % 10);
    target->architecture = best;
    target->ptx = ptx || best != architecture;
    /* A driver loads machine code up to its own major version, but PTX only up to its minor one. */
    if (1000 * major + (target->ptx ? 10 * minor : 0) > driver)
        return SF_FAIL(SFUMO_DEVICE_ERROR, "NVRTC %d.%d is too new for a driver of CUDA %d.%d",
                       major, minor, driver / 1000, driver % 1000 / 10);
    target->has_warpgroups = best == 90 && !target->ptx && major >= 12;
    sf_format(target->description, sizeof target->description, "NVRTC %d.%d %s_%d " NO_CONTRACTION,
              major, minor, target->ptx ? "compute" : "sm", best);
    return SFUMO_OK;
}

sfumo_status sf_nvrtc_target(int architecture, bool ptx, int driver, sf_cuda_target *target) {
    static const char *const files[] = {SF_NVRTC_FILES};
    static const char *const names[] = {NVRTC_FUNCTIONS(SF_FUNCTION_NAME) NULL};
    bool installed = false;
    for (int i = 0; i < SF_COUNT(files); i++) {
        if (!sf_load_library((const char *[]){files[i], NULL}, names, &target->api))
            continue;
        if (!aim(architecture, ptx, driver, target))
            return SFUMO_OK;
        installed = true;
    }
    return installed
               ? SFUMO_DEVICE_ERROR /* with aim()'s message */
               : SF_FAIL(SFUMO_DEVICE_ERROR, "NVRTC (libnvrtc 11.7 or later) is not installed; "
                                             "the card may still work through OpenCL");
}

static sfumo_status fail(const sf_nvrtc_api *api, int error) {
    return SF_FAIL(SFUMO_DEVICE_ERROR, "%s", api->nvrtcGetErrorString(error));
}

static sfumo_status fetch(const sf_nvrtc_api *api, void *program, int (*get_size)(void *, size_t *),
                          int (*get)(void *, char *), sf_bytes *bytes) {
    size_t size = 0;
    int error = get_size(program, &size);
    uint8_t *data = calloc(size + 1, 1);
    if (!data)
        return SF_OUT_OF_MEMORY();
    if (error || (error = get(program, (char *)data))) {
        free(data);
        return fail(api, error);
    }
    *bytes = (sf_bytes){data, size};
    return SFUMO_OK;
}

sfumo_status sf_nvrtc_compile(const sf_cuda_target *target, const char *source, sf_bytes *binary) {
    const sf_nvrtc_api *api = &target->api;
    char architecture[32];
    sf_format(architecture, sizeof architecture, "-arch=%s_%d%s", target->ptx ? "compute" : "sm",
              target->architecture, target->has_warpgroups ? "a" : "");
    const char *options[] = {architecture, NO_CONTRACTION, LANGUAGE};
    void *program;
    int error = api->nvrtcCreateProgram(&program, source, "sfumo.cu", 0, NULL, NULL);
    if (error)
        return fail(api, error);
    sfumo_status status;
    if ((error = api->nvrtcCompileProgram(program, SF_COUNT(options), options))) {
        sf_bytes log = {0};
        fetch(api, program, api->nvrtcGetProgramLogSize, api->nvrtcGetProgramLog, &log);
        status =
            log.data && *log.data ? sf_fail_with_log((const char *)log.data) : fail(api, error);
        free(log.data);
    } else if (target->ptx) {
        status = fetch(api, program, api->nvrtcGetPTXSize, api->nvrtcGetPTX, binary);
    } else {
        status = fetch(api, program, api->nvrtcGetCUBINSize, api->nvrtcGetCUBIN, binary);
    }
    api->nvrtcDestroyProgram(&program);
    return status;
}
