/* The TIFF encoder, through libtiff. That goes back to link the directories, so an output that
 * cannot seek is first made in memory. */
#include <errno.h>

#include "io/formats/tiff_parts.h"
#include "io/writer.h"
#include "os/descriptor.h"

#define BIG_TIFF_BYTES 3e9

enum { STRIP_BYTES = 1 << 18, DEFAULT_LEVEL = 2, STORED = 1 };

typedef struct encoder {
    TIFF *tiff;
    sf_source file;
    sf_tiff_stream stream;
    bool in_memory;
    char *strip; /* libtiff's predictor writes to its input */
    int64_t strip_rows;
} encoder;

static sfumo_status failure(const encoder *encoder) {
    return encoder->stream.error ? sf_fail_system("write", encoder->stream.error)
                                 : SF_BLAME(SFUMO_IO_ERROR, "cannot write TIFF");
}

static sfumo_status open_file(sf_writer *writer) {
    encoder *encoder = writer->state;
    SF_TRY(sf_load_libtiff());
    int descriptor = sf_descriptor_of(writer->stream);
    if (!sf_is_blank_and_seekable(descriptor)) {
        if ((descriptor = sf_open_memory_file()) < 0)
            return sf_fail_system("write", errno);
        encoder->in_memory = true;
    }
    encoder->file.descriptor = descriptor;
    encoder->stream.source = &encoder->file;
    bool is_big =
        (double)sf_packed_size(&writer->first) * writer->sequence.page_count > BIG_TIFF_BYTES;
    encoder->tiff = sf_open_tiff(&encoder->stream, is_big ? "w8" : "w");
    return encoder->tiff ? SFUMO_OK : failure(encoder);
}

