/* Results that leave as packed RGB or RGBA. */
#include <string.h>

#include "base/copy.h"
#include "route.h"

/* `count` channels from the first, or with a `step` of 0 that one over and over. */
static sfumo_tensor channels_of(const sfumo_tensor *picture, int first, int count, int step) {
    sfumo_tensor view = *picture;
    view.offset += first * sf_channel_stride(picture);
    view.rank = 3, view.shape[2] = count, view.strides[2] = step * sf_channel_stride(picture);
    return view;
}

SF_INLINE void flatten(void *pixels, bool wide, int64_t count, const double background[3]) {
    const uint32_t top = wide ? UINT16_MAX : UINT8_MAX;
    uint32_t behind[3];
    for (int c = 0; c < 3; c++)
        behind[c] = (uint32_t)(background[c] * top + 0.5);
#define AT(i) (uint32_t)(wide ? ((uint16_t *)pixels)[i] : ((uint8_t *)pixels)[i])
    for (int64_t at = 0; at < 4 * count; at += 4)
        for (int c = 0; c < 3; c++) {
            const uint32_t level =
                (AT(at + c) * AT(at + 3) + behind[c] * (top - AT(at + 3)) + top / 2) / top;
            if (wide)
                ((uint16_t *)pixels)[at + c] = (uint16_t)level;
            else
                ((uint8_t *)pixels)[at + c] = (uint8_t)level;
        }
#undef AT
}

void pack_result(const route *route, const sfumo_tensor *result, void *bytes) {
    const int channels = sf_channels(result);
    const sfumo_tensor out =
        sfumo_picture(bytes, result->type, sf_width(result), sf_height(result), route->packed, 0);
    if (channels == route->packed) {
        if (result->data != bytes)
            sf_copy_host(result, &out);
    } else {
        const sfumo_tensor colours = channels_of(result, 0, 3, channels > 2),
                           rgb = channels_of(&out, 0, 3, 1), last = channels_of(&out, 3, 1, 1),
                           alpha = channels_of(result, 1, 1, 1);
        if (route->packed == 4) /* opaque, unless the result has alpha */
            memset(bytes, 0xff, (size_t)sf_packed_size(&out));
        sf_copy_host(&colours, &rgb);
        if (channels == 2)
            sf_copy_host(&alpha, &last);
    }
    const int64_t count = (int64_t)sf_width(result) * sf_height(result);
    if (route->background && result->type == SFUMO_U16)
        flatten(bytes, true, count, route->background);
    else if (route->background)
        flatten(bytes, false, count, route->background);
}
