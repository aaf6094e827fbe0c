/* The PNG decoder. libpng knows no animation, so each frame is handed to it as a file of its own,
 * and then drawn on a canvas. */
#include "base/copy.h"
#include "base/memory.h"
#include "io/formats/png_parts.h"

enum { DISPOSE_NONE, DISPOSE_TO_CLEAR, DISPOSE_TO_PREVIOUS };
enum { HEADER_BYTES = 13, CONTROL_BYTES = 26 };

typedef struct frame {
    int64_t width, height, x, y;
    uint32_t delay[2];
    int disposal;
    bool blends;
    uint64_t chunks; /* where those after its fcTL start */
} frame;

typedef struct png_file {
    sf_png_pixels still;
    sf_heap heap;
    frame *frames;
    int frame_count, drawn;
    uint8_t header[HEADER_BYTES];
    sf_bytes palette; /* its chunks, with tRNS */
    sfumo_tensor canvas, previous;
} png_file;

static bool covers_canvas(const png_file *file, const frame *frame) {
    return frame->width == sf_width(&file->still.shape) &&
           frame->height == sf_height(&file->still.shape);
}

static sfumo_status add_frame(png_file *file, sf_bytes control, uint64_t chunks) {
    if (control.size != CONTROL_BYTES)
        return SF_FAIL(SFUMO_BAD_DATA, "fcTL: wrong length");
    frame frame = {.disposal = control.data[24], .blends = control.data[25], .chunks = chunks};
    int64_t *fields[] = {&frame.width, &frame.height, &frame.x, &frame.y};
    for (ptrdiff_t i = 0; i < SF_COUNT(fields); i++)
        *fields[i] = (int64_t)sf_get_number(control.data + 4 + 4 * i, 4, true);
    for (ptrdiff_t i = 0; i < 2; i++)
        frame.delay[i] = (uint32_t)sf_get_number(control.data + 20 + 2 * i, 2, true);
    frame.delay[1] = frame.delay[1] ? frame.delay[1] : 100;
    if (!frame.width || !frame.height || frame.x + frame.width > sf_width(&file->still.shape) ||
        frame.y + frame.height > sf_height(&file->still.shape))
        return SF_FAIL(SFUMO_BAD_DATA, "a frame lies outside the picture");
    if (!(file->frames = sf_heap_grow(&file->heap, file->frames, file->frame_count, sizeof frame)))
        return SF_OUT_OF_MEMORY();
    file->frames[file->frame_count++] = frame;
    return SFUMO_OK;
}

static sfumo_status take_chunk(sf_reader *reader, const sf_png_chunk *chunk, sf_bytes data,
                               uint64_t *promised) {
    png_file *file = reader->state;
    if (!strcmp(chunk->type, "fcTL"))
        return add_frame(file, data, chunk->offset + chunk->size + 4);
    if (!strcmp(chunk->type, "IHDR") && data.size == HEADER_BYTES)
        memcpy(file->header, data.data, data.size);
    else if (strcmp(chunk->type, "acTL") != 0)
        return sf_append_png_chunk(&file->palette, chunk->type, data.data, data.size);
    else if (data.size == 8) {
        *promised = sf_get_number(data.data, 4, true);
        reader->sequence.plays = (int)SF_MIN(sf_get_number(data.data + 4, 4, true), INT32_MAX);
    }
    return SFUMO_OK;
}

