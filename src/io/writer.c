#include "io/writer.h"

#include <math.h>

enum { BATCH_BYTES = 16 << 20 };

sfumo_status sf_writer_open(sf_writer *writer, FILE *stream, const sf_format_info *format,
                            const sf_sequence *sequence, const sf_encoding *encoding) {
    *writer = (sf_writer){format, stream, *sequence, *encoding, .page = -1};
    writer->sequence.is_animation &= sequence->page_count > 1;
    writer->state = calloc(1, format->encoder->state_size + 1);
    return writer->state ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

static double seconds_of(const sf_image *page) {
    return (double)page->delay[0] / SF_MAX(page->delay[1], 1);
}

uint32_t sf_count_ticks(const sf_writer *writer, uint32_t per_second, uint32_t most) {
    double end = writer->seconds + seconds_of(sf_page_of(writer));
    return (uint32_t)fmin(rint(end * per_second) - rint(writer->seconds * per_second), most);
}

uint32_t sf_count_shown_ticks(const sf_writer *writer, uint32_t per_second) {
    uint32_t ticks = *sf_page_of(writer)->delay ? sf_count_ticks(writer, per_second, INT32_MAX)
                                                : per_second / 10;
    return SF_MAX(ticks, 1);
}

/* Exact for the first frame's unit, and for the milliseconds that later ones may be in. */
uint32_t sf_ticks_per_second(const sf_writer *writer) {
    uint64_t unit = SF_MAX(sf_page_of(writer)->delay[1], 1), ticks = unit;
    while (ticks % 1000)
        ticks += unit;
    return (uint32_t)(ticks < 1 << 20 ? ticks : SF_MIN(unit, 1 << 20));
}

sfumo_status sf_start_page(sf_writer *writer, const sf_image *image) {
    const sf_format_info *format = writer->format;
    writer->seconds += seconds_of(sf_page_of(writer));
    sf_end_fitting(&writer->fitting);
    SF_TRY(sf_start_fitting(&writer->fitting, format, image, &writer->encoding));
    const sfumo_tensor *shape = &sf_page_of(writer)->pixels;
    writer->first = ++writer->page ? writer->first : *shape;
    writer->row = 0;
    bool needs_one_shape = format->sequence == SF_ANIMATION || format->holds == SF_HOLDS_ANY_ARRAY;
    if (needs_one_shape && !sf_same_shape(shape, &writer->first))
        return SF_FAIL(SFUMO_BAD_DATA,
                       "%s cannot hold both %s and %s: write .tif, or a name with %%d",
                       format->name, sf_describe(&writer->first).text, sf_describe(shape).text);
    return format->encoder->start_page(writer);
}

static sfumo_status encode(sf_writer *writer, const void *rows, int64_t count) {
    const sf_encoder *encoder = writer->format->encoder;
    SF_TRY(encoder->write_rows(writer, rows, count));
    writer->row += count;
    bool ends = writer->row == sf_row_count(&sf_page_of(writer)->pixels);
    return ends && encoder->end_page ? encoder->end_page(writer) : SFUMO_OK;
}

sfumo_status sf_write_rows(sf_writer *writer, const sfumo_tensor *rows) {
    int64_t count = sf_row_count(rows);
    if (!sf_elements(rows) || sf_fit_already(&writer->fitting, rows))
        return encode(writer, sf_origin(rows), count);
    sfumo_tensor fitted = sf_page_of(writer)->pixels, part = *rows;
    int64_t batch = fitted.shape[0] =
        SF_MIN(sf_ceil_div(BATCH_BYTES, sf_row_bytes(&fitted)), count);
    sfumo_status status = sf_allocate_host(&fitted);
    for (int64_t done = 0; done < count && !status; done += batch) {
        part.offset = rows->offset + done * rows->strides[0];
        part.shape[0] = SF_MIN(batch, count - done);
        if (!(status = sf_fit_rows(&writer->fitting, &part, fitted.data)))
            status = encode(writer, fitted.data, part.shape[0]);
    }
    free(fitted.data);
    return status;
}

sfumo_status sf_writer_close(sf_writer *writer, sfumo_status status) {
    const sf_encoder *encoder = writer->state ? writer->format->encoder : NULL;
    if (!status && encoder && encoder->finish)
        status = encoder->finish(writer);
    if (encoder && encoder->close)
        encoder->close(writer);
    sf_end_fitting(&writer->fitting);
    free(writer->state);
    *writer = (sf_writer){0};
    return status;
}

sfumo_status sf_write_image(FILE *stream, const sf_format_info *format, const sf_image *image,
                            const sf_encoding *encoding) {
    sf_image page = *image;
    SF_TRY(sf_find_levels(format, &page, NULL, 0));
    sf_writer writer;
    sfumo_status status = sf_writer_open(&writer, stream, format, &(sf_sequence){1}, encoding);
    if (!status && !(status = sf_start_page(&writer, &page)))
        status = sf_write_rows(&writer, &page.pixels);
    return sf_writer_close(&writer, status);
}

sfumo_status sf_gather_rows(const sf_writer *writer, const void *rows, int64_t count,
                            sfumo_tensor *page) {
    if (!page->data) {
        *page = sf_page_of(writer)->pixels;
        SF_TRY(sf_allocate_host(page));
    }
    memcpy(sf_sample_at(page, 0, writer->row, 0), rows, (size_t)(count * sf_row_bytes(page)));
    return SFUMO_OK;
}
