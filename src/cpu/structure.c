#include "cpu/structure.h"

#include <math.h>

#include "cpu/block.h"

/* ---- Finding it ---- */

typedef struct search {
    const sf_step *step;
    uint32_t members;              /* a bit for each node before the expression */
    const sf_node *slope, *window; /* the first of each that was found */
} search;

/* Returns the node that yields a value of one channel of floats, or NULL. */
static const sf_node *take_writer(search *search, const sf_value *value, sf_kind kind) {
    for (int i = 0; i < search->step->count; i++) {
        const sf_node *node = &search->step->nodes[i];
        if (node->output == value && node->kind == kind && value->tensor.type == SFUMO_F32 &&
            sf_channels(&value->tensor) == 1) {
            search->members |= 1u << i;
            return node;
        }
    }
    return NULL;
}

/* A plain 3x3 filter whose border repeats nearby pixels, as that of `*first` does. */
static bool is_small_filter(const sf_node *node, const sf_node **first) {
    if (!node)
        return false;
    const sf_window *window = &node->window;
    *first = *first ? *first : node;
    return sf_width(&node->input->tensor) == sf_width(&node->output->tensor) &&
           sf_height(&node->input->tensor) == sf_height(&node->output->tensor) &&
           window->width == 3 && window->height == 3 && window->anchor_x == 1 &&
           window->anchor_y == 1 && window->border == (*first)->window.border &&
           window->border != SFUMO_BORDER_CONSTANT && window->border != SFUMO_BORDER_WRAP &&
           node->separable.delta == 0 && !signbit(node->separable.delta) &&
           !node->separable.sharpen;
}

static bool has_taps(const sf_node *node, const float *column, const float *row) {
    bool same = true;
    for (int i = 0; i < 3; i++)
        same &= node->separable.column[i] == column[i] && node->separable.row[i] == row[i];
    return same;
}

/* Returns 0 for dx, 1 for dy, and otherwise -1. */
static int find_slope(search *search, const sf_node *product, int operand) {
    static const float smooth[] = {1, 2, 1}, rise[] = {-1, 0, 1};
    const sf_instruction *load = &product->expression.code[operand];
    if (load->opcode != SF_OP_SAMPLE)
        return -1;
    const sf_node *node = take_writer(search, product->inputs[load->input], SF_SEPARABLE);
    if (!is_small_filter(node, &search->slope) || node->input != search->slope->input ||
        node->input->tensor.type != SFUMO_U8)
        return -1;
    return has_taps(node, smooth, rise) ? 0 : has_taps(node, rise, smooth) ? 1 : -1;
}

/* Returns 0 for the mean of dx * dx, 1 for dx * dy, 2 for dy * dy, and otherwise -1. */
static int find_moment(search *search, const sf_value *value) {
    const sf_node *filter = take_writer(search, value, SF_SEPARABLE);
    if (!is_small_filter(filter, &search->window) ||
        !has_taps(filter, search->window->separable.column, search->window->separable.row))
        return -1;
    const sf_node *product = take_writer(search, filter->input, SF_EXPRESSION);
    if (!product)
        return -1;
    const sf_instruction *last = &product->expression.code[*product->expression.results];
    if (last->opcode != SF_OP_MULTIPLY)
        return -1;
    const int a = find_slope(search, product, last->a), b = find_slope(search, product, last->b);
    return a < 0 || b < 0 ? -1 : a + b;
}

/* Whether nothing but the members and the expression reads what the members yield. */
static bool is_private(const search *search, int expression) {
    const sf_step *step = search->step;
    for (int i = 0; i < expression; i++) {
        if (!(search->members >> i & 1))
            continue;
        sf_value *own = step->nodes[i].output;
        if (sf_port_of(step->ports->outputs, step->ports->output_count, own) >= 0)
            return false;
        for (int j = i + 1; j < step->count; j++)
            if (j != expression && !(search->members >> j & 1) &&
                sf_port_of(step->nodes[j].inputs, step->nodes[j].input_count, own) >= 0)
                return false;
    }
    return true;
}

static sfumo_status replace(sf_step *step, const search *search, int expression, sf_heap *heap) {
    sf_node *nodes = sf_heap_new(heap, (size_t)step->count, sizeof *nodes);
    if (!nodes)
        return SF_OUT_OF_MEMORY();
    int count = 0;
    for (int i = 0; i < step->count; i++)
        if (!(search->members >> i & 1))
            nodes[count++] = step->nodes[i];
    sf_node *whole = &nodes[expression - __builtin_popcount(search->members)];
    *whole = *search->slope;
    whole->kind = SF_NO_KIND;
    whole->window = (sf_window){5, 5, 2, 2, whole->window.border};
    whole->output = step->nodes[expression].output;
    step->nodes = nodes;
    step->count = count;
    return SFUMO_OK;
}

