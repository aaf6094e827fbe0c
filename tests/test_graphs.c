/* Random graphs on every device, in batches, in regions and with any strides, against the reference
 * run on one whole, packed item at a time.
 *
 * `test_graphs COUNT [FIRST]` runs COUNT seeds, from FIRST on. */
#include "random_graphs.h"
#include "support.h"

#include <math.h>

enum { MOST_ITEMS = 3 };

static long case_count, first_case;

typedef enum layout { PACKED, PADDED, UPSIDE_DOWN, ON_DEVICE, LAYOUTS } layout;

typedef struct trial {
    uint64_t seed;
    char about[4000];
    drawn_graph drawn;
    sfumo_graph *graph;
    sfumo_plan_options options;
    int items;
    bool is_batched[GRAPH_INPUTS];
    sfumo_named_tensor inputs[MOST_ITEMS][GRAPH_INPUTS], expected[MOST_ITEMS][MOST_GRAPH_OUTPUTS];
    int64_t expected_rows[MOST_ITEMS];
} trial;

/* A caller's tensor, which may be a part of what it `owns`. */
typedef struct placed {
    sfumo_tensor whole, owns;
    sf_stack stack;
} placed;

static void check(const trial *trial, sfumo_status status) {
    if (status)
        stop("%s: %s", trial->about, sfumo_error());
}

static void fill(const sfumo_tensor *tensor, uint64_t seed) {
    for (int64_t i = 0; tensor->type == SFUMO_BOOL && i < sf_elements(tensor); i++)
        ((bool *)tensor->data)[i] = draw_below(&seed, 2);
    for (int64_t i = 0; tensor->type == SFUMO_S32 && i < sf_elements(tensor); i++)
        ((int32_t *)tensor->data)[i] = draw_below(&seed, 200000) - 100000;
    if (tensor->type <= SFUMO_F64)
        fill_randomly(tensor, seed);
}

/* Some inputs become flat, which makes a matrix singular, and some get NaNs and infinities. */
static void spoil(const sfumo_tensor *tensor, uint64_t seed) {
    static const double extremes[] = {NAN, NAN, NAN, INFINITY, -INFINITY, 1e30, -0.0};
    int kind = draw_below(&seed, 12);
    for (int64_t i = 0; i < sf_elements(tensor); i++) {
        char *sample = sf_origin(tensor) + i * sf_size_of(tensor->type);
        if (kind == 0)
            sf_store(tensor->type, sample, 100);
        else if (kind < 5 && sf_is_float(tensor->type) && !draw_below(&seed, 12))
            sf_store(tensor->type, sample, extremes[draw_below(&seed, SF_COUNT(extremes))]);
    }
}

static void draw_trial(trial *trial, long number) {
    static const int sizes[][2] = {{1, 1},   {7, 2},   {5, 9},    {37, 29}, {37, 29},
                                   {64, 16}, {19, 70}, {131, 23}, {700, 5}};
    *trial = (struct trial){(uint64_t)number};
    uint64_t *seed = &trial->seed;
    const int *size = sizes[draw_below(seed, SF_COUNT(sizes))];
    trial->drawn = draw_graph(seed, size[0], size[1]);
    trial->options.batch = draw_below(seed, 2) ? SFUMO_NO_BATCH : 1 + draw_below(seed, 2);
    trial->items = trial->options.batch ? 1 + draw_below(seed, MOST_ITEMS) : 1;
    trial->is_batched[0] = trial->options.batch;
    trial->is_batched[1] = trial->options.batch && (draw_below(seed, 2) || size[0] == 1);
    const sfumo_named_tensor *inputs = trial->drawn.inputs;
    sf_format(trial->about, sizeof trial->about, "seed %ld, %s and %s, %d in batch layout %d: %s",
              number, sf_describe(&inputs[0].tensor).text, sf_describe(&inputs[1].tensor).text,
              trial->items, (int)trial->options.batch, trial->drawn.text);

    trial->graph = sfumo_graph_create();
    for (int i = 0; i < GRAPH_INPUTS; i++) {
        sfumo_graph_input(trial->graph, inputs[i].name);
        uint64_t samples = sf_random(seed);
        for (int n = 0; n < trial->items; n++) {
            trial->inputs[n][i] = inputs[i];
            assert_ok(sf_allocate_host(&trial->inputs[n][i].tensor));
            uint64_t item_seed = samples + (trial->is_batched[i] ? n : 0);
            fill(&trial->inputs[n][i].tensor, item_seed);
            spoil(&trial->inputs[n][i].tensor, item_seed);
        }
    }
    sfumo_add_pipeline(trial->graph, trial->drawn.text);
    for (int i = 1; i < trial->drawn.output_count; i++)
        sfumo_graph_output(trial->graph, trial->drawn.outputs[i]);
}

