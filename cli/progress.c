#include "progress.h"

#include "terminal.h"

#include <pthread.h>
#include <time.h>
#include <unistd.h>

/* The library's calls block, so a thread keeps the line up to date. */
static struct {
    pthread_mutex_t lock;
    const char *activity; /* NULL while hidden */
    int width;            /* of what the terminal shows */
    double start;
} line = {PTHREAD_MUTEX_INITIALIZER};

double now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void erase(void) {
    if (line.width) fprintf(stderr, "\r%*s\r", line.width, "");
    line.width = 0;
}

static _Noreturn void *keep_drawing(void *unused) {
    (void)unused;
    for (;;) {
        sleep(1);
        pthread_mutex_lock(&line.lock);
        erase();
        if (line.activity) line.width = fprintf(stderr, "%s... %.0f s ", line.activity, now_seconds() - line.start);
        pthread_mutex_unlock(&line.lock);
    }
}

void progress_show(const char *activity) {
    pthread_mutex_lock(&line.lock);
    line.activity = activity;
    if (line.start == 0) {
        line.start = now_seconds();
        pthread_t thread;
        if (is_watched(stderr) && !pthread_create(&thread, NULL, keep_drawing, NULL)) pthread_detach(thread);
    }
    pthread_mutex_unlock(&line.lock);
}

void progress_hide(void) {
    pthread_mutex_lock(&line.lock);
    line.activity = NULL;
    erase();
    pthread_mutex_unlock(&line.lock);
}

void progress_print(const char *text) {
    pthread_mutex_lock(&line.lock);
    erase();
    fputs(text, stderr);
    pthread_mutex_unlock(&line.lock);
}
