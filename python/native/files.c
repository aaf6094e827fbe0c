/* sfumo_files.h: pages and rows, and a graph from file to file. */
#include "native.h"

#include "job/public.h"

/* The options of a reader, a writer or a run, with all that they point to. */
typedef struct settings {
    watch watch; /* first, as it shares the callbacks' `user` */
    sfumo_file_options options;
    double background[3];
    PyObject *warnings; /* a list that the caller keeps alive */
} settings;

static void note_warning(void *user, const char *text) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *line = PyUnicode_DecodeFSDefault(text);
    if (!line || PyList_Append(((settings *)user)->warnings, line))
        PyErr_Clear();
    Py_XDECREF(line);
    PyGILState_Release(state);
}

/* Converts a FileOptions for "O&". */
static int read_settings(PyObject *tuple, void *address) {
    settings *self = address;
    sfumo_file_options *options = &self->options;
    int metadata, lenient, batch;
    PyObject *background;
    *self = (settings){.options = {.warn = note_warning, .user = self}};
    if (!PyArg_ParseTuple(tuple, "O!iipiiiO", &PyList_Type, &self->warnings, &options->page,
                          &metadata, &lenient, &batch, &options->quality, &options->compression,
                          &background))
        return false;
    options->metadata = metadata;
    options->lenient = lenient;
    options->batch = batch;
    options->background = background == Py_None ? NULL : self->background;
    return background == Py_None || PyArg_ParseTuple(background, "ddd", &self->background[0],
                                                     &self->background[1], &self->background[2]);
}

static PyObject *none_or_raise(sfumo_status status) {
    return status ? raise_status(status) : Py_NewRef(Py_None);
}

/* ---- Pages and rows ---- */

typedef struct open_file {
    settings settings;
    sfumo_reader *reader;
    sfumo_writer *writer;
    const sfumo_metadata *metadata; /* of the reader's page */
} open_file;

static sfumo_status close_file(open_file *file) {
    sfumo_status status = file->writer ? sfumo_writer_close(file->writer) : SFUMO_OK;
    sfumo_reader_close(file->reader);
    *file = (open_file){0};
    return status;
}

static void release_file(void *file) {
    close_file(file);
    free(file);
}

static const handle_kind file_kind = {"sfumo.file", release_file};

static int read_handle(PyObject *capsule, void *address) {
    return (*(open_file **)address = unwrap(&file_kind, capsule)) != NULL;
}

PyObject *open_pages(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *path;
    int pages;
    open_file *file = calloc(1, sizeof *file);
    PyObject *capsule = file ? wrap(&file_kind, file) : PyErr_NoMemory();
    if (!file || !capsule ||
        !PyArg_ParseTuple(arguments, "yO&i", &path, read_settings, &file->settings, &pages)) {
        Py_XDECREF(capsule);
        return NULL;
    }
    const sfumo_file_options *options = &file->settings.options;
    sfumo_status status;
    WITHOUT_GIL(status, pages ? sfumo_writer_open(path, pages, options, &file->writer)
                              : sfumo_reader_open(path, options, &file->reader));
    if (!status)
        return Py_BuildValue("Ni", capsule, pages ? pages : sfumo_reader_page_count(file->reader));
    raise_status(status);
    Py_DECREF(capsule);
    return NULL;
}

PyObject *close_pages(PyObject *module, PyObject *capsule) {
    (void)module;
    open_file *file;
    if (!read_handle(capsule, &file))
        return NULL;
    sfumo_status status;
    WITHOUT_GIL(status, close_file(file));
    return none_or_raise(status);
}

PyObject *read_page(PyObject *module, PyObject *arguments) {
    (void)module;
    open_file *file;
    int number;
    if (!PyArg_ParseTuple(arguments, "O&i", read_handle, &file, &number))
        return NULL;
    sfumo_page page = {0};
    sfumo_status status;
    WITHOUT_GIL(status, sfumo_reader_page(file->reader, number, &page));
    file->metadata = status ? NULL : page.metadata;
    return status
               ? raise_status(status)
               : Py_BuildValue("NN(dd)(II)", form_of(&page.pixels), PyBool_FromLong(page.has_alpha),
                               page.black, page.white, page.delay[0], page.delay[1]);
}

