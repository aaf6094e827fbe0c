/* The public reader and writer. */
#include <stdlib.h>

#include "base/copy.h"
#include "base/float_mode.h"
#include "job/public.h"

#define REFUSE(...) SF_FAIL(SFUMO_BAD_ARGUMENT, __VA_ARGS__)

enum { HELD_BYTES = 1 << 20 };

struct sfumo_reader {
    sf_path name;
    FILE *stream;
    sf_reader file;
    sfumo_file_options options;
    sfumo_metadata metadata;
    bool has_page;
    int64_t row;       /* the caller's next */
    sfumo_tensor held; /* decoded rows from that one on */
    void *band;
};

void sfumo_reader_close(sfumo_reader *reader) {
    if (!reader)
        return;
    if (*reader->file.damage && reader->options.warn)
        reader->options.warn(reader->options.user, reader->file.damage);
    sf_reader_close(&reader->file);
    if (reader->stream)
        sf_input_close(reader->stream);
    free(reader->band);
    free(reader);
}

sfumo_status sfumo_reader_open(const char *path, const sfumo_file_options *options,
                               sfumo_reader **opened) {
    SF_USE_DEFAULT_FLOAT_MODE();
    if (opened)
        *opened = NULL;
    if (!path || !opened)
        return REFUSE("the path, or the place for the reader, is NULL");
    sf_file_options taken;
    SF_TRY(sf_take_file_options(options, &taken));
    sfumo_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return SF_OUT_OF_MEMORY();
    sf_format(reader->name.text, sizeof reader->name.text, "%s", sf_input_name(path));
    reader->options = options ? *options : reader->options;
    reader->metadata.image = &reader->file.image;
    sf_reading reading = {taken.privacy, taken.lenient, .wants_srgb = taken.privacy == SF_KEEP_NONE,
                          .threads = sf_threads_for(0)};
    sfumo_status status = sf_input_open(path, &reader->stream);
    if (status || (status = sf_reader_open(&reader->file, reader->stream, &reading))) {
        sfumo_reader_close(reader);
        return SF_BLAME(status, "%s", sf_input_name(path));
    }
    reader->metadata.plays = reader->file.sequence.plays;
    *opened = reader;
    return SFUMO_OK;
}

int sfumo_reader_page_count(const sfumo_reader *reader) {
    return reader ? reader->file.sequence.page_count : 0;
}

sfumo_status sfumo_reader_page(sfumo_reader *reader, int number, sfumo_page *page) {
    SF_USE_DEFAULT_FLOAT_MODE();
    if (!reader || !page)
        return REFUSE("the reader or the page is NULL");
    const sf_image *image = &reader->file.image;
    if (number < 1 || number - 1 <= reader->file.page || number > sfumo_reader_page_count(reader))
        return REFUSE("%s: cannot go from page %d to page %d of %d", reader->name.text,
                      reader->file.page + 1, number, sfumo_reader_page_count(reader));
    sfumo_status status = sf_go_to_page(&reader->file, number - 1);
    if (!(reader->has_page = !status))
        return SF_BLAME(status, "%s", reader->name.text);
    reader->row = reader->held.shape[0] = 0;
    *page = (sfumo_page){
        sf_packed(&image->pixels), image->meaning.opaque != 0,         image->meaning.black,
        image->meaning.white,      {image->delay[0], image->delay[1]}, &reader->metadata};
    return SFUMO_OK;
}

/* A page that must be turned upright is held whole. */
static sfumo_status hold_more(sfumo_reader *reader) {
    sf_reader *file = &reader->file;
    if (file->image.metadata.orientation > 1 || !file->image.pixels.rank) {
        SF_TRY(sf_read_page(file));
        reader->held = file->image.pixels;
        return SFUMO_OK;
    }
    sfumo_tensor band = file->unturned;
    int64_t wanted = sf_ceil_div(HELD_BYTES, sf_row_bytes(&band));
    band.shape[0] =
        SF_MIN(sf_round_up(wanted, SF_MAX(file->stored.band_rows, 1)), band.shape[0] - file->row);
    sfumo_tensor memory = band;
    SF_TRY(sf_allocate_host(&memory));
    free(reader->band);
    reader->band = band.data = memory.data;
    SF_TRY(sf_read_rows(file, band.data, band.shape[0]));
    reader->held = band;
    return SFUMO_OK;
}

