/* Convolutions in bf16: which layers take it, and cutting each tile into blocks. */
#include "cpu/bf16.h"

#include "base/text.h"
#include "cpu/network.h"
#include "plan/tiling.h"

enum {
    LEAST_INPUTS = 12, /* fewer would leave most of each product idle */
    LONGEST_STRIDE = 4,
    WIDEST_HALO = 32,
    LEAST_SPLIT = 48, /* inputs and sums */
    MOST_SHEETS = 1 << 10,
    MOST_PRODUCTS = 1 << 16,
    BLOCK_WIDTH = 4 * SF_RUN,
    BLOCK_HEIGHT = 16,
    BLOCK_BYTES = 384 << 10, /* of sheets, which share the L2 cache with the next block's inputs */
    TASK_PRODUCTS = 1 << 8,  /* the least that is worth a task */
    TASK_PATCHES = 16,       /* and for a further task of the same thread */
    TASKS_PER_THREAD = 4,
};

_Static_assert(2 * SF_MOST_PATCH_SHEETS * SF_PATCH_SHEET_BYTES <= BLOCK_BYTES,
               "scratch is too small");

/* What a convolution's step keeps. */
typedef struct prepared {
    sf_bf16_conv shared;
    const sf_bf16_kernels *kernels;
    int64_t scratch; /* bytes for each thread */
} prepared;

static int halo_of(const sf_slide *slide) {
    return (sf_extent(slide) - 1) / slide->stride;
}

static int64_t most_sheets(const sf_layer *layer) {
    return sf_ceil_div(sf_inputs(layer), 2 * SF_RUN) * layer->slide[SF_Y].stride *
           layer->slide[SF_X].stride;
}

static int64_t most_products(const sf_layer *layer) {
    return sf_ceil_div(sf_inputs(layer), 2 * SF_RUN) * sf_taps(layer);
}

static bool fits(const sf_layer *layer) {
    if (layer->kind != SF_CONV || !layer->weights.data || layer->weights.groups > 1 ||
        sf_inputs(layer) < LEAST_INPUTS || (layer->size[SF_Y] == 1 && layer->size[SF_X] == 1))
        return false;
    for (const sf_slide *slide = &layer->slide[SF_Y]; slide <= &layer->slide[SF_X]; slide++)
        if (slide->stride > LONGEST_STRIDE || halo_of(slide) > WIDEST_HALO)
            return false;
    return most_sheets(layer) <= MOST_SHEETS && most_products(layer) <= MOST_PRODUCTS;
}

static bool is_3x3(const sf_layer *layer) {
    for (const sf_slide *slide = &layer->slide[SF_Y]; slide <= &layer->slide[SF_X]; slide++)
        if (slide->taps != 3 || slide->stride > 1 || slide->dilation > 1)
            return false;
    return true;
}

/* Without AMX, bf16 is at most twice as fast as fp32, and Winograd's algorithm saves more. */
bool sf_suits_bf16(const sf_cpu *cpu, const sf_layer *layer) {
    return fits(layer) && (!is_3x3(layer) || sf_bf16_kernels_of(cpu)->is_amx);
}

/* By default, an upscaler of 8-bit pictures splits each factor into its bf16 and that of the rest.
 * The two hold 16 bits, which is as exact as Winograd's algorithm in fp32. It takes three products,
 * so it gains only on AMX, and only where fp32 has no way to save multiplications. */
static bool splits(const sf_cpu *cpu, const sf_step *step) {
    const sf_network *network = &step->tiling->network;
    return !cpu->device.options.precision && network->prefers_half && !network->needs_single &&
           step->nodes->output->tensor.type == SFUMO_U8 && cpu->may_use_amx && fits(step->layer) &&
           sf_taps(step->layer) == 1 &&
           SF_MIN(sf_inputs(step->layer), step->layer->size[SF_C] * sf_phases(step->layer)) >=
               LEAST_SPLIT &&
           sf_bf16_kernels_of(cpu)->is_amx;
}

static bool takes(const sf_cpu *cpu, const sf_step *step) {
    return step->tiling->in_bf16 ? sf_suits_bf16(cpu, step->layer) : splits(cpu, step);
}

/* A block's last run may reach past it. An odd number of lines spreads sheets over the cache. */
static int64_t sheet_bytes(const sf_bf16_conv *shared, int height, int width) {
    return (((int64_t)(height + shared->halo_y) * (width + shared->halo_x) + SF_RUN) | 1) *
           SF_CACHE_LINE;
}

static int64_t all_sheet_bytes(const sf_bf16_conv *shared, int height, int width) {
    return sheet_bytes(shared, height, width) * shared->sheet_count * (1 + shared->splits);
}

