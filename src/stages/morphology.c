/* erode, dilate and morph. */
#include <math.h>

#include "ir/depth.h"
#include "stages/rank.h"

enum { MOST_ITERATIONS = 1000, LARGEST_WHOLE_RECTANGLE = 7 };

typedef enum shape { RECT = 1, ELLIPSE, CROSS } shape;
typedef enum operation { OPEN = 1, CLOSE, GRADIENT, TOPHAT, BLACKHAT } operation;

typedef struct morph_options {
    operation op;
    int width, height, depth, iterations, border;
    shape shape;
    sfumo_kernel kernel;
    const sfumo_point *anchor;
    double border_value;
    sfumo_alpha alpha;
} morph_options;

/* A row of a shape as OpenCV draws it. */
static sf_run row_of(shape shape, int width, int height, int row) {
    int centre = width / 2, radius = height / 2, dy = row - radius;
    int half = shape == RECT || !dy ? centre : 0;
    if (shape == ELLIPSE)
        half = radius ? (int)rint(centre * sqrt((radius * radius - dy * dy) *
                                                (1 / ((double)radius * radius))))
                      : 0;
    return (sf_run){row, centre - half, SF_MIN(2 * half + 1, width - (centre - half))};
}

static sfumo_status check_kernel(morph_options *morph) {
    if (morph->width || morph->shape)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give --kernel, or --size and --shape, but not both");
    morph->width = morph->kernel.width;
    morph->height = morph->kernel.height;
    int area = morph->width * morph->height, ones = 0;
    for (int i = 0; i < area; i++)
        ones += morph->kernel.taps[i] != 0;
    if (!ones)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--kernel is all 0: mark the shape's pixels with 1");
    morph->shape = ones == area ? RECT : 0;
    return SFUMO_OK;
}

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    morph_options *morph = options;
    if (morph->kernel.taps)
        SF_TRY(check_kernel(morph));
    else if (!morph->shape)
        morph->shape = RECT;
    morph->width = morph->width ? morph->width : 3;
    morph->height = morph->height ? morph->height : morph->width;
    if (morph->shape && row_of(morph->shape, morph->width, morph->height, 0).length == morph->width)
        morph->shape = RECT; /* no row is shorter than the first */
    morph->iterations = morph->iterations ? morph->iterations : 1;
    if (morph->anchor && (morph->anchor->x >= morph->width || morph->anchor->y >= morph->height))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--anchor lies outside the %dx%d window", morph->width,
                       morph->height);
    if (morph->depth && morph->shape != RECT)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "only --shape rect has a third size");
    int reach =
        (SF_MAX(SF_MAX(morph->width, morph->height), morph->depth) - 1) * morph->iterations + 1;
    if (reach > SF_MAX_TAPS)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "%d iterations of this window span %d pixels, and the limit is %d",
                       morph->iterations, reach, SF_MAX_TAPS);
    return sf_check_border(morph->border ? morph->border - 1 : 0, morph->border_value);
}

static sfumo_status prepare_morph(void *options, sf_heap *heap) {
    if (!((morph_options *)options)->op)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give --op open, close, gradient, tophat or blackhat");
    return prepare(options, heap);
}

static int list_runs(const sfumo_kernel *kernel, sf_run *runs) {
    int count = 0;
    for (int row = 0; row < kernel->height; row++) {
        const double *taps = kernel->taps + row * kernel->width;
        for (int x = 0; x < kernel->width; x++) {
            if (taps[x] && (!x || !taps[x - 1]))
                runs[count++] = (sf_run){row, x, 0};
            if (taps[x])
                runs[count - 1].length++;
        }
    }
    return count;
}

