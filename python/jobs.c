#include "jobs.h"

/* `feeds` is a list of (name, value) pairs. The options borrow from them, and from `keep`. */
static planish_options *job_options(PyObject *settings, PyObject *feeds, PyObject *keep) {
    planish_options *options = keep ? make_options(settings) : NULL;
    for (Py_ssize_t i = 0; options && !PyErr_Occurred() && i < PyList_Size(feeds); i++) {
        planish_port port = {.type = "", .rank = -1};
        PyObject *value;
        if (!PyArg_ParseTuple(PyList_GetItem(feeds, i), "yO", &port.name, &value)) break;
        port.is_sequence = PyList_Check(value);
        planish_tensor tensor;
        if (tensor_from_object(value, &port, keep, &tensor)) break;
        planish_error error;
        const planish_status status = planish_options_feed(options, port.name, &tensor, &error);
        if (status) raise_error(status, &error);
    }
    if (PyErr_Occurred()) return planish_options_free(options), NULL;
    return options;
}

static PyObject *tuple_of(const void *items, int count, PyObject *(*item)(const void *items, int index)) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *next = item(items, i);
        if (!next || PyTuple_SetItem(tuple, i, next)) Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *text_at(const void *items, int index) { return text_object(((const char *const *)items)[index]); }

static PyObject *change_at(const void *items, int index) {
    const planish_change *change = (const planish_change *)items + index;
    return Py_BuildValue("NLL", text_object(change->name), (long long)change->before, (long long)change->after);
}

static PyObject *firing_at(const void *items, int index) {
    const planish_firing *firing = (const planish_firing *)items + index;
    return Py_BuildValue("sL", firing->name, (long long)firing->count);
}

static PyObject *layer_at(const void *items, int index) {
    const planish_layer *layer = (const planish_layer *)items + index;
    return Py_BuildValue("NNd", text_object(layer->name), text_object(layer->op), layer->error);
}

static PyObject *verification_fields(const planish_report *report) {
    const planish_verification *v = &report->verification;
    return Py_BuildValue("sNddNNNNN", planish_verdict_name(v->verdict), text_object(v->reason), v->error, v->tolerance,
                         tuple_of(v->samples, v->sample_count, text_at), text_object(v->tensor), text_object(v->rule),
                         text_object(v->node), tuple_of(v->layers, v->layer_count, layer_at));
}

static PyObject *report_fields(const planish_report *report, PyObject *owner) {
    const planish_change totals[] = {report->nodes, report->bytes, report->opset};
    return Py_BuildValue(
        "NNNNiNN", tuple_of(totals, 3, change_at), tuple_of(report->operators, report->operator_count, change_at),
        tuple_of(report->rules, report->rule_count, firing_at), text_object(report->data_path), report->state_count,
        verification_fields(report), bytes_within(owner, report->model, report->bytes.after));
}

typedef struct {
    const char *path, *second; /* the source has a path or bytes */
    Py_buffer bytes;
    PyObject *settings, *feeds;
    bool only_checks;
} Request;

static planish_status perform(const Request *r, const planish_options *options, planish_report **report,
                              planish_error *error) {
    if (r->only_checks) return planish_check(r->path, r->second, options, report, error);
    if (r->path) return planish_convert(r->path, r->second, options, report, error);
    return planish_convert_bytes(r->bytes.buf, (size_t)r->bytes.len, r->second, options, report, error);
}

static void free_report(PyObject *capsule) { planish_report_free(PyCapsule_GetPointer(capsule, NULL)); }

/* Takes over the report. It lives on behind the model that it holds, which is too large to copy. */
static PyObject *adopt_report(planish_report *report, bool only_checks) {
    PyObject *owner = PyCapsule_New(report, NULL, free_report);
    if (!owner) return planish_report_free(report), NULL;
    PyObject *fields = only_checks ? verification_fields(report) : report_fields(report, owner);
    Py_DECREF(owner);
    return fields;
}

static PyObject *serve(const Request *request) {
    PyObject *keep = PyList_New(0), *fields = NULL;
    planish_options *options = job_options(request->settings, request->feeds, keep);
    if (options) {
        planish_report *report;
        planish_error error;
        Release release = {0};
        release_gil(&release);
        const planish_status status = perform(request, options, &report, &error);
        retake_gil(&release);
        fields = report ? adopt_report(report, request->only_checks) : raise_error(status, &error);
    }
    planish_options_free(options);
    Py_XDECREF(keep);
    return fields;
}

/* An O& converter from bytes or None. */
static int optional_path(PyObject *object, void *path) {
    *(const char **)path = NULL;
    return object == Py_None || PyArg_Parse(object, "y", path);
}

PyObject *job_convert(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Request r = {0};
    if (!PyArg_ParseTuple(arguments, "O&y*O&O!O!", optional_path, &r.path, &r.bytes, optional_path, &r.second,
                          &PyList_Type, &r.settings, &PyList_Type, &r.feeds))
        return NULL;
    PyObject *fields = serve(&r);
    PyBuffer_Release(&r.bytes);
    return fields;
}

PyObject *job_check(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Request r = {.only_checks = true};
    const int is_parsed = PyArg_ParseTuple(arguments, "yO&O!O!", &r.path, optional_path, &r.second, &PyList_Type,
                                           &r.settings, &PyList_Type, &r.feeds);
    return is_parsed ? serve(&r) : NULL;
}
