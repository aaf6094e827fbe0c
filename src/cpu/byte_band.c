/* One band of a filter on bytes: where its kernel reads, and how the results leave. */
#include "cpu/block.h"
#include "cpu/bytes.h"

enum { STAGED_BYTES = 4096 }; /* of each row, to stay in the L1 cache */

int64_t sf_byte_scratch(const sf_link *link, int64_t samples) {
    return link->on_bytes->fixed_bytes + (samples + 2 * (int64_t)SF_BYTE_ROUND) * link->kept_bytes;
}

int sf_byte_edge(const sf_link *link) {
    return 2 * halo_of(link) + 2 * SF_BYTE_ROUND + SF_BYTE_SLACK;
}

static char *place_of(const sf_band *band, int r, int x) {
    return (char *)sf_row(band->out, r) + (ptrdiff_t)x * band->link->size;
}

static ptrdiff_t to_next_line(const void *at) {
    return (ptrdiff_t)(-(uintptr_t)at % SF_CACHE_LINE);
}

/* Runs the kernel into the staging rows, and streams what it does not drain from there. The start
 * of a line that the next block finishes waits just before those rows. */
static void run_staged(const sf_band *band, sf_byte_block *block) {
    const ptrdiff_t size = band->link->size, bytes = block->count * size;
    const ptrdiff_t lines = bytes - SF_DRAIN_LAG;
    const bool drains =
        band->rows == SF_BAND && lines > 0 && block->count % band->link->on_bytes->round == 0;
    block->out = staged(band);
    for (int r = 0; r < SF_BAND && drains; r++) {
        char *to = place_of(band, r, block->x);
        block->drains[r] =
            (sf_drain){to + to_next_line(to), (char *)sf_row(block->out, r) + to_next_line(to)};
    }
    band->link->on_bytes->kernel(band->link->on_bytes, block);
    memset(block->drains, 0, sizeof block->drains);
    for (int r = 0; r < band->rows; r++) {
        char *to = place_of(band, r, block->x), *from = sf_row(block->out, r);
        ptrdiff_t first = -SF_MIN((ptrdiff_t)((uintptr_t)to % SF_CACHE_LINE), block->x * size);
        if (drains) {
            band->kernels->stream(to + first, from + first, (size_t)(to_next_line(to) - first));
            first = to_next_line(to) + lines;
        }
        ptrdiff_t end = bytes;
        if (block->x + block->count < samples_out(band))
            end -= (ptrdiff_t)((uintptr_t)(to + bytes) % SF_CACHE_LINE);
        band->kernels->stream(to + first, from + first, (size_t)(end - first));
        if (end < bytes)
            memcpy(from - SF_CACHE_LINE, from + bytes - SF_CACHE_LINE, SF_CACHE_LINE);
    }
}

static void run_block(const sf_band *band, sf_byte_block *block, bool is_in_line) {
    const sf_byte_filter *filter = band->link->on_bytes;
    const bool is_whole = band->rows == SF_BAND && (block->count & (filter->round - 1)) == 0;
    char *out = place_of(band, 0, block->x);
    if (band->sink == SF_PAST_CACHE && !(is_whole && is_in_line && !to_next_line(out))) {
        run_staged(band, block);
    } else if (band->sink == SF_TO_SCRATCH || is_whole) {
        block->out = (sf_rows){out, band->out.stride, band->sink == SF_PAST_CACHE};
        filter->kernel(filter, block);
    } else {
        block->out = band->result;
        filter->kernel(filter, block);
        for (int r = 0; r < band->rows; r++)
            memcpy(place_of(band, r, block->x), sf_row(band->result, r),
                   (size_t)block->count * (size_t)filter->size);
    }
}

/* The first block covers the left border, and ends on a cache line of the output where it can. The
 * last covers the right border. Those between are whole rounds, and may read the picture itself. */
void sf_filter_bytes(const sf_band *band) {
    const sf_link *link = band->link;
    const int total = samples_out(band), halo = halo_of(link);
    const bool streams = band->sink == SF_PAST_CACHE;
    const bool is_row_by_row = link->on_bytes->kernel == band->kernels->bytes->stencil;
    const bool is_in_line = streams && (is_row_by_row ? band->out.stride % SF_CACHE_LINE == 0
                                                      : can_stream_together(band->out));
    const int skew = is_in_line ? (int)to_next_line(band->out.data) / link->size : 0;
    const int skipped = skew ? skew + SF_CACHE_LINE : 0;
    int left = band->direct || streams
                   ? skipped + (int)sf_round_up(SF_MAX(halo - skipped, !skipped), SF_BYTE_ROUND)
                   : 0;
    int right = total - (band->direct ? halo + SF_BYTE_SLACK : 0);
    right -= (right - left) % SF_BYTE_ROUND;
    if (right <= left || !link->reads_in_blocks || (band->sink == SF_TO_SCRATCH && !band->direct))
        left = right = total;
    if (streams)
        prefetch_ends(band);
    const int longest = streams && !is_in_line ? STAGED_BYTES / link->size : total;
    sf_byte_block block = {
        .y = band->y, .follows = band->follows, .kept = band->line.data, .ahead = band->ahead};
    for (; block.x < total; block.x += block.count) {
        const bool is_inner = block.x >= left && block.x < right;
        block.rows = is_inner && band->direct ? band->direct : band->input;
        block.count = is_inner         ? SF_MIN(right - block.x, longest)
                      : block.x < left ? left
                                       : total - block.x;
        run_block(band, &block, is_in_line);
        block.kept =
            (char *)block.kept + sf_round_up(block.count, SF_BYTE_ROUND) * link->kept_bytes;
    }
}
