/* The walk back from a rectangle of the result to the area that is needed of each value. */
#include "plan/region.h"

#include <inttypes.h>

sf_spans sf_all_of(const sfumo_tensor *tensor, int rows) {
    sf_spans all;
    for (int side = 0; side < 2; side++)
        all.along[side] =
            (sf_span){0, rows + side < tensor->rank ? (int)tensor->shape[rows + side] : 1};
    return all;
}

static bool has_same_area(const sf_value *a, const sf_value *b) {
    return a->tensor.rank >= 2 && b->tensor.rank >= 2 && a->tensor.shape[0] == b->tensor.shape[0] &&
           a->tensor.shape[1] == b->tensor.shape[1];
}

static bool is_empty(sf_spans area) {
    return !area.along[0].count || !area.along[1].count;
}

static int end_of(sf_span span) {
    return span.first + span.count;
}

static void include(sf_spans *area, sf_spans more) {
    if (is_empty(*area))
        *area = more;
    for (int side = 0; side < 2 && !is_empty(more); side++) {
        sf_span *span = &area->along[side];
        int first = SF_MIN(span->first, more.along[side].first);
        *span = (sf_span){first, SF_MAX(end_of(*span), end_of(more.along[side])) - first};
    }
}

sf_demand *sf_demand_on(const sf_demands *demands, sf_value *value) {
    sf_demand *found = demands->values;
    value = sf_root(value);
    while (found->value && found->value != value)
        found++;
    found->value = value;
    return found;
}

/* ---- Views ---- */

sf_slice sf_slice_of_root(const sf_value *value) {
    sf_slice whole = {0};
    if (!value->parent) {
        for (int axis = 0; axis < value->tensor.rank; axis++) {
            whole.axis[axis] = axis;
            whole.step[axis] = 1;
        }
        return whole;
    }
    const sf_slice above = sf_slice_of_root(value->parent), *own = &value->slice;
    whole = above;
    for (int axis = 0; axis < value->parent->tensor.rank; axis++)
        whole.start[above.axis[axis]] += own->start[axis] * above.step[axis];
    for (int axis = 0; axis < value->tensor.rank; axis++) {
        whole.axis[axis] = above.axis[own->axis[axis]];
        whole.step[axis] = own->step[axis] * above.step[own->axis[axis]];
    }
    return whole;
}

/* The area of its root that lies under `area` of a value. */
static sf_spans under_view(const sf_value *value, int rows, sf_spans area) {
    sf_slice slice = sf_slice_of_root(value);
    sf_spans under = {{{(int)slice.start[0], 1}, {(int)slice.start[1], 1}}};
    for (int axis = 0; axis < value->tensor.rank; axis++) {
        if (slice.axis[axis] > 1 || !slice.step[axis])
            continue;
        sf_span seen = axis == rows || axis == rows + 1
                           ? area.along[axis - rows]
                           : (sf_span){0, (int)value->tensor.shape[axis]};
        int step = (int)slice.step[axis];
        sf_span *span = &under.along[slice.axis[axis]];
        span->first += step * (step < 0 ? end_of(seen) - 1 : seen.first);
        span->count = (seen.count - 1) * (step < 0 ? -step : step) + 1;
    }
    return under;
}

/* What a node must write of its output. Only an axis that is one of the root's can be cut. */
static sf_spans to_write(const sf_demands *demands, const sf_node *node) {
    const sf_value *value = node->output, *root = sf_root(node->output);
    int rows = sf_row_axis(node);
    sf_slice slice = sf_slice_of_root(value);
    sf_spans area = sf_all_of(&value->tensor, rows);
    for (int side = 0; side < 2 && sf_kind_of(node)->reach != SF_WHOLE; side++) {
        int axis = rows + side, above = slice.axis[axis];
        if (axis < value->tensor.rank && above < 2 && slice.step[axis] == 1 &&
            value->tensor.shape[axis] == root->tensor.shape[above])
            area.along[side] = sf_demand_on(demands, node->output)->area.along[above];
    }
    return area;
}

/* ---- Nodes ---- */

