/* Labelling, as a fixed series of kernels: see kernels/label.h. Nothing comes back to the host
 * between them, and after the last only the lengths of tables do. */
#include "ir/label.h"

#include "gpu/gpu.h"
#include "gpu/kernels/label_arguments.h"

typedef enum pass {
    END,
    THIN,
    TILES,
    SEAMS,
    RANK,
    NUMBER,
    PAINT,
    MEASURE,
    FINISH,
    KEEP,
    PASSES
} pass;

static const pass series[][7] = {
    [SF_LABELS] = {TILES, SEAMS, RANK, NUMBER, PAINT},
    [SF_MEASURES] = {TILES, SEAMS, RANK, NUMBER, MEASURE, FINISH},
    [SF_EDGES] = {THIN, TILES, SEAMS, KEEP},
};

#define SOURCES(file) \
    { "label_arguments.h", "label.h", file, NULL }

static const char *const thinning[] = SOURCES("thin.cl"),
                         *const joining[] = SOURCES("label_join.cl"),
                         *const results[] = SOURCES("label_results.cl");

static const struct {
    const char *macro, *name, *const *sources;
} passes[] = {
    [THIN] = {"THIN", "thin", thinning},         [TILES] = {"TILES", "tiles", joining},
    [SEAMS] = {"SEAMS", "seams", joining},       [RANK] = {"RANK", "rank", joining},
    [NUMBER] = {"NUMBER", "number", results},    [PAINT] = {"PAINT", "paint", results},
    [MEASURE] = {"MEASURE", "measure", results}, [FINISH] = {"FINISH", "finish", results},
    [KEEP] = {"KEEP", "keep", joining},
};

enum {
    SHARED_BYTES = 4 * (SF_RUNS_A_WORD + 2), /* the most for a thread */
    THREADS_TO_FILL = 512,                   /* a multiprocessor */
    FEWEST_ROWS = 4,
    MOST_ROWS = 31,
};

static sf_label_arguments arguments_for(const sf_gpu *gpu, const sf_step *step, int threads) {
    const sf_labelling *labelling = step->nodes->labelling;
    const sfumo_tensor *picture = &step->nodes->input->tensor;
    sf_label_arguments a = {.across = (int)sf_ceil_div(sf_width(picture), 32),
                            .joins_corners = labelling->joins_corners,
                            .has_seeds = labelling->result == SF_EDGES,
                            .capacity = (int)labelling->capacity,
                            .reads_limits = labelling->reads_limits};
    a.words = a.across * sf_height(picture);
    while (1 << a.share_bits < SF_MAX(threads, sf_ceil_div(a.words, SF_MOST_SHARES)))
        a.share_bits++;
    a.shares = (int)sf_ceil_div(a.words, 1 << a.share_bits);
    a.arrays = sf_round_up(step->items * (int64_t)sizeof(int64_t), SF_BASE_ALIGNMENT);
    a.item_bytes =
        sf_round_up(4 * (((int64_t)3 + SF_RUNS_A_WORD) * a.words + SF_MOST_SHARES + a.shares),
                    SF_BASE_ALIGNMENT);
    int64_t to_fill = (int64_t)SF_MAX(gpu->multiprocessors, 1) * THREADS_TO_FILL;
    a.rows = (int)sf_clamp(sf_ceil_div(4 * step->items * a.words, to_fill), FEWEST_ROWS, MOST_ROWS);
    if (a.has_seeds && !a.reads_limits) {
        sf_edge_limits limits = sf_find_edge_limits(step->nodes, NULL);
        a.low = limits.low;
        a.high = limits.high;
    }
    return a;
}

static int64_t blocks_for(pass pass, const sf_label_arguments *a, int threads) {
    int64_t height = a->in.height, across = a->across, tile_rows = threads / SF_TILE_WORDS;
    switch (pass) {
    case THIN: return sf_ceil_div(4 * across * sf_ceil_div(height, a->rows), threads);
    case TILES: return sf_ceil_div(across, SF_TILE_WORDS) * sf_ceil_div(height, tile_rows);
    case SEAMS:
        return sf_ceil_div(
            (height - 1) / tile_rows * across + (across - 1) / SF_TILE_WORDS * height, threads);
    case RANK:
    case NUMBER: return a->shares;
    case PAINT: return sf_ceil_div(a->words, threads / 8 * (int64_t)SF_LABEL_REPEAT);
    case MEASURE: return sf_ceil_div(across * sf_ceil_div(height, SF_LABEL_REPEAT), threads);
    case FINISH: return sf_ceil_div(a->shares, 4);
    default: return sf_ceil_div(a->words, threads);
    }
}

