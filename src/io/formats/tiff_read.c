/* The TIFF decoder, through libtiff: what a page's samples are, and whether the file holds them. */
#include "io/formats/tiff_parts.h"
#include "io/metadata/geo.h"

#define UNSUPPORTED(format, ...) \
    SF_FAIL(SFUMO_BAD_DATA, "this kind of TIFF is not supported: " format, __VA_ARGS__)

typedef struct tiff_file {
    sf_tiff_stream stream;
    sf_tiff_pages pages;
    sf_tiff_layout layout;
    char left_out[sizeof(sf_metadata){0}.left_out];
} tiff_file;

static sfumo_status open_tiff(sf_reader *reader) {
    tiff_file *file = reader->state;
    SF_TRY(sf_load_libtiff());
    file->stream.source = &reader->source;
    if (!(file->layout.tiff = sf_open_tiff(&file->stream, "r")))
        return SF_BLAME(SFUMO_BAD_DATA, "damaged or truncated TIFF");
    SF_TRY(sf_find_tiff_pages(reader, &file->pages));
    memcpy(file->left_out, reader->image.metadata.left_out, sizeof file->left_out);
    return SFUMO_OK;
}

/* The most bytes that one byte of the file can become, in a piece with rows of that many. */
static double best_ratio(int compression, double row_bytes) {
    switch (compression) {
    case COMPRESSION_NONE: return 1;
    case COMPRESSION_PACKBITS: return 64;
    case COMPRESSION_DEFLATE:
    case COMPRESSION_ADOBE_DEFLATE: return SF_BEST_DEFLATE_RATIO;
    case COMPRESSION_JPEG: return 2048; /* a bit for a block */
    case COMPRESSION_LZW: return 4096;
    case COMPRESSION_LZMA: return 8192;
    case COMPRESSION_ZSTD: return 32768;
    case COMPRESSION_CCITTRLE:
    case COMPRESSION_CCITTFAX3:
    case COMPRESSION_CCITTFAX4: return 8 * row_bytes; /* a bit for a row */
    default: return 0x1p60;
    }
}

