/* libjxl, loaded on first use, and what JPEG XL's decoder and encoder share. */
#pragma once

#include <jxl/decode.h>
#include <jxl/encode.h>
#include <jxl/version.h>

#include "base/thread_pool.h"
#include "io/colour.h"
#include "io/module.h"

/* clang-format off */
#define SF_JXL_FUNCTIONS(X)                                                                       \
    X(JxlDecoderCreate) X(JxlDecoderDestroy) X(JxlDecoderReset) X(JxlDecoderSubscribeEvents)      \
    X(JxlDecoderSetParallelRunner) X(JxlDecoderSetKeepOrientation) X(JxlDecoderSetInput)          \
    X(JxlDecoderSetUnpremultiplyAlpha) X(JxlDecoderProcessInput) X(JxlDecoderGetBasicInfo)        \
    X(JxlDecoderGetExtraChannelInfo) X(JxlDecoderGetColorAsEncodedProfile)                        \
    X(JxlDecoderGetICCProfileSize) X(JxlDecoderGetColorAsICCProfile) X(JxlDecoderGetFrameHeader)  \
    X(JxlDecoderSetPreferredColorProfile) X(JxlDecoderSetDecompressBoxes) X(JxlDecoderGetBoxType) \
    X(JxlDecoderSetBoxBuffer) X(JxlDecoderReleaseBoxBuffer) X(JxlDecoderSkipFrames)               \
    X(JxlDecoderSetImageOutBuffer) X(JxlDecoderFlushImage) X(JxlEncoderCreate)                    \
    X(JxlEncoderDestroy) X(JxlEncoderSetParallelRunner) X(JxlEncoderInitBasicInfo)                \
    X(JxlEncoderSetBasicInfo) X(JxlEncoderSetColorEncoding) X(JxlEncoderSetICCProfile)            \
    X(JxlEncoderUseBoxes) X(JxlEncoderAddBox) X(JxlEncoderFrameSettingsCreate)                    \
    X(JxlEncoderFrameSettingsSetOption) X(JxlEncoderSetFrameLossless)                             \
    X(JxlEncoderSetFrameDistance) X(JxlEncoderInitFrameHeader) X(JxlEncoderSetFrameHeader)        \
    X(JxlEncoderAddImageFrame) X(JxlEncoderCloseBoxes) X(JxlEncoderCloseInput)                    \
    X(JxlEncoderProcessOutput) X(JxlEncoderGetError) X(JxlColorEncodingSetToSRGB)
/* clang-format on */

extern struct sf_libjxl { SF_JXL_FUNCTIONS(SF_MODULE_POINTER) } sf_jxl;

/* libjxl works on our threads. Free the pool afterwards. */
typedef struct sf_jxl_threads {
    sf_thread_pool *pool;
    int count;
} sf_jxl_threads;

/* Also loads the library. */
sfumo_status sf_start_jxl(int thread_count, sf_jxl_threads *threads);

/* A JxlParallelRunner, for those. */
JxlParallelRetCode sf_run_for_jxl(void *threads, void *context, JxlParallelRunInit start,
                                  JxlParallelRunFunction work, uint32_t first, uint32_t end);

/* Of packed u8, u16 or f32. */
JxlPixelFormat sf_jxl_layout(const sfumo_tensor *picture);

/* Both fail for a space that the other side has no words for. */
bool sf_codes_from_jxl(const JxlColorEncoding *encoding, sf_codes *codes);
bool sf_codes_to_jxl(sf_codes codes, bool is_grey, JxlColorEncoding *encoding);
