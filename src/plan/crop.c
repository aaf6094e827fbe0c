/* Copying a program with each value cut to the area that a region needs. */
#include <string.h>

#include "plan/region.h"

typedef struct cropper {
    sf_demands demands;
    sf_program *program;
} cropper;

static bool is_same(sf_spans a, sf_spans b) {
    return !memcmp(&a, &b, sizeof a);
}

static sfumo_tensor cut_to(sfumo_tensor shape, int rows, sf_spans area) {
    for (int side = 0; side < 2 && rows + side < shape.rank; side++)
        shape.shape[rows + side] = area.along[side].count;
    return shape;
}

/* Like the other functions that give a value, it gives NULL without memory. */
static sf_value *new_copy(const cropper *cropper, sf_value *value, sf_spans area) {
    sfumo_tensor shape = cut_to(value->tensor, 0, area);
    sf_value *copy = sf_new_value(cropper->program, &shape);
    if (copy)
        copy->is_batched = sf_root(value)->is_batched;
    return copy;
}

/* The counterpart of `area` of `value`, in what `held` has of its root. */
static sf_value *view_of(const cropper *cropper, const sf_demand *held, const sf_value *value,
                         int rows, sf_spans area) {
    if (!held->copy || (!value->parent && is_same(area, held->area) && !rows))
        return held->copy;
    sfumo_tensor shape = cut_to(value->tensor, rows, area);
    sf_value *view = sf_new_value(cropper->program, &shape);
    if (!view)
        return NULL;
    view->parent = held->copy;
    view->slice = sf_slice_of_root(value);
    for (int side = 0; side < 2; side++) {
        view->slice.start[side] -= held->area.along[side].first;
        if (rows + side < shape.rank)
            view->slice.start[view->slice.axis[rows + side]] +=
                view->slice.step[rows + side] * area.along[side].first;
    }
    return view;
}

static sfumo_status emit_copy(const cropper *cropper, sf_value *from, sf_value *to) {
    return from ? sf_emit_to(cropper->program, (sf_node){SF_COPY, .input = from, .input_count = 1},
                             to)
                : SF_OUT_OF_MEMORY();
}

/* The layers keep their whole maps, as tiles compute only the boxes that the store needs. */
static void crop_network(sf_network *network, sf_spans from, sf_spans to) {
    sf_layer *store = &network->layers[network->count - 1];
    for (int side = 0; side < 2; side++) {
        int axis = SF_Y + side;
        if (network->blending.cells[axis]) {
            network->blending.cells[axis] = to.along[side].count / store->size[axis];
            continue;
        }
        store->in->box.from[axis] += to.along[side].first;
        store->in->box.size[axis] = store->size[axis] = to.along[side].count;
        for (sf_layer *layer = network->layers; layer < store; layer++)
            layer->load.pad[axis] += layer->loads * layer->load.enlarge * from.along[side].first;
    }
}

/* The largest area, around the one that it must read, that all of a node's inputs hold. */
static sf_spans common_area(const cropper *cropper, const sf_node *node, sf_spans read) {
    sf_spans common = {{{0, SF_MAX_LENGTH}, {0, SF_MAX_LENGTH}}};
    for (int i = 0; i < node->input_count; i++) {
        if (sf_reads_all(node, i))
            continue;
        if (node->inputs[i]->parent || sf_row_axis(node))
            return read;
        sf_spans held = sf_demand_on(&cropper->demands, node->inputs[i])->area;
        for (int side = 0; side < 2; side++) {
            sf_span *a = &common.along[side], b = held.along[side];
            int first = SF_MAX(a->first, b.first);
            *a = (sf_span){first, SF_MIN(a->first + a->count, b.first + b.count) - first};
        }
    }
    return common.along->count == SF_MAX_LENGTH ? read : common;
}

