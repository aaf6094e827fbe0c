/* Cutting a plan into pieces, each the plan of a region: so that a picture fits a device, so
 * that a long step can be cancelled and lets other calls in, or so that devices can share it. */
#include <math.h>
#include <stdlib.h>

#include "plan/plan.h"

enum { MAX_PIECES = 4096, LEAST_ROWS = 32, LEAST_SLICE_ROWS = 8 };

/* Estimates, in seconds, of a step that is worth cutting and of each of its pieces. */
#define LONG_STEP 0.15
#define SHORT_STEP 0.075

/* What a CPU's thread, or a whole GPU, does in a second. Taps are multiply-adds from registers,
 * so an operation of a pointwise node counts for several. */
#define THREAD_FLOPS 6e10
#define GPU_FLOPS 2e12
#define POINTWISE_WEIGHT 4
#define HOST_BYTES 1e10

/* How much of the inputs the pieces may read: to be short, and to be no more than long. */
#define SLIGHT_REPETITION 1.02
#define MOST_REPETITION 1.2

/* The most of the inputs that a band may read, if it is one of several that run at once. */
#define LARGEST_SHARED 0.8

typedef struct grid {
    int down, across;
} grid;

static sfumo_rect extent_of(const sfumo_plan *plan) {
    const int64_t *shape = plan->program.output->tensor.shape;
    return (sfumo_rect){plan->part.region.x, plan->part.region.y, shape[1], shape[0]};
}

static sfumo_rect cell_of(const sfumo_plan *plan, grid grid, int index) {
    sfumo_rect all = extent_of(plan);
    int row = index / grid.across, column = index % grid.across;
    int64_t x = all.width * column / grid.across, y = all.height * row / grid.down;
    return (sfumo_rect){all.x + x, all.y + y, all.width * (column + 1) / grid.across - x,
                        all.height * (row + 1) / grid.down - y};
}

/* Bands of rows, while those are tall enough. */
static grid grid_of(const sfumo_plan *plan, int count) {
    sfumo_rect all = extent_of(plan);
    int down = (int)sf_clamp(all.height / LEAST_ROWS, 1, count);
    return (grid){down, (int)SF_MIN(sf_ceil_div(count, down), all.width)};
}

static bool can_cut(const sfumo_plan *plan) {
    const sf_part *part = &plan->part;
    bool can = !plan->is_piece && !part->first && part->count == plan->graph->stage_count &&
               !part->layers && !part->windows && sf_elements(&plan->program.output->tensor);
    for (int i = 0; can && i < plan->program.output_count; i++)
        can = sf_follows_region(&plan->program, i);
    return can;
}

static bool lies_in(sfumo_rect part, sfumo_rect all) {
    return part.x >= all.x && part.x + part.width <= all.x + all.width && part.y >= all.y &&
           part.y + part.height <= all.y + all.height;
}

/* The shares of the plan's inputs that the pieces read together, and that the largest reads. */
typedef struct shares {
    double total, largest;
} shares;

/* Infinite if the plan cannot be cut so. */
static shares measure(sfumo_plan *plan, grid grid) {
    const shares impossible = {INFINITY, INFINITY};
    if (!plan->lowering &&
        sf_share_lowering(plan->graph, plan->given, &plan->program.usage, &plan->lowering))
        return impossible;
    shares found = {0};
    for (int index = 0; index < grid.down * grid.across; index++) {
        sfumo_rect needs[SF_MAX_PORTS];
        if (sf_find_needs(&plan->lowering->program, cell_of(plan, grid, index), needs))
            return impossible;
        double read = 0, all = 0;
        for (int i = 0; i < plan->program.input_count; i++) {
            sfumo_rect held = sf_plan_needs(plan, i);
            if (!lies_in(needs[i], held))
                return impossible;
            read += (double)(needs[i].width * needs[i].height);
            all += (double)(held.width * held.height);
        }
        found = (shares){found.total + read / all, fmax(found.largest, read / all)};
    }
    return found;
}

