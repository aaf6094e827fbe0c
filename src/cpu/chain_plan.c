/* Cutting a chain into tasks, and laying out a worker's scratch memory. */
#include "base/stealing.h"
#include "base/text.h"
#include "cpu/structure.h"
#include "ir/lookup.h"

enum {
    STRIP_BYTES = 448 << 10, /* of rings and input, to stay in the L2 cache */
    MOST_ROWS_IN_PLACE = 16, /* more could evict each other, at a stride that is a power of two */
    MIN_TASK_COST = 1 << 18, /* operations; less is not worth handing to another thread */

    SCRATCH_BYTES = 256 << 20, /* for all workers; or if that is more, */
    SCRATCH_PER_PICTURE = 4,   /* this many times the input and output */
};

sf_span sf_rows_needed(const sf_link *link, int y) {
    const sf_node *node = link->node;
    if (node->kind == SF_RESAMPLE) {
        const sf_span *spans = node->resample.y.spans;
        sf_span last = spans[SF_MIN(y + SF_BAND, sf_height(&node->output->tensor)) - 1];
        return (sf_span){spans[y].first, last.first + last.count - spans[y].first};
    }
    int dropped = node->kind == SF_BOX; /* the row that left the window */
    return (sf_span){y - node->window.anchor_y - dropped,
                     node->window.height + SF_BAND - 1 + dropped};
}

static int most_rows_needed(const sf_link *link) {
    int end = link->node->kind == SF_RESAMPLE ? sf_height(sf_covered(link)) : 1, most = 0;
    for (int y = 0; y < end; y += SF_BAND)
        most = SF_MAX(most, sf_rows_needed(link, y).count);
    return most;
}

static sfumo_status make_link(sf_link *link, const sf_kernels *kernels, sf_heap *heap) {
    const int lanes = kernels->lanes;
    const sf_node *node = link->node;
    const sfumo_tensor *input = sf_read_by(node), *output = &node->output->tensor;
    link->channels = sf_channels(input);
    link->type = sf_covered(link)->type;
    link->size = sf_size_of(link->type);
    link->out_channels = sf_channels(sf_covered(link));
    if (node->kind == SF_EXPRESSION)
        return sf_translate(node, lanes, heap, &link->routine);
    if (node->kind == SF_RANK)
        sf_plan_ranking(link, lanes);
    else if (link->structure)
        link->method = SF_STRUCTURE;
    else if (node->kind == SF_LOOKUP)
        link->method = SF_LOOKING_UP;
    else if (node->kind != SF_RESAMPLE)
        SF_TRY(sf_plan_bytes(link, kernels, heap));
    else
        SF_TRY(sf_plan_resampling(link, kernels, heap));
    bool takes_any =
        node->kind == SF_INTEGER_SEPARABLE || node->kind == SF_BOX || node->kind == SF_RESAMPLE;
    link->ring_type = link->method || takes_any ? input->type : SFUMO_F32;
    bool shrinks = link->method == SF_SHRINKING;
    link->result_type =
        (link->method && !shrinks) || node->kind == SF_GRAY ? output->type : SFUMO_F32;
    if (node->kind == SF_BILATERAL || node->kind == SF_FAST || node->kind == SF_PEAKS)
        link->ring_type = link->result_type = link->type;
    link->reads_in_blocks |= link->ranking.in_blocks || (node->kind == SF_INTEGER_SEPARABLE &&
                                                         node->window.height <= MOST_ROWS_IN_PLACE);
    /* A window can straddle a band at each end, and when it wraps, the short last band too. */
    if (!sf_is_map(node) && node->kind != SF_LOOKUP && !shrinks)
        link->slots = (int)SF_MIN(sf_ceil_div(most_rows_needed(link) - 1, SF_BAND) + 1 +
                                      (node->window.border == SFUMO_BORDER_WRAP),
                                  sf_ceil_div(sf_height(input), SF_BAND));
    return SFUMO_OK;
}