/* Emits `node`, which computes `computed` of `output`, of which `needed` must be kept. */
static sfumo_status emit(const cropper *cropper, sf_node node, sf_value *output, sf_spans computed,
                         sf_spans needed) {
    sf_demand *held = sf_demand_on(&cropper->demands, output);
    if (!output->parent && output->writers == 1 && !sf_row_axis(&node))
        held->area = needed = computed;
    if (!held->copy)
        held->copy = new_copy(cropper, sf_root(output), held->area);
    sf_value *target = view_of(cropper, held, output, sf_row_axis(&node), needed);
    if (is_same(computed, needed))
        return sf_emit_to(cropper->program, node, target);
    sf_demand wider = {.area = computed, .copy = new_copy(cropper, output, computed)};
    SF_TRY(sf_emit_to(cropper->program, node, wider.copy));
    return emit_copy(cropper, view_of(cropper, &wider, &(sf_value){output->tensor}, 0, needed),
                     target);
}

static sfumo_status copy_node(const cropper *cropper, const sf_node *original, int index) {
    sf_node node = *original;
    const sf_kind_info *kind = sf_kind_of(original);
    sf_heap *heap = cropper->program->heap;
    int rows = sf_row_axis(original);
    sf_spans from = common_area(cropper, original, cropper->demands.reads[index]),
             to = cropper->demands.writes[index];
    for (int i = 0; i < node.input_count; i++) {
        sf_value *input = original->inputs[i];
        node.inputs[i] =
            view_of(cropper, sf_demand_on(&cropper->demands, input), input, rows,
                    sf_reads_all(original, i) ? sf_all_of(&input->tensor, rows) : from);
        if (!node.inputs[i])
            return SF_OUT_OF_MEMORY();
    }
    if (kind->reach == SF_BY_LAYERS) {
        size_t size = (size_t)node.network.count * sizeof(sf_layer);
        if (!(node.network.layers = sf_heap_copy(heap, node.network.layers, size)))
            return SF_OUT_OF_MEMORY();
        crop_network(&node.network, from, to);
    } else if (kind->crop) {
        SF_TRY(kind->crop(&node, from, to, heap));
    }
    bool keeps_size = kind->reach == SF_POINTWISE || (kind->reach == SF_LOCAL && !kind->crop);
    return emit(cropper, node, original->output, keeps_size ? from : to, to);
}

/* An output that has a margin is copied without it. */
static sfumo_status add_output(const cropper *cropper, sf_result *result, sf_spans area) {
    sf_value *whole = result->value;
    const sf_demand *held = sf_demand_on(&cropper->demands, whole);
    result->value = held->copy;
    if (!is_same(held->area, area))
        SF_TRY(emit_copy(cropper, view_of(cropper, held, whole, 0, area),
                         result->value = new_copy(cropper, whole, area)));
    result->value->is_output = true;
    return SFUMO_OK;
}

sfumo_status sf_crop_program(const sf_program *whole, sfumo_rect *region, bool keeps_margins,
                             sf_program *cropped, sfumo_rect *needs) {
    cropper cropper = {.program = cropped};
    sf_heap *heap = cropped->heap;
    SF_TRY(sf_find_demands(whole, *region, heap, &cropper.demands));
    *cropped = *whole;
    cropped->heap = heap;
    cropped->nodes = NULL;
    cropped->node_count = 0;
    cropped->label = "region";
    for (int i = 0; i < whole->input_count; i++) {
        sf_demand *held = &cropper.demands.values[i];
        needs[i] = sf_rect_of(held->area);
        if (!(cropped->inputs[i] = held->copy = new_copy(&cropper, whole->inputs[i], held->area)))
            return SF_OUT_OF_MEMORY();
    }
    for (int i = 0; i < whole->node_count; i++)
        SF_TRY(copy_node(&cropper, &whole->nodes[i], i));
    if (keeps_margins)
        *region = sf_rect_of(sf_demand_on(&cropper.demands, whole->output)->area);
    for (int i = 0; i < whole->output_count; i++)
        SF_TRY(add_output(&cropper, &cropped->outputs[i],
                          sf_follows_region(whole, i)
                              ? sf_spans_of(*region)
                              : sf_all_of(&whole->outputs[i].value->tensor, 0)));
    cropped->output = cropped->outputs->value;
    sf_settle_program(cropped);
    return SFUMO_OK;
}
