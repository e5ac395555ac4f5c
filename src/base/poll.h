/* Lets the caller of long work look in now and then, and stop it. Each thread has a poll of its own. */
#pragma once

#include "base/status.h"

/* NULL removes it. */
void poll_set(bool (*should_stop)(void *context), void *context);
/* Whether poll_check() has anything to do. It takes a few nanoseconds. */
bool poll_is_due(void);
/* Asks the caller if that is due. A stop holds until poll_set(), so code that forgives a failure cannot lose it. */
Status poll_check(Diag *diag);
/* Fails after a stop, and asks nobody. */
Status poll_outcome(Diag *diag);
