/* A band is worked through in blocks of columns, each from input to output, so that what passes
 * between kernels stays in the L1 cache. Here is where a block reads, and how its results leave. */
#pragma once

#include <string.h>

#include "cpu/chain.h"

/* In samples. A block holds whole rounds of every kernel. */
enum { BLOCK = 384, LONG_BLOCK_MULTIPLE = 128 };

typedef struct block {
    int x, count;
    const void *const *input;
    sf_rows results; /* where kernels put them */
    bool delivered;  /* that is the picture */
} block;

static inline int samples_in(const sf_band *band) {
    return band->columns->padded * band->link->channels;
}

static inline int samples_out(const sf_band *band) {
    return band->columns->count * band->link->out_channels;
}

static inline sfumo_type type_out(const sf_band *band) {
    return band->link->type;
}

/* Room is kept before each row for the end of the block before. */
static inline sf_rows staged(const sf_band *band) {
    return (sf_rows){band->staging.data + SF_CACHE_LINE, band->staging.stride};
}

static inline sf_rows part_of_out(const sf_band *band, ptrdiff_t x) {
    return (sf_rows){band->out.data + x * band->link->size, band->out.stride};
}

static inline int block_length(const sf_link *link) {
    return link->method == SF_RANKING ? 2 * BLOCK : BLOCK;
}

static inline int halo_of(const sf_link *link) {
    return (link->node->window.width - 1) * link->channels;
}

/* How far past its end a block may read. */
static inline int reach_of(const sf_link *link) {
    return halo_of(link) + SF_OVERRUN / sf_size_of(link->ring_type);
}

/* Before it is moved to a cache line's end. */
static inline int first_length(const sf_link *link) {
    return (int)sf_round_up(halo_of(link) + 1, SF_CACHE_LINE / link->size);
}

static inline void set_block(const sf_band *band, block *block, int x, int count) {
    block->x = x;
    block->count = count;
    block->input = band->input;
    block->delivered = false;
    if (band->link->result_type != type_out(band) || band->sink == SF_TO_PICTURE)
        block->results = band->result;
    else if (band->sink == SF_PAST_CACHE)
        block->results = staged(band);
    else
        block->results = part_of_out(band, x);
}

/* For an exact kernel, which may write to the picture itself. */
static inline void set_exact_block(const sf_band *band, block *block, int x, int count) {
    set_block(band, block, x, count);
    if (band->sink == SF_TO_PICTURE && band->link->result_type == type_out(band)) {
        block->results = part_of_out(band, x);
        block->delivered = true;
    }
}

/* Moves on to the next block of a linear filter, from a zeroed one. The first is short: it covers
 * the border, and ends on a cache line of the output, so that kernels can stream the others. */
static inline bool next_block(const sf_band *band, block *current) {
    const sf_link *link = band->link;
    int x = current->x + current->count, total = samples_out(band), count = block_length(link);
    int size = band->link->size;
    if (x == total)
        return false;
    bool even = band->sink != SF_TO_SCRATCH && band->out.stride % SF_CACHE_LINE == 0;
    if (!x && total > count)
        count = first_length(link) +
                (even ? (int)(-(uintptr_t)band->out.data % SF_CACHE_LINE) / size : 0);
    set_block(band, current, x, SF_MIN(count, total - x));
    if (!x || x + count > total)
        return true;
    if (band->direct && x + count + reach_of(link) <= total)
        current->input = band->direct;
    char *out = band->out.data + (ptrdiff_t)x * size;
    bool is_final = link->result_type == type_out(band);
    bool streams = even && band->sink == SF_PAST_CACHE && (uintptr_t)out % SF_CACHE_LINE == 0;
    if (is_final && band->rows == SF_BAND && (streams || band->sink == SF_TO_PICTURE)) {
        current->results = (sf_rows){out, band->out.stride, .past_cache = streams};
        current->delivered = true;
    }
    return true;
}

/* As next_block(), for a kernel that keeps nothing between its input and its results. Where those
 * go straight to a ring, its blocks need end only where it changes its input. */
