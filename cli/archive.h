/* CBZ and ZIP files. Each picture in one is replaced by its result, and all else is copied. Nothing
 * is ever unpacked under a member's name. */
#pragma once

#include "batch.h"
#include "io/zip.h"

/* ---- archive_names.c ---- */

/* For a file that the user names, and for one in a folder. The second gives the reason to skip an
 * archive, or NULL. */
bool is_archive(const char *path);
const char *reason_to_skip_archive(const command *command, const char *path);

/* For a target that is an archive, or whose output is named as one. */
bool has_archive_extension(const char *path);
sfumo_status check_archive_names(const command *command, const target *target);

/* What becomes of a member. */
typedef struct entry {
    sf_zip_member member;         /* as it is written */
    const sf_format_info *format; /* of its result; NULL if it is copied */
    FILE *content;                /* from when it is ready until it is written */
} entry;

/* One for each member, on the reader's heap. Refuses an archive without pictures. */
sfumo_status choose_entries(const command *command, const char *path, sf_zip_reader *zip,
                            entry **entries);

/* ---- archive.c ---- */

/* Does the pages with all the workers, and reports a failure. Returns the exit status. */
int work_on_archive(batch *batch, const target *target);
