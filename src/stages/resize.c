/* resize: the size of the result, and the resamplings that give it. */
#include <math.h>

#include "ir/doubles.h"
#include "stages/hidden.h"
#include "stages/resize_weights.h"
#include "stages/stages.h"

typedef struct resize_stage {
    sfumo_resize_options options;
    int shorter, fit[2]; /* the last as width and height */
    bool antialias;
} resize_stage;

static sfumo_status emit_resample(sf_program *program, sf_interpolation how,
                                  const sfumo_tensor *to) {
    const sfumo_tensor *from = &program->output->tensor;
    how.enlarging = sf_width(to) > sf_width(from) || sf_height(to) > sf_height(from);
    how.is_whole = how.antialias && from->type == SFUMO_U8 && to->type == SFUMO_U8 &&
                   sf_channels(to) <= SF_RGBA_CHANNELS;
    sf_node node = {how.is_whole ? SF_INTEGER_RESAMPLE : SF_RESAMPLE,
                    .resample = {.width = sf_width(to), .height = sf_height(to)}};
    SF_TRY(sf_weigh_axis(program, how, sf_width(from), sf_width(to), &node.resample.x));
    SF_TRY(sf_weigh_axis(program, how, sf_height(from), sf_height(to), &node.resample.y));
    node.doubles.are_used = sf_is_wide(from->type);
    return sf_emit_to(program, node, sf_new_value(program, to));
}

/* A float sum drifts as it grows longer: by 36 levels of 255 over 16 million taps. So a side that
 * shrinks very far is first averaged down to a whole multiple of its final length. */
static sfumo_status shrink_part_way(sf_program *program, sf_interpolation how,
                                    const sfumo_tensor *to) {
    enum { FARTHEST = 4096 };
    sfumo_tensor midway = program->output->tensor;
    bool enlarging = sf_width(to) > sf_width(&midway) || sf_height(to) > sf_height(&midway);
    if (!how.antialias && how.method != SFUMO_RESIZE_LANCZOS &&
        (how.method != SFUMO_RESIZE_AREA || enlarging))
        return SFUMO_OK; /* these have 4 taps at most */
    for (int axis = 0; axis < 2; axis++) {
        double ratio = (double)midway.shape[axis] / (double)to->shape[axis];
        if (ratio > FARTHEST)
            midway.shape[axis] = to->shape[axis] * (int64_t)ceil(sqrt(ratio));
    }
    if (sf_same_shape(&midway, &program->output->tensor))
        return SFUMO_OK;
    midway.type = sf_working_type(program, to->type);
    return emit_resample(program, (sf_interpolation){SFUMO_RESIZE_AREA}, &midway);
}

/* Bytes are rounded and clamped between the passes, so their order shows. Pillow takes the columns
 * first where the height falls by more than twice what the width does. */
static sfumo_status shrink_columns_first(sf_program *program, sf_interpolation how,
                                         const sfumo_tensor *to) {
    sfumo_tensor midway = program->output->tensor;
    int64_t rows = midway.shape[0] - to->shape[0], columns = midway.shape[1] - to->shape[1];
    midway.shape[0] = to->shape[0];
    bool does = how.antialias && midway.type == SFUMO_U8 && sf_channels(to) <= SF_RGBA_CHANNELS &&
                columns && rows > SF_MAX(2 * columns, 0);
    return does ? emit_resample(program, how, &midway) : SFUMO_OK;
}

static sfumo_status emit_resize(sf_program *program, sf_interpolation how,
                                const sfumo_tensor *shape) {
    SF_TRY(shrink_part_way(program, how, shape));
    SF_TRY(shrink_columns_first(program, how, shape));
    return emit_resample(program, how, shape);
}

sfumo_status sf_emit_resize(sf_program *program, sfumo_resize_method method,
                            const sfumo_tensor *shape) {
    return emit_resize(program, (sf_interpolation){method}, shape);
}

/* The kernels take neither f16 nor bool, but a type that holds all their values. */
static sfumo_status pick_pixels(sf_program *program, sfumo_tensor shape) {
    sfumo_type type = shape.type;
    shape.type = type == SFUMO_F16 ? SFUMO_F32 : type == SFUMO_BOOL ? SFUMO_U8 : type;
    SF_TRY(shape.type == type ? SFUMO_OK : sf_emit_convert_to(program, 1, -0.0, shape.type));
    SF_TRY(sf_emit_resize(program, SFUMO_RESIZE_NEAREST, &shape));
    return shape.type == type ? SFUMO_OK : sf_emit_convert_to(program, 1, -0.0, type);
}

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    const resize_stage *stage = options;
    const sfumo_resize_options *resize = options;
    if (!!resize->scale + (resize->width || resize->height) + !!stage->shorter + !!*stage->fit != 1)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "give either --scale, or --width, --height or both, or --short, or --fit");
    if (stage->antialias && resize->method == SFUMO_RESIZE_NEAREST)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "nearest mixes no pixels: leave out --antialias, or take --method area");
    return SFUMO_OK;
}

