/* Attention and layer normalisation: choosing their kernels, and packing their constants. */
#include <string.h>

#include "gpu/network.h"

#include "gpu/kernels/attention_arguments.h"

#define LARGEST_HALF 65504.0f

enum {
    WARP = 32,
    DEEPEST_ON_TENSOR_CORES = 80, /* channels of a head, for the sake of registers */
    DEEPEST_ON_MATRICES = 64,
    MATRIX_CHUNK = 32,     /* keys */
    STAGED_FLOATS = 2048,  /* of keys, without tensor cores */
    MAX_PARTS = 2048,      /* of all the windows of a channel attention, if any is cut */
    LEAST_PART = 128,      /* pixels */
    BLOCKS_IN_TURN = 32,   /* for each multiprocessor, before one takes several heads */
    PLANES_PER_THREAD = 4, /* of a layer normalisation */
};

typedef struct attention_step {
    /* For the plain and the crossed heads, or a channel attention's own and that of its parts. */
    const sf_gpu_kernel *kernels[2];
    int per_block; /* queries, parts of windows, or pixels */
    bool takes_heads_in_turn;
    int sums; /* of a part of a channel attention */
} attention_step;

static sf_recipe start_recipe(const sf_step *step, const char *const *sources, int threads) {
    const sf_layer *layer = step->layer;
    sf_recipe recipe = {sources, .threads = threads};
    sf_format(recipe.name, sizeof recipe.name, "%s_%d_%s", sf_layer_kind_name(layer->kind),
              layer->size[SF_C], sf_types[step->tiling->type].name);
    sf_define_features(&recipe, step);
    recipe.argument_bytes = sizeof(sf_attention_arguments);
    sf_append(&recipe.definitions, "#undef ARGUMENTS\n#define ARGUMENTS sf_attention_arguments\n");
    sf_define(&recipe, "CHANNELS", layer->size[SF_C]);
    sf_define(&recipe, "PADDED_CHANNELS",
              (int)sf_round_up(layer->size[SF_C], step->tiling->multiple));
    return recipe;
}

static void define_heads(sf_recipe *recipe, const sf_attention *spec, int first) {
    sf_define(recipe, "FIRST_HEAD", first);
    sf_define(recipe, "HEADS", sf_heads_alike(spec, first));
    sf_define(recipe, "DEPTH", spec->depth);
    sf_define(recipe, "FIRST_Q", spec->first[SF_QUERIES]);
    sf_define(recipe, "FIRST_K", spec->first[SF_KEYS]);
    sf_define(recipe, "FIRST_V", spec->first[SF_VALUES]);
}

#define COMMON "attention_arguments.h", "features.h", "attention.h"
#define ON_TENSOR_CORES COMMON, "tensor_cores.h", "attention_fragments.h"

/* ---- Window attention ---- */

static void pack_bias(void *bytes, const void *source) {
    const sf_attention *spec = source;
    const int64_t queries = sf_query_count(spec), keys = sf_key_count(spec);
    float *out = bytes;
    for (int head = 0; head < spec->heads; head++)
        for (int64_t key = 0; key < keys; key++)
            for (int64_t query = 0; query < queries; query++)
                *out++ = spec->bias[(head * queries + query) * keys + key] * SF_LOG2_E;
}

static void pack_bias_fragments(void *bytes, const void *source) {
    const sf_attention *spec = source;
    const int64_t queries = sf_query_count(spec), keys = sf_key_count(spec),
                  rows = sf_round_up(queries, 16), columns = sf_round_up(keys, SF_KEY_CHUNK);
    const float *bias = spec->bias, factor = 1 / spec->scale;
    memset(bytes, 0, (size_t)(spec->heads * rows * columns) * sizeof(uint16_t));
    for (int head = 0; head < spec->heads; head++) {
        for (int64_t q = 0; q < queries; q++, bias += keys) {
            uint16_t *row = (uint16_t *)bytes + (head * rows + q / 16 * 16) * columns + q % 8 * 32 +
                            (q & 8) / 4;
            for (int64_t k = 0; k < keys; k++)
                row[(k >> 4) * 256 + (k & 6) * 4 + (k & 8) / 2 + (k & 1)] =
                    sf_to_half(SF_MAX(bias[k] * factor, -LARGEST_HALF));
        }
    }
}

