/* Models that are found by name: in the folders of $SFUMO_MODELS, and then in the user's own. */
#pragma once

#include "os/path.h"

/* The list ends with NULL. The folders need not exist. */
sfumo_status sf_list_model_folders(sf_heap *heap, const char ***folders);

/* Turns a --model that names no file, and has no folder in it, into the path of an installed model
 * or folder of models. The name may lack its extension. Failing that, the name of a built-in model
 * sets `*is_builtin`, unless that is NULL. */
sfumo_status sf_find_model(const char **name, sf_heap *heap, bool *is_builtin);
