#include "stages/upscaler.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

/* A multiple of every likely period, and more than any likely model loses. */
enum { PROBE = 384, MAX_PERIOD = 128, MAX_PHASE = 32 };

static sfumo_status build_graph(sf_net_builder *builder, const sf_model *model, sf_net_tensor *x) {
    for (int axis = SF_C; model->channels_last && axis < SF_X; axis++)
        sf_swap_axes(x, axis, axis + 1);
    return sf_net_model(builder, model, x);
}

/* Turns the graph's result into NCHW. */
static sfumo_status as_picture(sf_net_builder *builder, const sf_upscaler *upscaler,
                               sf_net_tensor *x) {
    for (int axis = SF_X; upscaler->gives_channels_last && x->rank == SF_AXES && axis > SF_C;
         axis--)
        sf_swap_axes(x, axis, axis - 1);
    if (x->constant || x->rank != SF_AXES || x->shape[SF_N] != 1 ||
        x->shape[SF_C] != upscaler->channels)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "turns a picture of %d channels into %s, not into another: try infer",
                       upscaler->channels, sf_describe_net_tensor(x).text);
    return sf_conform(builder, sf_nchw, x);
}

/* The size of the graph's result, for an input that is large enough to show the layout too. */
static sfumo_status run_on_shapes(sf_upscaler *upscaler, int64_t rows, int64_t columns,
                                  int64_t result[SF_AXES]) {
    sf_heap heap = {0};
    sf_net_builder builder = {&heap, .name = "input"};
    sf_net_tensor x = {SF_AXES, {1, upscaler->channels, rows, columns}};
    sfumo_status status = sf_net_load(&builder, sf_nchw, (sf_load_spec){1}, &x);
    if (!status)
        status = build_graph(&builder, &upscaler->model, &x);
    if (!status) {
        upscaler->gives_channels_last =
            x.shape[SF_X] < x.shape[SF_C] && x.shape[SF_X] <= SF_RGBA_CHANNELS;
        status = as_picture(&builder, upscaler, &x);
    }
    memcpy(result, x.shape, SF_AXES * sizeof *result);
    upscaler->too_deep = builder.network.count == SF_MAX_LAYERS;
    sf_heap_free(&heap);
    return status;
}

/* The side of the graph's result for a square. */
static sfumo_status probe(sf_upscaler *upscaler, int side, int64_t *result) {
    int64_t size[SF_AXES];
    SF_TRY(run_on_shapes(upscaler, side, side, size));
    return (*result = size[SF_X]) == size[SF_Y]
               ? SFUMO_OK
               : SF_FAIL(SFUMO_BAD_DATA, "does not treat rows and columns alike");
}

/* Or 0. */
static int64_t declared_channels(const sf_model *model) {
    return model->input_shape[model->channels_last ? SF_X : SF_C];
}

/* Finds the channels and a length that the graph takes. If none does, the first reason stands. */
static sfumo_status find_input(sf_upscaler *upscaler, int64_t *result) {
    static const int likely[] = {3, 1, 4};
    int64_t channels = declared_channels(&upscaler->model);
    char reason[SF_ERROR_SIZE] = "";
    for (upscaler->length = PROBE; upscaler->length < PROBE + MAX_PHASE; upscaler->length++) {
        for (int i = 0; i < SF_COUNT(likely); i++) {
            upscaler->channels = likely[i];
            if (channels && channels != upscaler->channels)
                continue;
            sfumo_status status = probe(upscaler, upscaler->length, result);
            if (status != SFUMO_BAD_DATA || upscaler->too_deep)
                return status;
            if (!*reason)
                sf_format(reason, sizeof reason, "%s", sfumo_error());
        }
    }
    return SF_FAIL(SFUMO_BAD_DATA, "%s", reason);
}

