/* The command line: which command, its options, and its files. */
#include <stdlib.h>
#include <string.h>

#include "base/thread_pool.h"
#include "drop_in.h"
#include "os/startup.h"
#include "stages/stages.h"
#include "targets.h"

#define OPTION(name, value, kind, field, help) \
    name, value, help, SF_OPTION_##kind, .offset = offsetof(command, field)

static const sf_option device_options[] = {
    {OPTION("device", "NAME", TEXT, device,
            "auto, one of 'sfumo devices', or a list: cuda:0,cuda:1 (default: $SFUMO_DEVICE)")},
    {OPTION("threads", "N", INTEGER, device_options.threads,
            "CPU threads (default: all that are allowed)"),
     .high = SF_MAX_THREADS},
    {OPTION("memory", "SIZE", BYTES, device_options.memory,
            "room for a network's tiles, such as 512M")},
    {OPTION("precision", "fp32|fp16|bf16", CHOICE, device_options.precision,
            "of networks (default: fp16 for upscalers on most GPUs)"),
     .low = SFUMO_FP32, .high = SFUMO_BF16},
    {OPTION("max-pixels", "N", BYTES, max_pixels, "in a picture or its result (default: 4G)")},
    {OPTION("binary", "FILE", TEXT, device_options.binary,
            "run only these kernels: from 'sfumo compile', an .aocx or an .xclbin")},
    {OPTION("fallback", "NAME", TEXT, device_options.fallback,
            "the device for stages that the binary lacks (default: cpu)")},
    {OPTION("timeout", "SECONDS", NUMBER, device_options.timeout,
            "give a device up if a kernel takes longer (default: 30 on accelerators)"),
     .high = 1e9, .nonzero = true},
    {OPTION("explain", "", FLAG, explain, "print each plan")},
    {OPTION("quiet", "", FLAG, quiet, "print no warnings")},
    {0},
};

static const sf_option run_options[] = {
    {OPTION("output", "PATH", TEXT, output, "or -o: a file, a folder, or - for standard output")},
    {OPTION("format", "EXT", TEXT, format,
            "of outputs in a folder or on - (default: each input's)")},
    {OPTION("suffix", "TEXT", TEXT, suffix,
            "add this to each input's stem; without -o, write beside the input")},
    {OPTION("quality", "N", INTEGER, files.encoding.quality,
            "1 to 100, for JPEG, WebP, AVIF, JPEG XL and video files"),
     .low = 1, .high = 100},
    {OPTION("compression", "0|1|2|3|4|5|6|7|8|9", CHOICE, files.encoding.compression,
            "effort for PNG, TIFF, AVIF, JPEG XL and lossless WebP"),
     .low = 1},
    {OPTION("background", "COLOUR", TEXT, background,
            "behind alpha that the format lacks: white (default), black, R,G,B or #rrggbb")},
    {OPTION("metadata", "public|all|none", CHOICE, files.privacy,
            "what to keep (default: no positions or serial numbers, but in place all)"),
     .low = SF_KEEP_PUBLIC},
    {OPTION("page", "N", INTEGER, files.page, "do only this page or frame, from 1"), .low = 1,
     .high = SF_MAX_PAGES},
    {OPTION("lenient", "", FLAG, files.lenient, "read what there is of a damaged file")},
    {OPTION("recursive", "", FLAG, recursive,
            "also read the folders within folders, and mirror them")},
    {OPTION("flatten", "", FLAG, flattens, "with --recursive, put all outputs in one folder")},
    {OPTION("resume", "", FLAG, resume, "skip inputs whose outputs are up to date")},
    {OPTION("compare", "FILE", TEXT, compare, "also write an HTML page of before and after")},
    {0},
};

static const sf_option options_for_video[] = {
    {OPTION("codec", "NAME", TEXT, video.codec,
            "h264, hevc, av1, vp9, prores, ffv1, or an encoder such as hevc_nvenc")},
    {OPTION("ffmpeg", "'OPTIONS'", TEXT, video.ffmpeg, "FFmpeg's own, such as '-preset slow'")},
    {OPTION("start", "TIME", TEXT, video.start, "do a video from here, such as 90 or 1:30")},
    {OPTION("duration", "TIME", TEXT, video.duration, "do only this much of a video")},
    {OPTION("fields", "top|bottom|none", CHOICE, video.fields,
            "which comes first in interlaced video (default: as stated)"),
     .low = FIELDS_TOP},
    {OPTION("double-rate", "", FLAG, video.double_rate, "make a frame of each field")},
    {OPTION("checkpoint", "SECONDS", NUMBER, video.checkpoint,
            "how often a video's work is saved (default: 30)"),
     .high = 1e9, .nonzero = true},
    {OPTION("raw", "WxH", SIZE, raw, "input and output are frames of 8-bit RGB"), .low = 1,
     .high = SF_MAX_SIDE},
    {OPTION("matrix", "601|709|2020", CHOICE, matrix,
            "of video (default: as stated, else by its size)"),
     .low = SF_BT601},
    {OPTION("range", "limited|full", CHOICE, range, "of video (default: as stated, else limited)"),
     .low = RANGE_LIMITED},
    {0},
};

