/* Upscaling in overlapping tiles, each as a picture of its own, for what cannot be cut exactly.
 *
 * Three networks do it. The first lays the tiles side by side, the second runs the model on each of
 * those cells, and the third blends the results.
 */
#include "stages/tile_row.h"
#include "stages/upscale.h"

enum { USUAL_PERIOD = 16, LONGEST_PERIOD = 1 << 12, PROBED_SIDE = 96 };

/* Tiles that start at multiples of this see the same strides and windows as the whole picture. */
static sfumo_status find_period(const sf_upscaling *job, double gain, int *period) {
    sf_heap heap = {0};
    sf_net_builder builder = {&heap, .name = "upscale"};
    const int64_t side = (int64_t)(PROBED_SIDE * gain);
    sfumo_status status = sf_build_picture(
        &builder, job, (int64_t[]){1, 1, PROBED_SIDE, PROBED_SIDE}, (int64_t[]){1, 1, side, side});
    int64_t found = USUAL_PERIOD;
    for (int i = 0; i < builder.network.count; i++) {
        const sf_layer *layer = &builder.network.layers[i];
        const sf_windows *both[] = {&layer->attention.down, &layer->attention.across};
        for (int k = 0; layer->kind == SF_WINDOW_ATTENTION && k < 2; k++)
            if (both[k]->step <= 1 && both[k]->length < PROBED_SIDE / 2 && found < LONGEST_PERIOD)
                found *= both[k]->length / sf_common_divisor(found, both[k]->length);
    }
    *period = (int)found;
    sf_heap_free(&heap);
    return status;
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
    const double gain = sf_gain_of(job, &frame);
    sf_blending blending = sf_blending_of(job);
    int period;
    SF_TRY(find_period(job, gain, &period));
    sf_tile_row rows[SF_AXES];
    int64_t side[SF_AXES], cell[SF_AXES];
    sf_net_builder builder;
    sf_net_tensor x;
    SF_TRY(start(program, "tiles", job->input, &builder, &x));
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        rows[axis] = sf_divide_into_tiles(frame.given[axis], most, blending.overlap, period);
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
