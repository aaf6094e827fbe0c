#include "cpu/doubles.h"

#include "base/text.h"
#include "cpu/resample.h"
#include "run/turns.h"

enum {
    TILE_ROWS = 32,
    TILE_SAMPLES = 1024, /* of a filter's row */
    EXPRESSION_WIDTH = 4096,
    HALVING_WIDTH = 4096,
    BLOCK = 128, /* the pixels that an expression takes at once, so that its values stay in L1 */
    GROUP = 8,   /* taps that one call adds */
};

typedef struct layout {
    int tile_width, across, workers;
    bool halves; /* a grey picture, which needs no line */
    int64_t tiles;
    int64_t line, sums, worker; /* doubles: of a padded row, of the results, and with the rest */
} layout;

/* A worker, at one tile. */
typedef struct tile {
    const sf_double_kernels *kernels;
    const sf_step *step;
    const sf_launch *launch;
    sf_span columns, rows;
    int channels;
    double *line, *sums, *fetched;
} tile;

static void load_pixels(const tile *tile, int x, int y, int count, double *out) {
    const sfumo_tensor *in = &tile->launch->input;
    if (sf_is_packed_from(in, 1))
        tile->kernels->load(out, 1, in->type, sf_sample_at(in, x, y, 0), sf_size_of(in->type),
                            count * tile->channels);
    else
        for (int c = 0; c < tile->channels; c++)
            tile->kernels->load(out + c, tile->channels, in->type, sf_sample_at(in, x, y, c),
                                in->strides[1], count);
}

static void store_sums(const tile *tile, int y) {
    const sfumo_tensor *out = &tile->launch->output;
    int x = tile->columns.first, count = tile->columns.count;
    if (sf_is_packed_from(out, 1))
        tile->kernels->store(out->type, sf_sample_at(out, x, y, 0), sf_size_of(out->type),
                             tile->sums, 1, count * tile->channels);
    else
        for (int c = 0; c < tile->channels; c++)
            tile->kernels->store(out->type, sf_sample_at(out, x, y, c), out->strides[1],
                                 tile->sums + c, tile->channels, count);
}

/* Where kernels can take a picture's pixels from (x, y) on as they lie, or NULL. */
static double *in_place(const sfumo_tensor *picture, int x, int y) {
    char *row = sf_sample_at(picture, x, y, 0);
    bool fits = picture->type == SFUMO_F64 && (uintptr_t)row % sizeof(double) == 0;
    return fits && sf_is_packed_from(picture, 1) ? (double *)row : NULL;
}

/* Pixels of a row, with the border: in the picture if they can be read there, or else in `spare`.
 */
static const double *fetch(const tile *tile, sf_span pixels, int y, double *spare) {
    const sfumo_tensor *in = &tile->launch->input;
    const sf_window *window = &tile->step->nodes->window;
    int width = sf_width(in), end = pixels.first + pixels.count;
    y = sf_border_index(y, sf_height(in), window->border);
    const double *direct =
        y >= 0 && pixels.first >= 0 && end <= width ? in_place(in, pixels.first, y) : NULL;
    if (direct)
        return direct;
    for (int x = pixels.first, run; x < end; x += run) {
        int from = sf_border_index(x, width, window->border);
        double *out = spare + (ptrdiff_t)(x - pixels.first) * tile->channels;
        run = x >= 0 && x < width ? SF_MIN(end, width) - x : 1;
        if (y >= 0 && from >= 0)
            load_pixels(tile, from, y, run, out);
        else
            for (int i = 0; i < run * tile->channels; i++)
                out[i] = window->wide_outside;
    }
    return spare;
}

/* Fills the line with the sums down `rows` of those `pixels`. */
static void sum_down(const tile *tile, sf_span pixels, sf_span rows, const double *taps,
                     double start) {
    int most = TILE_SAMPLES / tile->channels, width = sf_width(&tile->launch->input);
    sf_span part;
    for (int done = 0; done < pixels.count; done += part.count) {
        part = (sf_span){pixels.first + done, SF_MIN(pixels.count - done, most)};
        if (part.first < width) /* the border is a part of its own, so that only it is copied */
            part.count = SF_MIN(part.count, (part.first < 0 ? 0 : width) - part.first);
        for (int j = 0; j < rows.count; j += GROUP) {
            const double *group[GROUP];
            int count = SF_MIN(rows.count - j, GROUP);
            for (int k = 0; k < count; k++)
                group[k] = fetch(tile, part, rows.first + j + k,
                                 tile->fetched + (ptrdiff_t)k * TILE_SAMPLES);
            tile->kernels->weigh(tile->line + (ptrdiff_t)done * tile->channels, j ? NULL : &start,
                                 group, taps + j, count, part.count * tile->channels);
        }
    }
}

