#include "ffmpeg.h"

#include <stdlib.h>

#define DEMUXERS "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,nut,ivf"

enum { MOST_MESSAGE_BYTES = 1 << 20 };

static void append(words *line, const char *word) {
    const char **list = sf_heap_grow(&line->heap, line->list, line->count, sizeof *list);
    line->failed |= !list;
    if (list)
        (line->list = list)[line->count++] = word;
}

static char *format_in(words *line, const char *format, va_list arguments) SF_PRINTF(2, 0);
static char *format_in(words *line, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)sf_vformat(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = sf_heap_new(&line->heap, size, 1);
    line->failed |= !text;
    if (text)
        sf_vformat(text, size, format, arguments);
    return text;
}

void add_word(words *line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *word = format_in(line, format, arguments);
    va_end(arguments);
    if (word)
        append(line, word);
}

void add_words(words *line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *rest = format_in(line, format, arguments);
    va_end(arguments);
    for (const char *word; (word = strsep(&rest, " "));)
        if (*word)
            append(line, word);
}

void add_all(words *line, const words *more) {
    line->failed |= more->failed;
    for (int i = 0; i < more->count; i++)
        add_word(line, "%s", more->list[i]);
}

words ffmpeg_words(void) {
    words line = {0};
    add_words(&line, "ffmpeg -v error -nostdin -y");
    return line;
}

void add_input(words *line, const char *path) {
    add_words(line, "-protocol_whitelist file -format_whitelist " DEMUXERS " -i");
    add_word(line, "file:%s", path);
}

sfumo_status start_ffmpeg(words *line, sf_piping piping, sf_child *child) {
    append(line, NULL);
    sfumo_status status =
        line->failed ? SF_OUT_OF_MEMORY() : sf_start_child(line->list, piping, child);
    sf_heap_free(&line->heap);
    *line = (words){0};
    return status == SFUMO_IO_ERROR ? SF_BLAME(status, "video files need FFmpeg on the PATH")
                                    : status;
}

/* The first two lines, without the addresses that start them. Some encoders ignore -v error, and
 * times that jump are mended. */
static complaint summarise(char *messages) {
    complaint found = {0};
    int count = 0;
    for (char *line; count < 2 && (line = strsep(&messages, "\r\n"));) {
        for (char *end; *line == '[' && (end = strstr(line, "] "));)
            line = end + 2;
        if (!*line || *line == ' ' || strstr(line, "[info]") || strstr(line, "[warn") ||
            strstr(line, "monotonically"))
            continue;
        size_t used = strlen(found.text);
        sf_format(found.text + used, sizeof found.text - used, "%s%s", count++ ? "; " : "", line);
    }
    return found;
}

/* Before version 7, ffmpeg exits as if all were well after these, which leave its output short. */
static char *find_failure(char *messages) {
    static const char *const failures[] = {"Error writing trailer", "Impossible to open",
                                           "Input/output error"};
    char *found = NULL;
    for (int i = 0; i < SF_COUNT(failures) && !found; i++)
        found = strstr(messages, failures[i]);
    return found;
}

sfumo_status finish_ffmpeg(sf_child *child, const char *doing, complaint *complaint) {
    char *messages = malloc(MOST_MESSAGE_BYTES);
    if (!messages) {
        stop_ffmpeg(child);
        return SF_OUT_OF_MEMORY();
    }
    const bool ended_well = sf_end_child(child, false, messages, MOST_MESSAGE_BYTES);
    char *failure = ended_well ? find_failure(messages) : NULL;
    const bool succeeded = ended_well && !failure;
    const struct complaint said = summarise(failure ? failure : messages);
    free(messages);
    if (complaint)
        *complaint = said;
    if (succeeded)
        return SFUMO_OK;
    if (strstr(said.text, "not on whitelist"))
        return SF_FAIL(SFUMO_BAD_DATA, "it is a playlist, or in no video format that sfumo reads");
    return SF_FAIL(SFUMO_IO_ERROR, "FFmpeg cannot %s: %s", doing,
                   *said.text ? said.text : "it was stopped");
}

sfumo_status run_ffmpeg(words *line, const char *doing) {
    sf_child child;
    SF_TRY(start_ffmpeg(line, SF_NO_PIPE, &child));
    return finish_ffmpeg(&child, doing, NULL);
}

void stop_ffmpeg(sf_child *child) {
    sf_end_child(child, true, (char[1]){0}, 1);
}

bool is_listed(const char *word, const char *list) {
    const size_t length = strlen(word);
    for (const char *end; (end = strchr(list, ' ')); list = end + 1)
        if ((size_t)(end - list) == length && !strncasecmp(list, word, length))
            return true;
    return false;
}
