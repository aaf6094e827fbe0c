/* Where one output of a job goes: into one file, or into one for each page. */
#pragma once

#include "job/job.h"

typedef struct sf_destination {
    const sf_job *job;
    int index; /* among the graph's outputs */
    sf_job_output named;
    sf_table_file *table, own; /* takes the pages instead of the writer; or NULL */
    bool splits;
    int digits; /* for sf_name_page() */
    int files_done;
    sf_path path;     /* of the current page */
    sf_output output; /* open while it has a stream */
    sf_writer writer;
    double white; /* the highest that a page's floats have shown */
    sf_loss loss;
    bool leaves_map; /* the input has a place on it, and the result none */
    sf_image result; /* the current page. It borrows the input's metadata */
} sf_destination;

/* Refuses a name or a format that cannot take the job's pages. `to` starts zeroed. */
sfumo_status sf_choose_destination(const sf_job *job, int index, sf_destination *to);

/* Describes the planned page in `result`, and refuses one that the format cannot hold. */
sfumo_status sf_prepare_page(sf_destination *to);

/* Whether the output loses something that is worth a warning, which `text` then holds. */
bool sf_describe_loss(const sf_destination *to, char *text, size_t size);

/* Once the page has been read, refuses to replace the input if something of it would be lost. */
sfumo_status sf_check_in_place(const sf_destination *to);

/* Opens the file if need be and starts `result` in it, whose rows then go to the writer. */
sfumo_status sf_begin_page(sf_destination *to, bool is_last);

/* Instead of that, for a table. */
sfumo_status sf_add_table(sf_destination *to, const sfumo_tensor *values);

/* Once the rows are written: finishes the files that end with this page, and puts them in place. */
sfumo_status sf_end_pages(sf_destination *all, int count, bool is_last);

/* After a failure, removes all that was written. */
void sf_discard_destination(sf_destination *to, sfumo_status status);
