/* A video file is encoded in parts, in a folder beside it. A journal there lists those that are
 * whole, so that a later run of the same job goes on after them. */
#pragma once

#include "base/memory.h"
#include "footage.h"
#include "os/path.h"

/* The journal is an array of these. */
typedef struct part {
    uint64_t recipe;
    int64_t process; /* in its name, as the encoder of a run that was killed may still be writing */
    uint64_t size;
    int64_t start; /* the time of its first frame */
    moment next;   /* the frame after its last; or else its last, with the number 0 */
} part;

typedef struct parts {
    char folder[PATH_MAX - 64]; /* with room for the names in it */
    uint64_t recipe;            /* of all that decides the parts; 0 if that cannot be known */
    part *list;
    int count;
    sf_heap heap;
} parts;

/* Makes the folder, or finds in it the whole parts of this recipe. */
sfumo_status open_parts(parts *parts, const char *output, uint64_t recipe);

/* With `keeps`, any whole parts stay for a later run. */
void close_parts(parts *parts, bool keeps);

/* For a file of this process in the folder. */
sf_path work_file(const parts *parts, const char *name);

/* The file for the part of that index, which may be one that is still to be added. */
sf_path part_file(const parts *parts, int index);

/* Enters the next part in the journal, once its file is whole. */
sfumo_status add_part(parts *parts, int64_t start, moment next);

/* Lists the parts for FFmpeg's concat demuxer. */
sfumo_status write_part_list(const parts *parts, ratio tick, const char *path);