static const sf_option graph_options[] = {
    {OPTION("with", "NAME=FILE", TEXT, pair,
            "a further input: a file, a folder of them, or numbers such as 0.5 or 1,2,3")},
    {OPTION("also", "NAME=FILE", TEXT, pair, "a further result, for a file or a folder")},
    {OPTION("batch", "nhwc|nchw", CHOICE, files.batch, "the input is an NPY stack of pictures"),
     .low = SFUMO_NHWC},
    {0},
};

/* A stage as a command has its own, if it needs one. */
static const sf_option alpha_option[] = {
    {OPTION("alpha", "weighted|straight", CHOICE, alpha, "for each stage that does not say"),
     .low = SFUMO_ALPHA_WEIGHTED},
    {0},
};

static const sf_option profile_options[] = {
    {OPTION("profile", "", FLAG, profile, "print the time of each kernel, transfer and codec")},
    {OPTION("trace", "FILE", TEXT, trace, "write those as a Chrome or Perfetto trace")},
    {0},
};

static const sf_option verify_options[] = {
    {OPTION("diff", "FILE", TEXT, diff, "write a picture that is black where devices agree")},
    {0},
};

static const sf_option full_option[] = {
    {OPTION("full", "", FLAG, full, "check all of a large network job, not only windows")},
    {0},
};

#define DESIGN_OPTION(name, field, help) \
    { OPTION(name, "N", INTEGER, design.field, help), .nonzero = true }

static const sf_option compile_options[] = {
    {OPTION("device", "NAME", TEXT, device, "an OpenCL device with a compiler, for -o")},
    {OPTION("output", "FILE", TEXT, output, "or -o: write a binary for that device")},
    {OPTION("emit", "DIR", TEXT, emit, "write the source, and scripts for aoc and v++")},
    {OPTION("kernels", "LIST", TEXT, kernels, "some of " KERNEL_NAMES)},
    DESIGN_OPTION("pixels", pixels, "pixels a clock (default: 4)"),
    DESIGN_OPTION("max-width", width, "wider pictures go in strips (default: 1920)"),
    DESIGN_OPTION("max-taps", taps, "on each axis of a separable filter (default: 15)"),
    DESIGN_OPTION("max-filter", side, "the side of a dense filter (default: 5)"),
    DESIGN_OPTION("max-radius", radius, "of corners (default: 3)"),
    DESIGN_OPTION("max-channels", channels, "of a filter's picture (default: 3)"),
    DESIGN_OPTION("max-bits", bits, "8 or 16: of the integer kernels' samples (default: 16)"),
    {0},
};

static const sf_option json_option[] = {{OPTION("json", "", FLAG, json, "print JSON")}, {0}};

static const struct verb {
    const char *name, *usage, *summary;
    int (*run)(const command *command);
    const sf_option *tables[8];
} verbs[] = {
    {"run",
     "'PIPELINE' [options] INPUT... -o OUTPUT",
     "run stages joined by '|'",
     run_files,
     {run_options, options_for_video, graph_options, alpha_option, device_options,
      profile_options}},
    {"verify",
     "'PIPELINE' [options] INPUT...",
     "compare every device, or the one named, with the reference",
     verify_files,
     {verify_options, full_option, graph_options, alpha_option, device_options, profile_options}},
    {"bench",
     "'PIPELINE' [options] INPUT...",
     "check, then time, every device or the one named",
     bench_files,
     {json_option, full_option, graph_options, alpha_option, device_options, profile_options}},
    {"devices",
     "[--json]",
     "list the devices, and why any cannot be used",
     list_devices,
     {json_option}},
    {"models",
     "[--json] [FILE|DIR]...",
     "say what each model is; alone, list those that are installed",
     list_models,
     {json_option}},
    {"compile",
     "[options] --device D -o FILE | --emit DIR",
     "build the kernels for an FPGA, or write their source",
     compile_kernels,
     {compile_options}},
};

/* The words of one call, sorted by whom they are for. */
typedef struct call {
    const struct verb *verb;
    const sf_op *op; /* for a stage used as a command */
    char **stage_words;
    int stage_word_count;
    command command;
    given_options given;
    sf_heap heap;
} call;

