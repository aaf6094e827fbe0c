/* The pages of a TIFF as one stack, for a graph that filters along the third axis. */
#pragma once

#include "job/job.h"

typedef struct sf_page_stack {
    sf_image *pages; /* of the first input, for their metadata */
    int count;
    sfumo_tensor stacks[SF_MAX_PORTS]; /* of each input that has as many pages */
} sf_page_stack;

static inline bool sf_takes_volume(const sf_job *job) {
    return job->graph->has_depth && job->reader.format->holds == SF_HOLDS_ANY_PICTURE &&
           sf_job_pages(job) > 1;
}

/* Reads all pages, and gives the job its inputs. `volume` starts zeroed; free it after a failure
 * too. */
sfumo_status sf_read_volume(sf_job *job, sf_further_inputs *further, sf_page_stack *volume,
                            sf_usage *usage);

/* Exchanges a page with the reader's, which is the one that the outputs describe. */
void sf_swap_page(sf_page_stack *volume, int page, sf_reader *reader);

/* One page's part of a plan's result. A table ends where its filling begins. */
sfumo_tensor sf_page_of_result(const sfumo_plan *plan, const sfumo_tensor *results, int output,
                               int page);

void sf_free_volume(sf_page_stack *volume);
