/* What the public header promises. */
#include <math.h>

#include "support.h"

static sfumo_plan *plan_of(sfumo_device *device, const char *pipeline, const sfumo_tensor *input) {
    sfumo_graph *graph = graph_of(pipeline);
    sfumo_plan *plan;
    assert_ok(sfumo_plan_create(device, graph, input, &plan));
    sfumo_graph_free(graph); /* before the plan, which is allowed */
    return plan;
}

static const char *upscale_with(const char *more) {
    static char pipeline[PATH_MAX + 64];
    sf_format(pipeline, sizeof pipeline, "upscale --model '%s' %s", random_model(), more);
    return pipeline;
}

static void new_sizes_compile_and_pack_nothing(void **state) {
    sfumo_device *device = open_device(*state, (sfumo_device_options){0});
    int64_t built = 0, constants = 0;
    for (int side = 30; side > 0; side -= 13) {
        sfumo_tensor input = new_picture(SFUMO_U8, side, 40 - side, 3);
        fill_randomly(&input, 1);
        free(run_on(device, upscale_with("| blur --sigma 2,0.7"), &input).data);
        free(input.data);
        if (side == 30) {
            built = device->counts.compiled + device->counts.loaded_from_disk;
            constants = device->counts.constants;
        }
    }
    assert_int_equal(constants, 4);
    assert_int_equal(device->counts.constants, constants);
    assert_int_equal(device->counts.compiled + device->counts.loaded_from_disk, built);
    sfumo_device_close(device);
}

static void data_moves_only_when_it_must(void **state) {
    sfumo_device *device = open_device(*state, (sfumo_device_options){0});
    sfumo_tensor host = new_picture(SFUMO_U8, 90, 40, 3), there = host, result = host;
    fill_randomly(&host, 1);
    assert_ok(sfumo_allocate(device, SFUMO_MEMORY_DEVICE, &there));
    assert_ok(sfumo_allocate(device, SFUMO_MEMORY_DEVICE, &result));
    assert_ok(sfumo_copy(device, &host, &there));
    sfumo_plan *plan =
        plan_of(device, "blur --sigma 2,0.7 | box --size 2x1 | box --size 16", &host);
    int64_t transfers = device->counts.transfers, arenas = device->counts.arenas;

    assert_ok(sfumo_plan_run(plan, &there, &result, NULL));
    assert_int_equal(device->counts.transfers, transfers);
    assert_int_equal(device->counts.arenas, arenas);
    assert_ok(sfumo_plan_run(plan, &host, &host, NULL));
    assert_int_equal(device->counts.transfers - transfers, sf_has_own_memory(device) ? 2 : 0);

    sfumo_release(device, &there);
    sfumo_release(device, &result);
    sfumo_device_close(device);
    sfumo_plan_free(plan);
    free(host.data);
}

static void chains_are_fused(void **state) {
    sfumo_device *device = open_device(*state, (sfumo_device_options){0});
    sfumo_tensor shape = sfumo_picture(NULL, SFUMO_U8, 640, 480, 3, 0);
    sfumo_plan *plan =
        plan_of(device,
                "slice --index '3:, ::-1' | gray | convert --type f32 | blur --size 63 | "
                "convert --scale 2 | laplacian | convert --type u8",
                &shape);
    assert_int_equal(plan->step_count, sf_has_own_memory(device) ? 2 : 1);
    sfumo_plan_free(plan);
    sfumo_device_close(device);
}

/* Several staging slots each way, more rows of blocks than a grid holds, and on the CPU the paths
 * that write past the cache. */
