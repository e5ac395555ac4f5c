/* Planish: loads a trained neural network, compiles it, and runs it on the CPU. examples/run.c is a whole program.
 *
 * A function that can fail returns a status and, unless `error` is NULL, explains a failure there. The library never
 * prints or exits. A list is read by index, and gives NULL past its end. What a handle gives out lives as long as the
 * handle, unless a comment says otherwise. Every *_free function accepts NULL. */
#ifndef PLANISH_H
#define PLANISH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* As in "1.2.3". */
const char *planish_version(void);

/* ---- Errors ---- */

typedef enum {
    PLANISH_OK,
    PLANISH_ERROR_MODEL,       /* the model is malformed, or one of its operators refuses its operands */
    PLANISH_ERROR_FILE,        /* a file cannot be read or written */
    PLANISH_ERROR_UNSUPPORTED, /* valid, but beyond what Planish does or past a stated limit */
    PLANISH_ERROR_ARGUMENT,    /* an option or an input is wrong */
    PLANISH_ERROR_MEMORY,
    PLANISH_ERROR_CANCELLED,
    PLANISH_ERROR_INTERNAL,
    PLANISH_ERROR_MISMATCH, /* two models that should agree do not */
} planish_status;

typedef struct {
    char message[2048]; /* may quote names from a model, which can hold any bytes */
} planish_error;

/* For messages of your own: the name that a mistyped word most likely stands for, or NULL if none is near. */
const char *planish_nearest_name(const char *word, const char *const *names, int count);

/* ---- Tensors ---- */

/* The numbers are ONNX's. An element narrower than a byte takes a whole byte, sign-extended if it is an integer. */
typedef enum {
    PLANISH_UNKNOWN,
    PLANISH_FLOAT32,
    PLANISH_UINT8,
    PLANISH_INT8,
    PLANISH_UINT16,
    PLANISH_INT16,
    PLANISH_INT32,
    PLANISH_INT64,
    PLANISH_STRING, /* an element is a planish_string */
    PLANISH_BOOL,
    PLANISH_FLOAT16,
    PLANISH_FLOAT64,
    PLANISH_UINT32,
    PLANISH_UINT64,
    PLANISH_COMPLEX64,
    PLANISH_COMPLEX128,
    PLANISH_BFLOAT16,
    PLANISH_FLOAT8_E4M3FN,
    PLANISH_FLOAT8_E4M3FNUZ,
    PLANISH_FLOAT8_E5M2,
    PLANISH_FLOAT8_E5M2FNUZ,
    PLANISH_UINT4,
    PLANISH_INT4,
    PLANISH_FLOAT4_E2M1FN,
    PLANISH_FLOAT8_E8M0FNU,
    PLANISH_UINT2,
    PLANISH_INT2,
    PLANISH_FLOAT6_E2M3FN,
    PLANISH_FLOAT6_E3M2FN,
} planish_dtype;

/* As NumPy spells it: "float32". NULL for a number that is no type. */
const char *planish_dtype_name(planish_dtype dtype);
size_t planish_dtype_size(planish_dtype dtype);

typedef struct {
    const char *data;
    size_t length;
} planish_string;

typedef enum {
    PLANISH_DENSE,    /* row-major elements in the machine's byte order */
    PLANISH_SEQUENCE, /* a vector of dense planish_tensors, each of this dtype */
    PLANISH_ABSENT,   /* an optional that holds nothing */
} planish_kind;

/* A view: it owns neither its shape nor its data. */
typedef struct {
    planish_dtype dtype;
    int rank;
    const int64_t *shape;
    const void *data;
    planish_kind kind;
} planish_tensor;

/* The product of the dimensions. */
int64_t planish_element_count(const planish_tensor *tensor);
/* An element of a dense tensor of bools or of real numbers of any type. NaN for other tensors. */
double planish_element_real(const planish_tensor *tensor, int64_t index);

typedef struct {
    const char *name; /* may be "" */
    planish_tensor tensor;
} planish_tensor_file;

/* Reads a file that holds one ONNX TensorProto, usually named *.pb. */
planish_status planish_read_tensor(const char *path, planish_tensor_file **file, planish_error *error);
void planish_tensor_file_free(planish_tensor_file *file);

/* ---- Options ---- */

typedef struct planish_options planish_options;

planish_status planish_options_create(planish_options **options, planish_error *error);
void planish_options_free(planish_options *options);

/* Copies the value. The keys are the command line's options; those marked + add to a list.
 *   threads    a count; the default is as many as the process may use
 *   backend    "cpu", "onednn", or "reference", which is slow and rewrites nothing
 *   precision  "f32"; "fast", which multiplies in scaled int16; or "bf16", which only "onednn" takes
 *   shape +    "NAME=1,3,224,224" or "NAME=N,3,H,W": an input's shape; a model's only input needs no name
 *   input +    a tensor at which to cut the graph and start
 *   output +   a tensor at which to cut the graph and stop
 *   skip +     a rule to leave out
 *   weights    the file of weights, for formats that keep them apart
 *   signature  the signature to use, for formats that have several
 *   opset      the version of ONNX's operators to write; the default is the source's
 *   layout     "nhwc" or "nchw": the order of the axes of the inputs and outputs that are images
 *   verify     "true", or "false" to convert without running anything */
