/* Every size and number takes eight bytes, so that a size can be filled in afterwards. */
#include "matroska.h"

#include <math.h>
#include <string.h>

enum {
    EBML = 0x1a45dfa3,
    DOC_TYPE = 0x4282,
    SEGMENT = 0x18538067,
    INFO = 0x1549a966,
    TIMESTAMP_SCALE = 0x2ad7b1,
    TRACKS = 0x1654ae6b,
    TRACK = 0xae,
    TRACK_NUMBER = 0xd7,
    TRACK_TYPE = 0x83,
    CODEC = 0x86,
    DEFAULT_DURATION = 0x23e383,
    VIDEO = 0xe0,
    INTERLACED = 0x9a,
    WIDTH = 0xb0,
    HEIGHT = 0xba,
    FOURCC = 0x2eb524,
    COLOUR = 0x55b0,
    MATRIX = 0x55b1,
    SITING_ACROSS = 0x55b7,
    SITING_DOWN = 0x55b8,
    RANGE = 0x55b9,
    TRANSFER = 0x55ba,
    PRIMARIES = 0x55bb,
    MAX_CLL = 0x55bc,
    MAX_FALL = 0x55bd,
    MASTERING = 0x55d0,
    RED_X = 0x55d1,
    CLUSTER = 0x1f43b675,
    TIMESTAMP = 0xe7,
    BLOCK_GROUP = 0xa0,
    BLOCK_DURATION = 0x9b,
    BLOCK = 0xa1
};

#define UNKNOWN_SIZE ((UINT64_C(1) << 56) - 1)

typedef struct draft {
    uint8_t bytes[1024];
    size_t length;
} draft;

static void store(uint8_t *bytes, uint64_t number, int count) {
    for (; count--; number >>= 8)
        bytes[count] = (uint8_t)number;
}

/* Returns where the element's content starts. */
static size_t begin(draft *draft, uint32_t id, uint64_t size) {
    const int width = 1 + (id > 0xff) + (id > 0xffff) + (id > 0xffffff);
    store(draft->bytes + draft->length, id, width);
    store(draft->bytes + draft->length + width, size | UINT64_C(1) << 56, 8);
    return draft->length += (size_t)width + 8;
}

/* The element has all that was put since, and `more` bytes that follow the draft. */
static void end(draft *draft, size_t start, int64_t more) {
    store(draft->bytes + start - 7, draft->length - start + (uint64_t)more, 7);
}

static void put_bytes(draft *draft, uint32_t id, const void *bytes, size_t size) {
    memcpy(draft->bytes + begin(draft, id, size), bytes, size);
    draft->length += size;
}

static void put_number(draft *draft, uint32_t id, int64_t number) {
    store(draft->bytes + begin(draft, id, 8), (uint64_t)number, 8);
    draft->length += 8;
}

static int64_t nanoseconds(int64_t count, ratio unit) {
    return llround(fmin((double)count * value_of(unit) * 1e9, 4e18));
}

/* The codes of FFmpeg's raw layouts. */
static void put_fourcc(draft *draft, const footage *footage) {
    static const char *const packed[2][2] = {{"RGB\x18", "RGBA"}, {"RGB\x30", "RBA\x40"}};
    static const char *const of_bytes[] = {"444P", "Y42B", "I420", "Y800"};
    const sf_y4m *planes = &footage->planes;
    const int layout = planes->grey ? 3 : planes->halved[0] + planes->halved[1];
    const char deep[] = {'Y', "3331" [layout], (char[]) { 0, 10, 11, 0 }[layout],
                         (char)planes->bits};
    put_bytes(draft, FOURCC,
              footage->packed    ? packed[planes->bits > 8][footage->packed == 4]
              : planes->bits > 8 ? deep
                                 : of_bytes[layout],
              4);
}

static void put_colour(draft *draft, const footage *footage) {
    const colour_tags *tags = &footage->colour;
    const sf_y4m *planes = &footage->planes;
    const size_t colour = begin(draft, COLOUR, 0);
    put_number(draft, PRIMARIES, tags->primaries);
    put_number(draft, TRANSFER, tags->transfer);
    put_number(draft, MATRIX, footage->packed ? CODE_RGB : tags->matrix);
    put_number(draft, RANGE, footage->packed || planes->full_range ? 2 : planes->states_range);
    for (int axis = 0; axis < 2 && tags->states_siting && !footage->packed; axis++)
        put_number(draft, axis ? SITING_ACROSS : SITING_DOWN, planes->cosited[axis] ? 1 : 2);
    for (int i = 0; i < 2 && *tags->light; i++)
        put_number(draft, i ? MAX_FALL : MAX_CLL, tags->light[i]);
    if (*tags->display) {
        const size_t mastering = begin(draft, MASTERING, 0);
        for (uint32_t i = 0; i < SF_COUNT(tags->display); i++) {
            int64_t bits;
            memcpy(&bits, &tags->display[i], sizeof bits);
            put_number(draft, RED_X + i, bits);
        }
        end(draft, mastering, 0);
    }
    end(draft, colour, 0);
}

void write_matroska_header(FILE *stream, const footage *footage) {
    draft draft = {0};
    const size_t ebml = begin(&draft, EBML, 0);
    put_bytes(&draft, DOC_TYPE, "matroska", strlen("matroska"));
    end(&draft, ebml, 0);
    begin(&draft, SEGMENT, UNKNOWN_SIZE);
    const size_t info = begin(&draft, INFO, 0);
    put_number(&draft, TIMESTAMP_SCALE, 1);
    end(&draft, info, 0);

    const size_t tracks = begin(&draft, TRACKS, 0), track = begin(&draft, TRACK, 0);
    put_number(&draft, TRACK_NUMBER, 1);
    put_number(&draft, TRACK_TYPE, 1);
    put_bytes(&draft, CODEC, "V_UNCOMPRESSED", strlen("V_UNCOMPRESSED"));
    put_number(&draft, DEFAULT_DURATION,
               nanoseconds(1, (ratio){footage->rate.below, footage->rate.above}));
    const size_t video = begin(&draft, VIDEO, 0);
    put_number(&draft, INTERLACED, 2); /* which means that it is not */
    put_number(&draft, WIDTH, footage->planes.size[1]);
    put_number(&draft, HEIGHT, footage->planes.size[0]);
    put_fourcc(&draft, footage);
    put_colour(&draft, footage);
    end(&draft, video, 0), end(&draft, track, 0), end(&draft, tracks, 0);
    fwrite(draft.bytes, 1, draft.length, stream);
}

/* A block's own time has only 16 bits, so each frame is a cluster. */
void write_matroska_frame(FILE *stream, const footage *footage, int64_t time, int64_t duration) {
    draft draft = {0};
    const size_t cluster = begin(&draft, CLUSTER, 0);
    put_number(&draft, TIMESTAMP, nanoseconds(time, footage->tick));
    const size_t group = begin(&draft, BLOCK_GROUP, 0);
    if (duration)
        put_number(&draft, BLOCK_DURATION, nanoseconds(duration, footage->tick));
    put_bytes(&draft, BLOCK, "\x81\0\0\0", 4); /* track 1, at the cluster's time, with no flags */
    const size_t starts[] = {draft.length - 4, group, cluster};
    for (int i = 0; i < SF_COUNT(starts); i++)
        end(&draft, starts[i], frame_bytes(footage));
    fwrite(draft.bytes, 1, draft.length, stream);
}
