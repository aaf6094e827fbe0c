/* Video frames: YUV4MPEG2 streams, and their planes to and from pictures. */
#pragma once

#include <stdio.h>

#include "base/tensor.h"

#define SF_Y4M_MAGIC "YUV4MPEG2"

typedef enum sf_matrix { SF_MATRIX_BY_SIZE, SF_BT601, SF_BT709, SF_BT2020 } sf_matrix;

typedef struct sf_y4m {
    int size[2];     /* rows and columns, as in all of these */
    int halved[2];   /* 1 where chroma is */
    bool cosited[2]; /* halved chroma lies on the first of its two pixels, not between them */
    bool grey, full_range, states_range;
    int bits;
    sf_matrix matrix; /* the stream does not say */
    char order;       /* 't' or 'b' for the field that comes first, 'p' or '?'; 0 if not stated */
    int aspect[2];    /* a pixel's height and width; 0 if not known, and -1 if not stated */
    char rate[64];    /* the tag, after a space */
    char tags[1024];  /* all the others, each after a space */
} sf_y4m;

sfumo_status sf_read_y4m_header(FILE *stream, sf_y4m *video);
void sf_write_y4m_header(FILE *stream, const sf_y4m *video);

/* Sets the tags of video that did not come from a Y4M stream. */
void sf_make_y4m_tags(sf_y4m *video, int64_t frames, int64_t seconds);

/* Reads the line before a frame's planes. `found` is false at the end of the stream. */
sfumo_status sf_read_y4m_marker(FILE *stream, bool *found);

static inline bool sf_is_interlaced(const sf_y4m *video) {
    return video->order == 't' || video->order == 'b';
}

/* The matrix that players take a stream of this size to have. */
sf_matrix sf_assumed_matrix(const sf_y4m *video);

/* Keeps the shape that is shown, when each new pixel spans `step` rows and columns of old ones. */
void sf_stretch_pixels(sf_y4m *video, const double step[2]);

int64_t sf_y4m_frame_bytes(const sf_y4m *video);

/* What a frame becomes: three channels, or grey; u8, or beyond 8 bits u16. */
sfumo_tensor sf_y4m_picture(const sf_y4m *video);

/* A frame, or one of its fields. */
typedef struct sf_planes {
    const sf_y4m *video;
    sfumo_tensor plane[3]; /* Y', Cb and Cr; grey video has only the first */
    float site; /* where halved chroma lies, from the first of its two rows (0) to the second (1) */
} sf_planes;

sf_planes sf_frame_planes(const sf_y4m *video, void *bytes);

/* The top field has parity 0. */
static inline sfumo_tensor sf_alternate_rows(sfumo_tensor picture, int parity) {
    picture.offset += parity * picture.strides[0];
    picture.shape[0] = (picture.shape[0] + 1 - parity) / 2;
    picture.strides[0] *= 2;
    return picture;
}

sf_planes sf_field_planes(sf_planes frame, int parity);

/* yuv.c. A picture holds RGB, or with `as_yuv` the planes' own samples, none of them clipped. Its
 * pixels are packed in each row. One to be encoded is u8 or u16, and `matrix` is that of its
 * samples if they are Y'CbCr. */
sfumo_status sf_planes_to_picture(const sf_planes *planes, bool as_yuv,
                                  const sfumo_tensor *picture);
sfumo_status sf_picture_to_planes(const sfumo_tensor *picture, bool as_yuv, sf_matrix matrix,
                                  const sf_planes *planes);
