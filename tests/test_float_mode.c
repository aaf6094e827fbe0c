/* The floating-point mode of the program that calls the library. */
#include <fenv.h>

#include "support.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

enum { UPWARD, DOWNWARD, TOWARD_ZERO, FLUSHING, TRAPPING, MODES };

static uint64_t read_mode(void) {
#if defined(__x86_64__)
    uint64_t control = _mm_getcsr() & ~_MM_EXCEPT_MASK;
#else
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
#endif
    return control << 32 | (uint64_t)(fegetround() | fegetexcept());
}

static uint64_t set_mode(int mode) {
    static const int roundings[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    fesetenv(FE_DFL_ENV);
    if (mode == TRAPPING)
        feenableexcept(FE_ALL_EXCEPT); /* which most Arm cores cannot do */
    else if (mode != FLUSHING)
        fesetround(roundings[mode]);
    else
#if defined(__x86_64__)
        _mm_setcsr(_mm_getcsr() | 0x8040);
#else
        __asm__ volatile("msr fpcr, %0" : : "r"(UINT64_C(1) << 24));
#endif
    return read_mode();
}

/* The second has denormals, and the third overflows. */
static const char *const pipelines[] = {
    "blur --sigma 1.3 | resize --scale 0.7 | convert --type u8 --scale 0.37",
    "convert --scale 1e-42 | sepfilter --kx '0.1 0.7 0.2' --ky '1/3 1/3 1/3'",
    "convert --scale 1e37 | convert --type u8 --scale 1e-37",
};

static void the_callers_mode_changes_nothing(void **state) {
    sfumo_tensor input = new_picture(SFUMO_F32, 400, 300, 1);
    fill_randomly(&input, 1);
    sfumo_device *reference = open_device("reference", (sfumo_device_options){0});
    for (int i = 0; i < SF_COUNT(pipelines); i++) {
        sfumo_tensor expected = run_on(reference, pipelines[i], &input), got = expected,
                     later = got;
        assert_ok(sf_allocate_host(&got) || sf_allocate_host(&later));
        for (int mode = 0; mode < MODES; mode++) {
            sfumo_device *device;
            uint64_t before = set_mode(mode);
            bool failed =
                sfumo_device_open(*state, &(sfumo_device_options){.threads = 4}, &device) ||
                sfumo_apply(device, &input, &got, pipelines[i]);
            uint64_t after = read_mode();
            fesetenv(FE_DFL_ENV);
            assert_ok(failed || sfumo_apply(device, &input, &later, pipelines[i]));
            assert_int_equal(after, before);
            assert_close(&got, &expected, 0, pipelines[i]);
            assert_close(&later, &expected, 0, pipelines[i]);
            sfumo_device_close(device);
        }
        free(expected.data), free(got.data), free(later.data);
    }
    sfumo_device_close(reference);
    free(input.data);
}

static int note_and_change_mode(void *user, double done) {
    (void)done;
    int *first_seen = user;
    *first_seen = *first_seen < 0 ? fegetround() : *first_seen;
    return fesetround(FE_DOWNWARD);
}

static void a_callback_has_the_callers_mode(void **state) {
    const char *two_steps = "blur --sigma 1 | slice --index ::-1 | blur --sigma 2";
    sfumo_device *device = open_device(*state, (sfumo_device_options){0});
    sfumo_tensor picture = new_picture(SFUMO_F32, 40, 30, 1);
    fill_randomly(&picture, 1);
    sfumo_tensor expected = run_on(device, two_steps, &picture);
    sfumo_graph *graph = graph_of(two_steps);
    sfumo_plan *plan;
    assert_ok(sfumo_plan_create(device, graph, &picture, &plan));
    int seen = -1;
    fesetround(FE_UPWARD);
    sfumo_status status =
        sfumo_plan_run(plan, &picture, &picture,
                       &(sfumo_run_options){.progress = note_and_change_mode, .user = &seen});
    int after = fegetround();
    fesetround(FE_TONEAREST);
    assert_ok(status);
    assert_true(seen == FE_UPWARD && after == FE_DOWNWARD);
    assert_close(&picture, &expected, 0, two_steps);
    sfumo_plan_free(plan), sfumo_graph_free(graph), sfumo_device_close(device);
    free(picture.data), free(expected.data);
}

int main(void) {
    const struct CMUnitTest on_each[] = {cmocka_unit_test(the_callers_mode_changes_nothing),
                                         cmocka_unit_test(a_callback_has_the_callers_mode)};
    return run_on_each_device(CPUS | GPUS, on_each, SF_COUNT(on_each)) != 0;
}
