#include "support.h"

#include <math.h>

#include "os/folder.h"
#include "os/process.h"

void stop(const char *format, ...) {
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    sf_vformat(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s\n", message);
    fail();
    abort();
}

const device_names *test_devices(void) {
    static device_names names;
    const char *at = getenv("SFUMO_TEST_DEVICES");
    if (names.count)
        return &names;
    unsetenv("SFUMO_DEVICE");
    if (!at || !*at)
        name_devices(&(command){0}, &names);
    for (int i = names.count; i--;) /* Vulkan must be named: see scripts/test-vulkan */
        if (!strncmp(names.ids[i], "vulkan", 6))
            memmove(names.ids + i, names.ids + i + 1,
                    (size_t)(--names.count - i) * sizeof *names.ids);
    for (; at && *(at = sf_skip_space(at)); at += strcspn(at, " "))
        sf_format(names.ids[names.count++], sizeof *names.ids, "%.*s", (int)strcspn(at, " "), at);
    return &names;
}

int run_on_each_device(int kinds, const struct CMUnitTest *tests, int count) {
    int failures = 0;
    for (int d = 0; d < test_devices()->count; d++) {
        if (!(kinds & (strncmp(test_devices()->ids[d], "cpu", 3) ? GPUS : CPUS)))
            continue;
        struct CMUnitTest bound[32];
        char names[SF_COUNT(bound)][320];
        for (int i = 0; i < count; i++) {
            bound[i] = tests[i];
            bound[i].initial_state = (void *)test_devices()->ids[d];
            sf_format(names[i], sizeof *names, "%s on %s", tests[i].name, test_devices()->ids[d]);
            bound[i].name = names[i];
        }
        failures +=
            _cmocka_run_group_tests(test_devices()->ids[d], bound, (size_t)count, NULL, NULL);
    }
    return failures;
}

sfumo_device *open_device(const char *name, sfumo_device_options options) {
    sfumo_device *device;
    assert_ok(sfumo_device_open(name, &options, &device));
    assert_memory_equal(device->id, name, strcspn(name, ":"));
    return device;
}

sfumo_graph *graph_of(const char *pipeline) {
    sfumo_graph *graph = sfumo_graph_create();
    assert_ok(sfumo_add_pipeline(graph, pipeline));
    return graph;
}

sfumo_tensor new_picture(sfumo_type type, int width, int height, int channels) {
    sfumo_tensor picture = sfumo_picture(NULL, type, width, height, channels, 0);
    assert_ok(sf_allocate_host(&picture));
    return picture;
}

void fill_with(const sfumo_tensor *picture, double value) {
    for (int64_t i = 0; i < sf_elements(picture); i++)
        sf_store(picture->type, sf_origin(picture) + i * sf_size_of(picture->type), value);
}

/* Noise, with runs of one value and of the extremes, which is where roundings tie and sums peak. */
void fill_randomly(const sfumo_tensor *picture, uint64_t seed) {
    bool real = sf_is_float(picture->type);
    double low = real ? -20 : sf_types[picture->type].low,
           high = real ? 280 : sf_types[picture->type].high;
    double value = 0;
    for (int64_t i = 0, run = 0; i < sf_elements(picture); i++) {
        uint64_t bits = sf_random(&seed);
        if (run-- <= 0) {
            value = low + (high - low) * (double)(bits >> 11) * 0x1p-53;
            run = bits % 64 ? 0 : (int64_t)(bits >> 8 & 63);
            value = run % 3 == 1 ? low : run % 3 == 2 ? high : value;
        }
        sf_store(picture->type, sf_origin(picture) + i * sf_size_of(picture->type), value);
    }
}

int64_t launches_of(const sfumo_device *device) {
    bool hands_on_f64 = device->fallback && !device->moves_pages;
    return device->counts.launches + (hands_on_f64 ? device->fallback->counts.launches : 0);
}

sfumo_tensor run_on(sfumo_device *device, const char *pipeline, const sfumo_tensor *input) {
    sfumo_graph *graph = graph_of(pipeline);
    sfumo_tensor result;
    int64_t launches = launches_of(device);
    assert_ok(
        sf_run_part(device, graph, (sf_part){0, graph->stage_count}, NULL, input, NULL, &result));
    assert_true(launches_of(device) > launches || !sf_elements(&result));
    sfumo_graph_free(graph);
    return result;
}

void assert_close(const sfumo_tensor *got, const sfumo_tensor *expected, double tolerance,
                  const char *what) {
    if (!sf_same_shape(got, expected))
        stop("%s: %s, not %s", what, sf_describe(got).text, sf_describe(expected).text);
    sfumo_verdict verdict = {.tolerance = tolerance};
    sf_compare_area(got, expected, sf_area_of(got), &verdict, NULL);
    if (verdict.mismatch) {
        print_verdict(stderr, "", &verdict);
        stop("%s", what);
    }
}

static void remove_all(const char *path) {
    sf_heap heap = {0};
    const char **names;
    if (sf_stat_link(path).kind == SF_FOLDER && !sf_list_folder(path, &heap, &names))
        for (sf_path inner; *names; remove_all(inner.text))
            sf_format(inner.text, sizeof inner.text, "%s/%s", path, *names++);
    sf_heap_free(&heap);
    sf_remove_file(path);
    sf_remove_folder(path);
}

static void remove_scratch(void) {
    remove_all(scratch_folder());
}

const char *scratch_folder(void) {
    static char path[PATH_MAX];
    if (!path[0]) {
        const char *above = getenv("TMPDIR") ? getenv("TMPDIR") : getenv("TEMP");
        sf_format(path, sizeof path, "%s/sfumo-test-%ld-%lld", above ? above : "/tmp",
                  sf_process_id(), (long long)sf_calendar_time());
        assert_ok(sf_make_private_folder(path));
        atexit(remove_scratch);
    }
    return path;
}

static void print_random_array(FILE *file, const int *shape, int rank, double mean, double spread,
                               uint64_t *seed) {
    if (!rank) {
        fprintf(file, "%.6f", mean + spread * ((double)(sf_random(seed) >> 11) * 0x1p-52 - 1));
        return;
    }
    for (int i = 0; i < *shape; i++) {
        fputc(i ? ',' : '[', file);
        print_random_array(file, shape + 1, rank - 1, mean, spread, seed);
    }
    fputc(']', file);
}

const char *random_model(void) {
    static const int channels[] = {3, 19, 72, 5, 3};
    static char path[PATH_MAX];
    if (path[0])
        return path;
    sf_format(path, sizeof path, "%s/scale2.0x_model.json", scratch_folder());
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    uint64_t seed = 7;
    for (int i = 1; i < SF_COUNT(channels); i++) {
        int shape[] = {channels[i], channels[i - 1], 3, 3};
        fprintf(file, "%c{\"nOutputPlane\":%d,\"nInputPlane\":%d,\"weight\":", i > 1 ? ',' : '[',
                shape[0], shape[1]);
        print_random_array(file, shape, 4, 0, 0.75 / sqrt(shape[1]), &seed);
        fputs(",\"bias\":", file);
        print_random_array(file, shape, 1, i + 1 < SF_COUNT(channels) ? 0 : 0.5, 0.1, &seed);
        fputc('}', file);
    }
    fputc(']', file);
    assert_int_equal(fclose(file), 0);
    return path;
}

const char *random_graph(void) {
    static const struct {
        const char *line;
        int weights, biases;
    } layers[] = {
        {"Input in 0 1 in"},
        {"Convolution first 1 1 in a 0=20 1=3 4=1 5=1 6=540 9=2 -23310=1,0.2", 540, 20},
        {"Convolution down 1 1 a b 0=35 1=2 3=2 5=1 6=2800 9=4", 2800, 35},
        {"Pooling mean 1 1 b mean 0=1 4=1"},
        {"InnerProduct dense 1 1 mean gate 0=35 1=1 2=1225", 1225, 35},
        {"Scale gated 2 1 b gate c 0=-233"},
        {"ConvolutionDepthWise each 1 1 c d 0=35 1=3 4=1 5=1 6=315 7=35", 315, 35},
        {"Deconvolution up 1 1 d e 0=20 1=4 3=2 4=1 5=1 6=11200", 11200, 20},
        {"Eltwise skip 2 1 e a f 0=1"},
        {"Pooling largest 1 1 f g 0=0 1=3 3=1 5=1"},
        {"Concat both 2 1 in g h"},
        {"Padding wider 1 1 h i 0=2 1=2 2=2 3=2 4=2"},
        {"ELU curved 1 1 i j 0=1.0"},
        {"Convolution last 1 1 j k 0=12 1=3 2=2 5=1 6=2484", 2484, 12},
        {"PixelShuffle doubled 1 1 k l 0=2"},
        {"Interp repeated 1 1 in m 0=1 1=2.0 2=2.0"},
        {"BinaryOp out 2 1 l m out"},
    };
    static char path[PATH_MAX];
    if (path[0])
        return path;
    sf_format(path, sizeof path, "%s/graph.bin", scratch_folder());
    FILE *bin = fopen(path, "wb");
    sf_format(path, sizeof path, "%s/graph.param", scratch_folder());
    FILE *param = fopen(path, "wb");
    assert_true(bin && param);
    fprintf(param, "7767517\n%d %d\n", SF_COUNT(layers), SF_COUNT(layers));
    uint64_t seed = 9;
    for (int i = 0; i < SF_COUNT(layers); i++) {
        fprintf(param, "%s\n", layers[i].line);
        for (int n = -1; layers[i].weights && n < layers[i].weights + layers[i].biases; n++) {
            double spread = sqrt((double)layers[i].biases / layers[i].weights);
            float number = n < 0
                               ? 0 /* the tag */
                               : (float)(spread * ((double)(sf_random(&seed) >> 11) * 0x1p-52 - 1));
            fwrite(&number, sizeof number, 1, bin);
        }
    }
    assert_true(!fclose(bin) && !fclose(param));
    return path;
}

const char *flattening_model(void) {
    static char path[PATH_MAX];
    sf_format(path, sizeof path, "%s/flat.bin", scratch_folder());
    FILE *bin = fopen(path, "wb");
    sf_format(path, sizeof path, "%s/flat.param", scratch_folder());
    FILE *param = fopen(path, "wb");
    assert_true(bin && param);
    fputs("7767517\n2 2\nInput in 0 1 in\nFlatten out 1 1 in out\n", param);
    assert_true(!fclose(bin) && !fclose(param));
    return path;
}
