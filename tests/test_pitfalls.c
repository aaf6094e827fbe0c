/* Mistakes that other libraries make, with the right values, on every device. */
#include <math.h>
#include <sys/mman.h>

#include "base/copy.h"
#include "support.h"

static sfumo_device *device_of(void **state) {
    return open_device(*state, (sfumo_device_options){0});
}

static void assert_all_become(sfumo_device *device, const char *pipeline, sfumo_type type,
                              double from, double to) {
    sfumo_tensor flat = new_picture(type, 203, 9, 1);
    fill_with(&flat, from);
    sfumo_tensor got = run_on(device, pipeline, &flat);
    fill_with(&flat, to);
    assert_close(&got, &flat, 0, pipeline);
    free(got.data);
    free(flat.data);
}

static void flat_stays_flat_at_every_sigma(void **state) {
    sfumo_device *device = device_of(state);
    /* A GPU compiles a kernel for each size up to 64 taps, so it gets fewer of those. */
    double factor = sf_has_own_memory(device) ? 3.4 : 1.1;
    for (int n = 0; 0.1 * pow(factor, n) < 511; n++) {
        char pipeline[64];
        sf_format(pipeline, sizeof pipeline, "blur --sigma %g", 0.1 * pow(factor, n));
        assert_all_become(device, pipeline, SFUMO_U8, 255, 255);
        assert_all_become(device, pipeline, SFUMO_U16, 65535, 65535);
    }
    assert_all_become(device, "blur --size 4095", SFUMO_U16, 65535, 65535);
    assert_all_become(device, "blur --size 4095", SFUMO_S16, 32767, 32767);
    sfumo_device_close(device);
}

static void boxes_keep_black_and_white(void **state) {
    sfumo_device *device = device_of(state);
    assert_all_become(device, "box --size 2x1", SFUMO_U8, 0, 0);
    assert_all_become(device, "box --size 2x1", SFUMO_U8, 100, 100);
    assert_all_become(device, "box --size 2x1", SFUMO_U8, 255, 255);
    assert_all_become(device, "box --size 4095", SFUMO_U16, 65535, 65535);
    assert_all_become(device, "box --size 256x128", SFUMO_U16, 65535, 65535);
    assert_all_become(device, "box --size 256", SFUMO_S16, -32768, -32768);
    sfumo_device_close(device);
}

static void derivatives_of_flat_are_zero(void **state) {
    sfumo_device *device = device_of(state);
    assert_all_become(device, "sobel --dx 1 --size 21 --scale 0.1 --delta 7 --type u8", SFUMO_U8,
                      201, 7);
    assert_all_become(device, "sobel --dx 1 --scale 1e9/255", SFUMO_F32, 201, 0);
    assert_all_become(device, "laplacian --size 21 --delta 7 --type u8", SFUMO_U8, 255, 7);
    sfumo_device_close(device);
}

static void huge_results_saturate(void **state) {
    sfumo_device *device = device_of(state);
    assert_all_become(device, "filter --kernel 1e7", SFUMO_U8, 255, 255);
    assert_all_become(device, "filter --kernel -1e7", SFUMO_U8, 255, 0);
    assert_all_become(device, "filter --kernel 1e38", SFUMO_U8, 255, 255);
    assert_all_become(device, "sepfilter --kx 1e7 --ky -1e7", SFUMO_S16, 255, -32768);
    sfumo_device_close(device);
}

static void ties_go_to_even_in_every_column(void **state) {
    sfumo_device *device = device_of(state);
    assert_all_become(device, "sepfilter --kx '1/4 1/2 1/4' --delta 0.5", SFUMO_U8, 2, 2);
    assert_all_become(device, "sepfilter --kx '1/4 1/2 1/4' --delta 0.5", SFUMO_U8, 3, 4);
    sfumo_device_close(device);
}

static sfumo_tensor rolled(const sfumo_tensor *picture) {
    sfumo_tensor result = new_picture(picture->type, sf_width(picture), sf_height(picture), 1);
    for (int y = 0; y < sf_height(picture); y++)
        for (int x = 0; x < sf_width(picture); x++)
            memcpy(sf_sample_at(&result, (x + 11) % sf_width(picture), (y + 5) % sf_height(picture),
                                0),
                   sf_sample_at(picture, x, y, 0), (size_t)sf_size_of(picture->type));
    return result;
}

/* On a torus no place is special, so filtering and rolling commute. */
static void wrap_works_for_every_filter(void **state) {
    static const char *const filters[] = {"blur --size 5",
                                          "box --size 2x1",
                                          "filter --kernel '1 2 -1; 0 1 -2'",
                                          "sepfilter --kx '1/4 1/2 1/4'",
                                          "sobel --dx 1",
                                          "scharr --dy 1",
                                          "laplacian",
                                          "unsharp"};
    sfumo_device *device = device_of(state);
    sfumo_tensor input = new_picture(SFUMO_U8, 31, 13, 1);
    fill_randomly(&input, 1);
    sfumo_tensor moved = rolled(&input);
    for (int i = 0; i < SF_COUNT(filters); i++) {
        char pipeline[96];
        sf_format(pipeline, sizeof pipeline, "%s --border wrap", filters[i]);
        sfumo_tensor filtered = run_on(device, pipeline, &input), expected = rolled(&filtered);
        sfumo_tensor got = run_on(device, pipeline, &moved);
        assert_close(&got, &expected, 0, pipeline);
        free(filtered.data), free(expected.data), free(got.data);
    }
    free(input.data), free(moved.data);
    sfumo_device_close(device);
}

