/* Convolutions in bf16: packing their weights, and cutting each tile into blocks. */
#include "cpu/bf16.h"

#include <string.h>

#include "base/text.h"
#include "cpu/network.h"
#include "ir/weights.h"
#include "plan/tiling.h"

enum {
    LEAST_INPUTS = 12, /* fewer would leave most of each product idle */
    LONGEST_STRIDE = 4,
    WIDEST_HALO = 32,
    MOST_TAPS = 1 << 10,
    MOST_SHEETS = 1 << 10,
    MOST_PRODUCTS = 1 << 16,
    BLOCK_WIDTH = 4 * SF_RUN,
    BLOCK_HEIGHT = 16,
    BLOCK_BYTES = 384 << 10, /* of sheets, which share the L2 cache with the next block's inputs */
    TASK_PRODUCTS = 1 << 8,  /* the least that is worth a task */
    TASKS_PER_THREAD = 4,
};

/* A product reads the line of a sheet that holds a tap. `taps` are those that it weighs in each
 * half of the line, or -1. */
typedef struct product {
    int sheet, down, across;
    int row, taps[2];
} product;

/* What a convolution's step keeps. */
typedef struct packing {
    sf_bf16_conv shared;
    const sf_bf16_kernels *kernels;
    product *products;
    int64_t scratch; /* bytes for each thread */
} packing;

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

bool sf_suits_bf16(const sf_cpu *cpu, const sf_layer *layer) {
    if (layer->kind != SF_CONV || !layer->weights.data || layer->weights.groups > 1 ||
        sf_inputs(layer) < LEAST_INPUTS || (layer->size[SF_Y] == 1 && layer->size[SF_X] == 1))
        return false;
    bool suits_winograd = true;
    for (const sf_slide *slide = &layer->slide[SF_Y]; slide <= &layer->slide[SF_X]; slide++) {
        if (slide->stride > LONGEST_STRIDE || halo_of(slide) > WIDEST_HALO)
            return false;
        suits_winograd &= slide->taps == 3 && slide->stride == 1 && slide->dilation == 1;
    }
    return sf_taps(layer) <= MOST_TAPS && most_sheets(layer) <= MOST_SHEETS &&
           most_products(layer) <= MOST_PRODUCTS &&
           (!suits_winograd || sf_bf16_kernels_of(cpu)->beats_winograd);
}

static bool takes(const sf_cpu *cpu, const sf_step *step) {
    return step->tiling->in_bf16 && sf_suits_bf16(cpu, step->layer);
}

static int find_sheet(sf_bf16_conv *shared, sf_sheet wanted) {
    for (int i = shared->sheet_count - 1; i >= 0 && shared->sheets[i].plane == wanted.plane; i--)
        if (!memcmp(&shared->sheets[i], &wanted, sizeof wanted))
            return i;
    shared->sheets[shared->sheet_count] = wanted;
    return shared->sheet_count++;
}

static void list_products(packing *packing) {
    sf_bf16_conv *shared = &packing->shared;
    const sf_slide down = shared->conv.layer->slide[SF_Y], across = shared->conv.layer->slide[SF_X];
    for (int plane = 0; plane < shared->conv.in_planes; plane += 2) {
        const bool is_alone = plane + 1 == shared->conv.in_planes;
        for (int row = 0; row < down.taps; row++) {
            for (int tap = 0; tap < across.taps; tap += 1 + is_alone) {
                /* A last tap takes the second half of a line, which then stays in the window. */
                const bool is_last = is_alone && tap + 1 == across.taps;
                const int first = tap - (is_last && tap), y = row * down.dilation,
                          x = first * across.dilation;
                packing->products[shared->depth++] = (product){
                    find_sheet(shared, (sf_sheet){plane, y % down.stride, x % across.stride}),
                    y / down.stride,
                    x / across.stride,
                    row,
                    {first == tap ? tap : -1, is_last && !tap ? -1 : first + is_alone}};
            }
        }
    }
}

