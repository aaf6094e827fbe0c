/* See ir/top.h. */
#include "ir/top.h"

#include <math.h>

#include "reference/reference.h"

typedef struct candidate {
    int index; /* -1 for none */
    float score;
} candidate;

static bool comes_before(candidate a, candidate b) {
    bool ties = a.score == b.score || (isnan(a.score) && isnan(b.score));
    return ties ? a.index < b.index : a.score > b.score || isnan(a.score);
}

void sf_define_top(const sf_node *node, const sf_launch *launch) {
    (void)node;
    const sfumo_tensor *scores = &launch->input, tables = sf_top_tables(launch->output);
    for (int row = 0; row < sf_height(scores); row++) {
        candidate latest = {-1, NAN};
        for (int rank = 0; rank < sf_width(&tables); rank++) {
            if (!sf_goes_on(launch, row, sf_height(scores)))
                return;
            candidate best = {-1};
            for (int i = 0; i < sf_width(scores); i++) {
                candidate each = {i, sf_read(scores, i, row, 0)};
                if (comes_before(latest, each) && (best.index < 0 || comes_before(each, best)))
                    best = each;
            }
            sf_write(&tables, rank, row, 0, best.index);
            sf_write(&tables, rank, row, 1, best.score);
            latest = best;
        }
    }
}
