/* One band of a resampling: in general, and for those that double, halve or only pick. */
#include "cpu/resample.h"

#include <math.h>

#include "cpu/block.h"

static const sf_span *band_spans(const sf_band *band) {
    return band->link->node->resample.y.spans + band->y;
}

/* The rows under row `r` of the band, from pixel `left` on. Where they are those of the picture,
 * kernels prefetch what the next band has in their place: the processor cannot foresee that. */
static sf_source_rows rows_under(const sf_band *band, int r, int left) {
    const sf_link *link = band->link;
    const sf_span *spans = band_spans(band);
    sf_source_rows in = {band->input + (spans[r].first - spans->first),
                         (ptrdiff_t)(left - band->columns->window) * link->channels, 0,
                         link->ring_type};
    if (link->sources->link < 0 && link->sources->port == 0 &&
        band->y + r + SF_BAND < link->node->resample.height)
        in.ahead = (spans[r + SF_BAND].first - spans[r].first) * band->picture->strides[0];
    return in;
}

/* Fills the lines with the column pass under the spans from `first` to `last`. */
static void sum_down(const sf_band *band, sf_span first, sf_span last) {
    const sf_resample_kernels *kernels = band->kernels->resample;
    const sf_doubling *doubling = &band->link->resampling->doubling_down;
    const sf_axis *whole = &band->link->node->resample.y;
    const int count = (last.first + last.count - first.first) * band->link->channels;
    const bool may_share = count >= SF_LEAST_SHARED && band->link->ring_type != SFUMO_F32;
    if (may_share && band->y > doubling->begin && (band->y - doubling->begin) % 2 &&
        band->y + SF_BAND <= doubling->end) {
        const sf_source_rows in = rows_under(band, 0, first.first);
        kernels->double_down(band->line, &in, doubling, count);
        return;
    }
    for (int r = 0; r < band->rows; r++) {
        const sf_source_rows in = rows_under(band, r, first.first);
        const sf_axis down = {whole->taps, band_spans(band) + r,
                              whole->weights + (ptrdiff_t)(band->y + r) * whole->taps};
        if (may_share && r + 1 < band->rows &&
            down.spans[1].first + 1 < down.spans->first + down.spans->count)
            kernels->down_pair(sf_rows_from(band->line, r++), &in, &down, count);
        else
            kernels->down(sf_row(band->line, r), &in, down.weights, down.spans->count, count);
    }
}

void sf_resample_band(const sf_band *band) {
    const sf_resample_kernels *kernels = band->kernels->resample;
    const sf_sample_taps *spread = &band->link->resampling->spread;
    const int channels = band->link->channels;
    sf_axis across;
    for (block block = {0}; next_part(band, &block, &across);) {
        const int pixels = block.count / channels;
        sum_down(band, across.spans[0], across.spans[pixels - 1]);
        if (spread->step)
            kernels->across_samples(block.results, band->line, spread,
                                    (ptrdiff_t)band->columns->first * channels + block.x,
                                    block.count);
        else
            kernels->across(block.results, band->line, &across, pixels, channels);
        for (int r = 0; r < band->rows; r++)
            emit(band, &block, r);
    }
}

/* Output pixels `x` to `end` as bytes, one by one. `out` and `line` start at pixel `left`. */
static void sum_singly(const sf_band *band, uint8_t *out, const float *line, int left, int x,
                       int end) {
    const sf_axis *axis = &band->link->node->resample.x;
    const ptrdiff_t channels = band->link->channels;
    for (; x < end; x++) {
        const float *weights = axis->weights + (ptrdiff_t)x * axis->taps,
                    *in = line + (axis->spans[x].first - axis->spans[left].first) * channels;
        for (int c = 0; c < channels; c++) {
            float sum = 0;
            for (int n = 0; n < axis->spans[x].count; n++)
                sum = fmaf(weights[n], in[n * channels + c], sum);
            out[(x - left) * channels + c] = (uint8_t)sf_clamp(lrintf(sum), 0, UINT8_MAX);
        }
    }
}

