/* Reading a file of any format: open it, go to a page, which describes it, and read its rows.
 * Messages name no file. */
#pragma once

#include "io/format.h"

/* Zero gives the defaults. */
typedef struct sf_reading {
    sf_privacy privacy;
    bool lenient;     /* what a damaged file has lost reads as zeros, or as its codec makes it up */
    bool keeps_types; /* otherwise pictures come in a type that the stages take */
    bool keeps_s32;   /* which only some take */
    bool wants_srgb;  /* colours of 8 or 16 bits are converted; so is grey, with SF_KEEP_NONE */
    int threads;      /* for the decoders that can use several */
} sf_reading;

/* A page as its decoder gives it. */
typedef struct sf_stored {
    sfumo_tensor samples; /* no data; packed, unless all rows are one band */
    sf_colour_model model;
    bool has_alpha;
    int64_t band_rows; /* rows are decoded in multiples of this, or to the end; 0 means 1 */
} sf_stored;

struct sf_reader {
    const sf_format_info *format;
    sf_sequence sequence;
    int page;         /* from 0 */
    sf_image image;   /* the page, upright; its pixels have no data until they are read whole */
    int64_t row;      /* the next to be read */
    bool mixes_axes;  /* its pages are described as running through several, as of depth and time */
    char damage[256]; /* the first that a lenient reader passed over, or empty */

    /* For the decoder, which also fills in the image's metadata and delay. */
    sf_reading options;
    sf_source source;
    sf_stored stored;
    void *state;

    sfumo_tensor unturned; /* the page before it is turned upright */
    sf_to_srgb conversion;
    bool is_cut_short;
};

/* Knows the format by the content. The stream must outlast the reader. `options` may be NULL. Close
 * the reader after a failure too. */
sfumo_status sf_reader_open(sf_reader *reader, FILE *stream, const sf_reading *options);
void sf_reader_close(sf_reader *reader);

/* Goes to a page after the current one, and describes it in `image`. */
sfumo_status sf_go_to_page(sf_reader *reader, int page);

/* Reads the next rows of `unturned`, packed: a multiple of the band's, or all that are left. */
sfumo_status sf_read_rows(sf_reader *reader, void *rows, int64_t count);

/* Reads all rows into `image`, which has them until the next page. */
sfumo_status sf_read_page(sf_reader *reader);

/* The first page of a file, or of standard input for "-". Messages name the file. */
sfumo_status sf_read_image(const char *path, sf_image *image);

/* For decoders: pixels are lost, as this thread's message says. Fails unless the reader is lenient.
 */
sfumo_status sf_note_damage(sf_reader *reader);
#define SF_DAMAGE(reader, ...) (sf_set_error(__VA_ARGS__), sf_note_damage(reader))

/* For decoders: sets `stored` to packed pixels, if their size is within the limits. */
sfumo_status sf_store_as(sf_reader *reader, sfumo_type type, int64_t width, int64_t height,
                         int channels);

/* For decoders: the page shows for so long. */
void sf_set_delay(sf_reader *reader, uint64_t ticks, uint64_t per_second);