static void large_pictures_arrive_whole(void **state) {
    sfumo_device *device = open_device(*state, (sfumo_device_options){0});
    sfumo_device *reference = open_device("reference", (sfumo_device_options){0});
    static const struct {
        sfumo_type type;
        int width, height, channels;
        const char *pipeline;
    } cases[] = {{SFUMO_F32, 3001, 1103, 1, "box --size 5x2"},
                 {SFUMO_F32, 3008, 1103, 1, "blur --size 5"},
                 {SFUMO_F32, 3008, 1103, 1, "laplacian --border constant"},
                 {SFUMO_U8, 3008, 1402, 3, "blur --size 5"},
                 {SFUMO_U8, 3001, 1402, 3, "blur --size 5"},
                 {SFUMO_U8, 3008, 1402, 3, "laplacian --type u8"},
                 {SFUMO_F32, 1501, 553, 1, "resize --scale 2 --method linear"},
                 {SFUMO_F32, 3001, 1103, 1, "slice --index '::-1, 1:'"},
                 {SFUMO_U8, 9, 600000, 3, "gray"}};
    for (int i = 0; i < SF_COUNT(cases); i++) {
        sfumo_tensor input =
            new_picture(cases[i].type, cases[i].width, cases[i].height, cases[i].channels);
        fill_randomly(&input, 1);
        sfumo_tensor expected = run_on(reference, cases[i].pipeline, &input), got = expected;
        got.data = sf_allocate_pages((size_t)sf_packed_size(&got) + SF_CACHE_LINE);
        got.offset = 20; /* not on a cache line */
        int64_t launches = device->counts.launches;
        assert_ok(sfumo_apply(device, &input, &got, cases[i].pipeline));
        assert_true(device->counts.launches > launches);
        assert_close(&got, &expected, 0, cases[i].pipeline);
        free(input.data), free(got.data), free(expected.data);
    }
    sfumo_device_close(reference);
    sfumo_device_close(device);
}

static void tiles_fit_the_memory_and_leave_no_seams(void **state) {
    sfumo_tensor input = new_picture(SFUMO_U8, 70, 50, 3), results[2];
    fill_randomly(&input, 1);
    int64_t memory = 0;
    for (int small = 0; small < 2; small++) {
        sfumo_device *device =
            open_device(*state, (sfumo_device_options){.threads = 2, .memory = memory});
        sfumo_plan *plan = plan_of(device, upscale_with(""), &input);
        const sf_tiling *tiling = sf_main_tiling(plan);
        assert_int_equal(sf_tile_count(tiling, tiling->passes) > 1 || tiling->band_count, small);
        assert_true(!small || plan->arena_size < memory + (80 << 10)); /* and the two pictures */
        memory = tiling->bytes - tiling->scratch_offset / 2; /* half the room for features */
        assert_ok(sf_run_to_new(plan, &input, NULL, &results[small]));
        sfumo_plan_free(plan);
        sfumo_device_close(device);
    }
    assert_close(&results[1], &results[0], 1, "tiled");
    free(input.data), free(results[0].data), free(results[1].data);
}

static const sf_backend *generous;

static sfumo_status allocate_little(sfumo_device *device, sfumo_memory memory, int64_t size,
                                    void **data) {
    return size > 1 << 20 ? SF_OUT_OF_MEMORY() : generous->allocate(device, memory, size, data);
}

static void tiles_shrink_when_memory_is_refused(void **state) {
    sfumo_device *device = open_device(*state, (sfumo_device_options){0});
    sfumo_tensor input = new_picture(SFUMO_U8, 70, 50, 3);
    fill_randomly(&input, 1);
    sf_backend stingy = *(generous = device->backend);
    stingy.allocate = allocate_little;
    device->backend = &stingy;
    sfumo_tensor tiled = run_on(device, upscale_with(""), &input);
    device->backend = generous;
    sfumo_tensor whole = run_on(device, upscale_with(""), &input);
    assert_true(device->arena.shape[0] > 1 << 20);
    assert_close(&tiled, &whole, 1, "in smaller tiles");
    free(input.data), free(tiled.data), free(whole.data);
    sfumo_device_close(device);
}

static int cancel_half_way(void *user, double done) {
    assert_true(done > *(double *)user && done <= 1);
    *(double *)user = done;
    return done >= 0.5;
}

