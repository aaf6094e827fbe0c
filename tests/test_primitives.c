/* Every primitive, on every device and instruction set, against the reference: over the table in
 * cases.c, and the sizes and memory layouts here.
 *
 * `test_primitives FIRST STEP` takes only every STEP-th case, so that processes can share them.
 * $SFUMO_TEST_PIXELS leaves out larger pictures, for slow simulators. */
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/copy.h"
#include "cases.h"
#include "support.h"

enum { BORDERS = 5, UNTOUCHED = 0xa5, LARGEST_NETWORK_JOB = 1500, NETWORK_COST = 100 };
enum { SMALL_PICTURE = 10000 };

/* Smaller than any kernel; odd; wider than a GPU's block and a CPU's strip; taller than a chunk. */
static const int sizes[][2] = {{1, 1},     {2, 3},    {7, 1},    {37, 29}, {64, 16},
                               {1351, 11}, {23, 150}, {301, 93}, {2600, 6}};

typedef enum layout {
    TIGHT_AT_END,   /* packed, and ending at a guard page */
    TIGHT_AT_START, /* upside down, and starting after one */
    UNALIGNED,      /* odd address, odd stride */
    PLANAR,
    ON_DEVICE,
    DEVICE_CROP, /* a part of a wider picture on the device */
    PINNED,
    IN_PLACE,
    IN_PLACE_ON_DEVICE,
    LAYOUTS,
} layout;

/* A tensor in some layout. */
typedef struct placed {
    sfumo_tensor view, owned;
    char *pages;
    size_t size;
} placed;

typedef struct subject {
    sfumo_device *device;
    unsigned primitives; /* a bit for each that has run */
} subject;

static subject subjects[3 * MAX_DEVICES];
static int subject_count;
static sfumo_device *reference;

