/* Python's arrays as tensors, through the buffer protocol and DLPack. Nothing is copied. */
#include "native.h"

/* The start of DLPack's DLManagedTensor, which a capsule named "dltensor" holds. */
typedef struct dl_tensor {
    void *data;
    int32_t device_type, device_index;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides; /* strides count elements; NULL means packed */
    uint64_t offset;
} dl_tensor;

/* DLManagedTensorVersioned, in a capsule named "dltensor_versioned". */
typedef struct dl_versioned {
    uint32_t major, minor;
    void *manager, (*deleter)(void *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3, DL_ROCM_HOST = 11, DL_CUDA_MANAGED = 13 };
enum { DL_MAJOR = 1, DL_READ_ONLY = 1, DL_COPIED = 2 };

/* `kind` is NumPy's letter. */
static bool start_tensor(char kind, int size, Py_ssize_t rank, sfumo_tensor *tensor) {
    *tensor = (sfumo_tensor){.rank = (int)rank};
    for (int type = SFUMO_U8; type < SF_TYPE_COUNT; type++)
        if (sf_types[type].kind == kind && sf_types[type].size == size)
            tensor->type = type;
    if (!tensor->type)
        PyErr_Format(PyExc_TypeError, "cannot take elements of type '%c%d'", kind, size);
    else if (rank < 0 || rank > SFUMO_MAX_RANK)
        PyErr_Format(PyExc_ValueError, "cannot take %zd axes: the most is %d", rank,
                     SFUMO_MAX_RANK);
    return tensor->type && rank >= 0 && rank <= SFUMO_MAX_RANK;
}

static char kind_of_format(const char *format) {
    static const char *const letters[] = {"uBHILQ", "ibhilq", "fefd", "b?", "cZ"};
    format += strspn(format, "@=<^");
    for (int i = 0; i < SF_COUNT(letters) && *format; i++)
        if (strchr(letters[i] + 1, *format))
            return *letters[i];
    return *format;
}

static bool borrow_buffer(PyObject *object, bool writable, borrowed *view) {
    Py_buffer *buffer = &view->buffer;
    if (PyObject_GetBuffer(object, buffer, writable ? PyBUF_RECORDS : PyBUF_RECORDS_RO))
        return false;
    if (!start_tensor(kind_of_format(buffer->format ? buffer->format : "B"), (int)buffer->itemsize,
                      buffer->ndim, &view->tensor)) {
        PyBuffer_Release(buffer);
        return false;
    }
    for (int axis = 0; axis < buffer->ndim; axis++)
        view->tensor.shape[axis] = buffer->shape[axis];
    view->tensor = sf_packed(&view->tensor); /* ctypes gives no strides */
    for (int axis = 0; buffer->strides && axis < buffer->ndim; axis++)
        view->tensor.strides[axis] = buffer->strides[axis];
    view->tensor.data = buffer->buf;
    return true;
}

/* The capsule stays unconsumed, so its maker frees the tensor along with it. */
static bool borrow_dlpack(const dl_tensor *given, borrowed *view) {
    static const char kinds[] = "iuf??cb";
    bool on_cuda = given->device_type == DL_CUDA || given->device_type == DL_CUDA_MANAGED;
    if (!on_cuda && given->device_type != DL_CPU && given->device_type != DL_CUDA_HOST &&
        given->device_type != DL_ROCM_HOST) {
        PyErr_Format(PyExc_ValueError, "a tensor must be on the CPU or CUDA, not DLPack device %d",
                     given->device_type);
        return false;
    }
    char kind = (char)(given->code < strlen(kinds) ? kinds[given->code] : '?');
    if (kind == '?' || given->bits % 8 || given->lanes != 1) {
        PyErr_Format(PyExc_TypeError, "cannot take elements of DLPack type %d, with %d x %d bits",
                     given->code, given->lanes, given->bits);
        return false;
    }
    sfumo_tensor *tensor = &view->tensor;
    if (!start_tensor(kind, given->bits / 8, given->rank, tensor))
        return false;
    for (int axis = 0; axis < given->rank; axis++)
        tensor->shape[axis] = given->shape[axis];
    *tensor = sf_packed(tensor);
    for (int axis = 0; given->strides && axis < given->rank; axis++)
        if (tensor->shape[axis] > 1) /* PyTorch makes up the strides of the others */
            tensor->strides[axis] = given->strides[axis] * sf_size_of(tensor->type);
    tensor->data = given->data;
    tensor->offset = (int64_t)given->offset;
    tensor->memory = on_cuda ? SFUMO_MEMORY_DEVICE : SFUMO_MEMORY_HOST;
    view->cuda_index = given->device_index;
    return true;
}

static bool borrow_versioned(const dl_versioned *given, bool writable, borrowed *view) {
    if (given->major != DL_MAJOR) /* which may lay out the rest in another way */
        PyErr_Format(PyExc_BufferError, "cannot take DLPack %u.%u", given->major, given->minor);
    else if (writable && given->flags & DL_READ_ONLY)
        PyErr_SetString(PyExc_ValueError, "the output is read-only");
    else if (writable && given->flags & DL_COPIED)
        PyErr_SetString(PyExc_ValueError, "the output's library gave a copy of it");
    else
        return borrow_dlpack(&given->tensor, view);
    return false;
}

bool borrow(PyObject *object, bool writable, borrowed *view) {
    view->buffer.obj = NULL;
    if (!PyCapsule_CheckExact(object))
        return borrow_buffer(object, writable, view);
    if (PyCapsule_IsValid(object, "dltensor_versioned"))
        return borrow_versioned(PyCapsule_GetPointer(object, "dltensor_versioned"), writable, view);
    if (PyCapsule_IsValid(object, "dltensor"))
        return borrow_dlpack(PyCapsule_GetPointer(object, "dltensor"), view);
    PyErr_SetString(PyExc_TypeError, "the capsule holds no DLPack tensor");
    return false;
}

void give_back(borrowed *view) {
    PyBuffer_Release(&view->buffer);
}

bool read_form(PyObject *form, sfumo_tensor *tensor) {
    const char *code;
    PyObject *shape;
    if (!PyArg_ParseTuple(form, "sO!", &code, &PyTuple_Type, &shape) ||
        !start_tensor(*code, *code ? (int)strtol(code + 1, NULL, 10) : 0, PyTuple_Size(shape),
                      tensor))
        return false;
    for (int axis = 0; axis < tensor->rank && !PyErr_Occurred(); axis++)
        tensor->shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
    return !PyErr_Occurred();
}

bool read_forms(PyObject *forms, int count, sfumo_tensor *tensors) {
    for (int i = 0; i < count; i++) {
        PyObject *form = PyList_GetItem(forms, i);
        if (!form || !read_form(form, &tensors[i]))
            return false;
    }
    return true;
}

PyObject *form_of(const sfumo_tensor *tensor) {
    PyObject *shape = PyTuple_New(tensor->rank);
    for (int axis = 0; shape && axis < tensor->rank; axis++) {
        PyObject *length = PyLong_FromLongLong(tensor->shape[axis]);
        if (!length || PyTuple_SetItem(shape, axis, length))
            Py_CLEAR(shape);
    }
    const sf_type_info *type = &sf_types[tensor->type];
    const char code[] = {type->kind, (char)('0' + type->size), 0};
    return Py_BuildValue("sN", code, shape);
}

PyObject *tensor_form(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *object;
    borrowed view;
    if (!PyArg_ParseTuple(arguments, "O", &object) || !borrow(object, false, &view))
        return NULL;
    give_back(&view);
    return form_of(&view.tensor);
}
