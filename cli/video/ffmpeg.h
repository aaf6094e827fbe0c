/* Calling FFmpeg's programs. sfumo links none of its libraries, so any version from 4.4 serves. */
#pragma once

#include "base/memory.h"
#include "base/text.h"
#include "os/program.h"

/* A growing command line. Start from {0}: running it reports a lack of memory, and frees it. */
typedef struct words {
    const char **list;
    int count;
    bool failed;
    sf_heap heap;
} words;

/* The first adds one word, whatever it holds. The second splits at spaces, so it is only for text
 * of our own. */
void add_word(words *line, const char *format, ...) SF_PRINTF(2, 3);
void add_words(words *line, const char *format, ...) SF_PRINTF(2, 3);
void add_all(words *line, const words *more);

/* Starts a line for ffmpeg that prints only errors, and asks no questions. */
words ffmpeg_words(void);

/* The path is taken for a local file whatever it looks like, and that for a video which is whole in
 * itself: a playlist, which names other files or servers, is refused. */
void add_input(words *line, const char *path);

sfumo_status start_ffmpeg(words *line, sf_piping piping, sf_child *child);

/* Waits for the end. A failure's message is "FFmpeg cannot DOING: " and the program's reason. After
 * a success, `complaint` has the errors that it got past. It may be NULL. */
typedef struct complaint {
    char text[400];
} complaint;
sfumo_status finish_ffmpeg(sf_child *child, const char *doing, complaint *complaint);

sfumo_status run_ffmpeg(words *line, const char *doing);
void stop_ffmpeg(sf_child *child);

/* Whether a list of words, with a space after each, has that one in either case. */
bool is_listed(const char *word, const char *list);
