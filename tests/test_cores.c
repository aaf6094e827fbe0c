/* Counting cores and memory, and the thread pool. */
#include <sched.h>
#include <unistd.h>

#include "base/stealing.h"
#include "base/thread_pool.h"
#include "os/limits.h"
#include "support.h"

static const char *put(const char *folder, const char *name, const char *text) {
    static char path[PATH_MAX];
    sf_format(path, sizeof path, "%s/%s", scratch_folder(), folder);
    assert_ok(sf_make_folders(path));
    sf_format(path, sizeof path, "%s/%s/%s", scratch_folder(), folder, name);
    FILE *file = fopen(path, "we");
    assert_true(file && fputs(text, file) >= 0 && !fclose(file));
    return path;
}

static void the_tightest_cgroup_counts(void **state) {
    (void)state;
    const char *root = scratch_folder();
    put("jobs", "cpu.max", "250000 100000\n");
    put("jobs/one", "cpu.max", "max 100000\n");
    put("cpu,cpuacct/docker", "cpu.cfs_quota_us", "50000\n");
    put("cpu,cpuacct/docker", "cpu.cfs_period_us", "100000\n");
    put("cpu,cpuacct", "cpu.cfs_quota_us", "-1\n");
    put("cpu,cpuacct", "cpu.cfs_period_us", "100000\n");
    assert_int_equal(sf_cgroup_cores(put("proc", "cgroup", "0::/jobs/one\n"), root), 3);
    assert_int_equal(
        sf_cgroup_cores(put("proc", "cgroup", "5:memory:/jobs\n4:cpu,cpuacct:/docker\n"), root), 1);
    assert_int_equal(sf_cgroup_cores(put("proc", "cgroup", "4:cpu,cpuacct:/\n0::/other\n"), root),
                     INT_MAX);
    put("", "cpu.max", "400000 100000\n"); /* as seen from inside a container */
    assert_int_equal(sf_cgroup_cores(put("proc", "cgroup", "0::/\n"), root), 4);
}

static void a_cgroup_has_its_limit_less_what_it_cannot_give_back(void **state) {
    (void)state;
    const char *root = scratch_folder();
    put("pod", "memory.max", "1000\n");
    put("pod", "memory.current", "900\n");
    put("pod", "memory.stat", "anon 600\nfile 300\ninactive_file 200\nactive_file 50\n");
    put("pod/job", "memory.max", "max\n");
    put("pod/job", "memory.swap.max", "30\n");
    put("pod/job", "memory.swap.current", "10\n");
    const char *membership = put("proc", "cgroup", "0::/pod/job\n");
    assert_int_equal(sf_cgroup_memory(membership, root, 0), 350);
    assert_int_equal(sf_cgroup_memory(membership, root, 5), 355);
    assert_int_equal(sf_cgroup_memory(membership, root, 5000), 370);

    put("memory/box", "memory.limit_in_bytes", "1000\n");
    put("memory/box", "memory.usage_in_bytes", "700\n");
    put("memory/box", "memory.memsw.limit_in_bytes", "1500\n");
    put("memory/box", "memory.memsw.usage_in_bytes", "800\n");
    put("memory/box", "memory.stat", "inactive_file 1\ntotal_inactive_file 100\n");
    put("memory", "memory.limit_in_bytes", "9223372036854771712\n");
    membership = put("proc", "cgroup", "4:memory:/box\n");
    assert_int_equal(sf_cgroup_memory(membership, root, 0), 400);
    assert_int_equal(sf_cgroup_memory(membership, root, 5000), 800);
    assert_int_equal(sf_cgroup_memory(put("proc", "cgroup", "4:memory:/\n"), root, 0), INT64_MAX);
}

static void affinity_limits_the_threads(void **state) {
    (void)state;
    cpu_set_t before, one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(
        sched_getaffinity(0, sizeof before, &before) | sched_setaffinity(0, sizeof one, &one), 0);
    sfumo_device *device = open_device("cpu", (sfumo_device_options){0});
    sched_setaffinity(0, sizeof before, &before);
    assert_int_equal(device->options.threads, 1);
    sfumo_device_close(device);
}

enum { THREADS = 7, TASKS = 50 };

typedef struct tally {
    int runs[TASKS];
    atomic_int busy[THREADS], clashes;
} tally;

static void count_run(void *context, int64_t index, int worker) {
    tally *tally = context;
    tally->clashes += tally->busy[worker]++;
    tally->runs[index]++;
    sched_yield();
    tally->busy[worker]--;
}

static void each_task_runs_once(void **state) {
    (void)state;
    sf_thread_pool *pool = sf_thread_pool_create(THREADS);
    for (int round = 0; round < 500; round++) {
        tally tally = {0};
        sf_thread_pool_run(pool, round % TASKS, count_run, &tally);
        for (int i = 0; i < TASKS; i++)
            assert_int_equal(tally.runs[i], i < round % TASKS);
        assert_int_equal(tally.clashes, 0);
        if (round % 20 == 0)
            usleep(2000); /* the helpers fall asleep */
    }
    sf_thread_pool_free(pool);
}

/* Workers ask in a random order, in which some are much slower than others. */
static void each_step_is_taken_once(void **state) {
    (void)state;
    sf_steps each[THREADS];
    for (uint64_t round = 0, seed = 0; round < 2000; round++) {
        const sf_schedule schedule = {each, 1 + (int)(round % THREADS), (uint32_t)(round % 4)};
        int taken[TASKS] = {0}, steps = (int)(sf_random(&seed) % TASKS);
        sf_deal_steps(&schedule, (uint32_t)steps);
        for (unsigned working = (1u << schedule.workers) - 1; working;) {
            int worker = __builtin_ctzll(sf_random(&seed) | 1u << (schedule.workers - 1));
            int64_t step = working >> worker & 1 ? sf_take_step(&schedule, worker) : -1;
            if (step < 0)
                working &= ~(1u << worker);
            else
                taken[step]++;
        }
        for (int i = 0; i < TASKS; i++)
            assert_int_equal(taken[i], i < steps);
    }
}

static void idle_workers_take_over_from_the_far_end(void **state) {
    (void)state;
    sf_steps each[3];
    const sf_schedule schedule = {each, SF_COUNT(each)};
    sf_deal_steps(&schedule, 15);
    assert_int_equal(sf_take_step(&schedule, 1), 5);
    static const int expected[] = {0, 1, 2, 3, 4, 10, 11, 12, 13, 14, 8, 9, 7, 6, -1};
    for (int i = 0; i < SF_COUNT(expected); i++)
        assert_int_equal(sf_take_step(&schedule, 0), expected[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_cgroup_counts),
        cmocka_unit_test(a_cgroup_has_its_limit_less_what_it_cannot_give_back),
        cmocka_unit_test(affinity_limits_the_threads),
        cmocka_unit_test(each_task_runs_once),
        cmocka_unit_test(each_step_is_taken_once),
        cmocka_unit_test(idle_workers_take_over_from_the_far_end)};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
