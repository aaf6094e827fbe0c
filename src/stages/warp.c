/* warp, rotate and remap: three ways to say where each pixel comes from. */
#include "stages/canvas.h"
#include "stages/hidden.h"

typedef enum method { LINEAR, NEAREST, CUBIC, LANCZOS } method;

typedef struct warp_options {
    sf_values guide; /* the matrix, the angle or the map */
    bool inverse, expand;
    int width, height;
    method method;
    sf_outside_options outside;
    sfumo_alpha alpha;
} warp_options;

/* ---- What they share ---- */

static sfumo_status start_warp(sf_program *program, const warp_options *options, double width,
                               double height, sf_warp *warp) {
    static const int taps[] = {[NEAREST] = 1, [LINEAR] = 2, [CUBIC] = 4, [LANCZOS] = 8};
    *warp = (sf_warp){.taps = taps[options->method], .is_inverse = options->inverse};
    return sf_make_canvas(program, &options->outside, width, height, &warp->canvas);
}

static bool lands_on_pixels(const sf_warp *warp) {
    bool lands = warp->guide == SF_BY_CONSTANT && !warp->is_projective;
    for (const sf_pair *each = warp->matrix.at; each < warp->matrix.at + 6; each++)
        lands &= each->high == rintf(each->high) && !each->low;
    return lands;
}

/* Pixels of any type can be moved, but only some can be mixed. */
static sfumo_status require_numbers(sf_program *program, sf_canvas *canvas) {
    const sfumo_tensor *picture = &program->output->tensor;
    if (picture->type > SFUMO_F64)
        return SF_FAIL(
            SFUMO_BAD_DATA,
            "cannot interpolate %s: give --method nearest, or first 'convert --type f32'",
            sf_describe(picture).text);
    for (int c = 0; c < SF_COUNT(canvas->fill); c++)
        canvas->fill[c] = (float)canvas->fill[c];
    return sf_require_picture(program);
}

/* `guide` is the node's second input, or NULL. */
static sfumo_status emit_warp(sf_program *program, sf_warp *warp, sf_value *guide) {
    warp->taps = lands_on_pixels(warp) ? 1 : warp->taps;
    SF_TRY(warp->taps > 1 ? require_numbers(program, &warp->canvas) : SFUMO_OK);
    sf_node node = {SF_WARP, .inputs = {program->output, guide}, .input_count = guide ? 2 : 1,
                    .warp = sf_heap_copy(program->heap, warp, sizeof *warp)};
    if (!node.warp)
        return SF_OUT_OF_MEMORY();
    if (warp->canvas.border == SFUMO_BORDER_CONSTANT || warp->is_projective || guide)
        sf_show_fill(program, &warp->canvas);
    SF_TRY(sf_emit(program, node, SFUMO_SAME_TYPE));
    return warp->taps == 1 ? SFUMO_OK : sf_warp_visible(program);
}

/* The value of each run that an option names, in a type that kernels read. */
static sfumo_status find_guide(sf_program *program, const sf_values *named, sf_value **guide) {
    *guide = sf_result_of(program, named->ref)->value;
    sfumo_type type = (*guide)->tensor.type;
    if (type > SFUMO_F64 && type != SFUMO_S32 && type != SFUMO_S64)
        return SF_FAIL(SFUMO_BAD_DATA, "%s is %s: give it as f32 or f64", named->name,
                       sf_describe(&(*guide)->tensor).text);
    if (*guide != program->output)
        return SFUMO_OK;
    return sf_emit(program, (sf_node){.kind = SF_COPY}, SFUMO_SAME_TYPE); /* ports must differ */
}

#define SHARED_OPTIONS                                                                         \
    {"method",         "linear|nearest|cubic|lanczos", "how to interpolate (default: linear)", \
     SF_OPTION_CHOICE, offsetof(warp_options, method), .high = LANCZOS},                       \
        SF_OUTSIDE_OPTIONS(warp_options), SF_ALPHA_OPTION(warp_options)

/* ---- warp ---- */