/* Rows, then columns. */
static void choose_size(const sf_program *program, const resize_stage *stage, double size[2]) {
    const int64_t *from = program->output->tensor.shape;
    int box[2] = {stage->fit[1], stage->fit[0]};
    for (int axis = 0; axis < 2; axis++)
        box[axis] -= program->usage.even_sides[axis] && box[axis] > 1 ? box[axis] % 2 : 0;
    int given[2] = {stage->options.height, stage->options.width};
    int lead = given[1] > 0; /* the axis whose ratio the other follows */
    if (stage->shorter)
        lead = from[1] < from[0], given[lead] = stage->shorter;
    if (*box)
        lead = box[1] * from[0] < box[0] * from[1], given[lead] = box[lead];
    double scale = stage->options.scale ? stage->options.scale : given[lead] / (double)from[lead];
    for (int axis = 0; axis < 2; axis++) {
        int64_t truncated = stage->shorter * from[axis] / from[lead]; /* as in torchvision */
        double exact = stage->shorter ? (double)truncated : scale * (double)from[axis];
        size[axis] = given[axis] ? given[axis] : sf_round_side(program, axis, exact);
        size[axis] = *box ? fmin(size[axis], box[axis]) : size[axis];
    }
}

static sfumo_status lower(sf_program *program, const void *options) {
    const resize_stage *stage = options;
    const sf_interpolation how = {stage->options.method, stage->antialias};
    sfumo_tensor shape = program->output->tensor;
    if (shape.type > SFUMO_F64 && how.method != SFUMO_RESIZE_NEAREST)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "cannot interpolate %s samples: give --method nearest, or start with "
                       "'convert --type %s'",
                       sf_types[shape.type].name, sf_is_wide(shape.type) ? "f64" : "f32");
    double size[2];
    choose_size(program, stage, size);
    if (fmax(size[0], size[1]) > SF_MAX_SIDE)
        return SF_FAIL(SFUMO_BAD_DATA, "%.0fx%.0f has a side longer than %d pixels", size[1],
                       size[0], SF_MAX_SIDE);
    shape.shape[0] = (int64_t)size[0];
    shape.shape[1] = (int64_t)size[1];
    SF_TRY(sf_check_result_size(program, &shape));
    if (sf_same_shape(&shape, &program->output->tensor))
        return SFUMO_OK;
    sf_place_stretched(program, &shape);
    if (how.method == SFUMO_RESIZE_NEAREST)
        return pick_pixels(program, shape);
    sf_mixing mixing = sf_start_mixing(program);
    SF_TRY(emit_resize(program, how, &shape));
    return sf_average_visible(program, mixing);
}

static const sf_option options[] = {
    {"scale", "S", "the ratio of the sizes, such as 2 or 1/3", SF_OPTION_NUMBER,
     offsetof(sfumo_resize_options, scale), .high = SF_MAX_SIDE, .nonzero = true},
    {"width", "W", "the new width; alone, it keeps the proportions", SF_OPTION_INTEGER,
     offsetof(sfumo_resize_options, width), .low = 1, .high = SF_MAX_SIDE},
    {"height", "H", "the new height; alone, it keeps the proportions", SF_OPTION_INTEGER,
     offsetof(sfumo_resize_options, height), .low = 1, .high = SF_MAX_SIDE},
    {"short", "N", "the new length of the shorter side, keeping the proportions", SF_OPTION_INTEGER,
     offsetof(resize_stage, shorter), .low = 1, .high = SF_MAX_SIDE},
    {"fit", "W[xH]", "the largest size within this that keeps the proportions", SF_OPTION_SIZE,
     offsetof(resize_stage, fit), .low = 1, .high = SF_MAX_SIDE},
    {"method", "lanczos|nearest|linear|cubic|area", "how to interpolate (default: lanczos)",
     SF_OPTION_CHOICE, offsetof(sfumo_resize_options, method), .high = SFUMO_RESIZE_AREA},
    {"antialias", "", "use Pillow's filters, which widen as the picture shrinks", SF_OPTION_FLAG,
     .offset = offsetof(resize_stage, antialias)},
    SF_ALPHA_OPTION(sfumo_resize_options),
    {0},
};

const sf_op sf_op_resize = {
    .name = "resize",
    .summary = "enlarge or shrink by interpolation",
    .options = options,
    .size = sizeof(resize_stage),
    .further_types = SF_FURTHER_TYPES,
    .prepare = prepare,
    .lower = lower,
};

SF_DEFINE_ADD(resize, sfumo_resize_options)
