/* What a JPEG's coded data tells without being decoded. */
#include <string.h>

#include "io/formats/jpeg_parts.h"

enum { SCAN_MARKER = 0xda, LEAST_ZEROS = 64, NARROWEST_BAND = 5 };

/* Gives the code of the first marker that ends a scan, or `end`. */
static const uint8_t *find_marker(const uint8_t *at, const uint8_t *end) {
    while ((at = memchr(at, 0xff, (size_t)(end - at))) && ++at < end)
        if (*at >= 0xc0 && *at != 0xff && (*at & ~7) != JPEG_RST0)
            return at;
    return end;
}

bool sf_count_jpeg_scans(j_decompress_ptr jpeg, int64_t *scans) {
    const uint8_t *at = jpeg->src->next_input_byte, *end = at + jpeg->src->bytes_in_buffer;
    for (*scans = 1; (at = find_marker(at, end)) < end;) {
        if (*at == JPEG_EOI)
            return true;
        *scans += *at == SCAN_MARKER;
        if (end - at > 2)
            at += SF_MIN(1 + (at[1] << 8 | at[2]), end - at);
    }
    return false;
}

/* Zero bits are a table's first code. Where that ends a block, they are a flat area. Otherwise they
 * give every frequency of block after block the same strength, which no picture does. */
static bool zeros_are_noise(j_decompress_ptr jpeg) {
    if (jpeg->arith_code || jpeg->Se - jpeg->Ss + 1 < NARROWEST_BAND)
        return false;
    for (int i = 0; i < jpeg->comps_in_scan; i++) {
        int number = jpeg->cur_comp_info[i]->ac_tbl_no;
        const JHUFF_TBL *table = number < NUM_HUFF_TBLS ? jpeg->ac_huff_tbl_ptrs[number] : NULL;
        if (table && table->huffval[0] & 15)
            return true;
    }
    return false;
}

bool sf_jpeg_scan_has_hole(j_decompress_ptr jpeg) {
    static const uint8_t zeros[LEAST_ZEROS];
    if (!zeros_are_noise(jpeg))
        return false;
    const uint8_t *at = jpeg->src->next_input_byte;
    const uint8_t *end = find_marker(at, at + jpeg->src->bytes_in_buffer);
    while ((at = memmem(at, (size_t)(end - at), zeros, sizeof zeros))) {
        while (at < end && !*at)
            at++;
        if (end - at > 1 && (at[0] != 0xff || !at[1])) /* before a marker, they may be padding */
            return true;
    }
    return false;
}
