/* A TIFF's strips and tiles, to samples of whole bytes that hold their true values. */
#include <math.h>

#include "base/copy.h"
#include "io/formats/tiff_parts.h"

sfumo_type sf_tiff_sample_type(const sf_tiff_layout *layout) {
    int bits = layout->bits;
    if (layout->format == SAMPLEFORMAT_IEEEFP)
        return bits == 64 ? SFUMO_F64 : bits == 16 || bits == 24 || bits == 32 ? SFUMO_F32 : 0;
    if (layout->format == SAMPLEFORMAT_COMPLEXIEEEFP)
        return bits == 64 ? SFUMO_C64 : 0;
    if (layout->format == SAMPLEFORMAT_COMPLEXINT || bits < 1 || (bits > 32 && bits != 64))
        return 0;
    if (layout->format == SAMPLEFORMAT_INT)
        return bits <= 8 ? SFUMO_S8 : bits <= 16 ? SFUMO_S16 : bits <= 32 ? SFUMO_S32 : SFUMO_S64;
    return bits <= 8 ? SFUMO_U8 : bits <= 16 ? SFUMO_U16 : bits <= 32 ? SFUMO_U32 : SFUMO_U64;
}

/* libtiff puts whole bytes in our order, and leaves other widths with their highest bit first. */
static uint32_t sample_in(const uint8_t *row, int64_t index, int bits) {
    int64_t first = index * bits, end = first + bits;
    int bytes = (int)(sf_ceil_div(end, 8) - first / 8);
    uint64_t window = sf_get_number(row + first / 8, bytes, bits % 8);
    return (uint32_t)(window >> (-end & 7) & ((UINT64_C(1) << bits) - 1));
}

/* It has 7 bits of exponent, and 16 of fraction. */
static float from_float24(uint32_t bits) {
    int exponent = bits >> 16 & 127, fraction = bits & UINT16_MAX;
    float size = exponent == 127 ? (fraction ? NAN : INFINITY)
                                 : ldexpf((float)(fraction + (exponent ? 65536 : 0)),
                                          SF_MAX(exponent, 1) - 63 - 16);
    return bits >> 23 ? -size : size;
}

/* Unsigned samples of up to 16 bits are scaled to their type, so that white stays white. */
static void put_sample(const sf_tiff_layout *layout, uint32_t bits, sfumo_type type, char *out) {
    uint64_t value = bits, most = (UINT64_C(1) << layout->bits) - 1;
    if (sf_is_float(type)) {
        sf_store(type, out, layout->bits == 16 ? sf_from_half((uint16_t)bits) : from_float24(bits));
        return;
    }
    if (layout->format == SAMPLEFORMAT_INT && value > most / 2)
        value |= ~most;
    else if (type <= SFUMO_U16)
        value = (value * (type == SFUMO_U8 ? UINT8_MAX : UINT16_MAX) + most / 2) / most;
    sf_put_number((uint8_t *)out, sf_size_of(type), false, value);
}

/* `plane` is the sample that a piece's first is. A palette's index becomes three channels. */
static void unpack(const sf_tiff_layout *layout, const uint8_t *piece, int64_t stride, int plane,
                   const sfumo_tensor *to) {
    int samples = layout->planar ? 1 : layout->samples, size = sf_size_of(to->type);
    int more = *layout->palette ? 2 : 0;
    for (int y = 0; y < sf_height(to); y++, piece += stride) {
        for (int x = 0; x < sf_width(to); x++) {
            char *pixel = sf_sample_at(to, x, y, 0);
            for (int s = plane; s < SF_MIN(plane + samples, sf_channels(to) - more); s++) {
                uint32_t bits = sample_in(piece, (int64_t)x * samples + s - plane, layout->bits);
                if (s || !more)
                    put_sample(layout, bits, to->type, pixel + (s + more) * size);
                for (int c = 0; c < 3 && more && !s; c++)
                    sf_put_number((uint8_t *)pixel + c * size, size, false,
                                  (uint64_t)layout->palette[c][bits] >> layout->palette_shift);
            }
        }
    }
}

static bool is_plain(const sf_tiff_layout *layout, sfumo_type type) {
    return !*layout->palette && layout->bits == 8 * sf_size_of(type);
}

static void place(const sf_tiff_layout *layout, const sfumo_tensor *piece, int plane,
                  sfumo_tensor to) {
    if (!is_plain(layout, to.type)) {
        unpack(layout, piece->data, piece->strides[0], plane, &to);
        return;
    }
    sfumo_tensor from = sfumo_picture(piece->data, to.type, sf_width(&to), sf_height(&to),
                                      layout->planar ? 1 : layout->samples, piece->strides[0]);
    to = sf_some_channels(to, plane, layout->planar ? 1 : sf_channels(&to));
    from.rank = to.rank = 3;
    from.shape[2] = to.shape[2];
    sf_copy_host(&from, &to);
}

static sfumo_status damaged(sf_reader *reader) {
    sf_prefix_error("damaged or truncated TIFF");
    return reader->options.lenient ? sf_note_damage(reader) : SFUMO_BAD_DATA;
}