static sf_columns columns_for(const sf_node *node, int first, int count, bool is_only_strip) {
    sf_columns c = {first, count, first - node->window.anchor_x, count + node->window.width - 1};
    if (node->kind == SF_RESAMPLE) {
        const sf_span *spans = node->resample.x.spans + first;
        c.window = spans->first;
        c.padded = spans[count - 1].first + spans[count - 1].count - c.window;
    }
    /* Pixels beyond a side are copies of some within it, which must be fetched too. */
    int width = sf_width(sf_read_by(node)), stop = c.window + c.padded;
    c.begin = SF_MAX(SF_MIN(c.window, 2 * width - 1 - stop), 0);
    c.end = SF_MIN(SF_MAX(stop, 1 - c.window), width);
    if (node->window.border == SFUMO_BORDER_WRAP && is_only_strip && (c.window < 0 || stop > width))
        c.begin = 0, c.end = width;
    c.origin = SF_MIN(c.window, c.begin);
    c.stored = SF_MAX(stop, c.end) - c.origin;
    return c;
}

void sf_find_columns(const sf_chain *chain, int strip, sf_columns *columns) {
    int first = strip * chain->strip_width;
    int end =
        SF_MIN(first + chain->strip_width, sf_width(sf_covered(&chain->links[chain->count - 1])));
    int firsts[SF_MAX_LINKS] = {0}, ends[SF_MAX_LINKS] = {0}; /* of what each is asked for */
    for (int i = 0; i < chain->count; i++) {
        bool is_output = chain->links[i].output >= 0;
        firsts[i] = is_output ? first : INT32_MAX;
        ends[i] = is_output ? end : 0;
    }
    for (int i = chain->count - 1; i >= 0; i--) {
        const sf_link *link = &chain->links[i];
        columns[i] = columns_for(link->node, firsts[i], ends[i] - firsts[i], chain->strips == 1);
        for (int k = 0, from; k < link->source_count && (from = link->sources[k].link) >= 0; k++) {
            firsts[from] = SF_MIN(firsts[from], columns[i].begin);
            ends[from] = SF_MAX(ends[from], columns[i].end);
        }
    }
}

static int64_t pixel_bytes(const sf_value *value) {
    return (int64_t)sf_channels(&value->tensor) * sf_size_of(value->tensor.type);
}

/* What a link holds for each column that it reads. */
static double column_bytes(const sf_link *link, const sf_link *leader) {
    const sf_node *node = link->node;
    if (link->ranking.cached_bytes)
        return link->channels * link->ranking.cached_bytes;
    if (link != leader && link->reads_in_blocks && leader->reads_in_blocks &&
        link->sources->port == leader->sources->port)
        return 0; /* it finds the same rows in the cache */
    int64_t bytes = link->slots * (int64_t)link->channels * sf_size_of(link->ring_type);
    for (int k = 0; k < link->source_count; k++)
        bytes += pixel_bytes(node->inputs[link->sources[k].input]);
    bytes *= SF_BAND;
    bytes += (int64_t)link->channels * link->kept_bytes;
    if (node->kind == SF_BILATERAL)
        bytes += sf_bilateral_bytes(node, SF_WIDEST_ROW) / SF_WIDEST_ROW;
    if (node->kind == SF_LOOKUP && node->lookup->across.count) /* two rows of tiles' tables */
        bytes += 2 * sf_packed_size(&node->inputs[1]->tensor) / node->lookup->down.count /
                 sf_width(&node->input->tensor);
    return (double)bytes;
}

static void cut_into_tasks(sf_chain *chain, int threads, bool is_batched) {
    const sfumo_tensor *output = sf_covered(&chain->links[chain->count - 1]);
    int width = sf_width(output), height = sf_height(output);
    double cost = 0, bytes_per_column = 1, halo_x = 0, halo_y = 0; /* per output pixel */
    bool wraps = false, joins = false;
    for (const sf_link *link = chain->links; link < chain->links + chain->count; link++) {
        const sf_node *node = link->node;
        const sfumo_tensor *input = sf_read_by(node);
        double across = (double)sf_width(input) / width, down = (double)sf_height(input) / height;
        bool resamples = node->kind == SF_RESAMPLE;
        cost += link->structure ? link->structure->flops : sf_node_flops(node);
        cost += 4 * (double)sf_elements(input);
        bytes_per_column += across * column_bytes(link, &chain->links[chain->leader]) +
                            (double)(link->kept_slots * SF_BAND * pixel_bytes(node->output));
        bytes_per_column += (double)sf_width(sf_covered(link)) / width * link->table_bytes;
        halo_x += (resamples ? node->resample.x.taps : node->window.width - 1) / across;
        halo_y += (resamples ? node->resample.y.taps : node->window.height - 1) / down;
        joins |= link->source_count > 1;
        wraps |= sf_needs_whole_rows(node, link == chain->links);
    }
    /* Each branch pays for the ends of its rows, which costs more than outgrowing the cache. */
    double widest =
        SF_MAX(STRIP_BYTES * (joins ? 1.5 : 1) / bytes_per_column, SF_HALO_SHARE * halo_x);
    widest = wraps ? width : SF_MIN(widest, SF_WIDEST_ROW);
    int64_t strips = sf_ceil_div(width, sf_round_up((int64_t)widest + 1, SF_STRIP_MULTIPLE));
    chain->strip_width = (int)sf_round_up(sf_ceil_div(width, strips), SF_STRIP_MULTIPLE);
    chain->strips = (int)sf_ceil_div(width, chain->strip_width);

    chain->worth =
        SF_MIN(cost / MIN_TASK_COST, (double)sf_ceil_div(height, SF_BAND) * chain->strips);
    chain->halo_bands = (int)(SF_MIN(halo_y, height) / (2 * SF_BAND));
    chain->workers = is_batched ? threads : (int)sf_clamp((int64_t)chain->worth, 1, threads);
}