static void run_reference(trial *trial, sfumo_device *reference) {
    sfumo_plan *plan;
    check(trial, sfumo_plan_create_named(reference, trial->graph, *trial->inputs, GRAPH_INPUTS,
                                         NULL, &plan));
    for (int n = 0; n < trial->items; n++) {
        for (int i = 0; i < trial->drawn.output_count; i++) {
            const char *name = trial->drawn.outputs[i];
            trial->expected[n][i] = (sfumo_named_tensor){name, sfumo_plan_output_named(plan, name)};
            assert_ok(sf_allocate_host(&trial->expected[n][i].tensor));
        }
        check(trial, sfumo_plan_run_named(plan, trial->inputs[n], GRAPH_INPUTS, trial->expected[n],
                                          trial->drawn.output_count,
                                          &(sfumo_run_options){.rows = &trial->expected_rows[n]}));
    }
    sfumo_plan_free(plan);
}

static void draw_region(trial *trial) {
    const sfumo_tensor *whole = &trial->expected[0]->tensor;
    sfumo_rect *region = &trial->options.region;
    if (trial->drawn.ends_in_table || draw_below(&trial->seed, 3))
        return;
    region->x = draw_below(&trial->seed, sf_width(whole));
    region->y = draw_below(&trial->seed, sf_height(whole));
    region->width = 1 + draw_below(&trial->seed, sf_width(whole) - (int)region->x);
    region->height = 1 + draw_below(&trial->seed, sf_height(whole) - (int)region->y);
}

static sfumo_tensor crop(sfumo_tensor picture, sfumo_rect part) {
    if (picture.rank < 2 || !part.width)
        return picture;
    picture.offset += part.y * picture.strides[0] + part.x * picture.strides[1];
    picture.shape[0] = part.height;
    picture.shape[1] = part.width;
    return picture;
}

static sfumo_tensor packed_copy(sfumo_device *device, sfumo_tensor source) {
    sfumo_tensor copy = sf_packed(&source);
    assert_ok(sf_allocate_host(&copy));
    assert_ok(sfumo_copy(device, &source, &copy));
    return copy;
}

static sfumo_tensor input_shape(const trial *trial, int index, const sfumo_tensor *item) {
    return trial->is_batched[index]
               ? sf_restack(&(sf_stack){*item}, trial->items, trial->options.batch)
               : *item;
}

static placed place(trial *trial, sfumo_device *device, sfumo_tensor shape, bool is_batched) {
    layout layout = draw_below(&trial->seed, LAYOUTS);
    int axis = shape.rank ? draw_below(&trial->seed, shape.rank) : 0;
    placed made = {.owns = shape};
    made.owns.shape[axis] += layout == PADDED ? 3 : 0;
    assert_ok(sfumo_allocate(device, layout == ON_DEVICE ? SFUMO_MEMORY_DEVICE : SFUMO_MEMORY_HOST,
                             &made.owns));
    made.whole = made.owns;
    made.whole.shape[axis] = shape.shape[axis];
    if (layout == UPSIDE_DOWN && shape.rank) {
        made.whole.offset += (shape.shape[axis] - 1) * made.whole.strides[axis];
        made.whole.strides[axis] *= -1;
    }
    made.stack =
        is_batched ? sf_unstack(&made.whole, trial->options.batch) : (sf_stack){made.whole};
    return made;
}

static placed place_input(trial *trial, const sfumo_plan *plan, int index) {
    sfumo_rect needed = sfumo_plan_needs(plan, trial->drawn.inputs[index].name);
    sfumo_tensor part = crop(trial->inputs[0][index].tensor, needed);
    placed made =
        place(trial, plan->device, input_shape(trial, index, &part), trial->is_batched[index]);
    for (int n = 0; n < trial->items; n++) {
        sfumo_tensor item = sf_item_at(&made.stack, n);
        part = crop(trial->inputs[n][index].tensor, needed);
        assert_ok(sfumo_copy(plan->device, &part, &item));
    }
    return made;
}

