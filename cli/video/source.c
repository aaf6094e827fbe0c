#include "source.h"

#include <errno.h>
#include <math.h>

#include "../targets.h"
#include "containers.h"
#include "os/pipe.h"

#define RUN_UP_SECONDS 1.0 /* for the deinterlacer, and for frames that refer back */
#define MOST_BETWEEN_KEYFRAMES 15.0

static sfumo_status open_stream(source *source) {
    const command *command = source->job->command;
    footage *footage = &source->footage;
    footage->colour = (colour_tags){CODE_UNSTATED, CODE_UNSTATED, CODE_UNSTATED, true};
    footage->rate = (ratio){25, 1};
    if (source->kind == FROM_RAW) {
        footage->packed = 3;
        footage->planes = (sf_y4m){{command->raw[1], command->raw[0]}, .bits = 8};
    } else {
        SF_TRY(sf_read_y4m_header(source->in, &footage->planes));
        const char *at = footage->planes.rate;
        ratio rate;
        if (sf_scan_word(&at, " F") && sf_scan_integer(&at, &rate.above) &&
            sf_scan_word(&at, ":") && sf_scan_integer(&at, &rate.below) &&
            SF_MIN(rate.above, rate.below) > 0 && SF_MAX(rate.above, rate.below) <= INT32_MAX)
            footage->rate = rate;
    }
    if (command->video.fields)
        footage->planes.order = " tbp"[command->video.fields];
    footage->tick = (ratio){footage->rate.below, footage->rate.above};
    return SFUMO_OK;
}

static sfumo_status open_movie(source *source) {
    const command *command = source->job->command;
    if (is_stream(source->job->input))
        return SF_FAIL(SFUMO_BAD_DATA,
                       "only Y4M video can come through a pipe: give the file's name");
    SF_TRY(command->files.lenient ? SFUMO_OK : check_whole(source->in));
    SF_TRY(probe_movie(source->job->input, &source->movie));
    source->footage = decoded_footage(&source->movie, command, source->evenly);
    return SFUMO_OK;
}

static void settle_colours(source *source) {
    const command *command = source->job->command;
    const colour_tags *tags = &source->footage.colour;
    sf_y4m *planes = &source->footage.planes;
    planes->matrix = command->matrix                ? command->matrix
                     : tags->matrix == CODE_RGB     ? SF_BT709
                     : matrix_of(tags->matrix)      ? matrix_of(tags->matrix)
                     : tags->primaries == CODE_2020 ? SF_BT2020
                                                    : SF_MATRIX_BY_SIZE;
    source->states_matrix = planes->matrix;
    planes->matrix = planes->matrix ? planes->matrix : sf_assumed_matrix(planes);
    planes->states_range |= command->range != RANGE_AS_STATED;
    planes->full_range = command->range ? command->range == RANGE_FULL : planes->full_range;
}

static sfumo_status measure_stream(const source *source, double *length) {
    const sf_file_info file = sf_stat_stream(source->in);
    const int64_t size = file.kind == SF_REGULAR_FILE ? (int64_t)file.identity.size : 0;
    if (size && size > sf_tell(source->in) && size < source->bytes)
        return SF_FAIL(SFUMO_BAD_DATA, "frame 1: it is truncated");
    const int64_t frames = size / source->bytes;
    *length = (double)frames * value_of(source->footage.tick);
    return SFUMO_OK;
}

/* A movie whose times jump has no index, so seeking does not go back to a keyframe. */
static double seek_for_excerpt(const source *source) {
    const double run_up = source->movie.jumps ? MOST_BETWEEN_KEYFRAMES : RUN_UP_SECONDS;
    return fmax(excerpt_of(&source->job->command->video).start - run_up, 0);
}

static sfumo_status find_excerpt(source *source, double length) {
    const movie *movie = &source->movie;
    const excerpt excerpt = excerpt_of(&source->job->command->video);
    const double tick = value_of(source->footage.tick);
    if (length && excerpt.start >= length)
        return SF_FAIL(SFUMO_BAD_DATA, "it lasts %g seconds, so --start is past its end", length);
    const double zero = movie->jumps ? -seek_for_excerpt(source) : movie->start;
    if (!keeps_times(movie, &source->job->command->video))
        source->origin = (int64_t)ceil((zero + excerpt.start) / tick - 0.5);
    source->end = excerpt.duration ? (int64_t)ceil(excerpt.duration / tick - 1e-6) : INT64_MAX;
    const double rest = length ? length - excerpt.start : excerpt.duration;
    source->frames = (int64_t)fmin(ceil((excerpt.duration ? fmin(rest, excerpt.duration) : rest) *
                                        value_of(source->footage.rate)),
                                   1e15);
    return SFUMO_OK;
}

static sfumo_status start_at(source *source, double seek) {
    source->next.number = -1, source->is_waiting = false;
    if (source->kind == FROM_MOVIE) {
        stop_ffmpeg(&source->decoder);
        SF_TRY(start_decoder(&source->movie, source->job->command, source->evenly, seek,
                             &source->decoder));
        source->in = source->decoder.pipe;
    }
    sf_widen_pipe(source->in);
    return SFUMO_OK;
}

sfumo_status open_source(source *source, const video_job *job, bool evenly) {
    *source = (struct source){job, .evenly = evenly, .in = job->in};
    source->kind = *job->command->raw ? FROM_RAW : is_y4m(job->in) ? FROM_Y4M : FROM_MOVIE;
    SF_TRY((source->kind == FROM_MOVIE ? open_movie : open_stream)(source));
    settle_colours(source);
    SF_TRY(sf_check_pixels(source->footage.planes.size[1], source->footage.planes.size[0]));
    source->bytes = frame_bytes(&source->footage);
    double length = source->movie.length;
    SF_TRY(source->kind == FROM_MOVIE ? SFUMO_OK : measure_stream(source, &length));
    SF_TRY(find_excerpt(source, length));
    return start_at(source, seek_for_excerpt(source));
}