static sf_spans under_load(const sf_load_spec *load, sf_spans input, sf_spans area) {
    for (int side = 0; side < 2; side++) {
        int length = input.along[side].count;
        int first = sf_loaded_index(load, SF_Y + side, area.along[side].first, length),
            last = sf_loaded_index(load, SF_Y + side, end_of(area.along[side]) - 1, length);
        area.along[side] = (sf_span){first, last - first + 1};
    }
    return area;
}

/* A network runs whole cells. Widens `part` of its output to those, and gives their input. */
static sf_spans under_cells(const sf_node *node, sf_spans *part) {
    sf_spans input;
    for (int side = 0; side < 2; side++) {
        int axis = SF_Y + side, cells = sf_cells_along(&node->network, axis);
        int in = (int)node->input->tensor.shape[axis] / cells,
            out = (int)node->output->tensor.shape[axis] / cells;
        int first = part->along[side].first / out,
            count = (int)sf_ceil_div(end_of(part->along[side]), out) - first;
        part->along[side] = (sf_span){first * out, count * out};
        input.along[side] = (sf_span){first * in, count * in};
    }
    return input;
}

static sfumo_status under_network(const sf_node *node, sf_spans part, sf_heap *heap,
                                  sf_spans *input) {
    const sf_network *network = &node->network;
    sf_spans *areas = sf_heap_new(heap, (size_t)network->count, sizeof *areas);
    if (!areas)
        return SF_OUT_OF_MEMORY();
    areas[network->count - 1] = part;
    for (int i = network->count - 1; i >= 0; i--) {
        const sf_layer *layer = &network->layers[i];
        if (is_empty(areas[i]))
            continue;
        if (layer->loads)
            include(input,
                    under_load(&layer->load, sf_all_of(&node->input->tensor, SF_Y), areas[i]));
        sf_bounds box = sf_whole(layer->size);
        for (int side = 0; side < 2; side++) {
            box.from[SF_Y + side] = areas[i].along[side].first;
            box.size[SF_Y + side] = areas[i].along[side].count;
        }
        for (int k = layer->loads; k < layer->operand_count; k++) {
            const int *corner = layer->in[k].box.from;
            sf_bounds needed = sf_needed(layer, k, &box);
            include(&areas[layer->in[k].layer],
                    (sf_spans){{{corner[SF_Y] + needed.from[SF_Y], needed.size[SF_Y]},
                                {corner[SF_X] + needed.from[SF_X], needed.size[SF_X]}}});
        }
    }
    if (is_empty(*input)) /* the result is a constant */
        *input = (sf_spans){{{0, 1}, {0, 1}}};
    return SFUMO_OK;
}

bool sf_reads_all(const sf_node *node, int input) {
    const sf_kind_info *kind = sf_kind_of(node);
    return kind->reach == SF_WHOLE || (kind->reads_all && kind->reads_all(node, input));
}

static sfumo_status visit(const sf_demands *demands, const sf_node *node, int index,
                          sf_heap *heap) {
    const sf_kind_info *kind = sf_kind_of(node);
    int rows = sf_row_axis(node);
    sf_spans part = to_write(demands, node), *read = &demands->reads[index];
    bool has_cells = kind->reach == SF_BY_LAYERS && node->network.blending.cells[SF_Y];
    if (has_cells)
        *read = under_cells(node, &part);
    demands->writes[index] = part;
    include(&sf_demand_on(demands, node->output)->area, under_view(node->output, rows, part));
    if (kind->reach == SF_BY_LAYERS)
        SF_TRY(has_cells ? SFUMO_OK : under_network(node, part, heap, read));
    else
        for (int side = 0; side < 2; side++)
            read->along[side] =
                kind->needs ? kind->needs(node, side, part.along[side]) : part.along[side];
    for (int i = 0; i < node->input_count; i++) {
        sf_value *input = node->inputs[i];
        sf_spans area = sf_reads_all(node, i) ? sf_all_of(&input->tensor, rows) : *read;
        include(&sf_demand_on(demands, input)->area, under_view(input, rows, area));
    }
    return SFUMO_OK;
}

/* ---- Programs ---- */

