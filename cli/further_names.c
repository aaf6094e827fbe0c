/* The files of --with and --also that belong to each input of a run. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "targets.h"

#define REFUSE(...) SF_FAIL(SFUMO_BAD_ARGUMENT, __VA_ARGS__)

static sfumo_status name_input(const command *command, targets *found, target *target, int index) {
    sf_given_input *given = &target->with[index];
    *given = command->given[index];
    if (!given->path)
        return SFUMO_OK;
    if (is_folder(given->path)) {
        sf_path partner;
        SF_TRY(find_partner(given->path, target->relative, &partner));
        return make_path(found, &given->path, "%s", partner.text);
    }
    bool is_shared = found->count > 1 || !strcmp(given->path, target->input);
    for (int i = 0; i < index; i++)
        is_shared |= target->with[i].path && !strcmp(given->path, target->with[i].path);
    if (is_stream(given->path))
        return is_shared
                   ? REFUSE("%s can be read only once: give a file", sf_input_name(given->path))
                   : SFUMO_OK;
    if (!sf_stat(given->path).kind)
        return SF_FAIL(SFUMO_IO_ERROR, "%s: cannot read: %s", given->path, strerror(errno));
    return SFUMO_OK;
}

/* A model may call its output "/head/Conv:0". */
typedef struct tag {
    char text[80];
} tag;
static tag tag_for(const command *command, int index) {
    tag made = {"."};
    const char *name = command->also.list[index].name;
    size_t length = SF_MIN(strlen(name), sizeof made.text - 8);
    bool is_changed = name[length];
    for (size_t i = 0; i < length; i++) {
        bool is_plain = isalnum((unsigned char)name[i]) || name[i] == '_' || name[i] == '-';
        made.text[i + 1] = (char)(is_plain ? name[i] : '_');
        is_changed |= !is_plain;
    }
    if (is_changed)
        sf_format(made.text + length + 1, 7, "-%d", index + 2);
    return made;
}

static sf_path without_slash(const char *folder) {
    sf_path path;
    size_t length = strlen(folder);
    while (length && sf_is_separator(folder[length - 1]))
        length--;
    sf_format(path.text, sizeof path.text, "%.*s", (int)length, folder);
    return path;
}

static bool shares_folder(const command *command, const targets *found, int index) {
    sf_path folder = without_slash(command->also.list[index].path);
    bool shares =
        found->in_folders && sf_is_same_file(folder.text, without_slash(command->output).text);
    for (int i = 0; i < command->also.count; i++)
        shares |= i != index &&
                  sf_is_same_file(folder.text, without_slash(command->also.list[i].path).text);
    return shares;
}

/* In a folder it is named as the first output is, and tagged if that folder has other outputs. */
static sfumo_status name_in_folder(const command *command, targets *found, target *target,
                                   int index) {
    bool is_table = sf_gives_table(command->graph, index + 1);
    if (is_table && found->gathers)
        return REFUSE("the first output is one table for all inputs, so give a file here too");
    const char *name = target->relative, *extension = extension_of(target->path);
    if (found->in_folders) {
        name = target->path + strlen(command->output);
        name += sf_is_separator(*name);
    }
    if (is_table != yields_table(command->graph) || !*extension)
        extension = sf_output_table(command->graph, index + 1).kind == SF_TABLE_OF_ROWS ? ".csv"
                    : is_table || command->files.batch                                  ? ".npy"
                                                                                        : ".png";
    target->also[index].is_named_for_user = true;
    return make_path(
        found, &target->also[index].path, "%s/%.*s%s%s",
        without_slash(command->also.list[index].path).text, (int)(extension_of(name) - name), name,
        shares_folder(command, found, index) ? tag_for(command, index).text : "", extension);
}

static sfumo_status name_output(const command *command, targets *found, target *target, int index) {
    const char *path = command->also.list[index].path, *extension = extension_of(target->path);
    sf_job_output *output = &target->also[index];
    if (!path) {
        output->is_named_for_user = true;
        return make_path(found, &output->path, "%.*s%s%s", (int)(extension - target->path),
                         target->path, tag_for(command, index).text,
                         *extension ? extension : ".csv");
    }
    if (is_folder(path))
        return name_in_folder(command, found, target, index);
    bool is_table = sf_gives_table(command->graph, index + 1);
    if ((found->count > 1 || found->has_folders) && !(is_table && found->gathers))
        return REFUSE("several inputs need a folder, as in --also %s=more/",
                      command->also.list[index].name);
    output->path = path;
    return sf_format_for_output(command->graph, index + 1, path, &output->format);
}

static int by_text(const void *a, const void *b) {
    return sf_compare_paths(*(const char *const *)a, *(const char *const *)b);
}

static sfumo_status check_clashes(const command *command, targets *found) {
    size_t each = (size_t)command->also.count + 1, count = 0;
    const char **paths = sf_heap_new(&found->heap, each * (size_t)found->count, sizeof *paths);
    if (!paths)
        return SF_OUT_OF_MEMORY();
    for (const target *target = found->list; target < found->list + found->count; target++)
        for (int i = 0; i <= command->also.count; i++) {
            for (int j = 0; j < i && target == found->list; j++)
                SF_TRY(check_distinct(output_of(target, i), output_of(target, j)));
            if (target == found->list || !found->gathers || !sf_gives_table(command->graph, i))
                paths[count++] = output_of(target, i);
        }
    qsort(paths, count, sizeof *paths, by_text);
    for (size_t i = 1; i < count; i++)
        if (!sf_compare_paths(paths[i - 1], paths[i]))
            return REFUSE("two results would be written to %s", paths[i]);
    return SFUMO_OK;
}

sfumo_status name_further_files(const command *command, targets *found) {
    found->output_count = command->also.count + 1;
    if (!command->with.count && !command->also.count)
        return SFUMO_OK;
    for (target *target = found->list; target < found->list + found->count; target++) {
        target->with =
            sf_heap_new(&found->heap, (size_t)command->with.count + 1, sizeof *target->with);
        target->also = sf_heap_new(&found->heap, (size_t)found->output_count, sizeof *target->also);
        if (!target->with || !target->also)
            return SF_OUT_OF_MEMORY();
        sfumo_status status;
        for (int i = 0; i < command->with.count; i++)
            if ((status = name_input(command, found, target, i)))
                return SF_BLAME(status, "--with %s", command->with.list[i].name);
        for (int i = 0; i < command->also.count; i++)
            if ((status = name_output(command, found, target, i)))
                return SF_BLAME(status, "--also %s", command->also.list[i].name);
    }
    return command->also.count ? check_clashes(command, found) : SFUMO_OK;
}
