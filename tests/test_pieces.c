/* Plans that run in pieces: to fit a device, to be cancelled, and to let other calls in. */
#include "plan/plan.h"
#include "support.h"

#define LONG_PIPELINE "blur --size 401x5 | box"

static sfumo_plan *plan_of(sfumo_device *device, const char *pipeline, const sfumo_tensor *input) {
    sfumo_graph *graph = graph_of(pipeline);
    sfumo_plan *plan;
    assert_ok(sfumo_plan_create(device, graph, input, &plan));
    sfumo_graph_free(graph);
    return plan;
}

static void pictures_are_cut_to_fit(void **state) {
    static const char *const pipelines[] = {"blur --size 5", "blur --size 5 --border wrap"};
    sfumo_device *device = open_device(*state, (sfumo_device_options){.memory = 10000}),
                 *reference = open_device("reference", (sfumo_device_options){0});
    for (int wraps = 0; wraps < 2; wraps++) {
        sfumo_tensor picture = new_picture(SFUMO_U8, 96, 64, 3);
        fill_randomly(&picture, 1);
        sfumo_tensor expected = run_on(reference, pipelines[wraps], &picture);
        sfumo_plan *plan = plan_of(device, pipelines[wraps], &picture);
        assert_int_equal(plan->piece_count, wraps ? 0 : 4);
        assert_ok(sfumo_plan_run(plan, &picture, &picture, NULL));
        assert_true(device->counts.launches >= 4);
        assert_close(&picture, &expected, 0, sfumo_plan_explain(plan));
        free(picture.data), free(expected.data);
        sfumo_plan_free(plan);
    }
    sfumo_device_close(device), sfumo_device_close(reference);
}

static const sf_backend *true_backend;

static sfumo_status allocate_little(sfumo_device *device, sfumo_memory memory, int64_t size,
                                    void **data) {
    return memory == SFUMO_MEMORY_DEVICE && size > 40000
               ? SF_FAIL(SFUMO_NO_MEMORY, "too much at once")
               : true_backend->allocate(device, memory, size, data);
}

static void a_refused_arena_is_cut(void **state) {
    sfumo_device *device = open_device(*state, (sfumo_device_options){0}),
                 *reference = open_device("reference", (sfumo_device_options){0});
    sf_backend small = *(true_backend = device->backend);
    small.allocate = allocate_little;
    device->backend = &small;
    sfumo_tensor picture = new_picture(SFUMO_U8, 96, 256, 3);
    fill_randomly(&picture, 2);
    sfumo_tensor got = run_on(device, "blur --size 5", &picture),
                 expected = run_on(reference, "blur --size 5", &picture);
    assert_close(&got, &expected, 0, "pieces");
    assert_fails(sfumo_apply(device, &picture, &got, "blur --size 5 --border wrap"),
                 SFUMO_NO_MEMORY, "too much at once");
    free(picture.data), free(got.data), free(expected.data);
    device->backend = true_backend;
    sfumo_device_close(device), sfumo_device_close(reference);
}

typedef struct long_run {
    sfumo_device *device;
    sfumo_plan *plan;
    sfumo_tensor input, output;
    int calls, cancels_at;
    double done;
    sf_thread guest;
    atomic_bool guest_is_done;
    sfumo_status guest_status;
} long_run;

static int start_long_run(void **state) {
    long_run *run = calloc(1, sizeof *run);
    run->device = open_device("cpu", (sfumo_device_options){.threads = 1});
    run->input = new_picture(SFUMO_F32, 4000, 3600, 1);
    run->output = new_picture(SFUMO_F32, 4000, 3600, 1);
    for (int64_t i = 0; i < sf_elements(&run->input); i++)
        ((float *)run->input.data)[i] = (float)(i * 7919 % 1021);
    run->plan = plan_of(run->device, LONG_PIPELINE, &run->input);
    *state = run;
    return 0;
}

static int end_long_run(void **state) {
    long_run *run = *state;
    sfumo_plan_free(run->plan);
    sfumo_device_close(run->device);
    free(run->input.data), free(run->output.data), free(run);
    return 0;
}

static int count_calls(void *user, double done) {
    long_run *run = user;
    assert_true(done >= run->done);
    run->done = done;
    return ++run->calls == run->cancels_at;
}

static void a_long_step_can_be_cancelled(void **state) {
    long_run *run = *state;
    run->cancels_at = 1;
    assert_fails(sfumo_plan_run(run->plan, &run->input, &run->output,
                                &(sfumo_run_options){count_calls, .user = run}),
                 SFUMO_CANCELLED, "cancelled");
    assert_true(run->done < 0.5);
}