static bool is_table(const sf_value *value) {
    return value->tensor.rank < 2 || sf_kind_of(value->last_writer)->counts_rows;
}

bool sf_follows_region(const sf_program *program, int output) {
    const sf_value *value = program->outputs[output].value;
    return !is_table(value) && has_same_area(value, program->output);
}

static bool can_count(sf_value *value) {
    const sfumo_tensor *root = &sf_root(value)->tensor;
    return sf_elements(&value->tensor) && (root->rank < 1 || root->shape[0] <= SF_MAX_LENGTH) &&
           (root->rank < 2 || root->shape[1] <= SF_MAX_LENGTH);
}

static sfumo_status check_region(const sf_program *program, sfumo_rect rect) {
    const sfumo_tensor *result = &program->output->tensor;
    if (is_table(program->output))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the result is a table, which has no regions");
    if (rect.x < 0 || rect.y < 0 || rect.width < 1 || rect.height < 1 ||
        rect.width > result->shape[1] - rect.x || rect.height > result->shape[0] - rect.y)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "the region of width %" PRId64 " and height %" PRId64 " at x %" PRId64
                       ", y %" PRId64 " is not a part of the result, which is %s",
                       rect.width, rect.height, rect.x, rect.y, sf_describe(result).text);
    for (const sf_node *node = program->nodes; node < program->nodes + program->node_count; node++)
        for (int i = -1; i < node->input_count; i++)
            if (!can_count(i < 0 ? node->output : node->inputs[i]))
                return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s: an empty or very long array has no regions",
                               node->label);
    return SFUMO_OK;
}

static bool meet(sf_spans a, sf_spans b) {
    bool meets = true;
    for (int side = 0; side < 2; side++)
        meets &= a.along[side].first < end_of(b.along[side]) &&
                 b.along[side].first < end_of(a.along[side]);
    return meets || is_empty(a) || is_empty(b);
}

/* Inputs of one size share their area, so that the nodes which join them need no views to fuse. */
static void align_inputs(const sf_program *program, sf_demand *inputs) {
    for (int i = 0; i < program->input_count; i++)
        for (int k = 0; k < program->input_count; k++)
            if (has_same_area(inputs[i].value, inputs[k].value) &&
                meet(inputs[i].area, inputs[k].area))
                include(&inputs[i].area, inputs[k].area);
    for (int i = 0; i < program->input_count; i++)
        if (is_empty(inputs[i].area))
            inputs[i].area = sf_all_of(&inputs[i].value->tensor, 0);
}

sfumo_status sf_find_demands(const sf_program *whole, sfumo_rect region, sf_heap *heap,
                             sf_demands *demands) {
    SF_TRY(check_region(whole, region));
    size_t nodes = (size_t)whole->node_count;
    *demands = (sf_demands){sf_heap_new(heap, nodes + SF_MAX_PORTS + 1, sizeof(sf_demand)),
                            sf_heap_new(heap, nodes, sizeof(sf_spans)),
                            sf_heap_new(heap, nodes, sizeof(sf_spans))};
    if (!demands->values || !demands->reads || !demands->writes)
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i < whole->input_count; i++)
        demands->values[i].value = whole->inputs[i];
    for (int i = 0; i < whole->output_count; i++) {
        sf_value *output = whole->outputs[i].value;
        sf_demand_on(demands, output)->area =
            sf_follows_region(whole, i) ? sf_spans_of(region) : sf_all_of(&output->tensor, 0);
    }
    for (int i = whole->node_count - 1; i >= 0; i--)
        SF_TRY(visit(demands, &whole->nodes[i], i, heap));
    align_inputs(whole, demands->values);
    return SFUMO_OK;
}

sfumo_status sf_find_needs(const sf_program *whole, sfumo_rect region, sfumo_rect *needs) {
    sf_heap heap = {0};
    sf_demands demands;
    sfumo_status status = sf_find_demands(whole, region, &heap, &demands);
    for (int i = 0; !status && i < whole->input_count; i++)
        needs[i] = sf_rect_of(demands.values[i].area);
    sf_heap_free(&heap);
    return status;
}
