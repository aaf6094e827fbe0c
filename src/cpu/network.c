/* A network's layers: packing their weights, and dealing each tile out to the threads. */
#include "base/text.h"
#include "cpu/cpu.h"
#include "plan/tiling.h"

enum {
    MIN_WINOGRAD_INPUTS = 16,
    TASK_WORK = 1 << 19, /* multiply-adds */
    TASK_VECTORS = 1 << 11,
    TASKS_PER_THREAD = 16,
    LONGEST_RUN = 8, /* of panels in a task, each of which prefetches the next */
};

/* What a convolution's step keeps. */
typedef struct packing {
    const sf_layer *layer;
    int lanes, pitch;
    int64_t scratch; /* bytes for each thread */
    sf_conv conv;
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
    const int side = packing->conv.side;
    const struct point *points = side == 6 ? of_six : of_eight;
    double taps[3][3], columns[8][3];
    for (int tap = 0; tap < 9; tap++)
        taps[tap / 3][tap % 3] =
            sf_weight(packing->layer, packing->pitch, sum, input, tap / 3, tap % 3);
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

/* For each group of planes: the bias, the slopes, and then [tap or point][input][sum]. */
static void pack_weights(void *bytes, const void *source) {
    const packing *packing = source;
    const sf_layer *layer = packing->layer;
    const ptrdiff_t group = (ptrdiff_t)SF_CONV_GROUP * packing->lanes, inputs = sf_inputs(layer);
    const int across = layer->slide[SF_X].taps;
    float *terms = bytes;
    for (int first = 0; first < packing->conv.planes * packing->lanes;
         first += (int)group, terms += packing->conv.group_floats) {
        for (int o = 0; o < group; o++) {
            terms[o] = sf_term_of_sum(layer, layer->map.offset, packing->pitch, first + o);
            terms[group + o] = sf_term_of_sum(layer, layer->map.slope, packing->pitch, first + o);
        }
        for (ptrdiff_t at = 0; at < inputs * group; at++) {
            int input = (int)(at / group), sum = first + (int)(at % group);
            float *out = terms + 2 * group + at;
            if (packing->conv.side)
                transform_weights(packing, sum, input, out,
                                  sf_round_up(inputs, packing->lanes) * group);
            for (int tap = 0; tap < sf_taps(layer) && !packing->conv.side; tap++)
                out[tap * inputs * group] =
                    sf_weight(layer, packing->pitch, sum, input, tap / across, tap % across);
        }
    }
}

static sfumo_status prepare_conv(sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    const sf_layer *layer = step->layer;
    const int lanes = cpu->kernels->lanes, panel = cpu->kernels->panel;
    packing *made = step->state = sf_heap_new(heap, 1, sizeof *made);
    if (!made)
        return SF_OUT_OF_MEMORY();
    *made = (packing){layer, lanes, sf_pitch(layer, lanes)};
    sf_conv *conv = &made->conv;
    conv->layer = layer;
    conv->side = winograd_side(step);
    conv->is_plain =
        layer->map.curve <= SF_LEAKY && sf_phases(layer) == 1 && !layer->repeat && !layer->stores;
    conv->planes = (int)sf_ceil_div((int64_t)sf_phases(layer) * made->pitch, lanes);
    conv->in_planes = (int)sf_ceil_div(sf_inputs(layer), lanes);
    int64_t depth = conv->side ? (int64_t)conv->side * conv->side * conv->in_planes * lanes
                               : (int64_t)sf_taps(layer) * sf_inputs(layer);
    conv->group_floats = (depth * SF_CONV_GROUP + SF_CONV_TERMS) * lanes;
    made->scratch = conv->side ? sf_winograd_bytes(cpu->kernels, conv)
                               : (int64_t)sf_taps(layer) * conv->in_planes * panel * lanes *
                                     (int64_t)sizeof(float);
    step->scratch = cpu->device.options.threads * made->scratch;
    sf_format(step->name, sizeof step->name, "conv_%dto%d_%dx%d_%s", sf_inputs(layer),
              layer->size[SF_C], layer->slide[SF_X].taps, layer->slide[SF_Y].taps,
              conv->side ? "winograd" : "direct");
    if (!(conv->outlets = sf_heap_new(heap, (size_t)conv->planes, sizeof *conv->outlets)))
        return SF_OUT_OF_MEMORY();
    int64_t floats = sf_ceil_div(conv->planes, SF_CONV_GROUP) * conv->group_floats;
    return sf_use_constant(&cpu->device, step, sf_conv_digest(layer, made->pitch) + conv->side,
                           floats * (int64_t)sizeof(float), pack_weights, made);
}

sfumo_status sf_prepare_cpu_layer(sfumo_device *device, sf_step *step, sf_heap *heap) {
    const sf_layer *layer = step->layer;
    if (layer->kind == SF_CONV)
        return prepare_conv((sf_cpu *)device, step, heap);
    sf_format(step->name, sizeof step->name, "%s", sf_layer_kind_name(layer->kind));
    return layer->kind == SF_POOL ? sf_use_pool_weights(device, step) : SFUMO_OK;
}

typedef struct job {
    const sf_kernels *kernels;
    const sf_step *step;
    const sf_layer_launch *launch;
    int64_t units, per_task; /* rows, or a convolution's positions or patches */
    sf_conv conv;
    int groups,
        parts; /* with few positions, each panel's groups of planes are dealt out in parts */
    atomic_bool stored_nan;
} job;

static void compute_rows(void *context, int64_t task, int worker) {
    (void)worker;
    job *job = context;
    const int *size = job->launch->out.size;
    const float *terms = job->step->constant ? job->step->constant->bytes.data : NULL;
    int64_t planes = sf_ceil_div(size[SF_C], job->kernels->lanes);
    for (int64_t row = task * job->per_task; row < SF_MIN((task + 1) * job->per_task, job->units);
         row++)
        if (job->kernels->layer_row(job->step->layer, job->launch, terms,
                                    (int)(row / size[SF_Y] / planes),
                                    (int)(row / size[SF_Y] % planes), (int)(row % size[SF_Y])))
            job->stored_nan = true;
}

static void compute_panels(void *context, int64_t task, int worker) {
    const job *job = context;
    const packing *packing = job->step->state;
    int part = (int)(task % job->parts), panel = job->kernels->panel;
    int64_t first = task / job->parts * job->per_task,
            end = SF_MIN(first + job->per_task, job->units);
    for (; first < end; first += panel)
        (job->conv.side ? job->kernels->conv_winograd : job->kernels->conv_direct)(
            &job->conv, (sf_conv_part){first, (int)SF_MIN(end - first, panel),
                                       (int)((int64_t)job->groups * part / job->parts),
                                       (int)((int64_t)job->groups * (part + 1) / job->parts),
                                       sf_origin(&job->launch->scratch) + worker * packing->scratch,
                                       (int)sf_clamp(end - first - panel, 0, panel)});
}

/* The positions whose outputs, from phase `low` to phase `high`, all lie inside along an axis. */
static void find_inside(const sf_conv *conv, int axis, int low, int high, int *first, int *end) {
    int start = (axis == SF_Y ? conv->down : conv->across).first_output,
        factor = conv->layer->shuffle.factor[axis];
    *first = start + low < 0;
    *end = (int)sf_ceil_div(SF_MAX(conv->launch->out.size[axis] - start - high, 0), factor);
}

static void aim_outlet(const packing *packing, const sf_conv *conv, int plane) {
    const sf_layer *layer = conv->layer;
    const sf_patch *out = &conv->launch->out, *other = &conv->launch->in[1];
    const int lanes = packing->lanes, *factor = layer->shuffle.factor;
    sf_outlet *outlet = &conv->outlets[plane];
    outlet->biases = conv->packed + plane / SF_CONV_GROUP * conv->group_floats +
                     (ptrdiff_t)(plane % SF_CONV_GROUP) * lanes;
    outlet->slopes = outlet->biases + (ptrdiff_t)SF_CONV_GROUP * lanes;
    outlet->lanes =
        layer->stores ? SF_MIN(sf_phases(layer) * packing->pitch - plane * lanes, lanes) : 1;
    for (int lane = 0, sum = plane * lanes; lane < outlet->lanes; lane++, sum++) {
        int c = outlet->channels[lane] = sum % packing->pitch;
        int y = outlet->phase_y[lane] = sum / packing->pitch / factor[SF_X];
        int x = outlet->phase_x[lane] = sum / packing->pitch % factor[SF_X];
        outlet->offsets[lane] =
            c * out->stride[SF_C] + y * out->stride[SF_Y] + x * out->stride[SF_X];
    }
    int y = layer->stores ? 0 : *outlet->phase_y, x = layer->stores ? 0 : *outlet->phase_x;
    int channel_plane = layer->stores ? 0 : *outlet->channels / lanes;
    find_inside(conv, SF_Y, y, layer->stores ? factor[SF_Y] - 1 : y, &outlet->first_y,
                &outlet->end_y);
    find_inside(conv, SF_X, x, layer->stores ? factor[SF_X] - 1 : x, &outlet->first_x,
                &outlet->end_x);
    bool shares_residual =
        layer->size[SF_C] <= lanes && (layer->repeat > 1 || sf_phases(layer) == 1);
    if (layer->stores && (out->type != SFUMO_U8 || (layer->repeat && !shares_residual)))
        outlet->end_y = 0;

    y += conv->down.first_output, x += conv->across.first_output;
    outlet->out = sf_patch_at(out, 0, channel_plane, y, x);
    if (layer->repeat)
        outlet->residual = sf_patch_at(other, 0, channel_plane, layer->repeat > 1 ? 0 : y,
                                       layer->repeat > 1 ? 0 : x);
    for (int i = 0; i < 3; i++) {
        int axis = i ? SF_C + i : SF_N;
        outlet->steps[i] = out->stride[axis] * factor[axis];
        outlet->residual_steps[i] = other->stride[axis] * (layer->repeat > 1 ? 1 : factor[axis]);
    }
}

static void convolve(const sf_cpu *cpu, job *job) {
    const packing *packing = job->step->state;
    sf_conv *conv = &job->conv;
    *conv = packing->conv;
    conv->launch = job->launch;
    conv->stored_nan = &job->stored_nan;
    conv->packed = job->step->constant->bytes.data;
    conv->down = sf_sweep_along(conv->layer, job->launch, SF_Y);
    conv->across = sf_sweep_along(conv->layer, job->launch, SF_X);
    for (int plane = 0; plane < conv->planes; plane++)
        aim_outlet(packing, conv, plane);
    int step = conv->side ? conv->side - 2 : 1, panel = job->kernels->panel;
    job->units = job->launch->out.size[SF_N] * sf_ceil_div(conv->down.count, step) *
                 sf_ceil_div(conv->across.count, step);
    job->groups = (int)sf_ceil_div(conv->planes, SF_CONV_GROUP);
    int64_t work = panel * conv->group_floats * job->groups;
    int64_t run = job->units / panel / TASKS_PER_THREAD / cpu->device.options.threads;
    job->per_task = panel * SF_MAX(TASK_WORK / work, sf_clamp(run, 1, LONGEST_RUN));
    int64_t tasks = sf_ceil_div(job->units, job->per_task);
    job->parts = (int)sf_clamp(SF_MIN(cpu->device.options.threads / tasks, work / TASK_WORK), 1,
                               job->groups);
    sf_thread_pool_share(cpu->pool, tasks * job->parts, compute_panels, job);
}

static sfumo_status outcome(const job *job) {
    return job->stored_nan && job->step->refuses_nan ? SF_MET_NAN() : SFUMO_OK;
}

sfumo_status sf_launch_cpu_layer(sfumo_device *device, const sf_step *step,
                                 const sf_layer_launch *launch) {
    const sf_cpu *cpu = (sf_cpu *)device;
    const int *size = launch->out.size;
    job job = {cpu->kernels, step, launch};
    if (step->layer->kind == SF_CONV) {
        convolve(cpu, &job);
        return outcome(&job);
    }
    job.units = size[SF_N] * sf_ceil_div(size[SF_C], cpu->kernels->lanes) * size[SF_Y];
    int64_t row_cost =
        step->layer->kind == SF_MEAN ? (int64_t)launch->in->size[SF_Y] * launch->in->size[SF_X]
        : step->layer->kind == SF_REARRANGE ? 64 * (int64_t)size[SF_X]
                                            : (int64_t)size[SF_X] * sf_taps(step->layer);
    job.per_task = sf_ceil_div(TASK_VECTORS, row_cost);
    sf_thread_pool_share(cpu->pool, sf_ceil_div(job.units, job.per_task), compute_rows, &job);
    return outcome(&job);
}
