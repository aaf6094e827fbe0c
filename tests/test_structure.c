/* The CPU's link for structure tensors against the reference, and graphs that only look like one.
 */
#include <stdatomic.h>

#include "base/text.h"
#include "cpu/corners.h"
#include "cpu/cpu.h"
#include "support.h"

#define SLOPES "dx = sobel --dx 1 --type f32 %s; dy = sobel --dy 1 --type f32 %s; "
#define MOMENT(name, product) name " = calc --expr '" product "' | %s; "
#define TENSOR SLOPES MOMENT("xx", "dx*dx") MOMENT("xy", "dy*dx") MOMENT("yy", "dy*dy")
#define HARRIS "calc --expr 'xx*yy - xy*xy - 0.04*(xx + yy)*(xx + yy)'"

static const sf_corner_kernels *real;
static atomic_bool reached;

static void watch_slopes(sf_slopes *out, const void *const *rows, int left, int count) {
    reached = true;
    real->slopes(out, rows, left, count);
}

static sfumo_device *open_watched(const char *name) {
    static sf_kernels kernels;
    static sf_corner_kernels corners;
    sf_cpu *cpu = (sf_cpu *)open_device(name, (sfumo_device_options){.threads = 3});
    kernels = *cpu->kernels;
    corners = *(real = kernels.corners);
    corners.slopes = watch_slopes;
    kernels.corners = &corners;
    cpu->kernels = &kernels;
    return &cpu->device;
}

/* Every other picture is black and white, which gives the steepest slopes. */
static void compare(const char *name, const char *pipeline, bool is_tensor) {
    static const int sizes[][2] = {{1, 1},   {2, 5},   {3, 2},    {17, 9},  {95, 4},
                                   {384, 6}, {385, 7}, {771, 13}, {9001, 5}};
    sfumo_device *device = open_watched(name),
                 *reference = open_device("reference", (sfumo_device_options){0});
    reached = false;
    for (int i = 0; i < SF_COUNT(sizes); i++) {
        sfumo_tensor input = new_picture(SFUMO_U8, sizes[i][0], sizes[i][1], 1);
        fill_randomly(&input, (uint64_t)i);
        uint8_t *bytes = (uint8_t *)sf_origin(&input);
        for (int64_t at = 0; i % 2 && at < sf_elements(&input); at++)
            bytes[at] = bytes[at] & 1 ? UINT8_MAX : 0;
        sfumo_tensor got = run_on(device, pipeline, &input),
                     expected = run_on(reference, pipeline, &input);
        assert_close(&got, &expected, 0, pipeline);
        free(got.data), free(expected.data), free(input.data);
    }
    if (reached != is_tensor)
        fail_msg("the wrong way for %s", pipeline);
    sfumo_device_close(device);
    sfumo_device_close(reference);
}

static void compare_tensor(const char *name, const char *slopes, const char *window,
                           const char *rest, bool is_tensor) {
    char pipeline[1024];
    sf_format(pipeline, sizeof pipeline, TENSOR "%s", slopes, slopes, window, window, window, rest);
    compare(name, pipeline, is_tensor);
}

static void tensors_match_the_reference(void **state) {
    compare_tensor(*state, "", "box --size 3", HARRIS, true);
    compare_tensor(*state, "--border replicate", "blur --size 3 --sigma 0.9 --border reflect",
                   "calc --expr '(yy - xx + 2*xy) / 999' --type u8", true);
    compare_tensor(*state, "--border reflect", "box --size 3 --border replicate",
                   HARRIS " | dilate --size 5", true);
    compare_tensor(*state, "", "box --size 3", HARRIS " | slice --index '-3:, -200:'", true);
    compare(*state, "corners --method shi-tomasi", true);
}

static void lookalikes_match_the_reference(void **state) {
    compare_tensor(*state, "--border wrap", "box --size 3", HARRIS, false);
    compare_tensor(*state, "--size 5", "box --size 3", HARRIS, false);
    compare_tensor(*state, "", "box --size 3 --border constant", HARRIS, false);
    compare_tensor(*state, "", "box --size 5", HARRIS, false);
    compare_tensor(*state, "", "box --size 3", "r = " HARRIS "; calc --expr 'r + dx'", false);
}

/* This result is large enough to go past the cache, and its rows start anywhere in a line. */
static void a_streamed_tensor_matches_the_reference(void **state) {
    char pipeline[1024];
    const char *box = "box --size 3";
    sf_format(pipeline, sizeof pipeline, TENSOR HARRIS, "", "", box, box, box);
    sfumo_device *device = open_watched(*state),
                 *reference = open_device("reference", (sfumo_device_options){0});
    sfumo_tensor input = new_picture(SFUMO_U8, 1999, SF_STREAM_BYTES / 4 / 1999 + 1, 1);
    fill_randomly(&input, 1);
    sfumo_tensor got = run_on(device, pipeline, &input);
    input.shape[0] = 12;
    sfumo_tensor expected = run_on(reference, pipeline, &input);
    got.shape[0] = expected.shape[0] = 10;
    assert_close(&got, &expected, 0, pipeline);
    free(got.data), free(expected.data), free(input.data);
    sfumo_device_close(device);
    sfumo_device_close(reference);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(tensors_match_the_reference),
                                       cmocka_unit_test(lookalikes_match_the_reference),
                                       cmocka_unit_test(a_streamed_tensor_matches_the_reference)};
    return run_on_each_device(CPUS, tests, SF_COUNT(tests)) != 0;
}
