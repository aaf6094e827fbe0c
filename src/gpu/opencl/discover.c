/* Listing and choosing OpenCL devices. */
#include <stdlib.h>
#include <string.h>

#include "gpu/opencl/api.h"
#include "gpu/opencl/opencl.h"

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64 };
enum { AMD = 0x1002, NVIDIA = 0x10de, INTEL = 0x8086 }; /* on the PCI bus */
enum { LEAST_MHZ = 300 };                               /* some drivers report 0 or 1 */

sf_opencl_api sf_cl;

static bool loaded;
static long discoverer;
static sf_opencl_entry entries[MAX_DEVICES];
static int entry_count;

/* Any answer of up to 64 bits, or 0 if there is none. */
static uint64_t number_of(const sf_opencl_entry *entry, unsigned what) {
    uint64_t value = 0;
    size_t size = 0;
    if (sf_cl.clGetDeviceInfo(entry->handle, what, 0, NULL, &size) || size > sizeof value)
        return 0;
    sf_cl.clGetDeviceInfo(entry->handle, what, size, &value, NULL);
    return value;
}

/* Simulators claim every type. */
static bool is_gpu(const sf_opencl_entry *entry) {
    return (entry->type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU)) == CL_DEVICE_TYPE_GPU;
}

/* The f32 lanes of a compute unit, which no query gives. Where a vendor's differ, the fewest. */
static int lanes_of(const sf_opencl_entry *entry) {
    if (entry->capability)
        return sf_nvidia_lanes(entry->capability);
    uint64_t vendor = is_gpu(entry) ? number_of(entry, CL_DEVICE_VENDOR_ID) : INTEL;
    return vendor == AMD || vendor == NVIDIA ? 64 : vendor == INTEL ? 8 : 16;
}