static sfumo_status plan_expression(const sf_node *node, int lanes, sf_heap *heap, sf_link *link) {
    const sfumo_tensor *result = &node->output->tensor;
    *link = (sf_link){node,
                      sf_heap_new(heap, SF_MOMENTS, sizeof *link->sources),
                      SF_MOMENTS,
                      .type = result->type,
                      .size = sf_size_of(result->type),
                      .out_channels = sf_channels(result)};
    if (!link->sources)
        return SF_OUT_OF_MEMORY();
    for (int k = 0; k < SF_MOMENTS; k++)
        link->sources[k].input = k;
    return sf_translate(node, lanes, heap, &link->routine);
}

sfumo_status sf_find_structure(sf_step *step, sf_link *links, int lanes, sf_heap *heap) {
    for (int i = 0; i < step->count; i++) {
        const sf_node *node = &step->nodes[i];
        search search = {step};
        int moments[SF_MOMENTS];
        bool fits = node->kind == SF_EXPRESSION && node->input_count == SF_MOMENTS;
        for (int k = 0; fits && k < SF_MOMENTS; k++)
            fits = (moments[k] = find_moment(&search, node->inputs[k])) >= 0;
        if (!fits || !is_private(&search, i))
            continue;
        sf_structure *plan = sf_heap_new(heap, 1, sizeof *plan);
        if (!plan)
            return SF_OUT_OF_MEMORY();
        plan->window = search.window;
        for (int n = 0; n <= i; n++)
            plan->flops += n == i || search.members >> n & 1 ? sf_node_flops(&step->nodes[n]) : 0;
        memcpy(plan->moments, moments, sizeof moments);
        SF_TRY(plan_expression(node, lanes, heap, &plan->expression));
        links[i - __builtin_popcount(search.members)].structure = plan;
        return replace(step, &search, i, heap);
    }
    return SFUMO_OK;
}

/* ---- Running it ---- */

/* Beyond the picture's edges, the window finds copies of slopes, and not the slopes of copies. */
static void repeat_slopes(const sf_band *band, sf_slopes *slopes, int left, int count) {
    const sfumo_border border = band->link->structure->window->window.border;
    const sfumo_tensor *picture = sf_covered(band->link);
    const int width = sf_width(picture), height = sf_height(picture);
    for (int x = -1; x <= width; x += width + 1)
        for (int n = 0; (x == left - 1 || x == left + count) && n < 2 * SF_SLOPE_ROWS; n++)
            slopes->rows[n / 2][n % 2][x - left + 1] =
                slopes->rows[n / 2][n % 2][sf_border_index(x, width, border) - left + 1];
    for (int y = -1; y <= height; y += height + 1)
        if (y == band->y - 1 || y == band->y + band->rows)
            memmove(slopes->rows[y - band->y + 1],
                    slopes->rows[sf_border_index(y, height, border) - band->y + 1],
                    sizeof *slopes->rows);
}

void sf_structure_band(const sf_band *band) {
    const sf_structure *plan = band->link->structure;
    const int total = band->columns->count, size = band->link->size * band->link->out_channels;
    sf_slopes slopes;
    sf_slope_moments moments;
    sf_rows sources[SF_MOMENTS];
    for (int k = 0; k < SF_MOMENTS; k++)
        sources[k] = (sf_rows){(char *)moments.rows[0][plan->moments[k]], sizeof *moments.rows};
    sf_columns columns = {0};
    sf_band part = *band;
    part.link = &plan->expression, part.columns = &columns, part.sources = sources;
    if (!band->follows)
        sf_start_routine(&plan->expression.routine, NULL, band->line.data);
    /* Later blocks start on cache lines of the result. */
    const int head = (int)(-(uintptr_t)band->out.data % SF_CACHE_LINE) / size;
    for (int x = 0; x < total; x += columns.count) {
        columns.count = SF_MIN(
            !x && head && band->sink == SF_PAST_CACHE ? head : SF_STRUCTURE_BLOCK, total - x);
        band->kernels->corners->slopes(&slopes, band->input, x, columns.count);
        repeat_slopes(band, &slopes, band->columns->first + x, columns.count);
        band->kernels->corners->moments(&moments, &slopes, &plan->window->separable, columns.count);
        part.out.data = band->out.data + (ptrdiff_t)x * size;
        sf_run_routine(&part);
    }
}
