/* giflib, loaded on first use, and what GIF's decoder and encoder share. */
#pragma once

#include <gif_lib.h>

#include "io/module.h"

/* clang-format off */
#define SF_GIF_FUNCTIONS(X)                                                                       \
    X(DGifOpen) X(DGifCloseFile) X(DGifGetRecordType) X(DGifGetImageHeader) X(DGifGetLine)        \
    X(DGifGetCode) X(DGifGetCodeNext) X(DGifGetExtension) X(DGifGetExtensionNext)                 \
    X(DGifExtensionToGCB) X(EGifOpen) X(EGifCloseFile) X(EGifSetGifVersion) X(EGifPutScreenDesc)  \
    X(EGifPutImageDesc) X(EGifPutLine) X(EGifPutComment) X(EGifPutExtension)                      \
    X(EGifGCBToExtension) X(GifErrorString) X(GifFreeMapObject)
/* clang-format on */

extern struct sf_giflib { SF_GIF_FUNCTIONS(SF_MODULE_POINTER) } sf_gif;
extern sf_module sf_gif_module;

/* The names of applications' extensions. */
#define SF_GIF_LOOPS "NETSCAPE2.0"
#define SF_GIF_XMP "XMP DataXMP"

/* XMP is not cut into blocks. These bytes after it lead any reader of blocks to the end. */
enum { SF_GIF_NAME_BYTES = 11, SF_GIF_XMP_TRAILER = 258 };
