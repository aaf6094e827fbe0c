/* Which files a command reads, and where each result goes. All is settled before any work. */
#pragma once

#include "base/guard.h"
#include "cli.h"

typedef struct target {
    const char *input;
    const char *path;
    const char *relative; /* the end of `input`: its name, after any folders to mirror */
    sf_stamp stamp;       /* for its output */
    bool renamed, is_archive;
    sf_given_input *with; /* for each --with and --also */
    sf_job_output *also;
} target;

static inline const char *output_of(const target *target, int index) {
    return index ? target->also[index - 1].path : target->path;
}

/* In a stamp, this stands for the name of the input when there are several. */
enum { GATHERED = 1 };

enum { MOST_SKIPPED_NAMED = 10 };

typedef struct targets {
    sf_heap heap;
    target *list;
    int count, finished; /* the finished ones follow the others in the list */
    int output_count;    /* of each target */
    sf_guard guard;
    bool has_archives;
    bool has_folders; /* among the command's inputs */
    bool in_folders;  /* the outputs are named after the inputs */
    bool gathers;     /* several inputs, or a folder, go into one table */
    int exit_status;  /* of the folders that could not be read */
    struct {
        const char *path, *reason;
    } skipped[MOST_SKIPPED_NAMED];
    int skipped_count;
} targets;

/* Whether the command named that output, and so makes its folder. */
static inline bool is_in_folder(const targets *found, const target *target, int output) {
    return output ? target->also[output - 1].is_named_for_user : found->in_folders;
}

/* With --resume, leaves out those that are up to date. Free the heap and the guard, also after a
 * failure. */
sfumo_status find_targets(const command *command, targets *found);

/* The last dot of the name and what follows it, or the empty end of the path. */
const char *extension_of(const char *path);
bool has_extension(const char *path, const char *extension);
bool has_known_extension(const char *path);
bool is_folder(const char *path);
bool is_stream(const char *path); /* "-", a pipe or a device */
sfumo_status make_path(targets *found, const char **made, const char *format, ...) SF_PRINTF(3, 4);

/* In a folder with both, --format is for either the pictures or the videos. */
bool takes_format(const command *command, const targets *found, const char *input);

/* further_names.c */
sfumo_status name_further_files(const command *command, targets *found);

/* scan.c */
sfumo_status list_inputs(const command *command, targets *found);
void tell_of_skipped(const command *command, const targets *found);

/* A file is taken for a picture by its name, also one in a format that sfumo lacks; or else by its
 * first bytes. */
bool has_picture_extension(const char *path);
const sf_format_info *picture_format_of(const uint8_t head[SF_HEAD_BYTES]);

/* Whether the name is that of a picture or video format that sfumo lacks. */
bool has_foreign_extension(const char *path);

/* request.c: refuses names and options that would be ignored, as far as the names can tell. */
sfumo_status check_request(const command *command, const targets *found);

/* Refuses what only an input's content can tell. `format` is the input's, and NULL for video. */
sfumo_status check_content(const command *command, const target *target,
                           const sf_format_info *format);

/* A name whose extension is the output's format: the path, or for "-" one made from --format. */
sf_path name_for_format(const command *command, const char *path);
bool is_written_as(const command *command, const char *path, const char *extension);

/* protect.c: refuses an output or a side file that would replace a file that the job reads, an
 * original or another of them, and a side file that cannot be written. */
sfumo_status protect_files(const command *command, targets *found);

/* The same for a name that a page's number has made of a target's. */
sfumo_status protect_from_page(const command *command, const targets *found, const target *target,
                               const char *path, bool is_named_for_user);

/* Refuses two names of one file. `other` may be NULL. */
sfumo_status check_distinct(const char *file, const char *other);

/* Fails if an output cannot be written. */
sfumo_status check_outputs(const targets *found);

/* Those of a target's outputs that the command named. */
sfumo_status make_folders(const targets *found, const target *target);
