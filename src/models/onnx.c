/* ONNX files, through protobuf-c. Little-endian hosts only. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "ir/program.h"
#include "models/model.h"
#include "onnx.pb-c.h"

enum { EXTERNAL = 1, DEEPEST_BRANCH = 8 };

typedef struct reading {
    sf_model *model;
    const char *path;
    const int *guard; /* of the branch that is being read, or NULL */
    int depth;
} reading;

static sfumo_status read_branch(const reading *outer, const Sfonnx__Node *node, bool is_then,
                                int *inputs);

static const char *external_field(const Sfonnx__Tensor *tensor, const char *key) {
    for (size_t i = 0; i < tensor->n_external; i++)
        if (tensor->external[i]->key && tensor->external[i]->value &&
            !strcmp(tensor->external[i]->key, key))
            return tensor->external[i]->value;
    return "";
}

/* A missing field leaves `count` as it is. */
static sfumo_status read_count(const Sfonnx__Tensor *tensor, const char *key, int64_t *count) {
    const char *at = external_field(tensor, key);
    if (*at && (!sf_scan_integer(&at, count) || *at))
        return SF_FAIL(SFUMO_BAD_DATA, "its external %s is not a whole number", key);
    return SFUMO_OK;
}

static sfumo_status read_external(const reading *reading, const Sfonnx__Tensor *tensor, size_t size,
                                  sf_bytes *bytes) {
    const char *name = external_field(tensor, "location");
    int64_t offset = 0, length = 0;
    SF_TRY(read_count(tensor, "offset", &offset));
    SF_TRY(read_count(tensor, "length", &length));
    if (length && length != (int64_t)size)
        return SF_FAIL(SFUMO_BAD_DATA, "its shape promises %zu bytes, but it holds %lld", size,
                       (long long)length);
    if (!*name || *name == '/')
        return SF_FAIL(SFUMO_BAD_DATA, "its external data needs a relative path, not '%s'", name);
    char path[PATH_MAX];
    sfumo_status status = sf_path_beside(reading->path, name, path);
    if (status || (status = sf_read_part(path, offset, size, bytes)))
        return SF_BLAME(status, "%s", name);
    return SFUMO_OK;
}

static sfumo_status read_tensor(const reading *reading, const Sfonnx__Tensor *tensor,
                                sf_array **array) {
    int type = tensor->type;
    size_t size = (size_t)sf_traits_of(type)->size, step = size,
           held = step ? tensor->raw.len / step : 0;
    if (!step)
        return SF_FAIL(SFUMO_BAD_DATA, "ONNX's data type %d is not supported: it is %s", type,
                       sf_traits_of(type)->name);
    const void *numbers = tensor->raw.data;
    if (!tensor->has_raw && type == SF_FLOAT32)
        numbers = tensor->floats, held = tensor->n_floats;
    else if (!tensor->has_raw && type == SF_FLOAT64)
        numbers = tensor->doubles, held = tensor->n_doubles;
    else if (!tensor->has_raw && type == SF_INT64)
        numbers = tensor->integers, held = tensor->n_integers;
    else if (!tensor->has_raw && (type == SF_UINT32 || type == SF_UINT64))
        numbers = tensor->unsigned_integers, held = tensor->n_unsigned_integers,
        step = sizeof(uint64_t);
    else if (!tensor->has_raw)
        numbers = tensor->small_integers, held = tensor->n_small_integers, step = sizeof(int32_t);

    double count = 1;
    for (size_t axis = 0; axis < tensor->n_shape; axis++)
        count *= (double)tensor->shape[axis];
    if (count > SF_MAX_NUMBERS)
        return SF_FAIL(SFUMO_BAD_DATA, "its shape promises more than 2^30 numbers");
    sf_bytes external = {0};
    if (tensor->location == EXTERNAL && count >= 0) {
        held = (size_t)count, step = size;
        SF_TRY(read_external(reading, tensor, held * step, &external));
        numbers = external.data;
    }
    sfumo_status status =
        count != (double)held
            ? SF_FAIL(SFUMO_BAD_DATA, "its shape promises %.0f numbers, but it holds %zu", count,
                      held)
            : sf_new_array(reading->model->heap, (int)SF_MIN(tensor->n_shape, INT_MAX),
                           tensor->shape, (sf_element)type, array);
    if (!status && !(status = sf_fill_array(*array, 0, (*array)->count, numbers, step)))
        sf_seal_array(*array);
    free(external.data);
    return status;
}

