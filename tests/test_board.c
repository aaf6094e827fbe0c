/* A binary from another process, on a device that strict.c makes as strict as a board.
 * $STRICT_BOARD names the platform; the default is PoCL. */
#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fpga/board.h"
#include "strict.h"
#include "support.h"

#define POCL "Portable Computing Language"

/* Narrow, so that small pictures take strips, and with a word that divides few rows. */
#define DESIGN \
    "--pixels 3 --max-width 50 --max-taps 9 --max-filter 4 --max-radius 4 --max-channels 4"

static char binary[PATH_MAX];
static sfumo_device *reference, *board;
static void *volatile kept; /* what a lost device keeps on purpose, in a leak checker's sight */

static int compile_binary(void **state) {
    (void)state;
    char line[3 * PATH_MAX];
    sf_format(binary, sizeof binary, "%s/board.bin", scratch_folder());
    sf_format(line, sizeof line, "'%s' compile " DESIGN " --device 'opencl:%s' -o '%s' >/dev/null",
              SFUMO_COMMAND, getenv("STRICT_BOARD"), binary);
    reference = open_device("reference", (sfumo_device_options){0});
    return system(line);
}

static int open_board(void **state) {
    (void)state;
    *strict_record() = (strict_counts){0};
    board = open_device("opencl:accelerator", (sfumo_device_options){.binary = binary});
    return 0;
}

/* Every test also fails if sfumo broke a rule. */
static int close_board(void **state) {
    (void)state;
    unsetenv("STRICT_HANG");
    unsetenv("STRICT_MEMORY");
    unsetenv("STRICT_VAGUE");
    sfumo_device_close(board);
    return strict_record()->violations;
}

static void reopen_with(sfumo_device_options options) {
    sfumo_device_close(board);
    options.binary = binary;
    board = open_device("opencl:accelerator", options);
}

static sfumo_tensor noise(sfumo_type type, int width, int height, int channels) {
    sfumo_tensor picture = new_picture(type, width, height, channels);
    fill_randomly(&picture, (uint64_t)width * 1000 + (uint64_t)height);
    return picture;
}

static void assert_right(const sfumo_tensor *got, const char *pipeline, const sfumo_tensor *input) {
    char what[512];
    sf_format(what, sizeof what, "%s on %s", pipeline, sf_describe(input).text);
    sfumo_tensor expected = run_on(reference, pipeline, input);
    assert_close(got, &expected, 0, what);
    free(expected.data);
}

/* Returns how many steps the fallback ran. */
static int64_t compare(const char *pipeline, const sfumo_tensor *input) {
    int64_t before = board->fallback->counts.launches;
    sfumo_tensor got = run_on(board, pipeline, input);
    assert_right(&got, pipeline, input);
    free(got.data);
    return board->fallback->counts.launches - before;
}

static void compare_on_board(const char *pipeline, const sfumo_tensor *input) {
    if (compare(pipeline, input))
        stop("%s fell back on %s", pipeline, sf_describe(input).text);
}

static sfumo_plan *plan_for(const char *pipeline, const sfumo_tensor *input) {
    sfumo_graph *graph = graph_of(pipeline);
    sfumo_plan *plan;
    assert_ok(sfumo_plan_create(board, graph, input, &plan));
    sfumo_graph_free(graph);
    return plan;
}

/* ---- Results ---- */

static const sfumo_type types[] = {SFUMO_U8, SFUMO_U16, SFUMO_S16, SFUMO_F32};
static const int sizes[][2] = {{1, 1},  {2, 3},  {1, 12}, {7, 1},
                               {50, 9}, {51, 4}, {52, 5}, {211, 13}};

