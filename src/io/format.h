/* The file formats: what each holds, and the decoder and encoder behind reader.h and writer.h. */
#pragma once

#include "io/image.h"

typedef struct sf_reader sf_reader;
typedef struct sf_writer sf_writer;

/* Each call finds `state_size` bytes of its own in the reader, zeroed at first. */
typedef struct sf_decoder {
    size_t state_size;

    /* Sets the sequence, if there may be more than one page, and any metadata of the whole file. */
    sfumo_status (*open)(sf_reader *reader);

    /* Sets `stored` for the reader's page, which only ever moves forward. Optional, if `open` has.
     */
    sfumo_status (*describe)(sf_reader *reader);

    /* Decodes from the reader's row on. SFUMO_BAD_DATA means that the rest is lost. */
    sfumo_status (*read_rows)(sf_reader *reader, void *rows, int64_t count);

    /* Optional. Also after a failure. */
    void (*close)(sf_reader *reader);
} sf_decoder;

/* Gets only the types and channels that its format holds. Write errors are left in the stream. */
typedef struct sf_encoder {
    size_t state_size;
    sfumo_status (*start_page)(sf_writer *writer);

    /* The rows are packed, and the first is the writer's row. */
    sfumo_status (*write_rows)(sf_writer *writer, const void *rows, int64_t count);

    /* All optional. `finish` follows the last page, and `close` a failure too. */
    sfumo_status (*end_page)(sf_writer *writer);
    sfumo_status (*finish)(sf_writer *writer);
    void (*close)(sf_writer *writer);

    int bytes_per_sample; /* of a page, that a library takes for its work; 0 if that is little */
} sf_encoder;

extern const sf_decoder sf_png_decoder, sf_jpeg_decoder, sf_webp_decoder, sf_tiff_decoder,
    sf_pnm_decoder, sf_pfm_decoder, sf_npy_decoder, sf_heic_decoder, sf_avif_decoder,
    sf_jxl_decoder, sf_gif_decoder, sf_bmp_decoder, sf_tga_decoder;
extern const sf_encoder sf_png_encoder, sf_jpeg_encoder, sf_webp_encoder, sf_tiff_encoder,
    sf_pnm_encoder, sf_pam_encoder, sf_pfm_encoder, sf_npy_encoder, sf_avif_encoder, sf_jxl_encoder,
    sf_gif_encoder, sf_bmp_encoder, sf_tga_encoder;

/* Whether the head is a header that makes sense. */
bool sf_is_tga(const uint8_t *head);

typedef struct sf_format_info {
    const char *name, *extensions; /* each with its dot, and a space after it */
    bool (*recognises)(const uint8_t *head);
    const sf_decoder *decoder; /* both NULL if this build lacks the format */
    const sf_encoder *encoder; /* NULL also for a format that is only read */
    enum {
        SF_HOLDS_8_BITS,
        SF_HOLDS_16_BITS,
        SF_HOLDS_FLOATS,
        SF_HOLDS_ANY_PICTURE, /* of any type, with bands and a place on the map */
        SF_HOLDS_ANY_ARRAY,
    } holds;
    enum { SF_ONE_PAGE, SF_ANIMATION, SF_PAGES } sequence;
    enum { SF_NO_CODES, SF_HDR_CODES, SF_ANY_CODES, SF_NARROW_CODES } codes; /* of colour spaces */
    bool alpha, only_rgb, bands, f32;
    bool quality, compression; /* its encoder takes these options */
    size_t largest_profile;
    int longest_side, most_pixels, most_bits; /* 0: any */
} sf_format_info;

/* Ends with a NULL name. */
extern const sf_format_info sf_formats[];

enum { SF_HEAD_BYTES = 64 };

/* The format of a file that starts so, padded with zeros, or NULL. */
const sf_format_info *sf_recognise(const uint8_t head[SF_HEAD_BYTES]);

/* The same, but it fails unless this build can read the file. */
sfumo_status sf_format_of(sf_bytes head, const sf_format_info **format);

/* The format that a path's extension names, or NULL. */
const sf_format_info *sf_format_named(const char *path);

/* The same, but it fails unless this build can write the file. */
sfumo_status sf_format_for(const char *path, const sf_format_info **format);

/* Where no name says otherwise, a file's result is in its own format; or if that is only read, in
 * PNG, which loses nothing. */
const sf_format_info *sf_format_after(const sf_format_info *input);

/* Pages without timing do not become an animation, of which viewers would show one. */
static inline bool sf_holds_sequence(const sf_format_info *format, const sf_sequence *sequence) {
    return sequence->page_count == 1 || format->sequence == SF_PAGES ||
           (format->sequence == SF_ANIMATION && sequence->is_animation);
}

#define SF_OVERSTATED "it is truncated, or its header promises too many pixels"

/* A GIF, or a BMP in runs, may leave pixels undrawn. Past this many, its data must suffice for all.
 */
enum { SF_MOST_UNDRAWN_PIXELS = 1 << 26 };

enum { SF_BEST_DEFLATE_RATIO = 1032 };

/* Some cameras leave a few bytes after a scan of JPEG. More are left over only after damage. */
enum { SF_MOST_STRAY_BYTES = 16 };