static const char *keep(sf_model *model, const char *text) {
    return sf_keep_text(model, text, text ? strlen(text) : 0);
}

/* Old files do not say an attribute's type, so what is present decides. */
static sfumo_status read_attribute(const reading *reading, const Sfonnx__Attribute *from) {
    sf_model *model = reading->model;
    const sf_array *numbers;
    if (from->tensor) {
        sf_array *array;
        SF_TRY(read_tensor(reading, from->tensor, &array));
        numbers = array;
    } else if (from->n_reals || from->has_real) {
        numbers = from->n_reals ? sf_list_reals(model, (int)from->n_reals, from->reals)
                                : SF_REALS(model, from->real);
    } else {
        numbers = from->has_integer
                      ? SF_INTEGERS(model, from->integer)
                      : sf_list_integers(model, (int)from->n_integers, from->integers);
    }
    sf_add_attribute(
        model, keep(model, from->name),
        from->has_text ? sf_keep_text(model, (const char *)from->text.data, from->text.len) : NULL,
        numbers);
    return SFUMO_OK;
}

static int wire_of(sf_model *model, const char *name) {
    return name && *name ? sf_wire_named(model, name) : SF_ABSENT;
}

static bool is_standard(const char *domain) {
    return !domain || !*domain || !strcmp(domain, "ai.onnx");
}

/* Both branches become operators of the model. The If then reads the guard of the first and its
 * outputs, and after those the same of the second. */
static sfumo_status read_if(const reading *reading, const Sfonnx__Node *node, const char *name) {
    sf_model *model = reading->model;
    const int count = (int)node->n_outputs;
    int *wires = sf_heap_new(model->heap, 3 * node->n_outputs + 2, sizeof *wires);
    if (!wires)
        return SF_OUT_OF_MEMORY();
    int *inputs = wires + count;
    for (int i = 0; i < count; i++)
        wires[i] = wire_of(model, node->outputs[i]);
    for (int k = 0; k < 2; k++) {
        int *guard = inputs + (ptrdiff_t)k * (1 + count);
        *guard = SF_APPLY(model, k ? "Not" : "Identity", name,
                          wire_of(model, node->n_inputs ? *node->inputs : NULL));
        if (model->failed)
            return SF_OUT_OF_MEMORY();
        model->operators[model->operator_count - 1].guard = reading->guard;
        sfumo_status status = read_branch(reading, node, !k, guard);
        if (status)
            return SF_BLAME(status, "%s", name);
    }
    sf_add_operator(model, "If", name, 2 * (1 + count), inputs, count, wires);
    return SFUMO_OK;
}

static sfumo_status read_node(const reading *reading, const Sfonnx__Node *node, size_t index) {
    sf_model *model = reading->model;
    char type[128], name[160];
    sf_format(type, sizeof type, "%s%s%s", is_standard(node->domain) ? "" : node->domain,
              is_standard(node->domain) ? "" : ".", node->type ? node->type : "(nameless)");
    if (node->name && *node->name)
        sf_format(name, sizeof name, "%s", node->name);
    else
        sf_format(name, sizeof name, "%s %zu", type, index + 1);
    if (!strcmp(type, "If"))
        return read_if(reading, node, keep(model, name));
    int *wires = sf_heap_new(model->heap, node->n_inputs + node->n_outputs, sizeof *wires);
    if (!wires)
        return SF_OUT_OF_MEMORY();
    for (size_t i = 0; i < node->n_inputs + node->n_outputs; i++)
        wires[i] = wire_of(model, i < node->n_inputs ? node->inputs[i]
                                                     : node->outputs[i - node->n_inputs]);
    sf_add_operator(model, keep(model, type), keep(model, name), (int)node->n_inputs, wires,
                    (int)node->n_outputs, wires + node->n_inputs);
    for (size_t i = 0; i < node->n_attributes; i++) {
        sfumo_status status = read_attribute(reading, node->attributes[i]);
        if (status)
            return SF_BLAME(status, "%s", name);
    }
    return SFUMO_OK;
}

