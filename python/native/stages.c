/* What graphs can tell without a device: the stages' descriptors, and a pipeline's files. */
#include "native.h"

#include "stages/stages.h"

static PyObject *list_options(const sf_option *option) {
    static const char *const kinds[] = {
        [SF_OPTION_FLAG] = "flag",     [SF_OPTION_INTEGER] = "integer", [SF_OPTION_SIZE] = "size",
        [SF_OPTION_NUMBER] = "number", [SF_OPTION_NUMBERS] = "numbers", [SF_OPTION_BYTES] = "bytes",
        [SF_OPTION_CHOICE] = "choice", [SF_OPTION_TEXT] = "text",       [SF_OPTION_POINT] = "point",
        [SF_OPTION_KERNEL] = "kernel", [SF_OPTION_VALUES] = "values",
    };
    PyObject *list = PyList_New(0);
    for (; list && option->name; option++)
        list = append(list, Py_BuildValue("ssss", option->name,
                                          option->takes_name ? "operand" : kinds[option->kind],
                                          option->value, option->help));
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

PyObject *list_labels(PyObject *module, PyObject *capsule) {
    (void)module;
    const sfumo_graph *graph = unwrap(&graph_kind, capsule);
    PyObject *list = graph ? PyList_New(0) : NULL;
    const sf_table table = list ? sf_table_of(graph, graph->latest) : (sf_table){0};
    for (const char *const *label = table.labels; list && label && *label; label++)
        list = append(list, PyUnicode_DecodeUTF8(*label, (Py_ssize_t)strlen(*label), "replace"));
    return list;
}

PyObject *find_result(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule, *forms;
    const sfumo_graph *graph;
    sfumo_tensor inputs[SF_MAX_PORTS];
    int is_item;
    if (!PyArg_ParseTuple(arguments, "OOp", &capsule, &forms, &is_item) ||
        !(graph = unwrap(&graph_kind, capsule)) || !read_forms(forms, graph->input_count, inputs))
        return NULL;
    if (graph->has_depth && !is_item)
        return PyErr_Format(PyExc_ValueError,
                            "a third axis needs a stack: give sfumo.fuse batch=\"nhwc\"");
    sf_heap heap = {0};
    sf_program program = {&heap, .usage = sf_adaptive_usage(inputs->type)};
    program.usage.is_item = is_item;
    sfumo_status status = sf_lower(graph, (sf_part){0, graph->stage_count}, inputs, &program);
    PyObject *form = status ? raise_status(status)
                            : Py_BuildValue("NN", form_of(&program.output->tensor),
                                            PyBool_FromLong(program.meaning.opaque != 0));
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
