#include "plan/reach.h"

#include <limits.h>

#include "base/float_mode.h"

/* The box of a value that the nodes after it read. */
typedef struct demand {
    const sf_value *value;
    sf_bounds box;
} demand;

typedef struct walk {
    sf_heap heap;
    demand *demands;
    uint64_t digest;
} walk;

static void note(walk *walk, int number) {
    walk->digest = sf_hash(walk->digest, &number, sizeof number);
}

static bool is_empty(const sf_bounds *box) {
    return !box->size[SF_Y];
}

static void widen(walk *walk, sf_bounds *box, const sf_bounds *more) {
    if (is_empty(box))
        *box = *more;
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        int end = SF_MAX(box->from[axis] + box->size[axis], more->from[axis] + more->size[axis]);
        note(walk, more->from[axis] - box->from[axis]);
        note(walk, more->size[axis]);
        box->from[axis] = SF_MIN(box->from[axis], more->from[axis]);
        box->size[axis] = end - box->from[axis];
    }
}

static void set_range(sf_bounds *box, int axis, int first, int last) {
    box->from[axis] = first;
    box->size[axis] = last - first + 1;
}

static int last_of(const sf_bounds *box, int axis) {
    return box->from[axis] + box->size[axis] - 1;
}

/* `origin` is the first input that any of the spans reads. */
static void note_spans(walk *walk, const sf_axis *table, const sf_bounds *box, int axis,
                       int origin) {
    for (int i = box->from[axis]; table->spans && i <= last_of(box, axis); i++) {
        sf_span span = table->spans[i];
        note(walk, span.count ? span.first - origin : -1);
        note(walk, span.count);
        if (table->weights)
            walk->digest = sf_hash(walk->digest, table->weights + (ptrdiff_t)i * table->taps,
                                   (size_t)span.count * sizeof(float));
    }
}

/* ---- Networks ---- */

static void note_layer(walk *walk, const sf_layer *layer, const sf_bounds *box,
                       const sf_bounds *needed) {
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        if (layer->kind == SF_GATHER) {
            note_spans(walk, &layer->gather.axes[axis], box, axis,
                       needed->from[sf_gathered_axis(&layer->gather, axis)]);
        } else if (layer->kind == SF_CONV || layer->kind == SF_POOL) {
            sf_layer_launch launch = {0};
            launch.in->from[axis] = needed->from[axis];
            launch.out.from[axis] = box->from[axis];
            launch.out.size[axis] = box->size[axis];
            sf_sweep sweep = sf_sweep_along(layer, &launch, axis);
            walk->digest = sf_hash(walk->digest, &sweep, sizeof sweep);
        }
    }
}

static sf_bounds under_load(walk *walk, const sf_load_spec *load, const sfumo_tensor *input,
                            const sf_bounds *box) {
    sf_bounds needed = *box;
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        int length = (int)input->shape[axis];
        set_range(&needed, axis, sf_loaded_index(load, axis, box->from[axis], length),
                  sf_loaded_index(load, axis, last_of(box, axis), length));
        note(walk, box->from[axis] - needed.from[axis] * load->enlarge - load->pad[axis]);
    }
    return needed;
}

static sfumo_status under_network(walk *walk, const sf_node *node, sf_bounds part,
                                  sf_bounds *input) {
    const sf_network *network = &node->network;
    sf_bounds *boxes = sf_heap_new(&walk->heap, (size_t)network->count, sizeof *boxes);
    if (!boxes)
        return SF_OUT_OF_MEMORY();
    part.size[SF_N] = part.size[SF_C] = 1;
    boxes[network->count - 1] = part;
    for (int i = network->count - 1; i >= 0; i--) {
        const sf_layer *layer = &network->layers[i];
        const sf_bounds *box = &boxes[i];
        if (is_empty(box))
            continue;
        bool is_picture = layer->size[SF_Y] > 1 || layer->size[SF_X] > 1;
        if (layer->kind == SF_MEAN ||
            (layer->kind == SF_REARRANGE && (layer->operand_count || is_picture)))
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "layer %s %s the whole picture", layer->name,
                           layer->kind == SF_MEAN ? "pools over" : "rearranges");
        if (layer->kind == SF_LOAD) {
            sf_bounds needed = under_load(walk, &layer->load, &node->input->tensor, box);
            widen(walk, input, &needed);
            continue;
        }
        for (int k = 0; k < layer->operand_count; k++) {
            sf_bounds needed = sf_needed(layer, k, box);
            note_layer(walk, layer, box, &needed);
            for (int axis = SF_Y; axis <= SF_X; axis++)
                needed.from[axis] += layer->in[k].box.from[axis];
            widen(walk, &boxes[layer->in[k].layer], &needed);
        }
    }
    return SFUMO_OK;
}