static sfumo_status measure_graph(sf_upscaler *upscaler) {
    int64_t first = 0, second = 0;
    SF_TRY(find_input(upscaler, &first));
    SF_TRY(probe(upscaler, upscaler->length + PROBE, &second));
    upscaler->gain = (double)(second - first) / PROBE;
    if (upscaler->gain < 1)
        return SF_FAIL(SFUMO_BAD_DATA, "its output does not grow with its input: try infer");
    upscaler->lost = llround(upscaler->gain * upscaler->length) - first;
    for (upscaler->period = 1; upscaler->period <= MAX_PERIOD; upscaler->period++) {
        sfumo_status status = PROBE % upscaler->period
                                  ? SFUMO_BAD_DATA
                                  : probe(upscaler, upscaler->length + upscaler->period, &second);
        if (status != SFUMO_BAD_DATA &&
            (status || (double)(second - first) == upscaler->gain * upscaler->period))
            return status;
    }
    upscaler->period = PROBE;
    return SFUMO_OK;
}

/* A model exported for one size may resize to sizes of that one. At its own size, they show scales.
 */
static sfumo_status free_sizes(const sf_upscaler *upscaler) {
    const int64_t *declared = upscaler->model.input_shape + !upscaler->model.channels_last;
    if (!declared[1] || !declared[2])
        return SFUMO_BAD_DATA;
    sf_heap heap = {0};
    sf_net_builder builder = {&heap, .name = "input"};
    sf_net_tensor x = {
        SF_AXES, {1, SF_MAX(declared_channels(&upscaler->model), 1), declared[1], declared[2]}};
    sfumo_status status = sf_net_load(&builder, sf_nchw, (sf_load_spec){1}, &x);
    builder.frees_sizes = true;
    if (!status)
        status = build_graph(&builder, &upscaler->model, &x);
    sf_heap_free(&heap);
    return status;
}

/* An exporter may have fixed every size in the graph. Otherwise the earlier reason stands. */
static sfumo_status take_declared_size(sf_upscaler *upscaler) {
    const int64_t *declared = upscaler->model.input_shape + !upscaler->model.channels_last;
    const int64_t rows = declared[1], columns = declared[2];
    int64_t size[SF_AXES];
    if (!rows || !columns || !(upscaler->channels = (int)declared_channels(&upscaler->model)))
        return SFUMO_BAD_DATA;
    SF_TRY(run_on_shapes(upscaler, rows, columns, size));
    const int64_t gain = size[SF_Y] / rows;
    if (size[SF_Y] != gain * rows || size[SF_X] != gain * columns)
        return SF_FAIL(SFUMO_BAD_DATA, "its output is no whole multiple of its input: try infer");
    upscaler->only[SF_Y] = rows, upscaler->only[SF_X] = columns;
    upscaler->gain = (double)gain;
    upscaler->lost = 0;
    upscaler->period = 1;
    return SFUMO_OK;
}

/* What waifu2x's customary names say, or 0. */
static int scale_in_name(const char *name) {
    return strstr(name, "scale2")
               ? 2
               : strstr(name, "noise") && !strstr(name, "scale") && !strcasestr(name, "2x");
}

sfumo_status sf_measure_upscaler(sf_upscaler *upscaler, int stated_scale) {
    const sf_model *model = &upscaler->model;
    SF_TRY(sf_check_operators(model));
    if (model->input_rank != SF_AXES && model->input_rank != SF_ABSENT)
        return SF_FAIL(SFUMO_BAD_DATA, "takes %d axes, and an upscaler takes 4: try infer",
                       model->input_rank);
    int64_t channels = declared_channels(model);
    if (channels && channels != 1 && channels != 3 && channels != 4)
        return SF_FAIL(SFUMO_BAD_DATA, "takes %lld channels, and an upscaler takes 1, 3 or 4",
                       (long long)channels);
    upscaler->channels = (int)channels;
    upscaler->gain = model->scale;
    upscaler->enlarge = upscaler->period = 1;
    sfumo_status status = model->scale ? SFUMO_OK : measure_graph(upscaler);
    if (status == SFUMO_BAD_DATA && !upscaler->too_deep && !(status = free_sizes(upscaler)))
        status = measure_graph(upscaler);
    SF_TRY(status == SFUMO_BAD_DATA && !upscaler->too_deep ? take_declared_size(upscaler) : status);
    if (upscaler->gain != 1 || model->scale)
        return !stated_scale || stated_scale == upscaler->gain
                   ? SFUMO_OK
                   : SF_FAIL(SFUMO_BAD_ARGUMENT, "enlarges %g times, whatever --model-scale says",
                             upscaler->gain);
    int scale = stated_scale ? stated_scale : scale_in_name(sf_base_name(upscaler->name));
    if (!scale && model->hides_scale)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "does not say whether it doubles or denoises: give --model-scale 2 or 1");
    upscaler->enlarge = SF_MAX(scale, 1);
    return SFUMO_OK;
}