void sf_free_pieces(sfumo_plan *plan) {
    while (plan->piece_count)
        sfumo_plan_free(plan->pieces[--plan->piece_count]);
    free(plan->pieces);
    plan->pieces = NULL;
}

/* On the host, bands of a single picture write their margins too, which spares them a copy. */
static sfumo_status make_pieces(sfumo_plan *plan, grid grid) {
    const sf_program *program = &plan->program;
    bool keeps_margins = !sf_has_own_memory(plan->device) && grid.across == 1 && !plan->needs &&
                         program->output_count == 1 && !program->usage.batch;
    int count = grid.down * grid.across;
    if (!(plan->pieces = calloc((size_t)count, sizeof(sfumo_plan *))))
        return SF_OUT_OF_MEMORY();
    sfumo_status status = SFUMO_OK;
    for (; !status && plan->piece_count < count; plan->piece_count++)
        status = sf_plan_piece(plan, cell_of(plan, grid, plan->piece_count), keeps_margins,
                               &plan->pieces[plan->piece_count]);
    if (status)
        sf_free_pieces(plan);
    return status;
}

bool sf_cut_to_fit(sfumo_plan *plan, double least_count) {
    char cause[SF_ERROR_SIZE];
    sf_format(cause, sizeof cause, "%s", sfumo_error());
    double before = 1;
    sfumo_status status = SFUMO_NO_MEMORY;
    for (int count = (int)fmin(ceil(least_count), MAX_PIECES);
         status == SFUMO_NO_MEMORY && count <= MAX_PIECES && can_cut(plan); count *= 2) {
        grid grid = grid_of(plan, count);
        double largest = measure(plan, grid).largest;
        if (largest > 0.95 * before) /* more pieces are hardly smaller */
            break;
        before = largest;
        status = make_pieces(plan, grid);
    }
    sf_set_error("%s", cause);
    return plan->needs_pieces = !status;
}

static double longest_step(const sfumo_plan *plan) {
    const sfumo_device *device = plan->device;
    double speed = sf_has_own_memory(device) ? GPU_FLOPS : THREAD_FLOPS * device->options.threads,
           longest = 0;
    for (const sf_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        double flops = 0;
        for (int i = 0; i < step->count && !step->tiling; i++)
            flops += sf_node_flops(&step->nodes[i]) *
                     (sf_kind_of(&step->nodes[i])->reach == SF_POINTWISE ? POINTWISE_WEIGHT : 1);
        longest = fmax(longest, flops * (double)step->items / speed);
    }
    return longest + sf_port_bytes(&plan->program) / HOST_BYTES;
}

/* A network is short enough from layer to layer, and the reference stays whole, to judge pieces. */
sfumo_status sf_cut_long_steps(sfumo_plan *plan) {
    double seconds = longest_step(plan);
    if (seconds < LONG_STEP || !can_cut(plan) || plan->device->runs_plain_layers)
        return SFUMO_OK;
    double most = fmin(MAX_PIECES, (double)extent_of(plan).height);
    for (int count = (int)fmin(ceil(seconds / SHORT_STEP), most); count > 1; count = count * 2 / 3)
        if (measure(plan, (grid){count, 1}).total <=
            (seconds / count < LONG_STEP ? SLIGHT_REPETITION : MOST_REPETITION))
            return make_pieces(plan, (grid){count, 1});
    return SFUMO_OK;
}

int sf_count_slices(sfumo_plan *plan, int devices, int most) {
    if (!can_cut(plan))
        return 1;
    int slices = (int)sf_clamp(extent_of(plan).height / LEAST_SLICE_ROWS, 1, most);
    return measure(plan, (grid){SF_MIN(devices, slices), 1}).largest <= LARGEST_SHARED ? slices : 1;
}

sfumo_rect sf_band_of(const sfumo_plan *plan, int first, int count, int slices) {
    sfumo_rect band = cell_of(plan, (grid){slices, 1}, first),
               last = cell_of(plan, (grid){slices, 1}, first + count - 1);
    band.height = last.y + last.height - band.y;
    return band;
}
