/* Gaussians and boxes on bytes as products with banded matrices. See kernels/banded.cl. */
#include "gpu/byte_windows.h"

enum { WARP = 32, PIECE = 16, THREADS = 128, STAGES = 3 };
enum { WIDEST_BOX = UINT16_MAX / UINT8_MAX }; /* whose row sums fit 16 bits */
enum { ROWS_FOR_HALO = 8 };                   /* a strip is cut only into parts this much taller */

/* How many words a thread may keep from step to step, with three blocks on a multiprocessor and
 * with two. The rest of its registers hold sums and addresses. */
enum { WORDS_IN_THREE_BLOCKS = 120, MOST_WORDS = 176 };

/* The kernel's definitions of these names. */
typedef struct design {
    const sf_node *node;
    int size, left, depth, groups, parts;
} design;

static int tile_of(const design *self) {
    return THREADS / WARP * self->parts * PIECE * self->size;
}

static int shared_bytes_of(const design *self) {
    const int tile = tile_of(self), line = tile + 2 * self->depth * self->size * PIECE;
    return (PIECE * STAGES + (int)sizeof(int)) * line + 2 * PIECE * (tile + PIECE);
}

static int band_words_of(const design *self) {
    return 4 * self->depth + 2 * self->groups;
}

/* A thread keeps its share of the bands, and its history. */
static int kept_words_of(const design *self) {
    return self->size * (band_words_of(self) + 4 * self->parts * self->groups);
}

static int blocks_of(const design *self) {
    return kept_words_of(self) > WORDS_IN_THREE_BLOCKS ? 2 : 3;
}

static design design_for(const sf_node *node) {
    const sf_window *window = &node->window;
    const int64_t channels = sf_channels(&node->input->tensor);
    design self = {node, sf_size_of(node->input->tensor.type)};
    self.left = (int)sf_round_up(window->anchor_x * channels * self.size, PIECE);
    const int64_t right = (window->width - 1 - window->anchor_x) * channels;
    self.depth = (int)sf_ceil_div(self.left / self.size + PIECE + right, (int64_t)2 * PIECE);
    self.groups = (int)sf_ceil_div(window->height - 1 + PIECE, PIECE);
    self.parts = 4 / self.size;
    if (kept_words_of(&self) > WORDS_IN_THREE_BLOCKS)
        self.parts = 2;
    if (kept_words_of(&self) > MOST_WORDS)
        self.parts = 1;
    return self;
}

static bool are_within(const int32_t *taps, int count, double most) {
    for (int i = 0; i < count; i++)
        if (taps[i] > most)
            return false;
    return true;
}

bool sf_fits_bands(const sf_gpu *gpu, const sf_node *node) {
    const sf_window *window = &node->window;
    const double most = sf_types[node->input->tensor.type].high;
    const bool is_exact = node->kind == SF_BOX
                              ? window->width <= WIDEST_BOX
                              : are_within(node->integer_taps.row, window->width, most) &&
                                    are_within(node->integer_taps.column, window->height, most);
    if (!is_exact || !sf_multiplies_bytes(gpu))
        return false;
    const design self = design_for(node);
    return THREADS <= gpu->max_threads && kept_words_of(&self) <= MOST_WORDS &&
           shared_bytes_of(&self) <= gpu->max_shared_bytes;
}

static int tap_at(const sf_node *node, bool is_row, int index) {
    if (index < 0 || index >= (is_row ? node->window.width : node->window.height))
        return 0;
    if (node->kind == SF_BOX)
        return 1;
    return (is_row ? node->integer_taps.row : node->integer_taps.column)[index];
}

/* A lane gets two neighbouring results from each half of a product. So the row's band has its
 * results in an order that leaves a lane four neighbours in the end, and the column's band has its
 * inputs in the order in which the first product leaves them. */