/* The most planes that any head touches. */
static int planes_of(const sf_attention *spec, int role) {
    int planes = 0;
    for (int head = 0; head < SF_MIN(spec->heads, SF_PLANE); head++)
        planes =
            SF_MAX(planes, (int)sf_ceil_div((spec->first[role] + head * spec->depth) % SF_PLANE +
                                                spec->depth,
                                            SF_PLANE));
    return planes;
}

static sfumo_status use_bias(sf_gpu *gpu, sf_step *step, bool on_tensor_cores) {
    const sf_attention *spec = &step->layer->attention;
    const int64_t queries = sf_query_count(spec), keys = sf_key_count(spec);
    const uint64_t key = sf_constant_digest(step->layer);
    if (!on_tensor_cores)
        return sf_use_constant(&gpu->device, step, key, spec->heads * queries * keys * 4, pack_bias,
                               spec);
    return sf_use_constant(&gpu->device, step, sf_hash(key, &spec->scale, sizeof spec->scale),
                           spec->heads * sf_round_up(queries, 16) *
                               sf_round_up(keys, SF_KEY_CHUNK) * 2,
                           pack_bias_fragments, spec);
}

static sfumo_status prepare_windows(sf_gpu *gpu, sf_step *step, attention_step *state) {
    static const char *const plain[] = {COMMON, "attention_windows.cl", NULL};
    static const char *const fast[] = {ON_TENSOR_CORES, "attention_windows.cu", NULL};
    static const char *const matrix[] = {"attention_windows_matrix.comp", NULL};
    const sf_attention *spec = &step->layer->attention;
    const int queries = (int)sf_query_count(spec);
    const bool is_half = step->tiling->type == SFUMO_F16;
    const bool on_matrices = is_half && gpu->matrices.m && spec->depth <= DEEPEST_ON_MATRICES &&
                             gpu->matrices.m <= gpu->matrices.subgroup;
    const bool on_tensor_cores = is_half && gpu->has_tensor_cores &&
                                 spec->depth <= DEEPEST_ON_TENSOR_CORES && spec->scale >= 0x1p-8f &&
                                 spec->scale <= 0x1p8f;
    const int tiles = queries >= 128 && spec->depth <= 32 ? 2 : 1;
    const int threads = on_tensor_cores ? (queries > 32 ? 128 : 64)
                                        : sf_block_threads(gpu, queries > 64 ? 128 : 64);
    state->takes_heads_in_turn = on_tensor_cores;
    state->per_block = on_tensor_cores ? threads / 2 * tiles : threads;
    for (int head = 0; head < spec->heads; head += sf_heads_alike(spec, head)) {
        const sf_windows *down = sf_windows_down(spec, head),
                         *across = sf_windows_across(spec, head);
        sf_recipe recipe = start_recipe(step,
                                        on_tensor_cores ? fast
                                        : on_matrices   ? matrix
                                                        : plain,
                                        threads);
        if (on_matrices)
            sf_define_matrices(&recipe, gpu);
        define_heads(&recipe, spec, head);
        sf_define(&recipe, "ROWS", down->length);
        sf_define(&recipe, "COLUMNS", across->length);
        sf_define(&recipe, "KEY_ROWS", down->keys);
        sf_define(&recipe, "KEY_COLUMNS", across->keys);
        sf_define(&recipe, "HAS_BIAS", spec->bias != NULL);
        sf_define(&recipe, "CHUNK",
                  on_matrices ? MATRIX_CHUNK
                              : (int)sf_clamp(STAGED_FLOATS / spec->depth / 8 * 8, 8, 64));
        sf_define(&recipe, "TILES", tiles);
        sf_define(&recipe, "STEP", on_tensor_cores ? SF_KEY_CHUNK / tiles : 8);
        sf_define(&recipe, "MIN_BLOCKS", on_tensor_cores && tiles > 1 ? 3 : 0);
        sf_define(&recipe, "KEY_PLANES", planes_of(spec, SF_KEYS));
        sf_define(&recipe, "VALUE_PLANES", planes_of(spec, SF_VALUES));
        SF_TRY(sf_build(gpu, &recipe, &state->kernels[head > 0]));
    }
    return spec->bias ? use_bias(gpu, step, on_tensor_cores) : SFUMO_OK;
}

/* ---- Channel attention ---- */

