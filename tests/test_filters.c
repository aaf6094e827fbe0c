/* Each kernel of the CPU's linear filters against the reference: at odd sizes, with extreme values,
 * and with results that go past the cache. Each case also says which kernel it must get. */
#include "cases.h"
#include "cpu/cpu.h"
#include "filter_kernels.h"
#include "support.h"

static const struct filter {
    filter_kernel kernel;
    test_case test;
} filters[] = {
    {STENCIL, {SFUMO_U8, 3, "sobel --dx 1 --type s16 {border}"}},
    {STENCIL, {SFUMO_U8, 1, "box --size 3 {border}"}},
    {STENCIL, {SFUMO_U8, 5, "filter --kernel '-9 0 3; 0 124 -1' --delta -99 {border}"}},
    {ANY_PAIRS, {SFUMO_U8, 5, "blur --size 3 {border}"}},
    {ANY_PAIRS, {SFUMO_U8, 2, "blur --size 7x21 --sigma 0.45,6 {border}"}},
    {ANY_PAIRS, {SFUMO_U8, 6, "blur --size 9 {border}"}},
    {ANY_PAIRS,
     {SFUMO_U8, 1, "sepfilter --kx 1,-9,200,-40,0,1,1,1,1 --ky -2,0,1,3,-1,1 --delta 9 {border}"}},
    {THREE_PAIRS, {SFUMO_U8, 3, "blur --size 5 --sigma 1.1 {border}"}},
    {THREE_PAIRS, {SFUMO_U8, 1, "sobel --dy 1 --size 5 --type s16 {border}"}},
    {THREE_PAIRS, {SFUMO_U8, 4, "box --size 5x6 {border}"}},
    {NEIGHBOURS, {SFUMO_U8, 1, "blur --size 21x5 --sigma 3 {border}"}},
    {NEIGHBOURS,
     {SFUMO_U8, 2, "sepfilter --kx 1,-3,0,0,9,-60,60,2 --ky 1,2,1,0,0,0,-1 --type s16 {border}"}},
    {NEIGHBOURS, {SFUMO_U8, 3, "blur --size 15 --sigma 2.5 {border}"}},
    {NEIGHBOURS, {SFUMO_U8, 4, "blur --size 31x3 --sigma 9 {border}"}},
    {BYTE_DENSE, {SFUMO_U8, 3, "filter --kernel {3x3} --delta -20 {border}"}},
    {BYTE_DENSE, {SFUMO_U8, 1, "filter --kernel {7x6} --anchor 6,0 {border}"}},
    {RUNNING_SUMS, {SFUMO_U8, 1, "box --size 128x3 {border}"}},
    {RUNNING_SUMS, {SFUMO_U8, 2, "box --size 9x8 {border}"}},
    {RUNNING_SUMS, {SFUMO_U8, 3, "box --size 31 {border}"}},
    {RUNNING_SUMS, {SFUMO_U8, 4, "box --size 4x70 {border}"}},
    {DENSE_3X3, {SFUMO_F32, 1, "filter --kernel {3x3} --delta 1 {border}"}},
    {DENSE, {SFUMO_F32, 3, "filter --kernel {5x1} {border}"}},
    {DENSE, {SFUMO_U16, 1, "filter --kernel {2x2} {border}"}},
    {TALL_DENSE, {SFUMO_F32, 1, "filter --kernel {5x3} --delta 2 {border}"}},
    {TALL_DENSE, {SFUMO_S16, 2, "filter --kernel {4x7} --anchor 0,6 {border}"}},
    {SLIDE, {SFUMO_F32, 1, "sobel --dx 1 {border}"}},
    {SLIDE, {SFUMO_F32, 1, "blur --size 5 {border}"}},
    {WEAVE, {SFUMO_F32, 3, "blur --size 7 {border}"}},
    {TWO_PASSES, {SFUMO_F32, 1, "blur --size 31x5 {border}"}},
    {TWO_PASSES, {SFUMO_F32, 2, "sepfilter --kx {4x1} --ky {1x1} --anchor 3,0 {border}"}},
    {TWO_PASSES, {SFUMO_F32, 3, "unsharp --sigma 1.2 --amount 2 {border}"}},
    {TWO_PASSES, {SFUMO_U8, 3, "unsharp --sigma 0.7 {border}"}},
    {TWO_PASSES, {SFUMO_F32, 4, "sepfilter --kx {1x1} --ky {9x1} --delta 2 {border}"}},
    {TWO_PASSES, {SFUMO_F32, 5, "blur --size 5x3 {border}"}},
};

