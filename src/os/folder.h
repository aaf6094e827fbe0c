/* Folders for work in progress. */
#pragma once

#include "os/file.h"

/* Creates a folder that only this user may enter. One that exists will do, but no link. */
sfumo_status sf_make_private_folder(const char *path);

/* Does nothing unless the folder is empty. */
void sf_remove_folder(const char *path);
