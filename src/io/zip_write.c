#include <errno.h>
#include <minizip/zip.h>

#include "io/zip.h"

static voidpf borrow_stream(voidpf stream, const void *name, int mode) {
    (void)name, (void)mode;
    return stream;
}

static int leave_open(voidpf opaque, voidpf stream) {
    (void)opaque, (void)stream;
    return 0;
}

sfumo_status sf_begin_zip(sf_zip_writer *zip, FILE *stream) {
    zlib_filefunc64_def calls;
    fill_fopen64_filefunc(&calls);
    calls.zopen64_file = borrow_stream;
    calls.zclose_file = leave_open;
    calls.opaque = stream;
    zip->handle = zipOpen2_64("", APPEND_STATUS_CREATE, NULL, &calls);
    return zip->handle ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

static sfumo_status written(int error) {
    return error ? sf_fail_system("write", error == ZIP_ERRNO ? errno : ENOMEM) : SFUMO_OK;
}

sfumo_status sf_end_zip(sf_zip_writer *zip, const char *comment, sfumo_status status) {
    int error = zip->handle ? zipClose(zip->handle, comment) : 0;
    return status ? status : written(error);
}

sfumo_status sf_pack_member(sf_zip_writer *zip, const sf_zip_member *like, FILE *from) {
    if (fflush(from) || !sf_seek(from, 0))
        return sf_fail_system("write", errno);
    const sf_bytes *extra = &like->extra;
    bool is_large = sf_stat_stream(from).identity.size >= INT32_MAX;
    SF_TRY(written(zipOpenNewFileInZip4_64(
        zip->handle, like->name,
        &(zip_fileinfo){.dosDate = like->date, .external_fa = like->attributes}, extra->data,
        (uInt)extra->size, extra->data, (uInt)extra->size, like->comment, (int)like->method,
        like->method ? Z_BEST_SPEED : 0, false, -MAX_WBITS, DEF_MEM_LEVEL, Z_DEFAULT_STRATEGY, NULL,
        0, like->made_by, like->flags & SF_ZIP_UTF8, is_large)));
    char chunk[SF_ZIP_CHUNK_BYTES];
    for (size_t count; (count = fread(chunk, 1, sizeof chunk, from));)
        SF_TRY(written(zipWriteInFileInZip(zip->handle, chunk, (unsigned)count)));
    return ferror(from) ? sf_fail_system("read", errno) : written(zipCloseFileInZip(zip->handle));
}