planish_status planish_options_set(planish_options *options, const char *key, const char *value, planish_error *error);
/* A value for an input when models are compared; the other inputs get seeded ones. The options borrow its shape and
 * its data. */
planish_status planish_options_feed(planish_options *options, const char *name, const planish_tensor *tensor,
                                    planish_error *error);

/* ---- Models ---- */

/* Any number of threads may use one model at once. */
typedef struct planish_model planish_model;

/* The format is told by the content. `options` may be NULL. The model keeps neither them nor the file or bytes. */
planish_status planish_load(const char *path, const planish_options *options, planish_model **model,
                            planish_error *error);
planish_status planish_load_bytes(const void *bytes, size_t size, const planish_options *options, planish_model **model,
                                  planish_error *error);
/* Reads without compiling, so that it also takes a model that Planish cannot run. The result only describes itself. */
planish_status planish_inspect(const char *path, const planish_options *options, planish_model **model,
                               planish_error *error);
/* A model that shares this one's weights, with fresh state. Each is freed on its own. */
planish_status planish_clone(planish_model *model, planish_model **clone, planish_error *error);
/* Puts a stateful model back in its first state. The runs of such a model take turns, whichever runner makes them. */
void planish_reset(planish_model *model);
void planish_model_free(planish_model *model);

typedef struct {
    const char *format, *producer; /* "" if not known */
    int64_t opset;
    int64_t node_count, weight_bytes; /* as read, before any rewriting */
    int input_count, output_count;
    int threads;     /* that a run uses; 0 if the model was only inspected */
    int state_count; /* the tensors that it carries from run to run, which are no inputs or outputs */
} planish_summary;

/* An input or an output. Where inference knows nothing of an output, the file's declaration stands in. */
typedef struct {
    const char *name;
    const char *type; /* for people: "float32[batch,10]" */
    planish_dtype dtype;
    int rank;                     /* -1 if not known; that of the items, for a sequence */
    const int64_t *shape;         /* -1 for a dimension that is not fixed */
    const char *const *dim_names; /* such a dimension's name or formula, else NULL */
    bool is_sequence;
    bool is_optional; /* it may be absent, as an input is when it is left out */
    bool has_default; /* an input that takes a value from the model when it is left out */
} planish_port;

typedef struct {
    const char *key, *value;
} planish_property;

typedef struct {
    const char *name; /* after its domain and a dot, unless that is ONNX's */
    int64_t count;
    bool is_supported;
} planish_operator;

/* What an ONNX file says of itself. A text that it lacks is "", as all are for other formats. */
typedef struct {
    const char *producer_name, *domain, *description, *graph_name, *graph_description;
    int64_t version; /* -1 if none is given */
} planish_header;

/* A file that a model was read from, with what stat() said of it then. */
typedef struct {
    const char *path;
    uint64_t inode;
    int64_t size, changed_ns; /* the latter is st_ctim */
} planish_file;

const planish_header *planish_model_header(const planish_model *model);
/* The graph's file and those of the weights, in no particular order. */
const planish_file *planish_model_file(const planish_model *model, int index);
const planish_summary *planish_model_summary(const planish_model *model);
const planish_port *planish_model_input(const planish_model *model, int index);
const planish_port *planish_model_output(const planish_model *model, int index);
const planish_property *planish_model_property(const planish_model *model, int index);
/* As read, the most frequent first. */
const planish_operator *planish_model_operator(const planish_model *model, int index);
planish_status planish_find_input(const planish_model *model, const char *name, int *index, planish_error *error);
planish_status planish_find_output(const planish_model *model, const char *name, int *index, planish_error *error);

/* ---- Running ---- */

/* Holds the results of one run at a time. Make one for each thread, and reuse it. It keeps its model alive. */
typedef struct planish_runner planish_runner;

planish_status planish_runner_create(planish_model *model, planish_runner **runner, planish_error *error);
void planish_runner_free(planish_runner *runner);

/* inputs[i] is the model's input i. One that is zeroed, or past the count, is left out. */
planish_status planish_run(planish_runner *runner, const planish_tensor *inputs, int count, planish_error *error);
/* An output of the last run, or NULL if that failed. It lasts until the next run, and must not be an input of it. */
const planish_tensor *planish_result(const planish_runner *runner, int output);

/* Has later runs write a dense output of numbers straight into the buffer, and fail if it does not fit. The buffer is
 * aligned to the element size and overlaps no input. NULL undoes this. Either drops the last results. */
planish_status planish_bind_output(planish_runner *runner, int output, void *buffer, size_t size, planish_error *error);
/* Makes the data of a result the caller's, to be freed with planish_free(). NULL, and nothing changes, if it holds
 * strings, is not dense, or lies in a bound buffer. */
void *planish_take_result(planish_runner *runner, int output);
void planish_free(void *memory);

/* Stops the run in progress before its next step or, if there is none, the next run. Safe from any thread and from a
 * signal handler. */
