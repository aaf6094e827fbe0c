/* infer: any model, on a picture, an array or a batch of either. */
#include <string.h>

#include "ir/top.h"
#include "models/installed.h"
#include "stages/infer_inputs.h"
#include "stages/infer_outputs.h"
#include "stages/infer_top.h"

static sfumo_status prepare(void *options, sf_heap *heap) {
    sf_infer_stage *stage = options;
    const char *path = stage->options.model;
    if (!path)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give --model");
    SF_TRY(sf_find_model(&path, heap, NULL));
    sfumo_status status = sf_read_model(path, heap, &stage->model);
    if (status || (status = sf_check_operators(&stage->model)))
        return SF_BLAME(status, "%s", path);
    if (!stage->labels)
        return SFUMO_OK;
    stage->top = stage->top ? stage->top : 1;
    status = sf_read_labels(stage->labels, heap, &stage->names, &stage->name_count);
    return status ? SF_BLAME(status, "%s", stage->labels) : SFUMO_OK;
}

static sfumo_status extend(const void *options, sfumo_graph *graph) {
    const sf_infer_stage *stage = options;
    return stage->top ? sf_add_top(graph, stage) : SFUMO_OK;
}

static sfumo_status bind(void *options, sfumo_graph *graph, sf_stage *stage) {
    const sf_model *model = &((const sf_infer_stage *)options)->model;
    SF_TRY(sf_bind_model_inputs(options, graph, stage));
    stage->further_results = model->further_count;
    for (int port = 0; model->further_count && port <= model->further_count; port++)
        SF_TRY(sf_offer_name(graph,
                             model->wires[port ? model->further[port - 1] : model->output].name,
                             (sf_ref){graph->stage_count, port}));
    return SFUMO_OK;
}

/* A size other than the declared one is fine, unless the graph reshapes or fails with it. */
static sfumo_status build_model(sf_net_builder *builder, const sf_model *model, sf_net_tensor *x) {
    const sf_net_tensor given = *x;
    bool same_batch = true, same_size = true;
    for (int axis = 0; axis < model->input_rank; axis++)
        *(axis ? &same_size : &same_batch) &=
            !model->input_shape[axis] || model->input_shape[axis] == x->shape[axis];
    sfumo_status status = sf_net_model(builder, model, x);
    if (status == SFUMO_NO_MEMORY || (same_batch && same_size))
        return status;
    bool fits = !status && x->rank && *x->shape == *given.shape &&
                (same_size || !sf_has_layer(&builder->network, SF_REARRANGE));
    return fits ? SFUMO_OK : sf_refuse_shape(model, &given);
}

/* An output that nothing reads costs nothing, and may need operators that sfumo lacks. */
static sfumo_status run_model(sf_program *program, const sf_infer_stage *stage, int64_t channels) {
    const sf_model *model = &stage->model;
    sf_model extended = *model;
    if (model->further_count &&
        memchr(program->wants_further, true, (size_t)model->further_count)) {
        SF_TRY(sf_extend_model(model, program->wants_further, program->heap, &extended));
        sfumo_status status = sf_check_operators(&extended);
        if (status)
            return SF_BLAME(status, "for its further outputs");
    }
    int count = 1 + sf_further_given(&extended);
    sf_net_tensor *outputs = sf_heap_new(program->heap, (size_t)count, sizeof *outputs);
    sf_value **values = sf_heap_new(program->heap, (size_t)count, sizeof(sf_value *));
    if (!outputs || !values)
        return SF_OUT_OF_MEMORY();
    sf_net_builder builder = {program->heap, .name = "infer"};
    sf_node node = {SF_NETWORK};
    sf_net_tensor inputs[SF_MAX_PORTS];
    SF_TRY(sf_load_model_inputs(program, &builder, stage, channels, &node, inputs));
    program->meaning = (sf_meaning){0};
    program->tones = (sf_tones){.white = 1, .contrast = 1, .is_guess = true, .depth = 1, .gain = 1};
    program->placement.lost = true;
    *outputs = *inputs;
    SF_TRY(build_model(&builder, &extended, outputs));
    SF_TRY(sf_emit_model_outputs(program, &builder, &node, outputs, count, values));
    for (int i = 0, next = 1; i < model->further_count; i++) {
        program->output = program->wants_further[i] ? values[next++] : NULL;
        program->further_results[i] = sf_latest_result(program);
    }
    program->output = *values;
    return SFUMO_OK;
}

/* A model that does not declare its channels shows them by what it refuses. It gets grey without
 * alpha, as that is what `gray` leaves of a file that has some. */
static sfumo_status try_channels(sf_program *program, const sf_infer_stage *stage) {
    const sf_result input = sf_latest_result(program);
    bool is_grey = input.meaning.opaque && sf_channels(&input.value->tensor) == 2;
    sfumo_status status = run_model(program, stage, is_grey);
    if (status != SFUMO_BAD_DATA)
        return status;
    char error[SF_ERROR_SIZE];
    sf_format(error, sizeof error, "%s", sfumo_error());
    for (int channels = 3; channels > 0 && status == SFUMO_BAD_DATA; channels -= 2) {
        sf_resume_from(program, &input);
        status = run_model(program, stage, channels);
    }
    return status == SFUMO_BAD_DATA ? SF_FAIL(status, "%s", error) : status;
}

static sfumo_status lower(sf_program *program, const void *options) {
    const sf_infer_stage *stage = options;
    const sf_model *model = &stage->model;
    bool is_open = model->input_rank == SF_ABSENT ||
                   (model->input_rank == SF_AXES && !model->input_shape[sf_channel_axis(model)]);
    int64_t channels =
        model->input_rank == SF_AXES ? model->input_shape[sf_channel_axis(model)] : 0;
    sfumo_status status =
        is_open ? try_channels(program, stage) : run_model(program, stage, channels);
    return status ? SF_BLAME(status, "%s", stage->options.model) : SFUMO_OK;
}

static sf_table table(const void *options, int port) {
    const sf_model *model = &((const sf_infer_stage *)options)->model;
    const char *name = model->wires[port ? model->further[port - 1] : model->output].name;
    return (sf_table){SF_TABLE_OF_VALUES, .rest = name ? name : "output", .names_inputs = true};
}

static const sf_option options[] = {
    {"model", "FILE", "ONNX, ncnn's .param or waifu2x's JSON", SF_OPTION_TEXT,
     .offset = offsetof(sfumo_infer_options, model)},
    {"top", "N", "give only the N best classes, with their scores", SF_OPTION_INTEGER,
     offsetof(sf_infer_stage, top), .low = 1, .high = SF_MAX_TOP},
    {"labels", "FILE", "names those classes; alone, it gives the best", SF_OPTION_TEXT,
     .offset = offsetof(sf_infer_stage, labels)},
    {0},
};

const sf_op sf_op_infer = {
    .name = "infer",
    .summary = "run a neural network, and write its values as CSV or NPY",
    .options = options,
    .size = sizeof(sf_infer_stage),
    .takes_any_tensor = true,
    .is_network = true,
    .prepare = prepare,
    .bind = bind,
    .extend = extend,
    .lower = lower,
    .table = table,
};

SF_DEFINE_ADD(infer, sfumo_infer_options)
