/* The rows that each layer computes and keeps in each band.
 *
 * The schedule is found backwards, from the last band to the first. Before a band, a layer must
 * have the rows that its readers' earlier rows need. While they have none, it goes back by one
 * band's height, so a deep network starts with bands that reach only its first layers.
 */
#include <limits.h>
#include <stdlib.h>

#include "plan/tiling.h"

enum { MAX_ENTRIES = 1 << 23 }; /* bands times layers */

typedef struct front {
    sf_band_rows rows;
    int due;       /* the end of the rows that readers need before this band, or 0 */
    int low, high; /* of the rows in its buffer */
} front;

/* The rows of an operand's map that some rows of a layer read, in any tile. */
static sf_span rows_under(const sf_tiling *tiling, int index, int operand, int first, int end) {
    const sf_layer *layer = &tiling->network.layers[index];
    if (tiling->homes[index].is_idle)
        return (sf_span){first, end - first};
    sf_bounds box = tiling->boxes[index];
    if (layer->kind == SF_GATHER && !layer->gather.transposes) /* it would visit every column */
        box.size[SF_X] = 1;
    box.from[SF_Y] = first;
    box.size[SF_Y] = end - first;
    box = sf_needed(layer, operand, &box);
    return (sf_span){layer->in[operand].box.from[SF_Y] + box.from[SF_Y], box.size[SF_Y]};
}

static int end_of(sf_span span) {
    return span.first + span.count;
}

/* Rows come in whole phases of a shuffle, and in whole windows. Moves `end` down to such a row. */
static int on_grid(const sf_tiling *tiling, int index, int end) {
    const sf_layer *layer = &tiling->network.layers[index];
    if (layer->kind == SF_CONV || layer->kind == SF_CASCADE) {
        int crop = layer->shuffle.crop[SF_Y];
        return (int)sf_round_up(end + crop, layer->shuffle.factor[SF_Y]) - crop;
    }
    if (layer->kind == SF_POOL || layer->loads || !layer->operand_count ||
        layer->in->box.size[SF_Y] != layer->size[SF_Y])
        return end;
    int read = end_of(rows_under(tiling, index, 0, end - 1, end)),
        further = read - layer->in->box.from[SF_Y];
    return further > end && end_of(rows_under(tiling, index, 0, end - 1, further)) == read ? further
                                                                                           : end;
}

static int first_row(const sf_tiling *tiling, int index, const front *front) {
    const sf_layer *layer = &tiling->network.layers[index];
    int top = tiling->boxes[index].from[SF_Y], end = front->rows.end;
    if (front->due)
        return SF_MIN(on_grid(tiling, index, front->due), end);
    if (end == top)
        return top;
    int height = (int)sf_ceil_div((int64_t)tiling->band_height * tiling->boxes[index].size[SF_Y],
                                  tiling->input_size[SF_Y]);
    if (layer->stores) /* the lowest band is the short one */
        return top + (end - top - 1) / height * height;
    if (end - height <= top)
        return top;
    int first = on_grid(tiling, index, end - height);
    return first < end ? first : end - height;
}

/* Turns the fronts into those of the band before. Returns whether there is one before that. */
static bool step_back(const sf_tiling *tiling, front *fronts) {
    bool goes_on = false;
    for (int i = tiling->network.count - 1; i >= 0; i--) {
        const sf_layer *layer = &tiling->network.layers[i];
        sf_band_rows *rows = &fronts[i].rows;
        int top = tiling->boxes[i].from[SF_Y];
        rows->end = rows->first;
        rows->first = first_row(tiling, i, &fronts[i]);
        rows->kept = SF_MIN(rows->kept, rows->first);
        fronts[i].due = 0;
        goes_on |= rows->first > top;
        for (int k = layer->loads; k < layer->operand_count && rows->end > top; k++) {
            front *source = &fronts[layer->in[k].layer];
            if (rows->first > top && source->due < source->rows.first)
                source->due =
                    SF_MAX(source->due, end_of(rows_under(tiling, i, k, top, rows->first)));
            if (tiling->homes[i].is_idle)
                source->rows.kept = SF_MIN(source->rows.kept, rows->kept);
            else if (rows->first < rows->end)
                source->rows.kept = SF_MIN(source->rows.kept,
                                           rows_under(tiling, i, k, rows->first, rows->end).first);
        }
    }
    return goes_on;
}

static bool is_held(const sf_tiling *tiling, int index, const sf_band_rows *rows) {
    return rows->kept < rows->end && !tiling->homes[index].is_idle;
}

static void make_room(const sf_tiling *tiling, front *fronts, int64_t *moved) {
    sf_buffer *buffers = sf_last_pass(tiling)->buffers;
    for (int i = 0; i < tiling->network.count; i++) {
        const sf_band_rows *rows = &fronts[i].rows;
        front *home = &fronts[tiling->homes[i].layer];
        if (is_held(tiling, i, rows)) {
            home->low = home->high ? SF_MIN(home->low, rows->kept) : rows->kept;
            home->high = SF_MAX(home->high, rows->end);
            buffers[i].kept_rows = SF_MAX(buffers[i].kept_rows, rows->first - rows->kept);
            moved[i] += 2 * (int64_t)(rows->first - rows->kept);
        }
        /* A home comes after all that live in it. */
        buffers[i].size[SF_Y] = SF_MAX(buffers[i].size[SF_Y], fronts[i].high - fronts[i].low);
        fronts[i].low = fronts[i].high = 0;
    }
}

sfumo_status sf_schedule_bands(sf_tiling *tiling, sf_band_rows *table, int *band_count,
                               int64_t *moved) {
    const int count = tiling->network.count;
    const sf_pass *pass = sf_last_pass(tiling);
    front *fronts = calloc((size_t)count, sizeof *fronts);
    if (!fronts)
        return SF_OUT_OF_MEMORY();
    sf_bounds whole = sf_whole(sf_tiled_size(tiling, pass));
    sf_find_boxes(tiling, pass, &whole);
    for (int i = 0; i < count; i++) {
        fronts[i].rows.kept = fronts[i].rows.first =
            tiling->boxes[i].from[SF_Y] + tiling->boxes[i].size[SF_Y];
        pass->buffers[i].size[SF_Y] = 0;
        moved[i] = 0;
    }
    bool goes_on = true;
    int found = 0;
    while (goes_on && found++ < MAX_ENTRIES / count) {
        goes_on = step_back(tiling, fronts);
        make_room(tiling, fronts, moved);
        for (int i = 0; table && i < count; i++)
            table[(*band_count - found) * count + i] = fronts[i].rows;
    }
    *band_count = goes_on ? 0 : found;
    free(fronts);
    return SFUMO_OK;
}

void sf_enter_band(const sf_tiling *tiling, int band) {
    const sf_band_rows *rows = &tiling->bands[(ptrdiff_t)band * tiling->network.count];
    for (int i = 0; i < tiling->network.count; i++)
        tiling->held[i].from[SF_Y] = INT_MAX;
    for (int i = 0; i < tiling->network.count; i++) {
        int *top = &tiling->held[tiling->homes[i].layer].from[SF_Y];
        if (is_held(tiling, i, &rows[i]))
            *top = SF_MIN(*top, rows[i].kept);
    }
}