static sfumo_status check_rows(const sfumo_tensor *rows, const sfumo_tensor *page, int64_t done) {
    SF_TRY(sf_check_host_tensor(rows));
    sfumo_tensor whole = *rows;
    whole.shape[0] = page->shape[0];
    if (!sf_same_shape(&whole, page) || sf_row_count(rows) > sf_row_count(page) - done)
        return REFUSE("%s cannot be the rows of %s from row %lld", sf_describe(rows).text,
                      sf_describe(page).text, (long long)done);
    return SFUMO_OK;
}

sfumo_status sfumo_reader_rows(sfumo_reader *reader, const sfumo_tensor *rows) {
    SF_USE_DEFAULT_FLOAT_MODE();
    if (!reader || !reader->has_page)
        return REFUSE("the reader is at no page");
    SF_TRY(check_rows(rows, &reader->file.image.pixels, reader->row));
    for (int64_t done = 0; sf_elements(rows) && done < sf_row_count(rows);) {
        sfumo_status status = reader->held.shape[0] > 0 ? SFUMO_OK : hold_more(reader);
        if (!(reader->has_page = !status))
            return SF_BLAME(status, "%s", reader->name.text);
        sfumo_tensor from = reader->held, to = *rows;
        int64_t count = SF_MIN(sf_row_count(&from), sf_row_count(rows) - done);
        from.shape[0] = to.shape[0] = count;
        to.offset += done * to.strides[0];
        sf_copy_host(&from, &to);
        reader->held.offset += count * from.strides[0];
        reader->held.shape[0] -= count;
        reader->row += count;
        done += count;
    }
    return SFUMO_OK;
}

struct sfumo_writer {
    sf_path name;
    const sf_format_info *format;
    sfumo_file_options options;
    sf_encoding encoding;
    double background[3];
    sf_output output;
    sf_writer file;
    sf_image page;
    int page_count, started;
    sfumo_status status;
    char error[SF_ERROR_SIZE];
};

sfumo_status sfumo_writer_open(const char *path, int page_count, const sfumo_file_options *options,
                               sfumo_writer **opened) {
    if (opened)
        *opened = NULL;
    if (!path || !opened)
        return REFUSE("the path, or the place for the writer, is NULL");
    if (page_count < 1 || page_count > SF_MAX_PAGES)
        return REFUSE("a file has 1 to %d pages, not %d", SF_MAX_PAGES, page_count);
    sf_file_options taken;
    const sf_format_info *format;
    SF_TRY(sf_take_file_options(options, &taken));
    sf_path name;
    SF_TRY(sf_name_for_format(path, options, &name));
    SF_TRY(sf_format_for(name.text, &format));
    sfumo_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return SF_OUT_OF_MEMORY();
    sf_format(writer->name.text, sizeof writer->name.text, "%s", path);
    writer->format = format;
    writer->options = options ? *options : writer->options;
    writer->encoding = taken.encoding;
    writer->encoding.threads = sf_threads_for(0);
    writer->page_count = page_count;
    if (taken.encoding.background)
        writer->encoding.background =
            memcpy(writer->background, taken.encoding.background, sizeof writer->background);
    sfumo_status status = sf_output_open(&writer->output, path);
    if (status) {
        free(writer);
        return SF_BLAME(status, "%s", path);
    }
    *opened = writer;
    return SFUMO_OK;
}

/* Keeps the first failure, and makes it this thread's again. */
static sfumo_status record(sfumo_writer *writer, sfumo_status status) {
    if (!writer->status && (writer->status = status))
        sf_format(writer->error, sizeof writer->error, "%s: %s", writer->name.text, sfumo_error());
    return writer->status ? SF_FAIL(writer->status, "%s", writer->error) : SFUMO_OK;
}

static sfumo_status check_page_is_whole(const sfumo_writer *writer) {
    return writer->started && writer->file.row < sf_row_count(&writer->page.pixels)
               ? REFUSE("page %d ends after %lld rows", writer->started,
                        (long long)writer->file.row)
               : SFUMO_OK;
}