/* Each strip or tile must lie in the file, and be long enough for its pixels. */
static bool keeps_promises(TIFF *tiff, uint64_t file_size) {
    uint32_t height = sf_tiff_long(tiff, TIFFTAG_IMAGELENGTH);
    bool tiled = sf_tiff.IsTiled(tiff);
    int compression = sf_tiff_short(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    double ratio = best_ratio(
        compression, (double)(tiled ? sf_tiff.TileRowSize64 : sf_tiff.ScanlineSize64)(tiff));
    int64_t rows = sf_clamp(sf_tiff_long(tiff, TIFFTAG_ROWSPERSTRIP), 1, height),
            strips = sf_ceil_div(height, rows);
    for (uint32_t n = 0, count = (tiled ? sf_tiff.NumberOfTiles : sf_tiff.NumberOfStrips)(tiff);
         n < count; n++) {
        uint64_t start = sf_tiff.GetStrileOffset(tiff, n),
                 held = start && start < file_size ? file_size - start : 0;
        if (compression != COMPRESSION_NONE) /* otherwise libtiff forgives a wrong count */
            held = SF_MIN(held, sf_tiff.GetStrileByteCount(tiff, n));
        uint64_t needed =
            tiled ? sf_tiff.TileSize64(tiff)
                  : sf_tiff.VStripSize64(tiff, (uint32_t)SF_MIN(rows, height - n % strips * rows));
        if ((double)needed > (double)held * ratio)
            return false;
    }
    return true;
}

/* libtiff goes on without a tag that it cannot read, and would take a palette's indices for grey.
 */
static sfumo_status check_tags(sf_reader *reader, const sf_directory *directory) {
    static const int needed[] = {TIFFTAG_BITSPERSAMPLE,       TIFFTAG_COLORMAP,
                                 TIFFTAG_EXTRASAMPLES,        TIFFTAG_SAMPLEFORMAT,
                                 TIFFTAG_REFERENCEBLACKWHITE, TIFFTAG_ICCPROFILE};
    for (int i = 0; i < SF_COUNT(needed); i++) {
        sf_tag tag = sf_find_tag(directory, needed[i]);
        if (!sf_source_holds(&reader->source, tag.offset, tag.size))
            return SF_DAMAGE(reader, "damaged or truncated TIFF: its %s is cut off",
                             tag.id == TIFFTAG_COLORMAP     ? "colour map"
                             : tag.id == TIFFTAG_ICCPROFILE ? "colour profile"
                                                            : "description of the samples");
    }
    const sf_tiff_layout *layout = &((tiff_file *)reader->state)->layout;
    if (sf_tag_number(directory, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_PALETTE &&
        layout->photometric != PHOTOMETRIC_PALETTE)
        return SF_DAMAGE(reader, "damaged TIFF: its colour map is missing or too short");
    return SFUMO_OK;
}

static void read_layout(sf_tiff_layout *layout) {
    TIFF *tiff = layout->tiff;
    *layout =
        (sf_tiff_layout){tiff, sf_tiff_short(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK)};
    int compression = sf_tiff_short(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    layout->samples = sf_tiff_short(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    layout->planar = layout->samples > 1 &&
                     sf_tiff_short(tiff, TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE;
    if (layout->photometric == PHOTOMETRIC_YCBCR && layout->samples > 1) {
        layout->rendered = compression != COMPRESSION_JPEG || layout->planar;
        if (!layout->rendered)
            sf_tiff.SetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    }
    if (compression == COMPRESSION_SGILOG || compression == COMPRESSION_SGILOG24)
        sf_tiff.SetField(tiff, TIFFTAG_SGILOGDATAFMT, SGILOGDATAFMT_FLOAT);
    layout->bits = sf_tiff_short(tiff, TIFFTAG_BITSPERSAMPLE, 1);
    layout->format = sf_tiff_short(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    layout->tiled = sf_tiff.IsTiled(tiff);
    uint32_t height = sf_tiff_long(tiff, TIFFTAG_IMAGELENGTH);
    layout->piece_width =
        sf_tiff_long(tiff, layout->tiled ? TIFFTAG_TILEWIDTH : TIFFTAG_IMAGEWIDTH);
    layout->piece_height = layout->tiled ? sf_tiff_long(tiff, TIFFTAG_TILELENGTH)
                                         : SF_MIN(sf_tiff_long(tiff, TIFFTAG_ROWSPERSTRIP), height);
}

/* Entries have 16 bits. Most palettes use only 8: in both bytes, in the high one or in the low. */
static sfumo_type read_palette(sf_tiff_layout *layout) {
    const uint16_t **palette = layout->palette;
    if (layout->bits > 16 ||
        !sf_tiff.GetField(layout->tiff, TIFFTAG_COLORMAP, palette, palette + 1, palette + 2))
        return 0;
    bool all_low = true, all_high = true;
    for (int i = 0; i < 3 << layout->bits; i++) {
        int entry = palette[i % 3][i / 3];
        all_low &= entry < 256;
        all_high &= entry % 256 == 0 || entry % 257 == 0;
    }
    layout->palette_shift = all_high && !all_low ? 8 : 0;
    return all_low || all_high ? SFUMO_U8 : SFUMO_U16;
}

/* Finds how many samples are colours, and what those are. */
static sfumo_status find_model(const sf_tiff_layout *layout, sfumo_type type, int *colours,
                               sf_colour_model *model) {
    char reason[1024];
    int kind = layout->photometric;
    *model = kind == PHOTOMETRIC_SEPARATED ? SF_CMYK
             : kind == PHOTOMETRIC_CIELAB  ? SF_CIELAB
             : kind == PHOTOMETRIC_ICCLAB  ? SF_ICCLAB
                                           : SF_GREY_OR_RGB;
    bool is_grey = kind <= PHOTOMETRIC_MINISBLACK || kind == PHOTOMETRIC_MASK ||
                   kind == PHOTOMETRIC_LOGL || (kind == PHOTOMETRIC_YCBCR && layout->samples == 1);
    *colours = is_grey || kind == PHOTOMETRIC_PALETTE ? 1 : *model == SF_CMYK ? 4 : 3;
    bool is_hdr = kind == PHOTOMETRIC_LOGL || kind == PHOTOMETRIC_LOGLUV;
    if (is_hdr ? type != SFUMO_F32 || layout->samples != *colours : kind > PHOTOMETRIC_ICCLAB)
        return UNSUPPORTED("its photometric interpretation is %d", kind);
    if (!type || (*model && type > SFUMO_U16) ||
        (*model >= SF_CIELAB && layout->bits != 8 * sf_size_of(type)))
        return UNSUPPORTED("samples of %d bits in format %d", layout->bits, layout->format);
    if (layout->samples < *colours ||
        (*model == SF_CMYK &&
         sf_tiff_short(layout->tiff, TIFFTAG_INKSET, INKSET_CMYK) != INKSET_CMYK))
        return UNSUPPORTED("%d samples, or other inks than CMYK, for photometric interpretation %d",
                           layout->samples, kind);
    if (sf_tiff_long(layout->tiff, TIFFTAG_IMAGEDEPTH) > 1)
        return UNSUPPORTED("%s", "it is a volume in one directory");
    if (layout->rendered && (layout->bits != 8 || layout->samples != 3))
        return UNSUPPORTED("%s", "YCbCr needs three samples of 8 bits");
    if (layout->rendered && !sf_tiff.RGBAImageOK(layout->tiff, reason))
        return UNSUPPORTED("%s", reason);
    return SFUMO_OK;
}

/* Some programs pad 8-bit RGB with a fourth sample, and others put a band there. */
static sfumo_status find_padding(sf_reader *reader, bool *is_padding) {
    const sf_tiff_layout *layout = &((tiff_file *)reader->state)->layout;
    sfumo_tensor band = reader->stored.samples;
    int64_t height = sf_height(&band);
    band.shape[0] = SF_MIN(layout->piece_height, height);
    sfumo_status status = sf_allocate_host(&band);
    const uint8_t *samples = band.data;
    int padding = -1;
    *is_padding = true;
    for (int64_t y = 0; y < height && *is_padding && !status; y += layout->piece_height) {
        band.shape[0] = SF_MIN(layout->piece_height, height - y);
        if ((status = sf_read_tiff_rows(reader, layout, y, &band)))
            break;
        padding = y ? padding : samples[3] ? UINT8_MAX : 0;
        for (int64_t i = 3; i < sf_elements(&band); i += 4)
            *is_padding &= samples[i] == padding;
    }
    free(band.data);
    return status == SFUMO_BAD_DATA ? sf_note_damage(reader) : status;
}

/* The samples after the colours are alpha, padding or bands. */
static sfumo_status take_extras(sf_reader *reader, const sf_directory *directory, int colours) {
    sf_tiff_layout *layout = &((tiff_file *)reader->state)->layout;
    sf_stored *stored = &reader->stored;
    sf_metadata *metadata = &reader->image.metadata;
    uint16_t count = 0, *meanings = NULL;
    sf_tiff.GetField(layout->tiff, TIFFTAG_EXTRASAMPLES, &count, &meanings);
    int extras = layout->samples - colours, first = count ? *meanings : EXTRASAMPLE_UNSPECIFIED;
    bool is_rgb = layout->photometric == PHOTOMETRIC_RGB, is_padding = false;
    /* Writers that leave the tag out mean alpha. */
    stored->has_alpha =
        extras == 1 && (first != EXTRASAMPLE_UNSPECIFIED ||
                        (is_rgb && !sf_find_tag(directory, TIFFTAG_EXTRASAMPLES).count));
    layout->premultiplied = stored->has_alpha && first == EXTRASAMPLE_ASSOCALPHA;
    if (layout->premultiplied && stored->samples.type > SFUMO_F64)
        return UNSUPPORTED("premultiplied alpha of %d bits", layout->bits);
    if (!extras || stored->has_alpha)
        return SFUMO_OK;
    if (stored->model != SF_GREY_OR_RGB)
        return UNSUPPORTED("%s", "it has further bands beside CMYK or Lab");
    if (is_rgb && stored->samples.type == SFUMO_U8)
        SF_TRY(find_padding(reader, &is_padding));
    if (is_padding) {
        stored->samples = sfumo_picture(NULL, SFUMO_U8, sf_width(&stored->samples),
                                        sf_height(&stored->samples), 3, 0);
        return SFUMO_OK;
    }
    metadata->colours = sf_channels(&stored->samples) - extras;
    metadata->band_count = extras;
    for (int i = 0; i < SF_MIN(extras, count); i++)
        metadata->bands[i] = meanings[i];
    return SFUMO_OK;
}

static sfumo_status go_to_directory(sf_reader *reader, uint64_t offset) {
    tiff_file *file = reader->state;
    TIFF *tiff = file->layout.tiff;
    file->stream.shift = 0;
    if ((reader->page || offset != sf_tiff.CurrentDirOffset(tiff)) &&
        !sf_tiff.SetSubDirectory(tiff, offset))
        return SF_BLAME(SFUMO_BAD_DATA, "damaged or truncated TIFF");
    SF_TRY(sf_check_picture(sf_tiff_long(tiff, TIFFTAG_IMAGEWIDTH),
                            sf_tiff_long(tiff, TIFFTAG_IMAGELENGTH)));
    for (uint32_t n = 0; reader->page >= file->pages.count && n < sf_tiff.NumberOfStrips(tiff); n++)
        file->stream.shift += sf_tiff.GetStrileByteCount(tiff, n) * (uint64_t)reader->page;
    if (!keeps_promises(tiff,
                        reader->source.size - SF_MIN(file->stream.shift, reader->source.size)))
        SF_TRY(SF_DAMAGE(reader, "damaged TIFF: " SF_OVERSTATED));
    read_layout(&file->layout);
    if (!file->layout.piece_width || !file->layout.piece_height)
        return SF_FAIL(SFUMO_BAD_DATA, "damaged TIFF: its strips or tiles are empty");
    return sf_check_pixels(file->layout.piece_width, file->layout.piece_height);
}

static sfumo_status describe(sf_reader *reader) {
    tiff_file *file = reader->state;
    sf_tiff_layout *layout = &file->layout;
    uint64_t offset = file->pages.offsets[SF_MIN(reader->page, file->pages.count - 1)];
    sf_directory directory = sf_directory_at(&reader->source, offset);
    sf_free_metadata(&reader->image.metadata);
    sf_leave_out(&reader->image.metadata, "%s", file->left_out);
    SF_TRY(go_to_directory(reader, offset));
    SF_TRY(check_tags(reader, &directory));
    sfumo_type type = layout->photometric == PHOTOMETRIC_PALETTE ? read_palette(layout)
                                                                 : sf_tiff_sample_type(layout);
    int colours;
    sf_colour_model model;
    SF_TRY(find_model(layout, type, &colours, &model));
    int more = *layout->palette ? 2 : 0, channels = layout->samples + more;
    if (channels - (model == SF_CMYK) > SF_MAX_CHANNELS)
        return SF_FAIL(SFUMO_BAD_DATA, "it has %d bands, and the most is %d", layout->samples,
                       SF_MAX_CHANNELS);
    uint32_t height = sf_tiff_long(layout->tiff, TIFFTAG_IMAGELENGTH);
    SF_TRY(sf_store_as(reader, type, sf_tiff_long(layout->tiff, TIFFTAG_IMAGEWIDTH), height,
                       channels));
    reader->stored.model = model;
    reader->stored.band_rows = layout->rendered ? height : layout->piece_height;
    SF_TRY(take_extras(reader, &directory, colours));
    SF_TRY(sf_read_tiff_metadata(reader, &directory, colours + more));
    if (*layout->palette || model != SF_GREY_OR_RGB)
        sf_drop_no_data(&reader->image.metadata.geo);
    sf_colour_space linear = sf_srgb;
    linear.gamma = 1;
    return layout->photometric < PHOTOMETRIC_LOGL || reader->image.metadata.colour.profile.size
               ? SFUMO_OK
               : sf_describe_space(&reader->image.metadata.colour, &linear, colours);
}

static sfumo_status read_rows(sf_reader *reader, void *rows, int64_t count) {
    sfumo_tensor part = reader->stored.samples;
    part.data = rows;
    part.shape[0] = count;
    return sf_read_tiff_rows(reader, &((tiff_file *)reader->state)->layout, reader->row, &part);
}

static void close_tiff(sf_reader *reader) {
    tiff_file *file = reader->state;
    if (file->layout.tiff)
        sf_tiff.Close(file->layout.tiff);
    sf_heap_free(&file->pages.heap);
}

const sf_decoder sf_tiff_decoder = {sizeof(tiff_file), open_tiff, describe, read_rows, close_tiff};
