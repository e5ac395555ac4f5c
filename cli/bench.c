/* planish bench */
#include "cli.h"
#include "table.h"

enum { FEWEST_RUNS = 3, MOST_SAMPLES = 1 << 20 };

typedef struct {
    int64_t runs;
    double load_ms, first_ms, min_ms, p20_ms, median_ms;
} Timing;

/* Steps in the order of execution, and their sums by kernel, the slowest first. */
typedef struct {
    int64_t runs;
    double seconds;
    planish_step *steps, *kernels;
    int step_count, kernel_count;
} Breakdown;

static int64_t run_for(const Job *job, double seconds, int64_t fewest) {
    int64_t runs = 0;
    for (const double end = now_seconds() + seconds; runs < fewest || now_seconds() < end; runs++)
        job_run(job);
    return runs;
}

static double timed_run_ms(const Job *job) {
    const double start = now_seconds();
    job_run(job);
    return (now_seconds() - start) * 1e3;
}

static int ascending(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static Timing measure(const Job *job, double seconds) {
    Timing timing = {.load_ms = job->load_seconds * 1e3, .first_ms = timed_run_ms(job)};
    run_for(job, seconds / 5, 1);
    double *samples = allocate(MOST_SAMPLES, sizeof *samples); /* of the latest runs */
    for (const double end = now_seconds() + seconds; timing.runs < FEWEST_RUNS || now_seconds() < end; timing.runs++)
        samples[timing.runs % MOST_SAMPLES] = timed_run_ms(job);
    const size_t count = timing.runs < MOST_SAMPLES ? (size_t)timing.runs : MOST_SAMPLES;
    qsort(samples, count, sizeof *samples, ascending);
    timing.min_ms = samples[0];
    timing.p20_ms = samples[count / 5];
    timing.median_ms = samples[count / 2];
    return timing;
}

static void add_to_kernel(Breakdown *breakdown, const planish_step *step) {
    planish_step *sum = breakdown->kernels, *end = sum + breakdown->kernel_count;
    while (sum < end && (strcmp(sum->backend, step->backend) != 0 || strcmp(sum->kernel, step->kernel) != 0))
        sum++;
    if (sum == end) breakdown->kernel_count++;
    *sum = (planish_step){.backend = step->backend,
                          .kernel = step->kernel,
                          .calls = sum->calls + step->calls,
                          .seconds = sum->seconds + step->seconds,
                          .flops = sum->flops + step->flops};
}

static int slowest_first(const void *left, const void *right) {
    return ascending(&((const planish_step *)right)->seconds, &((const planish_step *)left)->seconds);
}

/* In runs of its own, since reading the clock at every step would slow the timed ones. */
static Breakdown profile(const Job *job, double seconds) {
    planish_set_profiling(job->runner, true);
    Breakdown breakdown = {.runs = run_for(job, seconds, FEWEST_RUNS)};
    while (planish_profile_step(job->runner, breakdown.step_count))
        breakdown.step_count++;
    breakdown.steps = allocate((size_t)breakdown.step_count, sizeof(planish_step));
    breakdown.kernels = allocate((size_t)breakdown.step_count, sizeof(planish_step));
    for (int i = 0; i < breakdown.step_count; i++) {
        breakdown.steps[i] = *planish_profile_step(job->runner, i);
        breakdown.seconds += breakdown.steps[i].seconds;
        add_to_kernel(&breakdown, &breakdown.steps[i]);
    }
    qsort(breakdown.kernels, (size_t)breakdown.kernel_count, sizeof(planish_step), slowest_first);
    return breakdown;
}

typedef struct {
    double ms, share, gflops, calls; /* per run */
} Rates;

static Rates rates(const Breakdown *breakdown, const planish_step *step) {
    const double runs = (double)breakdown->runs;
    if (step->seconds <= 0) return (Rates){.calls = (double)step->calls / runs};
    return (Rates){step->seconds * 1e3 / runs, step->seconds / breakdown->seconds, step->flops / step->seconds * 1e-9,
                   (double)step->calls / runs};
}

static void add_rates(Table *table, const Breakdown *breakdown, const planish_step *step) {
    const Rates rate = rates(breakdown, step);
    table_add(table, "%.4f", rate.ms);
    table_add(table, "%.1f%%", rate.share * 100);
    table_add(table, "%s", rate.gflops > 0 ? format_text("%.1f", rate.gflops) : "-");
    table_add(table, "%g", rate.calls);
    table_add(table, "%s/%s", step->backend, step->kernel);
}

static const char *nodes_text(const planish_step *step) {
    int count = 0;
    while (step->nodes[count])
        count++;
    return count > 1 ? format_text("%s and %d more", step->name, count - 1) : step->name;
}

#define RATE_HEADINGS ">ms", ">share", ">GFLOP/s", ">calls", "kernel"

static void print_breakdown(const Breakdown *breakdown) {
    Table steps = TABLE(RATE_HEADINGS, "output", "operators", "node"), kernels = TABLE(RATE_HEADINGS);
    for (const planish_step *step = breakdown->steps; step < breakdown->steps + breakdown->step_count; step++) {
        add_rates(&steps, breakdown, step);
        table_add(&steps, "%s", type_text(&step->output));
        table_add(&steps, "%s", step->ops);
        table_add(&steps, "%s", nodes_text(step));
    }
    for (int i = 0; i < breakdown->kernel_count; i++)
        add_rates(&kernels, breakdown, &breakdown->kernels[i]);
    puts("steps, in order");
    table_print(&steps);
    puts("\nkernels, the slowest first");
    table_print(&kernels);
    putchar('\n');
}

/* The times come last, where a long profile does not scroll them away. */
static void print_report(const Job *job, const Timing *timing, const Breakdown *breakdown) {
    if (breakdown->runs) print_breakdown(breakdown);
    printf("threads    %d\n", planish_model_summary(job->model)->threads);
    printf("load       %.2f ms\nfirst run  %.4f ms\n", timing->load_ms, timing->first_ms);
    printf("run        min %.4f ms, 20th percentile %.4f ms, median %.4f ms, over %" PRId64 " runs\n", timing->min_ms,
           timing->p20_ms, timing->median_ms, timing->runs);
}

static void put_step(json_object *row, const planish_step *step) {
    put_text(row, "name", step->name);
    json_object *nodes = put(row, "nodes", json_object_new_array());
    for (const char *const *node = step->nodes; *node; node++)
        json_object_array_add(nodes, json_object_new_string(*node));
    put_text(row, "ops", step->ops);
    put_text(row, "output", type_text(&step->output));
}

static json_object *table_json(const Breakdown *breakdown, const planish_step *steps, int count) {
    json_object *table = json_object_new_array();
    for (const planish_step *step = steps; step < steps + count; step++) {
        json_object *row = append_object(table);
        const Rates rate = rates(breakdown, step);
        if (step->name) put_step(row, step);
        put_text(row, "backend", step->backend);
        put_text(row, "kernel", step->kernel);
        put_real(row, "ms", rate.ms);
        put_real(row, "share", rate.share);
        put_real(row, "gflops", rate.gflops);
        put_real(row, "calls", rate.calls);
    }
    return table;
}

static json_object *report_json(const Job *job, const Timing *timing, const Breakdown *breakdown) {
    json_object *report = json_object_new_object();
    put_int(report, "threads", planish_model_summary(job->model)->threads);
    put_real(report, "load_ms", timing->load_ms);
    put_real(report, "first_ms", timing->first_ms);
    put_real(report, "min_ms", timing->min_ms);
    put_real(report, "p20_ms", timing->p20_ms);
    put_real(report, "median_ms", timing->median_ms);
    put_int(report, "runs", timing->runs);
    if (!breakdown->runs) return report;
    put(report, "steps", table_json(breakdown, breakdown->steps, breakdown->step_count));
    put(report, "kernels", table_json(breakdown, breakdown->kernels, breakdown->kernel_count));
    return report;
}

void command_bench(const Arguments *arguments) {
    const Job job = job_start(arguments);
    const Timing timing = measure(&job, arguments->seconds);
    const Breakdown breakdown = arguments->profile ? profile(&job, arguments->seconds) : (Breakdown){0};
    if (arguments->json)
        print_json(report_json(&job, &timing, &breakdown));
    else
        print_report(&job, &timing, &breakdown);
    job_finish(&job);
}