static void filters_match_at_every_size_and_border(void **state) {
    (void)state;
    static const char *const borders[] = {"reflect101",
                                          "reflect",
                                          "replicate",
                                          "wrap",
                                          "constant --border-value -77.5",
                                          "constant --border-value 200"};
    static const char *const filters[] = {
        "blur --size 9 --sigma 2",
        "blur --size 1x5",
        "box --size 4x2",
        "box --size 9",
        "sobel --dx 1 --type s16",
        "sobel --dy 2 --size 9 --type f32",
        "scharr --dx 1",
        "laplacian --type s16",
        "sepfilter --kx '1 -2 3 4' --ky '5 1' --anchor 3,0 --delta -9 --type u16",
        "sepfilter --kx '0.3 0.5 0.1' --anchor 0,2 --delta 0.5",
        "filter --kernel '1 2 3 4; 0 -9 0 1; 2 2 -3 0; 1 0 0 -4' --anchor 0,3 --delta 3",
        "filter --kernel '0.25 1/3; -1.5 2; 0 0.1' --type f32",
        "filter --kernel 0 --delta -0 --type f32",
    };
    for (int s = 0, turn = 0; s < SF_COUNT(sizes); s++) {
        for (int kind = 0; kind < 4 * SF_COUNT(types); kind++, turn++) {
            sfumo_tensor input = noise(types[kind / 4], sizes[s][0], sizes[s][1], kind % 4 + 1);
            for (int f = 0; f < SF_COUNT(filters); f++) {
                char pipeline[256];
                sf_format(pipeline, sizeof pipeline, "%s --border %s", filters[f],
                          borders[(turn + f) % SF_COUNT(borders)]);
                compare_on_board(pipeline, &input);
            }
            free(input.data);
        }
    }
}

static void an_infinity_stays_within_its_window(void **state) {
    (void)state;
    sfumo_tensor input = noise(SFUMO_F32, 70, 24, 1);
    *(float *)sf_sample_at(&input, 48, 5, 0) = INFINITY;
    *(float *)sf_sample_at(&input, 20, 12, 0) = NAN;
    compare_on_board("blur --size 3", &input);
    compare_on_board("filter --kernel '1 2; 3 4'", &input);
    compare_on_board("corners", &input);
    free(input.data);
}

static void corners_match_across_strips(void **state) {
    (void)state;
    static const char *const pipelines[] = {"corners --radius 4 --geom 20 --ratio 1",
                                            "corners --radius 2 --edge 2 --geom 5 --max 7",
                                            "corners --radius 1 --edge 1", "corners"};
    for (int t = 0; t < SF_COUNT(types); t++) {
        for (int side = 9; side < 200; side *= 4) {
            sfumo_tensor input = noise(types[t], side + 11, side, 1);
            char pipeline[128];
            for (int i = 0; i < SF_COUNT(pipelines); i++) {
                sf_format(pipeline, sizeof pipeline, "%s --diff %d", pipelines[i],
                          sf_size_of(types[t]) == 2 ? 8000 : 32);
                compare_on_board(pipeline, &input);
            }
            sfumo_tensor found = run_on(board, pipeline, &input);
            assert_true(side < 30 || found.shape[0] > 10);
            free(found.data);
            free(input.data);
        }
    }
}

static void slices_and_views_match(void **state) {
    (void)state;
    static const char *const pipelines[] = {
        "slice --index ...",
        "slice --index '3:-2, 5:-7'",
        "slice --index '::-1, ::-3, ::-1'",
        "slice --index '4, None, :, 1'",
        "slice --index '1, 2, 0'",
        "slice --index '5:5'",
        "slice --index '::-2, ::-1, 1:' | blur --size 5 | slice --index ':, 1::2' | sobel --dy 1",
        "slice --index '1:, 3:, 2' | corners",
    };
    for (int t = 0; t < SF_COUNT(types); t++) {
        sfumo_tensor input = noise(types[t], 121, 30, 3);
        for (int i = 0; i < SF_COUNT(pipelines); i++)
            compare_on_board(pipelines[i], &input);
        free(input.data);
    }
    sfumo_tensor deep = {.type = SFUMO_F64, .rank = 8, .shape = {3, 2, 3, 2, 3, 2, 3, 3}};
    assert_ok(sf_allocate_host(&deep));
    fill_randomly(&deep, 1);
    compare_on_board("slice --index '::2, ::-1, ::2, ::-1, ::2, ::-1, ::2, ::-2'", &deep);
    free(deep.data);
}

/* ---- The fallback ---- */

