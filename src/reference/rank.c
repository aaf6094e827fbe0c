#include "ir/rank.h"

#include <math.h>

#include "reference/reference.h"

static bool precedes(float a, float b) {
    return a < b || (a == b && signbit(a) && !signbit(b));
}

/* The number that sorting would leave at `place`, by Hoare's selection. */
static float select_from(float *numbers, int count, int place) {
    for (int low = 0, high = count - 1; low < high;) {
        const float pivot = numbers[place];
        int i = low, j = high;
        while (i <= j) {
            while (precedes(numbers[i], pivot))
                i++;
            while (precedes(pivot, numbers[j]))
                j--;
            if (i <= j) {
                float moved = numbers[i];
                numbers[i++] = numbers[j];
                numbers[j--] = moved;
            }
        }
        low = j < place ? i : low;
        high = place < i ? j : high;
    }
    return numbers[place];
}

static float extreme_at(const sf_node *node, const sf_launch *launch, int x, int y, int c) {
    const sf_rank *rank = node->rank;
    float best = NAN;
    for (const sf_run *run = rank->runs; run < rank->runs + rank->run_count; run++) {
        for (int i = run->first; i < run->first + run->length; i++) {
            float sample = sf_read_tap(&launch->input, &node->window, x, y, i, run->row, c);
            if (isnan(best) ||
                (rank->order == SF_LEAST ? precedes(sample, best) : precedes(best, sample)))
                best = sample;
        }
    }
    return best;
}

static float median_at(const sf_node *node, const sf_launch *launch, int x, int y, int c) {
    float *numbers = (float *)sf_origin(&launch->scratch);
    int count = 0;
    for (int j = 0; j < node->window.height; j++) {
        for (int i = 0; i < node->window.width; i++) {
            numbers[count] = sf_read_tap(&launch->input, &node->window, x, y, i, j, c);
            count += !isnan(numbers[count]);
        }
    }
    return count ? select_from(numbers, count, (count - 1) / 2) : NAN;
}

int64_t sf_rank_scratch(const sf_node *node) {
    int64_t area = (int64_t)node->window.width * node->window.height;
    return node->rank->order == SF_MEDIAN ? area * (int64_t)sizeof(float) : 0;
}

void sf_define_rank(const sf_node *node, const sf_launch *launch) {
    const sfumo_tensor *out = &launch->output;
    bool is_median = node->rank->order == SF_MEDIAN;
    for (int y = 0; sf_goes_on(launch, y, sf_height(out)); y++)
        for (int x = 0; x < sf_width(out); x++)
            for (int c = 0; c < sf_channels(out); c++)
                sf_write(out, x, y, c, (is_median ? median_at : extreme_at)(node, launch, x, y, c));
}
