/* The files in shaders/, as the build has compiled them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct sf_shader {
    const char *name; /* without the extension */
    bool is_half, has_matrices;
    const uint32_t *words;
    size_t size; /* in bytes */
} sf_shader;

/* Ends with zeros. */
extern const sf_shader sf_shaders[];
