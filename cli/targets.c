#include "targets.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "video.h"

bool is_folder(const char *path) {
    return (*path && sf_ends_in_separator(path)) || sf_stat(path).kind == SF_FOLDER;
}

bool is_stream(const char *path) {
    return !strcmp(path, "-") || sf_stat(path).kind == SF_SPECIAL_FILE;
}

const char *extension_of(const char *path) {
    const char *name = sf_base_name(path), *dot = strrchr(name, '.');
    return dot && dot > name ? dot : name + strlen(name);
}

bool has_extension(const char *path, const char *extension) {
    return !strcasecmp(extension_of(path), extension);
}

bool has_known_extension(const char *path) {
    return is_video_output(path) || sf_format_named(path);
}

sfumo_status make_path(targets *found, const char **made, const char *format, ...) {
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = sf_vformat(path, sizeof path, format, arguments);
    va_end(arguments);
    if (length >= PATH_MAX)
        return SF_FAIL(SFUMO_IO_ERROR, "%.200s...: the path is too long", path);
    return (*made = sf_heap_copy(&found->heap, path, (size_t)length + 1)) ? SFUMO_OK
                                                                          : SF_OUT_OF_MEMORY();
}

bool takes_format(const command *command, const targets *found, const char *input) {
    const sf_path name = name_for_format(command, "-");
    const bool is_video = has_movie_extension(input) || has_extension(input, ".y4m");
    return command->format && (!found->has_folders || yields_table(command->graph) ||
                               is_video == is_video_output(name.text));
}

/* An output in a folder has its input's name, with another extension if need be. */
static sfumo_status name_after_input(const command *command, targets *found, target *target) {
    const char *old = extension_of(target->input),
               *stem = command->output ? target->relative : target->input;
    const sf_format_info *named = sf_format_named(target->input);
    bool is_writable = named ? named->encoder != NULL : has_known_extension(target->input);
    const char *format = takes_format(command, found, target->input) ? command->format : NULL;
    const char *extension = target->is_archive                   ? (*old ? old + 1 : "cbz")
                            : format                             ? format
                            : yields_table(command->graph)       ? "csv"
                            : is_writable || *command->raw       ? old + (*old == '.')
                            : has_movie_extension(target->input) ? "mkv"
                                                                 : "png";
    const char *folder = command->output ? command->output : "";
    bool keeps_old = target->renamed || (!target->is_archive && !format &&
                                         !has_known_extension(target->input) && !*command->raw);
    return make_path(found, &target->path, "%s%s%.*s%s.%s", folder,
                     sf_ends_in_separator(folder) ? "" : "/",
                     (int)(keeps_old ? strlen(stem) : (size_t)(old - stem)), stem,
                     command->suffix ? command->suffix : "", extension);
}

static int by_path(const void *a, const void *b) {
    const target *first = *(target *const *)a, *second = *(target *const *)b;
    int order = sf_compare_paths(first->path, second->path);
    return order ? order : (first > second) - (first < second);
}

/* a.jpg and a.png would both become a.png, so the first becomes a.jpg.png. Other clashes are
 * refused. */
static sfumo_status settle_clashes(const command *command, targets *found) {
    target **sorted = sf_heap_new(&found->heap, (size_t)found->count, sizeof(target *));
    if (!sorted)
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i < found->count; i++)
        sorted[i] = &found->list[i];
    for (int round = 0; round < 2; round++) {
        qsort(sorted, (size_t)found->count, sizeof(target *), by_path);
        for (int i = 1; i < found->count; i++) {
            if (sf_compare_paths(sorted[i - 1]->path, sorted[i]->path) != 0)
                continue;
            if (round)
                return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s and %s would both be written to %s",
                               sorted[i - 1]->input, sorted[i]->input, sorted[i]->path);
            for (int k = i - 1; k <= i; k++)
                sorted[k]->renamed =
                    !has_extension(sorted[k]->input, extension_of(sorted[k]->path));
        }
        for (int i = 0; i < found->count && !round; i++)
            SF_TRY(sorted[i]->renamed ? name_after_input(command, found, sorted[i]) : SFUMO_OK);
    }
    return SFUMO_OK;
}

/* Such as all.csv or clip.mp4, but not out.v2 or scale_1.5. */
static bool looks_like_a_file(const char *path) {
    enum { LONGEST = sizeof ".xlsx" - 1 };
    const char *extension = extension_of(path);
    return has_known_extension(path) || (*extension && strlen(extension) <= LONGEST &&
                                         isalpha(extension[1]) && isalpha(extension[2]));
}

/* Decides between an output for each input in a folder, one table for all, and one plain file. */
static sfumo_status choose_layout(const command *command, const char *output, targets *found) {
    bool several = found->count > 1 || found->has_folders, is_table = yields_table(command->graph);
    if (!command->output && !command->suffix && !is_table)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give the output with -o");
    if (several && drawing_path(command->graph))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--draw takes one input");
    bool is_new_folder = found->has_folders && !sf_output_table(command->graph, 0).names_inputs &&
                         !is_stream(output) && !looks_like_a_file(output);
    found->in_folders =
        command->output ? is_folder(output) || is_new_folder : command->suffix != NULL;
    found->gathers = several && !found->in_folders;
    if (found->gathers && !is_table)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "several inputs need a folder as the output, as in -o out/");
    return SFUMO_OK;
}

