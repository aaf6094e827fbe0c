#include <string.h>

#include "reference/reference.h"

static float load(const sf_instruction *instruction, const sfumo_tensor *tensor, int x, int y,
                  int channel) {
    int64_t index = instruction->immediate == SF_EACH_CHANNEL ? channel : instruction->immediate;
    if (instruction->opcode == SF_OP_SAMPLE)
        return sf_read(tensor, x, y, (int)index);
    return (float)sf_load(tensor->type, sf_origin(tensor) + sf_element_offset(tensor, index));
}

static void run(const sf_expression *expression, const sfumo_tensor *const *inputs, int x, int y,
                int channel, uint32_t *values) {
    for (int i = 0; i < expression->count; i++) {
        const sf_instruction *each = &expression->code[i];
        if (each->opcode == SF_OP_SAMPLE || each->opcode == SF_OP_ELEMENT)
            memcpy(&values[i], &(float){load(each, inputs[each->input], x, y, channel)},
                   sizeof(float));
        else
            values[i] = sf_evaluate(each, values[each->a], values[each->b], values[each->c]);
    }
}

/* A launch has each value once, however often the node names it. */
static void find_inputs(const sf_node *node, const sf_launch *launch, const sfumo_tensor **inputs) {
    for (int i = 0, ports = 0; i < node->input_count; i++) {
        int first = 0;
        while (node->inputs[first] != node->inputs[i])
            first++;
        inputs[i] = first < i ? inputs[first] : &launch->inputs[ports++];
    }
}

void sf_define_expression(const sf_node *node, const sf_launch *launch) {
    const sf_expression *expression = &node->expression;
    const sfumo_tensor *output = &launch->output, *inputs[SF_MAX_PORTS];
    find_inputs(node, launch, inputs);
    uint32_t values[SF_MAX_INSTRUCTIONS] = {0};
    for (int y = 0; sf_goes_on(launch, y, sf_height(output)); y++) {
        for (int x = 0; x < sf_width(output); x++) {
            for (int c = 0; c < sf_channels(output); c++) {
                bool repeats = expression->result_count == 1;
                if (repeats || !c)
                    run(expression, inputs, x, y, c, values);
                float result;
                memcpy(&result, &values[expression->results[repeats ? 0 : c]], sizeof result);
                sf_write(output, x, y, c, result);
            }
        }
    }
}
