/* Repeating a recent call. On a small picture, Python would take as long to find the plan as the
 * plan takes to run. */
#include "native.h"

enum { PLAN, ARRAY_TYPE, EMPTY, OUTPUT_FORM }; /* the fields of a recent run */
enum { OPTIONS, RUNS };                        /* and of a stage function's recent call */

static PyObject *run_into_new(sfumo_plan *plan, PyObject *run, borrowed views[2]) {
    PyObject *out =
        PyObject_Call(PyTuple_GetItem(run, EMPTY), PyTuple_GetItem(run, OUTPUT_FORM), NULL);
    if (!out || PyObject_GetBuffer(out, &views[1].buffer, PyBUF_WRITABLE)) {
        Py_XDECREF(out);
        return NULL;
    }
    views[1].tensor = sf_plan_output(plan, 0);
    views[1].tensor.data = views[1].buffer.buf;
    PyObject *rows = may_use_devices() ? run_borrowed(plan, views, NULL, Py_None) : NULL;
    give_back(&views[1]);
    if (!rows)
        Py_CLEAR(out);
    Py_XDECREF(rows);
    return out;
}

/* Returns None if no run had such an array. Other threads may change `runs` meanwhile. */
static PyObject *repeat(PyObject *runs, PyObject *array) {
    borrowed views[2];
    PyObject *result = Py_None, *run;
    bool is_borrowed = false;
    for (Py_ssize_t i = 0; result == Py_None && i < PySequence_Size(runs); i++) {
        if (!(run = PySequence_GetItem(runs, i)))
            break;
        bool is_plain = (PyObject *)Py_TYPE(array) == PyTuple_GetItem(run, ARRAY_TYPE);
        is_borrowed = is_borrowed || (is_plain && borrow(array, false, views));
        sfumo_plan *plan = is_borrowed ? unwrap(&plan_kind, PyTuple_GetItem(run, PLAN)) : NULL;
        if (plan && sf_same_shape(&views->tensor, plan->given))
            result = run_into_new(plan, run, views);
        Py_DECREF(run);
        if (!plan)
            break;
    }
    if (is_borrowed)
        give_back(views);
    if (result != Py_None)
        return result;
    PyErr_Clear(); /* the ordinary way converts such an array, or says why it cannot */
    return Py_NewRef(Py_None);
}

/* Runs no Python code. True and 1.0 do not pass for 1. */
static bool is_same_value(PyObject *a, PyObject *b) {
    if (a == b || Py_TYPE(a) != Py_TYPE(b))
        return a == b;
    if (PyLong_CheckExact(a) || PyFloat_CheckExact(a) || PyUnicode_CheckExact(a))
        return PyObject_RichCompareBool(a, b, Py_EQ) == 1;
    bool is_same = PyTuple_CheckExact(a) && PyTuple_Size(a) == PyTuple_Size(b);
    for (Py_ssize_t i = 0; is_same && i < PyTuple_Size(a); i++)
        is_same = is_same_value(PyTuple_GetItem(a, i), PyTuple_GetItem(b, i));
    return is_same;
}

static bool are_same_options(PyObject *a, PyObject *b) {
    PyObject *keys[2], *values[2];
    bool are_same = PyDict_Size(a) == PyDict_Size(b);
    for (Py_ssize_t i = 0, j = 0;
         are_same && PyDict_Next(a, &i, keys, values) && PyDict_Next(b, &j, keys + 1, values + 1);)
        are_same = is_same_value(keys[0], keys[1]) && is_same_value(values[0], values[1]);
    return are_same;
}

PyObject *repeat_run(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    return count == 2 ? repeat(arguments[0], arguments[1])
                      : PyErr_Format(PyExc_TypeError, "repeat_run() takes runs and an array");
}

PyObject *repeat_call(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    if (count != 3 || !PyDict_Check(arguments[2]))
        return PyErr_Format(PyExc_TypeError, "repeat_call() takes calls, an array and options");
    for (Py_ssize_t i = 0; i < PySequence_Size(arguments[0]); i++) {
        PyObject *call = PySequence_GetItem(arguments[0], i);
        if (!call)
            return NULL;
        bool is_same = are_same_options(PyTuple_GetItem(call, OPTIONS), arguments[2]);
        PyObject *result = is_same ? repeat(PyTuple_GetItem(call, RUNS), arguments[1]) : NULL;
        Py_DECREF(call);
        if (is_same)
            return result;
    }
    return Py_NewRef(Py_None);
}
