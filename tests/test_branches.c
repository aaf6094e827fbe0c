/* Seeded random graphs on pictures that are large enough for the CPU's strips, rings, blocks and
 * streaming stores, against the reference. An argument gives the number of graphs. */
#include "base/text.h"
#include "run/device.h"
#include "support.h"

enum { MOST_OUTPUTS = 8 };

static long graph_count = 150;

static int pick(uint64_t *seed, int low, int high) {
    return low + (int)(sf_random(seed) % (uint64_t)(high - low + 1));
}

#define ONE_OF(seed, list) (list)[pick(seed, 0, SF_COUNT(list) - 1)]

static const char *const types[] = {"u8", "u16", "s16", "f32", "f32"};
static const char *const names[] = {"in", "a", "b", "c", "d", "e", "f", "g"};

/* Of the first `known` names. All of them have the input's size and channels. */
static void append_term(sf_text *text, uint64_t *seed, int known, int depth) {
    static const char *const operators[] = {"+", "-", "*", "/", "+", "-"};
    static const char *const pairs[] = {"min", "max", "atan2"};
    static const char *const singles[] = {"abs", "floor", "round", "sqrt", "exp", "-"};
    static const char *const leaves[] = {"mask", "1.5", "weights", "weights[0]", "in[-1]"};
    int kind = depth ? pick(seed, 0, 9) : pick(seed, 0, 2);
    if (kind < 3) {
        sf_append(text, "%s", kind ? names[pick(seed, 0, known - 1)] : ONE_OF(seed, leaves));
        return;
    }
    sf_append(text, "%s(",
              kind == 3   ? ONE_OF(seed, singles)
              : kind == 4 ? ONE_OF(seed, pairs)
              : kind == 5 ? "where"
                          : "");
    append_term(text, seed, known, depth - 1);
    for (int more = kind == 3 ? 0 : kind == 5 ? 3 : 1; more--;) {
        sf_append(text, "%s ", kind > 5 ? ONE_OF(seed, operators) : more == 2 ? "<" : ",");
        append_term(text, seed, known, depth - 1);
    }
    sf_append(text, ")");
}

static void append_filter(sf_text *text, uint64_t *seed) {
    static const char *const borders[] = {"replicate", "reflect", "constant", "replicate", "wrap"};
    switch (pick(seed, 0, 3)) {
    case 0:
        sf_append(text, "blur --size %dx%d", pick(seed, 0, 9) | 1, pick(seed, 0, 23) | 1);
        break;
    case 1: sf_append(text, "box --size %dx%d", pick(seed, 1, 9), pick(seed, 1, 12)); break;
    case 2: sf_append(text, "sobel --dx 1 --type f32"); break;
    default: sf_append(text, "sobel --dy 1 --size 5 --type %s", ONE_OF(seed, types));
    }
    sf_append(text, " --border %s", ONE_OF(seed, borders));
}

static void append_statement(sf_text *text, uint64_t *seed, int known, const sfumo_tensor *in) {
    const char *from = names[pick(seed, SF_MAX(known - 3, 0), known - 1)];
    int kind = pick(seed, 0, 9);
    sf_append(text, "%s%s = %s | ", known > 1 ? "; " : "", names[known], from);
    if (kind < 4) {
        append_filter(text, seed);
    } else if (kind == 4) {
        sf_append(text, "resize --width %d --height %d | resize --width %d --height %d",
                  pick(seed, 1, 900), pick(seed, 1, 40), sf_width(in), sf_height(in));
    } else {
        sf_append(text, "calc --type %s --expr '%s", ONE_OF(seed, types), kind == 5 ? "[" : "");
        for (int c = 0; kind == 5 && c < sf_channels(in); c++)
            sf_append(text, "%sx[%d] * mask", c ? ", " : "", pick(seed, 0, sf_channels(in) - 1));
        sf_append(text, kind == 5 ? "] - " : "x + ");
        append_term(text, seed, known, 3);
        sf_append(text, "'");
    }
}

/* The outputs begin `shift` samples into their memory, and are filled beforehand. */
static void run_graph(const char *name, int threads, sfumo_graph *graph,
                      const sfumo_named_tensor inputs[3], sfumo_named_tensor *outputs, int count,
                      int shift) {
    sfumo_device *device = open_device(name, (sfumo_device_options){.threads = threads});
    sfumo_plan *plan;
    sfumo_plan_options options = {inputs->tensor.rank == 4 ? SFUMO_NHWC : SFUMO_NO_BATCH};
    assert_ok(sfumo_plan_create_named(device, graph, inputs, 3, &options, &plan));
    for (sfumo_named_tensor *each = outputs; each < outputs + count; each++) {
        each->tensor = sfumo_plan_output_named(plan, each->name);
        each->tensor.offset = shift * sf_size_of(each->tensor.type);
        size_t size = (size_t)(each->tensor.offset + sf_packed_size(&each->tensor));
        each->tensor.data = memset(malloc(size), threads, size);
    }
    assert_ok(sfumo_plan_run_named(plan, inputs, 3, outputs, count, NULL));
    assert_true(device->counts.launches);
    for (sfumo_tensor *each; count--; each->offset = 0) {
        each = &outputs[count].tensor;
        memmove(each->data, sf_origin(each), (size_t)sf_packed_size(each));
    }
    sfumo_plan_free(plan);
    sfumo_device_close(device);
}