static void what_the_binary_lacks_falls_back(void **state) {
    (void)state;
    sfumo_tensor input = noise(SFUMO_U8, 67, 31, 4);
    assert_int_equal(compare("box | blur --size 11 --sigma 4 | box", &input), 1);
    assert_int_equal(compare("unsharp | slice --index ::-1 | box | laplacian --size 5", &input), 2);
    assert_int_equal(compare("corners", &input), 1);
    assert_true(compare("box | corners --radius 5", &input) > 0);
    static const char *const declined[] = {
        "box | corners --method harris", "box | corners --method fast",
        "box | corners --min-distance 5", "box | corners --quality 0.5", "box | bilateral"};
    sfumo_tensor grey = noise(SFUMO_U8, 67, 31, 1);
    for (int i = 0; i < SF_COUNT(declined); i++)
        assert_true(compare(declined[i], &grey) > 0);
    free(grey.data);
    assert_true(compare("box | slice --index 2: | resize --scale 1.5 | box", &input) > 0);
    free(input.data);
}

static void branches_and_bands_run_and_expressions_fall_back(void **state) {
    (void)state;
    static const char *const branches =
        "a = box; b = blur --size 5; calc --expr '(a - b) / 2' | sobel --dx 1";
    sfumo_tensor input = noise(SFUMO_U8, 67, 31, 3), bands = noise(SFUMO_U8, 20, 9, 7);
    int launches = strict_record()->launches;
    assert_int_equal(compare(branches, &input), 1);
    assert_true(strict_record()->launches - launches >= 3);
    compare_on_board("box", &bands);
    compare_on_board("slice --index ':, :, 1::2' | box", &bands);
    free(input.data);
    free(bands.data);
}

static void each_item_of_a_batch_matches(void **state) {
    (void)state;
    static const char *const pipelines[] = {"box | blur --size 5",
                                            "box | calc --expr x/2 --type u8 | box"};
    sfumo_tensor input = {.type = SFUMO_U8, .rank = 4, .shape = {3, 4, 9, 3}}, got[2];
    assert_ok(sf_allocate_host(&input));
    fill_randomly(&input, 1);
    for (int i = 0; i < 2 * SF_COUNT(pipelines); i++) {
        sfumo_graph *graph = graph_of(pipelines[i / 2]);
        sfumo_plan_options options = {.batch = i % 2 ? SFUMO_NCHW : SFUMO_NHWC};
        sfumo_named_tensor from = {NULL, input};
        int launches = strict_record()->launches;
        for (int side = 0; side < 2; side++) {
            sfumo_plan *plan;
            assert_ok(sfumo_plan_create_named(side ? reference : board, graph, &from, 1, &options,
                                              &plan));
            got[side] = sfumo_plan_output(plan);
            assert_ok(sf_allocate_host(&got[side]));
            assert_ok(sfumo_plan_run(plan, &input, &got[side], NULL));
            sfumo_plan_free(plan);
        }
        assert_close(&got[0], &got[1], 0, pipelines[i / 2]);
        assert_int_equal(strict_record()->launches - launches, 2 * input.shape[0]);
        free(got[0].data);
        free(got[1].data);
        sfumo_graph_free(graph);
    }
    free(input.data);
}

/* With alpha, an upscale is several nodes that write parts of one value. */
static void a_network_falls_back_whole(void **state) {
    (void)state;
    char pipeline[PATH_MAX + 64];
    sf_format(pipeline, sizeof pipeline, "box | upscale --model '%s' | box", random_model());
    reopen_with((sfumo_device_options){.fallback = "reference"});
    sfumo_tensor input = noise(SFUMO_U8, 9, 7, 4);
    assert_true(compare(pipeline, &input) > 0);
    free(input.data);
}

