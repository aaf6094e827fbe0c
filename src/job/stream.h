/* Streaming a page from file to file in bands of rows, so that memory follows the width. While one
 * band is computed, the next is read and the one before is written. */
#pragma once

#include "io/reader.h"
#include "io/writer.h"
#include "plan/plan.h"

typedef struct sf_bands {
    int64_t rows;      /* of the result in each band; 0 if the page is not streamed */
    int64_t held_rows; /* the most of the input that one band holds */
    int64_t bytes;     /* of all the buffers */
    sfumo_rect first;
} sf_bands;

/* Leaves `bands` zero where the page is small, or where the graph, the orientation or the formats
 * need all of it at once. */
sfumo_status sf_choose_bands(sfumo_graph *graph, const sf_reader *reader, const sf_usage *usage,
                             const sf_format_info *format, sf_bands *bands);

/* The region of the result that starts at a row. */
static inline sfumo_rect sf_band_at(const sf_program *whole, int64_t rows, int64_t y) {
    const int64_t *shape = whole->output->tensor.shape;
    return (sfumo_rect){0, y, shape[1], SF_MIN(rows, shape[0] - y)};
}

typedef struct sf_stream {
    sf_bands bands;
    sfumo_device *device;
    sfumo_plan *first; /* the plan of the first band, after which the others are made */
    sf_reader *reader;
    sf_writer *writer; /* with its page started */
    sfumo_run_options options;
    bool writer_failed;
} sf_stream;

sfumo_status sf_run_stream(sf_stream *stream);
