/* sfumo._native: the C API in capsules, for the package around it. _native.pyi lists the calls. */
#pragma once

#define Py_LIMITED_API 0x030b0000
#include <Python.h>

#include <stdlib.h>
#include <string.h>

#include "base/float_mode.h"
#include "plan/variants.h"

/* Raises the exception for `status`, with the library's message, and returns NULL. */
PyObject *raise_status(sfumo_status status);

/* Sets `status` to the result of a call that other Python threads need not wait for. */
#define WITHOUT_GIL(status, call)                     \
    do {                                              \
        SF_USE_DEFAULT_FLOAT_MODE();                  \
        PyThreadState *thread_ = PyEval_SaveThread(); \
        (status) = (call);                            \
        PyEval_RestoreThread(thread_);                \
    } while (0)

/* Takes over both references, and returns the list or NULL. */
static inline PyObject *append(PyObject *list, PyObject *item) {
    if (!item || PyList_Append(list, item))
        Py_CLEAR(list);
    Py_XDECREF(item);
    return list;
}

/* ---- Handles ---- */

typedef struct handle_kind {
    const char *name;
    void (*release)(void *pointer);
} handle_kind;

extern const handle_kind graph_kind, device_kind, plan_kind;

/* A capsule that owns `pointer`, which is released at once if that fails. */
PyObject *wrap(const handle_kind *kind, void *pointer);

/* NULL, with an exception set, for anything but a capsule of that kind. */
void *unwrap(const handle_kind *kind, PyObject *capsule);

/* Releases the handles that died while this thread held a device. */
void release_deferred(void);

/* ---- Progress and signals ---- */

typedef struct watch {
    PyObject *progress; /* a callable or None */
    double due;
    bool has_raised;
} watch;

typedef int progress_function(void *user, double done);

/* The library's callback, whose `user` is the watch. NULL if there is nothing to watch for. */
progress_function *start_watch(watch *self, PyObject *progress, bool may_be_long);

/* Returns false with an exception set: that of a callback, or else the one for the status. */
bool end_watch(const watch *self, sfumo_status status);

/* Whether this is a callback's thread, whose run has the lock of a device. */
bool holds_device(void);

static inline bool may_use_devices(void) {
    if (!holds_device())
        return true;
    PyErr_SetString(PyExc_RuntimeError, "a progress callback or a signal handler cannot run sfumo "
                                        "while the call that it interrupted holds the device");
    return false;
}

/* ---- Tensors. These return false with an exception set. ---- */

typedef struct borrowed {
    sfumo_tensor tensor;
    int cuda_index; /* of a tensor in device memory */
    Py_buffer buffer;
} borrowed;

/* Views a buffer or a DLPack capsule, which the caller keeps alive until give_back(). */
bool borrow(PyObject *object, bool writable, borrowed *view);
void give_back(borrowed *view);

/* A form is a type and a shape: ("u1", (480, 640, 3)), with NumPy's code for the type. */
bool read_form(PyObject *form, sfumo_tensor *tensor);
bool read_forms(PyObject *forms, int count, sfumo_tensor *tensors);
PyObject *form_of(const sfumo_tensor *tensor);

/* Runs a plan on its inputs and then its outputs. Returns what run() does. */
PyObject *run_borrowed(sfumo_plan *plan, const borrowed *views, void *stream, PyObject *progress);

/* ---- The module's functions ---- */

typedef PyObject *function(PyObject *module, PyObject *arguments);

function tensor_form, list_stages, describe_graph, is_stale, run_file, describe_whole, find_needs,
    run_region, survey_files, create_plan, finish, set_main_thread, list_inputs, list_labels,
    find_result, open_pages, close_pages, read_page, page_meaning, write_page, move_rows, run_files,
    verify;

typedef PyObject *quick_function(PyObject *module, PyObject *const *arguments, Py_ssize_t count);

quick_function run, repeat_run, repeat_call;
