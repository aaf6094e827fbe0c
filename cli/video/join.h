/* The last step for a video file: its new pictures and the input's other streams become one file.
 */
#pragma once

#include "streams.h"

typedef struct joining {
    const char *list;   /* of the pictures' parts, for FFmpeg's concat demuxer */
    double start, last; /* the times of the first frame and the last, in seconds */
    const char *stem;   /* of any further files that it needs */
    const char *whole;  /* the file to make */
    bool is_trial;      /* which makes only its first second */
} joining;

sfumo_status join_streams(const encoding *encoding, const joining *joining);

/* tags.c. Gives the tags of `from` that --metadata allows to the output's stream ('s') or chapter
 * ('c') of that index, or with a `kind` of 0 to the file. Returns whether one of them has no
 * standard place in MP4 or MOV. */
bool add_tags(words *line, const command *command, const cJSON *from, char kind, int index,
              bool is_copied);

/* `are_whole` says that the output has all the chapters, at the same indices. */
void add_chapter_tags(words *line, const encoding *encoding, bool are_whole);
