#pragma once
#include "base/map.h"
#include "ir/graph.h"
typedef struct Backend Backend;
