/* Reading and writing pictures and arrays. The path "-" is standard input or output. */
#pragma once

#include "io/codec.h"

typedef struct sf_format_info {
    const char *name, *extensions; /* each with its dot, and a space after it */
    const char *magic;             /* how its files begin */
    sf_decoder *decode;            /* both NULL if this build lacks the format */
    sf_encoder *encode;
    enum { SF_HOLDS_8_BITS, SF_HOLDS_16_BITS, SF_HOLDS_ANY_ARRAY } holds;
    bool alpha;
} sf_format_info;

/* Knows the format by the content, and tells it through `format` unless that is NULL. */
sfumo_status sf_read_image(const char *path, sf_image *image, const sf_format_info **format);
void sf_free_image(sf_image *image);

/* The format that a path's extension names. */
sfumo_status sf_format_for(const char *path, const sf_format_info **format);

/* Fails if the format cannot hold the tensor. Sets `loss` if it holds only part, else to NULL. */
sfumo_status sf_check_format(const sf_format_info *format, const sfumo_tensor *tensor,
                             const char **loss);

/* The tensor must have passed sf_check_format(). The file appears whole or not at all. */
sfumo_status sf_write_image(const char *path, const sf_format_info *format, const sf_image *image);
