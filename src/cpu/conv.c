/* What the methods that multiply matrices share: groups of sums, their packed weights, and dealing
 * a launch out to the threads. */
#include "cpu/conv.h"

#include <string.h>

#include "base/text.h"

enum {
    FETCH_CYCLES = 8, /* for a cache line from the shared cache */
};

/* The inputs of the model's groups that have sums in these planes. */
static sf_span inputs_of(const sf_conv *conv, int first_plane, int planes) {
    const sf_layer *layer = conv->layer;
    const int groups = layer->weights.groups, all = sf_inputs(layer);
    if (groups < 2 || sf_phases(layer) > 1 || all <= SF_FEW_INPUTS)
        return (sf_span){0, all};
    int sums = layer->weights.outputs / groups, first = first_plane * conv->lanes / sums,
        last = (SF_MIN((first_plane + planes) * conv->lanes, layer->size[SF_C]) - 1) / sums;
    return (sf_span){first * (all / groups), (last - first + 1) * (all / groups)};
}

int sf_fold_at(const sf_layer *layer, int lanes, int plane) {
    const int pitch = sf_pitch(layer, lanes), first = plane * lanes,
              sums = layer->stores ? sf_phases(layer) * pitch - first
                                   : layer->size[SF_C] - first % pitch;
    int fold = layer->weights.groups > 1 ? 1 : SF_MOST_FOLD(lanes);
    while (fold > 1 && (sums * fold > lanes || sf_inputs(layer) % fold))
        fold /= 2;
    return fold;
}

sfumo_status sf_plan_conv(const sf_cpu *cpu, sf_step *step, sf_heap *heap, int points,
                          bool may_fold, const char *method) {
    const sf_layer *layer = step->layer;
    sf_conv_plan *plan = step->state = sf_heap_new(heap, 1, sizeof *plan);
    if (!plan)
        return SF_OUT_OF_MEMORY();
    const sf_conv *conv = &plan->conv;
    SF_TRY(sf_prepare_outlets(cpu, step, heap, &plan->conv));
    sf_conv_group *group = plan->groups =
        sf_heap_new(heap, (size_t)conv->planes + 1, sizeof *group);
    if (!group)
        return SF_OUT_OF_MEMORY();
    for (int plane = 0; plane < conv->planes; plane += group++->planes) {
        int planes = SF_MIN(SF_CONV_GROUP, conv->planes - plane);
        const int fold = may_fold ? sf_fold_at(layer, conv->lanes, plane) : 1;
        if (fold > 1 ||
            4 * inputs_of(conv, plane, planes).count > 5 * inputs_of(conv, plane, 1).count)
            planes = 1;
        sf_span inputs = inputs_of(conv, plane, planes);
        *group = (sf_conv_group){plane,
                                 planes,
                                 inputs.first,
                                 inputs.count,
                                 group->offset,
                                 fold,
                                 planes * conv->lanes / fold};
        group[1].offset = group->offset + group->sums * points * inputs.count;
    }
    plan->group_count = (int)(group - plan->groups);
    plan->uses = 1;
    sf_format(step->name, sizeof step->name, "conv_%dto%d_%dx%d_%s", sf_inputs(layer),
              layer->size[SF_C], layer->slide[SF_X].taps, layer->slide[SF_Y].taps, method);
    return SFUMO_OK;
}

typedef struct packing {
    const sf_cpu *cpu;
    const sf_conv_plan *plan;
    sf_group_packer *pack;
    float *weights;
} packing;

static void pack_group(void *context, int64_t index, int worker) {
    (void)worker;
    const packing *job = context;
    const sf_conv_group *group = &job->plan->groups[index];
    float *weights = job->weights + group->offset, listed[SF_MAX_LANES];
    job->pack(job->cpu, job->plan, group, weights);
    const int lanes = job->plan->conv.lanes, fold = group->fold;
    for (; fold > 1 && weights < job->weights + group[1].offset; weights += lanes) {
        memcpy(listed, weights, (size_t)lanes * sizeof *weights);
        for (int lane = 0; lane < lanes; lane++)
            weights[lane] = listed[lane % fold * group->sums + lane / fold];
    }
}

static void pack_groups(void *bytes, const void *source) {
    packing job = *(const packing *)source;
    job.weights = bytes;
    sf_thread_pool_share(job.cpu->pool, job.plan->group_count, pack_group, &job);
}

