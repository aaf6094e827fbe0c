/* sfumo ncnn-vulkan: the model that each tool would pick, its padding, and the lines it prints. */
#include <string.h>

#include "models/installed.h"
#include "ncnn_flags.h"
#include "targets.h"

enum { REALESRGAN_PADDING = 10 };
enum { PNG_EFFORT = 6, WEBP_EFFORT = 2 }; /* as without --compression */

#define SCALED_MODEL "realesr-animevideov3" /* has a file for each scale */
#define PROGRESS_SECONDS 0.1

/* ---- Models ---- */

static bool names_models(const ncnn_flags *flags) {
    return ncnn_tools[flags->tool].model;
}

static const char *folder_of(const ncnn_flags *flags) {
    return flags->folder ? flags->folder : ncnn_tools[flags->tool].folder;
}

static int whole_scale(const ncnn_flags *flags) {
    return flags->scale ? (int)flags->scale : 2;
}

static bool only_copies(const ncnn_flags *flags) {
    return !names_models(flags) && flags->noise < 0 && flags->scale == 1;
}

static sf_path model_file(const ncnn_flags *flags) {
    const char *name = flags->model ? flags->model : ncnn_tools[flags->tool].model;
    const int noise = flags->noise, scale = whole_scale(flags);
    const double named_scale = flags->tool == UPSCAYL ? flags->model_scale : flags->scale;
    sf_path file;
    char *text = file.text;
    if (name && !strcmp(name, SCALED_MODEL))
        sf_format(text, PATH_MAX, "%s-x%d.param", name,
                  named_scale == 2 || named_scale == 3 ? (int)named_scale : 4);
    else if (name)
        sf_format(text, PATH_MAX, "%s.param", name);
    else if (flags->tool == REALCUGAN && noise > 0)
        sf_format(text, PATH_MAX, "up%dx-denoise%dx.param", scale, noise);
    else if (flags->tool == REALCUGAN)
        sf_format(text, PATH_MAX, "up%dx-%s.param", scale, noise ? "conservative" : "no-denoise");
    else if (noise < 0)
        sf_format(text, PATH_MAX, "scale2.0x_model.param");
    else
        sf_format(text, PATH_MAX, "noise%d%s_model.param", noise, scale > 1 ? "_scale2.0x" : "");
    return file;
}

static bool is_in(const char *place, const char *name, sf_path *path) {
    return sf_format(path->text, PATH_MAX, "%s/%s", place, name) < PATH_MAX &&
           sf_stat(path->text).kind;
}

/* Looks for a file of the models' folder, or with "" for the folder: as it is named, beside the
 * link, beside the program, and among the installed models. */
static bool locate(const ncnn_flags *flags, const char *file, sf_path *path) {
    if (is_in(folder_of(flags), file, path))
        return true;
    const sf_path name = *path, link = sf_program_path();
    char program[PATH_MAX];
    if (is_in(sf_folder_of(link.text).text, name.text, path) ||
        (sf_real_path(link.text, program) && is_in(sf_folder_of(program).text, name.text, path)))
        return true;
    sf_heap heap = {0};
    const char **places;
    const bool may_lie_loose = *file && names_models(flags) && !flags->folder;
    bool found = false;
    if (!sf_list_model_folders(&heap, &places))
        for (; *places && !found; places++)
            found =
                is_in(*places, name.text, path) || (may_lie_loose && is_in(*places, file, path));
    sf_heap_free(&heap);
    return found;
}

static bool has_model(const ncnn_flags *flags) {
    return only_copies(flags) || locate(flags, model_file(flags).text, &(sf_path){0});
}

static void say_builtin_model(const ncnn_flags *flags, translation *out) {
    char notice[64];
    sf_format(notice, sizeof notice, "no folder %s, so the built-in model is used",
              folder_of(flags));
    tell("", notice);
    if (!names_models(flags) && flags->noise < 0)
        say(out, "--strength=0");
    else if (!names_models(flags))
        say(out, "--noise=%d", flags->noise);
    else if (!flags->scale && !flags->width)
        say(out, "--scale=4");
}

/* Real-CUGAN's padding is found from its graph, and waifu2x's is upscale's own. */
static sfumo_status say_model(const ncnn_flags *flags, translation *out) {
    const sf_path file = model_file(flags);
    sf_path path;
    if (only_copies(flags)) {
        say(out, "--strength=0");
    } else if (locate(flags, file.text, &path)) {
        say(out, "--model=%s", path.text);
        if (names_models(flags)) {
            say(out, "--mirror=%d", REALESRGAN_PADDING);
            say(out, "--once");
        }
    } else if (flags->folder || flags->model || locate(flags, "", &path)) {
        return SF_FAIL(SFUMO_IO_ERROR,
                       "%s/%s is not here, beside the program or among the installed models",
                       folder_of(flags), file.text);
    } else {
        say_builtin_model(flags, out);
    }
    return SFUMO_OK;
}

/* ---- What front ends parse ---- */

static bool is_verbose;

