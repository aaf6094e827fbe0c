/* Refuses a run in which a name would mislead, or an option would do nothing. Among several files,
 * an option needs to apply to only one. */
#include <string.h>

#include "archive.h"
#include "video.h"

#define REFUSE(...) SF_FAIL(SFUMO_BAD_ARGUMENT, __VA_ARGS__)

/* What some file of the job can use. */
enum {
    USES_QUALITY = 1,
    USES_COMPRESSION = 2,
    USES_VIDEO = 4,
    USES_BACKGROUND = 8,
    USES_PAGES = 16,
    USES_ENCODER = 32,
    USES_MOVIE = 64, /* as the input */
    WRITES_MOVIE = USES_VIDEO | USES_ENCODER | USES_QUALITY | USES_BACKGROUND
};

sf_path name_for_format(const command *command, const char *path) {
    sf_path name;
    if (command->format && !strcmp(path, "-"))
        sf_format(name.text, sizeof name.text, "-.%s", command->format);
    else
        sf_format(name.text, sizeof name.text, "%s", path);
    return name;
}

bool is_written_as(const command *command, const char *path, const char *extension) {
    return has_extension(name_for_format(command, path).text, extension);
}

/* NULL unless the name is a picture's. */
static const sf_format_info *format_named(const char *name) {
    const sf_format_info *format;
    return sf_format_for(name, &format) ? NULL : format;
}

static int uses_of(const command *command, const sf_format_info *format) {
    if (!format)
        return USES_PAGES;
    bool is_lossy_webp = !strcmp(format->name, "WebP") && command->files.encoding.quality;
    return USES_PAGES | (format->alpha ? 0 : USES_BACKGROUND) |
           (format->quality ? USES_QUALITY : 0) |
           (format->compression && !is_lossy_webp ? USES_COMPRESSION : 0);
}

static sfumo_status check_uses(const command *command, int uses) {
    if (drawing_path(command->graph))
        uses |= uses_of(command, format_named(drawing_path(command->graph)));
    for (int i = 0; i < command->also.count; i++)
        if (command->also.list[i].path)
            uses |= uses_of(command, format_named(command->also.list[i].path));
    if (command->files.encoding.quality && !(uses & USES_QUALITY))
        return REFUSE("--quality is for JPEG, WebP, AVIF, JPEG XL and video files, and no output "
                      "is one: leave it out");
    if (command->files.encoding.compression && !(uses & USES_COMPRESSION))
        return REFUSE("--compression is for PNG, TIFF, AVIF, JPEG XL and lossless WebP, and no "
                      "output is one: "
                      "leave it out");
    if (command->background && !(uses & USES_BACKGROUND))
        return REFUSE(
            "--background is for formats without alpha, and no output is one: leave it out");
    if ((command->files.page ||
         ((command->files.lenient || command->files.privacy) && !(uses & USES_MOVIE))) &&
        !(uses & USES_PAGES))
        return REFUSE("--%s is for picture files, and no input is one: leave it out",
                      command->files.page      ? "page"
                      : command->files.lenient ? "lenient"
                                               : "metadata");
    if (option_for_video(command) && !(uses & USES_VIDEO))
        return REFUSE("--%s is for Y4M and video files, and no input is one: leave it out",
                      option_for_video(command));
    if (option_for_encoder(&command->video) && !(uses & USES_ENCODER))
        return REFUSE("--%s is for MP4, MOV, MKV and WebM, and no output is one: leave it out",
                      option_for_encoder(&command->video));
    return SFUMO_OK;
}

static sfumo_status check_table_name(const command *command, const targets *found,
                                     const char *name) {
    const sf_format_info *format;
    SF_TRY(sf_format_for_output(command->graph, 0, name, &format));
    bool is_array = format != &sf_csv_format;
    if (is_array && found->gathers && sf_has_counted_rows(command->graph, command->graph->latest))
        return REFUSE("%s: an array cannot say which picture a row is from: write .csv, or "
                      "give a folder, as in -o out/ --format npy",
                      name);
    return SFUMO_OK;
}

static sfumo_status check_names(const command *command, const targets *found, const char *input,
                                const char *name) {
    if (*command->raw) {
        const char *names[] = {input, name};
        for (int i = 0; i < (yields_table(command->graph) ? 1 : 2); i++)
            if (has_known_extension(names[i]) || has_foreign_extension(names[i]))
                return REFUSE("%s: with --raw, input and output are raw frames, which that name "
                              "denies: leave out --raw, or end the name in .rgb",
                              names[i]);
    }
    if (yields_table(command->graph))
        return check_table_name(command, found, name);
    if (*command->raw || !strcmp(name, "-") || is_video_output(name))
        return SFUMO_OK;
    if (has_movie_extension(input) || has_movie_extension(name))
        return REFUSE("%s: video is written as " VIDEO_OUTPUTS ", and only video is", name);
    return sf_format_for(name, &(const sf_format_info *){NULL});
}

