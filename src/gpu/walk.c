/* Printing a walk as the statements of kernels/walk.cl, and cutting a picture into its strips. */
#include "gpu/walk.h"

#include <string.h>

enum { MANY_HELD = 56, MOST_HELD_IN_128 = 80 };
enum { PLAIN_ROWS = 8, TALL_ROWS = 32 }; /* of a strip: without a stencil, and at the most */
enum { WARP = 32, BLOCKS_AT_ONCE = 32 /* in a multiprocessor */ };

typedef struct row_text {
    char text[24];
} row_text;

/* The row of a value that is `lead` ahead of the walk's row r. */
static row_text row_of(const sf_walk *walk, const sf_value *value, int lead) {
    int index = sf_find_walked(walk, value);
    const sf_walked_value *walked = &walk->values[index];
    row_text row;
    sf_format(row.text, sizeof row.text, "v%d[r + %d]", index, walked->kept + lead - walked->lead);
    return row;
}

static int add_number(sf_printer *printer, float number) {
    memcpy(&printer->numbers[printer->next_number], &number, sizeof number);
    return printer->next_number++;
}

static float tap_of(const sf_node *node, int index) {
    int in_row = index - node->window.height;
    switch (node->kind) {
    case SF_DENSE: return node->dense.taps[index];
    case SF_SEPARABLE:
        return in_row < 0 ? node->separable.column[index] : node->separable.row[in_row];
    case SF_INTEGER_SEPARABLE:
        return (float)(in_row < 0 ? node->integer_taps.column[index]
                                  : node->integer_taps.row[in_row]);
    default: return 1;
    }
}

static float delta_of(const sf_node *node) {
    switch (node->kind) {
    case SF_DENSE: return node->dense.delta;
    case SF_SEPARABLE: return node->separable.delta;
    case SF_INTEGER_SEPARABLE: return (float)node->integer_taps.bias;
    default: return 0;
    }
}

/* The sums of the integer kinds stay below 2^24, so floats give them exactly. */
static void print_stencil(sf_printer *printer, const sf_walk *walk, const sf_walked_value *walked) {
    const sf_node *node = walked->node;
    const sf_window *window = &node->window;
    const row_text row = row_of(walk, walked->value, walked->lead);
    const int first = add_number(printer, window->outside), area = window->width * window->height;
    add_number(printer, delta_of(node));
    for (int i = 0; i < sf_walked_taps(node); i++)
        add_number(printer, tap_of(node, i));
    bool mends = walk->values[sf_find_walked(walk, node->input)].follows_stencil &&
                 window->border != SFUMO_BORDER_CONSTANT;
    sf_append(printer->text, " STENCIL(%s, %s, %s, %d, %d, %d, %d, %d, %d, %d)",
              node->kind == SF_DENSE ? "dense" : "separable", row.text,
              row_of(walk, node->input, walked->lead - window->anchor_y).text, walked->lead,
              walked->channels, window->anchor_x, window->anchor_y, window->border, mends, first);
    if (node->kind == SF_INTEGER_SEPARABLE)
        sf_append(printer->text, " SHIFT(%s, %d, 0x1p-%df)", row.text, walked->channels,
                  node->integer_taps.shift);
    if (node->kind == SF_BOX)
        sf_append(printer->text, " MEAN(%s, %d, %d, %d, %d)", row.text, walked->channels,
                  node->input->tensor.type, area, add_number(printer, 1 / (float)area));
    if (node->kind == SF_SEPARABLE && node->separable.sharpen != 0)
        sf_append(printer->text, " SHARPEN(%s, %d, %s, %d)", row.text, walked->channels,
                  row_of(walk, node->input, walked->lead).text,
                  add_number(printer, node->separable.sharpen));
}

static void print_map(sf_printer *printer, const sf_walk *walk, const sf_walked_value *walked) {
    const sf_node *node = walked->node;
    int last = (int)node->input->tensor.type;
    if (node->kind == SF_CONVERT) {
        last = add_number(printer, node->convert.scale);
        add_number(printer, node->convert.offset);
    }
    sf_append(printer->text, " %s(%s, %d, %s, %d)", node->kind == SF_CONVERT ? "CONVERT" : "GRAY",
              row_of(walk, walked->value, walked->lead).text, sf_channels(&node->input->tensor),
              row_of(walk, node->input, walked->lead).text, last);
}

static void print_expression(sf_printer *printer, const sf_walk *walk,
                             const sf_walked_value *walked) {
    const sf_node *node = walked->node;
    sf_operand_text operands[SF_MAX_PORTS + 1];
    for (int i = 0; i <= node->input_count; i++) {
        const sf_value *value = i < node->input_count ? node->inputs[i] : node->output;
        if (sf_find_walked(walk, value) >= 0)
            sf_format(operands[i].text, sizeof operands[i].text, "%s, %d",
                      row_of(walk, value, walked->lead).text, sf_channels(&value->tensor));
    }
    sf_append(printer->text, " EACH_POSITION(%d)", sf_repeats(node));
    sf_print_expression(printer, node, operands);
}

