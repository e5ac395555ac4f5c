#pragma once

#include "ops/math/lines.h"

/* One line of an LpNormalization. The context is a bool: whether p is 2. */
LineFunction divide_by_norm;
