/* Which nodes make a walk, and the rows of each value that it holds. */
#include "gpu/walk.h"

enum {
    MOST_KEPT = 112,         /* floats in a thread, from one step to the next */
    MOST_LOADED = 32,        /* and in the loads of a step of several rows */
    MOST_INSTRUCTIONS = 512, /* of the expressions for a pixel, in all the rows of a step */
    EXACT_BOX_AREA = 256,    /* floats hold the sum of so many 16-bit samples */
    STENCIL_NUMBERS = 3,     /* besides the taps */
};

static bool fits_registers(const sfumo_tensor *picture) {
    return sf_channels(picture) <= SF_WALK_CHANNELS;
}

static int reach_of(const sf_node *node) {
    return SF_MAX(node->window.anchor_x, node->window.anchor_y);
}

static bool can_walk(const sf_node *node) {
    const sf_window *window = &node->window;
    if (window->width != 2 * window->anchor_x + 1 || window->height != 2 * window->anchor_y + 1)
        return false;
    switch (node->kind) {
    case SF_EXPRESSION:
    case SF_CONVERT:
    case SF_GRAY:
    case SF_SEPARABLE: return true;
    case SF_INTEGER_SEPARABLE: return sf_is_byte_gaussian(node);
    case SF_BOX: return window->width * window->height <= EXACT_BOX_AREA;
    case SF_DENSE: return reach_of(node) <= SF_WALK_NEAR;
    default: return false;
    }
}

static bool reads_as(const sf_node *node, int input, sf_opcode load) {
    if (node->kind != SF_EXPRESSION)
        return load == SF_OP_SAMPLE;
    for (int i = 0; i < node->expression.count; i++)
        if (node->expression.code[i].opcode == load && node->expression.code[i].input == input)
            return true;
    return false;
}

int sf_find_walked(const sf_walk *walk, const sf_value *value) {
    int index = walk->value_count;
    while (index-- && walk->values[index].value != value)
        ;
    return index;
}

static sf_walked_value *find_or_add(sf_walk *walk, const sf_value *value) {
    int index = sf_find_walked(walk, value);
    if (index < 0)
        walk->values[index = walk->value_count++] =
            (sf_walked_value){value, .channels = sf_channels(&value->tensor)};
    return &walk->values[index];
}

/* A stencil finds its border in the loads, or mends what another stencil has left. */
static bool settle_border(sf_walk *walk, const sf_node *node, const sf_walked_value *input) {
    const sfumo_tensor *picture = &node->input->tensor;
    sfumo_border border = node->window.border;
    if (border == SFUMO_BORDER_CONSTANT || !reach_of(node))
        return true;
    if (input->follows_stencil)
        return border != SFUMO_BORDER_WRAP && reach_of(node) <= SF_WALK_NEAR &&
               reach_of(node) < SF_MIN(sf_width(picture), sf_height(picture));
    if (walk->border == SFUMO_BORDER_CONSTANT)
        walk->border = border;
    return walk->border == border;
}

static bool add_node(sf_walk *walk, const sf_node *node) {
    const sf_ports *ports = &walk->ports;
    bool follows_stencil = sf_is_walked_stencil(node);
    for (int i = 0; i < node->input_count; i++) {
        if (reads_as(node, i, SF_OP_ELEMENT) &&
            sf_port_of(ports->inputs, ports->input_count, node->inputs[i]) < 0)
            return false;
        if (!reads_as(node, i, SF_OP_SAMPLE))
            continue;
        sf_walked_value *input = find_or_add(walk, node->inputs[i]);
        if (!fits_registers(&input->value->tensor) || !settle_border(walk, node, input))
            return false;
        input->is_read = true;
        follows_stencil |= input->follows_stencil;
    }
    sf_walked_value *output = find_or_add(walk, node->output);
    output->node = node;
    output->follows_stencil = follows_stencil;
    return fits_registers(&node->output->tensor);
}

