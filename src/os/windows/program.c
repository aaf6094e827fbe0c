#include "os/program.h"

#include "base/text.h"
#include "os/descriptor.h"
#include "os/pipe.h"
#include "os/windows/win32.h"

enum { STDIN, STDOUT, STDERR, STREAMS };

/* As the C runtime will split it: backslashes are doubled where a quote follows them. */
static void append_quoted(sf_text *line, const char *word) {
    sf_append(line, line->length ? " \"" : "\"");
    while (*word) {
        int slashes = (int)strspn(word, "\\");
        char next = word[slashes];
        sf_append(line, "%.*s%.*s%s%.1s", slashes, word, next && next != '"' ? 0 : slashes, word,
                  next == '"' ? "\\" : "", word + slashes);
        word += slashes + (next != 0);
    }
    sf_append(line, "\"");
}

static wchar_t *command_line_of(const char *const *words) {
    sf_text line = {0};
    for (; *words; words++)
        append_quoted(&line, *words);
    wchar_t *wide = line.failed ? NULL : calloc(line.length + 1, sizeof *wide);
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, line.data, -1, wide, (int)line.length + 1);
    free(line.data);
    return wide;
}

/* The list keeps out the pipes of programs that other threads are starting. Returns 0 or an errno.
 */
static int create_process(const wchar_t *file, wchar_t *line, HANDLE streams[STREAMS],
                          sf_child *child) {
    void *room[32];
    SIZE_T size = sizeof room;
    STARTUPINFOEXW start = {{sizeof start, .dwFlags = STARTF_USESTDHANDLES,
                             .hStdInput = streams[STDIN], .hStdOutput = streams[STDOUT],
                             .hStdError = streams[STDERR]},
                            (void *)room};
    if (!InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &size))
        return sf_last_errno();
    for (int i = 0; i < STREAMS; i++)
        SetHandleInformation(streams[i], HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    PROCESS_INFORMATION started = {0};
    DWORD flags = EXTENDED_STARTUPINFO_PRESENT | (GetConsoleCP() ? 0 : CREATE_NO_WINDOW);
    bool runs =
        UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                  streams, STREAMS * sizeof *streams, NULL, NULL) &&
        CreateProcessW(file, line, NULL, NULL, true, flags, NULL, NULL, &start.StartupInfo,
                       &started);
    int error = runs ? 0 : sf_last_errno();
    DeleteProcThreadAttributeList(start.lpAttributeList);
    if (runs)
        CloseHandle(started.hThread);
    child->process = (intptr_t)started.hProcess;
    return error;
}

/* Puts the program's end of a new pipe in its place among `streams`. */
static bool open_pipe(bool writes, HANDLE streams[STREAMS], sf_child *child) {
    HANDLE ends[2];
    if (!CreatePipe(&ends[0], &ends[1], NULL, SF_PIPE_BYTES))
        return !sf_last_errno();
    streams[writes ? STDIN : STDOUT] = ends[!writes];
    return (child->pipe = sf_stream_for(ends[writes], writes ? "wb" : "rb"));
}

static int spawn(const char *const *words, sf_piping piping, sf_child *child) {
    sf_wide name, file;
    if (!sf_to_wide(*words, &name) ||
        !(sf_find_beside_self(name.text, &file) || sf_find_along_path(name.text, &file)))
        return ENOENT;
    HANDLE streams[STREAMS] = {[STDERR] = sf_handle_behind(child->messages)};
    wchar_t *line = command_line_of(words);
    int error = !line                                                        ? ENOMEM
                : piping && !open_pipe(piping == SF_PIPE_TO, streams, child) ? errno
                                                                             : 0;
    for (int i = STDIN; i <= STDOUT && !error; i++)
        if (!streams[i] && !(streams[i] = sf_open_handle("NUL", GENERIC_READ | GENERIC_WRITE, 0)))
            error = errno;
    if (!error)
        error = create_process(file.text, line, streams, child);
    for (int i = STDIN; i <= STDOUT; i++)
        if (streams[i])
            CloseHandle(streams[i]);
    free(line);
    return error;
}

sfumo_status sf_start_child(const char *const *words, sf_piping piping, sf_child *child) {
    *child = (sf_child){.messages = sf_open_memory_file()};
    int error = child->messages < 0 ? errno : spawn(words, piping, child);
    if (!error)
        return SFUMO_OK;
    if (child->pipe)
        fclose(child->pipe);
    if (child->messages >= 0)
        sf_close_descriptor(child->messages);
    *child = (sf_child){0};
    return SF_FAIL(SFUMO_IO_ERROR, "cannot run %s: %s", *words, strerror(error));
}

bool sf_end_child(sf_child *child, bool kills, char *messages, size_t size) {
    HANDLE process = (HANDLE)child->process; /* NOLINT: it is a handle */
    *messages = 0;
    if (!process)
        return true;
    if (kills)
        TerminateProcess(process, EXIT_FAILURE);
    if (child->pipe)
        fclose(child->pipe);
    DWORD status = EXIT_FAILURE;
    WaitForSingleObject(process, INFINITE);
    GetExitCodeProcess(process, &status);
    CloseHandle(process);
    int64_t length = sf_read_descriptor(child->messages, 0, messages, size - 1);
    for (int64_t from = 0, to = 0; from <= SF_MAX(length, 0); from++) /* its lines end in \r\n */
        if (from >= length || messages[from] != '\r')
            messages[to++] = from < length ? messages[from] : 0;
    sf_close_descriptor(child->messages);
    *child = (sf_child){0};
    return !status;
}
