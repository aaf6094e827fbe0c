/* verify must catch, place and name the fault of a device that has been given one. */
#include "support.h"

static const sf_backend *sound;
static const char *faulty_label;
static int faulty_tile_x;

static sfumo_status launch_with_fault(sfumo_device *device, const sf_step *step,
                                      const sf_launch *launch) {
    SF_TRY(sound->launch(device, step, launch));
    if (!strcmp(step->nodes->label, faulty_label))
        *sf_sample_at(&launch->output, 7, 3, 2) ^= 0x40;
    return SFUMO_OK;
}

static sfumo_status launch_layer_with_fault(sfumo_device *device, const sf_step *step,
                                            const sf_layer_launch *launch) {
    SF_TRY(sound->launch_layer(device, step, launch));
    const sf_patch *out = &launch->out;
    if (!strcmp(step->layer->name, faulty_label) && out->from[SF_X] >= faulty_tile_x)
        for (int y = 0; y < out->size[SF_Y]; y++)
            for (int x = 0; x < out->size[SF_X]; x++)
                *(float *)sf_patch_at(out, 0, 0, y, x) += 0.5f;
    return SFUMO_OK;
}

static sfumo_verdict check_with_fault(const char *pipeline, const char *label, int width,
                                      int height, sf_checker *checker) {
    sfumo_device *device = open_device("cpu", (sfumo_device_options){0});
    sf_backend faulty = *(sound = device->backend);
    faulty.fuse = NULL;
    faulty.launch = launch_with_fault;
    faulty.launch_layer = launch_layer_with_fault;
    device->backend = &faulty;
    faulty_label = label;
    checker->graph = graph_of(pipeline);
    checker->reference = open_device("reference", (sfumo_device_options){0});
    sfumo_tensor input = new_picture(SFUMO_U8, width, height, 3);
    fill_randomly(&input, 1);
    sfumo_verdict verdict;
    assert_ok(sf_check_device(checker, device, &input, &verdict));
    free(input.data);
    sf_forget_answers(checker);
    sfumo_graph_free(checker->graph);
    sfumo_device_close(checker->reference);
    sfumo_device_close(device);
    return verdict;
}

static void finds_the_sample_and_the_stage(void **state) {
    (void)state;
    sf_checker checker = {.wants_picture = true};
    sfumo_verdict found =
        check_with_fault("blur --size 3 | box | convert --scale 1/2", "box", 20, 10, &checker);
    assert_true(found.mismatch && found.largest == 32);
    assert_int_equal(found.differing, 1);
    assert_true(found.first->x == 7 && found.first->y == 3 && found.first->channel == 2);
    assert_string_equal(found.cause, "first diverges at stage 2 (box)");
    for (int i = 0; i < 200; i++)
        assert_int_equal(((uint8_t *)checker.picture.data)[i], i == 3 * 20 + 7 ? 255 : 0);
    free(checker.picture.data);
}

static const char *network_pipeline(void) {
    static char pipeline[PATH_MAX + 64];
    sf_format(pipeline, sizeof pipeline,
              "blur --size 3 | upscale --model '%s' --tile 100 | sobel --dx 1", random_model());
    return pipeline;
}

static void finds_the_layer(void **state) {
    (void)state;
    sfumo_verdict found = check_with_fault(network_pipeline(), "layer 3", 12, 9, &(sf_checker){0});
    assert_true(found.mismatch && !found.windows);
    assert_string_equal(found.cause, "first diverges at stage 2 (upscale), in layer 3");
}

static void windows_pass_a_sound_network_and_catch_a_bad_tile(void **state) {
    (void)state;
    sfumo_verdict found = check_with_fault(network_pipeline(), "none", 300, 220, &(sf_checker){0});
    assert_true(!found.mismatch && found.windows == 9);
    faulty_tile_x = 1;
    found = check_with_fault(network_pipeline(), "layer 2", 300, 220, &(sf_checker){0});
    faulty_tile_x = 0;
    assert_true(found.mismatch && found.windows == 9 && found.first->x >= 200);
    assert_non_null(strstr(found.cause, "suspect tiles"));
}

static void follows_a_network_among_branches(void **state) {
    (void)state;
    char pipeline[PATH_MAX + 128];
    sf_format(
        pipeline, sizeof pipeline,
        "plain = resize --scale 2; box | upscale --model '%s' | calc --expr '(x - plain) * 99'",
        random_model());
    sfumo_verdict found = check_with_fault(pipeline, "none", 12, 9, &(sf_checker){0});
    assert_false(found.mismatch);
    found = check_with_fault(pipeline, "layer 3", 12, 9, &(sf_checker){0});
    assert_string_equal(found.cause, "first diverges at stage 3 (upscale), in layer 3");
    found = check_with_fault(pipeline, "calc", 12, 9, &(sf_checker){0});
    assert_true(found.differing == 1 && !found.tolerance);
    assert_string_equal(found.cause, "first diverges at stage 4 (calc)");
}

static void the_public_call_compares_further_outputs(void **state) {
    (void)state;
    sfumo_device *device = open_device("cpu", (sfumo_device_options){0});
    sf_backend faulty = *(sound = device->backend);
    faulty.fuse = NULL;
    faulty.launch = launch_with_fault;
    device->backend = &faulty;
    sfumo_graph *graph = graph_of("side = box; blur --size 3");
    sfumo_graph_output(graph, "side");
    sfumo_named_tensor input = {.tensor = new_picture(SFUMO_U8, 20, 10, 3)};
    fill_randomly(&input.tensor, 1);
    sfumo_verdict found;
    faulty_label = "none";
    assert_ok(sfumo_verify(device, graph, &input, 1, NULL, &found));
    assert_true(!found.mismatch && found.compared == 1200);
    faulty_label = "box";
    assert_ok(sfumo_verify(device, graph, &input, 1, NULL, &found));
    assert_true(found.mismatch);
    assert_string_equal(found.cause, "side: first diverges at stage 1 (box)");
    free(input.tensor.data);
    sfumo_graph_free(graph);
    sfumo_device_close(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_sample_and_the_stage), cmocka_unit_test(finds_the_layer),
        cmocka_unit_test(follows_a_network_among_branches),
        cmocka_unit_test(the_public_call_compares_further_outputs),
        cmocka_unit_test(windows_pass_a_sound_network_and_catch_a_bad_tile)};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
