/* Choosing how a resampling is computed, and making the tables for that. */
#include <math.h>
#include <string.h>

#include "cpu/chain.h"
#include "cpu/resample.h"

enum { FEWEST_PIXELS = 3 }; /* in a vector; fewer do not pay for the shuffles */

static bool only_picks(const sf_axis *axis, int length) {
    int picked = 0;
    while (axis->taps == 1 && picked < length && axis->weights[picked] == 1)
        picked++;
    return picked == length;
}

static bool halves(const sf_axis *axis, int length) {
    for (int i = 0; i < length; i++) {
        const float *weights = axis->weights + (ptrdiff_t)i * axis->taps;
        const double *wide =
            axis->wide_weights ? axis->wide_weights + (ptrdiff_t)i * axis->taps : NULL;
        if (axis->spans[i].first != 2 * i || axis->spans[i].count != 2 || weights[0] != 0.5f ||
            weights[1] != 0.5f || (wide && (wide[0] != 0.5 || wide[1] != 0.5)))
            return false;
    }
    return true;
}

bool sf_halves(const sf_node *node) {
    const sfumo_tensor *output = &node->output->tensor;
    return halves(&node->resample.x, sf_width(output)) &&
           halves(&node->resample.y, sf_height(output));
}

/* The longest run of pixels whose first inputs always lie within one vector. */
static int pixels_in_vector(const sf_span *spans, int width, int channels, int lanes) {
    const int room = lanes / channels;
    int pixels = room;
    for (int x = 0; x < width; x++)
        while (pixels && spans[SF_MIN(x + pixels, width) - 1].first - spans[x].first >= room)
            pixels--;
    return pixels;
}

/* Lets each lane of a vector have taps of its own, if vectors of so many lanes gain by that. */
static sfumo_status spread_taps(sf_link *link, int lanes, sf_heap *heap, sf_sample_taps *spread) {
    const sf_axis *axis = &link->node->resample.x;
    const int width = sf_width(&link->node->output->tensor), channels = link->channels;
    const int pixels = pixels_in_vector(axis->spans, width, channels, lanes);
    /* Their kernel reads every tap, even past the end of a row. */
    if (pixels < FEWEST_PIXELS || axis->taps > SF_OVERRUN / (int)sizeof(float) / channels - lanes)
        return SFUMO_OK;

    const size_t pitch = (size_t)width * (size_t)channels + (size_t)lanes;
    int32_t *firsts = sf_heap_new(heap, pitch, sizeof *firsts);
    int32_t *counts = sf_heap_new(heap, pitch, sizeof *counts);
    float *weights = sf_heap_new(heap, pitch * (size_t)axis->taps, sizeof *weights);
    if (!firsts || !counts || !weights)
        return SF_OUT_OF_MEMORY();
    for (size_t x = 0, i = 0; x < (size_t)width; x++) {
        const float *own = axis->weights + x * (size_t)axis->taps;
        for (int c = 0; c < channels; c++, i++) {
            firsts[i] = axis->spans[x].first * channels + c;
            counts[i] = axis->spans[x].count;
            for (int n = 0; n < axis->taps; n++)
                weights[(size_t)n * pitch + i] = n < counts[i] ? own[n] : -0.0f;
        }
    }
    link->table_bytes = channels * (axis->taps + 2) * (int)sizeof(float);
    *spread = (sf_sample_taps){firsts,     counts,   weights,          (ptrdiff_t)pitch,
                               axis->taps, channels, pixels * channels};
    return SFUMO_OK;
}

static sfumo_status plan_picking(sf_link *link, sf_heap *heap, sf_picking *picking) {
    const sf_span *spans = link->node->resample.x.spans;
    const int width = sf_width(&link->node->output->tensor), size = link->channels * link->size;
    const int pixels = pixels_in_vector(spans, width, size, SF_GROUP_BYTES);
    if (pixels < FEWEST_PIXELS || width < pixels)
        return SFUMO_OK;
    *picking =
        (sf_picking){sf_heap_new(heap, (size_t)(width / pixels), SF_GROUP_BYTES), pixels, size};
    if (!picking->shuffles)
        return SF_OUT_OF_MEMORY();
    for (int run = 0; run < width / pixels; run++, spans += pixels)
        for (int i = 0; i < pixels * size; i++)
            picking->shuffles[run][i] =
                (uint8_t)((spans[i / size].first - spans->first) * size + i % size);
    link->table_bytes = SF_GROUP_BYTES / pixels;
    return SFUMO_OK;
}

/* Whether output `x` is weighed as output `like` is, on inputs that lie half as far on. */
static bool repeats(const sf_axis *axis, int x, int like) {
    const sf_span span = axis->spans[x], other = axis->spans[like];
    return span.count == other.count && 2 * (span.first - other.first) == x - like &&
           !memcmp(axis->weights + (ptrdiff_t)x * axis->taps,
                   axis->weights + (ptrdiff_t)like * axis->taps,
                   (size_t)span.count * sizeof(float));
}

