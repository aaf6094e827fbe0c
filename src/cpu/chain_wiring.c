/* Which links of a chain read which, and what each must keep for its readers. */
#include "cpu/chain.h"

/* A bit for each input of which a node takes samples, or elements. */
static unsigned inputs_read(const sf_node *node, sf_opcode load) {
    if (node->kind != SF_EXPRESSION)
        return load == SF_OP_SAMPLE;
    unsigned inputs = 0;
    for (int i = 0; i < node->expression.count; i++)
        if (node->expression.code[i].opcode == load)
            inputs |= 1u << node->expression.code[i].input;
    return inputs;
}

/* The node before `reader` that yields one of its inputs, or -1. */
static int find_writer(const sf_node *nodes, int reader, int input) {
    int writer = reader - 1;
    while (writer >= 0 && nodes[writer].output != nodes[reader].inputs[input])
        writer--;
    return writer;
}

/* Who reads the result of each node. Sets of nodes have a bit for each. */
typedef struct readings {
    int last[SF_MAX_LINKS];       /* the count of nodes for an output, and 0 if it is not used */
    uint32_t above[SF_MAX_LINKS]; /* those that it depends on */
    uint32_t shared;              /* those that are read twice, or read and also an output */
} readings;

/* Fails if an expression takes elements from one of the nodes, as it needs those at the start. */
static bool find_readings(const sf_node *nodes, int count, const sf_ports *ports, readings *found) {
    *found = (readings){0};
    for (int i = 0; i < count; i++) {
        unsigned samples = inputs_read(&nodes[i], SF_OP_SAMPLE),
                 elements = inputs_read(&nodes[i], SF_OP_ELEMENT);
        if (sf_port_of(ports->outputs, ports->output_count, nodes[i].output) >= 0)
            found->last[i] = count;
        for (int k = 0; k < nodes[i].input_count; k++) {
            int writer = find_writer(nodes, i, k);
            if (writer >= 0 && elements >> k & 1)
                return false;
            if (writer < 0 || !(samples >> k & 1))
                continue;
            found->shared |= (uint32_t)(found->last[writer] > 0) << writer;
            found->last[writer] = SF_MAX(found->last[writer], i);
            found->above[i] |= found->above[writer] | 1u << writer;
        }
    }
    return true;
}

/* Whether a result that a node depends on is needed other than by way of that node. */
static bool is_bypassed(const readings *found, int index) {
    for (int i = 0; i < index && found->above[index] & found->shared; i++)
        if (found->last[i] > index)
            return true;
    return false;
}

/* Whether the rows of a node's result do not go along with those that it reads. */
static bool leaves_step(const sf_node *node) {
    return node->kind == SF_RESAMPLE || node->kind == SF_PEAKS ||
           node->window.border == SFUMO_BORDER_WRAP;
}

bool sf_can_link(const sf_node *nodes, int count) {
    sf_ports ports;
    readings found;
    if (!sf_find_step_ports(nodes, count, &ports) || !find_readings(nodes, count, &ports, &found))
        return false;
    sf_value *last = nodes[count - 1].output;
    for (int i = 0; i < count; i++) {
        sf_value *own = nodes[i].output;
        bool is_as_large = sf_height(&own->tensor) == sf_height(&last->tensor) &&
                           sf_width(&own->tensor) == sf_width(&last->tensor);
        if (!found.last[i] || (found.last[i] == count && !is_as_large) ||
            sf_root(own)->is_batched != sf_root(last)->is_batched ||
            (nodes[i].kind == SF_PEAKS && i < count - 1) ||
            (leaves_step(&nodes[i]) && is_bypassed(&found, i)))
            return false;
    }
    return true;
}

static void add_source(sf_link *link, sf_source source) {
    int at = link->source_count++;
    for (; at && link->sources[at - 1].link < source.link; at--)
        link->sources[at] = link->sources[at - 1];
    link->sources[at] = source;
}

