/* Listing and choosing Vulkan devices, and learning what each can do. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/vulkan/device.h"
#include "gpu/vulkan/vulkan.h"

enum { NVIDIA = 0x10de, INTEL = 0x8086, MAX_LISTED = 64, LEAST_SHARED_BYTES = 32 << 10 };

/* Vulkan reports no clock, and only some vendors report their cores. */
#define USUAL_HERTZ 1.5e9
#define LEAST_DISCRETE_FLOPS 1.5e12
#define MOST_INTEGRATED_FLOPS 1.4e12
#define LEAST_INTEGRATED_FLOPS 4e11
#define SOFTWARE_FLOPS 1e10

typedef struct facts {
    VkPhysicalDeviceFeatures2 can;
    VkPhysicalDeviceVulkan11Features can_1_1;
    VkPhysicalDeviceVulkan12Features can_1_2;
    VkPhysicalDeviceVulkan13Features can_1_3;
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices;
    VkPhysicalDeviceVulkan11Properties has_1_1;
    VkPhysicalDeviceVulkan12Properties has_1_2;
    VkPhysicalDeviceVulkan13Properties has_1_3;
    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia;
    VkPhysicalDeviceShaderCoreProperties2AMD amd;
} facts;

static void chain(void *head, void *link, VkStructureType type) {
    *(VkBaseOutStructure *)link = (VkBaseOutStructure){type, ((VkBaseOutStructure *)head)->pNext};
    ((VkBaseOutStructure *)head)->pNext = link;
}

static sfumo_status gather_facts(sf_vulkan *self, facts *facts) {
    VkPhysicalDeviceProperties2 has = {VK_TYPE(PHYSICAL_DEVICE_PROPERTIES_2)};
    void *can = &facts->can;
    facts->can.sType = VK_TYPE(PHYSICAL_DEVICE_FEATURES_2);
    chain(can, &facts->can_1_1, VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_1_FEATURES));
    chain(can, &facts->can_1_2, VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES));
    chain(&has, &facts->has_1_1, VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES));
    chain(&has, &facts->has_1_2, VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES));
    if (self->properties.apiVersion >= VK_API_VERSION_1_3) {
        chain(can, &facts->can_1_3, VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES));
        chain(&has, &facts->has_1_3, VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES));
    }
    uint32_t count = 0;
    SF_TRY(VK_CALL(EnumerateDeviceExtensionProperties, self->physical, NULL, &count, NULL));
    VkExtensionProperties *list = calloc(count + 1, sizeof *list);
    if (!list)
        return SF_OUT_OF_MEMORY();
    sf_vk.EnumerateDeviceExtensionProperties(self->physical, NULL, &count, list);
    for (uint32_t i = 0; i < count; i++) {
        const char *name = list[i].extensionName;
        self->has_budget |= !strcmp(name, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
        if (!strcmp(name, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME))
            chain(can, &facts->matrices, VK_TYPE(PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR));
        if (!strcmp(name, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME))
            chain(&has, &facts->nvidia, VK_TYPE(PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV));
        if (!strcmp(name, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME))
            chain(&has, &facts->amd, VK_TYPE(PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD));
    }
    free(list);
    sf_vk.GetPhysicalDeviceFeatures2(self->physical, can);
    sf_vk.GetPhysicalDeviceProperties2(self->physical, &has);
    return SFUMO_OK;
}

/* What a device lacks of that which every shader needs, or NULL. */
static const char *missing_feature(const facts *facts) {
    return !facts->can.features.shaderInt64                        ? "shaderInt64"
           : !facts->can_1_1.storageBuffer16BitAccess              ? "storageBuffer16BitAccess"
           : !facts->can_1_2.storageBuffer8BitAccess               ? "storageBuffer8BitAccess"
           : !facts->can_1_2.bufferDeviceAddress                   ? "bufferDeviceAddress"
           : !facts->can_1_2.scalarBlockLayout                     ? "scalarBlockLayout"
           : !facts->has_1_2.shaderSignedZeroInfNanPreserveFloat32 ? "infinities and NaNs"
                                                                   : NULL;
}

/* One without graphics leaves the desktop's queue free. */
static sfumo_status choose_family(sf_vulkan *self) {
    VkQueueFamilyProperties families[MAX_LISTED];
    uint32_t count = MAX_LISTED;
    sf_vk.GetPhysicalDeviceQueueFamilyProperties(self->physical, &count, families);
    self->family = count;
    for (uint32_t i = count; i--;)
        if (families[i].queueFlags & VK_QUEUE_COMPUTE_BIT &&
            (self->family == count || !(families[i].queueFlags & VK_QUEUE_GRAPHICS_BIT)))
            self->family = i;
    if (self->family == count)
        return SF_FAIL(SFUMO_DEVICE_ERROR, "it has no queue that computes");
    self->has_timestamps = families[self->family].timestampValidBits;
    return SFUMO_OK;
}