PyObject *page_meaning(PyObject *module, PyObject *capsule) {
    (void)module;
    open_file *file;
    if (!read_handle(capsule, &file))
        return NULL;
    if (!file->metadata)
        return PyErr_Format(PyExc_ValueError, "no page is being read");
    const sf_image *image = file->metadata->image;
    sf_meaning meaning = sf_meaning_of(image);
    return Py_BuildValue("dddNN", meaning.black, meaning.white, meaning.opaque,
                         meaning.has_no_data ? PyFloat_FromDouble(meaning.no_data)
                                             : Py_NewRef(Py_None),
                         PyBool_FromLong(image->is_picture));
}

PyObject *write_page(PyObject *module, PyObject *arguments) {
    (void)module;
    open_file *file, *model = NULL;
    PyObject *form;
    sfumo_page page = {0};
    int has_alpha;
    if (!PyArg_ParseTuple(arguments, "O&(Op(dd)(II))|O&", read_handle, &file, &form, &has_alpha,
                          &page.black, &page.white, &page.delay[0], &page.delay[1], read_handle,
                          &model) ||
        !read_form(form, &page.pixels))
        return NULL;
    page.has_alpha = has_alpha;
    page.metadata = model ? model->metadata : NULL;
    sfumo_status status;
    WITHOUT_GIL(status, sfumo_writer_page(file->writer, &page));
    return none_or_raise(status);
}

PyObject *move_rows(PyObject *module, PyObject *arguments) {
    (void)module;
    open_file *file;
    PyObject *array;
    borrowed rows;
    if (!PyArg_ParseTuple(arguments, "O&O", read_handle, &file, &array) ||
        !borrow(array, file->reader, &rows))
        return NULL;
    sfumo_status status;
    WITHOUT_GIL(status, file->reader ? sfumo_reader_rows(file->reader, &rows.tensor)
                                     : sfumo_writer_rows(file->writer, &rows.tensor));
    give_back(&rows);
    return none_or_raise(status);
}

/* ---- From file to file ---- */

typedef struct file_list {
    sfumo_named_file *files;
    borrowed *values;
    int count;
} file_list;

/* Takes pairs of a name and either a path or an array. */
static bool read_files(PyObject *pairs, file_list *list) {
    const Py_ssize_t count = SF_MIN(PyList_Size(pairs), INT_MAX);
    list->files = calloc((size_t)SF_MAX(count, 1), sizeof *list->files);
    list->values = calloc((size_t)SF_MAX(count, 1), sizeof *list->values);
    if (!list->files || !list->values)
        return PyErr_NoMemory();
    for (; list->count < count; list->count++) {
        sfumo_named_file *file = &list->files[list->count];
        borrowed *values = &list->values[list->count];
        PyObject *given;
        if (!PyArg_ParseTuple(PyList_GetItem(pairs, list->count), "zO", &file->name, &given) ||
            !(PyBytes_Check(given) ? PyArg_Parse(given, "y", &file->path)
                                   : borrow(given, false, values)))
            return false;
        file->values = file->path ? NULL : &values->tensor;
    }
    return !PyErr_Occurred();
}

static void free_files(file_list *list) {
    while (list->count--)
        give_back(&list->values[list->count]);
    free(list->files);
    free(list->values);
}

PyObject *run_files(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *device_capsule, *graph_capsule, *from, *to, *progress;
    sfumo_device *device;
    sfumo_graph *graph;
    settings settings;
    if (!PyArg_ParseTuple(arguments, "OOOOO&O", &device_capsule, &graph_capsule, &from, &to,
                          read_settings, &settings, &progress) ||
        !(device = unwrap(&device_kind, device_capsule)) ||
        !(graph = unwrap(&graph_kind, graph_capsule)) || !may_use_devices())
        return NULL;
    file_list inputs = {0}, outputs = {0};
    bool is_done = read_files(from, &inputs) && read_files(to, &outputs);
    if (is_done) {
        settings.options.progress = start_watch(&settings.watch, progress, true);
        sfumo_status status;
        WITHOUT_GIL(status, sfumo_run_files(device, graph, inputs.files, inputs.count,
                                            outputs.files, outputs.count, &settings.options));
        is_done = end_watch(&settings.watch, status);
    }
    free_files(&inputs);
    free_files(&outputs);
    return is_done ? Py_NewRef(Py_None) : NULL;
}
