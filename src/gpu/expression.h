/* What the kernels that run printed expressions share: see kernels/expression.h. */
#pragma once

#include "gpu/gpu.h"

/* Such a kernel while it is printed. Each text is the body of a macro, so it is one line. */
typedef struct sf_printer {
    const sf_ports *ports;
    sf_text *text;
    uint32_t *numbers; /* of the arguments */
    int next_number;
} sf_printer;

/* The index of the first number that so many ports leave free. */
static inline int sf_first_number(const sf_ports *ports) {
    return (ports->input_count + ports->output_count) * (int)(sizeof(sf_port) / sizeof(uint32_t));
}

/* The first two arguments of SAMPLE() or RESULT(), which each kernel defines in its own way. */
typedef struct sf_operand_text {
    char text[32];
} sf_operand_text;

/* Prints the statements of a node. `operands` are for its inputs, and then its output. Constants
 * become numbers for as long as there is room, so that other values need no other kernel. */
void sf_print_expression(sf_printer *printer, const sf_node *node, const sf_operand_text *operands);

/* The channels for each of which a node's code runs. */
static inline int sf_repeats(const sf_node *node) {
    return node->expression.result_count == 1 ? sf_channels(&node->output->tensor) : 1;
}

/* Fails if one of a step's expressions reads what the kernels cannot address. */
sfumo_status sf_check_expressions(const sf_step *step);

/* Launches a step's kernel with `across` blocks for each strip of `rows` rows. */
sfumo_status sf_launch_ports(sf_gpu *gpu, const sf_step *step, const sf_launch *launch,
                             int64_t across, int rows);

/* A tensor as a picture: without axes of length 1 where it has more than three. */
sfumo_tensor sf_as_picture(const sfumo_tensor *tensor);

/* Returns the port's buffer. The tensor's items lie `step` bytes apart. */
void *sf_describe_port(const sf_gpu *gpu, const sfumo_tensor *tensor, int64_t step, sf_port *port);