static void nan_spoils_only_its_windows(void **state) {
    static const struct {
        const char *pipeline;
        int spoiled;
    } cases[] = {{"box --size 5x2", 10},
                 {"blur --size 5", 25},
                 {"laplacian --size 13", 169},
                 {"box --size 66x3", 198}};
    sfumo_device *device = device_of(state);
    sfumo_tensor input = new_picture(SFUMO_F32, 160, 64, 1);
    fill_with(&input, 1);
    sf_store(SFUMO_F32, sf_sample_at(&input, 80, 30, 0), NAN);
    for (int i = 0; i < SF_COUNT(cases); i++) {
        sfumo_tensor got = run_on(device, cases[i].pipeline, &input);
        int spoiled = 0;
        for (int64_t n = 0; n < sf_elements(&got); n++)
            spoiled += isnan(((float *)got.data)[n]) != 0;
        assert_int_equal(spoiled, cases[i].spoiled);
        free(got.data);
    }
    free(input.data);
    sfumo_device_close(device);
}

static void strides_may_pass_2_to_the_31(void **state) {
    enum { WIDTH = 70, ROWS = 3 };
    const int64_t stride = (INT64_C(1) << 31) + 4096;
    char *pages = mmap(NULL, (size_t)(ROWS * stride), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(pages != MAP_FAILED);
    sfumo_device *device = device_of(state);
    sfumo_tensor packed = new_picture(SFUMO_U8, WIDTH, ROWS, 1);
    sfumo_tensor input = sfumo_picture(pages, SFUMO_U8, WIDTH, ROWS, 1, stride);
    sfumo_tensor output = sfumo_picture(pages + 2048, SFUMO_U8, WIDTH, ROWS, 1, stride);
    for (int y = 0; y < ROWS; y++)
        memset(pages + y * stride, 40 * (y + 1), WIDTH);
    assert_ok(sfumo_apply(device, &input, &output, "box --size 1x2 --border replicate"));
    assert_true(device->counts.launches > 0);
    sf_copy_host(&output, &packed);
    for (int i = 0; i < WIDTH * ROWS; i++)
        assert_int_equal(((uint8_t *)packed.data)[i], ((int[]){40, 60, 100})[i / WIDTH]);
    free(packed.data);
    munmap(pages, (size_t)(ROWS * stride));
    sfumo_device_close(device);
}

static void assert_like_the_reference(sfumo_device *device, const char *pipeline,
                                      const sfumo_tensor *input) {
    sfumo_device *reference = open_device("reference", (sfumo_device_options){0});
    sfumo_tensor got = run_on(device, pipeline, input),
                 expected = run_on(reference, pipeline, input);
    assert_close(&got, &expected, 0, pipeline);
    free(got.data), free(expected.data);
    sfumo_device_close(reference);
}

/* A CPU sums small filters of bytes in 16 bits. Each row here is a little brighter than the last,
 * so that a box meets sums of all sizes; then stripes drive the others to their extremes. */
static void sums_of_bytes_are_exact(void **state) {
    enum { WIDTH = 150, HEIGHT = 256 };
    static uint8_t pixels[HEIGHT][WIDTH];
    sfumo_device *device = device_of(state);
    sfumo_tensor picture = sfumo_picture(pixels, SFUMO_U8, WIDTH, HEIGHT, 1, 0);
    uint64_t seed = 1;
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        pixels[i / WIDTH][i % WIDTH] =
            (uint8_t)sf_clamp(i / WIDTH + (int)(sf_random(&seed) % 7) - 3, 0, UINT8_MAX);
    char pipeline[96];
    for (int area = 1; area <= 50; area++) {
        sf_format(pipeline, sizeof pipeline, "box --size %dx1", area);
        assert_like_the_reference(device, pipeline, &picture);
    }
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        pixels[i / WIDTH][i % WIDTH] = i / 3 % 2 * UINT8_MAX;
    static const char *const kernels[] = {"'0 0'",
                                          "'127 -127'",
                                          "'128 -128'",
                                          "'64 63' --delta 382",
                                          "'64 63' --delta 383",
                                          "'-64 -63' --delta -384",
                                          "'1 -1' --delta 0.5",
                                          "'90 90 -99'"};
    for (int i = 0; i < 2 * SF_COUNT(kernels); i++) {
        sf_format(pipeline, sizeof pipeline, "filter --type %s --kernel %s", i % 2 ? "s16" : "u8",
                  kernels[i / 2]);
        assert_like_the_reference(device, pipeline, &picture);
    }
    sfumo_device_close(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flat_stays_flat_at_every_sigma),
        cmocka_unit_test(boxes_keep_black_and_white),
        cmocka_unit_test(derivatives_of_flat_are_zero),
        cmocka_unit_test(huge_results_saturate),
        cmocka_unit_test(ties_go_to_even_in_every_column),
        cmocka_unit_test(wrap_works_for_every_filter),
        cmocka_unit_test(nan_spoils_only_its_windows),
        cmocka_unit_test(strides_may_pass_2_to_the_31),
    };
    const struct CMUnitTest on_cpus[] = {cmocka_unit_test(sums_of_bytes_are_exact)};
    int failures = run_on_each_device(CPUS | GPUS, tests, SF_COUNT(tests));
    return failures + run_on_each_device(CPUS, on_cpus, SF_COUNT(on_cpus)) != 0;
}
