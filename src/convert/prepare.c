#include "convert/prepare.h"

#include "backend/cpu/cpu.h"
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

Status prepare_program(Diag *diag, Module *module, const PrepareOptions *options, Program **program) {
    const char *name = options->backend ? options->backend : "cpu";
    const bool is_reference = same_text(name, reference_backend.name);
    if (!is_reference && !same_text(name, "cpu"))
        return fail_as(ERROR_ARGUMENT, diag, "there is no back end '%s'; use 'cpu' or 'reference'", name);
    const Backend *backend = &reference_backend;
    if (!is_reference) TRY(cpu_backend_create(diag, module->arena, options->is_fast, &backend));

    module->packs_transposed = !is_reference;
    const RewriteOptions rewrite = {.legalize_only = is_reference || options->applies_no_rule,
                                    .keeps_kernel_rules = !is_reference,
                                    .skip = options->skip,
                                    .skip_count = options->skip_count};
    TRY(rewrite_for_running(diag, module, rewrite));
    TRY(check_legal(diag, module, &run_target));
    return program_compile(diag, module, backend, options->threads ? options->threads : available_cores(), program);
}
