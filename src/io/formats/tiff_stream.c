/* libtiff on our files, with our messages. */

#include "io/formats/tiff_parts.h"
#include "io/module.h"
#include "os/descriptor.h"

static tmsize_t on_read(thandle_t handle, void *out, tmsize_t size) {
    sf_tiff_stream *stream = handle;
    sf_source *source = stream->source;
    tmsize_t count =
        source->window.data
            ? (tmsize_t)sf_read_at(source, stream->at + stream->shift, out, (size_t)size)
            : sf_read_descriptor(source->descriptor, stream->at, out, (size_t)size);
    stream->at += (uint64_t)SF_MAX(count, 0);
    return count;
}

static tmsize_t on_write(thandle_t handle, void *in, tmsize_t size) {
    sf_tiff_stream *stream = handle;
    if (!stream->error)
        stream->error =
            sf_write_descriptor(stream->source->descriptor, stream->at, in, (size_t)size);
    stream->at += (uint64_t)size;
    stream->source->size = SF_MAX(stream->source->size, stream->at);
    return stream->error ? -1 : size;
}

uint64_t sf_append_to_tiff(sf_tiff_stream *stream, const void *data, size_t size) {
    uint64_t start = stream->at = stream->source->size + stream->source->size % 2;
    on_write(stream, (void *)data, (tmsize_t)size);
    return start;
}

static toff_t on_size(thandle_t handle) {
    return ((sf_tiff_stream *)handle)->source->size;
}

static toff_t on_seek(thandle_t handle, toff_t offset, int whence) {
    sf_tiff_stream *stream = handle;
    return stream->at = offset + (whence == SEEK_CUR   ? stream->at
                                  : whence == SEEK_END ? on_size(handle)
                                                       : 0);
}

static int on_close(thandle_t handle) {
    (void)handle;
    return 0;
}

static _Thread_local bool complained;

bool sf_tiff_complained(void) {
    bool before = complained;
    complained = false;
    return before;
}

SF_PRINTF(2, 0) static void on_error(const char *module, const char *format, va_list arguments) {
    (void)module;
    char message[SF_ERROR_SIZE];
    sf_vformat(message, sizeof message, format, arguments);
    sf_set_error("%s", message);
    complained = true;
}

SF_PRINTF(2, 0) static void on_warning(const char *module, const char *format, va_list arguments) {
    (void)module;
    static const char *const signs[] = {"premature", "line length mismatch", "bad Huffman code",
                                        "bad arithmetic code", "instead of RST"};
    char message[SF_ERROR_SIZE];
    sf_vformat(message, sizeof message, format, arguments);
    const char *at = strstr(message, "Corrupt JPEG data: ");
    bool lost = at && strtol(strchr(at, ':') + 1, NULL, 10) > SF_MOST_STRAY_BYTES;
    for (int i = 0; i < SF_COUNT(signs); i++)
        lost |= strcasestr(message, signs[i]) != NULL;
    if (lost)
        sf_set_error("%s", message);
    complained |= lost;
}

struct sf_libtiff sf_tiff;

static void catch_messages(void) {
    sf_tiff.SetErrorHandler(on_error);
    sf_tiff.SetWarningHandler(on_warning);
}

#define NAME(name) "TIFF" #name,
#define NAMES(unused) SF_TIFF_FUNCTIONS(NAME)

static sf_module module = SF_MODULE("TIFF", SF_TIFF_FILES, NAMES, &sf_tiff, catch_messages);

sfumo_status sf_load_libtiff(void) {
    return sf_load_module(&module);
}

TIFF *sf_open_tiff(sf_tiff_stream *stream, const char *mode) {
    sf_set_error("no reason given");
    return sf_tiff.ClientOpen("TIFF", mode, stream, on_read, on_write, on_seek, on_close, on_size,
                              NULL, NULL);
}

int sf_tiff_short(TIFF *tiff, uint32_t tag, uint16_t otherwise) {
    sf_tiff.GetFieldDefaulted(tiff, tag, &otherwise);
    return otherwise;
}

uint32_t sf_tiff_long(TIFF *tiff, uint32_t tag) {
    uint32_t value = 0;
    sf_tiff.GetFieldDefaulted(tiff, tag, &value);
    return value;
}
