/* Convolutions: packing their weights, and dealing each tile out to the threads. */
#include "cpu/conv.h"

#include "base/text.h"
#include "cpu/network.h"
#include "plan/tiling.h"

enum {
    MIN_WINOGRAD_INPUTS = 16,
    TASK_WORK = 1 << 19, /* multiply-adds */
    TASKS_PER_THREAD = 16,
    LONGEST_RUN = 8, /* of panels in a task, each of which prefetches the next */
};

/* What a convolution's step keeps. */
typedef struct packing {
    sf_conv conv;
    sf_conv_weights weights;
    int64_t scratch; /* bytes for each thread */
} packing;

/* Smaller kernels are padded to 3x3. With few inputs, the transforms would cost more than they
 * save. The larger patch errs by some 1e-5 more, so it serves only where the result has 8 bits. */
static int winograd_side(const sf_step *step) {
    const sf_layer *layer = step->layer;
    for (const sf_slide *slide = &layer->slide[SF_Y]; slide <= &layer->slide[SF_X]; slide++)
        if (slide->taps < 2 || slide->taps > 3 || slide->stride > 1 || slide->dilation > 1)
            return 0;
    return sf_inputs(layer) < MIN_WINOGRAD_INPUTS ||
                   (layer->size[SF_Y] == 1 && layer->size[SF_X] == 1)
               ? 0
           : step->nodes->output->tensor.type == SFUMO_U8 ? 8
                                                          : 6;
}

/* Each point but the last evaluates the taps as a polynomial at `x`. */
static void transform_weights(const packing *packing, int sum, int input, float *out,
                              ptrdiff_t stride) {
    static const struct point {
        double x, scale;
    } of_six[] = {{0, 1 / 4.0}, {1, -1 / 6.0}, {-1, -1 / 6.0}, {2, 1 / 24.0}, {-2, 1 / 24.0}},
      of_eight[] = {{0, 1},         {1, -2 / 9.0},    {-1, -2 / 9.0},   {2, 1 / 90.0},
                    {-2, 1 / 90.0}, {0.5, 32 / 45.0}, {-0.5, 32 / 45.0}};
    const int side = packing->weights.side;
    const struct point *points = side == 6 ? of_six : of_eight;
    double taps[3][3], columns[8][3];
    for (int tap = 0; tap < 9; tap++)
        taps[tap / 3][tap % 3] =
            sf_weight(packing->conv.layer, packing->conv.pitch, sum, input, tap / 3, tap % 3);
#define AT_POINT(t, i)        \
    ((i) == side - 1 ? (t)[2] \
                     : points[i].scale * ((t)[0] + points[i].x * ((t)[1] + points[i].x * (t)[2])))
    for (int i = 0; i < side; i++) {
        for (int j = 0; j < 3; j++)
            columns[i][j] = AT_POINT(taps[j], i);
        for (int j = 0; j < side; j++)
            out[(i * side + j) * stride] = (float)AT_POINT(columns[i], j);
    }
}

static void pack_weights(void *bytes, const void *source) {
    const packing *packing = source;
    const sf_conv *conv = &packing->conv;
    const sf_layer *layer = conv->layer;
    const ptrdiff_t group = (ptrdiff_t)SF_CONV_GROUP * conv->lanes, inputs = sf_inputs(layer);
    const int across = layer->slide[SF_X].taps;
    float *packed = bytes;
    for (int first = 0; first < conv->planes * conv->lanes;
         first += (int)group, packed += packing->weights.group_floats) {
        for (ptrdiff_t at = 0; at < inputs * group; at++) {
            int input = (int)(at / group), sum = first + (int)(at % group);
            if (packing->weights.side)
                transform_weights(packing, sum, input, packed + at,
                                  sf_round_up(inputs, conv->lanes) * group);
            for (int tap = 0; tap < sf_taps(layer) && !packing->weights.side; tap++)
                packed[at + tap * inputs * group] =
                    sf_weight(layer, conv->pitch, sum, input, tap / across, tap % across);
        }
    }
}

static bool takes(const sf_cpu *cpu, const sf_step *step) {
    (void)cpu;
    return step->layer->kind == SF_CONV;
}

