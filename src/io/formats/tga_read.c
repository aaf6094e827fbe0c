#include "io/formats/tga.h"
#include "io/reader.h"

#define TRUNCATED "the TGA is truncated"

typedef struct cursor {
    uint64_t at;
    int left; /* of the packet's pixels. A run may go on in the next row */
    bool repeats;
    uint8_t pixel[4];
} cursor;

typedef struct tga_file {
    uint8_t header[HEADER_BYTES];
    int alpha_kind;
    sf_bytes palette;
    cursor next;
    uint8_t *row;
} tga_file;

static int64_t word(const uint8_t *header, int offset) {
    return (int64_t)sf_get_number(header + offset, 2, false);
}

static int kind_of(const uint8_t *header) {
    return header[KIND] & ~IN_RUNS;
}

static int64_t bytes_of(int bits) {
    return (bits + 7) / 8;
}

/* Of a pixel, or of the palette's entry that it names. */
static int colour_bits(const uint8_t *header) {
    return header[kind_of(header) == INDEXED ? ENTRY_BITS : BITS];
}

bool sf_is_tga(const uint8_t *head) {
    int kind = kind_of(head), bits = colour_bits(head);
    bool is_narrow = head[BITS] == 8 || head[BITS] == 16,
         is_colour = bits == 15 || bits == 16 || bits == 24 || bits == 32;
    return head[HAS_PALETTE] <= 1 && word(head, WIDTH) && word(head, HEIGHT) &&
           !(head[FLAGS] & RESERVED) &&
           (kind == INDEXED ? head[HAS_PALETTE] && word(head, ENTRIES) && is_narrow && is_colour
            : kind == GREY  ? is_narrow
                            : kind == COLOUR && is_colour);
}

static bool load_row(sf_reader *reader, cursor *from) {
    const tga_file *file = reader->state;
    int64_t width = word(file->header, WIDTH), bytes = bytes_of(file->header[BITS]);
    for (int64_t x = 0, count; x < width; x += count, from->left -= (int)count) {
        if (!(file->header[KIND] & IN_RUNS)) {
            from->left = (int)width;
        } else if (!from->left) {
            uint8_t code;
            if (!sf_read_at(&reader->source, from->at++, &code, 1))
                return false;
            from->left = code % REPEATS + 1;
            from->repeats = code & REPEATS;
            size_t size = from->repeats ? (size_t)bytes : 0;
            if (sf_read_at(&reader->source, from->at, from->pixel, size) < size)
                return false;
            from->at += size;
        }
        count = SF_MIN(from->left, width - x);
        for (int64_t i = 0; i < count && from->repeats; i++)
            memcpy(file->row + (x + i) * bytes, from->pixel, (size_t)bytes);
        size_t size = from->repeats ? 0 : (size_t)(count * bytes);
        if (sf_read_at(&reader->source, from->at, file->row + x * bytes, size) < size)
            return false;
        from->at += size;
    }
    return true;
}

/* RGBA, or grey and alpha. An index outside the palette gives zeros. */
static void unpack(const tga_file *file, int64_t x, uint8_t out[4]) {
    const uint8_t *header = file->header, *in = file->row + x * bytes_of(header[BITS]);
    int bits = colour_bits(header);
    if (kind_of(header) == INDEXED) {
        int64_t index = (header[BITS] == 8 ? *in : word(in, 0)) - word(header, FIRST_ENTRY);
        static const uint8_t zeros[4];
        in = index < 0 || index >= word(header, ENTRIES)
                 ? zeros
                 : file->palette.data + index * bytes_of(bits);
    }
    if (kind_of(header) == GREY) {
        out[0] = in[0], out[1] = in[bits / 16];
    } else if (bits > 16) {
        out[0] = in[2], out[1] = in[1], out[2] = in[0], out[3] = in[bits / 8 - 1];
    } else {
        for (int c = 0; c < 3; c++)
            out[c] = (uint8_t)(((word(in, 0) >> (10 - 5 * c) & 31) * 255 + 15) / 31);
        out[3] = in[1] >> 7 ? UINT8_MAX : 0;
    }
}

/* Programs fill in the header's count of alpha bits carelessly, so a channel that is not all 0 is
 * alpha, unless the extension denies it. */
static bool has_alpha(sf_reader *reader) {
    const tga_file *file = reader->state;
    const uint8_t *header = file->header;
    bool is_grey = kind_of(header) == GREY;
    if (colour_bits(header) != 32 &&
        (colour_bits(header) != 16 || !(is_grey || header[FLAGS] & ALPHA_BITS)))
        return false;
    if (file->alpha_kind != UNSTATED)
        return file->alpha_kind == STRAIGHT || file->alpha_kind == PREMULTIPLIED;
    cursor from = file->next;
    for (int64_t y = 0; y < word(header, HEIGHT) && load_row(reader, &from); y++) {
        for (int64_t x = 0; x < word(header, WIDTH); x++) {
            uint8_t pixel[4];
            unpack(file, x, pixel);
            if (pixel[is_grey ? 1 : 3])
                return true;
        }
    }
    return false;
}

