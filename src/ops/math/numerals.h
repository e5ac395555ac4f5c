/* Numbers as text, for Cast. The process's locale has no say. */
#pragma once

#include "ir/tensor.h"
#include "ops/math/number.h"

/* A float gets the few digits that read back as the same value, or "NaN", "INF" or "-INF". */
String numeral_of(Arena *arena, const Tensor *tensor, int64_t index);
/* For an integer domain, a fraction is truncated. */
Status parse_numerals(Diag *diag, Arena *scratch, Domain domain, const String *numerals, int64_t count,
                      Number *numbers);