static bool finds_doubling(const sf_axis *axis, int width, int channels, sf_doubling *doubling) {
    enum {
        NARROWEST = 48,
        MOST_APART = 16
    }; /* pixels; those near the ends are summed one by one */
    if (width < NARROWEST)
        return false;
    const sf_span *spans = axis->spans;
    const int pair = width / 2 + (spans[width / 2].first != spans[width / 2 + 1].first),
              taps = spans[pair].count;
    int begin = pair, end = pair;
    while (begin >= 2 && repeats(axis, begin - 2, pair) && repeats(axis, begin - 1, pair + 1))
        begin -= 2;
    while (end + 2 <= width && repeats(axis, end, pair) && repeats(axis, end + 1, pair + 1))
        end += 2;
    if (spans[pair + 1].first != spans[pair].first || spans[pair + 1].count != taps ||
        (taps != 4 && taps != 6) || end - begin < width - MOST_APART)
        return false;
    const float *weights = axis->weights + (ptrdiff_t)pair * axis->taps;
    *doubling = (sf_doubling){begin, end, taps, channels, {weights, weights + axis->taps}};

    /* Each 8 bytes come as four samples of the first outputs, and four of the second. */
    for (int i = 0, unit = channels == 3 ? 1 : channels; i < SF_GROUP_BYTES; i++)
        doubling->zip[i] =
            (uint8_t)(i / 8 * 8 + i / unit % 2 * 4 + i % 8 / (2 * unit) * unit + i % unit);
    for (int i = 0; i < SF_TRIPLES_PERIOD; i++) {
        const int from = i % SF_GROUP_BYTES - i % 6 + i % 3 * 2 + i % 6 / 3;
        const bool is_early = from + 2 < SF_GROUP_BYTES;
        doubling->triples[0][i] = is_early ? (uint8_t)(from + 2) : UINT8_MAX;
        doubling->triples[1][i] = is_early ? UINT8_MAX : (uint8_t)(from - 2);
    }
    return true;
}

static bool has_short_spans(const sf_axis *axis, int length) {
    for (int i = 0; i < length; i++)
        if (axis->spans[i].count > 2)
            return false;
    return true;
}

/* Where fewer columns are skipped, it is quicker to sum down all of them. */
static bool suits_bilinear(const sf_node *node) {
    const sfumo_tensor *output = &node->output->tensor;
    return (sf_channels(output) == 3 || sf_channels(output) == 4) &&
           sf_width(&node->input->tensor) >= 1.5 * sf_width(output) &&
           has_short_spans(&node->resample.x, sf_width(output)) &&
           has_short_spans(&node->resample.y, sf_height(output));
}

static sfumo_status plan_bilinear(sf_link *link, sf_heap *heap, sf_sample_taps *spread) {
    const sf_axis *axis = &link->node->resample.x;
    const ptrdiff_t pitch = 4 * (ptrdiff_t)link->node->resample.width;
    int32_t *firsts = sf_heap_new(heap, (size_t)pitch, sizeof *firsts);
    float *weights = sf_heap_new(heap, 2 * (size_t)pitch, sizeof *weights);
    if (!firsts || !weights)
        return SF_OUT_OF_MEMORY();
    for (ptrdiff_t i = 0; i < pitch; i++) {
        firsts[i] = axis->spans[i / 4].first * link->channels;
        for (int n = 0; n < axis->spans[i / 4].count; n++)
            weights[n * pitch + i] = axis->weights[i / 4 * axis->taps + n];
    }
    link->table_bytes = 4 * (sizeof *firsts + 2 * sizeof *weights);
    *spread = (sf_sample_taps){firsts, NULL, weights, pitch, 2, link->channels};
    return SFUMO_OK;
}

/* The spans must also skip no input. */
static bool has_sixteenths(const sf_axis *axis, int length) {
    for (int i = 0; i < length; i++) {
        const float *weights = axis->weights + (ptrdiff_t)i * axis->taps;
        const float first = 16 * weights[0],
                    second = axis->spans[i].count > 1 ? 16 * weights[1] : 0;
        if (first != rintf(first) || first < 0 || first > 16 || second != 16 - first ||
            (i && axis->spans[i].first > axis->spans[i - 1].first + 1))
            return false;
    }
    return has_short_spans(axis, length);
}

/* Where the inputs of a group of outputs start; or -1 if they do not lie within a group. */
static int group_under(const sf_node *node, int sample) {
    const sf_span *spans = node->resample.x.spans;
    const int channels = sf_channels(&node->input->tensor);
    const sf_span last =
        spans[SF_MIN((sample + SF_GROUP_BYTES - 1) / channels, node->resample.width - 1)];
    const int first = spans[SF_MIN(sample / channels, node->resample.width - 1)].first * channels;
    return (last.first + last.count) * channels - first > SF_GROUP_BYTES
               ? -1
               : SF_MIN(first, sf_width(&node->input->tensor) * channels - SF_GROUP_BYTES);
}

