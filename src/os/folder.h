/* Folders for work in progress. */
#pragma once

#include "os/file.h"

/* Creates a folder that only this user may enter. One that exists will do, but no link. */
sfumo_status sf_make_private_folder(const char *path);

/* Moves a finished file out of such a folder, to a path that is free. Others then have the access
 * that they would to a file made there. Where it cannot, the caller must copy the file. */
bool sf_move_out(const char *from, const char *to);

/* Does nothing unless the folder is empty. */
void sf_remove_folder(const char *path);
