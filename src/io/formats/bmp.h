/* The headers of a BMP. Each version adds fields to the one before, so the size tells them apart.
 */
#pragma once

enum { SF_BMP_FILE_SIZE = 2, SF_BMP_PIXELS = 10, SF_BMP_FILE_HEADER = 14 };

/* Offsets from the end of the file's header. Fields are little-endian, and most have four bytes. */
enum {
    SF_BMP_WIDTH = 4,
    SF_BMP_HEIGHT = 8, /* negative if the top row comes first */
    SF_BMP_PLANES = 12,
    SF_BMP_BITS = 14,
    SF_BMP_CODING = 16,
    SF_BMP_PIXEL_BYTES = 20,
    SF_BMP_DENSITY = 24, /* per metre, across and down */
    SF_BMP_PALETTE_SIZE = 32,
    SF_BMP_MASKS = 40, /* red, green, blue and alpha */
    SF_BMP_SPACE = 56,
    SF_BMP_PRIMARIES = 60, /* as X, Y and Z */
    SF_BMP_GAMMA = 96,
    SF_BMP_INTENT = 108,
    SF_BMP_PROFILE = 112, /* its offset and its size */
};

/* The sizes of versions. OS/2's second has any size from 16 to 64. */
enum { SF_BMP_CORE = 12, SF_BMP_V3 = 40, SF_BMP_OS2 = 64, SF_BMP_V4 = 108, SF_BMP_V5 = 124 };

enum { SF_BMP_PLAIN, SF_BMP_RLE8, SF_BMP_RLE4, SF_BMP_FIELDS, SF_BMP_ALPHA_FIELDS = 6 };
enum { SF_BMP_CALIBRATED, SF_BMP_EMBEDDED = 0x4d424544, SF_BMP_SRGB = 0x73524742 };
