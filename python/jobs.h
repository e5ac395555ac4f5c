/* What the files of planish._native share. A function that fails gives NULL, with an exception set. */
#pragma once

#include "arrays.h"
#include "gil.h"

/* An exception that is already set, by a signal's handler, stands. */
PyObject *raise_error(planish_status status, const planish_error *error);
/* `settings` is a list of (key, value) pairs. */
planish_options *make_options(PyObject *settings);

/* The module's functions `convert` and `check`. A mismatch raises nothing here, since it has a report. */
PyObject *job_convert(PyObject *module, PyObject *arguments);
PyObject *job_check(PyObject *module, PyObject *arguments);
