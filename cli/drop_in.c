#include "drop_in.h"

#include <string.h>

static const drop_in drop_ins[] = {
    {"w2xc", translate_w2xc},
    {"waifu2x-converter-cpp", translate_w2xc},
    {"ncnn-vulkan", translate_ncnn_vulkan},
    {"waifu2x-ncnn-vulkan", translate_ncnn_vulkan},
    {"realcugan-ncnn-vulkan", translate_ncnn_vulkan},
    {"realesrgan-ncnn-vulkan", translate_ncnn_vulkan},
    {"upscayl-bin", translate_ncnn_vulkan},
};

const drop_in *find_drop_in(const char *name) {
    for (const drop_in *tool = drop_ins; tool < drop_ins + SF_COUNT(drop_ins); tool++) {
        size_t length = strlen(tool->name);
        if (!strncasecmp(name, tool->name, length) &&
            (!name[length] || !strcasecmp(name + length, ".exe")))
            return tool;
    }
    return NULL;
}

void say(translation *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)sf_vformat(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *word = sf_heap_new(&out->heap, size, 1);
    char **words = sf_heap_grow(&out->heap, out->words, out->count, sizeof *words);
    if ((out->failed |= !word || !words))
        return;
    va_start(arguments, format);
    sf_vformat(word, size, format, arguments);
    va_end(arguments);
    out->words = words;
    words[out->count++] = word;
}

sfumo_status end_translation(translation *out, const char *input) {
    say(out, "--");
    say(out, "%s", input);
    return out->failed ? SF_OUT_OF_MEMORY() : SFUMO_OK;
}

void say_encoding(translation *out, const char *extension, tool_encoding encoding) {
    const sf_format_info *format;
    char name[16];
    sf_format(name, sizeof name, "-.%s", extension);
    if (sf_format_for(name, &format)) /* the run will say why */
        return;
    const bool is_webp = !strcmp(format->name, "WebP");
    const bool is_lossless = encoding.prefers_lossless && strcmp(format->name, "JPEG") != 0;
    if (format->quality && !(is_webp && is_lossless))
        say(out, "--quality=%d", is_lossless ? 100 : (int)sf_clamp(encoding.quality, 1, 100));
    else if (format->compression)
        say(out, "--compression=%d", encoding.compression);
}
