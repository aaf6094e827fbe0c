/* The four ncnn-vulkan tools, and the flags that each takes. */
#pragma once

#include "drop_in.h"

typedef enum ncnn_kind { WAIFU2X, REALCUGAN, REALESRGAN, UPSCAYL, NCNN_TOOLS } ncnn_kind;

typedef struct ncnn_tool {
    const char *name;
    const char *letters; /* of its flags */
    const char *folder;  /* -m's default */
    const char *model;   /* -n's default, if that is a name; otherwise it is a level of noise */
    int noise;
} ncnn_tool;

extern const ncnn_tool ncnn_tools[NCNN_TOOLS];

/* What was not given is zero or NULL, unless it has a default that needs no model. */
typedef struct ncnn_flags {
    ncnn_kind tool;
    const char *input, *output, *format, *folder, *model, *gpus;
    int noise, model_scale, width, height, threads, compression;
    double scale;
    bool tta, verbose, help;
} ncnn_flags;

/* `flags` may point into `words`. */
sfumo_status read_ncnn_flags(ncnn_kind tool, char **words, int count, ncnn_flags *flags);
void print_ncnn_help(void);

/* ncnn_gpus.c: adds the --device for a list such as 0,1, in which -1 is the CPU. */
sfumo_status say_ncnn_devices(translation *out, const char *numbers);