static sf_matrix constant_matrix(const warp_options *options, sf_warp_sides sides) {
    sf_matrix given = {.at[8] = {1}};
    for (int i = 0; i < sf_count_values(&options->guide); i++)
        given.at[i] = sf_split_double(options->guide.numbers.taps[i]);
    return sf_warp_by(given, options->inverse, sides);
}

static sfumo_status prepare_warp(void *stage, sf_heap *heap) {
    (void)heap;
    const warp_options *options = stage;
    const sfumo_kernel *numbers = &options->guide.numbers;
    int count = sf_count_values(&options->guide);
    SF_TRY(sf_check_outside(&options->outside));
    if (options->guide.name)
        return SFUMO_OK;
    if ((count != 6 && count != 9) || (numbers->width != 3 && numbers->height != 1))
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "give --matrix 2 or 3 rows of 3 numbers, such as '1 0 5; 0 1 -3'");
    sf_matrix matrix = constant_matrix(options, (sf_warp_sides){1, 1, 1, 1});
    for (int i = 0; i < SF_COUNT(matrix.at); i++)
        if (!isfinite(matrix.at[i].high))
            return SF_FAIL(SFUMO_BAD_ARGUMENT,
                           "--matrix is singular: it flattens the picture to a line or a point");
    return SFUMO_OK;
}

static sfumo_status lower_warp(sf_program *program, const void *stage) {
    const warp_options *options = stage;
    const sfumo_tensor *picture = &program->output->tensor;
    sf_warp warp;
    SF_TRY(start_warp(program, options, options->width ? options->width : sf_width(picture),
                      options->height ? options->height : sf_height(picture), &warp));
    program->placement.lost = true;
    if (!options->guide.name) {
        warp.matrix = constant_matrix(options, sf_sides_of(&warp, picture));
        warp.is_projective = warp.matrix.at[6].high || warp.matrix.at[7].high;
        return emit_warp(program, &warp, NULL);
    }
    sf_value *matrix;
    SF_TRY(find_guide(program, &options->guide, &matrix));
    const sfumo_tensor *numbers = &matrix->tensor;
    const int64_t count = sf_elements(numbers);
    if ((count != 6 && count != 9) ||
        (numbers->rank > 1 && (numbers->shape[1] != 3 || numbers->shape[0] != count / 3)))
        return SF_FAIL(SFUMO_BAD_DATA,
                       "%s is %s, but a matrix is 2x3 or 3x3; for a batch with one for each "
                       "picture, give Nx3x3x1, or in NCHW Nx1x3x3",
                       options->guide.name, sf_describe(numbers).text);
    warp.guide = SF_BY_MATRIX;
    warp.is_projective = count == 9;
    return emit_warp(program, &warp, matrix);
}

static const sf_option warp_table[] = {
    {"matrix", "M", "2x3 or 3x3, from the input to the result: 'a b c; d e f', @FILE or a name",
     SF_OPTION_VALUES, offsetof(warp_options, guide), .most = 9, .takes_name = true},
    {"inverse", "", "the matrix leads from the result to the input", SF_OPTION_FLAG,
     .offset = offsetof(warp_options, inverse)},
    {"width", "W", "of the result (default: the input's)", SF_OPTION_INTEGER,
     offsetof(warp_options, width), .low = 1, .high = SF_MAX_SIDE},
    {"height", "H", "of the result (default: the input's)", SF_OPTION_INTEGER,
     offsetof(warp_options, height), .low = 1, .high = SF_MAX_SIDE},
    SHARED_OPTIONS,
    {0},
};

const sf_op sf_op_warp = {
    .name = "warp",
    .summary = "apply an affine or a perspective matrix",
    .options = warp_table,
    .size = sizeof(warp_options),
    .further_types = SF_FURTHER_TYPES,
    .prepare = prepare_warp,
    .lower = lower_warp,
};

/* ---- rotate ---- */

static sfumo_status prepare_rotate(void *stage, sf_heap *heap) {
    (void)heap;
    const warp_options *options = stage;
    if (!sf_is_given(&options->guide))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give --angle");
    if (options->expand && options->guide.name)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "--expand needs a number for --angle, as the size cannot change from run "
                       "to run: pad the picture first");
    return sf_check_outside(&options->outside);
}

