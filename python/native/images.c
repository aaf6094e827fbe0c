/* Picture files, read and written as the command does. */
#include "native.h"

#include "base/guard.h"
#include "io/image.h"

static void release_image(void *image) {
    sf_free_image(image);
    free(image);
}

const handle_kind image_kind = {"sfumo.image", release_image};

PyObject *read_image(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    sf_image *image = calloc(1, sizeof *image);
    if (!image)
        return PyErr_NoMemory();
    sfumo_status status;
    WITHOUT_GIL(status, sf_read_image(path, image, NULL));
    if (!status)
        return wrap(&image_kind, image);
    free(image);
    return raise_status(status);
}

static sfumo_status write_file(const char *path, const sf_image *image) {
    const sf_format_info *format;
    SF_TRY(sf_format_for(path, &format));
    SF_TRY(sf_check_format(format, image, &(sf_loss){0}));
    return sf_write_image(path, format, image, &(sf_encoding){0});
}

PyObject *write_image(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *path;
    PyObject *array, *capsule, *stamp_bytes = NULL;
    const sf_image *original;
    borrowed pixels;
    if (!PyArg_ParseTuple(arguments, "yOO|S", &path, &array, &capsule, &stamp_bytes) ||
        !(original = unwrap(&image_kind, capsule)) || !borrow(array, false, &pixels))
        return NULL;
    sf_image image = *original;
    image.pixels = pixels.tensor;
    sfumo_status status;
    sf_stamp stamp;
    if (stamp_bytes && PyBytes_Size(stamp_bytes) == sizeof stamp)
        sf_stamp_outputs(memcpy(&stamp, PyBytes_AsString(stamp_bytes), sizeof stamp));
    WITHOUT_GIL(status, write_file(path, &image));
    sf_stamp_outputs(NULL);
    give_back(&pixels);
    return status ? raise_status(status) : Py_NewRef(Py_None);
}

typedef struct pair {
    const char *input, *output;
    sf_stamp stamp;
    bool is_up_to_date;
} pair;

static sfumo_status survey(const sfumo_graph *graph, int precision, pair *pairs, Py_ssize_t count,
                           sf_guard *guard) {
    uint64_t recipe = sf_hash(sf_graph_digest(graph), &precision, sizeof precision);
    SF_TRY(sf_guard_sources(guard, &graph->sources));
    for (Py_ssize_t i = 0; i < count; i++)
        SF_TRY(sf_guard_input(guard, pairs[i].input));
    sfumo_status unknown = SFUMO_OK; /* among others, a file of no known format fails alone */
    for (Py_ssize_t i = 0; i < count; i++)
        if (!(unknown = sf_format_for(pairs[i].output, &(const sf_format_info *){NULL})))
            break;
    SF_TRY(unknown);
    for (pair *each = pairs; each < pairs + count; each++) {
        each->stamp = sf_stamp_for(each->input, recipe);
        SF_TRY(sf_spare_files(guard, each->output));
        SF_TRY(sf_spare_originals(guard, each->output, &each->stamp));
        each->is_up_to_date = sf_is_up_to_date(each->output, &each->stamp);
        sfumo_status status = each->is_up_to_date ? SFUMO_OK : sf_check_output(each->output, true);
        if (status)
            return SF_BLAME(status, "%s", each->output);
    }
    return SFUMO_OK;
}

static PyObject *list_stamps(const pair *pairs, Py_ssize_t count) {
    PyObject *stamps = PyList_New(count);
    for (Py_ssize_t i = 0; stamps && i < count; i++) {
        PyObject *stamp =
            pairs[i].is_up_to_date
                ? Py_NewRef(Py_None)
                : PyBytes_FromStringAndSize((const char *)&pairs[i].stamp, sizeof(sf_stamp));
        if (!stamp || PyList_SetItem(stamps, i, stamp))
            Py_CLEAR(stamps);
    }
    return stamps;
}

PyObject *survey_files(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule, *files;
    const sfumo_graph *graph;
    int precision;
    if (!PyArg_ParseTuple(arguments, "OiO!", &capsule, &precision, &PyList_Type, &files) ||
        !(graph = unwrap(&graph_kind, capsule)))
        return NULL;
    Py_ssize_t count = PyList_Size(files), read = 0;
    pair *pairs = calloc((size_t)count + 1, sizeof *pairs);
    if (!pairs)
        return PyErr_NoMemory();
    while (read < count && PyArg_ParseTuple(PyList_GetItem(files, read), "yy", &pairs[read].input,
                                            &pairs[read].output))
        read++;
    PyObject *stamps = NULL;
    if (read == count) {
        sf_guard guard = {0};
        sfumo_status status;
        WITHOUT_GIL(status, survey(graph, precision, pairs, count, &guard));
        sf_guard_free(&guard);
        stamps = status ? raise_status(status) : list_stamps(pairs, count);
    }
    free(pairs);
    return stamps;
}