static void add_entry(void *platform, void *handle) {
    sf_opencl_entry *entry = &entries[entry_count];
    char device_name[256] = "", platform_name[256] = "";
    *entry = (sf_opencl_entry){platform, handle, .index = entry_count++};
    sf_cl.clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof platform_name - 1, platform_name,
                            NULL);
    sf_cl.clGetDeviceInfo(handle, CL_DEVICE_NAME, sizeof device_name - 1, device_name, NULL);
    sf_cl.clGetDeviceInfo(handle, CL_DEVICE_TYPE, sizeof entry->type, &entry->type, NULL);
    sf_format(entry->name, sizeof entry->name, "%s (%s)", device_name, platform_name);
    sf_make_printable(entry->name);
    if (strstr(platform_name, "CUDA"))
        entry->capability = (int)(10 * number_of(entry, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                                  number_of(entry, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV));
    entry->is_intel_gpu = is_gpu(entry) && number_of(entry, CL_DEVICE_VENDOR_ID) == INTEL;
    entry->divides_exactly =
        number_of(entry, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    entry->units = (int)SF_MAX(number_of(entry, CL_DEVICE_MAX_COMPUTE_UNITS), 1);
    double megahertz = (double)SF_MAX(number_of(entry, CL_DEVICE_MAX_CLOCK_FREQUENCY), LEAST_MHZ);
    entry->flops = 2e6 * megahertz * entry->units * lanes_of(entry);
}

static bool mentions(const sf_opencl_entry *entry, unsigned what, const char *words) {
    char text[16 << 10] = "";
    sf_cl.clGetDeviceInfo(entry->handle, what, sizeof text - 1, text, NULL);
    return strstr(text, words);
}

/* Why a device cannot be used, or NULL. The last three are what the embedded profile may lack. */
static const char *obstacle(const sf_opencl_entry *entry, bool has_binary) {
    enum { ARITHMETIC = CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN };
    if (!number_of(entry, CL_DEVICE_AVAILABLE))
        return "its driver reports it as not available";
    if (has_binary)
        return NULL;
    if (!number_of(entry, CL_DEVICE_COMPILER_AVAILABLE))
        return "its runtime has no compiler, so it needs --binary (see 'sfumo compile --emit')";
    if (!mentions(entry, CL_DEVICE_OPENCL_C_VERSION, "OpenCL C") || /* 1.0 has no such query */
        mentions(entry, CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 1.0") ||
        mentions(entry, CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 1.1"))
        return "its compiler is older than OpenCL C 1.2";
    if (!number_of(entry, CL_DEVICE_ENDIAN_LITTLE))
        return "it is big-endian";
    if ((number_of(entry, CL_DEVICE_SINGLE_FP_CONFIG) & ARITHMETIC) != ARITHMETIC)
        return "its floats lack rounding to nearest, or infinities and NaNs";
    if (number_of(entry, CL_DEVICE_MAX_PARAMETER_SIZE) < SF_ARGUMENT_BYTES)
        return "its kernels take less than 1024 bytes of arguments";
    if (mentions(entry, CL_DEVICE_PROFILE, "EMBEDDED") &&
        !mentions(entry, CL_DEVICE_EXTENSIONS, "cles_khr_int64"))
        return "it has no 64-bit integers";
    return NULL;
}

/* Some loaders split $OCL_ICD_FILENAMES in place, which would leave child processes only its first
 * driver. */
static bool list_platforms(void **platforms, unsigned *count) {
    char *drivers = getenv("OCL_ICD_FILENAMES");
    size_t length = drivers ? strlen(drivers) : 0;
    bool listed = !sf_cl.clGetPlatformIDs(MAX_PLATFORMS, platforms, count);
    for (size_t i = 0; i < length; i++)
        if (!drivers[i])
            drivers[i] = ':';
    return listed;
}

static void discover(void) {
    /* First the process itself, where Oclgrind and tracers put their functions. */
    static const char *const files[] = {"", SF_OPENCL_FILE, "libOpenCL.so", NULL};
    static const char *const names[] = {CL_FUNCTIONS(SF_FUNCTION_NAME) NULL};
    void *platforms[MAX_PLATFORMS], *handles[MAX_DEVICES];
    unsigned platform_count = 0, count = 0;
    if (discoverer) /* the parent was forked in here */
        return;
    discoverer = sf_process_id();
    loaded = sf_load_library(files, names, &sf_cl);
    if (!loaded || !list_platforms(platforms, &platform_count))
        return;
    for (unsigned p = 0; p < SF_MIN(platform_count, MAX_PLATFORMS); p++)
        if (!sf_cl.clGetDeviceIDs(platforms[p], UINT32_MAX, MAX_DEVICES, handles, &count))
            for (unsigned d = 0; d < count && entry_count < MAX_DEVICES; d++)
                add_entry(platforms[p], handles[d]);
}

/* Why there is no device at all, or NULL. */
static const char *absence(void) {
    static sf_once once = SF_ONCE_INITIALIZER;
    sf_call_once(&once, discover);
    if (sf_process_id() !=
        discoverer) /* a child lacks the drivers' threads, and would wait for them */
        return "OpenCL was started before this process was forked";
    if (!loaded)
        return "the OpenCL loader (" SF_OPENCL_FILE ") is not installed";
    return entry_count ? NULL : "no OpenCL driver with a device is installed";
}

static bool matches(const sf_opencl_entry *entry, const char *selector) {
    const char *rest = selector;
    int64_t index;
    if (sf_scan_integer(&rest, &index) && !*rest && index < MAX_DEVICES) /* 4090 is a name */
        return index == entry->index;
    if (!strcmp(selector, "gpu"))
        return is_gpu(entry);
    if (!strcmp(selector, "cpu"))
        return entry->type & CL_DEVICE_TYPE_CPU;
    if (!strcmp(selector, "accelerator"))
        return entry->type & CL_DEVICE_TYPE_ACCELERATOR;
    return strcasestr(entry->name, selector);
}

/* The first usable match, as two drivers may offer one GPU; else the first match, or NULL. */
static const sf_opencl_entry *best_match(const char *selector, bool has_binary) {
    const sf_opencl_entry *first = NULL;
    for (const sf_opencl_entry *entry = entries; entry < entries + entry_count; entry++) {
        if (!matches(entry, selector))
            continue;
        if (!obstacle(entry, has_binary))
            return entry;
        first = first ? first : entry;
    }
    return first;
}

sfumo_status sf_find_opencl(const char *selector, bool has_binary, sf_opencl_entry *found) {
    if (absence())
        return SF_FAIL(SFUMO_DEVICE_ERROR, "%s", absence());
    const sf_opencl_entry *entry = best_match(selector ? selector : "gpu", has_binary);
    if (!entry && !selector)
        entry = best_match("", has_binary); /* which is part of every name */
    if (!entry)
        return SF_FAIL(SFUMO_DEVICE_ERROR, "no such device (see 'sfumo devices')");
    *found = *entry;
    const char *why = obstacle(found, has_binary);
    return why ? SF_FAIL(SFUMO_DEVICE_ERROR, "%s", why) : SFUMO_OK;
}

void sf_list_opencl(void (*visit)(void *user, const sfumo_device_info *info), void *user) {
    if (absence()) {
        visit(user, &(sfumo_device_info){"opencl", "OpenCL", absence()});
        return;
    }
    for (int index = 0; index < entry_count; index++) {
        char id[32];
        sf_format(id, sizeof id, "opencl:%d", index);
        visit(user,
              &(sfumo_device_info){id, entries[index].name, obstacle(&entries[index], false)});
    }
}

void sf_survey_opencl(sf_gpu_offer *offer, void *user) {
    for (int index = 0; !absence() && index < entry_count; index++) {
        char id[32];
        sf_format(id, sizeof id, "opencl:%d", index);
        if (is_gpu(&entries[index]) && !obstacle(&entries[index], false))
            offer(user, id, entries[index].flops);
    }
}
