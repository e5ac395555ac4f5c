/* If and Loop, with bodies that a canonicalizer builds. */
#pragma once

#include "formats/foreign/foreign.h"

/* Builds a body through c->b, and gives its results. It may use no value from outside but through `in`. */
typedef Values (*BodyMaker)(Canon *c, Values in, const void *context);

/* The context is a ForeignGraph among the node's bodies. */
Values nested_call(Canon *c, Values in, const void *graph);

/* Both branches take the captures. A constant condition leaves only its branch. */
Values nested_if(Canon *c, Value *condition, Values captures, BodyMaker make, const void *then, const void *otherwise);
/* The body takes `in`, of which the first carried_count are carried. It gives the next condition, and then those. */
Values nested_while(Canon *c, Value *condition, Values in, int carried_count, BodyMaker make, const void *context);
