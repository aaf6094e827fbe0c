/* The lines of a YUV4MPEG2 stream, and the layout of its frames. */
#include "io/y4m.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

enum { TALLEST_SD = 576, NARROWEST_HD = 1280 };

static bool read_line(FILE *stream, char *line, int size) {
    char *end = fgets(line, size, stream) ? strchr(line, '\n') : NULL;
    if (end)
        *end = 0;
    return end;
}

static sfumo_status read_colour_space(const char *tag, sf_y4m *video) {
    const char *at = tag + 1;
    int64_t bits = 8;
    video->grey = sf_scan_word(&at, "mono");
    video->halved[0] = sf_scan_word(&at, "420");
    video->halved[1] = video->halved[0] || sf_scan_word(&at, "422");
    bool known = video->grey || video->halved[1] || sf_scan_word(&at, "444");
    video->cosited[0] = sf_scan_word(&at, "paldv");
    video->cosited[1] =
        !video->halved[0] || (*at && !sf_scan_word(&at, "jpeg")) || video->cosited[0];
    if (!sf_scan_word(&at, "mpeg2") && (video->grey || sf_scan_word(&at, "p")))
        sf_scan_integer(&at, &bits);
    if (!known || *at || bits < 8 || bits > 16)
        return SF_FAIL(SFUMO_BAD_DATA, "Y4M's %s is not supported: only mono, 420, 422 and 444 are",
                       tag);
    video->bits = (int)bits;
    return SFUMO_OK;
}

static sfumo_status read_aspect(const char *tag, sf_y4m *video) {
    const char *at = tag + 1;
    int64_t width, height;
    if (!sf_scan_integer(&at, &width) || !sf_scan_word(&at, ":") ||
        !sf_scan_integer(&at, &height) || *at || SF_MIN(width, height) < 0 ||
        SF_MAX(width, height) > INT32_MAX)
        return SF_FAIL(SFUMO_BAD_DATA, "Y4M's %s is not a pixel aspect, such as A1:1", tag);
    video->aspect[0] = (int)height, video->aspect[1] = (int)width;
    return SFUMO_OK;
}

static sfumo_status read_tag(const char *tag, sf_y4m *video) {
    const char *at = tag + 1;
    int64_t size = 0;
    if (*tag == 'W' || *tag == 'H') {
        if (sf_scan_integer(&at, &size) && !*at && size <= SF_MAX_SIDE)
            video->size[*tag == 'W'] = (int)SF_MAX(size, 0);
        return SFUMO_OK;
    }
    if (*tag == 'X' && sf_scan_word(&at, "COLORRANGE=")) {
        video->states_range = true;
        video->full_range = !strcmp(at, "FULL");
        return SFUMO_OK;
    }
    if (*tag == 'I' && (video->order = *at) == 'm')
        return SF_FAIL(SFUMO_BAD_DATA, "it mixes interlaced and progressive frames (Im): "
                                       "deinterlace it, or give it one field order");
    if (*tag == 'F')
        sf_format(video->rate, sizeof video->rate, " %s", tag);
    if (strchr("AFI", *tag))
        return *tag == 'A' ? read_aspect(tag, video) : SFUMO_OK;
    size_t length = strlen(video->tags);
    sf_format(video->tags + length, sizeof video->tags - length, " %s", tag);
    return *tag == 'C' ? read_colour_space(tag, video) : SFUMO_OK;
}

sfumo_status sf_read_y4m_header(FILE *stream, sf_y4m *video) {
    char line[sizeof video->tags], *rest;
    *video = (sf_y4m){.halved = {1, 1}, .bits = 8, .aspect = {-1, -1}};
    if (!read_line(stream, line, sizeof line) ||
        strncmp(line, SF_Y4M_MAGIC " ", sizeof SF_Y4M_MAGIC) != 0)
        return SF_FAIL(SFUMO_BAD_DATA, "not a picture, nor a Y4M stream with a whole header");
    for (char *tag = strtok_r(line + sizeof SF_Y4M_MAGIC, " ", &rest); tag;
         tag = strtok_r(NULL, " ", &rest))
        SF_TRY(read_tag(tag, video));
    if (!video->size[0] || !video->size[1])
        return SF_FAIL(SFUMO_BAD_DATA, "the Y4M header needs a width and a height from 1 to %d",
                       SF_MAX_SIDE);
    return SFUMO_OK;
}

void sf_write_y4m_header(FILE *stream, const sf_y4m *video) {
    fprintf(stream, SF_Y4M_MAGIC " W%d H%d%s", video->size[1], video->size[0], video->rate);
    if (video->order)
        fprintf(stream, " I%c", video->order);
    if (*video->aspect >= 0)
        fprintf(stream, " A%d:%d", video->aspect[1], video->aspect[0]);
    fprintf(stream, "%s%s\n", video->tags,
            !video->states_range ? ""
            : video->full_range  ? " XCOLORRANGE=FULL"
                                 : " XCOLORRANGE=LIMITED");
}

