/* Which files are archives, which of their members are pages, and what those are called. */
#include <stdlib.h>
#include <string.h>

#include "archive.h"

bool has_archive_extension(const char *path) {
    return has_extension(path, ".cbz") || has_extension(path, ".zip");
}

static bool starts_as_zip(const char *path) {
    char head[4] = "";
    FILE *file = sf_stat(path).kind == SF_REGULAR_FILE ? sf_open_to_read(path) : NULL;
    bool does = file && fread(head, 1, sizeof head, file) && !memcmp(head, "PK\3\4", sizeof head);
    if (file)
        fclose(file);
    return does;
}

/* Many a .cbr is a ZIP. One that is not gets told what it is. */
bool is_archive(const char *path) {
    return has_archive_extension(path) || has_extension(path, ".cbr") ||
           has_extension(path, ".cb7") || (!has_known_extension(path) && starts_as_zip(path));
}

static const char *reason_against_archives(const command *command) {
    return yields_table(command->graph) ? "an archive cannot be the input of a table"
           : command->also.count        ? "an archive has only one output"
           : command->files.page || command->files.batch || *command->raw
               ? "an archive takes no --page, --batch or --raw"
               : NULL;
}

/* macOS keeps a file's attributes under the same extension, as __MACOSX/._name. */
static bool may_be_page(const sf_zip_member *member) {
    const char *slash = strrchr(member->name, '/'), *name = slash ? slash + 1 : member->name;
    return sf_is_plain_member(member) && *name != '.' && !strstr(member->name, "__MACOSX/") &&
           !strstr(member->name, "\\._");
}

/* An archive that cannot be listed is reported when its turn comes. */
static bool may_hold_pictures(const char *path) {
    sf_zip_reader zip;
    bool may = sf_open_zip(&zip, path) != SFUMO_OK;
    for (int i = 0; i < zip.count && !may; i++)
        may = may_be_page(&zip.members[i]) && has_picture_extension(zip.members[i].name);
    sf_close_zip(&zip);
    return may;
}

/* Documents of many kinds are ZIP files, and are left alone. */
const char *reason_to_skip_archive(const command *command, const char *path) {
    if (!has_archive_extension(path) && !(has_extension(path, ".cbr") && starts_as_zip(path)))
        return "it is not in a format that sfumo reads";
    if (reason_against_archives(command))
        return reason_against_archives(command);
    return has_extension(path, ".zip") && !may_hold_pictures(path) ? "it holds no pictures" : NULL;
}

sfumo_status check_archive_names(const command *command, const target *target) {
    const char *path = target->path;
    if (!target->is_archive)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s: only a CBZ or ZIP file is written as one", path);
    if (reason_against_archives(command))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s: %s: unpack it into a folder", target->input,
                       reason_against_archives(command));
    if (is_stream(path) ||
        (!has_archive_extension(path) && !has_extension(path, extension_of(target->input))))
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "%s is an archive, so its result must be a file that ends in .cbz or .zip",
                       target->input);
    if (!command->format)
        return SFUMO_OK;
    const sf_path name = name_for_format(command, "-");
    if (!sf_format_named(name.text))
        return SF_FAIL(
            SFUMO_BAD_ARGUMENT,
            "%s is an archive, so --format is that of its pages, such as png, and not %s",
            target->input, command->format);
    return sf_format_for(name.text, &(const sf_format_info *){NULL});
}

/* ---- Members ---- */

/* As in a folder, a.jpg becomes a.png; or if it `keeps_old`, a.jpg.png. */
static sfumo_status rename_page(sf_heap *heap, const sf_zip_member *old, bool keeps_old,
                                entry *page, const char *extension) {
    page->member = *old;
    sf_prefer_unicode_name(&page->member);
    const char *name = page->member.name;
    size_t stem = keeps_old ? strlen(name) : (size_t)(extension_of(name) - name),
           size = stem + strlen(extension) + 2;
    char *made = sf_heap_new(heap, size, 1);
    if (!(page->member.name = made))
        return SF_OUT_OF_MEMORY();
    sf_format(made, size, "%.*s.%s", (int)stem, name, extension);
    return sf_format_for(made, &page->format);
}

