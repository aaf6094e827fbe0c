#include "io/image.h"

#include <inttypes.h>

uint64_t sf_pixel_limit = UINT64_C(1) << 32;

void sf_free_image(sf_image *image) {
    free(image->pixels.data);
    sf_free_metadata(&image->metadata);
    *image = (sf_image){0};
}

sfumo_status sf_check_pixels(int64_t width, int64_t height) {
    if ((double)width * (double)height > (double)sf_pixel_limit)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "%" PRId64 "x%" PRId64 " is more than %" PRIu64
                       " pixels: --max-pixels raises the limit",
                       width, height, sf_pixel_limit);
    return SFUMO_OK;
}

sfumo_status sf_check_picture(int64_t width, int64_t height) {
    if (SF_MIN(width, height) < 1 || SF_MAX(width, height) > SF_MAX_SIDE)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "it is %" PRId64 "x%" PRId64 ", but sides must be from 1 to %d", width,
                       height, SF_MAX_SIDE);
    return sf_check_pixels(width, height);
}

sfumo_status sf_allocate_picture(sf_image *image, sfumo_type type, int64_t width, int64_t height,
                                 int channels) {
    SF_TRY(sf_check_picture(width, height));
    image->pixels = sfumo_picture(NULL, type, width, height, channels, 0);
    return sf_allocate_host(&image->pixels);
}

void sf_unpremultiply(const sfumo_tensor *picture) {
    double white = sf_natural_white(picture->type);
    int last = sf_channels(picture) - 1;
    for (int y = 0; y < sf_height(picture); y++) {
        for (int x = 0; x < sf_width(picture); x++) {
            double alpha = sf_load(picture->type, sf_sample_at(picture, x, y, last));
            for (int c = 0; c < last; c++) {
                char *sample = sf_sample_at(picture, x, y, c);
                sf_store(picture->type, sample,
                         alpha > 0 ? sf_load(picture->type, sample) * white / alpha : 0);
            }
        }
    }
}
