/* Inside another program: being unloaded, and its memory. */
#include <dirent.h>
#include <dlfcn.h>
#include <sys/resource.h>
#include <unistd.h>

#include "plan/plan.h"
#include "support.h"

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
    setenv("SFUMO_DEVICE", "cpu", 1);
    return cmocka_run_group_tests(once, NULL, NULL) != 0;
}
