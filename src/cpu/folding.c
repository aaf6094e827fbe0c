/* A filter on a narrow picture would spend most of its time starting and ending rows. So several
 * bands are laid side by side, each with its border, and computed as one wide band:
 *
 *     ring row 0:  | row 0 | row 4 | row 8  | ...
 *     ring row 1:  | row 1 | row 5 | row 9  | ...
 *
 * Row 4 of the wide band is then ring row 0 again, from its second part on.
 */
#include "base/copy.h"
#include "cpu/block.h"
#include "cpu/task.h"

enum {
    WIDEST_FOLDED =
        320, /* bytes in a row with its border; wider ones gain less than copying costs */
    MOST_REPEATED = 800,   /* samples in the rows under a window, */
    FEW_ROWS = 5,          /* unless it has no more rows than this */
    FOLDED_SAMPLES = 1536, /* about, in a wide row */
};

static int padded_width(const sf_node *node) {
    return sf_width(&node->input->tensor) + node->window.width - 1;
}

/* The parts of the ring that only the windows of the last band read. */
static int parts_below(const sf_link *link) {
    return (sf_rows_needed(link, 0).count - 1) / SF_BAND;
}

int sf_plan_folds(sf_chain *chain) {
    sf_link *link = chain->links;
    const sf_node *node = link->node;
    const bool is_linear = node->kind == SF_SEPARABLE || node->kind == SF_INTEGER_SEPARABLE ||
                           node->kind == SF_DENSE || node->kind == SF_BOX;
    if (chain->count > 1 || !is_linear)
        return 0;
    const int64_t samples = (int64_t)padded_width(node) * link->channels;
    /* A folded band cannot take work over from the band above, and has to repeat it. */
    const bool repeats = node->kind == SF_BOX || link->kept_bytes;
    if (samples * sf_size_of(link->ring_type) > WIDEST_FOLDED ||
        2 * node->window.width > padded_width(node) ||
        (repeats && node->window.height > FEW_ROWS &&
         samples * node->window.height > MOST_REPEATED))
        return 0;
    const int64_t bands = sf_ceil_div(sf_height(&node->input->tensor), SF_BAND),
                  most = sf_ceil_div(FOLDED_SAMPLES, samples);
    chain->folds = (int)sf_ceil_div(bands, sf_ceil_div(bands, most));
    link->slots = 1;
    return (chain->folds + parts_below(link)) * padded_width(node);
}

typedef struct folded {
    char *data;
    ptrdiff_t stride, pitch; /* between rows, and between parts */
} folded;

static char *folded_row(folded rows, unsigned n) {
    return rows.data + n % SF_BAND * rows.stride + n / SF_BAND * rows.pitch;
}

static sfumo_tensor one_row(const sfumo_tensor *picture, int y) {
    sfumo_tensor row = part_of(*picture, 0, y, sf_width(picture));
    row.shape[0] = 1;
    return row;
}

/* Copies `count` rows into the ring, from row `first` of the picture on. */
static void fold_rows(const task *task, folded ring, int first, int count) {
    const sf_link *link = task->job->chain->links;
    const sf_window *window = &link->node->window;
    const sfumo_tensor *picture = task->inputs;
    const int height = sf_height(picture), samples = sf_width(picture) * link->channels;
    const size_t size = (size_t)sf_size_of(link->ring_type);
    const bool is_packed = *task->job->packed, converts = picture->type != link->ring_type;
    const char *origin = sf_origin(picture);
    const ptrdiff_t stride = picture->strides[0];
    ring.data += (size_t)window->anchor_x * (size_t)link->channels * size;
    for (int n = 0; n < count; n++) {
        char *to = folded_row(ring, (unsigned)n);
        int y = sf_border_index(first + n, height, window->border);
        if (y < 0) {
            sf_fill_row(to, link->ring_type, window->outside, (size_t)samples * size);
            continue;
        }
        const char *from = origin + y * stride;
        if (!is_packed) {
            sfumo_tensor row = one_row(picture, y),
                         gathered = part_in(rows_of(task, link->sources->given), &row);
            sf_copy_host(&row, &gathered);
            from = gathered.data;
        }
        if (converts)
            task->job->kernels->to_f32((float *)to, picture->type, from, samples, NULL);
        else
            memcpy(to, from, (size_t)samples * size);
    }
}

