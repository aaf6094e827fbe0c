#include "footage.h"

#include "base/text.h"

sfumo_tensor picture_of(const footage *footage) {
    const sf_y4m *planes = &footage->planes;
    const sfumo_tensor picture = sf_y4m_picture(planes);
    return footage->packed ? sfumo_picture(NULL, picture.type, planes->size[1], planes->size[0],
                                           footage->packed, 0)
                           : picture;
}

int64_t frame_bytes(const footage *footage) {
    const sfumo_tensor picture = picture_of(footage);
    return footage->packed ? sf_packed_size(&picture) : sf_y4m_frame_bytes(&footage->planes);
}

pixel_format pixel_format_of(const footage *footage) {
    static const char *const packed[2][2] = {{"rgb24", "rgba"}, {"rgb48le", "rgba64le"}};
    const sf_y4m *planes = &footage->planes;
    const char *layout = planes->grey        ? "gray"
                         : planes->halved[0] ? "yuv420p"
                         : planes->halved[1] ? "yuv422p"
                                             : "yuv444p";
    pixel_format format;
    if (footage->packed || planes->bits == 8)
        sf_format(format.name, sizeof format.name, "%s",
                  footage->packed ? packed[planes->bits > 8][footage->packed == 4] : layout);
    else
        sf_format(format.name, sizeof format.name, "%s%dle", layout, planes->bits);
    return format;
}

const char *range_name(const footage *footage) {
    const sf_y4m *planes = &footage->planes;
    return planes->full_range || (planes->grey && !planes->states_range) ? "pc" : "tv";
}

const char *matrix_name(sf_matrix matrix) {
    return matrix == SF_BT601 ? "bt601" : matrix == SF_BT709 ? "bt709" : "bt2020";
}

/* The rare ones take the nearest. That changes only what the stages see, as the result is coded
 * with the same matrix and keeps the tag. */
sf_matrix matrix_of(int code) {
    enum { FCC = 4, SMPTE_240 = 7 };
    if (code == CODE_RGB || code == CODE_UNSTATED)
        return SF_MATRIX_BY_SIZE;
    return code >= FCC && code <= CODE_525_LINES   ? SF_BT601
           : code == CODE_709 || code == SMPTE_240 ? SF_BT709
                                                   : SF_BT2020;
}

void tag_colours(const footage *from, footage *to) {
    colour_tags *tags = &to->colour;
    const sf_matrix matrix = to->planes.matrix, assumed = sf_assumed_matrix(&from->planes);
    const bool guess_holds = tags->matrix == CODE_UNSTATED && matrix == assumed &&
                             matrix == sf_assumed_matrix(&to->planes);
    if (matrix_of(tags->matrix) == matrix || guess_holds || to->planes.grey)
        return;
    const int rows = tags->matrix == CODE_UNSTATED && assumed == SF_BT601 ? *from->planes.size : 0;
    tags->matrix = matrix == SF_BT601 ? CODE_525_LINES : matrix == SF_BT709 ? CODE_709 : CODE_2020;
    if (tags->primaries == CODE_UNSTATED)
        tags->primaries = matrix == SF_BT2020          ? CODE_2020
                          : rows == 576                ? CODE_625_LINES
                          : rows == 480 || rows == 486 ? CODE_525_LINES
                                                       : CODE_709;
    if (tags->transfer == CODE_UNSTATED)
        tags->transfer = CODE_709;
}
