/* What the methods that multiply matrices share: groups of sums, their packed weights, and dealing
 * a launch out to the threads. */
#include "cpu/conv.h"

#include "base/text.h"

enum {
    TASKS_PER_THREAD = 16,
    LONGEST_RUN = 8,       /* of blocks in a task, each of which prefetches the next */
    SHARING_CYCLES = 5000, /* that it costs to involve other threads */
    FETCH_CYCLES = 8,      /* for a cache line that another core or the shared cache has */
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

sfumo_status sf_plan_conv(const sf_cpu *cpu, sf_step *step, sf_heap *heap, int points,
                          const char *method) {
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
        if (4 * inputs_of(conv, plane, planes).count > 5 * inputs_of(conv, plane, 1).count)
            planes = 1;
        sf_span inputs = inputs_of(conv, plane, planes);
        *group = (sf_conv_group){plane, planes, inputs.first, inputs.count, group->offset};
        group[1].offset = group->offset + (ptrdiff_t)points * inputs.count * planes * conv->lanes;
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
    job->pack(job->cpu, job->plan, group, job->weights + group->offset);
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

/* A task takes a run of blocks, for a part of the groups. */
typedef struct job {
    sf_conv_plan plan;
    sf_conv_kernel *kernel;
    int64_t units, blocks, run;
    int parts;
} job;

/* Blocks differ in size by one unit at most. */
static int64_t start_of(const job *job, int64_t block) {
    return job->units / job->blocks * block + SF_MIN(block, job->units % job->blocks);
}

static void compute_blocks(void *context, int64_t task, int worker) {
    const job *job = context;
    const sf_conv_plan *plan = &job->plan;
    const int64_t part = task % job->parts, first = task / job->parts * job->run,
                  end = SF_MIN(first + job->run, job->blocks);
    sf_conv_part block = {.first = start_of(job, first),
                          .first_group = (int)(plan->group_count * part / job->parts),
                          .end_group = (int)(plan->group_count * (part + 1) / job->parts),
                          .scratch =
                              sf_origin(&plan->conv.launch->scratch) + worker * plan->scratch};
    block.following = (int)(start_of(job, first + 1) - block.first);
    for (int64_t next = first + 1; next <= end; next++, block.first += block.count) {
        block.count = block.following;
        block.following = next < end ? (int)(start_of(job, next + 1) - start_of(job, next)) : 0;
        job->kernel(plan, block);
    }
}

/* Each block reads all the weights of its groups, and each part all the inputs of its block. This
 * finds the numbers of both with which the busiest thread ends soonest. */
static void deal(job *job, int threads, double unit_input) {
    const sf_conv_plan *plan = &job->plan;
    const int groups = plan->group_count;
    const int64_t fewest = sf_ceil_div(job->units, plan->block);
    const double vectors = (double)plan->groups[groups].offset / plan->conv.lanes,
                 unit_sums = vectors * plan->uses / 2 + FETCH_CYCLES * plan->conv.planes,
                 weights =
                     vectors * plan->conv.lanes * sizeof(float) / SF_CACHE_LINE * FETCH_CYCLES;
    double best = (double)job->units * (unit_input + unit_sums) + weights * (double)fewest;
    job->blocks = job->run = fewest, job->parts = 1;
    for (int teams = threads; threads > 1 && teams; teams /= 2) {
        int parts = SF_MIN(threads / teams, groups);
        int64_t blocks = SF_MIN(sf_round_up(fewest, teams), job->units),
                turns = sf_ceil_div(blocks, teams);
        double units = (double)job->units / (double)blocks,
               share = (double)sf_ceil_div(groups, parts) / groups;
        double cycles = SHARING_CYCLES + (double)turns * (units * unit_input +
                                                          share * (units * unit_sums + weights));
        if (cycles < best) {
            best = cycles;
            job->blocks = blocks, job->parts = parts;
            job->run = sf_clamp(turns / TASKS_PER_THREAD, 1, LONGEST_RUN);
        }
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
    sf_thread_pool_share(cpu->pool, sf_ceil_div(job.blocks, job.run) * job.parts, compute_blocks,
                         &job);
    return stored_nan;
}
