/* Reductions: many blocks tally parts of the picture, and further kernels merge and conclude. */
#include "ir/reduce.h"

#include "gpu/counts.h"

enum { TALLY, MERGE, CONCLUDE, PASSES };
enum {
    SHARED_FOR_A_RUN = 64,    /* bytes, in conclude.cl */
    FEW_BINS = 4096,          /* up to here, threads share the merging of each */
    RESIDENT_THREADS = 1024,  /* of a multiprocessor */
    LEAST_PIECES = 4,         /* for a thread, */
    MOST_PIECES = 2048,       /* and so many keep its sums within their types, */
    MOST_F32_PIECES = 64,     /* or of f32 */
    SCRATCH_BYTES = 64 << 20, /* a batch that would need more takes several rounds */
};

/* How a node's work is cut. */
typedef struct shape {
    int bands, counted;        /* the units of a tile, and the channels of each */
    int bins, shift;           /* as in count.cl, */
    int held, slices;          /* like these */
    int threads;               /* of a block that tallies */
    int pieces, parts, span;   /* as in the arguments */
    int64_t item_bytes, items; /* of the scratch, and of a round */
} shape;

/* Levels that no edge parts are counted as one. */
static int shift_for(const sf_node *node) {
    const sf_reduce *reduce = node->reduce;
    if (reduce->kind != SF_HISTOGRAM || sf_is_float(node->input->tensor.type))
        return 0;
    unsigned edges = (unsigned)sf_tally_words(node) >> 8;
    for (int i = 0; i <= reduce->bins; i++)
        edges |= (unsigned)reduce->edges[i];
    return __builtin_ctz(edges);
}

static void hold_bins(const sf_gpu *gpu, const sf_node *node, shape *cut) {
    int room = SF_MAX(gpu->max_shared_bytes, gpu->max_dynamic_bytes) / (int)sizeof(uint32_t);
    cut->shift = shift_for(node);
    cut->bins = sf_tally_words(node) >> cut->shift;
    cut->slices = (int)sf_ceil_div((int64_t)cut->counted * cut->bins, room);
    cut->held = (int)sf_ceil_div((int64_t)cut->counted * cut->bins, cut->slices);
}

/* The pieces of a block, so that all the blocks are resident at once. */
static int span_for(const sf_gpu *gpu, const sf_node *node, const shape *cut) {
    const sf_reduce *reduce = node->reduce;
    int64_t blocks = (int64_t)SF_MAX(gpu->multiprocessors, 1) * RESIDENT_THREADS / cut->threads,
            units = reduce->items * sf_count_tiles(reduce) * cut->bands;
    int64_t parts = SF_MAX(blocks / units / cut->slices, 1);
    int64_t pieces = sf_ceil_div((int64_t)cut->pieces * reduce->tile_height, parts * cut->threads);
    bool sums_f32 = reduce->kind == SF_STATS && node->input->tensor.type == SFUMO_F32;
    return (int)sf_clamp(pieces, LEAST_PIECES, sums_f32 ? MOST_F32_PIECES : MOST_PIECES) *
           cut->threads;
}

/* `threads` is 0 until the kernel has been built. */
static shape shape_of(const sf_gpu *gpu, const sf_node *node, int threads) {
    const sf_reduce *reduce = node->reduce;
    const sfumo_tensor *picture = &node->input->tensor;
    const bool sums = reduce->kind == SF_STATS;
    shape cut = {sf_channels(picture) > SF_KERNEL_CHANNELS ? reduce->channels : 1, .slices = 1};
    cut.counted = reduce->channels / cut.bands;
    if (!sums)
        hold_bins(gpu, node, &cut);
    cut.threads = threads ? threads : sf_block_threads(gpu, sums && cut.counted > 1 ? 512 : 1024);
    int pixels = SF_PIECE_BYTES / sf_size_of(picture->type);
    cut.pieces = (int)sf_ceil_div(reduce->tile_width, pixels) +
                 (reduce->across > 1 && reduce->tile_width % pixels);
    cut.span = span_for(gpu, node, &cut);
    cut.parts = (int)sf_ceil_div((int64_t)cut.pieces * reduce->tile_height, cut.span);
    cut.item_bytes = (int64_t)sf_count_tiles(reduce) * reduce->channels * cut.parts *
                     (sf_tally_bytes(node) >> cut.shift);
    cut.items = sf_clamp(SCRATCH_BYTES / cut.item_bytes, 1, reduce->items);
    return cut;
}

