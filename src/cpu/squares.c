/* Which separable filters on floats have a kernel that does both passes. */
#include <string.h>

#include "cpu/chain.h"

/* By their bits, as 0 and -0 are not the same tap. */
static bool has_mirrored_taps(const sf_separable *taps, int side) {
    bool are_same = !memcmp(taps->row, taps->column, (size_t)side * sizeof(float));
    for (int i = 0; i < side / 2; i++) {
        uint32_t bits[2];
        memcpy(bits, &taps->row[i], sizeof *bits);
        memcpy(bits + 1, &taps->row[side - 1 - i], sizeof *bits);
        are_same &= bits[0] == bits[1];
    }
    return are_same;
}

static sf_square_filter *find_filter(const sf_node *node, const sf_kernels *kernels) {
    const int side = node->window.width;
    if (node->kind != SF_SEPARABLE || node->separable.sharpen || side != node->window.height ||
        side % 2 == 0 || side == 1)
        return NULL;
    const int channels = sf_channels(&node->input->tensor);
    if (channels == 1 && side <= SF_WIDEST_SLIDING)
        return kernels->sliding_band;
    /* It comes back to each cache line, and rows that lie whole pages apart evict each other. */
    const bool rows_collide =
        (int64_t)sf_width(&node->input->tensor) * channels * 4 % (SF_PAGE / 2) == 0;
    const bool fits = channels <= SF_KERNEL_CHANNELS && side <= SF_WIDEST_WEAVE && !rows_collide;
    return fits && has_mirrored_taps(&node->separable, side) ? kernels->weave : NULL;
}

/* The input from which an expression subtracts its other, if it does no more; or -1. */
static int find_minuend(const sf_node *node) {
    const sf_expression *expression = &node->expression;
    if (node->kind != SF_EXPRESSION || expression->count != 3 || expression->result_count != 1 ||
        *expression->results != 2 || expression->code[2].opcode != SF_OP_SUBTRACT ||
        node->output->tensor.type != SFUMO_F32)
        return -1;
    for (const sf_instruction *load = expression->code; load < expression->code + 2; load++)
        if (load->opcode != SF_OP_SAMPLE ||
            !sf_same_shape(&node->inputs[load->input]->tensor, &node->output->tensor) ||
            (load->immediate != SF_EACH_CHANNEL && sf_channels(&node->output->tensor) > 1))
            return -1;
    return expression->code[expression->code[2].a].input;
}

void sf_plan_squares(sf_chain *chain, const sf_kernels *kernels) {
    for (sf_link *link = chain->links; link < chain->links + chain->count; link++) {
        link->square = link->method ? NULL : find_filter(link->node, kernels);
        const int minuend = find_minuend(link->node);
        if (minuend < 0 || link->source_count != 2 || link->sources[1].link < 0)
            continue;
        sf_link *filter = &chain->links[link->sources[1].link];
        link->hands_over = filter->takes_over =
            filter->square == kernels->weave && !filter->kept_slots;
        filter->other_first = link->sources->input == minuend;
    }
}
