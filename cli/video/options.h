/* The options for video that are text: times, and words for FFmpeg. */
#pragma once

#include "../video.h"
#include "ffmpeg.h"

/* In seconds. The duration is 0 for all the rest. */
typedef struct excerpt {
    double start, duration;
} excerpt;

/* Options must have passed check_video_options(), here and below. */
excerpt excerpt_of(const video_options *options);

/* Pictures are encoded by one ffmpeg, and joined with the other streams by another. The options of
 * --ffmpeg go to the one that they concern. Of the last two kinds, which extend sfumo's own, only
 * the values are added. */
typedef enum recipient { FOR_ENCODER, FOR_MUXER, FOR_FILTERS, FOR_X265 } recipient;
void add_users_words(words *line, const video_options *options, recipient recipient);

/* Whether --ffmpeg has one of the words of a list for is_listed(). */
bool has_users_word(const video_options *options, const char *list);
