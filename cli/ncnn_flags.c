#include "ncnn_flags.h"

#include <math.h>
#include <string.h>

#include "base/thread_pool.h"

#define REFUSE(...) SF_FAIL(SFUMO_BAD_ARGUMENT, __VA_ARGS__)
#define COMMON "ionsmtgjfxvh"

const ncnn_tool ncnn_tools[NCNN_TOOLS] = {
    [WAIFU2X] = {"waifu2x-ncnn-vulkan", COMMON, "models-cunet", .noise = 0},
    [REALCUGAN] = {"realcugan-ncnn-vulkan", COMMON "c", "models-se", .noise = -1},
    [REALESRGAN] = {"realesrgan-ncnn-vulkan", COMMON, "models", "realesr-animevideov3"},
    [UPSCAYL] = {"upscayl-bin", COMMON "czrw", "models", "realesrgan-x4plus"},
};

void print_ncnn_help(void) {
    fputs(
        "usage: sfumo ncnn-vulkan -i INPUT -o OUTPUT [options]\n\n"
        "A stand-in for the ncnn-vulkan tools of waifu2x, Real-CUGAN, Real-ESRGAN and Upscayl.\n\n"
        "  -i PATH               a file or a folder\n"
        "  -o PATH               a file or a folder\n"
        "  -n N                  waifu2x, Real-CUGAN: noise, -1 to 3 (default: 0, and -1)\n"
        "  -n NAME               the others: a model (default: realesr-animevideov3, and "
        "realesrgan-x4plus)\n"
        "  -s S                  the scale (default: 2, or a named model's)\n"
        "  -m DIR                the models (default: models-cunet, models-se or models)\n"
        "  -f EXT                of outputs in a folder (default: png)\n"
        "  -g LIST               GPUs, such as 0,1; -1 is the CPU (default: auto)\n"
        "  -j LOAD:PROC:SAVE     PROC is the number of threads for -g -1\n"
        "  -t N                  has no effect: tiles follow the memory, and leave no seams\n"
        "  -x                    average the 8 orientations\n"
        "  -v                    name each file when it is done\n"
        "  -c N                  Upscayl: compression, 0 to 100. Real-CUGAN: has no effect\n"
        "  -z N                  Upscayl: the scale that picks realesr-animevideov3's file\n"
        "  -w W                  Upscayl: the result's width\n"
        "  -r WxH                Upscayl: the result's size\n",
        stdout);
}

/* Reads a whole number in that range, which the end or one of `ends` must follow. */
static bool scan_whole(const char **text, int low, int high, const char *ends, int *whole) {
    double number;
    if (!sf_scan_number(text, &number) || number < low || number > high || number != floor(number))
        return false;
    *whole = (int)number;
    return strchr(ends, **text);
}

static sfumo_status read_whole(char letter, const char *text, int low, int high, int *whole) {
    const char *at = text;
    return scan_whole(&at, low, high, "", whole)
               ? SFUMO_OK
               : REFUSE("-%c takes a whole number from %d to %d, not '%s'", letter, low, high,
                        text);
}

static sfumo_status read_scale(const char *text, ncnn_flags *flags) {
    const char *at = text;
    int whole;
    if (flags->tool == WAIFU2X && (!scan_whole(&at, 1, 32, "", &whole) || whole & (whole - 1)))
        return REFUSE("-s takes 1, 2, 4, 8, 16 or 32, not '%s'", text);
    SF_TRY(flags->tool == REALCUGAN ? read_whole('s', text, 1, 4, &whole) : SFUMO_OK);
    at = text;
    return sf_scan_number(&at, &flags->scale) && !*at && flags->scale > 0
               ? SFUMO_OK
               : REFUSE("-s takes a number above 0, not '%s'", text);
}

/* A filter's name may follow a colon. Upscayl makes no use of it either. */
static sfumo_status read_size(char letter, const char *text, ncnn_flags *flags) {
    const char *at = text;
    flags->height = 0;
    if (!strcmp(text, "help"))
        flags->help = true;
    else if (!scan_whole(&at, 1, SF_MAX_SIDE, letter == 'r' ? "x" : ":", &flags->width) ||
             (letter == 'r' &&
              !(sf_scan_word(&at, "x") && scan_whole(&at, 1, SF_MAX_SIDE, ":", &flags->height))))
        return REFUSE("-%c takes %s, not '%s'", letter,
                      letter == 'r' ? "a size such as 1920x1080" : "a width", text);
    return SFUMO_OK;
}

static sfumo_status read_threads(const char *text, ncnn_flags *flags) {
    const char *at = text;
    int loaders;
    return scan_whole(&at, 1, INT_MAX, ":", &loaders) && sf_scan_word(&at, ":") &&
                   scan_whole(&at, 1, SF_MAX_THREADS, ",:", &flags->threads)
               ? SFUMO_OK
               : REFUSE("-j takes counts of threads such as 1:2:2, not '%s'", text);
}

static sfumo_status read_flag(char letter, const char *value, ncnn_flags *flags) {
    switch (letter) {
    case 'i': flags->input = value; break;
    case 'o': flags->output = value; break;
    case 'f': flags->format = value; break;
    case 'm': flags->folder = value; break;
    case 'g': flags->gpus = strcmp(value, "auto") ? value : NULL; break;
    case 'x': flags->tta = true; break;
    case 'v': flags->verbose = true; break;
    case 'h': flags->help = true; break;
    case 's': return read_scale(value, flags);
    case 'j': return read_threads(value, flags);
    case 'r':
    case 'w': return read_size(letter, value, flags);
    case 'z': return read_whole(letter, value, 1, 16, &flags->model_scale);
    case 'c':
        return flags->tool == UPSCAYL ? read_whole(letter, value, 0, 100, &flags->compression)
                                      : read_whole(letter, value, 0, 3, &(int){0});
    case 'n':
        if (!ncnn_tools[flags->tool].model)
            return read_whole(letter, value, -1, 3, &flags->noise);
        flags->model = value;
        break;
    default: break; /* -t */
    }
    return SFUMO_OK;
}

/* As getopt(): flags may share a word, a value may follow at once, and the last one counts. Some
 * front ends pass an empty word for each flag that they leave out. */
sfumo_status read_ncnn_flags(ncnn_kind tool, char **words, int count, ncnn_flags *flags) {
    *flags = (ncnn_flags){tool, .format = "png", .noise = ncnn_tools[tool].noise};
    for (int at = 0; at < count && !flags->help; at++) {
        const char *word = strcmp(words[at], "--help") ? words[at] : "-h";
        if (*word && (*word != '-' || !word[1]))
            return REFUSE("unexpected word '%s' (see -h)", word);
        for (const char *rest = word + !!*word; *rest;) {
            const char letter = *rest++, *value = "";
            if (!strchr(ncnn_tools[tool].letters, letter))
                return REFUSE("unknown option '%s' (see -h)", word);
            if (!strchr("xvh", letter)) {
                if (!*rest && ++at == count)
                    return REFUSE("-%c needs a value", letter);
                value = *rest ? rest : words[at];
                rest = "";
            }
            SF_TRY(read_flag(letter, value, flags));
        }
    }
    return flags->help || (flags->input && *flags->input && flags->output && *flags->output)
               ? SFUMO_OK
               : REFUSE("give the input with -i, and the output with -o (see -h)");
}
