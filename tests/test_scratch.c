/* Scratch memory follows the job's size, whatever its shape, and the results stay the same. */
#include "cases.h"
#include "plan/plan.h"
#include "support.h"

typedef struct job {
    int width, height;
    test_case test;
} job;

static void arenas_follow_the_pictures(void **state) {
    enum { LONG = 1 << 21, MIB = 1 << 20 };
    static const struct {
        int threads, spare_mib; /* beyond one copy of the input */
        job job;
    } cases[] = {
        {16, 8, {1, LONG, {SFUMO_U8, 1, "resize --width 1 --height 1"}}},
        {16, 8, {LONG, 1, {SFUMO_U8, 1, "resize --width 1 --height 1"}}},
        {16, 1, {1, LONG, {SFUMO_U8, 3, "resize --width 1 --height 9 --method nearest"}}},
        {16, 1, {LONG, 1, {SFUMO_F32, 3, "resize --width 9 --height 1 --method cubic"}}},
        {16, 8, {1, LONG, {SFUMO_U8, 1, "blur --size 3 | resize --width 1 --height 1"}}},
        {16, 32, {LONG, 1, {SFUMO_U8, 1, "blur --size 3 | resize --width 1 --height 1"}}},
        {16, 64, {LONG, 1, {SFUMO_U8, 1, "resize --scale 1/90 | resize --scale 1/90"}}},
        {16, 32, {LONG, 1, {SFUMO_U8, 4, "blur --size 5 --border wrap"}}},
        {16, 32, {LONG, 1, {SFUMO_U8, 4, "box | blur --size 5 --border wrap"}}},
        {64, 96, {8000, 8000, {SFUMO_U8, 3, "box | resize --width 16"}}},
        {1024, 16, {1, 1, {SFUMO_U8, 4, "blur --size 4095"}}},
        {2, 8, {1, 1, {SFUMO_U8, 1, "resize --width 2097152 --height 1 --method nearest | box"}}},
        {1, 4, {1, 1, {SFUMO_U8, 1, "resize --width 2097152 --height 1"}}},
        {1024, 4, {512, 8, {SFUMO_F32, 4, "blur --size 31"}}},
        {1024, 256, {4000, 4000, {SFUMO_U8, 1, "unsharp --sigma 500"}}},
    };
    for (int i = 0; i < SF_COUNT(cases); i++) {
        const job *job = &cases[i].job;
        sfumo_device *device =
            open_device(*state, (sfumo_device_options){.threads = cases[i].threads});
        sfumo_tensor input =
            sfumo_picture(NULL, job->test.type, job->width, job->height, job->test.channels, 0);
        sfumo_graph *graph = graph_of(job->test.pipeline);
        sfumo_plan *plan;
        assert_ok(sfumo_plan_create(device, graph, &input, &plan));
        if (plan->arena_size > sf_packed_size(&input) + (int64_t)cases[i].spare_mib * MIB)
            stop("%s takes too much:\n%s", job->test.pipeline, sfumo_plan_explain(plan));
        sfumo_plan_free(plan);
        sfumo_graph_free(graph);
        sfumo_device_close(device);
    }
}

/* Each takes a path that only such shapes reach. A slice leaves the pixels of a row apart. */
static void extreme_shapes_match_the_reference(void **state) {
    static const job jobs[] = {
        {1, 40000, {SFUMO_U8, 1, "resize --width 1 --height 1"}},
        {7, 30000, {SFUMO_F32, 3, "resize --width 3 --height 6"}},
        {37,
         20000,
         {SFUMO_U16, 1, "slice --index ':, ::-1' | resize --width 50 --height 5 --method area"}},
        {5, 40000, {SFUMO_S16, 4, "resize --width 300 --height 7 --method nearest"}},
        {3, 30000, {SFUMO_F32, 2, "box | resize --width 2 --height 9 --method cubic | box"}},
        {150001, 2, {SFUMO_F32, 1, "resize --width 3 --height 5"}},
        {100003,
         3,
         {SFUMO_U8, 3, "slice --index ':, ::-1' | resize --width 70 --height 2 --method area"}},
        {140000, 1, {SFUMO_F32, 4, "resize --width 130 --height 1 --method linear"}},
        {1100, 1000, {SFUMO_F32, 1, "resize --width 9 --height 5"}},
        {70001, 5, {SFUMO_U8, 3, "blur --size 7 --border wrap"}},
        {70001, 6, {SFUMO_F32, 1, "blur --size 9x3 --border wrap | box --size 4 --border wrap"}},
        {70001,
         2,
         {SFUMO_S16, 2,
          "slice --index ':, ::-1' | filter --kernel {5x3} --anchor 0,1 --border wrap"}},
        {3, 9, {SFUMO_U8, 4, "blur --size 1001"}},
    };
    sfumo_device *reference = open_device("reference", (sfumo_device_options){0});
    sfumo_device *device = open_device(*state, (sfumo_device_options){.threads = 5});
    for (const job *job = jobs; job < jobs + SF_COUNT(jobs); job++) {
        sfumo_tensor input =
            new_picture(job->test.type, job->width, job->height, job->test.channels);
        fill_randomly(&input, 1);
        char *pipeline = spell_out(&job->test, 0);
        sfumo_tensor got = run_on(device, pipeline, &input),
                     expected = run_on(reference, pipeline, &input);
        assert_close(&got, &expected, 0, pipeline);
        free(input.data), free(got.data), free(expected.data), free(pipeline);
    }
    sfumo_device_close(device);
    sfumo_device_close(reference);
}

static void a_far_shrink_keeps_a_flat_picture(void **state) {
    static const char *const pipelines[] = {"resize --width 1 --height 1",
                                            "resize --width 1 --height 1 --method area"};
    sfumo_device *device = open_device(*state, (sfumo_device_options){0});
    sfumo_tensor column = new_picture(SFUMO_U8, 1, (1 << 22) - 3, 1);
    fill_with(&column, 200);
    for (int i = 0; i < SF_COUNT(pipelines); i++) {
        sfumo_tensor got = run_on(device, pipelines[i], &column);
        assert_int_equal(*(uint8_t *)got.data, 200);
        free(got.data);
    }
    free(column.data);
    sfumo_device_close(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(arenas_follow_the_pictures),
                                       cmocka_unit_test(a_far_shrink_keeps_a_flat_picture),
                                       cmocka_unit_test(extreme_shapes_match_the_reference)};
    return run_on_each_device(CPUS, tests, SF_COUNT(tests)) != 0;
}
