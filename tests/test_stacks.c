/* Filters through a stack, against the reference: whole, by regions, in pieces and in a device's
 * memory. */
#include <stdlib.h>

#include "base/copy.h"
#include "support.h"

static const char *const pipelines[] = {
    "blur --sigma 1,0.7,1.5 --border constant --border-value 9",
    "a = box --size 2x1x4 --border wrap; b = blur --sigma 0,0,1 --type f64; calc --expr 'a - b'",
};

static sfumo_tensor new_stack(void) {
    sfumo_tensor stack = {.type = SFUMO_U16, .rank = 4, .shape = {7, 150, 33, 2}};
    assert_ok(sf_allocate_host(&stack));
    fill_randomly(&stack, 1);
    return stack;
}

static sfumo_tensor part_of(sfumo_tensor stack, sfumo_rect part) {
    stack.offset += part.y * stack.strides[1] + part.x * stack.strides[2];
    stack.shape[1] = part.height;
    stack.shape[2] = part.width;
    return stack;
}

static sfumo_tensor copy_in(sfumo_device *device, sfumo_memory memory, sfumo_tensor source) {
    sfumo_tensor copy = sf_packed(&source);
    assert_ok(sfumo_allocate(device, memory, &copy));
    assert_ok(sfumo_copy(device, &source, &copy));
    return copy;
}

/* Returns in how many pieces it ran. */
static int compare(sfumo_device *device, const char *pipeline, sfumo_memory memory,
                   sfumo_rect region) {
    sfumo_device *reference = open_device("reference", (sfumo_device_options){0});
    sfumo_tensor stack = new_stack(), whole = run_on(reference, pipeline, &stack);
    sfumo_graph *graph = graph_of(pipeline);
    sfumo_plan *plan;
    assert_ok(sfumo_plan_create_named(device, graph, &(sfumo_named_tensor){NULL, stack}, 1,
                                      &(sfumo_plan_options){.region = region}, &plan));
    sfumo_tensor input = copy_in(device, memory, part_of(stack, sfumo_plan_needs(plan, NULL))),
                 output = sfumo_plan_output(plan);
    assert_ok(sfumo_allocate(device, memory, &output));
    int64_t launches = device->counts.launches;
    assert_ok(sfumo_plan_run(plan, &input, &output, NULL));
    assert_true(device->counts.launches > launches);
    sfumo_tensor got = copy_in(device, SFUMO_MEMORY_HOST, output),
                 expected = copy_in(device, SFUMO_MEMORY_HOST,
                                    region.width ? part_of(whole, region) : whole);
    assert_close(&got, &expected, 0, pipeline);
    int pieces = plan->piece_count;
    sfumo_tensor owned[] = {input, output, got, expected};
    for (int i = 0; i < SF_COUNT(owned); i++)
        sfumo_release(device, &owned[i]);
    free(stack.data), free(whole.data);
    sfumo_plan_free(plan);
    sfumo_graph_free(graph);
    sfumo_device_close(reference);
    return pieces;
}

static void a_region_has_all_the_planes(void **state) {
    sfumo_device *device = open_device(*state, (sfumo_device_options){.threads = 3});
    for (int i = 0; i < SF_COUNT(pipelines); i++) {
        compare(device, pipelines[i], SFUMO_MEMORY_DEVICE, (sfumo_rect){0});
        compare(device, pipelines[i], SFUMO_MEMORY_HOST,
                (sfumo_rect){.x = 5, .y = 9, .width = 20, .height = 4});
    }
    sfumo_device_close(device);
}

static void a_stack_too_large_for_a_gpu_runs_in_pieces(void **state) {
    sfumo_device *device = open_device(*state, (sfumo_device_options){.memory = 150 << 10});
    int pieces = compare(device, *pipelines, SFUMO_MEMORY_HOST, (sfumo_rect){0});
    assert_int_equal(pieces > 1, sf_has_own_memory(device));
    sfumo_device_close(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_region_has_all_the_planes),
        cmocka_unit_test(a_stack_too_large_for_a_gpu_runs_in_pieces)};
    return run_on_each_device(CPUS | GPUS, tests, SF_COUNT(tests)) != 0;
}
