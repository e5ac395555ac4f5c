#include "rewrite/rule.h"

/* It changes a model's inputs, so open_model() applies it. It is here to be listed, skipped and reported. */
const Rule rule_freeze_weights = {.name = "freeze-weights",
                                  .summary = "make constants of the weights that a model also lists as inputs"};