/* Only an acTL before the pixels makes an animation. */
static sfumo_status find_frames(sf_reader *reader) {
    png_file *file = reader->state;
    uint64_t promised = 0;
    bool after_pixels = false;
    sf_png_chunk chunk;
    for (uint64_t at = SF_PNG_SIGNATURE_BYTES; file->frame_count <= SF_MAX_PAGES &&
                                               sf_next_png_chunk(&reader->source, &at, &chunk) &&
                                               strcmp(chunk.type, "IEND") != 0;) {
        if (!after_pixels && (after_pixels = !strcmp(chunk.type, "IDAT"))) {
            if (!promised)
                break;
            if (!file->frame_count)
                sf_leave_out(&reader->image.metadata, "a still picture beside its frames");
        }
        if (strlen(chunk.type) < 4 ||
            !strstr(after_pixels ? "fcTL" : "IHDR PLTE tRNS acTL fcTL", chunk.type))
            continue;
        sf_bytes data = {0};
        sfumo_status status = sf_load_png_chunk(&reader->source, &chunk, &data);
        status = status ? status : take_chunk(reader, &chunk, data, &promised);
        free(data.data);
        if (status == SFUMO_BAD_DATA)
            return SF_DAMAGE(reader, "damaged PNG: %s", sfumo_error());
        SF_TRY(status);
    }
    file->frame_count = promised ? file->frame_count : 0;
    if ((uint64_t)file->frame_count < SF_MIN(promised, SF_MAX_PAGES))
        return SF_DAMAGE(reader, "the PNG is truncated after %d of its %llu frames",
                         file->frame_count, (unsigned long long)promised);
    return SFUMO_OK;
}

/* Whether the clear canvas shows anywhere, though the frames have no alpha. */
static bool leaves_gaps(const png_file *file) {
    bool has_gaps = true;
    for (int i = 0; i < file->frame_count; i++) {
        int disposal = file->frames[i].disposal;
        if (has_gaps && !covers_canvas(file, &file->frames[i]))
            return true;
        has_gaps = disposal == DISPOSE_TO_CLEAR || (disposal == DISPOSE_TO_PREVIOUS && has_gaps);
    }
    return false;
}

static sfumo_status open_png(sf_reader *reader) {
    png_file *file = reader->state;
    const sfumo_tensor *shape = &file->still.shape;
    SF_TRY(sf_open_png_pixels(&file->still, &reader->source, false));
    if (file->still.stored_bytes / SF_BEST_DEFLATE_RATIO > (double)reader->source.size)
        SF_TRY(SF_DAMAGE(reader, "damaged PNG: " SF_OVERSTATED));
    SF_TRY(find_frames(reader));
    reader->sequence.page_count = SF_MAX(file->frame_count, 1);
    reader->sequence.is_animation = file->frame_count;
    int channels = sf_channels(shape) + (sf_channels(shape) % 2 && leaves_gaps(file));
    SF_TRY(sf_store_as(reader, shape->type, sf_width(shape), sf_height(shape), channels));
    reader->stored.band_rows = file->still.passes > 1 ? sf_height(shape) : 1;
    return sf_read_png_metadata(reader, channels < 3 ? 1 : 3);
}

static sfumo_status describe(sf_reader *reader) {
    const png_file *file = reader->state;
    if (file->frame_count)
        memcpy(reader->image.delay, file->frames[reader->page].delay, sizeof reader->image.delay);
    return SFUMO_OK;
}

static sfumo_status gather_frame(sf_reader *reader, const frame *frame, sf_bytes *out) {
    png_file *file = reader->state;
    sf_put_number(sf_put_number(file->header, 4, true, (uint64_t)frame->width), 4, true,
                  (uint64_t)frame->height);
    SF_TRY(sf_append_bytes(out, SF_PNG_SIGNATURE, SF_PNG_SIGNATURE_BYTES));
    SF_TRY(sf_append_png_chunk(out, "IHDR", file->header, HEADER_BYTES));
    SF_TRY(sf_append_bytes(out, file->palette.data, file->palette.size));
    sf_png_chunk chunk;
    for (uint64_t at = frame->chunks; sf_next_png_chunk(&reader->source, &at, &chunk) &&
                                      strcmp(chunk.type, "fcTL") != 0 &&
                                      strcmp(chunk.type, "IEND") != 0;) {
        size_t number = strcmp(chunk.type, "fdAT") ? 0 : SF_MIN(4, chunk.size);
        sf_bytes data;
        if (!number && strcmp(chunk.type, "IDAT") != 0)
            continue;
        sfumo_status status = sf_load_png_chunk(&reader->source, &chunk, &data);
        if (status)
            return SF_BLAME(status, "damaged PNG");
        status = sf_append_png_chunk(out, "IDAT", data.data + number, data.size - number);
        free(data.data);
        SF_TRY(status);
    }
    return sf_append_png_chunk(out, "IEND", "", 0);
}

