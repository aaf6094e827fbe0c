/* The GIF decoder. giflib gives each frame's indices, which are drawn on a canvas as browsers do.
 */
#include "base/copy.h"
#include "base/memory.h"
#include "io/formats/gif_library.h"
#include "io/reader.h"
#include "os/limits.h"

struct sf_giflib sf_gif;
sf_module sf_gif_module = SF_MODULE("GIF", SF_GIF_FILES, SF_GIF_FUNCTIONS, &sf_gif, NULL);

enum { BEST_LZW_RATIO = 4096 * 8 / 12 + 1, LOOP_BLOCK = 1 };

typedef struct frame {
    uint64_t offset; /* of its header */
    int left, top, width, height;
    GraphicsControlBlock control;
} frame;

typedef struct gif_file {
    GifFileType *gif;
    uint64_t at;
    sf_heap heap;
    frame *frames;
    int frame_count, drawn;
    GraphicsControlBlock control; /* for the next frame */
    bool loops;
    sfumo_tensor canvas, previous; /* RGBA */
    uint8_t line[UINT16_MAX];
} gif_file;

static const GraphicsControlBlock no_control = {.TransparentColor = NO_TRANSPARENT_COLOR};

static int on_read(GifFileType *gif, GifByteType *out, int size) {
    sf_reader *reader = gif->UserData;
    gif_file *file = reader->state;
    size_t count = sf_read_at(&reader->source, file->at, out, (size_t)size);
    file->at += count;
    return (int)count;
}

static sfumo_status fail(const sf_reader *reader, int code) {
    const char *reason = sf_gif.GifErrorString(code);
    if (code == D_GIF_ERR_NOT_ENOUGH_MEM)
        return SF_OUT_OF_MEMORY();
    return ((gif_file *)reader->state)->at >= reader->source.size
               ? SF_FAIL(SFUMO_BAD_DATA, "the GIF is truncated")
               : SF_FAIL(SFUMO_BAD_DATA, "damaged GIF: %s", reason ? reason : "a bad block");
}

#define CHECK(call) SF_TRY(sf_gif.call == GIF_OK ? SFUMO_OK : fail(reader, file->gif->Error))

/* Any block but the first is appended to `body`, while that has room. */
static sfumo_status read_blocks(sf_reader *reader, sf_bytes *body) {
    gif_file *file = reader->state;
    for (GifByteType *block;;) {
        CHECK(DGifGetExtensionNext(file->gif, &block));
        if (!block)
            return SFUMO_OK;
        if (body->size <= SF_MAX_METADATA_BYTES)
            SF_TRY(sf_append_bytes(body, block + 1, *block));
    }
}

/* A loop count is of the repetitions after the first time. */
static sfumo_status take_application(sf_reader *reader, const char *name, sf_bytes body,
                                     uint64_t start) {
    gif_file *file = reader->state;
    sf_metadata *metadata = &reader->image.metadata;
    if (!strcmp(name, SF_GIF_LOOPS) || !strcmp(name, "ANIMEXTS1.0")) {
        if (body.size >= 3 && *body.data == LOOP_BLOCK) {
            int repetitions = (int)sf_get_number(body.data + 1, 2, false);
            reader->sequence.plays = repetitions ? repetitions + 1 : 0;
            file->loops = true;
        }
        return SFUMO_OK;
    }
    if (!strcmp(name, "ICCRGBG1012"))
        return sf_set_profile(&metadata->colour, body, 3);
    if (strcmp(name, SF_GIF_XMP) != 0 || file->at < start + SF_GIF_XMP_TRAILER) {
        sf_leave_out(metadata, "a program's own data");
        return SFUMO_OK;
    }
    sf_bytes packet;
    SF_TRY(sf_load_at(&reader->source, start, file->at - start - SF_GIF_XMP_TRAILER, &packet));
    sfumo_status status = sf_read_xmp(metadata, packet, reader->options.privacy);
    free(packet.data);
    return status;
}

static sfumo_status take_extension(sf_reader *reader, sf_bytes *body) {
    gif_file *file = reader->state;
    int code;
    GifByteType *first;
    CHECK(DGifGetExtension(file->gif, &code, &first));
    if (!first)
        return SFUMO_OK;
    char name[SF_GIF_NAME_BYTES + 1] = {0};
    memcpy(name, first + 1, SF_MIN(*first, SF_GIF_NAME_BYTES));
    if (code == GRAPHICS_EXT_FUNC_CODE)
        sf_gif.DGifExtensionToGCB(SF_MIN(*first, 4), first + 1, &file->control);
    if (code == COMMENT_EXT_FUNC_CODE)
        SF_TRY(sf_append_bytes(body, first + 1, *first));
    uint64_t start = file->at;
    SF_TRY(read_blocks(reader, body));
    if (code == PLAINTEXT_EXT_FUNC_CODE) /* which no viewer draws */
        file->control = no_control;
    if (code == PLAINTEXT_EXT_FUNC_CODE || body->size > SF_MAX_METADATA_BYTES)
        sf_leave_out(&reader->image.metadata, "an extension");
    else if (code == COMMENT_EXT_FUNC_CODE)
        return sf_add_note(&reader->image.metadata, "Comment", *body, reader->options.privacy);
    else if (code == APPLICATION_EXT_FUNC_CODE)
        return take_application(reader, name, *body, start);
    return SFUMO_OK;
}

