/* planish._native: the C interface as one Python type. What need not be fast is in the package's Python files. */
#include "jobs.h"

enum { STACK_INPUTS = 16 };

typedef struct {
    PyObject ob_base;
    planish_model *model;
    planish_runner *idle;        /* taken and put back under the GIL; a run that finds none makes its own */
    PyObject *input_indices;     /* a dict that learns each name on first use */
    PyObject *output_names;      /* a tuple */
    unsigned long paused_thread; /* see Release */
} Handle;

static PyObject *handle_type;

PyObject *raise_error(planish_status status, const planish_error *error) {
    if (PyErr_Occurred()) return NULL;
    PyObject *exception = CALL_VALUES("exception", "iN", (int)status, text_object(error->message));
    if (exception) PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return NULL;
}

/* A tuple of what `item` gives for 0, 1, ... until that is None. */
static PyObject *collect(const planish_model *model, PyObject *(*item)(const planish_model *, int)) {
    PyObject *list = PyList_New(0), *tuple = NULL;
    for (int i = 0; list; i++) {
        PyObject *next = item(model, i);
        if (next == Py_None) tuple = PyList_AsTuple(list);
        if (!next || next == Py_None || PyList_Append(list, next)) Py_CLEAR(list);
        Py_XDECREF(next);
    }
    return tuple;
}

static PyObject *port_shape(const planish_port *port) {
    if (port->rank < 0) Py_RETURN_NONE;
    PyObject *shape = PyTuple_New(port->rank);
    for (int i = 0; shape && i < port->rank; i++) {
        PyObject *dim = port->shape[i] >= 0 ? PyLong_FromLongLong(port->shape[i]) : text_object(port->dim_names[i]);
        if (!dim || PyTuple_SetItem(shape, i, dim)) Py_CLEAR(shape);
    }
    return shape;
}

static PyObject *port_fields(const planish_port *port) {
    if (!port) Py_RETURN_NONE;
    return Py_BuildValue("NiNNNN", text_object(port->name), (int)port->dtype, port_shape(port),
                         PyBool_FromLong(port->is_sequence), PyBool_FromLong(port->is_optional),
                         PyBool_FromLong(port->has_default));
}

static PyObject *input_at(const planish_model *model, int i) { return port_fields(planish_model_input(model, i)); }

static PyObject *output_at(const planish_model *model, int i) { return port_fields(planish_model_output(model, i)); }

static PyObject *output_name_at(const planish_model *model, int i) {
    const planish_port *port = planish_model_output(model, i);
    return text_object(port ? port->name : NULL);
}

static PyObject *property_at(const planish_model *model, int i) {
    const planish_property *property = planish_model_property(model, i);
    if (!property) Py_RETURN_NONE;
    return Py_BuildValue("NN", text_object(property->key), text_object(property->value));
}

static PyObject *file_at(const planish_model *model, int i) {
    const planish_file *file = planish_model_file(model, i);
    if (!file) Py_RETURN_NONE;
    return Py_BuildValue("N(KLL)", PyUnicode_DecodeFSDefault(file->path), (unsigned long long)file->inode,
                         (long long)file->size, (long long)file->changed_ns);
}

/* Takes over the model. */
static PyObject *handle_create(planish_model *model) {
    Handle *self = (Handle *)PyType_GenericAlloc((PyTypeObject *)handle_type, 0);
    if (!self) return planish_model_free(model), NULL;
    self->model = model;
    if (!(self->input_indices = PyDict_New()) || !(self->output_names = collect(model, output_name_at))) Py_CLEAR(self);
    return (PyObject *)self;
}

static void handle_destroy(Handle *self) {
    planish_runner_free(self->idle);
    planish_model_free(self->model);
    Py_XDECREF(self->input_indices);
    Py_XDECREF(self->output_names);
    PyObject_Free(self);
    Py_DECREF(handle_type);
}