static sfumo_status add_text(sf_reader *reader, const char *keyword, const uint8_t *text,
                             size_t most) {
    sf_bytes note = {(uint8_t *)text, strnlen((const char *)text, most)};
    while (note.size && text[note.size - 1] == ' ')
        note.size--;
    return note.size ? sf_add_note(&reader->image.metadata, keyword, note, reader->options.privacy)
                     : SFUMO_OK;
}

static sfumo_status read_extension(sf_reader *reader) {
    tga_file *file = reader->state;
    sf_source *source = &reader->source;
    uint8_t footer[FOOTER_BYTES] = {0}, extension[EXTENSION_BYTES];
    sf_read_at(source, source->size - FOOTER_BYTES, footer, sizeof footer);
    file->alpha_kind = UNSTATED;
    if (memcmp(footer + 8, SIGNATURE, sizeof SIGNATURE) != 0)
        return SFUMO_OK;
    if (sf_get_number(footer + 4, 4, false))
        sf_leave_out(&reader->image.metadata, "a program's own data");
    uint64_t at = sf_get_number(footer, 4, false);
    if (!at || sf_read_at(source, at, extension, sizeof extension) < sizeof extension)
        return SFUMO_OK;
    file->alpha_kind = extension[ALPHA_KIND];
    SF_TRY(add_text(reader, "Author", extension + AUTHOR, NAME_BYTES));
    SF_TRY(add_text(reader, "Title", extension + JOB, NAME_BYTES));
    SF_TRY(add_text(reader, "Software", extension + SOFTWARE, NAME_BYTES));
    for (ptrdiff_t line = 0; line < LINES; line++)
        SF_TRY(
            add_text(reader, "Description", extension + COMMENTS + line * LINE_BYTES, LINE_BYTES));
    return SFUMO_OK;
}

static sfumo_status open_tga(sf_reader *reader) {
    tga_file *file = reader->state;
    const uint8_t *header = file->header;
    sf_read_at(&reader->source, 0, file->header, HEADER_BYTES);
    int64_t width = word(header, WIDTH), height = word(header, HEIGHT),
            bytes = bytes_of(header[BITS]);
    int colours = kind_of(header) == GREY ? 1 : 3;
    SF_TRY(sf_check_picture(width, height));
    uint8_t comment[UINT8_MAX] = {0};
    sf_read_at(&reader->source, HEADER_BYTES, comment, header[COMMENT_SIZE]);
    SF_TRY(add_text(reader, "Comment", comment, sizeof comment));
    uint64_t start = HEADER_BYTES + header[COMMENT_SIZE];
    SF_TRY(sf_load_at(
        &reader->source, start,
        (size_t)(header[HAS_PALETTE] * word(header, ENTRIES) * bytes_of(header[ENTRY_BITS])),
        &file->palette));
    file->next.at = start + file->palette.size;
    int64_t least = header[KIND] & IN_RUNS ? width * height / LONGEST_PACKET * (1 + bytes)
                                           : width * height * bytes;
    if (!sf_source_holds(&reader->source, file->next.at, (uint64_t)least))
        SF_TRY(SF_DAMAGE(reader, "damaged TGA: " SF_OVERSTATED));
    if (!(file->row = malloc((size_t)(width * bytes))))
        return SF_OUT_OF_MEMORY();
    SF_TRY(read_extension(reader));
    static const int orientations[] = {4, 3, 1, 2}; /* EXIF's, for each corner to start from */
    reader->image.metadata.orientation = orientations[header[FLAGS] / FROM_RIGHT];
    return sf_store_as(reader, SFUMO_U8, width, height, colours + has_alpha(reader));
}

static sfumo_status read_rows(sf_reader *reader, void *rows, int64_t count) {
    tga_file *file = reader->state;
    sfumo_tensor row = reader->stored.samples;
    row.data = rows, row.shape[0] = 1;
    int64_t width = sf_width(&row), channels = sf_channels(&row);
    for (int64_t y = 0; y < count; y++, row.offset += row.strides[0]) {
        if (!load_row(reader, &file->next))
            return SF_FAIL(SFUMO_BAD_DATA, TRUNCATED);
        uint8_t pixel[4], *out = (uint8_t *)sf_origin(&row);
        for (int64_t x = 0; x < width; x++) {
            unpack(file, x, pixel);
            for (int c = 0; c < channels; c++)
                *out++ = pixel[c];
        }
        if (reader->stored.has_alpha && file->alpha_kind == PREMULTIPLIED)
            sf_unpremultiply(&row);
    }
    return SFUMO_OK;
}

static void close_tga(sf_reader *reader) {
    tga_file *file = reader->state;
    free(file->palette.data);
    free(file->row);
}

const sf_decoder sf_tga_decoder = {sizeof(tga_file), open_tga, NULL, read_rows, close_tga};