static sfumo_status prepare_channels(sf_gpu *gpu, sf_step *step, attention_step *state) {
    static const char *const plain[] = {COMMON, "attention_channels.cl", NULL};
    static const char *const fast[] = {ON_TENSOR_CORES, "attention_channels.cu", NULL};
    static const char *const matrix[] = {"attention_channels_matrix.comp", NULL};
    static const char *const parts[] = {"attention_arguments.h", "attention_parts.cl", NULL};
    const sf_attention *spec = &step->layer->attention;
    const bool is_half = step->tiling->type == SFUMO_F16;
    const bool on_tensor_cores = is_half && gpu->has_tensor_cores;
    const bool on_matrices = is_half && gpu->matrices.m;
    const int side = (int)sf_round_up(spec->depth, on_tensor_cores || on_matrices ? 16 : 4);
    const int threads = sf_block_threads(gpu, on_tensor_cores || spec->depth <= 20 ? 128 : 256);
    state->per_block = on_tensor_cores ? threads / WARP : 1;
    state->sums = side * (on_tensor_cores ? side + 8 : spec->depth + 2);
    sf_recipe recipe = start_recipe(step,
                                    on_tensor_cores ? fast
                                    : on_matrices   ? matrix
                                                    : plain,
                                    threads);
    if (on_matrices)
        sf_define_matrices(&recipe, gpu);
    if (gpu->driver->shaders)
        sf_define(&recipe, "PITCH", side);
    define_heads(&recipe, spec, 0);
    sf_define(&recipe, "SUMS", state->sums);
    SF_TRY(sf_build(gpu, &recipe, &state->kernels[0]));
    if (sf_query_count(spec) >= 2 * LEAST_PART) {
        step->scratch = (int64_t)MAX_PARTS * state->sums * (int64_t)sizeof(float);
        recipe = start_recipe(step, parts, sf_block_threads(gpu, 256));
        sf_define(&recipe, "SUMS", state->sums);
        SF_TRY(sf_build(gpu, &recipe, &state->kernels[1]));
    }
    return sf_use_parts(gpu, step,
                        &(sf_parts){{spec->temperatures}, {(size_t)spec->heads * sizeof(float)}});
}

/* ---- Layer normalisation ---- */

static void pack_norm(void *bytes, const void *layer) {
    sf_pack_norm(layer, SF_PLANE, bytes);
}

static sfumo_status prepare_norm(sf_gpu *gpu, sf_step *step, attention_step *state) {
    static const char *const sources[] = {"attention_arguments.h", "features.h", "layer_norm.cl",
                                          NULL};
    const sf_layer *layer = step->layer;
    const int planes = (int)sf_ceil_div(layer->size[SF_C], SF_PLANE),
              most = sf_block_threads(gpu, 256) / WARP;
    const int split = (int)SF_MIN(sf_ceil_div(planes, PLANES_PER_THREAD), most);
    state->per_block = most / split * WARP;
    sf_recipe recipe = start_recipe(step, sources, split * state->per_block);
    sf_define(&recipe, "SPLIT", split);
    sf_define(&recipe, "CENTRES", layer->norm.centres);
    SF_TRY(sf_build(gpu, &recipe, &state->kernels[0]));
    return sf_use_constant(&gpu->device, step, sf_constant_digest(layer),
                           (int64_t)sizeof(float[2][SF_PLANE]) * planes, pack_norm, layer);
}

sfumo_status sf_prepare_gpu_attention(sf_gpu *gpu, sf_step *step, sf_heap *heap) {
    attention_step *state = step->state = sf_heap_new(heap, 1, sizeof *state);
    if (!state)
        return SF_OUT_OF_MEMORY();
    const sf_layer_kind kind = step->layer->kind;
    SF_TRY((kind == SF_LAYER_NORM         ? prepare_norm
            : kind == SF_WINDOW_ATTENTION ? prepare_windows
                                          : prepare_channels)(gpu, step, state));
    sf_format(step->name, sizeof step->name, "%s", state->kernels[0]->name);
    return SFUMO_OK;
}

/* ---- Launching ---- */

static sf_gpu_windows windows_over(const sf_windows *windows, const sf_patch *out, int axis) {
    sf_window_run run = sf_windows_over(windows, out->from[axis], out->size[axis]);
    return (sf_gpu_windows){windows->length, windows->step, windows->lead,
                            windows->end,    run.first,     run.count};
}

typedef struct job {
    sf_gpu *gpu;
    const sf_step *step;
    const sf_layer_launch *launch;
    sf_attention_arguments arguments;
} job;

