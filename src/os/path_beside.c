/* The rule that keeps a model from naming files outside its folder, on every system. */
#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "os/path.h"

/* Both are real paths. Only that of a root ends in a separator. */
static bool lies_within(const char *path, const char *folder) {
    size_t shared = strlen(folder) - sf_ends_in_separator(folder);
    return !strncmp(path, folder, shared) && path[shared] == SF_SEPARATOR;
}

/* In a Hugging Face cache, each file of a snapshot is a link into one folder named "blobs". */
static bool is_fellow_blob(const char *owner, const char *folder, const char *link,
                           const char *path) {
    char blob[PATH_MAX], home[PATH_MAX], blobs[sizeof "/blobs/"];
    if (!sf_real_path(owner, blob) || !sf_real_path(sf_folder_of(link).text, home))
        return false;
    sf_format(blobs, sizeof blobs, "%cblobs%c", SF_SEPARATOR, SF_SEPARATOR);
    size_t length = (size_t)(sf_base_name(blob) - blob), ending = strlen(blobs);
    return length >= ending && !strncmp(blob + length - ending, blobs, ending) &&
           !strncmp(path, blob, length) && path + length == sf_base_name(path) &&
           (!strcmp(home, folder) || lies_within(home, folder));
}

sfumo_status sf_path_beside(const char *owner, const char *name, char path[PATH_MAX]) {
    char joined[PATH_MAX], folder[PATH_MAX];
    sf_format(joined, sizeof joined, "%.*s%s", (int)(sf_base_name(owner) - owner), owner, name);
    if (!sf_real_path(sf_folder_of(owner).text, folder) || !sf_real_path(joined, path))
        return sf_fail_system("read", errno);
    if (!lies_within(path, folder) && !is_fellow_blob(owner, folder, joined, path))
        return SF_FAIL(SFUMO_BAD_DATA, "lies outside the folder of %s", sf_base_name(owner));
    return SFUMO_OK;
}