static sfumo_status find_sources(sf_link *links, const sf_step *step, int index, sf_heap *heap) {
    const sf_node *node = &step->nodes[index];
    const sf_ports *ports = step->ports;
    sf_link *link = &links[index];
    link->node = node;
    link->output = sf_port_of(ports->outputs, ports->output_count, node->output);
    if (!(link->sources = sf_heap_new(heap, (size_t)node->input_count, sizeof *link->sources)))
        return SF_OUT_OF_MEMORY();
    unsigned samples = inputs_read(node, SF_OP_SAMPLE);
    for (int k = 0; k < node->input_count; k++) {
        int writer = find_writer(step->nodes, index, k);
        link->ports[k] = sf_port_of(ports->inputs, ports->input_count, node->inputs[k]);
        if (!(samples >> k & 1))
            continue;
        add_source(link, (sf_source){k, writer, link->ports[k]});
        if (writer >= 0)
            links[writer].readers++;
    }
    return SFUMO_OK;
}

/* A ring holds the bands that its readers may ask for while the links after them make one. Also
 * finds the leader. */
static void size_rings(sf_chain *chain, const readings *found) {
    int ahead[SF_MAX_LINKS] = {0}, behind[SF_MAX_LINKS] = {0}, furthest = 0;
    for (int i = chain->count - 1; i >= 0; i--) {
        sf_link *link = &chain->links[i];
        const sf_window *window = &link->node->window;
        if (link->readers + (link->output >= 0) > 1)
            link->kept_slots = (int)SF_MIN(ahead[i] + behind[i] + 1,
                                           sf_ceil_div(sf_height(sf_covered(link)), SF_BAND));
        int down = (int)sf_ceil_div(window->height - 1 - window->anchor_y, SF_BAND),
            up = (int)sf_ceil_div(window->anchor_y + (link->node->kind == SF_BOX), SF_BAND);
        if (link->source_count && link->sources[link->source_count - 1].link < 0 &&
            ahead[i] + down >= furthest) {
            furthest = ahead[i] + down;
            chain->leader = i;
        }
        if (found->above[i] & found->shared && !is_bypassed(found, i))
            ahead[i] = behind[i] = furthest = 0; /* the rings above go by this link alone */
        for (int k = 0, from; k < link->source_count && (from = link->sources[k].link) >= 0; k++) {
            ahead[from] = SF_MAX(ahead[from], ahead[i] + down);
            behind[from] = SF_MAX(behind[from], behind[i] + up);
        }
    }
}

/* Expressions convert as they load, so a result that only they read may stay in 16 bits. */
static bool may_stay_narrow(const sf_link *links, int count, int index) {
    for (const sf_link *link = links + index + 1; link < links + count; link++)
        if (link->node->kind != SF_EXPRESSION && link->sources->link == index)
            return false;
    return links[index].output < 0 && sf_fits_words(links[index].node);
}

static sfumo_status narrow_results(sf_chain *chain, const sf_step *step, sf_heap *heap) {
    sf_node *nodes = NULL;
    for (int i = 0; i < chain->count; i++) {
        if (!may_stay_narrow(chain->links, chain->count, i))
            continue;
        sf_value *wide = step->nodes[i].output, *narrow = sf_heap_copy(heap, wide, sizeof *wide);
        nodes =
            nodes ? nodes : sf_heap_copy(heap, step->nodes, (size_t)step->count * sizeof *nodes);
        if (!narrow || !nodes)
            return SF_OUT_OF_MEMORY();
        narrow->tensor.type = SFUMO_S16;
        nodes[i].output = narrow;
        for (int j = i; j < chain->count; j++) {
            chain->links[j].node = &nodes[j];
            for (int k = 0; k < nodes[j].input_count; k++)
                nodes[j].inputs[k] = nodes[j].inputs[k] == wide ? narrow : nodes[j].inputs[k];
        }
    }
    return SFUMO_OK;
}

sfumo_status sf_wire_links(sf_chain *chain, const sf_step *step, sf_heap *heap) {
    readings found;
    for (int i = 0; i < chain->count; i++)
        SF_TRY(find_sources(chain->links, step, i, heap));
    find_readings(step->nodes, step->count, step->ports, &found);
    size_rings(chain, &found);
    return narrow_results(chain, step, heap);
}