static void a_run_can_be_cancelled(void **state) {
    sfumo_device *device = open_device(*state, (sfumo_device_options){0});
    sfumo_tensor input = new_picture(SFUMO_U8, 40, 20, 3), output;
    fill_randomly(&input, 1);
    sfumo_plan *plan = plan_of(device, upscale_with("--tile 10"), &input);
    double done = 0;
    sfumo_run_options options = {.progress = cancel_half_way, .user = &done};
    assert_fails(sf_run_to_new(plan, &input, &options, &output), SFUMO_CANCELLED, "cancelled");
    assert_true(done == 0.5);
    free(input.data), free(output.data);
    sfumo_plan_free(plan);
    sfumo_device_close(device);
}

static void structs_and_text_mean_the_same(void **state) {
    (void)state;
    double taps[] = {1, -2, 0.5, 3};
    sfumo_graph *graph = sfumo_graph_create();
    sfumo_add_slice(graph, &(sfumo_slice_options){.index = "1:, ::-1"});
    sfumo_add_upscale(graph, &(sfumo_upscale_options){.model = random_model(), .model_scale = 1});
    sfumo_add_blur(graph, &(sfumo_blur_options){.width = 3, .border = SFUMO_BORDER_WRAP});
    sfumo_add_box(graph, NULL);
    sfumo_add_unsharp(graph, NULL);
    sfumo_add_gray(graph);
    sfumo_add_convert(graph, &(sfumo_convert_options){.type = SFUMO_F32});
    sfumo_add_resize(graph, &(sfumo_resize_options){.width = 50});
    sfumo_add_filter(
        graph, &(sfumo_filter_options){.kernel = {taps, 2, 2}, .anchor = &(sfumo_point){0, 1}});
    sfumo_add_sepfilter(graph, &(sfumo_sepfilter_options){.kx = {taps, 3, 1}});
    sfumo_add_sobel(graph, &(sfumo_derivative_options){.dx = 1});
    sfumo_add_scharr(graph, &(sfumo_derivative_options){.dy = 1});
    sfumo_add_laplacian(graph, &(sfumo_derivative_options){.scale = 1.5});
    assert_ok(sfumo_add_corners(graph, &(sfumo_corners_options){.diff = 5000}));
    taps[0] = NAN; /* the graph has its own copy */

    char text[PATH_MAX + 512];
    sf_format(text, sizeof text, "slice --index '1:, ::-1' | %s",
              upscale_with("--model-scale=1 | "));
    sf_format(text + strlen(text), sizeof text - strlen(text), "%s",
              "blur --size 3 --border wrap | box | unsharp|gray | convert --type f32 | resize "
              "--width 50 | "
              "filter --kernel \"1 -2; 1/2 3\" --anchor 0,1 | sepfilter --kx 1\\ -2\\ .5 | sobel "
              "--dx 1 | "
              "scharr --dy 1 | laplacian --scale 3/2 | corners --diff 5000");
    sfumo_device *device = open_device("cpu", (sfumo_device_options){0});
    sfumo_tensor input = new_picture(SFUMO_U8, 60, 50, 3), got;
    fill_randomly(&input, 1);
    sfumo_tensor expected = run_on(device, text, &input);
    assert_ok(
        sf_run_part(device, graph, (sf_part){0, graph->stage_count}, NULL, &input, NULL, &got));
    assert_true(got.shape[0] > 3);
    assert_close(&got, &expected, 0, "structs");
    free(input.data), free(got.data), free(expected.data);
    sfumo_graph_free(graph);
    sfumo_device_close(device);
}

static void a_graph_keeps_its_first_error(void **state) {
    (void)state;
    sfumo_graph *graph = sfumo_graph_create();
    sfumo_plan *plan;
    sfumo_tensor shape = sfumo_picture(NULL, SFUMO_U8, 8, 8, 1, 0);
    assert_fails(sfumo_add_blur(graph, &(sfumo_blur_options){.width = 4}), SFUMO_BAD_ARGUMENT,
                 "odd, not 4x4");
    assert_fails(sfumo_add_pipeline(graph, "nonsense"), SFUMO_BAD_ARGUMENT, "odd, not 4x4");
    assert_fails(sfumo_plan_create(NULL, graph, &shape, &plan), SFUMO_BAD_ARGUMENT, "odd, not 4x4");
    assert_null(plan);
    sfumo_graph_free(graph);
    assert_int_equal(sfumo_add_gray(NULL), SFUMO_NO_MEMORY);
}

