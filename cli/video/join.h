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

/* tags.c. Gives the output's stream of that index, or with -1 the file, the tags of `from` that
 * --metadata allows. Returns whether one of them has no standard place in MP4 or MOV. */
bool add_tags(words *line, const command *command, const cJSON *from, int index, bool is_copied);
