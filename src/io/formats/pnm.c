/* Netpbm: P1 to P6 (bits, grey and colour, as text or bytes), and P7 (PAM), which has alpha. A file
 * may be a stream of several. */
#include "base/memory.h"
#include "io/reader.h"
#include "io/writer.h"

typedef struct header {
    char kind; /* the digit after the P */
    int64_t width, height, channels, white;
    bool is_cmyk;
} header;

typedef struct pnm_file {
    sf_source *source;
    uint64_t at;
    header header;
    uint64_t *starts; /* of the pages */
    sf_heap heap;
} pnm_file;

static int peek(const pnm_file *file) {
    uint8_t byte;
    return sf_read_at(file->source, file->at, &byte, 1) ? byte : EOF;
}

static void skip_line(pnm_file *file) {
    for (int c; (c = peek(file)) != EOF && c != '\n' && c != '\r';)
        file->at++;
}

static int skip_comments(pnm_file *file) {
    int c;
    while ((c = peek(file)) == '#' || sf_is_space((char)c))
        if (file->at++, c == '#')
            skip_line(file);
    return c;
}

static bool accept(pnm_file *file, const char *word) {
    char found[16] = {0};
    skip_comments(file);
    sf_read_at(file->source, file->at, found, strlen(word));
    bool matches = !strcmp(found, word);
    file->at += matches ? strlen(word) : 0;
    return matches;
}

static bool read_field(pnm_file *file, int64_t *value) {
    int c = skip_comments(file);
    bool found = sf_is_digit((char)c);
    for (*value = 0; sf_is_digit((char)c); file->at++, c = peek(file))
        *value = SF_MIN(*value, INT64_MAX / 20) * 10 + c - '0';
    return found;
}

static bool read_pam_header(pnm_file *file) {
    static const char *const keys[] = {"WIDTH", "HEIGHT", "DEPTH", "MAXVAL"};
    header *header = &file->header;
    int64_t *fields[] = {&header->width, &header->height, &header->channels, &header->white};
    while (!accept(file, "ENDHDR")) {
        int key = 0;
        while (key < SF_COUNT(keys) && !accept(file, keys[key]))
            key++;
        if (key < SF_COUNT(keys) ? !read_field(file, fields[key]) : !accept(file, "TUPLTYPE"))
            return false;
        uint64_t line = file->at;
        header->is_cmyk |= key == SF_COUNT(keys) && accept(file, "CMYK");
        file->at = line;
        skip_line(file);
    }
    return true;
}

static bool is_text(const header *header) {
    return header->kind < '4';
}

/* For text, the least that it can be. */
static uint64_t row_bytes(const header *header) {
    return (uint64_t)(header->kind == '4'
                          ? sf_ceil_div(header->width, 8)
                          : header->width * header->channels *
                                (!is_text(header) && header->white > UINT8_MAX ? 2 : 1));
}

static bool starts_picture(const pnm_file *file, uint64_t at) {
    char magic[3] = {0};
    sf_read_at(file->source, at, magic, sizeof magic);
    return *magic == 'P' && magic[1] >= '1' && magic[1] <= '7' && sf_is_space(magic[2]);
}

/* With DOS line ends, only what follows the pixels can tell a line feed from a first sample of 10.
 */
static void skip_dos_line_end(pnm_file *file) {
    uint64_t end = file->at + 1 + row_bytes(&file->header) * (uint64_t)file->header.height;
    file->at += peek(file) == '\n' && (end == file->source->size || starts_picture(file, end));
}

static sfumo_status read_header(pnm_file *file) {
    header *header = &file->header;
    file->at++;
    *header = (struct header){(char)peek(file)};
    file->at++;
    header->channels = header->kind == '3' || header->kind == '6' ? 3 : 1;
    header->white = header->kind == '1' || header->kind == '4';
    bool read = header->kind == '7'
                    ? read_pam_header(file)
                    : read_field(file, &header->width) && read_field(file, &header->height) &&
                          (header->white || read_field(file, &header->white));
    int separator = peek(file);
    file->at++;
    if (!read || !sf_is_space((char)separator) || header->white < 1 || header->white > UINT16_MAX ||
        header->channels < (header->is_cmyk ? 4 : 1))
        return SF_FAIL(SFUMO_BAD_DATA, "the PNM header is damaged");
    int most = header->is_cmyk ? SF_RGBA_CHANNELS + 1 : SF_MAX_CHANNELS;
    if (header->channels > most)
        return SF_FAIL(SFUMO_BAD_DATA, "it has %lld channels, and the most is %d",
                       (long long)header->channels, most);
    SF_TRY(sf_check_picture(header->width, header->height));
    if (separator == '\r')
        skip_dos_line_end(file);
    return SFUMO_OK;
}

