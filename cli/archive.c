/* The work on an archive. Each worker unpacks a member into a file without a name, and makes its
 * result in another. Whoever finishes the member that is due writes all that are ready. */
#include "archive.h"

#include <errno.h>
#include <string.h>

enum { MOST_AHEAD = 2 * MAX_WORKERS }; /* members that may wait for an earlier one */

typedef struct archive {
    batch *batch;
    const target *target;
    bool in_place;
    sf_zip_reader reader;
    entry *entries;

    sf_mutex lock; /* for the rest, and the entries' contents */
    sf_condition changed;
    sf_zip_writer writer;
    int written;
    sfumo_status status; /* the first failure, which ends the work */
    char error[SF_ERROR_SIZE];
} archive;

static sfumo_status open_scratch(FILE **file) {
    return (*file = tmpfile()) ? SFUMO_OK : sf_fail_system("make a temporary file", errno);
}

static sfumo_status unpack(const archive *archive, const sf_zip_member *member, FILE **content) {
    SF_TRY(open_scratch(content));
    SF_TRY(sf_unpack_member(&archive->reader, member, *content));
    rewind(*content);
    return SFUMO_OK;
}

/* What messages call a member. */
static sf_path label_of(const char *path, const sf_zip_member *member) {
    sf_path label;
    sf_format(label.text, sizeof label.text, "%s: %.200s", path,
              member->unicode_name ? member->unicode_name : member->name);
    return label;
}

static sfumo_status run_page(archive *archive, int index, int worker, FILE *input, FILE *result) {
    const entry *page = &archive->entries[index];
    sf_path from = label_of(archive->target->input, &archive->reader.members[index]),
            to = label_of(archive->target->path, &page->member);
    task task;
    begin_task(&task, archive->batch, archive->target, worker);
    sf_job *job = &task.file;
    job->input = from.text;
    job->output = to.text;
    job->format = page->format;
    job->is_named_for_user = false;
    job->sink = result;
    job->in_place = archive->in_place;
    job->run.progress = NULL; /* the members are counted instead */
    sfumo_status status = sf_open_job(job, input);
    status = status ? status : sf_run_job(job);
    end_task(&task);
    return status;
}

/* Deflate gains nothing on most pictures, and would hold the writing up. */
static bool was_worth_packing(const sf_zip_member *member) {
    return member->packed_size < member->size / 10 * 9;
}

/* A member that only starts as a picture does may be none. Close `*content` after a failure too. */
static sfumo_status make_content(archive *archive, int index, int worker, FILE **content) {
    const command *command = archive->batch->command;
    const sf_zip_member *member = &archive->reader.members[index];
    entry *entry = &archive->entries[index];
    FILE *result = NULL;
    sfumo_status status = unpack(archive, member, content);
    if (status || (entry->format && (status = open_scratch(&result))))
        return SF_BLAME(status, "%s", label_of(archive->target->input, member).text);
    if (!entry->format)
        return SFUMO_OK;
    status = run_page(archive, index, worker, *content, result);
    if (status == SFUMO_BAD_DATA &&
        (command->files.lenient || !has_picture_extension(member->name))) {
        warn(command, "%s; it is copied as it is", sfumo_error());
        entry->member = *member;
        fclose(result);
        return SFUMO_OK;
    }
    entry->member.method = was_worth_packing(member) ? member->method : 0;
    fclose(*content);
    *content = result;
    return status;
}

static sfumo_status write_ready(archive *archive) {
    for (entry *due; (due = &archive->entries[archive->written])->content; archive->written++) {
        sfumo_status status = sf_pack_member(&archive->writer, &due->member, due->content);
        if (status)
            return SF_BLAME(status, "%s", archive->target->path);
        fclose(due->content);
        due->content = NULL;
    }
    return SFUMO_OK;
}

/* Returns false once there has been a failure. */
static bool wait_for_room(archive *archive, int index) {
    sf_mutex_lock(&archive->lock);
    while (!archive->status && index > archive->written + MOST_AHEAD)
        sf_condition_wait(&archive->changed, &archive->lock);
    bool goes_on = !archive->status;
    sf_mutex_unlock(&archive->lock);
    return goes_on;
}

static void work_on_member(void *context, int64_t index, int worker) {
    archive *archive = context;
    if (!wait_for_room(archive, (int)index))
        return;
    FILE *content = NULL;
    sfumo_status status = make_content(archive, (int)index, worker, &content);
    sf_mutex_lock(&archive->lock);
    archive->entries[index].content = content;
    if (!archive->status && (archive->status = status ? status : write_ready(archive)))
        sf_format(archive->error, sizeof archive->error, "%s", sfumo_error());
    sf_condition_broadcast(&archive->changed);
    sf_mutex_unlock(&archive->lock);
    show_part_done(archive->batch, (double)index / archive->reader.count);
}

static sfumo_status write_members(archive *archive, FILE *stream) {
    int count = archive->reader.count;
    SF_TRY(sf_begin_zip(&archive->writer, stream));
    share_out(archive->batch, count, work_on_member, archive);
    for (int i = archive->written; i < count; i++)
        if (archive->entries[i].content)
            fclose(archive->entries[i].content);
    sfumo_status status = sf_end_zip(&archive->writer, archive->reader.comment, archive->status);
    if (archive->status)
        return SF_FAIL(status, "%s", archive->error);
    return status ? SF_BLAME(status, "%s", archive->target->path) : SFUMO_OK;
}

/* An output whose folder is missing starts in the nearest one that exists, so that a failure leaves
 * no folder. To remove it afterwards would pull it from under other runs. */
static sf_path starting_place(const archive *archive) {
    sf_path place;
    sf_format(place.text, sizeof place.text, "%s", archive->target->path);
    for (char *name; archive->batch->targets.in_folders &&
                     (name = (char *)sf_base_name(place.text)) > place.text &&
                     !sf_stat(sf_folder_of(place.text).text).kind;) {
        name[-1] = 0;
        name = (char *)sf_base_name(place.text);
        sf_format(name, sizeof place.text - (size_t)(name - place.text), ".sfumo-archive");
    }
    return place;
}

static sfumo_status write_archive(archive *archive) {
    const target *target = archive->target;
    const sf_path start = starting_place(archive);
    sf_output output;
    sf_stamp_outputs(&target->stamp);
    sfumo_status status = sf_output_open(&output, start.text);
    sf_stamp_outputs(NULL);
    if (status)
        return SF_BLAME(status, "%s", target->path);
    status = write_members(archive, output.stream);
    if (!status && strcmp(start.text, target->path) != 0) {
        status = make_folders(&archive->batch->targets, target);
        sf_format(output.path, sizeof output.path, "%s", target->path);
    }
    bool is_blamed = status && !ferror(output.stream);
    status = sf_output_close(&output, status);
    return status && !is_blamed ? SF_BLAME(status, "%s", target->path) : status;
}

static sfumo_status convert(archive *archive) {
    const char *input = archive->target->input;
    sf_zip_reader *reader = &archive->reader;
    sfumo_status status = sf_open_zip(reader, input);
    if (status || (status = sf_check_zip(reader)) ||
        (status = choose_entries(archive->batch->command, input, reader, &archive->entries)))
        return SF_BLAME(status, "%s", input);
    return write_archive(archive);
}

int work_on_archive(batch *batch, const target *target) {
    archive archive = {batch, target, sf_is_same_file(target->input, target->path),

                       .lock = SF_MUTEX_INITIALIZER, .changed = SF_CONDITION_INITIALIZER};
    int exit_status = report(convert(&archive));
    sf_close_zip(&archive.reader);
    return exit_status;
}
