/* What can be told of a Loop that a While has just become. */
#pragma once

#include "formats/tensorflow/ops/ops.h"

enum { FIRST_CARRIED = 2 };

/* What an iteration makes of one of the body's inputs, or NULL if that is not carried. */
Value *tf_carried_result(const Node *loop, const Value *input);
/* Whether the input goes 0, 1, 2 and so on. */
bool tf_is_counter(const Node *loop, const Value *input);
/* What each iteration puts into the carried list, if that replaces every item in order; else NULL. */
Value *tf_stacked_item(Canon *c, const Node *loop, const Value *list, Dim trips);
/* The loop's results from an LSTM, a GRU or an RNN, or NULL if its body is no such cell. `length` is `trips`, known. */
Value **tf_raise_recurrence(Canon *c, const Node *loop, Value *trips, Dim length);
