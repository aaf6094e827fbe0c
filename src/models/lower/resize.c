/* ONNX's Resize and ncnn's Interp, as a table of weights for each axis. */
#include <math.h>

#include "models/lower/ncnn.h"

enum { NEAREST, LINEAR, CUBIC };
enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, TF_HALF_PIXEL, TF_CROP };
enum { BY_F32_STEPS = TF_CROP + 1 }; /* as ASYMMETRIC, with the rounding of ncnn's nearest */
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL, EARLY /* up if shrinking, else down */ };
enum { STRETCH, NOT_LARGER, NOT_SMALLER };

typedef struct method {
    int mode, transform, rounding, policy;
    double cubic;
    bool excludes_outside, antialias;
    bool in_f32; /* the nearest is found as a runtime finds it */
    float fill;
} method;

typedef struct scaling {
    int64_t from, to;
    double scale, begin, end; /* the last two for TF_CROP */
} scaling;

static double position_of(const method *method, const scaling *axis, int64_t index) {
    double at = (double)index, last = (double)axis->from - 1,
           length = axis->scale * (double)axis->from, steps = (double)axis->to - 1;
    double centred = (at + 0.5) / axis->scale - 0.5;
    switch (method->transform) {
    case SYMMETRIC: return centred + (double)axis->from / 2 * (1 - (double)axis->to / length);
    case PYTORCH: return axis->to > 1 ? centred : 0;
    case ALIGN_CORNERS: return axis->to > 1 ? at * last / steps : 0;
    case ASYMMETRIC: return at / axis->scale;
    case TF_HALF_PIXEL: return (at + 0.5) / axis->scale;
    case TF_CROP:
        return axis->to > 1 ? (axis->begin + at * (axis->end - axis->begin) / steps) * last
                            : (axis->begin + axis->end) * last / 2;
    default: return centred;
    }
}

/* Rounding decides which pixel is the nearest, so each step rounds as it does in the runtimes. */
static double position_in_f32(const method *method, const scaling *axis, int64_t index) {
    float at = (float)index, scale = (float)axis->scale, from = (float)axis->from;
    float centred = (at + 0.5f) / scale - 0.5f;
    switch (method->transform) {
    case HALF_PIXEL: return centred;
    case SYMMETRIC:
        return from / 2 * (1 - (float)axis->to / (scale * from)) + (at + 0.5) / scale - 0.5;
    case PYTORCH: return axis->to > 1 ? centred : 0;
    case ASYMMETRIC: return at / scale;
    case TF_HALF_PIXEL: return (at + 0.5f) / scale;
    case BY_F32_STEPS: return at * (float)(1 / axis->scale);
    default: return position_of(method, axis, index);
    }
}

static double weight_at(const method *method, double distance) {
    double d = fabs(distance), a = method->cubic;
    if (method->mode == LINEAR)
        return fmax(1 - d, 0);
    return d <= 1  ? ((a + 2) * d - (a + 3)) * d * d + 1
           : d < 2 ? a * (((d - 5) * d + 8) * d - 4)
                   : 0;
}

static double nearest_to(const method *method, double scale, double position) {
    double tie = method->in_f32 ? 1e-6 : 0; /* ONNX Runtime's tolerance */
    position = (float)position;
    switch (method->rounding) {
    case PREFER_FLOOR: return ceil(position - 0.5 - tie);
    case PREFER_CEIL: return floor(position + 0.5 + tie);
    case FLOOR: return floor(position);
    case CEIL: return ceil(position);
    default: return scale < 1 ? ceil(position) : floor(position);
    }
}

static int index_within(double position, int64_t length) {
    return (int)fmin(fmax(position, 0), (double)length - 1);
}

static sfumo_status make_table(sf_net_builder *builder, const method *method, const scaling *axis,
                               sf_axis *made) {
    double width = method->antialias ? fmin(fmax(1 / axis->scale, 1), (double)axis->from) : 1;
    int taps = method->mode == NEAREST ? 1 : 2 * (int)ceil(width * method->mode);
    sf_table table;
    SF_TRY(sf_new_table(builder, axis->to, taps, &table, made));
    for (int64_t i = 0; i < axis->to; i++) {
        double position = (method->in_f32 ? position_in_f32 : position_of)(method, axis, i),
               sum = 0;
        if (method->transform == TF_CROP && !(position >= 0 && position <= (double)axis->from - 1))
            continue;
        double first = method->mode == NEAREST ? nearest_to(method, axis->scale, position)
                                               : floor(position) + 1 - taps / 2.0;
        int low = index_within(first, axis->from),
            high = index_within(first + taps - 1, axis->from);
        float *weights = table.weights + i * taps;
        for (int n = 0; n < taps; n++) {
            int at = index_within(first + n, axis->from);
            double weight = taps == 1 ? 1 : weight_at(method, (first + n - position) / width);
            weight = method->excludes_outside && at != first + n && taps > 1 ? 0 : weight;
            weights[at - low] += (float)weight;
            sum += weight;
        }
        for (int n = 0; n < taps; n++)
            weights[n] = (float)(weights[n] / sum);
        table.spans[i] = (sf_span){low, high - low + 1};
    }
    return SFUMO_OK;
}