void close_source(source *source) {
    stop_ffmpeg(&source->decoder);
    free_movie(&source->movie);
}

/* FFmpeg passes over a part of a Matroska file that is broken or missing, and only tells of it. */
static sfumo_status finish_decoder(source *source) {
    const command *command = source->job->command;
    complaint complaint;
    source->in = NULL;
    SF_TRY(finish_ffmpeg(&source->decoder,
                         command->files.lenient ? "decode it" : "decode it without --lenient",
                         &complaint));
    if (!command->files.lenient &&
        (strstr(complaint.text, "ended prematurely") || strstr(complaint.text, "EBML") ||
         strstr(complaint.text, "master element")))
        return SF_FAIL(SFUMO_BAD_DATA,
                       "it is truncated or damaged (%s); --lenient reads what there is",
                       complaint.text);
    if (*complaint.text)
        warn(command, "%s may be damaged: FFmpeg says: %s", source->job->input, complaint.text);
    return SFUMO_OK;
}

/* Reads the waiting frame, or with NULL passes over it. */
static sfumo_status take_bytes(source *source, void *bytes) {
    char spare[1 << 14];
    source->is_waiting = false;
    for (int64_t left = source->bytes, count; left; left -= count) {
        count = bytes ? left : SF_MIN(left, (int64_t)sizeof spare);
        if (fread(bytes ? bytes : spare, 1, (size_t)count, source->in) == (size_t)count)
            continue;
        if (ferror(source->in))
            return sf_fail_system("read", errno);
        SF_TRY(source->kind == FROM_MOVIE ? finish_decoder(source) : SFUMO_OK);
        return SF_FAIL(SFUMO_BAD_DATA, "it is truncated");
    }
    return SFUMO_OK;
}

/* Reads what comes before a frame's bytes. */
static sfumo_status read_announcement(source *source, moment *moment) {
    FILE *in = source->in;
    *moment = (struct moment){.time = source->given++, .duration = 1};
    if (source->kind == FROM_MOVIE)
        SF_TRY(read_frame_line(in, source->bytes, moment, &source->is_waiting));
    else if (source->kind == FROM_Y4M)
        SF_TRY(sf_read_y4m_marker(in, &source->is_waiting));
    else
        source->is_waiting = ungetc(getc(in), in) != EOF;
    if (ferror(in))
        return sf_fail_system("read", errno);
    return !source->is_waiting && source->kind == FROM_MOVIE ? finish_decoder(source) : SFUMO_OK;
}

/* Goes on until a frame of the excerpt is waiting, or to its end. */
static sfumo_status find_next(source *source) {
    while (!source->is_waiting && source->in) {
        moment found;
        SF_TRY(read_announcement(source, &found));
        found.time -= source->origin;
        if (!source->is_waiting || found.time >= source->end) {
            source->is_waiting = false, source->in = NULL;
            stop_ffmpeg(&source->decoder);
        } else if (found.time < 0 && source->job->command->video.start) {
            SF_TRY(take_bytes(source, NULL));
        } else {
            found.number = source->next.number + 1;
            found.time = found.number ? SF_MAX(found.time, source->next.time + 1) : found.time;
            source->next = found;
        }
    }
    return SFUMO_OK;
}

/* Seeking is not exact in every file, so it counts only if it leads to the very same frame. */
static bool seeks_to(source *source, const moment *wanted) {
    const double seek = (double)(wanted->time + source->origin) * value_of(source->footage.tick) -
                        source->movie.start - RUN_UP_SECONDS;
    if (source->kind != FROM_MOVIE || source->movie.jumps || start_at(source, seek))
        return false;
    while (!find_next(source) && source->is_waiting && source->next.time < wanted->time)
        if (take_bytes(source, NULL))
            return false;
    source->next.number = wanted->number;
    return source->is_waiting && source->next.time == wanted->time &&
           source->next.checksum == wanted->checksum;
}

sfumo_status start_source(source *source, const moment *first, bool *found) {
    if ((*found = first && seeks_to(source, first)))
        return SFUMO_OK;
    SF_TRY(first ? start_at(source, seek_for_excerpt(source)) : SFUMO_OK);
    while (first && source->next.number + 1 < first->number) {
        SF_TRY(find_next(source));
        if (!source->is_waiting)
            return SF_FAIL(SFUMO_BAD_DATA, "it has fewer frames than an earlier run found");
        SF_TRY(take_bytes(source, NULL));
    }
    const sfumo_status status = find_next(source);
    *found = source->is_waiting;
    return status ? SF_BLAME(status, "frame %lld", (long long)source->next.number + 2) : SFUMO_OK;
}

sfumo_status read_source(source *source, void *bytes, moment *moment, bool *found) {
    const int64_t number = source->next.number + !source->is_waiting;
    const sfumo_status status = find_next(source);
    *moment = source->next;
    moment->number = number;
    *found = source->is_waiting && !status;
    return *found ? take_bytes(source, bytes) : status;
}

double share_done(const source *source, const moment *moment) {
    const footage *footage = &source->footage;
    const double start =
        keeps_times(&source->movie, &source->job->command->video) ? source->movie.start : 0;
    const double seconds = (double)moment->time * value_of(footage->tick) - start;
    const double frames = fmax(seconds, 0) * value_of(footage->rate) + 1;
    return source->frames ? fmin(frames / (double)source->frames, 1) : 0;
}