static sfumo_status check_format_option(const command *command, const targets *found) {
    if (!*command->format || strpbrk(command->format, "./"))
        return REFUSE("the format must be an extension such as png, not '%s'", command->format);
    const char *path = found->list->path;
    bool is_taken = false;
    for (int i = 0; i < found->count; i++)
        is_taken |= takes_format(command, found, found->list[i].input);
    if (!is_taken)
        return REFUSE("no input can be written as --format %s: pictures stay pictures, and videos "
                      "stay videos",
                      command->format);
    if (found->in_folders || found->has_archives || !strcmp(path, "-"))
        return SFUMO_OK;
    sf_path name = name_for_format(command, "-");
    if (has_extension(path, extension_of(name.text)) ||
        (format_named(path) && format_named(path) == format_named(name.text)))
        return SFUMO_OK;
    return REFUSE("--format %s contradicts the name %s, which gives a file's format: leave out "
                  "--format, or give a folder, as in -o out/",
                  command->format, path);
}

static sfumo_status check_resume(const targets *found) {
    const target *first = found->list;
    if (is_stream(first->path))
        return REFUSE("--resume keeps files, and the output is not one: leave it out");
    if (found->count == 1 && !strcmp(first->input, "-"))
        return REFUSE("--resume cannot tell whether standard input has changed: leave it out");
    if (!found->in_folders && sf_is_same_file(first->input, first->path))
        return REFUSE("--resume cannot tell whether %s is done, as it is its own input: write "
                      "somewhere else",
                      first->path);
    return SFUMO_OK;
}

/* For a table, whose own name does not tell whether its input is video. */
static int uses_of_input(const char *input) {
    return has_extension(input, ".y4m") ? USES_VIDEO
           : has_movie_extension(input) ? USES_VIDEO | USES_MOVIE
           : format_named(input)        ? USES_PAGES
                                        : USES_VIDEO | USES_MOVIE | USES_PAGES;
}

static sfumo_status check_naming(const command *command, const targets *found) {
    if (command->flattens && (!command->recursive || !command->output || !found->in_folders))
        return REFUSE("--flatten is for --recursive, with a folder as -o: leave it out");
    if (command->suffix && !found->in_folders)
        return REFUSE("--suffix is for outputs that are named after their inputs: leave it out, or "
                      "give a folder, as in -o out/");
    if (command->suffix && sf_base_name(command->suffix) != command->suffix)
        return REFUSE("--suffix %s would lead into another folder", command->suffix);
    return SFUMO_OK;
}

sfumo_status check_request(const command *command, const targets *found) {
    if (command->recursive && !found->has_folders)
        return REFUSE("--recursive is for folders, and no input is one: leave it out");
    SF_TRY(check_naming(command, found));
    SF_TRY(check_video_options(&command->video));
    SF_TRY(command->resume ? check_resume(found) : SFUMO_OK);
    SF_TRY(command->format ? check_format_option(command, found) : SFUMO_OK);
    if (drawing_path(command->graph) && (command->files.batch || command->graph->has_depth))
        return REFUSE("--draw takes one picture, and not a batch");
    if (drawing_path(command->graph))
        SF_TRY(sf_format_for(drawing_path(command->graph), &(const sf_format_info *){NULL}));
    int uses = 0;
    for (const target *target = found->list; target < found->list + found->count; target++) {
        sf_path name = name_for_format(command, target->path);
        if (target->is_archive || has_archive_extension(name.text)) {
            SF_TRY(check_archive_names(command, target));
            uses |= command->format
                        ? uses_of(command, format_named(name_for_format(command, "-").text))
                        : ~(USES_VIDEO | USES_ENCODER);
            continue;
        }
        SF_TRY(check_names(command, found, target->input, name.text));
        bool is_video = *command->raw || is_video_output(name.text);
        if ((is_video || yields_table(command->graph)) && !found->in_folders &&
            sf_has_page_number(name.text))
            return REFUSE("%s: only pictures are numbered with %%d", name.text);
        uses |= yields_table(command->graph) && !*command->raw ? uses_of_input(target->input) : 0;
        if (*command->raw || yields_table(command->graph))
            continue;
        uses |= is_video ? uses_of_input(target->input) & USES_MOVIE : 0;
        uses |= !strcmp(name.text, "-")            ? ~0 /* the input's content will tell */
                : is_movie_output(name.text)       ? WRITES_MOVIE
                : has_extension(name.text, ".y4m") ? USES_VIDEO
                                                   : uses_of(command, format_named(name.text));
    }
    return check_uses(command, uses);
}

sfumo_status check_content(const command *command, const target *target,
                           const sf_format_info *format) {
    if (*command->raw || yields_table(command->graph))
        return SFUMO_OK;
    sf_path name = name_for_format(command, target->path);
    if (!strcmp(name.text, "-"))
        return check_uses(command, format ? uses_of(command, sf_format_after(format))
                                   : has_movie_extension(target->input) ? WRITES_MOVIE | USES_MOVIE
                                                                        : USES_VIDEO);
    if (format && is_video_output(name.text))
        return REFUSE("%s: only video is written as video", name.text);
    if (!format && !is_video_output(name.text))
        return REFUSE("%s is video, so its result must be written as " VIDEO_OUTPUTS,
                      sf_input_name(target->input));
    return SFUMO_OK;
}
