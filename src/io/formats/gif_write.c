/* The GIF encoder. A frame draws only the pixels that have changed, so the rest cannot flicker.
 * Each is held back until the next one shows whether the screen must be cleared after it. */
#include <math.h>

#include "io/formats/gif_library.h"
#include "io/formats/gif_palette.h"
#include "io/writer.h"
#include "os/limits.h"

typedef struct rectangle {
    int left, top, right, bottom;
} rectangle;

typedef struct frame {
    rectangle box;
    GraphicsControlBlock control;
    GifColorType colours[256];
    int bits; /* of an index */
} frame;

typedef struct encoder {
    GifFileType *gif;
    uint32_t *pixels, *previous; /* 0 where they are clear */
    uint8_t *indices;            /* of the frame that is held, on the whole screen */
    frame held, first;
    sf_palette exact, adapted;
} encoder;

static int on_write(GifFileType *gif, const GifByteType *bytes, int size) {
    if (gif->UserData)
        fwrite(bytes, 1, (size_t)size, gif->UserData);
    return size;
}

static size_t count_pixels(const sf_writer *writer) {
    return (size_t)sf_width(&writer->first) * (size_t)sf_height(&writer->first);
}

static sfumo_status start_page(sf_writer *writer) {
    encoder *encoder = writer->state;
    if (writer->page)
        return SFUMO_OK;
    size_t count = count_pixels(writer);
    SF_TRY(sf_load_module(&sf_gif_module));
    SF_TRY(sf_check_memory(9.0 * (double)count));
    encoder->gif = sf_gif.EGifOpen(writer->stream, on_write, NULL);
    encoder->pixels = malloc(count * sizeof(uint32_t));
    encoder->previous = calloc(count, sizeof(uint32_t));
    encoder->indices = malloc(count);
    return encoder->gif && encoder->pixels && encoder->previous && encoder->indices
               ? SFUMO_OK
               : SF_OUT_OF_MEMORY();
}

static sfumo_status write_rows(sf_writer *writer, const void *rows, int64_t count) {
    int channels = sf_channels(&writer->first), step = channels > 2;
    uint32_t *out = ((encoder *)writer->state)->pixels + writer->row * sf_width(&writer->first);
    const uint8_t *in = rows;
    for (int64_t i = count * sf_width(&writer->first); i--; in += channels)
        *out++ = channels % 2 || in[channels - 1] > 127
                     ? SF_OPAQUE | (uint32_t)(in[0] | in[step] << 8 | in[step + step] << 16)
                     : 0;
    return SFUMO_OK;
}

static void start_application(FILE *stream, const char *name) {
    fprintf(stream, "!%c%c%s", APPLICATION_EXT_FUNC_CODE, SF_GIF_NAME_BYTES, name);
}

static sfumo_status write_metadata(const sf_writer *writer) {
    const sf_image *page = sf_page_of(writer);
    for (const char *keyword = NULL, *text; sf_next_note(&page->metadata, &keyword, &text);)
        if (!strcasecmp(keyword, "Comment") && *text)
            sf_gif.EGifPutComment(((encoder *)writer->state)->gif, text);
    sf_blocks blocks;
    sfumo_status status =
        sf_write_blocks(&page->metadata, &page->pixels, SF_ADD_IPTC | SF_ADD_NOTES, &blocks);
    if (!status && blocks.xmp.size) {
        start_application(writer->stream, SF_GIF_XMP);
        fwrite(blocks.xmp.data, 1, blocks.xmp.size, writer->stream);
        for (int i = 0; i < SF_GIF_XMP_TRAILER; i++)
            fputc(i ? SF_MAX(256 - i, 0) : 1, writer->stream);
    }
    sf_free_blocks(&blocks);
    return status;
}

static ColorMapObject map_of(frame *frame) {
    return (ColorMapObject){1 << frame->bits, frame->bits, .Colors = frame->colours};
}

/* The first frame's palette is the file's. A loop count is of the repetitions after the first time.
 */
static sfumo_status write_header(sf_writer *writer) {
    encoder *encoder = writer->state;
    const double *density = sf_page_of(writer)->metadata.density;
    encoder->first = encoder->held;
    ColorMapObject map = map_of(&encoder->first);
    sf_gif.EGifSetGifVersion(encoder->gif, true);
    if (density[0] != density[1])
        encoder->gif->AspectByte =
            (GifByteType)fmin(fmax(rint(64 * density[0] / density[1]) - 15, 1), 255);
    if (!sf_gif.EGifPutScreenDesc(encoder->gif, sf_width(&writer->first), sf_height(&writer->first),
                                  8, SF_MAX(encoder->first.control.TransparentColor, 0), &map))
        return SF_OUT_OF_MEMORY();
    if (writer->sequence.is_animation && writer->sequence.plays != 1) {
        uint8_t block[] = {3, 1, 0, 0, 0};
        sf_put_number(block + 2, 2, false,
                      (uint64_t)sf_clamp(writer->sequence.plays - 1, 0, UINT16_MAX));
        start_application(writer->stream, SF_GIF_LOOPS);
        fwrite(block, 1, sizeof block, writer->stream);
    }
    return write_metadata(writer);
}

