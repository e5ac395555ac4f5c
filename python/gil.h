/* Working without the GIL, but for the moments in which Python's signal handlers get their turn.
 * No handler is installed or replaced: whatever raises an exception in one stops the work, and the rest let it go on.
 */
#pragma once

#include "arrays.h"

typedef struct {
    PyObject *poll;               /* NULL, or called along with the handlers, on any thread */
    unsigned long *paused_thread; /* NULL, or told which thread is in the handlers, and then 0 */
    PyThreadState *thread;
    bool polls;
} Release;

int gil_init(void);
void release_gil(Release *release);
/* Work that was stopped has failed, and the exception that stopped it is set. */
void retake_gil(const Release *release);
