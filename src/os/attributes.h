/* Extended attributes, and the rest of what a file has beside its content. */
#pragma once

#include "os/file.h"

/* Whether the file has an attribute of that name and size, which is then in `value`. */
bool sf_get_attribute(const char *path, const char *name, void *value, size_t size);

/* Does what it can, and reports nothing. */
void sf_set_attribute(FILE *stream, const char *name, const void *value, size_t size);

/* Whether the file is on a file system that has no place for such an attribute. */
bool sf_cannot_hold_attribute(const char *path, const char *name);

/* Gives an open file the owner, group, mode and extended attributes of the one at `old`. */
sfumo_status sf_inherit_attributes(const char *old, FILE *stream);