static sfumo_status read_initializer(const reading *reading, const Sfonnx__Tensor *tensor) {
    sf_array *array;
    int wire = wire_of(reading->model, tensor->name);
    if (wire == SF_ABSENT)
        return SFUMO_OK;
    sfumo_status status = read_tensor(reading, tensor, &array);
    if (status)
        return SF_BLAME(status, "%s", tensor->name);
    reading->model->wires[wire].constant = array;
    return SFUMO_OK;
}

static sfumo_status read_port(const Sfonnx__Port *port, bool is_first, sf_model_input *input) {
    const Sfonnx__TensorType *type = port->type ? port->type->tensor : NULL;
    int element = type && type->has_type ? type->type : SF_FLOAT32;
    if (element != SF_FLOAT32 && element != SF_FLOAT16 && element != SF_FLOAT64 &&
        element != SF_UINT8 && (is_first || !sf_traits_of(element)->is_integer))
        return SF_FAIL(SFUMO_BAD_DATA, "the input '%s' is %s, and must be float, float16, double%s",
                       port->name, sf_traits_of(element)->name,
                       is_first ? " or uint8" : ", bool or an integer");
    input->type = (sf_element)element;
    if (!type || !type->shape)
        return SFUMO_OK;
    if (type->shape->n_lengths > SFUMO_MAX_RANK)
        return SF_FAIL(SFUMO_BAD_DATA, "the input '%s' has more than %d axes", port->name,
                       SFUMO_MAX_RANK);
    input->rank = (int)type->shape->n_lengths;
    for (int axis = 0; axis < input->rank; axis++)
        input->shape[axis] = SF_MAX(type->shape->lengths[axis]->fixed, 0);
    return SFUMO_OK;
}

/* Old files also list their weights as inputs. */
static sfumo_status read_input(sf_model *model, const Sfonnx__Port *port) {
    sf_model_input input = {wire_of(model, port->name), SF_ABSENT};
    if (input.wire == SF_ABSENT || model->wires[input.wire].constant)
        return SFUMO_OK;
    if (input.wire == model->input || model->wires[input.wire].is_further_input)
        return SF_FAIL(SFUMO_BAD_DATA, "the input '%s' is listed twice", port->name);
    SF_TRY(read_port(port, model->input == SF_ABSENT, &input));
    if (model->input == SF_ABSENT) {
        model->input = input.wire;
        model->input_type = input.type;
        model->input_rank = input.rank;
        memcpy(model->input_shape, input.shape, sizeof input.shape);
        return SFUMO_OK;
    }
    if (1 + model->further_input_count == SF_MAX_PORTS)
        return SF_FAIL(SFUMO_BAD_DATA, "has more than %d inputs", SF_MAX_PORTS);
    model->further_inputs =
        sf_heap_grow(model->heap, model->further_inputs, model->further_input_count, sizeof input);
    if (!model->further_inputs)
        return SF_OUT_OF_MEMORY();
    model->further_inputs[model->further_input_count++] = input;
    model->wires[input.wire].is_further_input = true;
    return SFUMO_OK;
}

static sfumo_status read_graph(const reading *reading, const Sfonnx__Graph *graph) {
    if (graph->n_sparse_initializers) {
        const Sfonnx__Tensor *values = graph->sparse_initializers[0]->values;
        return SF_FAIL(SFUMO_BAD_DATA, "%s: sparse initializers are not supported",
                       values && values->name ? values->name : "(nameless)");
    }
    for (size_t i = 0; i < graph->n_initializers; i++)
        SF_TRY(read_initializer(reading, graph->initializers[i]));
    for (size_t i = 0; i < graph->n_inputs && !reading->depth; i++)
        SF_TRY(read_input(reading->model, graph->inputs[i]));
    for (size_t i = 0; i < graph->n_nodes && !reading->model->failed; i++) {
        SF_TRY(read_node(reading, graph->nodes[i], i));
        if (!reading->model->failed)
            reading->model->operators[reading->model->operator_count - 1].guard = reading->guard;
    }
    for (size_t i = 0; i < graph->n_outputs && !reading->depth; i++)
        sf_add_output(reading->model, wire_of(reading->model, graph->outputs[i]->name));
    return SFUMO_OK;
}

static void *allocate(void *model, size_t size) {
    void *memory = malloc(size);
    ((sf_model *)model)->failed |= !memory;
    return memory;
}