static sfumo_status make_node(sf_program *program, const morph_options *morph, sf_order order,
                              sf_window window, sf_node *node) {
    int count = window.height, most = morph->shape ? count : count * (window.width + 1) / 2;
    sf_run *runs = sf_heap_new(program->heap, (size_t)most, sizeof *runs);
    if (!runs)
        return SF_OUT_OF_MEMORY();
    for (int row = 0; morph->shape && row < count; row++)
        runs[row] = row_of(morph->shape, window.width, window.height, row);
    count = morph->shape ? count : list_runs(&morph->kernel, runs);
    *node = (sf_node){SF_RANK, .window = window,
                      .rank = sf_new_extreme(program->heap, order, runs, count)};
    return node->rank ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

static sf_window window_of(const sf_program *program, const morph_options *morph, sf_order order) {
    sf_window window = sf_centred_window(program, morph->width, morph->height,
                                         morph->border ? morph->border - 1 : SFUMO_BORDER_CONSTANT,
                                         morph->border_value);
    if (!morph->border)
        window.outside = sf_neutral_value(program->output->tensor.type, order);
    if (morph->anchor && morph->anchor->x >= 0)
        window.anchor_x = morph->anchor->x;
    if (morph->anchor && morph->anchor->y >= 0)
        window.anchor_y = morph->anchor->y;
    return window;
}

/* Makes one side of a rectangle do the work of all the iterations. Whatever the border, it sees
 * nothing new further than the picture's length away. */
static void stretch(int *side, int *anchor, int iterations, int length) {
    int after = SF_MIN((*side - 1 - *anchor) * iterations, 2 * length);
    *anchor = SF_MIN(*anchor * iterations, 2 * length);
    *side = *anchor + 1 + after;
}

/* A large one is a column and then a row. */
static sfumo_status emit_rectangle(sf_program *program, const morph_options *morph,
                                   sf_order order) {
    const sfumo_tensor *picture = &program->output->tensor;
    sf_window row = window_of(program, morph, order);
    stretch(&row.width, &row.anchor_x, morph->iterations, sf_width(picture));
    stretch(&row.height, &row.anchor_y, morph->iterations, sf_height(picture));
    sf_node nodes[3];
    int count = 0;
    if (morph->depth > 1) {
        sf_window through = {1, morph->depth, 0, morph->depth / 2, row.border, row.outside};
        stretch(&through.height, &through.anchor_y, morph->iterations,
                (int)SF_MIN(program->batch, SF_MAX_TAPS));
        SF_TRY(make_node(program, morph, order, through, nodes));
        sf_turn_through_stack(&nodes[count++]);
    }
    if (SF_MIN(row.width, row.height) > 1 &&
        SF_MAX(row.width, row.height) > LARGEST_WHOLE_RECTANGLE) {
        sf_window column = row;
        column.width = row.height = 1;
        column.anchor_x = row.anchor_y = 0;
        SF_TRY(make_node(program, morph, order, column, &nodes[count++]));
    }
    if (!count || row.width * row.height > 1)
        SF_TRY(make_node(program, morph, order, row, &nodes[count++]));
    return sf_emit_ranks(program, nodes, count);
}

static sfumo_status emit(sf_program *program, const morph_options *morph, sf_order order) {
    if (morph->shape == RECT)
        return emit_rectangle(program, morph, order);
    sf_node node;
    SF_TRY(make_node(program, morph, order, window_of(program, morph, order), &node));
    for (int i = 0; i < morph->iterations; i++)
        SF_TRY(sf_emit_ranks(program, &node, 1));
    return SFUMO_OK;
}

static sfumo_status lower_erode(sf_program *program, const void *options) {
    return emit(program, options, SF_LEAST);
}

static sfumo_status lower_dilate(sf_program *program, const void *options) {
    return emit(program, options, SF_GREATEST);
}

static sfumo_status lower_morph(sf_program *program, const void *options) {
    const morph_options *morph = options;
    const sf_meaning meaning = program->meaning;
    sf_value *original = program->output;
    bool closes = morph->op == CLOSE || morph->op == BLACKHAT;
    SF_TRY(emit(program, morph, closes ? SF_GREATEST : SF_LEAST));
    sf_value *first = program->output;
    if (morph->op == GRADIENT)
        program->output = original, program->meaning = meaning;
    SF_TRY(emit(program, morph, closes ? SF_LEAST : SF_GREATEST));
    if (morph->op == OPEN || morph->op == CLOSE)
        return SFUMO_OK;
    program->meaning = meaning;
    if (morph->op == TOPHAT)
        return sf_emit_difference(program, original, program->output, original);
    return sf_emit_difference(program, program->output, closes ? original : first, original);
}

/* erode and dilate start at the second. */
static const sf_option options[] = {
    {"op", "open|close|gradient|tophat|blackhat", "what to do", SF_OPTION_CHOICE,
     offsetof(morph_options, op), .low = OPEN, .high = BLACKHAT},
    {"size", "W[xH[xD]]", "the window, with D planes of a stack (default: 3)", SF_OPTION_SIZE,
     offsetof(morph_options, width), .low = 1, .high = SF_MAX_TAPS,
     .third = offsetof(morph_options, depth)},
    {"shape", "rect|ellipse|cross", "the pixels of the window that count (default: rect)",
     SF_OPTION_CHOICE, offsetof(morph_options, shape), .low = RECT, .high = CROSS},
    {"kernel", "'0 1 0; 1 1 1; 0 1 0'|@FILE", "any other shape: the pixels that are not 0",
     SF_OPTION_KERNEL, offsetof(morph_options, kernel), .high = SF_MAX_DENSE_SIDE},
    {"anchor", "X,Y", "the window's pixel that lies on the output's (default: the centre)",
     SF_OPTION_POINT, offsetof(morph_options, anchor), .low = -1, .high = SF_MAX_TAPS - 1},
    {"iterations", "N", "how often to erode or dilate (default: 1)", SF_OPTION_INTEGER,
     offsetof(morph_options, iterations), .low = 1, .high = MOST_ITERATIONS},
    SF_RANK_BORDER_OPTIONS(morph_options, "nothing that counts"),
    SF_ALPHA_OPTION(morph_options),
    {0},
};

const sf_op sf_op_erode = {
    .name = "erode",
    .summary = "the least value under a shape, which shrinks what is bright",
    .options = options + 1,
    .size = sizeof(morph_options),
    .further_types = SF_TYPE_BIT(BOOL),
    .prepare = prepare,
    .lower = lower_erode,
};

const sf_op sf_op_dilate = {
    .name = "dilate",
    .summary = "the greatest value under a shape, which grows what is bright",
    .options = options + 1,
    .size = sizeof(morph_options),
    .further_types = SF_TYPE_BIT(BOOL),
    .prepare = prepare,
    .lower = lower_dilate,
};

const sf_op sf_op_morph = {
    .name = "morph",
    .summary = "opening, closing, and the differences that erode and dilate make",
    .options = options,
    .size = sizeof(morph_options),
    .further_types = SF_TYPE_BIT(BOOL),
    .prepare = prepare_morph,
    .lower = lower_morph,
};
