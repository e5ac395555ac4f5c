/* Lends Planish's workers to oneDNN, so that a model has one set of threads, which a forked child can replace. */
#pragma once

#include "backend/onednn/plugin.h"

/* To oneDNN, an object of its C++ class threadpool_iface. */
typedef struct {
    const struct ThreadpoolMethods *methods;
    int threads;
    Workers workers;
    bool is_in_parallel;
} Threadpool;

Threadpool threadpool_of(int threads);
