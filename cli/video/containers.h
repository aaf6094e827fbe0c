/* The kinds of video file, and what those that sfumo writes can hold. */
#pragma once

#include "../video.h"

/* Lists are for is_listed(), and have FFmpeg's names. */
typedef struct container {
    const char *extensions, *name, *muxer;
    const char *codecs;                   /* for pictures, as --codec names them */
    const char *usual, *deep, *master;    /* for 8 bits, for more, and for editing or alpha */
    const char *sounds, *sound_encoder;   /* those that are copied, and what the rest become */
    const char *subtitles, *text_encoder; /* the same */
    enum { QUICKTIME, MATROSKA } family;
    bool holds_covers, holds_attachments;
} container;

/* By the extension. NULL if sfumo does not write it. */
const container *container_for(const char *path);

/* Of an input that is_video_input(). */
static inline bool is_y4m(FILE *stream) {
    return ungetc(getc(stream), stream) == *SF_Y4M_MAGIC;
}

/* Refuses a file that ends before its outermost structure does. FFmpeg would find that only on
 * getting there, and would count it as a success. */
sfumo_status check_whole(FILE *stream);
