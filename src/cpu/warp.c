/* Warps: threads take parts of the result, which kernels/warp.c computes. */
#include "cpu/warp.h"

#include "run/turns.h"

enum { PART_WIDTH = 32 * SF_WARP_TILE };

typedef struct job {
    const sf_cpu *cpu;
    const sf_warp *warp;
    const sf_launch *launch;
    int64_t across, parts; /* in each row, and in each item */
    char fill[SF_MAX_CHANNELS * sizeof(double)];
} job;

static sfumo_tensor item_of(const sfumo_tensor *first, int64_t step, int64_t item) {
    return sf_item_at(&(sf_stack){*first, step}, item);
}

static void warp_part(void *context, int64_t task, int worker) {
    job *job = context;
    const sf_launch *launch = job->launch;
    const sf_warp *warp = job->warp;
    if (sf_must_stop(launch, !worker, (double)task / (double)(job->parts * launch->items)))
        return;
    const int64_t item = task / job->parts;
    const int guide = warp->guide != SF_BY_CONSTANT;
    const sfumo_tensor in = item_of(&launch->input, launch->input_steps[0], item),
                       out = item_of(&launch->output, launch->output_steps[0], item),
                       given = item_of(&launch->inputs[guide], launch->input_steps[guide], item);
    const sf_matrix matrix = sf_matrix_of(warp, &in, &given);
    const int left = (int)(task % job->across) * PART_WIDTH,
              top = (int)(task % job->parts / job->across) * SF_WARP_TILE;
    job->cpu->kernels->warp->warp(
        &(sf_warp_part){warp,
                        &out,
                        &given,
                        {&in, warp->canvas.border, job->fill},
                        &matrix,
                        left,
                        top,
                        SF_MIN(left + PART_WIDTH, warp->canvas.width),
                        SF_MIN(top + SF_WARP_TILE, warp->canvas.height),
                        sf_origin(&launch->scratch) + worker * sf_warp_scratch(warp, &in)});
}

static sfumo_status prepare(const sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    (void)heap;
    const sf_node *node = step->nodes;
    step->takes_batches = true;
    step->scratch = cpu->device.options.threads * sf_warp_scratch(node->warp, &node->input->tensor);
    return SFUMO_OK;
}

static void launch(const sf_cpu *cpu, const sf_step *step, const sf_launch *launch) {
    const sf_warp *warp = step->nodes->warp;
    job job = {cpu, warp, launch, sf_ceil_div(warp->canvas.width, PART_WIDTH)};
    job.parts = job.across * sf_ceil_div(warp->canvas.height, SF_WARP_TILE);
    sf_store_fill(&warp->canvas, launch->input.type, sf_channels(&launch->input), job.fill);
    sf_thread_pool_run(cpu->pool, job.parts * launch->items, warp_part, &job);
}

const sf_cpu_method sf_warping = {prepare, launch};
