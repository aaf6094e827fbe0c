/* What the picture decoders share. */
#include <inttypes.h>

#include "io/codec.h"

sfumo_status sf_allocate_picture(sf_image *image, sfumo_type type, int64_t width, int64_t height,
                                 int channels) {
    if (SF_MIN(width, height) < 1 || SF_MAX(width, height) > SF_MAX_SIDE)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "it is %" PRId64 "x%" PRId64 ", but sides must be from 1 to %d", width,
                       height, SF_MAX_SIDE);
    image->pixels = sfumo_picture(NULL, type, width, height, channels, 0);
    return sf_allocate_host(&image->pixels);
}

/* An unsigned field, or 0 if it lies beyond the block. */
static uint32_t field_at(const uint8_t *exif, size_t size, size_t at, size_t bytes) {
    uint32_t value = 0;
    for (size_t i = 0; i < bytes && at + bytes <= size; i++)
        value = value << 8 | exif[exif[0] == 'I' ? at + bytes - 1 - i : at + i];
    return value;
}

static void flip(sfumo_tensor *picture, int axis) {
    picture->offset += (picture->shape[axis] - 1) * picture->strides[axis];
    picture->strides[axis] *= -1;
}

void sf_apply_orientation(sfumo_tensor *picture, const uint8_t *exif, size_t size) {
    enum { ORIENTATION_TAG = 0x112, ENTRY_BYTES = 12 };
    size_t directory = field_at(exif, size, 4, 4);
    uint32_t orientation = 0;
    for (size_t i = 0, count = field_at(exif, size, directory, 2); i < count; i++)
        if (field_at(exif, size, directory + 2 + i * ENTRY_BYTES, 2) == ORIENTATION_TAG)
            orientation = field_at(exif, size, directory + 10 + i * ENTRY_BYTES, 2);
    if (orientation < 2 || orientation > 8)
        return;
    if (orientation > 4) {
        sfumo_tensor stored = *picture;
        for (int axis = 0; axis < 2; axis++) {
            picture->shape[axis] = stored.shape[1 - axis];
            picture->strides[axis] = stored.strides[1 - axis];
        }
    }
    uint32_t turn = (orientation - 1) % 4;
    if (turn == 1 || turn == 2)
        flip(picture, 1);
    if (turn >= 2)
        flip(picture, 0);
}
