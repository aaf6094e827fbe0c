/* What the rest of the command asks about video. The work is in video/. */
#pragma once

#include "cli.h"

/* containers.c. The first takes the names of all videos that sfumo reads through FFmpeg, and the
 * second those that it also writes. */
bool has_movie_extension(const char *path);
bool is_movie_output(const char *path);

/* Those, or Y4M. */
#define VIDEO_OUTPUTS ".mp4, .mov, .mkv, .webm or .y4m"
bool is_video_output(const char *path);

/* Whether the input is Y4M or meant for FFmpeg. The stream stays at its start. */
bool is_video_input(const char *path, FILE *stream, const char *output);

/* options.c. Refuses values that cannot be read, before any work. */
sfumo_status check_video_options(const video_options *options);

/* The name of an option that was given, among those for any video or for an output file; or NULL.
 */
const char *option_for_video(const command *command);
const char *option_for_encoder(const video_options *options);

/* Goes on from `hash` with the options that change a result. */
uint64_t hash_video_options(uint64_t hash, const video_options *options);

/* terminal.c. `done` is 0 where the length is not known. */
typedef struct video_progress {
    const char *name;
    double done, seconds_left, frames_a_second;
    int64_t frames;
} video_progress;
void show_video_progress(const video_progress *progress);
