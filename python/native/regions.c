/* Regions of a picture that is not held whole, for Dask. */
#include "native.h"

#include "ir/levels.h"
#include "plan/variants.h"

/* A graph for a whole picture, whose parts must not decide what is white. */
typedef struct whole {
    sfumo_graph *graph;
    sfumo_tensor input;
    sf_usage usage;
} whole;

/* Converts (graph, form, range or None) for "O&". */
static int read_whole(PyObject *tuple, void *address) {
    whole *whole = address;
    PyObject *capsule, *form, *ends;
    sf_range range = {0};
    if (!PyArg_ParseTuple(tuple, "OOO", &capsule, &form, &ends) ||
        !(whole->graph = unwrap(&graph_kind, capsule)) || !read_form(form, &whole->input) ||
        (ends != Py_None && !PyArg_ParseTuple(ends, "dd", &range.lowest, &range.highest)))
        return false;
    if (whole->graph->input_count > 1 || whole->graph->further_count) {
        PyErr_SetString(PyExc_ValueError, "the pipeline has further inputs or outputs");
        return false;
    }
    if (whole->graph->has_depth) {
        PyErr_SetString(PyExc_ValueError, "the pipeline is for a stack");
        return false;
    }
    whole->usage = ends == Py_None ? sf_adaptive_usage(whole->input.type) : (sf_usage){0};
    if (ends != Py_None)
        sf_use_range(whole->input.type, range, &whole->usage);
    return true;
}

static int read_rect(PyObject *tuple, void *address) {
    long long x, y, width, height;
    if (!PyArg_ParseTuple(tuple, "LLLL", &x, &y, &width, &height))
        return false;
    *(sfumo_rect *)address = (sfumo_rect){x, y, width, height};
    return true;
}

static sfumo_status lower(const whole *whole, sf_lowering **lowering) {
    return sf_share_lowering(whole->graph, &whole->input, &whole->usage, lowering);
}

PyObject *describe_whole(PyObject *module, PyObject *tuple) {
    (void)module;
    whole whole;
    sf_lowering *lowering;
    if (!read_whole(tuple, &whole))
        return NULL;
    sfumo_status status = lower(&whole, &lowering);
    if (status)
        return raise_status(status);
    sfumo_tensor output = lowering->program.output->tensor;
    PyObject *needs_white = PyBool_FromLong(lowering->program.reliance);
    sf_release_lowering(lowering);
    return Py_BuildValue("NN", form_of(&output), needs_white);
}

PyObject *find_needs(PyObject *module, PyObject *arguments) {
    (void)module;
    whole whole;
    sfumo_rect region, needs;
    sf_lowering *lowering;
    if (!PyArg_ParseTuple(arguments, "O&O&", read_whole, &whole, read_rect, &region))
        return NULL;
    sfumo_status status = lower(&whole, &lowering);
    if (!status)
        status = sf_find_needs(&lowering->program, region, &needs);
    sf_release_lowering(lowering);
    return status ? raise_status(status)
                  : Py_BuildValue("LLLL", (long long)needs.x, (long long)needs.y,
                                  (long long)needs.width, (long long)needs.height);
}

static sfumo_status plan_and_run(sfumo_device *device, const whole *whole, sfumo_rect region,
                                 const sfumo_tensor *input, const sfumo_tensor *output) {
    sfumo_plan *plan;
    SF_TRY(sf_plan_create(device, whole->graph,
                          (sf_part){0, whole->graph->stage_count, .region = region}, &whole->input,
                          &whole->usage, &plan));
    sfumo_status status = sf_plan_run(plan, input, output, NULL);
    sfumo_plan_free(plan);
    return status;
}

PyObject *run_region(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule, *from, *to, *done = NULL;
    sfumo_device *device;
    whole whole;
    sfumo_rect region;
    borrowed input, output;
    if (!PyArg_ParseTuple(arguments, "OO&O&OO", &capsule, read_whole, &whole, read_rect, &region,
                          &from, &to) ||
        !(device = unwrap(&device_kind, capsule)) || !borrow(from, false, &input))
        return NULL;
    if (borrow(to, true, &output)) {
        sfumo_status status;
        WITHOUT_GIL(status, plan_and_run(device, &whole, region, &input.tensor, &output.tensor));
        done = status ? raise_status(status) : Py_NewRef(Py_None);
        give_back(&output);
    }
    give_back(&input);
    return done;
}
