#include "io/format.h"

#include "base/npy.h"

#define CODEC(name) &sf_##name##_decoder, &sf_##name##_encoder
#define IF_1(pointer) pointer
#define IF_0(pointer) NULL
#define IF_(built, pointer) IF_##built(pointer)
#define IF(built, pointer) IF_(built, pointer)
#define CODEC_IF(built, name) IF(built, &sf_##name##_decoder), IF(built, &sf_##name##_encoder)

#define STARTS(head, text) (!memcmp(head, text, sizeof(text) - 1))
#define RECOGNISER(name, condition)         \
    static bool name(const uint8_t *head) { \
        return condition;                   \
    }

/* HEIC and AVIF start as MP4 does, with a list of brands. A general one may come first. */
static bool has_brand(const uint8_t *head, const char *brands) {
    uint64_t end =
        STARTS(head + 4, "ftyp") ? SF_MIN(sf_get_number(head, 4, true), SF_HEAD_BYTES) : 0;
    for (uint64_t at = 8; at + 4 <= end; at += 4)
        for (size_t i = 0; i < strlen(brands); i += 5)
            if (!memcmp(head + at, brands + i, 4))
                return true;
    return false;
}

RECOGNISER(is_avif, has_brand(head, "avif avis"))
RECOGNISER(is_heic, has_brand(head, "heic heix heim heis hevc hevx mif1 msf1"))
RECOGNISER(is_jxl, STARTS(head, "\xff\x0a") || STARTS(head, "\0\0\0\x0cJXL \r\n\x87\n"))
RECOGNISER(is_gif, STARTS(head, "GIF87a") || STARTS(head, "GIF89a"))
RECOGNISER(is_bmp, STARTS(head, "BM") && head[14] >= 12 && STARTS(head + 15, "\0\0\0"))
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
     .alpha = true, .codes = SF_NARROW_CODES, .compression = true, .largest_profile = INT32_MAX},
    /* JPEG numbers a profile's markers in one byte. */
    {"JPEG", ".jpg .jpeg .jpe .jfif ", is_jpeg, CODEC_IF(SF_WITH_JPEG, jpeg), SF_HOLDS_8_BITS,
     SF_ONE_PAGE, .quality = true, .largest_profile = (size_t)255 * 65519, .longest_side = 65500},
    {"WebP", ".webp ", is_webp, CODEC_IF(SF_WITH_WEBP, webp), SF_HOLDS_8_BITS, SF_ANIMATION,
     .alpha = true, .only_rgb = true, .quality = true, .compression = true,
     .largest_profile = INT32_MAX, .longest_side = 16383},
    {"TIFF", ".tif .tiff ", is_tiff, CODEC_IF(SF_WITH_TIFF, tiff), SF_HOLDS_ANY_PICTURE, SF_PAGES,
     .alpha = true, .bands = true, .compression = true, .largest_profile = INT32_MAX},
    /* Larger ones are valid, but libavif, and so most viewers, would not open them. */
    {"AVIF", ".avif .avifs ", is_avif, CODEC_IF(SF_WITH_AVIF, avif), SF_HOLDS_16_BITS, SF_ANIMATION,
     SF_ANY_CODES, .alpha = true, .quality = true, .compression = true,
     .largest_profile = INT32_MAX, .longest_side = 32768, .most_pixels = 1 << 28, .most_bits = 12},
    {"HEIC", ".heic .heif .hif ", is_heic, IF(SF_WITH_HEIC, &sf_heic_decoder), NULL,
     SF_HOLDS_16_BITS, SF_PAGES, .alpha = true},
    {"JPEG XL", ".jxl ", is_jxl, CODEC_IF(SF_WITH_JXL, jxl), SF_HOLDS_16_BITS, SF_ANIMATION,
     SF_HDR_CODES, .alpha = true, .f32 = true, .quality = true, .compression = true,
     .largest_profile = INT32_MAX},
    /* Viewers ignore a GIF's profile. */
    {"GIF", ".gif ", is_gif, CODEC_IF(SF_WITH_GIF, gif), SF_HOLDS_8_BITS, SF_ANIMATION,
     .alpha = true, .longest_side = UINT16_MAX},
    /* A BMP has under 4 GiB. */
    {"BMP", ".bmp .dib ", is_bmp, CODEC(bmp), SF_HOLDS_8_BITS, SF_ONE_PAGE, .alpha = true,
     .only_rgb = true, .largest_profile = SF_MAX_METADATA_BYTES, .most_pixels = 1000000000},
    {"PAM", ".pam ", is_pam, &sf_pnm_decoder, &sf_pam_encoder, SF_HOLDS_16_BITS, SF_PAGES,
     .alpha = true, .bands = true},
    {"PNM", ".pnm .ppm .pgm ", is_pnm, CODEC(pnm), SF_HOLDS_16_BITS, SF_PAGES},
    {"PFM", ".pfm ", is_pfm, CODEC(pfm), SF_HOLDS_FLOATS, SF_ONE_PAGE},
    {"NPY", ".npy ", is_npy, CODEC(npy), SF_HOLDS_ANY_ARRAY, SF_PAGES, .alpha = true},
    /* It has no signature, so it is tried last. */
    {"TGA", ".tga ", sf_is_tga, CODEC(tga), SF_HOLDS_8_BITS, SF_ONE_PAGE, .alpha = true,
     .longest_side = UINT16_MAX},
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
        return SF_FAIL(SFUMO_BAD_DATA, head.size
                                           ? "not a PNG, JPEG or other picture that sfumo reads"
                                           : "the file is empty");
    return require_built(*format);
}

const sf_format_info *sf_format_named(const char *path) {
    const char *dot = strrchr(sf_base_name(path), '.');
    char extension[16];
    if (dot && sf_format(extension, sizeof extension, "%s ", dot) < (int)sizeof extension)
        for (const sf_format_info *format = sf_formats; format->name; format++)
            if (strcasestr(format->extensions, extension))
                return format;
    return NULL;
}

sfumo_status sf_format_for(const char *path, const sf_format_info **format) {
    if (!(*format = sf_format_named(path)))
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "%s: an output's name must end in .png, .jpg, .webp, .avif, .jxl, .tif, "
                       ".gif, .bmp, .tga, .ppm, .pgm, .pnm, .pam, .pfm or .npy",
                       path);
    SF_TRY(require_built(*format));
    return (*format)->encoder
               ? SFUMO_OK
               : SF_FAIL(SFUMO_BAD_ARGUMENT, "%s: sfumo only reads %s: write .avif, .jpg or .png",
                         path, (*format)->name);
}

const sf_format_info *sf_format_after(const sf_format_info *input) {
    return input->encoder ? input : sf_format_named(sf_formats->encoder ? ".png" : ".pam");
}
