/* What running a model at some sizes would cost. */
#pragma once

#include "convert/sizes.h"

/* An estimate from the shapes, in floating-point operations, so that it is the same on every machine. A body counts
 * once. */
double estimate_work(const SizeTable *table, Sizes *sizes);
