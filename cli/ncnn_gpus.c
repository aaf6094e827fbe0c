/* The devices that the ncnn-vulkan tools' numbers stand for. */
#include <stdlib.h>
#include <string.h>

#include "ncnn_flags.h"

enum { CPU = -1, MAX_GPUS = 16 };

typedef struct gpus {
    struct gpu {
        char id[32], name[256];
    } list[MAX_GPUS];
    int count;
} gpus;

typedef struct survey {
    gpus vulkan, cuda;
} survey;

static void note_gpu(void *user, const sfumo_device_info *info) {
    survey *found = user;
    const char *id = info->id;
    gpus *kind = sf_scan_word(&id, "vulkan:")                       ? &found->vulkan
                 : sf_scan_word(&id, "cuda:") && !info->unavailable ? &found->cuda
                                                                    : NULL;
    if (!kind || kind->count == MAX_GPUS)
        return;
    struct gpu *gpu = &kind->list[kind->count++];
    sf_format(gpu->id, sizeof gpu->id, "%s", info->id);
    sf_format(gpu->name, sizeof gpu->name, "%s", info->name);
}

/* The tools count as Vulkan does. A card that CUDA also has is faster there. The two list cards of
 * one name in the order of their slots. */
static const char *device_for(const survey *found, int64_t number) {
    const gpus *counted = found->vulkan.count ? &found->vulkan : &found->cuda;
    if (number < 0 || number >= counted->count)
        return NULL;
    const struct gpu *gpu = &counted->list[number];
    int namesakes = 0;
    for (int i = 0; i < number; i++)
        namesakes += !strcmp(counted->list[i].name, gpu->name);
    for (int i = 0; i < found->cuda.count; i++)
        if (!strcmp(found->cuda.list[i].name, gpu->name) && !namesakes--)
            return found->cuda.list[i].id;
    return gpu->id;
}

static sfumo_status list_devices_for(const char *numbers, sf_text *names) {
    survey found = {0};
    if (strcmp(numbers, "-1") != 0)
        sfumo_list_devices(note_gpu, &found);
    const char *at = numbers;
    do {
        int64_t number;
        if (!sf_scan_integer(&at, &number) || !strchr(",", *at))
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "-g takes numbers such as 0,1, not '%s'", numbers);
        const char *name = number == CPU ? "cpu" : device_for(&found, number);
        if (!name) /* Upscayl knows the first two words */
            return SF_FAIL(SFUMO_DEVICE_ERROR,
                           "Invalid GPU %lld: see 'sfumo devices', or leave out -g",
                           (long long)number);
        sf_append(names, "%s%s", names->length ? "," : "", name);
    } while (sf_scan_word(&at, ","));
    return names->failed ? SF_OUT_OF_MEMORY() : SFUMO_OK;
}

sfumo_status say_ncnn_devices(translation *out, const char *numbers) {
    sf_text names = {0};
    sfumo_status status = list_devices_for(numbers, &names);
    if (!status)
        say(out, "--device=%s", names.data);
    free(names.data);
    return status;
}