static int input_index(Handle *self, PyObject *name) {
    PyObject *known = PyDict_GetItemWithError(self->input_indices, name);
    if (known) return (int)PyLong_AsLong(known);
    PyObject *bytes = PyErr_Occurred() ? NULL : CALL_VALUES("encode_name", "(O)", name);
    if (!bytes) return -1;
    int index;
    planish_error error;
    const planish_status status = planish_find_input(self->model, PyBytes_AsString(bytes), &index, &error);
    Py_DECREF(bytes);
    if (status) return raise_error(status, &error), -1;
    PyObject *number = PyLong_FromLong(index);
    if (!number || PyDict_SetItem(self->input_indices, name, number)) index = -1;
    Py_XDECREF(number);
    return index;
}

static int gather_inputs(Handle *self, PyObject *feeds, PyObject *keep, planish_tensor *inputs) {
    PyObject *name, *value;
    int status = 0;
    for (Py_ssize_t position = 0; !status && PyDict_Next(feeds, &position, &name, &value);) {
        /* Python code runs below, and could drop them from the dict. */
        Py_INCREF(name);
        Py_INCREF(value);
        const int i = input_index(self, name);
        status = i < 0 ? -1 : tensor_from_object(value, planish_model_input(self->model, i), keep, &inputs[i]);
        Py_DECREF(name);
        Py_DECREF(value);
    }
    return status;
}

static PyObject *gather_results(const Handle *self, planish_runner *runner) {
    PyObject *results = PyDict_New();
    const planish_tensor *result;
    for (int i = 0; results && (result = planish_result(runner, i)); i++) {
        PyObject *value = object_from_tensor(result, planish_take_result(runner, i));
        if (!value || PyDict_SetItem(results, PyTuple_GetItem(self->output_names, i), value)) Py_CLEAR(results);
        Py_XDECREF(value);
    }
    return results;
}

/* The paused run holds the model's state, so waiting for that would never end. */
static bool refuses_reentry(const Handle *self) {
    if (!self->paused_thread || self->paused_thread != PyThread_get_thread_ident()) return false;
    raise_error(PLANISH_ERROR_ARGUMENT,
                &(planish_error){"a signal's handler cannot use the stateful model that it interrupts"});
    return true;
}

static PyObject *run_tensors(Handle *self, const planish_tensor *inputs, const planish_summary *summary,
                             PyObject *poll) {
    if (refuses_reentry(self)) return NULL;
    planish_runner *runner = self->idle;
    self->idle = NULL;
    planish_error error;
    Release release = {poll, summary->state_count ? &self->paused_thread : NULL};
    release_gil(&release);
    planish_status status = runner ? PLANISH_OK : planish_runner_create(self->model, &runner, &error);
    if (!status) status = planish_run(runner, inputs, summary->input_count, &error);
    retake_gil(&release);

    PyObject *results = status ? raise_error(status, &error) : gather_results(self, runner);
    planish_runner_free(self->idle);
    self->idle = runner;
    return results;
}

static PyObject *run_feeds(Handle *self, PyObject *feeds, PyObject *poll) {
    PyObject *dict = PyDict_CheckExact(feeds) ? Py_NewRef(feeds) : CALL_VALUES("as_dict", "(O)", feeds);
    PyObject *keep = dict ? PyList_New(0) : NULL, *results = NULL;
    if (keep) {
        const planish_summary *summary = planish_model_summary(self->model);
        const int count = summary->input_count;
        const size_t size = (size_t)count * sizeof(planish_tensor);
        planish_tensor few[STACK_INPUTS],
            *inputs = count <= STACK_INPUTS ? memset(few, 0, size) : kept_memory(keep, size);
        if (inputs && !gather_inputs(self, dict, keep, inputs)) results = run_tensors(self, inputs, summary, poll);
    }
    Py_XDECREF(keep);
    Py_XDECREF(dict);
    return results;
}

static PyObject *handle_run(PyObject *object, PyObject *feeds) { return run_feeds((Handle *)object, feeds, NULL); }

static PyObject *handle_run_polled(PyObject *object, PyObject *arguments) {
    PyObject *feeds, *poll;
    return PyArg_ParseTuple(arguments, "OO", &feeds, &poll) ? run_feeds((Handle *)object, feeds, poll) : NULL;
}

static PyObject *handle_inputs(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    return collect(((Handle *)object)->model, input_at);
}

static PyObject *handle_outputs(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    return collect(((Handle *)object)->model, output_at);
}

