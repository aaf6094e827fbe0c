#include "gpu/vulkan/api.h"

#include "gpu/library.h"

enum { MAX_DEVICES = 32 };

sf_vulkan_api sf_vk;

static int64_t starter;
static bool has_loader;
static VkResult outcome = VK_ERROR_INCOMPATIBLE_DRIVER;
static VkPhysicalDevice found[MAX_DEVICES];
static uint32_t found_count;

sfumo_status sf_check_vulkan(VkResult result, const char *call) {
    if (result >= VK_SUCCESS)
        return SFUMO_OK;
    const bool lacks_memory = result == VK_ERROR_OUT_OF_HOST_MEMORY ||
                              result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
                              result == VK_ERROR_TOO_MANY_OBJECTS;
    return SF_FAIL(lacks_memory ? SFUMO_NO_MEMORY : SFUMO_DEVICE_ERROR, "%s (error %d from %s)",
                   lacks_memory ? "out of memory" : "the driver failed", (int)result, call);
}

static void start(void) {
    static const char *const loaders[] = {SF_VULKAN_FILE, NULL};
    static const char *const names[] = {"vkGetInstanceProcAddr", "vkCreateInstance", NULL};
    static const VkApplicationInfo application = {VK_TYPE(APPLICATION_INFO), .pEngineName = "sfumo",
                                                  .apiVersion = VK_API_VERSION_1_3};
    static const VkInstanceCreateInfo info = {VK_TYPE(INSTANCE_CREATE_INFO),
                                              .pApplicationInfo = &application};
    struct {
        PFN_vkGetInstanceProcAddr find;
        PFN_vkCreateInstance create;
    } loader;
    static VkInstance instance;
    if (starter) /* the parent was forked in here */
        return;
    starter = sf_process_id();
    has_loader = sf_load_library(loaders, names, &loader);
    if (!has_loader || (outcome = loader.create(&info, NULL, &instance)))
        return;
#define FIND(name) sf_vk.name = (PFN_vk##name)loader.find(instance, "vk" #name);
    VULKAN_FUNCTIONS(FIND)
    uint32_t count = MAX_DEVICES;
    if (sf_vk.WaitSemaphores && sf_vk.EnumeratePhysicalDevices(instance, &count, found) >= 0)
        found_count = count;
}

sfumo_status sf_find_vulkan_devices(const VkPhysicalDevice **devices, int *count) {
    static sf_once once = SF_ONCE_INITIALIZER;
    sf_call_once(&once, start);
    if (sf_process_id() != starter)
        return SF_FAIL(SFUMO_DEVICE_ERROR, "Vulkan was started before this process was forked");
    if (!has_loader)
        return SF_FAIL(SFUMO_DEVICE_ERROR, "Vulkan's loader (" SF_VULKAN_FILE ") is not installed");
    SF_TRY(outcome == VK_ERROR_INCOMPATIBLE_DRIVER ? SFUMO_OK
                                                   : sf_check_vulkan(outcome, "vkCreateInstance"));
    *devices = found;
    *count = (int)found_count;
    return *count ? SFUMO_OK : SF_FAIL(SFUMO_DEVICE_ERROR, "no Vulkan driver finds a device");
}