static const char *new_extension(const command *command) {
    return command->format ? command->format : "png";
}

/* Many a comic's .jpg is a PNG or a GIF, which must not lose its alpha, frames or exactness. A name
 * tells only among formats that are read alike, and for a page that is damaged. */
static sfumo_status find_format(sf_zip_reader *zip, const sf_zip_member *member,
                                const sf_format_info **format) {
    uint8_t head[SF_HEAD_BYTES] = {0};
    SF_TRY(sf_peek_at_member(zip, member, head, sizeof head));
    const sf_format_info *found = picture_format_of(head);
    if (sf_format_for(member->name, format) ||
        (found && found->encoder && found->decoder != (*format)->decoder))
        *format = found;
    return SFUMO_OK;
}

/* A page keeps its format if that can be written. A camera's raw file starts as a TIFF does, and
 * would be replaced by its preview. */
static sfumo_status choose_entry(const command *command, const char *path, sf_zip_reader *zip,
                                 int index, entry *entry) {
    const sf_zip_member *member = &zip->members[index];
    entry->member = *member;
    if (!may_be_page(member))
        return SFUMO_OK;
    const sf_format_info *format;
    sfumo_status status = find_format(zip, member, &format);
    if (status)
        return SF_BLAME(status, "%.200s", member->name);
    bool may_be_raw = format && !strcmp(format->name, "TIFF") && *extension_of(member->name) &&
                      !has_picture_extension(member->name);
    if (!format || !format->decoder || may_be_raw) {
        if (format || has_picture_extension(member->name))
            warn(command, "%s: %s is copied as it is: sfumo cannot read it", path, member->name);
        return SFUMO_OK;
    }
    entry->format = format;
    bool keeps_name = command->format
                          ? has_extension(member->name, name_for_format(command, "-").text + 1)
                          : format->encoder != NULL;
    if (keeps_name && command->format)
        return sf_format_for(member->name, &entry->format);
    return keeps_name ? SFUMO_OK
                      : rename_page(&zip->heap, member, !has_picture_extension(member->name), entry,
                                    new_extension(command));
}

static int by_name(const void *a, const void *b) {
    return strcmp((*(entry *const *)a)->member.name, (*(entry *const *)b)->member.name);
}

/* Members that had one name keep having it. Others must not come to. */
static sfumo_status settle_clashes(const command *command, sf_zip_reader *zip, entry *entries) {
    entry **sorted = sf_heap_new(&zip->heap, (size_t)zip->count, sizeof(entry *));
    if (!sorted)
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i < zip->count; i++)
        sorted[i] = &entries[i];
    for (int round = 0; round < 2; round++) {
        qsort(sorted, (size_t)zip->count, sizeof(entry *), by_name);
        for (int first = 0, end; first < zip->count; first = end) {
            const char *old = zip->members[sorted[first] - entries].name;
            bool clash = false;
            for (end = first + 1; end < zip->count && !by_name(sorted + first, sorted + end); end++)
                clash |= strcmp(old, zip->members[sorted[end] - entries].name) != 0;
            if (clash && round)
                return SF_FAIL(SFUMO_BAD_DATA, "two members would both be named %s",
                               sorted[first]->member.name);
            for (int i = first; clash && i < end; i++) {
                const sf_zip_member *member = &zip->members[sorted[i] - entries];
                if (sorted[i]->member.name != member->name)
                    SF_TRY(
                        rename_page(&zip->heap, member, true, sorted[i], new_extension(command)));
            }
        }
    }
    return SFUMO_OK;
}

sfumo_status choose_entries(const command *command, const char *path, sf_zip_reader *zip,
                            entry **entries) {
    if (!(*entries = sf_heap_new(&zip->heap, (size_t)zip->count + 1, sizeof **entries)))
        return SF_OUT_OF_MEMORY();
    bool has_pages = false;
    for (int i = 0; i < zip->count; i++) {
        SF_TRY(choose_entry(command, path, zip, i, *entries + i));
        has_pages |= (*entries)[i].format != NULL;
    }
    return has_pages ? settle_clashes(command, zip, *entries)
                     : SF_FAIL(SFUMO_BAD_DATA, "it holds no pictures");
}