sfumo_status sf_pack_conv(sf_cpu *cpu, sf_step *step, sf_group_packer *pack) {
    const sf_conv_plan *plan = step->state;
    step->scratch = cpu->device.options.threads * plan->scratch;
    return sf_use_constant(&cpu->device, step,
                           sf_conv_digest(step->layer, plan->conv.pitch) + plan->side,
                           plan->groups[plan->group_count].offset * (int64_t)sizeof(float),
                           pack_groups, &(packing){cpu, plan, pack});
}

/* The threads form teams. A team takes its blocks in turn, and each member a part of the groups. */
typedef struct job {
    sf_conv_plan plan;
    sf_conv_kernel *kernel;
    int64_t units, teams, turns;
    int parts;
} job;

/* Blocks differ in size by one unit at most. */
static int64_t start_of(const job *job, int64_t block) {
    const int64_t blocks = job->teams * job->turns;
    return job->units / blocks * block + SF_MIN(block, job->units % blocks);
}

static void compute_block(void *context, int64_t task, int worker) {
    const job *job = context;
    const sf_conv_plan *plan = &job->plan;
    const int64_t turn = task % job->turns, part = task / job->turns % job->parts,
                  block = task / job->turns / job->parts * job->turns + turn,
                  first = start_of(job, block), end = start_of(job, block + 1);
    if (first < end)
        job->kernel(
            plan,
            (sf_conv_part){first, (int)(end - first), (int)(plan->group_count * part / job->parts),
                           (int)(plan->group_count * (part + 1) / job->parts),
                           sf_origin(&plan->conv.launch->scratch) + worker * plan->scratch,
                           turn + 1 < job->turns ? (int)(start_of(job, block + 2) - end) : 0});
}

/* Each block reads all the weights of its groups, and each part all the inputs of its block. This
 * finds the numbers of both with which the busiest thread ends soonest. */
static void deal(job *job, int threads, double unit_input) {
    const sf_conv_plan *plan = &job->plan;
    const sf_conv *conv = &plan->conv;
    const int groups = plan->group_count;
    const int64_t fewest = sf_ceil_div(job->units, plan->block);
    const double vectors = (double)plan->groups[groups].offset / conv->lanes,
                 fetch = (double)conv->lanes * sizeof(float) / SF_CACHE_LINE * FETCH_CYCLES,
                 unit_sums = vectors * plan->uses / 2 + fetch * conv->planes,
                 foreign = (SF_FOREIGN_COST - 1) * fetch *
                           (double)sf_volume(conv->launch->in->size) / conv->lanes /
                           (double)job->units;
    double best = (double)job->units * (unit_input + unit_sums) + vectors * fetch * (double)fewest;
    job->teams = job->parts = 1, job->turns = fewest;
    for (int most = threads; threads > 1 && most; most /= 2) {
        const int parts = SF_MIN(threads / most, groups);
        const int64_t teams = SF_MIN(most, job->units), turns = sf_ceil_div(fewest, teams);
        const double units = (double)job->units / (double)(teams * turns),
                     share = (double)sf_ceil_div(groups, parts) / groups;
        const double cycles =
            SF_SHARING_CYCLES + (double)turns * (units * (unit_input + (parts > 1 ? foreign : 0)) +
                                                 share * (units * unit_sums + vectors * fetch));
        if (cycles < best)
            best = cycles, job->teams = teams, job->turns = turns, job->parts = parts;
    }
}

bool sf_run_conv(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch,
                 sf_conv_kernel *kernel, int height, int width, double unit_input) {
    job job = {*(const sf_conv_plan *)step->state, kernel};
    const sf_conv *conv = &job.plan.conv;
    atomic_bool stored_nan = false;
    sf_aim_outlets(&job.plan.conv, launch, &stored_nan);
    job.plan.packed = step->constant->bytes.data;
    job.units = launch->out.size[SF_N] * sf_ceil_div(conv->down.count, height) *
                sf_ceil_div(conv->across.count, width);
    deal(&job, cpu->device.options.threads, unit_input);
    sf_thread_pool_share(job.teams * job.parts > 1 ? cpu->pool : NULL,
                         job.teams * job.parts * job.turns, compute_block, &job);
    return stored_nan;
}
