/* Reductions: many blocks tally parts of the picture, and then one for each tally concludes. */
#include "ir/reduce.h"

#include "gpu/counts.h"

enum { CLEAR, TALLY, CONCLUDE };
enum {
    CLEARED_BYTES = 16,       /* by a thread */
    MOST_COPIES = 32,         /* one for each bank */
    COPIED_BYTES = 32 << 10,  /* the most that copies take */
    SHARED_FOR_A_RUN = 64,    /* bytes, in conclude.cl */
    RESIDENT_THREADS = 2048,  /* of a multiprocessor */
    LEAST_PIECES = 4,         /* for a thread, */
    MOST_PIECES = 2048,       /* and so many keep its sums within their types */
    SCRATCH_BYTES = 64 << 20, /* a batch that would need more takes several rounds */
};

/* How a node's work is cut. */
typedef struct shape {
    int bands, counted;        /* the units of a tile, and the channels of each */
    int bins, shift;           /* as in count.cl, */
    int held, copies;          /* like these, */
    int slices;                /* and this */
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
    room = SF_MIN(gpu->max_shared_bytes, COPIED_BYTES) / (int)sizeof(uint32_t);
    for (cut->copies = MOST_COPIES; cut->copies > 1 && cut->copies * cut->held > room;)
        cut->copies /= 2;
}

static shape shape_of(const sf_gpu *gpu, const sf_node *node, int threads) {
    const sf_reduce *reduce = node->reduce;
    const sfumo_tensor *picture = &node->input->tensor;
    const bool sums = reduce->kind == SF_STATS;
    shape cut = {sf_channels(picture) > SF_KERNEL_CHANNELS ? reduce->channels : 1, .slices = 1};
    cut.counted = reduce->channels / cut.bands;
    if (!sums)
        hold_bins(gpu, node, &cut);
    cut.threads = threads ? threads
                          : sf_block_threads(gpu, sums             ? 256
                                                  : cut.slices > 1 ? 1024
                                                                   : 512);

    int pixels = SF_PIECE_BYTES / sf_size_of(picture->type);
    cut.pieces = (int)sf_ceil_div(reduce->tile_width, pixels) +
                 (reduce->across > 1 && reduce->tile_width % pixels);
    int64_t pieces = (int64_t)cut.pieces * reduce->tile_height,
            tallies = (int64_t)sf_count_tiles(reduce) * reduce->channels;
    int64_t blocks = (int64_t)SF_MAX(gpu->multiprocessors, 1) *
                     (cut.slices > 1 ? 1 : RESIDENT_THREADS / 2 / cut.threads);
    int64_t parts = SF_MAX(blocks / (reduce->items * tallies / cut.counted * cut.slices), 1);
    cut.span =
        (int)sf_clamp(sf_round_up(sf_ceil_div(pieces, parts), cut.threads),
                      (int64_t)LEAST_PIECES * cut.threads, (int64_t)MOST_PIECES * cut.threads);
    cut.parts = (int)sf_ceil_div(pieces, cut.span);
    cut.item_bytes =
        tallies * (sums ? cut.parts * sf_tally_bytes(node) : cut.bins * (int64_t)sizeof(uint32_t));
    cut.items = sf_clamp(SCRATCH_BYTES / cut.item_bytes, 1, reduce->items);
    return cut;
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
        const sf_grid grids[] = {
            {kernels[CLEAR] ? sf_ceil_div(items * cut.item_bytes,
                                          (int64_t)CLEARED_BYTES * kernels[CLEAR]->threads)
                            : 0,
             1},
            {(int64_t)cut.parts * cut.slices, items * a.tiles * cut.bands,
             SF_SAMPLE_WORK * (double)(sf_elements(&launch->input) * items * cut.slices)},
            {sf_ceil_div(SF_MAX(reduce->bins, 1), kernels[CONCLUDE]->threads),
             items * a.tiles * a.channels}};
        for (int pass = !kernels[CLEAR]; pass <= CONCLUDE; pass++)
            SF_TRY(sf_launch_grid(gpu, kernels[pass], grids[pass], buffers, &a.first_block,
                                  launch->seconds));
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
    sf_define(&recipe, "COPIES", cut->copies);
    sf_define(&recipe, "IS_DYNAMIC", recipe.dynamic_bytes > 0);
    return sf_build(gpu, &recipe, kernel);
}

static sfumo_status build_conclusion(sf_gpu *gpu, const sf_node *node, const shape *cut,
                                     const sf_gpu_kernel **kernel) {
    static const char *const counting[] = {COUNTING, "conclude.cl", NULL};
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
    static const char *const clearing[] = {"count_arguments.h", "zero.cl", NULL};
    const sf_node *node = step->nodes;
    const sf_reduce *reduce = node->reduce;
    const shape cut = shape_of(gpu, node, 0);
    const int clearers = sf_block_threads(gpu, 256);
    state->launch = launch_reduce;
    step->takes_batches = true;
    step->scratch = sf_round_up(cut.items * cut.item_bytes, (int64_t)CLEARED_BYTES * clearers);
    sf_name_kernel(node, step->name, sizeof step->name);
    if (reduce->edges)
        SF_TRY(sf_use_parts(
            gpu, step, &(sf_parts){{reduce->edges}, {((size_t)reduce->bins + 1) * sizeof(float)}}));
    if (reduce->kind != SF_STATS) {
        sf_recipe recipe = start_recipe(clearing, "zero", clearers);
        SF_TRY(sf_build(gpu, &recipe, &state->kernels[CLEAR]));
    }
    SF_TRY(build_tally(gpu, node, &cut, &state->kernels[TALLY]));
    return build_conclusion(gpu, node, &cut, &state->kernels[CONCLUDE]);
}