static void a_step_that_is_not_cut_can_be_cancelled(void **state) {
    long_run *run = *state;
    const char *devices[] = {"cpu", "reference"};
    for (int i = 0; i < 2; i++) {
        sfumo_device *device = open_device(devices[i], (sfumo_device_options){.threads = 2});
        sfumo_plan *plan = plan_of(device, "blur --size 4001 --sigma 600", &run->input);
        assert_int_equal(plan->piece_count, 0);
        run->cancels_at = run->calls + 1;
        run->done = 0;
        assert_fails(sfumo_plan_run(plan, &run->input, &run->output,
                                    &(sfumo_run_options){count_calls, .user = run}),
                     SFUMO_CANCELLED, "cancelled");
        assert_true(run->done < 1);
        assert_int_equal(run->calls, run->cancels_at);
        sfumo_plan_free(plan);
        sfumo_device_close(device);
    }
}

static void a_waiting_run_can_be_cancelled(void **state) {
    long_run *run = *state;
    run->done = run->calls = 0;
    run->cancels_at = 2;
    sf_mutex_lock(&run->device->lock);
    sfumo_status status = sfumo_plan_run(run->plan, &run->input, &run->output,
                                         &(sfumo_run_options){count_calls, .user = run});
    sf_mutex_unlock(&run->device->lock);
    assert_int_equal(status, SFUMO_CANCELLED);
}

/* Its two steps have a value in the arena between them. */
static void *call_briefly(void *argument) {
    long_run *run = argument;
    uint8_t pixels[64] = {0};
    sfumo_tensor picture = sfumo_picture(pixels, SFUMO_U8, 8, 8, 1, 0);
    run->guest_status =
        sfumo_apply(run->device, &picture, &picture, "box | slice --index ::-1 | box");
    run->guest_is_done = true;
    return NULL;
}

/* Holds the device until the guest waits for it, or has finished. */
static int wait_for_guest(void *user, double done) {
    long_run *run = user;
    if (!run->calls++)
        assert_true(sf_thread_start(&run->guest, call_briefly, run));
    while (!run->device->brief_waiters && !run->guest_is_done)
        sf_sleep(0.001);
    run->done = run->guest_is_done ? run->done : done;
    return 0;
}

static void a_network_lends_the_device(void **state) {
    (void)state;
    long_run run = {open_device("cpu", (sfumo_device_options){.threads = 1})};
    char pipeline[1024];
    sf_format(pipeline, sizeof pipeline, "box | upscale --tile 8 --model %s | box", random_model());
    run.input = new_picture(SFUMO_U8, 64, 64, 3);
    fill_randomly(&run.input, 3);
    sfumo_tensor expected = run_on(run.device, pipeline, &run.input);
    run.output = new_picture(SFUMO_U8, 128, 128, 3);
    run.plan = plan_of(run.device, pipeline, &run.input);
    run.plan->flops = 1e12; /* so that it counts as long */
    assert_ok(sfumo_plan_run(run.plan, &run.input, &run.output,
                             &(sfumo_run_options){wait_for_guest, .user = &run}));
    sf_thread_join(run.guest);
    assert_int_equal(run.guest_status, SFUMO_OK);
    assert_true(run.done < 0.9);
    assert_close(&run.output, &expected, 0, "the long run");
    free(run.input.data), free(run.output.data), free(expected.data);
    sfumo_plan_free(run.plan);
    sfumo_device_close(run.device);
}

static void ignore_event(void *user, const sfumo_event *event) {
    (void)user, (void)event;
}

/* A run that is profiled stays whole. */
static void pieces_give_the_whole_in_place(void **state) {
    long_run *run = *state;
    assert_true(run->plan->piece_count > 2);
    assert_ok(sfumo_plan_run(run->plan, &run->input, &run->output,
                             &(sfumo_run_options){.profile = ignore_event}));
    run->done = run->cancels_at = 0;
    assert_ok(sfumo_plan_run(run->plan, &run->input, &run->input,
                             &(sfumo_run_options){count_calls, .user = run}));
    assert_true(run->done == 1);
    assert_false(memcmp(run->input.data, run->output.data, (size_t)sf_packed_size(&run->input)));
}

int main(void) {
    const struct CMUnitTest on_gpus[] = {cmocka_unit_test(pictures_are_cut_to_fit),
                                         cmocka_unit_test(a_refused_arena_is_cut)},
                            long_runs[] = {
                                cmocka_unit_test(a_long_step_can_be_cancelled),
                                cmocka_unit_test(a_step_that_is_not_cut_can_be_cancelled),
                                cmocka_unit_test(a_waiting_run_can_be_cancelled),
                                cmocka_unit_test(a_network_lends_the_device),
                                cmocka_unit_test(pieces_give_the_whole_in_place)};
    return run_on_each_device(GPUS, on_gpus, SF_COUNT(on_gpus)) |
           cmocka_run_group_tests(long_runs, start_long_run, end_long_run);
}