static bool is_usable(const VkCooperativeMatrixPropertiesKHR *shape) {
    const uint32_t sides[] = {shape->MSize, shape->NSize, shape->KSize};
    for (int i = 0; i < SF_COUNT(sides); i++)
        if (sides[i] != 8 && sides[i] != 16)
            return false;
    return shape->scope == VK_SCOPE_SUBGROUP_KHR && shape->AType == VK_COMPONENT_TYPE_FLOAT16_KHR &&
           shape->BType == shape->AType && shape->CType == VK_COMPONENT_TYPE_FLOAT32_KHR &&
           shape->ResultType == shape->CType;
}

/* Takes the largest shape. Subgroups have 32 threads where the device lets them. */
static void choose_matrices(sf_vulkan *self, const facts *facts) {
    VkCooperativeMatrixPropertiesKHR shapes[4 * MAX_LISTED];
    uint32_t count = SF_COUNT(shapes);
    for (uint32_t i = 0; i < count; i++)
        shapes[i] = (VkCooperativeMatrixPropertiesKHR){VK_TYPE(COOPERATIVE_MATRIX_PROPERTIES_KHR)};
    if (!facts->matrices.cooperativeMatrix || !facts->can_1_2.vulkanMemoryModel ||
        !facts->can_1_3.computeFullSubgroups || !facts->can_1_3.subgroupSizeControl ||
        !(facts->has_1_3.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) ||
        sf_vk.GetPhysicalDeviceCooperativeMatrixPropertiesKHR(self->physical, &count, shapes) < 0)
        return;
    const int subgroup =
        (int)sf_clamp(32, facts->has_1_3.minSubgroupSize, facts->has_1_3.maxSubgroupSize);
    sf_matrices *best = &self->gpu.matrices;
    for (const VkCooperativeMatrixPropertiesKHR *shape = shapes; shape < shapes + count; shape++) {
        const sf_matrices next = {(int)shape->MSize, (int)shape->NSize, (int)shape->KSize,
                                  subgroup};
        if (is_usable(shape) && next.m * next.n * next.k > best->m * best->n * best->k)
            *best = next;
    }
}

/* AMD's own drivers emulate them before RDNA 3, and Intel's are reported to be slow before Xe2.
 * Each of those generations shows in another property. */
static bool gains_by_matrices(const sf_vulkan *self, const facts *facts) {
    const VkDriverId driver = facts->has_1_2.driverID;
    if (driver == VK_DRIVER_ID_AMD_PROPRIETARY || driver == VK_DRIVER_ID_AMD_OPEN_SOURCE)
        return facts->has_1_3.integerDotProduct4x8BitPackedMixedSignednessAccelerated;
    return self->properties.vendorID != INTEL || facts->has_1_3.minSubgroupSize >= 16;
}

/* $SFUMO_VULKAN_MATH names the path. Software gains nothing from f16, and compiles it slowly. */
static sfumo_status choose_arithmetic(sf_vulkan *self, const facts *facts) {
    const char *asked = getenv("SFUMO_VULKAN_MATH");
    if ((!asked || !*asked) && self->gpu.is_software)
        asked = "fp32";
    const bool is_free = !asked || !*asked;
    self->gpu.has_packed_halves = facts->can_1_2.shaderFloat16 &&
                                  facts->has_1_2.shaderRoundingModeRTEFloat16 &&
                                  facts->has_1_2.shaderRoundingModeRTEFloat32 &&
                                  facts->has_1_2.shaderSignedZeroInfNanPreserveFloat16 &&
                                  (is_free || strcmp(asked, "fp32") != 0);
    if (self->gpu.has_packed_halves &&
        (is_free ? gains_by_matrices(self, facts) : !strcmp(asked, "matrix")))
        choose_matrices(self, facts);
    const char *chosen = self->gpu.matrices.m          ? "matrix"
                         : self->gpu.has_packed_halves ? "fp16"
                                                       : "fp32";
    if (is_free || !strcmp(asked, chosen))
        return SFUMO_OK;
    return SF_FAIL(SFUMO_DEVICE_ERROR,
                   "SFUMO_VULKAN_MATH must be matrix, fp16 or fp32, and one that the device has");
}

static double estimate_flops(const sf_vulkan *self, const facts *facts) {
    const double known =
        2 * USUAL_HERTZ * 64 * (facts->nvidia.shaderSMCount + facts->amd.activeComputeUnitCount);
    switch (self->properties.deviceType) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return fmax(known, LEAST_DISCRETE_FLOPS);
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU:
    case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU:
        return fmin(fmax(known, LEAST_INTEGRATED_FLOPS), MOST_INTEGRATED_FLOPS);
    default: return SOFTWARE_FLOPS;
    }
}

