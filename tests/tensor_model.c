/* An ONNX model with each layer of ir/tensor_layers.h. */
#include "base/text.h"
#include "onnx.pb-c.h"
#include "support.h"

typedef struct row {
    char *type, *inputs[3], *output, *attribute;
    size_t count;
    int64_t integers[4];
} row;

const char *tensor_model(void) {
    static row rows[] = {
        {"Softsign", {"x"}, "a"},
        {"Transpose", {"a"}, "b", "perm", 4, {0, 1, 3, 2}},
        {"Softmax", {"b"}, "c", "axis", 1, {3}},
        {"MatMul", {"a", "c"}, "d"},
        {"Concat", {"d", "a"}, "e", "axis", 1, {3}},
        {"Constant", {0}, "f", "value_ints", 2, {1, 2}},
        {"Cast", {"f"}, "g", "to", 1, {1}},
        {"InstanceNormalization", {"e", "g", "g"}, "h"},
        {"Transpose", {"a"}, "i", "perm", 4, {0, 2, 3, 1}},
        {"GridSample", {"h", "i"}, "y"},
    };
    enum { COUNT = SF_COUNT(rows) };
    Sfonnx__Attribute attributes[COUNT], *listed_attributes[COUNT];
    Sfonnx__Node nodes[COUNT], *listed_nodes[COUNT];
    for (int i = 0; i < COUNT; i++) {
        row *from = &rows[i];
        Sfonnx__Node *node = listed_nodes[i] = &nodes[i];
        sfonnx__attribute__init(listed_attributes[i] = &attributes[i]);
        attributes[i].name = from->attribute;
        attributes[i].n_integers = from->count, attributes[i].integers = from->integers;
        sfonnx__node__init(node);
        node->type = from->type, node->inputs = from->inputs;
        while (node->n_inputs < 3 && from->inputs[node->n_inputs])
            node->n_inputs++;
        node->n_outputs = 1, node->outputs = &from->output;
        node->n_attributes = from->count > 0, node->attributes = &listed_attributes[i];
    }
    Sfonnx__Port input = SFONNX__PORT__INIT, output = SFONNX__PORT__INIT;
    Sfonnx__Graph graph = SFONNX__GRAPH__INIT;
    input.name = "x", output.name = "y";
    graph.n_nodes = COUNT, graph.nodes = listed_nodes;
    graph.n_inputs = 1, graph.inputs = &(Sfonnx__Port *){&input};
    graph.n_outputs = 1, graph.outputs = &(Sfonnx__Port *){&output};

    static char path[PATH_MAX];
    sf_format(path, sizeof path, "%s/tensors.onnx", scratch_folder());
    save_onnx(path, &graph);
    return path;
}
