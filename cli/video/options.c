#include "options.h"

#include <ctype.h>

/* Seconds, minutes:seconds or hours:minutes:seconds. Returns -1 for anything else. */
static double read_time(const char *text) {
    double seconds = 0, number;
    for (int part = 0; part < 3 && sf_is_digit(*text) && sf_scan_number(&text, &number); part++) {
        seconds = 60 * seconds + number;
        if (!sf_scan_word(&text, ":"))
            return *text || seconds > 1e7 ? -1 : seconds;
    }
    return -1;
}

excerpt excerpt_of(const video_options *options) {
    return (excerpt){options->start ? read_time(options->start) : 0,
                     options->duration ? read_time(options->duration) : 0};
}

/* Quotes keep spaces in a word. Backslashes are left for FFmpeg. Returns whether all are closed. */
static bool split(const char *text, words *all) {
    char *letters = sf_heap_new(&all->heap, strlen(text) + 1, 1), quote = 0;
    all->failed |= !letters;
    while (letters && *(text = sf_skip_space(text))) {
        int length = 0;
        for (; *text && (quote || !sf_is_space(*text)); text++)
            if (quote ? *text == quote : *text == '\'' || *text == '"')
                quote = (char)(quote ? 0 : *text);
            else
                letters[length++] = *text;
        add_word(all, "%.*s", length, letters);
    }
    return !quote;
}

static bool is_option(const char *word) {
    return *word == '-' && isalpha((unsigned char)word[1]);
}

static bool takes_value(const char *option) {
    return !is_listed(option, "-an -sn -dn -shortest -bitexact ");
}

static recipient recipient_of(const char *option) {
    const char *streams = option + strcspn(option, ":");
    char name[32];
    sf_format(name, sizeof name, "%.*s", (int)(streams - option), option);
    if (is_listed(option, "-vf -filter:v "))
        return FOR_FILTERS;
    if (!strcmp(name, "-x265-params"))
        return FOR_X265;
    return (*streams && streams[1] && strchr("as", streams[1])) ||
                   is_listed(name, "-an -sn -dn -af -ac -ar -ab -aq -acodec -scodec -shortest "
                                   "-metadata -map_metadata -map_chapters -disposition -tag -vtag "
                                   "-movflags -brand -timecode -attach -default_mode -aspect ")
               ? FOR_MUXER
               : FOR_ENCODER;
}

void add_users_words(words *line, const video_options *options, recipient recipient) {
    words all = {0};
    split(options->ffmpeg ? options->ffmpeg : "", &all);
    line->failed |= all.failed;
    for (int at = 0, end; at < all.count; at = end) {
        end = SF_MIN(at + 1 + takes_value(all.list[at]), all.count);
        if (recipient_of(all.list[at]) == recipient)
            for (int i = at + (recipient >= FOR_FILTERS); i < end; i++)
                add_word(line, "%s", all.list[i]);
    }
    sf_heap_free(&all.heap);
}

bool has_users_word(const video_options *options, const char *list) {
    words all = {0};
    split(options->ffmpeg ? options->ffmpeg : "", &all);
    bool found = false;
    for (int i = 0; i < all.count; i++)
        found |= is_listed(all.list[i], list);
    sf_heap_free(&all.heap);
    return found;
}

/* FFmpeg would take a stray word for the name of another output, and replace that file. */
static sfumo_status check_words(const words *all) {
    for (int at = 0; at < all->count; at += 1 + takes_value(all->list[at])) {
        const char *word = all->list[at];
        if (!is_option(word) || (takes_value(word) && at + 1 == all->count))
            return SF_FAIL(SFUMO_BAD_ARGUMENT,
                           "--ffmpeg takes options with their values, such as '-preset slow', and "
                           "'%s' is not one",
                           word);
        if (is_listed(word, "-c:v -codec:v -vcodec -c -codec -i -f -map -ss -t -to -r -y -n -vn "))
            return SF_FAIL(SFUMO_BAD_ARGUMENT,
                           "--ffmpeg cannot take %s, as sfumo sets that: see --codec, --format, "
                           "--start and --duration",
                           word);
    }
    return SFUMO_OK;
}

sfumo_status check_video_options(const video_options *options) {
    const excerpt excerpt = excerpt_of(options);
    if (excerpt.start < 0 || (options->duration && excerpt.duration <= 0))
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "--%s takes a time such as 2.5, 1:30 or 1:02:30, not '%s'",
                       excerpt.start < 0 ? "start" : "duration",
                       excerpt.start < 0 ? options->start : options->duration);
    words all = {0};
    sfumo_status status = split(options->ffmpeg ? options->ffmpeg : "", &all)
                              ? check_words(&all)
                              : SF_FAIL(SFUMO_BAD_ARGUMENT, "--ffmpeg has an unclosed quote");
    sf_heap_free(&all.heap);
    return status;
}

const char *option_for_video(const command *command) {
    const video_options *options = &command->video;
    return command->matrix        ? "matrix"
           : command->range       ? "range"
           : options->start       ? "start"
           : options->duration    ? "duration"
           : options->fields      ? "fields"
           : options->double_rate ? "double-rate"
                                  : NULL;
}

const char *option_for_encoder(const video_options *options) {
    return options->codec        ? "codec"
           : options->ffmpeg     ? "ffmpeg"
           : options->checkpoint ? "checkpoint"
                                 : NULL;
}

uint64_t hash_video_options(uint64_t hash, const video_options *options) {
    const char *texts[] = {options->codec, options->ffmpeg, options->start, options->duration};
    for (int i = 0; i < SF_COUNT(texts); i++)
        hash = sf_hash(hash, texts[i] ? texts[i] : "", texts[i] ? strlen(texts[i]) + 1 : 1);
    return sf_hash(hash, (int[]){(int)options->fields, options->double_rate}, 2 * sizeof(int));
}