/* The bins that a block merges. */
static int merged_by(int threads, const shape *cut) {
    return cut->bins > FEW_BINS ? threads : SF_MIN_THREADS / 2;
}

static sf_reduce_arguments arguments_for(const sf_reduce *reduce, const shape *cut) {
    return (sf_reduce_arguments){
        .no_data = reduce->no_data,
        .channels = reduce->channels,
        .bands = cut->bands,
        .tiles = sf_count_tiles(reduce),
        .across = reduce->across,
        .tile_width = reduce->tile_width,
        .tile_height = reduce->tile_height,
        .pieces = cut->pieces,
        .parts = cut->parts,
        .span = cut->span,
        .bins = reduce->bins,
        .clip = reduce->clip,
        .bins_in_a_unit = reduce->edges ? sf_bins_in_a_unit(reduce) : 0,
    };
}

static sfumo_status launch_reduce(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_kernel *const *kernels = ((const sf_gpu_step *)step->state)->kernels;
    const sf_reduce *reduce = step->nodes->reduce;
    const shape cut = shape_of(gpu, step->nodes, kernels[TALLY]->threads);
    sf_reduce_arguments a = arguments_for(reduce, &cut);
    void *scratch = sf_base_of(gpu, &launch->scratch, &a.scratch);
    void *buffers[] = {sf_view_of(gpu, &launch->input, launch->input_steps[0], &a.in),
                       sf_view_of(gpu, &launch->output, launch->output_steps[0], &a.out),
                       step->constant ? step->constant->bytes.data : scratch, scratch};
    a.in.pitch = cut.bands > 1 ? 0 : a.in.pitch;
    for (int64_t left = launch->items, items; left; left -= items) {
        items = SF_MIN(left, cut.items);
        const int64_t tallies = items * a.tiles * a.channels;
        sf_grid grids[] = {
            {(int64_t)cut.parts * cut.slices, tallies / cut.counted,
             SF_SAMPLE_WORK * (double)(sf_elements(&launch->input) * items * cut.slices)},
            {0, tallies},
            {1, tallies}};
        if (kernels[MERGE])
            grids[MERGE].across = sf_ceil_div(reduce->bins ? reduce->bins : cut.bins,
                                              merged_by(kernels[MERGE]->threads, &cut));
        for (int pass = 0; pass < PASSES; pass++)
            SF_TRY(kernels[pass] ? sf_launch_grid(gpu, kernels[pass], grids[pass], buffers,
                                                  &a.first_block, launch->seconds)
                                 : SFUMO_OK);
        a.in.offset += items * a.in.item;
        a.out.offset += items * a.out.item;
    }
    return SFUMO_OK;
}

static sf_recipe start_recipe(const char *const *sources, const char *name, int threads) {
    sf_recipe recipe = {sources, .threads = threads, .argument_bytes = sizeof(sf_reduce_arguments)};
    sf_format(recipe.name, sizeof recipe.name, "%s", name);
    sf_append(&recipe.definitions, "#define ARGUMENTS sf_reduce_arguments\n");
    return recipe;
}

static void define_samples(sf_recipe *recipe, const sf_node *node, const shape *cut) {
    sf_define(recipe, "TYPE", node->input->tensor.type);
    sf_define(recipe, "HAS_ALPHA", node->reduce->has_alpha);
    sf_define(recipe, "HAS_NO_DATA", node->reduce->has_no_data);
    sf_define(recipe, "BINS", cut->bins);
    sf_define(recipe, "SHIFT", cut->shift);
}

#define COMMON "count_arguments.h", "portable.h", "moments.h"
#define COUNTING COMMON, "long_division.h", "expression.h", "counts.h"