static void print_help(FILE *stream) {
    fputs(
        "sfumo: image filters and neural upscalers on CPU vector units, CUDA, Vulkan and OpenCL\n\n"
        "usage: sfumo STAGE [options] INPUT... -o OUTPUT\n",
        stream);
    for (int i = 0; i < SF_COUNT(verbs); i++)
        fprintf(stream, "       sfumo %s %s\n", verbs[i].name, verbs[i].usage);
    fputs("       sfumo ncnn-vulkan [the flags of waifu2x, Real-CUGAN, Real-ESRGAN or Upscayl]\n"
          "       sfumo w2xc [waifu2x-converter-cpp's flags]\n\nstages:\n",
          stream);
    for (const sf_op *const *op = sf_ops; *op; op++)
        fprintf(stream, "  %-11s%s\n", (*op)->name, (*op)->summary);
    fputs("\ncommands:\n", stream);
    for (int i = 0; i < SF_COUNT(verbs); i++)
        fprintf(stream, "  %-11s%s\n", verbs[i].name, verbs[i].summary);
    fputs("\nA pipeline looks like 'gray | blur --sigma 2 | sobel --dx 1 --type s16'.\n"
          "Files are PNG, JPEG, WebP, AVIF, JPEG XL, TIFF, GIF, BMP, TGA, PNM, PFM, NPY\n"
          "or Y4M video. HEIC is read too.\n"
          "A CBZ or ZIP file of pictures gives another.\n"
          "With FFmpeg, any video file gives MP4, MOV, MKV or WebM.\n"
          "'sfumo NAME --help' lists a stage's or command's options.\n",
          stream);
}

/* A stage's own option hides the command's of that name. */
static bool has_option(const sf_op *op, const char *name) {
    const sf_option *option = op->options;
    while (option->name && strcmp(option->name, name) != 0)
        option++;
    return option->name;
}

static sfumo_status print_options(const call *call) {
    const sf_op *op = call->op;
    sf_text help = {0};
    sf_append(&help, "usage: sfumo %s %s\n\n%s\n\n", op ? op->name : call->verb->name,
              op ? "[options] INPUT... -o OUTPUT" : call->verb->usage,
              op ? op->summary : call->verb->summary);
    if (op && op->options->name) {
        sf_describe_options(op->options, &help);
        sf_append(&help, "\n");
    }
    for (const sf_option *const *table = call->verb->tables; *table; table++)
        for (const sf_option *option = *table; option->name; option++)
            if (!op || (option != alpha_option && !has_option(op, option->name)))
                sf_describe_options((sf_option[]){*option, {0}}, &help);
    if (!help.failed)
        fputs(help.data, stdout);
    free(help.data);
    return help.failed ? SF_OUT_OF_MEMORY() : SFUMO_OK;
}

static bool is_help(const char *word) {
    return !strcmp(word, "--help") || !strcmp(word, "-h");
}

static sfumo_status take_pair(call *call, const sf_option *option, char **words, int count,
                              int *at) {
    command *command = &call->command;
    SF_TRY(sf_read_option(option, words, count, at, command, &call->heap));
    return add_pair(strcmp(option->name, "with") ? &command->also : &command->with, option->name,
                    command->pair, &call->heap);
}

static sfumo_status take_option(call *call, char **words, int count, int *at) {
    const char *word = !strcmp(words[*at], "-o") ? "--output" : words[*at];
    const sf_option *own = call->op ? sf_find_option(call->op->options, word) : NULL;
    if (own) {
        call->stage_words[call->stage_word_count++] = words[(*at)++];
        if (own->kind != SF_OPTION_FLAG && !strchr(word, '=') && *at < count)
            call->stage_words[call->stage_word_count++] = words[(*at)++];
        return SFUMO_OK;
    }
    for (const sf_option *const *table = call->verb->tables; *table; table++) {
        const sf_option *option = sf_find_option(*table, word);
        if (option && option->offset == offsetof(command, pair))
            return take_pair(call, option, words, count, at);
        if (option && !(call->op && option == alpha_option))
            return read_option_once(&call->given, option, words, count, at, &call->command,
                                    &call->heap);
    }
    return SF_FAIL(SFUMO_BAD_ARGUMENT, "unknown option '%s' (see 'sfumo %s --help')", words[*at],
                   call->op ? call->op->name : call->verb->name);
}

static sfumo_status sort_words(call *call, char **words, int count) {
    command *command = &call->command;
    call->stage_words = sf_heap_new(&call->heap, (size_t)count, sizeof *words);
    command->inputs = sf_heap_new(&call->heap, (size_t)count, sizeof *words);
    if (!call->stage_words || !command->inputs)
        return SF_OUT_OF_MEMORY();
    bool only_files = false;
    for (int at = 0; at < count && !command->help;) {
        if (only_files || words[at][0] != '-' || !words[at][1])
            command->inputs[command->input_count++] = words[at++];
        else if ((only_files = !strcmp(words[at], "--")) || (command->help = is_help(words[at])))
            at++;
        else
            SF_TRY(take_option(call, words, count, &at));
    }
    return SFUMO_OK;
}

