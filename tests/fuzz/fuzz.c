/* libFuzzer's entry for each parser that sfumo has of its own; $SFUMO_FUZZ names one. What parses
 * is also planned and, if it is small, run. Without libFuzzer, it replays the files that it is
 * given. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/video/containers.h"
#include "cli/video/decoder.h"
#include "io/zip.h"
#include "ir/taps.h"
#include "stages/stages.h"

enum { MOST_BYTES = 8 << 20, MOST_FLOPS = 20 << 20 };

static char folder[] = "/tmp/sfumo-fuzz-XXXXXX";
static sfumo_device *device, *reference;

static void save(const char *name, const uint8_t *data, size_t size) {
    FILE *file = fopen(name, "wbe");
    if (!file || fwrite(data, 1, size, file) < size || fclose(file))
        abort();
}

static void run(const char *pipeline) {
    static uint8_t pixels[13][18][3];
    sfumo_tensor input = sfumo_picture(pixels, SFUMO_U8, 18, 13, 3, 0), result = {0};
    sfumo_graph *graph = sfumo_graph_create();
    sfumo_plan *plan = NULL;
    sfumo_add_pipeline(graph, pipeline);
    if (!sfumo_plan_create(device, graph, &input, &plan) && plan->flops < MOST_FLOPS &&
        plan->arena_size < MOST_BYTES && sf_value_bytes(plan->program.output) < MOST_BYTES)
        sf_run_to_new(plan, &input, NULL, &result);
    free(result.data);
    sfumo_plan_free(plan);
    sfumo_graph_free(graph);
}

/* It may name no file outside the empty working folder. */
static void pipeline(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    if (text && !strstr(text, "upscale") &&
        !((strchr(text, '@') || strstr(text, "infer")) && strchr(text, '/')))
        run(text);
    free(text);
}

static sfumo_tensor calculate(sfumo_device *on, sfumo_graph *graph,
                              const sfumo_named_tensor *inputs, int count) {
    sfumo_plan *plan;
    if (sfumo_plan_create_named(on, graph, inputs, count, NULL, &plan))
        return (sfumo_tensor){0};
    sfumo_named_tensor output = {NULL, sfumo_plan_output(plan)};
    if (sf_allocate_host(&output.tensor) ||
        sfumo_plan_run_named(plan, inputs, count, &output, 1, NULL))
        abort();
    sfumo_plan_free(plan);
    return output.tensor;
}

/* An expression that is accepted must also give the reference's bytes. */
static void calc(const uint8_t *data, size_t size) {
    static float floats[] = {0, -0.0f, 1, -2.5f, 1e-42f, 3e38f, 255, INFINITY, NAN, -7, 0.3f, 4};
    const sfumo_named_tensor inputs[] = {
        {"in", sfumo_picture(floats, SFUMO_U8, 4, 3, 3, 0)},
        {"a", sfumo_picture(floats, SFUMO_F32, 4, 3, 1, 0)},
        {"b", sfumo_picture(floats, SFUMO_S16, 4, 3, 2, 0)},
        {"m", sfumo_picture(floats, SFUMO_F32, 3, 3, 1, 0)},
        {"v", {floats, .type = SFUMO_F32, .rank = 1, .shape = {3}, .strides = {12}}},
        {"s", {floats, .offset = 14, .type = SFUMO_U16}},
    };
    char *text = strndup((const char *)data, size);
    sfumo_graph *graph = sfumo_graph_create();
    for (int i = 0; i < SF_COUNT(inputs); i++)
        sfumo_graph_input(graph, inputs[i].name);
    if (text && !sf_add_words(graph, &sf_op_calc, (char *[]){"--expr", text}, 2)) {
        sfumo_tensor got = calculate(device, graph, inputs, SF_COUNT(inputs)),
                     expected = calculate(reference, graph, inputs, SF_COUNT(inputs));
        sfumo_verdict verdict = {0};
        if (got.data && expected.data)
            sf_compare_area(&got, &expected, sf_area_of(&got), &verdict, NULL);
        if (verdict.mismatch || !got.data != !expected.data)
            abort();
        free(got.data), free(expected.data);
    }
    sfumo_graph_free(graph);
    free(text);
}

static void kernel(const uint8_t *data, size_t size) {
    save("input", data, size);
    run("filter --kernel @input");
}

/* ncnn's weights follow its text, after a zero byte. */
static void model(const uint8_t *data, size_t size) {
    size_t text = strnlen((const char *)data, size), skipped = SF_MIN(text + 1, size);
    save("input", data, *data == '7' ? text : size);
    save("input.bin", data + skipped, size - skipped);
    run("infer --model input");
}

static void weights(const uint8_t *data, size_t size) {
    save("input", data, size);
    run("infer --model input");
}