static void every_kind_of_memory_serves(void **state) {
    (void)state;
    static const char *const pipelines[] = {"box",  "gray | box", "box | gray",
                                            "gray", "corners",    "corners --radius 5"};
    sfumo_tensor input = noise(SFUMO_U8, 67, 31, 3);
    for (int i = 0; i < 2 * SF_COUNT(pipelines); i++) {
        sfumo_plan *plan = plan_for(pipelines[i / 2], &input);
        sfumo_tensor from = input, to = sfumo_plan_output(plan), got = to;
        assert_ok(sfumo_allocate(board, i % 2 ? SFUMO_MEMORY_PINNED : SFUMO_MEMORY_DEVICE, &from));
        assert_ok(sfumo_allocate(board, from.memory, &to));
        assert_ok(sf_allocate_host(&got));
        assert_ok(sfumo_copy(board, &input, &from));
        assert_ok(sfumo_plan_run(plan, &from, &to, &(sfumo_run_options){.rows = got.shape}));
        to.shape[0] = got.shape[0];
        assert_ok(sfumo_copy(board, &to, &got));
        assert_right(&got, pipelines[i / 2], &input);

        /* Memory that starts within a page is staged on the host, and refused on the board. */
        to.offset += to.strides[0], to.shape[0]--, got.shape[0]--;
        if (i % 2)
            assert_ok(sfumo_copy(board, &to, &got));
        else
            assert_fails(sfumo_copy(board, &to, &got), SFUMO_BAD_ARGUMENT, "multiple of 4096");
        sfumo_release(board, &from);
        sfumo_release(board, &to);
        free(got.data);
        sfumo_plan_free(plan);
    }
    free(input.data);
}

/* ---- Once only, and never stuck ---- */

static void a_hundred_frames_share_one_program_and_its_buffers(void **state) {
    (void)state;
    static const char *const pipeline = "blur --sigma 1 | gray | sobel --dx 1 --type u8";
    sfumo_tensor frame = new_picture(SFUMO_U8, 160, 90, 3), out = new_picture(SFUMO_U8, 160, 90, 1);
    sfumo_plan *plan = plan_for(pipeline, &frame);
    int buffers = strict_record()->buffers, launches = strict_record()->launches;
    for (int i = 0; i < 100; i++) {
        fill_randomly(&frame, (uint64_t)i);
        assert_ok(sfumo_plan_run(plan, &frame, &out, NULL));
        assert_right(&out, pipeline, &frame);
        assert_ok(sfumo_apply(board, &frame, &out, pipeline)); /* even with a new plan each time */
    }
    assert_int_equal(strict_record()->programs, 1);
    assert_int_equal(strict_record()->buffers, buffers);
    assert_in_range(strict_record()->launches - launches, 400, 2000);
    sfumo_plan_free(plan);
    free(frame.data);
    free(out.data);
}

static void a_refused_allocation_is_an_error_and_no_more(void **state) {
    (void)state;
    sfumo_tensor large = noise(SFUMO_U8, 1000, 1000, 1), small = noise(SFUMO_U8, 30, 30, 1);
    sfumo_tensor whole = sfumo_picture(NULL, SFUMO_U8, 2000, 1000, 1, 0);
    setenv("STRICT_MEMORY", "1000000", 1);
    assert_fails(sfumo_allocate(board, SFUMO_MEMORY_DEVICE, &whole), SFUMO_NO_MEMORY,
                 "cannot allocate");
    compare_on_board("box", &large); /* in pieces */
    setenv("STRICT_VAGUE", "", 1);
    assert_fails(sfumo_allocate(board, SFUMO_MEMORY_DEVICE, &whole), SFUMO_NO_MEMORY,
                 "cannot allocate");
    compare_on_board("box", &large); /* in pieces */
    compare_on_board("box", &small);
    free(large.data);
    free(small.data);
}

static void *release_later(void *launches) {
    for (int seen = -1; seen != *(int *)launches; usleep(300000)) {
        seen = *(int *)launches;
        *(int *)launches = strict_record()->launches;
    }
    unsetenv("STRICT_HANG");
    strict_release();
    return NULL;
}

