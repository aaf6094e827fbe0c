/* Devices, graphs and plans, and the module itself. */
#include "native.h"

#include "run/arena.h"
#include "stages/stages.h"

static void release_device(void *device) {
    sfumo_device_close(device);
}

static void release_graph(void *graph) {
    sfumo_graph_free(graph);
}

static void release_plan(void *plan) {
    sfumo_plan_free(plan);
}

const handle_kind graph_kind = {"sfumo.graph", release_graph};
const handle_kind device_kind = {"sfumo.device", release_device};
static const handle_kind plan_kind = {"sfumo.plan", release_plan};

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

static sfumo_status add_stages(sfumo_graph *graph, const char *text) {
    SF_TRY(sfumo_add_pipeline(graph, text));
    return sf_refuse_drawing(graph);
}

static PyObject *parse(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *text;
    if (!PyArg_ParseTuple(arguments, "y", &text))
        return NULL;
    sfumo_graph *graph = sfumo_graph_create();
    sfumo_status status;
    WITHOUT_GIL(status, add_stages(graph, text));
    if (!status)
        return wrap(&graph_kind, graph);
    sfumo_graph_free(graph);
    return raise_status(status);
}

/* For a part of a picture, whose own samples must not decide what is white. */
static sfumo_status plan_for_range(sfumo_device *device, sfumo_graph *graph,
                                   const sfumo_tensor *input, sf_range range, sfumo_plan **plan) {
    sf_usage usage = {0};
    sf_use_range(input->type, range, &usage);
    return sf_plan_create(device, graph, (sf_part){0, graph->stage_count}, input, &usage, plan);
}

static PyObject *create_plan(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *device_capsule, *graph_capsule, *form, *ends;
    sfumo_device *device;
    sfumo_graph *graph;
    sfumo_tensor input;
    if (!PyArg_ParseTuple(arguments, "OOOO", &device_capsule, &graph_capsule, &form, &ends) ||
        !(device = unwrap(&device_kind, device_capsule)) ||
        !(graph = unwrap(&graph_kind, graph_capsule)) || !read_form(form, &input))
        return NULL;
    sf_range range = {0};
    if (ends != Py_None && !PyArg_ParseTuple(ends, "dd", &range.lowest, &range.highest))
        return NULL;
    sfumo_plan *plan;
    sfumo_status status;
    WITHOUT_GIL(status, ends == Py_None ? sfumo_plan_create(device, graph, &input, &plan)
                                        : plan_for_range(device, graph, &input, range, &plan));
    if (status)
        return raise_status(status);
    sfumo_tensor output = sfumo_plan_output(plan);
    PyObject *explanation = PyUnicode_DecodeFSDefault(sfumo_plan_explain(plan));
    return Py_BuildValue("NNN", wrap(&plan_kind, plan), form_of(&output), explanation);
}

/* To OpenCL, or to another card, a CUDA address would be nonsense. */
static sfumo_status check_place(const sfumo_plan *plan, const borrowed *view, const char *role) {
    if (view->tensor.memory != SFUMO_MEMORY_DEVICE)
        return SFUMO_OK;
    char id[sizeof plan->device->id];
    sf_format(id, sizeof id, "cuda:%d", view->cuda_index);
    return strcmp(id, plan->device->id) != 0
               ? SF_FAIL(SFUMO_BAD_ARGUMENT, "the %s is on %s, but the pipeline runs on %s", role,
                         id, plan->device->id)
               : SFUMO_OK;
}

/* Plans are kept unasked, so the copy that a large run in place needed must not be kept too. */
static sfumo_status run_and_trim(sfumo_plan *plan, const sfumo_tensor *input,
                                 const sfumo_tensor *output, const sfumo_run_options *options) {
    sfumo_status status = sf_plan_run(plan, input, output, options);
    if (!sf_has_own_memory(plan->device))
        sf_trim_arena(plan);
    return status;
}

static PyObject *run_borrowed(sfumo_plan *plan, const borrowed *input, const borrowed *output,
                              void *stream) {
    int64_t rows = 0;
    sfumo_status status = check_place(plan, input, "input");
    if (!status && !(status = check_place(plan, output, "output")))
        WITHOUT_GIL(status, run_and_trim(plan, &input->tensor, &output->tensor,
                                         &(sfumo_run_options){.rows = &rows, .stream = stream}));
    if (status)
        return raise_status(status);
    return output->tensor.rank && rows < output->tensor.shape[0] ? PyLong_FromLongLong(rows)
                                                                 : Py_NewRef(Py_None);
}

static PyObject *run(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule, *from, *to, *address, *rows = NULL;
    sfumo_plan *plan;
    borrowed input, output;
    if (!PyArg_UnpackTuple(arguments, "run", 4, 4, &capsule, &from, &to, &address) ||
        !(plan = unwrap(&plan_kind, capsule)))
        return NULL;
    void *stream = PyLong_AsVoidPtr(address);
    if (PyErr_Occurred() || !borrow(from, false, &input))
        return NULL;
    if (borrow(to, true, &output)) {
        rows = run_borrowed(plan, &input, &output, stream);
        give_back(&output);
    }
    give_back(&input);
    return rows;
}

static PyObject *finish(PyObject *module, PyObject *capsule) {
    (void)module;
    const sfumo_plan *plan = unwrap(&plan_kind, capsule);
    if (!plan)
        return NULL;
    sfumo_status status;
    WITHOUT_GIL(status, sfumo_device_finish(plan->device));
    return status ? raise_status(status) : Py_NewRef(Py_None);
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
        {"open_device", open_device, METH_VARARGS},
        {"parse", parse, METH_VARARGS},
        {"describe", describe_graph, METH_O},
        {"is_stale", is_stale, METH_VARARGS},
        {"plan", create_plan, METH_VARARGS},
        {"run", run, METH_VARARGS},
        {"form", tensor_form, METH_VARARGS},
        {"lower", lower_graph, METH_VARARGS},
        {"reach", find_reach, METH_VARARGS},
        {"run_file", run_file, METH_VARARGS},
        {"survey", survey_files, METH_VARARGS},
        {"finish", finish, METH_O},
        {0},
    };
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "sfumo._native", .m_methods = functions};
    return PyModuleDef_Init(&module);
}