static sf_area reserve(sf_chain *chain, int64_t rows, int64_t row_bytes) {
    /* An odd number of cache lines spreads the rows over the cache's sets. */
    int64_t stride = (sf_ceil_div(row_bytes + SF_OVERRUN, SF_CACHE_LINE) | 1) * SF_CACHE_LINE;
    sf_area buffer = {chain->worker_bytes, stride};
    chain->worker_bytes += rows * stride;
    return buffer;
}

static int line_sample_size(const sf_node *node) {
    if (sf_is_map(node) || node->kind == SF_DENSE || node->kind == SF_SUSAN)
        return 0;
    return node->kind == SF_INTEGER_SEPARABLE ? 8 : 4;
}

static int line_count(const sf_node *node) {
    return node->kind == SF_RESAMPLE ? 2 * SF_BAND : SF_BAND;
}

/* For a link that is given `in` samples of a row, and yields `out`. */
static void lay_out_input(sf_chain *chain, sf_link *link, int64_t in, int64_t out, bool twins) {
    const sf_node *node = link->node;
    int size = sf_size_of(node->input->tensor.type);
    if (link->method == SF_SHRINKING) {
        in = SF_MIN(in, (int64_t)SF_PIECE_WIDTH * link->channels);
        link->line = reserve(chain, SF_BAND, in * (int64_t)sizeof(float));
        link->sources->given = reserve(chain, SF_PIECE_HEIGHT, in * size);
        return;
    }
    if (link->slots) {
        link->ring =
            reserve(chain, (int64_t)link->slots * SF_BAND, in * sf_size_of(link->ring_type));
        link->outside = reserve(chain, 1, in * sf_size_of(link->ring_type));
        link->tags = reserve(chain, 1, link->slots * (int64_t)sizeof(int));
        link->line_size = line_sample_size(node);
        int64_t line = sf_round_up(in * link->line_size + 2 * (int64_t)SF_OVERRUN, SF_CACHE_LINE);
        bool twinned = twins && link->line_size == sizeof(double);
        link->twin = twinned ? (int)line + SF_CACHE_LINE / 2 : 0;
        if (link->method == SF_RANKING)
            link->line =
                reserve(chain, 1, link->ranking.fixed_bytes + in * link->ranking.sample_bytes);
        else if (link->method == SF_ON_BYTES)
            link->line = reserve(chain, 1, sf_byte_scratch(link, out));
        else if (sf_sums_floats(link))
            link->line = reserve(chain, SF_BAND, sf_sum_line(link) * (int64_t)sizeof(float));
        else if (link->structure)
            link->line = reserve(chain, 1, link->structure->expression.routine.bytes);
        else if (node->kind == SF_BILATERAL)
            link->line = reserve(chain, 1, sf_bilateral_bytes(node, out / link->channels));
        else
            link->line = reserve(chain, line_count(node), line + link->twin);
    }
    link->window = reserve(chain, 2, most_rows_needed(link) * (int64_t)sizeof(void *));
    link->sources->given = reserve(chain, SF_BAND, in * size);
}

static void lay_out_expression(sf_chain *chain, sf_link *link, int64_t pixels) {
    link->line = reserve(chain, 1, link->routine.bytes);
    for (sf_source *each = link->sources; each < link->sources + link->source_count; each++)
        if (each->link < 0 || !chain->links[each->link].kept_slots)
            each->given =
                reserve(chain, SF_BAND, pixels * pixel_bytes(link->node->inputs[each->input]));
}

