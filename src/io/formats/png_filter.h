#pragma once

#include "base/tensor.h"

/* Writes packed rows of a picture as PNG has them before deflating, each after its filter's number.
 * `before` is the row above them, or NULL. `out` needs 16 bytes to spare. Fails only without
 * memory. */
bool sf_filter_png_rows(const sfumo_tensor *picture, const uint8_t *before, const uint8_t *from,
                        int64_t count, bool filters, uint8_t *out);