static sfumo_tensor area_of(const sfumo_tensor *canvas, const frame *frame) {
    sfumo_tensor area = *canvas;
    area.offset = frame->y * area.strides[0] + frame->x * area.strides[1];
    area.shape[0] = frame->height, area.shape[1] = frame->width;
    return area;
}

static void blend(const sfumo_tensor *top, const sfumo_tensor *area) {
    int last = sf_channels(top) - 1;
    double white = sf_natural_white(top->type);
    for (int y = 0; y < sf_height(top); y++) {
        for (int x = 0; x < sf_width(top); x++) {
            double over = sf_load(top->type, sf_sample_at(top, x, y, last));
            double under = sf_load(top->type, sf_sample_at(area, x, y, last)) * (1 - over / white);
            for (int c = 0; c <= last && over > 0; c++) {
                char *sample = sf_sample_at(area, x, y, c);
                double sum = over * sf_load(top->type, sf_sample_at(top, x, y, c)) +
                             under * sf_load(top->type, sample);
                sf_store(top->type, sample, c < last ? sum / (over + under) : over + under);
            }
        }
    }
}

static sfumo_status paint(sf_reader *reader, const frame *frame) {
    png_file *file = reader->state;
    sf_bytes bytes = {0};
    sf_png_pixels decoder = {0};
    sfumo_tensor area = area_of(&file->canvas, frame), picture = sf_packed(&area);
    sfumo_status status = gather_frame(reader, frame, &bytes);
    sf_source source = sf_source_of(bytes);
    if (!status && !(status = sf_open_png_pixels(&decoder, &source, reader->stored.has_alpha)) &&
        !(status = sf_same_shape(&picture, &decoder.shape)
                       ? sf_allocate_host(&picture)
                       : SF_FAIL(SFUMO_BAD_DATA, "damaged PNG: a frame is of another kind")) &&
        !(status = sf_read_png_pixels(&decoder, picture.data, frame->height, false)))
        (frame->blends && reader->stored.has_alpha ? blend : sf_copy_host)(&picture, &area);
    free(picture.data);
    sf_close_png_pixels(&decoder);
    free(bytes.data);
    return status == SFUMO_BAD_DATA && reader->options.lenient ? sf_note_damage(reader) : status;
}

static sfumo_status draw_next_frame(sf_reader *reader) {
    png_file *file = reader->state;
    const frame *next = &file->frames[file->drawn];
    size_t size = (size_t)sf_packed_size(&reader->stored.samples);
    if (!file->drawn++) {
        file->canvas = file->previous = reader->stored.samples;
        SF_TRY(sf_allocate_host(&file->canvas));
        memset(file->canvas.data, 0, size);
    } else if (next[-1].disposal == DISPOSE_TO_PREVIOUS) {
        memcpy(file->canvas.data, file->previous.data, size);
    } else if (next[-1].disposal == DISPOSE_TO_CLEAR) {
        sfumo_tensor area = area_of(&file->canvas, next - 1);
        for (int y = 0; y < sf_height(&area); y++)
            memset(sf_sample_at(&area, 0, y, 0), 0, (size_t)sf_row_bytes(&area));
    }
    if (next->disposal == DISPOSE_TO_PREVIOUS) {
        SF_TRY(file->previous.data ? SFUMO_OK : sf_allocate_host(&file->previous));
        memcpy(file->previous.data, file->canvas.data, size);
    }
    return paint(reader, next);
}

static sfumo_status read_rows(sf_reader *reader, void *rows, int64_t count) {
    png_file *file = reader->state;
    if (!file->frame_count)
        return sf_read_png_pixels(&file->still, rows, count, reader->options.lenient);
    while (file->drawn <= reader->page)
        SF_TRY(draw_next_frame(reader));
    memcpy(rows, sf_sample_at(&file->canvas, 0, reader->row, 0),
           (size_t)(count * sf_row_bytes(&file->canvas)));
    return SFUMO_OK;
}

static void close_png(sf_reader *reader) {
    png_file *file = reader->state;
    sf_close_png_pixels(&file->still);
    sf_heap_free(&file->heap);
    free(file->palette.data);
    free(file->canvas.data);
    free(file->previous.data);
}

const sf_decoder sf_png_decoder = {sizeof(png_file), open_png, describe, read_rows, close_png};