static void the_queue_is_bounded(void **state) {
    (void)state;
    reopen_with((sfumo_device_options){.timeout = INFINITY});
    sfumo_tensor from = sfumo_picture(NULL, SFUMO_U8, 8, 8, 1, 0), to = from;
    assert_ok(sfumo_allocate(board, SFUMO_MEMORY_DEVICE, &from));
    assert_ok(sfumo_allocate(board, SFUMO_MEMORY_DEVICE, &to));
    sfumo_plan *plan = plan_for("box", &from);
    int while_hung = 0;
    strict_record()->launches = 0;
    setenv("STRICT_HANG", "separable", 1);
    assert_ok(sfumo_plan_run(plan, &from, &to, NULL));
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, release_later, &while_hung), 0);
    for (int i = 1; i < 1000; i++)
        assert_ok(sfumo_plan_run(plan, &from, &to, NULL));
    pthread_join(thread, NULL);
    assert_in_range(while_hung, 1, 2 * SF_BATCH);
    assert_int_equal(strict_record()->launches, 1000);
    sfumo_plan_free(plan);
    sfumo_release(board, &from);
    sfumo_release(board, &to);
}

/* The last test of a board, as the board stays hung and programmed until the process ends. */
static void a_hung_kernel_loses_the_device_but_not_the_process(void **state) {
    (void)state;
    assert_true(((sf_gpu *)board)->timeout == 30);
    sfumo_tensor input = noise(SFUMO_U8, 30, 30, 1), out = noise(SFUMO_U8, 30, 30, 1);
    compare_on_board("box | laplacian", &input); /* PoCL compiles at the first launch */
    kept = ((sf_gpu *)board)->staging;
    ((sf_gpu *)board)->timeout = 0.5;
    setenv("STRICT_HANG", "sfumo_filter", 1);
    double start = sf_now();
    assert_fails(sfumo_apply(board, &input, &out, "box | laplacian --type u8 | box"),
                 SFUMO_DEVICE_ERROR,
                 "kernel sfumo_filter did not finish in 0.5 s, so the device is lost");
    assert_in_range((sf_now() - start) * 1000, 500, 10000);
    int launches = strict_record()->launches;
    assert_fails(sfumo_apply(board, &input, &out, "box"), SFUMO_DEVICE_ERROR, "is lost");
    assert_fails(sfumo_device_finish(board), SFUMO_DEVICE_ERROR, "is lost");
    assert_int_equal(strict_record()->launches, launches);

    sfumo_device *other = open_device("cpu", (sfumo_device_options){0});
    assert_ok(sfumo_apply(other, &input, &out, "box"));
    assert_right(&out, "box", &input);
    sfumo_device_close(other);
    free(input.data);
    free(out.data);
}

/* ---- The layer itself ---- */

static void assert_caught(int error, const char *rule) {
    assert_int_not_equal(error, 0);
    assert_int_equal(atomic_exchange(&strict_record()->violations, 0), 1);
    assert_string_equal(strict_record()->rule, rule);
}

static void the_layer_catches_each_violation(void **state) {
    (void)state;
    sf_opencl_entry entry;
    assert_fails(sf_find_opencl("accelerator", false, &entry), SFUMO_DEVICE_ERROR, "--binary");
    assert_ok(sf_find_opencl("accelerator", true, &entry));
    int error = 0;
    void *context = sf_cl.clCreateContext(NULL, 1, &entry.handle, NULL, NULL, &error);
    void *queue = sf_cl.clCreateCommandQueue(context, entry.handle, 0, &error);
    void *buffer = sf_cl.clCreateBuffer(context, CL_MEM_READ_WRITE, 8192, NULL, &error);
    void *kernel = ((sf_board *)board)->describe.function;
    char *page = ((sf_gpu *)board)->staging;
    size_t zero[3] = {0}, one[3] = {1, 1, 1};

    sf_cl.clCreateProgramWithSource(context, 1, &(const char *){"kernel void k() {}"}, NULL,
                                    &error);
    assert_caught(error, "no compiler");
    sfumo_device *second;
    assert_caught((int)sfumo_device_open(NULL, &(sfumo_device_options){.binary = binary}, &second),
                  "one program");
    assert_caught(sf_cl.clEnqueueNDRangeKernel(queue, kernel, 1, zero, one, one, 0, NULL, NULL),
                  "no global offset");
    assert_caught(sf_cl.clEnqueueNDRangeKernel(queue, kernel, 1, NULL, one, NULL, 0, NULL, NULL),
                  "one explicit work-item");
    assert_int_equal(sf_cl.clEnqueueWriteBuffer(queue, buffer, true, 4096, 9, page, 0, NULL, NULL),
                     0);
    assert_caught(sf_cl.clEnqueueWriteBuffer(queue, buffer, true, 0, 9, page + 64, 0, NULL, NULL),
                  "aligned transfers");
    assert_caught(sf_cl.clEnqueueReadBuffer(queue, buffer, true, 64, 9, page, 0, NULL, NULL),
                  "aligned transfers");
    assert_caught(sf_cl.clEnqueueReadBufferRect(queue, buffer, true, zero, zero, one, 0, 0, 0, 0,
                                                page, 0, NULL, NULL),
                  "only OpenCL 1.0");
    assert_int_equal(sf_cl.clSetKernelArg(kernel, 0, sizeof board->arena.data, &board->arena.data),
                     0);
    assert_caught(sf_cl.clSetKernelArg(kernel, 4, 249, page), "256 bytes of arguments");
    sf_cl.clReleaseMemObject(buffer);
    sf_cl.clReleaseCommandQueue(queue);
    sf_cl.clReleaseContext(context);
}

