/* An ONNX model with each layer of ir/tensor_layers.h. */
#include "tensor_model.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "support.h"

typedef struct message {
    uint8_t bytes[2048];
    size_t size;
} message;

static void put_number(message *to, uint64_t number) {
    for (; number > 0x7f; number >>= 7)
        to->bytes[to->size++] = (uint8_t)(number | 0x80);
    to->bytes[to->size++] = (uint8_t)number;
}

static void put_integer(message *to, uint64_t field, uint64_t value) {
    put_number(to, field << 3);
    put_number(to, value);
}

static void put_bytes(message *to, uint64_t field, const void *bytes, size_t size) {
    put_number(to, field << 3 | 2);
    put_number(to, size);
    memcpy(to->bytes + to->size, bytes, size);
    to->size += size;
}

/* A wire's name is one letter, and an attribute's integers are one digit each. */
typedef struct node {
    const char *type, *inputs, *output, *attribute, *integers;
} node;

static void put_node(message *graph, const node *from) {
    enum { INPUT = 1, OUTPUT = 2, TYPE = 4, ATTRIBUTE = 5, NAME = 1, INTEGERS = 8, NODE = 1 };
    message node = {0}, attribute = {0};
    for (const char *input = from->inputs; *input; input++)
        put_bytes(&node, INPUT, input, 1);
    put_bytes(&node, OUTPUT, from->output, 1);
    put_bytes(&node, TYPE, from->type, strlen(from->type));
    if (from->attribute) {
        put_bytes(&attribute, NAME, from->attribute, strlen(from->attribute));
        for (const char *digit = from->integers; *digit; digit++)
            put_integer(&attribute, INTEGERS, (uint64_t)(*digit - '0'));
        put_bytes(&node, ATTRIBUTE, attribute.bytes, attribute.size);
    }
    put_bytes(graph, NODE, node.bytes, node.size);
}

const char *tensor_model(void) {
    enum { NAME = 1, INPUT = 11, OUTPUT = 12, GRAPH = 7, OPSETS = 8, VERSION = 2 };
    static const node nodes[] = {
        {"Softsign", "x", "a"},
        {"Transpose", "a", "b", "perm", "0132"},
        {"Softmax", "b", "c", "axis", "3"},
        {"MatMul", "ac", "d"},
        {"Concat", "da", "e", "axis", "3"},
        {"Constant", "", "f", "value_ints", "12"},
        {"Cast", "f", "g", "to", "1"},
        {"InstanceNormalization", "egg", "h"},
        {"Transpose", "a", "i", "perm", "0231"},
        {"GridSample", "hi", "y"},
    };
    message graph = {0}, input = {0}, output = {0}, opset = {0}, model = {0};
    for (int i = 0; i < SF_COUNT(nodes); i++)
        put_node(&graph, &nodes[i]);
    put_bytes(&input, NAME, "x", 1);
    put_bytes(&output, NAME, "y", 1);
    put_bytes(&graph, INPUT, input.bytes, input.size);
    put_bytes(&graph, OUTPUT, output.bytes, output.size);
    put_integer(&opset, VERSION, 20);
    put_bytes(&model, GRAPH, graph.bytes, graph.size);
    put_bytes(&model, OPSETS, opset.bytes, opset.size);

    static char path[PATH_MAX];
    sf_format(path, sizeof path, "%s/tensors.onnx", scratch_folder());
    FILE *file = fopen(path, "we");
    assert_true(file && fwrite(model.bytes, model.size, 1, file) && !fclose(file));
    return path;
}
