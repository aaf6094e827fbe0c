/* An expression as the constants of expression.comp. */
#include "gpu/expression.h"

#include <string.h>

#include "gpu/vulkan/nodes.h"

enum { MOST_STEPS = 192, STORE = 0xff };

typedef struct entry {
    int32_t immediate, width, channels; /* the last two are of a load's input */
    uint32_t word;
} entry;

const char *sf_vulkan_declines_expression(const sf_node *node) {
    if (node->kind == SF_CONVERT)
        return NULL;
    const sf_expression *expression = &node->expression;
    if (expression->count + expression->result_count > MOST_STEPS ||
        node->input_count + 1 >= SF_KERNEL_PORTS)
        return "it is too long for Vulkan's shader";
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i]->tensor.rank > 3)
            return "it reads a table of more than 3 axes";
    return NULL;
}

static uint32_t word_of(int opcode, int a, int b, int c) {
    return (uint32_t)opcode | (uint32_t)a << 8 | ((uint32_t)b & 0xff) << 16 | (uint32_t)c << 24;
}

static entry encode(const sf_step *step, const sf_instruction *each) {
    const int opcode = (int)each->opcode, index = each->immediate;
    if (opcode == SF_OP_SHIFT_LEFT || opcode == SF_OP_SHIFT_RIGHT)
        return (entry){.word = word_of(opcode, each->a, index, 0)};
    if (opcode != SF_OP_SAMPLE && opcode != SF_OP_ELEMENT)
        return (entry){index, .word = word_of(opcode, each->a, each->b, each->c)};
    const sf_value *input = step->nodes->inputs[each->input];
    const int port = sf_port_of(step->ports->inputs, step->ports->input_count, input);
    const sfumo_tensor table = sf_as_picture(&input->tensor);
    return (entry){index, sf_width(&table), sf_channels(&table),
                   word_of(opcode, 0, port, (int)input->tensor.type)};
}

static int32_t bits_of(float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Returns how many steps there are. */
static int encode_all(const sf_step *step, entry *entries) {
    const sf_node *node = step->nodes;
    const sf_instruction converting[] = {
        {SF_OP_SAMPLE, .immediate = SF_EACH_CHANNEL},
        {SF_OP_CONSTANT, .immediate = bits_of(node->convert.scale)},
        {SF_OP_CONSTANT, .immediate = bits_of(node->convert.offset)},
        {SF_OP_FMA, 0, 1, 2}};
    const int last = SF_COUNT(converting) - 1;
    const sf_expression code = node->kind == SF_CONVERT
                                   ? (sf_expression){converting, SF_COUNT(converting), &last, 1}
                                   : node->expression;
    for (int i = 0; i < code.count; i++)
        entries[i] = encode(step, &code.code[i]);
    for (int i = 0; i < code.result_count; i++)
        entries[code.count + i] =
            (entry){code.result_count > 1 ? i : SF_EACH_CHANNEL,
                    .word = word_of(STORE, code.results[i], step->ports->input_count,
                                    (int)node->output->tensor.type)};
    return code.count + code.result_count;
}

static sfumo_status launch(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    const int64_t positions = (int64_t)sf_width(&launch->output) * state->channels;
    return sf_launch_ports(gpu, step, launch, sf_ceil_div(positions, state->kernels[0]->threads),
                           1);
}

sfumo_status sf_prepare_vulkan_expression(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {"expression.comp", NULL};
    const sf_node *node = step->nodes;
    entry entries[MOST_STEPS];
    const int count = encode_all(step, entries);
    SF_TRY(sf_use_parts(gpu, step, &(sf_parts){{entries}, {(size_t)count * sizeof *entries}}));
    step->takes_batches = true;
    state->launch = launch;
    state->channels =
        node->kind == SF_CONVERT ? sf_channels(&node->output->tensor) : sf_repeats(node);

    sf_recipe recipe = {sources, .threads = sf_block_threads(gpu, 256),
                        .argument_bytes = sizeof(sf_port_arguments), .has_ports = true};
    sf_name_kernel(node, recipe.name, sizeof recipe.name);
    sf_define(&recipe, "REPEATS", state->channels);
    sf_define(&recipe, "STEPS", count);
    sf_append(&recipe.definitions, "#define CODE");
    for (int i = 0; i < count; i++)
        sf_append(&recipe.definitions, " %lld", (long long)entries[i].word);
    sf_append(&recipe.definitions, "\n");
    return sf_build(gpu, &recipe, &state->kernels[0]);
}
