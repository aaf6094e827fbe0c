/* Many threads on one device and on several. `make test-threads` runs this under ThreadSanitizer.
 */
#include "support.h"

enum { THREADS = 8, ROUNDS = 12 };

/* The first two share one compiled kernel, and differ only in their taps. */
static const char *pipelines[] = {"blur --size 5 --sigma 1", "blur --size 5 --sigma 3",
                                  "box --size 2x1 | resize --scale 0.5 | slice --index ::-1",
                                  "corners --ratio 1", NULL /* a network */};
enum { JOBS = SF_COUNT(pipelines), NETWORK = JOBS - 1 };

static struct job {
    sfumo_graph *graph;
    sfumo_tensor input, expected;
} jobs[JOBS];

typedef struct worker {
    const char *name;     /* if set, the worker opens that device for itself */
    sfumo_device *device; /* NULL is the library's shared one */
    sfumo_plan **plans;   /* for each job, shared by the workers; or NULL */
    int first;
    sfumo_tensor results[ROUNDS];
    char error[SF_ERROR_SIZE];
} worker;

static sfumo_status run_round(worker *self, int round) {
    int index = (self->first + round) % JOBS;
    const struct job *job = &jobs[index];
    if (self->plans && round % 2)
        return sf_run_to_new(self->plans[index], &job->input, NULL, &self->results[round]);
    sfumo_plan *plan;
    SF_TRY(sfumo_plan_create(self->device, job->graph, &job->input, &plan));
    sfumo_status status = sf_run_to_new(plan, &job->input, NULL, &self->results[round]);
    sfumo_plan_free(plan);
    return status;
}

static void *work(void *argument) {
    worker *self = argument;
    sfumo_device_options options = {.threads = 2, .precision = SFUMO_FP32};
    sfumo_status status =
        self->name ? sfumo_device_open(self->name, &options, &self->device) : SFUMO_OK;
    for (int round = 0; round < ROUNDS && !status; round++)
        status = run_round(self, round);
    if (status)
        sf_format(self->error, sizeof self->error, "%s", sfumo_error());
    if (self->name)
        sfumo_device_close(self->device);
    return NULL;
}

/* cmocka's checks work only on the main thread. */
static void run_and_check(worker workers[THREADS]) {
    sf_thread threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i].first = i;
        assert_true(sf_thread_start(&threads[i], work, &workers[i]));
    }
    for (int i = 0; i < THREADS; i++)
        sf_thread_join(threads[i]);
    for (int i = 0; i < THREADS; i++) {
        assert_string_equal(workers[i].error, "");
        for (int round = 0; round < ROUNDS; round++) {
            int index = (i + round) % JOBS;
            assert_close(&workers[i].results[round], &jobs[index].expected, index == NETWORK,
                         pipelines[index]);
            free(workers[i].results[round].data);
        }
    }
}

static void one_device(void **state) {
    sfumo_device *device =
        open_device(*state, (sfumo_device_options){.threads = 4, .precision = SFUMO_FP32});
    sfumo_plan *plans[JOBS];
    for (int i = 0; i < JOBS; i++)
        assert_ok(sfumo_plan_create(device, jobs[i].graph, &jobs[i].input, &plans[i]));
    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++)
        workers[i] = (worker){.device = device, .plans = plans};
    run_and_check(workers);
    assert_true(device->counts.launches >= THREADS * ROUNDS);
    sfumo_device_close(device);
    for (int i = 0; i < JOBS; i++)
        sfumo_plan_free(plans[i]);
}

static void several_devices(void **state) {
    (void)state;
    worker workers[THREADS] = {0}; /* the first two race to open the shared device */
    for (int i = 2; i < THREADS; i++)
        workers[i].name = test_devices()->ids[i % test_devices()->count];
    run_and_check(workers);
}

int main(void) {
    char network[PATH_MAX + 64];
    sf_format(network, sizeof network, "upscale --model '%s' --tile 14", random_model());
    pipelines[NETWORK] = network;
    sfumo_device *reference = open_device("reference", (sfumo_device_options){0});
    for (int i = 0; i < JOBS; i++) {
        jobs[i].graph = graph_of(pipelines[i]);
        jobs[i].input = i == NETWORK ? new_picture(SFUMO_U8, 25, 12, 3)
                                     : new_picture(SFUMO_U8, 500 + 40 * i, 400, 1);
        fill_randomly(&jobs[i].input, (uint64_t)i);
        jobs[i].expected = run_on(reference, pipelines[i], &jobs[i].input);
    }
    sfumo_device_close(reference);
    const struct CMUnitTest on_each[] = {cmocka_unit_test(one_device)},
                            on_all[] = {cmocka_unit_test(several_devices)};
    int failures = run_on_each_device(CPUS | GPUS, on_each, SF_COUNT(on_each));
    return failures + cmocka_run_group_tests(on_all, NULL, NULL) != 0;
}
