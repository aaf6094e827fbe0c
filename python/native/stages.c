/* What graphs can tell without a device: the stages' descriptors, and a pipeline's reach. */
#include "native.h"

#include "plan/reach.h"
#include "plan/variants.h"
#include "stages/stages.h"

static PyObject *list_options(const sf_option *option) {
    static const char *const kinds[] = {
        [SF_OPTION_FLAG] = "flag",     [SF_OPTION_INTEGER] = "integer", [SF_OPTION_SIZE] = "size",
        [SF_OPTION_NUMBER] = "number", [SF_OPTION_NUMBERS] = "numbers", [SF_OPTION_BYTES] = "bytes",
        [SF_OPTION_CHOICE] = "choice", [SF_OPTION_TEXT] = "text",       [SF_OPTION_POINT] = "point",
        [SF_OPTION_KERNEL] = "kernel",
    };
    PyObject *list = PyList_New(0);
    for (; list && option->name; option++)
        list = append(list, Py_BuildValue("ssss", option->name, kinds[option->kind], option->value,
                                          option->help));
    return list;
}

PyObject *list_stages(PyObject *module, PyObject *arguments) {
    (void)module, (void)arguments;
    PyObject *list = PyList_New(0);
    for (const sf_op *const *op = sf_ops; list && *op; op++)
        list = append(
            list, Py_BuildValue("ssN", (*op)->name, (*op)->summary, list_options((*op)->options)));
    return list;
}

PyObject *describe_graph(PyObject *module, PyObject *capsule) {
    (void)module;
    const sfumo_graph *graph = unwrap(&graph_kind, capsule);
    if (!graph)
        return NULL;
    return Py_BuildValue("KN", (unsigned long long)sf_graph_digest(graph),
                         PyBool_FromLong(graph->dependencies.first != NULL));
}

PyObject *list_inputs(PyObject *module, PyObject *capsule) {
    (void)module;
    const sfumo_graph *graph = unwrap(&graph_kind, capsule);
    PyObject *names = graph ? PyList_New(0) : NULL;
    for (int i = 1; names && i < graph->input_count; i++)
        names = append(names, PyUnicode_FromString(graph->input_names[i]));
    return names;
}

PyObject *find_result(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule, *forms;
    const sfumo_graph *graph;
    sfumo_tensor inputs[SF_MAX_PORTS];
    if (!PyArg_ParseTuple(arguments, "OO", &capsule, &forms) ||
        !(graph = unwrap(&graph_kind, capsule)) || !read_forms(forms, graph->input_count, inputs))
        return NULL;
    sf_heap heap = {0};
    sf_program program = {&heap, .usage = sf_adaptive_usage(inputs->type)};
    sfumo_status status = sf_lower(graph, (sf_part){0, graph->stage_count}, inputs, &program);
    PyObject *form = status ? raise_status(status) : form_of(&program.output->tensor);
    sf_heap_free(&heap);
    return form;
}

PyObject *is_stale(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule;
    const sfumo_graph *graph;
    int missing_counts;
    if (!PyArg_ParseTuple(arguments, "Op", &capsule, &missing_counts) ||
        !(graph = unwrap(&graph_kind, capsule)))
        return NULL;
    return PyBool_FromLong(sf_dependencies_changed(&graph->dependencies, missing_counts));
}

typedef struct lowered {
    sfumo_graph *graph;
    sf_heap heap;
    sf_program program;
} lowered;

static void release_lowered(void *pointer) {
    lowered *self = pointer;
    sfumo_graph_free(self->graph);
    sf_heap_free(&self->heap);
    free(self);
}

static const handle_kind lowered_kind = {"sfumo.lowered", release_lowered};

static bool is_picture(const sfumo_tensor *tensor) {
    return (tensor->rank == 2 || tensor->rank == 3) && sf_elements(tensor) &&
           SF_MAX(tensor->shape[0], tensor->shape[1]) <= SF_MAX_SIDE;
}

static sfumo_status lower_pictures(lowered *self, const sfumo_tensor *input) {
    const sfumo_graph *graph = self->graph;
    const sf_op *last = sf_op_of(graph, graph->latest);
    if (graph->input_count > 1 || graph->further_count)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the pipeline has further inputs or outputs");
    if (last->yields_table)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s gives a table about the whole picture", last->name);
    self->program = (sf_program){&self->heap, .usage = sf_adaptive_usage(input->type)};
    SF_TRY(sf_lower(graph, (sf_part){0, graph->stage_count}, input, &self->program));
    const sfumo_tensor *output = &self->program.output->tensor;
    if (!is_picture(input) || !is_picture(output))
        return SF_FAIL(SFUMO_BAD_DATA, "%s is not a picture",
                       sf_describe(is_picture(input) ? output : input).text);
    return SFUMO_OK;
}

PyObject *lower_graph(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule, *form;
    sfumo_graph *graph;
    sfumo_tensor input;
    if (!PyArg_ParseTuple(arguments, "OO", &capsule, &form) ||
        !(graph = unwrap(&graph_kind, capsule)) || !read_form(form, &input))
        return NULL;
    lowered *self = calloc(1, sizeof *self);
    if (!self)
        return PyErr_NoMemory();
    graph->users++;
    self->graph = graph;
    sfumo_status status = lower_pictures(self, &input);
    if (status) {
        release_lowered(self);
        return raise_status(status);
    }
    sfumo_tensor output = self->program.output->tensor;
    PyObject *needs_white = PyBool_FromLong(self->program.reliance);
    return Py_BuildValue("NNN", wrap(&lowered_kind, self), form_of(&output), needs_white);
}

PyObject *find_reach(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule;
    const lowered *self;
    int side, start, stop;
    if (!PyArg_ParseTuple(arguments, "Opii", &capsule, &side, &start, &stop) ||
        !(self = unwrap(&lowered_kind, capsule)))
        return NULL;
    const sfumo_tensor *output = &self->program.output->tensor;
    if (start < 0 || start >= stop || stop > output->shape[side])
        return PyErr_Format(PyExc_IndexError, "%d:%d is not a part of the result", start, stop);
    int axis = SF_Y + side;
    sf_bounds part = {.size = {1, 1, sf_height(output), sf_width(output)}};
    part.from[axis] = start;
    part.size[axis] = stop - start;
    sf_reach reach;
    sfumo_status status = sf_find_reach(&self->program, &part, &reach);
    return status ? raise_status(status)
                  : Py_BuildValue("iiK", reach.input.from[axis],
                                  reach.input.from[axis] + reach.input.size[axis],
                                  (unsigned long long)reach.digest);
}
