/* Seeded random chains of filters on random sizes: the CPU's strips, bands and blocks against the
 * reference. A GPU would compile a kernel for nearly every one, so it has only the table of cases.
 * An argument gives the number of chains. */
#include "cases.h"
#include "support.h"

static long chain_count = 300;

static int pick(uint64_t *seed, int low, int high) {
    return low + (int)(sf_random(seed) % (uint64_t)(high - low + 1));
}

/* Mostly small, sometimes much larger. */
static int pick_size(uint64_t *seed, int usual, int most) {
    return pick(seed, 1, pick(seed, 0, 5) ? usual : most);
}

static void append_stage(sf_text *text, uint64_t *seed, bool has_colours) {
    static const char *const types[] = {"u8", "u16", "s16", "f32"};
    static const char *const methods[] = {"nearest", "linear", "cubic", "area", "lanczos"};
    static const char *const indices[] = {"::-1", ":, ::-1", "::2, ::3", "-9:, -700:"};
    const char *type = types[pick(seed, 0, 3)];
    int width = pick_size(seed, 9, 250), height = pick_size(seed, 9, 40),
        kind = pick(seed, 0, 9 + has_colours);
    int x = pick(seed, 0, (kind == 3 ? width % 20 : width - 1)), y = pick(seed, 0, height - 1);
    switch (kind) {
    case 0:
    case 1: sf_append(text, "blur --size %dx%d {border}", width | 1, height | 1); break;
    case 2:
        sf_append(text, "sepfilter --kx {%dx1} --ky {%dx1} --anchor %d,%d {border}", width, height,
                  x, y);
        break;
    case 3:
        sf_append(text, "filter --kernel {%dx%d} --anchor %d,%d --type %s {border}", width % 20 + 1,
                  height, x, y, type);
        break;
    case 4: sf_append(text, "box --size %dx%d {border}", width, height); break;
    case 5: sf_append(text, "unsharp --sigma %d/9 {border}", height); break;
    case 6:
        sf_append(text, "resize --scale %d/9 --method %s", height % 15 + 1, methods[width % 5]);
        break;
    case 7: sf_append(text, "convert --type %s --scale 0.7", type); break;
    case 8: sf_append(text, "slice --index '%s'", indices[width % 4]); break;
    case 9:
        sf_append(text, "sobel --dy 1 --size %d --type %s {border}", width % 5 | 1, type);
        break;
    default: sf_append(text, "gray");
    }
}

static void random_chains_match_the_reference(void **state) {
    sfumo_device *reference = open_device("reference", (sfumo_device_options){0});
    for (uint64_t number = 0; number < (uint64_t)chain_count; number++) {
        uint64_t seed = number;
        sf_text text = {0};
        for (int stages = pick(&seed, 1, 3); stages--; sf_append(&text, stages ? " | " : " "))
            append_stage(&text, &seed, true);
        if (number % 10 == 0)
            sf_append(&text, "| corners --diff 3 --ratio 1");
        test_case test = {(sfumo_type)pick(&seed, SFUMO_U8, SFUMO_F32), pick(&seed, 1, 4),
                          text.data};
        int width = pick_size(&seed, 900, 6000), height = pick(&seed, 1, 1 + 20000 / (width + 100));
        sfumo_device *device =
            open_device(*state, (sfumo_device_options){.threads = pick(&seed, 1, 6)});
        sfumo_tensor input = new_picture(test.type, width, height, test.channels);
        fill_randomly(&input, number);
        char *pipeline = spell_out(&test, pick(&seed, 0, 4));
        sfumo_tensor got = run_on(device, pipeline, &input),
                     expected = run_on(reference, pipeline, &input);
        sf_append(&text, "on %s, chain %d", sf_describe(&input).text, (int)number);
        assert_close(&got, &expected, 0, text.data);
        free(input.data), free(got.data), free(expected.data), free(pipeline), free(text.data);
        sfumo_device_close(device);
    }
    sfumo_device_close(reference);
}

/* Fills the input from the seed, and frees it. */
static void compare_on(sfumo_device *device, sfumo_device *reference, const test_case *test,
                       int border, sfumo_tensor input, uint64_t seed) {
    fill_randomly(&input, seed);
    char *pipeline = spell_out(test, border);
    sfumo_tensor got = run_on(device, pipeline, &input),
                 expected = run_on(reference, pipeline, &input);
    assert_close(&got, &expected, 0, pipeline);
    free(input.data), free(got.data), free(expected.data), free(pipeline);
}

static void chains_take_any_number_of_bands(void **state) {
    static const char *const others[] = {"resize --width 3 --height 2 --method area",
                                         "resize --scale 0.5 --method area"};
    sfumo_device *reference = open_device("reference", (sfumo_device_options){0});
    sfumo_device *device = open_device(*state, (sfumo_device_options){0});
    for (uint64_t number = 0; number < (uint64_t)chain_count / 3; number++) {
        uint64_t seed = number;
        sf_text text = {0};
        if (number % 10 < 2)
            sf_append(&text, "%s | ", others[number % 10]);
        for (int stages = pick(&seed, 1, 2); stages--; sf_append(&text, stages ? " | " : " "))
            append_stage(&text, &seed, false);
        int channels = number % 20 ? 4 + pick_size(&seed, 16, SF_MAX_CHANNELS - 4) : 255;
        test_case test = {(sfumo_type)pick(&seed, SFUMO_U8, SFUMO_F32), channels, text.data};
        int width = 2 * pick(&seed, 1, (number % 20 ? 3000 : 150000) / channels);
        sfumo_tensor input = new_picture(test.type, width, 2 * pick(&seed, 3, 8), channels);
        compare_on(device, reference, &test, pick(&seed, 0, 4), input, number);
        free(text.data);
    }
    sfumo_device_close(device);
    sfumo_device_close(reference);
}

