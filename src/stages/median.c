#include "stages/rank.h"

typedef struct median_options {
    int size, border;
    double border_value;
    sfumo_alpha alpha;
} median_options;

static sfumo_border border_of(const median_options *median) {
    return median->border ? (sfumo_border)(median->border - 1) : SFUMO_BORDER_REPLICATE;
}

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    median_options *median = options;
    median->size = median->size ? median->size : 3;
    if (median->size % 2 == 0)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--size must be odd, so that the window has a middle");
    return sf_check_border(border_of(median), median->border_value);
}

static sfumo_status lower(sf_program *program, const void *options) {
    static const sf_run pixel = {0, 0, 1};
    static const sf_rank_pass copy = {.runs = 1};
    static const sf_rank middle = {SF_MEDIAN};
    static const sf_rank itself = {SF_LEAST, &pixel, &copy, 1, 1};
    const median_options *median = options;
    sf_window window = sf_centred_window(program, median->size, median->size, border_of(median),
                                         median->border_value);
    sf_node node = {SF_RANK, .window = window, .rank = median->size > 1 ? &middle : &itself};
    return sf_emit_ranks(program, &node, 1);
}

static const sf_option options[] = {
    {"size", "N", "the window's side, which is odd (default: 3)", SF_OPTION_INTEGER,
     offsetof(median_options, size), .low = 1, .high = SF_MAX_MEDIAN_SIDE},
    SF_RANK_BORDER_OPTIONS(median_options, "replicate"),
    SF_ALPHA_OPTION(median_options),
    {0},
};

const sf_op sf_op_median = {
    .name = "median",
    .summary = "the median of a window, which removes specks and keeps edges",
    .options = options,
    .size = sizeof(median_options),
    .further_types = SF_TYPE_BIT(BOOL),
    .prepare = prepare,
    .lower = lower,
};
