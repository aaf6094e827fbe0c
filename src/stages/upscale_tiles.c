/* Upscaling in overlapping tiles, each as a picture of its own, for what cannot be cut exactly.
 *
 * Three networks do it. The first lays the tiles side by side, the second runs the model on each of
 * those cells, and the third blends the results.
 */
#include <math.h>

#include "base/text.h"
#include "ir/reach.h"
#include "stages/tile_row.h"
#include "stages/upscale.h"

enum { USUAL_PERIOD = 16, PROBED_SIDE = 128, LEAST_TRIED = 256, LARGEST_TRIED = 2560 };
enum { MOST_MASKED_PIXELS = 1 << 22, MASKED_SIDE = 1280 };

/* What a network for a small square shows. */
typedef struct traits {
    int period; /* tiles that start at multiples of it have the whole picture's strides and windows
                 */
    int64_t constants;
    bool builds, sees_far;
} traits;

static sfumo_status probe(const sf_upscaling *job, int64_t side, traits *found) {
    const int64_t wanted = (int64_t)((double)side * sf_gain_of(job));
    sf_heap heap = {0};
    sf_net_builder builder = {&heap, .name = "upscale"};
    sfumo_status status = sf_build_picture(&builder, job, (int64_t[]){1, 1, side, side},
                                           (int64_t[]){1, 1, wanted, wanted});
    *found = (traits){sf_window_period(&builder.network, USUAL_PERIOD), .builds = !status,
                      .sees_far = sf_sees_far(&builder.network)};
    for (int i = 0; i < builder.network.count; i++) {
        const sf_layer *layer = &builder.network.layers[i];
        if (layer->kind == SF_REARRANGE && !layer->operand_count)
            found->constants += sf_volume(layer->size);
    }
    sf_heap_free(&heap);
    return status == SFUMO_BAD_DATA ? SFUMO_OK : status; /* the real size decides that */
}

/* An exported transformer works out masks for the whole picture, in gigabytes of the host's.
 * Or it takes one size only. */
sfumo_status sf_limit_side(const sf_upscaling *job, int *side) {
    const sf_frame frame = sf_frame_of(job);
    const sf_passes passes = sf_passes_of(job);
    const sf_upscaler *model = passes.first ? passes.first : passes.again;
    traits small = {0}, large = {0};
    if (model && model->only[SF_Y]) {
        const int64_t shorter = SF_MIN(model->only[SF_Y], model->only[SF_X]);
        const bool turns = job->stage->options.tta;
        for (int axis = SF_Y; axis <= SF_X; axis++)
            if (frame.given[axis] > (turns ? shorter : model->only[axis]))
                *side = (int)shorter;
        return SFUMO_OK;
    }
    if (frame.given[SF_Y] * frame.given[SF_X] <= MOST_MASKED_PIXELS)
        return SFUMO_OK;
    SF_TRY(probe(job, PROBED_SIDE, &small));
    SF_TRY(small.sees_far && small.constants ? probe(job, 2 * PROBED_SIDE, &large) : SFUMO_OK);
    if (large.constants > small.constants)
        *side = MASKED_SIDE;
    return SFUMO_OK;
}

/* An exported GroupNorm lays all the numbers of a group along one axis, which can get too long. */
sfumo_status sf_find_side_that_builds(const sf_upscaling *job, int *side) {
    const sf_frame frame = sf_frame_of(job);
    char reason[SF_ERROR_SIZE];
    sf_format(reason, sizeof reason, "%s", sfumo_error());
    *side = (int)fmin(sqrt((double)frame.given[SF_Y] * (double)frame.given[SF_X]), LARGEST_TRIED);
    while ((*side -= *side / 4) >= LEAST_TRIED) {
        traits found;
        SF_TRY(probe(job, *side, &found));
        if (found.builds)
            return SFUMO_OK;
    }
    return SF_FAIL(SFUMO_BAD_DATA, "%s", reason);
}

/* These networks only move and mix samples, whatever they mean. */
static sfumo_status start(sf_program *program, const char *name, const sf_value *input,
                          sf_net_builder *builder, sf_net_tensor *x) {
    const int64_t *shape = input->tensor.shape;
    *builder = (sf_net_builder){program->heap, {.needs_single = true}, name};
    *x = (sf_net_tensor){SF_AXES, {1, sf_channels(&input->tensor), shape[0], shape[1]}};
    return sf_net_load(builder, sf_nchw, (sf_load_spec){1, .scale = 1}, x);
}

/* NULL without memory. */
static sf_value *new_picture(sf_program *program, const sf_value *like, int64_t rows,
                             int64_t columns) {
    sfumo_tensor shape = like->tensor;
    shape.shape[0] = rows;
    shape.shape[1] = columns;
    return sf_new_value(program, &shape);
}

sfumo_status sf_emit_in_tiles(sf_program *program, const sf_upscaling *job, int most) {
    const sf_frame frame = sf_frame_of(job);
    const double gain = sf_gain_of(job);
    sf_blending blending = sf_blending_of(job);
    traits model;
    SF_TRY(probe(job, PROBED_SIDE, &model));
    sf_tile_row rows[SF_AXES];
    int64_t side[SF_AXES], cell[SF_AXES];
    sf_net_builder builder;
    sf_net_tensor x;
    SF_TRY(start(program, "tiles", job->input, &builder, &x));
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        rows[axis] = sf_divide_into_tiles(frame.given[axis], most, blending.overlap, model.period);
        side[axis] = rows[axis].side;
        cell[axis] = (int64_t)((double)side[axis] * gain);
        blending.cells[axis] = rows[axis].count;
        SF_TRY(sf_net_lay_out_tiles(&builder, axis, &rows[axis], frame.margin[axis], &x));
        blending.repetition *= (double)x.shape[axis] / (double)frame.given[axis];
    }
    sf_value *tiles = new_picture(program, job->input, x.shape[SF_Y], x.shape[SF_X]),
             *results = new_picture(program, job->output, rows[SF_Y].count * cell[SF_Y],
                                    rows[SF_X].count * cell[SF_X]);
    if (!tiles || !results)
        return SF_OUT_OF_MEMORY();
    SF_TRY(sf_net_store(&builder, sf_nchw, 1, &x));
    SF_TRY(sf_emit_network(program, &builder.network, job->input, tiles));

    builder =
        (sf_net_builder){program->heap, {.prefers_half = true, .blending = blending}, "upscale"};
    SF_TRY(sf_build_picture(&builder, job, side, cell));
    SF_TRY(sf_emit_network(program, &builder.network, tiles, results));

    SF_TRY(start(program, "blend", results, &builder, &x));
    for (int axis = SF_Y; axis <= SF_X; axis++)
        SF_TRY(sf_net_blend_tiles(&builder, axis, &rows[axis], gain, &x));
    SF_TRY(sf_net_to_size(&builder, job, frame.wanted, &x));
    SF_TRY(sf_net_unframe(&builder, &frame, &x));
    SF_TRY(sf_net_store(&builder, sf_nchw, 1, &x));
    return sf_emit_network(program, &builder.network, results, job->output);
}