static sfumo_status lower_rotate(sf_program *program, const void *stage) {
    const warp_options *options = stage;
    const sfumo_tensor *picture = &program->output->tensor;
    const sf_pair degrees = sf_split_double(sf_number_or(&options->guide, 0));
    double size[2] = {sf_height(picture), sf_width(picture)};
    const sf_matrix turn = sf_warp_by_angle(degrees, (sf_warp_sides){0});
    for (int axis = 0; axis < 2 && options->expand; axis++) {
        double unit = program->usage.even_sides[axis] ? 2 : 1;
        double extent = fabsf(turn.at[0].high) * (double)picture->shape[axis] +
                        fabsf(turn.at[1].high) * (double)picture->shape[!axis];
        size[axis] = unit * ceil((extent - 0.01) / unit); /* a sliver is worth no pixel */
    }
    sf_warp warp;
    SF_TRY(start_warp(program, options, size[1], size[0], &warp));
    program->placement.turned = true;
    if (!options->guide.name) {
        warp.matrix = sf_warp_by_angle(degrees, sf_sides_of(&warp, picture));
        return emit_warp(program, &warp, NULL);
    }
    sf_value *angle;
    SF_TRY(find_guide(program, &options->guide, &angle));
    if (sf_elements(&angle->tensor) != 1)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "%s is %s, but an angle is one number; for a batch with one for each "
                       "picture, give Nx1x1x1",
                       options->guide.name, sf_describe(&angle->tensor).text);
    warp.guide = SF_BY_ANGLE;
    return emit_warp(program, &warp, angle);
}

static const sf_option rotate_table[] = {
    {"angle", "A", "degrees, anticlockwise: a number or a name", SF_OPTION_VALUES,
     offsetof(warp_options, guide), .low = -1e9, .high = 1e9, .takes_name = true},
    {"expand", "", "size the result to hold the whole picture", SF_OPTION_FLAG,
     .offset = offsetof(warp_options, expand)},
    SHARED_OPTIONS,
    {0},
};

const sf_op sf_op_rotate = {
    .name = "rotate",
    .summary = "turn about the centre",
    .options = rotate_table,
    .size = sizeof(warp_options),
    .further_types = SF_FURTHER_TYPES,
    .prepare = prepare_rotate,
    .lower = lower_rotate,
};

/* ---- remap ---- */

static sfumo_status prepare_remap(void *stage, sf_heap *heap) {
    (void)heap;
    const warp_options *options = stage;
    if (!options->guide.name)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "give --map the name of an input or a result, as in --map m --with m=FILE");
    return sf_check_outside(&options->outside);
}

static sfumo_status lower_remap(sf_program *program, const void *stage) {
    const warp_options *options = stage;
    sf_value *map;
    SF_TRY(find_guide(program, &options->guide, &map));
    const sfumo_tensor *positions = &map->tensor;
    if (positions->rank != 3 || positions->shape[2] != 2 || !sf_elements(positions) ||
        positions->type > SFUMO_F64)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "%s is %s, but a map is height x width x 2 floats: an x and a y for each "
                       "pixel of the result",
                       options->guide.name, sf_describe(positions).text);
    sf_warp warp;
    SF_TRY(start_warp(program, options, (double)positions->shape[1], (double)positions->shape[0],
                      &warp));
    warp.guide = SF_BY_MAP;
    program->placement.lost = true;
    if (positions->type != SFUMO_F32) {
        sf_value *picture = program->output;
        program->output = map;
        SF_TRY(sf_emit(program, (sf_node){SF_CONVERT, .convert = {1, -0.0f}}, SFUMO_F32));
        map = program->output;
        program->output = picture;
    }
    return emit_warp(program, &warp, map);
}

static const sf_option remap_table[] = {
    {"map", "NAME", "height x width x 2: the x and y in the input of each pixel of the result",
     SF_OPTION_VALUES, offsetof(warp_options, guide), .takes_name = true},
    SHARED_OPTIONS,
    {0},
};

const sf_op sf_op_remap = {
    .name = "remap",
    .summary = "take each pixel from where a map says",
    .options = remap_table,
    .size = sizeof(warp_options),
    .further_types = SF_FURTHER_TYPES,
    .prepare = prepare_remap,
    .lower = lower_remap,
};
