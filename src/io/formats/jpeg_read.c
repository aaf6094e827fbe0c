/* The JPEG decoder, through libjpeg-turbo. The views of a stereo or panorama file are its pages. */
#include "io/formats/jpeg_parts.h"
#include "io/metadata/directory.h"
#include "io/reader.h"
#include "os/limits.h"

enum { INDEX_MARKER = JPEG_APP0 + 2, MAX_VIEWS = 64 };
enum { MAX_SCANS = 500 }; /* each takes a pass over the picture, however short it is */

typedef struct jpeg_file {
    struct jpeg_decompress_struct jpeg;
    sf_jpeg_errors errors;
    struct jpeg_progress_mgr progress;
    int checked_scan;
    sf_reader *reader;
    sf_bytes bytes;
    size_t views[MAX_VIEWS];
    size_t previews_end; /* of the pictures that its index lists, if all are views or previews */
    bool in_pixels, at_end;
} jpeg_file;

/* A lenient reader lets libjpeg make up the pixels. */
static void note_damage(jpeg_file *file) {
    if (!file->reader->options.lenient) {
        file->errors.manager.msg_code = JMSG_NOMESSAGE;
        longjmp(file->errors.escape, 1);
    }
    sf_note_damage(file->reader);
}

static size_t run_before(const jpeg_file *file, const uint8_t *end) {
    const uint8_t *start = end;
    while (start > file->bytes.data && start[-1] == end[-1])
        start--;
    return (size_t)(end - start);
}

/* After damage, the decoder has its blocks before the data ends. Padding, in contrast, is one byte
 * repeated, and starts where the decoder stopped: a run that starts earlier was decoded as pixels.
 */
static bool is_harmless(const jpeg_file *file, const uint8_t *end, size_t left_over) {
    size_t run = run_before(file, end);
    return left_over <= SF_MOST_STRAY_BYTES || (run + SF_MOST_STRAY_BYTES >= left_over &&
                                                run <= left_over + 4 * (size_t)SF_MOST_STRAY_BYTES);
}

/* libjpeg only warns when it makes up pixels. At the file's end it supplies an end marker, and
 * warns again only if it then lacks data. */
static void on_message(j_common_ptr jpeg, int level) {
    jpeg_file *file = (jpeg_file *)jpeg;
    int code = jpeg->err->msg_code;
    bool lost = code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
                code == JWRN_ARITH_BAD_CODE || code == JWRN_MUST_RESYNC;
    if (level >= 0)
        return;
    if (code == JWRN_EXTRANEOUS_DATA && file->in_pixels)
        lost = !is_harmless(file,
                            file->at_end ? file->bytes.data + file->bytes.size
                                         : file->jpeg.src->next_input_byte,
                            (unsigned)jpeg->err->msg_parm.i[0]);
    file->at_end |= code == JWRN_JPEG_EOF;
    if (!lost)
        return;
    if (file->at_end)
        sf_set_error("damaged JPEG: it is truncated");
    else
        sf_tell_jpeg_error(jpeg);
    note_damage(file);
}

/* Zeros in place of lost data may decode to the right number of blocks, and libjpeg is then silent.
 */
static void on_progress(j_common_ptr jpeg) {
    jpeg_file *file = (jpeg_file *)jpeg;
    if (file->checked_scan == file->jpeg.input_scan_number)
        return;
    file->checked_scan = file->jpeg.input_scan_number;
    if (sf_jpeg_scan_has_hole(&file->jpeg)) {
        sf_set_error("damaged JPEG: a part of its data is zeros");
        note_damage(file);
    }
}

/* Huffman codes take a bit or more for each block. Arithmetic codes have no such bound, and give
 * no sign when they run out. */
static sfumo_status check_promises(jpeg_file *file) {
    j_decompress_ptr jpeg = &file->jpeg;
    double blocks = (double)jpeg->image_width * jpeg->image_height / DCTSIZE2;
    int64_t scans = 1;
    bool ends =
        (jpeg->arith_code || jpeg_has_multiple_scans(jpeg)) && sf_count_jpeg_scans(jpeg, &scans);
    if (jpeg->arith_code ? !ends : blocks / 8 > (double)jpeg->src->bytes_in_buffer)
        SF_TRY(SF_DAMAGE(file->reader, "damaged JPEG: " SF_OVERSTATED));
    return scans > MAX_SCANS ? SF_FAIL(SFUMO_BAD_DATA, "the JPEG has more than %d scans", MAX_SCANS)
                             : SFUMO_OK;
}