static void place_on_host(placed *made, layout layout) {
    sfumo_tensor *view = &made->view;
    int64_t rows = view->rank ? view->shape[0] : 1, page = sysconf(_SC_PAGESIZE);
    int64_t bytes = sf_packed_size(view) + (layout == UNALIGNED ? 3 * rows : 0);
    made->size = (size_t)(sf_round_up(bytes + 1, page) + 2 * page);
    made->pages = mmap(NULL, made->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(made->pages != MAP_FAILED);
    size_t inner = made->size - 2 * (size_t)page;
    assert_int_equal(mprotect(view->data = made->pages + page, inner, PROT_READ | PROT_WRITE), 0);
    memset(view->data, UNTOUCHED, inner);
    if (layout == UNALIGNED) {
        view->offset = 1;
        view->strides[0] += 3;
    } else if (layout == TIGHT_AT_START) {
        view->offset = (rows - 1) * view->strides[0];
        view->strides[0] *= -1;
    } else {
        view->offset = (int64_t)inner - bytes;
    }
    if (layout == PLANAR && view->rank == 3) {
        view->strides[1] = sf_size_of(view->type);
        view->strides[0] = view->shape[1] * view->strides[1];
        view->strides[2] = view->shape[0] * view->strides[0];
    }
}

static placed place(sfumo_device *device, const sfumo_tensor *shape, layout layout) {
    placed made = {sf_packed(shape), sf_packed(shape)};
    if (layout < ON_DEVICE || layout == IN_PLACE) {
        place_on_host(&made, layout);
        return made;
    }
    bool cropped = layout == DEVICE_CROP && (shape->rank == 2 || shape->rank == 3);
    made.owned.shape[1] += cropped ? 3 : 0;
    assert_ok(sfumo_allocate(device, layout == PINNED ? SFUMO_MEMORY_PINNED : SFUMO_MEMORY_DEVICE,
                             &made.owned));
    made.view = made.owned;
    made.view.shape[1] = shape->shape[1];
    made.view.offset += cropped ? made.view.strides[1] : 0;
    return made;
}

/* Also checks that nothing around or between the elements was written. */
static void discard(sfumo_device *device, placed *placed) {
    sfumo_release(device, &placed->owned);
    if (!placed->pages)
        return;
    uint64_t pattern = UNTOUCHED * UINT64_C(0x0101010101010101);
    sfumo_tensor filler = placed->view;
    filler.data = &pattern;
    filler.offset = 0;
    memset(filler.strides, 0, sizeof filler.strides);
    sf_copy_host(&filler, &placed->view);
    const uint8_t *bytes = placed->view.data;
    size_t inner = placed->size - 2 * (size_t)sysconf(_SC_PAGESIZE);
    assert_true(bytes[0] == UNTOUCHED && !memcmp(bytes, bytes + 1, inner - 1));
    munmap(placed->pages, placed->size);
}

static bool is_vulkan(const sfumo_device *device) {
    return !strncmp(device->id, "vulkan", 6);
}

static unsigned runs_itself(const sfumo_device *device, const sf_node *node) {
    return !is_vulkan(device) || !device->backend->declines(device, node);
}

static sfumo_tensor run_in_layout(subject *subject, sfumo_graph *graph, const sfumo_tensor *input,
                                  layout layout) {
    sfumo_device *device = subject->device;
    sfumo_plan *plan;
    assert_ok(sfumo_plan_create(device, graph, input, &plan));
    assert_ptr_equal(plan->device, device);
    sfumo_tensor result = sfumo_plan_output(plan);
    placed from = place(device, input, layout), to = place(device, &result, layout);
    sfumo_tensor output = layout >= IN_PLACE && sf_same_shape(input, &result) ? from.view : to.view;
    assert_ok(sfumo_copy(device, input, &from.view));

    int64_t launches = launches_of(device), rows = 0;
    assert_ok(sfumo_plan_run(plan, &from.view, &output, &(sfumo_run_options){.rows = &rows}));
    if (launches_of(device) > launches)
        for (int i = 0; i < plan->program.node_count; i++)
            subject->primitives |= runs_itself(device, &plan->program.nodes[i])
                                   << plan->program.nodes[i].kind;
    else
        assert_int_equal(sf_elements(&result), 0);

    result.shape[0] = output.shape[0] = rows;
    assert_ok(sf_allocate_host(&result));
    assert_ok(sfumo_copy(device, &output, &result));
    discard(device, &from);
    discard(device, &to);
    sfumo_plan_free(plan);
    return result;
}

static void add_special_values(const sfumo_tensor *picture) {
    static const double specials[] = {NAN,  INFINITY, -INFINITY, -0.0,
                                      1e30, 1e-42,    1e300,     0x1.0000010000001p0};
    for (int i = 0; i < SF_COUNT(specials); i++) {
        int64_t at = sf_elements(picture) * (2 * i + 1) / (2 * (int64_t)SF_COUNT(specials));
        sf_store(picture->type, sf_origin(picture) + at * sf_size_of(picture->type), specials[i]);
    }
}

static void compare_devices(const test_case *test, int size, int border, int turn) {
    bool network = strstr(test->pipeline, "{model");
    sfumo_tensor input = new_picture(test->type, sizes[size][0], sizes[size][1], test->channels);
    fill_randomly(&input, (uint64_t)turn);
    if (sf_is_float(input.type) && !network && turn % 3 == 0)
        add_special_values(&input);
    char *pipeline = spell_out(test, border), what[512];
    sfumo_graph *graph = graph_of(pipeline);
    sfumo_tensor expected = run_on(reference, pipeline, &input);
    for (subject *subject = subjects; subject < subjects + subject_count; subject++) {
        const sfumo_device *device = subject->device;
        bool only_networks_differ = device->options.precision == SFUMO_FP32;
        if (only_networks_differ && !network)
            continue;
        layout layout = (enum layout)((turn + (subject - subjects)) % LAYOUTS);
        double levels = sf_types[input.type].high *
                        (device->has_half && !only_networks_differ ? 2 / 255.0 : 1e-4);
        sfumo_tensor got = run_in_layout(subject, graph, &input, layout);
        sf_format(what, sizeof what, "%s, %d threads: %s in layout %d, border %d", device->id,
                  device->options.threads, sf_describe(&input).text, (int)layout, border);
        assert_close(&got, &expected,
                     !network                ? 0
                     : sf_is_float(got.type) ? 0.02
                                             : fmax(levels, 1),
                     what);
        free(got.data);
    }
    sfumo_graph_free(graph);
    free(pipeline);
    free(expected.data);
    free(input.data);
}

static void matches_the_reference(void **state) {
    const test_case *test = *state;
    const char *limit = getenv("SFUMO_TEST_PIXELS");
    int64_t most = INT_MAX;
    if (limit)
        sf_scan_integer(&limit, &most);
    if (strstr(test->pipeline, "{model"))
        most = SF_MIN(most / NETWORK_COST, LARGEST_NETWORK_JOB);
    int turn = (int)(test - test_cases), borders = strstr(test->pipeline, "{border}") ? BORDERS : 2;
    for (int size = 0, border = 0; size < SF_COUNT(sizes); size++) {
        int64_t pixels = (int64_t)sizes[size][0] * sizes[size][1];
        /* The reference is slow, so the large sizes share the borders out. */
        for (int n = 0; n < (pixels > SMALL_PICTURE ? 2 : borders) && pixels <= most; n++)
            compare_devices(test, size, border++ % borders, turn++);
    }
}

static void compare_batch(sfumo_device *device, const char *pipeline, int width, int channels) {
    enum { ITEMS = 3, HEIGHT = 11 };
    sfumo_tensor pictures = new_picture(SFUMO_U8, width, ITEMS * HEIGHT, channels), item = pictures;
    fill_randomly(&pictures, (uint64_t)width);
    item.shape[0] = HEIGHT;
    sf_stack stack = {item, HEIGHT * item.strides[0]};
    sfumo_named_tensor input = {NULL, sf_restack(&stack, ITEMS, SFUMO_NHWC)};
    sfumo_graph *graph = graph_of(pipeline);
    sfumo_plan *plan;
    assert_ok(sfumo_plan_create_named(device, graph, &input, 1, &(sfumo_plan_options){SFUMO_NHWC},
                                      &plan));
    sfumo_named_tensor output = {NULL, sfumo_plan_output_named(plan, NULL)};
    assert_ok(sf_allocate_host(&output.tensor));
    int64_t launches = device->counts.launches;
    assert_ok(sfumo_plan_run_named(plan, &input, 1, &output, 1, NULL));
    assert_int_equal(device->counts.launches - launches, 1);
    sf_stack results = sf_unstack(&output.tensor, SFUMO_NHWC);
    for (int i = 0; i < ITEMS; i++) {
        sfumo_tensor picture = sf_item_at(&stack, i), got = sf_item_at(&results, i),
                     expected = run_on(reference, pipeline, &picture);
        assert_close(&got, &expected, 0, pipeline);
        free(expected.data);
    }
    sfumo_plan_free(plan);
    sfumo_graph_free(graph);
    free(output.tensor.data);
    free(pictures.data);
}

static void a_gpu_takes_a_batch_in_one_launch(void **state) {
    (void)state;
    static const test_case cases[] = {
        {SFUMO_U8, 3, "blur --size 5 {border}"},
        {SFUMO_U8, 1, "a = sobel --dx 1 {border}; b = sobel --dy 1 {border}; calc --expr 'a * b'"},
        {SFUMO_U8, 3, "resize --scale 1.7"},
        {SFUMO_U8, 3, "slice --index '::-1, 1:'"}};
    static const int widths[] = {2, 37, 48};
    for (const subject *subject = subjects; subject < subjects + subject_count; subject++) {
        if (!sf_has_own_memory(subject->device) || subject->device->moves_pages ||
            is_vulkan(subject->device))
            continue;
        for (int i = 0; i < SF_COUNT(cases) * BORDERS; i++) {
            char *pipeline = spell_out(&cases[i / BORDERS], i < BORDERS ? i : 0);
            for (int k = 0; k < SF_COUNT(widths); k++)
                compare_batch(subject->device, pipeline, widths[k], cases[i / BORDERS].channels);
            free(pipeline);
        }
    }
}

static void every_primitive_ran_on_every_device(void **state) {
    (void)state;
    const unsigned in_shaders = 1u << SF_EXPRESSION | 1u << SF_CONVERT | 1u << SF_SEPARABLE |
                                1u << SF_RESAMPLE | 1u << SF_COPY | 1u << SF_NETWORK;
    for (int i = 0; i < subject_count; i++)
        if (subjects[i].device->options.precision != SFUMO_FP32)
            assert_int_equal(subjects[i].primitives,
                             is_vulkan(subjects[i].device) ? in_shaders : (2u << SF_NETWORK) - 1);
}

static int open_subjects(void **state) {
    (void)state;
    reference = open_device("reference", (sfumo_device_options){0});
    for (int i = 0; i < test_devices()->count; i++) {
        const char *name = test_devices()->ids[i];
        sfumo_device *device = subjects[subject_count++].device =
            open_device(name, (sfumo_device_options){.threads = 5});
        print_message("%s: %s\n", device->id, device->name);
        if (device->has_half)
            subjects[subject_count++].device =
                open_device(name, (sfumo_device_options){.precision = SFUMO_FP32});
        if (!sf_has_own_memory(device))
            subjects[subject_count++].device =
                open_device(name, (sfumo_device_options){.threads = 1});
    }
    return 0;
}

static int close_subjects(void **state) {
    (void)state;
    sfumo_device_close(reference);
    for (int i = 0; i < subject_count; i++)
        sfumo_device_close(subjects[i].device);
    return 0;
}

/* With "FIRST STEP", runs that share of the cases; with one word, those that contain it. */
int main(int count, char **words) {
    long first = count == 3 ? strtol(words[1], NULL, 10) : 0,
         step = count == 3 ? strtol(words[2], NULL, 10) : 1;
    static struct CMUnitTest tests[1024];
    size_t total = 0;
    for (long i = 0; test_cases[i].pipeline; i++)
        if (i % step == first && (count != 2 || strstr(test_cases[i].pipeline, words[1])))
            tests[total++] = (struct CMUnitTest){test_cases[i].pipeline, matches_the_reference,
                                                 .initial_state = (void *)&test_cases[i]};
    if (first == 0 && count != 2)
        tests[total++] = (struct CMUnitTest)cmocka_unit_test(a_gpu_takes_a_batch_in_one_launch);
    if (step == 1 && count != 2)
        tests[total++] = (struct CMUnitTest)cmocka_unit_test(every_primitive_ran_on_every_device);
    return _cmocka_run_group_tests("primitives", tests, total, open_subjects, close_subjects) != 0;
}