static sfumo_status add_frame(sf_reader *reader) {
    gif_file *file = reader->state;
    uint64_t offset = file->at;
    CHECK(DGifGetImageHeader(file->gif));
    const GifImageDesc *header = &file->gif->Image;
    if (!(file->frames = sf_heap_grow(&file->heap, file->frames, file->frame_count, sizeof(frame))))
        return SF_OUT_OF_MEMORY();
    file->frames[file->frame_count++] =
        (frame){offset, header->Left, header->Top, header->Width, header->Height, file->control};
    file->control = no_control;
    GifByteType *block;
    CHECK(DGifGetCode(file->gif, &(int){0}, &block));
    while (block)
        CHECK(DGifGetCodeNext(file->gif, &block));
    return (double)header->Width * header->Height / BEST_LZW_RATIO > (double)(file->at - offset)
               ? SF_FAIL(SFUMO_BAD_DATA, "damaged GIF: " SF_OVERSTATED)
               : SFUMO_OK;
}

/* Some programs pad between the records with zeros, and some leave out the last. That is no loss
 * to a still picture, but an animation without it may have had more frames. */
static sfumo_status find_frames(sf_reader *reader) {
    gif_file *file = reader->state;
    for (GifRecordType type; file->frame_count <= SF_MAX_PAGES;) {
        for (uint8_t byte; sf_read_at(&reader->source, file->at, &byte, 1) && !byte;)
            file->at++;
        if (file->at == reader->source.size && file->frame_count == 1 && !file->loops &&
            !file->frames->control.DelayTime)
            break;
        CHECK(DGifGetRecordType(file->gif, &type));
        if (type == TERMINATE_RECORD_TYPE)
            break;
        sf_bytes body = {0};
        sfumo_status status =
            type == IMAGE_DESC_RECORD_TYPE ? add_frame(reader) : take_extension(reader, &body);
        free(body.data);
        SF_TRY(status);
    }
    return SFUMO_OK;
}

/* The part of the canvas that the frame covers. */
static sfumo_tensor area_of(const sfumo_tensor *canvas, const frame *frame) {
    sfumo_tensor area = *canvas;
    area.offset = frame->top * area.strides[0] + frame->left * area.strides[1];
    area.shape[1] = sf_clamp(sf_width(canvas) - frame->left, 0, frame->width);
    area.shape[0] = area.shape[1] ? sf_clamp(sf_height(canvas) - frame->top, 0, frame->height) : 0;
    return area;
}

/* An index that the palette lacks is black. */
static sfumo_status paint(sf_reader *reader, const frame *frame) {
    static const int passes[][2] = {{0, 1}, {0, 8}, {4, 8}, {2, 4}, {1, 2}}; /* first rows, steps */
    gif_file *file = reader->state;
    GifFileType *gif = file->gif;
    file->at = frame->offset;
    CHECK(DGifGetImageHeader(gif));
    const ColorMapObject *map = gif->Image.ColorMap ? gif->Image.ColorMap : gif->SColorMap;
    uint8_t palette[256][4] = {0};
    for (int i = 0; i < 256; i++) {
        if (map && i < map->ColorCount)
            memcpy(palette[i], &map->Colors[i], 3);
        palette[i][3] = UINT8_MAX;
    }
    sfumo_tensor area = area_of(&file->canvas, frame);
    int clear = frame->control.TransparentColor, width = sf_width(&area);
    for (int pass = gif->Image.Interlace; width && pass < (gif->Image.Interlace ? 5 : 1); pass++) {
        for (int y = passes[pass][0]; y < frame->height; y += passes[pass][1]) {
            CHECK(DGifGetLine(gif, file->line, frame->width));
            char *out = y < sf_height(&area) ? sf_sample_at(&area, 0, y, 0) : NULL;
            for (ptrdiff_t x = 0; out && x < width; x++)
                if (file->line[x] != clear)
                    memcpy(out + 4 * x, palette[file->line[x]], 4);
        }
    }
    return SFUMO_OK;
}

/* The background is clear, whatever colour the file gives it. */
static sfumo_status draw_next_frame(sf_reader *reader) {
    gif_file *file = reader->state;
    const frame *next = &file->frames[file->drawn];
    size_t size = (size_t)sf_packed_size(&file->canvas);
    if (!file->drawn) {
        SF_TRY(file->canvas.data ? SFUMO_OK : sf_allocate_host(&file->canvas));
        memset(file->canvas.data, 0, size);
    } else if (next[-1].control.DisposalMode == DISPOSE_PREVIOUS) {
        memcpy(file->canvas.data, file->previous.data, size);
    } else if (next[-1].control.DisposalMode == DISPOSE_BACKGROUND) {
        sfumo_tensor area = area_of(&file->canvas, next - 1);
        for (int y = 0; y < sf_height(&area); y++)
            memset(sf_sample_at(&area, 0, y, 0), 0, (size_t)sf_row_bytes(&area));
    }
    if (next->control.DisposalMode == DISPOSE_PREVIOUS) {
        SF_TRY(file->previous.data ? SFUMO_OK : sf_allocate_host(&file->previous));
        memcpy(file->previous.data, file->canvas.data, size);
    }
    file->drawn++;
    sfumo_status status = paint(reader, next);
    return status == SFUMO_BAD_DATA && reader->options.lenient ? sf_note_damage(reader) : status;
}

