/* What JPEG's decoder and encoder share. */
#pragma once

#include <setjmp.h>
#include <stdio.h> /* before jpeglib.h, which needs FILE */

#include <jpeglib.h>

/* After jpeglib.h: the messages' numbers depend on its version, which differs among distributions.
 */
#include <jerror.h>

#include "base/base.h"

/* Each is followed by a zero. */
#define SF_JPEG_EXIF "Exif\0"
#define SF_JPEG_XMP "http://ns.adobe.com/xap/1.0/"
#define SF_JPEG_PHOTOSHOP "Photoshop 3.0"

enum { SF_JPEG_EXIF_MARKER = JPEG_APP0 + 1, SF_JPEG_PHOTOSHOP_MARKER = JPEG_APP0 + 13 };

typedef struct sf_jpeg_errors {
    struct jpeg_error_mgr manager;
    const char *context;
    jmp_buf escape;
} sf_jpeg_errors;

static inline void sf_tell_jpeg_error(j_common_ptr jpeg) {
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    sf_set_error("%s: %s", ((sf_jpeg_errors *)jpeg->err)->context, message);
}

static inline void sf_escape_jpeg(j_common_ptr jpeg) {
    sf_tell_jpeg_error(jpeg);
    longjmp(((sf_jpeg_errors *)jpeg->err)->escape, 1);
}

static inline struct jpeg_error_mgr *sf_catch_jpeg_errors(sf_jpeg_errors *errors,
                                                          const char *context) {
    jpeg_std_error(&errors->manager)->error_exit = sf_escape_jpeg;
    errors->context = context;
    return &errors->manager;
}

/* After the longjmp. */
static inline sfumo_status sf_jpeg_failure(const sf_jpeg_errors *errors, sfumo_status otherwise) {
    return errors->manager.msg_code == JERR_OUT_OF_MEMORY ? SF_OUT_OF_MEMORY() : otherwise;
}

/* jpeg_scans.c. For both, the source is at the start of a scan's data. */

/* False if the picture's end marker is missing. */
bool sf_count_jpeg_scans(j_decompress_ptr jpeg, int64_t *scans);

/* Whether zeros have replaced a part of the scan, as after a disk's fault or a broken download. */
bool sf_jpeg_scan_has_hole(j_decompress_ptr jpeg);

/* jpeg_markers.c */
struct sf_reader;
sfumo_status sf_read_jpeg_markers(struct sf_reader *reader, j_decompress_ptr jpeg);
