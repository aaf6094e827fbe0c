/* The BMP decoder. Rows are read where they lie, but runs must be expanded all at once. */
#include "io/formats/bmp.h"
#include "io/reader.h"

#define TRUNCATED "the BMP is truncated"

enum { END_OF_ROW, END_OF_PICTURE, JUMP }; /* these follow a count of 0 among the runs */
enum { BEST_RATIO = 128 };

typedef struct bmp_file {
    uint8_t header[SF_BMP_V5];
    uint32_t header_size, coding, masks[4];
    int bits;
    bool is_top_down;
    uint8_t palette[256][3];
    uint64_t pixels;
    size_t stride;
    uint8_t *row;
} bmp_file;

static uint32_t field(const bmp_file *file, int offset, int size) {
    return (uint32_t)sf_get_number(file->header + offset, size, false);
}

static bool has_runs(const bmp_file *file) {
    return file->coding == SF_BMP_RLE8 || file->coding == SF_BMP_RLE4;
}

/* OS/2 gives the codes after the runs' to its own codings. */
static sfumo_status check_coding(const bmp_file *file) {
    int bits = file->bits;
    bool has_fields = (file->coding == SF_BMP_FIELDS || file->coding == SF_BMP_ALPHA_FIELDS) &&
                      file->header_size != SF_BMP_OS2;
    bool is_known = has_runs(file) ? bits == (file->coding == SF_BMP_RLE8 ? 8 : 4)
                    : has_fields   ? bits == 16 || bits == 24 || bits == 32
                                   : file->coding == SF_BMP_PLAIN &&
                                       (bits == 24 || (bits && bits <= 32 && !(bits & (bits - 1))));
    return is_known ? SFUMO_OK
                    : SF_FAIL(SFUMO_BAD_DATA, "sfumo reads no BMP of %d bits with compression %u",
                              bits, (unsigned)file->coding);
}

/* Returns whether it is grey. Entries that the file lacks are black. */
static bool read_palette(bmp_file *file, sf_source *source) {
    uint64_t at = SF_BMP_FILE_HEADER + file->header_size,
             size = 4 - (file->header_size == SF_BMP_CORE);
    uint32_t stated = field(file, SF_BMP_PALETTE_SIZE, 4), most = 1u << file->bits;
    uint32_t count = stated ? SF_MIN(stated, most) : most;
    file->pixels = file->pixels ? file->pixels : at + count * size;
    bool is_grey = true;
    for (uint32_t i = 0; i < count && at + size <= file->pixels; i++, at += size) {
        uint8_t bgr[3] = {0};
        sf_read_at(source, at, bgr, sizeof bgr);
        memcpy(file->palette[i], (uint8_t[]){bgr[2], bgr[1], bgr[0]}, sizeof bgr);
        is_grey &= bgr[0] == bgr[1] && bgr[1] == bgr[2];
    }
    return is_grey;
}

/* The masks follow a header that has no room for them, so they lie at one offset in any version.
 * Returns whether any mask has over 8 bits. */
static bool read_masks(bmp_file *file, sf_source *source) {
    static const uint32_t usual[2][3] = {{0x7c00, 0x3e0, 0x1f}, {0xff0000, 0xff00, 0xff}};
    bool is_plain = file->coding == SF_BMP_PLAIN, is_wide = false;
    bool states_alpha = file->coding == SF_BMP_ALPHA_FIELDS ||
                        (file->header_size >= SF_BMP_SPACE && file->header_size != SF_BMP_OS2);
    uint8_t masks[4][4] = {0};
    sf_read_at(source, SF_BMP_FILE_HEADER + SF_BMP_MASKS, masks, states_alpha ? 16 : 12);
    for (int c = 0; c < 4; c++) {
        uint32_t mask = is_plain && c < 3 ? usual[file->bits > 16][c]
                                          : (uint32_t)sf_get_number(masks[c], 4, false);
        file->masks[c] = mask &= UINT32_MAX >> (32 - file->bits);
        is_wide |= mask && mask >> __builtin_ctz(mask) > UINT8_MAX;
    }
    if (!file->pixels)
        file->pixels =
            SF_BMP_FILE_HEADER +
            SF_MAX(file->header_size, is_plain ? 0 : SF_BMP_MASKS + 12u + 4 * states_alpha);
    return is_wide;
}

/* What the file lacks reads as zeros. */
static bool load_row(sf_reader *reader, int64_t y) {
    const bmp_file *file = reader->state;
    const sfumo_tensor *shape = &reader->stored.samples;
    uint64_t index = (uint64_t)(file->is_top_down ? y : sf_height(shape) - 1 - y);
    size_t size =
        sf_read_at(&reader->source, file->pixels + index * file->stride, file->row, file->stride);
    memset(file->row + size, 0, file->stride - size);
    return (int64_t)size * 8 >= (int64_t)sf_width(shape) * file->bits;
}

static uint32_t pixel_at(const bmp_file *file, int64_t x) {
    return (uint32_t)sf_get_number(file->row + x * (file->bits / 8), file->bits / 8, false);
}