static sfumo_status skip_pixels(sf_reader *reader) {
    pnm_file *file = reader->state;
    uint64_t needed = row_bytes(&file->header) * (uint64_t)file->header.height;
    if (!sf_source_holds(file->source, file->at, needed))
        SF_TRY(SF_DAMAGE(reader,
                         "the PNM file is truncated: its pixels need %.0f bytes, and it holds %.0f",
                         (double)needed, (double)(file->source->size - file->at)));
    file->at += is_text(&file->header) ? 0 : needed;
    while (is_text(&file->header) && sf_is_digit((char)skip_comments(file)))
        file->at++;
    return SFUMO_OK;
}

static sfumo_status open_pnm(sf_reader *reader) {
    pnm_file *file = reader->state;
    int *count = &reader->sequence.page_count;
    file->source = &reader->source;
    for (*count = 0; *count <= SF_MAX_PAGES && (!*count || starts_picture(file, file->at));) {
        if (!(file->starts = sf_heap_grow(&file->heap, file->starts, *count, sizeof file->at)))
            return SF_OUT_OF_MEMORY();
        file->starts[*count] = file->at;
        sfumo_status status = read_header(file);
        if (status)
            return *count ? SF_DAMAGE(reader, "page %d: %s", *count + 1, sfumo_error()) : status;
        ++*count;
        SF_TRY(skip_pixels(reader));
        skip_comments(file);
    }
    if (file->at < file->source->size)
        sf_leave_out(&reader->image.metadata, "data after the picture");
    return SFUMO_OK;
}

/* They often say who or what made the file. */
static sfumo_status read_comments(sf_reader *reader, uint64_t start) {
    sf_bytes text;
    sf_free_bytes(&reader->image.metadata.notes);
    uint64_t size = SF_MIN(((pnm_file *)reader->state)->at - start, SF_MAX_METADATA_BYTES);
    SF_TRY(sf_load_at(&reader->source, start, size, &text));
    sfumo_status status = SFUMO_OK;
    for (char *at = (char *)text.data; !status && (at = strchr(at, '#'));) {
        at += 1 + (at[1] == ' ');
        sf_bytes comment = {(uint8_t *)at, strcspn(at, "\r\n")};
        status = sf_add_note(&reader->image.metadata, "Comment", comment, reader->options.privacy);
        at += comment.size;
    }
    free(text.data);
    return status;
}

static sfumo_status describe(sf_reader *reader) {
    pnm_file *file = reader->state;
    const header *header = &file->header;
    file->at = file->starts[reader->page];
    SF_TRY(read_header(file));
    SF_TRY(sf_store_as(reader, header->white > UINT8_MAX ? SFUMO_U16 : SFUMO_U8, header->width,
                       header->height, (int)header->channels));
    if (header->is_cmyk) {
        reader->stored.model = SF_CMYK;
        reader->stored.has_alpha = header->channels > 4;
    }
    sf_free_colour(&reader->image.metadata.colour);
    return read_comments(reader, file->starts[reader->page]);
}

static bool read_sample(pnm_file *file, int64_t x, int64_t *value) {
    const header *header = &file->header;
    if (header->kind == '1')
        return (*value = accept(file, "0")) || accept(file, "1");
    if (is_text(header))
        return read_field(file, value);
    uint8_t bytes[2] = {0};
    size_t size = header->white > UINT8_MAX ? 2 : 1;
    bool found = sf_read_at(file->source, file->at, bytes, size) == size;
    *value = header->kind == '4' ? !(*bytes >> (7 - x % 8) & 1)
                                 : (int64_t)sf_get_number(bytes, (int)size, true);
    file->at += header->kind != '4' || x % 8 == 7 || x == header->width - 1 ? size : 0;
    return found;
}

