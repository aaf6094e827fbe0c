/* Printing an expression as source, and the kernel for one that cannot be part of a walk. */
#include "gpu/expression.h"

#include <math.h>
#include <stdlib.h>

#include "ir/bounds.h"

enum { UNBOUNDED = 64 };     /* see find_spans() */
enum { MOST_UNROLLED = 64 }; /* instructions of an expression that takes several rows at once */

sfumo_tensor sf_as_picture(const sfumo_tensor *tensor) {
    sfumo_tensor picture = *tensor;
    picture.rank = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        picture.shape[picture.rank] = tensor->shape[axis];
        picture.strides[picture.rank] = tensor->strides[axis];
        picture.rank += tensor->rank <= 3 || tensor->shape[axis] > 1;
    }
    for (; picture.rank < 3; picture.rank++) {
        picture.shape[picture.rank] = 1;
        picture.strides[picture.rank] = sf_size_of(picture.type);
    }
    return picture;
}

static void print_load(sf_printer *printer, const sf_node *node, const sf_instruction *load,
                       const sf_operand_text *operands) {
    char index[16] = "each_channel";
    if (load->immediate != SF_EACH_CHANNEL)
        sf_format(index, sizeof index, "%d", load->immediate);
    if (load->opcode == SF_OP_SAMPLE) {
        sf_append(printer->text, "SAMPLE(%s, %s)", operands[load->input].text, index);
        return;
    }
    const sf_value *input = node->inputs[load->input];
    sfumo_tensor picture = sf_as_picture(&input->tensor);
    sf_append(printer->text, "read_element(PORT(%d), %d, %d, %d, %s)",
              sf_port_of(printer->ports->inputs, printer->ports->input_count, input), picture.type,
              sf_width(&picture), sf_channels(&picture), index);
}

static void print_constant(sf_printer *printer, uint32_t bits) {
    if (printer->next_number == SF_PORT_NUMBERS) {
        sf_append(printer->text, "%#xu", bits);
        return;
    }
    printer->numbers[printer->next_number] = bits;
    sf_append(printer->text, "NUMBER(%d)", printer->next_number++);
}

static void print_operation(sf_text *text, const sf_instruction *operation) {
#define NAMED(name) [SF_##name] = #name
    static const char *const names[] = {
        NAMED(OP_ADD),         NAMED(OP_SUBTRACT), NAMED(OP_MULTIPLY), NAMED(OP_DIVIDE),
        NAMED(OP_FMA),         NAMED(OP_SQRT),     NAMED(OP_FLOOR),    NAMED(OP_ROUND),
        NAMED(OP_MIN),         NAMED(OP_MAX),      NAMED(OP_LESS),     NAMED(OP_LESS_EQUAL),
        NAMED(OP_EQUAL),       NAMED(OP_SELECT),   NAMED(OP_AND),      NAMED(OP_OR),
        NAMED(OP_XOR),         NAMED(OP_ADD_INT),  NAMED(OP_TO_INT),   NAMED(OP_SHIFT_LEFT),
        NAMED(OP_SHIFT_RIGHT), NAMED(OP_TO_FLOAT)};
    int count = sf_operand_count(operation->opcode);
    sf_append(text, "%s(t%d", names[operation->opcode], operation->a);
    if (count > 1)
        sf_append(text, ", t%d", operation->b);
    if (count > 2)
        sf_append(text, ", t%d", operation->c);
    if (operation->opcode == SF_OP_SHIFT_LEFT || operation->opcode == SF_OP_SHIFT_RIGHT)
        sf_append(text, ", %d", operation->immediate);
    sf_append(text, ")");
}

/* For each instruction, a number of bits n such that its value is a multiple of 2^-n, and at most
 * 2^n; or UNBOUNDED. */
static void find_spans(const sf_node *node, uint8_t *spans) {
    for (int i = 0; i < node->expression.count; i++) {
        const sf_instruction *each = &node->expression.code[i];
        int span = UNBOUNDED;
        if (each->opcode == SF_OP_CONSTANT)
            span = abs((each->immediate >> 23 & 0xff) - 127) + 24;
        else if (each->opcode == SF_OP_SAMPLE &&
                 node->inputs[each->input]->tensor.type <= SFUMO_S16)
            span = 16;
        else if (each->opcode == SF_OP_ADD || each->opcode == SF_OP_SUBTRACT)
            span = SF_MAX(spans[each->a], spans[each->b]) + 1;
        else if (each->opcode == SF_OP_MULTIPLY)
            span = spans[each->a] + spans[each->b];
        spans[i] = (uint8_t)SF_MIN(span, UNBOUNDED);
    }
}