/* To the nearest, with ties to even. */
static uint16_t to_bf16(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)((value != value ? bits | 1u << 22 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static void pack_weights(void *bytes, const void *source) {
    const packing *packing = source;
    const sf_conv *conv = &packing->shared.conv;
    const int depth = packing->shared.depth, taps = sf_taps(conv->layer),
              across = conv->layer->slide[SF_X].taps;
    uint16_t(*packed)[2][SF_RUN][SF_RUN][2] = bytes;
    float weights[MOST_TAPS];
    for (int sum = 0; sum < conv->planes * SF_RUN; sum++) {
        for (int input = 0; input < sf_inputs(conv->layer); input++) {
            const int plane = input / SF_RUN, first = plane / 2 * taps;
            const bool is_alone = plane % 2 == 0 && plane + 1 == conv->in_planes;
            sf_list_weights(conv->layer, conv->pitch, sum, input, 1, weights, 0, 1);
            for (int k = first; k < SF_MIN(first + taps, depth); k++) {
                const product *product = &packing->products[k];
                for (int half = plane % 2; half <= plane % 2 + is_alone; half++)
                    if (product->taps[half] >= 0)
                        packed[sum / SF_RUN / 2 * (ptrdiff_t)depth + k][sum / SF_RUN % 2]
                              [(half * SF_RUN + input % SF_RUN) / 2][sum % SF_RUN][input % 2] =
                                  to_bf16(weights[product->row * across + product->taps[half]]);
            }
        }
    }
}

/* A block's last run may reach past it. An odd number of lines spreads sheets over the cache. */
static int64_t sheet_bytes(const sf_bf16_conv *shared, int height, int width) {
    return (((int64_t)(height + shared->halo_y) * (width + shared->halo_x) + SF_RUN) | 1) *
           SF_CACHE_LINE;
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
    packing *made = step->state = sf_heap_new(heap, 1, sizeof *made);
    if (!made)
        return SF_OUT_OF_MEMORY();
    sf_bf16_conv *shared = &made->shared;
    made->kernels = sf_bf16_kernels_of(cpu);
    made->products = sf_heap_new(heap, (size_t)most_products(layer), sizeof *made->products);
    *shared->sources =
        sf_heap_new(heap, 2 * (size_t)most_products(layer), sizeof **shared->sources);
    shared->sheets = sf_heap_new(heap, (size_t)most_sheets(layer), sizeof *shared->sheets);
    if (!made->products || !*shared->sources || !shared->sheets)
        return SF_OUT_OF_MEMORY();
    SF_TRY(sf_prepare_outlets(cpu, step, heap, &shared->conv));
    shared->halo_y = halo_of(&layer->slide[SF_Y]);
    shared->halo_x = halo_of(&layer->slide[SF_X]);
    list_products(made);
    shared->sources[1] = *shared->sources + shared->depth;
    SF_TRY(step->tiling->state ? SFUMO_OK : sf_choose_bf16_pairs(cpu, step->tiling, heap));
    find_pairs(shared, step);
    made->scratch = SF_MAX(BLOCK_BYTES, shared->sheet_count * sheet_bytes(shared, 2, SF_RUN));
    step->scratch = cpu->device.options.threads * made->scratch;
    sf_format(step->name, sizeof step->name, "conv_%dto%d_%dx%d_%s", sf_inputs(layer),
              layer->size[SF_C], layer->slide[SF_X].taps, layer->slide[SF_Y].taps,
              made->kernels->name);
    return sf_use_constant(
        &cpu->device, step, sf_hash(sf_conv_digest(layer, shared->conv.pitch), "bf16", 4),
        sf_round_up(shared->conv.planes, 2) * shared->depth * SF_OPERAND_BYTES, pack_weights, made);
}

typedef struct job {
    packing packing;
    int height, width; /* of a block */
    int rows, columns; /* of blocks in an image */
    int parts;         /* with few blocks, their planes of sums are dealt out in parts */
    int64_t tasks;
} job;

static sf_bf16_block block_at(const job *job, int64_t task) {
    const sf_conv *conv = &job->packing.shared.conv;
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
    const packing *packing = &job->packing;
    const sf_bf16_block block = block_at(job, task), next = block_at(job, task + 1);
    packing->kernels->convolve(&packing->shared, &block, &next,
                               sf_origin(&packing->shared.conv.launch->scratch) +
                                   worker * packing->scratch);
}

static int64_t count_blocks(job *job) {
    const sf_conv *conv = &job->packing.shared.conv;
    job->rows = (int)sf_ceil_div(conv->down.count, job->height);
    job->columns = (int)sf_ceil_div(conv->across.count, job->width);
    return (int64_t)conv->launch->out.size[SF_N] * job->rows * job->columns;
}

/* Blocks shrink until their sheets fit, and then until each thread has a few. */
static void cut_blocks(job *job, int threads) {
    const sf_bf16_conv *shared = &job->packing.shared;
    const sf_conv *conv = &shared->conv;
    const int64_t columns = sf_ceil_div(conv->across.count, BLOCK_WIDTH),
                  wanted = threads > 1 ? (int64_t)threads * TASKS_PER_THREAD : 1;
    job->width = (int)SF_MIN(sf_round_up(sf_ceil_div(conv->across.count, columns), SF_RUN),
                             conv->across.count);
    job->height = SF_MIN(BLOCK_HEIGHT, conv->down.count);
    while (shared->sheet_count * sheet_bytes(shared, job->height, job->width) >
           job->packing.scratch) {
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

static bool launch(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch) {
    job job = {*(const packing *)step->state};
    sf_bf16_conv *shared = &job.packing.shared;
    atomic_bool stored_nan = false;
    sf_aim_outlets(&shared->conv, launch, &stored_nan);
    cut_blocks(&job, cpu->device.options.threads);
    shared->weights = step->constant->bytes.data;
    shared->pitch = job.width + shared->halo_x;
    shared->sheet_bytes = sheet_bytes(shared, job.height, job.width);
    for (int k = 0; k < shared->depth; k++) {
        const product *product = &job.packing.products[k];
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
