#include "parts.h"

#include <math.h>
#include <stdlib.h>

#include "../targets.h"
#include "os/folder.h"
#include "os/process.h"

#define PREFIX "sfumo-" /* nothing else in the folder is ever removed */

enum { LONGEST_NAME = 200, MOST_JOURNAL_BYTES = 64 << 20 };

static sf_path file_in(const parts *parts, int64_t process, const char *name) {
    sf_path path;
    sf_format(path.text, sizeof path.text, "%s/" PREFIX "%lld-%s", parts->folder,
              (long long)process, name);
    return path;
}

sf_path work_file(const parts *parts, const char *name) {
    return file_in(parts, sf_process_id(), name);
}

static sf_path file_of(const parts *parts, int64_t process, int index) {
    char name[32];
    sf_format(name, sizeof name, "part%d", index + 1);
    return file_in(parts, process, name);
}

sf_path part_file(const parts *parts, int index) {
    return file_of(parts, index < parts->count ? parts->list[index].process : sf_process_id(),
                   index);
}

static sf_path journal_of(const parts *parts) {
    return file_in(parts, 0, "journal");
}

static sfumo_status append(parts *parts, part part) {
    struct part *list = sf_heap_grow(&parts->heap, parts->list, parts->count, sizeof *list);
    if (!list)
        return SF_OUT_OF_MEMORY();
    (parts->list = list)[parts->count++] = part;
    return SFUMO_OK;
}

/* After a power cut, the journal may be ahead of the files. */
static void read_journal(parts *parts) {
    sf_bytes journal = {0};
    if (!parts->recipe || sf_read_file(journal_of(parts).text, MOST_JOURNAL_BYTES, &journal))
        return;
    for (size_t at = 0; at + sizeof(part) <= journal.size; at += sizeof(part)) {
        part part;
        memcpy(&part, journal.data + at, sizeof part);
        if (part.recipe != parts->recipe ||
            sf_identify(file_of(parts, part.process, parts->count).text).size != part.size ||
            append(parts, part))
            break;
    }
    free(journal.data);
}

static bool is_in_use(const parts *parts, const char *name) {
    const char *at = strstr(name, "-part");
    int64_t number;
    if (at && sf_scan_word(&at, "-part") && sf_scan_integer(&at, &number))
        return number >= 1 && number <= parts->count &&
               !strcmp(name, sf_base_name(part_file(parts, (int)number - 1).text));
    return parts->count && !strcmp(name, sf_base_name(journal_of(parts).text));
}

static void sweep(parts *parts, const char *prefix) {
    const char **names;
    if (sf_list_folder(parts->folder, &parts->heap, &names))
        return;
    for (; *names; names++) {
        sf_path path;
        sf_format(path.text, sizeof path.text, "%s/%s", parts->folder, *names);
        if (!strncmp(*names, prefix, strlen(prefix)) && !is_in_use(parts, *names))
            sf_remove_file(path.text);
    }
}

/* A stream has no place beside it, and FFmpeg's list cannot hold every path. */
static sfumo_status name_folder(parts *parts, const char *output) {
    char *folder = parts->folder, cache[PATH_MAX];
    const size_t size = sizeof parts->folder;
    int length;
    if (!is_stream(output) && !strpbrk(output, "\r\n") &&
        strlen(sf_base_name(output)) <= LONGEST_NAME) {
        length = sf_format(folder, size, "%s.unfinished", output);
    } else {
        if (!sf_find_cache_folder(cache))
            return SF_FAIL(SFUMO_IO_ERROR, "there is no cache folder for its parts: write a file");
        SF_TRY(sf_make_folders(cache));
        const uint64_t job = parts->recipe ? parts->recipe : (uint64_t)sf_process_id();
        length = sf_format(folder, size, "%s/%016llx.unfinished", cache,
                           (unsigned long long)sf_hash(job, output, strlen(output)));
    }
    return length < (int)size ? SFUMO_OK : SF_FAIL(SFUMO_IO_ERROR, "the path is too long");
}

sfumo_status open_parts(parts *parts, const char *output, uint64_t recipe) {
    *parts = (struct parts){.recipe = recipe};
    sfumo_status status = name_folder(parts, output);
    if (!status && (status = sf_make_private_folder(parts->folder)))
        sf_prefix_error("%s", parts->folder);
    if (status) {
        *parts->folder = 0;
        return status;
    }
    read_journal(parts);
    return SFUMO_OK;
}

/* A job that fails before it has a part, as a mistyped one does, spares the parts of another. */
void close_parts(parts *parts, bool keeps) {
    const sf_path own = work_file(parts, "");
    const char *prefix = parts->count ? PREFIX : sf_base_name(own.text);
    parts->count = keeps && parts->recipe ? parts->count : 0;
    if (*parts->folder) {
        sweep(parts, prefix);
        sf_remove_folder(parts->folder);
    }
    sf_heap_free(&parts->heap);
}

sfumo_status add_part(parts *parts, int64_t start, moment next) {
    const uint64_t size = sf_identify(part_file(parts, parts->count).text).size;
    if (!size)
        return SF_FAIL(SFUMO_IO_ERROR, "a part has gone from %s: is the same job running twice?",
                       parts->folder);
    SF_TRY(append(parts, (part){parts->recipe, sf_process_id(), size, start, next}));
    sf_output journal;
    SF_TRY(sf_output_open(&journal, journal_of(parts).text));
    fwrite(parts->list, sizeof *parts->list, (size_t)parts->count, journal.stream);
    return sf_output_close(&journal, SFUMO_OK);
}

/* Durations are differences of rounded times, so that their errors do not add up. */
sfumo_status write_part_list(const parts *parts, ratio tick, const char *path) {
    sf_output list;
    SF_TRY(sf_output_open(&list, path));
    for (int i = 0; i < parts->count; i++) {
        const part *part = &parts->list[i];
        const sf_path file = part_file(parts, i);
        fputs("file 'file:", list.stream);
        for (const char *at = file.text; *at; at++)
            *at == '\'' ? fputs("'\\''", list.stream) : fputc(*at, list.stream);
        fputs("'\n", list.stream);
        const double unit = 1e6 * value_of(tick);
        if (part->next.number)
            fprintf(list.stream, "duration %.0fus\n",
                    round((double)part->next.time * unit) - round((double)part->start * unit));
    }
    return sf_output_close(&list, SFUMO_OK);
}