static inline bool next_long_block(const sf_band *band, block *current) {
    const sf_link *link = band->link;
    int x = current->x + current->count, total = samples_out(band);
    int inner = (total - x - reach_of(link)) / LONG_BLOCK_MULTIPLE * LONG_BLOCK_MULTIPLE;
    if (band->sink != SF_TO_SCRATCH || link->result_type != type_out(band)) {
        return next_block(band, current);
    }
    bool is_inner = band->direct && x && inner > 0;
    set_block(band, current, x,
              is_inner             ? inner
              : band->direct && !x ? first_length(link)
                                   : total - x);
    current->input = is_inner ? band->direct : band->input;
    return x < total;
}

/* Moves on to the next block of a resampling, from a zeroed one, and gives its part of the taps. */
static inline bool next_part(const sf_band *band, block *current, sf_axis *part) {
    const sf_axis *across = &band->link->node->resample.x;
    int x = current->x + current->count, total = samples_out(band), channels = band->link->channels;
    ptrdiff_t first = band->columns->first + x / channels;
    set_block(band, current, x, SF_MIN(SF_MAX(2 * BLOCK / channels, 1) * channels, total - x));
    *part = (sf_axis){across->taps, across->spans + first, across->weights + first * across->taps};
    return x < total;
}

SF_INLINE void prefetch(sf_prefetch *ahead, int samples) {
    for (ptrdiff_t left = (ptrdiff_t)(ahead->rate * (float)samples) + 1;
         left > 0 && ahead->rows > 0;) {
        ptrdiff_t at = ahead->at, end = SF_MIN(at + left, ahead->row_bytes);
        for (; at < end; at += SF_CACHE_LINE)
            __builtin_prefetch(ahead->next.data + at, 0, 2);
        left -= at - ahead->at;
        ahead->at = at;
        if (at >= ahead->row_bytes && --ahead->rows) {
            ahead->next.data += ahead->next.stride;
            ahead->at = 0;
        }
    }
}

/* Whether a kernel may stream all the rows of a band side by side. They must start alike in their
 * cache lines, but not in their pages: such stores evict each other, and are several times slower.
 */
static inline bool can_stream_together(sf_rows rows) {
    return rows.stride % SF_CACHE_LINE == 0 && rows.stride % (SF_PAGE / 2);
}

/* The lines at the rows' ends get ordinary stores. All later stores would wait while those miss. */
SF_INLINE void prefetch_ends(const sf_band *band) {
    for (int r = 0; r < SF_BAND; r++) {
        const uintptr_t start = (uintptr_t)band->out.data + (uintptr_t)(r * band->out.stride);
        const uintptr_t ends[] = {start + (uintptr_t)(samples_out(band) * band->link->size),
                                  start + (uintptr_t)(SF_BAND * band->out.stride)};
        for (int i = 0; i < 2; i++)
            if (ends[i] % SF_CACHE_LINE) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
                __builtin_prefetch((const void *)ends[i], 1);
    }
}

/* Streams whole cache lines only: the rest of one waits for the next block. */
static inline void stream(const sf_band *band, char *to, char *from, size_t size, size_t before,
                          bool last) {
    size_t waiting = SF_MIN((uintptr_t)to % SF_CACHE_LINE, before);
    size_t kept = last ? 0 : SF_MIN((uintptr_t)(to + size) % SF_CACHE_LINE, waiting + size);
    band->kernels->stream(to - waiting, from - waiting, waiting + size - kept);
    if (kept)
        memmove(from - SF_CACHE_LINE, from + size - SF_CACHE_LINE, SF_CACHE_LINE);
}

/* Takes row `r` of a block's results the rest of the way. */
SF_INLINE void emit(const sf_band *band, const block *block, int r) {
    sfumo_type type = type_out(band);
    size_t size = (size_t)band->link->size, bytes = (size_t)block->count * size;
    char *to = (char *)sf_row(band->out, r) + (size_t)block->x * size;
    char *staging = sf_row(staged(band), r);
    if (band->link->result_type != type)
        band->kernels->from_f32(type, band->sink == SF_PAST_CACHE ? staging : to,
                                sf_row(band->result, r), block->count);
    else if (band->sink == SF_TO_PICTURE && !block->delivered)
        memcpy(to, sf_row(band->result, r), bytes);
    if (band->sink == SF_PAST_CACHE && !block->delivered)
        stream(band, to, staging, bytes, (size_t)block->x * size,
               block->x + block->count == samples_out(band));
    prefetch(band->prefetch, block->count);
}