/* Thirds of noise, of noise with the type's two ends alone, and of the upper end. */
static void fill_with_extremes(const sfumo_tensor *picture, uint64_t seed) {
    const bool is_float = sf_is_float(picture->type);
    const double low = is_float ? -3e38 : sf_types[picture->type].low,
                 high = is_float ? 3e38 : sf_types[picture->type].high;
    const int width = sf_width(picture);
    fill_randomly(picture, seed);
    for (int y = 0; y < sf_height(picture); y++)
        for (int x = width / 3; x < width - 2; x++)
            for (int c = 0; c < sf_channels(picture); c++)
                sf_store(picture->type, sf_sample_at(picture, x, y, c),
                         x < 2 * width / 3 && sf_random(&seed) % 2 ? low : high);
}

/* Runs a batch that repeats one picture, with more than so many bytes of results. */
static void compare(sfumo_device *device, const struct filter *filter, int width, int height,
                    int64_t bytes, int turn) {
    sfumo_device *reference = open_device("reference", (sfumo_device_options){0});
    sfumo_tensor picture = new_picture(filter->test.type, width, height, filter->test.channels);
    fill_with_extremes(&picture, (uint64_t)turn);
    char *pipeline = spell_out(&filter->test, turn % 5);
    sfumo_tensor expected = run_on(reference, pipeline, &picture);
    const int64_t size = sf_packed_size(&expected), items = bytes / size + 1;

    sfumo_named_tensor input = {NULL, sf_restack(&(sf_stack){picture, 0}, items, SFUMO_NHWC)};
    sfumo_graph *graph = graph_of(pipeline);
    sfumo_plan *plan;
    assert_ok(sfumo_plan_create_named(device, graph, &input, 1, &(sfumo_plan_options){SFUMO_NHWC},
                                      &plan));
    const bool is_light = filter->kernel == THREE_PAIRS || filter->kernel == NEIGHBOURS;
    if (kernel_of(plan) != (is_light && has_quads(device) ? QUADS : filter->kernel))
        stop("%s: got kernel %d", pipeline, (int)kernel_of(plan));
    sfumo_named_tensor output = {NULL, sfumo_plan_output_named(plan, NULL)};
    char *memory = calloc((size_t)(items * size + SF_CACHE_LINE), 1);
    assert_non_null(memory);
    output.tensor.data = memory + turn * sf_size_of(expected.type) % SF_CACHE_LINE;
    assert_ok(sfumo_plan_run_named(plan, &input, 1, &output, 1, NULL));

    sfumo_tensor got = expected;
    got.data = output.tensor.data;
    assert_close(&got, &expected, 0, pipeline);
    if (memcmp(got.data, (char *)got.data + size, (size_t)((items - 1) * size)) != 0)
        stop("%s: the items of a batch differ, at a width of %d", pipeline, width);
    sfumo_plan_free(plan);
    sfumo_graph_free(graph);
    free(memory), free(pipeline), free(expected.data), free(picture.data);
    sfumo_device_close(reference);
}

static void kernels_match_the_reference(void **state) {
    static const int sizes[][2] = {{1, 9}, {43, 38}, {129, 7}, {331, 21}, {1187, 6}};
    sfumo_device *device = open_device(*state, (sfumo_device_options){.threads = 2});
    for (int i = 0; i < SF_COUNT(filters); i++)
        for (int k = 0; k < SF_COUNT(sizes); k++)
            compare(device, &filters[i], sizes[k][0], sizes[k][1], 0, i + k);
    sfumo_device_close(device);
}

/* Rows that all start alike in their cache lines, and rows that do not. */
static void streamed_results_match_the_reference(void **state) {
    static const int widths[] = {2240, 2203};
    sfumo_device *device = open_device(*state, (sfumo_device_options){.threads = 2});
    const bool is_slow = !strcmp(((sf_cpu *)device)->kernels->isa, "baseline");
    for (int i = 0; i < SF_COUNT(filters); i += is_slow ? SF_COUNT(filters) - 1 : 1)
        for (int k = 0; k < SF_COUNT(widths); k++)
            compare(device, &filters[i], widths[k], 9, 2 * (int64_t)SF_STREAM_BYTES, 3 * i + k);
    sfumo_device_close(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(kernels_match_the_reference),
                                       cmocka_unit_test(streamed_results_match_the_reference)};
    return run_on_each_device(CPUS, tests, SF_COUNT(tests)) != 0;
}