/* A wrapped row needs its other end, even if the links after it read neither that nor near it. */
static void wrapping_before_a_sparse_reader(void **state) {
    static const char *const pipelines[] = {
        "filter --kernel 1,1,1,1,1,1,1,1,1 --anchor 8,0 --border wrap | resize --scale 0.11 "
        "--method nearest",
        "convert --type f32 | filter --kernel 1,1,1,1,1,1,1,1,1 --anchor 0,0 --border wrap | "
        "resize --width 91 --height 7 --method nearest",
    };
    sfumo_device *reference = open_device("reference", (sfumo_device_options){0});
    sfumo_device *device = open_device(*state, (sfumo_device_options){0});
    sfumo_tensor input = new_picture(SFUMO_U8, 900, 40, 3);
    fill_randomly(&input, 1);
    for (int i = 0; i < SF_COUNT(pipelines); i++) {
        sfumo_tensor got = run_on(device, pipelines[i], &input),
                     expected = run_on(reference, pipelines[i], &input);
        assert_close(&got, &expected, 0, pipelines[i]);
        free(got.data), free(expected.data);
    }
    free(input.data);
    sfumo_device_close(device);
    sfumo_device_close(reference);
}

/* Squares of floats have kernels of their own: alone, and in branches, whose blocks are longer. */
static void squares_match_the_reference(void **state) {
    sfumo_device *reference = open_device("reference", (sfumo_device_options){0});
    sfumo_device *device = open_device(*state, (sfumo_device_options){0});
    for (uint64_t number = 0; number < 112; number++) {
        uint64_t seed = number;
        sf_text text = {0};
        int side = 3 + 2 * (int)(number % 7), channels = 1 + (int)(number / 7 % 4);
        if (number % 3)
            sf_append(&text, "a = blur --size %d {border}", side);
        else
            sf_append(&text, "a = sepfilter --kx {%dx1} --ky {%dx1} --delta 1 {border}", side,
                      side);
        if (number / 28 % 2)
            sf_append(&text, "; b = blur --size 7; calc --expr '%s'%s",
                      number % 2 ? "a - b" : "b - a", number % 5 ? "" : " | box");
        sfumo_tensor input =
            new_picture(SFUMO_F32, pick_size(&seed, 2500 / channels, 40), 9, channels);
        fill_randomly(&input, number);
        char *pipeline = spell_out(&(test_case){.pipeline = text.data}, pick(&seed, 0, 4));
        sfumo_tensor got = run_on(device, pipeline, &input),
                     expected = run_on(reference, pipeline, &input);
        assert_close(&got, &expected, 0, pipeline);
        free(input.data), free(got.data), free(expected.data), free(pipeline), free(text.data);
    }
    sfumo_device_close(device);
    sfumo_device_close(reference);
}

/* A narrow picture's bands are computed side by side, from any layout and into any. */
static void narrow_pictures_match_the_reference(void **state) {
    sfumo_device *reference = open_device("reference", (sfumo_device_options){0});
    sfumo_device *device = open_device(*state, (sfumo_device_options){.threads = 3});
    for (uint64_t number = 0; number < (uint64_t)chain_count; number++) {
        uint64_t seed = number;
        sf_text text = {0};
        if (number % 7 == 0)
            sf_append(&text, "slice --index ':, ::-1' | ");
        append_stage(&text, &seed, false);
        test_case test = {(sfumo_type)pick(&seed, SFUMO_U8, SFUMO_F32), pick(&seed, 1, 4),
                          text.data};
        sfumo_tensor input = new_picture(test.type, pick(&seed, 1, 90 / test.channels),
                                         pick_size(&seed, 40, 600), test.channels);
        compare_on(device, reference, &test, pick(&seed, 0, 4), input, number);
        free(text.data);
    }
    sfumo_device_close(device);
    sfumo_device_close(reference);
}

/* So many corners are sorted in buckets, by several threads. */
static void many_corners_match_the_reference(void **state) {
    static const char *const pipelines[] = {
        "corners --ratio 1",
        "corners --method fast --quality 0.4",
        "corners --method shi-tomasi --quality 0.001 --max 5000",
        "corners --method fast --min-distance 3",
        "threshold --value 200 | corners --radius 2 --geom 5 --ratio 1", /* nearly all are ties */
    };
    sfumo_device *reference = open_device("reference", (sfumo_device_options){0});
    sfumo_device *device = open_device(*state, (sfumo_device_options){.threads = 3});
    sfumo_tensor input = new_picture(SFUMO_U8, 611, 433, 1);
    fill_randomly(&input, 1);
    for (int i = 0; i < SF_COUNT(pipelines); i++) {
        sfumo_tensor got = run_on(device, pipelines[i], &input),
                     expected = run_on(reference, pipelines[i], &input);
        assert_true(expected.shape[0] > 3000);
        assert_close(&got, &expected, 0, pipelines[i]);
        free(got.data), free(expected.data);
    }
    free(input.data);
    sfumo_device_close(device);
    sfumo_device_close(reference);
}

int main(int count, char **words) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_chains_match_the_reference),
                                       cmocka_unit_test(chains_take_any_number_of_bands),
                                       cmocka_unit_test(wrapping_before_a_sparse_reader),
                                       cmocka_unit_test(squares_match_the_reference),
                                       cmocka_unit_test(narrow_pictures_match_the_reference),
                                       cmocka_unit_test(many_corners_match_the_reference)};
    chain_count = count > 1 ? strtol(words[1], NULL, 10) : chain_count;
    return run_on_each_device(CPUS, tests, SF_COUNT(tests)) != 0;
}