/* Adds a window's row of taps over `line` to the sums, which begin at `*start` if that is given. */
static void sum_along(const tile *tile, const double *line, const double *taps,
                      const double *start) {
    for (int i = 0, width = tile->step->nodes->window.width; i < width; i += GROUP) {
        const double *group[GROUP];
        int count = SF_MIN(width - i, GROUP);
        for (int k = 0; k < count; k++)
            group[k] = line + (ptrdiff_t)(i + k) * tile->channels;
        tile->kernels->weigh(tile->sums, i ? NULL : start, group, taps + i, count,
                             tile->columns.count * tile->channels);
    }
}

/* The pixels of the input that those columns read. They may pass the picture's sides. */
static sf_span columns_under(const sf_node *node, sf_span columns) {
    return node->kind == SF_RESAMPLE ? sf_kind_of(node)->needs(node, 1, columns)
                                     : (sf_span){columns.first - node->window.anchor_x,
                                                 columns.count + node->window.width - 1};
}

/* Returns false if the kernel cannot take the rows as they lie. */
static bool halve_row(const tile *tile, int y) {
    const sfumo_tensor *in = &tile->launch->input;
    const double *upper = in_place(in, 2 * tile->columns.first, 2 * y),
                 *lower = in_place(in, 2 * tile->columns.first, 2 * y + 1);
    if (!upper || !lower || tile->columns.count < SF_MAX_LANES / 2)
        return false;
    tile->kernels->halve(tile->sums, upper, lower, 2 * in->strides[0], tile->columns.count);
    return true;
}

static void sum_row(const tile *tile, int y) {
    const sf_node *node = tile->step->nodes;
    const sf_doubles *numbers = &node->doubles;
    sf_span columns = columns_under(node, tile->columns),
            rows = {y - node->window.anchor_y, node->window.height};
    if (node->kind == SF_RESAMPLE) {
        const sf_axis *down = &node->resample.y;
        sum_down(tile, columns, down->spans[y], down->wide_weights + (ptrdiff_t)y * down->taps,
                 -0.0);
        tile->kernels->resample(tile->sums, tile->line, &node->resample.x, tile->columns,
                                tile->channels);
    } else if (node->kind == SF_SEPARABLE) {
        sum_down(tile, columns, rows, numbers->column, 0);
        sum_along(tile, tile->line, numbers->row, &numbers->delta);
        const double *centre = numbers->gain ? fetch(tile, tile->columns, y, tile->line) : NULL;
        for (int i = 0; centre && i < tile->columns.count * tile->channels; i++)
            tile->sums[i] = fma(numbers->gain, centre[i] - tile->sums[i], centre[i]);
    } else {
        const double *taps = node->kind == SF_DENSE ? numbers->row : &numbers->gain;
        for (int j = 0; j < rows.count; j++, taps += node->window.width)
            sum_along(tile, fetch(tile, columns, rows.first + j, tile->line), taps,
                      j ? NULL : &numbers->delta);
    }
}

static void filter_rows(tile tile) {
    double *spare = tile.sums;
    for (int y = tile.rows.first; y < tile.rows.first + tile.rows.count; y++) {
        double *direct = in_place(&tile.launch->output, tile.columns.first, y);
        tile.sums = direct ? direct : spare;
        if (!((const layout *)tile.step->state)->halves || !halve_row(&tile, y))
            sum_row(&tile, y);
        if (!direct)
            store_sums(&tile, y);
    }
}

static const sfumo_tensor *input_of(const tile *tile, const sf_instruction *load) {
    const sf_ports *ports = tile->step->ports;
    return &tile->launch->inputs[sf_port_of(ports->inputs, ports->input_count,
                                            tile->step->nodes->inputs[load->input])];
}

static int index_of(const sf_instruction *load, int channel) {
    return load->immediate == SF_EACH_CHANNEL ? channel : load->immediate;
}

/* Fills in the values that are the same at every position. */
static void set_constants(const tile *tile, int channel) {
    const sf_expression *expression = &tile->step->nodes->expression;
    for (int i = 0; i < expression->count; i++) {
        const sf_instruction *each = &expression->code[i];
        if (each->opcode != SF_OP_CONSTANT && each->opcode != SF_OP_ELEMENT)
            continue;
        const sfumo_tensor *in = each->opcode == SF_OP_ELEMENT ? input_of(tile, each) : NULL;
        double value =
            in ? sf_load(in->type, sf_origin(in) + sf_element_offset(in, index_of(each, channel)))
               : sf_double_constant(each).real;
        for (int x = 0; x < BLOCK; x++)
            tile->line[i * BLOCK + x] = value;
    }
}