static void fill_bands(uint8_t *bytes, const design *self) {
    const sf_node *node = self->node;
    int channels = sf_channels(&node->input->tensor), row_words = 4 * self->depth;
    int first_tap = self->left / self->size - node->window.anchor_x * channels;
    int count = band_words_of(self) * WARP * 4;
    for (int at = 0; at < count; at++) {
        int byte = at % 4, quarter = at / 4 % 4, line = at / 16 % 8, word = at / (4 * WARP), tap;
        int in_pairs = byte / 2 * 8 + 2 * quarter + byte % 2;
        if (word < row_words) {
            int input = word / 2 * PIECE + (self->size == 1 ? 4 * quarter + byte : in_pairs);
            int distance = input - first_tap - (line / 2 * 4 + word % 2 * 2 + line % 2);
            tap = distance % channels ? 0 : tap_at(node, true, distance / channels);
        } else {
            tap = tap_at(node, false,
                         (word - row_words) / 2 * PIECE + in_pairs - (word % 2 * 8 + line));
        }
        for (int i = 0; i < self->size; i++)
            bytes[i * count + at] = (uint8_t)(tap >> 8 * i);
    }
}

static sfumo_status use_bands(sf_gpu *gpu, sf_step *step, const design *self) {
    uint8_t bands[MOST_WORDS * WARP * 4];
    fill_bands(bands, self);
    const int size = self->size * band_words_of(self) * WARP * 4;
    return sf_use_parts(gpu, step, &(sf_parts){{bands}, {(size_t)size}});
}

/* Each strip starts by reading the rows above it, so strips are as tall as they can be while all
 * multiprocessors are busy. Very tall ones are cut, so that the slow ones at the sides even out. */
static sfumo_status launch_banded(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    sf_arguments arguments = state->arguments;
    const sfumo_tensor *in = &launch->input;
    const int64_t across =
        sf_ceil_div((int64_t)sf_width(in) * sf_channels(in) * sf_size_of(in->type), state->tile);
    const int64_t items = state->kernels[0]->is_batched ? launch->items : 1;
    const design self = design_for(step->nodes);
    const int64_t at_once = (int64_t)gpu->multiprocessors * blocks_of(&self);
    const int64_t tallest = sf_ceil_div(sf_height(in), SF_MAX(at_once / (across * items), 1));
    const int64_t cuts = tallest / (ROWS_FOR_HALO * sf_round_up(step->nodes->window.height, PIECE));
    arguments.u.sums.rows = (int)sf_round_up(sf_ceil_div(tallest, SF_MAX(cuts, 1)), PIECE);
    sf_dispatch dispatch = {state->kernels[0], in, &launch->output, across,
                            sf_ceil_div(sf_height(in), arguments.u.sums.rows)};
    return sf_dispatch_kernel(gpu, step, launch, dispatch, &arguments);
}

sfumo_status sf_prepare_banded(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {"quads.h",        "byte_lines.h", "byte_products.h",
                                          "banded_lines.h", "banded.cl",    NULL};
    design self = design_for(step->nodes);
    SF_TRY(use_bands(gpu, step, &self));
    sf_recipe recipe = {sources, .threads = THREADS};
    sf_name_variant(&recipe, step->nodes, "banded");
    sf_take_batches(step, &recipe);
    sf_define_byte_window(&recipe, step->nodes, &state->arguments);
    sf_define(&recipe, "ARITHMETIC", (int)sf_arithmetic_of(step->nodes));
    sf_define(&recipe, "LEFT", self.left);
    sf_define(&recipe, "DEPTH", self.depth);
    sf_define(&recipe, "GROUPS", self.groups);
    sf_define(&recipe, "PARTS", self.parts);
    sf_define(&recipe, "STAGES", STAGES);
    sf_define(&recipe, "MIN_BLOCKS", blocks_of(&self));
    state->launch = launch_banded;
    state->tile = tile_of(&self);
    return sf_build(gpu, &recipe, &state->kernels[0]);
}
