/* Loading a runtime's functions with dlopen, so that none is needed to build or to start. */
#pragma once

#include "base/base.h"

/* For a list of X(result, name, parameters): a struct of pointers, and the names to fill it. */
#define SF_FUNCTION_POINTER(result, name, parameters) result(*name) parameters; /* NOLINT */
#define SF_FUNCTION_NAME(result, name, parameters) #name,

/* Opens the first of `files` that has all of `names`, and puts their addresses in `functions`.
 * Both lists end with NULL. The library stays loaded. */
bool sf_load_library(const char *const *files, const char *const *names, void *functions);

/* Fails with the line of a compiler's log that best says what went wrong. */
sfumo_status sf_fail_with_log(const char *log);
