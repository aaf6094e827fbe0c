#include "ir/rank.h"

#include <stdlib.h>

static int longer_first(const void *left, const void *right) {
    const sf_run *a = left, *b = right;
    return a->length != b->length ? b->length - a->length
           : a->row != b->row     ? a->row - b->row
                                  : a->first - b->first;
}

/* Appends the passes that leave `to` of a halo of `from` pixels. */
static sf_rank_pass *widen(sf_rank_pass *pass, int from, int to) {
    for (int covered = 1; from > to; pass++) {
        int reach = SF_MIN(from - to, (SF_MOST_LINE_TAPS - 1) * covered);
        from -= reach;
        *pass = (sf_rank_pass){(int)sf_ceil_div(reach, covered) + 1, covered, reach, 0, from};
        covered += reach;
    }
    return pass;
}

const sf_rank *sf_new_extreme(sf_heap *heap, sf_order order, sf_run *runs, int count) {
    qsort(runs, (size_t)count, sizeof *runs, longer_first);
    sf_rank *rank = sf_heap_new(heap, 1, sizeof *rank);
    int most = runs->length + count / SF_MOST_RUNS_IN_PASS;
    sf_rank_pass *passes = sf_heap_new(heap, (size_t)most, sizeof *passes);
    if (!rank || !passes)
        return NULL;
    sf_rank_pass *last = passes;
    last->halo = runs->length - 1;
    for (const sf_run *run = runs; run < runs + count; run++) {
        last = widen(last + 1, last->halo, run->length - 1) - 1;
        if (last->runs == SF_MOST_RUNS_IN_PASS)
            *++last = (sf_rank_pass){.taps = 1, .halo = run->length - 1};
        last->runs++;
    }
    *rank = (sf_rank){order, runs, passes, count, (int)(widen(last + 1, last->halo, 0) - passes)};
    return rank;
}

double sf_rank_cost(const sf_node *node) {
    const sf_rank *rank = node->rank;
    int comparisons =
        rank->order == SF_MEDIAN ? 4 * node->window.width * node->window.height : rank->run_count;
    for (int i = 0; i < rank->pass_count; i++)
        comparisons += rank->passes[i].taps;
    return (double)sf_elements(&node->output->tensor) * comparisons;
}