/* Upscayl shows a line only if it comes alone, so they are spaced. */
static void print_percent(double done) {
    static double printed, printed_at;
    if (done <= printed || done >= 1 || sf_now() - printed_at < PROGRESS_SECONDS)
        return;
    fprintf(stderr, "%.2f%%\n", 100 * SF_MIN(done, 0.9999));
    printed = done;
    printed_at = sf_now();
}

static void print_done(FILE *stream, const char *mark, const char *input, const char *output) {
    char line[2 * PATH_MAX + 16];
    sf_format(line, sizeof line, "%s -> %s done", input, output);
    sf_make_printable(line);
    if (is_verbose)
        fprintf(stream, "%s%s\n", mark, line);
    fflush(stream);
}

static void end_as_waifu2x(const char *input, const char *output) {
    print_done(strcmp(output, "-") ? stdout : stderr, "", input, output);
}

static void end_as_realesrgan(const char *input, const char *output) {
    print_done(stderr, "", input, output);
}

static void end_as_upscayl(const char *input, const char *output) {
    fputs("100.00%\n\nUpscayled Successfully!\n", stderr);
    print_done(stderr, "\xe2\x9c\x85 ", input, output); /* a check mark */
}

/* Front ends look for these words, and not at the exit status. */
static const voice voices[NCNN_TOOLS] = {
    [WAIFU2X] = {"failed: ", NULL, end_as_waifu2x},
    [REALCUGAN] = {"failed: ", NULL, end_as_waifu2x},
    [REALESRGAN] = {"failed: ", print_percent, end_as_realesrgan},
    [UPSCAYL] = {"Error: ", print_percent, end_as_upscayl},
};

/* ---- The rest of the flags ---- */

static void say_size(const ncnn_flags *flags, translation *out) {
    if (flags->width) {
        say(out, "--width=%d", flags->width);
        say(out, "--round=down");
    } else if (flags->scale || !names_models(flags)) {
        say(out, "--scale=%.17g", flags->scale ? flags->scale : whole_scale(flags));
    }
    if (flags->height)
        say(out, "--height=%d", flags->height);
}

/* Upscayl rounds its compression to tens. */
static sfumo_status say_output(const ncnn_flags *flags, translation *out) {
    const char *output = flags->output, *extension = extension_of(output);
    const bool is_named = *extension && !is_folder(output) && !is_folder(flags->input);
    const int loss = (flags->compression + 5) / 10 * 10;
    say(out, "--output=%s%s", output, is_folder(flags->input) && !is_folder(output) ? "/" : "");
    if (!is_named)
        say(out, "--format=%s", flags->format);
    const char *format = is_named ? extension + 1 : flags->format;
    const int effort = strcasecmp(format, "webp") ? PNG_EFFORT : WEBP_EFFORT;
    say_encoding(out, format, (tool_encoding){100 - loss, !loss, effort});
    const bool makes_folder = flags->tool == UPSCAYL && is_named && sf_stat(flags->input).kind;
    sfumo_status status = makes_folder ? sf_make_folders(sf_folder_of(output).text) : SFUMO_OK;
    return status ? SF_BLAME(status, "%s", output) : SFUMO_OK;
}

/* Takes the first tool that has all the flags and finds its model; or else that has the flags. */
static sfumo_status guess_tool(char **words, int count, ncnn_flags *flags) {
    bool is_read = false;
    for (ncnn_kind tool = 0; tool < NCNN_TOOLS; tool++) {
        ncnn_flags tried;
        if (read_ncnn_flags(tool, words, count, &tried))
            continue;
        const bool fits = has_model(&tried);
        if (fits || !is_read)
            *flags = tried;
        if (fits)
            return SFUMO_OK;
        is_read = true;
    }
    return is_read ? SFUMO_OK : read_ncnn_flags(UPSCAYL, words, count, flags);
}

sfumo_status translate_ncnn_vulkan(const char *name, char **words, int count, translation *out) {
    ncnn_flags flags;
    ncnn_kind tool = 0;
    while (tool < NCNN_TOOLS && strcmp(ncnn_tools[tool].name, name) != 0)
        tool++;
    sfumo_status status = tool < NCNN_TOOLS ? read_ncnn_flags(tool, words, count, &flags)
                                            : guess_tool(words, count, &flags);
    borrowed_voice = voices[flags.tool];
    is_verbose = flags.verbose;
    SF_TRY(status);
    if (flags.help) {
        print_ncnn_help();
        return SFUMO_OK;
    }
    SF_TRY(flags.gpus ? say_ncnn_devices(out, flags.gpus) : SFUMO_OK);
    if (flags.gpus && !strcmp(flags.gpus, "-1") && flags.threads)
        say(out, "--threads=%d", flags.threads);
    SF_TRY(say_model(&flags, out));
    say_size(&flags, out);
    if (flags.tta)
        say(out, "--tta");
    SF_TRY(say_output(&flags, out));
    if (flags.tool == UPSCAYL) /* which takes "read" or "write" in any line for a failure */
        say(out, "--quiet");
    if (borrowed_voice.progress)
        fputs("0.00%\n", stderr);
    return end_translation(out, flags.input);
}