static sfumo_status name_outputs(const command *command, targets *found) {
    const char *output = command->output ? command->output : "-";
    SF_TRY(choose_layout(command, output, found));
    for (target *target = found->list; target < found->list + found->count; target++) {
        target->path = output;
        SF_TRY(found->in_folders ? name_after_input(command, found, target) : SFUMO_OK);
    }
    return found->in_folders ? settle_clashes(command, found) : SFUMO_OK;
}

/* Each option that changes an output's bytes belongs here. */
static uint64_t recipe_of(const command *command) {
    const sf_file_options *files = &command->files;
    const double *background = files->encoding.background;
    int options[] = {files->encoding.quality,
                     files->encoding.compression,
                     files->page,
                     (int)files->privacy,
                     files->lenient,
                     command->raw[0],
                     command->raw[1],
                     (int)command->matrix,
                     (int)command->range,
                     (int)files->batch};
    uint64_t recipe = sf_hash(sf_graph_digest(command->graph), options, sizeof options);
    recipe = hash_video_options(recipe, &command->video);
    recipe = sf_hash(recipe, background, background ? sizeof command->background_colour : 0);
    return sf_hash(recipe, &command->device_options.precision, sizeof(sfumo_precision));
}

/* Each further input is part of the recipe, unless its state cannot be known. */
static sf_stamp stamp_for(const command *command, const target *target, uint64_t recipe) {
    bool is_known = true;
    for (int i = 0; i < command->with.count; i++) {
        const sf_given_input *given = &target->with[i];
        const char *text = command->with.list[i].path;
        recipe = given->path ? sf_stamp_for(given->path, recipe).work
                             : sf_hash(recipe, text, strlen(text) + 1);
        is_known = is_known && recipe;
    }
    sf_stamp stamp = sf_stamp_for(target->input, recipe);
    stamp.work = is_known ? stamp.work : 0;
    return stamp;
}

/* A table of infer, or of several inputs, also holds each input's path. */
static void take_stamps(const command *command, targets *found) {
    uint64_t recipe = recipe_of(command), all = recipe;
    bool holds_paths = found->gathers || sf_output_table(command->graph, 0).names_inputs,
         is_known = true;
    for (target *target = found->list; target < found->list + found->count; target++) {
        size_t length = holds_paths ? strlen(target->input) : 0;
        target->stamp = stamp_for(command, target, sf_hash(recipe, target->input, length));
        all = sf_hash(all, &target->stamp, sizeof target->stamp);
        is_known = is_known && target->stamp.work;
    }
    for (int i = 0; found->gathers && i < found->count; i++)
        found->list[i].stamp = (sf_stamp){GATHERED, is_known ? all : 0};
    if (sf_is_same_file(found->list->input, found->list->path)) /* it stays an original */
        found->list->stamp = (sf_stamp){0};
}

static bool is_finished(const command *command, const targets *found, const target *target) {
    const char *drawing = drawing_path(command->graph);
    bool done = !drawing || sf_is_up_to_date(drawing, &target->stamp);
    for (int i = 0; i < found->output_count && done; i++)
        done = sf_job_is_done(&(sf_job){.output = output_of(target, i),
                                        .is_named_for_user = is_in_folder(found, target, i),
                                        .options = command->files,
                                        .stamp = target->stamp});
    return done;
}

static void drop_finished(const command *command, targets *found) {
    const char *unstamped = NULL;
    int kept = 0;
    bool may_drop = true; /* a table of all the inputs needs each of them */
    for (int i = 0; found->gathers && i < found->count; i++)
        may_drop = may_drop && is_finished(command, found, &found->list[i]);
    for (target *each = found->list; each < found->list + found->count; each++) {
        const target target = *each;
        if (may_drop && is_finished(command, found, &target))
            continue;
        if (!unstamped && sf_cannot_be_stamped(target.path))
            unstamped = target.path;
        *each = found->list[kept];
        found->list[kept++] = target;
    }
    found->finished = found->count - kept;
    found->count = kept;
    if (unstamped)
        warn(command,
             "%s and the outputs beside it are made again: their file system has no extended "
             "attributes, which would say what they were made from",
             unstamped);
}

sfumo_status find_targets(const command *command, targets *found) {
    SF_TRY(list_inputs(command, found));
    SF_TRY(name_outputs(command, found));
    if (!found->count)
        return found->exit_status
                   ? SFUMO_OK
                   : SF_FAIL(SFUMO_BAD_DATA, "%s holds no pictures%s", *command->inputs,
                             command->recursive ? "" : "; --recursive looks in its folders");
    SF_TRY(name_further_files(command, found));
    SF_TRY(check_request(command, found));
    take_stamps(command, found);
    SF_TRY(protect_files(command, found));
    if (command->resume)
        drop_finished(command, found);
    SF_TRY(check_outputs(found));
    tell_of_skipped(command, found);
    for (const target *target = found->list; target < found->list + found->count; target++)
        if (target->renamed)
            warn(command, "%s is written to %s, as another input has the same stem", target->input,
                 target->path);
    return SFUMO_OK;
}