static void describe_samples(TIFF *tiff, const sf_fitting *fitting) {
    const sf_image *page = &fitting->page;
    const sf_metadata *metadata = &page->metadata;
    int channels = sf_channels(&page->pixels),
        colours = channels < 3 || channels > SF_RGBA_CHANNELS ? 1 : 3;
    char kind = sf_types[page->pixels.type].kind;
    uint16_t extras[SF_MAX_CHANNELS] = {0};
    if (metadata->band_count && channels == metadata->colours + metadata->band_count) {
        colours = metadata->colours;
        memcpy(extras, metadata->bands, sizeof extras);
    }
    *extras = fitting->has_alpha ? EXTRASAMPLE_UNASSALPHA : *extras;
    sf_tiff.SetField(tiff, TIFFTAG_SAMPLESPERPIXEL, channels);
    sf_tiff.SetField(tiff, TIFFTAG_BITSPERSAMPLE, 8 * sf_size_of(page->pixels.type));
    sf_tiff.SetField(tiff, TIFFTAG_SAMPLEFORMAT,
                     kind == 'f'   ? SAMPLEFORMAT_IEEEFP
                     : kind == 'c' ? SAMPLEFORMAT_COMPLEXIEEEFP
                     : kind == 'i' ? SAMPLEFORMAT_INT
                                   : SAMPLEFORMAT_UINT);
    sf_tiff.SetField(tiff, TIFFTAG_PHOTOMETRIC,
                     colours == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    sf_tiff.SetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    if (channels > colours)
        sf_tiff.SetField(tiff, TIFFTAG_EXTRASAMPLES, channels - colours, extras);
    if (page->pixels.type > SFUMO_U16 && sf_has_levels(&page->meaning)) {
        sf_tiff.SetField(tiff, TIFFTAG_SMINSAMPLEVALUE, page->meaning.black);
        sf_tiff.SetField(tiff, TIFFTAG_SMAXSAMPLEVALUE, page->meaning.white);
    }
}

static sfumo_status start_page(sf_writer *writer) {
    encoder *encoder = writer->state;
    const sf_image *page = sf_page_of(writer);
    int compression = writer->encoding.compression;
    SF_TRY(writer->page ? SFUMO_OK : open_file(writer));
    TIFF *tiff = encoder->tiff;
    sf_tiff.SetField(tiff, TIFFTAG_IMAGEWIDTH, sf_width(&page->pixels));
    sf_tiff.SetField(tiff, TIFFTAG_IMAGELENGTH, sf_height(&page->pixels));
    describe_samples(tiff, &writer->fitting);
    if (compression != STORED) {
        sf_tiff.SetField(tiff, TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE);
        sf_tiff.SetField(tiff, TIFFTAG_ZIPQUALITY, compression ? compression - 1 : DEFAULT_LEVEL);
        sf_tiff.SetField(tiff, TIFFTAG_PREDICTOR,
                         page->pixels.type <= SFUMO_S16 ? PREDICTOR_HORIZONTAL : PREDICTOR_NONE);
    }
    if (writer->sequence.page_count > 1 && writer->sequence.page_count <= UINT16_MAX)
        sf_tiff.SetField(tiff, TIFFTAG_PAGENUMBER, writer->page, writer->sequence.page_count);
    SF_TRY(sf_write_tiff_metadata(tiff, &encoder->stream, page));
    if (page->metadata.stack.size)
        sf_tiff.SetField(tiff, TIFFTAG_IMAGEDESCRIPTION, page->metadata.stack.data);
    encoder->strip_rows = sf_ceil_div(STRIP_BYTES, sf_row_bytes(&page->pixels));
    sf_tiff.SetField(tiff, TIFFTAG_ROWSPERSTRIP, (uint32_t)encoder->strip_rows);
    free(encoder->strip);
    encoder->strip = malloc((size_t)(encoder->strip_rows * sf_row_bytes(&page->pixels)));
    return encoder->strip ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

static sfumo_status write_rows(sf_writer *writer, const void *rows, int64_t count) {
    encoder *encoder = writer->state;
    const sfumo_tensor *picture = &sf_page_of(writer)->pixels;
    int64_t each = sf_row_bytes(picture);
    for (int64_t done = 0, part; done < count; done += part) {
        int64_t y = writer->row + done, held = y % encoder->strip_rows;
        part = SF_MIN(encoder->strip_rows - held, count - done);
        memcpy(encoder->strip + held * each, (const char *)rows + done * each,
               (size_t)(part * each));
        if ((held + part == encoder->strip_rows || y + part == sf_height(picture)) &&
            sf_tiff.WriteEncodedStrip(encoder->tiff, (uint32_t)(y / encoder->strip_rows),
                                      encoder->strip, (held + part) * each) < 0)
            return failure(encoder);
    }
    return SFUMO_OK;
}

static sfumo_status end_page(sf_writer *writer) {
    encoder *encoder = writer->state;
    return sf_tiff.WriteDirectory(encoder->tiff) && !encoder->stream.error ? SFUMO_OK
                                                                           : failure(encoder);
}

static sfumo_status finish(sf_writer *writer) {
    const encoder *encoder = writer->state;
    char part[1 << 16];
    int64_t size = 0;
    for (uint64_t at = 0;
         encoder->in_memory &&
         (size = sf_read_descriptor(encoder->file.descriptor, at, part, sizeof part)) > 0;
         at += (uint64_t)size)
        fwrite(part, 1, (size_t)size, writer->stream);
    return size < 0 ? sf_fail_system("write", errno) : SFUMO_OK;
}

static void close_tiff(sf_writer *writer) {
    encoder *encoder = writer->state;
    char message[SF_ERROR_SIZE]; /* libtiff may complain again of an unfinished file */
    sf_format(message, sizeof message, "%s", sfumo_error());
    if (encoder->tiff)
        sf_tiff.Close(encoder->tiff);
    sf_set_error("%s", message);
    if (encoder->in_memory)
        sf_close_descriptor(encoder->file.descriptor);
    free(encoder->strip);
}

const sf_encoder sf_tiff_encoder = {sizeof(encoder), start_page, write_rows,
                                    end_page,        finish,     close_tiff};
