/* Checking a device against the reference. */
#include "native.h"

static PyObject *verify_tensors(sfumo_device *device, sfumo_graph *graph, const borrowed *views,
                                sfumo_verify_options options) {
    sfumo_named_tensor inputs[SF_MAX_PORTS];
    for (int i = 0; i < graph->input_count; i++)
        inputs[i] = (sfumo_named_tensor){graph->input_names[i], views[i].tensor};
    watch watch;
    options.progress = start_watch(&watch, Py_None, true);
    options.user = &watch;
    sfumo_verdict verdict = {0};
    sfumo_status status;
    WITHOUT_GIL(status,
                sfumo_verify(device, graph, inputs, graph->input_count, &options, &verdict));
    if (!end_watch(&watch, status))
        return NULL;
    return Py_BuildValue("NNLLddN", PyBool_FromLong(!verdict.mismatch),
                         PyBool_FromLong(!verdict.cropped && !verdict.windows),
                         (long long)verdict.compared, (long long)verdict.differing, verdict.largest,
                         verdict.tolerance, PyUnicode_DecodeFSDefault(verdict.cause));
}

PyObject *verify(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *device_capsule, *graph_capsule, *arrays, *array;
    sfumo_device *device;
    sfumo_graph *graph;
    int batch, full, held = 0;
    if (!PyArg_ParseTuple(arguments, "OOOip", &device_capsule, &graph_capsule, &arrays, &batch,
                          &full) ||
        !(device = unwrap(&device_kind, device_capsule)) ||
        !(graph = unwrap(&graph_kind, graph_capsule)) || !may_use_devices())
        return NULL;
    borrowed views[SF_MAX_PORTS];
    while (held < graph->input_count && (array = PyList_GetItem(arrays, held)) &&
           borrow(array, false, &views[held]))
        held++;
    PyObject *verdict =
        held < graph->input_count
            ? NULL
            : verify_tensors(device, graph, views, (sfumo_verify_options){batch, .full = full});
    while (held--)
        give_back(&views[held]);
    return verdict;
}