/* ---- Picture primitives ---- */

static void under_spans(walk *walk, const sf_axis *table, const sf_bounds *part, int axis,
                        sf_bounds *input) {
    sf_span first = table->spans[part->from[axis]], last = table->spans[last_of(part, axis)];
    set_range(input, axis, first.first, last.first + last.count - 1);
    note_spans(walk, table, part, axis, first.first);
}

/* A mirrored border can read further in than the window reaches. */
static sfumo_status under_window(walk *walk, const sf_node *node, const sf_bounds *part, int axis,
                                 sf_bounds *input) {
    const sf_window *window = &node->window;
    int taps = axis == SF_Y ? window->height : window->width,
        start = part->from[axis] - (axis == SF_Y ? window->anchor_y : window->anchor_x);
    int length = (int)node->input->tensor.shape[axis - SF_Y], first = INT_MAX, last = 0;
    if (window->border == SFUMO_BORDER_WRAP && taps > 1)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--border wrap reads the far side of the picture");
    for (int at = start; at < start + part->size[axis] + taps - 1; at++) {
        int index = sf_border_index(at, length, window->border);
        note(walk, index < 0 ? -1 : index - start);
        first = index < 0 ? first : SF_MIN(first, index);
        last = SF_MAX(last, index);
    }
    set_range(input, axis, first, last);
    return SFUMO_OK;
}

static sfumo_status under_node(walk *walk, const sf_node *node, const sf_bounds *part,
                               sf_bounds *input) {
    if (node->kind == SF_NETWORK)
        return under_network(walk, node, *part, input);
    if (node->kind != SF_RESAMPLE) {
        SF_TRY(under_window(walk, node, part, SF_Y, input));
        return under_window(walk, node, part, SF_X, input);
    }
    under_spans(walk, &node->resample.y, part, SF_Y, input);
    under_spans(walk, &node->resample.x, part, SF_X, input);
    return SFUMO_OK;
}

/* ---- Programs ---- */

/* Whether the view's rows and columns, which are its axes from `first`, are all of its root's. */
static bool keeps_pixels(const sf_value *view, int first) {
    for (int side = 0; side < 2; side++) {
        int axis = first + side;
        for (const sf_value *value = view; value->parent; value = value->parent) {
            int above = value->slice.axis[axis];
            if (axis >= value->tensor.rank || value->slice.step[axis] != 1 ||
                value->tensor.shape[axis] != value->parent->tensor.shape[above])
                return false;
            axis = above;
        }
        if (axis != side)
            return false;
    }
    return true;
}

static sf_bounds *demand_on(const walk *walk, sf_value *value) {
    demand *found = walk->demands;
    while (found->value && found->value != sf_root(value))
        found++;
    found->value = sf_root(value);
    return &found->box;
}

static sfumo_status walk_back(walk *walk, const sf_program *program, const sf_bounds *part) {
    walk->demands = sf_heap_new(&walk->heap, (size_t)program->node_count + 1, sizeof(demand));
    if (!walk->demands)
        return SF_OUT_OF_MEMORY();
    widen(walk, demand_on(walk, program->output), part);
    for (int i = program->node_count - 1; i >= 0; i--) {
        const sf_node *node = &program->nodes[i];
        int rows = node->kind == SF_NETWORK ? SF_Y : 0;
        if (!keeps_pixels(node->input, rows) || !keeps_pixels(node->output, rows))
            return SF_FAIL(SFUMO_BAD_ARGUMENT,
                           "slice moves rows or columns: slice the array itself instead");
        sf_bounds input = {0};
        sfumo_status status = under_node(walk, node, demand_on(walk, node->output), &input);
        if (status)
            return SF_BLAME(status, "%s", node->label);
        widen(walk, demand_on(walk, node->input), &input);
    }
    return SFUMO_OK;
}

sfumo_status sf_find_reach(const sf_program *program, const sf_bounds *part, sf_reach *reach) {
    SF_USE_DEFAULT_FLOAT_MODE();
    walk walk = {.digest = SF_HASH_SEED};
    sfumo_status status = walk_back(&walk, program, part);
    if (!status)
        *reach = (sf_reach){*demand_on(&walk, program->input), walk.digest};
    sf_heap_free(&walk.heap);
    return status;
}
