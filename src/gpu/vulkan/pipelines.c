/* Making a kernel's pipeline from its shader and its definitions. Its binary is the data of a
 * pipeline cache that holds nothing else. */
#include <stdlib.h>
#include <string.h>

#include "gpu/vulkan/device.h"
#include "gpu/vulkan/shaders.h"

enum { MAX_CONSTANTS = 1024 };

/* Of SPIR-V. */
enum { HEADER = 5, OP_NAME = 5, OP_EXECUTION_MODE = 16, OP_FUNCTION = 54, OP_DECORATE = 71 };
enum { SPEC_ID = 1, ROUNDING_MODE_RTE = 4462 };

/* Shaders reach memory by addresses, so all of them bind just their arguments. */
sfumo_status sf_start_pipelines(sf_vulkan *self) {
    const VkDescriptorType type = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC;
    const VkDescriptorSetLayoutBinding binding = {0, type, 1, VK_SHADER_STAGE_COMPUTE_BIT};
    const VkDescriptorSetLayoutCreateInfo bindings = {VK_TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO),
                                                      .bindingCount = 1, .pBindings = &binding};
    SF_TRY(VK_CALL(CreateDescriptorSetLayout, self->device, &bindings, NULL, &self->set_layout));
    const VkPipelineLayoutCreateInfo layout = {VK_TYPE(PIPELINE_LAYOUT_CREATE_INFO),
                                               .setLayoutCount = 1,
                                               .pSetLayouts = &self->set_layout};
    SF_TRY(VK_CALL(CreatePipelineLayout, self->device, &layout, NULL, &self->layout));
    const VkDescriptorPoolCreateInfo pool = {VK_TYPE(DESCRIPTOR_POOL_CREATE_INFO), .maxSets = 1,
                                             .poolSizeCount = 1,
                                             .pPoolSizes = &(VkDescriptorPoolSize){type, 1}};
    SF_TRY(VK_CALL(CreateDescriptorPool, self->device, &pool, NULL, &self->sets));
    const VkDescriptorSetAllocateInfo set = {VK_TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), NULL,
                                             self->sets, 1, &self->set_layout};
    SF_TRY(VK_CALL(AllocateDescriptorSets, self->device, &set, &self->set));
    const VkDescriptorBufferInfo buffer = {self->arguments->buffer, 0, SF_ARGUMENT_STRIDE};
    const VkWriteDescriptorSet write = {VK_TYPE(WRITE_DESCRIPTOR_SET), .dstSet = self->set,
                                        .descriptorCount = 1, .descriptorType = type,
                                        .pBufferInfo = &buffer};
    sf_vk.UpdateDescriptorSets(self->device, 1, &write, 0, NULL);
    return SFUMO_OK;
}

static const sf_shader *find_shader(const char *file, bool is_half) {
    const size_t length = strcspn(file, ".");
    for (const sf_shader *shader = sf_shaders; shader->name; shader++)
        if (!strncmp(shader->name, file, length) && !shader->name[length] &&
            shader->is_half == is_half)
            return shader;
    return NULL;
}

/* The one that is named as the kernel's last file, or NULL. */
static const sf_shader *shader_of(const sf_gpu_kernel *kernel) {
    const char *const *last = kernel->sources;
    while (last[1])
        last++;
    return find_shader(*last, strstr(kernel->definitions, "#define HALF 1\n"));
}

uint64_t sf_digest_shader(const sf_gpu_kernel *kernel) {
    const sf_shader *shader = shader_of(kernel);
    return shader ? sf_hash_long(SF_HASH_SEED, shader->words, shader->size) : 0;
}

typedef struct constants {
    VkSpecializationMapEntry entries[MAX_CONSTANTS];
    uint32_t values[MAX_CONSTANTS], count;
} constants;

/* Gives the numbers that `name` is defined as to the constants from `id` on. */
static void add_definition(constants *given, const char *definitions, const char *name,
                           uint32_t id) {
    char start[80];
    const int length = sf_format(start, sizeof start, "#define %s ", name);
    const char *at = strstr(definitions, start);
    int64_t value;
    for (at = at ? at + length : ""; given->count < MAX_CONSTANTS && sf_scan_integer(&at, &value);
         sf_scan_word(&at, " ")) {
        given->entries[given->count] =
            (VkSpecializationMapEntry){id++, given->count * sizeof(uint32_t), sizeof(uint32_t)};
        given->values[given->count++] = (uint32_t)value;
    }
}

/* In SPIR-V all names come before the decorations, and those before the functions. */
static void specialise(const sf_shader *shader, const char *definitions, constants *given) {
    const uint32_t *first = shader->words + HEADER;
    for (const uint32_t *at = first; (*at & 0xffff) != OP_FUNCTION; at += *at >> 16) {
        if ((*at & 0xffff) != OP_DECORATE || at[2] != SPEC_ID)
            continue;
        const uint32_t *name = first;
        while (name < at && ((*name & 0xffff) != OP_NAME || name[1] != at[1]))
            name += *name >> 16;
        /* Only the size of a work-group has no name. */
        add_definition(given, definitions, name < at ? (const char *)(name + 2) : "THREADS", at[3]);
    }
}

