/* What a build without Vulkan has in its place. */
#include "gpu/vulkan/vulkan.h"

#define ABSENCE "this sfumo was built without Vulkan (SFUMO_VULKAN=OFF)"

sfumo_status sf_open_vulkan(const char *selector, const sfumo_device_options *options,
                            sfumo_device **device) {
    (void)selector, (void)options, (void)device;
    return SF_FAIL(SFUMO_DEVICE_ERROR, ABSENCE);
}

void sf_list_vulkan(void (*visit)(void *user, const sfumo_device_info *info), void *user) {
    visit(user, &(sfumo_device_info){"vulkan", "Vulkan", ABSENCE});
}

void sf_survey_vulkan(sf_gpu_offer *offer, void *user, bool takes_nvidia) {
    (void)offer, (void)user, (void)takes_nvidia;
}
