/* Each of a GPU's kernels for large windows and for shrinking is chosen for its kind of job, and
 * matches the reference where its sums are largest and where they are ties. test_primitives.c has
 * the borders, sizes and layouts. */
#include <math.h>

#include "cases.h"
#include "gpu/byte_windows.h"
#include "support.h"

enum { WIDTH = 301, HEIGHT = 93 };

typedef enum pattern { NOISE, HIGHEST, STRIPES, HALVES, PATTERNS } pattern;

static const struct {
    test_case test;
    const char *kernel;     /* or NULL for one that is not tested here */
    const char *with_bands; /* where the tensor cores multiply bytes, if that differs */
} jobs[] = {
    {{SFUMO_U8, 3, "blur --size 15 --sigma 2.5"}, NULL, "_banded"},
    {{SFUMO_U8, 3, "gray | blur --size 63x31 --sigma 10 --border wrap"}, NULL, "_banded"},
    {{SFUMO_U8, 4, "blur --size 31 --sigma 5,0.29 --border replicate"}, NULL, "_banded"},
    {{SFUMO_U16, 3, "blur --size 15 --sigma 2.5 --border constant --border-value 65535"},
     NULL,
     "_banded"},
    {{SFUMO_U8, 3, "box --size 16"}, NULL, "_banded"},
    {{SFUMO_U8, 1, "box --size 47x22"}, NULL, "_banded"},
    {{SFUMO_U8, 3, "blur --size 201 --sigma 60 --border reflect"}, NULL, "_banded"},
    {{SFUMO_U8, 3, "box --size 330x200"}, "_running"},
    {{SFUMO_U8, 3, "filter --kernel {14x11} --anchor 2,9 --delta 100"}, "_tiled"},
    {{SFUMO_U8, 3, "resize --scale 0.3 --method linear"}, "_direct"},
    {{SFUMO_F32, 1, "resize --scale 0.3 --method cubic"}, "_direct"},
};

static void draw(const sfumo_tensor *picture, pattern pattern) {
    const bool is_float = sf_is_float(picture->type);
    const double high = is_float ? INFINITY : sf_types[picture->type].high;
    fill_randomly(picture, 1);
    for (int64_t i = 0; pattern != NOISE && i < sf_elements(picture); i++) {
        int64_t x = i / sf_channels(picture) % WIDTH, y = i / sf_channels(picture) / WIDTH;
        bool is_high = pattern == STRIPES ? x % 2 : pattern == HALVES ? y % 40 > x % 90 : true;
        sf_store(picture->type, sf_origin(picture) + i * sf_size_of(picture->type),
                 is_high ? high : -0.0);
    }
}

static void assert_uses(sfumo_device *device, const char *pipeline, const sfumo_tensor *picture,
                        const char *kernel) {
    sfumo_graph *graph = graph_of(pipeline);
    sfumo_plan *plan;
    assert_ok(sfumo_plan_create(device, graph, picture, &plan));
    if (!strstr(sfumo_plan_explain(plan), kernel))
        stop("no %s in:\n%s", kernel, sfumo_plan_explain(plan));
    sfumo_plan_free(plan);
    sfumo_graph_free(graph);
}

static void tuned_kernels_are_chosen_and_exact(void **state) {
    sfumo_device *device = open_device(*state, (sfumo_device_options){0}),
                 *reference = open_device("reference", (sfumo_device_options){0});
    const bool is_gpu = !device->moves_pages,
               has_bands = is_gpu && sf_multiplies_bytes((const sf_gpu *)device);
    for (int i = 0; is_gpu && i < SF_COUNT(jobs); i++) {
        const char *kernel = has_bands && jobs[i].with_bands ? jobs[i].with_bands : jobs[i].kernel;
        if (!kernel)
            continue;
        char *pipeline = spell_out(&jobs[i].test, 0);
        sfumo_tensor picture = new_picture(jobs[i].test.type, WIDTH, HEIGHT, jobs[i].test.channels);
        assert_uses(device, pipeline, &picture, kernel);
        for (int pattern = 0; pattern < PATTERNS; pattern++) {
            draw(&picture, (enum pattern)pattern);
            sfumo_tensor got = run_on(device, pipeline, &picture),
                         expected = run_on(reference, pipeline, &picture);
            assert_close(&got, &expected, 0, pipeline);
            free(got.data);
            free(expected.data);
        }
        free(picture.data);
        free(pipeline);
    }
    sfumo_device_close(reference);
    sfumo_device_close(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(tuned_kernels_are_chosen_and_exact)};
    return run_on_each_device(GPUS, tests, SF_COUNT(tests)) != 0;
}
