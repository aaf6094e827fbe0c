/* The kernels of every case compile with NVRTC, which needs no GPU: a driver that can only compile
 * stands in for CUDA's. Exits with 77 where NVRTC is not installed.
 *
 * Given a major version, it takes that NVRTC, and compiles one kernel of each kind. */
#include "cases.h"
#include "gpu/cuda/cuda.h"
#include "support.h"

enum { SKIPPED = 77, TURING = 75, HOPPER = 90, UNKNOWN_GPU = 990, ANY_DRIVER = 99000 };

static sf_cuda_target target;
static int driver_version = ANY_DRIVER;

/* Whether this is the first kernel of its files and of the start of its name. */
static bool is_new_kind(const sf_gpu *gpu, const sf_gpu_kernel *kernel) {
    size_t start = strcspn(kernel->name, "_");
    for (const sf_gpu_kernel *other = gpu->kernels; other; other = other->next)
        if (other->sources == kernel->sources && !strncmp(other->name, kernel->name, start))
            return false;
    return true;
}

static sfumo_status compile(sf_gpu *gpu, const char *source, sf_gpu_kernel *kernel,
                            sf_bytes *binary) {
    if (driver_version != ANY_DRIVER && !is_new_kind(gpu, kernel))
        return SFUMO_OK;
    SF_TRY(sf_nvrtc_compile(&target, source, binary));
    assert_memory_equal(binary->data, "\177ELF", 4);
    return SFUMO_OK;
}

static sfumo_status allocate(sf_gpu *gpu, sfumo_memory memory, int64_t size, void **data) {
    (void)gpu, (void)memory;
    return (*data = malloc((size_t)size)) ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

static void release(sf_gpu *gpu, sfumo_memory memory, void *data) {
    (void)gpu, (void)memory;
    free(data);
}

static sfumo_status copy(sf_gpu *gpu, sf_gpu_rows from, sf_gpu_rows to, int64_t row_bytes,
                         int64_t rows) {
    (void)gpu;
    assert_int_equal(rows, 1);
    memcpy((char *)to.data + to.offset, (char *)from.data + from.offset, (size_t)row_bytes);
    return SFUMO_OK;
}

static void close_nothing(sf_gpu *gpu) {
    (void)gpu;
}

static void unload_nothing(sf_gpu *gpu, sf_gpu_kernel *kernel) {
    (void)gpu, (void)kernel;
}

static sfumo_status await_nothing(sf_gpu *gpu, int slot) {
    (void)gpu, (void)slot;
    return SFUMO_OK;
}

static sfumo_status finish_nothing(sf_gpu *gpu) {
    return await_nothing(gpu, 0);
}

static void compile_cases(int architecture, sfumo_precision precision, const char *containing) {
    static const sf_gpu_driver driver = {.close = close_nothing,
                                         .compile = compile,
                                         .unload = unload_nothing,
                                         .allocate = allocate,
                                         .release = release,
                                         .copy = copy,
                                         .signal = await_nothing,
                                         .await = await_nothing,
                                         .finish = finish_nothing};
    assert_ok(sf_nvrtc_target(architecture, false, driver_version, &target));
    target.ptx = false; /* an older NVRTC then builds for the newest GPU that it knows */
    sf_gpu *gpu =
        sf_gpu_create(sizeof *gpu, &driver, &(sfumo_device_options){.precision = precision});
    assert_non_null(gpu);
    gpu->max_threads = 1024;
    gpu->multiprocessors = 1; /* so that small maps get the kernels of large ones */
    gpu->max_shared_bytes = 48 << 10;
    gpu->ptx = target.architecture;
    gpu->has_tensor_cores = true;
    gpu->has_warpgroups = target.has_warpgroups;
    gpu->max_dynamic_bytes = architecture == HOPPER ? 227 << 10 : 64 << 10;
    gpu->device.free_bytes = 1 << 30;
    gpu->device.fallback = open_device("cpu", (sfumo_device_options){0}); /* for f64 */
    assert_ok(sf_gpu_start(gpu));
    for (const test_case *test = test_cases; test->pipeline; test++) {
        if (!strstr(test->pipeline, containing))
            continue;
        char *pipeline = spell_out(test, 0);
        sfumo_graph *graph = graph_of(pipeline);
        sfumo_tensor shape = sfumo_picture(NULL, test->type, 100, 100, test->channels, 0);
        sfumo_plan *plan;
        assert_ok(sfumo_plan_create(&gpu->device, graph, &shape, &plan));
        sfumo_plan_free(plan);
        sfumo_graph_free(graph);
        free(pipeline);
    }
    assert_true(gpu->device.counts.compiled > 4);
    sfumo_device_close(&gpu->device);
}

static void all_kernels_compile_for_hopper(void **state) {
    (void)state;
    compile_cases(HOPPER, SFUMO_FP16, "");
    compile_cases(HOPPER, SFUMO_FP32, "{model");
}

static void networks_compile_for_turing(void **state) {
    (void)state;
    compile_cases(TURING, SFUMO_FP16, "{model");
}

/* As cuDriverGetVersion() counts. */
static int version_of_target(void) {
    const char *text = target.description;
    int64_t major = 0, minor = 0;
    assert_true(sf_scan_word(&text, "NVRTC ") && sf_scan_integer(&text, &major) &&
                sf_scan_word(&text, ".") && sf_scan_integer(&text, &minor));
    return (int)(1000 * major + 10 * minor);
}

static void the_compiler_is_never_too_new_for_the_driver(void **state) {
    (void)state;
    assert_ok(sf_nvrtc_target(TURING, false, ANY_DRIVER, &target));
    int newest = version_of_target(), family = newest / 1000 * 1000;
    assert_ok(sf_nvrtc_target(TURING, false, family, &target));
    assert_int_equal(version_of_target(), newest);
    assert_ok(sf_nvrtc_target(UNKNOWN_GPU, false, newest, &target));
    assert_true(target.ptx);

    /* These succeed only where an older one is installed as well. */
    if (!sf_nvrtc_target(TURING, false, family - 10, &target))
        assert_true(version_of_target() < family);
    if (!sf_nvrtc_target(TURING, true, newest - 10, &target))
        assert_true(version_of_target() < newest);
    assert_fails(sf_nvrtc_target(TURING, false, 10020, &target), SFUMO_DEVICE_ERROR,
                 "too new for a driver of CUDA 10.2");
}

int main(int count, char **words) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_compiler_is_never_too_new_for_the_driver),
        cmocka_unit_test(all_kernels_compile_for_hopper),
        cmocka_unit_test(networks_compile_for_turing)};
    int64_t major = 0;
    if (count > 1 && sf_scan_integer(&(const char *){words[1]}, &major))
        driver_version = (int)(1000 * major + 990);
    if (sf_nvrtc_target(TURING, false, driver_version, &target)) {
        puts(sfumo_error());
        return SKIPPED;
    }
    puts(target.description);
    if (major && version_of_target() / 1000 != major)
        return 1;
    setenv("SFUMO_CACHE_DIR", "/dev/null", true); /* so that every kernel is compiled */
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
