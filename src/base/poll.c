#include "base/poll.h"

#include "base/system.h"

enum { INTERVAL_MS = 100 };

typedef struct {
    bool (*should_stop)(void *context);
    void *context;
    int64_t due_ms; /* 0 until the clock is first read */
    bool has_stopped;
} Poll;

static _Thread_local Poll current;

void poll_set(bool (*should_stop)(void *context), void *context) { current = (Poll){should_stop, context}; }

bool poll_is_due(void) {
    Poll *poll = &current;
    if (!poll->should_stop) return false;
    const int64_t now = clock_coarse_ms();
    if (!poll->due_ms) poll->due_ms = now + INTERVAL_MS;
    return poll->has_stopped || now >= poll->due_ms;
}

Status poll_check(Diag *diag) {
    if (poll_is_due() && !current.has_stopped) {
        const Poll poll = current;
        current = (Poll){0}; /* the function may use the library itself */
        const bool stops = poll.should_stop(poll.context);
        current = (Poll){poll.should_stop, poll.context, clock_coarse_ms() + INTERVAL_MS, stops};
    }
    return poll_outcome(diag);
}

Status poll_outcome(Diag *diag) {
    return current.has_stopped ? fail_as(ERROR_CANCELLED, diag, "the work was cancelled") : OK;
}