static sfumo_status resize(sf_net_builder *builder, const method *method, const scaling *axes,
                           sf_net_tensor *x) {
    int layout[SFUMO_MAX_RANK];
    SF_TRY(sf_find_full_layout(builder, x, layout));
    sf_net_tensor result = *x;
    for (int axis = 0; axis < x->rank; axis++)
        result.shape[axis] = axes[axis].to;
    SF_TRY(sf_check_term(&result)); /* before its tables take time and memory */
    sf_layer layer = {SF_GATHER, .gather.fill = method->fill};
    bool any = false;
    for (int axis = 0; axis < x->rank; axis++) {
        if (axes[axis].scale == 1 && axes[axis].begin == 0 && axes[axis].end == 1)
            continue;
        SF_TRY(make_table(builder, method, &axes[axis], &layer.gather.axes[layout[axis]]));
        x->shape[axis] = axes[axis].to;
        any = true;
    }
    return any ? sf_emit_layer(builder, &layer, layout, x) : SFUMO_OK;
}

static scaling to_length(int64_t from, int64_t to) {
    return (scaling){from, to, (double)to / (double)from, 0, 1};
}

sfumo_status sf_net_resize(sf_net_builder *builder, sfumo_resize_method method, int64_t height,
                           int64_t width, sf_net_tensor *x) {
    scaling axes[SFUMO_MAX_RANK] = {0};
    for (int axis = 0; axis < SF_AXES; axis++)
        axes[axis] = to_length(x->shape[axis], axis == SF_Y   ? height
                                               : axis == SF_X ? width
                                                              : x->shape[axis]);
    int mode = method == SFUMO_RESIZE_NEAREST  ? NEAREST
               : method == SFUMO_RESIZE_LINEAR ? LINEAR
                                               : CUBIC;
    bool smooths = method == SFUMO_RESIZE_LANCZOS;
    return resize(builder, &(struct method){mode, .cubic = -0.75, .antialias = smooths}, axes, x);
}

static sfumo_status read_method(const sf_net_builder *builder, bool early, method *method) {
    *method = (struct method){.cubic = sf_real(builder, "cubic_coeff_a", -0.75f),
                              .excludes_outside = sf_integer(builder, "exclude_outside", 0),
                              .antialias = sf_integer(builder, "antialias", 0),
                              .fill = sf_real(builder, "extrapolation_value", 0)};
    SF_TRY(sf_choice(builder, "keep_aspect_ratio_policy", "stretch|not_larger|not_smaller",
                     &method->policy));
    SF_TRY(sf_choice(builder, "mode", "nearest|linear|cubic|bilinear", &method->mode));
    method->mode = method->mode > CUBIC ? LINEAR : method->mode;
    SF_TRY(sf_choice(builder, "coordinate_transformation_mode",
                     "half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric|"
                     "tf_half_pixel_for_nn|tf_crop_and_resize",
                     &method->transform));
    SF_TRY(sf_choice(builder, "nearest_mode", "round_prefer_floor|round_prefer_ceil|floor|ceil",
                     &method->rounding));
    method->in_f32 = method->mode == NEAREST;
    if (early) {
        method->transform = ASYMMETRIC;
        method->rounding = EARLY;
    }
    return SFUMO_OK;
}

/* Attributes take precedence over inputs, so two of them rewrite the operator. */
static sfumo_status free_sizes(const sf_net_builder *builder, const scaling *axes,
                               const sf_list *chosen, int count) {
    sf_model owner = {builder->model->heap, (sf_operator *)builder->op, .operator_count = 1};
    float scales[SFUMO_MAX_RANK];
    for (int i = 0; i < count; i++)
        scales[i] = (float)axes[chosen->count ? chosen->integers[i] : i].scale;
    sf_add_attribute(&owner, "scales", NULL, sf_list_reals(&owner, count, scales));
    sf_add_attribute(&owner, "sizes", NULL, sf_list_integers(&owner, 0, NULL));
    return owner.failed ? SF_OUT_OF_MEMORY() : SFUMO_OK;
}

/* Turns the sizes into those of one scale, which it returns. */
static double keep_aspect(int policy, const sf_net_tensor *x, const sf_list *chosen,
                          sf_list *sizes) {
    double scale = NAN, from[SFUMO_MAX_RANK];
    for (int i = 0; i < sizes->count; i++) {
        from[i] = (double)x->shape[chosen->count ? chosen->integers[i] : i];
        scale = (policy == NOT_LARGER ? fmin : fmax)(scale, sizes->reals[i] / from[i]);
    }
    for (int i = 0; i < sizes->count; i++)
        sizes->reals[i] = floor(scale * from[i] + 0.5);
    return scale;
}

