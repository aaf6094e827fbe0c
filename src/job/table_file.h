/* The tables of any number of pictures, written as one CSV file or one array. */
#pragma once

#include "base/text.h"
#include "io/format.h"
#include "ir/graph.h"

/* The table of one picture, or the stack of those of a batch. */
typedef struct sf_table_part {
    const char *name;    /* of its file and page */
    int64_t frame;       /* from 1, or 0 for a still picture */
    sfumo_tensor values; /* packed */
} sf_table_part;

/* Start it with the first three fields, and end with sf_free_table_file(). */
typedef struct sf_table_file {
    sf_table form;
    bool as_array;
    bool names_rows; /* even if they are all of one picture or video */
    sf_table_part *parts;
    int count;
    sf_heap heap;
} sf_table_file;

/* Copies the parts. If they do not go with those before, it adds none of them. */
sfumo_status sf_add_table_parts(sf_table_file *file, const sf_table_part *parts, int count);

/* It must have a part. The caller checks the stream for errors. */
sfumo_status sf_write_table_file(FILE *stream, const sf_table_file *file);

/* Writes those that have parts to their paths. If one fails, those before it are removed. */
sfumo_status sf_save_table_files(const sf_table_file *files, const char *const *paths, int count);

static inline void sf_free_table_file(sf_table_file *file) {
    sf_heap_free(&file->heap);
    file->count = 0;
}

/* A model's result without a batch axis is one row. */
static inline int64_t sf_rows_of_values(const sfumo_tensor *values) {
    return values->rank > 1 ? values->shape[0] : 1;
}

/* ---- csv.c ---- */

/* Only tables have this format, and only a job writes it. */
extern const sf_format_info sf_csv_format;

typedef struct sf_csv {
    const sf_table *form;
    bool names_rows, numbers_frames;
    int64_t columns; /* of values. A part with fewer leaves the last cells empty */
} sf_csv;

/* Makes room in the layout for a part. */
void sf_widen_csv(sf_csv *csv, const sf_table_part *part);

/* The caller checks the stream for errors. */
sfumo_status sf_write_csv_header(FILE *stream, const sf_csv *csv);
sfumo_status sf_write_csv_rows(FILE *stream, const sf_csv *csv, const sf_table_part *part);