static void release(void *model, void *memory) {
    (void)model;
    free(memory);
}

static uint64_t take_varint(sf_bytes *rest) {
    uint64_t value = 0;
    for (int shift = 0, more = true; more && rest->size; shift = (shift + 7) % 64, rest->size--) {
        value |= (uint64_t)(*rest->data & 0x7f) << shift;
        more = *rest->data++ & 0x80;
    }
    return value;
}

/* Moves past the next message in a field of that number, and tells whether there was one. */
static bool take_message(sf_bytes *rest, uint64_t field, sf_bytes *message) {
    enum { VARINT, FIXED64, COUNTED };
    while (rest->size) {
        uint64_t key = take_varint(rest), kind = key & 7;
        uint64_t size = kind == VARINT || kind == COUNTED ? take_varint(rest)
                        : kind == FIXED64                 ? 8
                                                          : 4;
        *message = (sf_bytes){rest->data, kind == VARINT ? 0 : SF_MIN(size, rest->size)};
        *rest = (sf_bytes){rest->data + message->size, rest->size - message->size};
        if (kind == COUNTED && key >> 3 == field)
            return true;
    }
    return false;
}

/* Unpacking has no limits, and a node of two bytes takes over a hundred. */
static sfumo_status count_operators(sf_bytes graph, int *count) {
    enum { NODE = 1 };
    for (sf_bytes node; take_message(&graph, NODE, &node);)
        if (++*count > SF_MAX_OPERATORS)
            return SF_FAIL(SFUMO_BAD_DATA, "has more than %d operators", SF_MAX_OPERATORS);
    return SFUMO_OK;
}

/* `inputs` starts with the branch's guard, and gets its outputs after that. */
static sfumo_status read_branch(const reading *outer, const Sfonnx__Node *node, bool is_then,
                                int *inputs) {
    const char *name = is_then ? "then_branch" : "else_branch";
    sf_model *model = outer->model;
    sf_bytes packed = {0};
    for (size_t i = 0; i < node->n_attributes; i++)
        if (node->attributes[i]->name && !strcmp(node->attributes[i]->name, name))
            packed = (sf_bytes){node->attributes[i]->graph.data, node->attributes[i]->graph.len};
    if (outer->depth == DEEPEST_BRANCH)
        return SF_FAIL(SFUMO_BAD_DATA, "its branches nest more than %d deep", DEEPEST_BRANCH);
    SF_TRY(count_operators(packed, &(int){model->operator_count}));
    ProtobufCAllocator allocator = {allocate, release, model};
    Sfonnx__Graph *graph =
        packed.size ? sfonnx__graph__unpack(&allocator, packed.size, packed.data) : NULL;
    sfumo_status status =
        graph && graph->n_outputs == node->n_outputs
            ? read_graph(&(reading){model, outer->path, inputs, outer->depth + 1}, graph)
            : SF_FAIL(SFUMO_BAD_DATA, "its %s is no graph with as many outputs", name);
    for (size_t i = 0; !status && i < node->n_outputs; i++)
        inputs[1 + i] = wire_of(model, graph->outputs[i]->name);
    if (graph)
        sfonnx__graph__free_unpacked(graph, &allocator);
    return status;
}

sfumo_status sf_read_onnx(const sf_bytes *file, const char *path, sf_model *model) {
    enum { GRAPH = 7 };
    int count = 0;
    for (sf_bytes rest = *file, graph; take_message(&rest, GRAPH, &graph);)
        SF_TRY(count_operators(graph, &count));
    ProtobufCAllocator allocator = {allocate, release, model};
    Sfonnx__Model *message = sfonnx__model__unpack(&allocator, file->size, file->data);
    sfumo_status status =
        message && message->graph
            ? read_graph(&(reading){model, path}, message->graph)
            : SF_FAIL(SFUMO_BAD_DATA,
                      "not a whole ONNX model, nor waifu2x's JSON or ncnn's .param");
    model->is_onnx = true;
    model->opset = 1;
    for (size_t i = 0; message && i < message->n_operator_sets; i++)
        if (is_standard(message->operator_sets[i]->domain))
            model->opset = (int)sf_clamp(message->operator_sets[i]->version, 1, INT_MAX);
    if (message)
        sfonnx__model__free_unpacked(message, &allocator);
    return status;
}
