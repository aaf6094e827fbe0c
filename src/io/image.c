#include "io/image.h"

#include <stdlib.h>
#include <string.h>

#include "base/copy.h"
#include "base/text.h"

#ifndef SF_WITH_PNG
#define sf_decode_png NULL
#define sf_encode_png NULL
#endif
#ifndef SF_WITH_JPEG
#define sf_decode_jpeg NULL
#define sf_encode_jpeg NULL
#endif

static const sf_format_info formats[] = {
    {"PNG", ".png ", "\x89PNG", sf_decode_png, sf_encode_png, SF_HOLDS_16_BITS, true},
    {"JPEG", ".jpg .jpeg .jpe .jfif ", "\xff\xd8\xff", sf_decode_jpeg, sf_encode_jpeg,
     SF_HOLDS_8_BITS, false},
    {"PAM", ".pam ", "P7", sf_decode_pnm, sf_encode_pam, SF_HOLDS_16_BITS, true},
    {"PNM", ".pnm .ppm .pgm ", "P", sf_decode_pnm, sf_encode_pnm, SF_HOLDS_16_BITS, false},
    {"NPY", ".npy ", SF_NPY_MAGIC, sf_decode_npy, sf_encode_npy, SF_HOLDS_ANY_ARRAY, true},
};

static sfumo_status require_built(const sf_format_info *format) {
    return format->decode
               ? SFUMO_OK
               : SF_FAIL(SFUMO_BAD_DATA, "this sfumo was built without %s", format->name);
}

static sfumo_status decode(sf_bytes *file, sf_image *image, const sf_format_info **found) {
    for (const sf_format_info *format = formats; format < formats + SF_COUNT(formats); format++) {
        const char *rest = (const char *)file->data;
        if (!sf_scan_word(&rest, format->magic) ||
            (!format->magic[1] && (*rest < '1' || *rest > '6')))
            continue;
        if (found)
            *found = format;
        SF_TRY(require_built(format));
        return format->decode(file, image);
    }
    return SF_FAIL(SFUMO_BAD_DATA,
                   file->size ? "not a PNG, JPEG, PNM or NPY file" : "the file is empty");
}

sfumo_status sf_read_image(const char *path, sf_image *image, const sf_format_info **format) {
    bool piped = !strcmp(path, "-");
    sf_bytes file = {0};
    *image = (sf_image){0};
    sfumo_status status = piped ? sf_read_stream(stdin, &file) : sf_read_file(path, &file);
    if (!status && (status = decode(&file, image, format)))
        sf_free_image(image);
    free(file.data);
    return status ? SF_BLAME(status, "%s", piped ? "standard input" : path) : SFUMO_OK;
}

void sf_free_image(sf_image *image) {
    free(image->pixels.data);
    free(image->profile.data);
    *image = (sf_image){0};
}

sfumo_status sf_format_for(const char *path, const sf_format_info **format) {
    const char *dot = strrchr(sf_base_name(path), '.');
    char extension[16];
    if (dot && sf_format(extension, sizeof extension, "%s ", dot) < (int)sizeof extension)
        for (*format = formats; *format < formats + SF_COUNT(formats); ++*format)
            if (strcasestr((*format)->extensions, extension))
                return require_built(*format);
    return SF_FAIL(SFUMO_BAD_ARGUMENT,
                   "%s: an output's name must end in .png, .jpg, .ppm, .pgm, .pnm, .pam or .npy",
                   path);
}

static bool loses_alpha(const sf_format_info *format, const sfumo_tensor *picture) {
    return !format->alpha && sf_channels(picture) % 2 == 0;
}

static bool loses_depth(const sf_format_info *format, const sfumo_tensor *picture) {
    return format->holds == SF_HOLDS_8_BITS && picture->type == SFUMO_U16;
}

sfumo_status sf_check_format(const sf_format_info *format, const sfumo_tensor *tensor,
                             const char **loss) {
    *loss = NULL;
    if (format->holds == SF_HOLDS_ANY_ARRAY)
        return SFUMO_OK;
    if (tensor->rank < 2 || tensor->rank > 3 || !sf_elements(tensor) ||
        (tensor->rank == 3 && tensor->shape[2] > SF_MAX_CHANNELS) ||
        SF_MAX(tensor->shape[0], tensor->shape[1]) > SF_MAX_SIDE)
        return SF_FAIL(SFUMO_BAD_DATA, "%s is not a picture that %s can hold: write .npy",
                       sf_describe(tensor).text, format->name);
    if (tensor->type != SFUMO_U8 && tensor->type != SFUMO_U16)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "%s cannot hold %s samples: write .npy, or end with 'convert --type u8'",
                       format->name, sf_types[tensor->type].name);
    if (loses_alpha(format, tensor))
        *loss = loses_depth(format, tensor) ? "alpha or 16-bit samples" : "alpha";
    else if (loses_depth(format, tensor))
        *loss = "16-bit samples";
    return SFUMO_OK;
}

/* A profile still applies only if the picture is still grey, or still RGB. */
static bool profile_fits(const sf_image *image) {
    enum { COLOUR_SPACE = 16 };
    return image->profile.size >= COLOUR_SPACE + 4 &&
           !memcmp(image->profile.data + COLOUR_SPACE,
                   sf_channels(&image->pixels) < 3 ? "GRAY" : "RGB ", 4);
}

/* Makes the pixels packed and within what the format holds. `*copy` is memory to free, or NULL. */
static sfumo_status fit_pixels(const sf_format_info *format, sfumo_tensor *pixels, void **copy) {
    sfumo_tensor from = *pixels;
    bool reduce = loses_depth(format, pixels);
    if (loses_alpha(format, pixels))
        from.shape[2]--;
    if (!reduce && sf_is_packed_from(&from, 0))
        return SFUMO_OK;
    *pixels = from;
    SF_TRY(sf_allocate_host(pixels));
    sf_copy_host(&from, pixels);
    *copy = pixels->data;
    if (reduce) {
        for (int64_t i = 0, count = sf_elements(pixels); i < count; i++)
            ((uint8_t *)*copy)[i] = (uint8_t)((((uint16_t *)*copy)[i] + 128) / 257);
        *pixels = sfumo_picture(*copy, SFUMO_U8, sf_width(&from), sf_height(&from),
                                sf_channels(&from), 0);
    }
    return SFUMO_OK;
}

sfumo_status sf_write_image(const char *path, const sf_format_info *format, const sf_image *image) {
    sf_image fitted = *image;
    void *copy = NULL;
    sf_output output;
    if (!profile_fits(image))
        fitted.profile.size = 0;
    sfumo_status status = fit_pixels(format, &fitted.pixels, &copy);
    if (!status && !(status = sf_output_open(&output, path)))
        status = sf_output_close(&output, format->encode(output.stream, &fitted));
    free(copy);
    return status ? SF_BLAME(status, "%s", path) : SFUMO_OK;
}
