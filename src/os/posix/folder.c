#include "os/folder.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

sfumo_status sf_make_private_folder(const char *path) {
    if (!mkdir(path, S_IRWXU))
        return SFUMO_OK;
    const int error = errno;
    return error == EEXIST && sf_stat_link(path).kind == SF_FOLDER
               ? SFUMO_OK
               : sf_fail_system("make a folder", error);
}

bool sf_move_out(const char *from, const char *to) {
    return !rename(from, to);
}

void sf_remove_folder(const char *path) {
    rmdir(path);
}
