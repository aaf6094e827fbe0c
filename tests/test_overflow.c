/* When the library reports that fp16 has overflowed. Runs on each device that has fp16; where there
 * is none, test_overflow.py brings mock_cuda.c. */
#include "plan/plan.h"
#include "support.h"

enum { SIDE = 16, SMALL = 1, LARGE = 255 };

typedef struct rig {
    sfumo_device *device;
    char pipeline[PATH_MAX + 64];
    sfumo_plan *plan;
    sfumo_tensor input, on_host, on_device;
} rig;

/* It changes nothing, but white is a million on the way. */
static const char *swelling_model(void) {
    static const double gains[] = {1e3, 1e3, 1e-3, 1e-3};
    static char path[PATH_MAX];
    sf_format(path, sizeof path, "%s/swelling.json", scratch_folder());
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    for (int i = 0; i < SF_COUNT(gains); i++)
        fprintf(file,
                "%c{\"nInputPlane\":1,\"nOutputPlane\":1,\"bias\":[0],"
                "\"weight\":[[[[0,0,0],[0,%g,0],[0,0,0]]]]}",
                i ? ',' : '[', gains[i]);
    fputc(']', file);
    assert_int_equal(fclose(file), 0);
    return path;
}

static rig set_up(void **state) {
    rig made = {open_device(*state, (sfumo_device_options){.precision = SFUMO_FP16})};
    if (!made.device->has_half) {
        sfumo_device_close(made.device);
        skip();
    }
    assert_int_equal(unsetenv("MOCK_OVERFLOW"), 0);
    made.input = new_picture(SFUMO_U8, SIDE, SIDE, 1);
    sf_format(made.pipeline, sizeof made.pipeline, "upscale --model '%s' --model-scale 1",
              swelling_model());
    sfumo_graph *graph = graph_of(made.pipeline);
    assert_ok(sfumo_plan_create(made.device, graph, &made.input, &made.plan));
    sfumo_graph_free(graph);
    made.on_host = made.on_device = sfumo_plan_output(made.plan);
    assert_ok(sfumo_allocate(made.device, SFUMO_MEMORY_HOST, &made.on_host));
    assert_ok(sfumo_allocate(made.device, SFUMO_MEMORY_DEVICE, &made.on_device));
    return made;
}

static void take_down(rig *rig) {
    sfumo_plan_free(rig->plan);
    sfumo_release(rig->device, &rig->on_host);
    sfumo_release(rig->device, &rig->on_device);
    sfumo_device_close(rig->device);
    free(rig->input.data);
}

static const sfumo_tensor *input_of(const rig *rig, int value) {
    fill_with(&rig->input, value);
    assert_int_equal(
        value == LARGE ? setenv("MOCK_OVERFLOW", "1", true) : unsetenv("MOCK_OVERFLOW"), 0);
    return &rig->input;
}

static void the_next_synchronisation_reports_it_once(void **state) {
    rig rig = set_up(state);
    assert_fails(sfumo_plan_run(rig.plan, input_of(&rig, LARGE), &rig.on_host, NULL),
                 SFUMO_OVERFLOW, "fp32");
    assert_ok(sfumo_plan_run(rig.plan, input_of(&rig, SMALL), &rig.on_host, NULL));

    assert_ok(sfumo_plan_run(rig.plan, input_of(&rig, LARGE), &rig.on_device, NULL));
    assert_ok(sfumo_plan_run(rig.plan, input_of(&rig, SMALL), &rig.on_device, NULL));
    assert_fails(sfumo_device_finish(rig.device), SFUMO_OVERFLOW, "fp32");
    assert_ok(sfumo_device_finish(rig.device));

    assert_ok(sfumo_plan_run(rig.plan, input_of(&rig, LARGE), &rig.on_device, NULL));
    assert_fails(sfumo_copy(rig.device, &rig.on_device, &rig.on_host), SFUMO_OVERFLOW, "fp32");
    take_down(&rig);
}

