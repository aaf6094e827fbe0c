/* Devices and graphs, and the module itself. */
#include "native.h"

#include "stages/stages.h"

static void release_device(void *device) {
    sfumo_device_close(device);
}

static void release_graph(void *graph) {
    sfumo_graph_free(graph);
}

const handle_kind graph_kind = {"sfumo.graph", release_graph};
const handle_kind device_kind = {"sfumo.device", release_device};

static PyObject *open_device(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *name;
    int threads, precision;
    if (!PyArg_ParseTuple(arguments, "sii", &name, &threads, &precision))
        return NULL;
    sfumo_device_options options = {.threads = threads, .precision = precision};
    sfumo_device *device;
    sfumo_status status;
    WITHOUT_GIL(status, sfumo_device_open(name, &options, &device));
    return status ? raise_status(status) : wrap(&device_kind, device);
}

static void note_device(void *list, const sfumo_device_info *info) {
    PyObject **devices = list;
    if (*devices && !info->unavailable)
        *devices = append(*devices, Py_BuildValue("ss", info->id, info->name));
}

static PyObject *list_devices(PyObject *module, PyObject *arguments) {
    (void)module, (void)arguments;
    PyObject *devices = PyList_New(0);
    sfumo_list_devices(note_device, (void *)&devices);
    return devices;
}

/* Calls `add` for each of a tuple of names. A failure stays in the graph. */
static bool add_names(sfumo_graph *graph, PyObject *names,
                      sfumo_status (*add)(sfumo_graph *, const char *)) {
    const char *name;
    for (Py_ssize_t i = 0; i < PyTuple_Size(names); i++) {
        if (!PyArg_Parse(PyTuple_GetItem(names, i), "s", &name))
            return false;
        add(graph, name);
    }
    return true;
}

/* Each text goes on from the result of the one before, which is its "in". */
static bool add_texts(sfumo_graph *graph, PyObject *texts) {
    const char *text;
    sfumo_status status = SFUMO_OK;
    for (Py_ssize_t i = 0; !status && i < PyTuple_Size(texts); i++) {
        if (!PyArg_Parse(PyTuple_GetItem(texts, i), "y", &text))
            return false;
        graph->start = graph->latest;
        WITHOUT_GIL(status, sfumo_add_pipeline(graph, text));
    }
    return true;
}

static PyObject *parse(PyObject *module, PyObject *arguments) {
    (void)module;
    int alpha = 0;
    PyObject *texts, *inputs, *outputs = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!|O!i", &PyTuple_Type, &texts, &PyTuple_Type, &inputs,
                          &PyTuple_Type, &outputs, &alpha))
        return NULL;
    sfumo_graph *graph = sfumo_graph_create();
    if (!graph)
        return PyErr_NoMemory();
    graph->implies_inputs = true;
    graph->alpha = alpha;
    if (!add_names(graph, inputs, sfumo_graph_input) || !add_texts(graph, texts) ||
        (outputs && !add_names(graph, outputs, sfumo_graph_output))) {
        sfumo_graph_free(graph);
        return NULL;
    }
    sfumo_status status = sf_graph_status(graph);
    if (!status)
        status = sf_refuse_drawing(graph);
    if (!status)
        return wrap(&graph_kind, graph);
    sfumo_graph_free(graph);
    return raise_status(status);
}

static PyObject *version(PyObject *module, PyObject *arguments) {
    (void)module, (void)arguments;
    return PyUnicode_FromString(sfumo_version());
}

PyMODINIT_FUNC PyInit__native(void); /* NOLINT(bugprone-reserved-identifier) */

PyMODINIT_FUNC PyInit__native(void) {
    static PyMethodDef functions[] = {
        {"version", version, METH_NOARGS},
        {"stages", list_stages, METH_NOARGS},
        {"devices", list_devices, METH_NOARGS},
        {"open_device", open_device, METH_VARARGS},
        {"parse", parse, METH_VARARGS},
        {"describe", describe_graph, METH_O},
        {"is_stale", is_stale, METH_VARARGS},
        {"plan", create_plan, METH_VARARGS},
        {"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL},
        {"repeat_run", (PyCFunction)(void (*)(void))repeat_run, METH_FASTCALL},
        {"repeat_call", (PyCFunction)(void (*)(void))repeat_call, METH_FASTCALL},
        {"set_main_thread", set_main_thread, METH_O},
        {"inputs", list_inputs, METH_O},
        {"labels", list_labels, METH_O},
        {"result", find_result, METH_VARARGS},
        {"form", tensor_form, METH_VARARGS},
        {"describe_whole", describe_whole, METH_O},
        {"needs", find_needs, METH_VARARGS},
        {"run_region", run_region, METH_VARARGS},
        {"run_file", run_file, METH_VARARGS},
        {"survey", survey_files, METH_VARARGS},
        {"open_pages", open_pages, METH_VARARGS},
        {"close_pages", close_pages, METH_O},
        {"read_page", read_page, METH_VARARGS},
        {"meaning", page_meaning, METH_O},
        {"write_page", write_page, METH_VARARGS},
        {"move_rows", move_rows, METH_VARARGS},
        {"run_files", run_files, METH_VARARGS},
        {"verify", verify, METH_VARARGS},
        {"finish", finish, METH_O},
        {0},
    };
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "sfumo._native", .m_methods = functions};
    return PyModuleDef_Init(&module);
}