static void a_caller_can_say_that_a_channel_is_alpha(void **state) {
    (void)state;
    uint8_t pixels[] = {200, 255, 10, 0}, half[2];
    sfumo_named_tensor in = {NULL, sfumo_picture(pixels, SFUMO_U8, 2, 1, 2, 0)};
    sfumo_tensor out = sfumo_picture(half, SFUMO_U8, 1, 1, 2, 0);
    sfumo_graph *graph = graph_of("resize --width 1 --method area");
    sfumo_plan *plan;
    for (int has_alpha = 0; has_alpha < 2; has_alpha++) {
        assert_ok(sfumo_plan_create_named(NULL, graph, &in, 1,
                                          &(sfumo_plan_options){.has_alpha = has_alpha}, &plan));
        assert_ok(sfumo_plan_run(plan, &in.tensor, &out, NULL));
        assert_memory_equal(half, ((uint8_t[]){has_alpha ? 200 : 105, 128}), 2);
        sfumo_plan_free(plan);
    }
    in.tensor = sfumo_picture(pixels, SFUMO_U8, 1, 1, 3, 0);
    assert_fails(sfumo_plan_create_named(NULL, graph, &in, 1,
                                         &(sfumo_plan_options){.has_alpha = true}, &plan),
                 SFUMO_BAD_DATA, "cannot have alpha");
    sfumo_graph_free(graph);
}

/* Compiled callers depend on these sizes: a new field takes its room from `reserved`. */
static void option_structs_can_grow(void **state) {
    (void)state;
#define ASSERT_SIZE(name, size) assert_int_equal(sizeof(sfumo_##name), size)
    ASSERT_SIZE(tensor, 160);
    ASSERT_SIZE(device_options, 80);
    ASSERT_SIZE(run_options, 96);
    ASSERT_SIZE(blur_options, 72);
    ASSERT_SIZE(box_options, 56);
    ASSERT_SIZE(filter_options, 80);
    ASSERT_SIZE(sepfilter_options, 96);
    ASSERT_SIZE(derivative_options, 80);
    ASSERT_SIZE(unsharp_options, 64);
    ASSERT_SIZE(convert_options, 56);
    ASSERT_SIZE(resize_options, 56);
    ASSERT_SIZE(slice_options, 40);
    ASSERT_SIZE(corners_options, 72);
    ASSERT_SIZE(upscale_options, 136);
    ASSERT_SIZE(infer_options, 72);

    sfumo_tensor pixel = sfumo_picture(&(uint8_t){0}, SFUMO_U8, 1, 1, 1, 0);
    assert_fails(sfumo_blur(NULL, &pixel, &pixel, &(sfumo_blur_options){1, .reserved[2] = 1}),
                 SFUMO_BAD_ARGUMENT, "reserved");
    assert_fails(sfumo_device_open("cpu", &(sfumo_device_options){.reserved[0] = 1},
                                   &(sfumo_device *){NULL}),
                 SFUMO_BAD_ARGUMENT, "reserved");
    sfumo_graph *graph = graph_of("gray");
    sfumo_plan *plan;
    assert_ok(sfumo_plan_create(NULL, graph, &pixel, &plan));
    assert_fails(sfumo_plan_run(plan, &pixel, &pixel, &(sfumo_run_options){.reserved[6] = 1}),
                 SFUMO_BAD_ARGUMENT, "reserved");
    sfumo_plan_free(plan);
    sfumo_graph_free(graph);
}

