/* Writing a file of any format: open it, start each page, and write its rows. Messages name no
 * file. */
#pragma once

#include "io/fit.h"

struct sf_writer {
    const sf_format_info *format;
    FILE *stream;
    sf_sequence sequence;
    sf_encoding encoding;
    int page;    /* from 0 */
    int64_t row; /* the next to be written */
    sf_fitting fitting;
    sfumo_tensor first; /* the first page's type and shape in the file */
    double seconds;     /* for which the pages before this one show */
    void *state;        /* the encoder's */
};

/* The page as the encoder gets it. */
static inline const sf_image *sf_page_of(const sf_writer *writer) {
    return &writer->fitting.page;
}

/* The format must hold the sequence. Close the writer after a failure too. */
sfumo_status sf_writer_open(sf_writer *writer, FILE *stream, const sf_format_info *format,
                            const sf_sequence *sequence, const sf_encoding *encoding);

/* The image has passed sf_check_format() and sf_find_levels(). Its pixels need no data, and its
 * metadata must last until its last row is written. */
sfumo_status sf_start_page(sf_writer *writer, const sf_image *image);

/* The next rows of the page, with any strides. The last of them ends it. */
sfumo_status sf_write_rows(sf_writer *writer, const sfumo_tensor *rows);

/* Finishes the file unless `status` is a failure, which it returns. Write errors are left in the
 * stream. */
sfumo_status sf_writer_close(sf_writer *writer, sfumo_status status);

/* A whole file of one page, from an image that has passed sf_check_format(). */
sfumo_status sf_write_image(FILE *stream, const sf_format_info *format, const sf_image *image,
                            const sf_encoding *encoding);

/* For an encoder of animations: the page's delay, rounded so that the errors do not add up. */
uint32_t sf_count_ticks(const sf_writer *writer, uint32_t per_second, uint32_t most);

/* The same, where a frame cannot have a delay of 0. Viewers take that for a tenth of a second. */
uint32_t sf_count_shown_ticks(const sf_writer *writer, uint32_t per_second);

/* The frames of an animation are timed in these, where the format has the choice. */
uint32_t sf_ticks_per_second(const sf_writer *writer);

/* For an encoder that needs the whole page: copies the rows into `page`, giving it memory first. */
sfumo_status sf_gather_rows(const sf_writer *writer, const void *rows, int64_t count,
                            sfumo_tensor *page);
