#include "io/image.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/copy.h"
#include "base/text.h"

#ifndef SF_WITH_PNG
#define sf_decode_png NULL
#define sf_encode_png NULL
#define sf_screen_png NULL
#endif
#ifndef SF_WITH_JPEG
#define sf_decode_jpeg NULL
#define sf_encode_jpeg NULL
#endif

#ifndef SF_WITH_WEBP
#define sf_decode_webp NULL
#define sf_encode_webp NULL
#endif
#ifndef SF_WITH_TIFF
#define sf_decode_tiff NULL
#define sf_encode_tiff NULL
#define sf_screen_tiff NULL
#endif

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
RECOGNISER(is_npy, STARTS(head, SF_NPY_MAGIC))

const sf_format_info sf_formats[] = {
    {"PNG", ".png ", is_png, sf_decode_png, sf_encode_png, SF_HOLDS_16_BITS, true, true,
     .screen = sf_screen_png},
    {"JPEG", ".jpg .jpeg .jpe .jfif ", is_jpeg, sf_decode_jpeg, sf_encode_jpeg, SF_HOLDS_8_BITS,
     false, true, 65500},
    {"WebP", ".webp ", is_webp, sf_decode_webp, sf_encode_webp, SF_HOLDS_8_BITS, true, true, 16383},
    {"TIFF", ".tif .tiff ", is_tiff, sf_decode_tiff, sf_encode_tiff, SF_HOLDS_ANY_PICTURE, true,
     true, .screen = sf_screen_tiff},
    {"PAM", ".pam ", is_pam, sf_decode_pnm, sf_encode_pam, SF_HOLDS_16_BITS, true,
     .screen = sf_screen_pnm},
    {"PNM", ".pnm .ppm .pgm ", is_pnm, sf_decode_pnm, sf_encode_pnm, SF_HOLDS_16_BITS,
     .screen = sf_screen_pnm},
    {"NPY", ".npy ", is_npy, sf_decode_npy, sf_encode_npy, SF_HOLDS_ANY_ARRAY, true,
     .screen = sf_screen_npy},
    {0},
};

static sfumo_status require_built(const sf_format_info *format) {
    return format->decode
               ? SFUMO_OK
               : SF_FAIL(SFUMO_BAD_DATA, "this sfumo was built without %s", format->name);
}

const sf_format_info *sf_recognise(const uint8_t head[SF_HEAD_BYTES]) {
    for (const sf_format_info *format = sf_formats; format->name; format++)
        if (format->recognises(head))
            return format;
    return NULL;
}

static sfumo_status find_format(const sf_bytes *file, const sf_format_info **format) {
    uint8_t head[SF_HEAD_BYTES] = {0};
    *format = sf_recognise(memcpy(head, file->data, SF_MIN(file->size, sizeof head)));
    if (!*format)
        return SF_FAIL(SFUMO_BAD_DATA, file->size ? "not a PNG, JPEG, WebP, TIFF, PNM or NPY file"
                                                  : "the file is empty");
    return require_built(*format);
}

/* A large file that would be refused is not worth the time and memory that reading it takes. */
static sfumo_status read_recognised(FILE *stream, sf_bytes *file, const sf_format_info **format) {
    enum { LARGE = 64 << 20, HEAD = 1 << 20 };
    struct stat about;
    bool is_large = !fstat(fileno(stream), &about) && S_ISREG(about.st_mode) &&
                    about.st_size >= LARGE && !ftello(stream);
    SF_TRY(sf_read_more(stream, is_large ? HEAD : SF_HEAD_BYTES, file));
    SF_TRY(find_format(file, format));
    if (is_large && (*format)->screen)
        SF_TRY((*format)->screen(file, fileno(stream), (size_t)about.st_size));
    return sf_read_more(stream, SF_ANY_SIZE, file);
}

sfumo_status sf_read_image_from(FILE *stream, sf_image *image, const sf_format_info **format) {
    sf_bytes file = {0};
    const sf_format_info *found = NULL;
    *image = (sf_image){0};
    sfumo_status status = read_recognised(stream, &file, &found);
    if (!status && (status = found->decode(&file, image)))
        sf_free_image(image);
    if (!status && found->holds != SF_HOLDS_ANY_ARRAY && sf_channels(&image->pixels) % 2 == 0)
        image->meaning.opaque = sf_natural_white(image->pixels.type);
    if (format)
        *format = found;
    free(file.data);
    return status;
}

sfumo_status sf_read_image(const char *path, sf_image *image, const sf_format_info **format) {
    FILE *stream;
    sfumo_status status = sf_input_open(path, &stream);
    if (!status) {
        status = sf_read_image_from(stream, image, format);
        sf_input_close(stream);
    }
    return status ? SF_BLAME(status, "%s", sf_input_name(path)) : SFUMO_OK;
}

void sf_free_image(sf_image *image) {
    free(image->pixels.data);
    free(image->metadata.profile.data);
    free(image->metadata.png_colour.data);
    *image = (sf_image){0};
}

sfumo_status sf_format_for(const char *path, const sf_format_info **format) {
    const char *dot = strrchr(sf_base_name(path), '.');
    char extension[16];
    if (dot && sf_format(extension, sizeof extension, "%s ", dot) < (int)sizeof extension)
        for (*format = sf_formats; (*format)->name; ++*format)
            if (strcasestr((*format)->extensions, extension))
                return require_built(*format);
    return SF_FAIL(
        SFUMO_BAD_ARGUMENT,
        "%s: an output's name must end in .png, .jpg, .webp, .tif, .ppm, .pgm, .pnm, .pam or .npy",
        path);
}

