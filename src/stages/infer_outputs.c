/* A network stores one map. Outputs whose maps differ only in their channels are joined into one,
 * so their trunk runs once. Each other size takes a network of its own, unless all are small enough
 * to lie side by side in a strip. */
#include "stages/infer_outputs.h"

#include <string.h>

#include "models/lower/views.h"

typedef struct head {
    sf_net_tensor tensor;
    int layout[SFUMO_MAX_RANK];
    int network, first_channel; /* the first head of its network, and its place there */
} head;

/* A view of the first and only item of a model's result, with its other axes in that order. */
static sf_value *item_of(sf_program *program, sf_value *result, const int *order) {
    sfumo_tensor shape = {.type = SFUMO_F32, .rank = result->tensor.rank - 1};
    sf_slice slice = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        slice.axis[axis] = order ? order[axis] : axis + 1;
        slice.step[axis] = 1;
        shape.shape[axis] = result->tensor.shape[slice.axis[axis]];
    }
    sf_value *view = sf_new_value(program, &shape);
    if (view) {
        view->parent = result;
        view->slice = slice;
    }
    return view;
}

/* A leading axis of length 1 is the model's batch. A picture lacks it, and the caller's batch takes
 * its place. `layout` says where the network has each axis. */
static sfumo_status shape_result(sf_program *program, sf_value *result, const int *layout) {
    static const int channels_to_end[] = {2, 3, 1};
    const int64_t *shape = result->tensor.shape;
    int rank = result->tensor.rank;
    program->output = result;
    if (rank < 2 || *shape != 1 || !sf_elements(&result->tensor))
        return SFUMO_OK;
    bool has_planes = rank == SF_AXES && layout[SF_X] != SF_C &&
                      (shape[SF_X] > SF_RGBA_CHANNELS || shape[SF_C] <= SF_RGBA_CHANNELS);
    bool restacks = rank == SF_AXES && program->usage.batch == SFUMO_NCHW;
    if (sf_root(result)->is_batched &&
        !(program->output = item_of(program, result, restacks ? channels_to_end : NULL)))
        return SF_OUT_OF_MEMORY();
    if (rank == 2 || rank > SF_AXES) {
        program->output->picture = result;
        return SFUMO_OK;
    }
    program->output->picture = item_of(program, result, has_planes ? channels_to_end : NULL);
    return program->output->picture ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

static sfumo_tensor shape_of(const sf_net_tensor *x) {
    sfumo_tensor shape = {.type = SFUMO_F32, .rank = x->rank};
    memcpy(shape.shape, x->shape, (size_t)x->rank * sizeof *x->shape);
    return shape;
}

static bool is_empty(const head *head) {
    sfumo_tensor shape = shape_of(&head->tensor);
    return !sf_elements(&shape);
}

static bool can_join(const head *a, const head *b) {
    const int *first = a->tensor.source.box.size, *second = b->tensor.source.box.size;
    return !is_empty(a) && !is_empty(b) && first[SF_N] == second[SF_N] &&
           first[SF_Y] == second[SF_Y] && first[SF_X] == second[SF_X];
}

/* Returns in `value` the memory that the network fills. The builder keeps all its layers. */
static sfumo_status emit_network(sf_program *program, sf_net_builder *builder, sf_node node,
                                 const head *head, sf_value **value) {
    sf_value *view;
    sfumo_tensor shape = shape_of(&head->tensor);
    *value = view = sf_new_value(program, &shape);
    node.network = builder->network;
    node.network.count = 0;
    if (!is_empty(head)) {
        SF_TRY(sf_net_store(builder, head->layout, 1, &head->tensor));
        view = sf_network_view(program, *value, head->layout);
        node.network = builder->network;
        node.network.layers = sf_heap_copy(program->heap, node.network.layers,
                                           (size_t)node.network.count * sizeof(sf_layer));
        SF_TRY(node.network.layers ? sf_prune(&node.network, program->heap) : SF_OUT_OF_MEMORY());
    }
    return sf_emit_to(program, node, view);
}

/* Joins the maps of the heads that belong to network `index`. */
static sfumo_status join(sf_net_builder *builder, head *heads, int end, int index, head *joined) {
    *joined = (head){.layout = {SF_N, SF_C, SF_Y, SF_X}};
    for (head *each = heads + index; each < heads + end; each++) {
        if (each->network != index)
            continue;
        sf_net_tensor map = sf_whole_map(each->tensor.source);
        each->first_channel = (int)joined->tensor.shape[SF_C];
        if (each->first_channel)
            SF_TRY(sf_net_concat(builder, SF_C, &joined->tensor, map));
        else
            joined->tensor = map;
    }
    return SFUMO_OK;
}

static sf_value *view_of_head(sf_program *program, sf_value *joined, const head *head) {
    sfumo_tensor shape = shape_of(&head->tensor);
    sf_value *view = sf_new_value(program, &shape);
    if (!view)
        return NULL;
    view->parent = joined;
    view->slice.start[SF_C] = head->first_channel;
    for (int axis = 0; axis < shape.rank; axis++) {
        view->slice.axis[axis] = SF_MAX(head->layout[axis], 0);
        view->slice.step[axis] = head->layout[axis] >= 0;
        for (int inner = axis + 1; inner < shape.rank; inner++)
            view->slice.step[axis] *=
                head->layout[inner] == head->layout[axis] ? shape.shape[inner] : 1;
    }
    return view;
}

static bool shares_axes(const head *head) {
    int images = 0;
    for (int axis = 0; axis < head->tensor.rank; axis++)
        images += head->layout[axis] == SF_N;
    return images > 1 && !is_empty(head);
}

static sfumo_status emit_heads(sf_program *program, sf_net_builder *builder, const sf_node *node,
                               head *heads, int count, int index, sf_value **values) {
    int members = 0;
    for (int i = index; i < count; i++)
        members += heads[i].network == index;
    if (!members || (members == 1 && !shares_axes(&heads[index])))
        return members ? emit_network(program, builder, *node, &heads[index], &values[index])
                       : SFUMO_OK;
    head joined;
    sf_value *all;
    SF_TRY(join(builder, heads, count, index, &joined));
    SF_TRY(emit_network(program, builder, *node, &joined, &all));
    for (int i = index; i < count; i++)
        if (heads[i].network == index && !(values[i] = view_of_head(program, all, &heads[i])))
            return SF_OUT_OF_MEMORY();
    return SFUMO_OK;
}

/* A strip cannot be tiled, and it takes a few passes to fill. */
static bool suit_a_strip(const sf_network *network, const head *heads, int count) {
    enum { LARGEST_MAP = 1 << 24, FLOPS_PER_PASS = 64 };
    double channels = 0, pixels = 0, flops = 0;
    bool suit = true, differ = false;
    for (const head *each = heads; each < heads + count; each++) {
        const int *size = each->tensor.source.box.size;
        suit &= !is_empty(each);
        differ |= each->network != 0;
        channels = SF_MAX(channels, size[SF_C]);
        pixels += (double)size[SF_N] * size[SF_Y] * size[SF_X];
    }
    for (const sf_layer *layer = network->layers; layer < network->layers + network->count;
         layer++) {
        suit &= sf_volume(layer->size) <= LARGEST_MAP;
        flops += sf_layer_flops(layer, layer->size);
    }
    return suit && differ && channels * pixels <= LARGEST_MAP &&
           flops > FLOPS_PER_PASS * count * channels * pixels;
}

/* Each map becomes one row, with as many channels as the deepest. */
static sfumo_status emit_strip(sf_program *program, sf_net_builder *builder, const sf_node *node,
                               const head *heads, int count, sf_value **values) {
    head strip = {{SF_AXES, {1, 0, 1, 0}}, {SF_N, SF_C, SF_Y, SF_X}};
    int64_t *shape = strip.tensor.shape, first = 0;
    for (int i = 0; i < count; i++)
        shape[SF_C] = SF_MAX(shape[SF_C], heads[i].tensor.source.box.size[SF_C]);
    for (int i = 0; i < count; i++) {
        sf_net_tensor row = sf_whole_map(heads[i].tensor.source);
        SF_TRY(sf_conform(builder, (const int[]){SF_X, SF_C, SF_X, SF_X}, &row));
        row = sf_whole_map(row.source);
        SF_TRY(sf_net_pad(builder, (int64_t[SF_AXES]){0},
                          (int64_t[SF_AXES]){[SF_C] = shape[SF_C] - row.shape[SF_C]},
                          SFUMO_BORDER_CONSTANT, 0, &row));
        SF_TRY(sf_net_concat(builder, SF_X, &strip.tensor, row));
    }
    sf_value *all;
    SF_TRY(emit_network(program, builder, *node, &strip, &all));
    for (int i = 0; i < count; i++) {
        const int *size = heads[i].tensor.source.box.size;
        if (!(values[i] = view_of_head(program, all, &heads[i])))
            return SF_OUT_OF_MEMORY();
        sf_slice *slice = &values[i]->slice;
        const int64_t steps[] = {(int64_t)size[SF_Y] * size[SF_X], 1, size[SF_X], 1};
        for (int axis = 0; axis < heads[i].tensor.rank; axis++) {
            slice->step[axis] *= steps[slice->axis[axis]];
            slice->axis[axis] = slice->axis[axis] == SF_C ? SF_C : SF_X;
        }
        slice->start[SF_X] = first;
        first += size[SF_N] * steps[SF_N];
    }
    return SFUMO_OK;
}

sfumo_status sf_emit_model_outputs(sf_program *program, sf_net_builder *builder,
                                   const sf_node *node, const sf_net_tensor *outputs, int count,
                                   sf_value **values) {
    head *heads = sf_heap_new(program->heap, (size_t)count, sizeof *heads);
    if (!heads)
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i < count; i++) {
        head *each = &heads[i];
        each->tensor = outputs[i];
        SF_TRY(is_empty(each) ? SFUMO_OK : sf_find_layout(builder, &each->tensor, each->layout));
        while (each->network < i && !can_join(&heads[each->network], each))
            each->network++;
    }
    const bool in_strip = suit_a_strip(&builder->network, heads, count);
    SF_TRY(in_strip ? emit_strip(program, builder, node, heads, count, values) : SFUMO_OK);
    for (int i = 0; i < count && !in_strip; i++)
        SF_TRY(emit_heads(program, builder, node, heads, count, i, values));
    for (int i = 0; i < count; i++) {
        SF_TRY(shape_result(program, values[i], heads[i].layout));
        values[i] = program->output;
    }
    return SFUMO_OK;
}
