/* An ONNX model with each layer of transformers. Its one head has the picture's three channels. */
#include "base/text.h"
#include "onnx.pb-c.h"
#include "support.h"

#define COUNTED(type, ...)                                   \
    sizeof((type[]){__VA_ARGS__}) / sizeof(type), (type[]) { \
        __VA_ARGS__                                          \
    }

static Sfonnx__Attribute list(char *name, size_t count, int64_t *integers) {
    Sfonnx__Attribute made = SFONNX__ATTRIBUTE__INIT;
    made.name = name, made.n_integers = count, made.integers = integers;
    return made;
}

static Sfonnx__Node node(char *domain, char *type, char **output, size_t count, char **inputs,
                         size_t attribute_count, Sfonnx__Attribute **attributes) {
    Sfonnx__Node made = SFONNX__NODE__INIT;
    made.domain = domain, made.type = type;
    made.n_inputs = count, made.inputs = inputs;
    made.n_outputs = 1, made.outputs = output;
    made.n_attributes = attribute_count, made.attributes = attributes;
    return made;
}

static Sfonnx__Tensor constant(char *name, int64_t *count, float *numbers) {
    Sfonnx__Tensor made = SFONNX__TENSOR__INIT;
    made.name = name, made.has_type = true, made.type = 1;
    made.n_shape = 1, made.shape = count;
    made.n_floats = (size_t)*count, made.floats = numbers;
    return made;
}

void save_onnx(const char *path, Sfonnx__Graph *graph) {
    Sfonnx__OperatorSet opset = SFONNX__OPERATOR_SET__INIT;
    Sfonnx__Model model = SFONNX__MODEL__INIT;
    opset.has_version = true, opset.version = 17;
    model.graph = graph;
    model.n_operator_sets = 1, model.operator_sets = &(Sfonnx__OperatorSet *){&opset};
    uint8_t bytes[1 << 13];
    assert_true(sfonnx__model__get_packed_size(&model) <= sizeof bytes);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, sfonnx__model__pack(&model, bytes), 1, file), 1);
    assert_int_equal(fclose(file), 0);
}

const char *random_transformer(void) {
    static char path[PATH_MAX];
    if (path[0])
        return path;
    float bias[35 * 35];
    uint64_t seed = 11;
    for (int i = 0; i < SF_COUNT(bias); i++)
        bias[i] = (float)(sf_random(&seed) % 1000) / 200;
    Sfonnx__Tensor constants[] = {constant("bias", &(int64_t){SF_COUNT(bias)}, bias),
                                  constant("scale", &(int64_t){3}, (float[]){0.1f, 0.3f, -0.2f}),
                                  constant("offset", &(int64_t){3}, (float[]){0.4f, 0.5f, 0.6f}),
                                  constant("temperature", &(int64_t){1}, (float[]){5})};
    Sfonnx__Attribute window = list("window", COUNTED(int64_t, 5, 7)),
                      shift = list("shift", COUNTED(int64_t, 2, 3)),
                      large = list("window", COUNTED(int64_t, 16, 17)),
                      last = list("perm", COUNTED(int64_t, 0, 2, 3, 1)),
                      first = list("perm", COUNTED(int64_t, 0, 3, 1, 2)),
                      epsilon = list("epsilon", COUNTED(int64_t, 1));
    char *wires[] = {"a", "b", "c", "d", "y"};
    Sfonnx__Node nodes[] = {
        node("sfumo", "WindowAttention", wires, COUNTED(char *, "x", "x", "x", "bias"),
             COUNTED(Sfonnx__Attribute *, &window, &shift)),
        node("", "Transpose", wires + 1, COUNTED(char *, "a"), COUNTED(Sfonnx__Attribute *, &last)),
        node("", "LayerNormalization", wires + 2, COUNTED(char *, "b", "scale", "offset"),
             COUNTED(Sfonnx__Attribute *, &epsilon)),
        node("", "Transpose", wires + 3, COUNTED(char *, "c"),
             COUNTED(Sfonnx__Attribute *, &first)),
        node("sfumo", "ChannelAttention", wires + 4, COUNTED(char *, "x", "a", "d", "temperature"),
             COUNTED(Sfonnx__Attribute *, &large))};
    Sfonnx__Node *node_list[SF_COUNT(nodes)];
    Sfonnx__Tensor *constant_list[SF_COUNT(constants)];
    Sfonnx__Port input = SFONNX__PORT__INIT, output = SFONNX__PORT__INIT;
    Sfonnx__Graph graph = SFONNX__GRAPH__INIT;
    for (; graph.n_nodes < SF_COUNT(nodes); graph.n_nodes++)
        node_list[graph.n_nodes] = &nodes[graph.n_nodes];
    for (; graph.n_initializers < SF_COUNT(constants); graph.n_initializers++)
        constant_list[graph.n_initializers] = &constants[graph.n_initializers];
    input.name = "x", output.name = "y";
    graph.nodes = node_list, graph.initializers = constant_list;
    graph.n_inputs = 1, graph.inputs = &(Sfonnx__Port *){&input};
    graph.n_outputs = 1, graph.outputs = &(Sfonnx__Port *){&output};
    sf_format(path, sizeof path, "%s/transformer.onnx", scratch_folder());
    save_onnx(path, &graph);
    return path;
}
