/* Probes are nodes that verification adds to a model, to see its tensors while it runs and to disturb them. */
#pragma once

#include "convert/points.h"

/* What one point showed on one set of inputs. */
typedef struct {
    VEC(Tensor) expected; /* the source's values: several in a loop, none in a branch that was not taken */
    VEC(Tensor) isolated; /* what the result made of the source's earlier values */
    int visits;           /* by the run in progress */
    int64_t order;        /* when the source first reached it */
    double error;         /* the result's tensor_difference(), or when isolating its tensor_distance() */
    double noise;         /* that of the source from itself, when it rounds otherwise */
} Reading;

typedef struct {
    Arena *arena;      /* for the expected values */
    Reading *readings; /* one for each point */
    bool forgives_overflow;
    bool has_blank_stack;        /* a loop in the source never turned, which leaves the sizes of what it stacks open */
    int64_t reached, iterations; /* points, and turns of loops, in the source */
} Trace;

typedef enum {
    RECORDING,    /* the source */
    SHAKING,      /* the source, with a rounding error added to each tensor */
    COMPARING,    /* the result */
    ISOLATING,    /* the result, which goes on from the source's value at every point */
    SUBSTITUTING, /* the source, which goes on from the isolated value at one point */
} ProbeMode;

/* Shared by all the probes of a comparison, and set before each run. */
typedef struct {
    Points points;
    ProbeMode mode;
    Trace *trace;
    const Point *substituted;
    int64_t iterations_left; /* a loop may never end on made-up inputs */
    uint64_t random;
    double shake_sign; /* the same errors with the other sign tip a near tie the other way */
} Probes;

/* Adds a probe at each inner point and to each loop, and with `shakes` after everything that rounds. */
Status add_probes(Diag *diag, Module *module, Probes *probes, bool shakes);

/* Records or compares a point's value. Returns the tensor that the run goes on with. */
const Tensor *observe(const Probes *probes, const Point *point, const Tensor *tensor);

/* The error that passes at once in a tensor of the coarsest 16-bit float that the graph computes in; 0 without one. */
double half_tolerance(const Graph *graph);

/* The largest error that rounding explains. */
double reading_tolerance(const Reading *reading);