static sfumo_status launch_blocks(job *job, int kernel, int64_t across, int64_t down) {
    const attention_step *state = job->step->state;
    const sf_layer *layer = job->step->layer;
    const int *size = job->launch->out.size;
    void *arena = job->launch->scratch.data;
    void *buffers[] = {arena, arena, job->step->constant ? job->step->constant->bytes.data : arena,
                       arena};
    const double work = sf_layer_flops(layer, size) +
                        SF_SAMPLE_WORK * (1 + layer->operand_count) * (double)sf_volume(size);
    return sf_launch_grid(job->gpu, state->kernels[kernel], (sf_grid){across, down, work}, buffers,
                          &job->arguments.first_block, job->launch->seconds);
}

/* Returns how many windows a head has in an image. */
static int64_t aim_at_windows(job *job, int head) {
    const sf_attention *spec = &job->step->layer->attention;
    sf_attention_arguments *a = &job->arguments;
    a->down = windows_over(sf_windows_down(spec, head), &job->launch->out, SF_Y);
    a->across = windows_over(sf_windows_across(spec, head), &job->launch->out, SF_X);
    return (int64_t)a->down.count * a->across.count;
}

static sfumo_status launch_windows(job *job, int first_head) {
    const attention_step *state = job->step->state;
    const sf_attention *spec = &job->step->layer->attention;
    sf_attention_arguments *a = &job->arguments;
    const int heads = sf_heads_alike(spec, first_head), images = job->launch->out.size[SF_N];
    const int64_t blocks =
        aim_at_windows(job, first_head) * sf_ceil_div(sf_query_count(spec), state->per_block);
    const int64_t enough = (int64_t)BLOCKS_IN_TURN * SF_MAX(job->gpu->multiprocessors, 1);
    a->scale = spec->scale;
    a->per_part =
        state->takes_heads_in_turn ? sf_clamp(blocks * heads * images / enough, 1, heads) : 1;
    while (heads % a->per_part)
        a->per_part--;
    a->parts = heads / (int)a->per_part;
    return launch_blocks(job, first_head > 0, blocks * a->parts, images);
}

static sfumo_status launch_channels(job *job) {
    const attention_step *state = job->step->state;
    const sf_attention *spec = &job->step->layer->attention;
    sf_attention_arguments *a = &job->arguments;
    const int64_t pixels = sf_query_count(spec), images = job->launch->out.size[SF_N],
                  units = spec->heads * aim_at_windows(job, 0),
                  parts = SF_MAX(SF_MIN(MAX_PARTS / (units * images), pixels / LEAST_PART), 1);
    a->sums = job->launch->scratch.offset;
    a->per_part = sf_round_up(sf_ceil_div(pixels, parts), 64);
    a->parts = (int)sf_ceil_div(pixels, a->per_part);
    const int64_t blocks = sf_ceil_div(units * a->parts, state->per_block);
    if (a->parts > 1) {
        a->phase = SF_SUM_PARTS;
        SF_TRY(launch_blocks(job, 0, blocks, images));
        SF_TRY(launch_blocks(job, 1, sf_ceil_div(state->sums, WARP), units * images));
        a->phase = SF_MIX_PARTS;
    }
    return launch_blocks(job, 0, blocks, images);
}

sfumo_status sf_launch_gpu_attention(sf_gpu *gpu, const sf_step *step,
                                     const sf_layer_launch *launch) {
    const attention_step *state = step->state;
    const sf_layer *layer = step->layer;
    const int *size = launch->out.size;
    job job = {gpu, step, launch, {.out = sf_gpu_patch_of(&launch->out)}};
    for (int k = 0; k < layer->operand_count; k++)
        job.arguments.in[k] = sf_gpu_patch_of(&launch->in[k]);
    gpu->may_be_alarmed |= step->tiling->type == SFUMO_F16;
    if (layer->kind == SF_LAYER_NORM) {
        job.arguments.epsilon = layer->norm.epsilon;
        return launch_blocks(
            &job, 0, sf_ceil_div((int64_t)size[SF_Y] * size[SF_X], state->per_block), size[SF_N]);
    }
    if (layer->kind == SF_CHANNEL_ATTENTION)
        return launch_channels(&job);
    for (int head = 0; head < layer->attention.heads;
         head += sf_heads_alike(&layer->attention, head))
        SF_TRY(launch_windows(&job, head));
    return SFUMO_OK;
}