void planish_cancel(planish_runner *runner);
/* Has this thread's runs, loads, conversions and checks call a function between steps, at most ten times a second. Once
 * it returns true, they fail as cancelled until this is called again. NULL removes it. The function may use the
 * library, but not the runner, or the stateful model, that is running. */
void planish_set_poll(bool (*should_stop)(void *context), void *context);

/* ---- Profiles ---- */

typedef struct {
    const char *name; /* of the model's own node; the principal one, if several were fused */
    const char *ops;  /* what the step computes: "Conv+Relu" */
    const char *backend, *kernel;
    int64_t calls;
    double seconds, flops;    /* summed over the calls */
    const char *const *nodes; /* the names of all the model's nodes that it stands for; ends with NULL */
    planish_tensor output;    /* the type and shape of the first output of the latest call, without data */
    int region;               /* its place among the regions that planish_explain() gives */
} planish_step;

/* Drops the profile so far, and says whether later runs add to a new one. */
void planish_set_profiling(planish_runner *runner, bool enabled);
/* In the order of their first calls. A step lasts until the next run or planish_set_profiling(). */
const planish_step *planish_profile_step(const planish_runner *runner, int index);

/* ---- Converting, checking and explaining ---- */

typedef enum { PLANISH_UNVERIFIED, PLANISH_VERIFIED, PLANISH_MISMATCH } planish_verdict;

/* "unverified", "verified" or "mismatch". */
const char *planish_verdict_name(planish_verdict verdict);

typedef struct {
    const char *name, *op; /* the node's name in the model's file, and the operator that it runs as */
    double error;          /* of the outputs, when this layer alone runs in the precision "fast" */
} planish_layer;

typedef struct {
    planish_verdict verdict;
    const char *reason; /* how the models differ, or why they were not compared; NULL if verified */
    /* The error of the tensor that differs, or else the largest, and the error that rounding explains there. */
    double error, tolerance;
    const char *const *samples; /* the types and shapes of the inputs, for each run that counts */
    int sample_count;
    /* The first tensor that differs, the rule that made it so, and the node where that fired. Each may be NULL. */
    const char *tensor, *rule, *node;
    const planish_layer *layers; /* from a check of the precision "fast", the worst first */
    int layer_count;
} planish_verification;

typedef struct {
    const char *name;
    int64_t before, after;
} planish_change;

typedef struct {
    const char *name; /* of the rule */
    int64_t count;
} planish_firing;

/* Nodes that run as one step. The lists of names end with NULL. */
typedef struct {
    const char *name, *ops;       /* as in planish_step */
    const char *backend, *kernel; /* NULL if it takes no work in a run, as a Reshape does */
    const char *reason;           /* why the back end that was asked for did not claim it; NULL if it did */
    const char *type;             /* of its first output, for people */
    const char *const *nodes;     /* the model's, that it stands for */
    const char *const *inputs, *const *outputs; /* those of its graph that it reads and gives */
    const int *sources;                         /* the regions that it reads, all earlier and in the same graph */
    int source_count;
    int parent, body; /* the region, such as a Loop, in one of whose bodies it lies; else -1 and 0 */
} planish_region;

typedef struct {
    planish_verification verification; /* all that a check fills in */
    planish_change nodes, bytes, opset;
    const planish_change *operators;
    int operator_count;
    const planish_firing *rules; /* the most frequent first */
    int rule_count;
    const char *data_path; /* the file of external weights; NULL if there is none */
    const void *model;     /* the bytes.after bytes of the result, if it has no destination */
    int state_count;       /* so many last inputs and outputs of the result pass on what the source kept as state */
    const char *backend;   /* this and the regions come from planish_explain() alone */
    const planish_region *regions;
    int region_count;
} planish_report;

/* Simplifies a model, verifies the result, and writes it in the format that the destination's extension tells. Without
 * a destination, the result is ONNX in the report. A result that cannot be verified is still written, and the report
 * says why; on any failure the destination stays as it was.
 *
 * `options` and `report` may be NULL. There is a report for PLANISH_OK and PLANISH_ERROR_MISMATCH; else it is NULL. */
planish_status planish_convert(const char *source, const char *destination, const planish_options *options,
                               planish_report **report, planish_error *error);
planish_status planish_convert_bytes(const void *bytes, size_t size, const char *destination,
                                     const planish_options *options, planish_report **report, planish_error *error);
/* Compares two models in the same way or, if `second` is NULL, one with the optimised form in which Planish runs it.
 * With the precision "fast", it compares one model's outputs in that precision with those in f32.
 * PLANISH_OK only says that no difference was found: see the report's verdict. */
planish_status planish_check(const char *first, const char *second, const planish_options *options,
                             planish_report **report, planish_error *error);
/* Tells how a loaded model was rewritten, and how its back end runs it. The report's bytes are those of the weights,
 * before they are packed. It keeps the model alive. */
planish_status planish_explain(planish_model *model, planish_report **report, planish_error *error);
void planish_report_free(planish_report *report);

/* ---- Rewrite rules ---- */

const char *planish_rule_name(int index);
const char *planish_rule_summary(int index);
/* Whether it changes float rounding. The others are exact. */
bool planish_rule_rounds(int index);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