static sfumo_status identify(sf_vulkan *self, const VkPhysicalDevice *devices, int index) {
    sf_gpu *gpu = &self->gpu;
    const VkPhysicalDeviceProperties *properties = &self->properties;
    const VkPhysicalDeviceLimits *limits = &properties->limits;
    sf_vk.GetPhysicalDeviceProperties(self->physical = devices[index], &self->properties);
    sf_format(gpu->device.id, sizeof gpu->device.id, "vulkan:%d", index);
    sf_format(gpu->device.name, sizeof gpu->device.name, "%s", properties->deviceName);
    sf_make_printable(gpu->device.name);
    if (properties->apiVersion < VK_API_VERSION_1_2)
        return SF_FAIL(SFUMO_DEVICE_ERROR, "its driver is older than Vulkan 1.2");
    facts facts = {0};
    SF_TRY(gather_facts(self, &facts));
    if (missing_feature(&facts))
        return SF_FAIL(SFUMO_DEVICE_ERROR, "it lacks %s", missing_feature(&facts));
    if (limits->maxComputeSharedMemorySize < LEAST_SHARED_BYTES)
        return SF_FAIL(SFUMO_DEVICE_ERROR, "its work-groups share less than %d KiB of memory",
                       LEAST_SHARED_BYTES >> 10);
    SF_TRY(choose_family(self));
    gpu->flops = estimate_flops(self, &facts);
    gpu->is_software = gpu->flops == SOFTWARE_FLOPS;
    gpu->multiprocessors = (int)(facts.nvidia.shaderSMCount + facts.amd.activeComputeUnitCount);
    gpu->max_threads =
        (int)SF_MIN(limits->maxComputeWorkGroupInvocations, *limits->maxComputeWorkGroupSize);
    gpu->max_blocks_across = (int)SF_MIN(*limits->maxComputeWorkGroupCount, INT32_MAX);
    gpu->max_shared_bytes = (int)SF_MIN(limits->maxComputeSharedMemorySize, INT32_MAX);
    gpu->has_few_registers = !gpu->multiprocessors && properties->vendorID != NVIDIA;
    SF_TRY(choose_arithmetic(self, &facts));
    self->rounds_all_alike =
        facts.has_1_2.roundingModeIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
    self->largest_block = (int64_t)SF_MIN(facts.has_1_1.maxMemoryAllocationSize, INT64_MAX / 2);
    if (facts.has_1_3.maxBufferSize && facts.has_1_3.maxBufferSize < (uint64_t)self->largest_block)
        self->largest_block = (int64_t)facts.has_1_3.maxBufferSize;
    sf_format(
        gpu->identity, sizeof gpu->identity, "%s, Vulkan driver %u, %llx", gpu->device.name,
        (unsigned)properties->driverVersion,
        (unsigned long long)sf_hash(SF_HASH_SEED, properties->pipelineCacheUUID, VK_UUID_SIZE));
    return SFUMO_OK;
}

sfumo_status sf_identify_vulkan(sf_vulkan *self, const char *selector) {
    const VkPhysicalDevice *devices;
    int64_t index = 0;
    int count;
    if (selector && (!sf_scan_integer(&selector, &index) || *selector))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "Vulkan devices are chosen by number, as in vulkan:0");
    SF_TRY(sf_find_vulkan_devices(&devices, &count));
    if (index < 0 || index >= count)
        return SF_FAIL(SFUMO_DEVICE_ERROR, "no such device: the last is vulkan:%d", count - 1);
    double best = 0;
    for (int i = 0; !selector && count > 1 && i < count; i++) {
        sf_vulkan probe = {0};
        if (!identify(&probe, devices, i) && probe.gpu.flops > best) {
            best = probe.gpu.flops;
            index = i;
        }
    }
    return identify(self, devices, (int)index);
}

void sf_list_vulkan(void (*visit)(void *user, const sfumo_device_info *info), void *user) {
    const VkPhysicalDevice *devices;
    int count;
    char why[SF_ERROR_SIZE];
    if (sf_find_vulkan_devices(&devices, &count)) {
        sf_format(why, sizeof why, "%s", sfumo_error());
        visit(user, &(sfumo_device_info){"vulkan", "Vulkan", why});
        return;
    }
    for (int index = 0; index < count; index++) {
        sf_vulkan probe = {0};
        bool works = !identify(&probe, devices, index);
        sf_format(why, sizeof why, "%s", sfumo_error());
        visit(user,
              &(sfumo_device_info){probe.gpu.device.id, probe.gpu.device.name, works ? NULL : why});
    }
}

/* Networks run in f16 where they can, and estimate_flops() gives the least that a GPU may have. */
static double network_flops(const sf_vulkan *self) {
    const bool is_discrete = self->gpu.flops >= LEAST_DISCRETE_FLOPS;
    return self->gpu.flops * (is_discrete && self->gpu.matrices.m ? 8 : 2);
}

void sf_survey_vulkan(sf_gpu_offer *offer, void *user, bool takes_nvidia) {
    const VkPhysicalDevice *devices;
    int count;
    if (sf_find_vulkan_devices(&devices, &count))
        return;
    for (int index = 0; index < count; index++) {
        sf_vulkan probe = {0};
        if (!identify(&probe, devices, index) && !probe.gpu.is_software &&
            (takes_nvidia || probe.properties.vendorID != NVIDIA))
            offer(user, probe.gpu.device.id, network_flops(&probe));
    }
}