/* A false alarm would cost the other tests only time, as they run again in fp32. */
static void no_layer_is_alarmed_by_stale_memory(void **state) {
    rig rig = set_up(state);
    sfumo_tensor input = new_picture(SFUMO_U8, 54, 38, 3),
                 output = new_picture(SFUMO_U8, 108, 76, 3);
    fill_randomly(&input, 5);
    char pipeline[sizeof rig.pipeline];
    sf_format(pipeline, sizeof pipeline, "upscale --model '%s' --tile 20", random_graph());
    sfumo_graph *graph = graph_of(pipeline);
    sfumo_plan *plan;
    assert_ok(sfumo_plan_create(rig.device, graph, &input, &plan));
    assert_true(plan->uses_half);
    sfumo_tensor nans = rig.device->arena;
    assert_ok(sf_allocate_host(&nans));
    memset(nans.data, 0xff, (size_t)sf_packed_size(&nans));
    assert_ok(sfumo_copy(rig.device, &nans, &rig.device->arena));
    assert_ok(sfumo_plan_run(plan, &input, &output, NULL));
    sfumo_plan_free(plan);
    sfumo_graph_free(graph);
    free(nans.data), free(input.data), free(output.data);
    take_down(&rig);
}

static void one_call_runs_again(void **state) {
    rig rig = set_up(state);
    assert_ok(sfumo_apply(rig.device, input_of(&rig, LARGE), &rig.on_host, rig.pipeline));
    assert_ok(sfumo_apply(rig.device, input_of(&rig, LARGE), &rig.on_device, rig.pipeline));
    assert_ok(sfumo_device_finish(rig.device));
    take_down(&rig);
}

static void a_kept_plan_runs_again_whenever_it_overflows(void **state) {
    rig rig = set_up(state);
    assert_ok(sf_plan_run(rig.plan, input_of(&rig, SMALL), &rig.on_device, NULL));
    assert_null(rig.plan->single);
    assert_ok(sf_plan_run(rig.plan, input_of(&rig, LARGE), &rig.on_device, NULL));
    assert_non_null(rig.plan->single);
    assert_non_null(strstr(sfumo_plan_explain(rig.plan->single), "network_f32"));
    assert_ok(sfumo_device_finish(rig.device));
    take_down(&rig);
}

static void a_run_that_was_not_waited_for_fails_a_later_call(void **state) {
    rig rig = set_up(state);
    assert_ok(sfumo_plan_run(rig.plan, input_of(&rig, LARGE), &rig.on_device, NULL));
    assert_fails(sfumo_apply(rig.device, input_of(&rig, SMALL), &rig.on_host, rig.pipeline),
                 SFUMO_OVERFLOW, "in an earlier call");
    assert_ok(sfumo_apply(rig.device, input_of(&rig, SMALL), &rig.on_host, rig.pipeline));
    take_down(&rig);
}

/* The model takes infinity from infinity. */
static void one_call_into_device_memory_refuses_nan(void **state) {
    if (getenv("MOCK_CARDS"))
        skip(); /* they compute nothing */
    sfumo_device *device = open_device(*state, (sfumo_device_options){.precision = SFUMO_FP32});
    char path[PATH_MAX], pipeline[PATH_MAX + 64];
    sf_format(path, sizeof path, "%s/nan.json", scratch_folder());
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    fputs("[{\"nInputPlane\":1,\"nOutputPlane\":1,\"bias\":[3e38],"
          "\"weight\":[[[[0,0,0],[0,3e38,0],[0,0,0]]]]},"
          "{\"nInputPlane\":1,\"nOutputPlane\":1,\"bias\":[0],"
          "\"weight\":[[[[0,0,0],[1,-1,0],[0,0,0]]]]}]",
          file);
    assert_int_equal(fclose(file), 0);
    sf_format(pipeline, sizeof pipeline, "upscale --model '%s' --model-scale 1", path);
    sfumo_tensor input = new_picture(SFUMO_U8, SIDE, SIDE, 1), output = input;
    fill_with(&input, LARGE);
    assert_ok(sfumo_allocate(device, SFUMO_MEMORY_DEVICE, &output));
    assert_int_not_equal(sfumo_apply(device, &input, &output, pipeline), SFUMO_OK);
    assert_non_null(strstr(sfumo_error(), "gives NaN"));
    sfumo_release(device, &output);
    sfumo_device_close(device);
    free(input.data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_next_synchronisation_reports_it_once),
        cmocka_unit_test(no_layer_is_alarmed_by_stale_memory),
        cmocka_unit_test(one_call_runs_again),
        cmocka_unit_test(a_kept_plan_runs_again_whenever_it_overflows),
        cmocka_unit_test(one_call_into_device_memory_refuses_nan),
        cmocka_unit_test(a_run_that_was_not_waited_for_fails_a_later_call)};
    return run_on_each_device(GPUS, tests, SF_COUNT(tests)) != 0;
}
