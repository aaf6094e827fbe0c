/* Converting rows as a fitting says. */
#include <math.h>

#include "base/copy.h"
#include "io/fit.h"

/* Readers take a type's own white as opaque. */
static bool rescales_alpha(const sf_fitting *fitting, sfumo_type type) {
    return fitting->has_alpha && type <= SFUMO_F64 &&
           fitting->meaning.opaque != sf_natural_white(type);
}

static bool only_moves(const sf_fitting *fitting, const sfumo_tensor *rows) {
    const sfumo_tensor *page = &fitting->page.pixels;
    return page->type == rows->type && sf_channels(page) == sf_channels(rows) &&
           (!fitting->working || fitting->working == rows->type) &&
           !sf_converts(&fitting->conversion) && !rescales_alpha(fitting, rows->type);
}

bool sf_fit_already(const sf_fitting *fitting, const sfumo_tensor *rows) {
    return only_moves(fitting, rows) && sf_is_packed_from(rows, 0);
}

/* Into packed samples of `type`. With levels, black and white become those of the type. */
static void map_row(const sf_fitting *fitting, const sfumo_tensor *row, sfumo_type type,
                    char *out) {
    const sf_meaning *meaning = &fitting->meaning;
    double white = sf_natural_white(type);
    for (int x = 0, channels = sf_channels(row); x < sf_width(row); x++) {
        for (int c = 0; c < channels; c++, out += sf_size_of(type)) {
            double value = sf_load(row->type, sf_sample_at(row, x, 0, c));
            if (fitting->has_alpha && c == channels - 1)
                value = value * white / meaning->opaque;
            else if (fitting->working)
                value = (value - meaning->black) * white / (meaning->white - meaning->black);
            sf_store(type, out, value);
        }
    }
}

typedef uint32_t four_pixels __attribute__((vector_size(16)));
typedef uint16_t eight_samples __attribute__((vector_size(16)));

/* Every other byte of the pixels, over `behind`. The shifts divide by 255, and round. */
static four_pixels mix_pairs(four_pixels pixels, four_pixels alpha, uint32_t behind) {
    eight_samples cover = (eight_samples)(alpha | alpha << 16);
    eight_samples sum = (eight_samples)(pixels & 0xff00ff) * cover +
                        (eight_samples)((four_pixels){0} + behind) * (255 - cover) + 128;
    return (four_pixels)((sum + (sum >> 8)) >> 8);
}

/* RGBA to RGB. Returns how many pixels it did: not the last, as each is stored with a fourth byte.
 */
static int flatten_bytes(const char *in, char *out, int width, const uint32_t *behind) {
    uint32_t red_and_blue = behind[0] | behind[2] << 16, green = behind[1];
    int x = 0;
    for (; x + 4 < width; x += 4, in += sizeof(four_pixels)) {
        four_pixels pixels;
        memcpy(&pixels, in, sizeof pixels);
        pixels = mix_pairs(pixels, pixels >> 24, red_and_blue) |
                 mix_pairs(pixels >> 8, pixels >> 24, green) << 8;
        for (int i = 0; i < 4; i++, out += 3)
            memcpy(out, &(uint32_t){pixels[i]}, 4);
    }
    return x;
}

/* From the working type to the stored one, over the background if the file has no alpha. */
static void store_row(const sf_fitting *fitting, const char *in, int channels, char *out) {
    const sfumo_tensor *page = &fitting->page.pixels;
    sfumo_type type = fitting->working;
    int stored = sf_channels(page), size = sf_size_of(type);
    bool flattens = fitting->has_alpha && stored % 2;
    double white = sf_natural_white(type), scale = sf_natural_white(page->type) / white;
    uint32_t behind[SF_RGBA_CHANNELS] = {0};
    for (int c = 0; c < 3; c++)
        behind[c] = (uint32_t)rint(fitting->background[c] * white);
    bool is_common = type == SFUMO_U8 && page->type == SFUMO_U8 && channels == 4 && flattens;
    int64_t done = is_common ? flatten_bytes(in, out, sf_width(page), behind) : 0;
    in += 4 * done, out += 3 * done;
    for (int64_t x = done; x < sf_width(page); x++, in += channels * size) {
        double cover = flattens ? sf_load(type, in + (channels - 1) * size) / white : 1;
        for (int c = 0; c < stored; c++, out += sf_size_of(page->type)) {
            double value = sf_load(type, in + (flattens && channels == 2 ? 0 : c) * size);
            sf_store(page->type, out,
                     scale * (flattens ? value * cover + behind[c] * (1 - cover) : value));
        }
    }
}

static void fit_row(const sf_fitting *fitting, const sfumo_tensor *row, sfumo_tensor *work,
                    char *out) {
    const char *ready = work->data;
    if (row->type != work->type || rescales_alpha(fitting, row->type))
        map_row(fitting, row, work->type, work->data);
    else if (sf_is_packed_from(row, 1) && (uintptr_t)sf_origin(row) % 2 == 0)
        ready = sf_origin(row);
    else
        sf_copy_host(row, work);
    if (sf_converts(&fitting->conversion)) {
        sf_convert_colours(&fitting->conversion, ready, work->data, sf_width(row));
        ready = work->data;
    }
    if (work->type == fitting->page.pixels.type &&
        sf_channels(work) == sf_channels(&fitting->page.pixels))
        memcpy(out, ready, (size_t)sf_packed_size(work));
    else
        store_row(fitting, ready, sf_channels(row), out);
}

sfumo_status sf_fit_rows(const sf_fitting *fitting, const sfumo_tensor *rows, void *fitted) {
    sfumo_tensor work = sf_packed(rows), row = *rows;
    if (only_moves(fitting, rows)) {
        work.data = fitted;
        sf_copy_host(rows, &work);
        return SFUMO_OK;
    }
    work.type = fitting->working ? fitting->working : fitting->page.pixels.type;
    work.shape[0] = row.shape[0] = 1;
    SF_TRY(sf_allocate_host(&work));
    for (int64_t y = 0; y < sf_height(rows); y++, row.offset += row.strides[0])
        fit_row(fitting, &row, &work, (char *)fitted + y * sf_row_bytes(&fitting->page.pixels));
    free(work.data);
    return SFUMO_OK;
}
