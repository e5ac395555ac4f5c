#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

_Static_assert(sizeof(npy_intp) == sizeof(int64_t), "shapes cross without conversion");

PyObject *values_module;

static const int numpy_types[] = {
    [PLANISH_UNKNOWN] = NPY_NOTYPE,      [PLANISH_FLOAT32] = NPY_FLOAT32,
    [PLANISH_UINT8] = NPY_UINT8,         [PLANISH_INT8] = NPY_INT8,
    [PLANISH_UINT16] = NPY_UINT16,       [PLANISH_INT16] = NPY_INT16,
    [PLANISH_INT32] = NPY_INT32,         [PLANISH_INT64] = NPY_INT64,
    [PLANISH_STRING] = NPY_OBJECT,       [PLANISH_BOOL] = NPY_BOOL,
    [PLANISH_FLOAT16] = NPY_FLOAT16,     [PLANISH_FLOAT64] = NPY_FLOAT64,
    [PLANISH_UINT32] = NPY_UINT32,       [PLANISH_UINT64] = NPY_UINT64,
    [PLANISH_COMPLEX64] = NPY_COMPLEX64, [PLANISH_COMPLEX128] = NPY_COMPLEX128,
};

static bool is_numpy_type(planish_dtype dtype) { return (size_t)dtype < sizeof numpy_types / sizeof *numpy_types; }

int arrays_init(void) {
    import_array1(-1);
    values_module = PyImport_ImportModule("planish._values");
    return values_module ? 0 : -1;
}

PyObject *text_object(const char *text) {
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "surrogateescape") : Py_NewRef(Py_None);
}

/* Takes over the reference, which may be the NULL of a failure. */
static int keep_new(PyObject *keep, PyObject *object) {
    if (!object) return -1;
    const int status = PyList_Append(keep, object);
    Py_DECREF(object);
    return status;
}

void *kept_memory(PyObject *keep, size_t size) {
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size);
    return keep_new(keep, bytes) ? NULL : memset(PyBytes_AsString(bytes), 0, size);
}

/* PLANISH_UNKNOWN unless the value is an array of numbers that can be used as it lies. */
static planish_dtype plain_dtype(PyObject *value) {
    if (!PyArray_CheckExact(value) || !PyArray_ISCARRAY_RO((PyArrayObject *)value)) return PLANISH_UNKNOWN;
    for (planish_dtype dtype = PLANISH_FLOAT32; is_numpy_type(dtype); dtype++)
        if (dtype != PLANISH_STRING && numpy_types[dtype] == PyArray_TYPE((PyArrayObject *)value)) return dtype;
    return PLANISH_UNKNOWN;
}

static planish_tensor view_array(planish_dtype dtype, PyArrayObject *array) {
    return (planish_tensor){dtype, PyArray_NDIM(array), (const int64_t *)PyArray_DIMS(array), PyArray_DATA(array)};
}

/* Replaces the data, which are bytes objects, by views of them. */
static int view_strings(PyObject *keep, planish_tensor *tensor) {
    const int64_t count = planish_element_count(tensor);
    PyObject *const *objects = tensor->data;
    planish_string *strings = kept_memory(keep, (size_t)count * sizeof *strings);
    if (!strings) return -1;
    for (int64_t i = 0; i < count; i++)
        strings[i] = (planish_string){PyBytes_AsString(objects[i]), (size_t)PyBytes_Size(objects[i])};
    tensor->data = strings;
    return 0;
}

static int dense_from_object(PyObject *value, const planish_port *port, PyObject *keep, planish_tensor *tensor) {
    int dtype = (int)plain_dtype(value);
    if (dtype) {
        *tensor = view_array((planish_dtype)dtype, (PyArrayObject *)value);
        return PyList_Append(keep, value);
    }
    PyObject *encoded = CALL_VALUES("encode", "ONN", value, text_object(port->name), text_object(port->type));
    PyArrayObject *array;
    if (keep_new(keep, encoded) || !PyArg_ParseTuple(encoded, "iO!", &dtype, &PyArray_Type, &array)) return -1;
    *tensor = view_array((planish_dtype)dtype, array);
    return dtype == PLANISH_STRING ? view_strings(keep, tensor) : 0;
}