static sf_image image_of(const sfumo_page *page) {
    sf_image image = page->metadata ? *page->metadata->image : (sf_image){.is_picture = true};
    const sfumo_tensor *old = &image.pixels, *new = &page->pixels;
    if (old->shape[0] != new->shape[0] || old->shape[1] != new->shape[1])
        sf_place_metadata(&image.metadata, &(sf_placement){.lost = true});
    image.metadata.stack.size = 0;
    image.pixels = sf_packed(new);
    image.meaning.black = page->black;
    image.meaning.white = page->white;
    image.meaning.opaque = page->has_alpha ? sf_natural_white(new->type) : 0;
    memcpy(image.delay, page->delay, sizeof image.delay);
    return image;
}

static sfumo_status start_page(sfumo_writer *writer, const sfumo_page *page) {
    const sf_format_info *format = writer->format;
    if (!page || writer->started == writer->page_count)
        return REFUSE("%s", page ? "it has all its pages" : "the page is NULL");
    SF_TRY(SF_CHECK_RESERVED(page));
    SF_TRY(sf_check_shape(&page->pixels));
    SF_TRY(check_page_is_whole(writer));
    sf_image *image = &writer->page;
    *image = image_of(page);
    if (page->has_alpha && sf_channels(&image->pixels) != 2 && sf_channels(&image->pixels) != 4 &&
        !image->metadata.band_count)
        return REFUSE("%s has no channel for alpha", sf_describe(&image->pixels).text);
    sf_loss loss = {0};
    SF_TRY(sf_check_format(format, image, &loss));
    if (sf_is_float(image->pixels.type) && !sf_has_levels(&image->meaning) &&
        !sf_keeps_values(format, image))
        return REFUSE("%s cannot hold floats: say which is white, or write .tif", format->name);
    if (*loss.text && writer->options.warn) {
        char text[SF_ERROR_SIZE];
        sf_format(text, sizeof text, "%s cannot hold %s", format->name, loss.text);
        writer->options.warn(writer->options.user, text);
    }
    sf_sequence sequence = {writer->page_count, page->delay[1] != 0,
                            page->metadata ? page->metadata->plays : 0};
    if (!writer->started && !sf_holds_sequence(format, &sequence))
        return REFUSE("one %s file cannot hold %d pages", format->name, writer->page_count);
    if (!writer->started++)
        SF_TRY(sf_writer_open(&writer->file, writer->output.stream, format, &sequence,
                              &writer->encoding));
    return sf_start_page(&writer->file, image);
}

sfumo_status sfumo_writer_page(sfumo_writer *writer, const sfumo_page *page) {
    SF_USE_DEFAULT_FLOAT_MODE();
    if (!writer)
        return REFUSE("the writer is NULL");
    return record(writer, writer->status ? SFUMO_OK : start_page(writer, page));
}

static sfumo_status write_rows(sfumo_writer *writer, const sfumo_tensor *rows) {
    if (!writer->started)
        return REFUSE("no page has been started");
    SF_TRY(check_rows(rows, &writer->page.pixels, writer->file.row));
    sf_image part = writer->page;
    part.pixels = *rows;
    SF_TRY(sf_find_levels(writer->format, &part, NULL, 0)); /* which refuses NaN */
    return sf_row_count(rows) ? sf_write_rows(&writer->file, rows) : SFUMO_OK;
}

sfumo_status sfumo_writer_rows(sfumo_writer *writer, const sfumo_tensor *rows) {
    SF_USE_DEFAULT_FLOAT_MODE();
    if (!writer)
        return REFUSE("the writer is NULL");
    return record(writer, writer->status ? SFUMO_OK : write_rows(writer, rows));
}

sfumo_status sfumo_writer_close(sfumo_writer *writer) {
    SF_USE_DEFAULT_FLOAT_MODE();
    if (!writer)
        return REFUSE("the writer is NULL");
    sfumo_status status = record(
        writer, writer->started < writer->page_count
                    ? REFUSE("it got %d of its %d pages", writer->started, writer->page_count)
                    : check_page_is_whole(writer));
    status =
        record(writer, sf_output_close(&writer->output, sf_writer_close(&writer->file, status)));
    free(writer);
    return status;
}
