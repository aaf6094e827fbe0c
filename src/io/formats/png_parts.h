/* What the files of the PNG codec share. */
#pragma once

#include "io/reader.h"

#define SF_PNG_SIGNATURE "\x89PNG\r\n\x1a\n"

/* Keywords of texts. */
#define SF_PNG_XMP "XML:com.adobe.xmp"
#define SF_PNG_RAW "Raw profile type " /* ImageMagick's, for blocks in hexadecimal */

enum { SF_PNG_SIGNATURE_BYTES = 8, SF_PNG_FRAMING = 12 };

typedef struct sf_png_chunk {
    char type[5];
    uint64_t offset; /* of its data */
    uint32_t size;
} sf_png_chunk;

/* Gives the chunk at `*at`, and moves past it. False if its length and type are not there. */
bool sf_next_png_chunk(sf_source *source, uint64_t *at, sf_png_chunk *chunk);

/* Fails with SFUMO_BAD_DATA if the chunk is cut off or its checksum is wrong. */
sfumo_status sf_load_png_chunk(sf_source *source, const sf_png_chunk *chunk, sf_bytes *data);

sfumo_status sf_append_png_chunk(sf_bytes *out, const char *type, const void *data, size_t size);

/* png_metadata.c. Reading looks at the whole file, as text and EXIF may follow the pixels. */
sfumo_status sf_read_png_metadata(sf_reader *reader, int colours);

/* png_write_metadata.c */
sfumo_status sf_write_png_metadata(const sf_image *page, sf_bytes *chunks);

/* png_pixels.c: one picture, through libpng. */
typedef struct sf_png_pixels {
    struct png_struct_def *png;
    struct png_info_def *info;
    sf_source *source;
    uint64_t at;
    sfumo_tensor shape; /* palettes, few bits and tRNS become plain channels */
    int passes;
    double stored_bytes; /* before deflating */
} sf_png_pixels;

/* It must not move afterwards. Close it after a failure too. */
sfumo_status sf_open_png_pixels(sf_png_pixels *pixels, sf_source *source, bool adds_alpha);

/* With several passes, takes all rows at once. To salvage is slower, but a failure then leaves all
 * that could be read, with the pixels of a pass enlarged to fill in for later passes. */
sfumo_status sf_read_png_pixels(sf_png_pixels *pixels, void *rows, int64_t count, bool salvages);
void sf_close_png_pixels(sf_png_pixels *pixels);