/* ---- What the standard leaves to a device that has a compiler ---- */

/* The board is listed by now, so it keeps its type. */
static int give_compiler_back(void **state) {
    (void)state;
    board = NULL;
    return unsetenv("STRICT_BOARD");
}

static int forget_limits(void **state) {
    strict_answer(0, NULL, 0);
    unsetenv("STRICT_THREADS");
    int violations = close_board(state);
    board = NULL;
    return violations;
}

static void open_with_compiler(void) {
    board = open_device("opencl:accelerator", (sfumo_device_options){.timeout = INFINITY});
}

static void note_obstacle(void *why, const sfumo_device_info *info) {
    if (strstr(info->name, POCL) && info->unavailable)
        sf_format(why, SF_ERROR_SIZE, "%s", info->unavailable);
}

static void an_unfit_device_is_neither_offered_nor_opened(void **state) {
    (void)state;
    const struct {
        unsigned what;
        const void *value;
        size_t size;
        const char *words;
    } cases[] = {
        {CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 1.1 ", 14, "older than OpenCL C 1.2"},
        {CL_DEVICE_OPENCL_C_VERSION, "", 1, "older than OpenCL C 1.2"},
        {CL_DEVICE_ENDIAN_LITTLE, &(unsigned){0}, 4, "big-endian"},
        {CL_DEVICE_SINGLE_FP_CONFIG, &(uint64_t){CL_FP_INF_NAN}, 8, "rounding to nearest"},
        {CL_DEVICE_MAX_PARAMETER_SIZE, &(size_t){256}, 8, "1024 bytes of arguments"},
        {CL_DEVICE_PROFILE, "EMBEDDED_PROFILE", 17, "no 64-bit integers"},
    };
    for (int i = 0; i < SF_COUNT(cases); i++) {
        char why[SF_ERROR_SIZE] = "";
        strict_answer(cases[i].what, cases[i].value, cases[i].size);
        assert_fails(sfumo_device_open("opencl:accelerator", NULL, &board), SFUMO_DEVICE_ERROR,
                     cases[i].words);
        sfumo_list_devices(note_obstacle, why);
        assert_non_null(strstr(why, cases[i].words));
    }
    strict_answer(CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 2.0 ", 14);
    open_with_compiler();
}

static void a_forked_child_is_refused_and_does_not_hang(void **state) {
    (void)state;
    open_with_compiler();
    int status = -1;
    pid_t child = fork();
    if (!child) {
        alarm(10);
        sfumo_device *device;
        _exit(!sfumo_device_open(board->id, NULL, &device) || !strstr(sfumo_error(), "forked"));
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void work_groups_keep_within_the_first_axis(void **state) {
    (void)state;
    strict_answer(CL_DEVICE_MAX_WORK_ITEM_SIZES, &(size_t){64}, sizeof(size_t));
    open_with_compiler();
    assert_int_equal(sf_block_threads((sf_gpu *)board, 256), 64);
}

static void work_groups_shrink_to_what_a_kernel_allows(void **state) {
    (void)state;
    char upscale[PATH_MAX + 64];
    sf_format(upscale, sizeof upscale, "upscale --model '%s'", random_model());
    const char *pipelines[] = {"gray | box", "resize --scale 1.5", upscale};
    sfumo_tensor input = noise(SFUMO_U8, 21, 9, 3);
    setenv("STRICT_THREADS", "48", 1);
    for (int i = 0; i < SF_COUNT(pipelines); i++) {
        sfumo_device_close(board);
        open_with_compiler();
        sfumo_tensor got = run_on(board, pipelines[i], &input);
        sfumo_tensor expected = run_on(reference, pipelines[i], &input);
        assert_close(&got, &expected, pipelines[i] == upscale, pipelines[i]);
        for (const sf_constant *constant = board->constants; constant; constant = constant->next)
            assert_int_equal(constant->users, 0);
        free(got.data);
        free(expected.data);
    }
    setenv("STRICT_THREADS", "16", 1);
    assert_fails(sfumo_apply(board, &input, &input, "box"), SFUMO_DEVICE_ERROR, "allows it 16");
    free(input.data);
}

static void rows_are_copied_between_two_pitches_of_one_buffer(void **state) {
    (void)state;
    open_with_compiler();
    sfumo_tensor input = noise(SFUMO_U8, 10, 300, 1), got = new_picture(SFUMO_U8, 10, 300, 1);
    sfumo_tensor buffer = {.type = SFUMO_U8, .rank = 1, .shape = {1 << 14}};
    assert_ok(sfumo_allocate(board, SFUMO_MEMORY_DEVICE, &buffer));
    sfumo_tensor from = sfumo_picture(buffer.data, SFUMO_U8, 10, 300, 1, 13);
    from.memory = SFUMO_MEMORY_DEVICE;
    sfumo_tensor to = from;
    to.offset = 5000, to.strides[0] = 17;
    assert_ok(sfumo_copy(board, &input, &from));
    assert_ok(sfumo_copy(board, &from, &to));
    assert_ok(sfumo_copy(board, &to, &got));
    assert_close(&got, &input, 0, "the copy");
    sfumo_release(board, &buffer);
    free(input.data);
    free(got.data);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, open_board, close_board)
    const struct CMUnitTest tests[] = {
        TEST(the_layer_catches_each_violation),
        TEST(filters_match_at_every_size_and_border),
        TEST(an_infinity_stays_within_its_window),
        TEST(corners_match_across_strips),
        TEST(slices_and_views_match),
        TEST(what_the_binary_lacks_falls_back),
        TEST(branches_and_bands_run_and_expressions_fall_back),
        TEST(each_item_of_a_batch_matches),
        TEST(a_network_falls_back_whole),
        TEST(every_kind_of_memory_serves),
        TEST(a_hundred_frames_share_one_program_and_its_buffers),
        TEST(a_refused_allocation_is_an_error_and_no_more),
        TEST(the_queue_is_bounded),
        TEST(a_hung_kernel_loses_the_device_but_not_the_process),
    };
#define WITH_COMPILER(name) cmocka_unit_test_teardown(name, forget_limits)
    const struct CMUnitTest with_compiler[] = {
        WITH_COMPILER(an_unfit_device_is_neither_offered_nor_opened),
        WITH_COMPILER(a_forked_child_is_refused_and_does_not_hang),
        WITH_COMPILER(work_groups_keep_within_the_first_axis),
        WITH_COMPILER(work_groups_shrink_to_what_a_kernel_allows),
        WITH_COMPILER(rows_are_copied_between_two_pitches_of_one_buffer),
    };
    bool on_pocl = !getenv("STRICT_BOARD");
    unsetenv("SFUMO_DEVICE");
    setenv("STRICT_BOARD", POCL, 0);
    int failures = cmocka_run_group_tests(tests, compile_binary, NULL);
    if (on_pocl)
        failures += cmocka_run_group_tests(with_compiler, give_compiler_back, NULL);
    sfumo_device_close(reference);
    return failures;
}
