/* Outputs that appear whole or not at all. One is written under a hidden name that nobody else can
 * read, and on NTFS is marked for deletion meanwhile, so that even a killed process leaves nothing.
 */
#include "os/output.h"

#include "base/stamp.h"
#include "base/text.h"
#include "os/attributes.h"
#include "os/process.h"
#include "os/windows/win32.h"

/* A virus scanner or the indexer may hold a new file for a moment. */
#define PATIENCE_SECONDS 1.0

SF_STATIC_MUTEX(lock);
static sf_output *hidden_outputs;

static sfumo_status outcome(int error) {
    return error ? sf_fail_system("write", error) : SFUMO_OK;
}

static sfumo_status last_failure(void) {
    if (GetLastError() == ERROR_SHARING_VIOLATION)
        return SF_FAIL(SFUMO_IO_ERROR, "cannot write: another program has it open");
    return outcome(sf_last_errno());
}

/* libtiff reads back what it wrote. Returns 0 or an errno. */
static int create_hidden(sf_output *output) {
    sf_wide path;
    if (!sf_wide_path(output->hidden, &path))
        return errno;
    HANDLE file = CreateFileW(path.text, GENERIC_READ | GENERIC_WRITE | DELETE, FILE_SHARE_DELETE,
                              NULL, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL);
    if (file == INVALID_HANDLE_VALUE)
        return sf_last_errno();
    if ((output->stream = sf_stream_for(file, "wb")))
        return 0;
    DeleteFileW(path.text);
    return EMFILE;
}

static int appear_hidden(sf_output *output) {
    static unsigned serial;
    int error = EEXIST, folder = (int)(sf_base_name(output->path) - output->path);
    sf_mutex_lock(&lock);
    while (error == EEXIST)
        error = sf_format(output->hidden, PATH_MAX, "%.*s.sfumo-%ld-%u.tmp", folder, output->path,
                          sf_process_id(), serial++) < PATH_MAX
                    ? create_hidden(output)
                    : ENAMETOOLONG;
    if (!error) {
        output->next = hidden_outputs;
        hidden_outputs = output;
    }
    sf_mutex_unlock(&lock);
    return error;
}

static void forget_hidden(const sf_output *output) {
    sf_mutex_lock(&lock);
    sf_output **link = &hidden_outputs;
    while (*link != output)
        link = &(*link)->next;
    *link = output->next;
    sf_mutex_unlock(&lock);
}

void sf_abandon_outputs(void) {
    sf_mutex_lock(&lock);
    for (const sf_output *output = hidden_outputs; output; output = output->next)
        sf_remove_file(output->hidden);
}

static bool mark_for_deletion(FILE *stream, bool deletes) {
    return SetFileInformationByHandle(sf_handle_of(stream), FileDispositionInfo,
                                      &(FILE_DISPOSITION_INFO){deletes},
                                      sizeof(FILE_DISPOSITION_INFO));
}

/* Lesser file systems may not let the mark be taken off. */
static bool is_on_ntfs(FILE *stream) {
    wchar_t name[MAX_PATH + 1] = L"";
    GetVolumeInformationByHandleW(sf_handle_of(stream), NULL, 0, NULL, NULL, NULL, name, MAX_PATH);
    return !wcscmp(name, L"NTFS");
}

/* Windows would refuse such a name only at the end, or take a colon for the start of a stream. */
static sfumo_status check_name(const char *path) {
    const char *name = sf_base_name(path), *bad = strpbrk(name, "<>:\"|?*");
    sf_wide wide;
    if (bad)
        return SF_FAIL(SFUMO_IO_ERROR, "cannot write: Windows allows no %c in a name", *bad);
    return outcome(!sf_to_wide(name, &wide) ? errno : wcslen(wide.text) > 255 ? ENAMETOOLONG : 0);
}

static sfumo_status open_device(sf_output *output, const char *path) {
    HANDLE device = sf_open_handle(path, GENERIC_WRITE, 0);
    return outcome(device && (output->stream = sf_stream_for(device, "wb")) ? 0 : errno);
}

static sfumo_status check_writable(const char *path) {
    HANDLE file = sf_open_handle(path, GENERIC_WRITE, 0);
    if (!file)
        return last_failure();
    CloseHandle(file);
    return SFUMO_OK;
}