/* Returns whether the instruction is a division that divide_by_whole() can do. */
static bool print_quick_division(sf_printer *printer, const sf_instruction *code, int index,
                                 const uint8_t *spans) {
    const sf_instruction *each = &code[index];
    if (each->opcode != SF_OP_DIVIDE || spans[each->a] == UNBOUNDED ||
        code[each->b].opcode != SF_OP_CONSTANT)
        return false;
    union {
        uint32_t bits;
        float real;
    } divisor = {(uint32_t)code[each->b].immediate};
    if (!(divisor.real >= 1 && divisor.real <= UINT16_MAX) || divisor.real != floorf(divisor.real))
        return false;
    divisor.real = 1 / divisor.real;
    sf_append(printer->text, "divide_by_whole(t%d, t%d, ", each->a, each->b);
    print_constant(printer, divisor.bits);
    sf_append(printer->text, ")");
    return true;
}

/* Returns whether the bounds of an instruction's operands allow a shorter way to its result. */
static bool print_bounded(sf_text *text, const sf_instruction *each,
                          const sf_value_bounds *bounds) {
    const sf_value_bounds a = bounds[each->a], b = bounds[each->b];
    const bool zeros_agree =
        sf_is_never_zero(a) || sf_is_never_zero(b) || !(a.may_be_minus_zero || b.may_be_minus_zero);
    if ((each->opcode == SF_OP_MIN || each->opcode == SF_OP_MAX) && a.is_finite && b.is_finite &&
        zeros_agree)
        sf_append(text, "PLAIN(%s, t%d, t%d)", each->opcode == SF_OP_MIN ? "fmin" : "fmax", each->a,
                  each->b);
    else if (each->opcode == SF_OP_DIVIDE && a.is_whole && b.is_whole &&
             sf_lies_within(a, -0x1p60f, 0x1p60f) && sf_lies_within(b, 1, UINT16_MAX))
        sf_append(text, "divide_by_whole(t%d, t%d, rough_reciprocal(t%d))", each->a, each->b,
                  each->b);
    else if (each->opcode == SF_OP_SQRT && sf_lies_within(a, 0x1p-60f, 0x1p60f))
        sf_append(text, "root_of_moderate(t%d)", each->a);
    else
        return false;
    return true;
}

void sf_print_expression(sf_printer *printer, const sf_node *node,
                         const sf_operand_text *operands) {
    const sf_expression *expression = &node->expression;
    const char *output = operands[node->input_count].text;
    uint8_t spans[SF_MAX_INSTRUCTIONS] = {0};
    find_spans(node, spans);
    sf_value_bounds bounds[SF_MAX_INSTRUCTIONS];
    sf_find_bounds(node, bounds);
    sf_append(printer->text, " {");
    for (int i = 0; i < expression->count; i++) {
        const sf_instruction *each = &expression->code[i];
        sf_append(printer->text, " const uint t%d = ", i);
        if (each->opcode == SF_OP_CONSTANT)
            print_constant(printer, (uint32_t)each->immediate);
        else if (!sf_operand_count(each->opcode))
            print_load(printer, node, each, operands);
        else if (!print_quick_division(printer, expression->code, i, spans) &&
                 !print_bounded(printer->text, each, bounds))
            print_operation(printer->text, each);
        sf_append(printer->text, ";");
    }
    for (int i = 0; i < expression->result_count; i++)
        sf_append(printer->text, " RESULT(%s, each_channel + %d, t%d);", output, i,
                  expression->results[i]);
    sf_append(printer->text, " }");
}

sfumo_status sf_check_expressions(const sf_step *step) {
    for (const sf_node *node = step->nodes; node < step->nodes + step->count; node++) {
        for (int i = 0; node->kind == SF_EXPRESSION && i < node->expression.count; i++) {
            const sf_instruction *each = &node->expression.code[i];
            if (each->opcode == SF_OP_ELEMENT &&
                sf_as_picture(&node->inputs[each->input]->tensor).rank > 3)
                return SF_FAIL(SFUMO_DEVICE_ERROR,
                               "%s reads a table of more than 3 axes: reshape it, or use the cpu",
                               node->label);
        }
    }
    return SFUMO_OK;
}