static PyObject *handle_properties(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    return collect(((Handle *)object)->model, property_at);
}

static PyObject *handle_files(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    return collect(((Handle *)object)->model, file_at);
}

static PyObject *handle_header(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    const planish_header *header = planish_model_header(((Handle *)object)->model);
    return Py_BuildValue("NNNNNL", text_object(header->producer_name), text_object(header->domain),
                         text_object(header->description), text_object(header->graph_name),
                         text_object(header->graph_description), (long long)header->version);
}

static PyObject *handle_reset(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    const Handle *self = (Handle *)object;
    if (refuses_reentry(self)) return NULL;
    Release release = {0}; /* it waits for a run in progress, whose poll may need the GIL */
    release_gil(&release);
    planish_reset(self->model);
    retake_gil(&release);
    Py_RETURN_NONE;
}

static PyObject *handle_clone(PyObject *object, PyObject *Py_UNUSED(arguments)) {
    planish_model *clone;
    planish_error error;
    const planish_status status = planish_clone(((Handle *)object)->model, &clone, &error);
    return status ? raise_error(status, &error) : handle_create(clone);
}

planish_options *make_options(PyObject *settings) {
    planish_options *options;
    planish_error error;
    planish_status status = planish_options_create(&options, &error);
    for (Py_ssize_t i = 0; !status && i < PyList_Size(settings); i++) {
        const char *key, *value;
        if (!PyArg_ParseTuple(PyList_GetItem(settings, i), "sy", &key, &value)) break;
        status = planish_options_set(options, key, value, &error);
    }
    if (status) raise_error(status, &error);
    if (PyErr_Occurred()) return planish_options_free(options), NULL;
    return options;
}

static PyObject *load(const char *path, const Py_buffer *bytes, PyObject *settings) {
    planish_options *options = make_options(settings);
    if (!options) return NULL;
    planish_model *model;
    planish_error error;
    Release release = {0};
    release_gil(&release);
    const planish_status status = bytes ? planish_load_bytes(bytes->buf, (size_t)bytes->len, options, &model, &error)
                                        : planish_load(path, options, &model, &error);
    retake_gil(&release);
    planish_options_free(options);
    return status ? raise_error(status, &error) : handle_create(model);
}

static PyObject *load_path(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *path;
    PyObject *settings;
    return PyArg_ParseTuple(arguments, "yO!", &path, &PyList_Type, &settings) ? load(path, NULL, settings) : NULL;
}

static PyObject *load_bytes(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_buffer bytes;
    PyObject *settings;
    if (!PyArg_ParseTuple(arguments, "y*O!", &bytes, &PyList_Type, &settings)) return NULL;
    PyObject *handle = load(NULL, &bytes, settings);
    PyBuffer_Release(&bytes);
    return handle;
}

static PyMethodDef handle_methods[] = {
    {"run", handle_run, METH_O},
    {"run_polled", handle_run_polled, METH_VARARGS},
    {"inputs", handle_inputs, METH_NOARGS},
    {"outputs", handle_outputs, METH_NOARGS},
    {"properties", handle_properties, METH_NOARGS},
    {"files", handle_files, METH_NOARGS},
    {"header", handle_header, METH_NOARGS},
    {"reset", handle_reset, METH_NOARGS},
    {"clone", handle_clone, METH_NOARGS},
    {0},
};
static PyType_Slot handle_slots[] = {{Py_tp_dealloc, handle_destroy}, {Py_tp_methods, handle_methods}, {0}};
static PyType_Spec handle_spec = {.name = "planish._native.Handle",
                                  .basicsize = sizeof(Handle),
                                  .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                                  .slots = handle_slots};

static PyMethodDef functions[] = {{"load_path", load_path, METH_VARARGS},
                                  {"load_bytes", load_bytes, METH_VARARGS},
                                  {"convert", job_convert, METH_VARARGS},
                                  {"check", job_check, METH_VARARGS},
                                  {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "planish._native", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void) {
    if (arrays_init() || gil_init() || !(handle_type = PyType_FromSpec(&handle_spec))) return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddObjectRef(module, "Handle", handle_type) ||
                   PyModule_AddStringConstant(module, "version", planish_version())))
        Py_CLEAR(module);
    return module;
}