sfumo_status sf_output_open(sf_output *output, const char *path) {
    *output = (sf_output){.stream = strcmp(path, "-") ? NULL : sf_as_binary(stdout)};
    if (output->stream)
        return SFUMO_OK;
    sf_file_kind old = sf_stat(path).kind;
    if (old == SF_SPECIAL_FILE)
        return open_device(output, path);
    SF_TRY(outcome(old == SF_FOLDER ? EISDIR : !old && errno != ENOENT ? errno : 0));
    SF_TRY(check_name(path));
    if ((output->replaces = old))
        SF_TRY(check_writable(path));
    bool resolved = old && sf_real_path(path, output->path); /* a link then leads to the new file */
    if (!resolved && sf_format(output->path, PATH_MAX, "%s", path) >= PATH_MAX)
        return outcome(ENAMETOOLONG);
    SF_TRY(outcome(appear_hidden(output)));
    sf_apply_stamp(output->stream);
    sfumo_status status = old ? sf_inherit_attributes(path, output->stream) : SFUMO_OK;
    output->unnamed = is_on_ntfs(output->stream) && mark_for_deletion(output->stream, true);
    return status ? sf_output_close(output, status) : SFUMO_OK;
}

/* Cuts a path back to the first name in it that is missing. */
static sfumo_status cut_to_first_missing(char *path) {
    for (char *name; (name = (char *)sf_base_name(path)) > path + 1; name[-1] = 0) {
        SF_TRY(check_name(path));
        if (!sf_is_separator(name[-1]) || sf_stat(sf_folder_of(path).text).kind || errno != ENOENT)
            break;
    }
    return SFUMO_OK;
}

/* Only trying tells for sure. A pipe is not tried, as its reader would take that for the end. */
sfumo_status sf_check_output(const char *path, bool makes_folders) {
    if (!strcmp(path, "-") || sf_stat(path).kind == SF_SPECIAL_FILE)
        return SFUMO_OK;
    char first[PATH_MAX];
    if (sf_format(first, sizeof first, "%s", path) >= PATH_MAX)
        return outcome(ENAMETOOLONG);
    if (makes_folders)
        SF_TRY(cut_to_first_missing(first));
    sf_output trial;
    SF_TRY(sf_output_open(&trial, first));
    sf_output_close(&trial, SFUMO_IO_ERROR); /* any failure discards it */
    return SFUMO_OK;
}

/* ReplaceFileW() keeps the old file's access list, and works while the job still reads that file.
 * Some drives lack it, and then a plain move does. */
static bool move(const sf_wide *from, const sf_wide *to, const sf_wide *aside) {
    if (aside && ReplaceFileW(to->text, from->text, aside->text, 0, NULL, NULL))
        return true;
    return !(aside && GetLastError() == ERROR_SHARING_VIOLATION) &&
           MoveFileExW(from->text, to->text, MOVEFILE_REPLACE_EXISTING);
}

/* Replacing takes several steps, so the old file is put aside until the new one is there. */
static sfumo_status put_in_place(const sf_output *output) {
    sf_wide from, to, aside;
    if (!sf_wide_path(output->hidden, &from) || !sf_wide_path(output->path, &to))
        return outcome(errno);
    aside = from;
    wcscpy(wcsrchr(aside.text, '.'), L".old");
    for (double end = sf_now() + PATIENCE_SECONDS;
         !move(&from, &to, output->replaces ? &aside : NULL); sf_sleep(PATIENCE_SECONDS / 50))
        if (sf_last_errno() != EACCES || sf_now() > end) {
            sfumo_status status = last_failure();
            MoveFileW(aside.text, to.text);
            return status;
        }
    if (output->replaces)
        DeleteFileW(aside.text);
    return SFUMO_OK;
}

sfumo_status sf_output_close(sf_output *output, sfumo_status status) {
    /* A failed write is the cause of whatever the encoder reported. The C runtime takes a closed
     * pipe for a wrong argument. */
    if (fflush(output->stream) || ferror(output->stream))
        status = outcome(errno == EINVAL && !*output->hidden ? EPIPE : errno);
    if (!status && output->unnamed && !mark_for_deletion(output->stream, false))
        status = last_failure();
    if (output->stream != stdout && fclose(output->stream) && !status)
        status = outcome(errno);
    if (!*output->hidden)
        return status;
    if (status || (status = put_in_place(output)))
        sf_remove_file(output->hidden);
    forget_hidden(output);
    return status;
}
