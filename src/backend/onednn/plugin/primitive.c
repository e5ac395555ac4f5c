/* The plug-in's functions: choosing, building and running oneDNN's primitives. */
#include "backend/onednn/plugin/describe.h"
#include "backend/onednn/plugin/threadpool.h"

#include <oneapi/dnnl/dnnl_threadpool.h>
#include <pthread.h>
#include <stdlib.h>

/* A copy from one layout or type to another. Zero is the empty one. */
typedef struct {
    dnnl_primitive_desc_t kernel;
    dnnl_primitive_t code;
    dnnl_memory_t from, to;
} Reorder;

struct Primitive {
    Description description;
    dnnl_memory_desc_t plain_x, plain_weights; /* as the layer has them, where the primitive reads something else */
    size_t rounded_bytes;                      /* of x in bf16, with which the scratch starts */
    Threadpool threadpool;
    dnnl_stream_t stream;
    dnnl_primitive_t code;
    dnnl_memory_t memories[DATA_COUNT], scratch;
    Reorder rounding;
};

static dnnl_engine_t engine;

static Status status_of(dnnl_status_t status) {
    return status == dnnl_success ? OK : status == dnnl_out_of_memory ? ERROR_MEMORY : ERROR_UNSUPPORTED;
}

static void create_engine(void) { dnnl_engine_create(&engine, dnnl_cpu, 0); }

static Status start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_engine);
    return engine ? OK : ERROR_UNSUPPORTED;
}

static bool has_bf16(void) {
    return (dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core_bf16) == dnnl_cpu_isa_avx512_core_bf16;
}

static const_dnnl_memory_desc_t queried(const Primitive *p, dnnl_query_t what) {
    return dnnl_primitive_desc_query_md(p->description.kernel, what, 0);
}

static bool is_reference(const char *method) { return !strncmp(method, "ref", 3) || strstr(method, "+ref"); }

/* Before VNNI, oneDNN adds pairs of products in 16 bits. A kernel's name ends with the instructions that it uses. */
static bool sums_exactly(const char *method) {
    static const char *const sets[] = {"vnni", "avx512_core_bf16", "avx512_core_fp16", "avx10", "amx"};
    bool is_exact = is_reference(method);
    for (int i = 0; i < COUNT_OF(sets); i++)
        is_exact |= strstr(method, sets[i]) != NULL;
    return is_exact;
}

static dnnl_status_t choose_kernel(const Layer *layer, Primitive *p, Choice *choice) {
    p->threadpool = threadpool_of(layer->threads);
    DNNL_TRY(dnnl_threadpool_interop_set_max_concurrency(layer->threads));
    DNNL_TRY(dnnl_threadpool_interop_stream_create(&p->stream, engine, &p->threadpool));
    DNNL_TRY(describe_layer(engine, layer, &p->description));
    for (;;) {
        DNNL_TRY(dnnl_primitive_desc_query(p->description.kernel, dnnl_query_impl_info_str, 0, &choice->method));
        if (layer->weights.dtype != DT_I8 || sums_exactly(choice->method)) break;
        DNNL_TRY(dnnl_primitive_desc_next_impl(p->description.kernel));
    }
    if (layer->packs_weights) DNNL_TRY(describe_array(&layer->weights, &p->plain_weights));
    if (layer->is_bf16) {
        DNNL_TRY(describe_array(&layer->x, &p->plain_x));
        p->rounded_bytes =
            (size_t)round_up((int64_t)dnnl_memory_desc_get_size(p->description.of[DATA_X]), DATA_ALIGNMENT);
    }
    choice->is_reference = is_reference(choice->method);
    choice->weight_bytes = dnnl_memory_desc_get_size(queried(p, dnnl_query_weights_md));
    choice->scratch_bytes = p->rounded_bytes + dnnl_memory_desc_get_size(queried(p, dnnl_query_scratchpad_md));
    return dnnl_success;
}

static Status choose(const Layer *layer, Choice *choice) {
    *choice = (Choice){calloc(1, sizeof(Primitive))};
    return choice->primitive ? status_of(choose_kernel(layer, choice->primitive, choice)) : ERROR_MEMORY;
}

static dnnl_status_t build_reorder(Reorder *r, const_dnnl_memory_desc_t from, const_dnnl_memory_desc_t to) {
    DNNL_TRY(dnnl_reorder_primitive_desc_create(&r->kernel, from, engine, to, engine, NULL));
    DNNL_TRY(dnnl_primitive_create(&r->code, r->kernel));
    DNNL_TRY(dnnl_memory_create(&r->from, from, engine, DNNL_MEMORY_NONE));
    return dnnl_memory_create(&r->to, to, engine, DNNL_MEMORY_NONE);
}

