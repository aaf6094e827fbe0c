/* The CPU's kernels for special ratios, which random sizes would seldom reach, against the
 * reference: at many widths, on extreme values, in chains and in crops. */
#include "support.h"

typedef struct family {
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
    for (int width = 1, turn = 0; width < 3000; width += width < 80 ? 1 + width / 8 : width + 1) {
        for (int channels = 1; channels <= 4; channels++, turn++) {
            sfumo_tensor input = new_picture(family.type, family.multiple * width,
                                             family.multiple * (1 + turn % 7), channels);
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
    sfumo_device_close(device);
    sfumo_device_close(reference);
}

static void halving_matches_the_reference(void **state) {
    static const sfumo_type types[] = {SFUMO_U8, SFUMO_F32, SFUMO_F64};
    for (int i = 0; i < SF_COUNT(types); i++)
        compare_family(
            *state,
            (family){types[i],
                     2,
                     {"resize --scale 0.5 --method area",
                      "blur --size 3 | resize --scale 0.5 --method linear | box --size 2"}});
}

static void doubling_matches_the_reference(void **state) {
    compare_family(*state,
                   (family){SFUMO_U8,
                            1,
                            {"resize --scale 2 --method cubic", "resize --scale 2",
                             "box --size 2 | resize --scale 2 --method linear | box --size 3",
                             "resize --scale 2 --method cubic | slice --index '1:, 1:'"}});
}

static void picking_matches_the_reference(void **state) {
    for (sfumo_type type = SFUMO_U8; type <= SFUMO_U16; type++)
        compare_family(*state, (family){type,
                                        1,
                                        {"resize --scale 2.3 --method nearest | box --size 3",
                                         "resize --scale 0.7 --method nearest"}});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(halving_matches_the_reference),
                                       cmocka_unit_test(doubling_matches_the_reference),
                                       cmocka_unit_test(picking_matches_the_reference)};
    return run_on_each_device(CPUS, tests, SF_COUNT(tests)) != 0;
}
