/* libtiff, loaded on first use. It brings six more libraries, C++'s among them, which would take a
 * third of the time that the command needs to start. */
#pragma once

#include <tiffio.h>

#include "base/base.h"

/* clang-format off */
#define SF_TIFF_FUNCTIONS(X)                                                                      \
    X(ClientOpen) X(Close) X(CurrentDirOffset) X(DataWidth) X(FieldDataType) X(FieldPassCount)    \
    X(FindField) X(GetField) X(GetFieldDefaulted) X(GetStrileByteCount) X(GetStrileOffset)        \
    X(IsTiled) X(MergeFieldInfo) X(NumberOfStrips) X(NumberOfTiles) X(RGBAImageOK)                \
    X(ReadEncodedStrip) X(ReadEncodedTile) X(ReadRGBAImageOriented) X(ScanlineSize64)             \
    X(SetErrorHandler) X(SetField) X(SetSubDirectory) X(SetWarningHandler) X(TileRowSize64)       \
    X(TileSize64) X(VStripSize64) X(WriteDirectory) X(WriteEncodedStrip) X(IsBigTIFF)
/* clang-format on */

#define SF_TIFF_POINTER(name) __typeof__(TIFF##name) *name; /* NOLINT */

/* Filled in by sf_load_libtiff(). */
extern struct sf_libtiff { SF_TIFF_FUNCTIONS(SF_TIFF_POINTER) } sf_tiff;

/* In tiff_stream.c. */
sfumo_status sf_load_libtiff(void);