sfumo_status sf_rule_resize(sf_net_builder *builder, sf_net_tensor *x) {
    bool early = builder->model->opset < 11;
    method method;
    sf_list heap = {0}, scales, sizes, chosen;
    SF_TRY(read_method(builder, early, &method));
    if (sf_traits_of(x->type)->is_integer && (method.mode != NEAREST || method.fill != 0))
        return SF_REFUSE("%s on %s only picks the nearest: the model must Cast to float first",
                         builder->op->type, sf_traits_of(x->type)->name);
    if (method.transform == TF_CROP)
        SF_TRY(sf_get_list(builder, "roi", 1, &heap));
    SF_TRY(sf_get_list(builder, "scales", early ? 1 : 2, &scales));
    if (sf_attribute_named(builder, "height_scale")) /* the first Upsample */
        scales = (sf_list){SF_AXES, .reals = {1, 1, sf_real(builder, "height_scale", 1),
                                              sf_real(builder, "width_scale", 1)}};
    SF_TRY(sf_get_list(builder, "sizes", 3, &sizes));
    SF_TRY(sf_get_axes(builder, "axes", SF_ABSENT, x->rank, &chosen));
    int count = chosen.count ? chosen.count : x->rank;
    if ((sizes.count ? sizes.count : scales.count) != count ||
        (heap.count && heap.count != 2 * count))
        return SF_REFUSE("needs a scale or a size for each of %d axes", count);
    double common =
        sizes.count && method.policy ? keep_aspect(method.policy, x, &chosen, &sizes) : 0;
    scaling axes[SFUMO_MAX_RANK] = {0};
    for (int axis = 0; axis < x->rank; axis++)
        axes[axis] = to_length(x->shape[axis], x->shape[axis]);
    for (int i = 0; i < count; i++) {
        scaling *axis = &axes[chosen.count ? chosen.integers[i] : i];
        double length =
            sizes.count ? sizes.reals[i] : (float)((double)axis->from * scales.reals[i]);
        if (!(length >= 1 && length <= SF_MAX_LENGTH))
            return SF_REFUSE("would make a length of %lld into %g", (long long)axis->from, length);
        *axis = to_length(axis->from, (int64_t)length);
        axis->scale = common > 0 ? common : sizes.count ? axis->scale : scales.reals[i];
        if (method.antialias && axis->to == axis->from) /* as in ONNX Runtime */
            axis->scale = 1;
        if (heap.count)
            axis->begin = heap.reals[i], axis->end = heap.reals[count + i];
    }
    /* ONNX Runtime copies a tensor that keeps its shape, whatever the scales or the region. */
    bool keeps_shape = true;
    for (const scaling *axis = axes; axis < axes + x->rank; axis++)
        keeps_shape &= axis->to == axis->from;
    for (const scaling *axis = axes; axis < axes + x->rank; axis++)
        if ((keeps_shape || axis->scale == 1) && (axis->begin != 0 || axis->end != 1))
            return SF_REFUSE("a roi along an axis that keeps its length is not supported");
    if (builder->frees_sizes && sizes.count)
        SF_TRY(free_sizes(builder, axes, &chosen, count));
    return keeps_shape ? SFUMO_OK : resize(builder, &method, axes, x);
}

/* The size and the scales start with the width. A vector becomes the channels of flat pictures, and
 * a matrix keeps its height. */
sfumo_status sf_rule_ncnn_interp(sf_net_builder *builder, sf_net_tensor *x) {
    method method = {(int)sf_integer(builder, "kind", 0) - 1, .rounding = FLOOR, .cubic = -0.75};
    method.transform = method.mode == NEAREST                    ? BY_F32_STEPS
                       : sf_integer(builder, "align_corners", 0) ? ALIGN_CORNERS
                                                                 : HALF_PIXEL;
    method.in_f32 = method.mode == NEAREST;
    sf_list sizes, scales;
    SF_TRY(sf_get_list(builder, "size", 1, &sizes));
    SF_TRY(sf_get_list(builder, "scales", SF_ABSENT, &scales));
    if (x->rank > SF_AXES || sizes.count > 2)
        return SF_REFUSE("takes up to 3 dimensions, and a size of up to 2");
    if (sizes.count == 1)
        sizes.reals[1] = (double)sf_blob_length(x, SF_BLOB_HEIGHT);
    if (x->rank == 2) {
        sf_insert_axis(x, SF_Y);
        sf_insert_axis(x, SF_X);
    }
    scaling axes[SFUMO_MAX_RANK] = {0};
    for (int axis = 0; axis < x->rank; axis++)
        axes[axis] = to_length(x->shape[axis], x->shape[axis]);
    bool same_size = true;
    for (int i = 0; i < x->rank - 2; i++) {
        scaling *axis = &axes[x->rank - 1 - i];
        double length = sizes.count ? sizes.reals[i] : (float)axis->from * (float)scales.reals[i];
        if (!(length >= 1 && length <= SF_MAX_LENGTH))
            return SF_REFUSE("would make a length of %lld into %g", (long long)axis->from, length);
        *axis = to_length(axis->from, (int64_t)length);
        if (!sizes.count && (method.mode != LINEAR || axis->to != axis->from))
            axis->scale = scales.reals[i];
        same_size &= axis->to == axis->from;
    }
    return same_size && method.mode != CUBIC ? SFUMO_OK : resize(builder, &method, axes, x);
}