static int sequence_from_object(PyObject *value, const planish_port *port, PyObject *keep, planish_tensor *tensor) {
    PyObject *tuple = PySequence_Tuple(value);
    if (keep_new(keep, tuple)) return -1;
    const Py_ssize_t count = PyTuple_Size(tuple);
    int64_t *length = kept_memory(keep, sizeof *length);
    planish_tensor *items = length ? kept_memory(keep, (size_t)count * sizeof *items) : NULL;
    if (!items) return -1;
    for (Py_ssize_t i = 0; i < count; i++)
        if (dense_from_object(PyTuple_GetItem(tuple, i), port, keep, &items[i])) return -1;
    *length = count;
    *tensor = (planish_tensor){count ? items[0].dtype : PLANISH_UNKNOWN, 1, length, items, PLANISH_SEQUENCE};
    return 0;
}

int tensor_from_object(PyObject *value, const planish_port *port, PyObject *keep, planish_tensor *tensor) {
    if (value == Py_None) return *tensor = (planish_tensor){0}, 0;
    if (port->is_sequence && (PyList_Check(value) || PyTuple_Check(value)))
        return sequence_from_object(value, port, keep, tensor);
    return dense_from_object(value, port, keep, tensor);
}

static void free_taken(PyObject *capsule) { planish_free(PyCapsule_GetPointer(capsule, NULL)); }

/* Takes over the reference to the owner. */
static PyObject *array_within(PyObject *owner, int rank, const int64_t *shape, int type, const void *data) {
    PyObject *array = PyArray_SimpleNewFromData(rank, (const npy_intp *)shape, type, (void *)data);
    if (!array) return Py_DecRef(owner), NULL;
    if (PyArray_SetBaseObject((PyArrayObject *)array, owner)) Py_CLEAR(array);
    return array;
}

PyObject *bytes_within(PyObject *owner, const void *data, int64_t size) {
    return data ? array_within(Py_NewRef(owner), 1, &size, NPY_UINT8, data) : Py_NewRef(Py_None);
}

static PyObject *adopt_array(const planish_tensor *tensor, int type, void *taken) {
    PyObject *owner = PyCapsule_New(taken, NULL, free_taken);
    if (!owner) return planish_free(taken), NULL;
    return array_within(owner, tensor->rank, tensor->shape, type, taken);
}

static PyObject *copy_array(const planish_tensor *tensor, int type) {
    PyObject *array = PyArray_SimpleNew(tensor->rank, (const npy_intp *)tensor->shape, type);
    const int64_t count = planish_element_count(tensor);
    if (!array || !count) return array;
    void *data = PyArray_DATA((PyArrayObject *)array);
    if (type != NPY_OBJECT) return memcpy(data, tensor->data, (size_t)count * planish_dtype_size(tensor->dtype)), array;

    const planish_string *strings = tensor->data;
    PyObject **objects = data;
    for (int64_t i = 0; array && i < count; i++) {
        objects[i] = PyUnicode_DecodeUTF8(strings[i].data, (Py_ssize_t)strings[i].length, "surrogateescape");
        if (!objects[i]) Py_CLEAR(array);
    }
    return array;
}

static PyObject *list_from_sequence(const planish_tensor *sequence) {
    PyObject *list = PyList_New(sequence->shape[0]);
    for (int64_t i = 0; list && i < sequence->shape[0]; i++) {
        PyObject *item = object_from_tensor((const planish_tensor *)sequence->data + i, NULL);
        if (!item || PyList_SetItem(list, i, item)) Py_CLEAR(list);
    }
    return list;
}

PyObject *object_from_tensor(const planish_tensor *tensor, void *taken) {
    if (tensor->kind == PLANISH_ABSENT) Py_RETURN_NONE;
    if (tensor->kind == PLANISH_SEQUENCE) return list_from_sequence(tensor);
    const bool is_numpys = is_numpy_type(tensor->dtype);
    const int raw_type = planish_dtype_size(tensor->dtype) == 1 ? NPY_INT8 : NPY_INT16;
    const int type = is_numpys ? numpy_types[tensor->dtype] : raw_type;
    PyObject *array = taken ? adopt_array(tensor, type, taken) : copy_array(tensor, type);
    return array && !is_numpys ? CALL_VALUES("decode", "iN", (int)tensor->dtype, array) : array;
}