void sf_make_y4m_tags(sf_y4m *video, int64_t frames, int64_t seconds) {
    const char *layout = video->grey        ? "mono"
                         : video->halved[0] ? "420"
                         : video->halved[1] ? "422"
                                            : "444";
    const char *siting = !video->cosited[1] ? "jpeg" : video->cosited[0] ? "paldv" : "mpeg2";
    sf_format(video->rate, sizeof video->rate, " F%lld:%lld", (long long)frames,
              (long long)seconds);
    if (video->bits > 8)
        sf_format(video->tags, sizeof video->tags, " C%s%s%d", layout, video->grey ? "" : "p",
                  video->bits);
    else
        sf_format(video->tags, sizeof video->tags, " C%s%s", layout,
                  video->halved[0] && !video->grey ? siting : "");
}

sfumo_status sf_read_y4m_marker(FILE *stream, bool *found) {
    char line[256];
    if (!(*found = ungetc(getc(stream), stream) != EOF))
        return SFUMO_OK;
    return read_line(stream, line, sizeof line) && !strncmp(line, "FRAME", strlen("FRAME"))
               ? SFUMO_OK
               : SF_FAIL(SFUMO_BAD_DATA, "it does not start with FRAME");
}

sf_matrix sf_assumed_matrix(const sf_y4m *video) {
    return video->size[0] > TALLEST_SD || video->size[1] >= NARROWEST_HD ? SF_BT709 : SF_BT601;
}

/* The continued fraction stops at the exact ratio, or before it outgrows H.264's 16 bits. */
void sf_stretch_pixels(sf_y4m *video, const double step[2]) {
    double stretch = fabs(step[1] / step[0]);
    if (video->aspect[0] <= 0 || video->aspect[1] <= 0 || fabs(stretch - 1) < 1e-12)
        return;
    double rest = stretch * video->aspect[1] / video->aspect[0];
    rest = fmin(fmax(rest, 1.0 / UINT16_MAX), UINT16_MAX);
    double latest[2] = {0, 1}, earlier[2] = {1, 0};
    for (;;) {
        double whole = floor(rest + 1e-7);
        double next[2] = {whole * latest[0] + earlier[0], whole * latest[1] + earlier[1]};
        if (fmax(next[0], next[1]) > UINT16_MAX)
            break;
        memcpy(earlier, latest, sizeof latest);
        memcpy(latest, next, sizeof next);
        rest = 1 / fmax(rest - whole, 1e-7);
    }
    video->aspect[0] = (int)latest[0], video->aspect[1] = (int)latest[1];
}

int64_t sf_y4m_frame_bytes(const sf_y4m *video) {
    int64_t luma = 1, chroma = video->grey ? 0 : 2;
    for (int axis = 0; axis < 2; axis++) {
        luma *= video->size[axis];
        chroma *= (video->size[axis] + video->halved[axis]) >> video->halved[axis];
    }
    return (luma + chroma) * (video->bits > 8 ? 2 : 1);
}

sfumo_tensor sf_y4m_picture(const sf_y4m *video) {
    return sfumo_picture(NULL, video->bits > 8 ? SFUMO_U16 : SFUMO_U8, video->size[1],
                         video->size[0], video->grey ? 1 : 3, 0);
}

sf_planes sf_frame_planes(const sf_y4m *video, void *bytes) {
    sf_planes frame = {video, .site = video->cosited[0] ? 0 : 0.5f};
    sfumo_tensor plane = {.type = sf_y4m_picture(video).type, .rank = 2};
    for (int i = 0; i < (video->grey ? 1 : 3); i++) {
        for (int axis = 0; axis < 2; axis++) {
            int halved = i ? video->halved[axis] : 0;
            plane.shape[axis] = (video->size[axis] + halved) >> halved;
        }
        frame.plane[i] = sf_packed(&plane);
        frame.plane[i].data = bytes;
        bytes = (char *)bytes + sf_packed_size(&plane);
    }
    return frame;
}

/* Rows of chroma alternate between the fields too. They stay where they are in the frame, which is
 * a quarter of the way between the top field's rows, and three quarters in the bottom one. */
sf_planes sf_field_planes(sf_planes frame, int parity) {
    for (int i = 0; i < 3; i++)
        frame.plane[i] = sf_alternate_rows(frame.plane[i], parity);
    if (!frame.video->cosited[0])
        frame.site = parity ? 0.75f : 0.25f;
    return frame;
}