/* Each entry of the index has a type, a size, and an offset from the index's own header. */
static void read_index(jpeg_file *file, jpeg_saved_marker_ptr marker) {
    enum { ENTRIES = 0xb002, ENTRY_BYTES = 16, PREVIEW = 1, VIEW };
    sf_bytes index = {marker->data, marker->data_length};
    const uint8_t *place = memmem(file->bytes.data, file->bytes.size, index.data, index.size);
    if (!sf_skip_prefix(&index, "MPF", sizeof "MPF") || !place)
        return;
    sf_source source = sf_source_of(index);
    sf_directory directory = sf_directory_at(&source, 0);
    sf_tag entries = sf_find_tag(&directory, ENTRIES);
    int *count = &file->reader->sequence.page_count;
    bool has_others = !sf_source_holds(&source, entries.offset, entries.size);
    for (size_t at = ENTRY_BYTES; !has_others && at + ENTRY_BYTES <= entries.size;
         at += ENTRY_BYTES) {
        uint64_t fields[3];
        for (size_t i = 0; i < 3; i++)
            fields[i] =
                sf_get_number(index.data + entries.offset + at + 4 * i, 4, directory.big_endian);
        size_t start = (size_t)(place - file->bytes.data) + sizeof "MPF" + fields[2];
        int type = fields[0] >> 16 & 255;
        if (type == VIEW && *count < MAX_VIEWS && start < file->bytes.size)
            file->views[(*count)++] = start;
        else
            has_others = type != PREVIEW;
        file->previews_end = SF_MAX(file->previews_end, start + fields[1]);
    }
    file->previews_end = has_others ? 0 : file->previews_end;
}

/* May leave by longjmp. */
static void read_header(jpeg_file *file, size_t start) {
    jpeg_abort_decompress(&file->jpeg);
    jpeg_mem_src(&file->jpeg, file->bytes.data + start, file->bytes.size - start);
    file->in_pixels = file->at_end = false;
    file->checked_scan = 0;
    jpeg_read_header(&file->jpeg, TRUE);
}

static sfumo_status header_failure(const jpeg_file *file) {
    return sf_jpeg_failure(&file->errors,
                           file->at_end ? SF_FAIL(SFUMO_BAD_DATA, "damaged JPEG: it is truncated")
                                        : SFUMO_BAD_DATA);
}

static sfumo_status open_jpeg(sf_reader *reader) {
    jpeg_file *file = reader->state;
    file->reader = reader;
    file->jpeg.err = sf_catch_jpeg_errors(&file->errors, "damaged or unsupported JPEG");
    file->jpeg.err->emit_message = on_message;
    SF_TRY(sf_load_at(&reader->source, 0, reader->source.size, &file->bytes));
    if (setjmp(file->errors.escape))
        return header_failure(file);
    jpeg_create_decompress(&file->jpeg);
    file->progress.progress_monitor = on_progress;
    file->jpeg.progress = &file->progress;
    for (int i = 0; i <= 16; i++)
        jpeg_save_markers(&file->jpeg, i < 16 ? JPEG_APP0 + i : JPEG_COM, UINT16_MAX);
    read_header(file, 0);
    for (jpeg_saved_marker_ptr marker = file->jpeg.marker_list; marker; marker = marker->next)
        if (marker->marker == INDEX_MARKER && marker->data_length > 4 && *marker->data == 'M')
            read_index(file, marker);
    return SFUMO_OK;
}

static sfumo_status describe(sf_reader *reader) {
    jpeg_file *file = reader->state;
    j_decompress_ptr jpeg = &file->jpeg;
    if (setjmp(file->errors.escape))
        return header_failure(file);
    if (reader->page)
        read_header(file, file->views[reader->page]);
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return SF_FAIL(SFUMO_BAD_DATA, "a JPEG with %d components is not supported",
                       jpeg->num_components);
    SF_TRY(sf_store_as(reader, jpeg->data_precision > 8 ? SFUMO_U16 : SFUMO_U8, jpeg->image_width,
                       jpeg->image_height, jpeg->num_components));
    reader->stored.has_alpha = false;
    if (jpeg->out_color_space == JCS_CMYK) /* as Photoshop stores it */
        reader->stored.model = SF_INVERTED_CMYK;
    SF_TRY(check_promises(file));
    return sf_read_jpeg_markers(reader, jpeg);
}

