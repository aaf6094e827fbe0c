/* Making and running plans. */
#include "native.h"

#include "run/arena.h"

#define LONG_FLOPS 1e7 /* which even the reference does in a moment */

static void release_plan(void *plan) {
    sfumo_plan_free(plan);
}

const handle_kind plan_kind = {"sfumo.plan", release_plan};

static PyObject *output_forms(const sfumo_plan *plan) {
    PyObject *forms = PyList_New(0);
    for (int i = 0; forms && i < plan->program.output_count; i++) {
        sfumo_tensor output = sf_plan_output(plan, i);
        forms = append(forms, form_of(&output));
    }
    return forms;
}

/* Takes what a file says of its samples. Where that has no levels, each run finds them. */
static bool read_meaning(PyObject *tuple, sf_usage *usage) {
    sf_meaning said = {0};
    PyObject *no_data;
    int is_picture;
    if (!PyArg_ParseTuple(tuple, "dddOp", &said.black, &said.white, &said.opaque, &no_data,
                          &is_picture))
        return false;
    if ((said.has_no_data = no_data != Py_None))
        said.no_data = PyFloat_AsDouble(no_data);
    if (sf_has_levels(&said))
        *usage = (sf_usage){0};
    else
        said.white = usage->meaning.white;
    usage->meaning = said;
    usage->from_picture = is_picture;
    return !PyErr_Occurred();
}

PyObject *create_plan(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *device_capsule, *graph_capsule, *forms, *meaning;
    sfumo_device *device;
    sfumo_graph *graph;
    sfumo_tensor inputs[SF_MAX_PORTS];
    int batch;
    if (!PyArg_ParseTuple(arguments, "OOOiO", &device_capsule, &graph_capsule, &forms, &batch,
                          &meaning) ||
        !(device = unwrap(&device_kind, device_capsule)) ||
        !(graph = unwrap(&graph_kind, graph_capsule)) ||
        !read_forms(forms, graph->input_count, inputs) || !may_use_devices())
        return NULL;
    sf_usage usage = sf_adaptive_usage(inputs->type);
    if (meaning != Py_None && !read_meaning(meaning, &usage))
        return NULL;
    usage.batch = batch;
    sfumo_plan *plan;
    sfumo_status status;
    watch watch;
    sfumo_run_options waiting = {start_watch(&watch, Py_None, true), .user = &watch};
    sf_part whole = {0, graph->stage_count, .waiting = &waiting};
    WITHOUT_GIL(status, sf_plan_create(device, graph, whole, inputs, &usage, &plan));
    if (!end_watch(&watch, status))
        return NULL;
    PyObject *outputs = output_forms(plan),
             *explanation = PyUnicode_DecodeFSDefault(sfumo_plan_explain(plan));
    return Py_BuildValue("NNN", wrap(&plan_kind, plan), outputs, explanation);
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
static sfumo_status run_and_trim(sfumo_plan *plan, const borrowed *views,
                                 const sfumo_run_options *options) {
    sfumo_tensor tensors[2 * SF_MAX_PORTS];
    int inputs = plan->program.input_count;
    for (int i = 0; i < inputs + plan->program.output_count; i++) {
        SF_TRY(check_place(plan, &views[i], i < inputs ? "input" : "output"));
        tensors[i] = views[i].tensor;
    }
    sfumo_status status = sf_plan_run(plan, tensors, tensors + inputs, options);
    if (!sf_has_own_memory(plan->device))
        sf_trim_arena(plan);
    return status;
}

/* To report progress a run waits for its device, which one that only queues work must not do. */
static bool may_be_long(const sfumo_plan *plan, const sfumo_tensor *output) {
    if (output->memory == SFUMO_MEMORY_DEVICE)
        return plan->may_alarm;
    return !sf_is_brief(plan) || (plan->flops > LONG_FLOPS && !sf_has_own_memory(plan->device));
}

static PyObject *list_rows(const int64_t *rows, int64_t count) {
    PyObject *list = PyList_New(0);
    for (int64_t i = 0; list && i < count; i++)
        list = append(list, PyLong_FromLongLong(rows[i]));
    return list;
}

PyObject *run_borrowed(sfumo_plan *plan, const borrowed *views, void *stream, PyObject *progress) {
    const sf_program *program = &plan->program;
    sfumo_run_options options = {.stream = stream};
    if (sf_has_counted_rows(plan->graph, plan->graph->latest) &&
        !(options.rows = calloc((size_t)program->batch, sizeof *options.rows)))
        return PyErr_NoMemory();
    watch watch;
    bool is_long = may_be_long(plan, &views[program->input_count].tensor);
    options.progress = start_watch(&watch, progress, is_long);
    options.user = &watch;
    sfumo_status status;
    WITHOUT_GIL(status, run_and_trim(plan, views, &options));
    PyObject *rows = !end_watch(&watch, status) ? NULL
                     : options.rows             ? list_rows(options.rows, program->batch)
                                                : Py_NewRef(Py_None);
    free(options.rows);
    return rows;
}

PyObject *run(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    enum { PLAN, STREAM, PROGRESS, TENSORS };
    sfumo_plan *plan = count > TENSORS ? unwrap(&plan_kind, arguments[PLAN]) : NULL;
    if (!plan || count != TENSORS + plan->program.input_count + plan->program.output_count)
        return PyErr_Format(PyExc_TypeError, "run() takes a plan and each of its tensors");
    void *stream = PyLong_AsVoidPtr(arguments[STREAM]);
    if (PyErr_Occurred() || !may_use_devices())
        return NULL;
    borrowed views[2 * SF_MAX_PORTS];
    int held = 0;
    while (TENSORS + held < count &&
           borrow(arguments[TENSORS + held], held >= plan->program.input_count, &views[held]))
        held++;
    PyObject *rows = held && TENSORS + held == count
                         ? run_borrowed(plan, views, stream, arguments[PROGRESS])
                         : NULL;
    while (held--)
        give_back(&views[held]);
    return rows;
}

PyObject *finish(PyObject *module, PyObject *capsule) {
    (void)module;
    const sfumo_plan *plan = unwrap(&plan_kind, capsule);
    if (!plan)
        return NULL;
    sfumo_status status;
    WITHOUT_GIL(status, sfumo_device_finish(plan->device));
    return status ? raise_status(status) : Py_NewRef(Py_None);
}
