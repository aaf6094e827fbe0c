#include "stages/infer_top.h"

#include "ir/top.h"

typedef struct top_options {
    const sf_infer_stage *infer;
} top_options;

/* The scores lie along one axis. Only the model's own batch may make several rows of them. */
static sfumo_status view_scores(sf_program *program) {
    sf_value *result = program->output;
    const sfumo_tensor *given = &result->tensor;
    bool has_rows = given->rank > 1 && !sf_root(result)->is_batched;
    int along = given->rank - 1;
    while (along > has_rows && given->shape[along] == 1)
        along--;
    int64_t rows = has_rows ? *given->shape : 1, classes = along < 0 ? 1 : given->shape[along];
    if (!sf_elements(given) || rows * classes != sf_elements(given))
        return SF_FAIL(SFUMO_BAD_DATA,
                       "--top needs one score for each class, but the model gives %s",
                       sf_describe(given).text);
    if (classes > SF_MAX_CLASSES || rows > SF_MAX_SIDE)
        return SF_FAIL(SFUMO_BAD_DATA, "--top takes at most %d rows of %d classes, not %s",
                       SF_MAX_SIDE, SF_MAX_CLASSES, sf_describe(given).text);
    sf_value *view = program->output = sf_new_value(
        program, &(sfumo_tensor){.type = SFUMO_F32, .rank = 2, .shape = {rows, classes}});
    if (!view)
        return SF_OUT_OF_MEMORY();
    view->parent = result;
    view->slice = (sf_slice){.axis = {0, SF_MAX(along, 0)}, .step = {has_rows, along >= 0}};
    return SFUMO_OK;
}

static sfumo_status lower(sf_program *program, const void *options) {
    const sf_infer_stage *infer = ((const top_options *)options)->infer;
    SF_TRY(view_scores(program));
    const int rows = sf_height(&program->output->tensor),
              classes = sf_width(&program->output->tensor), top = SF_MIN(infer->top, classes);
    if (infer->labels && infer->name_count != classes)
        return SF_FAIL(SFUMO_BAD_DATA, "%s has %d labels, but %s gives %d classes%s", infer->labels,
                       infer->name_count, infer->options.model, classes,
                       infer->name_count + 1 == classes ? ": it may start with a background class"
                       : infer->name_count == classes + 1
                           ? ": a title or a background class may be "
                             "one too many"
                           : "");
    sfumo_tensor one = {.type = SFUMO_F32, .rank = 2, .shape = {top, 2}},
                 several = {.type = SFUMO_F32, .rank = 3, .shape = {rows, top, 2}};
    return sf_emit_to(program, (sf_node){.kind = SF_TOP},
                      sf_new_value(program, rows > 1 ? &several : &one));
}

static sf_table table(const void *options, int port) {
    (void)port;
    return (sf_table){SF_TABLE_OF_ROWS,
                      "class,score",
                      .row_name = "rank",
                      .first_row = 1,
                      .labels = ((const top_options *)options)->infer->names,
                      .names_inputs = true};
}

sfumo_status sf_add_top(sfumo_graph *graph, const sf_infer_stage *infer) {
    static const sf_option no_options[] = {{0}};
    static const sf_op op = {"infer",
                             .options = no_options,
                             .size = sizeof(top_options),
                             .takes_any_tensor = true,
                             .lower = lower,
                             .table = table};
    return sf_graph_add(graph, &op, &(top_options){infer}, sizeof(top_options));
}
