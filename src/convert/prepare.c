#include "convert/prepare.h"

#include "backend/cpu/cpu.h"
#include "backend/onednn/onednn.h"
#include "backend/reference/reference.h"
#include "base/cores.h"

static bool can_run(const Target *target, const OpDef *op) {
    (void)target;
    return reference_takes(op);
}

static const Target run_target = {.takes = can_run, .runs = true, .channels_last = true};

Status rewrite_for_running(Diag *diag, Module *module, RewriteOptions options) {
    /* Enough to widen 2-bit weights to f32, and for masks and tables, but not to expand a broadcast at will. */
    module->fold_growth = 16;
    module->fold_slack = 16 << 20;
    options.target = &run_target;
    return rewrite_module(diag, module, &options);
}

Status check_backend_name(Diag *diag, const char *name) {
    if (same_text(name, "cpu") || same_text(name, "onednn") || same_text(name, "reference")) return OK;
    return fail_as(ERROR_ARGUMENT, diag, "backend must be 'cpu', 'onednn' or 'reference', not '%s'", name);
}

static Status create_backend(Diag *diag, Arena *arena, const PrepareOptions *options, const Backend **backend) {
    const char *name = options->backend ? options->backend : "cpu";
    TRY(check_backend_name(diag, name));
    const bool is_onednn = same_text(name, "onednn");
    if (options->is_bf16 && !is_onednn)
        return fail_as(ERROR_ARGUMENT, diag, "precision 'bf16' needs the back end 'onednn', not '%s'", name);
    if (same_text(name, reference_backend.name)) return *backend = &reference_backend, OK;
    TRY(cpu_backend_create(diag, arena, options->is_fast, backend));
    return is_onednn ? onednn_backend_create(diag, arena, options->is_bf16, *backend, backend) : OK;
}

Status prepare_program(Diag *diag, Module *module, const PrepareOptions *options, Program **program) {
    const Backend *backend;
    TRY(create_backend(diag, module->arena, options, &backend));
    const bool is_reference = backend == &reference_backend;
    module->packs_weights = !is_reference;
    const RewriteOptions rewrite = {.legalize_only = is_reference || options->applies_no_rule,
                                    .keeps_kernel_rules = !is_reference,
                                    .skip = options->skip,
                                    .skip_count = options->skip_count,
                                    .fired = options->fired};
    TRY(rewrite_for_running(diag, module, rewrite));
    TRY(check_legal(diag, module, &run_target));
    if (options->rewritten) *options->rewritten = take_census(module->arena, module);
    return program_compile(diag, module, backend, options->threads ? options->threads : available_cores(), program);
}