static dnnl_status_t run_reorder(const Reorder *r, dnnl_stream_t stream, const void *from, void *to) {
    DNNL_TRY(dnnl_memory_set_data_handle(r->from, (void *)from));
    DNNL_TRY(dnnl_memory_set_data_handle(r->to, to));
    return dnnl_primitive_execute(r->code, stream, 2,
                                  (dnnl_exec_arg_t[]){{DNNL_ARG_FROM, r->from}, {DNNL_ARG_TO, r->to}});
}

static void release_reorder(const Reorder *r) {
    dnnl_memory_destroy(r->from);
    dnnl_memory_destroy(r->to);
    dnnl_primitive_destroy(r->code);
    dnnl_primitive_desc_destroy(r->kernel);
}

static void release(Primitive *p) {
    if (!p) return;
    release_reorder(&p->rounding);
    for (int i = 0; i < DATA_COUNT; i++)
        dnnl_memory_destroy(p->memories[i]);
    dnnl_memory_destroy(p->scratch);
    dnnl_primitive_destroy(p->code);
    dnnl_stream_destroy(p->stream);
    dnnl_memory_desc_destroy(p->plain_x);
    dnnl_memory_desc_destroy(p->plain_weights);
    description_release(&p->description);
    free(p);
}

static dnnl_status_t build_code(Primitive *p) {
    const Description *d = &p->description;
    DNNL_TRY(dnnl_primitive_create(&p->code, d->kernel));
    for (int i = 0; i < DATA_COUNT; i++) {
        const_dnnl_memory_desc_t desc =
            i == DATA_WEIGHTS && p->plain_weights ? queried(p, dnnl_query_weights_md) : d->of[i];
        if (desc) DNNL_TRY(dnnl_memory_create(&p->memories[i], desc, engine, DNNL_MEMORY_NONE));
    }
    if (p->plain_x) DNNL_TRY(build_reorder(&p->rounding, p->plain_x, d->of[DATA_X]));
    return dnnl_memory_create(&p->scratch, queried(p, dnnl_query_scratchpad_md), engine, DNNL_MEMORY_NONE);
}

static Status build(Primitive *p) { return status_of(build_code(p)); }

static dnnl_status_t run_code(const Primitive *p, void *const *data, char *scratch) {
    if (p->plain_x) DNNL_TRY(run_reorder(&p->rounding, p->stream, data[DATA_X], scratch));
    dnnl_exec_arg_t arguments[DATA_COUNT + 1] = {{DNNL_ARG_SCRATCHPAD, p->scratch}};
    int count = 1;
    DNNL_TRY(dnnl_memory_set_data_handle(p->scratch, scratch + p->rounded_bytes));
    for (int i = 0; i < DATA_COUNT; i++) {
        if (!p->memories[i]) continue;
        DNNL_TRY(dnnl_memory_set_data_handle(p->memories[i], i == DATA_X && p->plain_x ? scratch : data[i]));
        arguments[count++] = (dnnl_exec_arg_t){p->description.arguments[i], p->memories[i]};
    }
    return dnnl_primitive_execute(p->code, p->stream, count, arguments);
}

/* The thread may have served a model with another count since the primitive was chosen. */
static void lend_workers(Primitive *p, Workers workers) {
    p->threadpool.workers = workers;
    dnnl_threadpool_interop_set_max_concurrency(p->threadpool.threads);
}

static Status run(Primitive *p, Workers workers, void *const *data, void *scratch) {
    lend_workers(p, workers);
    return status_of(run_code(p, data, scratch));
}

static Status pack(Primitive *p, Workers workers, const WeightLayout *layout, const void *from, void *to,
                   WeightLayout **packed) {
    lend_workers(p, workers);
    const_dnnl_memory_desc_t wanted = queried(p, dnnl_query_weights_md);
    Reorder reorder = {0};
    dnnl_memory_desc_t copy = NULL;
    dnnl_status_t status =
        build_reorder(&reorder, layout ? (const_dnnl_memory_desc_t)layout : p->plain_weights, wanted);
    if (status == dnnl_success) status = run_reorder(&reorder, p->stream, from, to);
    if (status == dnnl_success) status = dnnl_memory_desc_clone(&copy, wanted);
    release_reorder(&reorder);
    *packed = (WeightLayout *)copy;
    return status_of(status);
}

static bool reads(const Primitive *p, const WeightLayout *layout) {
    return dnnl_memory_desc_equal(queried(p, dnnl_query_weights_md), (const_dnnl_memory_desc_t)layout);
}

static void release_layout(WeightLayout *layout) { dnnl_memory_desc_destroy((dnnl_memory_desc_t)layout); }

__attribute__((visibility("default"))) const Plugin planish_onednn = {
    PLUGIN_INTERFACE, start, has_bf16, has_function, choose, release, build, run, pack, reads, release_layout};
