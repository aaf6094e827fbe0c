#include "ir/lookup.h"

#include <limits.h>

#include "gpu/counts.h"

enum { ROWS = 4, TILED_ROWS = 8, THREADS = 128, MOST_HELD_BYTES = 24 << 10, CELL_BYTES = 1024 };

static const sfumo_tensor *table_of(const sf_node *node) {
    return node->lookup->table.data ? &node->lookup->table : &node->inputs[1]->tensor;
}

/* As SAMPLES in the kernel. */
static int samples_in_a_piece(const sf_node *node) {
    int size = sf_size_of(node->input->tensor.type), entry = sf_size_of(table_of(node)->type);
    return SF_PIECE_BYTES / (entry == sizeof(double) ? size : SF_MAX(size, entry));
}

static sfumo_status launch_lookup(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    const sf_gpu_kernel *kernel = state->kernels[0];
    const sf_lookup *lookup = step->nodes->lookup;
    const sfumo_tensor *input = &launch->input;
    sfumo_tensor table = step->constant ? lookup->table : launch->inputs[1];
    if (step->constant)
        table.data = step->constant->bytes.data;
    table.strides[1] = sf_column_step(&table);
    table.shape[1] = table.rank < 2 ? 1 : table.shape[1];
    sf_lookup_arguments arguments = {
        .strips = (int)sf_ceil_div(sf_height(input), state->rows),
        .channels = sf_channels(input),
        .counts = {lookup->down.count, lookup->across.count},
        .origins = {lookup->down.origin, lookup->across.origin},
        .reciprocals = {lookup->down.reciprocal, lookup->across.reciprocal}};
    void *entries =
        sf_view_of(gpu, &table, step->constant ? 0 : launch->input_steps[1], &arguments.table);
    void *buffers[] = {sf_view_of(gpu, input, launch->input_steps[0], &arguments.in),
                       sf_view_of(gpu, &launch->output, launch->output_steps[0], &arguments.out),
                       entries, entries};
    sf_grid grid = {sf_ceil_div((int64_t)sf_width(input) * arguments.channels,
                                (int64_t)kernel->threads * samples_in_a_piece(step->nodes)),
                    arguments.strips * launch->items,
                    2.0 * SF_SAMPLE_WORK * (double)(sf_elements(input) * launch->items)};
    return sf_launch_grid(gpu, kernel, grid, buffers, &arguments.first_block, launch->seconds);
}

static bool can_hold(const sf_gpu *gpu, int64_t bytes) {
    return bytes <= SF_MIN(MOST_HELD_BYTES, gpu->max_shared_bytes);
}

/* As CELLS in the kernel, or 0. A block's rows must meet no more than two rows of cells. */
static int cells_to_hold(const sf_gpu *gpu, const sf_node *node, int threads) {
    const sf_lookup *lookup = node->lookup;
    int met = (int)((float)(threads * SF_PIECE_BYTES + 4) * lookup->across.reciprocal) + 2;
    int cells = SF_MIN(met, lookup->across.count + 1);
    bool fits = node->input->tensor.type == SFUMO_U8 &&
                2 * TILED_ROWS * lookup->down.reciprocal <= 1 &&
                can_hold(gpu, 2 * (int64_t)cells * CELL_BYTES);
    return fits ? cells : 0;
}

sfumo_status sf_prepare_lookup(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {"count_arguments.h", "quads.h", "lookup.cl", NULL};
    const sf_node *node = step->nodes;
    const sfumo_tensor *table = table_of(node), *input = &node->input->tensor;
    const bool is_tiled = node->lookup->across.count;
    if ((int64_t)sf_width(input) * sf_channels(input) > INT_MAX / 2 / sf_size_of(table->type))
        return SF_FAIL(SFUMO_DEVICE_ERROR, "the rows of %s are too long for %s: use the cpu",
                       sf_describe(input).text, node->label);
    if (node->lookup->table.data)
        SF_TRY(
            sf_use_parts(gpu, step, &(sf_parts){{table->data}, {(size_t)sf_packed_size(table)}}));
    step->takes_batches = true;
    state->launch = launch_lookup;
    sf_recipe recipe = {sources, .threads = sf_block_threads(gpu, THREADS),
                        .argument_bytes = sizeof(sf_lookup_arguments)};
    sf_name_kernel(node, recipe.name, sizeof recipe.name);
    sf_append(&recipe.definitions, "#define ARGUMENTS sf_lookup_arguments\n");
    sf_define(&recipe, "TYPE", input->type);
    sf_define(&recipe, "ENTRY_SIZE", sf_size_of(table->type));
    sf_define(&recipe, "COLUMNS", is_tiled || table->rank < 2 ? 1 : (int)table->shape[1]);
    int cells = is_tiled ? cells_to_hold(gpu, node, recipe.threads) : 0;
    state->rows = !gpu->ptx ? 2 : cells ? TILED_ROWS : ROWS; /* others compile long code slowly */
    sf_define(&recipe, "ROWS", state->rows);
    sf_define(&recipe, "IS_TILED", is_tiled);
    sf_define(&recipe, "CELLS", cells);
    sf_define(&recipe, "IS_HELD", is_tiled ? cells > 0 : can_hold(gpu, sf_packed_size(table)));
    return sf_build(gpu, &recipe, &state->kernels[0]);
}
