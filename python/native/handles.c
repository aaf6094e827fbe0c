/* Capsules that own the library's objects, and its errors as exceptions. */
#include "native.h"

PyObject *raise_status(sfumo_status status) {
    PyObject *type = status == SFUMO_BAD_ARGUMENT || status == SFUMO_BAD_DATA ? PyExc_ValueError
                     : status == SFUMO_IO_ERROR                               ? PyExc_OSError
                     : status == SFUMO_NO_MEMORY                              ? PyExc_MemoryError
                                                                              : PyExc_RuntimeError;
    return PyErr_Format(type, "%s", sfumo_error());
}

typedef struct handle {
    const handle_kind *kind;
    void *pointer;
    struct handle *next;
} handle;

/* Freeing a plan takes its device's lock, which a callback's thread may hold. */
static _Thread_local handle *deferred;

void release_deferred(void) {
    for (handle *self; (self = deferred); free(self)) {
        deferred = self->next;
        PyThreadState *thread = PyEval_SaveThread();
        self->kind->release(self->pointer);
        PyEval_RestoreThread(thread);
    }
}

static void destroy(PyObject *capsule) {
    handle *self = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
    self->next = deferred;
    deferred = self;
    if (!holds_device())
        release_deferred();
}

PyObject *wrap(const handle_kind *kind, void *pointer) {
    handle *self = malloc(sizeof *self);
    PyObject *capsule = self ? PyCapsule_New(self, kind->name, destroy) : PyErr_NoMemory();
    if (self && capsule) {
        *self = (handle){kind, pointer};
        return capsule;
    }
    kind->release(pointer);
    free(self);
    return NULL;
}

void *unwrap(const handle_kind *kind, PyObject *capsule) {
    const handle *self = PyCapsule_GetPointer(capsule, kind->name);
    return self ? self->pointer : NULL;
}
