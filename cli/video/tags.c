/* As for pictures, a tag is public only if it is known to be harmless. */
#include "join.h"

/* Without these, a stream would not play as it did. */
#define NEEDED "language filename mimetype stereo_mode "

/* Those that have a standard place in MP4. */
#define STANDARD                                                                               \
    "title artist album_artist album composer comment genre copyright date creation_time "     \
    "description synopsis grouping lyrics show episode_id episode_sort season_number network " \
    "media_type hd_video gapless_playback compilation track disc keywords timecode "

#define PUBLIC                                                                                  \
    NEEDED STANDARD "handler_name name author performer publisher director producer actor "     \
                    "written_by encoded_by license subject summary subtitle rating law_rating " \
                    "year date_released date_recorded creationdate part_number make model "     \
                    "manufacturer software displayname "

/* These describe a stream's bytes, so they hold only for a whole copy. */
#define STATISTICS                                                                    \
    "encoder vendor_id bps number_of_frames number_of_bytes _statistics_writing_app " \
    "_statistics_writing_date_utc _statistics_tags "

/* FFmpeg writes its own, or they no longer hold. */
#define OUTDATED "duration rotate alpha_mode major_brand minor_version compatible_brands "

/* The name without a maker's prefix, as in com.apple.quicktime.model, or a language, as in BPS-eng.
 */
static void find_plain_name(const char *key, char *name, size_t size) {
    if (!sf_scan_word(&key, "com.apple.quicktime."))
        sf_scan_word(&key, "com.android.");
    const size_t length = strlen(key);
    sf_format(name, size, "%.*s", (int)(length > 4 && key[length - 4] == '-' ? length - 4 : length),
              key);
}

static bool is_kept(const char *name, const command *command, bool is_copied) {
    const sf_privacy privacy = command->files.privacy;
    const video_options *options = &command->video;
    if (is_listed(name, OUTDATED) || (options->start && !strcasecmp(name, "timecode")))
        return false;
    if (privacy == SF_KEEP_NONE)
        return is_listed(name, NEEDED);
    if (is_listed(name, STATISTICS))
        return is_copied && !options->start && !options->duration;
    return privacy == SF_KEEP_ALL || is_listed(name, PUBLIC);
}

bool add_tags(words *line, const command *command, const cJSON *from, char kind, int index,
              bool is_copied) {
    bool has_others = false;
    const cJSON *tag;
    cJSON_ArrayForEach(tag, member(from, "tags")) {
        char name[64];
        find_plain_name(tag->string, name, sizeof name);
        if (!cJSON_IsString(tag) || strchr(tag->string, '=') || !is_kept(name, command, is_copied))
            continue;
        if (!kind)
            add_word(line, "-metadata");
        else
            add_word(line, "-metadata:%c:%d", kind, index);
        add_word(line, "%s=%s", tag->string, tag->valuestring);
        has_others |= strchr(tag->string, '.') || !is_listed(name, STANDARD "location ");
    }
    return has_others;
}

/* FFmpeg copies them all by itself, which serves while they are only titles. */
void add_chapter_tags(words *line, const encoding *encoding, bool are_whole) {
    const cJSON *chapters = member(encoding->movie->report, "chapters"), *chapter;
    bool has_more = false;
    cJSON_ArrayForEach(chapter, chapters) {
        const cJSON *tags = member(chapter, "tags");
        has_more |= cJSON_GetArraySize(tags) > (member(tags, "title") != NULL);
    }
    if (!has_more || encoding->command->files.privacy == SF_KEEP_ALL)
        return;
    add_words(line, "-map_metadata:c -1");
    for (int i = 0; are_whole && i < cJSON_GetArraySize(chapters); i++)
        add_tags(line, encoding->command, cJSON_GetArrayItem(chapters, i), 'c', i, false);
}
