/* A page of a file, and the limits on one. */
#pragma once

#include "io/metadata/metadata.h"

typedef struct sf_image {
    sfumo_tensor pixels; /* any strides; `data` is released with free() */
    sf_metadata metadata;
    sf_meaning meaning;
    bool is_picture;   /* and not a plain array */
    uint32_t delay[2]; /* the seconds for which a frame shows, as a fraction */
} sf_image;

void sf_free_image(sf_image *image);

enum { SF_MAX_PAGES = 1 << 20 };

/* What the pages of a file make up. */
typedef struct sf_sequence {
    int page_count;
    bool is_animation;
    int plays; /* 0: for ever */
} sf_sequence;

/* The most pixels in a picture that is read or made. Set it before any thread starts. */
extern uint64_t sf_pixel_limit;
sfumo_status sf_check_pixels(int64_t width, int64_t height);

/* Checks the sides as well. */
sfumo_status sf_check_picture(int64_t width, int64_t height);

/* Gives an image packed memory for a picture. */
sfumo_status sf_allocate_picture(sf_image *image, sfumo_type type, int64_t width, int64_t height,
                                 int channels);

/* For a picture whose colours have been multiplied by its last channel. */
void sf_unpremultiply(const sfumo_tensor *picture);

/* How many of each integer sample's bits are worth keeping. */
static inline int sf_bits_of(const sf_image *image) {
    int bits = image->metadata.bits;
    return image->pixels.type == SFUMO_U8 ? 8 : bits > 8 && !image->meaning.is_coded ? bits : 16;
}

/* Rows are the first axis. An array without axes has one. */
static inline int64_t sf_row_count(const sfumo_tensor *tensor) {
    return tensor->rank ? tensor->shape[0] : 1;
}

static inline int64_t sf_row_bytes(const sfumo_tensor *tensor) {
    return sf_packed_size(tensor) / SF_MAX(sf_row_count(tensor), 1);
}

/* A view of `count` channels of a picture. */
static inline sfumo_tensor sf_some_channels(sfumo_tensor picture, int first, int count) {
    picture.offset += first * sf_channel_stride(&picture);
    picture.shape[2] = count;
    return picture;
}