static sfumo_status read_rows(sf_reader *reader, void *rows, int64_t count) {
    pnm_file *file = reader->state;
    const header *header = &file->header;
    sfumo_type type = reader->stored.samples.type;
    if (header->kind > '4' && (double)header->white == sf_types[type].high) {
        size_t size = row_bytes(header) * (size_t)count,
               read = sf_read_at(file->source, file->at, rows, size);
        file->at += size;
        sf_swap_bytes(rows, size, sf_size_of(type));
        return read < size ? SF_FAIL(SFUMO_BAD_DATA, "the PNM file is truncated") : SFUMO_OK;
    }
    double scale = sf_types[type].high / (double)header->white;
    char *out = rows;
    for (int64_t y = reader->row; y < reader->row + count; y++) {
        for (int64_t x = 0, value; x < header->width * header->channels; x++) {
            if (!read_sample(file, x, &value) || value > header->white)
                return SF_FAIL(SFUMO_BAD_DATA, "the PNM file is truncated or damaged in row %d",
                               (int)y);
            sf_store(type, out, (double)value * scale);
            out += sf_size_of(type);
        }
    }
    return SFUMO_OK;
}

static void close_pnm(sf_reader *reader) {
    sf_heap_free(&((pnm_file *)reader->state)->heap);
}

const sf_decoder sf_pnm_decoder = {sizeof(pnm_file), open_pnm, describe, read_rows, close_pnm};

static void write_comments(const sf_writer *writer) {
    const sf_metadata *metadata = &sf_page_of(writer)->metadata;
    for (const char *keyword = NULL, *text; sf_next_note(metadata, &keyword, &text);)
        if (!strcmp(keyword, "Comment") && !text[strcspn(text, "\r\n")])
            fprintf(writer->stream, "# %s\n", text);
}

static sfumo_status start_pnm(sf_writer *writer) {
    const sfumo_tensor *picture = &sf_page_of(writer)->pixels;
    fprintf(writer->stream, "P%d\n", sf_channels(picture) == 1 ? 5 : 6);
    write_comments(writer);
    fprintf(writer->stream, "%d %d\n%d\n", sf_width(picture), sf_height(picture),
            (int)sf_types[picture->type].high);
    return SFUMO_OK;
}

static sfumo_status start_pam(sf_writer *writer) {
    const sfumo_tensor *picture = &sf_page_of(writer)->pixels;
    int channels = sf_channels(picture);
    fputs("P7\n", writer->stream);
    write_comments(writer);
    fprintf(writer->stream, "WIDTH %d\nHEIGHT %d\nDEPTH %d\nMAXVAL %d\n", sf_width(picture),
            sf_height(picture), channels, (int)sf_types[picture->type].high);
    if (channels <= SF_RGBA_CHANNELS)
        fprintf(writer->stream, "TUPLTYPE %s%s\n", channels < 3 ? "GRAYSCALE" : "RGB",
                channels % 2 ? "" : "_ALPHA");
    fputs("ENDHDR\n", writer->stream);
    return SFUMO_OK;
}

static sfumo_status write_rows(sf_writer *writer, const void *rows, int64_t count) {
    const sfumo_tensor *picture = &sf_page_of(writer)->pixels;
    size_t size = (size_t)(count * sf_row_bytes(picture));
    char swapped[4096];
    if (picture->type == SFUMO_U8)
        fwrite(rows, 1, size, writer->stream);
    for (size_t at = 0; picture->type == SFUMO_U16 && at < size; at += sizeof swapped) {
        size_t part = SF_MIN(size - at, sizeof swapped);
        for (size_t i = 0; i < part; i++)
            swapped[i] = ((const char *)rows)[at + (i ^ 1)];
        fwrite(swapped, 1, part, writer->stream);
    }
    return SFUMO_OK;
}

const sf_encoder sf_pnm_encoder = {0, start_pnm, write_rows};
const sf_encoder sf_pam_encoder = {0, start_pam, write_rows};
