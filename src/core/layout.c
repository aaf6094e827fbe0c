/* Tile sizes, and the place of each value in the arena. */
#include <math.h>

#include "core/plan.h"

enum {
    MIN_TILE = 16,
    MAX_TILE = 8192, /* keeps a plane of features within 2^31 bytes */
    ALIGNMENT = 256,
    SLACK = 4096, /* after each value: convolutions may read, and ignore, a little past the end */
};

static int64_t padded_features(const sfumo_device *device, const sf_value *value) {
    return sf_round_up(value->features, device->feature_multiple);
}

/* The side of the largest square tile for which every layer's input and output fit together. */
static int64_t side_within(const sfumo_device *device, const sf_node *load, int64_t budget) {
    int64_t channels = 0;
    for (const sf_node *node = load + 1; node[-1].kind != SF_TILE_STORE; node++) {
        int64_t live = padded_features(device, node->input) + padded_features(device, node->output);
        channels = SF_MAX(channels, live);
    }
    double pixels = (double)budget / (double)(channels * sf_size_of(device->feature_type));
    return (int64_t)sqrt(pixels) - 2 * (int64_t)load->tile.pad;
}

/* All tiles have one size, so they are made as even as they can be. */
static int even_share(int64_t length, int64_t most) {
    return (int)sf_ceil_div(length, sf_ceil_div(length, most));
}

/* Sizes the tiles of the network that `load` opens. Returns whether they could be smaller. */
static bool size_tiles(const sfumo_device *device, sf_node *load, int64_t budget) {
    sf_tile *tile = &load->tile;
    int64_t fitting = side_within(device, load, budget);
    int64_t side = sf_clamp(fitting, MIN_TILE, MAX_TILE);
    if (tile->side)
        side = SF_MIN(side, tile->side);
    tile->width = even_share((int64_t)sf_width(&load->input->tensor) * tile->enlarge, side);
    tile->height = even_share((int64_t)sf_height(&load->input->tensor) * tile->enlarge, side);

    int64_t block = device->feature_block, rim = 2 * (int64_t)tile->pad;
    for (sf_node *node = load; node->kind != SF_TILE_STORE; node++, rim -= SF_CONV_SIDE - 1)
        node->output->tensor =
            (sfumo_tensor){.type = device->feature_type,
                           .rank = 4,
                           .shape = {padded_features(device, node->output) / block,
                                     tile->height + rim, tile->width + rim, block}};
    return side > MIN_TILE;
}

typedef struct slot {
    sf_value *value;
    int64_t size;
} slot;

typedef struct layout {
    const sfumo_plan *plan;
    slot *slots;
    int count;
} layout;

static void keep_alive(layout *layout, sf_value *value, int first, int last) {
    const sf_program *program = &layout->plan->program;
    const sfumo_device *device = layout->plan->device;
    value = sf_root(value);
    if ((value == program->input || value == program->output) && !sf_has_own_memory(device))
        return; /* the caller's memory serves */
    if (value->first_step < 0) {
        int64_t size = sf_round_up(sf_lay_out(device, &value->tensor) + SLACK, ALIGNMENT);
        layout->slots[layout->count++] = (slot){value, size};
        value->first_step = first;
    }
    value->last_step = last;
}

static void find_lifetimes(layout *layout) {
    const sfumo_plan *plan = layout->plan;
    for (int first = 0, end; first < plan->step_count; first = end) {
        end = sf_loop_end(plan, first);
        /* What a loop reads and writes lasts for all of it; features last a step or two. */
        keep_alive(layout, plan->steps[first].nodes->input, first, end - 1);
        keep_alive(layout, sf_last_node(&plan->steps[end - 1])->output, first, end - 1);
        for (int i = first; i < end - 1; i++)
            keep_alive(layout, sf_last_node(&plan->steps[i])->output, i, i + 1);
    }
}

static bool collide(const slot *a, const slot *b) {
    const sf_value *x = a->value, *y = b->value;
    return x->first_step <= y->last_step && y->first_step <= x->last_step &&
           x->tensor.offset < y->tensor.offset + b->size &&
           y->tensor.offset < x->tensor.offset + a->size;
}

/* Largest first, each at the lowest offset that is free for its lifetime. Returns the top. */
static int64_t assign_offsets(slot *slots, int count) {
    int64_t top = 0;
    for (int i = 0; i < count; i++) {
        for (int j = i + 1; j < count; j++) {
            if (slots[j].size > slots[i].size) {
                slot larger = slots[j];
                slots[j] = slots[i];
                slots[i] = larger;
            }
        }
        int64_t *offset = &slots[i].value->tensor.offset;
        for (int j = 0; j < i; j++) {
            if (collide(&slots[i], &slots[j])) {
                *offset = slots[j].value->tensor.offset + slots[j].size;
                j = -1;
            }
        }
        top = SF_MAX(top, *offset + slots[i].size);
    }
    return top;
}

sfumo_status sf_place_values(sfumo_plan *plan, int64_t budget, bool *can_shrink) {
    *can_shrink = false;
    for (int i = 0; i < plan->program.node_count; i++) {
        sf_node *node = &plan->program.nodes[i];
        sf_root(node->input)->first_step = sf_root(node->output)->first_step = -1;
        if (node->kind == SF_TILE_LOAD)
            *can_shrink |= size_tiles(plan->device, node, budget);
    }
    slot *slots = sf_region_new(&plan->region, (size_t)plan->step_count + 1, sizeof *slots);
    if (!slots)
        return SF_OUT_OF_MEMORY();
    layout layout = {plan, slots, 0};
    find_lifetimes(&layout);
    plan->scratch_offset = assign_offsets(slots, layout.count);

    int64_t scratch = 0;
    for (int i = 0; i < plan->step_count; i++)
        scratch = SF_MAX(scratch, plan->steps[i].scratch);
    plan->arena_size = plan->scratch_offset + sf_round_up(scratch, ALIGNMENT);
    return SFUMO_OK;
}
