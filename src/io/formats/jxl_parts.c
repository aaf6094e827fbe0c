#include "io/formats/jxl_parts.h"

#include <math.h>

enum { LAST_PRIMARIES = 22, DISPLAY_P3 = 12 };

struct sf_libjxl sf_jxl;
static sf_module module = SF_MODULE("JPEG XL", SF_JXL_FILES, SF_JXL_FUNCTIONS, &sf_jxl, NULL);

sfumo_status sf_start_jxl(int thread_count, sf_jxl_threads *threads) {
    SF_TRY(sf_load_module(&module));
    threads->count = SF_MAX(thread_count, 1);
    return (threads->pool = sf_thread_pool_create(threads->count)) ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

typedef struct range {
    void *context;
    JxlParallelRunFunction work;
    uint32_t first;
} range;

static void run_one(void *context, int64_t index, int worker) {
    const range *range = context;
    range->work(range->context, range->first + (uint32_t)index, (size_t)worker);
}

JxlParallelRetCode sf_run_for_jxl(void *threads, void *context, JxlParallelRunInit start,
                                  JxlParallelRunFunction work, uint32_t first, uint32_t end) {
    const sf_jxl_threads *ours = threads;
    JxlParallelRetCode code = start(context, (size_t)sf_clamp(end - first, 1, ours->count));
    if (!code)
        sf_thread_pool_run(ours->pool, end - first, run_one, &(range){context, work, first});
    return code;
}

JxlPixelFormat sf_jxl_layout(const sfumo_tensor *picture) {
    return (JxlPixelFormat){(uint32_t)sf_channels(picture),
                            picture->type == SFUMO_U8    ? JXL_TYPE_UINT8
                            : picture->type == SFUMO_U16 ? JXL_TYPE_UINT16
                                                         : JXL_TYPE_FLOAT};
}

static bool is_near(const double *a, const double *b) {
    return fabs(a[0] - b[0]) < 0.001 && fabs(a[1] - b[1]) < 0.001;
}

/* JPEG XL has H.273's codes for these. Its curve of BT.709 is not the one that viewers give AVIF.
 */
static bool is_shared_transfer(int code) {
    return code == SF_SRGB_TRANSFER || code == SF_LINEAR_TRANSFER || code == SF_PQ_TRANSFER ||
           code == SF_HLG_TRANSFER;
}

bool sf_codes_from_jxl(const JxlColorEncoding *encoding, sf_codes *codes) {
    *codes = (sf_codes){1, (int)encoding->transfer_function};
    for (sf_colour_space space;
         is_shared_transfer(codes->transfer) && codes->primaries <= LAST_PRIMARIES;
         codes->primaries++) {
        sf_space_of_codes(*codes, &space);
        if (is_near(space.white, encoding->white_point_xy) &&
            (encoding->color_space == JXL_COLOR_SPACE_GRAY ||
             (is_near(space.primaries[0], encoding->primaries_red_xy) &&
              is_near(space.primaries[1], encoding->primaries_green_xy) &&
              is_near(space.primaries[2], encoding->primaries_blue_xy))))
            return true;
    }
    return false;
}

bool sf_codes_to_jxl(sf_codes codes, bool is_grey, JxlColorEncoding *encoding) {
    sf_colour_space space;
    sf_space_of_codes(codes, &space);
    sf_jxl.JxlColorEncodingSetToSRGB(encoding, is_grey);
    encoding->transfer_function = (JxlTransferFunction)codes.transfer;
    encoding->white_point =
        is_near(space.white, sf_srgb.white) ? JXL_WHITE_POINT_D65 : JXL_WHITE_POINT_CUSTOM;
    encoding->primaries = is_grey || codes.primaries == JXL_PRIMARIES_SRGB ? JXL_PRIMARIES_SRGB
                          : codes.primaries == JXL_PRIMARIES_2100          ? JXL_PRIMARIES_2100
                          : codes.primaries == DISPLAY_P3                  ? JXL_PRIMARIES_P3
                                                                           : JXL_PRIMARIES_CUSTOM;
    double *points[] = {encoding->primaries_red_xy, encoding->primaries_green_xy,
                        encoding->primaries_blue_xy};
    memcpy(encoding->white_point_xy, space.white, sizeof space.white);
    for (int c = 0; c < 3; c++)
        memcpy(points[c], space.primaries[c], sizeof space.white);
    return *space.white > 0 && !codes.narrow && is_shared_transfer(codes.transfer);
}
