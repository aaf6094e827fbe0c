/* The CPU's kernels for special ratios, which random sizes would seldom reach, against the
 * reference: at many widths, on extreme values, in chains and in crops. */
#include <stdatomic.h>

#include "cpu/cpu.h"
#include "cpu/doubles.h"
#include "cpu/resample.h"
#include "support.h"

enum { PAIRS = 1, DOWN = 2, HALVE = 4, HALVE_F64 = 8 };
enum { ACROSS = 16, BILINEAR = 32, SIXTEENTHS = 64, PICK = 128 }; /* these shuffle bytes */

static const sf_kernels *real;
static atomic_int reached;

#define WATCH(flag, kernel, arguments, ...) \
    static void watch_##flag(__VA_ARGS__) { \
        reached |= (flag);                  \
        real->kernel arguments;             \
    }

WATCH(PAIRS, resample->down_pair, (out, in, axis, n), sf_rows out, const sf_source_rows *in,
      const sf_axis *axis, int n)
WATCH(DOWN, resample->double_down, (out, in, how, n), sf_rows out, const sf_source_rows *in,
      const sf_doubling *how, int n)
WATCH(ACROSS, resample->double_across, (out, in, how, n), uint8_t *out, const float *in,
      const sf_doubling *how, int n)
WATCH(HALVE, resample->halve, (out, in, channels, n), void *out, const sf_source_rows *in,
      int channels, int n)
WATCH(HALVE_F64, doubles->halve, (out, upper, lower, ahead, n), double *out, const double *upper,
      const double *lower, ptrdiff_t ahead, int n)
WATCH(BILINEAR, resample->bilinear, (out, in, weights, taps, first, n), uint8_t *out,
      const sf_source_rows *in, const float weights[2], const sf_sample_taps *taps, ptrdiff_t first,
      int n)
WATCH(SIXTEENTHS, resample->sixteenths, (out, in, table, first, n), sf_rows out,
      const sf_blended_rows *in, const sf_sixteenths *table, ptrdiff_t first, int n)
WATCH(PICK, resample->pick, (out, in, how, spans, first, n), char *out, const char *in,
      const sf_picking *how, const sf_span *spans, int first, int n)

/* Makes a device note which of those kernels it runs. Returns the ones that it has. */
static int watch_kernels(sf_cpu *cpu) {
    static sf_kernels kernels;
    static sf_resample_kernels resample;
    static sf_double_kernels doubles;
    real = cpu->kernels;
    kernels = *real, resample = *real->resample, doubles = *real->doubles;
    kernels.resample = &resample, kernels.doubles = &doubles;
    cpu->kernels = &kernels;
    reached = 0;
    resample.down_pair = watch_PAIRS, resample.double_down = watch_DOWN;
    resample.halve = watch_HALVE, doubles.halve = watch_HALVE_F64;
    if (!resample.pick)
        return ~(ACROSS | BILINEAR | SIXTEENTHS | PICK);
    resample.double_across = watch_ACROSS, resample.bilinear = watch_BILINEAR;
    resample.sixteenths = watch_SIXTEENTHS, resample.pick = watch_PICK;
    return ~0;
}

typedef struct family {
    int kernels; /* that it must reach */
    sfumo_type type;
    int multiple; /* of the input's sides */
    const char *pipelines[6];
} family;

/* Black and white alone make cubic sums overshoot, and linear ones tie. */
static void make_extreme(const sfumo_tensor *picture) {
    uint8_t *bytes = (uint8_t *)sf_origin(picture);
    for (int64_t i = 0; picture->type == SFUMO_U8 && i < sf_elements(picture); i++)
        bytes[i] = bytes[i] & 1 ? UINT8_MAX : 0;
}

static void compare_family(const char *name, family family) {
    sfumo_device *reference = open_device("reference", (sfumo_device_options){0});
    sfumo_device *device = open_device(name, (sfumo_device_options){.threads = 3});
    const int expected_kernels = family.kernels & watch_kernels((sf_cpu *)device);
    for (int width = 1, turn = 0; width < 3000; width += width < 80 ? 1 + width / 8 : width + 1) {
        for (int channels = 1; channels <= 4; channels++, turn++) {
            const int height = 1 + turn % 7 + (turn % 5 == 0 && width < 400 ? 24 : 0);
            sfumo_tensor input = new_picture(family.type, family.multiple * width,
                                             family.multiple * height, channels);
            fill_randomly(&input, (uint64_t)turn);
            if (turn % 3 == 0)
                make_extreme(&input);
            for (const char *const *pipeline = family.pipelines; *pipeline; pipeline++) {
                sfumo_tensor got = run_on(device, *pipeline, &input),
                             expected = run_on(reference, *pipeline, &input);
                assert_close(&got, &expected, 0, *pipeline);
                free(got.data), free(expected.data);
            }
            free(input.data);
        }
    }
    assert_int_equal(reached & expected_kernels, expected_kernels);
    sfumo_device_close(device);
    sfumo_device_close(reference);
}

static void halving_matches_the_reference(void **state) {
    static const sfumo_type types[] = {SFUMO_U8, SFUMO_F32, SFUMO_F64};
    for (int i = 0; i < SF_COUNT(types); i++)
        compare_family(
            *state,
            (family){types[i] == SFUMO_F64 ? HALVE_F64 : HALVE,
                     types[i],
                     2,
                     {"resize --scale 0.5 --method area",
                      "blur --size 3 | resize --scale 0.5 --method linear | box --size 2"}});
}

static void doubling_matches_the_reference(void **state) {
    compare_family(*state,
                   (family){PAIRS | DOWN | ACROSS,
                            SFUMO_U8,
                            1,
                            {"resize --scale 2 --method cubic", "resize --scale 2",
                             "box --size 2 | resize --scale 2 --method cubic | box --size 3",
                             "resize --scale 2 --method cubic | slice --index '1:, 1:'"}});
}

static void sixteenths_match_the_reference(void **state) {
    compare_family(*state,
                   (family){SIXTEENTHS,
                            SFUMO_U8,
                            1,
                            {"resize --scale 2 --method linear",
                             "box --size 2 | resize --scale 4 --method linear | box --size 3",
                             "resize --scale 2 --method linear | slice --index '1:, 1:'"}});
}

static void two_taps_match_the_reference(void **state) {
    compare_family(*state,
                   (family){BILINEAR,
                            SFUMO_U8,
                            3,
                            {"resize --scale 0.3 --method linear",
                             "box --size 2 | resize --scale 0.61 --method linear | box --size 3",
                             "resize --scale 0.34 --method linear | slice --index ':, -19:'"}});
}

static void picking_matches_the_reference(void **state) {
    for (sfumo_type type = SFUMO_U8; type <= SFUMO_U16; type++)
        compare_family(*state, (family){PICK,
                                        type,
                                        1,
                                        {"resize --scale 2.3 --method nearest | box --size 3",
                                         "resize --scale 0.7 --method nearest"}});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(halving_matches_the_reference),
                                       cmocka_unit_test(doubling_matches_the_reference),
                                       cmocka_unit_test(sixteenths_match_the_reference),
                                       cmocka_unit_test(two_taps_match_the_reference),
                                       cmocka_unit_test(picking_matches_the_reference)};
    return run_on_each_device(CPUS, tests, SF_COUNT(tests)) != 0;
}