/* A value is computed as late as its readers allow. They all come after it. */
static void schedule(sf_walk *walk, int index) {
    sf_walked_value *walked = &walk->values[index];
    int oldest = SF_WALK_REACH * SF_WALK_NODES;
    for (const sf_walked_value *reader = walked + 1; reader < walk->values + walk->value_count;
         reader++) {
        const sf_node *node = reader->node;
        if (!node || sf_port_of(node->inputs, node->input_count, walked->value) < 0)
            continue;
        walked->lead = SF_MAX(walked->lead, reader->lead + node->window.anchor_y);
        walked->halo = SF_MAX(walked->halo, reader->halo + node->window.anchor_x);
        oldest = SF_MIN(oldest, reader->lead - node->window.anchor_y);
    }
    walked->kept = SF_MAX(walked->lead - oldest, 0);
    walk->lead = SF_MAX(walk->lead, walked->lead);
    walk->halo = SF_MAX(walk->halo, walked->halo);
    if (walked->node)
        walk->warm_up = SF_MAX(walk->warm_up, 2 * walked->lead);
}

/* Chooses the step. Returns whether a thread has room for the values, and the kernel for the code
 * and the numbers. */
static bool fit(const sf_gpu *gpu, sf_walk *walk) {
    int kept = 0, loaded = 0, instructions = 0, numbers = sf_first_number(&walk->ports);
    for (const sf_walked_value *each = walk->values; each < walk->values + walk->value_count;
         each++) {
        const sf_node *node = each->node;
        kept += each->kept * each->channels * SF_WALK_PIXELS;
        if (!node)
            loaded += each->channels * SF_WALK_PIXELS;
        else if (node->kind == SF_EXPRESSION)
            instructions += node->expression.count * sf_repeats(node);
        else
            numbers += STENCIL_NUMBERS + sf_walked_taps(node);
    }
    walk->numbers = numbers;
    walk->step = gpu->ptx ? 4 : 1; /* barriers make unrolled code slow to compile */
    while (walk->step > 1 &&
           (walk->step * loaded > MOST_LOADED || walk->step * instructions > MOST_INSTRUCTIONS))
        walk->step /= 2;
    walk->held = kept + walk->step * loaded;
    return kept <= MOST_KEPT / (gpu->has_few_registers ? 2 : 1) && numbers <= SF_PORT_NUMBERS &&
           instructions <= MOST_INSTRUCTIONS && SF_MAX(walk->halo, walk->lead) <= SF_WALK_REACH;
}

static bool are_alike(sf_value *a, sf_value *b) {
    return sf_width(&a->tensor) == sf_width(&b->tensor) &&
           sf_height(&a->tensor) == sf_height(&b->tensor) &&
           sf_root(a)->is_batched == sf_root(b)->is_batched;
}

bool sf_plan_walk(const sf_gpu *gpu, const sf_node *nodes, int count, sf_walk *walk) {
    *walk = (sf_walk){.border = SFUMO_BORDER_CONSTANT};
    if (!sf_find_step_ports(nodes, count, &walk->ports) ||
        walk->ports.input_count + walk->ports.output_count > SF_KERNEL_PORTS)
        return false;
    for (const sf_node *node = nodes; node < nodes + count; node++)
        if (!can_walk(node) || !are_alike(node->output, nodes->output) || !add_node(walk, node))
            return false;
    for (int i = walk->value_count; i--;)
        schedule(walk, i);
    return fit(gpu, walk);
}

/* Whether the last node is an expression, follows one, or shares its input. Plain chains of filters
 * have faster kernels. */
static bool gains(const sf_node *nodes, int count) {
    const sf_node *last = &nodes[count - 1];
    bool computes = false, shares = false;
    for (const sf_node *node = nodes; node < last; node++) {
        computes |= node->kind == SF_EXPRESSION;
        shares |= node->input == last->input && sf_is_walked_stencil(last);
        if (computes && node->output == last->input)
            return true;
    }
    return shares || last->kind == SF_EXPRESSION;
}

int sf_walkable(const sf_gpu *gpu, const sf_node *nodes, int count) {
    int most = 0;
    while (most < SF_MIN(count, SF_WALK_NODES) && can_walk(&nodes[most]))
        most++;
    sf_walk walk;
    while (most && !(gains(nodes, most) && sf_plan_walk(gpu, nodes, most, &walk)))
        most--;
    return most;
}
