/* What HEIC, AVIF and JPEG XL share: their files are nested boxes, as those of MP4 are. */
#pragma once

#include "io/reader.h"

/* It borrows the file's bytes. One that was not found is all zeros. */
typedef struct sf_box {
    char type[5];
    sf_bytes whole, content;
    bool is_cut; /* it claims more than there is */
} sf_box;

/* Gives the first box of `rest`, and moves past it. */
bool sf_next_box(sf_bytes *rest, sf_box *box);

/* By a path of types, such as "moov/trak". */
sf_box sf_find_box(sf_bytes boxes, const char *path);

/* The same within the box "meta", which describes a file's still pictures. */
sf_box sf_find_in_meta(sf_bytes file, const char *path);

/* The box's content from that offset on, which may be nothing. */
sf_bytes sf_box_from(const sf_box *box, size_t offset);

/* A big-endian number in the box's content, or 0 if that is too short. */
uint64_t sf_box_number(const sf_box *box, size_t offset, int size);

/* Reads the whole file. Fails unless it is whole, or the reader lenient. Free it in either case. */
sfumo_status sf_load_boxes(sf_reader *reader, sf_bytes *file);

/* Either block may be empty, and EXIF's header need not come first in it. EXIF's orientation gives
 * way to the format's own. */
sfumo_status sf_read_boxed_metadata(sf_reader *reader, sf_bytes exif, sf_bytes xmp,
                                    int orientation);

/* heic_reword.c. Changes a HEIC so that an older libheif understands it. */
void sf_reword_heic(sf_bytes file);
