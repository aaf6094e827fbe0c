/* sfumo w2xc: waifu2x-converter-cpp's flags, defaults and output names, as options of upscale. */
#include <stdlib.h>
#include <string.h>

#include "base/thread_pool.h"
#include "drop_in.h"
#include "targets.h"

enum { NOISE = 1, SCALE };
enum { DEFAULT_QUALITY = -1, JPEG_QUALITY = 90, LOSSLESS = 101, WARNINGS = 2 };

typedef struct flags {
    char *input;
    const char *output, *models, *format;
    int mode, noise, jobs, processor, block, tta, recursive, mirrors, names, quality, compression,
        log;
    double ratio;
    bool lists_processors, cpu, opencl, resume, silent, lists_formats, version, help;
} flags;

#define OPTION(name, value, kind, field, help) \
    name, value, help, SF_OPTION_##kind, .offset = offsetof(flags, field)

/* Help that starts with a dash names the short flag. */
static const sf_option options[] = {
    {OPTION("input", "PATH", TEXT, input, "-i: a file or a folder")},
    {OPTION("output", "PATH", TEXT, output, "-o: a file or a folder (default: beside the input)")},
    {OPTION("mode", "noise|scale|noise-scale", CHOICE, mode, "-m (default: noise-scale)"),
     .low = NOISE},
    {OPTION("noise-level", "0|1|2|3", CHOICE, noise, "(default: 1)"), .low = SFUMO_NOISE_0},
    {OPTION("scale-ratio", "S", NUMBER, ratio, "(default: 2)"), .high = 1024, .nonzero = true},
    {OPTION("model-dir", "DIR", TEXT, models, "(default: sfumo's built-in models)")},
    {OPTION("jobs", "N", INTEGER, jobs, "-j: threads (default: all)"), .high = SF_MAX_THREADS},
    {OPTION("processor", "N", INTEGER, processor, "-p: a number from -l (default: -1, automatic)"),
     .low = -1, .high = MAX_DEVICES},
    {OPTION("list-processor", "", FLAG, lists_processors, "-l")},
    {OPTION("disable-gpu", "", FLAG, cpu, "use the CPU")},
    {OPTION("force-OpenCL", "", FLAG, opencl, "use OpenCL")},
    {OPTION("block-size", "N", INTEGER, block, "the largest side of a tile (default: what fits)"),
     .high = SF_MAX_SIDE},
    {OPTION("tta", "0|1", CHOICE, tta, "-t: average the 8 orientations (default: 0)")},
    {OPTION("recursive-directory", "0|1", CHOICE, recursive, "-r (default: 0)")},
    {OPTION("generate-subdir", "0|1", CHOICE, mirrors, "-g: mirror the tree (default: 0)")},
    {OPTION("auto-naming", "0|1", CHOICE, names, "-a: add _[L1][x2.00] and so on (default: 1)")},
    {OPTION("resume", "", FLAG, resume, "-z: skip outputs that are up to date")},
    {OPTION("output-format", "EXT", TEXT, format, "-f: for generated names (default: png)")},
    {OPTION("image-quality", "N", INTEGER, quality,
            "-q: 101 is lossless, but for JPEG (default: JPEG 90, others 101)"),
     .low = DEFAULT_QUALITY, .high = LOSSLESS},
    {OPTION("png-compression", "N", INTEGER, compression, "-c: 0 to 9 (default: 5)"), .high = 9},
    {OPTION("log-level", "N", INTEGER, log, "-v: 0 to 4; below 2, only errors (default: 3)"),
     .high = 4},
    {OPTION("silent", "", FLAG, silent, "-s: only errors")},
    {OPTION("list-supported-formats", "", FLAG, lists_formats, "or --list-opencv-formats")},
    {OPTION("version", "", FLAG, version, "")},
    {OPTION("help", "", FLAG, help, "-h")},
    {0},
};

/* Early versions of the tool spelt their flags and modes with underscores. */
static void modernise(char *word) {
    for (; *word && *word != '='; word++)
        if (*word == '_')
            *word = '-';
}

static const sf_option *find_option(char *word) {
    if (*word == '-')
        modernise(word);
    for (const sf_option *option = options; option->name; option++)
        if (strlen(word) == 2 && *word == '-' && !strncmp(option->help, word, 2))
            return option;
    return sf_find_option(
        options, strcmp(word, "--list-opencv-formats") ? word : "--list-supported-formats");
}

static sfumo_status read_flags(char **words, int count, flags *flags) {
    for (int at = 0; at < count;) {
        const sf_option *option = find_option(words[at]);
        if (!option)
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "unknown option '%s' (see 'sfumo w2xc --help')",
                           words[at]);
        if (option->offset == offsetof(struct flags, mode) && at + 1 < count &&
            !strcmp(words[at + 1], "noise_scale"))
            modernise(words[at + 1]);
        SF_TRY(sf_read_option(option, words, count, &at, flags, NULL));
    }
    return SFUMO_OK;
}

/* Sets `shown` if the flags ask for information rather than work. */
static sfumo_status inform(const flags *flags, const device_names *processors, bool *shown) {
    sf_text text = {0};
    if (flags->help) {
        sf_append(
            &text,
            "usage: sfumo w2xc -i INPUT [options]\n\nA stand-in for waifu2x-converter-cpp.\n\n");
        sf_describe_options(options, &text);
    }
    if (flags->version)
        sf_append(&text, "sfumo %s\n", sfumo_version());
    for (int i = 0; flags->lists_processors && i < processors->count; i++)
        sf_append(&text, "%4d: %s\n", i, processors->ids[i]);
    for (const sf_format_info *format = sf_formats; flags->lists_formats && format->name; format++)
        if (format->decoder)
            sf_append(&text, "%-5s %s\n", format->name, format->extensions);
    if ((*shown = text.data) && !text.failed)
        fputs(text.data, stdout);
    free(text.data);
    return text.failed ? SF_OUT_OF_MEMORY() : SFUMO_OK;
}