/* Rounding f32 to nearest slows NVIDIA's division, so only a device that must is asked for it. */
static sfumo_status create_module(const sf_vulkan *self, const sf_shader *shader,
                                  VkShaderModule *module) {
    uint32_t *words = malloc(shader->size), *end = words;
    if (!words)
        return SF_OUT_OF_MEMORY();
    for (size_t i = 0, length; i < shader->size / sizeof *words; i += length) {
        const uint32_t *at = shader->words + i;
        length = i ? *at >> 16 : HEADER;
        if (!self->rounds_all_alike && (*at & 0xffff) == OP_EXECUTION_MODE &&
            at[2] == ROUNDING_MODE_RTE && at[3] == 32)
            continue;
        memcpy(end, at, length * sizeof *words);
        end += length;
    }
    const VkShaderModuleCreateInfo code = {VK_TYPE(SHADER_MODULE_CREATE_INFO),
                                           .codeSize = (size_t)(end - words) * sizeof *words,
                                           .pCode = words};
    sfumo_status status = VK_CALL(CreateShaderModule, self->device, &code, NULL, module);
    free(words);
    return status;
}

static sfumo_status create_pipeline(const sf_vulkan *self, VkPipelineCache cache,
                                    sf_gpu_kernel *kernel) {
    const sf_shader *shader = shader_of(kernel);
    if (!shader)
        return SF_FAIL(SFUMO_DEVICE_ERROR, "it has no shader");
    constants given = {.count = 0};
    specialise(shader, kernel->definitions, &given);
    const VkSpecializationInfo specialisation = {given.count, given.entries,
                                                 given.count * sizeof(uint32_t), given.values};
    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroups = {
        VK_TYPE(PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO),
        .requiredSubgroupSize = (uint32_t)self->gpu.matrices.subgroup};
    VkComputePipelineCreateInfo info = {
        VK_TYPE(COMPUTE_PIPELINE_CREATE_INFO), .layout = self->layout,
        .stage = {VK_TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .pName = "main", .pSpecializationInfo = &specialisation}};
    if (shader->has_matrices) {
        info.stage.pNext = &subgroups;
        info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    }
    SF_TRY(create_module(self, shader, &info.stage.module));
    VkPipeline pipeline = VK_NULL_HANDLE;
    sfumo_status status =
        VK_CALL(CreateComputePipelines, self->device, cache, 1, &info, NULL, &pipeline);
    sf_vk.DestroyShaderModule(self->device, info.stage.module, NULL);
    kernel->function = pipeline;
    return status;
}

/* Starts from the binary `known`, and puts any that is `made` there. */
static sfumo_status build(const sf_vulkan *self, sf_gpu_kernel *kernel, sf_bytes known,
                          sf_bytes *made) {
    const VkPipelineCacheCreateInfo info = {VK_TYPE(PIPELINE_CACHE_CREATE_INFO),
                                            .initialDataSize = known.size,
                                            .pInitialData = known.data};
    VkPipelineCache cache;
    SF_TRY(VK_CALL(CreatePipelineCache, self->device, &info, NULL, &cache));
    sfumo_status status = create_pipeline(self, cache, kernel);
    size_t size = 0;
    if (!status && made && !sf_vk.GetPipelineCacheData(self->device, cache, &size, NULL) && size &&
        (made->data = malloc(size)))
        made->size = sf_vk.GetPipelineCacheData(self->device, cache, &size, made->data) ? 0 : size;
    sf_vk.DestroyPipelineCache(self->device, cache, NULL);
    return status;
}

sfumo_status sf_vulkan_translate(const sf_gpu *gpu, const char *source, sf_gpu_kernel *kernel) {
    (void)source;
    return build((const sf_vulkan *)gpu, kernel, (sf_bytes){0}, &kernel->binary);
}

sfumo_status sf_vulkan_compile(sf_gpu *gpu, const char *source, sf_gpu_kernel *kernel,
                               sf_bytes *binary) {
    (void)source;
    return kernel->function ? SFUMO_OK : build((sf_vulkan *)gpu, kernel, (sf_bytes){0}, binary);
}

sfumo_status sf_vulkan_load(sf_gpu *gpu, const sf_bytes *binary, sf_gpu_kernel *kernel) {
    return kernel->function ? SFUMO_OK : build((sf_vulkan *)gpu, kernel, *binary, NULL);
}

void sf_vulkan_unload(sf_gpu *gpu, sf_gpu_kernel *kernel) {
    sf_vk.DestroyPipeline(((sf_vulkan *)gpu)->device, kernel->function, NULL);
}
