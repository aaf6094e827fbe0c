/* Each allocation fails in turn, on the host and on the device, through load, plan and run. The
 * result must be an error or the right picture; the sanitized build also sees any leak. */
#include <stdatomic.h>

#include "support.h"

static _Atomic int64_t countdown; /* the allocation that brings it to 0 fails */
static const sf_backend *sound;

static bool fails(void) {
    return countdown > 0 && !--countdown;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's --wrap */
#define WRAP(type, name, failure, parameters, arguments)    \
    type __real_##name parameters;                          \
    type __wrap_##name parameters;                          \
    type __wrap_##name parameters {                         \
        return fails() ? failure : __real_##name arguments; \
    }

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
#ifndef _WIN32
WRAP(int, posix_memalign, 1, (void **made, size_t alignment, size_t size), (made, alignment, size))
#else /* cJSON is linked in, and would fail once for each number of a model */
#include <cJSON.h>

__attribute__((constructor)) static void spare_cjson(void) {
    cJSON_InitHooks(&(cJSON_Hooks){__real_malloc, free});
}
#endif
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

static sfumo_status allocate_or_fail(sfumo_device *device, sfumo_memory memory, int64_t size,
                                     void **data) {
    return fails() ? SF_OUT_OF_MEMORY() : sound->allocate(device, memory, size, data);
}

/* A GPU keeps its kernels from one try to the next, but not its memory. */
static sfumo_status attempt(sfumo_device *gpu, const char *pipeline, const sfumo_tensor *input,
                            sfumo_tensor *result) {
    sfumo_device *cpu = NULL;
    if (gpu)
        sf_release_idle_memory(gpu);
    else
        SF_TRY(sfumo_device_open("cpu", NULL, &cpu));
    sfumo_graph *graph = sfumo_graph_create();
    sfumo_plan *plan = NULL;
    sfumo_add_pipeline(graph, pipeline);
    sfumo_status status = sfumo_plan_create(gpu ? gpu : cpu, graph, input, &plan);
    if (!status)
        status = sf_run_to_new(plan, input, NULL, result);
    sfumo_plan_free(plan);
    sfumo_graph_free(graph);
    sfumo_device_close(cpu);
    return status;
}

static void fail_each(sfumo_device *gpu, const char *pipeline, int channels, int64_t step) {
    sfumo_tensor input = new_picture(SFUMO_U8, 10, 8, channels), expected = {0};
    fill_randomly(&input, 1);
    assert_ok(attempt(gpu, pipeline, &input, &expected));
    int64_t errors = 0;
    for (int64_t nth = 1, left = 0; !left; nth += step) {
        sfumo_tensor result = {0};
        countdown = nth;
        sfumo_status status = attempt(gpu, pipeline, &input, &result);
        left = atomic_exchange(&countdown, 0);
        if (status && (left || status != SFUMO_NO_MEMORY))
            stop("allocation %d of '%s': %s", (int)nth, pipeline, sfumo_error());
        if (!status)
            assert_close(&result, &expected,
                         sf_is_float(result.type) ? 1e-4 : strstr(pipeline, "upscale") != NULL,
                         pipeline);
        errors += status != SFUMO_OK;
        free(result.data);
    }
    assert_true(errors > 10);
    free(input.data), free(expected.data);
}

static void fail_each_everywhere(sfumo_device *gpu) {
    char pipeline[PATH_MAX + 64];
    fail_each(gpu, "blur --sigma 2 | resize --scale 1.5 | filter --kernel '1 2; 3 4' | corners", 3,
              1);
    sf_format(pipeline, sizeof pipeline, "infer --model '%s'", random_graph());
    fail_each(gpu, pipeline, 3, 1);
    if (!gpu) /* it makes thousands, mostly alike */
        fail_each(gpu, "upscale --scale 1.5", 4, 23);
    sf_format(pipeline, sizeof pipeline, "upscale --model '%s' --tile 6 --overlap 2",
              random_model());
    if (!gpu)
        fail_each(gpu, pipeline, 3, 3);
}

static void on_the_cpu(void **state) {
    (void)state;
    fail_each_everywhere(NULL);
}

static void on_a_gpu(void **state) {
    sfumo_device *device = open_device(*state, (sfumo_device_options){0});
    sf_backend faulty = *(sound = device->backend);
    faulty.allocate = allocate_or_fail;
    device->backend = &faulty;
    fail_each_everywhere(device);
    sfumo_device_close(device);
}

int main(void) {
    const struct CMUnitTest on_cpu[] = {cmocka_unit_test(on_the_cpu)},
                            on_gpus[] = {cmocka_unit_test(on_a_gpu)};
    return cmocka_run_group_tests(on_cpu, NULL, NULL) +
               run_on_each_device(GPUS, on_gpus, SF_COUNT(on_gpus)) !=
           0;
}