static void picture(const uint8_t *data, size_t size) {
    save("input", data, size);
    sfumo_graph *graph = create_graph();
    sfumo_add_pipeline(graph, "slice --index ::2,1:");
    static const char *const outputs[] = {".png", ".tif", ".jpg", ".webp", ".gif", ".bmp", ".tga"};
    sf_job job = {graph, device, "input", "/dev/null", .hooks = &(sf_job_hooks){0}};
    job.options =
        (sf_file_options){.privacy = size / 4 % 2 ? SF_KEEP_ALL : 0, .lenient = size / 8 % 2};
    FILE *stream = fopen("input", "rbe");
    if (stream && !sf_format_for(outputs[size % SF_COUNT(outputs)], &job.format) &&
        !sf_open_job(&job, stream) && sf_job_pages(&job) < 16)
        sf_run_job(&job);
    sf_reader_close(&job.reader);
    sfumo_plan_free(job.plan);
    sfumo_graph_free(graph);
    if (stream)
        fclose(stream);
}

static void video(const uint8_t *data, size_t size) {
    command command = {.quiet = true, .graph = create_graph()};
    FILE *stream = fmemopen((void *)data, size, "rb");
    if (stream && is_y4m(stream) && !sfumo_add_pipeline(command.graph, "slice --index 1:,1:"))
        run_video(&(video_job){&command, device, stream, "input", "/dev/null"});
    if (stream)
        fclose(stream);
    sfumo_graph_free(command.graph);
}

/* What sfumo reads itself: a video file's outermost structure, and the lines of FFmpeg's decoder.
 */
static void movie_file(const uint8_t *data, size_t size) {
    save("input", data, size);
    FILE *stream = fopen("input", "rbe");
    if (!stream)
        abort();
    check_whole(stream);
    rewind(stream);
    for (bool found = true; found && !read_frame_line(stream, 6, &(moment){0}, &found);)
        ;
    fclose(stream);
}

/* A fuzzer cannot guess the checksum, so each file is tried as it is and with the right one. The
 * driver's part then stands for what a program reports of itself. */
static void binary(const uint8_t *data, size_t size) {
    enum { CHECKSUM = 24, BODY = 32 };
    sf_bytes file = {calloc(size + 1, 1), size}, part;
    if (!file.data)
        abort();
    memcpy(file.data, data, size);
    if (sf_unwrap_binary(&file, "board", &part) && size >= BODY) {
        uint64_t checksum = sf_hash(SF_HASH_SEED, data + BODY, size - BODY);
        memcpy(file.data + CHECKSUM, &checksum, sizeof checksum);
    }
    sf_fpga_design design = {0};
    if (!sf_unwrap_binary(&file, "board", &part))
        memcpy(&design, part.data, SF_MIN(part.size, sizeof design));
    for (int kernel = 0; kernel < SF_FPGA_SLICE && !sf_check_design(&design); kernel++)
        if (sf_fpga_shape_of(&design, kernel).memory < 0)
            abort();
    free(file.data);
}

static void archive(const uint8_t *data, size_t size) {
    save("input", data, size);
    FILE *content = tmpfile();
    sf_zip_reader zip;
    sfumo_status status = sf_open_zip(&zip, "input");
    status = status ? status : sf_check_zip(&zip);
    for (int i = 0; content && !status && i < zip.count; i++)
        if (sf_is_plain_member(&zip.members[i]))
            status = sf_unpack_member(&zip, &zip.members[i], content);
    sf_close_zip(&zip);
    if (!content || fclose(content))
        abort();
}

static void tidy(void) {
    sfumo_device_close(device);
    sfumo_device_close(reference);
    if (!chdir(folder))
        unlink("input"), unlink("input.bin"), rmdir(folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct {
        const char *name;
        void (*feed)(const uint8_t *data, size_t size);
    } targets[] = {
        {"pipeline", pipeline}, {"zip", archive},  {"kernel", kernel}, {"json", model},
        {"ncnn", model},        {"onnx", model},   {"pnm", picture},   {"npy", picture},
        {"png", picture},       {"jpeg", picture}, {"webp", picture},  {"tiff", picture},
        {"gif", picture},       {"bmp", picture},  {"tga", picture},   {"avif", picture},
        {"heic", picture},      {"jxl", picture},  {"y4m", video},     {"movie", movie_file},
        {"binary", binary},     {"calc", calc},    {"pth", weights},   {"safetensors", weights}};
    const char *name = getenv("SFUMO_FUZZ");
    if (!device) {
        sf_pixel_limit = 1 << 20;
        if (!mkdtemp(folder) || sfumo_device_open("reference", NULL, &reference) ||
            sfumo_device_open("cpu", &(sfumo_device_options){1, .memory = MOST_BYTES}, &device))
            abort();
        atexit(tidy);
    }
    for (int i = 0; name && i < SF_COUNT(targets); i++) {
        if (!strcmp(name, targets[i].name) && !chdir(folder)) {
            if (size)
                targets[i].feed(data, size);
            return 0;
        }
    }
    abort();
}

#ifndef SF_WITH_LIBFUZZER
int main(int count, char **paths) {
    for (int i = 1; i < count; i++) {
        sf_bytes file;
        if (sf_read_file(paths[i], SF_ANY_SIZE, &file))
            return report(SFUMO_IO_ERROR);
        LLVMFuzzerTestOneInput(file.data, file.size);
        free(file.data);
    }
    return count < 2;
}
#endif