/* Copies a pixel in each row of the ring. A constant size compiles to plain moves. */
SF_INLINE void copy_column(folded to, ptrdiff_t from, int parts, size_t size) {
    for (; parts--; to.data += to.pitch)
#pragma GCC unroll 4
        for (int r = 0; r < SF_BAND; r++)
            memcpy(to.data + r * to.stride, to.data + r * to.stride + from, size);
}

static void pad_sides(const sf_link *link, folded ring, int parts) {
    const sf_window *window = &link->node->window;
    const int width = sf_width(&link->node->input->tensor);
    const ptrdiff_t pixel = (ptrdiff_t)link->channels * sf_size_of(link->ring_type);
    for (int i = 0; i < window->width - 1; i++) {
        int x = i - window->anchor_x + (i < window->anchor_x ? 0 : width);
        int source = sf_border_index(x, width, window->border);
        folded to = {ring.data + (x + window->anchor_x) * pixel, ring.stride, ring.pitch};
        ptrdiff_t from = (source - x) * pixel;
        if (source < 0) {
            sf_fill_row(to.data, link->ring_type, window->outside, (size_t)pixel);
            for (int n = 1; n < parts * SF_BAND; n++)
                memcpy(folded_row(to, (unsigned)n), to.data, (size_t)pixel);
            continue;
        }
        switch (pixel) {
        case 1: copy_column(to, from, parts, 1); break;
        case 3: copy_column(to, from, parts, 3); break;
        case 4: copy_column(to, from, parts, 4); break;
        case 12: copy_column(to, from, parts, 12); break;
        default: copy_column(to, from, parts, (size_t)pixel);
        }
    }
}

static void unfold_rows(const task *task, folded made, int first, int count) {
    const sfumo_tensor *picture = task->outputs;
    const size_t bytes = (size_t)(sf_width(picture) * picture->strides[1]);
    const ptrdiff_t stride = picture->strides[0];
    char *to = sf_sample_at(picture, 0, first, 0);
    const bool is_packed = *task->job->sinks != SF_TO_SCRATCH;
    for (int n = 0; n < count; n++, to += stride) {
        char *from = folded_row(made, (unsigned)n);
        if (is_packed) {
            memcpy(to, from, bytes);
        } else {
            sfumo_tensor row = one_row(picture, first + n), held = part_in((sf_rows){from}, &row);
            sf_copy_host(&held, &row);
        }
    }
}

/* Kernels compute on what lies past a row's end, and stale bits may be slow denormals. Clearing all
 * of the scratch memory would take longer than a small picture does. */
static void clear_overruns(const task *task, folded ring, int parts) {
    const sf_link *link = task->job->chain->links;
    if (!link->one_pass)
        memset(task->scratch + link->line.offset, 0, (size_t)link->line.stride * SF_BAND);
    for (int r = 0; r < SF_BAND; r++)
        memset(folded_row(ring, (unsigned)((parts - 1) * SF_BAND + r)), 0,
               (size_t)ring.pitch + SF_OVERRUN);
}

void sf_run_folded(task *task, int y, int bands) {
    const sf_chain *chain = task->job->chain;
    const sf_link *link = chain->links;
    const sf_node *node = link->node;
    const int width = padded_width(node), parts = bands + parts_below(link);
    const ptrdiff_t samples = (ptrdiff_t)width * link->channels;
    const folded ring = {task->scratch + link->ring.offset, link->ring.stride,
                         samples * sf_size_of(link->ring_type)};
    if (link->ring_type == SFUMO_F32 && task->next_y[0] != y)
        clear_overruns(task, ring, parts);
    task->next_y[0] = y + bands * SF_BAND;
    const sf_span needed = sf_rows_needed(link, y);
    fold_rows(task, ring, needed.first, needed.count + (bands - 1) * SF_BAND);
    pad_sides(link, ring, parts);

    const void **input = (const void **)(task->scratch + link->window.offset);
    for (int n = 0; n < needed.count; n++)
        input[n] = folded_row(ring, (unsigned)n);
    const sf_columns columns = {.count = bands * width - (node->window.width - 1),
                                .padded = bands * width};
    const sf_rows made = rows_of(task, chain->last);
    sf_compute_band(&(sf_band){task->job->kernels, link, &columns, input, .rows = SF_BAND,
                               .line = rows_of(task, link->line),
                               .result = rows_of(task, link->result), .out = made,
                               .prefetch = &task->prefetch, .scratch = task->scratch});
    unfold_rows(task, (folded){made.data, made.stride, samples * link->size}, y,
                SF_MIN(bands * SF_BAND, sf_height(task->outputs) - y));
}
