/* What the calls of sfumo_files.h share. */
#pragma once

#include "job/job.h"
#include "sfumo_files.h"

struct sfumo_metadata {
    const sf_image *image;
    int plays; /* of its animation */
};

/* Checks a caller's options, which may be NULL. The result points to their background. */
sfumo_status sf_take_file_options(const sfumo_file_options *given, sf_file_options *options);

/* A name whose extension gives an output's format: its path, or for "-" one from the options. */
sfumo_status sf_name_for_format(const char *path, const sfumo_file_options *given, sf_path *name);