static bool may_leave_gaps(const gif_file *file, const frame *frame) {
    sfumo_tensor area = area_of(&file->canvas, frame);
    bool follows_gaps = frame == file->frames ||
                        frame[-1].control.DisposalMode == DISPOSE_BACKGROUND ||
                        frame[-1].control.DisposalMode == DISPOSE_PREVIOUS;
    return follows_gaps && (frame->control.TransparentColor != NO_TRANSPARENT_COLOR ||
                            !sf_same_shape(&area, &file->canvas));
}

/* Most opaque animations have a clear index too, for what stays the same. Only drawing tells. */
static sfumo_status find_gaps(sf_reader *reader, bool *found) {
    gif_file *file = reader->state;
    for (int i = 0; i < file->frame_count && !*found; i++) {
        if (!may_leave_gaps(file, &file->frames[i]))
            continue;
        while (file->drawn <= i)
            SF_TRY(draw_next_frame(reader));
        const uint8_t *pixels = file->canvas.data;
        for (int64_t at = 3, end = sf_packed_size(&file->canvas); at < end && !*found; at += 4)
            *found = !pixels[at];
    }
    file->drawn = file->drawn > 1 ? 0 : file->drawn;
    return SFUMO_OK;
}

static sfumo_status open_gif(sf_reader *reader) {
    gif_file *file = reader->state;
    int code;
    SF_TRY(sf_load_module(&sf_gif_module));
    if (!(file->gif = sf_gif.DGifOpen(reader, on_read, &code)))
        return fail(reader, code);
    file->control = no_control;
    reader->sequence.plays = 1;
    sfumo_status status = find_frames(reader);
    SF_TRY(status == SFUMO_BAD_DATA && file->frame_count ? sf_note_damage(reader) : status);
    if (!file->frame_count)
        return SF_FAIL(SFUMO_BAD_DATA, "the GIF has no picture");
    reader->sequence.page_count = file->frame_count;
    reader->sequence.is_animation = file->frame_count > 1;

    /* The screen grows to hold the first frame, and the others are cut to it. */
    int width = SF_MAX(file->gif->SWidth, file->frames->left + file->frames->width),
        height = SF_MAX(file->gif->SHeight, file->frames->top + file->frames->height);
    SF_TRY(sf_store_as(reader, SFUMO_U8, width, height, 4));
    if ((double)width * height >
        SF_MOST_UNDRAWN_PIXELS + BEST_LZW_RATIO * (double)reader->source.size)
        SF_TRY(SF_DAMAGE(reader, "damaged GIF: " SF_OVERSTATED));
    SF_TRY(sf_check_memory(2.0 * (double)sf_packed_size(&reader->stored.samples)));
    file->canvas = file->previous = reader->stored.samples;
    if (file->gif->AspectByte && file->gif->AspectByte != 49) { /* which is square */
        sf_metadata *metadata = &reader->image.metadata;
        metadata->density[0] = file->gif->AspectByte + 15, metadata->density[1] = 64;
        metadata->only_aspect = true;
    }
    bool has_gaps = false;
    SF_TRY(find_gaps(reader, &has_gaps));
    return sf_store_as(reader, SFUMO_U8, width, height, 3 + has_gaps);
}

static sfumo_status describe(sf_reader *reader) {
    if (reader->sequence.is_animation)
        sf_set_delay(reader,
                     (uint64_t)((gif_file *)reader->state)->frames[reader->page].control.DelayTime,
                     100);
    return SFUMO_OK;
}

static sfumo_status read_rows(sf_reader *reader, void *rows, int64_t count) {
    gif_file *file = reader->state;
    while (file->drawn <= reader->page)
        SF_TRY(draw_next_frame(reader));
    sfumo_tensor to = reader->stored.samples,
                 from = sf_some_channels(file->canvas, 0, sf_channels(&to));
    to.data = rows;
    to.shape[0] = from.shape[0] = count;
    from.offset = reader->row * from.strides[0];
    sf_copy_host(&from, &to);
    return SFUMO_OK;
}

static void close_gif(sf_reader *reader) {
    gif_file *file = reader->state;
    if (file->gif)
        sf_gif.DGifCloseFile(file->gif, NULL);
    sf_heap_free(&file->heap);
    free(file->canvas.data);
    free(file->previous.data);
}

const sf_decoder sf_gif_decoder = {sizeof(gif_file), open_gif, describe, read_rows, close_gif};
