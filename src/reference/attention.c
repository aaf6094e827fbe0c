/* Attention and layer normalisation, with sums in double. A plane is one channel here. */
#include <math.h>

#include "reference/reference.h"

/* One window of one head. */
typedef struct window {
    const sf_layer *layer;
    const sf_layer_launch *launch;
    const sf_windows *down, *across;
    int n, head, top, left;
} window;

static bool holds(const sf_patch *patch, int y, int x) {
    return y >= patch->from[SF_Y] && y < patch->from[SF_Y] + patch->size[SF_Y] &&
           x >= patch->from[SF_X] && x < patch->from[SF_X] + patch->size[SF_X];
}

static float *place_of(const sf_patch *patch, int n, int channel, int y, int x) {
    return (float *)sf_patch_at(patch, n, channel, y - patch->from[SF_Y], x - patch->from[SF_X]);
}

static double feature(const window *w, int role, int c, int y, int x) {
    const sf_attention *spec = &w->layer->attention;
    const sf_patch *in = &w->launch->in[role];
    return holds(in, y, x)
               ? *place_of(in, w->n, spec->first[role] + w->head * spec->depth + c, y, x)
               : 0;
}

static void put(const window *w, int c, int y, int x, double value) {
    *place_of(&w->launch->out, w->n, w->head * w->layer->attention.depth + c, y, x) = (float)value;
}

static int row_of(const window *w, int64_t query) {
    return w->top + (int)(query / w->across->length) * w->down->step;
}

static int column_of(const window *w, int64_t query) {
    return w->left + (int)(query % w->across->length) * w->across->step;
}

/* The sums are kept relative to the largest score so far. */
static void attend_to_pixels(const window *w, int64_t query) {
    const sf_attention *spec = &w->layer->attention;
    const int y = row_of(w, query), x = column_of(w, query);
    double sums[SF_MAX_HEAD_DEPTH], q[SF_MAX_HEAD_DEPTH], total = 0, largest = -INFINITY;
    for (int c = 0; c < spec->depth; c++)
        q[c] = feature(w, SF_QUERIES, c, y, x), sums[c] = 0;
    for (int64_t key = 0; key < sf_key_count(spec); key++) {
        int j = w->top - w->down->margin + (int)(key / w->across->keys) * w->down->step,
            i = w->left - w->across->margin + (int)(key % w->across->keys) * w->across->step;
        if (j < -w->down->margin || j >= w->down->end || i < -w->across->margin ||
            i >= w->across->end)
            continue;
        double score = 0;
        for (int c = 0; c < spec->depth; c++)
            score += q[c] * feature(w, SF_KEYS, c, j, i);
        score *= spec->scale;
        if (spec->bias)
            score +=
                spec->bias[(w->head * sf_query_count(spec) + query) * sf_key_count(spec) + key];
        if (score == -INFINITY)
            continue;
        double fade = score > largest ? exp(largest - score) : 1;
        largest = fmax(largest, score);
        double weight = exp(score - largest);
        total = total * fade + weight;
        for (int c = 0; c < spec->depth; c++)
            sums[c] = sums[c] * fade + weight * feature(w, SF_VALUES, c, j, i);
    }
    for (int c = 0; c < spec->depth; c++)
        put(w, c, y, x, sums[c] / total);
}

static double cosine(const window *w, int of_queries, int of_keys) {
    double both = 0, queries = 0, keys = 0;
    for (int64_t pixel = 0; pixel < sf_query_count(&w->layer->attention); pixel++) {
        int y = row_of(w, pixel), x = column_of(w, pixel);
        double q = feature(w, SF_QUERIES, of_queries, y, x), k = feature(w, SF_KEYS, of_keys, y, x);
        both += q * k, queries += q * q, keys += k * k;
    }
    return both / fmax(sqrt(queries), SF_LEAST_NORM) / fmax(sqrt(keys), SF_LEAST_NORM);
}

static void attend_to_channels(const window *w, int channel) {
    const sf_attention *spec = &w->layer->attention;
    double weights[SF_MAX_HEAD_DEPTH], largest = -INFINITY, total = 0;
    for (int c = 0; c < spec->depth; c++)
        largest = fmax(largest, weights[c] = spec->temperatures[w->head] * cosine(w, channel, c));
    for (int c = 0; c < spec->depth; c++)
        total += weights[c] = exp(weights[c] - largest);
    for (int64_t pixel = 0; pixel < sf_query_count(spec); pixel++) {
        int y = row_of(w, pixel), x = column_of(w, pixel);
        if (!holds(&w->launch->out, y, x))
            continue;
        double sum = 0;
        for (int c = 0; c < spec->depth; c++)
            sum += weights[c] * feature(w, SF_VALUES, c, y, x);
        put(w, channel, y, x, sum / total);
    }
}

static void attend(const window *w) {
    const sf_attention *spec = &w->layer->attention;
    if (w->layer->kind == SF_CHANNEL_ATTENTION) {
        for (int c = 0; c < spec->depth; c++)
            attend_to_channels(w, c);
        return;
    }
    for (int64_t query = 0; query < sf_query_count(spec); query++)
        if (holds(&w->launch->out, row_of(w, query), column_of(w, query)))
            attend_to_pixels(w, query);
}

static void attend_in_windows(const sf_layer *layer, const sf_layer_launch *launch, int n) {
    const sf_attention *spec = &layer->attention;
    const sf_patch *out = &launch->out;
    for (int head = 0; head < spec->heads; head++) {
        window w = {layer, launch, sf_windows_down(spec, head), sf_windows_across(spec, head),
                    n,     head};
        sf_window_run rows = sf_windows_over(w.down, out->from[SF_Y], out->size[SF_Y]),
                      columns = sf_windows_over(w.across, out->from[SF_X], out->size[SF_X]);
        for (int j = rows.first; j < rows.first + rows.count; j++) {
            for (int i = columns.first; i < columns.first + columns.count; i++) {
                w.top = sf_window_start(w.down, j), w.left = sf_window_start(w.across, i);
                attend(&w);
            }
        }
    }
}

static void normalise(const sf_layer *layer, const sf_layer_launch *launch, int n, int y, int x) {
    const sf_layer_norm *norm = &layer->norm;
    const int channels = layer->size[SF_C];
    double mean = 0, variance = 0;
    for (int c = 0; norm->centres && c < channels; c++)
        mean += *(const float *)sf_patch_at(launch->in, n, c, y, x) / (double)channels;
    for (int c = 0; c < channels; c++)
        variance += pow(*(const float *)sf_patch_at(launch->in, n, c, y, x) - mean, 2) / channels;
    for (int c = 0; c < channels; c++) {
        double value = (*(const float *)sf_patch_at(launch->in, n, c, y, x) - mean) /
                       sqrt(variance + norm->epsilon);
        *(float *)sf_patch_at(&launch->out, n, c, y, x) =
            (float)(value * (norm->scale ? norm->scale[c] : 1) +
                    (norm->offset ? norm->offset[c] : 0));
    }
}

sfumo_status sf_define_attention(const sf_layer *layer, const sf_layer_launch *launch) {
    const int *size = launch->out.size;
    for (int n = 0; n < size[SF_N]; n++) {
        if (layer->kind != SF_LAYER_NORM)
            attend_in_windows(layer, launch, n);
        for (int y = 0; layer->kind == SF_LAYER_NORM && y < size[SF_Y]; y++)
            for (int x = 0; x < size[SF_X]; x++)
                normalise(layer, launch, n, y, x);
    }
    return SFUMO_OK;
}
