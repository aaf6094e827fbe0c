/* Specialising kernels: once in a process, and once on a machine if the cache is kept. */
#include <stdlib.h>
#include <string.h>

#include "gpu/cache.h"
#include "gpu/gpu.h"

void sf_define(sf_recipe *recipe, const char *name, int value) {
    sf_append(&recipe->definitions, "#define %s %d\n", name, value);
}

static void write_file(sf_text *text, const char *name) {
    sf_append(text, "#line 1 \"%s\"\n%s", name, sf_kernel_source(name));
}

#define NAMED(name) \
    { #name, name }
#define TYPE(name) \
    { #name, SFUMO_##name }
#define BORDER(name) \
    { #name, SFUMO_BORDER_##name }
#define GPU(name) \
    { #name, SF_GPU_##name }

/* The host's constants that kernels test. */
static const struct {
    const char *name;
    int value;
} names[] = {
    TYPE(U8),         TYPE(U16),         TYPE(S16),         TYPE(F32),         TYPE(F64),
    TYPE(F16),        TYPE(S32),         TYPE(BOOL),        BORDER(REFLECT),   BORDER(REPLICATE),
    BORDER(WRAP),     BORDER(CONSTANT),  GPU(FLOATS),       GPU(BOX),          GPU(UNSIGNED),
    GPU(SIGNED),      GPU(DENSE_PASS),   GPU(COLUMN_PASS),  GPU(ROW_PASS),     NAMED(SF_LOAD),
    NAMED(SF_STORE),  NAMED(SF_POOL),    NAMED(SF_MEAN),    NAMED(SF_FORMULA), NAMED(SF_JOIN),
    NAMED(SF_GATHER), NAMED(SF_LARGEST), NAMED(SF_AVERAGE), NAMED(SF_WEIGHTED)};

static void write_common_source(sf_text *text) {
    static const char *const common[] = {"arithmetic.h", "arguments.h", "prelude.h"};
    for (int i = 0; i < SF_COUNT(names); i++)
        sf_append(text, "#define %s %d\n", names[i].name, names[i].value);
    for (int i = 0; i < SF_COUNT(common); i++)
        write_file(text, common[i]);
}

/* A kernel's key in the cache is the device's identity, and then the source, which this returns. */
static const char *write_key(const sf_gpu *gpu, const sf_gpu_kernel *kernel, sf_text *key) {
    sf_append(key, "%s\n", gpu->identity);
    size_t source = key->length;
    sf_append(key, "%s", kernel->definitions);
    if (gpu->driver->shaders) {
        sf_append(key, "%llx", (unsigned long long)gpu->driver->shaders->digest(kernel));
    } else {
        write_common_source(key);
        for (const char *const *file = kernel->sources; *file; file++)
            write_file(key, *file);
    }
    return key->failed ? NULL : key->data + source;
}

static void unload(sf_gpu *gpu, sf_gpu_kernel *kernel) {
    gpu->driver->unload(gpu, kernel);
    kernel->module = kernel->function = NULL;
}

static bool load_from_disk(sf_gpu *gpu, sf_gpu_kernel *kernel, const char *key) {
    sf_bytes binary = {0};
    if (!sf_cache_read(key, &binary))
        return false;
    bool is_loaded = !gpu->driver->load(gpu, &binary, kernel);
    free(binary.data);
    if (!is_loaded)
        unload(gpu, kernel);
    gpu->device.counts.loaded_from_disk += is_loaded;
    return is_loaded;
}

/* Loads the kernel's binary, or compiles it if there is none. */
static sfumo_status compile(sf_gpu *gpu, sf_gpu_kernel *kernel, const char *key,
                            const char *source) {
    sf_bytes *binary = &kernel->binary;
    sfumo_status status = binary->data ? gpu->driver->load(gpu, binary, kernel)
                                       : gpu->driver->compile(gpu, source, kernel, binary);
    gpu->device.counts.compiled++;
    if (!status && binary->size)
        sf_cache_write(key, binary, SF_CACHE_BYTES);
    return status ? SF_BLAME(status, "cannot build %s", kernel->name) : SFUMO_OK;
}

static void drop_binary(sf_gpu_kernel *kernel) {
    free(kernel->binary.data);
    kernel->binary = (sf_bytes){0};
}

static sfumo_status start_build(sf_gpu *gpu, sf_gpu_kernel *kernel) {
    sf_text key = {0};
    const char *source = write_key(gpu, kernel, &key);
    sfumo_status status = source ? SFUMO_OK : SF_OUT_OF_MEMORY();
    if (source && !load_from_disk(gpu, kernel, key.data)) {
        kernel->is_deferred = gpu->driver->translate;
        status = kernel->is_deferred ? SFUMO_OK : compile(gpu, kernel, key.data, source);
    }
    drop_binary(kernel);
    free(key.data);
    return status;
}

/* A failure leaves no binary, so finish_build() meets it again, on the thread that reports it. */
static void translate(void *context, int64_t index, int worker) {
    (void)worker;
    const sf_gpu *gpu = context;
    sf_gpu_kernel *kernel = gpu->kernels;
    while (!kernel->is_deferred || index--)
        kernel = kernel->next;
    sf_text key = {0};
    const char *source = write_key(gpu, kernel, &key);
    if (source)
        gpu->driver->translate(gpu, source, kernel);
    free(key.data);
}

static sfumo_status finish_build(sf_gpu *gpu, sf_gpu_kernel *kernel) {
    sf_text key = {0};
    const char *source = write_key(gpu, kernel, &key);
    sfumo_status status = source ? compile(gpu, kernel, key.data, source) : SF_OUT_OF_MEMORY();
    drop_binary(kernel);
    free(key.data);
    return status;
}

static void free_kernel(sf_gpu *gpu, sf_gpu_kernel *kernel) {
    gpu->driver->unload(gpu, kernel);
    free(kernel->binary.data);
    free(kernel->definitions);
    free(kernel);
}

sfumo_status sf_finish_builds(sf_gpu *gpu, sfumo_status status) {
    int count = 0;
    for (const sf_gpu_kernel *kernel = gpu->kernels; kernel; kernel = kernel->next)
        count += kernel->is_deferred;
    sf_thread_pool_run(gpu->pool, status ? 0 : count, translate, gpu);
    for (sf_gpu_kernel **at = &gpu->kernels, *kernel; (kernel = *at);) {
        if (kernel->is_deferred && (status || (status = finish_build(gpu, kernel)))) {
            *at = kernel->next;
            free_kernel(gpu, kernel);
        } else {
            kernel->is_deferred = false;
            at = &kernel->next;
        }
    }
    return status;
}

/* Its registers may leave a kernel fewer threads than its device allows. */
static sfumo_status check_threads(sf_gpu *gpu, const sf_gpu_kernel *kernel) {
    if (!kernel->max_threads || kernel->threads <= kernel->max_threads)
        return SFUMO_OK;
    if (kernel->max_threads >= SF_MIN_THREADS)
        gpu->max_threads = SF_MIN(gpu->max_threads, kernel->max_threads);
    return SF_FAIL(SFUMO_DEVICE_ERROR, "%s needs work-groups of %d, and the driver allows it %d",
                   kernel->name, kernel->threads, kernel->max_threads);
}

sfumo_status sf_build(sf_gpu *gpu, sf_recipe *recipe, const sf_gpu_kernel **built) {
    sf_append(&recipe->definitions, "#define NAME %s\n", recipe->name);
    sf_define(recipe, "THREADS", recipe->threads);
    sf_define(recipe, "BATCHED", recipe->is_batched);
    sf_define(recipe, "PTX", gpu->ptx);
    sf_define(recipe, "ROUNDS_EXACTLY", gpu->ptx || gpu->divides_exactly);
    char *definitions = recipe->definitions.data;
    bool failed = recipe->definitions.failed;
    sf_gpu_kernel *kernel = failed ? NULL : gpu->kernels;
    while (kernel &&
           (kernel->sources != recipe->sources || strcmp(kernel->definitions, definitions) != 0))
        kernel = kernel->next;
    if (kernel || failed || !(kernel = malloc(sizeof *kernel))) {
        free(definitions);
        return (*built = kernel) ? SFUMO_OK : SF_OUT_OF_MEMORY();
    }
    *kernel =
        (sf_gpu_kernel){gpu->kernels,
                        definitions,
                        recipe->sources,
                        .threads = recipe->threads,
                        .dynamic_bytes = recipe->dynamic_bytes,
                        .starts_early = recipe->starts_early,
                        .is_batched = recipe->is_batched,
                        .argument_bytes = recipe->argument_bytes ? recipe->argument_bytes
                                                                 : (int)sizeof(sf_arguments),
                        .buffer_count = recipe->has_ports ? SF_KERNEL_PORTS : SF_KERNEL_BUFFERS};
    memcpy(kernel->name, recipe->name, sizeof kernel->name);

    sfumo_status status = start_build(gpu, kernel);
    if (status || (status = check_threads(gpu, kernel)))
        free_kernel(gpu, kernel);
    else
        *built = gpu->kernels = kernel;
    return status;
}

void sf_free_kernels(sf_gpu *gpu) {
    for (sf_gpu_kernel *kernel; (kernel = gpu->kernels);) {
        gpu->kernels = kernel->next;
        free_kernel(gpu, kernel);
    }
}