static sfumo_status prepare(sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    const sf_layer *layer = step->layer;
    const int64_t lanes = cpu->kernels->lanes, panel = cpu->kernels->conv->panel,
                  panel_bytes = panel * lanes * (int64_t)sizeof(float);
    packing *made = step->state = sf_heap_new(heap, 1, sizeof *made);
    if (!made)
        return SF_OUT_OF_MEMORY();
    const sf_conv *conv = &made->conv;
    SF_TRY(sf_prepare_outlets(cpu, step, heap, &made->conv));
    const int side = made->weights.side = winograd_side(step), points = side * side;
    int64_t depth =
        side ? points * lanes * conv->in_planes : (int64_t)sf_taps(layer) * sf_inputs(layer);
    made->weights.group_floats = depth * SF_CONV_GROUP * lanes;
    made->scratch =
        side ? points * ((conv->in_planes + SF_CONV_GROUP) * panel_bytes + 2 * SF_CACHE_LINE)
             : panel_bytes * sf_taps(layer) * conv->in_planes;
    step->scratch = cpu->device.options.threads * made->scratch;
    sf_format(step->name, sizeof step->name, "conv_%dto%d_%dx%d_%s", sf_inputs(layer),
              layer->size[SF_C], layer->slide[SF_X].taps, layer->slide[SF_Y].taps,
              side ? "winograd" : "direct");
    int64_t floats = sf_ceil_div(conv->planes, SF_CONV_GROUP) * made->weights.group_floats;
    return sf_use_constant(&cpu->device, step, sf_conv_digest(layer, conv->pitch) + side,
                           floats * (int64_t)sizeof(float), pack_weights, made);
}

typedef struct job {
    const sf_conv_kernels *kernels;
    packing packing;
    int64_t units, per_task; /* positions or patches */
    int groups,
        parts; /* with few positions, each panel's groups of planes are dealt out in parts */
} job;

static void compute_panels(void *context, int64_t task, int worker) {
    const job *job = context;
    const packing *packing = &job->packing;
    int part = (int)(task % job->parts), panel = job->kernels->panel;
    int64_t first = task / job->parts * job->per_task,
            end = SF_MIN(first + job->per_task, job->units);
    for (; first < end; first += panel)
        (packing->weights.side ? job->kernels->winograd : job->kernels->direct)(
            &packing->conv,
            (sf_conv_part){&packing->weights, first, (int)SF_MIN(end - first, panel),
                           (int)((int64_t)job->groups * part / job->parts),
                           (int)((int64_t)job->groups * (part + 1) / job->parts),
                           sf_origin(&packing->conv.launch->scratch) + worker * packing->scratch,
                           (int)sf_clamp(end - first - panel, 0, panel)});
}

static bool launch(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch) {
    job job = {cpu->kernels->conv, *(const packing *)step->state};
    sf_conv *conv = &job.packing.conv;
    sf_conv_weights *weights = &job.packing.weights;
    atomic_bool stored_nan = false;
    sf_aim_outlets(conv, launch, &stored_nan);
    weights->packed = step->constant->bytes.data;
    int stride = weights->side ? weights->side - 2 : 1, panel = job.kernels->panel;
    job.units = launch->out.size[SF_N] * sf_ceil_div(conv->down.count, stride) *
                sf_ceil_div(conv->across.count, stride);
    job.groups = (int)sf_ceil_div(conv->planes, SF_CONV_GROUP);
    int64_t work = panel * weights->group_floats * job.groups;
    int64_t run = job.units / panel / TASKS_PER_THREAD / cpu->device.options.threads;
    job.per_task = panel * SF_MAX(TASK_WORK / work, sf_clamp(run, 1, LONGEST_RUN));
    int64_t tasks = sf_ceil_div(job.units, job.per_task);
    job.parts =
        (int)sf_clamp(SF_MIN(cpu->device.options.threads / tasks, work / TASK_WORK), 1, job.groups);
    sf_thread_pool_share(cpu->pool, tasks * job.parts, compute_panels, &job);
    return stored_nan;
}

const sf_layer_method sf_convolving = {takes, prepare, launch};