static void compare_output(const trial *trial, sfumo_device *device, int index,
                           const placed *output, const int64_t *rows) {
    for (int n = 0; n < trial->items; n++) {
        sfumo_tensor got = packed_copy(device, sf_item_at(&output->stack, n)),
                     expected = packed_copy(
                         device, crop(trial->expected[n][index].tensor, trial->options.region));
        if (trial->drawn.ends_in_table && !index)
            got.shape[0] = rows[n], expected.shape[0] = trial->expected_rows[n];
        assert_close(&got, &expected, 0, trial->about);
        free(got.data), free(expected.data);
    }
}

static void run_device(trial *trial, sfumo_device *device) {
    sfumo_named_tensor inputs[GRAPH_INPUTS], outputs[MOST_GRAPH_OUTPUTS];
    placed from[GRAPH_INPUTS], to[MOST_GRAPH_OUTPUTS];
    int count = trial->drawn.output_count;
    sfumo_plan *plan;
    for (int i = 0; i < GRAPH_INPUTS; i++) {
        inputs[i] = trial->drawn.inputs[i];
        inputs[i].tensor = input_shape(trial, i, &inputs[i].tensor);
    }
    check(trial, sfumo_plan_create_named(device, trial->graph, inputs, GRAPH_INPUTS,
                                         &trial->options, &plan));
    for (int i = 0; i < GRAPH_INPUTS; i++)
        inputs[i].tensor = (from[i] = place_input(trial, plan, i)).whole;
    for (int i = 0; i < count; i++) {
        const char *name = trial->drawn.outputs[i];
        to[i] = place(trial, device, sfumo_plan_output_named(plan, name), trial->options.batch);
        outputs[i] = (sfumo_named_tensor){name, to[i].whole};
    }
    int64_t launches = launches_of(device), rows[MOST_ITEMS];
    check(trial, sfumo_plan_run_named(plan, inputs, GRAPH_INPUTS, outputs, count,
                                      &(sfumo_run_options){.rows = rows}));
    bool has_no_room = !sf_elements(&to->whole); /* as for the corners of a tiny picture */
    assert_true(plan->device == device && (launches_of(device) > launches || has_no_room));
    for (int i = 0; i < count; i++) {
        compare_output(trial, device, i, &to[i], rows);
        sfumo_release(device, &to[i].owns);
    }
    for (int i = 0; i < GRAPH_INPUTS; i++)
        sfumo_release(device, &from[i].owns);
    sfumo_plan_free(plan);
}

static void free_trial(trial *trial) {
    for (int n = 0; n < trial->items; n++) {
        for (int i = 0; i < GRAPH_INPUTS; i++)
            free(trial->inputs[n][i].tensor.data);
        for (int i = 0; i < trial->drawn.output_count; i++)
            free(trial->expected[n][i].tensor.data);
    }
    sfumo_graph_free(trial->graph);
    free(trial->drawn.text);
}

/* Each graph's kernels are new, and take OpenCL on a CPU seconds to compile. */
static long cases_for(const char *name) {
    if (case_count)
        return case_count;
    if (!strncmp(name, "cpu", 3))
        return 330;
    return !strncmp(name, "opencl", 6) && !strstr(name, "gpu") ? 2 : 60;
}

static void random_graphs_match_the_reference(void **state) {
    sfumo_device *reference = open_device("reference", (sfumo_device_options){0}),
                 *device = open_device(*state, (sfumo_device_options){.threads = 3});
    for (long number = first_case; number < first_case + cases_for(*state); number++) {
        trial trial;
        draw_trial(&trial, number);
        run_reference(&trial, reference);
        draw_region(&trial);
        run_device(&trial, device);
        free_trial(&trial);
    }
    sfumo_device_close(device);
    sfumo_device_close(reference);
}

int main(int count, char **words) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_graphs_match_the_reference)};
    case_count = count > 1 ? strtol(words[1], NULL, 10) : 0;
    first_case = count > 2 ? strtol(words[2], NULL, 10) : 0;
    return run_on_each_device(CPUS | GPUS, tests, SF_COUNT(tests)) != 0;
}
