#include "containers.h"

#include "../targets.h"
#include "ffmpeg.h"

#define ONLY_READ ".avi .ts .mts .m2ts .mpg .mpeg .vob .flv .wmv .asf .ogv .mxf .dv .3gp .nut .ivf "
#define PCM "pcm_u8 pcm_s16le pcm_s16be pcm_s24le pcm_s24be pcm_s32le pcm_s32be pcm_f32le "

static const container containers[] = {
    {".mp4 .m4v ", "MP4", "mp4", "h264 hevc av1 vp9 ", "h264", "hevc", "",
     "aac ac3 eac3 dts mp2 mp3 alac flac opus ", "aac", "mov_text dvd_subtitle ", "mov_text",
     QUICKTIME, .holds_covers = true},
    {".mov ", "MOV", "mov", "h264 hevc prores ", "h264", "hevc", "prores",
     "aac ac3 eac3 mp2 mp3 alac amr_nb amr_wb " PCM, "aac", "mov_text eia_608 ", "mov_text",
     QUICKTIME},
    {".mkv ", "MKV", "matroska", "h264 hevc av1 vp9 prores ffv1 ", "h264", "hevc", "ffv1",
     "aac ac3 eac3 dts truehd mlp mp1 mp2 mp3 alac flac opus vorbis wavpack tta wmav2 " PCM, "flac",
     "subrip ass ssa webvtt dvd_subtitle dvb_subtitle hdmv_pgs_subtitle ", "subrip", MATROSKA,
     .holds_covers = true, .holds_attachments = true},
    {".webm ", "WebM", "webm", "vp9 av1 ", "vp9", "vp9", "", "opus vorbis ", "libopus", "webvtt ",
     "webvtt", MATROSKA},
};

const container *container_for(const char *path) {
    for (int i = 0; i < SF_COUNT(containers); i++)
        if (is_listed(extension_of(path), containers[i].extensions))
            return &containers[i];
    return NULL;
}

bool is_movie_output(const char *path) {
    return container_for(path);
}

bool is_video_output(const char *path) {
    return container_for(path) || has_extension(path, ".y4m");
}

bool has_movie_extension(const char *path) {
    return container_for(path) || is_listed(extension_of(path), ONLY_READ);
}

static bool is_matroska(const uint8_t *head) {
    return !memcmp(head, "\x1a\x45\xdf\xa3", 4);
}

static bool is_avi(const uint8_t *head) {
    return !memcmp(head, "RIFF", 4) && !memcmp(head + 8, "AVI ", 4);
}

/* Whether these bytes start one of the boxes that an MP4 or MOV file is a row of. */
static bool is_box(const uint8_t *head) {
    char type[5] = {0};
    return is_listed(memcpy(type, head + 4, 4), "ftyp moov mdat moof wide free skip ");
}

static bool read_at(FILE *stream, uint64_t offset, uint8_t *bytes, size_t size) {
    memset(bytes, 0, size);
    return sf_seek(stream, (int64_t)offset) && fread(bytes, 1, size, stream);
}

bool is_video_input(const char *path, FILE *stream, const char *output) {
    if (is_y4m(stream))
        return true;
    if (is_stream(path))
        return is_movie_output(output);
    uint8_t head[SF_MAX(SF_HEAD_BYTES, 12)];
    read_at(stream, 0, head, sizeof head);
    sf_seek(stream, 0);
    return !sf_recognise(head) && (has_movie_extension(path) || is_matroska(head) || is_avi(head) ||
                                   (is_box(head) && !has_known_extension(path)));
}

static uint64_t big_endian(const uint8_t *bytes, int count) {
    uint64_t number = 0;
    while (count--)
        number = number << 8 | *bytes++;
    return number;
}

/* Each of these returns the length of the piece that starts with `head`, or 0 if it cannot tell. */
static uint64_t box_length(const uint8_t *head) {
    const uint64_t length = is_box(head) ? big_endian(head, 4) : 0;
    return length == 1 ? big_endian(head + 8, 8) : length;
}

static uint64_t element_length(const uint8_t *head) {
    if (!head[4] || !(is_matroska(head) || !memcmp(head, "\x18\x53\x80\x67", 4)))
        return 0;
    int width = 1;
    while (!(head[4] & 0x100 >> width))
        width++;
    const uint64_t unknown = (UINT64_C(1) << 7 * width) - 1;
    const uint64_t size = big_endian(head + 4, width) & unknown;
    return size == unknown ? 0 : size + 4 + (uint64_t)width;
}

static uint64_t chunk_length(const uint8_t *head) {
    const uint64_t size = big_endian((const uint8_t[]){head[7], head[6], head[5], head[4]}, 4);
    return memcmp(head, "RIFF", 4) != 0 || size == UINT32_MAX ? 0 : size + 8;
}

sfumo_status check_whole(FILE *stream) {
    enum { MOST_PIECES = 1 << 20 };
    const uint64_t size = sf_stat_stream(stream).identity.size;
    uint8_t head[16];
    read_at(stream, 0, head, sizeof head);
    uint64_t (*length_of)(const uint8_t *) = is_matroska(head) ? element_length
                                             : is_avi(head)    ? chunk_length
                                                               : box_length;
    uint64_t at = 0, length = length_of(head);
    for (int i = 0; length && i < MOST_PIECES; i++, length = length_of(head)) {
        if (length > size - at)
            return SF_FAIL(SFUMO_BAD_DATA,
                           "it is truncated, by %llu bytes or more; --lenient reads what there is",
                           (unsigned long long)(length - (size - at)));
        read_at(stream, at += length, head, sizeof head);
    }
    return SFUMO_OK;
}