/* The tool runs no model where it only shrinks. Its blocks are counted after doubling. */
static sfumo_status translate_stage(const flags *flags, translation *out) {
    const double ratio = flags->mode & SCALE ? flags->ratio : 1;
    const bool runs_model = flags->mode & NOISE || ratio > 1;
    if (flags->models && !is_folder(flags->models))
        return SF_FAIL(SFUMO_IO_ERROR, "--model-dir %s is not a folder", flags->models);
    say(out, "--scale=%.17g", ratio);
    say(out, "--round=down");
    say(out, "--method=linear");
    if (flags->mode & NOISE)
        say(out, "--noise=%d", flags->noise - SFUMO_NOISE_0);
    else if (!flags->models || !runs_model)
        say(out, "--strength=0");
    if (flags->models && runs_model)
        say(out, "--model=%s", flags->models);
    if (flags->tta && runs_model)
        say(out, "--tta");
    if (flags->block)
        say(out, "--tile=%d", (int)sf_ceil_div(flags->block, flags->mode & SCALE ? 2 : 1));
    return SFUMO_OK;
}

static void translate_suffix(const flags *flags, translation *out) {
    char level[16] = "", ratio[32] = "";
    if (flags->mode & NOISE)
        sf_format(level, sizeof level, "[L%d]", flags->noise - SFUMO_NOISE_0);
    if (flags->mode & SCALE)
        sf_format(ratio, sizeof ratio, "[x%.2f]", flags->ratio);
    say(out, "--suffix=_%s%s%s", level, ratio, flags->tta ? "[T]" : "");
}

/* Returns the outputs' extension, without its dot. */
static const char *translate_names(const flags *flags, translation *out) {
    const char *format = flags->format + (*flags->format == '.'), *output = flags->output;
    const bool reads_folder = is_folder(flags->input);
    const bool names_file = output && !is_folder(output) && !reads_folder;
    if (names_file && *extension_of(output)) {
        say(out, "--output=%s", output);
        return extension_of(output) + 1;
    }
    say(out, "--format=%s", format);
    if (names_file && strcmp(output, "-") != 0)
        say(out, "--output=%s.%s", output, format);
    else if (output)
        say(out, "--output=%s", output);
    else if (!flags->names)
        say(out, "--output=%s", reads_folder ? flags->input : sf_folder_of(flags->input).text);
    if (flags->names && !names_file)
        translate_suffix(flags, out);
    if (reads_folder && flags->recursive)
        say(out, "--recursive");
    if (reads_folder && flags->recursive && output && !flags->mirrors)
        say(out, "--flatten");
    return format;
}

static void translate_outputs(const flags *flags, translation *out) {
    const bool is_default = flags->quality == DEFAULT_QUALITY;
    say_encoding(out, translate_names(flags, out),
                 (tool_encoding){is_default ? JPEG_QUALITY : flags->quality,
                                 is_default || flags->quality == LOSSLESS, flags->compression});
    if (flags->resume)
        say(out, "--resume");
}

static sfumo_status choose_device(const flags *flags, const device_names *processors,
                                  const char **device) {
    if (flags->cpu && flags->opencl)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give either --disable-gpu or --force-OpenCL");
    const char *kind = *device = flags->cpu ? "cpu" : flags->opencl ? "opencl" : NULL;
    if (flags->processor < 0)
        return SFUMO_OK;
    if (flags->processor >= processors->count)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "there is no processor %d (see -l)", flags->processor);
    *device = processors->ids[flags->processor];
    if (kind && strncmp(*device, kind, strlen(kind)) != 0)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "processor %d is %s: leave out -p or %s",
                       flags->processor, *device, flags->cpu ? "--disable-gpu" : "--force-OpenCL");
    return SFUMO_OK;
}

static sfumo_status translate(const flags *flags, const device_names *processors,
                              translation *out) {
    if (!flags->input)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give the input with -i");
    const char *device;
    SF_TRY(choose_device(flags, processors, &device));
    SF_TRY(translate_stage(flags, out));
    translate_outputs(flags, out);
    if (device)
        say(out, "--device=%s", device);
    if (flags->jobs)
        say(out, "--threads=%d", flags->jobs);
    say(out, "--precision=fp32");
    if (flags->silent || flags->log < WARNINGS)
        say(out, "--quiet");
    else if (!flags->models)
        tell("", "no --model-dir, so the built-in models are used");
    if (flags->log == 4 && !flags->silent)
        say(out, "--explain");
    return end_translation(out, flags->input);
}

sfumo_status translate_w2xc(const char *name, char **words, int count, translation *out) {
    (void)name;
    flags flags = {.format = "png",
                   .mode = NOISE | SCALE,
                   .noise = SFUMO_NOISE_1,
                   .processor = -1,
                   .names = true,
                   .quality = DEFAULT_QUALITY,
                   .compression = 5,
                   .log = 3,
                   .ratio = 2};
    device_names processors = {0};
    bool shown = false;
    SF_TRY(read_flags(words, count, &flags));
    if (flags.lists_processors || flags.processor >= 0)
        name_devices(&(command){0}, &processors);
    SF_TRY(inform(&flags, &processors, &shown));
    return shown ? SFUMO_OK : translate(&flags, &processors, out);
}
