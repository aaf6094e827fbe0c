/* A region of a plan has the bytes that the whole result has there. */
#include "base/copy.h"
#include "plan/plan.h"
#include "support.h"

enum { WIDTH = 61, HEIGHT = 47, TRIALS = 4 };

static sfumo_status plan_region(sfumo_device *device, sfumo_graph *graph, const sfumo_tensor *input,
                                sfumo_rect region, sfumo_plan **plan) {
    return sfumo_plan_create_named(device, graph, &(sfumo_named_tensor){NULL, *input}, 1,
                                   &(sfumo_plan_options){.region = region}, plan);
}

static sfumo_tensor copy_of(sfumo_tensor view) {
    sfumo_tensor copy = view;
    assert_ok(sf_allocate_host(&copy));
    sf_copy_host(&view, &copy);
    return copy;
}

/* Half of the ends lie on a side of the picture. */
static void pick_span(uint64_t *seed, int64_t length, int64_t *first, int64_t *count) {
    *first = sf_random(seed) % 2 ? (int64_t)(sf_random(seed) % (uint64_t)length) : 0;
    *count = length - *first;
    *count -= sf_random(seed) % 2 ? (int64_t)(sf_random(seed) % (uint64_t)*count) : 0;
}

static void check_regions(sfumo_device *device, const char *pipeline, int channels, int trials,
                          double tolerance) {
    sfumo_tensor input = new_picture(SFUMO_U8, WIDTH, HEIGHT, channels);
    uint64_t seed = sf_hash(SF_HASH_SEED, pipeline, strlen(pipeline));
    fill_randomly(&input, seed);
    sfumo_tensor whole = run_on(device, pipeline, &input);
    sfumo_graph *graph = graph_of(pipeline);
    for (int trial = 0; trial < trials; trial++) {
        sfumo_rect region;
        pick_span(&seed, whole.shape[0], &region.y, &region.height);
        pick_span(&seed, whole.shape[1], &region.x, &region.width);
        sfumo_plan *plan;
        assert_ok(plan_region(device, graph, &input, region, &plan));
        sfumo_tensor part = copy_of(sf_crop(input, sfumo_plan_needs(plan, NULL))),
                     got = sfumo_plan_output(plan), expected = copy_of(sf_crop(whole, region));
        assert_ok(sf_allocate_host(&got));
        assert_ok(sfumo_plan_run(plan, &part, &got, NULL));
        assert_close(&got, &expected, tolerance, sfumo_plan_explain(plan));
        free(part.data), free(got.data), free(expected.data);
        sfumo_plan_free(plan);
    }
    sfumo_graph_free(graph);
    free(input.data), free(whole.data);
}

static void regions_match_the_whole(void **state) {
    static const char *const pipelines[] = {
        "unsharp | resize --scale 0.5",
        "resize --scale 1.7 --method cubic | box --size 5 --border reflect",
        "slice --index '40:3:-2, 5::3, ::-1' | blur --size 5 --border replicate",
        "blur --sigma 2 --border wrap | gray | sobel --dx 1 --border constant",
        "filter --kernel '1,2,3,4,5,6,7' --anchor 6,0 | slice --index '::-1, 7:, 1'",
        "blur --sigma 20",
        "resize --scale 1/9 --method area | resize --scale 4 --method nearest",
        "slice --index '9, None, :, :'",
        "slice --index ':, 3'",
    };
    sfumo_device *device = open_device(*state, (sfumo_device_options){0});
    bool compiles = sf_has_own_memory(device);
    for (int i = 0; i < (compiles ? 2 : SF_COUNT(pipelines)); i++)
        check_regions(device, pipelines[i], 3, compiles ? 2 : 8 * TRIALS, 0);
    sfumo_device_close(device);
}