static void find_pairs(sf_bf16_conv *shared, const sf_step *step) {
    const sf_layer *layer = step->layer;
    shared->in_pairs = sf_bf16_pairs(step->tiling, layer->in);
    for (int plane = 0; plane < shared->conv.in_planes; plane += 2)
        shared->reads_in_place |= shared->in_pairs[plane] && layer->slide[SF_Y].stride == 1 &&
                                  layer->slide[SF_X].stride == 1;
    const bool *written =
        sf_bf16_pairs(step->tiling, &(sf_operand){(int)(step - step->tiling->steps)});
    for (int plane = 0; shared->conv.keeps_places && plane < shared->conv.planes; plane++)
        shared->conv.outlets[plane].holds_results = written[plane - plane % 2];
}

static sfumo_status prepare(sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    const sf_layer *layer = step->layer;
    prepared *made = step->state = sf_heap_new(heap, 1, sizeof *made);
    if (!made)
        return SF_OUT_OF_MEMORY();
    sf_bf16_conv *shared = &made->shared;
    made->kernels = sf_bf16_kernels_of(cpu);
    shared->products = sf_heap_new(heap, (size_t)most_products(layer), sizeof *shared->products);
    *shared->sources =
        sf_heap_new(heap, 2 * (size_t)most_products(layer), sizeof **shared->sources);
    shared->sheets = sf_heap_new(heap, (size_t)most_sheets(layer), sizeof *shared->sheets);
    shared->listed = sf_heap_new(heap, (size_t)sf_taps(layer), sizeof *shared->listed);
    if (!shared->products || !shared->listed || !*shared->sources || !shared->sheets)
        return SF_OUT_OF_MEMORY();
    SF_TRY(sf_prepare_outlets(cpu, step, heap, &shared->conv));
    shared->halo_y = halo_of(&layer->slide[SF_Y]);
    shared->halo_x = halo_of(&layer->slide[SF_X]);
    sf_list_bf16_products(shared);
    shared->sources[1] = *shared->sources + shared->depth;
    shared->splits = !step->tiling->in_bf16;
    SF_TRY(step->tiling->state ? SFUMO_OK : sf_choose_bf16_pairs(cpu, step->tiling, heap));
    find_pairs(shared, step);
    made->scratch = SF_MAX(BLOCK_BYTES, all_sheet_bytes(shared, 2, SF_RUN));
    step->scratch = cpu->device.options.threads * made->scratch;
    sf_format(step->name, sizeof step->name, "conv_%dto%d_%dx%d_%s", sf_inputs(layer),
              layer->size[SF_C], layer->slide[SF_X].taps, layer->slide[SF_Y].taps,
              shared->splits ? "split_bf16" : made->kernels->name);
    return sf_use_constant(&cpu->device, step,
                           sf_hash(sf_conv_digest(layer, shared->conv.pitch), "bf16", 4) +
                               shared->splits,
                           sf_round_up(shared->conv.planes, 2) * sf_plane_weights(shared),
                           sf_pack_bf16_weights, shared);
}

typedef struct job {
    prepared prepared;
    int height, width; /* of a block */
    int rows, columns; /* of blocks in an image */
    int parts;         /* with few blocks, their planes of sums are dealt out in parts */
    int64_t tasks;
} job;

static sf_bf16_block block_at(const job *job, int64_t task) {
    const sf_conv *conv = &job->prepared.shared.conv;
    if (task >= job->tasks)
        return (sf_bf16_block){0};
    const int64_t block = task / job->parts, part = task % job->parts,
                  pairs = sf_ceil_div(conv->planes, 2);
    const int y = (int)(block / job->columns % job->rows) * job->height,
              x = (int)(block % job->columns) * job->width;
    return (sf_bf16_block){(int)(block / job->columns / job->rows),
                           y,
                           x,
                           SF_MIN(job->height, conv->down.count - y),
                           SF_MIN(job->width, conv->across.count - x),
                           (int)(pairs * part / job->parts * 2),
                           (int)SF_MIN(pairs * (part + 1) / job->parts * 2, conv->planes)};
}

static void compute_block(void *context, int64_t task, int worker) {
    const job *job = context;
    const prepared *prepared = &job->prepared;
    const sf_bf16_block block = block_at(job, task), next = block_at(job, task + 1);
    prepared->kernels->convolve(&prepared->shared, &block, &next,
                                sf_origin(&prepared->shared.conv.launch->scratch) +
                                    worker * prepared->scratch);
}

static int64_t count_blocks(job *job) {
    const sf_conv *conv = &job->prepared.shared.conv;
    job->rows = (int)sf_ceil_div(conv->down.count, job->height);
    job->columns = (int)sf_ceil_div(conv->across.count, job->width);
    return (int64_t)conv->launch->out.size[SF_N] * job->rows * job->columns;
}

