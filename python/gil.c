#include "gil.h"

#include <pthread.h>

/* Only this one runs handlers, so the others need never wait for the GIL. */
static unsigned long main_thread;

static void become_main_thread(void) { main_thread = PyThread_get_thread_ident(); }

int gil_init(void) {
    PyObject *identity = PyObject_CallMethod(values_module, "main_thread", NULL);
    if (!identity) return -1;
    main_thread = PyLong_AsUnsignedLong(identity);
    Py_DECREF(identity);
    if (pthread_atfork(NULL, NULL, become_main_thread)) PyErr_NoMemory();
    return PyErr_Occurred() ? -1 : 0;
}

static bool should_stop(void *context) {
    const Release *release = context;
    PyEval_RestoreThread(release->thread);
    if (release->paused_thread) *release->paused_thread = PyThread_get_thread_ident();
    if (!PyErr_CheckSignals() && release->poll) Py_DecRef(PyObject_CallNoArgs(release->poll));
    if (release->paused_thread) *release->paused_thread = 0;
    const bool stops = PyErr_Occurred();
    PyEval_SaveThread();
    return stops;
}

void release_gil(Release *release) {
    release->polls = release->poll || PyThread_get_thread_ident() == main_thread;
    release->thread = PyEval_SaveThread();
    if (release->polls) planish_set_poll(should_stop, release);
}

void retake_gil(const Release *release) {
    if (release->polls) planish_set_poll(NULL, NULL);
    PyEval_RestoreThread(release->thread);
}
