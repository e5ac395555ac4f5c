/* What ScaledAttention shares with the rule that builds it and the kernel that runs it. */
#pragma once

/* A finite score that is added to something this low is lost in rounding. */
#define SWALLOWS_SCORES (-1e30)
