/* Choosing a few colours for a picture, and mixing them for each pixel. */
#pragma once

#include "base/base.h"

/* A colour has red in its lowest byte, and SF_OPAQUE set. A pixel of 0 is not drawn. */
#define SF_OPAQUE UINT32_C(0xff000000)

enum { SF_PALETTE_CELLS = 1 << 18, SF_PALETTE_SLOTS = 1024 };

typedef struct sf_palette {
    int count;
    uint32_t colours[256];
    bool is_exact;
    double error; /* the mean square of the distances to it, for the pixels that it was made for */

    /* Exact: a hash table of the colours. Otherwise, for each cell of 4x4x4 colours that has been
     * looked up, the nearest. Both hold 1 more than an index. */
    uint16_t entries[SF_PALETTE_CELLS];
} sf_palette;

/* Takes the pixels' own colours. Fails if they have more than `most`. */
bool sf_find_exact_palette(const uint32_t *pixels, int64_t count, int most, sf_palette *palette);

/* Keeps the palette if it suits the pixels about as well as those that it was made for, since each
 * change shows as flicker. Otherwise chooses up to 255 colours anew. Start with a count of 0. */
sfumo_status sf_adapt_palette(const uint32_t *pixels, int64_t count, sf_palette *palette);

/* Gives the indices of the pixels of row `y`. Those that are not drawn get
 * the one after the palette's last. The pattern of dither is fixed to the screen, so that it stands
 * still in an animation. */
void sf_map_to_palette(sf_palette *palette, const uint32_t *pixels, int count, int y,
                       uint8_t *indices);
