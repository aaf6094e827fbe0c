#include "models/installed.h"

#include <stdlib.h>
#include <string.h>

#include "base/dependencies.h"
#include "base/text.h"
#include "models/model.h"

sfumo_status sf_list_model_folders(sf_heap *heap, const char ***folders) {
    const char *named = sf_get_variable("SFUMO_MODELS", heap);
    char data[PATH_MAX];
    sf_text list = {0};
    sf_append(&list, "%s%c", named ? named : "", SF_PATH_LIST_SEPARATOR);
    char *text = list.failed ? NULL : sf_heap_copy(heap, list.data, list.length + 1);
    free(list.data);
    char *own = sf_heap_new(heap, PATH_MAX, 1);
    const char **next = *folders = sf_heap_new(heap, list.length + 2, sizeof **folders);
    if (!text || !own || !next)
        return SF_OUT_OF_MEMORY();
    for (char *end; (end = strchr(text, SF_PATH_LIST_SEPARATOR)); text = end + 1) {
        *end = 0;
        if (*text)
            *next++ = text;
    }
    if (sf_find_data_folder(data) && sf_format(own, PATH_MAX, "%s/models", data) < PATH_MAX)
        *next = own;
    return SFUMO_OK;
}

/* Leaves `found` NULL if the folder has none. A file that appears later could change the choice, so
 * each one that is tried is a dependency. */
static sfumo_status find_in(const char *folder, const char *name, sf_heap *heap,
                            const char **found) {
    const char *extension = "";
    for (int i = 0; extension; extension = sf_model_extension(i++)) {
        char path[PATH_MAX];
        if (sf_format(path, sizeof path, "%s/%s%s", folder, name, extension) >= PATH_MAX)
            continue;
        SF_TRY(sf_note_dependency(path));
        if (sf_stat(path).kind)
            return (*found = sf_heap_copy(heap, path, strlen(path) + 1)) ? SFUMO_OK
                                                                         : SF_OUT_OF_MEMORY();
    }
    return SFUMO_OK;
}

/* A folder called "best" is more likely to hold the results of that model. */
static sfumo_status hides_builtin(const char *name, sf_heap *heap, bool *hides) {
    const char **names;
    if (sf_stat(name).kind != SF_FOLDER)
        return SFUMO_OK;
    SF_TRY(sf_list_folder(name, heap, &names));
    for (*hides = false; *names; names++) {
        const char *end = strstr(*names, "_model.");
        for (int i = 0; end && sf_model_extension(i); i++)
            *hides |= !strcmp(end + strlen("_model"), sf_model_extension(i));
    }
    return SFUMO_OK;
}

sfumo_status sf_find_model(const char **name, sf_heap *heap, bool *is_builtin) {
    const bool may_be_builtin = is_builtin && sf_builtin_file(*name).data;
    bool is_path = !**name || sf_base_name(*name) != *name || sf_stat_link(*name).kind;
    SF_TRY(may_be_builtin ? hides_builtin(*name, heap, &is_path) : SFUMO_OK);
    if (is_path)
        return SFUMO_OK;
    const char **folders, *found = NULL;
    SF_TRY(sf_note_dependency(*name));
    SF_TRY(sf_list_model_folders(heap, &folders));
    for (; *folders && !found; folders++)
        SF_TRY(find_in(*folders, *name, heap, &found));
    if (!found && may_be_builtin) {
        *is_builtin = true;
        return SFUMO_OK;
    }
    if (!found)
        return SF_FAIL(SFUMO_IO_ERROR,
                       "%s: cannot read: No such file or directory, and no model of that name is "
                       "installed (see 'sfumo models')%s",
                       *name, is_builtin ? "; fast and best are built in" : "");
    *name = found;
    return SFUMO_OK;
}
