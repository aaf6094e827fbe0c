#include "io/format.h"

#include "base/npy.h"

#define CODEC(name) &sf_##name##_decoder, &sf_##name##_encoder
#define CODEC_IF_1(name) CODEC(name)
#define CODEC_IF_0(name) NULL, NULL
#define CODEC_IF_(built, name) CODEC_IF_##built(name)
#define CODEC_IF(built, name) CODEC_IF_(built, name)

#define STARTS(head, text) (!memcmp(head, text, sizeof(text) - 1))
#define RECOGNISER(name, condition)         \
    static bool name(const uint8_t *head) { \
        return condition;                   \
    }

RECOGNISER(is_png, STARTS(head, "\x89PNG"))
RECOGNISER(is_jpeg, STARTS(head, "\xff\xd8\xff"))
RECOGNISER(is_webp, STARTS(head, "RIFF") && STARTS(head + 8, "WEBP"))
RECOGNISER(is_tiff, STARTS(head, "II*\0") || STARTS(head, "MM\0*") || STARTS(head, "II+\0") ||
                        STARTS(head, "MM\0+"))
RECOGNISER(is_pam, STARTS(head, "P7"))
RECOGNISER(is_pnm, *head == 'P' && head[1] >= '1' && head[1] <= '6')
RECOGNISER(is_pfm, (STARTS(head, "Pf") || STARTS(head, "PF")) && sf_is_space((char)head[2]))
RECOGNISER(is_npy, STARTS(head, SF_NPY_MAGIC))

const sf_format_info sf_formats[] = {
    {"PNG", ".png .apng ", is_png, CODEC_IF(SF_WITH_PNG, png), SF_HOLDS_16_BITS, SF_ANIMATION,
     .alpha = true, .png_chunks = true, .largest_profile = INT32_MAX},
    /* JPEG numbers a profile's markers in one byte. */
    {"JPEG", ".jpg .jpeg .jpe .jfif ", is_jpeg, CODEC_IF(SF_WITH_JPEG, jpeg), SF_HOLDS_8_BITS,
     SF_ONE_PAGE, .largest_profile = (size_t)255 * 65519, .longest_side = 65500},
    {"WebP", ".webp ", is_webp, CODEC_IF(SF_WITH_WEBP, webp), SF_HOLDS_8_BITS, SF_ANIMATION,
     .alpha = true, .only_rgb = true, .largest_profile = INT32_MAX, .longest_side = 16383},
    {"TIFF", ".tif .tiff ", is_tiff, CODEC_IF(SF_WITH_TIFF, tiff), SF_HOLDS_ANY_PICTURE, SF_PAGES,
     .alpha = true, .bands = true, .largest_profile = INT32_MAX},
    {"PAM", ".pam ", is_pam, &sf_pnm_decoder, &sf_pam_encoder, SF_HOLDS_16_BITS, SF_PAGES,
     .alpha = true, .bands = true},
    {"PNM", ".pnm .ppm .pgm ", is_pnm, CODEC(pnm), SF_HOLDS_16_BITS, SF_PAGES},
    {"PFM", ".pfm ", is_pfm, CODEC(pfm), SF_HOLDS_FLOATS, SF_ONE_PAGE},
    {"NPY", ".npy ", is_npy, CODEC(npy), SF_HOLDS_ANY_ARRAY, SF_PAGES, .alpha = true},
    {0},
};

static sfumo_status require_built(const sf_format_info *format) {
    return format->decoder
               ? SFUMO_OK
               : SF_FAIL(SFUMO_BAD_DATA, "this sfumo was built without %s", format->name);
}

const sf_format_info *sf_recognise(const uint8_t head[SF_HEAD_BYTES]) {
    for (const sf_format_info *format = sf_formats; format->name; format++)
        if (format->recognises(head))
            return format;
    return NULL;
}

sfumo_status sf_format_of(sf_bytes head, const sf_format_info **format) {
    uint8_t padded[SF_HEAD_BYTES] = {0};
    if (!(*format = sf_recognise(memcpy(padded, head.data, SF_MIN(head.size, sizeof padded)))))
        return SF_FAIL(SFUMO_BAD_DATA, head.size ? "not a PNG, JPEG, WebP, TIFF, PNM or NPY file"
                                                 : "the file is empty");
    return require_built(*format);
}

sfumo_status sf_format_for(const char *path, const sf_format_info **format) {
    const char *dot = strrchr(sf_base_name(path), '.');
    char extension[16];
    if (dot && sf_format(extension, sizeof extension, "%s ", dot) < (int)sizeof extension)
        for (*format = sf_formats; (*format)->name; ++*format)
            if (strcasestr((*format)->extensions, extension))
                return require_built(*format);
    return SF_FAIL(SFUMO_BAD_ARGUMENT,
                   "%s: an output's name must end in .png, .jpg, .webp, .tif, .ppm, .pgm, .pnm, "
                   ".pam, .pfm or .npy",
                   path);
}