/* The widest access that moves four pixels. */
static int quad_alignment(const sfumo_tensor *picture) {
    int64_t bytes = 4 * sf_channels(picture) * (int64_t)sf_size_of(picture->type);
    return (int)SF_MIN(bytes & -bytes, 16);
}

void *sf_describe_port(const sf_gpu *gpu, const sfumo_tensor *tensor, int64_t step, sf_port *port) {
    sfumo_tensor picture = sf_as_picture(tensor);
    *port = (sf_port){0, picture.strides[0], picture.strides[1], picture.strides[2], step};
    void *base = sf_base_of(gpu, tensor, &port->offset);
    port->is_aligned = sf_is_packed_from(&picture, 1) &&
                       (port->offset | port->row | step) % quad_alignment(&picture) == 0;
    return base;
}

sfumo_status sf_launch_ports(sf_gpu *gpu, const sf_step *step, const sf_launch *launch,
                             int64_t across, int rows) {
    const sf_gpu_step *state = step->state;
    const int inputs = step->ports->input_count, count = inputs + step->ports->output_count;
    sf_port_arguments arguments = state->port_arguments;
    arguments.width = sf_width(&launch->output);
    arguments.height = sf_height(&launch->output);
    arguments.rows = rows;
    arguments.strips = (int)sf_ceil_div(arguments.height, rows);
    arguments.is_aligned = true;
    sf_grid grid = {across, arguments.strips * launch->items};
    void *buffers[SF_KERNEL_PORTS] = {0};
    for (int i = 0; i < count; i++) {
        const sfumo_tensor *tensor = i < inputs ? &launch->inputs[i] : &launch->outputs[i - inputs];
        int64_t item = i < inputs ? launch->input_steps[i] : launch->output_steps[i - inputs];
        buffers[i] = sf_describe_port(gpu, tensor, item, &arguments.u.ports[i]);
        arguments.is_aligned &= arguments.u.ports[i].is_aligned || state->tables >> i & 1;
        grid.work += SF_SAMPLE_WORK * (double)sf_elements(tensor);
    }
    for (int i = count; i < SF_KERNEL_PORTS; i++)
        buffers[i] = step->constant ? step->constant->bytes.data : buffers[0];
    grid.work = (grid.work + sf_step_flops(step)) * (double)launch->items;
    return sf_launch_grid(gpu, state->kernels[0], grid, buffers, &arguments.first_block,
                          launch->seconds);
}

static sfumo_status launch_expression(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    int64_t positions = (int64_t)sf_width(&launch->output) * sf_repeats(step->nodes);
    return sf_launch_ports(gpu, step, launch, sf_ceil_div(positions, state->kernels[0]->threads),
                           state->rows);
}

sfumo_status sf_prepare_expression(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {"long_division.h", "expression.h", "expression.cl", NULL};
    const sf_node *node = step->nodes;
    const sf_ports *ports = step->ports;
    SF_TRY(sf_check_expressions(step));
    sf_operand_text operands[SF_MAX_PORTS + 1];
    for (int i = 0; i <= node->input_count; i++) {
        const sf_value *value = i < node->input_count ? node->inputs[i] : node->output;
        int port = sf_port_of(ports->inputs, ports->input_count, value);
        sf_format(operands[i].text, sizeof operands[i].text, "%d, %d",
                  i < node->input_count ? port : ports->input_count, value->tensor.type);
    }
    step->takes_batches = true;
    state->launch = launch_expression;
    state->rows = node->expression.count <= MOST_UNROLLED ? 4 : 1;

    sf_recipe recipe = {sources, .threads = sf_block_threads(gpu, 128),
                        .argument_bytes = sizeof(sf_port_arguments), .has_ports = true};
    sf_name_kernel(node, recipe.name, sizeof recipe.name);
    sf_define(&recipe, "ROWS", state->rows);
    sf_define(&recipe, "REPEATS", sf_repeats(node));
    sf_append(&recipe.definitions, "#define EXPRESSION");
    sf_print_expression(&(sf_printer){ports, &recipe.definitions, state->port_arguments.u.numbers,
                                      sf_first_number(ports)},
                        node, operands);
    sf_append(&recipe.definitions, "\n");
    return sf_build(gpu, &recipe, &state->kernels[0]);
}