/* Blocks end between two pairs of outputs, and read a whole number of the column pass's rounds. */
void sf_double_band(const sf_band *band) {
    const sf_doubling *doubling = &band->link->resampling->doubling;
    const sf_span *spans = band->link->node->resample.x.spans;
    const int channels = band->link->channels, first = band->columns->first,
              last = first + band->columns->count,
              most = 2 * (SF_MOST_DOUBLED / channels - doubling->taps + 1);
    for (int x = first, end; x < last; x = end) {
        int begin = SF_MAX(x + ((x ^ doubling->begin) & 1), doubling->begin);
        end = SF_MIN(begin + most, last);
        begin = SF_MIN(begin, end);
        const int stop = SF_MAX(SF_MIN(end, doubling->end), begin);
        block block;
        set_block(band, &block, (x - first) * channels, (end - x) * channels);
        sum_down(band, spans[x], spans[end - 1]);
        for (int r = 0; r < band->rows; r++) {
            uint8_t *out = sf_row(block.results, r);
            const float *line = sf_row(band->line, r);
            if (stop > begin)
                band->kernels->resample->double_across(
                    out + (ptrdiff_t)(begin - x) * channels,
                    line + (ptrdiff_t)(spans[begin].first - spans[x].first) * channels, doubling,
                    (stop - begin + 1) / 2 * channels);
            sum_singly(band, out, line, x, x, begin);
            sum_singly(band, out, line, x, stop, end);
            emit(band, &block, r);
        }
    }
}

/* As the kernel does, for one pixel. */
static void bilinear_pixel(uint8_t *out, const sf_source_rows *in, const float down[2],
                           const sf_sample_taps *taps, ptrdiff_t x, int count) {
    for (int c = 0; c < taps->channels; c++) {
        float sum = 0;
        for (int n = 0; n < count; n++) {
            const ptrdiff_t at = in->x + taps->firsts[4 * x] + (ptrdiff_t)n * taps->channels + c;
            const float column = fmaf(down[1], ((const uint8_t *)in->rows[1])[at],
                                      down[0] * (float)((const uint8_t *)in->rows[0])[at]);
            sum = fmaf(taps->weights[n * taps->pitch + 4 * x], column, sum);
        }
        out[c] = (uint8_t)sf_clamp(lrintf(sum), 0, UINT8_MAX);
    }
}

void sf_bilinear_band(const sf_band *band) {
    const sf_axis *down = &band->link->node->resample.y;
    const sf_sample_taps *taps = &band->link->resampling->spread;
    const int channels = band->link->channels,
              limit = (band->columns->window + band->columns->padded) * channels;
    sf_axis across;
    for (block block = {0}; next_part(band, &block, &across);) {
        const int first = band->columns->first + block.x / channels,
                  pixels = block.count / channels;
        int quick = pixels;
        while (quick && across.spans[quick - 1].first * channels + SF_GROUP_BYTES > limit)
            quick--;
        quick = quick < SF_MAX_LANES ? 0 : quick;
        for (int r = 0; r < band->rows; r++) {
            sf_source_rows in = rows_under(band, r, 0);
            const float *own = down->weights + (ptrdiff_t)(band->y + r) * down->taps;
            const bool has_two = band_spans(band)[r].count == 2;
            const float weights[2] = {own[0], has_two ? own[1] : 0};
            const void *rows[2] = {in.rows[0], in.rows[has_two]};
            uint8_t *out = sf_row(block.results, r);
            in.rows = rows;
            band->kernels->resample->bilinear(out, &in, weights, taps, first, quick);
            for (int x = quick; x < pixels; x++)
                bilinear_pixel(out + (ptrdiff_t)x * channels, &in, weights, taps, first + x,
                               across.spans[x].count);
            emit(band, &block, r);
        }
    }
}

static sf_blended_rows blended_rows(const sf_band *band) {
    const sf_axis *down = &band->link->node->resample.y;
    const sf_span *spans = band_spans(band);
    const sf_source_rows in = rows_under(band, 0, 0);
    const int last = sf_rows_needed(band->link, band->y).count - 1;
    sf_blended_rows rows = {(const char *)in.rows[0] + in.x, .ahead = in.ahead};
    for (int r = 0; r < band->rows; r++) {
        rows.below[r] = (uint16_t)(16 - 16 * down->weights[(ptrdiff_t)(band->y + r) * down->taps]);
        if (!r || spans[r].first > spans[r - 1].first)
            rows.next[r] =
                (const char *)in.rows[SF_MIN(spans[r].first - spans->first + 1, last)] + in.x;
    }
    return rows;
}

/* Only a link within a chain can start within a group. The rest of that is a block of its own. */
void sf_sixteenths_band(const sf_band *band) {
    const sf_blended_rows in = blended_rows(band);
    const int first = band->columns->first * band->link->channels, total = samples_out(band);
    for (block block = {0}; block.x + block.count < total;) {
        const int x = block.x + block.count, skipped = (first + x) % SF_GROUP_BYTES;
        set_block(band, &block, x,
                  SF_MIN(skipped ? SF_GROUP_BYTES - skipped : 2 * BLOCK, total - x));
        band->kernels->resample->sixteenths(block.results, &in, &band->link->resampling->sixteenths,
                                            first + x - skipped, block.count);
        for (int r = 0; r < band->rows; r++) {
            char *out = sf_row(block.results, r);
            if (skipped)
                memmove(out, out + skipped, (size_t)block.count);
            emit(band, &block, r);
        }
    }
}