static void regions_of_networks_match_the_whole(void **state) {
    sfumo_device *device = open_device(*state, (sfumo_device_options){.precision = SFUMO_FP32});
    char pipeline[1024];
    sf_format(pipeline, sizeof pipeline, "upscale --model %s", random_model());
    check_regions(device, pipeline, 3, TRIALS, 1);
    if (!sf_has_own_memory(device)) {
        sf_format(pipeline, sizeof pipeline, "box | upscale --model %s --scale 1.5 --tta --tile 16",
                  random_model());
        check_regions(device, pipeline, 4, 2, 1);
        sf_format(pipeline, sizeof pipeline, "upscale --model %s --tile 16 --overlap 4",
                  random_model());
        check_regions(device, pipeline, 3, TRIALS, 1);
    }
    sfumo_device_close(device);
}

static void a_region_needs_only_its_reach(void **state) {
    sfumo_device *device = open_device(*state, (sfumo_device_options){0});
    sfumo_graph *graph = graph_of("box --size 5 | box --size 3");
    sfumo_tensor huge = sfumo_picture(NULL, SFUMO_U8, 1 << 20, 1 << 20, 1, 0);
    sfumo_plan *plan, *other;
    assert_ok(plan_region(device, graph, &huge, (sfumo_rect){1000, 0, 20, 10}, &plan));
    sfumo_rect needs = sfumo_plan_needs(plan, "in");
    assert_memory_equal(&needs, (&(sfumo_rect){997, 0, 26, 13}), sizeof needs);
    assert_int_equal(sfumo_plan_needs(plan, "mask").width, 0);
    assert_ok(plan_region(device, graph, &huge, (sfumo_rect){0, 9, 20, 10}, &other));
    assert_ptr_equal(plan->lowering, other->lowering);
    sfumo_plan_free(other);

    assert_fails(plan_region(device, graph, &huge, (sfumo_rect){1, 0, 1 << 20, 1}, &other),
                 SFUMO_BAD_ARGUMENT, "is not a part of the result");
    assert_fails(plan_region(device, graph, &huge, (sfumo_rect){.width = 5}, &other),
                 SFUMO_BAD_ARGUMENT, "is not a part of the result");
    assert_ok(sfumo_add_pipeline(graph, "corners"));
    huge = sfumo_picture(NULL, SFUMO_U8, 100, 100, 1, 0);
    assert_fails(plan_region(device, graph, &huge, (sfumo_rect){0, 0, 1, 1}, &other),
                 SFUMO_BAD_ARGUMENT, "a table");
    sfumo_plan_free(plan);
    sfumo_graph_free(graph);
    sfumo_device_close(device);
}

static void a_region_does_not_guess_white(void **state) {
    sfumo_device *device = open_device(*state, (sfumo_device_options){0});
    sfumo_graph *graph = graph_of("convert --type u8 --scale auto");
    sfumo_tensor input = new_picture(SFUMO_F32, 4, 4, 1), output = new_picture(SFUMO_U8, 4, 4, 1),
                 whole = sfumo_picture(NULL, SFUMO_F32, 8, 8, 1, 0);
    sfumo_plan *plan;
    assert_ok(plan_region(device, graph, &whole, (sfumo_rect){0, 0, 4, 4}, &plan));
    fill_with(&input, 1);
    assert_ok(sfumo_plan_run(plan, &input, &output, NULL));
    assert_int_equal(*(uint8_t *)output.data, 255);
    fill_with(&input, 200);
    assert_fails(sfumo_plan_run(plan, &input, &output, NULL), SFUMO_BAD_DATA, "white");
    free(input.data), free(output.data);
    sfumo_plan_free(plan);
    sfumo_graph_free(graph);
    sfumo_device_close(device);
}

int main(void) {
    const struct CMUnitTest anywhere[] = {cmocka_unit_test(regions_match_the_whole),
                                          cmocka_unit_test(regions_of_networks_match_the_whole)},
                            on_cpus[] = {cmocka_unit_test(a_region_needs_only_its_reach),
                                         cmocka_unit_test(a_region_does_not_guess_white)};
    return run_on_each_device(CPUS | GPUS, anywhere, SF_COUNT(anywhere)) |
           run_on_each_device(CPUS, on_cpus, SF_COUNT(on_cpus));
}
