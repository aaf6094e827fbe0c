/* sfumo._native: the C API in capsules, for the package around it. _native.pyi lists the calls. */
#pragma once

#define Py_LIMITED_API 0x030b0000
#include <Python.h>

#include <stdlib.h>
#include <string.h>

#include "base/float_mode.h"
#include "plan/plan.h"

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

/* ---- Handles ---- */

typedef struct handle_kind {
    const char *name;
    void (*release)(void *pointer);
} handle_kind;

extern const handle_kind graph_kind, device_kind;

/* A capsule that owns `pointer`, which is released at once if that fails. */
PyObject *wrap(const handle_kind *kind, void *pointer);

/* NULL, with an exception set, for anything but a capsule of that kind. */
void *unwrap(const handle_kind *kind, PyObject *capsule);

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
PyObject *form_of(const sfumo_tensor *tensor);

/* ---- The module's functions ---- */

typedef PyObject *function(PyObject *module, PyObject *arguments);

function tensor_form, list_stages, describe_graph, is_stale, run_file, lower_graph, find_reach,
    survey_files;