/* Moves `moved` bytes a pixel while the row has that many: the next overwrites the excess. */
SF_INLINE void pick_pixels(char *out, const char *in, const sf_span *spans, int pixels,
                           ptrdiff_t size, ptrdiff_t moved) {
    int loose = pixels;
    while (loose && spans[loose - 1].first * size + moved > (spans[pixels - 1].first + 1) * size)
        loose--;
#pragma GCC unroll 4
    for (int x = 0; x < loose; x++)
        memcpy(out + x * size, in + spans[x].first * size, (size_t)moved);
    for (int x = loose; x < pixels; x++)
        memcpy(out + x * size, in + spans[x].first * size, (size_t)size);
}

static void pick_singly(char *out, const char *in, const sf_span *spans, int pixels,
                        ptrdiff_t size) {
    if (size == 1)
        pick_pixels(out, in, spans, pixels, 1, 1);
    else if (size <= 4)
        pick_pixels(out, in, spans, pixels, size, 4);
    else if (size <= 16)
        pick_pixels(out, in, spans, pixels, size, 16);
    else
        pick_pixels(out, in, spans, pixels, size, size);
}

/* Pixels `x` to `end` of a row: in runs, where those neither start before it nor read too far. */
static void pick_row(const sf_band *band, char *out, const char *in, int x, int end) {
    const sf_picking *picking = &band->link->resampling->picking;
    const sf_span *spans = band->link->node->resample.x.spans;
    const ptrdiff_t size = (ptrdiff_t)band->link->channels * band->link->size,
                    limit = (band->columns->window + band->columns->padded) * size;
    const int each = picking->pixels, first = each ? (x + each - 1) / each : 0;
    int last = each ? end / each : 0;
    while (last > first &&
           spans[(ptrdiff_t)(last - 1) * each].first * size + SF_GROUP_BYTES > limit)
        last--;
    int done = x;
    if (last > first) {
        pick_singly(out, in, spans + x, first * each - x, size);
        band->kernels->resample->pick(out + (first * each - x) * size, in, picking, spans, first,
                                      last - first);
        done = last * each;
    }
    pick_singly(out + (done - x) * size, in, spans + done, end - done, size);
}

void sf_pick_band(const sf_band *band) {
    enum { BYTES = 1920 }; /* in a block: whole runs of any length that is likely */
    const sf_span *spans = band_spans(band), *across = band->link->node->resample.x.spans;
    const int channels = band->link->channels, size = channels * band->link->size,
              first = band->columns->first, last = first + band->columns->count;
    for (int x = first, end; x < last; x = end) {
        end = SF_MIN(x + SF_MAX(BYTES / size, 1), last);
        block block;
        set_block(band, &block, (x - first) * channels, (end - x) * channels);
        for (int r = 0; r < band->rows; r++) {
            if (r && spans[r].first == spans[r - 1].first) {
                memcpy(sf_row(block.results, r), sf_row(block.results, r - 1),
                       (size_t)(end - x) * (size_t)size);
            } else {
                const sf_source_rows rows = rows_under(band, r, 0);
                const char *in = (const char *)*rows.rows + rows.x * band->link->size;
                for (ptrdiff_t at = (ptrdiff_t)across[x].first * size,
                               stop = (ptrdiff_t)across[end - 1].first * size;
                     at <= stop && stop - at <= 4 * BYTES; at += SF_CACHE_LINE)
                    __builtin_prefetch(in + rows.ahead + at, 0, 2);
                pick_row(band, sf_row(block.results, r), in, x, end);
            }
            emit(band, &block, r);
        }
    }
}

/* A row at a time, in which memory delivers fastest. */
void sf_halve_band(const sf_band *band) {
    const int channels = band->link->channels, total = samples_out(band);
    if (band->link->type == SFUMO_F32 && total < SF_MAX_LANES) {
        sf_resample_band(band);
        return;
    }
    const int most = band->sink == SF_PAST_CACHE ? 2 * BLOCK / band->link->size : total;
    for (int r = 0; r < band->rows; r++) {
        sf_source_rows in = rows_under(band, r, band->columns->window);
        in.ahead /= SF_BAND; /* what the next row reads */
        for (block block = {0}; block.x + block.count < total;) {
            const int x = block.x + block.count;
            set_exact_block(band, &block, x, total - x < 2 * most ? total - x : most);
            in.x = 2 * (ptrdiff_t)x;
            band->kernels->resample->halve(sf_row(block.results, r), &in, channels, block.count);
            emit(band, &block, r);
        }
    }
}

void sf_compute_resampling(const sf_band *band) {
    band->link->resampling->compute(band);
}