static sfumo_status build_graph(call *call) {
    command *command = &call->command;
    if (call->verb->run == list_models)
        return SFUMO_OK;
    if (call->verb->run == list_devices || call->verb->run == compile_kernels)
        return command->input_count
                   ? SF_FAIL(SFUMO_BAD_ARGUMENT, "unexpected word '%s'", *command->inputs)
                   : SFUMO_OK;
    if (command->input_count < (call->op ? 1 : 2))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give %san input file (see 'sfumo %s --help')",
                       call->op ? "" : "a pipeline and ",
                       call->op ? call->op->name : call->verb->name);
    if (command->format) /* either png or .png */
        command->format += *command->format == '.';
    if (command->background && !read_colour(command->background, command->background_colour))
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "--background takes white, black, R,G,B from 0 to 255, or #rrggbb, not '%s'",
                       command->background);
    command->files.encoding.background = command->background ? command->background_colour : NULL;
    command->graph = create_graph();
    SF_TRY(sf_graph_status(command->graph));
    command->graph->alpha = command->alpha;
    SF_TRY(declare_inputs(command, &call->heap));
    command->pipeline = call->op ? call->op->name : *command->inputs++;
    command->input_count -= !call->op;
    SF_TRY(sf_expand_wildcards(&command->inputs, &command->input_count, &call->heap));
    SF_TRY(call->op
               ? sf_add_words(command->graph, call->op, call->stage_words, call->stage_word_count)
               : sfumo_add_pipeline(command->graph, command->pipeline));
    return declare_outputs(command, call->verb->run == run_files);
}

/* run_files() checks its own side files, once it knows what its folders hold. */
static sfumo_status check_verb(const call *call) {
    const command *command = &call->command;
    if (!command->graph || call->verb->run == run_files)
        return SFUMO_OK;
    if (drawing_path(command->graph))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s draws nothing: leave out --draw", call->verb->name);
    targets none = {0};
    sfumo_status status = protect_files(command, &none);
    sf_guard_free(&none.guard);
    return status;
}

static int perform(call *call, const char *name, char **words, int count) {
    call->op = sf_find_op(name);
    for (int i = 0; i < SF_COUNT(verbs); i++)
        if (!strcmp(verbs[i].name, call->op ? "run" : name))
            call->verb = &verbs[i];
    if (!call->verb)
        return report(SF_FAIL(SFUMO_BAD_ARGUMENT, "unknown %s '%s' (see 'sfumo --help')",
                              *name == '-' ? "option" : "command", name));
    sfumo_status status = sort_words(call, words, count);
    if (!status && call->command.help)
        return report(print_options(call));
    if (status || (status = build_graph(call)) || (status = check_verb(call)))
        return report(status);
    if (call->command.max_pixels)
        sf_pixel_limit = call->command.max_pixels;
    return (call->command.compare ? run_and_compare : call->verb->run)(&call->command);
}

static int run_call(const char *name, char **words, int count) {
    call call = {0};
    int exit_status = perform(&call, name, words, count);
    sfumo_graph_free(call.command.graph);
    sf_heap_free(&call.heap);
    return finish_output(exit_status);
}

static int run_drop_in(const drop_in *tool, char **words, int count) {
    translation upscale = {0};
    sfumo_status status = tool->translate(tool->name, words, count, &upscale);
    int exit_status = status || !upscale.count ? finish_output(report(status))
                                               : run_call("upscale", upscale.words, upscale.count);
    sf_heap_free(&upscale.heap);
    return exit_status;
}

int main(int count, char **words) {
    sf_start_program();
    clean_up_on_signals();
    /* sfumo uses one stream. With queues for eight, CUDA takes twice as long to start and end. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", false);
    for (int at = 0; at < SF_MIN(count, 2); at++) { /* the program's name, or else the command's */
        const drop_in *tool = find_drop_in(at ? words[at] : sf_base_name(*words));
        if (tool)
            return run_drop_in(tool, words + at + 1, count - at - 1);
    }
    if (count < 2 || is_help(words[1]) || (count == 2 && !strcmp(words[1], "help"))) {
        print_help(count < 2 ? stderr : stdout);
        return finish_output(count < 2 ? EXIT_USAGE : EXIT_DONE);
    }
    int most = !strcmp(words[1], "--version") ? 2 : !strcmp(words[1], "help") ? 3 : count;
    if (count > most)
        return report(SF_FAIL(SFUMO_BAD_ARGUMENT, "unexpected word '%s'", words[most]));
    if (!strcmp(words[1], "--version")) {
        printf("sfumo %s\n", sfumo_version());
        return finish_output(EXIT_DONE);
    }
    return !strcmp(words[1], "help") ? run_call(words[2], (char *[]){"--help"}, 1)
                                     : run_call(words[1], words + 2, count - 2);
}
