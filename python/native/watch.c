/* Python code that runs in the middle of a call: a progress callback, and signal handlers. */
#include "native.h"

#include "os/clock.h"

#define INTERVAL 0.05 /* seconds; taking the GIL may cost a tenth of that */

static _Atomic unsigned long main_thread;
static _Thread_local bool is_in_callback;

PyObject *set_main_thread(PyObject *module, PyObject *identity) {
    (void)module;
    main_thread = PyLong_AsUnsignedLong(identity);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

bool holds_device(void) {
    return is_in_callback;
}

static bool call_back(const watch *self, double done) {
    if (PyErr_CheckSignals())
        return false;
    if (self->progress == Py_None)
        return true;
    PyObject *ignored = PyObject_CallFunction(self->progress, "d", done);
    Py_XDECREF(ignored);
    return ignored != NULL;
}

static int report(void *user, double done) {
    watch *self = user;
    double now = sf_now();
    if (!self->due)
        self->due = now + INTERVAL;
    if (now < self->due || self->has_raised)
        return self->has_raised;
    PyGILState_STATE state = PyGILState_Ensure();
    is_in_callback = true;
    self->has_raised = !call_back(self, done);
    is_in_callback = false;
    PyGILState_Release(state);
    self->due = sf_now() + INTERVAL;
    return self->has_raised;
}

progress_function *start_watch(watch *self, PyObject *progress, bool may_be_long) {
    *self = (watch){progress};
    bool takes_signals = may_be_long && PyThread_get_thread_ident() == main_thread;
    return progress != Py_None || takes_signals ? report : NULL;
}

bool end_watch(const watch *self, sfumo_status status) {
    if (self->due)
        release_deferred();
    if (status && !self->has_raised)
        raise_status(status);
    return !status && !self->has_raised && (self->progress == Py_None || call_back(self, 1));
}