/* Many programs state a mask for alpha, and leave it 0. Others put alpha in a fourth byte without
 * saying so, where Windows leaves a jumble of 0 and 255. */
static bool uses_alpha(sf_reader *reader) {
    bmp_file *file = reader->state;
    const sfumo_tensor *shape = &reader->stored.samples;
    bool is_unsaid = file->bits == 32 && file->coding == SF_BMP_PLAIN && !file->masks[3];
    uint32_t mask = file->masks[3] = is_unsaid ? 0xff000000 : file->masks[3];
    for (int64_t y = 0; mask && y < sf_height(shape) && load_row(reader, y); y++) {
        for (int64_t x = 0; x < sf_width(shape); x++) {
            uint32_t alpha = pixel_at(file, x) & mask;
            if (alpha && !(is_unsaid && alpha == mask))
                return true;
        }
    }
    return false;
}

static sfumo_status read_profile(sf_reader *reader, int colours) {
    const bmp_file *file = reader->state;
    uint64_t at = SF_BMP_FILE_HEADER + (uint64_t)field(file, SF_BMP_PROFILE, 4);
    uint32_t size = field(file, SF_BMP_PROFILE + 4, 4);
    if (size > SF_MAX_METADATA_BYTES)
        return SFUMO_OK;
    if (!sf_source_holds(&reader->source, at, size))
        return SF_DAMAGE(reader, TRUNCATED);
    sf_bytes profile;
    SF_TRY(sf_load_at(&reader->source, at, size, &profile));
    sfumo_status status = sf_set_profile(&reader->image.metadata.colour, profile, colours);
    free(profile.data);
    return status;
}

/* Most files that claim to be calibrated have only zeros to say so. */
static sfumo_status read_calibration(sf_reader *reader, int colours) {
    const bmp_file *file = reader->state;
    sf_colour_space space = sf_srgb;
    space.gamma = field(file, SF_BMP_GAMMA + 4, 4) / 65536.0;
    for (int c = 0; c < 3; c++) {
        double xyz[3];
        for (int i = 0; i < 3; i++)
            xyz[i] = field(file, SF_BMP_PRIMARIES + 12 * c + 4 * i, 4);
        if (!xyz[1] || space.gamma < 0.5 || space.gamma > 5)
            return SFUMO_OK;
        for (int axis = 0; axis < 2; axis++)
            space.primaries[c][axis] = xyz[axis] / (xyz[0] + xyz[1] + xyz[2]);
    }
    return sf_describe_space(&reader->image.metadata.colour, &space, colours);
}

static sfumo_status read_metadata(sf_reader *reader, int colours) {
    const bmp_file *file = reader->state;
    int32_t across = (int32_t)field(file, SF_BMP_DENSITY, 4),
            down = (int32_t)field(file, SF_BMP_DENSITY + 4, 4);
    if (across > 0 && down > 0) {
        reader->image.metadata.density[0] = sf_per_inch(down);
        reader->image.metadata.density[1] = sf_per_inch(across);
    }
    switch (field(file, SF_BMP_SPACE, 4)) {
    case SF_BMP_EMBEDDED: return read_profile(reader, colours);
    case SF_BMP_CALIBRATED: return read_calibration(reader, colours);
    default: return SFUMO_OK;
    }
}

static int index_at(const uint8_t *bytes, int64_t x, int bits) {
    return bytes[x * bits / 8] >> (8 - bits - x * bits % 8) & ((1 << bits) - 1);
}

static void put_entry(const bmp_file *file, int index, int channels, uint8_t *out) {
    for (int c = 0; c < channels; c++)
        out[c] = file->palette[index][c];
}

/* The pixels that the runs pass over have the first colour. A run may end in a row's padding.
 * Without `out`, it only checks that they are all there. */
static sfumo_status expand_runs(sf_reader *reader, uint8_t *out) {
    const bmp_file *file = reader->state;
    const sfumo_tensor *shape = &reader->stored.samples;
    int64_t width = sf_width(shape), height = sf_height(shape), x = 0, y = 0;
    int channels = sf_channels(shape);
    for (int64_t i = 0; out && i < width * height; i++)
        put_entry(file, 0, channels, out + i * channels);
    for (uint64_t at = file->pixels; y < height && (y + 1 < height || x < width);) {
        uint8_t code[2 + 256] = {0};
        size_t found = sf_read_at(&reader->source, at, code, 2);
        bool is_literal = !code[0] && code[1] > JUMP;
        size_t more = is_literal ? (size_t)sf_ceil_div((int64_t)code[1] * file->bits, 16) * 2
                      : !code[0] && code[1] == JUMP ? 2
                                                    : 0;
        if (found + sf_read_at(&reader->source, at + 2, code + 2, more) < 2 + more)
            return SF_FAIL(SFUMO_BAD_DATA, TRUNCATED);
        at += 2 + more;
        int64_t first = (file->is_top_down ? y : height - 1 - y) * width + x,
                count = sf_clamp(width - x, 0, code[is_literal]);
        for (int64_t i = 0; out && i < count; i++)
            put_entry(
                file,
                index_at(code + 1 + is_literal, is_literal ? i : i % (8 / file->bits), file->bits),
                channels, out + (first + i) * channels);
        x += code[0] || is_literal ? count : 0;
        if (code[0] || is_literal)
            continue;
        x = code[1] == JUMP ? x + code[2] : 0;
        y += code[1] == JUMP ? code[3] : code[1] == END_OF_ROW ? 1 : height;
    }
    return SFUMO_OK;
}