static sfumo_status build_tally(sf_gpu *gpu, const sf_node *node, const shape *cut,
                                const sf_gpu_kernel **kernel) {
    static const char *const counting[] = {COUNTING, "scan.h", "count.cl", NULL};
    static const char *const summing[] = {COMMON, "scan.h", "range.h", "moments.cl", NULL};
    sf_recipe recipe =
        start_recipe(node->reduce->kind == SF_STATS ? summing : counting, "", cut->threads);
    sf_name_kernel(node, recipe.name, sizeof recipe.name);
    int held_bytes = cut->held * (int)sizeof(uint32_t);
    recipe.dynamic_bytes = held_bytes > gpu->max_shared_bytes ? held_bytes : 0;
    define_samples(&recipe, node, cut);
    sf_define(&recipe, "REFLECT101", SFUMO_BORDER_REFLECT101);
    sf_define(&recipe, "CHANNELS", cut->bands > 1 ? 1 : sf_channels(&node->input->tensor));
    sf_define(&recipe, "COUNTED", cut->counted);
    sf_define(&recipe, "HELD", cut->held);
    sf_define(&recipe, "TAKES_FLAT",
              cut->held && node->input->tensor.type == SFUMO_U8 &&
                  sf_channels(&node->input->tensor) == 1);
    sf_define(&recipe, "IS_DYNAMIC", recipe.dynamic_bytes > 0);
    return sf_build(gpu, &recipe, kernel);
}

static sfumo_status build_merger(sf_gpu *gpu, const sf_node *node, const shape *cut,
                                 const sf_gpu_kernel **kernel) {
    static const char *const sources[] = {COUNTING, "tallies.h", "merge.cl", NULL};
    sf_recipe recipe = start_recipe(sources, "merge", sf_block_threads(gpu, 512));
    define_samples(&recipe, node, cut);
    sf_define(&recipe, "IS_RESULT", node->reduce->kind == SF_HISTOGRAM);
    sf_define(&recipe, "LANES", recipe.threads / merged_by(recipe.threads, cut));
    return sf_build(gpu, &recipe, kernel);
}

static sfumo_status build_conclusion(sf_gpu *gpu, const sf_node *node, const shape *cut,
                                     const sf_gpu_kernel **kernel) {
    static const char *const counting[] = {COUNTING, "tallies.h", "conclude.cl", NULL};
    static const char *const summing[] = {COMMON, "range.h", "statistics.cl", NULL};
    const int kind = node->reduce->kind;
    int threads = sf_block_threads(gpu, kind == SF_STATS || cut->bins > 256 ? 512 : 256);
    while (threads * SHARED_FOR_A_RUN > gpu->max_shared_bytes)
        threads /= 2;
    sf_recipe recipe = start_recipe(kind == SF_STATS ? summing : counting, "conclude", threads);
    define_samples(&recipe, node, cut);
    sf_define(&recipe, "KIND", kind);
    sf_define(&recipe, "RESULT_TYPE", node->output->tensor.type);
    return sf_build(gpu, &recipe, kernel);
}

sfumo_status sf_prepare_reduce(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    const sf_node *node = step->nodes;
    const sf_reduce *reduce = node->reduce;
    const shape cut = shape_of(gpu, node, 0);
    state->launch = launch_reduce;
    step->takes_batches = true;
    step->scratch = cut.items * cut.item_bytes;
    sf_name_kernel(node, step->name, sizeof step->name);
    if (reduce->edges)
        SF_TRY(sf_use_parts(
            gpu, step, &(sf_parts){{reduce->edges}, {((size_t)reduce->bins + 1) * sizeof(float)}}));
    SF_TRY(build_tally(gpu, node, &cut, &state->kernels[TALLY]));
    if (reduce->kind == SF_HISTOGRAM || (reduce->kind != SF_STATS && cut.parts > 1))
        SF_TRY(build_merger(gpu, node, &cut, &state->kernels[MERGE]));
    return reduce->kind == SF_HISTOGRAM
               ? SFUMO_OK
               : build_conclusion(gpu, node, &cut, &state->kernels[CONCLUDE]);
}
