/* What the system does with text: locales, encodings and patterns. */
#pragma once

#include "base/base.h"

struct sf_bytes;

/* Puts this thread in the C locale, and returns the one to restore. */
void *sf_enter_c_locale(void);
void sf_restore_locale(void *callers);

/* Replaces text in "UTF-16" or "WINDOWS-1252" with UTF-8. */
sfumo_status sf_decode_text(const char *encoding, struct sf_bytes *text);

/* The pattern is a shell's, with `*`, `?` and `[0-9]`. */
bool sf_matches_pattern(const char *text, const char *pattern);