static void bad_arguments_are_named(void **state) {
    (void)state;
    uint8_t pixels[64] = {0};
    sfumo_tensor good = sfumo_picture(pixels, SFUMO_U8, 4, 4, 1, 0), bad = good;
    sfumo_blur_options blur = {.sigma = 1};
    assert_fails(sfumo_blur(NULL, &good, &good, &(sfumo_blur_options){.sigma = NAN}),
                 SFUMO_BAD_ARGUMENT, "sigma");
    assert_fails(sfumo_blur(NULL, &good, &good, &(sfumo_blur_options){.sigma = 1, .border = 9}),
                 SFUMO_BAD_ARGUMENT, "border");
    assert_fails(sfumo_blur(NULL, NULL, &good, &blur), SFUMO_BAD_ARGUMENT, "NULL");
    assert_fails(sfumo_apply(NULL, &good, &good, "corners"), SFUMO_BAD_ARGUMENT, "need a plan");
    bad.shape[1] = 5;
    assert_fails(sfumo_blur(NULL, &good, &bad, &blur), SFUMO_BAD_ARGUMENT,
                 "4x5 u8, but must be 4x4 u8");
    bad = sfumo_picture(NULL, SFUMO_U8, 4, 4, 1, 0);
    assert_fails(sfumo_blur(NULL, &bad, &good, &blur), SFUMO_BAD_ARGUMENT, "no data");
    bad = sfumo_picture(pixels, SFUMO_U8, 2, 2, 257, 0);
    assert_fails(sfumo_blur(NULL, &bad, &bad, &blur), SFUMO_BAD_DATA, "1 to 256 channels");
    bad = sfumo_picture(pixels, SFUMO_F32, INT64_MAX, INT64_MAX, 4, 0);
    assert_fails(sfumo_blur(NULL, &bad, &bad, &blur), SFUMO_BAD_DATA, "too large");
    bad = sfumo_picture(pixels, SFUMO_U8, 4, 4, 3, 4);
    assert_fails(sfumo_blur(NULL, &bad, &bad, &blur), SFUMO_BAD_ARGUMENT, "strides in bytes");
    bad = good;
    bad.memory = SFUMO_MEMORY_DEVICE;
    assert_fails(sfumo_blur(NULL, &bad, &good, &blur), SFUMO_BAD_ARGUMENT, "cannot reach");
}

static void auto_keeps_small_jobs_on_the_cpu_and_shuns_cpu_opencl(void **state) {
    (void)state;
    sfumo_device *device = open_device("auto", (sfumo_device_options){0}), *gpu = NULL;
    sfumo_tensor shape = sfumo_picture(NULL, SFUMO_U8, 1920, 1080, 3, 0);
    sfumo_plan *plan = plan_of(device, "blur --sigma 2", &shape);
    assert_string_equal(plan->device->id, "cpu");
    sfumo_plan_free(plan);

    if (sfumo_device_open("cuda", NULL, &gpu))
        sfumo_device_open("opencl:gpu", NULL, &gpu);
    shape = sfumo_picture(NULL, SFUMO_U8, 8000, 8000, 3, 0);
    plan = plan_of(device, upscale_with(""), &shape);
    assert_string_equal(plan->device->id, gpu ? gpu->id : "cpu");
    sfumo_plan_free(plan);
    sfumo_device_close(gpu);
    sfumo_device_close(device);
}

static void a_plan_suits_each_runs_tensors(void **state) {
    sfumo_device *device = open_device(*state, (sfumo_device_options){0});
    sfumo_tensor bytes = new_picture(SFUMO_U8, 40, 30, 3), got = new_picture(SFUMO_U8, 40, 30, 3);
    fill_randomly(&bytes, 1);
    sfumo_tensor clamped = run_on(device, "sobel --dx 1 --type u8", &bytes);
    sfumo_plan *plan = plan_of(device, "sobel --dx 1", &bytes);
    assert_int_equal(sfumo_plan_output(plan).type, SFUMO_S16);
    assert_ok(sfumo_plan_run(plan, &bytes, &got, NULL));
    assert_close(&got, &clamped, 0, "a u8 output");
    sfumo_plan_free(plan);

    sfumo_tensor floats = new_picture(SFUMO_F32, 40, 30, 3), there = floats;
    plan = plan_of(device, "convert --type u8 --scale auto", &floats);
    static const char *const ranges[] = {"convert --type f32", "convert --type f32 --scale 257",
                                         "convert --type f32 --scale auto"};
    for (int i = 0; i < 2 * SF_COUNT(ranges); i++) {
        assert_ok(sfumo_apply(device, &bytes, &floats, ranges[i % SF_COUNT(ranges)]));
        assert_ok(sfumo_plan_run(plan, &floats, &got, NULL));
        assert_close(&got, &bytes, 0, ranges[i % SF_COUNT(ranges)]);
    }
    assert_null(plan->variant->variant->variant);
    assert_ok(sfumo_allocate(device, SFUMO_MEMORY_DEVICE, &there));
    if (there.memory == SFUMO_MEMORY_DEVICE)
        assert_fails(sfumo_plan_run(plan, &there, &got, NULL), SFUMO_BAD_ARGUMENT, "on a device");
    sfumo_release(device, &there);
    sfumo_plan_free(plan);
    free(bytes.data), free(got.data), free(clamped.data), free(floats.data);
    sfumo_device_close(device);
}

