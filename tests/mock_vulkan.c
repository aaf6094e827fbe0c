/* A Vulkan loader that wraps the real one, and makes its first device play others.
 *
 * MOCK_LOADER   the path of the real one
 * MOCK_DEVICES  such as "1 0x8086;2 0x1002": each one's VkPhysicalDeviceType and vendor
 * MOCK_BUDGET   the bytes that each heap has free
 * MOCK_WIDEST   the most work-groups across a launch
 * MOCK_LOSE     the number of the submission that reports a lost device
 * MOCK_DROP     that of one that ends well, but does nothing
 * MOCK_MISUSE   if set, launches are deeper than any device allows
 * MOCK_LOG      a file for each launch's work-groups, each submission and each allocation */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#define EXPORT __attribute__((visibility("default")))
#define REAL(name) ((PFN_vk##name)find(instance, "vk" #name))

/* A role is in the low bits of a device's handle. */
#define ROLE(device) ((uintptr_t)(device) % 8)
#define ACTOR(device) ((VkPhysicalDevice)((char *)(device)-ROLE(device)))

static PFN_vkGetInstanceProcAddr find;
static VkInstance instance;

static long setting(const char *name) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 0) : 0;
}

static void note(const char *what, unsigned long across, unsigned long down) {
    const char *path = getenv("MOCK_LOG");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (log) {
        fprintf(log, "%s %lu %lu\n", what, across, down);
        fclose(log);
    }
}

/* The description of a role, or NULL. */
static const char *part_of(uintptr_t role) {
    const char *at = getenv("MOCK_DEVICES");
    for (; at && role; role--)
        at = strchr(at, ';') ? strchr(at, ';') + 1 : NULL;
    return at;
}

static VkResult EnumeratePhysicalDevices(VkInstance from, uint32_t *count, VkPhysicalDevice *list) {
    VkResult result = REAL(EnumeratePhysicalDevices)(from, count, list);
    for (*count = 1; part_of(*count); ++*count)
        list[*count] = (VkPhysicalDevice)((char *)*list + *count);
    return result;
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *has) {
    REAL(GetPhysicalDeviceProperties)(ACTOR(device), has);
    const char *part = part_of(ROLE(device));
    char *rest;
    if (part) {
        has->deviceType = (VkPhysicalDeviceType)strtol(part, &rest, 0);
        has->vendorID = (uint32_t)strtol(rest, NULL, 0);
    }
    if (setting("MOCK_WIDEST"))
        *has->limits.maxComputeWorkGroupCount = (uint32_t)setting("MOCK_WIDEST");
}

static void GetPhysicalDeviceMemoryProperties2(VkPhysicalDevice device,
                                               VkPhysicalDeviceMemoryProperties2 *has) {
    REAL(GetPhysicalDeviceMemoryProperties2)(ACTOR(device), has);
    VkPhysicalDeviceMemoryBudgetPropertiesEXT *budget = has->pNext;
    for (unsigned i = 0; budget && setting("MOCK_BUDGET") && i < VK_MAX_MEMORY_HEAPS; i++)
        budget->heapBudget[i] = budget->heapUsage[i] + (VkDeviceSize)setting("MOCK_BUDGET");
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *given,
                            VkFence fence) {
    static long number;
    VkSubmitInfo info = *given;
    note("submit", 0, 0);
    if (++number == setting("MOCK_LOSE"))
        return VK_ERROR_DEVICE_LOST;
    info.commandBufferCount *= number != setting("MOCK_DROP");
    return REAL(QueueSubmit)(queue, count, &info, fence);
}

static void CmdDispatch(VkCommandBuffer buffer, uint32_t across, uint32_t down, uint32_t deep) {
    note("launch", across, down);
    REAL(CmdDispatch)(buffer, across, down, setting("MOCK_MISUSE") ? UINT32_MAX : deep);
}

static VkResult AllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info,
                               const VkAllocationCallbacks *callbacks, VkDeviceMemory *memory) {
    note("allocate", info->allocationSize, 0);
    return REAL(AllocateMemory)(device, info, callbacks, memory);
}

/* The other calls on a physical device have at most three more arguments, each a pointer. */
#define PASSED_ON(X)                          \
    X(EnumerateDeviceExtensionProperties)     \
    X(GetPhysicalDeviceProperties2)           \
    X(GetPhysicalDeviceFeatures2)             \
    X(GetPhysicalDeviceQueueFamilyProperties) \
    X(GetPhysicalDeviceCooperativeMatrixPropertiesKHR) X(CreateDevice)
typedef VkResult physical_call(VkPhysicalDevice device, void *a, void *b, void *c);
#define PASS_ON(name)                                                                 \
    static VkResult name(VkPhysicalDevice device, void *a, void *b, void *c) {        \
        return ((physical_call *)find(instance, "vk" #name))(ACTOR(device), a, b, c); \
    }
PASSED_ON(PASS_ON)

EXPORT VkResult vkCreateInstance(const VkInstanceCreateInfo *info,
                                 const VkAllocationCallbacks *callbacks, VkInstance *made);
EXPORT PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance from, const char *name);

VkResult vkCreateInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *callbacks,
                          VkInstance *made) {
    *(void **)&find = dlsym(dlopen(getenv("MOCK_LOADER"), RTLD_NOW), "vkGetInstanceProcAddr");
    VkResult result = REAL(CreateInstance)(info, callbacks, made);
    instance = *made;
    return result;
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance from, const char *name) {
#define OFFER(own)                \
    if (!strcmp(name, "vk" #own)) \
        return (PFN_vkVoidFunction)(own);
    PASSED_ON(OFFER)
    OFFER(EnumeratePhysicalDevices)
    OFFER(GetPhysicalDeviceProperties)
    OFFER(GetPhysicalDeviceMemoryProperties2)
    OFFER(QueueSubmit)
    OFFER(CmdDispatch)
    OFFER(AllocateMemory)
    return find(from, name);
}