static bool loses_alpha(const sf_format_info *format, const sfumo_tensor *picture) {
    return !format->alpha && sf_channels(picture) % 2 == 0;
}

/* The type that the format stores a picture in. */
static sfumo_type stored_type(const sf_format_info *format, const sf_image *image) {
    sfumo_type type = image->pixels.type;
    if (format->holds >= SF_HOLDS_ANY_PICTURE)
        return type;
    type =
        sf_is_float(type) && type <= SFUMO_F64 && image->metadata.white_is_one ? SFUMO_U16 : type;
    return type == SFUMO_U16 && format->holds == SF_HOLDS_8_BITS ? SFUMO_U8 : type;
}

/* A profile still applies only if the picture is still grey, or still RGB. */
static bool profile_applies(const sf_image *image) {
    enum { COLOUR_SPACE = 16 };
    const sf_bytes *profile = &image->metadata.profile;
    return profile->size >= COLOUR_SPACE + 4 &&
           !memcmp(profile->data + COLOUR_SPACE, sf_channels(&image->pixels) < 3 ? "GRAY" : "RGB ",
                   4);
}

/* WebP has no grey, and JPEG numbers a profile's markers in one byte. */
static bool holds_profile(const sf_format_info *format, const sf_image *image) {
    enum { MOST_IN_JPEG = 255 * 65519 };
    if (format->recognises == is_jpeg)
        return image->metadata.profile.size <= MOST_IN_JPEG;
    return format->profile && (format->recognises != is_webp || sf_channels(&image->pixels) > 2);
}

sfumo_status sf_check_format(const sf_format_info *format, const sf_image *image, sf_loss *loss) {
    const sfumo_tensor *tensor = &image->pixels;
    *loss = (sf_loss){0};
    if (format->holds == SF_HOLDS_ANY_ARRAY)
        return SFUMO_OK;
    if (tensor->rank < 2 || tensor->rank > 3 || !sf_elements(tensor) ||
        (tensor->rank == 3 && tensor->shape[2] > SF_MAX_CHANNELS))
        return SF_FAIL(SFUMO_BAD_DATA, "%s is not a picture that %s can hold: write .npy",
                       sf_describe(tensor).text, format->name);
    int longest = format->longest_side ? format->longest_side : SF_MAX_SIDE;
    if (SF_MAX(tensor->shape[0], tensor->shape[1]) > longest)
        return SF_FAIL(SFUMO_BAD_DATA, "%s cannot hold %s: its sides are at most %d", format->name,
                       sf_describe(tensor).text, longest);
    sfumo_type type = stored_type(format, image);
    if (type > (format->holds == SF_HOLDS_ANY_PICTURE ? SFUMO_F64 : SFUMO_U16))
        return SF_FAIL(SFUMO_BAD_DATA,
                       "%s cannot hold %s samples: write .npy, or end with 'convert --type u8'",
                       format->name, sf_types[type].name);
    const char *parts[] = {
        loses_alpha(format, tensor) ? "alpha" : NULL,
        type == tensor->type        ? NULL
        : tensor->type == SFUMO_U16 ? "16-bit samples"
                                    : "floats",
        profile_applies(image) && !holds_profile(format, image) ? "the colour profile" : NULL};
    for (size_t i = 0, at = 0; i < SF_COUNT(parts); i++)
        if (parts[i])
            at += (size_t)sf_format(loss->text + at, sizeof loss->text - at, "%s%s",
                                    at ? " or " : "", parts[i]);
    return SFUMO_OK;
}

/* Makes the pixels packed and within what the format holds. `*copy` is memory to free, or NULL. */
static sfumo_status fit_pixels(const sf_format_info *format, sf_image *image, void **copy) {
    sfumo_tensor from = image->pixels, *to = &image->pixels;
    sfumo_type type = stored_type(format, image);
    if (loses_alpha(format, &from))
        from.shape[2]--;
    if (type == from.type && sf_is_packed_from(&from, 0))
        return SFUMO_OK;
    *to = from;
    to->type = type;
    SF_TRY(sf_allocate_host(to));
    *copy = to->data;
    if (type == from.type) {
        sf_copy_host(&from, to);
        return SFUMO_OK;
    }
    double scale = sf_types[type].high / (sf_is_float(from.type) ? 1 : sf_types[from.type].high);
    for (int y = 0; y < sf_height(to); y++)
        for (int x = 0; x < sf_width(to); x++)
            for (int c = 0; c < sf_channels(to); c++)
                sf_store(type, sf_sample_at(to, x, y, c),
                         scale * sf_load(from.type, sf_sample_at(&from, x, y, c)));
    return SFUMO_OK;
}

sfumo_status sf_write_image(const char *path, const sf_format_info *format, const sf_image *image,
                            const sf_encoding *encoding) {
    sf_image fitted = *image;
    void *copy = NULL;
    sf_output output;
    if (!profile_applies(image) || !holds_profile(format, image))
        fitted.metadata.profile.size = 0;
    sfumo_status status = fit_pixels(format, &fitted, &copy);
    if (!status && !(status = sf_output_open(&output, path)))
        status = sf_output_close(&output, format->encode(output.stream, &fitted, encoding));
    free(copy);
    return status ? SF_BLAME(status, "%s", path) : SFUMO_OK;
}