/* `further` has a bit for each of the names that is an output too. */
static void compare(const char *device, const char *text, sfumo_tensor in, int items,
                    unsigned further, uint64_t seed) {
    int channels = sf_channels(&in);
    sfumo_named_tensor inputs[] = {
        {"in", new_picture(in.type, sf_width(&in), sf_height(&in) * items, channels)},
        {"mask", new_picture((sfumo_type)pick(&seed, SFUMO_U8, SFUMO_F32), sf_width(&in),
                             sf_height(&in), 1)},
        {"weights", new_picture(SFUMO_F32, channels, 1, 1)}};
    for (int i = 0; i < 3; i++)
        fill_randomly(&inputs[i].tensor, seed + (uint64_t)i);
    inputs[2].tensor = (sfumo_tensor){inputs[2].tensor.data, .type = SFUMO_F32, 1, {channels}, {4}};
    if (items > 1) {
        void *data = inputs->tensor.data;
        inputs->tensor = sf_packed(
            &(sfumo_tensor){.type = in.type, 4, {items, sf_height(&in), sf_width(&in), channels}});
        inputs->tensor.data = data;
    }
    sfumo_graph *graph = sfumo_graph_create();
    assert_ok(sfumo_graph_input(graph, "mask") || sfumo_graph_input(graph, "weights") ||
              sfumo_graph_from(graph, "in") || sfumo_add_pipeline(graph, text));
    sfumo_named_tensor got[MOST_OUTPUTS] = {0}, expected[MOST_OUTPUTS] = {0};
    int count = 1;
    for (int i = 1; i < SF_COUNT(names); i++) {
        if (further >> i & 1) {
            got[count].name = expected[count].name = names[i];
            assert_ok(sfumo_graph_output(graph, got[count++].name));
        }
    }
    run_graph(device, pick(&seed, 2, 6), graph, inputs, got, count, pick(&seed, 0, 20));
    run_graph("reference", 1, graph, inputs, expected, count, 0);
    while (count--) {
        sfumo_tensor flat[2] = {got[count].tensor, expected[count].tensor};
        for (sfumo_tensor *each = flat; each < flat + 2; each++)
            *each = sfumo_picture(each->data, each->type, sf_elements(each) / items, items, 1, 0);
        assert_close(&flat[0], &flat[1], 0, text);
        free(flat[0].data), free(flat[1].data);
    }
    for (int i = 0; i < 3; i++)
        free(inputs[i].tensor.data);
    sfumo_graph_free(graph);
}

static void random_graphs_match_the_reference(void **state) {
    for (uint64_t number = 0; number < (uint64_t)graph_count; number++) {
        uint64_t seed = number;
        int channels = number % 8 ? pick(&seed, 1, 4) : pick(&seed, 5, 13);
        int width = pick(&seed, 2, number % 3 ? 300 : 6000 / channels);
        int items = number % 5 ? 1 : pick(&seed, 2, 3), statements = pick(&seed, 1, 7);
        int height = pick(&seed, 1, 2 + 20000 / (width * channels * items + 300));
        sfumo_tensor in =
            sfumo_picture(NULL, number % 2 ? SFUMO_U8 : pick(&seed, SFUMO_U16, SFUMO_F32), width,
                          height, channels, 0);
        sf_text text = {0};
        for (int known = 1; known <= statements; known++)
            append_statement(&text, &seed, known, &in);
        unsigned further = number % 4 < 2 ? 0 : (unsigned)pick(&seed, 0, (1 << statements) - 1);
        compare(*state, text.data, in, items, further, seed);
        free(text.data);
    }
}

static void large_results_are_streamed_whole(void **state) {
    compare(*state, "a = calc --expr 'x * mask'; calc --expr 'a + 1'",
            sfumo_picture(NULL, SFUMO_U8, 2051, 512, 3, 0), 1, 1 << 1, 1);
    compare(*state, "calc --expr '[x, mask, x, x]' --type u8",
            sfumo_picture(NULL, SFUMO_U8, 2051, 512, 1, 0), 3, 0, 2);
    compare(*state, "calc --expr 'x' --type u16", sfumo_picture(NULL, SFUMO_U8, 333, 99, 3, 0), 64,
            0, 3);
}

/* The one-pass kernel for small squares, reading a port and a ring. */
static void small_squares_of_floats(void **state) {
    for (int width = 2; width < 5000; width = width * 2 + 1)
        compare(*state,
                "a = blur --size 5; b = box --size 3; c = calc --expr 'a - b' | blur --size 3; "
                "calc --expr 'c * a' | box --size 5",
                sfumo_picture(NULL, SFUMO_F32, width, 1 + width % 11, 1, 0), 1, 0, 4);
}

int main(int count, char **words) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_graphs_match_the_reference),
                                       cmocka_unit_test(small_squares_of_floats),
                                       cmocka_unit_test(large_results_are_streamed_whole)};
    graph_count = count > 1 ? strtol(words[1], NULL, 10) : graph_count;
    return run_on_each_device(CPUS, tests, SF_COUNT(tests)) != 0;
}