static void placement_follows_the_stages(void **state) {
    (void)state;
    static const struct {
        const char *pipeline;
        bool even;
        sf_placement expected;
    } cases[] = {
        {"blur --size 3 | slice --index ...,0", false, {{0, 0}, {1, 1}}},
        {"slice --index '5:, 10:20' | resize --scale 2", false, {{5, 10}, {0.5, 0.5}}},
        {"resize --scale 1/2 | slice --index '::-1, 1::3'", false, {{30, 0}, {-2, 6}}},
        {"slice --index ::-1 | upscale | slice --index 4:", false, {{28, 0}, {-0.5, 0.5}}},
        {"resize --width 25", true, {{0, 0}, {30.0 / 18, 40.0 / 25}}},
        {"upscale --scale 1.12", true, {{0, 0}, {30.0 / 34, 40.0 / 44}}},
        {"slice --index 3", false, {.lost = true}},
        {"slice --index ':, 3, None' | resize --scale 2", false, {.lost = true}},
    };
    sfumo_tensor input = sfumo_picture(NULL, SFUMO_U8, 40, 30, 3, 0);
    for (int i = 0; i < SF_COUNT(cases); i++) {
        sfumo_graph *graph = graph_of(cases[i].pipeline);
        sf_heap heap = {0};
        sf_program program = {&heap, .usage.even_sides = {cases[i].even, cases[i].even}};
        assert_ok(sf_lower(graph, (sf_part){0, graph->stage_count}, &input, &program));
        const sf_placement *got = &program.placement, *expected = &cases[i].expected;
        assert_int_equal(got->lost, expected->lost);
        for (int axis = 0; axis < 2 && !got->lost; axis++) {
            assert_true(got->origin[axis] == expected->origin[axis]);
            assert_true(got->step[axis] == expected->step[axis]);
        }
        sf_heap_free(&heap);
        sfumo_graph_free(graph);
    }
}

int main(void) {
    const struct CMUnitTest on_devices[] = {
        cmocka_unit_test(new_sizes_compile_and_pack_nothing),
        cmocka_unit_test(data_moves_only_when_it_must),
        cmocka_unit_test(chains_are_fused),
        cmocka_unit_test(large_pictures_arrive_whole),
        cmocka_unit_test(tiles_fit_the_memory_and_leave_no_seams),
        cmocka_unit_test(a_plan_suits_each_runs_tensors),
        cmocka_unit_test(a_run_can_be_cancelled),
    };
    const struct CMUnitTest general[] = {
        cmocka_unit_test(structs_and_text_mean_the_same),
        cmocka_unit_test(a_graph_keeps_its_first_error),
        cmocka_unit_test(placement_follows_the_stages),
        cmocka_unit_test(option_structs_can_grow),
        cmocka_unit_test(bad_arguments_are_named),
        cmocka_unit_test(a_caller_can_say_that_a_channel_is_alpha),
        cmocka_unit_test(auto_keeps_small_jobs_on_the_cpu_and_shuns_cpu_opencl),
    };
    int failures = run_on_each_device(CPUS | GPUS, on_devices, SF_COUNT(on_devices));
    const struct CMUnitTest on_gpus[] = {cmocka_unit_test(tiles_shrink_when_memory_is_refused)};
    failures += run_on_each_device(GPUS, on_gpus, SF_COUNT(on_gpus));
    return failures + cmocka_run_group_tests(general, NULL, NULL) != 0;
}
