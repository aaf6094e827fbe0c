/* What the project uses of POSIX's C library, and Windows' lacks. The build puts this header before
 * every source file. */
#pragma once

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#undef PATH_MAX /* it is 260, a limit that src/os/windows gets past */
#define PATH_MAX 4096

#define memmem sf_memmem
#define setenv sf_setenv
#define strcasestr sf_strcasestr
#define strndup sf_strndup
#define strsep sf_strsep

void *memmem(const void *bytes, size_t size, const void *wanted, size_t wanted_size);
int setenv(const char *name, const char *value, int replaces);
char *strcasestr(const char *text, const char *wanted);
char *strndup(const char *text, size_t most);
char *strsep(char **rest, const char *separators);