/* One run of the code: for one channel, or for all if it has a result for each. */
static void evaluate_block(const tile *tile, int x, int y, int channel) {
    const sf_expression *expression = &tile->step->nodes->expression;
    const sfumo_tensor *out = &tile->launch->output;
    int count = SF_MIN(tile->columns.first + tile->columns.count - x, BLOCK);
    for (int i = 0; i < expression->count; i++) {
        const sf_instruction *each = &expression->code[i];
        const sfumo_tensor *in = each->opcode == SF_OP_SAMPLE ? input_of(tile, each) : NULL;
        if (in)
            tile->kernels->load(tile->line + (ptrdiff_t)i * BLOCK, 1, in->type,
                                sf_sample_at(in, x, y, index_of(each, channel)), in->strides[1],
                                count);
        else if (each->opcode > SF_OP_ELEMENT)
            tile->kernels->operate((sf_double_word *)tile->line, BLOCK, expression->code, i, count);
    }
    for (int c = 0; c < expression->result_count; c++)
        tile->kernels->store(out->type, sf_sample_at(out, x, y, channel + c), out->strides[1],
                             tile->line + (ptrdiff_t)expression->results[c] * BLOCK, 1, count);
}

static void evaluate_rows(tile tile) {
    for (int y = tile.rows.first; y < tile.rows.first + tile.rows.count; y++)
        for (int c = 0; c < tile.channels; c += tile.step->nodes->expression.result_count) {
            set_constants(&tile, c);
            for (int x = 0; x < tile.columns.count; x += BLOCK)
                evaluate_block(&tile, tile.columns.first + x, y, c);
        }
}

static sf_span span_of(int index, int length, int total) {
    return (sf_span){index * length, SF_MIN(total - index * length, length)};
}

typedef struct job {
    tile blank;
    _Atomic int64_t next;
} job;

static void work(void *context, int64_t index, int worker) {
    job *job = context;
    tile tile = job->blank;
    const layout *layout = tile.step->state;
    const sfumo_tensor *out = &tile.launch->output;
    tile.line = (double *)sf_origin(&tile.launch->scratch) + index * layout->worker;
    tile.sums = tile.line + layout->line;
    tile.fetched = tile.sums + layout->sums;
    for (int64_t at; (at = job->next++) < layout->tiles &&
                     !sf_must_stop(tile.launch, !worker, (double)at / (double)layout->tiles);) {
        tile.columns = span_of((int)(at % layout->across), layout->tile_width, sf_width(out));
        tile.rows = span_of((int)(at / layout->across), TILE_ROWS, sf_height(out));
        (tile.step->nodes->kind == SF_EXPRESSION ? evaluate_rows : filter_rows)(tile);
    }
}

static void launch_tiles(const sf_cpu *cpu, const sf_step *step, const sf_launch *launch) {
    job job = {{cpu->kernels->doubles, step, launch, .channels = sf_channels(&launch->output)}};
    sf_thread_pool_run(cpu->pool, ((const layout *)step->state)->workers, work, &job);
}

/* A tile is as wide as its halo at least, and a resampling's reads about as many pixels as another.
 */
static int tile_width_for(const sf_node *node) {
    const sfumo_tensor *out = &node->output->tensor;
    if (node->kind == SF_EXPRESSION)
        return EXPRESSION_WIDTH;
    int64_t shrinking = sf_ceil_div(sf_width(&node->input->tensor), sf_width(out));
    int64_t least = node->kind == SF_RESAMPLE ? sf_ceil_div(node->resample.x.taps, shrinking)
                                              : node->window.width;
    return (int)SF_MIN(SF_MAX(TILE_SAMPLES / sf_channels(out) / shrinking, least), sf_width(out));
}

static sfumo_status prepare(const sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    const sf_node *node = step->nodes;
    const sfumo_tensor *out = &node->output->tensor;
    layout *layout = step->state = sf_heap_new(heap, 1, sizeof *layout);
    if (!layout)
        return SF_OUT_OF_MEMORY();
    layout->halves = node->kind == SF_RESAMPLE && sf_channels(out) == 1 && sf_halves(node);
    layout->tile_width =
        layout->halves ? SF_MIN(sf_width(out), HALVING_WIDTH) : tile_width_for(node);
    layout->across = (int)sf_ceil_div(sf_width(out), layout->tile_width);
    layout->tiles = layout->across * sf_ceil_div(sf_height(out), TILE_ROWS);
    layout->workers = (int)SF_MIN(layout->tiles, cpu->device.options.threads);
    if (node->kind == SF_EXPRESSION) {
        layout->worker = (int64_t)node->expression.count * BLOCK;
    } else {
        int64_t widest = 0, channels = sf_channels(out), line = SF_CACHE_LINE / sizeof(double);
        for (int i = 0; i < layout->across; i++)
            widest = SF_MAX(
                widest, columns_under(node, span_of(i, layout->tile_width, sf_width(out))).count);
        layout->line = sf_round_up(widest * channels, line);
        layout->sums = sf_round_up(layout->tile_width * channels, line);
        layout->worker = layout->line + layout->sums + (int64_t)GROUP * TILE_SAMPLES;
    }
    step->scratch = layout->workers * layout->worker * (int64_t)sizeof(double);
    sf_format(step->name, sizeof step->name, "%s_in_f64", sf_kind_of(node)->name);
    return SFUMO_OK;
}

const sf_cpu_method sf_cpu_in_doubles = {prepare, launch_tiles};
