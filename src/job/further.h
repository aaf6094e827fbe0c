/* A graph's inputs after the first: files whose pages go with the first input's, or values. */
#pragma once

#include "io/reader.h"
#include "ir/graph.h"

/* A file, or without a path a tensor in host memory. */
typedef struct sf_given_input {
    const char *path;
    sfumo_tensor values;
} sf_given_input;

/* Start from {0}. Messages name the file at fault. */
typedef struct sf_further_inputs {
    const sf_given_input *given;
    int count;
    struct sf_further_file {
        FILE *stream;
        sf_reader reader;
    } * files;
} sf_further_inputs;

/* Each file must have one page, or `page_count`. Close them after a failure too. */
sfumo_status sf_open_further(sf_further_inputs *further, const sfumo_graph *graph,
                             const sf_given_input *given, const sf_reading *reading,
                             int page_count);
void sf_close_further(sf_further_inputs *further);

/* Reads what goes with the first input's page, and fills in `inputs` from index 1 and their
 * meanings. */
sfumo_status sf_read_further(sf_further_inputs *further, const sf_image *first, int page,
                             sfumo_tensor *inputs, sf_usage *usage);

/* The meaning of a page, with what its pixels show if they have been read. */
sf_meaning sf_meaning_of(const sf_image *page);