static void lay_out_scratch(sf_chain *chain, bool twins) {
    double emitted = 0;
    chain->worker_bytes = 4 * SF_CACHE_LINE; /* some kernels read a little before their ring */
    int64_t stored[SF_MAX_LINKS] = {0}, produced[SF_MAX_LINKS] = {0}; /* most pixels in any strip */
    for (int strip = 0; strip < chain->strips; strip++) {
        sf_columns columns[SF_MAX_LINKS];
        sf_find_columns(chain, strip, columns);
        for (int i = 0; i < chain->count; i++) {
            stored[i] = SF_MAX(stored[i], columns[i].stored);
            produced[i] = SF_MAX(produced[i], columns[i].count);
        }
    }
    const int folded = sf_plan_folds(chain);
    if (folded)
        stored[0] = produced[0] = folded;
    int64_t widest_output = 0;
    for (int i = 0; i < chain->count; i++) {
        sf_link *link = &chain->links[i];
        const sf_node *node = link->node;
        int64_t in = stored[i] * link->channels, out = produced[i] * sf_channels(sf_covered(link));
        int64_t out_bytes = out * sf_size_of(node->output->tensor.type);
        if (node->kind == SF_EXPRESSION) {
            lay_out_expression(chain, link, stored[i]);
        } else {
            lay_out_input(chain, link, in, out, twins);
            link->result = reserve(chain, SF_BAND, out * sf_size_of(link->result_type));
        }
        if (link->kept_slots) {
            link->kept = reserve(chain, (int64_t)link->kept_slots * SF_BAND, out_bytes);
            link->kept_tags = reserve(chain, 1, link->kept_slots * (int64_t)sizeof(int));
        }
        emitted += (double)sf_elements(sf_covered(link));
        widest_output = SF_MAX(widest_output, link->output >= 0 ? out_bytes : 0);
    }
    chain->last = reserve(chain, SF_BAND, SF_CACHE_LINE + widest_output);
    const sf_link *leader = &chain->links[chain->leader];
    int led = leader->source_count ? leader->sources[leader->source_count - 1].input : 0;
    chain->prefetch_rate = (float)(sf_value_bytes(leader->node->inputs[led]) / emitted);
    chain->worker_bytes = sf_round_up(chain->worker_bytes, SF_PAGE);
}

sfumo_status sf_prepare_chain(const sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    sf_chain *chain = step->state = sf_heap_new(heap, 1, sizeof *chain);
    sf_link *links = sf_heap_new(heap, (size_t)step->count, sizeof *links);
    if (!chain || !links)
        return SF_OUT_OF_MEMORY();
    sf_step wired = *step;
    SF_TRY(sf_find_structure(&wired, links, cpu->kernels->lanes, heap));
    *chain = (sf_chain){links, wired.count};
    SF_TRY(sf_wire_links(chain, &wired, heap));
    for (int i = 0; i < chain->count; i++)
        SF_TRY(make_link(&links[i], cpu->kernels, heap));
    sf_plan_sums(chain, cpu->kernels);
    const sf_node *last = &step->nodes[step->count - 1];
    step->takes_batches = last->kind != SF_PEAKS && sf_root(last->output)->is_batched;
    cut_into_tasks(chain, cpu->device.options.threads, step->takes_batches);
    lay_out_scratch(chain, cpu->kernels->uses_twins);

    double pictures = sf_value_bytes(step->nodes->input) + sf_value_bytes(last->output);
    double affordable =
        SF_MAX(SCRATCH_PER_PICTURE * pictures, SCRATCH_BYTES) / (double)chain->worker_bytes;
    if (chain->workers > affordable)
        chain->workers = (int)SF_MAX(affordable, 1);
    const sf_link *leader = &links[chain->leader];
    chain->kernels_prefetch =
        leader->method == SF_ON_BYTES ||
        (sf_sums_floats(leader) && leader->node->input->tensor.type == SFUMO_F32);
    step->scratch = chain->workers * (chain->worker_bytes + (int64_t)sizeof(sf_steps));
    if (last->kind == SF_PEAKS)
        step->scratch += sf_peak_list_bytes(chain);
    if (step->count == 1)
        sf_name_kernel(last, step->name, sizeof step->name);
    else
        sf_format(step->name, sizeof step->name, "chain_of_%d", step->count);
    return SFUMO_OK;
}