/* Enlarges and pads. A load does both for nothing, so one that `x` comes straight from is redone.
 */
static sfumo_status extend(sf_net_builder *builder, const sf_upscaler *upscaler,
                           const int64_t *before, const int64_t *after, sf_net_tensor *x) {
    int enlarge = upscaler->enlarge;
    bool mirrors = upscaler->model.mirrors_edge || upscaler->mirror;
    const sf_layer *source = &builder->network.layers[x->source.layer];
    if (mirrors || source->kind != SF_LOAD ||
        sf_volume(source->size) != sf_volume(x->source.box.size)) {
        SF_TRY(sf_net_resize(builder, SFUMO_RESIZE_NEAREST, x->shape[SF_Y] * enlarge,
                             x->shape[SF_X] * enlarge, x));
        return sf_net_pad(builder, before, after,
                          mirrors ? SFUMO_BORDER_REFLECT101 : SFUMO_BORDER_REPLICATE, 0, x);
    }
    sf_load_spec load = source->load;
    load.enlarge = enlarge;
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        load.pad[axis] = (int)before[axis];
        x->shape[axis] = before[axis] + x->shape[axis] * enlarge + after[axis];
    }
    return sf_net_load(builder, sf_nchw, load, x);
}

static sfumo_status add_picture(sf_net_builder *builder, sf_net_tensor picture, sf_net_tensor *x) {
    SF_TRY(sf_net_resize(builder, SFUMO_RESIZE_NEAREST, x->shape[SF_Y], x->shape[SF_X], &picture));
    return sf_net_combination(builder, SF_ADD, x, picture);
}

sfumo_status sf_net_upscaler(sf_net_builder *builder, const sf_upscaler *upscaler,
                             sf_net_tensor *x) {
    int64_t before[SF_AXES] = {0}, after[SF_AXES] = {0}, wanted[SF_AXES];
    int64_t pad =
        (int64_t)ceil((double)SF_MAX(upscaler->lost, 0) / 2 / upscaler->gain) + upscaler->mirror;
    int64_t excess = (llround(2 * (double)pad * upscaler->gain) - upscaler->lost) / 2;
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        int64_t length = x->shape[axis] * upscaler->enlarge;
        wanted[axis] = (int64_t)((double)length * upscaler->gain);
        before[axis] = pad;
        after[axis] = pad + sf_mod(upscaler->length - length - 2 * pad, upscaler->period);
        if (upscaler->only[axis] && (after[axis] = upscaler->only[axis] - length) < 0)
            return SF_FAIL(SFUMO_BAD_DATA,
                           "%s: was exported for %lldx%lld pixels only: export it with a free "
                           "height and width",
                           upscaler->name, (long long)upscaler->only[SF_X],
                           (long long)upscaler->only[SF_Y]);
    }
    const sf_net_tensor picture = *x;
    SF_TRY(extend(builder, upscaler, before, after, x));
    sfumo_status status = build_graph(builder, &upscaler->model, x);
    if (!status)
        status = as_picture(builder, upscaler, x);
    for (int axis = SF_Y; axis <= SF_X && !status; axis++)
        status = x->shape[axis] < excess + wanted[axis]
                     ? SF_FAIL(SFUMO_BAD_DATA, "gives too small a result for this picture")
                     : sf_net_slice(builder, axis, excess, 1, wanted[axis], x);
    if (!status && upscaler->model.gives_residual)
        status = add_picture(builder, picture, x);
    return status ? SF_BLAME(status, "%s", upscaler->name) : SFUMO_OK;
}
