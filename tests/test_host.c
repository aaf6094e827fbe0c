/* Inside another program: being unloaded, its floating-point mode, and its memory. */
#include <dirent.h>
#include <dlfcn.h>
#include <fenv.h>
#include <sys/resource.h>
#include <unistd.h>

#include "plan/plan.h"
#include "support.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#define MIB (INT64_C(1) << 20)

/* ---- dlclose ---- */

static int count_threads(void) {
    DIR *folder = opendir("/proc/self/task");
    assert_non_null(folder);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

/* The kernel lists a thread for a moment after it has been joined. */
static void assert_threads(int count) {
    for (int tries = 0; tries < 5000 && count_threads() != count; tries++)
        usleep(1000);
    assert_int_equal(count_threads(), count);
}

static void unloading_leaves_no_thread(void **state) {
    (void)state;
    static const char *const plugins[] = {PLUGIN_SHARED, PLUGIN_STATIC};
    static sfumo_device *left_open[SF_COUNT(plugins)];
    int threads = count_threads();
    for (int round = 0; round < 20; round++) {
        void *plugin = dlopen(plugins[round % 2], RTLD_NOW);
        assert_non_null(plugin);
        sfumo_status (*blur)(sfumo_device **);
        *(void **)&blur = dlsym(plugin, "blur_in_plugin");
        bool leaves_open = round < SF_COUNT(plugins);
        assert_int_equal(blur(leaves_open ? &left_open[round] : NULL), SFUMO_OK);
        assert_true(!leaves_open || count_threads() == threads + 7);
        assert_int_equal(dlclose(plugin), 0);
        assert_null(dlopen(plugins[round % 2], RTLD_NOW | RTLD_NOLOAD));
        assert_threads(threads);
    }
}

/* ---- The floating-point mode ---- */

enum { UPWARD, DOWNWARD, TOWARD_ZERO, FLUSHING, TRAPPING, MODES };

static uint64_t read_mode(void) {
#if defined(__x86_64__)
    uint64_t control = _mm_getcsr() & ~_MM_EXCEPT_MASK;
#else
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
#endif
    return control << 32 | (uint64_t)(fegetround() | fegetexcept());
}

static uint64_t set_mode(int mode) {
    static const int roundings[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    fesetenv(FE_DFL_ENV);
    if (mode == TRAPPING)
        feenableexcept(FE_ALL_EXCEPT); /* which most Arm cores cannot do */
    else if (mode != FLUSHING)
        fesetround(roundings[mode]);
    else
#if defined(__x86_64__)
        _mm_setcsr(_mm_getcsr() | 0x8040);
#else
        __asm__ volatile("msr fpcr, %0" : : "r"(UINT64_C(1) << 24));
#endif
    return read_mode();
}

/* The second has denormals, and the third overflows. */
static const char *const pipelines[] = {
    "blur --sigma 1.3 | resize --scale 0.7 | convert --type u8 --scale 0.37",
    "convert --scale 1e-42 | sepfilter --kx '0.1 0.7 0.2' --ky '1/3 1/3 1/3'",
    "convert --scale 1e37 | convert --type u8 --scale 1e-37",
};

static void the_callers_mode_changes_nothing(void **state) {
    sfumo_tensor input = new_picture(SFUMO_F32, 400, 300, 1);
    fill_randomly(&input, 1);
    sfumo_device *reference = open_device("reference", (sfumo_device_options){0});
    for (int i = 0; i < SF_COUNT(pipelines); i++) {
        sfumo_tensor expected = run_on(reference, pipelines[i], &input), got = expected,
                     later = got;
        assert_ok(sf_allocate_host(&got) || sf_allocate_host(&later));
        for (int mode = 0; mode < MODES; mode++) {
            sfumo_device *device;
            uint64_t before = set_mode(mode);
            bool failed =
                sfumo_device_open(*state, &(sfumo_device_options){.threads = 4}, &device) ||
                sfumo_apply(device, &input, &got, pipelines[i]);
            uint64_t after = read_mode();
            fesetenv(FE_DFL_ENV);
            assert_ok(failed || sfumo_apply(device, &input, &later, pipelines[i]));
            assert_int_equal(after, before);
            assert_close(&got, &expected, 0, pipelines[i]);
            assert_close(&later, &expected, 0, pipelines[i]);
            sfumo_device_close(device);
        }
        free(expected.data), free(got.data), free(later.data);
    }
    sfumo_device_close(reference);
    free(input.data);
}

static int note_and_change_mode(void *user, double done) {
    (void)done;
    int *first_seen = user;
    *first_seen = *first_seen < 0 ? fegetround() : *first_seen;
    return fesetround(FE_DOWNWARD);
}

static void a_callback_has_the_callers_mode(void **state) {
    const char *two_steps = "blur --sigma 1 | slice --index ::-1 | blur --sigma 2";
    sfumo_device *device = open_device(*state, (sfumo_device_options){0});
    sfumo_tensor picture = new_picture(SFUMO_F32, 40, 30, 1);
    fill_randomly(&picture, 1);
    sfumo_tensor expected = run_on(device, two_steps, &picture);
    sfumo_graph *graph = graph_of(two_steps);
    sfumo_plan *plan;
    assert_ok(sfumo_plan_create(device, graph, &picture, &plan));
    int seen = -1;
    fesetround(FE_UPWARD);
    sfumo_status status =
        sfumo_plan_run(plan, &picture, &picture,
                       &(sfumo_run_options){.progress = note_and_change_mode, .user = &seen});
    int after = fegetround();
    fesetround(FE_TONEAREST);
    assert_ok(status);
    assert_true(seen == FE_UPWARD && after == FE_DOWNWARD);
    assert_close(&picture, &expected, 0, two_steps);
    sfumo_plan_free(plan), sfumo_graph_free(graph), sfumo_device_close(device);
    free(picture.data), free(expected.data);
}

/* ---- Memory ---- */

static int64_t bytes_in_use(const char *key) {
    sf_bytes file;
    int64_t kilobytes = 0;
    assert_ok(sf_read_file("/proc/self/status", SF_ANY_SIZE, &file));
    const char *at = sf_skip_space(strstr((char *)file.data, key) + strlen(key));
    assert_true(sf_scan_integer(&at, &kilobytes));
    free(file.data);
    return kilobytes * 1024;
}

static void skip_with_sanitizer(void) {
#ifdef __SANITIZE_ADDRESS__
    skip(); /* it holds on to freed memory, and maps terabytes */
#endif
}

static sfumo_tensor large_picture(void) {
    sfumo_tensor picture = new_picture(SFUMO_U8, 10240, 10240, 1);
    memset(picture.data, 7, 100 * MIB);
    return picture;
}

static void large_memory_lasts_as_long_as_its_plan(void **state) {
    (void)state;
    skip_with_sanitizer();
    sfumo_tensor picture = large_picture();
    int64_t before = bytes_in_use("VmRSS:");
    assert_ok(sfumo_apply(NULL, &picture, &picture, "blur --size 3"));
    assert_true(bytes_in_use("VmRSS:") - before < 32 * MIB);

    sfumo_graph *graph = graph_of("blur --size 3");
    sfumo_plan *plan;
    assert_ok(sfumo_plan_create(NULL, graph, &picture, &plan));
    assert_ok(sfumo_plan_run(plan, &picture, &picture, NULL));
    int64_t arenas = plan->device->counts.arenas;
    sfumo_tensor corner = sfumo_picture(picture.data, SFUMO_U8, 9, 9, 1, 0);
    assert_ok(sfumo_apply(NULL, &corner, &corner, "box"));
    assert_ok(sfumo_plan_run(plan, &picture, &picture, NULL));
    assert_int_equal(plan->device->counts.arenas, arenas);
    sfumo_plan_free(plan);
    assert_true(bytes_in_use("VmRSS:") - before < 32 * MIB);
    sfumo_graph_free(graph);
    free(picture.data);
}

static sfumo_status apply_within(int resource, const char *key, const sfumo_tensor *picture,
                                 const char *pipeline) {
    struct rlimit usual;
    assert_int_equal(getrlimit(resource, &usual), 0);
    rlim_t limit = (rlim_t)(bytes_in_use(key) + 60 * MIB);
    assert_int_equal(setrlimit(resource, &(struct rlimit){limit, usual.rlim_max}), 0);
    sfumo_status status = sfumo_apply(NULL, picture, picture, pipeline);
    assert_int_equal(setrlimit(resource, &usual), 0);
    return status;
}

static void a_job_that_cannot_fit_names_the_limit(void **state) {
    (void)state;
    skip_with_sanitizer();
    sfumo_tensor picture = large_picture();
    assert_fails(apply_within(RLIMIT_AS, "VmSize:", &picture, "box"), SFUMO_NO_MEMORY, "ulimit -v");
    assert_fails(apply_within(RLIMIT_DATA, "VmData:", &picture, "box"), SFUMO_NO_MEMORY,
                 "ulimit -d");
    assert_fails(apply_within(RLIMIT_AS, "VmSize:", &picture, "resize --width 9999999 --height 1"),
                 SFUMO_NO_MEMORY, "ulimit -v"); /* for its tables */
    free(picture.data);

    sfumo_device *device = open_device("cpu", (sfumo_device_options){0});
    sfumo_tensor huge = sfumo_picture(NULL, SFUMO_F32, 1 << 22, 1 << 22, 1, 0);
    assert_fails(sfumo_allocate(device, SFUMO_MEMORY_HOST, &huge), SFUMO_NO_MEMORY,
                 "67108864 MiB are needed");
    sfumo_device_close(device);
}

int main(void) {
    const struct CMUnitTest once[] = {cmocka_unit_test(unloading_leaves_no_thread),
                                      cmocka_unit_test(large_memory_lasts_as_long_as_its_plan),
                                      cmocka_unit_test(a_job_that_cannot_fit_names_the_limit)};
    const struct CMUnitTest on_each[] = {cmocka_unit_test(the_callers_mode_changes_nothing),
                                         cmocka_unit_test(a_callback_has_the_callers_mode)};
    setenv("SFUMO_DEVICE", "cpu", 1);
    int failures = cmocka_run_group_tests(once, NULL, NULL);
    return failures + run_on_each_device(CPUS | GPUS, on_each, SF_COUNT(on_each)) != 0;
}