/* A frame clears only its own rectangle. */
static sfumo_status write_held_frame(sf_writer *writer, bool clears) {
    encoder *encoder = writer->state;
    frame *held = &encoder->held;
    int width = sf_width(&writer->first);
    rectangle box = clears ? (rectangle){0, 0, width, sf_height(&writer->first)} : held->box;
    held->control.DisposalMode = clears ? DISPOSE_BACKGROUND : DISPOSE_DO_NOT;
    GifByteType control[4];
    sf_gif.EGifGCBToExtension(&held->control, control);
    sf_gif.EGifPutExtension(encoder->gif, GRAPHICS_EXT_FUNC_CODE, sizeof control, control);
    ColorMapObject map = map_of(held);
    bool is_global = held->bits == encoder->first.bits &&
                     !memcmp(held->colours, encoder->first.colours, sizeof held->colours);
    sf_gif.GifFreeMapObject(encoder->gif->Image.ColorMap); /* or giflib would lose its last copy */
    encoder->gif->Image.ColorMap = NULL;
    if (!sf_gif.EGifPutImageDesc(encoder->gif, box.left, box.top, box.right - box.left,
                                 box.bottom - box.top, false, is_global ? NULL : &map))
        return SF_OUT_OF_MEMORY();
    for (int64_t y = box.top; y < box.bottom; y++)
        sf_gif.EGifPutLine(encoder->gif, encoder->indices + y * width + box.left,
                           box.right - box.left);
    return SFUMO_OK;
}

static bool must_clear(const encoder *encoder, size_t count) {
    bool must = false;
    for (size_t i = 0; i < count; i++)
        must |= encoder->previous[i] && !encoder->pixels[i];
    return must;
}

/* Leaves in `previous` the new pixels where they differ, and 0 elsewhere. A frame is never empty.
 */
static rectangle keep_changes(encoder *encoder, int width, int height) {
    rectangle box = {width, height, 0, 0};
    const uint32_t *new = encoder->pixels;
    uint32_t *old = encoder->previous;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++, new ++, old++)
            if ((*old = *new == *old ? 0 : *new))
                box = (rectangle){SF_MIN(box.left, x), SF_MIN(box.top, y), SF_MAX(box.right, x + 1),
                                  y + 1};
    return box.right ? box : (rectangle){0, 0, 1, 1};
}

/* Browsers show a frame of under 2 hundredths for 10, so only a GIF's own may have such a delay. */
static int count_hundredths(const sf_writer *writer) {
    const uint32_t *delay = sf_page_of(writer)->delay;
    uint32_t ticks = writer->sequence.is_animation ? sf_count_ticks(writer, 100, UINT16_MAX) : 0;
    return (int)(!delay[0] || delay[1] == 100 ? ticks : SF_MAX(ticks, 2));
}

/* An opaque picture of just 256 colours has no index to spare, and is drawn whole instead. */
static sfumo_status choose_palette(const sf_writer *writer, sf_palette **palette,
                                   const uint32_t **drawn) {
    encoder *encoder = writer->state;
    int64_t count = (int64_t)count_pixels(writer), opaque = 0;
    *palette = &encoder->exact;
    *drawn = encoder->previous;
    if (sf_find_exact_palette(*drawn, count, 255, *palette))
        return SFUMO_OK;
    while (opaque < count && encoder->pixels[opaque])
        opaque++;
    if (opaque == count && sf_find_exact_palette(encoder->pixels, count, 256, *palette)) {
        *drawn = encoder->pixels;
        return SFUMO_OK;
    }
    return sf_adapt_palette(*drawn, count, *palette = &encoder->adapted);
}

static sfumo_status hold_frame(sf_writer *writer) {
    encoder *encoder = writer->state;
    int width = sf_width(&writer->first), height = sf_height(&writer->first);
    rectangle box = keep_changes(encoder, width, height);
    sf_palette *palette;
    const uint32_t *drawn;
    SF_TRY(choose_palette(writer, &palette, &drawn));
    box = writer->page ? box : (rectangle){0, 0, width, height};
    bool has_clear = palette->count < 256 && (writer->page || writer->fitting.has_alpha);
    frame *held = &encoder->held;
    *held = (frame){box,
                    {.DelayTime = count_hundredths(writer),
                     .TransparentColor = has_clear ? palette->count : NO_TRANSPARENT_COLOR},
                    .bits = 1};
    while (1 << held->bits < palette->count + has_clear)
        held->bits++;
    for (int i = 0; i < palette->count; i++) {
        uint32_t colour = palette->colours[i];
        held->colours[i] = (GifColorType){colour & 255, colour >> 8 & 255, colour >> 16 & 255};
    }
    for (int64_t y = 0; y < height; y++)
        sf_map_to_palette(palette, drawn + y * width, width, (int)y, encoder->indices + y * width);
    return SFUMO_OK;
}

static sfumo_status end_page(sf_writer *writer) {
    encoder *encoder = writer->state;
    if (writer->page) {
        bool clears = writer->fitting.has_alpha && must_clear(encoder, count_pixels(writer));
        SF_TRY(write_held_frame(writer, clears));
        if (clears)
            memset(encoder->previous, 0, count_pixels(writer) * sizeof(uint32_t));
    }
    SF_TRY(hold_frame(writer));
    uint32_t *spare = encoder->previous;
    encoder->previous = encoder->pixels, encoder->pixels = spare;
    return writer->page ? SFUMO_OK : write_header(writer);
}

static sfumo_status finish(sf_writer *writer) {
    SF_TRY(write_held_frame(writer, false));
    fputc(';', writer->stream);
    return SFUMO_OK;
}

/* giflib would write the last record now, and so make an unfinished file pass for a whole one. */
static void close_gif(sf_writer *writer) {
    encoder *encoder = writer->state;
    if (encoder->gif) {
        encoder->gif->UserData = NULL;
        sf_gif.EGifCloseFile(encoder->gif, NULL);
    }
    free(encoder->pixels);
    free(encoder->previous);
    free(encoder->indices);
}

const sf_encoder sf_gif_encoder = {sizeof(encoder), start_page, write_rows,
                                   end_page,        finish,     close_gif};