/* A file that ends between two scans gives no warning. */
static bool has_all_scans(const struct jpeg_decompress_struct *jpeg) {
    for (int c = 0; c < jpeg->num_components; c++) {
        for (int i = 0; i < DCTSIZE2 && jpeg->coef_bits; i++)
            if (jpeg->coef_bits[c][i])
                return false;
        if (!jpeg->comp_info[c].quant_table)
            return false;
    }
    return true;
}

/* libjpeg-turbo 3 also decodes 2 to 16 bits, each range through a function of its own. */
static void read_row(j_decompress_ptr jpeg, const sfumo_tensor *samples, void *row) {
#if LIBJPEG_TURBO_VERSION_NUMBER >= 3000000
    if (jpeg->data_precision > 12)
        jpeg16_read_scanlines(jpeg, &(J16SAMPROW){row}, 1);
    else if (jpeg->data_precision > 8)
        jpeg12_read_scanlines(jpeg, &(J12SAMPROW){row}, 1);
    else
#endif
        jpeg_read_scanlines(jpeg, &(JSAMPROW){row}, 1);
    double scale = sf_natural_white(samples->type) / ((1 << jpeg->data_precision) - 1);
    for (char *at = row, *end = at + samples->strides[0]; scale != 1 && at < end;
         at += sf_size_of(samples->type))
        sf_store(samples->type, at, scale * sf_load(samples->type, at));
}

static void look_past_the_end(jpeg_file *file) {
    const uint8_t *end = file->bytes.data + file->bytes.size;
    const uint8_t *at =
        SF_MAX(file->jpeg.src->next_input_byte, file->bytes.data + file->previews_end);
    if (file->at_end || at >= end || run_before(file, end) >= (size_t)(end - at))
        return;
    sf_leave_out(&file->reader->image.metadata, memmem(at, (size_t)(end - at), "\xff\xd8\xff", 3)
                                                    ? "a second picture"
                                                    : "data after the picture");
}

/* May leave by longjmp. */
static void decode(jpeg_file *file, char *rows, int64_t count) {
    j_decompress_ptr jpeg = &file->jpeg;
    const sfumo_tensor *samples = &file->reader->stored.samples;
    if (!file->in_pixels) {
        file->in_pixels = true;
        jpeg_start_decompress(jpeg);
        if (file->at_end && !has_all_scans(jpeg)) {
            sf_set_error("damaged JPEG: it is truncated");
            note_damage(file);
        }
    }
    for (int64_t y = 0; y < count; y++)
        read_row(jpeg, samples, rows + y * samples->strides[0]);
    if (jpeg->output_scanline < jpeg->output_height)
        return;
    jpeg_finish_decompress(jpeg);
    look_past_the_end(file);
}

/* With several scans, libjpeg holds the coefficients of the whole picture. */
static sfumo_status check_memory(jpeg_file *file) {
    j_decompress_ptr jpeg = &file->jpeg;
    double bytes = (double)sf_packed_size(&file->reader->stored.samples);
    if (!jpeg_has_multiple_scans(jpeg))
        return SFUMO_OK;
    for (int c = 0; c < jpeg->num_components; c++)
        bytes += (double)sizeof(JBLOCK) * jpeg->comp_info[c].width_in_blocks *
                 jpeg->comp_info[c].height_in_blocks;
    return sf_check_memory(bytes);
}

static sfumo_status read_rows(sf_reader *reader, void *rows, int64_t count) {
    jpeg_file *file = reader->state;
    if (!reader->row)
        SF_TRY(check_memory(file));
    if (!setjmp(file->errors.escape)) {
        decode(file, rows, count);
        return SFUMO_OK;
    }
    /* Junk after the last pixel does no harm. */
    bool is_whole = file->jpeg.output_scanline == file->jpeg.image_height &&
                    file->errors.manager.msg_code != JMSG_NOMESSAGE;
    sf_leave_out(&reader->image.metadata, "data after the picture");
    return is_whole ? SFUMO_OK : sf_jpeg_failure(&file->errors, SFUMO_BAD_DATA);
}

static void close_jpeg(sf_reader *reader) {
    jpeg_file *file = reader->state;
    jpeg_destroy_decompress(&file->jpeg);
    free(file->bytes.data);
}

const sf_decoder sf_jpeg_decoder = {sizeof(jpeg_file), open_jpeg, describe, read_rows, close_jpeg};
