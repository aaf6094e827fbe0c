/* Filling in compare.html. */
#pragma once

#include <stdio.h>

#include "base/base.h"

typedef struct shown_picture {
    const char *name; /* any bytes */
    int64_t width, height;
    FILE *png;
} shown_picture;

typedef struct compare_page {
    shown_picture before, after;
    int page, page_count; /* of the input, from 1 */

    /* Where `before` lies, in shares of `after`: down and then across, its start and its length. */
    double box[2][2];
} compare_page;

/* Write errors are left in the stream. */
sfumo_status write_compare_page(FILE *stream, const compare_page *page);
