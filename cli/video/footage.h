/* What the frames of a video are, in a pipe between sfumo and FFmpeg. */
#pragma once

#include "io/y4m.h"

typedef struct ratio {
    int64_t above, below;
} ratio;

static inline double value_of(ratio ratio) {
    return ratio.below ? (double)ratio.above / (double)ratio.below : 0;
}

/* Code points of ITU-T H.273. */
enum { CODE_RGB = 0, CODE_709 = 1, CODE_UNSTATED = 2, CODE_625_LINES = 5, CODE_525_LINES = 6 };
enum { CODE_2020 = 9, CODE_PQ = 16, CODE_HLG = 18 };

typedef struct colour_tags {
    int primaries, transfer, matrix;
    bool states_siting;
    double display[10]; /* of mastering, or 0: x and y of red, green, blue and white; nits, from the
                           most to the least */
    int light[2];       /* MaxCLL and MaxFALL, or 0 */
} colour_tags;

typedef struct footage {
    sf_y4m planes; /* packed frames have only its size, aspect and bits */
    int packed;    /* 3 for RGB and 4 for RGBA, of 8 or 16 bits; 0 for planes */
    ratio tick;    /* the seconds that times count in */
    ratio rate;    /* the usual number of frames a second */
    colour_tags colour;
} footage;

/* Which frame of a video one is. */
typedef struct moment {
    int64_t number, time, duration;
    uint64_t checksum; /* of the input, if FFmpeg decoded it */
} moment;

/* What a frame becomes for the stages. */
sfumo_tensor picture_of(const footage *footage);
int64_t frame_bytes(const footage *footage);

typedef struct pixel_format {
    char name[16];
} pixel_format;
pixel_format pixel_format_of(const footage *footage);

/* For swscale, which takes "tv" or "pc", and a matrix by name. */
const char *range_name(const footage *footage);
const char *matrix_name(sf_matrix matrix);

/* SF_MATRIX_BY_SIZE where the code names none. */
sf_matrix matrix_of(int code);

/* Players guess the colours of untagged video from its size. Where the result's would mislead them,
 * it gets tags that say what they would have guessed of the input. */
void tag_colours(const footage *from, footage *to);
