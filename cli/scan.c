/* The inputs of a run: the files that are named, and the pictures in the folders that are. */
#include <string.h>

#include "archive.h"
#include "video.h"

static sfumo_status add(targets *found, const char *input, const char *relative) {
    target *list = sf_heap_grow(&found->heap, found->list, found->count, sizeof *list);
    if (!list)
        return SF_OUT_OF_MEMORY();
    found->list = list;
    list[found->count] = (target){input, .relative = relative, .is_archive = is_archive(input)};
    found->has_archives |= list[found->count++].is_archive;
    return SFUMO_OK;
}

static sfumo_status skip(targets *found, const char *path, const char *reason) {
    int index = found->skipped_count++;
    if (index < MOST_SKIPPED_NAMED)
        found->skipped[index].path = path, found->skipped[index].reason = reason;
    return SFUMO_OK;
}

void tell_of_skipped(const command *command, const targets *found) {
    for (int i = 0; i < SF_MIN(found->skipped_count, MOST_SKIPPED_NAMED); i++)
        warn(command, "%s is skipped: %s", found->skipped[i].path, found->skipped[i].reason);
    if (found->skipped_count > MOST_SKIPPED_NAMED)
        warn(command, "and %d more: %d are skipped in all",
             found->skipped_count - MOST_SKIPPED_NAMED, found->skipped_count);
}

static bool has_one_of(const char *path, const char *extensions) {
    char word[16];
    return *extension_of(path) &&
           sf_format(word, sizeof word, "%s ", extension_of(path)) < (int)sizeof word &&
           strcasestr(extensions, word);
}

#define FOREIGN_PICTURES ".jp2 "

bool has_foreign_extension(const char *path) {
    return has_one_of(path, FOREIGN_PICTURES ".yuv ") || has_movie_extension(path);
}

/* The outputs of this very job are neither its inputs nor worth a message. */
static bool is_earlier_result(const command *command, const char *path) {
    size_t stem = (size_t)(extension_of(path) - path),
           suffix = command->suffix ? strlen(command->suffix) : 0;
    if (suffix && stem >= suffix && !strncmp(path + stem - suffix, command->suffix, suffix))
        return !command->output || sf_is_same_file(command->output, *command->inputs);
    return command->output && yields_table(command->graph) &&
           !strcmp(sf_base_name(path), sf_base_name(command->output)) &&
           sf_is_same_file(path, command->output) && sf_is_made_from(path, &(sf_stamp){GATHERED});
}

/* A folder of outputs, or of further inputs. */
static bool is_for_other_files(const command *command, const char *folder) {
    bool found = command->output && sf_is_same_file(folder, command->output);
    for (int i = 0; i < command->with.count + command->also.count; i++) {
        const char *path = i < command->with.count
                               ? command->given[i].path
                               : command->also.list[i - command->with.count].path;
        found = found || (path && sf_is_same_file(folder, path));
    }
    return found;
}

bool has_picture_extension(const char *path) {
    return sf_format_named(path) || has_one_of(path, FOREIGN_PICTURES);
}

const sf_format_info *picture_format_of(const uint8_t head[SF_HEAD_BYTES]) {
    return *head != 'P' || sf_is_space((char)head[2]) ? sf_recognise(head) : NULL;
}

/* By its name, so that a damaged or unsupported picture is reported; or else by its content. */
static bool is_picture(const char *path) {
    if (has_known_extension(path) || has_picture_extension(path))
        return true;
    uint8_t head[SF_HEAD_BYTES] = {0};
    FILE *file = sf_open_to_read(path);
    bool is = file && fread(head, 1, sizeof head, file) && picture_format_of(head);
    if (file)
        fclose(file);
    return is;
}

/* Why a folder's entry is left out, or NULL. A link to a folder could make a loop. */
static const char *reason_to_skip(const command *command, const char *path, bool is_subfolder) {
    if (*sf_base_name(path) == '.')
        return "it is hidden";
    if (is_subfolder)
        return command->recursive ? NULL : "it is a folder, and the run is not recursive";
    sf_file_kind kind = sf_stat(path).kind;
    if (kind && kind != SF_REGULAR_FILE)
        return kind == SF_FOLDER ? "it is a link to a folder" : "it is not a regular file";
    return has_movie_extension(path) || is_picture(path) ? NULL
                                                         : reason_to_skip_archive(command, path);
}

static sfumo_status scan(const command *command, const char *folder, size_t root, targets *found);

static sfumo_status visit(const command *command, const char *path, size_t root, targets *found) {
    bool is_subfolder = sf_stat_link(path).kind == SF_FOLDER;
    if (is_subfolder ? is_for_other_files(command, path) : is_earlier_result(command, path))
        return SFUMO_OK;
    const char *reason = reason_to_skip(command, path, is_subfolder);
    if (reason)
        return skip(found, path, reason);
    if (is_subfolder)
        return scan(command, path, root, found);
    return add(found, path,
               command->flattens ? sf_base_name(path) : path + root + sf_is_separator(path[root]));
}

static sfumo_status scan(const command *command, const char *folder, size_t root, targets *found) {
    const char **names, *slash = sf_ends_in_separator(folder) ? "" : "/";
    sfumo_status status = sf_list_folder(folder, &found->heap, &names);
    if (status) {
        found->exit_status = report(SF_BLAME(status, "%s", folder));
        return SFUMO_OK;
    }
    for (const char *path; *names; names++) {
        SF_TRY(make_path(found, &path, "%s%s%s", folder, slash, *names));
        SF_TRY(visit(command, path, root, found));
    }
    return SFUMO_OK;
}

sfumo_status list_inputs(const command *command, targets *found) {
    for (int i = 0; i < command->input_count; i++) {
        const char *input = command->inputs[i];
        found->has_folders |= is_folder(input);
        SF_TRY(is_folder(input) ? scan(command, input, strlen(input), found)
                                : add(found, input, sf_base_name(input)));
    }
    return SFUMO_OK;
}