static sfumo_status launch_label(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    const sf_node *node = step->nodes;
    sf_label_arguments a = arguments_for(gpu, step, state->tile);
    const int last = node->input_count - 1, other = SF_MIN(last, 1);
    void *in = sf_view_of(gpu, &launch->input, launch->input_steps[0], &a.in),
         *dy = sf_view_of(gpu, &launch->inputs[other], launch->input_steps[other], &a.other),
         *limits = sf_view_of(gpu, &launch->inputs[last], launch->input_steps[last], &a.limits),
         *out = sf_view_of(gpu, &launch->output, launch->output_steps[0], &a.out),
         *scratch = sf_base_of(gpu, &launch->scratch, &a.counts);
    a.arrays += a.counts;
    a.is_aligned = sf_is_packed_from(&launch->input, 1) &&
                   (a.in.offset | a.in.row | a.in.item | a.in.width * a.in.pixel) % 4 == 0;
    for (int i = 0; series[node->labelling->result][i]; i++) {
        pass pass = series[node->labelling->result][i];
        a.blocks = (int)blocks_for(pass, &a, state->kernels[i]->threads);
        void *buffers[] = {in, pass == THIN ? dy : out, limits, scratch};
        sf_grid grid = {a.blocks, launch->items, sf_step_flops(step) * (double)launch->items};
        SF_TRY(
            sf_launch_grid(gpu, state->kernels[i], grid, buffers, &a.first_block, launch->seconds));
    }
    if (node->labelling->result != SF_MEASURES)
        return SFUMO_OK;
    return sf_gpu_fetch(gpu, launch->scratch.data, launch->scratch.offset, launch->rows,
                        (size_t)launch->items * sizeof *launch->rows);
}

static void define_thinning(sf_recipe *recipe, const sf_node *node) {
    const sfumo_tensor *input = &node->input->tensor;
    sf_define(recipe, "TYPE", input->type);
    sf_define(recipe, "PIXEL", sf_channels(input));
    sf_define(recipe, "CHANNELS", node->labelling->channels);
    sf_define(recipe, "SQUARES", node->labelling->squares);
    sf_define(recipe, "TANGENT", SF_TANGENT);
    sf_define(recipe, "TANGENT_BITS", SF_TANGENT_BITS);
}

sfumo_status sf_prepare_label(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    const sf_node *node = step->nodes;
    int threads = sf_block_threads(gpu, 256);
    while (threads > SF_MIN_THREADS && threads * SHARED_BYTES > gpu->max_shared_bytes)
        threads /= 2;
    sf_label_arguments a = arguments_for(gpu, step, state->tile = threads);
    step->scratch = a.arrays + step->items * a.item_bytes;
    step->takes_batches = true;
    sf_format(step->name, sizeof step->name, "%s", sf_kind_of(node)->name);
    state->launch = launch_label;
    for (int i = 0; series[node->labelling->result][i]; i++) {
        pass pass = series[node->labelling->result][i];
        sf_recipe recipe = {passes[pass].sources,
                            .threads = pass == THIN ? SF_MIN(threads, 128) : threads,
                            .argument_bytes = sizeof a};
        sf_format(recipe.name, sizeof recipe.name, "%s_label", passes[pass].name);
        sf_append(&recipe.definitions, "#define ARGUMENTS sf_label_arguments\n");
        for (int n = END + 1; n < PASSES; n++)
            sf_define(&recipe, passes[n].macro, n);
        sf_define(&recipe, "PASS", pass);
        if (pass == THIN)
            define_thinning(&recipe, node);
        SF_TRY(sf_build(gpu, &recipe, &state->kernels[i]));
    }
    return SFUMO_OK;
}