/* Blocks shrink until their sheets fit, and then until each thread has a few. */
static void cut_blocks(job *job, int threads) {
    const sf_bf16_conv *shared = &job->prepared.shared;
    const sf_conv *conv = &shared->conv;
    const int64_t columns = sf_ceil_div(conv->across.count, BLOCK_WIDTH),
                  wanted = threads > 1 ? (int64_t)threads * TASKS_PER_THREAD : 1;
    job->width = (int)SF_MIN(sf_round_up(sf_ceil_div(conv->across.count, columns), SF_RUN),
                             conv->across.count);
    job->height = SF_MIN(BLOCK_HEIGHT, conv->down.count);
    while (all_sheet_bytes(shared, job->height, job->width) > job->prepared.scratch) {
        if (job->width > SF_RUN && job->width > 4 * job->height)
            job->width = (int)sf_round_up(job->width / 2, SF_RUN);
        else
            job->height--;
    }
    const int64_t products = (int64_t)conv->planes * shared->depth;
    while (count_blocks(job) < wanted && job->height > 2 &&
           job->height / 2 * job->width >= 4 * SF_RUN &&
           products * (job->height / 2) * job->width >= TASK_PRODUCTS * SF_RUN)
        job->height = (job->height + 1) / 2;
    const int64_t blocks = count_blocks(job);
    job->parts = (int)sf_clamp(
        SF_MIN(threads / blocks, products * job->height * job->width / SF_RUN / TASK_PRODUCTS), 1,
        sf_ceil_div(conv->planes, 2));
    job->tasks = blocks * job->parts;
}

static int64_t count_patches(const sf_conv *conv) {
    return conv->launch->out.size[SF_N] * sf_ceil_div(conv->down.count, SF_PATCH_ROWS) *
           sf_ceil_div(conv->across.count, SF_RUN);
}

/* Blocks waste less of a small map, and can take many weights in parts. Both give the same sums. */
static bool suits_patches(const prepared *prepared) {
    const sf_bf16_conv *shared = &prepared->shared;
    const sf_conv *conv = &shared->conv;
    const int64_t positions =
        (int64_t)conv->launch->out.size[SF_N] * conv->down.count * conv->across.count;
    return prepared->kernels->convolve_patches && is_3x3(conv->layer) &&
           shared->sheet_count <= SF_MOST_PATCH_SHEETS &&
           conv->planes * sf_plane_weights(shared) <= SF_CACHED_WEIGHTS &&
           3 * count_patches(conv) * SF_PATCH_ROWS * SF_RUN <= 4 * positions;
}

static void compute_patches(void *context, int64_t task, int worker) {
    const job *job = context;
    const prepared *prepared = &job->prepared;
    const sf_conv *conv = &prepared->shared.conv;
    const int64_t first = count_patches(conv) * task / job->tasks,
                  end = count_patches(conv) * (task + 1) / job->tasks;
    prepared->kernels->convolve_patches(&prepared->shared, first, end - first,
                                        sf_origin(&conv->launch->scratch) +
                                            worker * prepared->scratch);
}

static void launch_patches(const sf_cpu *cpu, job *job) {
    const int64_t patches = count_patches(&job->prepared.shared.conv),
                  threads = cpu->device.options.threads;
    job->tasks =
        SF_MIN(threads * sf_clamp(patches / threads / TASK_PATCHES, 1, TASKS_PER_THREAD), patches);
    sf_thread_pool_share(cpu->pool, job->tasks, compute_patches, job);
}

static bool launch(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch) {
    job job = {*(const prepared *)step->state};
    sf_bf16_conv *shared = &job.prepared.shared;
    atomic_bool stored_nan = false;
    sf_aim_outlets(&shared->conv, launch, &stored_nan);
    shared->weights = step->constant->bytes.data;
    if (suits_patches(&job.prepared)) {
        launch_patches(cpu, &job);
        return stored_nan;
    }
    cut_blocks(&job, cpu->device.options.threads);
    shared->pitch = job.width + shared->halo_x;
    shared->sheet_bytes = sheet_bytes(shared, job.height, job.width);
    for (int k = 0; k < shared->depth; k++) {
        const sf_bf16_product *product = &shared->products[k];
        const int plane = shared->sheets[product->sheet].plane;
        const ptrdiff_t across = (ptrdiff_t)product->across * SF_CACHE_LINE;
        shared->sources[0][k] = shared->sources[1][k] =
            (sf_bf16_source){product->sheet * shared->sheet_bytes +
                             (ptrdiff_t)product->down * shared->pitch * SF_CACHE_LINE + across};
        if (shared->in_pairs[plane])
            shared->sources[1][k] =
                (sf_bf16_source){plane * launch->in->stride[SF_C] +
                                     product->down * launch->in->stride[SF_Y] + across,
                                 true};
    }
    sf_thread_pool_share(cpu->pool, job.tasks, compute_block, &job);
    return stored_nan;
}

const sf_layer_method sf_convolving_in_bf16 = {takes, prepare, launch};
