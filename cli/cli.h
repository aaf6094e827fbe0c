/* The sfumo command. */
#pragma once

#include <stdio.h>

#include "base/text.h"
#include "fpga/fpga.h"
#include "io/y4m.h"
#include "job/job.h"
#include "verify/verify.h"

enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };

/* The words NAME=PATH of an option that may repeat. */
typedef struct pairs {
    struct pair {
        const char *name, *path; /* the path may be NULL */
    } list[SF_MAX_PORTS - 1];
    int count;
} pairs;

/* Of video files. See video.h. */
typedef struct video_options {
    const char *codec, *ffmpeg, *start, *duration; /* as typed */
    enum { FIELDS_AS_STATED, FIELDS_TOP, FIELDS_BOTTOM, FIELDS_NONE } fields;
    bool double_rate;
    double checkpoint; /* in seconds */
} video_options;

/* A parsed command line. */
typedef struct command {
    const char *device, *output, *trace, *diff, *compare;
    sfumo_device_options device_options;
    uint64_t max_pixels;
    bool explain, profile, quiet, json, full, help;
    const char *emit, *kernels; /* these and the design are compile's */
    sf_fpga_design design;

    /* Of the outputs. With a `suffix` for their stems, they go beside the inputs by default. */
    const char *format, *suffix;
    bool recursive, flattens, resume;
    sf_file_options files;
    const char *background; /* as typed */
    double background_colour[3];

    /* Of video. */
    int raw[2]; /* width and height */
    sf_matrix matrix;
    enum { RANGE_AS_STATED, RANGE_LIMITED, RANGE_FULL } range;
    video_options video;

    /* In the order of the graph's further inputs and outputs. */
    pairs with, also;
    sf_given_input given[SF_MAX_PORTS - 1]; /* what `with` stands for */
    const char *pair;                       /* the latest, as typed */
    sfumo_alpha alpha;

    sfumo_graph *graph;
    const char *pipeline; /* as typed, or the stage's name */
    char **inputs;
    int input_count;
} command;

/* Each returns the exit status. */
int run_files(const command *command);
int run_and_compare(const command *command);
int verify_files(const command *command);
int bench_files(const command *command);
int list_devices(const command *command);
int list_models(const command *command);
int compile_kernels(const command *command);

#define KERNEL_NAMES "separable,filter,separable_float,filter_float,corners,slice"

/* further.c. Inputs are declared before the stages are added, and outputs after. */
sfumo_status add_pair(pairs *all, const char *option, const char *text, sf_heap *heap);
sfumo_status declare_inputs(command *command, sf_heap *heap);
sfumo_status declare_outputs(command *command, bool writes);

/* The file in a folder that has an input's name, or else its stem. */
sfumo_status find_partner(const char *folder, const char *relative, sf_path *partner);

/* For verify and bench: the first page of each input, as a run would take them. */
typedef struct loaded_inputs {
    sf_image first, further[SF_MAX_PORTS - 1];
    sfumo_tensor tensors[SF_MAX_PORTS];
    sf_usage usage;
} loaded_inputs;

/* Free them after a failure too. */
sfumo_status load_inputs(const command *command, const char *path, loaded_inputs *loaded);
void free_inputs(loaded_inputs *loaded);

/* A video file, a Y4M stream, or with --raw one of RGB frames. */
typedef struct video_job {
    const command *command;
    sfumo_device *device;
    FILE *in;
    const char *input, *output;
    const sf_given_input *with;
    sfumo_run_options options;
    bool shows_progress;
    sf_table_file *tables; /* as in sf_job. Without them, a table is written as CSV as it comes */
} video_job;

sfumo_status run_video(const video_job *job);

/* terminal.c. A bar shows the share that is done. The label may be NULL. */
bool start_progress(const command *command);
void show_progress(const char *label, double done);

/* How another tool reports, for the front ends that parse that. The functions are optional. */
typedef struct voice {
    const char *failure;           /* goes before the message of an error */
    void (*progress)(double done); /* in place of the bar, with standard error locked */
    void (*written)(const char *input, const char *output);
} voice;

/* Only a drop-in sets it, before any thread starts. */
extern voice borrowed_voice;

/* Takes the bar away, and unless `kind` is NULL prints a line. */
void tell(const char *kind, const char *text);

/* Makes Ctrl-C and its like remove unfinished files. Call it before any thread starts. */
void clean_up_on_signals(void);

/* As sf_read_option(), but refuses an empty value, and a second value that differs. */
typedef struct given_options {
    struct {
        const sf_option *option;
        const char *value;
    } list[64]; /* more than any command has */
    int count;
} given_options;
sfumo_status read_option_once(given_options *given, const sf_option *option, char **words,
                              int count, int *at, void *options, sf_heap *heap);

/* A name, R,G,B or #rrggbb, as values from 0 to 1. */
bool read_colour(const char *text, double colour[3]);

/* Prints this thread's message, and returns the exit status that fits. */
int report(sfumo_status status);
void warn(const command *command, const char *format, ...) SF_PRINTF(2, 3);

/* Flushes the results on standard output, so that a failure to write them is one of the command. */
int finish_output(int exit_status);

void print_json_string(FILE *stream, const char *text);

/* The devices that verify and bench use: the one named, or all that work but the reference. */
enum { MAX_DEVICES = 64 };
typedef struct device_names {
    char ids[MAX_DEVICES][256];
    int count;
} device_names;
void name_devices(const command *command, device_names *names);

/* A graph whose results are held to --max-pixels. */
sfumo_graph *create_graph(void);

/* Plans the whole graph for those inputs. */
sfumo_status plan_loaded(const command *command, sfumo_device *device, const loaded_inputs *inputs,
                         sfumo_plan **plan);

/* verify.c */
void print_verdict(FILE *stream, const char *device, const sfumo_verdict *verdict);

/* Writes a side file, in the format that its name gives. */
sfumo_status save_image(const command *command, const char *path, const sf_image *image);

/* Then every other device would fail in the same way. */
static inline bool blames_input(sfumo_status status) {
    return status == SFUMO_BAD_ARGUMENT || status == SFUMO_BAD_DATA;
}

static inline bool yields_table(const sfumo_graph *graph) {
    return sf_gives_table(graph, 0);
}

/* corners.c */
const char *drawing_path(const sfumo_graph *graph);
sfumo_status draw_corners(const command *command, const sf_job *job, const sfumo_tensor *table);
