/* Which kernel a filter on floats gets, and which of them take over a difference. */
#include <string.h>

#include "cpu/chain.h"
#include "cpu/sums.h"

enum { L1_WAYS = 8 }; /* rows that lie whole pages apart share a set of that cache */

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

static int64_t row_bytes(const sf_link *link) {
    return (int64_t)sf_width(&link->node->input->tensor) * link->channels * 4;
}

/* NULL for a separable filter that takes two passes. */
static sf_sum_kernel *find_kernel(const sf_link *link, const sf_sum_kernels *kernels,
                                  bool subtracts) {
    const sf_node *node = link->node;
    const int side = node->window.width == node->window.height ? node->window.width : 0;
    if (node->kind == SF_DENSE)
        return subtracts || node->window.height < SF_BAND - 1 ? kernels->dense
               : side == 3                                    ? kernels->dense_3x3
                                                              : kernels->tall_dense;
    if (node->separable.sharpen || side % 2 == 0 || side == 1)
        return NULL;
    if (link->channels == 1 && side <= SF_WIDEST_SLIDING && !subtracts)
        return kernels->slide;
    /* It comes back to each cache line, and rows that lie whole pages apart evict each other. */
    const bool fits = link->channels <= SF_KERNEL_CHANNELS && side <= SF_WIDEST_WEAVE &&
                      row_bytes(link) % (SF_PAGE / 2);
    return fits && has_mirrored_taps(&node->separable, side) ? kernels->weave : NULL;
}

static void choose_kernel(sf_link *link, const sf_sum_kernels *kernels, bool subtracts) {
    link->one_pass = find_kernel(link, kernels, subtracts);
    const bool is_square =
        link->one_pass && link->one_pass != kernels->dense && link->one_pass != kernels->tall_dense;
    link->tile = is_square ? SF_CACHE_LINE / (int)sizeof(float) : kernels->tile;
}

/* The input from which an expression subtracts its other, if it does no more; or -1. */
static int find_minuend(const sf_node *node) {
    const sf_expression *expression = &node->expression;
    if (node->kind != SF_EXPRESSION || expression->count != 3 || expression->result_count != 1 ||
        *expression->results != 2 || expression->code[2].opcode != SF_OP_SUBTRACT ||
        node->output->tensor.type != SFUMO_F32)
        return -1;
    for (const sf_instruction *load = expression->code; load < expression->code + 2; load++)
        if (load->opcode != SF_OP_SAMPLE || node->inputs[load->input]->tensor.type != SFUMO_F32 ||
            !sf_same_shape(&node->inputs[load->input]->tensor, &node->output->tensor) ||
            (load->immediate != SF_EACH_CHANNEL && sf_channels(&node->output->tensor) > 1))
            return -1;
    return expression->code[expression->code[2].a].input;
}

/* Whether the rows under a window would push each other out of the cache, if read in place. */
static bool rows_collide(const sf_link *link) {
    const int64_t bytes = row_bytes(link), height = link->node->window.height;
    return height * SF_MIN(bytes & -bytes, SF_PAGE) > (int64_t)L1_WAYS * SF_PAGE;
}

void sf_plan_sums(sf_chain *chain, const sf_kernels *kernels) {
    for (sf_link *link = chain->links; link < chain->links + chain->count; link++) {
        if (sf_sums_floats(link)) {
            choose_kernel(link, kernels->sums, false);
            link->reads_in_blocks =
                link->node->input->tensor.type == SFUMO_F32 && !rows_collide(link);
        }
        const int minuend = find_minuend(link->node);
        if (minuend < 0 || link->source_count != 2 || link->sources[1].link < 0)
            continue;
        sf_link *filter = &chain->links[link->sources[1].link];
        if (!sf_sums_floats(filter) || filter->kept_slots ||
            (filter->node->kind == SF_SEPARABLE && filter->node->separable.sharpen))
            continue;
        link->hands_over = true;
        choose_kernel(filter, kernels->sums, true);
        filter->other_first = link->sources->input == minuend;
    }
}
