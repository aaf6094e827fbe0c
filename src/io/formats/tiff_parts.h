/* What the files of the TIFF codec share. */
#pragma once

#include "base/memory.h"
#include "io/formats/tiff_library.h"
#include "io/metadata/directory.h"
#include "io/reader.h"

/* ---- tiff_stream.c ---- */

/* What libtiff reads and writes. A writer's source has only a descriptor and a size. */
typedef struct sf_tiff_stream {
    sf_source *source;
    uint64_t at;
    uint64_t shift; /* added to `at`, to reach a stack's planes that have no directory */
    int error;      /* errno of a write that failed */
} sf_tiff_stream;

/* After sf_load_libtiff(). Its complaints become this thread's message. */
TIFF *sf_open_tiff(sf_tiff_stream *stream, const char *mode);

/* Whether it has complained since the last call. Its fax and JPEG decoders do so, make up the
 * pixels, and then report success. */
bool sf_tiff_complained(void);

/* Writes at the end, and returns where. */
uint64_t sf_append_to_tiff(sf_tiff_stream *stream, const void *data, size_t size);

int sf_tiff_short(TIFF *tiff, uint32_t tag, uint16_t otherwise);
uint32_t sf_tiff_long(TIFF *tiff, uint32_t tag);

/* ---- tiff_pixels.c ---- */

/* How a page's samples lie in its pieces, which are strips or tiles. */
typedef struct sf_tiff_layout {
    TIFF *tiff;
    int photometric, bits, format, samples;
    bool tiled, planar, premultiplied;
    bool rendered; /* only libtiff's renderer, which gives 8 bits, knows the kind */
    int64_t piece_width, piece_height;
    const uint16_t *palette[3];
    int palette_shift; /* from its entries to the picture's samples */
} sf_tiff_layout;

/* The type that holds a sample's true value, or 0. */
sfumo_type sf_tiff_sample_type(const sf_tiff_layout *layout);

/* Decodes rows, from the first of a piece, into a packed picture. It may have fewer channels than
 * the file. A lenient reader's failures are noted. */
sfumo_status sf_read_tiff_rows(sf_reader *reader, const sf_tiff_layout *layout, int64_t first,
                               const sfumo_tensor *rows);

/* ---- tiff_metadata.c ---- */

/* `colours` is what a profile must be for. */
sfumo_status sf_read_tiff_metadata(sf_reader *reader, const sf_directory *directory, int colours);
sfumo_status sf_write_tiff_metadata(TIFF *tiff, sf_tiff_stream *stream, const sf_image *page);

/* ---- tiff_pages.c ---- */

typedef struct sf_tiff_pages {
    sf_heap heap;
    uint64_t *offsets; /* of the directories that are pages */
    int count;
} sf_tiff_pages;

/* Also sets the reader's sequence, which has more pages if the only directory stands for a stack.
 */
sfumo_status sf_find_tiff_pages(sf_reader *reader, sf_tiff_pages *pages);
