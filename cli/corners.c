/* --draw: a table of corners as marks on the picture. */
#include <math.h>
#include <stdlib.h>

#include "cli.h"
#include "stages/stages.h"

enum { MARK_RADIUS = 3 };

static double field_of(const sfumo_tensor *table, int64_t row, int field) {
    return sf_load(SFUMO_F32, sf_sample_at(table, field, row, 0));
}

const char *drawing_path(const sfumo_graph *graph) {
    return sf_op_of(graph, graph->latest) == &sf_op_corners
               ? ((const sf_corners_stage *)graph->stages[graph->latest.stage].options)->draw
               : NULL;
}

/* Renders any picture as 8-bit RGB. Types without a customary range are stretched to fill it. */
static void render(const sfumo_tensor *picture, const sfumo_tensor *canvas) {
    bool ranged = picture->type == SFUMO_U8 || picture->type == SFUMO_U16;
    int channels = sf_channels(picture), size = sf_size_of(picture->type);
    double low = 0, high = ranged ? sf_types[picture->type].high : 0;
    for (int64_t i = 0, count = ranged ? 0 : sf_elements(picture); i < count; i++) {
        double sample = sf_load(picture->type, sf_origin(picture) + i * size);
        low = isfinite(sample) ? fmin(low, sample) : low;
        high = isfinite(sample) ? fmax(high, sample) : high;
    }
    double scale = high > low ? UINT8_MAX / (high - low) : 0;
    for (int y = 0; y < sf_height(picture); y++)
        for (int x = 0; x < sf_width(picture); x++)
            for (int c = 0; c < 3; c++)
                sf_store(SFUMO_U8, sf_sample_at(canvas, x, y, c),
                         scale * (sf_load(picture->type,
                                          sf_sample_at(picture, x, y, channels < 3 ? 0 : c)) -
                                  low));
}

static void mark(const sfumo_tensor *canvas, int x, int y) {
    if (x >= 0 && x < sf_width(canvas) && y >= 0 && y < sf_height(canvas))
        for (int c = 0; c < 3; c++)
            sf_store(SFUMO_U8, sf_sample_at(canvas, x, y, c), c ? 0 : UINT8_MAX);
}

/* The picture is the one that entered the last stage, as the positions refer to that. */
sfumo_status draw_corners(const command *command, const sf_job *job, const sfumo_tensor *table) {
    const char *path = drawing_path(command->graph);
    const sf_program *program = &job->plan->program;
    sfumo_tensor picture;
    sf_image canvas = {.metadata = job->reader.image.metadata};
    sf_place_metadata(&canvas.metadata, &program->placement);
    canvas.metadata.band_count = 0;
    canvas.metadata.stack.size = 0;
    sf_path name =
        sf_has_page_number(path) ? sf_name_page(path, 0, job->reader.page + 1) : (sf_path){""};
    if (!*name.text && sf_job_pages(job) > 1)
        return SF_FAIL(
            SFUMO_BAD_ARGUMENT,
            "%s has several pages: pick one with --page N, or put %%d in the name for --draw",
            sf_input_name(job->input));
    sfumo_graph before;
    int last = command->graph->latest.stage;
    sf_view_graph(command->graph, last, command->graph->stages[last].from, &before);
    sfumo_status status = sf_run_part(job->device, &before, (sf_part){0, last}, &program->usage,
                                      job->inputs, NULL, &picture);
    if (!status && !(status = sf_allocate_picture(&canvas, SFUMO_U8, sf_width(&picture),
                                                  sf_height(&picture), 3))) {
        render(&picture, &canvas.pixels);
        for (int64_t row = 0; row < table->shape[0]; row++) {
            int x = (int)field_of(table, row, 0), y = (int)field_of(table, row, 1);
            for (int step = -MARK_RADIUS; step <= MARK_RADIUS; step++) {
                mark(&canvas.pixels, x + step, y);
                mark(&canvas.pixels, x, y + step);
            }
        }
        status = save_image(command, *name.text ? name.text : path, &canvas);
    }
    free(picture.data);
    free(canvas.pixels.data);
    return status;
}
