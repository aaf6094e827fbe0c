#include "ir/doubles.h"
#include "reference/reference.h"

typedef union word {
    uint32_t bits;
    float real;
} word;

static double load(const sf_instruction *instruction, const sfumo_tensor *tensor, int x, int y,
                   int channel) {
    int index = instruction->immediate == SF_EACH_CHANNEL ? channel : instruction->immediate;
    return sf_load(tensor->type, instruction->opcode == SF_OP_SAMPLE
                                     ? sf_sample_at(tensor, x, y, index)
                                     : sf_origin(tensor) + sf_element_offset(tensor, index));
}

static void run(const sf_expression *expression, const sfumo_tensor *const *inputs, int x, int y,
                int channel, uint64_t *values) {
    for (int i = 0; i < expression->count; i++) {
        const sf_instruction *each = &expression->code[i];
        uint64_t a = values[each->a], b = values[each->b], c = values[each->c];
        if (each->opcode == SF_OP_SAMPLE || each->opcode == SF_OP_ELEMENT) {
            double sample = load(each, inputs[each->input], x, y, channel);
            values[i] = expression->in_doubles ? sf_bits_of_double(sample)
                                               : (word){.real = (float)sample}.bits;
        } else if (!expression->in_doubles) {
            values[i] = sf_evaluate(each, (uint32_t)a, (uint32_t)b, (uint32_t)c);
        } else {
            values[i] = each->opcode == SF_OP_CONSTANT
                            ? sf_double_constant(each).bits
                            : sf_evaluate_doubles(each->opcode, each->immediate, a, b, c);
        }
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
    uint64_t values[SF_MAX_INSTRUCTIONS] = {0};
    for (int y = 0; sf_goes_on(launch, y, sf_height(output)); y++) {
        for (int x = 0; x < sf_width(output); x++) {
            for (int c = 0; c < sf_channels(output); c++) {
                bool repeats = expression->result_count == 1;
                if (repeats || !c)
                    run(expression, inputs, x, y, c, values);
                uint64_t bits = values[expression->results[repeats ? 0 : c]];
                sf_write(output, x, y, c,
                         expression->in_doubles ? (sf_double_word){bits}.real
                                                : (word){(uint32_t)bits}.real);
            }
        }
    }
}
