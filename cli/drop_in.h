/* Standing in for other tools. A drop-in only turns its tool's flags into the words of an ordinary
 * `sfumo upscale`, and may lend that run the tool's voice. */
#pragma once

#include "cli.h"

/* It has no words if the flags asked only for information, which has then been printed. */
typedef struct translation {
    sf_heap heap;
    char **words;
    int count;
    bool failed;
} translation;

typedef sfumo_status translator(const char *name, char **words, int count, translation *out);
translator translate_w2xc, translate_ncnn_vulkan;

typedef struct drop_in {
    const char *name;
    translator *translate;
} drop_in;

/* By the name of a command or a program, in any case and with or without .exe. NULL if none. */
const drop_in *find_drop_in(const char *name);

/* Adds one word. A lack of memory shows at the end. */
void say(translation *out, const char *format, ...) SF_PRINTF(2, 3);
sfumo_status end_translation(translation *out, const char *input);

/* A tool has settings for every format. This adds the one that an extension such as "jpg" uses. */
typedef struct tool_encoding {
    int quality;
    bool prefers_lossless; /* in all formats but JPEG */
    int compression;
} tool_encoding;
void say_encoding(translation *out, const char *extension, tool_encoding encoding);
