/* Picture files, read and written as the command does. */
#include "native.h"

#include "base/guard.h"
#include "job/job.h"

typedef struct file_job {
    sf_job job;
    sf_guard guard;
    const char *rivals; /* other outputs that a page's name could meet, each between slashes */
} file_job;

static sfumo_status check_page_name(void *user, int index, const char *path) {
    (void)index;
    const file_job *file = user;
    char name[PATH_MAX + 2];
    sf_format(name, sizeof name, "/%s/", sf_base_name(path));
    if (strstr(file->rivals, name))
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "%s is another input's output, so a page cannot be written to it", path);
    SF_TRY(sf_spare_files(&file->guard, path));
    return sf_spare_originals(&file->guard, path, &file->job.stamp);
}

static sfumo_status run_job(file_job *file) {
    sf_job *job = &file->job;
    SF_TRY(sf_format_for_output(job->graph, 0, job->output, &job->format));
    SF_TRY(sf_guard_dependencies(&file->guard, &job->graph->dependencies));
    SF_TRY(sf_guard_input(&file->guard, job->input));
    return sf_run_whole_job(job);
}

PyObject *run_file(PyObject *module, PyObject *arguments) {
    (void)module;
    static const sf_job_hooks hooks = {.check_name = check_page_name};
    file_job file = {{.is_named_for_user = true, .hooks = &hooks, .user = &file}};
    sf_job *job = &file.job;
    PyObject *device, *graph, *stamp;
    if (!PyArg_ParseTuple(arguments, "OOyySy", &device, &graph, &job->input, &job->output, &stamp,
                          &file.rivals) ||
        !(job->device = unwrap(&device_kind, device)) || !(job->graph = unwrap(&graph_kind, graph)))
        return NULL;
    if (PyBytes_Size(stamp) == sizeof job->stamp)
        memcpy(&job->stamp, PyBytes_AsString(stamp), sizeof job->stamp);
    sfumo_status status;
    WITHOUT_GIL(status, run_job(&file));
    sfumo_plan_free(job->plan);
    sf_guard_free(&file.guard);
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
    SF_TRY(sf_guard_dependencies(guard, &graph->dependencies));
    for (Py_ssize_t i = 0; i < count; i++)
        SF_TRY(sf_guard_input(guard, pairs[i].input));
    sfumo_status unknown = SFUMO_OK; /* among others, a file of no known format fails alone */
    for (Py_ssize_t i = 0; i < count; i++)
        if (!(unknown =
                  sf_format_for_output(graph, 0, pairs[i].output, &(const sf_format_info *){NULL})))
            break;
    SF_TRY(unknown);
    for (pair *each = pairs; each < pairs + count; each++) {
        each->stamp = sf_stamp_for(each->input, recipe);
        SF_TRY(sf_spare_files(guard, each->output));
        SF_TRY(sf_spare_originals(guard, each->output, &each->stamp));
        each->is_up_to_date = sf_job_is_done(
            &(sf_job){.output = each->output, .is_named_for_user = true, .stamp = each->stamp});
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