/* Constants take numbers from the end of those that the other nodes need. */
static void print_nodes(const sf_walk *walk, sf_text *text, sf_port_arguments *arguments) {
    const sf_ports *ports = &walk->ports;
    sf_printer taps = {ports, text, arguments->u.numbers, sf_first_number(ports)}, constants = taps;
    constants.next_number = walk->numbers;
    sf_append(text, "#define NODES");
    for (const sf_walked_value *each = walk->values; each < walk->values + walk->value_count;
         each++) {
        if (!each->node)
            continue;
        if (each->node->kind == SF_EXPRESSION)
            print_expression(&constants, walk, each);
        else
            (sf_is_map(each->node) ? print_map : print_stencil)(&taps, walk, each);
        const row_text row = row_of(walk, each->value, each->lead);
        const sfumo_type type = each->value->tensor.type;
        int port = sf_port_of(ports->outputs, ports->output_count, each->value);
        if (port >= 0)
            sf_append(text, " STORE(%s, %d, %d, %d, %d)", row.text, ports->input_count + port, type,
                      each->channels, each->lead);
        if (each->is_read)
            sf_append(text, " ROUND(%s, %d, %d)", row.text, each->channels, type);
    }
    sf_append(text, "\n");
}

static void print_values(const sf_walk *walk, sf_text *text) {
    sf_append(text, "#define VALUES(EACH)");
    for (int i = 0; i < walk->value_count; i++)
        sf_append(text, " EACH(v%d, %d, %d)", i, walk->values[i].channels, walk->values[i].kept);
    sf_append(text, "\n#define LOADS(EACH)");
    for (int i = 0; i < walk->value_count; i++) {
        const sf_walked_value *each = &walk->values[i];
        if (!each->node)
            sf_append(text, " EACH(v%d[%d], %d, %d, %d, %d)", i, each->kept,
                      sf_port_of(walk->ports.inputs, walk->ports.input_count, each->value),
                      each->value->tensor.type, each->channels, each->lead);
    }
    sf_append(text, "\n");
}

/* A strip reads 2 * lead rows more than it writes, which counts for less in a tall one. But there
 * must be enough strips to fill the device. */
static sfumo_status launch_walk(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    const int extra = 2 * state->lead;
    int64_t across = sf_ceil_div(sf_width(&launch->output), state->tile);
    int64_t filling = across * sf_height(&launch->output) * launch->items /
                      SF_MAX(gpu->multiprocessors * BLOCKS_AT_ONCE, 1);
    int64_t rows = SF_MIN(SF_MAX(7 * extra, PLAIN_ROWS), TALL_ROWS);
    rows = SF_MIN(rows, SF_MAX(filling, extra + 1));
    rows = sf_round_up(rows + extra, state->rows) - extra;
    return sf_launch_ports(gpu, step, launch, across, (int)rows);
}

sfumo_status sf_prepare_walk(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {"quads.h", "long_division.h", "expression.h", "walk.cl",
                                          NULL};
    SF_TRY(sf_check_expressions(step));
    sf_walk walk;
    sf_plan_walk(gpu, step->nodes, step->count, &walk);
    const int threads = sf_block_threads(gpu, gpu->ptx ? WARP : 64),
              halo = (int)sf_ceil_div(walk.halo, SF_WALK_PIXELS);
    step->takes_batches = true;
    state->launch = launch_walk;
    state->tile = SF_WALK_PIXELS * (threads - 2 * halo);
    state->rows = walk.step;
    state->lead = walk.lead;
    for (int i = 0; i < walk.ports.input_count; i++)
        state->tables |= (unsigned)(sf_find_walked(&walk, walk.ports.inputs[i]) < 0) << i;

    sf_recipe recipe = {sources, .threads = threads, .argument_bytes = sizeof(sf_port_arguments),
                        .has_ports = true};
    const sfumo_tensor *input = &step->nodes->input->tensor;
    sf_format(recipe.name, sizeof recipe.name, "walk_%sc%d_%dx%d", sf_types[input->type].name,
              sf_channels(input), 2 * walk.halo + 1, 2 * walk.lead + 1);
    if (walk.held >= MANY_HELD && walk.held <= MOST_HELD_IN_128)
        sf_define(&recipe, "MIN_BLOCKS", 16); /* 128 registers, where it would take a few more */
    sf_define(&recipe, "HALO", halo);
    sf_define(&recipe, "STEP", walk.step);
    sf_define(&recipe, "LEAD", walk.lead);
    sf_define(&recipe, "WARM_UP", walk.warm_up);
    sf_define(&recipe, "BORDER", (int)walk.border);
    print_values(&walk, &recipe.definitions);
    print_nodes(&walk, &recipe.definitions, &state->port_arguments);
    return sf_build(gpu, &recipe, &state->kernels[0]);
}
