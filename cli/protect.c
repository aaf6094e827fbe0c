/* What a job must not replace, and what it could not write, found before any work. */
#include <errno.h>

#include "targets.h"

static sfumo_status check_writable(const char *path, bool makes_folders) {
    sfumo_status status = sf_check_output(path, makes_folders);
    return status ? SF_BLAME(status, "%s", path) : SFUMO_OK;
}

sfumo_status check_distinct(const char *file, const char *other) {
    return other && sf_is_same_file(file, other)
               ? SF_FAIL(SFUMO_BAD_ARGUMENT, "%s is named twice, and would be overwritten", other)
               : SFUMO_OK;
}

/* Whether the run will have made the file's folder by the time that it writes its trace or page. */
static bool is_beside_outputs(const targets *found, const char *file) {
    size_t folder = (size_t)(sf_base_name(file) - file);
    return found->in_folders && !strncmp(file, found->list->path, folder);
}

static sfumo_status check_side_files(const command *command, const targets *found,
                                     const sf_guard *guard) {
    const char *files[] = {command->diff, command->trace, command->compare,
                           drawing_path(command->graph)};
    for (int i = 0; i < SF_COUNT(files); i++) {
        if (!files[i])
            continue;
        for (int j = 0; j < i; j++)
            SF_TRY(check_distinct(files[i], files[j]));
        for (int j = 0; j < command->input_count; j++)
            SF_TRY(check_distinct(files[i], command->inputs[j]));
        for (int j = 0; j < found->count; j++)
            for (int k = 0; k < found->output_count; k++)
                SF_TRY(check_distinct(files[i], output_of(&found->list[j], k)));
        SF_TRY(check_distinct(files[i], command->output));
        SF_TRY(sf_spare_files(guard, files[i]));
        const bool comes_last = files[i] == command->trace || files[i] == command->compare;
        SF_TRY(check_writable(files[i], comes_last && is_beside_outputs(found, files[i])));
    }
    return SFUMO_OK;
}

/* A name such as a_[x2.00].png is itself the mark of a result. */
static bool may_hit_originals(const command *command, const targets *found) {
    return found->in_folders && !(command->suffix && *command->suffix);
}

static sfumo_status guard_further_inputs(const command *command, targets *found) {
    for (int i = 0; i < SF_MAX(found->count, 1); i++)
        for (int j = 0; j < command->with.count; j++) {
            const char *path = (found->count ? found->list[i].with : command->given)[j].path;
            SF_TRY(path ? sf_guard_input(&found->guard, path) : SFUMO_OK);
        }
    return SFUMO_OK;
}

static sfumo_status check_further_outputs(const targets *found) {
    for (const target *target = found->list; target < found->list + found->count; target++)
        for (int i = 0; i + 1 < found->output_count; i++) {
            const sf_job_output *output = &target->also[i];
            SF_TRY(sf_spare_files(&found->guard, output->path));
            if (output->is_named_for_user)
                SF_TRY(sf_spare_originals(&found->guard, output->path, &target->stamp));
        }
    return SFUMO_OK;
}

sfumo_status protect_files(const command *command, targets *found) {
    sf_guard *guard = &found->guard;
    SF_TRY(sf_guard_dependencies(guard, &command->graph->dependencies));
    if (command->device_options.binary)
        SF_TRY(sf_guard_file(guard, command->device_options.binary));
    SF_TRY(guard_further_inputs(command, found));
    bool may_be_in_place = found->count == 1 && !found->in_folders && !found->gathers;
    if (may_be_in_place) /* so it is checked before the input is guarded */
        SF_TRY(sf_spare_files(guard, found->list->path));
    for (int i = 0; i < found->count; i++)
        SF_TRY(sf_guard_input(guard, found->list[i].input));
    for (int i = 0; !found->count && i < command->input_count; i++)
        SF_TRY(sf_guard_input(guard, command->inputs[i]));
    for (int i = 0; !may_be_in_place && i < found->count; i++) {
        SF_TRY(sf_spare_files(guard, found->list[i].path));
        if (may_hit_originals(command, found))
            SF_TRY(sf_spare_originals(guard, found->list[i].path, &found->list[i].stamp));
    }
    SF_TRY(check_further_outputs(found));
    return check_side_files(command, found, guard);
}

sfumo_status protect_from_page(const command *command, const targets *found, const target *target,
                               const char *path, bool is_named_for_user) {
    for (int i = 0; i < found->count + found->finished; i++)
        for (int j = 0; j < found->output_count; j++)
            if (!sf_compare_paths(output_of(&found->list[i], j), path))
                return SF_FAIL(SFUMO_BAD_ARGUMENT,
                               "%s and a page of %s would both be written to %s",
                               found->list[i].input, target->input, path);
    SF_TRY(check_distinct(path, command->trace));
    SF_TRY(sf_spare_files(&found->guard, path));
    if (is_named_for_user && !(command->suffix && *command->suffix))
        SF_TRY(sf_spare_originals(&found->guard, path, &target->stamp));
    return sf_stat(path).kind ? check_writable(path, false) : SFUMO_OK;
}

/* One new file in a folder can be written if another can, and if its name is not too long. */
static bool is_like(const char *path, const char *new_file) {
    const char *name = sf_base_name(path), *other = sf_base_name(new_file);
    return name - path == other - new_file && !strncmp(path, new_file, (size_t)(name - path)) &&
           strlen(name) <= strlen(other);
}

sfumo_status check_outputs(const targets *found) {
    for (int output = 0; output < found->output_count; output++) {
        const char *new_file = NULL;
        for (int i = 0; i < found->count; i++) {
            const target *target = &found->list[i];
            const char *path = output_of(target, output);
            if (i && !strcmp(path, output_of(target - 1, output)))
                continue;
            bool is_new = !sf_stat(path).kind && errno == ENOENT;
            if (is_new && new_file && is_like(path, new_file))
                continue;
            SF_TRY(check_writable(path, is_in_folder(found, target, output)));
            new_file = is_new ? path : new_file;
        }
    }
    return SFUMO_OK;
}

sfumo_status make_folders(const targets *found, const target *target) {
    for (int i = 0; i < found->output_count; i++) {
        const char *path = output_of(target, i);
        char folder[PATH_MAX];
        sf_format(folder, sizeof folder, "%.*s", (int)(sf_base_name(path) - path), path);
        sfumo_status status = is_in_folder(found, target, i) ? sf_make_folders(folder) : SFUMO_OK;
        if (status)
            return SF_BLAME(status, "%s", folder);
    }
    return SFUMO_OK;
}
