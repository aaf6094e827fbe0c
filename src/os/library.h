/* Loading a shared library on first use, so that it is not needed to build or to start. */
#pragma once

#include <stdbool.h>

/* For a list of X(result, name, parameters): a struct of pointers, and the names to fill it. */
#define SF_FUNCTION_POINTER(result, name, parameters) result(*name) parameters; /* NOLINT */
#define SF_FUNCTION_NAME(result, name, parameters) #name,

/* Opens the first of `files` that has all of `names`, and puts their addresses in `functions`.
 * Both lists end with NULL. The library stays loaded. */
bool sf_load_library(const char *const *files, const char *const *names, void *functions);

/* Quicker, as the library finds what it needs from others only when it calls them. But if one is
 * missing then, the process ends. */
bool sf_load_library_lazily(const char *const *files, const char *const *names, void *functions);