static bool suits_sixteenths(const sf_node *node) {
    const sfumo_tensor *output = &node->output->tensor;
    const int64_t samples = (int64_t)sf_width(output) * sf_channels(output);
    bool suits = samples < INT32_MAX / 2 && has_sixteenths(&node->resample.x, sf_width(output)) &&
                 has_sixteenths(&node->resample.y, sf_height(output));
    for (int x = 0; suits && x < samples; x += SF_GROUP_BYTES)
        suits = group_under(node, x) >= 0;
    return suits;
}

static sfumo_status plan_sixteenths(sf_link *link, sf_heap *heap, sf_sixteenths *table) {
    const sf_axis *axis = &link->node->resample.x;
    const int channels = link->channels, samples = link->node->resample.width * channels;
    const ptrdiff_t pitch = sf_round_up(samples, SF_CACHE_LINE) + SF_CACHE_LINE;
    uint8_t *bytes = sf_heap_new(heap, 1, 4 * (size_t)pitch + SF_CACHE_LINE);
    *table = (sf_sixteenths){sf_heap_new(heap, (size_t)pitch / 4, sizeof *table->firsts)};
    if (!bytes || !table->firsts)
        return SF_OUT_OF_MEMORY();
    bytes += -(uintptr_t)bytes % SF_CACHE_LINE;
    for (int half = 0; half < 2; half++)
        table->orders[half] = bytes + half * pitch,
        table->weights[half] = bytes + (2 + half) * pitch;
    for (int x = 0; x < pitch; x += SF_GROUP_BYTES)
        table->firsts[x / 4] = group_under(link->node, x);
    for (int x = 0; x < samples; x++) {
        const int pixel = x / channels, group = x - x % SF_GROUP_BYTES, half = x / 8 % 2;
        for (int n = 0, at = group + x % 8 * 2; n < axis->spans[pixel].count; n++, at++) {
            table->orders[half][at] = (uint8_t)((axis->spans[pixel].first + n) * channels +
                                                x % channels - table->firsts[group / 4]);
            table->weights[half][at] =
                (uint8_t)(16 * axis->weights[(ptrdiff_t)pixel * axis->taps + n]);
        }
    }
    link->table_bytes = 5 * channels;
    return SFUMO_OK;
}

static bool can_halve(const sf_node *node) {
    const sfumo_tensor *output = &node->output->tensor;
    const int channels = sf_channels(output);
    return (output->type == SFUMO_U8 || (output->type == SFUMO_F32 && channels != 3)) &&
           channels <= SF_KERNEL_CHANNELS && sf_halves(node);
}

sfumo_status sf_plan_resampling(sf_link *link, const sf_kernels *kernels, sf_heap *heap) {
    const sf_node *node = link->node;
    const sfumo_tensor *input = &node->input->tensor, *output = &node->output->tensor;
    const sf_axis *x = &node->resample.x, *y = &node->resample.y;
    const int width = sf_width(output), height = sf_height(output);
    if (sf_shrinks_far(node)) {
        link->method = SF_SHRINKING;
        return SFUMO_OK;
    }
    sf_resampling *plan = sf_heap_new(heap, 1, sizeof *plan);
    if (!(link->resampling = plan))
        return SF_OUT_OF_MEMORY();
    link->method = SF_RESAMPLING;
    if (input->type == output->type && only_picks(x, width) && only_picks(y, height)) {
        plan->compute = sf_pick_band;
        return kernels->resample->pick ? plan_picking(link, heap, &plan->picking) : SFUMO_OK;
    }
    if (input->type == output->type && can_halve(node)) {
        plan->compute = sf_halve_band;
        return SFUMO_OK;
    }
    const bool on_bytes = input->type == SFUMO_U8 && output->type == SFUMO_U8;
    if (on_bytes && kernels->resample->sixteenths && suits_sixteenths(node)) {
        plan->compute = sf_sixteenths_band;
        return plan_sixteenths(link, heap, &plan->sixteenths);
    }
    if (input->type == SFUMO_U8)
        finds_doubling(y, height, 1, &plan->doubling_down);
    if (on_bytes && kernels->resample->double_across && link->channels <= SF_KERNEL_CHANNELS &&
        finds_doubling(x, width, link->channels, &plan->doubling)) {
        plan->compute = sf_double_band;
        return SFUMO_OK;
    }
    if (on_bytes && kernels->resample->bilinear && suits_bilinear(node)) {
        plan->compute = sf_bilinear_band;
        return plan_bilinear(link, heap, &plan->spread);
    }
    link->method = SF_BY_KIND;
    plan->compute = sf_resample_band;
    return spread_taps(link, kernels->lanes, heap, &plan->spread);
}
