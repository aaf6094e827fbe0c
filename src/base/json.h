/* The way into cJSON's parser, from any thread and in any locale. */
#pragma once

#include <cJSON.h>

#include "base/base.h"

/* Parses `size` bytes that are JSON and nothing else, and that a zero byte follows. Release `root`
 * with cJSON_Delete(). */
sfumo_status sf_parse_json(const char *text, size_t size, cJSON **root);
