#include "os/attributes.h"

#include <errno.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/stamp.h"

#define ACCESS_LIST "system.posix_acl_access"

bool sf_get_attribute(const char *path, const char *name, void *value, size_t size) {
    return getxattr(path, name, value, size) == (ssize_t)size;
}

void sf_set_attribute(FILE *stream, const char *name, const void *value, size_t size) {
    fsetxattr(fileno(stream), name, value, size, 0);
}

bool sf_cannot_hold_attribute(const char *path, const char *name) {
    return getxattr(path, name, NULL, 0) < 0 && errno == ENOTSUP;
}

/* ---- Taking over from a file that is replaced. An access list is an extended attribute. ---- */

typedef struct buffers {
    char names[XATTR_LIST_MAX], wanted[XATTR_SIZE_MAX], present[XATTR_SIZE_MAX];
} buffers;

static sfumo_status cannot_keep(const char *what) {
    return SF_FAIL(SFUMO_IO_ERROR,
                   "cannot replace it and keep its %s (%s): remove it first, or give another name",
                   what, strerror(errno));
}

static bool vouches_for_content(const char *name) {
    return !strcmp(name, SF_STAMP_ATTRIBUTE) || !strcmp(name, "security.capability") ||
           !strcmp(name, "security.ima") || !strcmp(name, "security.evm");
}

/* A value that is right already is left alone: setting a security label takes a privilege. */
static bool copy_attribute(const char *old, int file, const char *name, buffers *room) {
    ssize_t size = getxattr(old, name, room->wanted, sizeof room->wanted);
    if (size < 0)
        return false;
    return (fgetxattr(file, name, room->present, sizeof room->present) == size &&
            !memcmp(room->present, room->wanted, (size_t)size)) ||
           !fsetxattr(file, name, room->wanted, (size_t)size, 0);
}

static sfumo_status copy_attributes(const char *old, int file, buffers *room) {
    ssize_t length = listxattr(old, room->names, sizeof room->names);
    if (length < 0)
        return errno == ENOTSUP ? SFUMO_OK : cannot_keep("extended attributes");
    /* The folder may have given the new file a list that the old one lacks. */
    if (fgetxattr(file, ACCESS_LIST, NULL, 0) > 0 && fremovexattr(file, ACCESS_LIST))
        return cannot_keep("access list");
    for (const char *name = room->names; name < room->names + length; name += strlen(name) + 1)
        if (!vouches_for_content(name) && !copy_attribute(old, file, name, room))
            return cannot_keep(name);
    return SFUMO_OK;
}

sfumo_status sf_inherit_attributes(const char *old, FILE *stream) {
    int file = fileno(stream);
    struct stat wanted, present;
    if (stat(old, &wanted) || fstat(file, &present))
        return cannot_keep("owner");
    if ((present.st_uid != wanted.st_uid || present.st_gid != wanted.st_gid) &&
        fchown(file, wanted.st_uid, wanted.st_gid))
        return cannot_keep("owner and group");
    buffers *room = malloc(sizeof *room);
    sfumo_status status = room ? copy_attributes(old, file, room) : SF_OUT_OF_MEMORY();
    free(room);
    SF_TRY(status);
    if (fstat(file, &present) ||
        (present.st_mode != wanted.st_mode && fchmod(file, wanted.st_mode & ALLPERMS)))
        return cannot_keep("mode");
    return SFUMO_OK;
}