static sfumo_status decode_piece(sf_reader *reader, const sf_tiff_layout *layout, int64_t index,
                                 void *out, tmsize_t size) {
    if (reader->options.lenient ||
        sf_tiff_short(layout->tiff, TIFFTAG_COMPRESSION, 0) == COMPRESSION_JPEG)
        memset(out, 0, (size_t)size); /* a JPEG piece may be too small */
    sf_tiff_complained();
    tmsize_t read = (layout->tiled ? sf_tiff.ReadEncodedTile : sf_tiff.ReadEncodedStrip)(
        layout->tiff, (uint32_t)index, out, size);
    return read < size || sf_tiff_complained() ? damaged(reader) : SFUMO_OK;
}

static sfumo_status read_pieces(sf_reader *reader, const sf_tiff_layout *layout, int64_t first,
                                const sfumo_tensor *rows) {
    int64_t width = layout->piece_width, height = layout->piece_height;
    int64_t across = sf_ceil_div(sf_width(rows), width),
            down = sf_ceil_div(sf_height(&reader->stored.samples), height);
    int planes = layout->planar ? SF_MIN(layout->samples, sf_channels(rows)) : 1;
    bool direct = is_plain(layout, rows->type) && !layout->tiled && planes == 1 &&
                  layout->samples == sf_channels(rows);
    sfumo_tensor piece =
        sfumo_picture(NULL, SFUMO_U8,
                      sf_ceil_div(width * (layout->planar ? 1 : layout->samples) * layout->bits, 8),
                      SF_MIN(height, sf_height(rows)), 1, 0);
    sfumo_status status = direct ? SFUMO_OK : sf_allocate_host(&piece);
    for (int64_t n = 0, y; !status && (y = n / planes / across * height) < sf_height(rows); n++) {
        int64_t plane = n % planes, column = n / planes % across;
        sfumo_tensor to = *rows;
        to.offset = y * to.strides[0] + column * width * to.strides[1];
        to.shape[0] = SF_MIN(height, sf_height(rows) - y);
        to.shape[1] = SF_MIN(width, sf_width(rows) - column * width);
        status =
            decode_piece(reader, layout, (plane * down + (first + y) / height) * across + column,
                         direct ? sf_origin(&to) : piece.data, to.shape[0] * piece.strides[0]);
        if (!status && !direct)
            place(layout, &piece, (int)plane, to);
    }
    free(piece.data);
    return status;
}

static sfumo_status render(sf_reader *reader, TIFF *tiff, const sfumo_tensor *picture) {
    sfumo_tensor rendered =
        sfumo_picture(NULL, SFUMO_U8, sf_width(picture), sf_height(picture), 4, 0);
    SF_TRY(sf_allocate_host(&rendered));
    memset(rendered.data, 0, (size_t)sf_packed_size(&rendered));
    sf_tiff_complained();
    bool done = sf_tiff.ReadRGBAImageOriented(
                    tiff, (uint32_t)sf_width(picture), (uint32_t)sf_height(picture), rendered.data,
                    sf_tiff_short(tiff, TIFFTAG_ORIENTATION, 1), !reader->options.lenient) &&
                !sf_tiff_complained();
    rendered.shape[2] = sf_channels(picture);
    sf_copy_host(&rendered, picture);
    free(rendered.data);
    return done ? SFUMO_OK : damaged(reader);
}

/* Only the first channel is grey. */
static void invert(const sfumo_tensor *picture) {
    int size = sf_size_of(picture->type);
    char *end = sf_origin(picture) + sf_packed_size(picture);
    for (char *sample = sf_origin(picture); sample < end; sample += picture->strides[1]) {
        if (sf_is_float(picture->type))
            sf_store(picture->type, sample, 1 - sf_load(picture->type, sample));
        for (int i = 0; i < size && !sf_is_float(picture->type); i++)
            sample[i] = (char)~sample[i];
    }
}

/* LogLuv gives CIE XYZ, which becomes linear light in sRGB's primaries. */
static void xyz_to_rgb(const sfumo_tensor *picture) {
    static const float matrix[3][3] = {
        {3.2406f, -1.5372f, -0.4986f}, {-0.9689f, 1.8758f, 0.0415f}, {0.0557f, -0.2040f, 1.0570f}};
    for (float *pixel = picture->data, *end = pixel + sf_elements(picture); pixel < end;
         pixel += 3) {
        float x = pixel[0], y = pixel[1], z = pixel[2];
        for (int c = 0; c < 3; c++)
            pixel[c] = matrix[c][0] * x + matrix[c][1] * y + matrix[c][2] * z;
    }
}

sfumo_status sf_read_tiff_rows(sf_reader *reader, const sf_tiff_layout *layout, int64_t first,
                               const sfumo_tensor *rows) {
    SF_TRY(layout->rendered ? render(reader, layout->tiff, rows)
                            : read_pieces(reader, layout, first, rows));
    if (layout->premultiplied)
        sf_unpremultiply(rows);
    if (layout->photometric == PHOTOMETRIC_MINISWHITE)
        invert(rows);
    if (layout->photometric == PHOTOMETRIC_LOGLUV)
        xyz_to_rgb(rows);
    return SFUMO_OK;
}