static sfumo_status open_bmp(sf_reader *reader) {
    bmp_file *file = reader->state;
    sf_source *source = &reader->source;
    uint8_t start[SF_BMP_FILE_HEADER + 1] = {0};
    sf_read_at(source, 0, start, sizeof start);
    file->pixels = sf_get_number(start + SF_BMP_PIXELS, 4, false);
    file->header_size = start[SF_BMP_FILE_HEADER];
    if (!sf_source_holds(source, SF_BMP_FILE_HEADER, file->header_size))
        return SF_FAIL(SFUMO_BAD_DATA, TRUNCATED);
    sf_read_at(source, SF_BMP_FILE_HEADER, file->header, SF_MIN(file->header_size, SF_BMP_V5));
    bool is_core = file->header_size == SF_BMP_CORE; /* whose sides have two bytes each */
    int64_t width = (int32_t)field(file, SF_BMP_WIDTH, is_core ? 2 : 4),
            height = (int32_t)(is_core ? field(file, 6, 2) : field(file, SF_BMP_HEIGHT, 4));
    file->bits = (int)field(file, is_core ? 10 : SF_BMP_BITS, 2);
    file->coding = field(file, SF_BMP_CODING, 4);
    height = (file->is_top_down = height < 0) ? -height : height;
    SF_TRY(check_coding(file));
    bool is_grey = file->bits <= 8 && read_palette(file, source) &&
                   field(file, SF_BMP_SPACE, 4) != SF_BMP_EMBEDDED;
    sfumo_type type = file->bits > 8 && read_masks(file, source) ? SFUMO_U16 : SFUMO_U8;
    SF_TRY(sf_store_as(reader, type, width, height, is_grey ? 1 : 3));

    /* The last row may lack its padding. */
    file->stride = (size_t)sf_ceil_div(width * file->bits, 32) * 4;
    uint64_t size =
        (uint64_t)(height - 1) * file->stride + (uint64_t)sf_ceil_div(width * file->bits, 8);
    if (has_runs(file)
            ? width * height > SF_MOST_UNDRAWN_PIXELS + BEST_RATIO * (int64_t)source->size ||
                  expand_runs(reader, NULL)
            : !sf_source_holds(source, file->pixels, size))
        SF_TRY(SF_DAMAGE(reader, "damaged BMP: " SF_OVERSTATED));
    if (!(file->row = malloc(file->stride)))
        return SF_OUT_OF_MEMORY();
    if (uses_alpha(reader))
        SF_TRY(sf_store_as(reader, type, width, height, 4));
    reader->stored.band_rows = has_runs(file) ? height : 1;
    return read_metadata(reader, is_grey ? 1 : 3);
}

static void unpack_channel(const bmp_file *file, const sfumo_tensor *row, int c) {
    uint32_t mask = file->masks[c];
    int shift = mask ? __builtin_ctz(mask) : 0;
    int64_t width = sf_width(row), channels = sf_channels(row), size = file->bits / 8;
    if (mask >> shift == UINT8_MAX && shift % 8 == 0 && row->type == SFUMO_U8) {
        const uint8_t *in = file->row + shift / 8;
        uint8_t *out = (uint8_t *)sf_origin(row) + c;
        for (int64_t x = 0; x < width; x++)
            out[x * channels] = in[x * size];
        return;
    }
    double scale = mask ? sf_natural_white(row->type) / mask : 0;
    for (int64_t x = 0; x < width; x++)
        sf_store(row->type, sf_sample_at(row, x, 0, c), (pixel_at(file, x) & mask) * scale);
}

static sfumo_status read_rows(sf_reader *reader, void *rows, int64_t count) {
    const bmp_file *file = reader->state;
    if (has_runs(file))
        return expand_runs(reader, rows);
    sfumo_tensor row = reader->stored.samples;
    row.data = rows;
    int channels = sf_channels(&row);
    for (int64_t y = 0; y < count; y++, row.offset += row.strides[0]) {
        if (!load_row(reader, reader->row + y) && !reader->options.lenient)
            return SF_FAIL(SFUMO_BAD_DATA, TRUNCATED);
        for (int c = 0; c < channels && file->bits > 8; c++)
            unpack_channel(file, &row, c);
        for (int64_t x = 0; x < sf_width(&row) && file->bits <= 8; x++)
            put_entry(file, index_at(file->row, x, file->bits), channels,
                      (uint8_t *)sf_origin(&row) + x * channels);
    }
    return SFUMO_OK;
}

static void close_bmp(sf_reader *reader) {
    free(((bmp_file *)reader->state)->row);
}

const sf_decoder sf_bmp_decoder = {sizeof(bmp_file), open_bmp, NULL, read_rows, close_bmp};
