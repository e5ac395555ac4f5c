/* NumPy arrays as tensors, and back. Plain arrays cross here; planish/_values.py translates everything else.
 * A function that fails gives -1 or NULL, with an exception set. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <string.h>

#include "planish.h"

int arrays_init(void);
/* Zeroed memory that lives as long as the list `keep`. */
void *kept_memory(PyObject *keep, size_t size);
/* The tensor points into objects that are appended to the list `keep`. */
int tensor_from_object(PyObject *value, const planish_port *port, PyObject *keep, planish_tensor *tensor);
/* `taken` is NULL, or the tensor's data from planish_take_result(), which is no longer the caller's to free. */
PyObject *object_from_tensor(const planish_tensor *tensor, void *taken);
/* An array of uint8 over memory that lasts as long as the owner, which it keeps alive. NULL becomes None. */
PyObject *bytes_within(PyObject *owner, const void *data, int64_t size);
/* Text from a model, which may not be UTF-8. NULL becomes None. */
PyObject *text_object(const char *text);
/* Calls a function of planish._values. */
#define CALL_VALUES(function, format, ...) PyObject_CallMethod(values_module, function, format, __VA_ARGS__)
extern PyObject *values_module;
