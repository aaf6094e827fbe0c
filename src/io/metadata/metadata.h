/* What a file says beside its pixels, and what of that a result inherits. */
#pragma once

#include "base/meaning.h"
#include "base/text.h"
#include "io/colour.h"

#define SF_INCHES_PER_METRE (100 / 2.54)

/* Whole pixels per metre stand for whole pixels per inch, if those round to them. */
double sf_per_inch(double per_metre);

/* The most that one block of metadata, or all the text of a PNG, may take. */
enum { SF_MAX_METADATA_BYTES = 32 << 20 };

/* Zero is as SF_KEEP_PUBLIC. That keeps only what is known to be harmless, so that a new kind of
 * private tag cannot leak. Previews are never kept. */
typedef enum sf_privacy { SF_KEEP_PUBLIC = 1, SF_KEEP_ALL, SF_KEEP_NONE } sf_privacy;

/* A GeoTIFF's tags, in little-endian order. */
enum { SF_GEO_TAGS = 9 };
typedef struct sf_geo {
    sf_bytes tags[SF_GEO_TAGS];
    double to_stored[2][3]; /* x and y in the file that they describe, from x, y and 1 here */
} sf_geo;

/* A plain copy borrows the original's memory, and may be placed anew. */
typedef struct sf_metadata {
    sf_colour colour;
    double density[2]; /* pixels per inch, down and across, or 0 */
    bool only_aspect;  /* the densities have no unit */
    int orientation;   /* EXIF's, from 1 to 8; or 0. The reader applies it */

    struct _ExifData *exif; /* NOLINT: libexif's name */
    sf_bytes whole_exif;    /* stands for `exif` if a maker note, which cannot move, is kept */
    sf_bytes xmp;           /* the elements within an rdf:Description */
    sf_bytes iptc, photoshop;
    sf_bytes notes; /* keywords, as PNG has them, and UTF-8 texts; each ends with a zero */
    sf_geo geo;

    /* Of a TIFF whose further channels are not just alpha. */
    int colours, band_count;
    uint16_t bands[SF_MAX_CHANNELS];

    /* A description that tells ImageJ, OME or tifffile how a TIFF's pages make up a stack. */
    sf_bytes stack;

    /* The colour that a PNG suggests to viewers for behind it, from 0 to 1. */
    bool has_backdrop;
    double backdrop[3];

    /* How the pixels were stored, which a format that has the choice follows. */
    enum { SF_PLAIN_CODING, SF_LOSSY, SF_LOSSLESS_BY_CHOICE } coding;
    int bits;           /* of each sample before it was scaled to u16, or 0 */
    double lossy_bytes; /* for each pixel of a lossy WebP, or 0 */

    /* The first thing in the file that no output will have, previews aside; or empty. */
    char left_out[64];
} sf_metadata;

void sf_free_metadata(sf_metadata *metadata);
void sf_leave_out(sf_metadata *metadata, const char *format, ...) SF_PRINTF(2, 3);

/* Makes it true of the picture once that is upright. `stored` is as the file has it. */
void sf_turn_metadata(sf_metadata *metadata, const sfumo_tensor *stored);

/* Makes it true of a result that lies so in the picture. */
void sf_place_metadata(sf_metadata *metadata, const sf_placement *placement);

/* Each reader takes a block as a file holds it, and keeps what `privacy` allows. A damaged one is
 * left out. EXIF goes first, after any profile. `colours` is 1, 3 or 4. */
sfumo_status sf_read_exif(sf_metadata *metadata, sf_bytes block, sf_privacy privacy, int colours);
sfumo_status sf_read_xmp(sf_metadata *metadata, sf_bytes packet, sf_privacy privacy);
sfumo_status sf_read_iptc(sf_metadata *metadata, sf_bytes records, sf_privacy privacy);
sfumo_status sf_read_photoshop(sf_metadata *metadata, sf_bytes resources, sf_privacy privacy);

/* The text is UTF-8, or else Latin-1. */
sfumo_status sf_add_note(sf_metadata *metadata, const char *keyword, sf_bytes text,
                         sf_privacy privacy);

/* Steps through the notes. Start with `*keyword` NULL. */
bool sf_next_note(const sf_metadata *metadata, const char **keyword, const char **text);

/* Each is empty if there is nothing to say. */
typedef struct sf_blocks {
    sf_bytes exif; /* starts with its TIFF header */
    sf_bytes xmp;
    sf_bytes photoshop; /* resources, with the IPTC records among them */
} sf_blocks;

/* What a format has no place for. EXIF takes in the density, and XMP the rest. */
enum { SF_ADD_DENSITY = 1, SF_ADD_IPTC = 2, SF_ADD_NOTES = 4, SF_ADD_COMMENTS = 8 };
enum { SF_ADD_ALL = SF_ADD_DENSITY | SF_ADD_IPTC | SF_ADD_NOTES | SF_ADD_COMMENTS };

/* Free the blocks after a failure too. */
sfumo_status sf_write_blocks(const sf_metadata *metadata, const sfumo_tensor *picture,
                             int additions, sf_blocks *blocks);
void sf_free_blocks(sf_blocks *blocks);

/* ---- Between the files of this folder ---- */

sfumo_status sf_write_exif(const sf_metadata *metadata, const sfumo_tensor *picture,
                           bool states_density, sf_bytes *block);
sfumo_status sf_write_xmp(const sf_metadata *metadata, int additions, sf_bytes *packet);
sfumo_status sf_write_photoshop(const sf_metadata *metadata, sf_bytes *resources);

/* Appends text that is UTF-8, or else Latin-1, as UTF-8. */
void sf_append_utf8(sf_text *out, sf_bytes text);

typedef enum sf_xmp_form { SF_XMP_TEXT, SF_XMP_ALT, SF_XMP_SEQ, SF_XMP_BAG } sf_xmp_form;

/* Adds a property such as "dc:title" to `out`, unless that has it. Each item ends with a zero. */
void sf_add_xmp_property(sf_text *out, const char *name, sf_xmp_form form, sf_bytes items);

void sf_add_iptc_to_xmp(const sf_metadata *metadata, sf_text *out);
void sf_add_notes_to_xmp(const sf_metadata *metadata, int additions, sf_text *out);
