/* A graph run on one file: each page is read, computed and written. The command and Python share
 * this. Messages name the file at fault. */
#pragma once

#include "base/stamp.h"
#include "io/writer.h"
#include "job/further.h"
#include "job/spare.h"
#include "job/table_file.h"
#include "plan/plan.h"

/* Zero gives the defaults. */
typedef struct sf_file_options {
    int page;           /* the only one to do, from 1 */
    sf_privacy privacy; /* the default keeps everything of a file that is written in place */
    bool lenient;
    sf_encoding encoding;
    sfumo_batch batch;
} sf_file_options;

/* All optional. */
typedef struct sf_job_hooks {
    void (*warn)(void *user, const char *text);
    void (*planned)(void *user, const sfumo_plan *plan, double start);
    void (*timed)(void *user, const char *work, const char *format, double start, double bytes);

    /* Comes before the memory for a page and for its encoders is taken, and may wait for it. */
    void (*reserve)(void *user, int64_t bytes, int64_t encoder_bytes);

    /* May refuse a name that a page's number has made. */
    sfumo_status (*check_name)(void *user, int output, const char *path);

    /* Sees each page's result that is a table, while the job still has its inputs. */
    sfumo_status (*see_table)(void *user, int output, const sfumo_tensor *table);

    /* For a job without a device, which may read its first page meanwhile. */
    sfumo_status (*open_device)(void *user, sfumo_device **device);

    /* Comes before a file is opened for writing, so a job that is refused leaves no folder. */
    sfumo_status (*make_folders)(void *user);
} sf_job_hooks;

/* A further output. The fields are as the job's, but a NULL format is the one that the path names.
 */
typedef struct sf_job_output {
    const char *path;
    const sf_format_info *format;
    bool is_named_for_user;
} sf_job_output;

typedef struct sf_job {
    sfumo_graph *graph;
    sfumo_device *device;
    const char *input, *output;
    const sf_format_info *format; /* of the output; NULL for the input's */

    /* The output is named after the input, so pages that it cannot hold get numbers. Otherwise the
     * user chose the name, and a %d in it asks for them. */
    bool is_named_for_user;

    /* Optional, for a job with one output. That then goes into this stream, which stays open, and
     * the two paths are only for messages. The caller sets `in_place`. */
    FILE *sink;

    /* For the graph's further inputs and outputs, in its order. */
    const sf_given_input *with;
    const sf_job_output *also;

    /* Optional, and one for each output. The job's tables are added to these, and not written. */
    sf_table_file *tables;

    sf_file_options options;
    sf_stamp stamp;
    sfumo_run_options run;
    bool shares_memory; /* with other jobs, so it reads no page before it has reserved for it */
    const sf_job_hooks *hooks;
    void *user;

    sfumo_plan *plan; /* the caller's to free, or to hand to the next job of the same graph */
    sf_spare *spare;  /* optional; for a job among many, and the caller's likewise */
    sf_reader reader;
    sfumo_tensor inputs[SF_MAX_PORTS]; /* of the current page, while the job runs */
    bool in_place;
} sf_job;

/* Opens the reader, which the caller closes, after a failure too. */
sfumo_status sf_open_job(sf_job *job, FILE *input);
sfumo_status sf_run_job(sf_job *job);

/* Opens the input, runs the job, and closes both. */
sfumo_status sf_run_whole_job(sf_job *job);

/* How many pages an open job does. */
static inline int sf_job_pages(const sf_job *job) {
    return job->options.page ? 1 : job->reader.sequence.page_count;
}

/* Of one of a graph's outputs, by its index. */
static inline sf_table sf_output_table(const sfumo_graph *graph, int output) {
    return sf_table_of(graph, output ? graph->further[output - 1].ref : graph->latest);
}

static inline bool sf_gives_table(const sfumo_graph *graph, int output) {
    return sf_output_table(graph, output).kind;
}

/* The format that a name gives one of a graph's outputs. A table without an extension, such as
 * /dev/stdout, is CSV. */
sfumo_status sf_format_for_output(const sfumo_graph *graph, int output, const char *path,
                                  const sf_format_info **format);

/* ---- page_names.c ---- */

/* Whether a name that the user chose has %d, or one such as %03d, for a page's number. */
bool sf_has_page_number(const char *path);

/* Puts the number there; or, if there are `digits`, before the extension of any name. */
sf_path sf_name_page(const char *path, int digits, int number);

/* Whether the files of the job's first output, numbered or not, all have its stamp. It need not be
 * open. */
bool sf_job_is_done(const sf_job *job);
